//! A hull in the water as that is now: the load on it, and the water that it displaces.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3, Vec3Swizzles, Vec4};

use super::Sea;
use super::hull::{Corner, Hull, Load};
use super::keyframes::Keyframes;
use super::ripple_field::Heights;
use super::wake::Footprint;
use crate::coupling::{LinkedBody, Mover};
use crate::frame::BodyFrame;
use crate::geometry::Bounds;

/// The cells along each side of the lattice that samples the waves round a body.
const LATTICE: usize = 8;
/// In cells. Places are held this far inside that lattice, so that each is in a cell.
const INSET: f32 = 1e-3;

/// The waves' velocity and elevation, sampled over a body's bounds.
struct WaveSamples {
    corner: Vec2,
    cell: Vec2,
    /// It is empty if there are no waves.
    samples: Vec<Vec4>,
}

impl WaveSamples {
    fn new(keyframes: &Keyframes, bounds: Bounds) -> Self {
        let corner = bounds.min.xz();
        let cell = (bounds.size().xz() / LATTICE as f32).max(Vec2::splat(1e-9));
        let place =
            |at: usize| corner + cell * Vec2::new((at % (LATTICE + 1)) as f32, (at / (LATTICE + 1)) as f32);
        let samples = (0..(LATTICE + 1).pow(2)).filter_map(|at| keyframes.surface(place(at))).collect();
        Self { corner, cell, samples }
    }

    fn at(&self, place: Vec3) -> Vec4 {
        if self.samples.is_empty() {
            return Vec4::ZERO;
        }
        let local =
            ((place.xz() - self.corner) / self.cell).max(Vec2::ZERO).min(Vec2::splat(LATTICE as f32 - INSET));
        let at = local.x as usize + (LATTICE + 1) * local.y as usize;
        let along = local.fract();
        let [near, far] =
            [at, at + LATTICE + 1].map(|at| self.samples[at].lerp(self.samples[at + 1], along.x));
        near.lerp(far, along.y)
    }
}

/// The water at the start of a substep.
pub(super) struct Water<'a> {
    pub sea: &'a Sea,
    pub keyframes: &'a Keyframes,
    pub ripples: Option<Heights<'a>>,
    /// The downward part of the scene's gravity.
    pub gravity: f32,
}

impl Water<'_> {
    /// The load on a body, and its footprint if it moves the ripples. The waves' current dies away with the depth `d`
    /// as `e^(−2π d / λ)`, for the longest peak wavelength `λ`.
    pub fn immerse(
        &self,
        hull: &Hull,
        body: &LinkedBody,
        frame: &BodyFrame,
        mover: &Mover,
    ) -> (Load, Option<Footprint>) {
        let water = self.sea.water();
        let wavelength = self.sea.longest_wavelength().max(1e-9);
        let bounds = body.shape.bounds().moved(frame.pose);
        let waves = WaveSamples::new(self.keyframes, bounds);
        let under_waves = |point: Vec3| {
            let position = frame.pose.apply(point);
            Corner { position, depth: water.level + waves.at(position).w - position.y }
        };
        let under_ripples = |point: Vec3| {
            let Corner { position, depth } = under_waves(point);
            let ripple = self.ripples.map_or(0.0, |ripples| ripples.at(position.xz()));
            Corner { position: position - frame.centre, depth: depth + ripple }
        };
        let mut load = Load::default();
        hull.clip(under_ripples, |corners, thickness| {
            let middle = frame.centre + corners.iter().map(|corner| corner.position).sum::<Vec3>() / 3.0;
            let depth = corners.iter().map(|corner| corner.depth).sum::<f32>() / 3.0;
            let current = waves.at(middle).truncate() * (-TAU * depth / wavelength).exp();
            let slip = mover.velocity_at(middle) - current;
            load.add(hull, corners, thickness, slip, self.gravity.max(0.0), water.drag);
        });
        let Some(ripples) = self.ripples.filter(|_| body.link.is_obstacle() && load.waterplane_area > 0.0)
        else {
            return (load, None);
        };
        let mut footprint = Footprint::new(ripples.patch, bounds);
        hull.clip(under_waves, |corners, _| footprint.add(hull, corners));
        (load, Some(footprint))
    }
}
