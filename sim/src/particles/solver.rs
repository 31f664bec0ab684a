//! A liquid of particles between steps: what it keeps, and how short its steps must be.

use glam::{DVec3, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::changes::regions;
use super::cloud::Cloud;
use super::contacts::Grip;
use super::hulls::Hulls;
use super::kernel::SmoothingKernel;
use super::kernels::Kernels;
use super::mph::{Interiors, PRESSURE_RADIUS, SOUND_TRAVEL, VISCOUS_RADIUS, floats_on_fields};
use super::step::Prepared;
use super::survey::Neighbourhood;
use super::wading::gain;
use super::walls::Walls;
use super::{Method, ParticleLiquid};
use crate::coupling::Scale;
use crate::coupling::drift::Drifter;
use crate::emit::{Ledger, Material, Supply};
use crate::error::{Error, Part};
use crate::geometry::Solid;
use crate::report::Report;
use crate::rigid::Wrench;
use crate::solver::{Solver, Start};

/// The longest step, as a share of `√(spacing / gravity)`, and of `√(density × spacing³ / tension)`.
const WAVE_STEP: f32 = 0.2;
const RIPPLE_STEP: f32 = 0.15;
/// And of `spacing × √(density / pressure)`. Under pressure the kernel is a spring, on which a longer step makes particles chatter.
const PRESSED_STEP: f32 = 0.45;

/// A material in the solver's units.
pub(super) struct MaterialConstants {
    pub mass: f32,
    pub tension: f32,
    /// Its viscosity when it is fresh and when it has set, and the share of the way that it goes in a second.
    viscosities: [f32; 3],
}

impl MaterialConstants {
    fn of(material: &Material, liquid: &ParticleLiquid) -> Self {
        let [fresh, set, rate] = material.viscosities(liquid.density, liquid.lattice_cell());
        let tension = material.surface_tension.unwrap_or(liquid.surface_tension);
        Self {
            mass: material.density.map_or(1.0, |own| own / liquid.density),
            tension: tension / (liquid.density * liquid.spacing.powi(3)),
            viscosities: [4.0 * fresh, 4.0 * set, rate],
        }
    }

    pub fn viscosity(&self, age: f32) -> f32 {
        let [fresh, set, rate] = self.viscosities;
        if rate == 0.0 { fresh } else { fresh * (set / fresh).powf((age * rate).min(1.0)) }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(super) cloud: Cloud,
    pub(super) grips: Vec<Grip>,
    /// The liquid's on each body in the last step, in newtons.
    pub(super) forces: Vec<Wrench>,
    pub(super) ledger: Ledger,
    pub(super) top_speed: f32,
    /// The root of its mean square, lately.
    pub(super) pressure: f32,
    /// Whether the last divergence solve took more than one iteration.
    pub(super) braked_hard: bool,
    /// The sum of the frame's errors of density, and its steps.
    pub(super) errors: [f64; 2],
    drifts: Vec<DVec3>,
    next_id: u32,
}

impl State {
    /// Adds a particle of liquid, with an id of its own.
    pub(super) fn bear(&mut self, position: Vec3, velocity: Vec3, tag: super::cloud::Tag) {
        self.cloud.push(position, velocity, super::cloud::Tag { id: self.next_id, ..tag });
        self.next_id = self.next_id.wrapping_add(1);
    }
}

pub(crate) struct ParticleSolver {
    pub(super) liquid: ParticleLiquid,
    pub(super) scale: Scale,
    pub(super) kernel: SmoothingKernel,
    pub(super) viscous_kernel: Option<SmoothingKernel>,
    pub(super) stuffs: Vec<MaterialConstants>,
    pub(super) regions: Vec<Option<Solid>>,
    pub(super) supply: Supply,
    pub(super) walls: Walls,
    pub(super) hulls: Hulls,
    pub(super) interiors: Interiors,
    /// By body: what the liquid's impulses on it are multiplied by.
    pub(super) gains: Vec<f32>,
    pub(super) drifters: Vec<Drifter>,

    pub(super) state: State,
    pub(super) survey: Neighbourhood,
    pub(super) kernels: Box<dyn Kernels>,
    pub(super) prepared: Option<Prepared>,
    /// Scratch.
    pub(super) impulses: Vec<f32>,
    pub(super) spare: Vec<Vec4>,
}

impl ParticleLiquid {
    /// Its solver at time 0, with the work on pairs of particles wherever `kernels` do it.
    pub fn start_with(&self, kernels: Box<dyn Kernels>, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let mut solver = ParticleSolver::new(self, kernels, start)?;
        solver.fill(start.bodies, start.cancel)?;
        solver.end_frame(start.bodies, &mut Report::default(), start.cancel)?;
        Ok(Box::new(solver))
    }
}

impl ParticleSolver {
    /// With no particles yet.
    fn new(liquid: &ParticleLiquid, kernels: Box<dyn Kernels>, start: &Start) -> Result<Self, Error> {
        let Start { linked: described, bodies, memory_budget, cancel, .. } = *start;
        let scale = liquid.scale();
        let is_flat = scale.is_flat;
        let wide = liquid.has_wide_kernel().then(|| SmoothingKernel::wide(scale.is_flat));
        let [kernel, viscous_kernel] = match liquid.method {
            Method::Sph => [wide.unwrap_or(SmoothingKernel::SPLINE); 2],
            Method::Mph { .. } if floats_on_fields(liquid, described) => {
                [wide.unwrap_or(SmoothingKernel::SPLINE); 2]
            }
            Method::Mph { .. } => [
                wide.unwrap_or(SmoothingKernel::quadratic(PRESSURE_RADIUS, is_flat)),
                SmoothingKernel::quadratic(VISCOUS_RADIUS, is_flat),
            ],
        };
        let stuffs = liquid.materials.iter().map(|material| MaterialConstants::of(material, liquid));
        let mut walls = Walls::new(liquid, &kernel, described, cancel)?;
        walls.place(bodies);
        Ok(Self {
            liquid: liquid.clone(),
            scale,
            kernel,
            viscous_kernel: liquid.is_viscous().then_some(viscous_kernel),
            stuffs: stuffs.collect(),
            regions: regions(&liquid.changes, scale.spacing, cancel)?,
            supply: Supply::new(
                &liquid.seeding(),
                walls.placed.iter().map(|(_, barrier)| &barrier.solid),
                memory_budget,
                cancel,
            )?,
            walls,
            hulls: Hulls::new(scale, described),
            interiors: Interiors::new(liquid, &kernel, described, cancel)?,
            gains: described.iter().map(|body| gain(body, liquid, cancel)).collect::<Result<_, _>>()?,
            drifters: Drifter::all(described, liquid.density, liquid.lattice_cell(), cancel)?,
            prepared: None,
            state: State { forces: vec![Wrench::default(); described.len()], ..State::default() },
            survey: Neighbourhood::new(&kernel),
            kernels,
            impulses: Vec::new(),
            spare: Vec::new(),
        })
    }

    pub fn checkpoint(&self) -> State {
        State { drifts: self.supply.drifts.clone(), ..self.state.clone() }
    }

    pub fn resume(&mut self, state: State) -> Result<(), Error> {
        let Cloud { positions, velocities, tags } = &state.cloud;
        let bodies = self.gains.len();
        let is_known = |tag: &super::cloud::Tag| (tag.source as usize) < self.stuffs.len();
        let fits = [velocities.len(), tags.len()] == [positions.len(); 2] && tags.iter().all(is_known);
        if !(fits && state.forces.len() == bodies && state.drifts.len() == self.supply.drifts.len()) {
            return Err(Error::ForeignCheckpoint);
        }
        self.supply.drifts.clone_from(&state.drifts);
        self.state = state;
        self.survey.is_fresh = false;
        Ok(())
    }

    /// The steps a second that it needs under `gravity` even at rest, and why.
    pub fn rates(&self, gravity: f32) -> Vec<(Part, f32)> {
        let ripple = |stuff: &MaterialConstants| (stuff.tension / stuff.mass).sqrt() / RIPPLE_STEP;
        let ripples = (Part::Fluid, self.stuffs.iter().map(ripple).fold(0.0, f32::max));
        let waves = (gravity / self.scale.spacing).sqrt() / WAVE_STEP;
        // Pressure that only corrects an error grows as the step shrinks, so what it may ask for has a limit.
        let pressed = (self.state.pressure.sqrt() / PRESSED_STEP).min(4.0 * waves);
        vec![
            ripples,
            (Part::Gravity, waves),
            (
                Part::Fluid,
                pressed
                    .max(self.stiffness().sqrt() / SOUND_TRAVEL)
                    .max(self.liquid.longest_step.map_or(0.0, f32::recip)),
            ),
        ]
    }

    /// The steps a second that the fastest particle needs.
    pub fn flow_rate(&self) -> f32 {
        self.state.top_speed / self.liquid.cfl
    }

    /// Slows the particles that would need more than `rate` steps a second; says if there were any.
    pub fn limit_rate(&mut self, rate: f32) -> bool {
        let too_fast = self.flow_rate() > 1.001 * rate;
        if too_fast {
            self.state.top_speed = rate * self.liquid.cfl;
            self.state
                .cloud
                .velocities
                .iter_mut()
                .for_each(|own| *own = own.clamp_length_max(self.state.top_speed));
        }
        too_fast
    }
}
