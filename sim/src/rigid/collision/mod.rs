//! What a scene's bodies collide as, and which may meet.

mod box_tree;
mod decompose;
mod exact;
mod hull;
mod lining;
mod manifolds;
mod reach;
mod shapes;
mod surface;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::Vec3;
use rapier3d::parry::shape::SharedShape;
use rustc_hash::FxHashMap;

pub(super) use box_tree::BoxTree;
use exact::Exact;
pub use lining::Lining;
pub(super) use manifolds::{DPose, ManifoldPoint};
use reach::InnerBall;
pub(super) use shapes::{to_parry, triangles};

use super::{Body, Collider, Motion};
use crate::error::{Error, Part, check_cancel};
use crate::frame::Frame;
use crate::geometry::{Mesh, Morph, Morphing, Pose, Shape};
use crate::rigid::{Assembly, Enclosure, Wall, tanks_met};

/// Parry misses where edges under about 2 cm cross, so a scene with small bodies is enlarged by this for our
/// own contacts. It is a power of two, which rounds nothing.
const MAGNIFICATION: f32 = 256.0;
/// In metres: a dynamic body that is less across than this counts as small.
const SMALL_BODY: f32 = 0.03;
/// What parry would cut a round shape into, if it had to stretch one unevenly.
const SCALING_SUBDIVISIONS: u32 = 32;

pub struct Colliders {
    /// The shapes of the bodies, along their own axes, and then those of the walls.
    pub(super) shapes: Vec<SharedShape>,
    /// The enlarged shapes of a scene that has small bodies.
    magnified: Option<Vec<SharedShape>>,
    /// The bodies' own surfaces, which stand in for their shapes where a concave dynamic body meets them.
    exact: Vec<Option<Exact>>,
    /// The walls of the tanks, and then those of the bin.
    pub(super) walls: Vec<Wall>,
    /// Whether a body meets a wall, at `body * walls.len() + wall`.
    meets_wall: Vec<bool>,
    filters: Vec<Filter>,
    /// The joints that keep a pair of bodies from colliding.
    joined: FxHashMap<[usize; 2], Vec<usize>>,
    /// The bodies that deform, each with what its triangles were last taken from.
    morphs: FxHashMap<usize, Option<Morphing>>,
}

/// What decides whether a body collides with another.
#[derive(Clone, Copy)]
struct Filter {
    groups: u32,
    meets: u32,
    is_dynamic: bool,
}

/// The deepest point between two bodies.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    pub body: usize,
    /// `None` for a wall.
    pub other: Option<usize>,
    /// In metres.
    pub depth: f32,
    pub place: Vec3,
}

/// The shape that a body collides as, where that is on it, and in what form. A body that is alone meets only
/// flat walls, for which its convex hull is exact.
pub(crate) fn collider_of(body: &Body, is_alone: bool) -> (&Arc<Shape>, Pose, Collider) {
    let (shape, place) =
        body.proxy.as_ref().map_or((&body.shape, Pose::IDENTITY), |(shape, place)| (shape, *place));
    let collider = match body.collider {
        Collider::Auto if shape.as_primitive().is_some() => Collider::Auto,
        Collider::Auto if body.motion != Motion::Dynamic => Collider::Triangles,
        Collider::Auto if is_alone => Collider::Hull,
        Collider::Auto => Collider::ConvexParts,
        chosen => chosen,
    };
    (shape, place, collider)
}

/// All the walls, and for each body in turn whether it meets each of them. Every body meets the bin.
fn walls_of(assembly: &Assembly) -> (Vec<Wall>, Vec<bool>) {
    let bin = assembly.settings.bin.map(Enclosure::closed);
    let enclosures = assembly.tanks.iter().chain(&bin).enumerate();
    let (owners, walls): (Vec<usize>, Vec<Wall>) = enclosures
        .flat_map(|(index, enclosure)| enclosure.walls(assembly.is_flat).map(move |wall| (index, wall)))
        .unzip();
    let mut meets_wall = Vec::with_capacity(assembly.bodies.len() * walls.len());
    for body in assembly.bodies {
        let mut meets_enclosure = tanks_met(body, &assembly.tanks, assembly.is_flat);
        meets_enclosure.extend(bin.map(|_| true));
        meets_wall.extend(owners.iter().map(|&enclosure| meets_enclosure[enclosure]));
    }
    (walls, meets_wall)
}

impl Colliders {
    pub fn new(assembly: &Assembly, cancel: &AtomicBool) -> Result<Self, Error> {
        let mut shapes = Vec::new();
        let mut built = FxHashMap::default();
        for (index, body) in assembly.bodies.iter().enumerate() {
            check_cancel(cancel)?;
            let (shape, place, collider) = collider_of(body, assembly.bodies.len() == 1);
            let key = (
                Arc::as_ptr(shape),
                collider,
                place.position.to_array().map(f32::to_bits),
                place.rotation.to_array().map(f32::to_bits),
            );
            let made = match built.get(&key) {
                Some(known) => Some(SharedShape::clone(known)),
                None => shapes::build(shape, place, collider, cancel)?,
            };
            let made = made.ok_or_else(|| {
                Error::Invalid(
                    Part::Body(index),
                    "its shape is too degenerate to collide in this form".into(),
                )
            })?;
            shapes.push(built.entry(key).or_insert(made).clone());
        }
        let mut joined: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, joint) in assembly.joints.iter().enumerate().filter(|(_, joint)| !joint.collides) {
            if let Some(first) = joint.first {
                joined.entry([first.min(joint.second), first.max(joint.second)]).or_default().push(index);
            }
        }
        let (walls, meets_wall) = walls_of(assembly);
        shapes.extend(walls.iter().map(|wall| SharedShape::halfspace(wall.normal)));
        let filters = assembly
            .bodies
            .iter()
            .map(|body| Filter {
                groups: body.groups,
                meets: body.meets,
                is_dynamic: body.motion == Motion::Dynamic,
            })
            .collect();
        let deforming = assembly.bodies.iter().enumerate().filter(|(_, body)| body.deforms);
        let morphs = deforming.map(|(index, _)| (index, None)).collect();
        let mut colliders =
            Self { shapes, magnified: None, exact: Vec::new(), walls, meets_wall, filters, joined, morphs };
        colliders.drop_unreachable(assembly, cancel)?;
        for lining in assembly.linings {
            colliders.shapes[lining.body] = lining.added_to(&colliders.shapes[lining.body]);
        }
        colliders.magnified = colliders.magnify(assembly);
        colliders.exact = colliders.find_exact(assembly);
        Ok(colliders)
    }

    pub(super) fn reshape(&mut self, morphing: &Morphing) {
        if self.morphs.insert(morphing.body, Some(morphing.clone())).flatten().as_ref() == Some(morphing) {
            return;
        }
        let mesh = morphing.morph.mesh(morphing.along);
        let Some(shape) = shapes::triangles(&mesh, Pose::IDENTITY, &mesh.triangles) else { return };
        if let Some(shapes) = &mut self.magnified
            && let Some(scaled) = shape.scale_dyn(Vec3::splat(MAGNIFICATION), SCALING_SUBDIVISIONS)
        {
            shapes[morphing.body] = SharedShape(scaled.into());
        }
        self.shapes[morphing.body] = shape;
    }

    fn morph(&self, body: usize) -> Option<&Morph> {
        Some(&self.morphs.get(&body)?.as_ref()?.morph)
    }

    /// The most that a change of shape adds to the speed of a body's surface.
    pub(super) fn deformation_speed(&self, body: usize) -> f64 {
        self.morph(body).map_or(0.0, |morph| morph.top_speed().into())
    }

    /// The enlarged shapes, if the scene needs them.
    fn magnify(&self, assembly: &Assembly) -> Option<Vec<SharedShape>> {
        let is_small = |body: &Body| {
            body.motion == Motion::Dynamic && body.shape.bounds().size().max_element() < SMALL_BODY
        };
        if !assembly.bodies.iter().any(is_small) {
            return None;
        }
        let mut made = FxHashMap::default();
        let enlarged = self.shapes.iter().map(|shape| {
            let scaled = || {
                shape
                    .scale_dyn(Vec3::splat(MAGNIFICATION), SCALING_SUBDIVISIONS)
                    .map(|scaled| SharedShape(scaled.into()))
            };
            made.entry(Arc::as_ptr(&shape.0).cast::<()>()).or_insert_with(scaled).clone()
        });
        enlarged.collect()
    }

    /// Takes from each static mesh the triangles that no body can get to.
    fn drop_unreachable(&mut self, assembly: &Assembly, cancel: &AtomicBool) -> Result<(), Error> {
        for (index, body) in
            assembly.bodies.iter().enumerate().filter(|(_, body)| body.motion == Motion::Static)
        {
            let (shape, place, Collider::Triangles) = collider_of(body, false) else { continue };
            let inward = body.pose.after(place).inverse();
            let balls =
                (0..assembly.bodies.len()).filter(|&other| self.can_meet([index, other])).map(|other| {
                    let InnerBall { centre, radius, reach } = self.inner_ball(other);
                    // A held body goes wherever its keys say.
                    let radius = if assembly.bodies[other].hold > 0.0 { 0.0 } else { radius };
                    InnerBall {
                        centre: inward.apply(assembly.bodies[other].pose.apply(centre)),
                        radius,
                        reach,
                    }
                });
            let balls: Vec<_> = balls.collect();
            if shape.mesh().triangles.len() >= reach::LEAST_TRIANGLES && !balls.is_empty() {
                let kept = reach::reachable(shape, &balls, cancel)?;
                if let Some(fewer) = (kept.len() < shape.mesh().triangles.len())
                    .then(|| shapes::triangles(shape.mesh(), place, &kept))
                    .flatten()
                {
                    self.shapes[index] = fewer;
                }
            }
        }
        Ok(())
    }

    /// A ball in the middle of the body's thickest convex part.
    fn inner_ball(&self, body: usize) -> InnerBall {
        let shape = &self.shapes[body];
        let whole = [(rapier3d::math::Pose::IDENTITY, shape.clone())];
        let ball = |(pose, part): &(rapier3d::math::Pose, SharedShape)| {
            let centre = part.mass_properties(1.0).local_com;
            let depth = part.is_convex().then(|| -part.distance_to_local_point(centre, false));
            (*pose * centre, depth.filter(|depth| *depth > 0.0).unwrap_or(0.0))
        };
        let parts = shape.as_compound().map_or(&whole[..], |compound| compound.shapes());
        let (centre, radius) = parts.iter().map(ball).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let bounds = shape.compute_local_aabb();
        let reach = if shape.as_ball().is_some() {
            radius
        } else {
            (bounds.maxs - centre).max(centre - bounds.mins).length()
        };
        InnerBall { centre, radius, reach }
    }

    /// Whether two bodies collide, by their groups and motions. The second may be a wall.
    pub(super) fn can_meet(&self, [body, other]: [usize; 2]) -> bool {
        let Filter { groups, meets, is_dynamic } = self.filters[body];
        match self.filters.get(other) {
            Some(other) => {
                (is_dynamic || other.is_dynamic) && groups & other.meets != 0 && meets & other.groups != 0
            }
            None => is_dynamic && self.meets_wall(body, other - self.filters.len()),
        }
    }

    /// Whether a wall is the bin's, or belongs to a tank that the body starts in.
    pub(super) fn meets_wall(&self, body: usize, wall: usize) -> bool {
        self.meets_wall[body * self.walls.len() + wall]
    }

    /// Whether one of the joints that still `hold` keeps the pair from colliding.
    pub(super) fn is_joined(&self, bodies: [usize; 2], holds: impl Fn(usize) -> bool) -> bool {
        self.joined.get(&bodies).is_some_and(|joints| joints.iter().any(|&joint| holds(joint)))
    }

    /// What a body collides as, in its own axes: a mesh for each convex part, or one of its triangles.
    pub fn meshes(&self, body: usize) -> Vec<Mesh> {
        let scale = if self.magnified.is_some() { MAGNIFICATION } else { 1.0 };
        match self.concave(body).and_then(|exact| exact.triangles.as_ref()) {
            Some(triangles) => vec![shapes::meshes(triangles)[0].scaled(Vec3::splat(scale.recip()))],
            None => shapes::meshes(&self.shapes[body]),
        }
    }

    /// The pairs that overlap, measured from nothing but the frame's poses. So bodies that deform are left out.
    pub fn overlaps(&self, frame: &Frame) -> Vec<Overlap> {
        let place = |body: &crate::BodyFrame| {
            body.is_present.then(|| DPose {
                origin: body.pose.position.as_dvec3(),
                rotation: body.pose.rotation.as_dquat(),
            })
        };
        let places: Vec<_> = frame.bodies.iter().map(place).collect();
        let holds = |joint: usize| frame.joints.get(joint).is_some_and(|joint| !joint.is_broken);
        let touches = self.find_contacts(&places, &vec![0.0; places.len()], false, |pair| {
            let deforms = pair.iter().any(|body| self.morphs.contains_key(body));
            (!deforms && !self.is_joined(pair, holds)).then_some(0.0)
        });
        let overlap = |pair: &[ManifoldPoint]| {
            let deepest = pair.iter().fold(&pair[0], |a, b| if b.gap < a.gap { b } else { a });
            Overlap {
                body: deepest.bodies[0],
                other: Some(deepest.bodies[1]).filter(|&other| other < places.len()),
                depth: (-deepest.gap as f32).max(0.0),
                place: deepest.points[0].midpoint(deepest.points[1]).as_vec3(),
            }
        };
        touches.chunk_by(|a, b| a.bodies == b.bodies).map(overlap).collect()
    }
}
