//! What the world asks of every fluid. A [`Fluid`] describes one, and starts the [`Solver`] that steps it.
//!
//! A solver only ever sees the bodies through a shared reference. It moves them by the impulses that it gives their
//! [islands](Island), and the world then steps them once.

mod energy;
mod field;
mod fluid;
mod pace;
mod stages;
mod state;

use std::any::Any;
use std::sync::atomic::AtomicBool;

pub use energy::Energy;
pub use field::{FieldRequest, FlowField, FlowSample, ParticleField};
pub use fluid::{Cpu, CpuOnly, Device, Fluid, Memory, Phase, Start};
use glam::Vec3;
pub(crate) use pace::MOST_REFINEMENT;
pub use pace::Pace;
pub(crate) use stages::those_that_run;
pub use stages::{Stages, Surroundings};
pub use state::{PendingState, restored, saved, saved_later};

use crate::coupling::LinkedBody;
use crate::drive::{ChangeState, Drive};
use crate::emit::{Discharge, EmitterState};
use crate::error::Error;
use crate::forces::ForceField;
use crate::frame::{Contact, Layer};
use crate::geometry::Pose;
use crate::report::Report;
use crate::rigid::{Bodies, CoupledBody, Island, Wrench};
use flotsam_core::SolverId;

/// One fluid in motion. In each substep the world calls [`Self::prepare`] on every solver, builds the islands, calls
/// [`Self::solve`] on each in turn, steps the bodies, and calls [`Self::advect`] on all.
pub trait Solver: Any + Send {
    /// Whether its work is done by the thread pool, and not by a device that the caller waits for.
    fn uses_threads(&self) -> bool {
        true
    }

    fn start_frame(&mut self) {}

    /// The substeps a second that it needs at its present speeds.
    fn substep_rate(&mut self, pace: Pace, report: &mut Report) -> Result<f64, Error>;

    /// A liquid's energy now. With it, the world takes a frame again if the liquid gains more than it was given.
    fn energy(&mut self, _cancel: &AtomicBool) -> Result<Option<Energy>, Error> {
        Ok(None)
    }

    /// How long forces act in a substep of `dt`, if it keeps velocities at other instants than positions.
    fn force_span(&self, _dt: f32) -> Option<f32> {
        None
    }

    /// The share of a body that it covered in the last substep, which wind does not reach.
    fn immersed_share(&self, _body: usize, _linked: &LinkedBody, _gravity: Vec3) -> f32 {
        0.0
    }

    /// A liquid's place and motion now, for a gas that it is a wall to.
    fn field(
        &mut self,
        _request: &FieldRequest,
        _bodies: &Bodies,
    ) -> Result<Option<Box<dyn FlowField>>, Error> {
        Ok(None)
    }

    /// Turns bodies into fluid, as by melting. Returns those bodies, which the world takes out for good.
    fn absorb_bodies(&mut self, _step: &Substep) -> Result<Vec<usize>, Error> {
        Ok(Vec::new())
    }

    /// Does all that comes before the bodies' response is known, and says which bodies it will push.
    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error>;

    /// Finds its velocities together with those of the `islands` that hold its wet bodies, and leaves each island
    /// responding to its impulses.
    fn solve(&mut self, step: &Substep, islands: &mut Vec<Island>, report: &mut Report) -> Result<(), Error>;

    /// Moves the fluid, with the bodies in their new places.
    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error>;

    fn end_frame(
        &mut self,
        _bodies: &Bodies,
        _report: &mut Report,
        _cancel: &AtomicBool,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Notes that a pre-roll has ended, and the clock is back at 0.
    fn reset_clock(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// What its [accounted](crate::emit::Emitter::is_accounted) inflows gave off in the last substep.
    fn discharges(&self) -> &[Discharge] {
        &[]
    }

    /// Its force and torque on a body in the last substep, before the link's strength.
    fn load_on(&self, body: usize) -> Wrench;

    /// What a frame adds to a body's velocity, if the solver has left that at the middle of the last substep.
    fn velocity_lead(&self, _body: usize) -> Vec3 {
        Vec3::ZERO
    }

    /// Its part of a frame.
    fn publish(&mut self, bodies: &Bodies) -> Result<Vec<Layer>, Error>;

    /// For a frame: where bodies touch, if it [resolves that itself](Contacts::InSolver).
    fn contacts(&self) -> Vec<Contact> {
        Vec::new()
    }

    fn particle_count(&self) -> usize {
        0
    }

    /// Hands `digest` bytes that depend on each bit of its state.
    fn digest(&self, digest: &mut dyn FnMut(&[u8]));

    /// All lasting state, the same on every device. See [`saved`].
    fn save(&mut self) -> Result<PendingState, Error>;

    /// The bodies have been restored already. See [`restored`].
    fn restore(&mut self, saved: &[u8], bodies: &Bodies, cancel: &AtomicBool) -> Result<(), Error>;
}

/// What acts on one solver during one substep.
#[derive(Clone, Copy)]
pub struct Substep<'a> {
    pub fluid: SolverId,
    /// In seconds.
    pub dt: f32,
    pub gravity: Vec3,
    /// Whether a frame follows it.
    pub is_last: bool,
    /// The forces on the fluid, besides gravity.
    pub force_fields: &'a [ForceField],
    /// The animated inputs at its start and at its end.
    pub before: &'a Drive,
    pub after: &'a Drive,
    /// What each body is, and how this fluid is coupled to it.
    pub linked: &'a [LinkedBody],
    /// Where the bodies are now.
    pub bodies: &'a Bodies,
    /// While it is prepared: the liquids that it [asked for](Fluid::field_request), as they start the substep.
    pub liquids: &'a [Box<dyn FlowField>],
    pub cancel: &'a AtomicBool,
}

impl<'a> Substep<'a> {
    /// The states of the fluid's inflows, at the substep's start and at its end.
    pub fn emitters(&self) -> [&'a [EmitterState]; 2] {
        [self.before, self.after].map(|drive| &drive.fluids[self.fluid.0].emitters[..])
    }

    /// How a parent has moved the fluid's tank, by the substep's end.
    pub fn tank_motion(&self) -> Pose {
        self.after.fluids[self.fluid.0].tank_motion
    }

    pub fn changes(&self) -> &'a [ChangeState] {
        &self.before.fluids[self.fluid.0].changes
    }
}

/// What a solver asks of the bodies for one substep.
#[derive(Default)]
pub struct WetBodies {
    /// The free bodies that it will push.
    pub bodies: Vec<CoupledBody>,
    pub contacts: Contacts,
    /// Stands for the substep's gravity, if forces act on the islands for another [span](Solver::force_span).
    pub gravity: Option<Vec3>,
    /// Changes of velocity for free bodies that it only drags along, outside its solve.
    pub kicks: Vec<(usize, Vec3)>,
}

/// Who resolves the contacts of a solver's wet bodies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contacts {
    /// Their islands do. Bodies count as touching within this many metres of where they are heading.
    InIslands(f32),
    /// The solver does, so their islands hold joints alone.
    InSolver,
}

impl Default for Contacts {
    fn default() -> Self {
        Self::InIslands(0.0)
    }
}
