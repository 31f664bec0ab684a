//! Passive tracer particles, for display. Each respawns after a time, so that they do not all end up in one
//! place.

use glam::Vec3;

use super::kernels::Stamp;
use super::lattice::Lattice;

/// Stamps for the three coordinates of the tracers whose life ends between two `ages`, which are in
/// lifetimes. They start in `cells`, or anywhere if there are none.
pub(super) fn respawn(lattice: &Lattice, count: u32, ages: [f64; 2], cells: &[u32]) -> [Vec<Stamp>; 3] {
    let mut stamps: [Vec<Stamp>; 3] = Default::default();
    for index in 0..count {
        let [before, after] = ages.map(|age| (age + f64::from(index) / f64::from(count)).floor());
        if before == after {
            continue;
        }
        let mut random = fastrand::Rng::with_seed((after as u64) << 32 | u64::from(index));
        let jitter = Vec3::new(random.f32(), random.f32(), random.f32());
        let position = match random.choice(cells) {
            Some(&cell) => lattice.cell_at(cell).as_vec3() + jitter,
            None => jitter * lattice.cells.as_vec3(),
        };
        for (axis, stamps) in stamps.iter_mut().enumerate() {
            stamps.push(Stamp { index, keep: 0.0, add: position[axis] });
        }
    }
    stamps
}
