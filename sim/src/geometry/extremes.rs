//! The few points of a large set that decide its convex hull, found in linear time.
//!
//! Parry's hull takes time in the number of points times the number of corners, and contacts cost by the corner. So a
//! fine mesh is first thinned, over cones of directions. A cone has three edges `dᵢ`, and keeps the point that reaches
//! farthest along each. It drops a point `q` if some `c` between those three has `dᵢ·(q − c) ≤ ε` for each `i`. Any
//! direction in the cone is `Σ aᵢ dᵢ` with `aᵢ ≥ 0` and `Σ aᵢ ≤ √3`, so along it `q` is at most `√3 ε` beyond the hull
//! of what is kept. While points are left, the cone is split in four.

use std::sync::atomic::AtomicBool;

use glam::{Mat3, Vec3};
use rayon::prelude::*;

use super::Bounds;
use crate::error::{Error, check_cancel};

/// A set of up to this many points is not thinned.
pub(crate) const FEW_POINTS: usize = 10_000;
/// `ε`, as a share of the set's diagonal. Contacts let bodies overlap by about ten times as much.
const TOLERANCE: f32 = 1e-4;
/// After this many splits a cone is narrower than the tolerance, so only rounding can leave points in it.
const MOST_SPLITS: u32 = 15;

/// Some of `points`, whose hull is within 0.02% of the diagonal of the hull of all.
pub(crate) fn hull_points(points: &[Vec3], cancel: &AtomicBool) -> Result<Vec<Vec3>, Error> {
    if points.len() <= FEW_POINTS {
        return Ok(points.to_vec());
    }
    let tolerance = TOLERANCE * Bounds::around(points.iter().copied()).size().length();
    let octant = |signs: usize| Cone {
        edges: [0, 1, 2]
            .map(|axis| if signs >> axis & 1 == 0 { Vec3::AXES[axis] } else { -Vec3::AXES[axis] }),
        supports: [points[0]; 3],
        splits: 0,
    };
    let mut kept = thin(&(0..8).map(octant).collect::<Vec<_>>(), points, tolerance, cancel)?;
    kept.sort_unstable_by_key(|point| point.to_array().map(f32::to_bits));
    kept.dedup();
    Ok(kept)
}

/// The first of the points that reach farthest along `direction`.
fn support(points: impl Iterator<Item = Vec3>, direction: Vec3) -> Vec3 {
    let mut farthest = Vec3::ZERO;
    let mut most = f32::NEG_INFINITY;
    for point in points {
        let height = point.dot(direction);
        if height > most {
            most = height;
            farthest = point;
        }
    }
    farthest
}

#[derive(Clone, Copy)]
struct Cone {
    /// Unit vectors.
    edges: [Vec3; 3],
    /// The farthest points along the edges that are known so far.
    supports: [Vec3; 3],
    splits: u32,
}

impl Cone {
    fn with_supports_among(self, candidates: &[Vec3]) -> Self {
        let points = || self.supports.into_iter().chain(candidates.iter().copied());
        Self { supports: self.edges.map(|edge| support(points(), edge)), ..self }
    }

    /// The candidates that may reach more than `tolerance` beyond the supports, in some direction of the cone.
    fn outliers(&self, candidates: &[Vec3], tolerance: f32) -> Vec<Vec3> {
        let along_edges = Mat3::from_cols(self.edges[0], self.edges[1], self.edges[2]).transpose();
        let is_behind = |offset: Vec3| (along_edges * offset).max_element() <= tolerance;
        let middle = self.supports.into_iter().sum::<Vec3>() / 3.0;
        // A straight edge of the mesh has many points, which only the point beside each can stand for.
        let is_behind_side = |point: Vec3, side: usize| {
            let from = self.supports[side];
            let span = self.supports[(side + 1) % 3] - from;
            let share = (point - from).dot(span) / span.length_squared().max(f32::MIN_POSITIVE);
            is_behind(point - from - share.clamp(0.0, 1.0) * span)
        };
        let is_covered =
            |point: Vec3| is_behind(point - middle) || (0..3).any(|side| is_behind_side(point, side));
        candidates.iter().copied().filter(|&point| !is_covered(point)).collect()
    }

    fn quarters(&self) -> [Self; 4] {
        let [a, b, c] = self.edges;
        let [ab, bc, ca] = [a + b, b + c, c + a].map(Vec3::normalize);
        [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]].map(|edges| Self {
            edges,
            supports: self.supports,
            splits: self.splits + 1,
        })
    }
}

/// What `cones` keep of `candidates`, with repeats.
fn thin(
    cones: &[Cone],
    candidates: &[Vec3],
    tolerance: f32,
    cancel: &AtomicBool,
) -> Result<Vec<Vec3>, Error> {
    check_cancel(cancel)?;
    let of_cone = |cone: &Cone| {
        let cone = cone.with_supports_among(candidates);
        let outliers = cone.outliers(candidates, tolerance);
        let mut kept = match outliers.is_empty() || cone.splits == MOST_SPLITS {
            true => Vec::new(),
            false => thin(&cone.quarters(), &outliers, tolerance, cancel)?,
        };
        kept.extend(cone.supports);
        Ok(kept)
    };
    let kept: Result<Vec<Vec<Vec3>>, Error> = match candidates.len() > FEW_POINTS {
        true => cones.par_iter().map(of_cone).collect(),
        false => cones.iter().map(of_cone).collect(),
    };
    Ok(kept?.concat())
}

#[cfg(test)]
mod tests {
    use glam::{Quat, vec3};

    use super::*;

    #[test]
    fn thinned_points_reach_as_far_as_all_in_every_direction() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut direction = || Vec3::from_array([(); 3].map(|()| random.f32() - 0.5)).normalize();
        let tilt = Quat::from_scaled_axis(vec3(0.3, 0.5, 0.7));
        let shapes: [fn(Vec3) -> Vec3; 6] = [
            |ball| ball,
            |ball| (1.5 * ball).clamp(Vec3::splat(-0.8), Vec3::splat(0.8)),
            |ball| ball.with_y(0.0).normalize().with_y(ball.y),
            |ball| ball.with_y(0.0),
            |ball| ball * vec3(100.0, 1.0, 0.1),
            |ball| ball * (1.0 + 0.3 * (9.0 * ball.x).sin() * (7.0 * ball.y).sin()),
        ];
        for (number, shape) in shapes.into_iter().enumerate() {
            let points: Vec<Vec3> = (0..100_000).map(|_| tilt * shape(direction())).collect();
            let kept = hull_points(&points, &false.into()).unwrap();
            assert!(kept.len() < 25_000, "shape {number} keeps {}", kept.len());
            let diagonal = Bounds::around(points.iter().copied()).size().length();
            for _ in 0..300 {
                let along = direction();
                let lost = support(points.iter().copied(), along) - support(kept.iter().copied(), along);
                assert!(lost.dot(along) < 2e-4 * diagonal, "shape {number} loses {}", lost.dot(along));
            }
            assert_eq!(hull_points(&points, &true.into()), Err(Error::Cancelled));
        }
    }
}
