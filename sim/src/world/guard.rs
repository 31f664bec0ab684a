//! The guard that stands behind every solver. A frame in which a solve fails, or a liquid gains energy from nowhere, is
//! taken again in shorter steps. If that fails too, the run stops.
//!
//! Saving the state costs too much to do in each frame. So the guard saves it now and then, notes the frames since, and
//! plays those again when it must go back. Stepping is deterministic, so the result does not depend on when it saved.

use std::sync::atomic::AtomicBool;

use flotsam_core::SolverId;
use glam::Vec3;

use super::budget::Budget;
use super::{Checkpoint, World};
use crate::drive::Drive;
use crate::error::{Error, Fault, Part};
use crate::geometry::Bounds;
use crate::report::Report;
use crate::solver::{Energy, MOST_REFINEMENT};

/// The most frames between two saved states.
const SAVE_INTERVAL: usize = 12;
/// How many times as many substeps each try at a frame takes.
const REFINEMENTS: [u32; 4] = [1, 2, 4, MOST_REFINEMENT];
/// In cells: a body is blamed if the fastest liquid is this near to its box.
const BLAME_DISTANCE: f32 = 3.0;

/// One call of [`World::advance`].
struct Interval {
    duration: f64,
    drives: Vec<Drive>,
    refinement: u32,
}

/// The way back to the start of a frame.
#[derive(Default)]
pub(super) struct History {
    saved: Option<Checkpoint>,
    since: Vec<Interval>,
    /// By running fluid, as of the last frame.
    energies: Option<Vec<Option<Energy>>>,
}

impl World {
    /// Must follow any change of the state that is not a step.
    pub(super) fn forget_history(&mut self) {
        self.history = History::default();
    }

    pub(super) fn advance_guarded(
        &mut self,
        duration: f64,
        drives: &[Drive],
        cancel: &AtomicBool,
    ) -> Result<Report, Error> {
        let before = match self.history.energies.take() {
            Some(known) => known,
            None => self.energies(cancel)?,
        };
        if before.iter().all(Option::is_none) {
            // With no liquid, no state is saved to go back to.
            let report = self.take_substeps(duration, drives, 1, cancel)?;
            return match report.fault {
                Some((fluid, fault)) => Err(self.blame(fluid, fault)?),
                None => Ok(report),
            };
        }
        if self.history.saved.is_none() || self.history.since.len() >= SAVE_INTERVAL {
            self.forget_history();
            self.history.saved = Some(self.save()?);
        }
        let mut interval = Interval { duration, drives: drives.to_vec(), refinement: 1 };
        let mut first_failure = None;
        for (retakes, refinement) in (0..).zip(REFINEMENTS) {
            interval.refinement = refinement;
            match self.try_frame(&interval, &before, cancel)? {
                Ok(mut report) => {
                    report.retakes = retakes;
                    self.history.since.push(interval);
                    return Ok(report);
                }
                Err((fluid, fault)) => {
                    if first_failure.is_none() {
                        first_failure = Some(self.blame(fluid, fault)?);
                    }
                    self.go_back(cancel)?;
                }
            }
        }
        Err(first_failure.expect("a try has failed"))
    }

    fn energies(&mut self, cancel: &AtomicBool) -> Result<Vec<Option<Energy>>, Error> {
        let each = self.fluids.iter_mut();
        each.map(|fluid| fluid.solver.energy(cancel).map_err(|error| error.in_fluid(fluid.id))).collect()
    }

    /// The inner error is one that shorter steps may mend.
    fn try_frame(
        &mut self,
        interval: &Interval,
        before: &[Option<Energy>],
        cancel: &AtomicBool,
    ) -> Result<Result<Report, (SolverId, Fault)>, Error> {
        let Interval { duration, drives, refinement } = interval;
        let report = match self.take_substeps(*duration, drives, *refinement, cancel) {
            Ok(report) => report,
            Err(error) => {
                let is_liquid = |id| {
                    self.fluids.iter().zip(before).any(|(fluid, energy)| fluid.id == id && energy.is_some())
                };
                return match (error.fluid().filter(|&id| is_liquid(id)), error.cause()) {
                    (Some(fluid), Error::NotFinite(Part::Fluid)) => Ok(Err((fluid, Fault::NotFinite))),
                    (Some(fluid), Error::TooFast { part: Part::Fluid, .. }) => Ok(Err((fluid, Fault::Speed))),
                    _ => Err(error),
                };
            }
        };
        if let Some(fault) = report.fault {
            return Ok(Err(fault));
        }
        let after = self.energies(cancel)?;
        for (fluid, energies) in self.fluids.iter().zip(before.iter().zip(&after)) {
            let (&Some(before), &Some(after)) = energies else { continue };
            let budget = Budget {
                scene: &self.scene,
                fluid: fluid.id,
                drives,
                duration: *duration,
                substeps: report.steps,
                before,
                after,
                supplied: fluid.supplied,
            };
            if budget.is_exceeded() {
                return Ok(Err((fluid.id, Fault::Energy)));
            }
        }
        self.history.energies = Some(after);
        Ok(Ok(report))
    }

    /// Returns to the start of the frame, and saves that state for the next try.
    fn go_back(&mut self, cancel: &AtomicBool) -> Result<(), Error> {
        let History { saved, since, .. } = std::mem::take(&mut self.history);
        self.restore(&saved.expect("a guarded frame starts with a saved state").into_bytes()?, cancel)?;
        for Interval { duration, drives, refinement } in &since {
            self.take_substeps(*duration, drives, *refinement, cancel)?;
        }
        self.history.saved = Some(self.save()?);
        Ok(())
    }

    /// Says where the liquid is fastest now, and which body is there.
    fn blame(&mut self, fluid: SolverId, fault: Fault) -> Result<Error, Error> {
        let frame = self.frame()?;
        let fastest = frame.liquid(fluid)?.and_then(|liquid| {
            let particles = liquid.positions().zip(liquid.velocities());
            particles.max_by(|(_, a), (_, b)| a.length_squared().total_cmp(&b.length_squared()))
        });
        let place = fastest.map_or(Vec3::ZERO, |(position, _)| position);
        let reach = BLAME_DISTANCE * self.scene.fluids[fluid.0].resolution().unwrap_or_default();
        let distance = |body: usize| {
            let Bounds { min, max } = self.scene.bodies[body].shape.bounds();
            let point = frame.bodies[body].pose.inverse().apply(place);
            point.distance(point.clamp(min, max))
        };
        let near =
            (0..frame.bodies.len()).filter(|&body| frame.bodies[body].is_present && distance(body) <= reach);
        let part = near.min_by(|&a, &b| distance(a).total_cmp(&distance(b))).map_or(Part::Fluid, Part::Body);
        Ok(Error::Unstable { fault, part, place }.in_fluid(fluid))
    }
}
