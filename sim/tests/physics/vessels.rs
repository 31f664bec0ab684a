//! Round vessels with thin walls, afloat on a pool and in each other.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::Frame;
use flotsam_sim::geometry::{Mesh, Shape};
use flotsam_sim::rigid::{Body, Motion};
use glam::{Vec2, Vec3, vec2, vec3};

use crate::rig::*;

/// A shell around Y, through points of radius and height. The first is on the axis.
fn lathed(profile: &[Vec2]) -> Arc<Shape> {
    const AROUND: u32 = 32;
    let ring = |point: &Vec2| {
        let turned = |step: u32| Vec2::from_angle(TAU * step as f32 / AROUND as f32) * point.x;
        (0..AROUND).map(turned).map(|at| vec3(at.x, point.y, at.y)).collect::<Vec<_>>()
    };
    let positions: Vec<Vec3> = profile[1..].iter().flat_map(ring).chain([profile[0].y * Vec3::Y]).collect();
    let pole = positions.len() as u32 - 1;
    let mut triangles: Vec<[u32; 3]> = (0..AROUND).map(|step| [pole, step, (step + 1) % AROUND]).collect();
    for low in 0..pole - AROUND {
        let next = low - low % AROUND + (low + 1) % AROUND;
        triangles.extend([[low, low + AROUND, next], [next, low + AROUND, next + AROUND]]);
    }
    Arc::new(Shape::shell(Mesh { positions, triangles, ..Mesh::default() }, 2e-4))
}

fn weighing(mass: f32, shape: &Arc<Shape>, position: Vec3) -> Body {
    body(shape.clone(), position, mass / shape.mass().volume as f32)
}

/// The gap between the two is under a cell wide, and all that the upper one displaces must rise through it.
#[test]
fn a_beaker_floats_in_its_twin() {
    let beaker = lathed(&[Vec2::ZERO, vec2(0.05, 0.0), vec2(0.08, 0.12)]);
    // A cone's volume, with the radius `0.05 + h / 4`.
    let depth_of = |volume: f32| 4.0 * ((volume * 3.0 / (4.0 * PI) + 0.05f32.powi(3)).cbrt() - 0.05);
    each([(0.012, Motion::Static), (0.016, Motion::Static), (0.014, Motion::Dynamic)], |(cell, motion)| {
        let base = vec3(0.15, 0.001, 0.15);
        let mut scene = pool(Vec3::splat(0.3), Vec3::ZERO, cell);
        scene.bodies.push(Body { motion, ..weighing(0.3, &beaker, base) });
        scene.bodies.push(weighing(0.2, &beaker, base + 0.07 * Vec3::Y));
        let mut fill = block(base - vec3(0.06, 0.0, 0.06), base + vec3(0.06, 0.047, 0.06));
        fill.is_connected = true;
        liquid(&mut scene).fills.push(fill);
        let frames = run(&scene, 2.0);
        let poured = water(&frames[0]).count() as f32 * cell.powi(3) / 8.0;
        let lift = |frame: &Frame| frame.bodies[1].pose.position.y - frame.bodies[0].pose.position.y;
        let expected = depth_of(poured + 2e-4) - depth_of(2e-4);
        assert_near("its height over the other", mean(frames[30..].iter().map(lift)), expected, 0.3 * cell);
        let top_speed = frames.iter().map(|frame| water(frame).top_speed()).fold(0.0, f32::max);
        assert!(top_speed < 2.0, "{top_speed} m/s");
    });
}

/// Its waterline is at the cells' centres, so the cells under its flanks are half air.
#[test]
fn a_light_bowl_floats_at_its_true_draft() {
    let on_arc = |step: i32| 0.1 * (Vec2::from_angle(PI / 24.0 * step as f32 - 0.5 * PI) + Vec2::Y);
    let bowl = lathed(&(0..=12).map(on_arc).collect::<Vec<_>>());
    let (cell, level, draft) = (0.016, 0.12, 0.02);
    let mut scene = pool(vec3(0.4, 0.4, 0.32), vec3(0.4, level, 0.32), cell);
    liquid(&mut scene).fills[0].is_connected = true;
    let mass = 1000.0 * PI * draft * draft * (0.1 - draft / 3.0);
    scene.bodies.push(weighing(mass, &bowl, vec3(0.2, level - draft, 0.16)));
    let frames = run(&scene, 3.0);
    let hub = |frame: &Frame| frame.bodies[0].pose.apply(0.1 * Vec3::Y).y;
    assert_near(
        "its rise, in cells",
        (mean(frames[30..].iter().map(hub)) - hub(&frames[0])) / cell,
        0.0,
        0.17,
    );
}
