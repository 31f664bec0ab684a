//! An inflow's shape as its jet sees it. That gives the jet's true area, however coarse the grid is. Lengths are in cells.

use glam::{IVec2, Vec2, Vec3};

use crate::geometry::{Bounds, Pose, Shape};
use crate::grid::Domain;

/// Rays along the jet sample the shape. There are so many to a cell along each side, within these limits.
const RAYS_PER_CELL: f32 = 4.0;
const RAYS_ACROSS: [f32; 2] = [48.0, 1024.0];

pub(super) struct Silhouette {
    /// The two directions across the jet. In a flat grid the second is Z.
    across: [Vec3; 2],
    /// The corner of the lattice of rays, their spacing and their number, along those.
    corner: Vec2,
    spacing: Vec2,
    counts: IVec2,
    /// For each ray that meets the shape inside the tank, the middle of its way through.
    middles: Vec<Option<Vec3>>,
}

impl Silhouette {
    /// `is_inside` tests a position for being in the shape. `None` if the shape shows the jet no area.
    pub fn new(
        shape: &Shape,
        pose: Pose,
        jet: Vec3,
        domain: &Domain,
        is_inside: impl Fn(Vec3) -> bool,
    ) -> Option<Self> {
        let is_flat = domain.is_flat();
        let along = if is_flat { jet.with_z(0.0) } else { jet }.try_normalize()?;
        let across = if is_flat {
            [Vec3::Z.cross(along), Vec3::Z]
        } else {
            // Along the shape's own axes, the lattice fits a slot exactly.
            let (first, second) = (pose.rotation.inverse() * along).any_orthonormal_pair();
            [pose.rotation * first, pose.rotation * second]
        };
        let view = |point: Vec3| Vec3::new(point.dot(across[0]), point.dot(across[1]), point.dot(along));
        let mesh = shape.mesh();
        let corners: Vec<Vec3> =
            mesh.positions.iter().map(|&position| view(domain.local(pose.apply(position)))).collect();
        let tank = domain.cells().as_vec3();
        let tank_corner = |bits: u32| tank * glam::uvec3(bits & 1, bits >> 1 & 1, bits >> 2).as_vec3();
        let seen = Bounds::around(corners.iter().copied())
            .intersection(Bounds::around((0..8).map(tank_corner).map(view)));
        let mut corner = seen.min.truncate();
        let mut size = (seen.max - seen.min).truncate();
        let mut counts = (RAYS_PER_CELL * size).clamp(RAYS_ACROSS[0] * Vec2::ONE, RAYS_ACROSS[1] * Vec2::ONE);
        if is_flat {
            corner.y = 0.0;
            size.y = 1.0;
            counts.y = 1.0;
        }
        if size.min_element() <= 0.0 {
            return None;
        }
        let counts = counts.as_ivec2();
        let spacing = size / counts.as_vec2();
        let mut silhouette = Self { across, corner, spacing, counts, middles: Vec::new() };

        let triangles = mesh.triangles.iter().map(|triangle| triangle.map(|at| corners[at as usize]));
        let middle = |(ray, depths): (IVec2, [f32; 2])| {
            let place = silhouette.place(ray);
            let start = place.x * across[0] + place.y * across[1];
            let [enters, leaves] = depths_in_box(start, along, tank);
            let [first, last] = [depths[0].max(enters), depths[1].min(leaves)];
            let middle = start + 0.5 * (first + last) * along;
            // A hollow shape may lie around the tank.
            let meets_it = first == depths[0] || last == depths[1] || is_inside(middle);
            (first <= last && meets_it).then_some(middle)
        };
        let rays = rays_between(IVec2::ZERO, counts - 1);
        silhouette.middles = rays.zip(silhouette.depths(triangles)).map(middle).collect();
        silhouette.middles.iter().any(Option::is_some).then_some(silhouette)
    }

    fn place(&self, ray: IVec2) -> Vec2 {
        self.corner + (ray.as_vec2() + 0.5) * self.spacing
    }

    fn index(&self, ray: IVec2) -> usize {
        (ray.x + self.counts.x * ray.y) as usize
    }

    /// The rays whose patches reach between two places.
    fn rays_in(&self, low: Vec2, high: Vec2) -> impl Iterator<Item = IVec2> + use<> {
        let ray = |place: Vec2| ((place - self.corner) / self.spacing).floor().as_ivec2();
        rays_between(ray(low).max(IVec2::ZERO), ray(high).min(self.counts - 1))
    }

    /// For each ray, the least and the greatest depth at which it crosses any of the `triangles`.
    fn depths(&self, triangles: impl Iterator<Item = [Vec3; 3]>) -> Vec<[f32; 2]> {
        let mut depths = vec![[f32::INFINITY, f32::NEG_INFINITY]; self.counts.element_product() as usize];
        for corners in triangles {
            let [a, b, c] = corners.map(Vec3::truncate);
            for ray in self.rays_in(a.min(b).min(c), a.max(b).max(c)) {
                let [a, b, c] = [a, b, c].map(|corner| corner - self.place(ray));
                let areas = Vec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
                let weights = areas / areas.element_sum();
                if weights.cmpge(Vec3::ZERO).all() {
                    let depth = weights.dot(corners.map(|corner| corner.z).into());
                    let [least, greatest] = &mut depths[self.index(ray)];
                    *least = least.min(depth);
                    *greatest = greatest.max(depth);
                }
            }
        }
        depths
    }

    /// `∫ speed dA`, in cells a second.
    pub fn flow(&self, speed: impl Fn(Vec3) -> f32) -> f32 {
        let sum: f64 = self.middles.iter().flatten().map(|&middle| f64::from(speed(middle).max(0.0))).sum();
        sum as f32 * self.spacing.element_product()
    }

    /// The share that it covers of a square of one cell, centred on the line along the jet through a `position`.
    pub fn share_at(&self, position: Vec3) -> f32 {
        self.integral_at(position, |_| 1.0).min(1.0)
    }

    /// `∫ value dA` over that part of it.
    pub fn integral_at(&self, position: Vec3, value: impl Fn(Vec3) -> f32) -> f32 {
        let centre = Vec2::from(self.across.map(|direction| position.dot(direction)));
        let overlap = |ray: IVec2| {
            let offset = self.place(ray) - centre;
            let high = (offset + 0.5 * self.spacing).min(Vec2::splat(0.5));
            let low = (offset - 0.5 * self.spacing).max(Vec2::splat(-0.5));
            (high - low).max(Vec2::ZERO).element_product()
        };
        let near = self.rays_in(centre - 0.5, centre + 0.5);
        near.filter_map(|ray| Some(overlap(ray) * value(self.middles[self.index(ray)]?))).sum()
    }
}

fn rays_between(first: IVec2, last: IVec2) -> impl Iterator<Item = IVec2> {
    (first.y..=last.y).flat_map(move |y| (first.x..=last.x).map(move |x| IVec2::new(x, y)))
}

/// Where a line enters and leaves the box from the origin to `size`.
fn depths_in_box(start: Vec3, along: Vec3, size: Vec3) -> [f32; 2] {
    let [low, high] = [-start / along, (size - start) / along];
    [low.min(high).max_element(), low.max(high).min_element()]
}
