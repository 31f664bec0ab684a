//! The mesh of a liquid's surface.

use glam::Vec3;

use crate::Bounds;

/// A closed mesh around a liquid. `colours`, `sources` and `velocities` each have a value for every position, or
/// are empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Surface {
    pub positions: Vec<Vec3>,
    /// Where the free surface meets a wall, the normal is the free surface's.
    pub normals: Vec<Vec3>,
    /// Anticlockwise as seen from the air.
    pub triangles: Vec<[u32; 3]>,
    /// In sRGB.
    pub colours: Vec<Vec3>,
    /// The number of the source that the liquid came from.
    pub sources: Vec<u8>,
    /// In m/s.
    pub velocities: Vec<Vec3>,
    /// The box whose walls close the mesh.
    pub tank: Bounds,
}

impl Surface {
    pub fn empty(tank: Bounds) -> Self {
        Self {
            positions: Vec::new(),
            normals: Vec::new(),
            triangles: Vec::new(),
            colours: Vec::new(),
            sources: Vec::new(),
            velocities: Vec::new(),
            tank,
        }
    }

    /// The volume that the mesh encloses, in m³.
    pub fn volume(&self) -> f64 {
        let corner = |index: u32| (self.positions[index as usize] - self.tank.min).as_dvec3();
        self.triangles.iter().map(|&[a, b, c]| corner(a).dot(corner(b).cross(corner(c))) / 6.0).sum()
    }
}
