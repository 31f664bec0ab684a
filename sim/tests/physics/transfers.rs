//! The impulse liquid, and the liquid that has no particles.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterKind, Material, Transfer};
use flotsam_sim::{Frame, Scene};
use glam::{Vec3, vec3};

use crate::rig::*;

pub const IMPULSE: Transfer = Transfer::Impulse { flip: 0.97, blend: 0.0 };
/// It keeps most of its impulse's gradient part from step to step.
const LASTING_IMPULSE: Transfer = Transfer::Impulse { flip: 0.97, blend: 0.8 };
pub const UNUSUAL: [Transfer; 3] = [IMPULSE, LASTING_IMPULSE, Transfer::LevelSet];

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

/// A flat liquid with no viscosity keeps its energy, however its whirls break up and merge.
#[test]
fn an_impulse_liquid_keeps_most_of_a_whirls_energy_and_far_more_than_flip() {
    each([6.0, 25.0], |spin| {
        let energy_kept = |transfer: Option<Transfer>| {
            let tank = vec3(0.64, 0.64, 0.01);
            let mut scene = pool(tank, tank, 0.01);
            let liquid = liquid(&mut scene);
            liquid.transfer = transfer.unwrap_or(liquid.transfer);
            let still = Emitter::new(ball(0.1), Pose::at(vec3(0.32, 0.25, 0.005)), Vec3::ZERO);
            liquid.fills.insert(0, Emitter { spin: spin * Vec3::Z, ..still });
            let energy = |frame| mean(water(frame).velocities().map(Vec3::length_squared));
            let frames = film(&scene, Vec3::ZERO, 0.04, 50);
            energy(last(&frames)) / energy(&frames[0])
        };
        let [flip, impulse] = [None, Some(IMPULSE)].map(energy_kept);
        assert!((0.5..1.0).contains(&impulse) && impulse > 1.4 * flip, "{impulse} beside {flip}");
    });
}

#[test]
fn an_impulse_drop_keeps_its_shape_however_far_it_flies() {
    let mut scene = pool_by(LASTING_IMPULSE, vec3(60.0, 4.0, 0.025), Vec3::ZERO, 0.025);
    liquid(&mut scene).fills.push(Emitter::new(ball(0.15), Pose::at(vec3(2.0, 2.0, 0.0125)), 20.0 * Vec3::X));
    let end = film(&scene, Vec3::ZERO, 0.04, 60).pop().unwrap();
    assert_near("top speed", water(&end).top_speed(), 20.0, 0.1);
    let middle = centre(&end);
    let reach = water(&end).positions().map(|at| at.distance(middle)).fold(0.0, f32::max);
    assert_near("radius", reach, 0.15, 0.025);
}

/// An impulse liquid 0.5 m deep, with three times the density between the corners of a box.
fn with_heavy_part(low: Vec3, high: Vec3) -> Scene {
    let mut scene = pool_by(LASTING_IMPULSE, vec3(0.6, 1.0, 0.02), vec3(0.6, 0.5, 0.02), 0.02);
    let liquid = liquid(&mut scene);
    liquid.materials.push(Material { density: Some(3000.0), ..Material::default() });
    liquid.fills.insert(0, Emitter { source: 1, ..block(low, high) });
    scene
}

#[test]
fn two_densities_of_an_impulse_liquid_gain_no_energy_and_rest_in_layers() {
    let energy = |frame: &Frame| {
        let liquid = water(frame);
        let particles = liquid.positions().zip(liquid.velocities()).zip(liquid.sources());
        mean(particles.map(|((at, velocity), &source)| {
            [1.0, 3.0][usize::from(source)] * (G * at.y + 0.5 * velocity.length_squared())
        }))
    };
    let frames = run(&with_heavy_part(Vec3::ZERO, vec3(0.3, 0.5, 0.02)), 1.2);
    let most = frames.iter().map(energy).fold(0.0, f32::max);
    assert!(most < 1.01 * energy(&frames[0]), "{most} from {}", energy(&frames[0]));

    let frames = run(&with_heavy_part(Vec3::ZERO, vec3(0.6, 0.25, 0.02)), 20.0);
    assert_near("top speed", water(last(&frames)).top_speed(), 0.0, 0.02);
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
