//! A liquid of particles between steps: what it keeps, and how short its steps must be.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::changes::regions;
use super::cloud::Cloud;
use super::contacts::Grip;
use super::hulls::Hulls;
use super::kernel::Kernel;
use super::kernels::Kernels;
use super::mph::{Interiors, PRESSURE_RADIUS, SOUND_TRAVEL, VISCOUS_RADIUS, floats_on_fields};
use super::survey::Neighbourhood;
use super::wading::SubgridBody;
use super::walls::Walls;
use super::{Method, Settings};
use crate::coupling::Scale;
use crate::error::{Error, Part};
use crate::geometry::Solid;
use crate::liquid::{Ledger, Liquid, Material, Supply};
use crate::rigid::{Bodies, Body, Wrench};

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
    fn of(material: &Material, [fresh, set, rate]: [f32; 3], liquid: &Liquid) -> Self {
        let tension = material.surface_tension.unwrap_or(liquid.surface_tension);
        Self {
            mass: material.density.map_or(1.0, |own| own / liquid.density),
            tension: tension / (liquid.density * liquid.spacing().powi(3)),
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

pub(crate) struct Solver {
    pub(super) liquid: Liquid,
    pub(super) settings: Settings,
    pub(super) scale: Scale,
    pub(super) kernel: Kernel,
    pub(super) viscous_kernel: Option<Kernel>,
    pub(super) stuffs: Vec<MaterialConstants>,
    pub(super) regions: Vec<Option<Solid>>,
    pub(super) supply: Supply,
    pub(super) walls: Walls,
    pub(super) hulls: Hulls,
    pub(super) interiors: Interiors,
    pub(super) waders: Vec<SubgridBody>,

    pub(super) state: State,
    pub(super) survey: Neighbourhood,
    pub(super) kernels: Box<dyn Kernels>,
    /// Scratch.
    pub(super) impulses: Vec<f32>,
    pub(super) spare: Vec<Vec4>,
}

impl Solver {
    /// With no particles yet.
    pub fn new(
        (liquid, settings): (&Liquid, &Settings),
        (described, bodies): (&[Body], &Bodies),
        kernels: Box<dyn Kernels>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let scale = Scale::of(liquid);
        let is_flat = scale.is_flat;
        let wide = liquid.is_wide().then(|| Kernel::wide(scale.is_flat));
        let [kernel, viscous_kernel] = match settings.method {
            Method::Sph => [wide.unwrap_or(Kernel::SPLINE); 2],
            Method::Mph { .. } if floats_on_fields(liquid, described) => [wide.unwrap_or(Kernel::SPLINE); 2],
            Method::Mph { .. } => [
                wide.unwrap_or(Kernel::quadratic(PRESSURE_RADIUS, is_flat)),
                Kernel::quadratic(VISCOUS_RADIUS, is_flat),
            ],
        };
        let stuffs = liquid
            .materials
            .iter()
            .zip(liquid.viscosities())
            .map(|(own, thick)| MaterialConstants::of(own, thick, liquid));
        let mut walls = Walls::new(liquid, &kernel, described, cancel)?;
        walls.place(bodies);
        Ok(Self {
            liquid: liquid.clone(),
            settings: settings.clone(),
            scale,
            kernel,
            viscous_kernel: liquid.is_viscous().then_some(viscous_kernel),
            stuffs: stuffs.collect(),
            regions: regions(&settings.changes, scale.spacing, cancel)?,
            supply: Supply::new(liquid, walls.placed.iter().map(|(_, barrier)| &barrier.solid), cancel)?,
            walls,
            hulls: Hulls::new(scale, described),
            interiors: Interiors::new(liquid, &kernel, described, cancel)?,
            waders: described
                .iter()
                .map(|body| SubgridBody::new(body, liquid, cancel))
                .collect::<Result<_, _>>()?,
            state: State { forces: vec![Wrench::default(); described.len()], ..State::default() },
            survey: Neighbourhood::new(&kernel),
            kernels,
            impulses: Vec::new(),
            spare: Vec::new(),
        })
    }

    /// Of liquid, frozen or not.
    pub fn count(&self) -> usize {
        self.state.cloud.tags.iter().filter(|tag| tag.body().is_none()).count()
    }

    /// Sorts the particles, as a frame does, so that whether one was taken changes nothing.
    pub fn end_frame(&mut self, bodies: &Bodies, report: &mut crate::Report) -> Result<(), Error> {
        self.survey(bodies, report)
    }

    pub fn start_frame(&mut self) {
        self.state.errors = [0.0; 2];
    }

    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        let Cloud { positions, velocities, tags } = &self.state.cloud;
        [positions, velocities].into_iter().for_each(|values| digest(bytemuck::cast_slice(values)));
        digest(bytemuck::cast_slice(tags));
    }

    pub fn save(&self) -> State {
        State { drifts: self.supply.drifts.clone(), ..self.state.clone() }
    }

    pub fn restore(&mut self, state: State) -> Result<(), Error> {
        let Cloud { positions, velocities, tags } = &state.cloud;
        let bodies = self.waders.len();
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
        let ripples = (Part::Liquid, self.stuffs.iter().map(ripple).fold(0.0, f32::max));
        let waves = (gravity / self.scale.spacing).sqrt() / WAVE_STEP;
        // Pressure that only corrects an error grows as the step shrinks, so what it may ask for has a limit.
        let pressed = (self.state.pressure.sqrt() / PRESSED_STEP).min(4.0 * waves);
        vec![
            ripples,
            (Part::Gravity, waves),
            (
                Part::Liquid,
                pressed
                    .max(self.stiffness().sqrt() / SOUND_TRAVEL)
                    .max(self.settings.longest_step.map_or(0.0, f32::recip)),
            ),
        ]
    }

    /// The steps a second that the fastest particle needs.
    pub fn flow_rate(&self) -> f32 {
        self.state.top_speed / (2.0 * self.liquid.cfl)
    }

    /// Slows the particles that would need more than `rate` steps a second; says if there were any.
    pub fn limit_rate(&mut self, rate: f32) -> bool {
        let too_fast = self.flow_rate() > 1.001 * rate;
        if too_fast {
            self.state.top_speed = rate * 2.0 * self.liquid.cfl;
            self.state
                .cloud
                .velocities
                .iter_mut()
                .for_each(|own| *own = own.clamp_length_max(self.state.top_speed));
        }
        too_fast
    }
}
