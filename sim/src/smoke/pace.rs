//! The limit on a gas's time step.

use super::Side;
use super::kernels::Kernels;
use super::solver::GasSolver;
use crate::drive::Drive;
use crate::error::Error;
use crate::forces::Effect;
use crate::report::Report;
use crate::solver::Pace;

/// The most cells that a body's surface may cross in one substep. A thin wall then passes only the centres beside it.
const BODY_CFL: f32 = 1.0;

/// The most that walls, jets, forces and buoyancy can do to the gas.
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
        let inflows = smoke.inflows.iter().zip(&drive.fluids[pace.fluid.0].emitters);
        let jet_speeds = inflows.filter(|(_, state)| state.open).map(|(inflow, state)| {
            state.velocity.length() + inflow.outward_speed(state.flow, &smoke.domain())
        });
        let mut speed = wall_speeds.chain(jet_speeds).fold(0.0, f32::max);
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
    pub fn needed_rate(&mut self, mut pace: Pace, report: &mut Report) -> Result<f64, Error> {
        let smoke = &self.flow.smoke;
        let cap = smoke.max_substeps;
        let max_rate = pace.rate_of(cap);
        let obstacles = (0..pace.linked.len()).filter(|&body| self.flow.solids.has(body));
        pace.follow_bodies(obstacles, smoke.cfl.min(BODY_CFL) * smoke.cell);
        pace.follow_emitters(&smoke.inflows, smoke.cfl * smoke.cell);
        pace.follow_paddles(smoke.cfl * smoke.cell, cap);
        let mut speed = self.flow.norms.top_speed;
        let mut acceleration = 0.0f32;
        for drive in pace.drives {
            let forcing = self.forcing(drive, &pace);
            speed = speed.max(forcing.speed);
            acceleration = acceleration.max(forcing.acceleration);
        }
        let needed_rate = (speed / smoke.cfl).max((0.5 * acceleration / smoke.cfl).sqrt());
        self.speed_limit = max_rate * smoke.cfl;
        let rate = pace.highest(cap)?.max(needed_rate.min(max_rate));
        if needed_rate > max_rate {
            report.slowed("gas");
        }
        Ok(rate.into())
    }
}
