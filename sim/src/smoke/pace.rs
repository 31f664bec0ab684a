//! The limit on a gas's time step.

use super::Side;
use super::kernels::Kernels;
use super::solver::GasSolver;
use crate::drive::Drive;
use crate::error::{Error, Part};
use crate::forces::Effect;
use crate::report::Report;
use crate::solver::Pace;

/// The most cells that a body's surface may cross in one substep. A thin wall then passes only the centres beside it.
const BODY_CFL: f32 = 1.0;

/// The most that walls, forces and buoyancy can do to the gas.
struct Forcing {
    /// In cells a second.
    speed: f32,
    /// In cells a second squared.
    acceleration: f32,
}

impl<K: Kernels> GasSolver<K> {
    fn forcing(&self, drive: &Drive, pace: &Pace) -> Forcing {
        let smoke = &self.flow.smoke;
        let wall_speeds = smoke.sides.as_flattened().iter().map(|side| match side {
            Side::Stick(velocity) => velocity.length(),
            _ => 0.0,
        });
        let mut speed = wall_speeds.fold(0.0, f32::max);
        let mut acceleration = 0.0;
        for (force, state) in pace.forces.iter().zip(&drive.forces).filter(|(force, _)| force.moves_fluids) {
            match force.effect {
                Effect::Wind if state.strength > 0.0 => speed = speed.max(state.vector.length()),
                Effect::Wind | Effect::Drag | Effect::Paddle => {}
                _ => acceleration += state.strength.abs(),
            }
        }
        let density_contrast = |material: super::GasMaterial| {
            let hottest = material.heat.abs() + material.fuel * smoke.fire.heat;
            smoke.expansion * hottest + (smoke.weight * material.smoke).abs()
        };
        acceleration +=
            drive.gravity.length() * smoke.used_materials().map(density_contrast).fold(0.0, f32::max);
        Forcing { speed: speed / smoke.cell, acceleration: acceleration / smoke.cell }
    }

    /// The substeps a second that it needs.
    pub fn needed_rate(&mut self, mut pace: Pace, report: &Report) -> Result<f64, Error> {
        let smoke = &self.flow.smoke;
        let cap = smoke.max_substeps;
        let obstacles = (0..pace.linked.len()).filter(|&body| self.flow.solids.has(body));
        pace.follow_bodies(obstacles, smoke.cfl.min(BODY_CFL) * smoke.cell);
        pace.follow_emitters(&smoke.inflows, smoke.cfl * smoke.cell);
        pace.follow_paddles(smoke.cfl * smoke.cell, cap);
        for drive in pace.drives {
            let inflows = smoke.inflows.iter().zip(&drive.fluids[pace.fluid.0].emitters);
            for (index, (inflow, state)) in inflows.enumerate().filter(|(_, (_, state))| state.open) {
                let speed = state.velocity.length() + inflow.outward_speed(state.flow, &smoke.domain());
                pace.require(Part::Inflow(index), speed / smoke.cell / smoke.cfl);
            }
            let Forcing { speed, acceleration } = self.forcing(drive, &pace);
            pace.require(Part::Fluid, (speed / smoke.cfl).max((0.5 * acceleration / smoke.cfl).sqrt()));
        }
        // Gas that a landing body squeezes out is very fast, but only for a moment. So the gas's own speed stops the run
        // only once the frame has used up its substeps.
        let own_rate = self.flow.norms.top_speed / smoke.cfl;
        if report.steps >= cap {
            pace.require(Part::Fluid, own_rate);
        }
        Ok(pace.highest(cap)?.max(own_rate).into())
    }
}
