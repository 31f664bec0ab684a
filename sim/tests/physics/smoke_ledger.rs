//! A gas keeps its smoke, heat and fuel, on their own side of every wall.

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterKind};
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::smoke::{Method, Quantity, Side, SmokeFrame};
use flotsam_sim::{Frame, Scene};
use glam::{IVec3, Quat, Vec3, vec3};

use crate::rig::*;

/// The share of what was emitted that the ledger cannot account for.
pub fn lost(smoke: &SmokeFrame, quantity: Quantity) -> f32 {
    let ledger = smoke.ledger(quantity).unwrap();
    (1.0 - (ledger.drained + ledger.escaped + smoke.total(quantity)) / ledger.emitted) as f32
}

/// The most smoke in the cells whose centres are above a plate.
pub fn most_above(smoke: &SmokeFrame, plate: Pose) -> f32 {
    let cells = smoke.cells();
    let spacing = smoke.bounds().size() / cells.as_vec3();
    let cell = |at: i32| IVec3::new(at % cells.x, at / cells.x % cells.y, at / cells.x / cells.y);
    let height =
        |cell: &IVec3| plate.inverse().apply(smoke.bounds().min + (cell.as_vec3() + 0.5) * spacing).y;
    let above = (0..cells.element_product()).map(cell).filter(|cell| height(cell) > 0.1 * spacing.x);
    above.map(|cell| smoke.in_cell(Quantity::Smoke, cell)).fold(0.0, f32::max)
}

/// A plate that is far thinner than a cell and far wider than a tank.
pub fn plate(position: Vec3, rotation: Quat, motion: Motion) -> Body {
    let mut plate = body(cuboid(vec3(4.0, 0.001, 4.0)), position, 1000.0);
    plate.pose.rotation = rotation;
    plate.motion = motion;
    plate
}

fn puff(method: Method) -> Scene {
    let mut scene = air(vec3(0.8, 1.0, 0.8), 0.05, method);
    gas(&mut scene).fills.push(Emitter::new(ball(0.15), Pose::at(vec3(0.42, 0.2, 0.41)), Vec3::ZERO));
    gas(&mut scene).materials[0].heat = 100.0;
    scene
}

fn assert_keeps(frames: &[Frame], quantity: Quantity, tolerance: f32) {
    for frame in frames {
        let kept = smoke_of(frame).total(quantity) / smoke_of(&frames[0]).total(quantity);
        assert_near("the share that is kept", kept as f32, 1.0, tolerance);
    }
}

#[test]
fn a_puff_in_a_closed_box_keeps_its_smoke_and_heat_within_their_range() {
    each(SMOKE_METHODS, |method| {
        let frames = run(&puff(method), 3.0);
        assert_keeps(&frames, Quantity::Smoke, 1e-3);
        assert_keeps(&frames, Quantity::Heat, 1e-3);
        for [least, most] in frames.iter().map(|frame| smoke_of(frame).range(Quantity::Smoke)) {
            assert!(least > -1e-3 && most < 1.01, "{least} {most}");
        }
        assert!(smoke_of(last(&frames)).centre_and_spread().unwrap()[0].y > 0.6);
    });
}

#[test]
fn burnt_fuel_becomes_just_its_heat_and_soot() {
    let mut scene = puff(Method::Reflection);
    gas(&mut scene).materials[0].heat = 600.0;
    gas(&mut scene).materials[0].fuel = 1.0;
    let fire = gas(&mut scene).fire;
    let frames = run(&scene, 0.6);
    let gain =
        |quantity| (smoke_of(last(&frames)).total(quantity) - smoke_of(&frames[0]).total(quantity)) as f32;
    let burnt = -gain(Quantity::Fuel);
    assert!(f64::from(burnt) > 0.5 * smoke_of(&frames[0]).total(Quantity::Fuel));
    assert_near("heat", gain(Quantity::Heat) / burnt, fire.heat, 2e-3 * fire.heat);
    assert_near("soot", gain(Quantity::Smoke) / burnt, fire.soot, 5e-3 * fire.soot);
}

#[test]
fn the_ledger_counts_what_is_emitted_drained_and_let_out() {
    let mut scene = puff(Method::Reflection);
    let settings = gas(&mut scene);
    settings.sides[1][1] = Side::Open;
    settings.cooling = 0.3;
    settings.inflows.push(Emitter::new(ball(0.1), Pose::at(vec3(0.3, 0.15, 0.4)), Vec3::Y));
    settings
        .inflows
        .push(Emitter { kind: EmitterKind::Drain, ..block(vec3(0.4, 0.6, 0.3), vec3(0.6, 0.7, 0.5)) });
    let end = run(&scene, 2.0).pop().unwrap();
    for quantity in [Quantity::Smoke, Quantity::Heat] {
        let ledger = smoke_of(&end).ledger(quantity).unwrap();
        assert!(ledger.drained.min(ledger.escaped) > 0.05 * ledger.emitted, "{ledger:?}");
        assert_near("lost", lost(smoke_of(&end), quantity), 0.0, 1e-3);
    }
}

#[test]
fn a_nozzle_gives_its_flow_however_the_gas_around_it_moves() {
    for (flow, heat) in [(0.0, 300.0), (0.002, 300.0), (0.03, 0.0)] {
        let mut scene = air(Vec3::ONE, 0.05, Method::Reflection);
        let settings = gas(&mut scene);
        settings.sides[1][1] = Side::Open;
        settings.materials[0].heat = heat;
        let mouth = block(vec3(0.42, 0.2, 0.42), vec3(0.58, 0.3, 0.58));
        settings.inflows.push(Emitter { kind: EmitterKind::Nozzle, flow, ..mouth });
        let end = run(&scene, 1.0).pop().unwrap();
        let given =
            smoke_of(&end).total(Quantity::Smoke) + smoke_of(&end).ledger(Quantity::Smoke).unwrap().escaped;
        assert_near("smoke", given as f32, flow, 0.002 * flow + 1e-9);
        assert!(smoke_of(&end).range(Quantity::Smoke)[1] < 1.01);
    }
}

/// The tank is open only at the top, so all that an inflow adds leaves there.
#[test]
fn an_inflow_of_any_thickness_gives_its_area_times_its_velocity() {
    const CELL: f32 = 0.05;
    const SPEED: f32 = 0.8;
    let tilted = Quat::from_scaled_axis(vec3(0.4, 0.2, -0.5));
    let sizes = [
        vec3(0.3, 0.002, 0.25),
        vec3(0.3, 0.03, 0.25),
        vec3(0.01, 0.1, 0.3),
        Vec3::splat(0.02),
        Vec3::splat(0.17),
    ];
    let places = [(0.0, Quat::IDENTITY), (0.21, Quat::IDENTITY), (0.225, Quat::IDENTITY), (0.3, tilted)];
    each(sizes, |size| {
        let sunk = [0.0, 0.005].map(|proud| (proud - 0.5 * size.y, Quat::IDENTITY));
        for (height, rotation) in places.into_iter().chain(sunk) {
            let mut scene = air(Vec3::splat(0.8), CELL, Method::Reflection);
            gas(&mut scene).sides[1][1] = Side::Open;
            let pose = Pose { position: vec3(0.41, height, 0.38), rotation };
            gas(&mut scene).inflows.push(Emitter::new(cuboid(size), pose, SPEED * Vec3::Y));
            let end = run(&scene, 0.6).pop().unwrap();
            let end = smoke_of(&end);
            let across = |at: i32| (vec3((at % 16) as f32, 0.0, (at / 16) as f32) + 0.5) * CELL;
            let flow: f32 =
                (0..256).map(|at| end.at(Quantity::Velocity(1), across(at).with_y(0.7)) * CELL * CELL).sum();
            let right = SPEED * size.x * size.z;
            assert_near("flow", flow / right, 1.0, 0.03);
        }
    });
}

#[test]
fn tracers_stay_on_their_side_of_a_sheet_that_is_still_or_turns() {
    for spin in [0.0, 2.0] {
        let mut scene = puff(Method::Reflection);
        gas(&mut scene).tracers = 3000;
        gas(&mut scene).tracer_life = 1e6;
        let turn = |time: f32| Quat::from_rotation_z(0.3 + spin * time);
        scene.bodies.push(plate(vec3(0.4, 0.5, 0.4), turn(0.0), Motion::Keyframed));
        let frames = steered(&scene, 2.0, |time, drive| drive.poses[0].rotation = turn(time));
        let highest = |frame: &Frame| {
            let inward = frame.bodies[0].pose.inverse();
            smoke_of(frame).tracers().iter().map(|&tracer| inward.apply(tracer).y).fold(f32::MIN, f32::max)
        };
        let highest = frames.iter().map(highest).fold(f32::MIN, f32::max);
        assert!((-0.02..0.0).contains(&highest), "{highest}");
    }
}

#[test]
fn an_inflow_that_is_smaller_than_a_cell_gives_smoke() {
    let mut scene = air(Vec3::ONE, 0.1, Method::Reflection);
    gas(&mut scene).inflows.push(Emitter::new(ball(0.03), Pose::at(Vec3::splat(0.5)), Vec3::ZERO));
    assert!(smoke_of(last(&run(&scene, 0.4))).range(Quantity::Smoke)[1] > 0.9);
}

#[test]
fn no_smoke_passes_a_sheet_at_any_angle_and_it_reaches_the_sheet() {
    each(SMOKE_METHODS, |method| {
        for tilt in [vec3(0.0, 0.0, 0.26), vec3(0.3, 0.0, -0.5)] {
            let mut scene = puff(method);
            scene.bodies.push(plate(vec3(0.4, 0.62, 0.4), Quat::from_scaled_axis(tilt), Motion::Static));
            let pose = scene.bodies[0].pose;
            let frames = run(&scene, 1.6);
            assert_keeps(&frames, Quantity::Smoke, 1e-3);
            let end = smoke_of(last(&frames));
            assert_eq!(most_above(end, pose), 0.0);
            assert!(most_above(end, Pose { position: pose.position - 0.03 * Vec3::Y, ..pose }) > 0.02);
        }
    });
}

#[test]
fn a_sheet_that_turns_keeps_the_smoke_on_its_side() {
    let mut scene = puff(Method::Reflection);
    scene.bodies.push(plate(vec3(0.4, 0.5, 0.4), Quat::IDENTITY, Motion::Keyframed));
    let frames =
        steered(&scene, 2.0, |time, drive| drive.poses[0].rotation = Quat::from_rotation_z(2.0 * time));
    assert_keeps(&frames, Quantity::Smoke, 2e-3);
    for frame in &frames {
        assert_eq!(most_above(smoke_of(frame), frame.bodies[0].pose), 0.0);
    }
}

#[test]
fn a_body_leaves_no_clear_wake_in_even_smoke() {
    let mut scene = air(vec3(1.6, 0.8, 0.8), 0.05, Method::Reflection);
    gas(&mut scene).fills.push(block(Vec3::splat(-1.0), Vec3::splat(3.0)));
    scene.bodies.push(body(ball(0.17), vec3(0.3, 0.4, 0.4), 1000.0));
    scene.bodies[0].motion = Motion::Keyframed;
    let frames = steered(&scene, 1.0, |time, drive| drive.poses[0].position.x += time);
    assert_keeps(&frames, Quantity::Smoke, 1e-3);
    for x in [0.3, 0.6, 0.9, 1.05] {
        assert_near("smoke", smoke_of(last(&frames)).at(Quantity::Smoke, vec3(x, 0.4, 0.4)), 1.0, 0.02);
    }
}

#[test]
fn a_box_that_lands_on_a_puff_destroys_none_of_it() {
    let mut scene = air(Vec3::ONE, 0.05, Method::Reflection);
    gas(&mut scene).fills.push(Emitter::new(ball(0.12), Pose::at(vec3(0.5, 0.15, 0.5)), Vec3::ZERO));
    scene.bodies.push(body(cuboid(vec3(0.5, 0.2, 0.5)), vec3(0.5, 0.7, 0.5), 7800.0));
    let frames = run(&scene, 0.8);
    assert_near("height", last(&frames).bodies[0].centre.y, 0.1, 0.005);
    assert_keeps(&[frames[0].clone(), last(&frames).clone()], Quantity::Smoke, 1e-3);
}

#[test]
fn a_narrow_inflow_follows_its_profile_and_a_small_nozzle_lights() {
    let mut scene = air(Vec3::ONE, 0.05, Method::Reflection);
    gas(&mut scene).sides[1][1] = Side::Open;
    let slot = block(vec3(0.49, 0.3, 0.4), vec3(0.51, 0.4, 0.6));
    let parabola = std::sync::Arc::new(|point: Vec3| 1.0 - 1e4 * (point.x - 0.5).powi(2));
    gas(&mut scene).inflows.push(Emitter { velocity: Vec3::Y, profile: Some(parabola), ..slot.clone() });
    let end = run(&scene, 0.4).pop().unwrap();
    assert!((0.1..1.0).contains(&smoke_of(&end).at(Quantity::Velocity(1), vec3(0.5, 0.35, 0.5))));

    gas(&mut scene).inflows = vec![Emitter { kind: EmitterKind::Nozzle, flow: 5e-4, ..slot }];
    gas(&mut scene).materials[0].fuel = 1.0;
    gas(&mut scene).materials[0].heat = 1.5 * gas(&mut scene).fire.ignition;
    let ledger = smoke_of(last(&run(&scene, 1.0))).ledger(Quantity::Fuel).unwrap();
    assert!(ledger.drained > 0.1 * ledger.emitted, "{ledger:?}");
}

/// A piston of 0.16 m² whose underside is 0.6 m up a tank of smoke that is open at the top.
pub fn piston(thickness: f32, mass: f32) -> Scene {
    let mut scene = air(vec3(0.4, 1.0, 0.4), 0.04, Method::Reflection);
    gas(&mut scene).sides[1][1] = Side::Open;
    gas(&mut scene).fills.push(block(Vec3::splat(-1.0), vec3(1.0, 0.6, 1.0)));
    let size = vec3(0.4, thickness, 0.4);
    scene.bodies.push(body(
        cuboid(size),
        vec3(0.2, 0.6 + 0.5 * thickness, 0.2),
        mass / size.element_product(),
    ));
    scene.bodies[0].friction = 0.0;
    scene
}

/// It swings about the height where `(P₀ + m g / A) V^γ` is as it began.
#[test]
fn a_piston_rests_on_the_gas_that_it_traps() {
    for (thickness, mass) in [(0.12, 1.0), (0.12, 300.0), (0.005, 300.0)] {
        let frames = run(&piston(thickness, mass), 4.0);
        let load = mass * G / 0.16;
        let height = mean(frames[50..].iter().map(|frame| frame.bodies[0].centre.y)) - 0.5 * thickness;
        assert_near("height", height, 0.6 * (1.0 + load / 101_325.0).powf(-1.0 / 1.4), 0.006);
        let pressure =
            mean(frames[50..].iter().map(|frame| smoke_of(frame).at(Quantity::Pressure, Vec3::splat(0.2))));
        assert_near("pressure", pressure, load, 0.05 * load);
        assert_keeps(&frames, Quantity::Smoke, 2e-3);
    }
}

#[test]
fn a_cup_that_is_upside_down_lands_on_the_floor() {
    let mut scene = air(Vec3::splat(0.8), 0.04, Method::Reflection);
    scene.bodies.push(body(cup(0.3), vec3(0.4, 0.4, 0.4), 1000.0));
    scene.bodies[0].pose.rotation = Quat::from_rotation_x(std::f32::consts::PI);
    assert_near("height", last(&run(&scene, 1.2)).bodies[0].pose.position.y, 0.3, 0.005);
}

#[test]
fn a_wind_tunnel_blows_at_its_inflows_speed_either_way() {
    each(SMOKE_METHODS, |method| {
        for (mouth, speed) in [(0.0, 1.0), (0.09, 3.0), (1.0, -5.0), (0.23, 2.0), (0.8, -0.5)] {
            let mut scene = air(vec3(1.0, 0.4, 0.04), 0.04, method);
            let settings = gas(&mut scene);
            settings.sides[0] = [Side::Open; 2];
            settings.inflows.push(block(vec3(mouth - 0.07, -1.0, -1.0), vec3(mouth + 0.07, 1.0, 1.0)));
            settings.inflows[0].velocity.x = speed;
            let end = run(&scene, 1.0).pop().unwrap();
            let found = smoke_of(&end).at(Quantity::Velocity(0), vec3(0.5, 0.2, 0.02));
            assert_near("speed", found / speed, 1.0, 0.02);
            assert_near("top speed", smoke_of(&end).range(Quantity::Speed)[1] / speed.abs(), 1.0, 0.05);
        }
    });
}
