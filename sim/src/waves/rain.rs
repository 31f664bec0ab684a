//! Rain. Each drop's place and time follow from its number alone.

use glam::{Vec2, Vec3};

use super::{OpenWater, Ripples};

/// Of a large drop, in m/s.
const FALL: f32 = 7.0;
/// A dent's radius in cells, and how many of those it reaches to.
const RADIUS: f32 = 1.6;
const REACH: f32 = 3.0;
/// The most that land in one step, and that are in the air.
const MOST_DROPS: usize = 200_000;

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
        ((from * rate).floor() as i64 + 1..=(to * rate).floor() as i64).take(MOST_DROPS).map(drop)
    }

    /// What a drop adds to the heights: a dent with a rim of the same volume.
    pub(super) fn splash(&self, drop: &Raindrop) -> impl Iterator<Item = (u32, f32)> + use<> {
        let patch = self.patch();
        let depth = self.dent * drop.size;
        let centre = patch.local(drop.place);
        patch.within(centre - REACH * RADIUS, centre + REACH * RADIUS).map(move |(at, own)| {
            let square = own.distance_squared(centre) / (RADIUS * RADIUS);
            (at as u32, depth * (square - 1.0) * (-square).exp())
        })
    }
}

impl OpenWater {
    /// The number, the place and the velocity of each drop that is within `height` of the water.
    pub fn falling_rain(&self, time: f64, height: f32) -> impl Iterator<Item = (u64, Vec3, Vec3)> {
        let drops = self.ripples.iter().flat_map(move |own| own.drops(time, time + f64::from(height / FALL)));
        drops.map(move |drop| {
            let height = self.level + FALL * (drop.time - time) as f32;
            (drop.number as u64, Vec3::new(drop.place.x, height, drop.place.y), FALL * Vec3::NEG_Y)
        })
    }
}
