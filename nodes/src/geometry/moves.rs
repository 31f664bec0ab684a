//! The moves that place a shape.

use std::f64::consts::PI;
use std::sync::Arc;

use flotsam_graph::{Diagnostic, Signal};
use flotsam_sim::geometry::Pose;
use glam::{EulerRot, Quat, Vec3};

use crate::vec3;

#[derive(Clone)]
pub enum Move {
    Fixed(Pose),
    /// A node's own parameters, which may be animated. The rotation is Euler angles in degrees.
    Parameters {
        translate: Signal,
        rotate: Option<Signal>,
    },
    /// Out as far as `reach` and back once in so many `frames`, easing in from the frame `start`.
    Stroke {
        reach: Vec3,
        start: f64,
        frames: f64,
    },
}

impl Move {
    fn at(&self, frame: f64) -> Result<Pose, Diagnostic> {
        match self {
            Self::Fixed(pose) => Ok(*pose),
            Self::Parameters { translate, rotate } => {
                let degrees = rotate.as_ref().map_or(Ok([0.0; 3]), |rotate| rotate.vector(frame))?;
                let [x, y, z] = degrees.map(|degrees| (degrees % 360.0).to_radians() as f32);
                Ok(Pose {
                    position: vec3(translate.vector(frame)?),
                    rotation: Quat::from_euler(EulerRot::ZYX, z, y, x),
                })
            }
            Self::Stroke { reach, start, frames } => {
                let cycles = ((frame - start) / frames).max(0.0);
                let ease = 0.5 - 0.5 * (PI * cycles.min(1.0)).cos();
                Ok(Pose::at(*reach * (ease * (0.5 - 0.5 * (2.0 * PI * cycles).cos())) as f32))
            }
        }
    }

    pub(super) fn is_animated(&self) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Parameters { translate, rotate } => {
                translate.is_animated() || rotate.as_ref().is_some_and(Signal::is_animated)
            }
            Self::Stroke { .. } => true,
        }
    }
}

/// A list that shares its inner moves with the one that it was made from. Every node's result is kept, so
/// with a copy for each, a row of transforms would take memory by the square of its length.
#[derive(Clone, Default)]
pub(super) struct Moves(Option<Arc<Link>>);

struct Link {
    outermost: Move,
    inner: Moves,
}

impl Moves {
    /// These moves, and then `outermost`.
    pub fn then(&self, outermost: Move) -> Self {
        Self(Some(Arc::new(Link { outermost, inner: self.clone() })))
    }

    /// The outermost move comes first.
    pub fn iter(&self) -> impl Iterator<Item = &Move> {
        std::iter::successors(self.0.as_deref(), |link| link.inner.0.as_deref()).map(|link| &link.outermost)
    }

    /// Where they take something that starts at `pose`.
    pub fn apply(&self, pose: Pose, frame: f64) -> Result<Pose, Diagnostic> {
        let moves: Vec<&Move> = self.iter().collect();
        moves.into_iter().rev().try_fold(pose, |inner, outer| Ok(outer.at(frame)?.after(inner)))
    }
}

/// Drops link by link, since the compiler's drop would recurse as deep as the list is long.
impl Drop for Moves {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(Arc::into_inner) {
            self.0 = link.inner.0.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_shares_its_moves_and_is_dropped_without_recursion() {
        let step = || Move::Fixed(Pose::at(Vec3::X));
        let inner = (0..1_000_000).fold(Moves::default(), |moves, _| moves.then(step()));
        let outer = inner.then(step());
        assert!(std::ptr::eq(outer.iter().nth(1).unwrap(), inner.iter().next().unwrap()));
        drop(inner);
        assert_eq!(outer.apply(Pose::IDENTITY, 1.0).unwrap().position.x, 1_000_001.0);
    }
}
