//! Keyframed curves.

use std::fmt;

use crate::value::{Value, number_text};

/// How a curve goes from one key to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ease {
    #[default]
    Linear,
    /// A cubic that never overshoots, and is level at the curve's ends and turning points.
    Smooth,
    Step,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keyframe {
    pub frame: f64,
    pub value: Value,
    pub ease: Ease,
}

impl Keyframe {
    pub fn new(frame: f64, value: Value, ease: Ease) -> Self {
        Self { frame, value, ease }
    }

    /// The value at `frame` of the curve through `keys`, if they make one.
    pub fn curve_at(keys: &[Self], frame: f64) -> Option<Value> {
        check(keys).is_ok().then(|| value_at(keys, frame))
    }
}

impl fmt::Display for Keyframe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.ease {
            Ease::Linear => write!(out, "({}, {})", number_text(self.frame), self.value),
            ease => write!(out, "({}, {}, {ease:?})", number_text(self.frame), self.value),
        }
    }
}

/// Says why `keys` make no curve, if they do not.
pub(crate) fn check(keys: &[Keyframe]) -> Result<(), String> {
    let first = keys.first().ok_or("a curve needs at least one key")?;
    if let Some(key) = keys.iter().find(|key| !key.frame.is_finite() || !key.value.is_finite()) {
        return Err(format!("the key {key} is not finite"));
    }
    if let Some(key) = keys.iter().find(|key| key.value.kind_name() != first.value.kind_name()) {
        return Err(format!(
            "the key {key} is {}, but the first is {}",
            key.value.kind_name(),
            first.value.kind_name()
        ));
    }
    match keys.windows(2).find(|pair| pair[0].frame >= pair[1].frame) {
        Some(pair) => Err(format!("keys must be in order of frame, but {} follows {}", pair[1], pair[0])),
        None => Ok(()),
    }
}

/// The value at `frame` of a curve that passed [`check`]. It holds its first and last values for ever.
pub(crate) fn value_at(keys: &[Keyframe], frame: f64) -> Value {
    let next = keys.partition_point(|key| key.frame <= frame);
    let key = &keys[next.saturating_sub(1)];
    if next == 0 || next == keys.len() || key.ease == Ease::Step {
        return key.value.clone();
    }
    // The cubic Hermite spline, as the chord plus a bend: y = y₀ + h t (s + (1 − t) ((m₀ − s)(1 − t) − (m₁ − s) t)),
    // where h is the span in frames, t the fraction of it, s the chord's slope, and m₀ and m₁ the keys' tangents.
    let between = |part: usize| {
        let number = |at: usize| match keys[at].value {
            Value::Vector(vector) => vector[part],
            Value::Number(number) => number,
            _ => 0.0,
        };
        let rate = |at: usize| (number(at + 1) - number(at)) / (keys[at + 1].frame - keys[at].frame);
        // The harmonic mean of the slopes on both sides keeps the curve monotone (Fritsch and Butland 1984).
        let tangent = |at: usize| match at > 0 && at + 1 < keys.len() && rate(at - 1) * rate(at) > 0.0 {
            true => 2.0 * rate(at - 1) * rate(at) / (rate(at - 1) + rate(at)),
            false => 0.0,
        };
        let span = keys[next].frame - key.frame;
        let slope = rate(next - 1);
        let t = (frame - key.frame) / span;
        let bend = (tangent(next - 1) - slope) * (1.0 - t) - (tangent(next) - slope) * t;
        number(next - 1) + span * t * (slope + if key.ease == Ease::Smooth { (1.0 - t) * bend } else { 0.0 })
    };
    match key.value {
        Value::Number(_) => Value::Number(between(0)),
        Value::Vector(_) => Value::Vector([0, 1, 2].map(between)),
        _ => key.value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(ease: Ease, frame: f64) -> f64 {
        let keys = [(0.0, 0.0), (4.0, 8.0), (5.0, 9.0), (9.0, 1.0)]
            .map(|(frame, value)| Keyframe::new(frame, Value::Number(value), ease));
        let Value::Number(number) = value_at(&keys, frame) else { panic!("not a number") };
        number
    }

    #[test]
    fn curves_pass_through_their_keys_and_hold_their_ends() {
        for ease in [Ease::Linear, Ease::Smooth, Ease::Step] {
            assert_eq!([-3.0, 0.0, 4.0, 5.0, 99.0].map(|frame| at(ease, frame)), [0.0, 0.0, 8.0, 9.0, 1.0]);
        }
        assert_eq!((at(Ease::Linear, 1.0), at(Ease::Step, 3.9), at(Ease::Smooth, 7.0)), (2.0, 0.0, 5.0));
    }

    #[test]
    fn a_smooth_curve_starts_level_has_no_kink_and_never_overshoots() {
        let slope = |frame: f64| (at(Ease::Smooth, frame + 1e-6) - at(Ease::Smooth, frame)) / 1e-6;
        assert!(slope(0.0).abs() < 1e-4 && (slope(4.0) - slope(4.0 - 1e-6)).abs() < 1e-4 && slope(4.0) > 1.0);
        assert!((0..900).all(|i| (0.0..=9.0).contains(&at(Ease::Smooth, f64::from(i) / 100.0))));
    }
}
