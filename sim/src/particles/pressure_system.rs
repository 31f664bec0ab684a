//! Sets up the system of a [pressure solve](super::pressure): what each particle's density must do, and how walls take part.

use glam::Vec4;

use super::cloud::{Tag, arrays_for_each_particle};
use super::consistency::burial;
use super::neighbourhood::Neighbourhood;
use super::pressure_law::PressureLaw;
use super::walls::WallNeighbour;
use crate::coupling::Movers;
use crate::rigid::{Twist, Wrench};

/// The Jacobi relaxation times the matrix's spectral radius. Past 2 sweeps would diverge, and walls raise the radius.
const RELAXATION: f32 = 1.35;
/// The share of an error of density that a step's velocities remove. Only this can move a body that traps liquid.
const DRIFT_GAIN: f32 = 0.025;
/// The same for a lack and for an excess in a sealed liquid. More of the second would throw its piston.
const SEALED_DRIFT_GAINS: [f32; 2] = [0.05, 0.015];
/// Beside a wall, the fitted divergence lacks the wall's part, and only this share of its correction counts.
const WALL_FIT_SHARE: f32 = 0.5;
/// The share of its last pressure that a solve starts from. At 1, the pressure of a sealed liquid could grow for ever.
const WARM_START: f32 = 0.99;
/// A particle that lacks more density than this has a gap beside it, which closes before it takes pressure. The second is
/// for a buried one, whose density varies with the order of its neighbours.
const SLACK: [f32; 2] = [0.01, 0.08];
/// In square spacings: the most that a buried particle pulls with in the density solve, as `−q Δt`.
const MAX_PULL: f32 = 0.12;
/// A step removes no more excess than this, or than `LARGE_EXCESS_SHARE` of a large one. So particles that start too
/// close ease apart.
const MAX_CORRECTION: f32 = 0.02;
const LARGE_EXCESS_SHARE: f32 = 0.15;
/// A particle whose diagonal is under this, for a unit of inverse mass, has no neighbours to press on.
const MIN_DIAGONAL: f32 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Velocities that compress no particle.
    Divergence,
    /// Shifts that bring the particles to their rest density.
    Density,
}

/// The density that a particle at this `depth` may lack and still take pressure.
fn slack(depth: f32) -> f32 {
    SLACK[0] + (SLACK[1] - SLACK[0]) * burial(depth)
}

/// What a solve's system is made from, besides the neighbourhood.
pub(super) struct Problem<'a> {
    pub goal: Goal,
    pub dt: f32,
    pub tags: &'a [Tag],
    pub law: Option<PressureLaw>,
    pub max_inverse_mass: f32,
    /// Whether the liquid has no free surface.
    pub is_sealed: bool,
}

/// The row of the Jacobian that couples a particle's pressure to a moving wall.
pub(super) struct WallTerm {
    /// The particle's index in the system's `boundary`.
    pub slot: usize,
    pub body: usize,
    /// What a unit of the particle's impulse does to the body.
    pub jacobian: Wrench,
    /// What a change of shape adds to the `jacobian` times the body's twist.
    pub deformation_rate: f32,
}

impl Neighbourhood {
    /// The terms of the walls that move. It also lists their particles as the system's `boundary`.
    pub fn wall_terms(&mut self, positions: &[Vec4], movers: &Movers) -> Vec<WallTerm> {
        let boundary = &mut self.system.boundary;
        boundary.clear();
        let mut terms = Vec::new();
        let has_bodies = movers.all.len() > 1;
        for &WallNeighbour { particle, body, gradient, flex, .. } in
            self.wall_neighbours.iter().take_while(|_| has_bodies)
        {
            let mover = &movers.all[body as usize];
            if mover.island.is_none() && mover.twist == Twist::default() && flex == glam::Vec3::ZERO {
                continue;
            }
            if boundary.last() != Some(&particle) {
                boundary.push(particle);
            }
            let lever = positions[particle as usize].truncate() - mover.centre;
            terms.push(WallTerm {
                slot: boundary.len() - 1,
                body: body as usize,
                jacobian: Wrench::at(lever, gradient),
                deformation_rate: gradient.dot(flex),
            });
        }
        terms
    }

    /// How fast the walls compress each boundary particle.
    pub fn wall_rates(&self, terms: &[WallTerm], movers: &Movers) -> Vec<f32> {
        let mut rates = vec![0.0; self.system.boundary.len()];
        for term in terms {
            rates[term.slot] -= term.jacobian.power(movers.all[term.body].twist) + term.deformation_rate;
        }
        rates
    }

    /// Adds what the particles' impulses do to every wall, the still ones too.
    pub fn load_bodies(&self, positions: &[Vec4], impulses: &[f32], movers: &mut Movers) {
        movers.all.iter_mut().for_each(|mover| mover.liquid = Wrench::default());
        let tank = movers.all.len() as u32 - 1;
        for wall in self.wall_neighbours.iter().take_while(|_| tank > 0).filter(|wall| wall.body < tank) {
            let mover = &mut movers.all[wall.body as usize];
            let at = wall.particle as usize;
            let jacobian = Wrench::at(positions[at].truncate() - mover.centre, wall.gradient);
            mover.liquid = mover.liquid.plus(impulses[at], jacobian);
        }
        movers.take();
    }

    /// Sets up the system, and returns the impulses to start from.
    ///
    /// Under MPH's law, a particle yields at the rate `(p − the elastic pressure) / λ`, and its rest density rises with the elastic
    /// pressure. The diagonal is `|∇ρᵢ|² / mᵢ + Σ |∇Wᵢⱼ|² / m`, where `m` is the lightest material's mass.
    pub fn assemble(
        &mut self,
        Problem { goal, dt, tags, law, max_inverse_mass, is_sealed }: Problem,
    ) -> Vec<f32> {
        let is_density = goal == Goal::Density;
        let compressibility = law.map_or(0.0, |law| law.stiffness.recip());
        let fluidity = law.filter(|_| !is_density).map_or(0.0, |law| law.bulk_viscosity(dt).recip());
        let rate = dt.recip();
        let compliance = rate * fluidity;
        let relaxation = RELAXATION / self.spectral_radius;
        let Self { excesses, system, sums, .. } = self;
        let row = |at: usize| {
            let tag = &tags[at];
            let gradient = system.gradients[at];
            let excess = excesses[at] - compressibility * tag.elastic_pressure;
            let diagonal =
                gradient.truncate().length_squared() * gradient.w + sums[at].squares * max_inverse_mass;
            let has_neighbours = diagonal > MIN_DIAGONAL * max_inverse_mass;
            let inverse_diagonal = if has_neighbours { relaxation / (diagonal + compliance) } else { 0.0 };
            if is_density {
                let source = excess.min(MAX_CORRECTION.max(LARGE_EXCESS_SHARE * excess));
                return [inverse_diagonal, rate * source, -rate * MAX_PULL * burial(tag.depth), 0.0];
            }
            // The consistent force works against the true divergence. A solve that held the summed density instead would let
            // sheared liquid swell, and gain energy. In a sealed liquid, any bias in that fit would lift the piston.
            let is_clear = gradient.truncate() == sums[at].vector.into();
            let trust = if is_clear { 1.0 } else { WALL_FIT_SHARE };
            let swelling = if is_sealed { 0.0 } else { trust * dt * tag.dilatancy * burial(tag.depth) };
            let gain = if is_sealed { SEALED_DRIFT_GAINS[usize::from(excess > 0.0)] } else { DRIFT_GAIN };
            let drift = gain * excess.min(MAX_CORRECTION);
            let source = (drift + swelling).min(excess + slack(tag.depth));
            let guess = if has_neighbours { WARM_START * dt * tag.pressure } else { 0.0 };
            [inverse_diagonal, rate * source + fluidity * tag.elastic_pressure, 0.0, guess]
        };
        let [inverse_diagonals, sources, floors, guesses] = arrays_for_each_particle(tags.len(), row);
        system.inverse_diagonals = inverse_diagonals;
        system.sources = sources;
        system.floors = floors;
        system.compliance = compliance;
        guesses
    }

    /// All the particles on an island move it together, so each adds the mobility of them all to its diagonal.
    pub fn add_mobilities(&mut self, terms: &[WallTerm], movers: &Movers) {
        let system = &mut self.system;
        let island_of = |term: &WallTerm| {
            let mover = &movers.all[term.body];
            mover.island.filter(|_| mover.is_linked)
        };
        let mut mobilities = vec![0.0; movers.islands.len()];
        for term in terms {
            if let Some(island) = island_of(term) {
                let mover = &movers.all[term.body];
                mobilities[island] += mover.gain * mover.yielding(term.jacobian);
            }
        }
        for term in terms {
            if let Some(island) = island_of(term) {
                let inverse = &mut system.inverse_diagonals[system.boundary[term.slot] as usize];
                *inverse /= 1.0 + *inverse * mobilities[island];
            }
        }
    }
}
