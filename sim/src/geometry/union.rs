//! The mass of the solid that a closed mesh means, where its parts overlap: every point that it winds
//! around counts once.
//!
//! Faces are cut along the lines where others pass through them, so each piece has one winding number on
//! either side. The pieces that have the solid on only one side are its skin.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use glam::{DQuat, DVec3, Quat, Vec3};
use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::partitioning::{Bvh, BvhBuildStrategy};
use rayon::prelude::*;

use super::mass::Moments;
use super::rays::Rays;
use super::{MassProperties, Mesh};
use crate::error::{Error, check_cancel};

/// A mesh with more triangles, or one that takes more steps to cut, is measured with rays instead.
const MOST_CUT_TRIANGLES: usize = 100_000;
const MOST_STEPS: usize = 30_000_000;
/// Below this many triangles, cutting costs less than finding out whether it is needed.
const FEW_TRIANGLES: usize = 2000;
/// The rays along each side of the grid that measures overlaps.
const RAYS: u32 = 384;
/// Faces nearer than this share of the mesh's size lie in one plane.
const TOLERANCE: f64 = 1e-6;

/// The mass of a mesh and the `caps` that close it, and the volume that a plain sum would have counted too often.
pub(super) fn solid_mass(
    mesh: &Mesh,
    caps: &[[Vec3; 3]],
    cancel: &AtomicBool,
) -> Result<(MassProperties, f64), Error> {
    let origin = mesh.bounds().centre().as_dvec3();
    let count = mesh.triangles.len() + caps.len();
    let faces = || {
        mesh.triangles
            .iter()
            .map(|&triangle| mesh.corners(triangle))
            .chain(caps.iter().copied())
            .map(|face| face.map(|corner| corner.as_dvec3()))
    };
    let mut sum = Moments::about(origin);
    faces().for_each(|face| sum.add_tetrahedron(face, 1.0));
    let mut solid = sum.clone();
    remove_excess(
        &Rays::cast(mesh, caps, Quat::from_xyzw(0.21, 0.34, 0.12, 0.9).normalize(), RAYS),
        &mut solid,
    );
    if count <= FEW_TRIANGLES || (count <= MOST_CUT_TRIANGLES && solid.volume != sum.volume) {
        let cutter =
            Cutter::new(faces().collect(), TOLERANCE * f64::from(mesh.bounds().size().length()), cancel);
        let skins: Option<Vec<Moments>> =
            (0..count).into_par_iter().map(|face| cutter.skin(face, origin)).collect();
        check_cancel(cancel)?;
        solid = skins.map_or(solid, |skins| skins.iter().fold(Moments::about(origin), Moments::plus));
    }
    let excess = sum.volume - solid.volume;
    Ok((solid.finish(), excess))
}

/// Takes off what lies at a winding number over 1, and gives back what lies at one under 0.
fn remove_excess(rays: &Rays, moments: &mut Moments) {
    for crossings in rays.each() {
        let mut winding = 0;
        for pair in crossings.windows(2) {
            winding += if pair[0].enters { 1 } else { -1 };
            if !(0..=1).contains(&winding) {
                moments.add_rod(
                    [rays.point(&pair[0]), rays.point(&pair[1])],
                    f64::from(winding.clamp(0, 1) - winding) * rays.area,
                );
            }
        }
    }
}

type Face = [DVec3; 3];

struct Cutter<'a> {
    faces: Vec<Face>,
    /// The faces turned so that no edge lines up with the Z axis, along which winding numbers are counted.
    turned: Vec<Face>,
    turn: DQuat,
    tree: Bvh,
    tolerance: f64,
    steps: AtomicUsize,
    cancel: &'a AtomicBool,
}

fn bounds(points: &[DVec3], margin: f64) -> Aabb {
    let (low, high) = points.iter().fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), point| {
        (low.min(*point), high.max(*point))
    });
    Aabb::new((low - margin).as_vec3(), (high + margin).as_vec3())
}

impl<'a> Cutter<'a> {
    fn new(faces: Vec<Face>, tolerance: f64, cancel: &'a AtomicBool) -> Self {
        let turn = DQuat::from_xyzw(0.0131, 0.0173, 0.0057, 1.0).normalize();
        let turned: Vec<Face> = faces.iter().map(|face| face.map(|corner| turn * corner)).collect();
        let tree = Bvh::from_iter(
            BvhBuildStrategy::Binned,
            turned.iter().map(|face| bounds(face, tolerance)).enumerate(),
        );
        Self { faces, turned, turn, tree, tolerance, steps: AtomicUsize::new(0), cancel }
    }

    fn spend(&self, steps: usize) -> Option<()> {
        (self.steps.fetch_add(steps, Ordering::Relaxed) + steps <= MOST_STEPS
            && !self.cancel.load(Ordering::Relaxed))
        .then_some(())
    }

    /// The part of one face that is the solid's skin; `None` once the work is too much.
    fn skin(&self, index: usize, origin: DVec3) -> Option<Moments> {
        let face = self.faces[index];
        let mut moments = Moments::about(origin);
        let Some(normal) = (face[1] - face[0]).cross(face[2] - face[0]).try_normalize() else {
            return Some(moments);
        };
        let mut pieces = vec![face.to_vec()];
        for other in self
            .tree
            .intersect_aabb(&bounds(&self.turned[index], 0.0))
            .filter(|&other| other as usize != index)
        {
            self.spend(1)?;
            for line in self.traces(self.faces[other as usize], face[0], normal) {
                if self.crosses(line, &face, normal) {
                    self.spend(pieces.len())?;
                    pieces = pieces.into_iter().flat_map(|piece| self.split(piece, line, normal)).collect();
                }
            }
        }
        for piece in pieces {
            let middle = piece.iter().sum::<DVec3>() / piece.len() as f64;
            let behind = self.winding(middle - 4.0 * self.tolerance * normal)?;
            let before = self.winding(middle + 4.0 * self.tolerance * normal)?;
            // Faces that lie on each other share the step from outside to inside.
            if (behind > 0) != (before > 0) {
                let share = 1.0 / f64::from((behind - before).abs());
                (2..piece.len())
                    .for_each(|i| moments.add_tetrahedron([piece[0], piece[i - 1], piece[i]], share));
            }
        }
        Some(moments)
    }

    /// Where `other` meets a plane: its edges that lie in it, or the line along which it passes through.
    fn traces(&self, other: Face, point: DVec3, normal: DVec3) -> Vec<[DVec3; 2]> {
        let heights = other.map(|corner| {
            Some((corner - point).dot(normal)).filter(|height| height.abs() > self.tolerance).unwrap_or(0.0)
        });
        let edges = [(0, 1), (1, 2), (2, 0)].into_iter();
        if heights == [0.0; 3] {
            return edges.map(|(from, to)| [other[from], other[to]]).collect();
        }
        let meeting = |(from, to): (usize, usize)| match heights[from] * heights[to] < 0.0 {
            true => Some(other[from].lerp(other[to], heights[from] / (heights[from] - heights[to]))),
            false => (heights[from] == 0.0).then_some(other[from]),
        };
        edges.filter_map(meeting).collect::<Vec<_>>().try_into().into_iter().collect()
    }

    /// Whether part of a line lies well inside a convex piece.
    fn crosses(&self, [from, to]: [DVec3; 2], piece: &[DVec3], normal: DVec3) -> bool {
        let mut first = 0.0;
        let mut last = 1.0;
        for (corner, next) in piece.iter().zip(piece.iter().cycle().skip(1)) {
            let Some(inward) = normal.cross(next - corner).try_normalize() else { continue };
            let [start, end] = [from, to].map(|end| (end - corner).dot(inward) - self.tolerance);
            match (start, end) {
                (..0.0, ..0.0) => return false,
                (a @ ..0.0, b) => first = f64::max(first, a / (a - b)),
                (a, b @ ..0.0) => last = f64::min(last, a / (a - b)),
                _ => {}
            }
        }
        (last - first) * from.distance(to) > self.tolerance
    }

    fn split(&self, piece: Vec<DVec3>, line: [DVec3; 2], normal: DVec3) -> Vec<Vec<DVec3>> {
        if !self.crosses(line, &piece, normal) {
            return vec![piece];
        }
        let across = normal.cross(line[1] - line[0]);
        let mut halves = vec![Vec::new(); 2];
        for (&corner, &next) in piece.iter().zip(piece.iter().cycle().skip(1)) {
            let [here, there] = [corner, next].map(|point| (point - line[0]).dot(across));
            halves[usize::from(here > 0.0)].push(corner);
            if (here > 0.0) != (there > 0.0) {
                halves.iter_mut().for_each(|half| half.push(corner.lerp(next, here / (here - there))));
            }
        }
        halves.iter_mut().for_each(|half| half.dedup_by(|a, b| a.distance(*b) < 1e-6 * self.tolerance));
        halves.retain(|half| half.len() >= 3);
        halves
    }

    fn winding(&self, point: DVec3) -> Option<i32> {
        let point = self.turn * point;
        let mut winding = 0;
        let mut steps = 0;
        for face in self.tree.intersect_aabb(&bounds(&[point, point.with_z(1e30)], 0.0)) {
            let [a, b, c] = self.turned[face as usize].map(|corner| corner - point);
            let shares = DVec3::new(b.cross(c).z, c.cross(a).z, a.cross(b).z);
            let is_ahead = shares.dot(DVec3::new(a.z, b.z, c.z)) * shares.x > 0.0;
            winding += i32::from(is_ahead)
                * (i32::from(shares.min_element() > 0.0) - i32::from(shares.max_element() < 0.0));
            steps += 1;
        }
        self.spend(steps).map(|()| winding)
    }
}
