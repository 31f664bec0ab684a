//! Nozzles, drains, open sides and forces.

use std::sync::Arc;

use flotsam_sim::geometry::{Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind};
use flotsam_sim::{Effect, Force, ForceState, Frame, Mask, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

fn tap(kind: EmitterKind, shape: Arc<Shape>, position: Vec3, flow: f32) -> Emitter {
    let mut emitter = Emitter::new(
        shape,
        Pose { position, rotation: Quat::from_rotation_x(std::f32::consts::PI) },
        Vec3::ZERO,
    );
    emitter.kind = kind;
    emitter.flow = flow;
    emitter
}

fn nozzle(radius: f32, position: Vec3, flow: f32) -> Emitter {
    tap(
        EmitterKind::Nozzle,
        Arc::new(Shape::primitive(Primitive::Cylinder { radius, height: radius })),
        position,
        flow,
    )
}

#[test]
fn metered_inflows_deliver_their_litres() {
    let middle = vec3(0.2, 0.5, 0.2);
    for inflow in [
        nozzle(0.05, middle, 0.012),
        nozzle(0.03, middle, 0.012),
        tap(EmitterKind::Surface(0.5), ball(0.08), middle, 0.012),
    ] {
        let mut scene = pool(vec3(0.4, 0.8, 0.4), Vec3::ZERO, 0.02);
        liquid(&mut scene).inflows.push(inflow);
        let frames = steered(&scene, 4.0, |time, drive| drive.fluids[0].emitters[0].open = time < 1.999);
        assert_near("ledger", last(&frames).ledger(FLUID).unwrap().emitted as f32, 0.024, 1e-4);
        assert_near("volume", volume(&scene, last(&frames)), 0.024, 0.02 * 0.024);
        let flow =
            mean(frames[20..45].iter().map(|frame| water(frame).flow(0.7 * middle, Vec3::NEG_Y, 1.0) as f32));
        assert_near("flow", flow, 0.012, 0.001);
    }
}

#[test]
fn a_moving_nozzle_leaves_no_gaps_and_hands_on_its_velocity() {
    for inherit in [0.0, 1.0] {
        let mut scene = pool(vec3(3.0, 3.0, 1.0), Vec3::ZERO, 0.02);
        liquid(&mut scene).inflows.push(nozzle(0.04, vec3(0.5, 2.5, 0.5), 0.005));
        liquid(&mut scene).inflows[0].inherit = inherit;
        let frames = steered(&scene, 0.4, |time, drive| {
            drive.fluids[0].emitters[0].pose.position.x = 0.5 + 3.0 * time
        });
        let water = water(last(&frames));
        assert_near("speed", mean(water.velocities().map(|velocity| velocity.x)), 3.0 * inherit, 0.1);
        let mut heights: Vec<f32> = water.positions().map(|position| position.y).collect();
        heights.sort_by(f32::total_cmp);
        assert!(heights.windows(2).all(|pair| pair[1] - pair[0] < 0.02));
    }
}

#[test]
fn the_ledger_accounts_for_drains_and_open_sides() {
    let mut scene = pool(vec3(1.0, 0.6, 0.4), vec3(1.0, 0.4, 0.4), 0.025);
    liquid(&mut scene).open_sides[0][1] = true;
    liquid(&mut scene).sea_level = 0.2;
    let level = |scene: &Scene| {
        let frame = run(scene, 6.0).pop().unwrap();
        let ledger = frame.ledger(FLUID).unwrap();
        let held = water(&frame).count() as f64 * water(&frame).particle_volume();
        assert_near("balance", (ledger.emitted - ledger.drained - ledger.escaped) as f32, held as f32, 1e-7);
        (held as f32 / 0.4, ledger)
    };
    let (height, ledger) = level(&scene);
    assert_near("level", height, 0.2, 0.025);
    assert_eq!(ledger.drained, 0.0);
    liquid(&mut scene).inflows.push(tap(
        EmitterKind::Drain,
        cuboid(vec3(0.2, 0.05, 0.2)),
        vec3(0.2, 0.0, 0.2),
        0.0,
    ));
    let (height, ledger) = level(&scene);
    assert!(height < 0.06 && ledger.drained > 0.06 && ledger.escaped > 0.005, "{height} {ledger:?}");
}

fn force(effect: Effect, strength: f32, vector: Vec3) -> Force {
    let state =
        ForceState { strength, vector, centre: vec3(1.0, 1.0, 0.5), radius: 0.5, ..ForceState::default() };
    Force::new(effect, state)
}

/// A weightless blob and a ball, each half a metre along X from the centre of a force, after 0.1 s.
fn pushed(force: Force, velocity: Vec3) -> [Vec3; 2] {
    let mut scene = pool(vec3(2.0, 2.0, 1.0), Vec3::ZERO, 0.025);
    liquid(&mut scene).fills.push(Emitter::new(ball(0.08), Pose::at(vec3(1.5, 1.0, 0.5)), velocity));
    scene.bodies.push(body(ball(0.08), vec3(0.5, 1.0, 0.5), 100.0));
    scene.bodies[0].velocity = velocity;
    scene.forces = vec![force];
    let frame: Frame = film(&scene, Vec3::ZERO, 0.002, 50).pop().unwrap();
    [water(&frame).velocities().sum::<Vec3>() / water(&frame).count() as f32, frame.bodies[0].velocity]
}

#[test]
fn forces_act_on_liquid_and_bodies_within_their_masks() {
    let check = |what: &str, found: [Vec3; 2], expected: [Vec3; 2]| {
        (0..2).for_each(|at| assert_near(what, found[at].distance(expected[at]), 0.0, 0.01));
    };
    check(
        "attractor",
        pushed(force(Effect::Attractor, 2.0, Vec3::ZERO), Vec3::ZERO),
        [-0.2 * Vec3::X, 0.2 * Vec3::X],
    );
    check("vortex", pushed(force(Effect::Vortex, 2.0, Vec3::Z), Vec3::ZERO), [0.2 * Vec3::Y, -0.2 * Vec3::Y]);
    let mut drag = force(Effect::Drag, 5.0, Vec3::ZERO);
    let slowed = Vec3::Y * (-0.5f32).exp();
    check("drag", pushed(drag.clone(), Vec3::Y), [slowed; 2]);
    drag.mask = Some(Mask::new(ball(0.4), 0.01, false));
    drag.start.mask_pose = Pose::at(vec3(1.5, 1.0, 0.5));
    check("masked", pushed(drag.clone(), Vec3::Y), [slowed, Vec3::Y]);
    drag.mask = Some(Mask::new(ball(0.4), 0.01, true));
    check("inverted", pushed(drag, Vec3::Y), [Vec3::Y, slowed]);

    // A ball's drag is ½ ρ A v², with a coefficient of 1.
    let [blob, ball] = pushed(force(Effect::Wind, 1.0, 10.0 * Vec3::Y), Vec3::ZERO);
    assert_near("wind", ball.y, 10.0 - 1.0 / (0.1 + 0.1 * 0.6 * 0.75 / (100.0 * 0.08)), 0.02);
    assert!(blob.y > 1e-3 && blob.y < 0.2 * ball.y, "{blob}");
    let [blob, ball] =
        pushed(force(Effect::Turbulence { period: 1.0, seed: 0 }, 10.0, Vec3::ZERO), Vec3::ZERO);
    assert!([blob, ball].iter().all(|velocity| (0.1..2.0).contains(&velocity.length())), "{blob} {ball}");
}
