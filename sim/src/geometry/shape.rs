//! A solid or a thin shell, with all that solvers ask of one.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use glam::Vec3;

use super::distance::{MOST_RESOLUTION, MOST_VOXELS};
use super::solid::{Distance, Solid};
use super::{Bounds, Derived, MassProperties, Mesh, MeshStore, Primitive, holes, union};
use crate::error::Error;

/// Voxels along a distance field's longest side. Few values, so that fields are shared between cell sizes.
const RESOLUTIONS: [u32; 7] = [48, 64, 96, 128, 192, 256, MOST_RESOLUTION];

/// A distance field has at least so many voxels along a cell of the solver, if it can afford them.
const VOXELS_PER_CELL: f32 = 2.0;
/// A mesh's parts overlap if they share more than this much of its volume.
const OVERLAP_SHARE: f64 = 5e-3;
/// A shell that liquid fills or comes from reaches at least this many cells to both sides.
const THINNEST_SHELL: f32 = 0.75;

/// A primitive, a solid mesh or a shell, in its own coordinates.
pub struct Shape {
    mesh: Arc<Mesh>,
    bounds: Bounds,
    mass: MassProperties,
    area: OnceLock<f64>,
    overlaps: bool,
    thickness: Option<f32>,
    form: Form,
    /// What is derived from `mesh` itself, at this very size.
    derived: Arc<Derived>,
}

#[derive(Clone)]
pub(crate) enum Form {
    Primitive(Primitive),
    /// What is derived from a mesh that is `scale` times smaller than the shape.
    Mesh {
        derived: Arc<Derived>,
        scale: f32,
    },
}

impl Shape {
    pub fn primitive(primitive: Primitive) -> Self {
        Self { form: Form::Primitive(primitive), ..Self::assemble(primitive.mesh(), primitive.mass()) }
    }

    /// The solid that an outward-facing mesh with at least one triangle encloses. Where parts overlap, they
    /// count once. Unless it is `closed`, its mass is with its holes capped.
    pub fn from_mesh(mesh: Mesh, closed: bool, cancel: &AtomicBool) -> Result<Self, Error> {
        let caps: Vec<_> = if closed {
            Vec::new()
        } else {
            holes::caps(&mesh).into_iter().map(|(corners, _)| corners).collect()
        };
        let (mass, excess) = union::solid_mass(&mesh, &caps, cancel)?;
        Ok(Self { overlaps: closed && excess > OVERLAP_SHARE * mass.volume, ..Self::assemble(mesh, mass) })
    }

    /// A sheet that is `thickness` thick, with the mesh in its middle.
    pub fn shell(mesh: Mesh, thickness: f32) -> Self {
        let mass = MassProperties::of_shell(&mesh, thickness.into());
        Self {
            thickness: Some(thickness),
            bounds: mesh.bounds().grown(0.5 * thickness),
            ..Self::assemble(mesh, mass)
        }
    }

    fn assemble(mesh: Mesh, mass: MassProperties) -> Self {
        let bounds = mesh.bounds();
        let mesh = Arc::new(mesh);
        let derived = Derived::of(mesh.clone());
        Self {
            form: Form::Mesh { derived: derived.clone(), scale: 1.0 },
            derived,
            mesh,
            bounds,
            mass,
            area: OnceLock::new(),
            overlaps: false,
            thickness: None,
        }
    }

    /// A solid or a shell like this one, with other triangles. It keeps the mass, so it is for bodies that nothing moves.
    pub fn remeshed(&self, mesh: Mesh) -> Self {
        let bounds = mesh.bounds().grown(0.5 * self.thickness.unwrap_or(0.0));
        Self { thickness: self.thickness, bounds, ..Self::assemble(mesh, self.mass) }
    }

    /// The shape stretched along its own axes. No factor may be zero. A shell's thickness follows the mean factor.
    pub fn scaled(&self, scale: Vec3) -> Self {
        if let Some(primitive) = self.as_primitive().and_then(|primitive| primitive.scaled(scale)) {
            return Self::primitive(primitive);
        }
        let mut scaled = match self.thickness {
            Some(thickness) => {
                Self::shell(self.mesh.scaled(scale), thickness * scale.element_product().abs().cbrt())
            }
            None => Self {
                overlaps: self.overlaps,
                ..Self::assemble(self.mesh.scaled(scale), self.mass.scaled(scale.as_dvec3()))
            },
        };
        if let Form::Mesh { derived, scale: before } = &self.form
            && scale == Vec3::splat(scale.x.abs())
        {
            scaled.form = Form::Mesh { derived: derived.clone(), scale: before * scale.x };
        }
        scaled
    }

    pub fn mesh(&self) -> &Arc<Mesh> {
        &self.mesh
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    pub fn mass(&self) -> &MassProperties {
        &self.mass
    }

    /// The area of its mesh.
    pub fn area(&self) -> f64 {
        *self.area.get_or_init(|| self.mesh.area())
    }

    /// Lets `store` keep what solvers derive from the mesh, in place of any store before. A primitive needs none.
    pub fn use_store(&self, store: &Arc<dyn MeshStore>) {
        if let Form::Mesh { derived, .. } = &self.form {
            derived.use_store(store.clone());
            self.derived.use_store(store.clone());
        }
    }

    /// A shell's thickness. `None` for a solid.
    pub fn thickness(&self) -> Option<f32> {
        self.thickness
    }

    /// Whether closed parts of the mesh overlap, so that their shared volume was counted once.
    pub fn overlaps(&self) -> bool {
        self.overlaps
    }

    /// Whether there is any matter here at all.
    pub fn has_volume(&self) -> bool {
        self.mass.volume > 1e-9 * f64::from(self.bounds.size().length()).powi(3)
    }

    /// A test of whether a point is inside, good to about a fiftieth of the shape's size.
    pub fn inside(&self, cancel: &AtomicBool) -> Result<impl Fn(Vec3) -> bool + use<>, Error> {
        let solid = self.solid(self.bounds.size().max_element() / 24.0, cancel)?;
        Ok(move |point| solid.distance(point) < 0.0)
    }

    pub(crate) fn derived(&self) -> &Arc<Derived> {
        &self.derived
    }

    pub(crate) fn form(&self) -> &Form {
        &self.form
    }

    pub(crate) fn as_primitive(&self) -> Option<Primitive> {
        match self.form {
            Form::Primitive(primitive) => Some(primitive),
            Form::Mesh { .. } => None,
        }
    }

    /// The distance from the origin to the farthest corner of the bounds.
    pub(crate) fn reach(&self) -> f32 {
        self.bounds.min.abs().max(self.bounds.max.abs()).length()
    }

    /// The shape's signed distance at the origin, fine enough for a grid of `cell` metres.
    pub fn solid(&self, cell: f32, cancel: &AtomicBool) -> Result<Solid, Error> {
        let (derived, scale) = match &self.form {
            Form::Primitive(primitive) => {
                return Ok(Solid::new(Distance::Primitive(*primitive), self.bounds));
            }
            Form::Mesh { derived, scale } => (derived, *scale),
        };
        let half = self.thickness.map_or(0.0, |_| THINNEST_SHELL * cell);
        let thickness = self.thickness.map(|thickness| thickness / scale);
        let (field, _) = derived.padded(self.resolution(cell, half), thickness, half / scale, cancel)?;
        Ok(Solid::new(Distance::Field(field, scale), self.bounds.grown(half)))
    }

    /// About how many voxels a distance field has that reaches `margin` past the shape.
    pub(crate) fn voxels(&self, resolution: u32, margin: f32) -> f32 {
        let size = self.bounds.grown(margin).size();
        (size / size.max_element() * resolution as f32 + 7.0).element_product()
    }

    /// The voxels along the longest side of a distance field that reaches `margin` past the shape.
    pub(crate) fn resolution(&self, cell: f32, margin: f32) -> u32 {
        let size = self.bounds.grown(margin).size();
        let affordable =
            || RESOLUTIONS.into_iter().filter(|&resolution| self.voxels(resolution, margin) <= MOST_VOXELS);
        let enough =
            affordable().find(|&resolution| resolution as f32 >= VOXELS_PER_CELL * size.max_element() / cell);
        enough.or_else(|| affordable().next_back()).unwrap_or(RESOLUTIONS[0])
    }
}
