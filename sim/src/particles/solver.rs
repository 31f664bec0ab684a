//! A liquid of particles between steps: what it keeps, and how short its steps must be.

use glam::{DVec3, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Tag};
use super::contact_search::ContactSearch;
use super::contacts::CachedContact;
use super::fits::Fits;
use super::immersion::impulse_gain;
use super::kernel::SmoothingKernel;
use super::kernels::Kernels;
use super::mph::{Interiors, PRESSURE_RADIUS, VISCOUS_RADIUS};
use super::neighbourhood::Neighbourhood;
use super::panels::Panels;
use super::phase_change::regions;
use super::pressure_law::PressureLaw;
use super::step::Prepared;
use super::surface_tension::Cohesion;
use super::upkeep::Neglect;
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

/// The longest step that gravity waves allow, as a share of `√(spacing / gravity)`.
const GRAVITY_STEP: f32 = 0.2;
/// The longest step that capillary waves allow, as a share of `√(density × spacing³ / tension)`.
const CAPILLARY_STEP: f32 = 0.15;
/// The longest step under pressure, as a share of `spacing × √(density / pressure)`. A sudden pressure is not yet smooth, and
/// stirs the particles by as much as its impulse in a step.
const PRESSURE_STEP: f32 = 0.4;
/// The most spacings that sound may cross in a step of MPH as published. With more, what the step leaves out of the compression
/// adds energy.
const ACOUSTIC_CFL: f32 = 6.0;
/// The square spacings in a square cell of the lattice.
const SQUARE_CELL: f32 = 4.0;

/// A material in the solver's units.
pub(super) struct MaterialConstants {
    pub mass: f32,
    /// Surface tension over density, in spacings³/s².
    pub tension: f32,
    /// Kinematic viscosities, in spacings²/s.
    fresh_viscosity: f32,
    set_viscosity: f32,
    /// The share of the way from fresh to set that it goes in a second.
    setting_rate: f32,
}

impl MaterialConstants {
    fn of(material: &Material, liquid: &ParticleLiquid) -> Self {
        let [fresh, set, rate] = material.viscosities(liquid.density, liquid.lattice_cell());
        let tension = material.surface_tension.unwrap_or(liquid.surface_tension);
        Self {
            mass: material.density.map_or(1.0, |density| density / liquid.density),
            tension: tension / (liquid.density * liquid.spacing.powi(3)),
            fresh_viscosity: SQUARE_CELL * fresh,
            set_viscosity: SQUARE_CELL * set,
            setting_rate: rate,
        }
    }

    pub fn viscosity(&self, age: f32) -> f32 {
        let Self { fresh_viscosity: fresh, set_viscosity: set, setting_rate: rate, .. } = *self;
        if rate == 0.0 { fresh } else { fresh * (set / fresh).powf((age * rate).min(1.0)) }
    }
}

/// The mean density errors of a frame's substeps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct DensityErrors {
    pub sum: f64,
    pub substeps: f64,
}

/// All that lasts from one substep to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(super) cloud: Cloud,
    pub(super) cached_contacts: Vec<CachedContact>,
    /// The liquid's force and torque on each body in the last substep, in SI units.
    pub(super) forces: Vec<Wrench>,
    pub(super) ledger: Ledger,
    pub(super) has_started: bool,
    /// The seconds for which surface tension has yet to act.
    pub(super) tension_due: f32,
    pub(super) neglect: Neglect,
    pub(super) top_speed: f32,
    /// Its size in the last substep, in spacings/s².
    pub(super) gravity: f32,
    /// The root mean square of the particles' pressure, as a peak that decays.
    pub(super) rms_pressure: f32,
    pub(super) density_errors: DensityErrors,
    drifts: Vec<DVec3>,
    next_id: u32,
}

impl State {
    /// Adds a particle of liquid, with an id of its own.
    pub(super) fn spawn(&mut self, position: Vec3, velocity: Vec3, tag: Tag) {
        self.cloud.push(position, velocity, Tag { id: self.next_id, ..tag });
        self.next_id = self.next_id.wrapping_add(1);
    }
}

/// The forms that the tank and the bodies take in the solver.
pub(super) struct Solids {
    /// The distance fields that the liquid meets.
    pub walls: Walls,
    pub panels: Panels,
    /// The particles by which bodies touch each other.
    pub surfaces: ContactSearch,
    /// The particles that fill bodies in MPH.
    pub interiors: Interiors,
    /// What the liquid's impulses on each body are multiplied by.
    pub gains: Vec<f32>,
    pub drifters: Vec<Drifter>,
}

/// Arrays with a value for each particle, which are kept only to save allocating them.
#[derive(Default)]
pub(super) struct Scratch {
    pub impulses: Vec<f32>,
    pub fits: Fits,
    /// The velocities at which the particles are shifted in this step. There are none in a step without upkeep.
    pub shifts: Vec<Vec4>,
}

pub(crate) struct ParticleSolver {
    pub(super) liquid: ParticleLiquid,
    pub(super) scale: Scale,
    pub(super) kernel: SmoothingKernel,
    pub(super) is_wide: bool,
    /// `None` if the liquid is too thin for an implicit viscous solve.
    pub(super) viscous_kernel: Option<SmoothingKernel>,
    /// `None` under SPH.
    pub(super) pressure_law: Option<PressureLaw>,
    /// See [`ParticleLiquid::is_published_mph`]. All other liquid has the [consistent gradient](super::consistency),
    /// [shifting](super::shifting) and the [projected solve](super::pressure).
    pub(super) is_published_mph: bool,
    /// Whether surface tension outweighs gravity over a spacing.
    pub(super) is_capillary: bool,
    /// `None` if the liquid has no surface tension.
    pub(super) cohesion: Option<Cohesion>,
    pub(super) materials: Vec<MaterialConstants>,
    /// Where each of the liquid's changes acts. `None` is everywhere.
    pub(super) regions: Vec<Option<Solid>>,
    pub(super) supply: Supply,
    pub(super) solids: Solids,

    pub(super) state: State,
    pub(super) neighbourhood: Neighbourhood,
    pub(super) kernels: Box<dyn Kernels>,
    pub(super) prepared: Option<Prepared>,
    /// Whether the frame could still be taken again in shorter steps.
    pub(super) can_retake: bool,
    pub(super) scratch: Scratch,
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
    /// A solver with no particles yet.
    fn new(liquid: &ParticleLiquid, kernels: Box<dyn Kernels>, start: &Start) -> Result<Self, Error> {
        let Start { linked, bodies, memory_budget, cancel, .. } = *start;
        let scale = liquid.scale();
        let is_flat = scale.is_flat;
        let weight = liquid.density * start.drive.gravity.length() * liquid.spacing.powi(2);
        let is_capillary = liquid.most_tension() > weight;
        let wide = liquid.has_wide_kernel().then(|| SmoothingKernel::wide(scale.is_flat));
        let [kernel, viscous_kernel] = match liquid.method {
            Method::Sph if !liquid.has_mph_weights => [wide.unwrap_or(SmoothingKernel::SPLINE); 2],
            // Under the pressure that tension makes, Kondo's weight leaves the surface too rough.
            Method::Mph { .. } if is_capillary && !liquid.is_as_published => {
                [wide.unwrap_or(SmoothingKernel::SPLINE); 2]
            }
            _ => [
                wide.unwrap_or(SmoothingKernel::quadratic(PRESSURE_RADIUS, is_flat)),
                SmoothingKernel::quadratic(VISCOUS_RADIUS, is_flat),
            ],
        };
        let materials = liquid.materials.iter().map(|material| MaterialConstants::of(material, liquid));
        let mut walls = Walls::new(liquid, &kernel, linked, cancel)?;
        walls.place(bodies);
        Ok(Self {
            liquid: liquid.clone(),
            scale,
            kernel,
            is_wide: wide.is_some(),
            viscous_kernel: liquid.is_viscous().then_some(viscous_kernel),
            pressure_law: liquid.pressure_law(linked, is_capillary),
            is_capillary,
            is_published_mph: liquid.is_published_mph(linked),
            cohesion: liquid.has_tension().then(|| Cohesion::new(&kernel)),
            materials: materials.collect(),
            regions: regions(&liquid.changes, scale.spacing, cancel)?,
            supply: Supply::new(
                &liquid.seeding(),
                walls.placed.iter().map(|(_, barrier)| &barrier.solid),
                memory_budget,
                cancel,
            )?,
            solids: Solids {
                walls,
                panels: Panels::new(linked.len()),
                surfaces: ContactSearch::new(scale, linked, liquid.is_as_published),
                interiors: Interiors::new(liquid, &kernel, linked, cancel)?,
                gains: linked
                    .iter()
                    .map(|body| impulse_gain(body, liquid, cancel))
                    .collect::<Result<_, _>>()?,
                drifters: Drifter::all(linked, liquid.density, liquid.lattice_cell(), cancel)?,
            },
            prepared: None,
            can_retake: false,
            state: State { forces: vec![Wrench::default(); linked.len()], ..State::default() },
            neighbourhood: Neighbourhood::new(&kernel),
            kernels,
            scratch: Scratch::default(),
        })
    }

    pub fn checkpoint(&self) -> State {
        State { drifts: self.supply.drifts.clone(), ..self.state.clone() }
    }

    pub fn resume(&mut self, state: State) -> Result<(), Error> {
        let Cloud { positions, velocities, tags } = &state.cloud;
        let bodies = self.solids.gains.len();
        let is_known = |tag: &Tag| (tag.source as usize) < self.materials.len();
        let fits = [velocities.len(), tags.len()] == [positions.len(); 2] && tags.iter().all(is_known);
        if !(fits && state.forces.len() == bodies && state.drifts.len() == self.supply.drifts.len()) {
            return Err(Error::ForeignCheckpoint);
        }
        self.supply.drifts.clone_from(&state.drifts);
        self.state = state;
        self.neighbourhood.is_fresh = false;
        Ok(())
    }

    /// The steps a second that it needs under `gravity` even at rest, and why.
    pub fn rates(&self, gravity: f32) -> [(Part, f32); 3] {
        let capillary = self.capillary_rate();
        let waves = self.gravity_rate(gravity);
        let sound = self
            .pressure_law
            .filter(|_| self.is_published_mph)
            .map_or(0.0, |law| law.stiffness.sqrt() / ACOUSTIC_CFL);
        let asked = self.liquid.longest_step.map_or(0.0, f32::recip);
        [(Part::Fluid, capillary), (Part::Gravity, waves), (Part::Fluid, sound.max(asked))]
    }

    pub(super) fn capillary_rate(&self) -> f32 {
        let rate = |material: &MaterialConstants| (material.tension / material.mass).sqrt() / CAPILLARY_STEP;
        self.materials.iter().map(rate).fold(0.0, f32::max)
    }

    pub(super) fn pressure_rate(&self) -> f32 {
        self.state.rms_pressure.sqrt() / PRESSURE_STEP
    }

    pub(super) fn gravity_rate(&self, gravity: f32) -> f32 {
        (gravity / self.scale.spacing).sqrt() / GRAVITY_STEP
    }

    /// The steps a second that the fastest particle needs.
    pub fn flow_rate(&self) -> f32 {
        self.state.top_speed / self.liquid.cfl
    }
}
