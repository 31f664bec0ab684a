//! A grid liquid and the air: what outside air reaches, and what is trapped.

use std::sync::Arc;

use flotsam_sim::Frame;
use flotsam_sim::geometry::{Mesh, Pose, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind};
use flotsam_sim::rigid::{Body, Motion};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

fn fixed(shape: Arc<Shape>, pose: Pose) -> Body {
    Body { motion: Motion::Static, ..Body::new(shape, pose) }
}

fn wall(low: Vec3, high: Vec3) -> Body {
    fixed(cuboid(high - low), Pose::at(low.midpoint(high)))
}

/// In m³.
fn amount_between(frame: &Frame, low: Vec3, high: Vec3) -> f32 {
    water(frame).amount_in(&cuboid(high - low), Pose::at(low.midpoint(high)), &GO).unwrap() as f32
}

fn upturned(position: Vec3) -> Pose {
    Pose { position, rotation: Quat::from_rotation_x(std::f32::consts::PI) }
}

#[test]
fn a_diving_bell_stays_dry() {
    let mut scene = pool(vec3(0.6, 0.8, 0.6), Vec3::ZERO, 0.025);
    scene.bodies.push(Body { motion: Motion::Keyframed, ..fixed(cup(0.25), upturned(vec3(0.3, 0.68, 0.3))) });
    liquid(&mut scene).fills.push(block(Vec3::ZERO, vec3(0.6, 0.4, 0.6)));
    let frames =
        steered(&scene, 2.0, |time, drive| drive.poses[0].position.y -= 0.33 * (time / 1.2).min(1.0));
    assert!(water(last(&frames)).level(vec3(0.05, 0.0, 0.05), &[], &GO).unwrap().unwrap() > 0.4);
    let inside = amount_between(last(&frames), vec3(0.18, 0.15, 0.18), vec3(0.42, 0.35, 0.42));
    assert_near("the share of the bell that is wet", inside / 0.25f32.powi(3), 0.0, 0.03);
}

#[test]
fn an_upturned_glass_stays_full_until_its_rim_leaves_the_water() {
    let mut scene = pool(vec3(0.6, 0.9, 0.6), vec3(0.6, 0.36, 0.6), 0.025);
    scene.bodies.push(Body { motion: Motion::Keyframed, ..fixed(cup(0.25), upturned(vec3(0.3, 0.3, 0.3))) });
    let lift = |time: f32| 0.2 * time.min(1.0) + 0.5 * (time - 1.6).clamp(0.0, 0.5);
    let frames = steered(&scene, 3.2, |time, drive| drive.poses[0].position.y += lift(time));
    let held = |frame: usize| {
        let top = frames[frame].bodies[0].pose.position.y;
        amount_between(&frames[frame], vec3(0.175, top - 0.25, 0.175), vec3(0.425, top, 0.425))
    };
    assert_near("the share kept", held(40) / held(0), 1.0, 0.05);
    assert!(held(80) < 0.1 * held(0));
}

/// A channel leads over a wall, and ends under the level of the reservoir behind it.
#[test]
fn a_siphon_draws_as_bernoulli_says() {
    const DEPTH: f32 = 0.01;
    let point = |x: f32, y: f32| vec3(x, y, 0.0);
    let slab = |low: Vec3, high: Vec3| wall(low.with_z(-0.1), high.with_z(0.1));
    let mut scene = pool(vec3(3.0, 1.0, DEPTH), Vec3::ZERO, 0.01);
    let rounded = |radius: f32| {
        let shape = Shape::primitive(flotsam_sim::geometry::Primitive::Cylinder { radius, height: 0.2 });
        fixed(
            Arc::new(shape),
            Pose { position: point(2.5, 0.65), rotation: Quat::from_rotation_x(0.5 * std::f32::consts::PI) },
        )
    };
    // The outlet narrows to 6 cells, so that the losses on the way to it are small.
    let lip = |side: f32| {
        let rotation = Quat::from_rotation_z(-side * 22.5f32.to_radians());
        let position = point(2.69 + side * 0.03, 0.3) + rotation * vec3(side * 0.015, 0.07, 0.0);
        fixed(cuboid(vec3(0.03, 0.14, 0.2)), Pose { position, rotation })
    };
    scene.bodies.extend([
        slab(point(2.38, -0.1), point(2.62, 0.65)),
        rounded(0.12),
        slab(point(2.0, 0.4), point(2.22, 0.9)),
        slab(point(2.0, 0.88), point(2.8, 0.94)),
        slab(point(2.76, 0.3), point(2.8, 0.9)),
        lip(-1.0),
        lip(1.0),
    ]);
    let filled = [
        (point(0.0, 0.0), point(2.4, 0.62)),
        (point(2.2, 0.62), point(2.77, 0.9)),
        (point(2.6, 0.3), point(2.77, 0.62)),
    ];
    liquid(&mut scene).fills.extend(filled.map(|(low, high)| block(low, high.with_z(DEPTH))));
    let drain = block(vec3(2.62, -0.05, -0.1), vec3(3.0, 0.15, 0.1));
    liquid(&mut scene).inflows.push(Emitter { kind: EmitterKind::Drain, ..drain });
    let frames = run(&scene, 2.0);
    let drained = |frame: usize| frames[frame].ledger(FLUID).unwrap().drained as f32;
    let level = |frame: &Frame| water(frame).level(point(1.0, 0.0), &[], &GO).unwrap().unwrap();
    let head = mean(frames[25..].iter().map(level)) - 0.3;
    let flow = drained(50) - drained(25);
    // Von Mises' contraction, for walls that close in at 22.5°.
    let bernoulli = 0.855 * 0.06 * DEPTH * (2.0 * G * head).sqrt();
    assert_near("the flow over Bernoulli's", flow / bernoulli, 1.0, 0.15);
}

#[test]
fn a_bubble_keeps_its_volume_as_it_rises() {
    const CELL: f32 = 0.0125;
    let tank = vec3(0.3, 0.7, 0.3);
    let sphere = ball(4.0 * CELL);
    let (mut positions, mut triangles) = box_soup(&[(Vec3::ZERO, tank.with_y(0.6))]);
    let first = positions.len() as u32;
    triangles.extend(sphere.mesh().triangles.iter().map(|&[a, b, c]| [c, b, a].map(|corner| first + corner)));
    positions.extend(sphere.mesh().positions.iter().map(|&point| (point + vec3(0.15, 0.1, 0.15)).as_dvec3()));
    let with_cavity = solid(&positions, &triangles);
    let mut scene = pool(tank, Vec3::ZERO, CELL);
    liquid(&mut scene).fills.push(Emitter::new(Arc::new(with_cavity), Pose::IDENTITY, Vec3::ZERO));
    let frames = film(&scene, DOWN, 0.04, 10);
    // The air under a height is the room that the liquid leaves there. Particles fade out over a band, so that no layer of
    // them counts all at once.
    let air_under = |frame: &Frame, height: f32| {
        let share = |point: Vec3| f64::from(((height - point.y) / (4.0 * CELL) + 0.5).clamp(0.0, 1.0));
        0.09 * height
            - (water(frame).positions().map(share).sum::<f64>() * water(frame).particle_volume()) as f32
    };
    let start = air_under(&frames[0], 0.55);
    assert_near("the bubble at the start", start / sphere.mass().volume as f32, 1.0, 0.1);
    for frame in &frames {
        assert_near("the share of its volume", air_under(frame, 0.55) / start, 1.0, 0.05);
    }
    assert!(air_under(last(&frames), 0.15) < 0.1 * start);
}

/// The pool outside has a free surface of its own, which must not make the chamber's air rigid.
#[test]
fn a_nozzle_fills_a_sealed_chamber_beside_a_pool() {
    const CELL: f32 = 0.025;
    let mut scene = pool(vec3(0.8, 0.6, 0.5), vec3(0.2, 0.1, 0.5), CELL);
    let walls = Mesh::clone(cuboid(vec3(0.31, 0.4, 0.31)).mesh());
    let chamber = Body::new(Arc::new(Shape::shell(walls, 1e-3)), Pose::at(vec3(0.55, 0.26, 0.25)));
    scene.bodies.push(Body { motion: Motion::Static, ..chamber });
    let jet = block(vec3(0.5, 0.3, 0.2), vec3(0.6, 0.35, 0.3));
    liquid(&mut scene).inflows.push(Emitter { velocity: vec3(0.0, -0.6, 0.0), ..jet });
    let frames = run(&scene, 3.0);
    let frame = last(&frames);
    let poured = (water(frame).count() as f64 * water(frame).particle_volume()) as f32;
    assert_near("the poured volume", poured, 0.01 + 0.018, 0.002);
    assert_near("the share that takes up room", volume(&scene, frame) / poured, 1.0, 0.04);
}
