//! About how much main memory a scene's bodies and meshes take, worked out before any is taken. Each fluid's settings
//! have its own estimate. The constants are fitted to the peaks that the `memory_use` benchmark measures.

use std::f64::consts::GOLDEN_RATIO;
use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashSet;

use crate::Coupling;
use crate::geometry::{Bounds, Form, Shape};
use crate::rigid::{Body, Collider, Method, Motion, collider_of};
use crate::scene::Scene;
use crate::waves::OpenWater;

/// What bodies and joints take under one contact method, in bytes.
struct Costs {
    body: f64,
    joint: f64,
    /// More for each body in a pile.
    piled: f64,
    /// For each pair of bodies that are near each other and in no pile, or in a denser one than usual.
    pair: f64,
}

const IMPULSE: Costs = Costs { body: 2800.0, joint: 3000.0, piled: 11_000.0, pair: 1500.0 };
const IMPULSE_SAVED: Costs = Costs { body: 600.0, joint: 600.0, piled: 2800.0, pair: 200.0 };
const STEPPED: Costs = Costs { body: 1200.0, joint: 2000.0, piled: 8000.0, pair: 5000.0 };
const STEPPED_SAVED: Costs = Costs { body: 200.0, joint: 100.0, piled: 200.0, pair: 0.0 };
/// The pairs that a body brings to a loose pile.
const PAIRS_IN_A_PILE: f64 = 3.0;
/// The bodies that each joint keeps out of the pile: some mechanisms hang, and some fall.
const HELD_UP_BY_A_JOINT: f64 = 0.5;
/// Bodies are near each other if their boxes are less apart than this share of their size.
const NEAR: f32 = 0.03;
/// The neighbours of this many bodies stand for those of all.
const BODIES_SAMPLED: usize = 200;

/// Bytes for each triangle: of the tree that distances are measured in, of a collider of triangles, and while thin walls,
/// a convex collider or a hull for open water are found.
const TREE: f64 = 70.0;
const TRIANGLE_COLLIDER: f64 = 200.0;
const TRIANGLE_COLLIDER_SAVED: f64 = 110.0;
const THIN_WALL_SCRATCH: f64 = 110.0;
const CONVEX_SCRATCH: f64 = 40.0;
const WAVE_HULL_SCRATCH: f64 = 80.0;
/// Bytes for each voxel of a distance field: for good, and while it is made and stored.
const VOXEL: f64 = 4.0;
const VOXEL_SCRATCH: f64 = 12.0;
/// Bytes for each corner of a convex collider, and about the most corners that a hull and a set of convex parts have.
const CORNER: f64 = 130.0;
const MOST_HULL_CORNERS: f64 = 16_000.0;
const MOST_PART_CORNERS: f64 = 1200.0;

/// An estimate of a scene's memory without its fluids, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// The bodies, with their joints and contacts.
    pub bodies: u64,
    /// The colliders and distance fields that are made of the meshes, and the most that making one takes.
    pub meshes: u64,
    /// The bodies' part of a checkpoint.
    pub saved: u64,
}

impl Scene {
    /// With gravity, bodies are taken to end in a pile if there is anything to land on.
    pub fn footprint(&self, has_gravity: bool) -> Footprint {
        let dynamic = self.bodies.iter().filter(|body| body.motion == Motion::Dynamic).count() as f64;
        let has_tank =
            self.rigid.bin.is_some() || self.fluids.iter().any(|fluid| fluid.resolution().is_some());
        let has_ground = has_tank || dynamic < self.bodies.len() as f64;
        let held_up = HELD_UP_BY_A_JOINT * self.joints.len() as f64;
        let landing = if has_gravity && has_ground { (dynamic - held_up).max(0.0) } else { 0.0 };
        // Bodies that touch cost as much as a pile as soon as they move.
        let pairs = near_pairs(&self.bodies);
        let is_thrown = |body: &Body| body.velocity != Vec3::ZERO || body.spin != Vec3::ZERO;
        let moves = has_gravity || !self.forces.is_empty() || self.bodies.iter().any(is_thrown);
        let piled = landing.max(if moves { pairs.min(dynamic) } else { 0.0 });
        let other_pairs = (pairs - PAIRS_IN_A_PILE * piled).max(0.0);
        let total = |costs: Costs| {
            costs.body * self.bodies.len() as f64
                + costs.joint * self.joints.len() as f64
                + costs.piled * piled
                + costs.pair * other_pairs
        };
        // Rapier saves each body's collider with it, even one that bodies share.
        let saved_colliders = || self.bodies.iter().map(|body| self.collider_bytes(body).saved).sum::<f64>();
        let [bodies, saved] = match self.rigid.method {
            Method::Impulse => [total(IMPULSE), total(IMPULSE_SAVED) + saved_colliders()],
            Method::Xpbd | Method::Penalty => [total(STEPPED), total(STEPPED_SAVED)],
        };
        Footprint { bodies: bodies as u64, meshes: self.mesh_bytes() as u64, saved: saved as u64 }
    }

    fn mesh_bytes(&self) -> f64 {
        let mut shapes = FxHashSet::default();
        let distinct = self
            .bodies
            .iter()
            .enumerate()
            .filter(|(_, body)| shapes.insert((Arc::as_ptr(&body.shape), body.collider)));
        let mut all: Vec<Bytes> = Vec::new();
        let seas = || self.each_fluid().filter(|(_, fluid)| fluid.downcast::<OpenWater>().is_some());
        for (index, body) in distinct {
            all.push(self.collider_bytes(body));
            if body.motion != Motion::Static
                && seas().any(|(sea, _)| self.link(sea, index).direction != Coupling::Off)
            {
                all.push(Bytes { scratch: WAVE_HULL_SCRATCH * triangles(&body.shape), ..Bytes::default() });
            }
        }
        for cell in self.fluids.iter().filter_map(|fluid| fluid.barrier_cell()) {
            // All sizes of a mesh share its tree.
            let mut meshes = FxHashSet::default();
            let is_new_mesh = |shape: &&Arc<Shape>| match shape.form() {
                Form::Mesh { derived, .. } => meshes.insert(Arc::as_ptr(derived)),
                Form::Primitive(_) => false,
            };
            all.extend(self.shapes().filter(is_new_mesh).map(|shape| field_bytes(shape, cell)));
        }
        all.iter().map(|bytes| bytes.held).sum::<f64>()
            + all.iter().map(|bytes| bytes.scratch).fold(0.0, f64::max)
    }

    fn collider_bytes(&self, body: &Body) -> Bytes {
        let (shape, _, collider) = collider_of(body, self.bodies.len() == 1);
        let convex = |most_corners: f64| {
            let held = CORNER * most_corners.min(shape.mesh().positions.len() as f64);
            Bytes { held, scratch: CONVEX_SCRATCH * triangles(shape), saved: held }
        };
        match collider {
            Collider::Triangles => Bytes {
                held: TRIANGLE_COLLIDER * triangles(shape),
                scratch: 0.0,
                saved: TRIANGLE_COLLIDER_SAVED * triangles(shape),
            },
            _ if shape.as_primitive().is_some() => Bytes::default(),
            Collider::Hull => convex(MOST_HULL_CORNERS),
            Collider::ConvexParts => convex(MOST_PART_CORNERS),
            Collider::Auto | Collider::Box | Collider::Sphere | Collider::Cylinder => Bytes::default(),
        }
    }
}

/// The memory of one thing that is made of a mesh: for good, while it is made, and in a checkpoint.
#[derive(Default)]
struct Bytes {
    held: f64,
    scratch: f64,
    saved: f64,
}

fn triangles(shape: &Shape) -> f64 {
    shape.mesh().triangles.len() as f64
}

fn field_bytes(shape: &Shape, cell: f32) -> Bytes {
    let voxels = f64::from(shape.voxels(shape.resolution(cell, cell), cell));
    // Twice the volume over the area is a plate's thickness.
    let is_thin = 2.0 * shape.mass().volume < f64::from(cell) * shape.area();
    let walls = if is_thin { THIN_WALL_SCRATCH * triangles(shape) } else { 0.0 };
    Bytes {
        held: TREE * triangles(shape) + VOXEL * voxels,
        scratch: walls + VOXEL_SCRATCH * voxels,
        saved: 0.0,
    }
}

/// About how many pairs of bodies that can collide are near each other at the start.
fn near_pairs(bodies: &[Body]) -> f64 {
    let reach = |body: &Body| {
        let bounds = body.shape.bounds().moved(body.pose);
        bounds.grown(0.5 * NEAR * bounds.size().min_element())
    };
    let present: Vec<&Body> = bodies.iter().filter(|body| body.birth <= 0.0).collect();
    let boxes: Vec<Bounds> = present.iter().map(|body| reach(body)).collect();
    let dynamic: Vec<usize> =
        (0..present.len()).filter(|&body| present[body].motion == Motion::Dynamic).collect();
    let share_of_pairs = |&body: &usize| {
        let is_near = |other: &usize| *other != body && !boxes[body].intersection(boxes[*other]).is_empty();
        let meets = |other: &&Body| {
            present[body].groups & other.meets != 0 && present[body].meets & other.groups != 0
        };
        let neighbours = (0..boxes.len()).filter(is_near).map(|other| present[other]).filter(meets);
        // A pair of dynamic bodies is found from both sides.
        neighbours.map(|other| if other.motion == Motion::Dynamic { 0.5 } else { 1.0 }).sum::<f64>()
    };
    // Steps of the golden ratio spread the sample evenly, and cannot keep time with the rows of an array.
    let count = dynamic.len().min(BODIES_SAMPLED);
    let spread = |at: usize| ((at as f64 * GOLDEN_RATIO).fract() * dynamic.len() as f64) as usize;
    let sample = (0..count).map(|at| &dynamic[if count < dynamic.len() { spread(at) } else { at }]);
    sample.map(share_of_pairs).sum::<f64>() * dynamic.len() as f64 / count.max(1) as f64
}
