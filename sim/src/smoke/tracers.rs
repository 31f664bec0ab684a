//! Specks that the gas carries for show. Each starts again after a time, so that they do not all end up in one place.

use glam::{IVec3, Vec3};

use super::kernels::Stamp;
use super::lattice::Lattice;

/// Stamps for the three coordinates of the tracers whose life ends between two `ages`, which are in lifetimes. They
/// start in `cells`, or anywhere if there are none.
pub(super) fn reborn(lattice: &Lattice, count: u32, ages: [f64; 2], cells: &[u32]) -> [Vec<Stamp>; 3] {
    let mut stamps: [Vec<Stamp>; 3] = Default::default();
    for at in 0..count {
        let [before, after] = ages.map(|age| (age + f64::from(at) / f64::from(count)).floor());
        if before == after {
            continue;
        }
        let mut random = fastrand::Rng::with_seed((after as u64) << 32 | u64::from(at));
        let within = Vec3::new(random.f32(), random.f32(), random.f32());
        let place = match random.choice(cells) {
            Some(&cell) => place_of(lattice, cell as usize).as_vec3() + within,
            None => within * lattice.cells.as_vec3(),
        };
        (0..3).for_each(|axis| stamps[axis].push(Stamp { at, keep: 0.0, add: place[axis] }));
    }
    stamps
}

fn place_of(lattice: &Lattice, index: usize) -> IVec3 {
    let [_, row, layer] = lattice.strides;
    let index = index - lattice.first;
    let z = index.checked_div(layer).unwrap_or(0);
    IVec3::new((index % row) as i32, ((index - z * layer) / row) as i32, z as i32)
}
