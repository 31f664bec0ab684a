//! One thin-walled body in a grid. Lengths are in cells.

use glam::{Affine3A, Quat, Vec3};

use crate::constants::{CLEAR_SHARE, FILM_SHIFT, SEAL, SEAL_REACH, WALL_MARGIN};
use crate::cut_cells::Obstacle;
use crate::geometry::{Bounds, Crossing, Sheet};
use crate::grid::Domain;

pub(crate) struct Wall<'a> {
    pub obstacle: &'a Obstacle,
    sheet: &'a Sheet,
    domain: &'a Domain,
    to_shape: Affine3A,
    turn: Quat,
    /// If it seals, this box leaves out the cracks between it and the tank.
    pub sealed: Bounds,
}

/// Where a particle belongs that has met a wall.
pub(crate) struct Contact {
    pub position: Vec3,
    pub normal: Vec3,
    /// Of the particle's end, over the wall's triangles. It is negative if it has crossed them.
    pub height: f32,
}

/// Whether any thin wall among the `obstacles` is between two points.
pub(crate) fn blocks<'a>(
    domain: &Domain,
    obstacles: impl IntoIterator<Item = &'a Obstacle>,
    from: Vec3,
    to: Vec3,
) -> bool {
    let mut walls = obstacles.into_iter().filter_map(|obstacle| Wall::of(obstacle, domain));
    walls.any(|wall| wall.crossings(from, to).is_some())
}

impl<'a> Wall<'a> {
    /// `None` unless the obstacle is thin-walled.
    pub fn of(obstacle: &'a Obstacle, domain: &'a Domain) -> Option<Self> {
        let sheet = obstacle.sheet.as_ref()?;
        let inward = obstacle.solid.inward;
        let to_shape = Affine3A::from_rotation_translation(inward.rotation, inward.apply(domain.origin))
            * Affine3A::from_scale(domain.spacing);
        let mut sealed = Bounds::new(Vec3::NEG_INFINITY, Vec3::INFINITY);
        if obstacle.seals {
            let bounds = sheet.bounds().moved(inward.inverse());
            let [low, high] = [domain.local(bounds.min) + SEAL, domain.local(bounds.max) - SEAL];
            let is_crack = |gap: Vec3| gap.cmpgt(Vec3::ZERO) & gap.cmple(Vec3::splat(SEAL_REACH + SEAL));
            let spans = (high - low).cmpge(domain.extent - 2.0 * (SEAL_REACH + SEAL));
            sealed.min = Vec3::select(spans & is_crack(low), low, sealed.min);
            sealed.max = Vec3::select(spans & is_crack(domain.extent - high), high, sealed.max);
        }
        Some(Self { obstacle, sheet, domain, to_shape, turn: inward.rotation.inverse(), sealed })
    }

    /// How far a shell reaches to each side of where paths cross it.
    pub fn half_thickness(&self) -> f32 {
        self.sheet.half_thickness.unwrap_or(0.0) / self.domain.cell()
    }

    fn in_shape(&self, point: Vec3) -> Vec3 {
        self.to_shape.transform_point3(point)
    }

    /// A direction of the shape's, in the grid.
    fn direction(&self, direction: Vec3) -> Vec3 {
        let turned = self.turn * direction;
        if self.domain.is_flat() { turned.with_z(0.0).normalize_or_zero() } else { turned }
    }

    /// The first and the last place where a path crosses it.
    pub fn crossings(&self, from: Vec3, to: Vec3) -> Option<[Crossing; 2]> {
        let found = self.sheet.crossings(self.in_shape(from), self.in_shape(to))?;
        Some(found.map(|crossing| Crossing { normal: self.direction(crossing.normal), ..crossing }))
    }

    /// Calls `visit` on every triangle in `region`, and on some others.
    pub fn visit(&self, region: Bounds, mut visit: impl FnMut([Vec3; 3])) {
        let in_world = Bounds::new(self.domain.world(region.min), self.domain.world(region.max));
        let to_grid = self.to_shape.inverse();
        self.sheet.visit(in_world.moved(self.obstacle.solid.inward), |corners| {
            visit(corners.map(|corner| to_grid.transform_point3(corner)));
        });
    }

    /// The distance to its triangles if that is within `limit`, and the direction away from them.
    pub fn offset(&self, point: Vec3, limit: f32) -> Option<(f32, Vec3)> {
        let point = self.in_shape(point);
        let away = point - self.sheet.nearest(point, limit * self.domain.cell())?;
        Some((away.length() / self.domain.cell(), self.direction(away.normalize_or_zero())))
    }

    /// The signed distance to its surface, or `limit` if that is less.
    pub fn distance(&self, point: Vec3, limit: f32) -> f32 {
        let distance = self.offset(point, limit).map_or(limit, |(distance, _)| distance);
        if self.sheet.encloses(self.in_shape(point)) { -distance } else { distance - self.half_thickness() }
    }

    /// Where it sees a particle; see [`FILM_SHIFT`]. One that seals sees it off the tank's walls, so that it cannot slip by.
    pub fn seen(&self, point: Vec3) -> Vec3 {
        self.shifted(point, FILM_SHIFT).max(self.sealed.min).min(self.sealed.max)
    }

    /// Where a particle goes if the place at which it is seen moves by `way`.
    fn displaced(&self, point: Vec3, way: Vec3) -> Vec3 {
        self.shifted(self.shifted(point, FILM_SHIFT) + way, -FILM_SHIFT / (1.0 + FILM_SHIFT))
    }

    /// The level way out for a particle that the body has passed over; `None` for any other.
    pub fn way_out(&self, point: Vec3) -> Option<Vec3> {
        let seen = self.shifted(point, FILM_SHIFT);
        (seen != point).then(|| self.crossings(point, seen))??;
        Some(Vec3::select(seen.cmpeq(point), point - self.obstacle.centre, Vec3::ZERO).normalize_or_zero())
    }

    fn shifted(&self, point: Vec3, shift: f32) -> Vec3 {
        if !self.obstacle.has_film() {
            return point;
        }
        let near_low = (1.0 - point).max(Vec3::ZERO);
        let near_high = (point + 1.0 - self.domain.extent).max(Vec3::ZERO).with_y(0.0);
        let moved = point + shift * (near_high - near_low);
        if self.domain.is_flat() { moved.with_z(point.z) } else { moved }
    }

    /// Where the body's motion over the step takes a particle that stays still on it.
    pub fn carried(&self, start: Vec3) -> Vec3 {
        let seen = self.seen(start);
        self.displaced(start, self.moved(seen) - seen)
    }

    fn moved(&self, point: Vec3) -> Vec3 {
        let moved = self.domain.local(self.obstacle.rigid_motion.apply(self.domain.world(point)));
        if self.domain.is_flat() { moved.with_z(point.z) } else { moved }
    }

    /// What stops a particle that went from `start` to `end` as the body moved. Its path is followed in the body's frame.
    pub fn contact(&self, start: Vec3, end: Vec3) -> Option<Contact> {
        let cell = self.domain.cell();
        let margin = WALL_MARGIN + self.half_thickness();
        let [from, to] = [self.moved(self.seen(start)), self.seen(end)].map(|point| self.in_shape(point));
        let found = self.sheet.obstruction(from, to, CLEAR_SHARE * margin * cell)?;
        let normal = self.direction(found.normal);
        let position = self.displaced(end, (margin - found.height / cell) * normal);
        Some(Contact { position, normal, height: found.height / cell })
    }
}
