//! What a liquid decides between steps, on whichever device its particles are.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::air::{Air, AirInput};
use super::backend::{Assembly, Backend, Moments, Removed, Step, Wetting};
use super::grid_only::SavedBand;
use super::openings::Openings;
use super::settings::CARRIED_RANGE;
use super::{Liquid, Transfer};
use crate::constants::STANDARD_GRAVITY;
use crate::cut_cells::Obstacle;
use crate::emit::{EmitterState, Ledger, Sink, Stream, Supply, SupplyStep, fill};
use crate::error::{Error, Part};
use crate::geometry::{Bounds, Pose, Primitive, Shape};
use crate::grid::Domain;
use crate::markers::Particles;
use crate::report::Report;
use crate::solver::{Energy, Fluid};

/// The longest step, as a share of `√(cell / gravity)`. Beyond 1, the shortest surface waves grow.
const GRAVITY_WAVE_CFL: f32 = 0.7;
/// The longest step with a bubble, as a share of `√(diameter / gravity)`. A step swells it by the square of that share, and the
/// volume correction is a step behind.
const BUBBLE_CFL: f32 = 0.11;
/// The longest step under surface tension, as a share of `√(density × cell³ / tension)`.
const CAPILLARY_CFL: f32 = 0.6;
/// A frame is left as it is once the liquid has this share of its volume.
const RESTORED_SHARE: f64 = 0.99;
/// The run warns if the liquid cannot be given this share of its volume, and also lacks `SQUEEZED_CELLS`.
const SQUEEZED: f64 = 0.75;
/// A thin sheet on a wall lacks fewer cells than this.
const SQUEEZED_CELLS: f64 = 150.0;
/// In cells a step: a liquid that is slower than this is not redistributed before a frame.
const MIN_REDISTRIBUTED_SPEED: f32 = 0.5;
/// The FLIP ratio is the share that stays FLIP over this many times `√(cell / g)`.
const FLIP_DECAY_TIME: f32 = 0.5;

#[derive(Serialize, Deserialize)]
pub(crate) struct LiquidState {
    particles: Arc<Particles>,
    drifts: Vec<DVec3>,
    last_step: f32,
    ledger: Ledger,
    air: Air,
    fields: Option<Arc<SavedBand>>,
}

pub(crate) struct GridLiquid {
    pub backend: Box<dyn Backend>,
    settings: Liquid,
    domain: Domain,
    pub ledger: Ledger,
    pub supply: Supply,
    exits: Vec<Sink>,
    air: Air,
    last_step: f32,
}

impl GridLiquid {
    pub fn new(
        settings: &Liquid,
        obstacles: &[Obstacle],
        backend: Box<dyn Backend>,
        memory_budget: u64,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let solids =
            obstacles.iter().filter(|obstacle| obstacle.is_resolved()).map(|obstacle| &obstacle.solid);
        Ok(Self {
            backend,
            settings: settings.clone(),
            domain: settings.domain(),
            ledger: Ledger::default(),
            supply: Supply::new(&settings.seeding(), solids, memory_budget, cancel)?,
            exits: exits(settings, cancel)?,
            air: Air::default(),
            last_step: 0.0,
        })
    }

    /// Adds the liquid that is there at the start.
    pub fn fill(&mut self, obstacles: &[Obstacle], cancel: &AtomicBool) -> Result<(), Error> {
        let particles = Particles::new(self.settings.channels())
            .resorted(self.domain.tile_size(), &fill(&self.settings.seeding(), obstacles, cancel)?);
        self.ledger.emitted = particles.count() as f64 * self.settings.particle_volume();
        self.backend.load(particles, obstacles, cancel)
    }

    pub fn settings(&self) -> &Liquid {
        &self.settings
    }

    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(bytemuck::cast_slice(&self.supply.drifts));
        self.backend.digest(digest);
    }

    /// The state as it is now, to be collected later.
    pub fn save(&mut self) -> Result<impl FnOnce() -> Result<LiquidState, Error> + Send + use<>, Error> {
        let particles = self.backend.particles()?;
        let drifts = self.supply.drifts.clone();
        let last_step = self.last_step;
        let ledger = self.ledger;
        let air = self.air.clone();
        let fields = self.backend.fields();
        Ok(move || Ok(LiquidState { particles: particles()?, drifts, last_step, ledger, air, fields }))
    }

    pub fn restore(
        &mut self,
        state: LiquidState,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let fits = state.particles.channels() == self.settings.channels()
            && state.drifts.len() == self.supply.drifts.len()
            && state.fields.is_some() == self.settings.is_level_set();
        if !(fits && state.particles.is_consistent()) {
            return Err(Error::ForeignCheckpoint);
        }
        self.supply.drifts = state.drifts;
        self.last_step = state.last_step;
        self.ledger = state.ledger;
        self.air = state.air;
        self.backend.reserve(&self.air.tile_ranges);
        match state.fields {
            Some(fields) => self.backend.load_fields(&fields, obstacles),
            None => self.backend.load(Arc::unwrap_or_clone(state.particles), obstacles, cancel),
        }
    }

    /// The steps a second that surface waves need under `gravity`.
    pub fn wave_rate(&self, gravity: f32) -> f32 {
        (gravity / self.domain.cell()).sqrt() / GRAVITY_WAVE_CFL
    }

    /// The steps a second that rising bubbles need under `gravity`.
    pub fn bubble_rate(&self, gravity: f32) -> f32 {
        let rate = |diameter: f32| (gravity / (diameter * self.domain.cell())).sqrt() / BUBBLE_CFL;
        self.air.smallest_bubble(self.domain.is_flat()).map_or(0.0, rate)
    }

    /// The steps a second that capillary waves need. Viscosity damps the shortest (Galusinski and Vigneaux
    /// 2008), so the step is `t_μ + √(t_μ² + t_σ²)`, with `t_μ = μ cell / 2σ` and
    /// `t_σ = CAPILLARY_CFL √(ρ cell³ / σ)`.
    pub fn capillary_rate(&self) -> f32 {
        let &Liquid { surface_tension, density, .. } = &self.settings;
        let cell = self.domain.cell();
        if surface_tension <= 0.0 {
            return 0.0;
        }
        let thinnest = self
            .settings
            .viscosities()
            .iter()
            .map(|[fresh, set, _]| fresh.min(*set))
            .fold(f32::MAX, f32::min);
        let viscous_time = 0.5 * thinnest * density * cell.powi(3) / surface_tension;
        let capillary_time = CAPILLARY_CFL * (density * cell.powi(3) / surface_tension).sqrt();
        (viscous_time + viscous_time.hypot(capillary_time)).recip()
    }

    /// The steps a second that the fastest particle needs.
    pub fn flow_rate(&self) -> f32 {
        self.backend.statistics().top_speed / self.settings.cfl
    }

    pub fn energy(&mut self, cancel: &AtomicBool) -> Result<Energy, Error> {
        let Moments { mass, position, speed_squared } = self.backend.moments(cancel)?;
        let particle_mass = f64::from(self.settings.density) * self.settings.particle_volume();
        Ok(Energy {
            mass: particle_mass * mass,
            centre: self.domain.origin.as_dvec3()
                + position / mass.max(1e-9) * self.domain.spacing.as_dvec3(),
            kinetic: 0.5 * particle_mass * speed_squared * f64::from(self.domain.cell()).powi(2),
            ledger: self.ledger,
            surface_tension: self.settings.surface_tension,
        })
    }

    /// How long forces act in a step of `dt`: from the middle of the last step to the middle of this one.
    pub fn span(&self, dt: f32) -> f32 {
        0.5 * (self.last_step + dt)
    }

    /// Starts a step of `dt`. `is_last` says that a frame follows it.
    pub fn start_step(&mut self, dt: f32, gravity: Vec3, is_last: bool) -> Step {
        let cell = self.domain.cell();
        let span = self.span(dt);
        self.last_step = dt;
        let gravity = if self.domain.is_flat() { gravity.with_z(0.0) } else { gravity } * (span / dt / cell);
        let flip_ratio = match self.settings.transfer {
            Transfer::Flip(share) | Transfer::Impulse { flip: share, .. } => {
                share.powf(dt / (FLIP_DECAY_TIME * (cell / STANDARD_GRAVITY).sqrt()))
            }
            Transfer::Pic | Transfer::Apic | Transfer::LevelSet => 0.0,
        };
        Step { dt, span, gravity, flip_ratio, ends_frame: is_last }
    }

    /// The particles, and as many more as the trapped air has room for.
    fn occupied(&self) -> usize {
        self.backend.statistics().count + (self.air.trapped() * self.domain.particles_per_cell()) as usize
    }

    /// The inflows that steer the liquid in this step, and the drains.
    pub fn openings(&mut self, states: [&[EmitterState]; 2], obstacles: &[Obstacle]) -> Openings {
        let count = self.occupied();
        Openings {
            streams: self.supply.streams(SupplyStep {
                domain: &self.domain,
                states,
                dt: self.last_step,
                count,
            }),
            outlets: self.supply.outlets(&self.domain, states[0], obstacles),
        }
    }

    /// Puts the liquid, the obstacles and the air on the grid.
    pub fn assemble(
        &mut self,
        assembly: Assembly,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let Self { backend, settings, air, .. } = self;
        let Assembly { obstacles, openings, .. } = assembly;
        let wetting = backend.assemble(
            assembly,
            &mut |cells, vacancies| {
                air.plan(
                    AirInput { liquid: settings, cells, obstacles, outlets: &openings.outlets },
                    vacancies,
                )
            },
            report,
            cancel,
        )?;
        backend.reserve(&air.tile_ranges);
        Ok(wetting)
    }

    /// The second half of a step, with the bodies in their new places.
    pub fn advect(
        &mut self,
        obstacles: &[Obstacle],
        streams: Vec<Stream>,
        states: [&[EmitterState]; 2],
        tank_motion: Pose,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let count = self.backend.statistics().count;
        let volume = self.settings.particle_volume();
        let step = SupplyStep { domain: &self.domain, states, dt: self.last_step, count: self.occupied() };
        let mut traffic = self.supply.traffic(step, obstacles, streams, report)?;
        traffic.sinks.splice(..0, self.exits.iter().cloned().chain(self.supply.carried_exits(tank_motion)));
        self.check_range(tank_motion)?;
        let Removed { drained, escaped } = self.backend.advect(obstacles, &traffic, report, cancel)?;
        self.ledger.emitted += (self.backend.statistics().count + drained + escaped - count) as f64 * volume;
        self.ledger.drained += drained as f64 * volume;
        self.ledger.escaped += escaped as f64 * volume;
        self.check_finite()
    }

    /// Liquid that closes a gap at speed overshoots into whatever it meets, and the next step spreads
    /// it out again. Before a frame is shown there is no next step, so this does that much alone.
    pub fn redistribute(
        &mut self,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let statistics = self.backend.statistics();
        if self.settings.volume_correction == 0.0
            || statistics.top_speed * self.last_step < MIN_REDISTRIBUTED_SPEED
        {
            return Ok(());
        }
        let wanted = statistics.count as f64 / f64::from(self.settings.particles_per_cell());
        let mut redistribute = |enough: f64| self.backend.redistribute(enough, obstacles, report, cancel);
        if !redistribute(RESTORED_SHARE * wanted)?
            && !redistribute((SQUEEZED * wanted).min(wanted - SQUEEZED_CELLS))?
        {
            report.warn(
                Part::Fluid,
                "over a quarter of the liquid has no room and is lost: a source may be running in a full, \
                 sealed vessel, or bodies may be crushing it",
            );
        }
        self.check_finite()
    }

    fn check_range(&self, tank_motion: Pose) -> Result<(), Error> {
        let centre = self.settings.tank.centre();
        let range = CARRIED_RANGE * self.settings.cell;
        if (tank_motion.apply(centre) - centre).abs().max_element() <= range {
            return Ok(());
        }
        let why = format!(
            "its tank has been carried over {range:.0} m, where its grid ends. Use a larger cell, or SPH"
        );
        Err(Error::Invalid(Part::Fluid, why))
    }

    fn check_finite(&self) -> Result<(), Error> {
        if self.backend.statistics().top_speed.is_finite() {
            Ok(())
        } else {
            Err(Error::NotFinite(Part::Fluid))
        }
    }
}

/// The last cell before each open side of the tank, above the sea.
fn exits(liquid: &Liquid, cancel: &AtomicBool) -> Result<Vec<Sink>, Error> {
    let tank = liquid.domain().bounds();
    let mut exits = Vec::new();
    for (axis, side) in (0..if liquid.is_flat() { 4 } else { 6 }).map(|side| (side / 2, side % 2)) {
        let Bounds { mut min, mut max } = tank.grown(liquid.cell);
        match side {
            0 => max[axis] = tank.min[axis] + liquid.cell,
            _ => min[axis] = tank.max[axis] - liquid.cell,
        }
        min.y = min.y.max(liquid.sea_level);
        if !liquid.is_carried && liquid.open_sides[axis][side] && min.y < max.y {
            let solid = Shape::primitive(Primitive::Box { size: max - min }).solid(liquid.cell, cancel)?;
            exits.push(Sink::exit(solid.at(Pose::at(min.midpoint(max)))));
        }
    }
    Ok(exits)
}
