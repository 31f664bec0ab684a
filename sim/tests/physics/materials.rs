//! A grid liquid's densities, its contact angle, and the drag of rough walls.

use flotsam_sim::Frame;
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterKind, Material};
use flotsam_sim::rigid::{Body, Motion};
use glam::{Vec3, vec3};

use crate::rig::*;

#[test]
fn oil_ends_above_water() {
    let mut scene = pool(vec3(0.4, 0.4, 0.01), vec3(0.2, 0.3, 0.01), 0.01);
    let liquid = liquid(&mut scene);
    liquid.materials.push(Material { density: Some(800.0), ..Material::default() });
    liquid.fills.push(Emitter { source: 1, ..block(vec3(0.2, 0.0, 0.0), vec3(0.4, 0.3, 0.01)) });
    let frames = film(&scene, DOWN, 0.2, 60);
    let end = water(last(&frames));
    let height_of = |source: u8| {
        mean(end.positions().zip(end.sources()).filter(|(_, of)| **of == source).map(|(point, _)| point.y))
    };
    assert_near("the water's height", height_of(0), 0.075, 0.02);
    assert_near("the oil's height", height_of(1), 0.225, 0.02);
    // The floor bears both.
    let pressure = end.mean_and_peak_pressure(vec3(0.2, 0.005, 0.005)).unwrap()[0];
    assert_near("the pressure", pressure, G * (800.0 * 0.15 + 1000.0 * 0.145), 80.0);
}

/// Without gravity a drop is a circular cap, whose height and area give its angle: `A / h² = (θ − sin θ cos θ) / (1 − cos θ)²`.
#[test]
fn a_sessile_drop_takes_its_contact_angle() {
    const CELL: f32 = 0.00025;
    each([50.0f32, 90.0, 130.0], |angle| {
        let mut scene = pool(vec3(0.02, 0.008, CELL), Vec3::ZERO, CELL);
        let liquid = liquid(&mut scene);
        liquid.fills.push(block(vec3(0.007, 0.0, 0.0), vec3(0.013, 0.003, CELL)));
        liquid.surface_tension = 0.07;
        liquid.materials[0].viscosity = 0.05;
        liquid.wall_slip = 4.0 * CELL;
        liquid.contact_angle = angle.to_radians();
        let frames = film(&scene, Vec3::ZERO, 0.01, 30);
        let top =
            |frame: &Frame| water(frame).level(water(frame).centre().unwrap(), &[], &GO).unwrap().unwrap();
        let ratio = 0.006 * 0.003 / mean(frames[20..].iter().map(top)).powi(2);
        let of_cap = |theta: f32| (theta - theta.sin() * theta.cos()) / (1.0 - theta.cos()).powi(2);
        let measured =
            (1..180).map(|degrees| degrees as f32).find(|degrees| of_cap(degrees.to_radians()) < ratio);
        assert_near("the angle", measured.unwrap_or(180.0), angle, 10.0);
    });
}

/// A sheet of depth `h` slows by `du/dt = −C u² / h`, with Keulegan's `C = (κ / ln(11 h / k))²`.
#[test]
fn a_rough_bed_slows_a_sheet_by_the_law_of_the_wall_and_feels_it() {
    const DEPTH: f32 = 0.1;
    const SPEED: f32 = 2.0;
    let tank = vec3(12.0, 0.4, 0.02);
    let lost = |scene: &flotsam_sim::Scene| {
        let frames = run(scene, 0.8);
        let end = water(last(&frames));
        let midway = end.positions().zip(end.velocities()).filter(|(point, _)| (5.0..7.0).contains(&point.x));
        (1.0 - mean(midway.map(|(_, velocity)| velocity.x)) / SPEED, frames)
    };
    let sheet = |floor: f32| {
        let mut scene = pool(tank, Vec3::ZERO, 0.02);
        let fill = block(vec3(0.0, floor, 0.0), vec3(9.0, floor + DEPTH, tank.z));
        liquid(&mut scene).fills.push(Emitter { velocity: SPEED * Vec3::X, ..fill });
        scene
    };
    assert_near("on a smooth floor", lost(&sheet(0.0)).0, 0.0, 0.002);
    for roughness in [0.0003, 0.003] {
        let slowing = (0.41 / (11.0 * DEPTH / roughness).ln()).powi(2) * SPEED * 0.8 / DEPTH;
        let expected = slowing / (1.0 + slowing);
        let mut in_tank = sheet(0.0);
        liquid(&mut in_tank).tank_roughness = roughness;
        assert_near("on the tank", lost(&in_tank).0, expected, 0.4 * expected);

        let mut on_bed = sheet(0.1);
        let bed = Body::new(cuboid(vec3(13.0, 0.2, tank.z)), Pose::at(vec3(6.0, 0.0, 0.01)));
        on_bed.bodies.push(Body { motion: Motion::Static, roughness, ..bed });
        let (share, frames) = lost(&on_bed);
        assert_near("on a body", share, expected, 0.4 * expected);
        assert!(frames[10].bodies[0].fluid_force.x > 0.0);
    }
}

/// Torricelli's `A √(2 g h)` bounds the flow, and a sharp hole passes about 0.6 of that.
#[test]
fn a_drain_takes_what_reaches_it_however_flat_it_is() {
    each([0.0002, 0.004, 0.02], |height: f32| {
        let mut scene = pool(vec3(0.6, 0.4, 0.6), vec3(0.6, 0.3, 0.6), 0.025);
        let drain = block(vec3(0.25, -height, 0.25), vec3(0.35, 0.0, 0.35));
        liquid(&mut scene).inflows.push(Emitter { kind: EmitterKind::Drain, ..drain });
        let drained = last(&run(&scene, 2.0)).ledger(FLUID).unwrap().drained as f32;
        assert_near("the discharge coefficient", drained / (2.0 * 0.01 * (2.0 * G * 0.26).sqrt()), 0.7, 0.25);
    });
}
