//! A shape on its way from one mesh to the next, with each vertex going straight at an even speed.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use glam::Vec3;
use rapier3d::parry::query::PointQueryWithLocation;
use rapier3d::parry::shape::TriMesh;

use super::distance::DistanceField;
use super::solid::Distance;
use super::{Mesh, Pose, Shape, Solid};
use crate::error::Error;

/// In cells: how far apart two distance fields may be for a blend of them to keep a thin wall.
const STAGE_TRAVEL: f32 = 0.75;
/// Within this share of the way between two stages, the nearer one is used as it is.
const STAGE_SNAP: f32 = 1e-3;
/// In cells: the voxel of a blended distance field.
const BLEND_VOXEL: f32 = 0.4;
/// How many shapes between the ends are cached.
const KEPT_STAGES: usize = 3;

pub struct Morph {
    ends: [Arc<Shape>; 2],
    /// How far each vertex of the first end moves.
    shifts: Vec<Vec3>,
    farthest: f32,
    seconds: f32,
    /// The latest that were asked for, by the bits of how far along they are.
    stages: Mutex<Vec<(u32, Stage)>>,
}

/// The shape at one point of the way.
#[derive(Clone)]
struct Stage {
    shape: Arc<Shape>,
    /// For finding the velocity of the surface. `None` if that does not move.
    triangles: Option<Arc<TriMesh>>,
}

/// A body's shape at one instant.
#[derive(Clone)]
pub struct Morphing {
    pub body: usize,
    pub morph: Arc<Morph>,
    /// From 0 to 1.
    pub along: f32,
}

impl PartialEq for Morphing {
    fn eq(&self, other: &Self) -> bool {
        self.body == other.body
            && Arc::ptr_eq(&self.morph, &other.morph)
            && (self.along == other.along || self.morph.is_still())
    }
}

impl std::fmt::Debug for Morphing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "body {}, {} along", self.body, self.along)
    }
}

/// The velocity that a change of shape gives a surface.
#[derive(Clone)]
pub(crate) struct Flex {
    morph: Arc<Morph>,
    /// The first end's triangles, where they are now.
    triangles: Arc<TriMesh>,
    pose: Pose,
}

impl Flex {
    /// The velocity of the surface nearest to a point of the world, in m/s.
    pub fn at(&self, point: Vec3) -> Vec3 {
        self.pose.rotation * self.morph.velocity_near(&self.triangles, self.pose.inverse().apply(point))
    }
}

fn searchable(mesh: &Mesh) -> Option<TriMesh> {
    TriMesh::new(mesh.positions.clone(), mesh.triangles.clone()).ok()
}

impl Morph {
    /// `shifts` takes each vertex of the first end to its place in the second. Without them the two have different
    /// triangles, and each vertex goes to the nearest point.
    pub fn new(ends: [Arc<Shape>; 2], shifts: Option<Vec<Vec3>>, seconds: f32) -> Self {
        let starts = &ends[0].mesh().positions;
        let nearest = || {
            let goal = searchable(ends[1].mesh());
            let shift = |&start: &Vec3| {
                let found = goal.as_ref().map(|goal| goal.project_local_point_and_get_location(start, false));
                found.map_or(Vec3::ZERO, |(found, _)| found.point - start)
            };
            starts.iter().map(shift).collect()
        };
        let shifts: Vec<Vec3> = shifts.filter(|shifts| shifts.len() == starts.len()).unwrap_or_else(nearest);
        let farthest = shifts.iter().map(|shift| shift.length()).fold(0.0, f32::max);
        Self { ends, shifts, farthest, seconds, stages: Mutex::default() }
    }

    pub fn still(shape: Arc<Shape>) -> Self {
        let shifts = vec![Vec3::ZERO; shape.mesh().positions.len()];
        Self::new([shape.clone(), shape], Some(shifts), 1.0)
    }

    pub(crate) fn is_still(&self) -> bool {
        Arc::ptr_eq(&self.ends[0], &self.ends[1])
    }

    /// The speed of the fastest vertex, in m/s.
    pub(crate) fn top_speed(&self) -> f32 {
        self.farthest / self.seconds
    }

    /// The velocity of each vertex, for any shape but the second end.
    pub fn velocities(&self) -> impl Iterator<Item = Vec3> {
        self.shifts.iter().map(|shift| shift / self.seconds)
    }

    /// The first end's triangles, some way `along`.
    pub(crate) fn mesh(&self, along: f32) -> Mesh {
        let mut mesh = Mesh::clone(self.ends[0].mesh());
        mesh.positions.iter_mut().zip(&self.shifts).for_each(|(position, shift)| *position += along * shift);
        mesh
    }

    pub fn shape(&self, along: f32) -> Arc<Shape> {
        match along {
            _ if along <= 0.0 || self.is_still() => self.ends[0].clone(),
            1.0.. => self.ends[1].clone(),
            _ => Arc::new(self.ends[0].remeshed(self.mesh(along))),
        }
    }

    /// `triangles` are those of [`Self::mesh`], in their order. Off a surface that stretches, the velocity changes so
    /// that it has no divergence: a cell that the surface cuts then gets the flow of the surface itself.
    pub(crate) fn velocity_near(&self, triangles: &TriMesh, point: Vec3) -> Vec3 {
        let (nearest, (triangle, location)) = triangles.project_local_point_and_get_location(point, false);
        let corners = self.ends[0].mesh().triangles[triangle as usize];
        let weights = location.barycentric_coordinates().unwrap_or([1.0 / 3.0; 3]);
        let shift: Vec3 = (0..3).map(|at| weights[at] * self.shifts[corners[at] as usize]).sum();
        let [a, b, c] = corners.map(|corner| triangles.vertices()[corner as usize]);
        let [da, db, dc] = corners.map(|corner| self.shifts[corner as usize]);
        let normal = (b - a).cross(c - a);
        let stretch = normal.dot((db - da).cross(c - a) + (b - a).cross(dc - da))
            / normal.length_squared().max(f32::MIN_POSITIVE);
        // A sliver can stretch at any rate.
        let shift = shift - (stretch * (point - nearest.point)).clamp_length_max(self.farthest);
        if shift.is_finite() { shift / self.seconds } else { Vec3::ZERO }
    }

    fn stage(&self, along: f32) -> Stage {
        let mut stages = self.stages.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, stage)) = stages.iter().find(|(known, _)| *known == along.to_bits()) {
            return stage.clone();
        }
        let triangles = (self.farthest > 0.0).then(|| searchable(&self.mesh(along))).flatten();
        let stage = Stage { shape: self.shape(along), triangles: triangles.map(Arc::new) };
        stages.truncate(KEPT_STAGES - 1);
        stages.insert(0, (along.to_bits(), stage.clone()));
        stage
    }
}

impl Morphing {
    /// As a fluid with cells of `cell` metres meets it: the solid at the origin, and how its surface moves at `pose`.
    /// A distance field takes long to make, so those of a few stages are blended.
    pub(crate) fn barrier(
        &self,
        (cell, is_flat): (f32, bool),
        pose: Pose,
        cancel: &AtomicBool,
    ) -> Result<(Solid, Option<Flex>), Error> {
        let count = (self.morph.farthest / (STAGE_TRAVEL * cell)).ceil().max(1.0);
        let place = if self.morph.is_still() { 0.0 } else { self.along.clamp(0.0, 1.0) * count };
        let stage = |place: f32| self.morph.stage(place / count);
        let solid = |place: f32| Ok::<_, Error>(stage(place).shape.barrier(cell, is_flat, cancel)?.solid);
        let blended = match (place - place.round()).abs() < STAGE_SNAP {
            true => solid(place.round())?,
            false => {
                let from = solid(place.floor())?;
                let to = solid(place.ceil())?;
                let share = place.fract();
                let bounds = from.bounds.union(to.bounds);
                let field = DistanceField::sampled(bounds, BLEND_VOXEL * cell, cancel, |point| {
                    (1.0 - share) * from.distance(point) + share * to.distance(point)
                })?;
                Solid::new(Distance::Field(Arc::new(field), 1.0), bounds)
            }
        };
        let flex = |triangles| Flex { morph: self.morph.clone(), triangles, pose };
        Ok((blended, stage(place.round()).triangles.map(flex)))
    }
}
