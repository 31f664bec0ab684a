//! The keys of one animated property.

use glam::{DQuat, DVec4};
use serde_json::Value;

use super::container::Container;
use crate::mesh::{ImportError, error};

/// How far apart the clocks of two programs may be, as a share of the time: 23.976 is a millionth less than
/// 24000/1001.
const CLOCK_DRIFT: f64 = 2e-6;
/// The most seconds that are allowed for that drift.
const MAX_DRIFT: f64 = 1e-3;

#[derive(Debug)]
pub(super) struct Curve {
    /// In seconds, ascending, and never empty.
    pub times: Vec<f64>,
    /// For a spline, each key has its slope in, its value and its slope out.
    values: Vec<DVec4>,
    pub is_stepped: bool,
    is_rotation: bool,
}

impl Curve {
    /// Reads the curve of a property with `width` numbers. Only a rotation has four. `name` is that of what
    /// it animates.
    pub fn read(file: &Container, sampler: &Value, width: usize, name: &str) -> Result<Self, ImportError> {
        let mut times = file.read(&sampler["input"], 1)?;
        let numbers = file.read(&sampler["output"], width)?;
        let per_key = if sampler["interpolation"] == "CUBICSPLINE" { 3 } else { 1 };
        // glTF has no time before 0, so Flotsam's own files say when they really start.
        let origin = file.json["asset"]["extras"][crate::export::GLTF_TIME_ORIGIN].as_f64().unwrap_or(0.0);
        times.iter_mut().for_each(|time| *time += origin);
        let is_whole = !times.is_empty() && numbers.len() == times.len() * per_key * width;
        if !is_whole || !times.is_sorted() || !times.iter().chain(&numbers).all(|number| number.is_finite()) {
            return Err(error(None, format!("the animation of `{name}` is damaged")));
        }
        let padded =
            |parts: &[f64]| DVec4::from_array(std::array::from_fn(|i| *parts.get(i).unwrap_or(&0.0)));
        Ok(Self {
            times,
            values: numbers.chunks(width).map(padded).collect(),
            is_stepped: sampler["interpolation"] == "STEP",
            is_rotation: width == 4,
        })
    }

    fn key(&self, key: usize) -> DVec4 {
        let per_key = self.values.len() / self.times.len();
        self.values[per_key * key + per_key / 2]
    }

    /// The value at each of its times.
    pub fn keys(&self) -> impl Iterator<Item = DVec4> {
        (0..self.times.len()).map(|key| self.key(key))
    }

    pub fn changes(&self) -> bool {
        self.keys().any(|value| value != self.key(0))
    }

    pub fn at(&self, time: f64) -> DVec4 {
        // Times are stored in 32 bits, so a step that is meant for a frame may lie just after it.
        let rounding =
            f64::from(f32::EPSILON) * time.abs().max(self.times[self.times.len() - 1] - self.times[0]);
        let slack = if self.is_stepped { rounding + (CLOCK_DRIFT * time.abs()).min(MAX_DRIFT) } else { 0.0 };
        let next = self.times.partition_point(|&key| key <= time + slack);
        if next == 0 || next == self.times.len() || self.is_stepped {
            return self.key(next.saturating_sub(1));
        }
        let span = self.times[next] - self.times[next - 1];
        let t = (time - self.times[next - 1]) / span;
        let from = self.key(next - 1);
        let to = self.key(next);
        if self.values.len() > self.times.len() {
            // A cubic Hermite spline, where m₀ and m₁ are the slopes per second times the span:
            // p = p₀ + (p₁ − p₀) t² (3 − 2t) + t (1 − t) ((1 − t) m₀ − t m₁).
            let slope_out = span * self.values[3 * next - 1];
            let slope_in = span * self.values[3 * next];
            from.lerp(to, t * t * (3.0 - 2.0 * t)) + t * (1.0 - t) * ((1.0 - t) * slope_out - t * slope_in)
        } else if self.is_rotation {
            rotation(from).slerp(rotation(to), t).into()
        } else {
            from.lerp(to, t)
        }
    }
}

pub(super) fn rotation(parts: DVec4) -> DQuat {
    DQuat::from_vec4(parts.normalize_or(DVec4::W))
}
