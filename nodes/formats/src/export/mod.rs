//! One frame as other programs get it, and the writers of their formats. `docs/export.md` says what each holds.

mod gltf;
mod grid;
mod lists;
mod usd;
mod vdb;

use std::collections::HashSet;
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use flotsam_sim::geometry::{Mesh, Pose};
use glam::{DMat3, DQuat, DVec3, Vec3};
pub use gltf::GltfWriter;
pub use grid::{Grid, GridClass, Grids};
pub use lists::{write_obj, write_ply, write_vtk, write_vtk_grids};
pub use usd::UsdWriter;
pub use vdb::write_vdb;

use crate::{Camera, Material, WaterMaterial};

/// The entry of a glTF file's `asset.extras` that gives the real time, in seconds, of its time 0.
pub(crate) const GLTF_TIME_ORIGIN: &str = "flotsamTimeOrigin";

/// It has the same things, in the same order, in every frame of a run. Some may be empty.
#[derive(Default)]
pub struct Cargo {
    pub frame: i32,
    pub bodies: Vec<Rigid>,
    pub geometry: Vec<Geometry>,
    pub volumes: Vec<Grids>,
    /// With the picture's width over its height.
    pub camera: Option<(Camera, f32)>,
}

/// A body, whose mesh never changes.
pub struct Rigid {
    pub name: String,
    pub mesh: Arc<Mesh>,
    /// Where the origin and the axes that it was modelled with are, on the mesh.
    pub pivot: Pose,
    pub pose: Pose,
    pub material: Material,
    pub is_present: bool,
    /// Of the mesh's origin, and in radians a second.
    pub velocity: Vec3,
    pub spin: Vec3,
}

/// Triangles or points, in the world. Each list has an entry for every position, or is `None`.
#[derive(Default)]
pub struct Geometry {
    pub name: String,
    pub positions: Vec<Vec3>,
    /// `None` for points.
    pub triangles: Option<Vec<[u32; 3]>>,
    pub normals: Option<Vec<Vec3>>,
    pub velocities: Option<Vec<Vec3>>,
    /// In sRGB.
    pub colours: Option<Vec<Vec3>>,
    pub radii: Option<Vec<f32>>,
    pub ids: Option<Vec<u64>>,
    /// Further numbers, by name.
    pub values: Vec<(&'static str, Vec<f32>)>,
    pub look: Look,
}

/// What geometry is made of, for the formats that have materials.
#[derive(Clone, Copy, Default)]
pub enum Look {
    /// White, or its own colours, and not shiny.
    #[default]
    Matte,
    Solid(Material),
    Liquid(WaterMaterial),
}

impl Rigid {
    pub fn new(name: String, mesh: Arc<Mesh>, [pivot, pose]: [Pose; 2], material: Material) -> Self {
        Self { name, mesh, pivot, pose, material, is_present: true, velocity: Vec3::ZERO, spin: Vec3::ZERO }
    }

    /// Of its pivot. In 64 bits, since that may be far from the mesh.
    fn placement(&self, space: Space) -> (DVec3, DQuat) {
        let [own, pivot] = [self.pose, self.pivot].map(|pose| pose.rotation.as_dquat().normalize());
        let position = self.pose.position.as_dvec3() + own * self.pivot.position.as_dvec3();
        (space.wide(position), space.turn() * own * pivot * space.turn().inverse())
    }

    /// The mesh's positions and the normals of its corners, about the pivot.
    fn modelled(&self, space: Space) -> (Vec<Vec3>, Vec<Vec3>) {
        let inward = self.pivot.rotation.inverse();
        let positions =
            self.mesh.positions.iter().map(|&own| space.vector(inward * (own - self.pivot.position)));
        let normals = self.mesh.corner_normals().into_iter().map(|own| space.direction(inward * own));
        (positions.collect(), normals.collect())
    }

    /// In sRGB.
    fn colour_at(&self, triangle: usize, vertex: u32) -> Vec3 {
        let painted = self.mesh.face_colours.get(triangle).copied().flatten();
        let own = painted.map(|own| glam::U8Vec3::from(own).as_vec3() / 255.0);
        let own = own.or(self.mesh.colours.get(vertex as usize).copied());
        own.filter(|_| self.material.mesh_colours).unwrap_or(self.material.colour)
    }

    /// Linear, for each corner; `None` if it has only its material's.
    fn corner_colours(&self) -> Option<Vec<Vec3>> {
        let has_own = !(self.mesh.colours.is_empty() && self.mesh.face_colours.is_empty());
        let corners = self.mesh.triangles.as_flattened().iter().enumerate();
        (has_own && self.material.mesh_colours)
            .then(|| corners.map(|(at, &vertex)| crate::linear(self.colour_at(at / 3, vertex))).collect())
    }
}

impl Geometry {
    pub fn new(name: String, positions: Vec<Vec3>, triangles: Option<Vec<[u32; 3]>>) -> Self {
        Self { name, positions, triangles, ..Self::default() }
    }

    /// Those that are present, as one mesh. The value `body` is each one's place in the list.
    pub fn of_bodies(name: &str, bodies: &[Rigid]) -> Self {
        let mut positions = Vec::new();
        let mut triangles = Vec::new();
        let mut velocities = Vec::new();
        let mut numbers = Vec::new();
        for (number, body) in bodies.iter().enumerate().filter(|(_, body)| body.is_present) {
            let first = positions.len() as u32;
            triangles.extend(body.mesh.triangles.iter().map(|own| own.map(|corner| first + corner)));
            for &own in &body.mesh.positions {
                positions.push(body.pose.apply(own));
                velocities.push(body.velocity + body.spin.cross(body.pose.rotation * own));
                numbers.push(number as f32);
            }
        }
        let values = vec![("body", numbers)];
        Self {
            velocities: Some(velocities),
            values,
            ..Self::new(name.to_owned(), positions, Some(triangles))
        }
    }
}

/// The axes, the units and the origin of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    pub is_z_up: bool,
    pub units_in_a_metre: f64,
    /// Added to every position, in metres and with Y up.
    pub offset: DVec3,
    /// Simulated seconds in a second of playback, which is what velocities are written for.
    pub time_scale: f32,
}

impl Default for Space {
    fn default() -> Self {
        Self { is_z_up: false, units_in_a_metre: 1.0, offset: DVec3::ZERO, time_scale: 1.0 }
    }
}

impl Space {
    fn turn(self) -> DQuat {
        if self.is_z_up { DQuat::from_rotation_x(FRAC_PI_2) } else { DQuat::IDENTITY }
    }

    fn direction(self, own: Vec3) -> Vec3 {
        if self.is_z_up { Vec3::new(own.x, -own.z, own.y) } else { own }
    }

    /// Without the offset, as are the next two.
    fn vector(self, own: Vec3) -> Vec3 {
        self.direction(own) * self.units_in_a_metre as f32
    }

    fn wide(self, own: DVec3) -> DVec3 {
        (if self.is_z_up { DVec3::new(own.x, -own.z, own.y) } else { own }) * self.units_in_a_metre
    }

    fn velocity(self, own: Vec3) -> Vec3 {
        self.vector(own) * self.time_scale
    }

    fn point(self, own: Vec3) -> DVec3 {
        self.wide(own.as_dvec3() + self.offset)
    }

    pub fn without_offset(self) -> Self {
        Self { offset: DVec3::ZERO, ..self }
    }

    /// Of a camera, which looks along its own -Z with Y up.
    fn attitude(self, camera: &Camera) -> DQuat {
        let back = (camera.position - camera.target).as_dvec3().normalize_or(DVec3::Z);
        let right = camera.up.as_dvec3().cross(back).normalize_or(DVec3::X);
        self.turn() * DQuat::from_mat3(&DMat3::from_cols(right, back.cross(right), back))
    }
}

/// The frames that a file holds.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first: i32,
    pub last: i32,
    pub fps: f64,
}

/// Hands out names of ASCII letters, digits and `_`, no two alike even where case does not count.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    pub fn give(&mut self, name: &str) -> String {
        let plain: String =
            name.chars().take(80).map(|own| if own.is_ascii_alphanumeric() { own } else { '_' }).collect();
        let plain =
            if plain.starts_with(|own: char| !own.is_ascii_digit()) { plain } else { format!("_{plain}") };
        // Starting from the count keeps a thousand copies of one name quick.
        let numbered = (self.0.len()..).map(|number| format!("{plain}_{number}"));
        [plain.clone()]
            .into_iter()
            .chain(numbered)
            .find(|own| self.0.insert(own.to_lowercase()))
            .unwrap_or_default()
    }
}
