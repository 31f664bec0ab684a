//! Where colliders meet, or soon may: parry's tree finds the pairs, and its manifolds the points.

use glam::{DQuat, DVec3};
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::query::{ContactManifold, DefaultQueryDispatcher, PersistentQueryDispatcher};
use rapier3d::parry::shape::{Shape, ShapeType};
use rayon::prelude::*;

use super::{BoxTree, Colliders, MAGNIFICATION};
use crate::geometry::Pose;
use crate::rigid::Wall;
use crate::rigid::engine::Inertia;
use crate::rigid::rows::SolverBody;

/// Between two bodies, a few points well apart hold as well as all of them.
const MOST_POINTS: usize = 16;
/// Surfaces that fit each other, as a nut does its bolt, need more.
const MOST_SURFACE_POINTS: usize = 64;

/// When a manifold is reduced, this share of its span is added to each gap, so that a point that touches is
/// not worth infinitely more than one that nearly does.
const GAP_BIAS: f64 = 0.002;
/// The fewest bodies whose contacts one thread finds.
const BODIES_PER_TASK: usize = 16;
/// In radians: how far a pair is tilted to find the other corners of a flat contact.
const TILT: f64 = 0.02;
/// A pair needs those corners once its gap is under this share of the margin.
const LANDING: f64 = 0.5;

/// A body's pose in 64 bits.
#[derive(Clone, Copy)]
pub(in crate::rigid) struct DPose {
    pub origin: DVec3,
    pub rotation: DQuat,
}

impl DPose {
    pub fn of(&SolverBody { centre, rotation, .. }: &SolverBody, inertia: &Inertia) -> Self {
        Self { origin: centre - rotation * inertia.centre.as_dvec3(), rotation }
    }
}

impl From<Pose> for DPose {
    fn from(pose: Pose) -> Self {
        Self { origin: pose.position.as_dvec3(), rotation: pose.rotation.as_dquat().normalize() }
    }
}

/// A point where two bodies touch, or soon may.
#[derive(Clone, Copy, Debug)]
pub(in crate::rigid) struct ManifoldPoint {
    /// The lower number is first. Walls are numbered after the bodies.
    pub bodies: [usize; 2],
    /// From the first to the second.
    pub normal: DVec3,
    /// The point on each body.
    pub points: [DVec3; 2],
    /// Negative where they overlap.
    pub gap: f64,
    /// What changes of shape add to the second's velocity there, less the first's.
    pub deformation_velocity: DVec3,
}

impl Colliders {
    /// The contacts of the bodies that have a place, in an order that depends only on the bodies.
    ///
    /// `margin` says how near a pair must be to count, if it counts at all. That is at most the sum of their
    /// `reaches`.
    pub(in crate::rigid) fn find_contacts(
        &self,
        places: &[Option<DPose>],
        reaches: &[f64],
        is_step_long: bool,
        margin: impl Fn([usize; 2]) -> Option<f64> + Sync,
    ) -> Vec<ManifoldPoint> {
        let bounds = |(body, place): (usize, &Option<DPose>)| {
            Some((body, self.bounds(body, (*place)?).loosened(reaches[body] as f32)))
        };
        let count = places.len();
        let tree = BoxTree::new(places.iter().enumerate().filter_map(bounds).collect());
        let of_body = |&(body, bounds): &(usize, Aabb)| {
            let mut others: Vec<usize> = tree.near(&bounds).filter(|&other| other > body).collect();
            others.sort_unstable();
            let is_near = |wall: &usize| {
                let Wall { normal, point } = self.walls[*wall];
                normal.dot(bounds.center() - point) <= normal.abs().dot(bounds.half_extents())
            };
            others.extend((0..self.walls.len()).filter(is_near).map(|wall| places.len() + wall));
            let place = |body: usize| {
                places.get(body).map_or_else(
                    || {
                        Some(DPose {
                            origin: self.walls[body - places.len()].point.as_dvec3(),
                            rotation: DQuat::IDENTITY,
                        })
                    },
                    |place| *place,
                )
            };
            let pair = |other: usize| {
                let bodies = [body, other];
                let places = [place(body)?, place(other)?];
                let margin = margin([body, other])?;
                let exact = self.exact_manifold(bodies, places, margin);
                let most = if exact.is_some() && other < count { MOST_SURFACE_POINTS } else { MOST_POINTS };
                let touches = exact.unwrap_or_else(|| {
                    let mut touches = self.manifold(bodies, places, margin);
                    if is_step_long {
                        self.complete_manifold(&mut touches, places, margin);
                    }
                    touches
                });
                let mut touches = reduce_manifold(touches, most);
                touches
                    .iter_mut()
                    .for_each(|touch| touch.deformation_velocity = self.deformation_velocity(touch, places));
                Some(touches)
            };
            others
                .into_iter()
                .filter(|&other| self.can_meet([body, other]))
                .filter_map(pair)
                .flatten()
                .collect::<Vec<_>>()
        };
        tree.boxes.par_iter().with_min_len(BODIES_PER_TASK).flat_map_iter(of_body).collect()
    }

    /// A box around a body's collider.
    pub(in crate::rigid) fn bounds(&self, body: usize, DPose { origin, rotation }: DPose) -> Aabb {
        let pose = rapier3d::math::Pose::from_parts(origin.as_vec3(), rotation.as_quat());
        match self.concave(body) {
            Some(exact) => exact.surface.bounds.transform_by(&pose),
            None => self.shapes[body].compute_aabb(&pose),
        }
    }

    fn deformation_velocity(&self, touch: &ManifoldPoint, places: [DPose; 2]) -> DVec3 {
        let of_side = |side: usize| {
            let body = touch.bodies[side];
            let DPose { origin, rotation } = places[side];
            let morph = self.morph(body)?;
            let triangles = self.shapes[body].as_trimesh()?;
            let point = rotation.inverse() * (touch.points[side] - origin);
            Some(rotation * morph.velocity_near(triangles, point.as_vec3()).as_dvec3())
        };
        of_side(1).unwrap_or_default() - of_side(0).unwrap_or_default()
    }

    /// The points of one pair that are within `margin` of touching.
    fn manifold(&self, bodies: [usize; 2], places: [DPose; 2], margin: f64) -> Vec<ManifoldPoint> {
        let DPose { origin, rotation } = places[0];
        let DPose { origin: other_origin, rotation: other_rotation } = places[1];
        // Relative, so that 32 bits are enough however far out the pair is.
        let inward = rotation.inverse();
        let (scale, shapes) =
            self.magnified.as_ref().map_or((1.0, &self.shapes), |shapes| (f64::from(MAGNIFICATION), shapes));
        let relative = rapier3d::math::Pose::from_parts(
            (inward * (other_origin - origin) * scale).as_vec3(),
            (inward * other_rotation).as_quat(),
        );
        let mut manifolds = Vec::<ContactManifold<(), ()>>::new();
        let shape_of = |body: usize, other: usize| {
            let is_round = matches!(shapes[other].shape_type(), ShapeType::Ball | ShapeType::Cylinder);
            let triangles =
                self.concave(body).filter(|_| is_round).and_then(|exact| exact.triangles.as_ref());
            &*triangles.unwrap_or(&shapes[body]).0
        };
        let [first, second] = [shape_of(bodies[0], bodies[1]), shape_of(bodies[1], bodies[0])];
        DefaultQueryDispatcher
            .contact_manifolds(&relative, first, second, (margin * scale) as f32, &mut manifolds, &mut None)
            .ok();
        let mut touches = Vec::new();
        for manifold in &manifolds {
            let [on_first, on_second] = [manifold.subshape_pos1(), manifold.subshape_pos2()]
                .map(|part| part.copied().unwrap_or_default());
            let normal = (rotation * (on_first.rotation * manifold.local_n1).as_dvec3()).normalize_or_zero();
            for point in manifold
                .points
                .iter()
                .filter(|point| f64::from(point.dist) <= margin * scale && normal != DVec3::ZERO)
            {
                let points = [
                    origin + rotation * (on_first * point.local_p1).as_dvec3() / scale,
                    other_origin + other_rotation * (on_second * point.local_p2).as_dvec3() / scale,
                ];
                touches.push(ManifoldPoint {
                    bodies,
                    normal,
                    points,
                    gap: f64::from(point.dist) / scale,
                    deformation_velocity: DVec3::ZERO,
                });
            }
        }
        touches
    }

    /// A manifold has at most four corners of a hull's flat face, which may all be at one side of it. A body would rock
    /// on those in a long step, so this adds those near a wall, or the points that touch if the pair is tilted a little.
    fn complete_manifold(
        &self,
        touches: &mut Vec<ManifoldPoint>,
        [first, DPose { origin, rotation }]: [DPose; 2],
        margin: f64,
    ) {
        let Some(&deepest @ ManifoldPoint { bodies, normal, points: [pivot, _], .. }) =
            touches.iter().min_by(|a, b| a.gap.total_cmp(&b.gap))
        else {
            return;
        };
        let is_hull = |body: usize| {
            matches!(self.shapes[body].shape_type(), ShapeType::ConvexPolyhedron | ShapeType::Compound)
        };
        if self.shapes[bodies[1]].shape_type() == ShapeType::HalfSpace {
            let on_wall = |corner: DVec3| {
                let point = first.origin + first.rotation * corner;
                let gap = (origin - point).dot(normal);
                ManifoldPoint { points: [point, point + gap * normal], gap, ..deepest }
            };
            return touches.extend(
                corners(&*self.shapes[bodies[0]].0)
                    .into_iter()
                    .map(on_wall)
                    .filter(|touch| touch.gap <= margin),
            );
        }
        if deepest.gap > LANDING * margin {
            return;
        }
        let (along, across) = normal.any_orthonormal_pair();
        for axis in [along, across, -along, -across].into_iter().filter(|_| bodies.into_iter().any(is_hull)) {
            let tilt = DQuat::from_axis_angle(axis, TILT);
            let tilted = self.manifold(
                bodies,
                [first, DPose { origin: pivot + tilt * (origin - pivot), rotation: tilt * rotation }],
                margin,
            );
            let upright = |ManifoldPoint { points: [on_first, on_second], .. }: &ManifoldPoint| {
                let points = [*on_first, pivot + tilt.inverse() * (on_second - pivot)];
                ManifoldPoint { points, gap: (points[1] - points[0]).dot(normal), ..deepest }
            };
            let alike =
                tilted.iter().filter(|touch| touch.normal.dot(normal) > (2.0 * TILT).cos()).map(upright);
            touches.extend(alike.filter(|touch| touch.gap <= margin));
        }
    }
}

/// The corners of a hull, or of each hull that a shape is made of.
fn corners(shape: &dyn Shape) -> Vec<DVec3> {
    let of_hull =
        shape.as_convex_polyhedron().into_iter().flat_map(|hull| hull.points()).map(|point| point.as_dvec3());
    let parts = shape.as_compound().into_iter().flat_map(|compound| compound.shapes());
    let of_parts = parts.flat_map(|(pose, part)| {
        corners(&*part.0).into_iter().map(move |corner| (*pose * corner.as_vec3()).as_dvec3())
    });
    of_hull.chain(of_parts).collect()
}

/// Keeps at `most` so many. It starts from the deepest, and keeps adding the one that is farthest from
/// those that are kept, and least far from touching.
fn reduce_manifold(mut touches: Vec<ManifoldPoint>, most: usize) -> Vec<ManifoldPoint> {
    if touches.len() <= most {
        return touches;
    }
    touches.sort_by(|a, b| a.gap.total_cmp(&b.gap));
    let span = touches.iter().map(|touch| touch.points[0].distance(touches[0].points[0])).fold(0.0, f64::max);
    let mut kept = vec![touches[0]];
    let mut apart = vec![f64::INFINITY; touches.len()];
    while kept.len() < most {
        let last = kept[kept.len() - 1];
        let differs = |touch: &ManifoldPoint| {
            touch.points[0].distance(last.points[0]) + span * touch.normal.distance(last.normal)
        };
        apart.iter_mut().zip(&touches).for_each(|(apart, touch)| *apart = apart.min(differs(touch)));
        let worth = |at: &usize| apart[*at] / (GAP_BIAS * span + touches[*at].gap - touches[0].gap);
        kept.extend((0..touches.len()).max_by(|a, b| worth(a).total_cmp(&worth(b))).map(|at| touches[at]));
    }
    kept
}
