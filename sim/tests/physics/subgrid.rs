//! Bodies smaller than a cell.

use flotsam_sim::Scene;
use glam::{Vec3, vec3};

use crate::rig::*;

const VISCOSITY: f32 = 2.0;

fn syrup(radius: f32, cell: f32, side: f32) -> Scene {
    let mut scene = pool(Vec3::splat(side), Vec3::splat(side), cell);
    liquid(&mut scene).materials[0].viscosity = VISCOSITY;
    scene.bodies.push(body(ball(radius), side * vec3(0.513, 0.6, 0.478), 3000.0));
    scene
}

/// As a share of Stokes' speed.
fn settling(radius: f32, cell: f32, side: f32, frames: usize) -> f32 {
    let frames = film(&syrup(radius, cell, side), DOWN, 0.04, frames);
    let speed = mean(frames[2..].iter().map(|frame| -frame.bodies[0].velocity.y));
    speed / (2.0 * 2000.0 * G * radius * radius / (9.0 * VISCOSITY))
}

#[test]
fn a_grain_settles_at_stokes_speed_at_any_cell_size() {
    for cell in [0.04, 0.02, 0.008] {
        assert_near("speed", settling(0.001, cell, 20.0 * cell, 12), 1.0, 0.06);
    }
}

#[test]
fn a_body_that_grows_past_a_cell_makes_no_jump() {
    for diameter in [0.8, 1.15, 1.3, 1.9, 2.35, 2.5, 4.4, 4.8] {
        // Faxén's series for a tube, at the width whose first term is that of a square duct.
        let narrowness: f32 = 1.903 / 2.104 * diameter / 24.0;
        let walls = 1.0 - 2.104 * narrowness + 2.089 * narrowness.powi(3);
        assert_near(
            &format!("at {diameter} cells"),
            settling(0.001 * diameter, 0.002, 0.048, 4) / walls,
            1.0,
            0.18,
        );
    }
}

#[test]
fn grains_float_or_sink_in_water() {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.5, 1.0), 0.05);
    for (x, density) in [(0.2, 20.0), (0.5, 600.0), (0.8, 2500.0)] {
        scene.bodies.push(body(cuboid(Vec3::splat(0.015)), vec3(x, 0.25, 0.5), density));
    }
    let frames = film(&scene, DOWN, 0.04, 100);
    for (index, (height, tolerance)) in [(0.53, 0.05), (0.5, 0.02), (0.0075, 0.002)].into_iter().enumerate() {
        frames[80..]
            .iter()
            .step_by(5)
            .for_each(|frame| assert_near("height", frame.bodies[index].centre.y, height, tolerance));
    }
}
