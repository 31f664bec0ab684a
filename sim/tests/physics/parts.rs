//! Machine parts as plain meshes.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::geometry::Shape;
use glam::{DVec3, dvec3};

use crate::rig::solid;

/// The solid between `rings` of as many points each. The last is joined to the first.
fn lofted(rings: Vec<Vec<DVec3>>) -> Arc<Shape> {
    let [count, around] = [rings.len() as u32, rings[0].len() as u32];
    let at = |ring: u32, step: u32| ring % count * around + step % around;
    let quad = |(ring, step)| {
        let [a, b, c, d] = [at(ring, step), at(ring, step + 1), at(ring + 1, step + 1), at(ring + 1, step)];
        [[a, b, c], [a, c, d]]
    };
    let quads = (0..count).flat_map(|ring| (0..around).map(move |step| (ring, step)));
    Arc::new(solid(&rings.concat(), &quads.flat_map(quad).collect::<Vec<_>>()))
}

/// The distance between the centres of two links that hang from each other, to within their facets.
pub const LINK_PITCH: f32 = 0.064;

/// A link of 16 mm wire in the XY plane, which is 96 mm long along Y.
pub fn link() -> Arc<Shape> {
    let ring = |step: u32| {
        let (sin, cos) = (PI * f64::from(step - step / 9) / 8.0).sin_cos();
        let straight = DVec3::Y * if step < 9 { 0.02 } else { -0.02 };
        let point = |around: u32| {
            let (z, out) = (TAU * f64::from(around) / 8.0).sin_cos();
            straight + (0.02 + 0.008 * out) * dvec3(cos, sin, 0.0) + 0.008 * z * DVec3::Z
        };
        (0..8).map(point).collect()
    };
    lofted((0..18).map(ring).collect())
}

/// An involute gear of module 10 mm about Z, with a tooth on +X and 1 mm of backlash against another.
pub fn gear(teeth: u32) -> Arc<Shape> {
    let pitch = 0.005 * f64::from(teeth);
    let base = pitch * 20f64.to_radians().cos();
    let involute = |radius: f64| {
        let angle = (base / radius).min(1.0).acos();
        angle.tan() - angle
    };
    let half_tooth = |radius: f64| (0.25 * PI * 0.01 - 0.000_25) / pitch + involute(pitch) - involute(radius);
    let flank = [-0.0125, -0.005, -0.002, 0.002, 0.006, 0.01].map(|height| pitch + height);
    let tooth = |number: u32| {
        let up = flank.map(|radius| (radius, -half_tooth(radius)));
        let down = flank.into_iter().rev().map(|radius| (radius, half_tooth(radius)));
        up.into_iter()
            .chain(down)
            .map(move |(radius, angle)| (radius, angle + TAU * f64::from(number) / f64::from(teeth)))
    };
    let outline: Vec<(f64, f64)> = (0..teeth).flat_map(tooth).collect();
    let point = |radius: f64, angle: f64, z: f64| dvec3(radius * angle.cos(), radius * angle.sin(), z);
    let rim = |z| outline.iter().map(|&(radius, angle)| point(radius, angle, z)).collect();
    let step = TAU / outline.len() as f64;
    let bore = |z| (0..outline.len()).map(|at| point(0.02, (at as f64 - 5.5) * step, z)).collect();
    lofted(vec![bore(-0.02), rim(-0.02), rim(0.02), bore(0.02)])
}

pub const THREAD_PITCH: f64 = 0.02;

/// A tube about Y from 0 up, `turns` pitches long. One side is a round, right-handed thread of a mean `radius`, and the
/// other is plain.
pub fn threaded(radius: f64, plain_radius: f64, turns: u32) -> Arc<Shape> {
    const AROUND: u32 = 36;
    let ring = |row: u32, mean: f64, depth: f64| {
        let point = |step: u32| {
            // Each row is the last one screwed on by a step.
            let phase = TAU * f64::from(step) / f64::from(AROUND);
            let (sin, cos) = (phase + TAU * f64::from(row) / f64::from(AROUND)).sin_cos();
            let radius = mean + depth * phase.cos();
            dvec3(radius * cos, THREAD_PITCH * f64::from(row) / f64::from(AROUND), -radius * sin)
        };
        (0..AROUND).map(point).collect::<Vec<_>>()
    };
    let rows = turns * AROUND;
    let thread = (0..=rows).map(|row| ring(row, radius, 0.004));
    lofted(thread.chain([rows, 0].map(|row| ring(row, plain_radius, 0.0))).collect())
}
