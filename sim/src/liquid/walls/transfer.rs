//! From the grid to the particles near thin walls. The equations are those of [`crate::liquid::to_particles`] and
//! [`crate::liquid::extrapolate`], with only the faces on one side of each wall.

use glam::{Mat3, Vec3, Vec4};

use crate::constants::{
    ADVECTED_FRACTION, BALLISTIC_FRACTION, LEAST_SPREAD, MAX_DISPLACEMENT, MAX_OVERSPEED, MIN_FACE_WEIGHT,
    MIN_SAMPLED_CAPACITY, OVERSPEED_DECAY, OVERSPEED_SLACK, WALL_MARGIN,
};
use crate::cut_cells::Obstacle;
use crate::grid::{Domain, Field};
use crate::liquid::extrapolate::Update;
use crate::liquid::to_particles::Flow;
use crate::markers::Occupancy;
use crate::markers::particles::{Bucket, GRADIENT, VELOCITY};
use crate::simd::Lanes;
use crate::walls::{Layers, Nook, Parting, Side, SidedBucket, Siding};

/// Redoes the extrapolation on the faces beside thin walls, without the neighbours that are across one.
pub(in crate::liquid) fn extend_within_sides(
    update: &Update,
    Occupancy { tiles, boundary, .. }: &Occupancy,
    solved: &[[Field; 3]; 3],
    extended: &mut [[Field; 3]; 3],
) {
    let parting = &boundary.parting;
    for (cell, _) in parting.cells(tiles) {
        for (axis, is_high) in (0..6).map(|side| (side / 2, side % 2 == 1)) {
            let face = if is_high { tiles.step(cell, axis, true) } else { cell };
            let at = |face: usize| Vec3::from_array(solved[axis].each_ref().map(|field| field[face]));
            let own = at(face);
            if own.z >= 1.0 || boundary.inside[axis][face] == 0.0 {
                continue;
            }
            let closed = parting.closed(tiles, face) | parting.closed(tiles, tiles.step(face, axis, false));
            let ways = (0..6).map(|side| (side / 2, side % 2 == 1));
            let open = ways.filter(|&(along, is_up)| along == axis || closed & Side::bit(along, is_up) == 0);
            let around = MIN_FACE_WEIGHT * own
                + open.map(|(along, is_up)| at(tiles.step(face, along, is_up))).sum::<Vec3>();
            let old = update.velocity[axis][face];
            let falling = old + update.step.dt * update.step.gravity[axis];
            let blended = match around.z > 0.0 {
                true => (own + (1.0 - own.z) / around.z * around).with_z(1.0),
                false => Vec3::new(falling - old * update.step.flip_ratio, falling * update.step.dt, 0.0),
            };
            extended[axis].iter_mut().zip(blended.to_array()).for_each(|(field, value)| field[face] = value);
        }
    }
}

/// What a flow needs for the particles near thin walls.
#[derive(Default)]
pub(in crate::liquid) struct SidedFlow {
    pub parting: Parting,
    /// As they moved in the solve.
    pub obstacles: Vec<Obstacle>,
}

/// A particle after its step.
pub(in crate::liquid) struct Moved {
    particle: usize,
    position: Vec3,
    velocity: Vec3,
    gradient: Option<[Vec3; 3]>,
}

impl Moved {
    pub fn write(&self, bucket: &Bucket, data: &mut [Lanes]) {
        bucket.set(data, 0, self.particle, self.position);
        bucket.set(data, VELOCITY, self.particle, self.velocity);
        for (axis, slope) in self.gradient.iter().flatten().enumerate() {
            bucket.set(data, GRADIENT + 3 * axis, self.particle, *slope);
        }
    }
}

/// A flow around one nook.
struct NookFlow<'a> {
    flow: &'a Flow,
    nook: &'a Nook,
    /// By axis.
    changes: [Layers; 3],
    displacements: [Layers; 3],
    density: [Vec4; 2],
    capacity: [Vec4; 2],
    /// By axis and layer: the normal and the displacement of a wall that closes any of its faces.
    walls: [[(Vec3, Vec3); 3]; 3],
}

#[inline(always)]
fn dot<const N: usize>(weights: [Vec4; N], values: [Vec4; N]) -> f32 {
    (0..N).fold(Vec4::ZERO, |sum, at| sum + weights[at] * values[at]).element_sum()
}

impl Flow {
    /// Where a bucket's sided particles go.
    pub(in crate::liquid) fn move_sided(
        &self,
        domain: &Domain,
        bucket: &Bucket,
        data: &[Lanes],
        sided: &SidedBucket,
    ) -> Vec<Moved> {
        let corner = domain.corner(bucket.key);
        let tank = [WALL_MARGIN - corner, domain.extent - WALL_MARGIN - corner];
        let mut moved = Vec::new();
        for (nook, members) in sided.nooks() {
            let around = NookFlow::new(self, nook);
            moved.extend(members.iter().map(|siding| around.advance(bucket, data, siding, tank)));
        }
        moved
    }
}

impl<'a> NookFlow<'a> {
    fn new(flow: &'a Flow, nook: &'a Nook) -> Self {
        let wall = |axis: usize, layer: usize| {
            let (cell, is_high) = nook.closed_side(axis, layer)?;
            let sides = flow.sided.parting.sides_of(&flow.tiles, cell);
            let side = sides.iter().find(|side| (side.axis, side.is_high) == (axis, is_high))?;
            let centre = flow.tiles.coordinates(cell).as_vec3() + 0.5;
            Some((side.normal, flow.dt * flow.sided.obstacles[side.obstacle].velocity_at(centre)))
        };
        let [density, capacity] = flow.volume_fraction.each_ref().map(|field| nook.read_centres(field));
        Self {
            flow,
            nook,
            changes: [0, 1, 2].map(|axis| nook.read_faces(&flow.faces[axis][0], axis)),
            displacements: [0, 1, 2].map(|axis| nook.read_faces(&flow.faces[axis][1], axis)),
            density,
            capacity,
            walls: [0, 1, 2].map(|axis| [0, 1, 2].map(|layer| wall(axis, layer).unwrap_or_default())),
        }
    }

    fn advance(&self, bucket: &Bucket, data: &[Lanes], siding: &Siding, [low, high]: [Vec3; 2]) -> Moved {
        let &Flow { dt, gravity, flip_ratio, .. } = self.flow;
        let &Siding { particle, offset } = siding;
        let old = bucket.get(data, VELOCITY, particle);
        let ballistic = old + dt * gravity;
        let mut following = ballistic;
        let mut free = dt * ballistic;
        let mut closed = [Vec3::ZERO; 3];
        for axis in 0..3 {
            let weights;
            (weights, closed[axis]) = self.nook.face_weights(offset, axis);
            if self.nook.has_open_faces(axis) {
                following[axis] = flip_ratio * old[axis] + dot(weights, self.changes[axis]);
                free[axis] = dot(weights, self.displacements[axis]);
            }
        }
        let grid_weight = self.grid_weight(offset);
        let slid = self.slid(free, closed);
        // Between two walls, there is no change to take. The particle has the speed at which it moves.
        (0..3)
            .filter(|&axis| dt > 0.0 && !self.nook.has_open_faces(axis))
            .for_each(|axis| following[axis] = slid[axis] / dt);
        let displacement = (dt * ballistic).lerp(slid, grid_weight);
        let held = displacement.max(Vec3::splat(-MAX_DISPLACEMENT)).min(Vec3::splat(MAX_DISPLACEMENT));
        let position = bucket.get(data, 0, particle) + held;
        let mut velocity = ballistic.lerp(following, grid_weight);
        velocity = Vec3::select(position.cmplt(low), velocity.max(Vec3::ZERO), velocity);
        velocity = Vec3::select(position.cmpgt(high), velocity.min(Vec3::ZERO), velocity);
        let flow =
            if dt > 0.0 { (MAX_OVERSPEED * displacement).extend(OVERSPEED_SLACK).length() / dt } else { 0.0 };
        let left = 1.0 - grid_weight * OVERSPEED_DECAY * f32::from(dt > 0.0);
        let slope = |axis: usize| grid_weight * self.slope(offset, axis);
        Moved {
            particle,
            position: position.max(low).min(high),
            velocity: velocity.clamp_length_max(flow.max(left * ballistic.length())),
            gradient: (dt > 0.0 && bucket.is_affine(data)).then(|| [0, 1, 2].map(slope)),
        }
    }

    fn grid_weight(&self, offset: Vec3) -> f32 {
        let weights = self.nook.centre_weights(offset);
        let fraction = dot(weights, self.density) / dot(weights, self.capacity).max(MIN_SAMPLED_CAPACITY);
        ((fraction - BALLISTIC_FRACTION) / (ADVECTED_FRACTION - BALLISTIC_FRACTION)).clamp(0.0, 1.0)
    }

    /// The `closed` faces have the `free` displacement `d` under the free-slip condition, `d + n (n · (d_wall − d))`.
    fn slid(&self, free: Vec3, closed: [Vec3; 3]) -> Vec3 {
        let mut slid = free;
        for axis in (0..3).filter(|&axis| closed[axis] != Vec3::ZERO) {
            for (share, (normal, wall)) in closed[axis].to_array().into_iter().zip(self.walls[axis]) {
                slid[axis] += share * normal[axis] * normal.dot(wall - free);
            }
        }
        slid
    }

    /// The gradient of the change over the open faces across `axis`, by least squares.
    fn slope(&self, offset: Vec3, axis: usize) -> Vec3 {
        let (weights, _) = self.nook.face_weights(offset, axis);
        let centred =
            Nook::face_offsets(offset, axis).map(|places| places.map(|four| four - dot(weights, places)));
        let weighted = centred.map(|places| [0, 1, 2].map(|layer| weights[layer] * places[layer]));
        let moments = |values: Layers| Vec3::from_array(weighted.map(|weighted| dot(weighted, values)));
        let [x, y, z] = centred.map(moments);
        (Mat3::from_cols(x, y, z) + Mat3::IDENTITY * LEAST_SPREAD).inverse() * moments(self.changes[axis])
    }
}
