//! The mean and the peak of each force over a frame's substeps.

use std::sync::Arc;

use glam::Vec3;

use super::World;
use crate::frame::Peaks;
use crate::rigid::Wrench;

/// Some wrenches since the frame began. It is empty before the first substep.
#[derive(Default)]
pub(super) struct Tally {
    impulses: Vec<Wrench>,
    peaks: Vec<Wrench>,
    seconds: f32,
}

/// Along each axis, the one that is farther from zero.
fn larger_parts(a: Vec3, b: Vec3) -> Vec3 {
    Vec3::select(b.abs().cmpgt(a.abs()), b, a)
}

fn longer(a: Vec3, b: Vec3) -> Vec3 {
    if b.length_squared() > a.length_squared() { b } else { a }
}

impl Tally {
    fn add(
        &mut self,
        dt: f32,
        wrenches: impl ExactSizeIterator<Item = Wrench>,
        larger: fn(Vec3, Vec3) -> Vec3,
    ) {
        self.impulses.resize(wrenches.len(), Wrench::default());
        self.peaks.resize(wrenches.len(), Wrench::default());
        self.seconds += dt;
        for ((impulse, peak), wrench) in self.impulses.iter_mut().zip(&mut self.peaks).zip(wrenches) {
            *impulse = impulse.plus(dt, wrench);
            *peak = Wrench {
                linear: larger(peak.linear, wrench.linear),
                angular: larger(peak.angular, wrench.angular),
            };
        }
    }

    pub fn mean(&self, index: usize) -> Option<Wrench> {
        self.impulses.get(index).map(|impulse| impulse.times(self.seconds.recip()))
    }

    /// The peak forces and torques.
    pub fn peaks(&self) -> [Arc<Vec<Vec3>>; 2] {
        let (forces, torques) = self.peaks.iter().map(|peak| (peak.linear, peak.angular)).unzip();
        [Arc::new(forces), Arc::new(torques)]
    }
}

/// All but the fluids'.
#[derive(Default)]
pub(super) struct Tallies {
    pub bodies: Tally,
    pub joints: Tally,
}

impl Tallies {
    pub fn peaks(&self) -> Peaks {
        let [body_forces, body_torques] = self.bodies.peaks();
        let [joint_forces, joint_torques] = self.joints.peaks();
        Peaks { body_forces, body_torques, joint_forces, joint_torques }
    }
}

impl World {
    pub(super) fn clear_tallies(&mut self) {
        self.tallies = Tallies::default();
        self.fluids.iter_mut().for_each(|fluid| fluid.loads = Tally::default());
    }

    /// Adds the forces of a substep of `dt`.
    pub(super) fn tally(&mut self, dt: f32) {
        self.tallies.bodies.add(dt, self.bodies.forces().iter().copied(), larger_parts);
        self.tallies.joints.add(dt, self.bodies.joint_forces(), longer);
        for fluid in &mut self.fluids {
            fluid.loads.add(
                dt,
                (0..self.scene.bodies.len()).map(|body| fluid.solver.load_on(body)),
                larger_parts,
            );
        }
    }
}
