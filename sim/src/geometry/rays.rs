//! Where a grid of parallel rays crosses a mesh. It takes one pass over the triangles, and no tree.

use glam::{DVec2, DVec3, Quat, Vec3};
use rayon::prelude::*;

use super::mesh::gather;
use super::{Bounds, Mesh};

/// The most tests of a ray against a triangle. A mesh of many large triangles gets fewer rays.
const MOST_TESTS: f64 = 2e7;

#[derive(Clone, Copy)]
pub(super) struct Crossing {
    ray: u32,
    pub depth: f32,
    pub enters: bool,
}

pub(super) struct Rays {
    /// By ray, and then by depth.
    crossings: Vec<Crossing>,
    /// The area that each ray stands for.
    pub area: f64,
    side: u32,
    origin: DVec2,
    spacing: DVec2,
    view: Quat,
}

impl Rays {
    /// Up to `side` by `side` rays along the Z axis of `view`, through a mesh and `extra` triangles.
    pub fn cast(mesh: &Mesh, extra: &[[Vec3; 3]], view: Quat, side: u32) -> Self {
        let seen: Vec<Vec3> = mesh.positions.par_iter().map(|&position| view * position).collect();
        let bounds = Bounds::around(seen.iter().copied());
        let size = bounds.size().truncate().as_dvec2().max(DVec2::splat(1e-30));
        let all = || {
            let of_mesh = mesh.triangles.par_iter().map(|&triangle| gather(&seen, triangle));
            of_mesh.chain(extra.par_iter().map(|corners| corners.map(|corner| view * corner)))
        };
        // In whole numbers, so that the sum is the same on any threads.
        let covered: u64 = all()
            .map(|corners| {
                ((Bounds::around(corners).size().truncate().as_dvec2() / size).element_product() * 1e6) as u64
            })
            .sum();
        let side = ((MOST_TESTS * 1e6 / covered.max(1) as f64).sqrt() as u32).clamp(2, side);
        let spacing = size / f64::from(side);
        // Odd offsets keep the rays off the edges of modelled shapes.
        let origin = bounds.min.truncate().as_dvec2() + spacing * DVec2::new(0.473_19, 0.531_77);

        let cross = |corners: [Vec3; 3]| {
            let [a, b, c] = corners.map(|corner| (corner.truncate().as_dvec2() - origin) / spacing);
            let first = a.min(b).min(c).ceil().as_uvec2();
            let end = (a.max(b).max(c) + 1.0).as_uvec2().min(glam::UVec2::splat(side));
            (first.y..end.y).flat_map(move |y| (first.x..end.x).map(move |x| (x, y))).filter_map(
                move |(x, y)| {
                    let [a, b, c] = [a, b, c].map(|corner| corner - DVec2::new(x.into(), y.into()));
                    let shares = DVec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
                    let depth = shares.dot(Vec3::from_array(corners.map(|corner| corner.z)).as_dvec3())
                        / shares.element_sum();
                    (shares.min_element() > 0.0 || shares.max_element() < 0.0).then_some(Crossing {
                        ray: x + side * y,
                        depth: depth as f32,
                        enters: shares.x < 0.0,
                    })
                },
            )
        };
        let mut crossings: Vec<Crossing> = all().flat_map_iter(cross).collect();
        crossings.par_sort_by(|a, b| a.ray.cmp(&b.ray).then(a.depth.total_cmp(&b.depth)));
        Self { crossings, area: spacing.element_product(), side, origin, spacing, view }
    }

    /// The crossings of each ray that has any.
    pub fn each(&self) -> impl Iterator<Item = &[Crossing]> {
        self.crossings.chunk_by(|a, b| a.ray == b.ray)
    }

    /// Where a crossing is, along the mesh's own axes.
    pub fn point(&self, crossing: &Crossing) -> DVec3 {
        let across = self.origin
            + self.spacing * DVec2::new((crossing.ray % self.side).into(), (crossing.ray / self.side).into());
        self.view.as_dquat().inverse() * across.extend(crossing.depth.into())
    }
}
