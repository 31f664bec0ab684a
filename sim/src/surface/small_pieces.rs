//! Drops the pieces of a surface that are too small to want.

use super::Surface;
use crate::sets::Sets;

/// Removes each closed piece that holds less than a ball of this diameter, whether of liquid or of air.
pub(super) fn remove(surface: &mut Surface, diameter: f32) {
    let count = surface.positions.len();
    let mut sets = Sets::new(count);
    let mut volumes = vec![0.0; count];
    for &[a, b, c] in &surface.triangles {
        [b, c].into_iter().for_each(|other| sets.join(a as usize, other as usize));
    }
    for triangle in &surface.triangles {
        let piece = sets.find(triangle[0] as usize);
        let [a, b, c] =
            triangle.map(|at| (surface.positions[at as usize] - surface.positions[piece]).as_dvec3());
        volumes[piece] += a.dot(b.cross(c)) / 6.0;
    }
    let least = std::f64::consts::PI / 6.0 * f64::from(diameter).powi(3);
    let mut places = vec![None; count];
    let mut kept = 0;
    for at in (0..count).filter(|&at| volumes[sets.find(at)].abs() >= least) {
        surface.positions[kept] = surface.positions[at];
        surface.normals[kept] = surface.normals[at];
        places[at] = Some(kept as u32);
        kept += 1;
    }
    surface.positions.truncate(kept);
    surface.normals.truncate(kept);
    let renumbered =
        |&[a, b, c]: &[u32; 3]| Some([places[a as usize]?, places[b as usize]?, places[c as usize]?]);
    surface.triangles = surface.triangles.iter().filter_map(renumbered).collect();
}
