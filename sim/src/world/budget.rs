//! The most energy that a liquid can gain in a frame.
//!
//! With its kinetic energy `K`, its mass `M` and its centre `X`, a liquid gains `ΔK − M g · ΔX`. Bodies supply the work
//! `−Σ F · V dt`, for the liquid's force `F` on each. What inflows and force fields supply is bounded, and not measured.

use glam::DVec3;

use crate::constants::STANDARD_GRAVITY;
use crate::drive::Drive;
use crate::emit::EmitterKind;
use crate::forces::{Effect, Force};
use crate::rigid::Motion;
use crate::scene::Scene;
use crate::solver::Energy;
use flotsam_core::SolverId;

/// Forces and velocities belong to different instants of a substep, so the bodies' work is trusted only to this factor.
const WORK_MARGIN: f64 = 2.0;
/// The share of its kinetic energy that a liquid may gain in a frame by the errors of the transfers.
const KINETIC_MARGIN: f64 = 0.25;
/// In cells: how far the liquid as a whole may be lifted by the correction of its volume, or by settling.
const LIFT_MARGIN: f64 = 0.5;
/// The surface that tension can shrink in a frame, in squares of a cell's side for each cell of liquid.
const MOST_SURFACE: f64 = 6.0;
/// A wall gives what it hits at most this many times its own speed.
const REBOUND: f64 = 2.0;
/// Turbulence's acceleration is at most this many times its strength, and that of any other field is less.
const MOST_ACCELERATION: f64 = 3.3;

/// What a frame has supplied to one liquid so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Supplied {
    /// By the bodies, in joules.
    work: f64,
    /// In m/s: the fastest of the bodies that touch it.
    body_speed: f64,
    /// In m/s: the fastest of the bodies that carry anything.
    pub parent_speed: f64,
}

impl Supplied {
    /// Notes what a body did in a substep.
    pub fn add(&mut self, work: f32, speed: f32) {
        self.work += f64::from(work) * if work > 0.0 { WORK_MARGIN } else { WORK_MARGIN.recip() };
        self.body_speed = self.body_speed.max(speed.into());
    }
}

/// One liquid over one frame.
pub(super) struct Budget<'a> {
    pub scene: &'a Scene,
    pub fluid: SolverId,
    pub drives: &'a [Drive],
    pub duration: f64,
    pub substeps: u32,
    pub before: Energy,
    pub after: Energy,
    pub supplied: Supplied,
}

impl Budget<'_> {
    pub fn is_exceeded(&self) -> bool {
        let Self { before, after, .. } = self;
        let fluid = &self.scene.fluids[self.fluid.0];
        let cell = f64::from(fluid.resolution().unwrap_or_default());
        let mass = before.mass.max(after.mass);
        let gravities = || self.drives.iter().map(|drive| drive.gravity.as_dvec3());
        let gravity = gravities().sum::<DVec3>() / self.drives.len() as f64;
        let strongest = gravities().map(DVec3::length).fold(0.0, f64::max);
        let lift = if before.mass > 0.0 { -gravity.dot(after.centre - before.centre) } else { 0.0 };
        let gained = after.kinetic - before.kinetic + after.mass * lift;

        // Velocities lag half a substep behind positions, and gravity may change within the frame.
        let lag = strongest * self.duration / f64::from(self.substeps);
        let swing = gravities().map(|sample| sample.distance(gravity)).fold(0.0, f64::max) * self.duration;
        let boost = 0.5 * lag + swing + self.unmeasured_speed();
        let by_forces = boost * ((2.0 * mass * before.kinetic).sqrt() + 0.5 * mass * boost);
        let margin = KINETIC_MARGIN * before.kinetic
            + LIFT_MARGIN * cell * mass * strongest.max(STANDARD_GRAVITY.into())
            + MOST_SURFACE * f64::from(after.surface_tension) * after.ledger.emitted / cell;
        let allowed = self.supplied.work + by_forces + self.by_emitters(strongest) + margin;
        gained > allowed
    }

    /// In m/s: the most speed that the force fields give in the frame, with the bodies whose work is not known.
    fn unmeasured_speed(&self) -> f64 {
        let of_force = |(index, force): (usize, &Force)| {
            let states = || self.drives.iter().map(|drive| drive.forces[index]);
            let strength = states().map(|state| f64::from(state.strength.abs())).fold(0.0, f64::max);
            match force.effect {
                _ if !force.moves_fluids || strength == 0.0 => 0.0,
                Effect::Drag => 0.0,
                Effect::Wind => states().map(|state| f64::from(state.vector.length())).fold(0.0, f64::max),
                // It moves at whatever speed a hand or a parent gives it.
                Effect::Paddle => f64::INFINITY,
                _ => MOST_ACCELERATION * strength * self.duration,
            }
        };
        let deforming = self.drives[0].morphs.iter().map(|morphing| f64::from(morphing.morph.top_speed()));
        // In a flat tank a body feels only the liquid along its own depth, and it feels no spray.
        let has_driven = self.scene.bodies.iter().any(|body| body.motion == Motion::Keyframed);
        let pushing = match self.scene.fluids[self.fluid.0].is_flat() {
            true => REBOUND * self.supplied.body_speed,
            false if has_driven => self.supplied.body_speed / REBOUND,
            false => 0.0,
        };
        self.scene.forces.iter().enumerate().map(of_force).sum::<f64>()
            + REBOUND * deforming.sum::<f64>()
            + pushing
    }

    /// In joules: what liquid brings as it comes, what inflows give by steering it, and what its going shifts the centre by.
    fn by_emitters(&self, gravity: f64) -> f64 {
        let Self { before, after, .. } = self;
        let fluid = &self.scene.fluids[self.fluid.0];
        let mut density =
            after.mass / (after.ledger.emitted - after.ledger.drained - after.ledger.escaped).max(1e-30);
        let mut speed = 0f64;
        let mut steered = 0.0;
        let open =
            |&index: &usize| self.drives.iter().any(|drive| drive.fluids[self.fluid.0].emitters[index].open);
        for index in (0..fluid.inflows().len()).filter(open) {
            let inflow = &fluid.inflows()[index];
            if inflow.kind != EmitterKind::Drain {
                density = density.max(fluid.emitted_density(index).into());
                speed = speed.max(self.inflow_speed(index));
                let size = inflow.shape.bounds().size() + fluid.resolution().unwrap_or_default();
                steered += f64::from(size.element_product()) * f64::from(self.substeps);
            }
        }
        let emitted = density * (after.ledger.emitted - before.ledger.emitted);
        // Melting and freezing change the mass too.
        let exchanged = emitted + (emitted - (after.mass - before.mass)).abs();
        let height = f64::from(fluid.extent().size().y);
        let by_height = if exchanged > 0.0 && gravity > 0.0 { exchanged * gravity * height } else { 0.0 };
        (emitted + density * steered) * speed * speed + by_height
    }

    /// In m/s: the fastest that an inflow gives off liquid in the frame.
    fn inflow_speed(&self, index: usize) -> f64 {
        let fluid = &self.scene.fluids[self.fluid.0];
        let inflow = &fluid.inflows()[index];
        let states: Vec<_> =
            self.drives.iter().map(|drive| drive.fluids[self.fluid.0].emitters[index]).collect();
        let jet = |flow: f32| match inflow.kind {
            EmitterKind::Surface(speed) => speed,
            // A slot in a flat tank may be narrower than the disc.
            EmitterKind::Nozzle => {
                let width = inflow.shape.bounds().size().x;
                flow / (width * fluid.extent().size().z.min(std::f32::consts::FRAC_PI_4 * width))
            }
            EmitterKind::Stream | EmitterKind::Drain => 0.0,
        };
        let relative =
            states.iter().map(|state| state.velocity.length() + jet(state.flow)).fold(0.0, f32::max);
        let travels =
            states.windows(2).map(|pair| pair[0].pose.travel_to(pair[1].pose, inflow.shape.reach()));
        let keyed = f64::from(travels.fold(0.0, f32::max)) * (states.len() - 1) as f64 / self.duration;
        f64::from(relative) + keyed + self.supplied.parent_speed
    }
}
