//! The impulse liquid, and the liquid that has no particles.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterKind, Transfer};
use flotsam_sim::{Frame, Scene};
use glam::{Vec3, vec3};

use crate::rig::*;

pub const UNUSUAL: [Transfer; 2] = [Transfer::Impulse { flip: 0.97, blend: 0.8 }, Transfer::LevelSet];

fn pool_by(transfer: Transfer, tank: Vec3, filled: Vec3, cell: f32) -> Scene {
    let mut scene = pool(tank, filled, cell);
    liquid(&mut scene).transfer = transfer;
    scene
}

fn centre(frame: &Frame) -> Vec3 {
    water(frame).centre().unwrap()
}

#[test]
fn still_water_stays_still_and_a_blob_falls_at_g() {
    each(UNUSUAL, |transfer| {
        let scene = pool_by(transfer, vec3(1.0, 1.0, 0.5), vec3(1.0, 0.4, 0.5), 0.047);
        let end = run(&scene, 1.6).pop().unwrap();
        assert_near("mean speed", mean(water(&end).velocities().map(Vec3::length)), 0.0, 0.01);
        assert_near("volume", volume(&scene, &end), 0.2, 0.003);

        let mut scene = pool_by(transfer, vec3(2.0, 4.0, 1.0), Vec3::ZERO, 0.05);
        liquid(&mut scene).fills.push(Emitter::new(ball(0.2), Pose::at(vec3(0.5, 3.5, 0.5)), Vec3::X));
        let end = run(&scene, 0.6).pop().unwrap();
        assert_near("flight", centre(&end).distance(vec3(1.1, 3.5 - 0.18 * G, 0.5)), 0.0, 0.02);
    });
}

#[test]
fn sloshing_has_the_period_of_linear_theory_and_dies_slowly() {
    each(UNUSUAL, |transfer| {
        let scene = pool_by(transfer, vec3(1.0, 0.7, 0.02), vec3(1.0, 0.4, 0.02), 0.02);
        let frames = steered(&scene, 4.4, |time, drive| drive.gravity.x = if time < 0.4 { 0.5 } else { 0.0 });
        let sway: Vec<f32> = frames[10..].iter().map(|frame| centre(frame).x - 0.5).collect();
        let expected = TAU / (G * PI * (0.4 * PI).tanh()).sqrt();
        assert_near("period", 0.04 * period_of(&sway), expected, 0.03 * expected);
        let height = |part: &[f32]| part.iter().fold(0.0f32, |top, sway| top.max(sway.abs()));
        assert_near("amplitude left", height(&sway[sway.len() - 30..]) / height(&sway[..30]), 0.85, 0.2);
    });
}

#[test]
fn a_dam_break_keeps_its_volume_and_gains_no_energy() {
    each(UNUSUAL, |transfer| {
        let scene = pool_by(transfer, vec3(2.0, 1.5, 0.5), vec3(0.5, 1.0, 0.5), 0.05);
        let energy = |frame| {
            mean(water(frame).velocities().map(|velocity| 0.5 * velocity.length_squared()))
                + G * centre(frame).y
        };
        let frames = run(&scene, 1.2);
        for frame in frames.iter().step_by(5) {
            assert_near("volume", volume(&scene, frame), 0.25, 0.01);
            assert!(
                energy(frame) <= 1.01 * energy(&frames[0]),
                "{} from {}",
                energy(frame),
                energy(&frames[0])
            );
        }
    });
}

#[test]
fn a_box_floats_by_archimedes() {
    each(UNUSUAL, |transfer| {
        let mut scene = pool_by(transfer, vec3(1.0, 0.8, 1.0), vec3(1.0, 0.4, 1.0), 0.0625);
        scene.bodies.push(body(cuboid(vec3(0.4, 0.2, 0.4)), vec3(0.5, 0.52, 0.5), 500.0));
        let frames = run(&scene, 4.0);
        assert_near("height", mean(frames[50..].iter().map(|frame| frame.bodies[0].centre.y)), 0.416, 0.008);
    });
}

#[test]
fn a_flat_drop_swings_at_rayleighs_frequency_whether_it_flies_or_not() {
    each(UNUSUAL, |transfer| {
        let radius = 0.004f32;
        let tension = 0.072;
        let period = TAU * (1000.0 * radius.powi(3) / (6.0 * tension)).sqrt();
        for speed in [0.0, 0.2] {
            let mut scene = pool_by(transfer, vec3(0.06, 0.016, radius / 10.0), Vec3::ZERO, radius / 10.0);
            let shape = Arc::new(ball(radius).scaled(vec3(1.1, 1.0 / 1.1, 1.0)));
            liquid(&mut scene).fills.push(Emitter::new(
                shape,
                Pose::at(vec3(0.008, 0.008, 0.0)),
                speed * Vec3::X,
            ));
            liquid(&mut scene).surface_tension = tension;
            let spread = |frame: &Frame| {
                let middle = centre(frame);
                mean(water(frame).positions().map(|at| (at - middle).powf(2.0).dot(vec3(1.0, -1.0, 0.0))))
            };
            let spreads: Vec<f32> =
                film(&scene, Vec3::ZERO, f64::from(period) / 20.0, 40).iter().map(spread).collect();
            assert_near("period", period_of(&spreads) / 20.0, 1.0, 0.1);
        }
    });
}

#[test]
fn what_flows_in_and_drains_away_is_accounted_for() {
    each(UNUSUAL, |transfer| {
        let mut scene = pool_by(transfer, Vec3::ONE, vec3(1.0, 0.3, 1.0), 0.05);
        let mut drain = Emitter::new(ball(0.1), Pose::at(vec3(0.8, 0.0, 0.8)), Vec3::ZERO);
        drain.kind = EmitterKind::Drain;
        liquid(&mut scene).inflows =
            vec![Emitter::new(ball(0.12), Pose::at(vec3(0.3, 0.7, 0.3)), -2.0 * Vec3::Y), drain];
        let end = run(&scene, 1.0).pop().unwrap();
        let ledger = end.ledger(FLUID).unwrap();
        assert_near("poured", ledger.emitted as f32 - 0.3, PI * 0.0144 * 2.0 * 1.0, 0.025);
        assert!(ledger.drained > 0.02, "{ledger:?}");
        assert_near("volume", volume(&scene, &end), (ledger.emitted - ledger.drained) as f32, 0.01);
    });
}
