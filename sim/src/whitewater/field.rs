//! A liquid's fullness and velocity, in the cells that have any of it.

use glam::{IVec3, Vec3, Vec4};
use rustc_hash::FxHashMap;

use super::Settings;
use crate::grid::{Domain, keys_between};
use crate::markers::LiquidFrame;

/// In units of `√(gravity × cell)`: the speeds over which the kinetic potential rises from 0 to 1.
const KINETIC: [f32; 2] = [0.9, 3.0];
/// In the same units: the relative speeds over which the trapped-air potential does.
const COLLIDING: [f32; 2] = [0.45, 1.6];
/// The shares of empty neighbours over which the trapped-air potential sets in, and what is left of it with none.
const AERATED: [f32; 2] = [0.0, 0.2];
const LEAST_AERATION: f32 = 0.25;
/// The shares of empty neighbours over which the wave-crest potential rises from 0 to 1.
const EXPOSED: [f32; 2] = [0.45, 0.75];
/// A crest is left by its liquid if the cosine between its normal and its velocity is over this.
const OUTWARD: f32 = 0.5;
/// A floor under the squared gradient of the fullness, so that foam takes short steps where it is flat.
const LEAST_SLOPE_SQUARED: f32 = 0.2;
/// The fullness at which foam lies: a little over the surface, so that it is seen.
const SURFACE: f32 = 0.42;

#[derive(Clone, Copy)]
struct Cell {
    key: IVec3,
    /// The sum of its particles' velocities and their number, each as a share of a full cell's.
    sums: Vec4,
    /// The sum of their positions, weighted alike.
    position_sum: Vec3,
    /// The position of one of them.
    sample: Vec3,
}

pub(super) struct Field {
    domain: Domain,
    cells: Vec<Cell>,
    numbers: FxHashMap<IVec3, u32>,
}

impl Field {
    pub fn new(liquid: &LiquidFrame) -> Self {
        let domain = liquid.domain;
        let mut cells = Vec::new();
        let mut numbers = FxHashMap::default();
        let share = domain.particles_per_cell().recip();
        let frozen = liquid.frozen();
        for (at, (position, velocity)) in liquid.positions().zip(liquid.velocities()).enumerate() {
            if frozen.get(at) != Some(&true) {
                let key = domain.local(position).as_ivec3().min(domain.cells() - 1);
                let number = *numbers.entry(key).or_insert_with(|| {
                    cells.push(Cell { key, sums: Vec4::ZERO, position_sum: Vec3::ZERO, sample: position });
                    cells.len() as u32 - 1
                });
                let cell: &mut Cell = &mut cells[number as usize];
                cell.sums += share * velocity.extend(1.0);
                cell.position_sum += share * position;
            }
        }
        Self { domain, cells, numbers }
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    pub fn in_plane(&self, vector: Vec3) -> Vec3 {
        if self.domain.is_flat() { vector.with_z(0.0) } else { vector }
    }

    /// The mean position and velocity of a cell's particles.
    pub fn mean_motion(&self, at: usize) -> (Vec3, Vec3) {
        let Cell { sums, position_sum, .. } = self.cells[at];
        (position_sum / sums.w, sums.truncate() / sums.w)
    }

    /// A place in a cell where there is liquid.
    pub fn sample(&self, at: usize) -> Vec3 {
        self.cells[at].sample
    }

    /// Past a wall it is the nearest cell's, so that a wall is not taken for a surface.
    fn sums(&self, key: IVec3) -> Vec4 {
        let key = key.clamp(IVec3::ZERO, (self.domain.cells() - 1).with_y(i32::MAX));
        self.numbers.get(&key).map_or(Vec4::ZERO, |&number| self.cells[number as usize].sums)
    }

    /// The sums of the eight nearest cells, and how far along from the first to the last a point is.
    fn around(&self, point: Vec3) -> ([Vec4; 8], Vec3) {
        let place = (self.domain.local(point) - 0.5).clamp(Vec3::splat(-1e9), Vec3::splat(1e9));
        let low = place.floor().as_ivec3();
        (
            std::array::from_fn(|at| self.sums(low + (IVec3::splat(at as i32) >> IVec3::new(0, 1, 2) & 1))),
            place - place.floor(),
        )
    }

    /// The velocity, and the fullness.
    pub fn at(&self, point: Vec3) -> Vec4 {
        let (corners, along) = self.around(point);
        let sums = trilinear(corners, along);
        (sums.truncate() / sums.w.max(1e-6)).extend(sums.w)
    }

    /// A step of Newton's method toward where foam lies, of at most half a cell.
    pub fn way_to_surface(&self, point: Vec3) -> Vec3 {
        let (corners, along) = self.around(point);
        let slope = Vec3::from(Vec3::AXES.map(|axis| {
            trilinear(corners, along * (1.0 - axis) + axis).w - trilinear(corners, along * (1.0 - axis)).w
        }));
        ((SURFACE - trilinear(corners, along).w) * slope / slope.length_squared().max(LEAST_SLOPE_SQUARED))
            .clamp_length_max(0.5)
            * self.domain.cell()
    }

    /// How much whitewater a cell makes, from 0 to about 1: `φ I_k (k_ta I_ta + k_wc I_wc)`.
    ///
    /// `φ` is its fullness, and the weights `k` are the settings'. The kinetic potential `I_k` rises with its
    /// speed, the trapped-air potential `I_ta` with how fast it meets its neighbours, and the wave-crest
    /// potential `I_wc` with how many of those are empty. The paper's sums over particles are over cells
    /// here.
    pub fn potential(&self, at: usize, settings: &Settings, speed_unit: f32) -> f32 {
        let ramp = |value: f32, [from, to]: [f32; 2]| ((value - from) / (to - from)).clamp(0.0, 1.0);
        let Cell { key, sums, .. } = self.cells[at];
        let (_, velocity) = self.mean_motion(at);
        let speed_unit = speed_unit * settings.threshold;
        let kinetic = ramp(velocity.length() / speed_unit, KINETIC);
        if kinetic == 0.0 {
            return 0.0;
        }
        let reach = self.in_plane(Vec3::ONE).as_ivec3();
        let mut colliding = 0.0;
        let mut outward = Vec3::ZERO;
        let mut empty = 0.0;
        let mut count = 0.0;
        for step in keys_between((-reach, reach)).filter(|step| *step != IVec3::ZERO) {
            let other = self.sums(key + step);
            let way = step.as_vec3().normalize();
            let fullness = other.w.min(1.0);
            let relative = velocity - other.truncate() / other.w.max(1e-6);
            colliding += fullness * (relative.length() + relative.dot(way));
            outward -= fullness * way;
            empty = empty + 1.0 - fullness;
            count += 1.0;
        }
        // Deep down there is no air to trap, and a stray drop is no crest.
        let trapped = ramp(colliding / count / speed_unit, COLLIDING)
            * ramp(empty / count, AERATED).max(LEAST_AERATION);
        let is_leaving = outward.normalize_or_zero().dot(velocity.normalize()) > OUTWARD;
        let crest = if is_leaving { ramp(empty / count, EXPOSED) } else { 0.0 };
        sums.w.min(1.0) * kinetic * (settings.trapped_air * trapped + settings.crests * crest)
    }
}

fn trilinear(corners: [Vec4; 8], along: Vec3) -> Vec4 {
    let [a, b, c, d] = [0, 2, 4, 6].map(|at| corners[at].lerp(corners[at + 1], along.x));
    a.lerp(b, along.y).lerp(c.lerp(d, along.y), along.z)
}
