//! Rain. Each drop's place and time follow from its number alone.

use glam::{Vec2, Vec3};

use super::ripples::CellHeight;
use super::{OpenWater, Ripples};

/// The terminal speed of a large drop, in m/s.
const FALL_SPEED: f32 = 7.0;
/// The radius of a drop's crater, in cells.
const CRATER_RADIUS: f32 = 1.6;
/// How many of those radii its rim reaches to.
const CRATER_REACH: f32 = 3.0;
/// The most that land in one step, and that are in the air.
const MAX_DROPS: usize = 200_000;

pub(super) struct Raindrop {
    pub number: i64,
    pub time: f64,
    pub place: Vec2,
    /// From 0.5 to 1.
    pub size: f32,
}

impl Ripples {
    /// Those that land after `from`, up to `to`.
    pub(super) fn drops(&self, from: f64, to: f64) -> impl Iterator<Item = Raindrop> {
        let patch = self.patch();
        let rate = f64::from(self.rain * self.size.element_product());
        let drop = move |number: i64| {
            let mut random = fastrand::Rng::with_seed(
                (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(self.seed),
            );
            let place = patch.corner + patch.size() * Vec2::new(random.f32(), random.f32());
            Raindrop { number, time: number as f64 / rate, place, size: 0.5 + 0.5 * random.f32() }
        };
        ((from * rate).floor() as i64 + 1..=(to * rate).floor() as i64).take(MAX_DROPS).map(drop)
    }

    /// What a drop adds to the heights: `depth × (s² − 1) e^(−s²)` at `s` radii, which is a crater with a rim of the same
    /// volume.
    pub(super) fn splash(&self, drop: &Raindrop) -> impl Iterator<Item = CellHeight> + use<> {
        let patch = self.patch();
        let depth = self.dent * drop.size;
        let centre = patch.local(drop.place);
        patch.within(centre - CRATER_REACH * CRATER_RADIUS, centre + CRATER_REACH * CRATER_RADIUS).map(
            move |(at, position)| {
                let square = position.distance_squared(centre) / (CRATER_RADIUS * CRATER_RADIUS);
                CellHeight { cell: at as u32, height: depth * (square - 1.0) * (-square).exp() }
            },
        )
    }
}

impl OpenWater {
    /// The number, the place and the velocity of each drop that is within `height` of the water.
    pub fn falling_rain(&self, time: f64, height: f32) -> impl Iterator<Item = (u64, Vec3, Vec3)> {
        let drops = self
            .ripples
            .iter()
            .flat_map(move |ripples| ripples.drops(time, time + f64::from(height / FALL_SPEED)));
        drops.map(move |drop| {
            let height = self.level + FALL_SPEED * (drop.time - time) as f32;
            (drop.number as u64, Vec3::new(drop.place.x, height, drop.place.y), FALL_SPEED * Vec3::NEG_Y)
        })
    }
}
