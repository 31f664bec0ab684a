//! Bodies in a gas, under every method.

use std::f32::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use flotsam_sim::geometry::{Pose, Primitive, Shape};
use flotsam_sim::liquid::Emitter;
use flotsam_sim::rigid::{Body, Joint, Motion};
use flotsam_sim::smoke::{Method, Quantity, Side};
use flotsam_sim::{Frame, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

/// It lies across a flat tank.
fn rod(radius: f32, depth: f32, at: Vec3, density: f32) -> Body {
    let shape = Arc::new(Shape::primitive(Primitive::Cylinder { radius, height: depth }));
    let mut rod = body(shape, at.with_z(0.5 * depth), density);
    rod.pose.rotation = Quat::from_rotation_x(FRAC_PI_2);
    rod
}

fn flat(width: f32, height: f32, cell: f32, method: Method) -> Scene {
    let mut scene = air(vec3(width, height, 0.2), cell, method);
    gas(&mut scene).flat = true;
    gas(&mut scene).density = 1000.0;
    scene
}

#[test]
fn a_rod_starts_off_with_its_added_mass_however_light_it_is() {
    each(SMOKE_METHODS, |method| {
        for ratio in [0.05, 3.0] {
            let mut scene = flat(1.6, 1.6, 0.025, method);
            scene.bodies.push(rod(0.1, 0.2, Vec3::splat(0.8), 1000.0 * ratio));
            // The walls add twice the rod's share of the tank to its added mass.
            let expected = G * (1.0 - ratio) / (1.0 + 2.0 * PI * 0.01 / 2.56 + ratio);
            let speed = last(&film(&scene, DOWN, 0.02, 4)).bodies[0].velocity.y;
            assert_near("acceleration", speed / 0.08, expected, 0.1 * expected.abs());
        }
    });
}

#[test]
fn a_rod_on_a_hinge_swings_as_slowly_as_its_buoyancy_and_added_mass_make_it() {
    each(SMOKE_METHODS, |method| {
        let mut scene = flat(1.2, 1.2, 0.025, method);
        let pivot = vec3(0.6, 0.9, 0.1);
        let length = 0.3;
        scene.bodies.push(rod(0.1, 0.2, pivot + length * vec3(0.1f32.sin(), -0.1f32.cos(), 0.0), 3000.0));
        scene.joints.push(Joint::hinge(None, 0, pivot, Vec3::Z));
        let swing: Vec<f32> = run(&scene, 3.2).iter().map(|frame| frame.bodies[0].centre.x).collect();
        let inertia = 3.0 * (length * length + 0.005) + length * length;
        let expected = 2.0 * PI * (inertia / (2.0 * G * length)).sqrt();
        assert_near("period", 0.04 * period_of(&swing), expected, 0.06 * expected);
    });
}

#[test]
fn a_rod_settles_at_faxens_speed_whatever_the_method_and_its_reset_interval() {
    let short = Method::Particles { steps: 4, short_steps: 4 };
    each(SMOKE_METHODS.into_iter().chain([short]), |method| {
        let mut scene = flat(0.5, 1.0, 0.0125, method);
        let viscosity = 100.0;
        let k = 0.2f32;
        scene.bodies.push(rod(0.05, 0.2, vec3(0.25, 0.55, 0.0), 1500.0));
        gas(&mut scene).viscosity = viscosity;
        gas(&mut scene).sides = [[Side::Stick(Vec3::ZERO); 2]; 3];
        // Faxén's drag between two walls, where `k` is the diameter over the gap.
        let walls = -k.ln() - 0.9157 + 1.7244 * k * k - 1.7302 * k.powi(4);
        let expected = 500.0 * G * 0.0025 * walls / (4.0 * viscosity);
        assert_near(
            "speed",
            -last(&film(&scene, DOWN, 0.02, 40)).bodies[0].velocity.y,
            expected,
            0.1 * expected,
        );
    });
}

#[test]
fn smoke_goes_round_a_thin_plate_and_not_through_it() {
    each(SMOKE_METHODS, |method| {
        // At 0.45 m the plate lies along the cells' faces, and at 0.425 m through their centres.
        let [beside, along, through] = [(0.6, 0.45), (1.2, 0.45), (1.2, 0.425)].map(|(width, height)| {
            let mut scene = flat(1.0, 1.0, 0.05, method);
            scene.bodies.push(body(cuboid(vec3(width, 0.002, 0.3)), vec3(0.5, height, 0.1), 1000.0));
            scene.bodies[0].motion = Motion::Static;
            gas(&mut scene).inflows.push(Emitter::new(ball(0.1), Pose::at(vec3(0.5, 0.15, 0.1)), Vec3::ZERO));
            gas(&mut scene).materials[0].heat = 100.0;
            let above =
                |frame: &Frame| smoke_of(frame).range_along(Quantity::Smoke, vec3(0.5, 0.6, 0.1), 0)[1];
            run(&scene, 4.4).iter().map(above).fold(0.0, f32::max)
        });
        assert!(beside > 0.1 && along.max(through) < 0.01, "{beside} {along} {through}");
    });
}

#[test]
fn a_moved_piston_drives_its_own_volume_out_of_a_duct() {
    each(SMOKE_METHODS, |method| {
        let mut scene = flat(1.5, 0.4, 0.025, method);
        gas(&mut scene).sides[0] = [Side::Open; 2];
        scene.bodies.push(body(cuboid(vec3(0.15, 0.6, 0.3)), vec3(0.3, 0.2, 0.1), 1000.0));
        scene.bodies[0].motion = Motion::Keyframed;
        let frames = steered(&scene, 0.6, |time, drive| drive.poses[0].position.x += 0.5 * time);
        assert_near(
            "flow",
            smoke_of(last(&frames)).flow(vec3(1.2, 0.2, 0.1), Vec3::X, 1.0) as f32,
            0.04,
            8e-4,
        );
    });
}

/// The force on a fixed rod in a steady stream, in frames of one step each.
#[test]
fn a_steady_stream_drags_steadily() {
    each([Method::Reflection, Method::Leapfrog { steps: 5 }], |method| {
        let mut scene = flat(1.2, 0.5, 0.0125, method);
        let settings = gas(&mut scene);
        settings.viscosity = 5.0;
        settings.sides[0] = [Side::Open; 2];
        settings.inflows.push(block(Vec3::splat(-1.0), vec3(0.05, 2.0, 2.0)));
        settings.inflows[0].velocity = Vec3::X;
        scene.bodies.push(rod(0.05, 0.2, vec3(0.35, 0.25, 0.0), 1000.0));
        scene.bodies[0].motion = Motion::Static;
        let frames = film(&scene, Vec3::ZERO, 0.007, 400);
        let pressure = |frame: &Frame| smoke_of(frame).at(Quantity::Pressure, vec3(0.28, 0.25, 0.1));
        let drag = |frame: &Frame| frame.loads(FLUID).unwrap().forces[0].x;
        for frame in &frames[300..] {
            assert_near("drag", drag(frame) / drag(last(&frames)), 1.0, 0.015);
            assert_near("pressure", pressure(frame) / pressure(last(&frames)), 1.0, 0.015);
        }
    });
}
