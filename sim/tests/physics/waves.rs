//! Open water: its waves, its ripples, and bodies on it.

use std::f32::consts::TAU;
use std::sync::Arc;

use flotsam_sim::geometry::Pose;
use flotsam_sim::rigid::Motion;
use flotsam_sim::waves::{Fourier, Gerstner, Noise, OpenWater, Ripples, Sea, Spectrum, WaveFrame, Waves};
use flotsam_sim::{Coupling, Frame, Scene};
use glam::{Quat, Vec2, Vec3, vec2, vec3};

use crate::rig::*;

fn water(depth: f32, waves: &[Waves]) -> OpenWater {
    OpenWater { depth, waves: waves.to_vec(), ..OpenWater::default() }
}

fn one_wave(height: f32, wavelength: f32) -> Waves {
    let wave = Gerstner { height, wavelength, count: 1, ..Gerstner::default() };
    Waves::Gerstner(wave)
}

/// Calm, with a square patch of undamped ripples.
pub fn pond(side: f32, cell: f32, speed: f32) -> Scene {
    let mut scene = Scene::default();
    let mut ripples = Ripples::new(Vec2::splat(side), cell);
    let mut water = OpenWater::default();
    ripples.speed = Some(speed);
    ripples.damping = 0.0;
    water.ripples = Some(ripples);
    scene.fluids = vec![Arc::new(water)];
    scene
}

pub fn ripples(scene: &mut Scene) -> &mut Ripples {
    scene.fluid_mut::<OpenWater>().unwrap().ripples.as_mut().unwrap()
}

fn surface(frame: &Frame) -> &WaveFrame {
    frame.waves(FLUID).unwrap()
}

fn four_rms(sea: &Sea, time: f64) -> f32 {
    let swell = sea.at(time, &mut Fourier).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    4.0 * mean(
        (0..20_000).map(|_| swell.elevation(5.3 * sea.extent() * vec2(random.f32(), random.f32())).powi(2)),
    )
    .sqrt()
}

#[test]
fn every_kind_of_wave_has_its_stated_height_and_they_add_by_energy() {
    let mut spectrum = Spectrum::default();
    let mut noise = Noise::default();
    spectrum.height = Some(1.2);
    noise.height = 0.5;
    noise.wavelength = 20.0;
    let kinds = [Waves::Spectrum(spectrum), Waves::Noise(noise), one_wave(0.9 / 2f32.sqrt(), 30.0)];
    for (waves, height) in
        [(&kinds[..1], 1.2), (&kinds[1..2], 0.5), (&kinds[2..], 0.9), (&kinds[..], 2.5f32.sqrt())]
    {
        let sea = Sea::new(water(100.0, waves)).unwrap();
        [0.0, 1e4]
            .into_iter()
            .for_each(|time| assert_near("height", four_rms(&sea, time) / height, 1.0, 0.05));
    }
}

#[test]
fn a_full_grown_sea_is_about_as_high_as_pierson_and_moskowitz_found() {
    let spectrum = Spectrum { wind: 15.0, fetch: 1e7, ..Spectrum::default() };
    // Theirs is 0.24 wind² / gravity. JONSWAP's sharper peak adds a quarter to it.
    let height = Sea::new(water(1e4, &[Waves::Spectrum(spectrum)])).unwrap().significant_height();
    assert_near("height", height * G / 225.0, 0.3, 0.04);
}

#[test]
fn single_modes_obey_the_dispersion_relation() {
    let spectrum = Spectrum { size: Some(100.0), resolution: 64, cascades: 1, ..Spectrum::default() };
    for depth in [0.5, 4.0, 500.0] {
        let exact = |wavenumber: f32| (G * wavenumber * (wavenumber * depth).tanh()).sqrt();
        let sea = Sea::new(water(depth, &[Waves::Spectrum(spectrum)])).unwrap();
        let tiles = [7.0, 7.3].map(|time| sea.at(time, &mut Fourier).unwrap().tiles.remove(0));
        for turns in [vec2(7.0, 0.0), vec2(12.0, 1.0), vec2(20.0, -1.0)] {
            let [early, late] = tiles.each_ref().map(|tile| {
                let phase = |at: usize| -TAU / 64.0 * turns.dot(vec2((at % 64) as f32, (at / 64) as f32));
                tile.samples
                    .iter()
                    .enumerate()
                    .map(|(at, sample)| sample.y * Vec2::from_angle(phase(at)))
                    .sum::<Vec2>()
            });
            assert_near(
                "ω²",
                (late.angle_to(early) / 0.3 / exact(TAU * turns.length() / 100.0)).powi(2),
                1.0,
                0.01,
            );
        }
        let sea = Sea::new(water(depth, &[one_wave(0.05, 12.0)])).unwrap();
        let heights: Vec<f32> = (0..400)
            .map(|step| sea.at(0.05 * f64::from(step), &mut Fourier).unwrap().elevation(Vec2::ZERO))
            .collect();
        assert_near(
            "Gerstner's ω²",
            (TAU / (0.05 * period_of(&heights)) / exact(TAU / 12.0)).powi(2),
            1.0,
            0.01,
        );
    }
}

/// The frames after a long bar, across `way`, has dipped into the middle of a pond in `dip` seconds.
fn struck(mut scene: Scene, way: Vec2, dip: f32, seconds: f32) -> Vec<Frame> {
    let turn = Quat::from_rotation_y(-way.to_angle());
    let pose = |time: f32| Pose {
        position: Vec3::Y * (0.05 - 0.005 * (1.0 - (0.5 * TAU * (time / dip).min(1.0)).cos())),
        rotation: turn,
    };
    let mut bar = body(cuboid(vec3(0.2, 0.1, 20.0)), Vec3::ZERO, 1000.0);
    bar.motion = Motion::Keyframed;
    bar.pose = pose(0.0);
    scene.bodies.insert(0, bar);
    steered(&scene, seconds, |time, drive| drive.poses[0] = pose(time))
}

/// The mean distance of the square of the height along a line from the middle, and the sum of that square.
fn pulse(frame: &Frame, way: Vec2) -> (f32, f32) {
    let samples = (40..400)
        .map(|step| 0.01 * step as f32)
        .map(|out| surface(frame).ripple(out * way).powi(2) * vec2(out, 1.0));
    let sums: Vec2 = samples.sum();
    (sums.x / sums.y, sums.y)
}

#[test]
fn ripples_travel_at_their_stated_speed_in_any_direction() {
    for (speed, way) in [(0.5, Vec2::X), (0.5, Vec2::ONE.normalize()), (2.5, Vec2::from_angle(0.4))] {
        let frames = struck(pond(7.0, 0.025, speed), way, 0.3 / speed, 2.6 / speed);
        let [early, late] = [1.2, 2.6].map(|out| (25.0 * out / speed).round() as usize);
        let moved = pulse(&frames[late], way).0 - pulse(&frames[early], way).0;
        assert_near("speed", moved / (0.04 * (late - early) as f32) / speed, 1.0, 0.03);
    }
}

#[test]
fn long_ripples_go_by_the_depth_and_die_away_at_the_stated_rate() {
    let [free, damped] = [0.0, 0.4].map(|damping| {
        let mut scene = pond(9.0, 0.025, 1.0);
        ripples(&mut scene).speed = None;
        ripples(&mut scene).damping = damping;
        scene.fluid_mut::<OpenWater>().unwrap().depth = 0.1;
        struck(scene, Vec2::X, 0.3, 2.4)
    });
    let moved = pulse(&free[60], Vec2::X).0 - pulse(&free[35], Vec2::X).0;
    assert_near("speed", moved / (0.1 * G).sqrt(), 1.0, 0.03);
    let crest = |frame: &Frame| {
        (40..400).map(|out| surface(frame).ripple(0.01 * out as f32 * Vec2::X)).fold(0.0, f32::max)
    };
    let [early, late] = [35, 60].map(|frame| crest(&damped[frame]) / crest(&free[frame]));
    assert_near("damping", (early / late).ln(), 0.4, 0.04);
}

#[test]
fn a_wall_thinner_than_a_cell_sends_ripples_back_and_an_edge_soaks_them_up() {
    let open = pond(6.0, 0.03, 1.0);
    let mut wall = body(cuboid(vec3(0.01, 1.0, 20.0)), 2.0 * Vec3::X, 1000.0);
    let mut walled = open.clone();
    wall.motion = Motion::Static;
    walled.bodies.push(wall);
    let frames = struck(walled, Vec2::X, 0.3, 3.2);
    assert_eq!(surface(last(&frames)).ripple(2.3 * Vec2::X), 0.0);
    assert_near("echo", pulse(last(&frames), Vec2::X).1 / pulse(&frames[30], Vec2::X).1, 1.0, 0.15);
    // This pulse is as long as the band that soaks it up is wide, which is the hardest case.
    let frames = struck(open, Vec2::X, 0.3, 5.0);
    assert_near("echo", pulse(last(&frames), Vec2::X).1 / pulse(&frames[30], Vec2::X).1, 0.0, 0.15);
}

#[test]
fn a_step_that_would_be_unstable_is_subdivided_and_rain_adds_no_volume() {
    let mut scene = pond(1.0, 0.01, 30.0);
    ripples(&mut scene).rain = 20.0;
    ripples(&mut scene).reflects = true;
    let frames = film(&scene, DOWN, 0.5, 4);
    let heights = || surface(last(&frames)).heights();
    assert_near("largest", heights().map(f32::abs).fold(0.0, f32::max), 0.005, 0.0049);
    assert_near("mean", mean(heights()), 0.0, 1e-5);
}

#[test]
fn a_box_floats_at_its_archimedes_draft_at_any_size() {
    for (size, density, has_ripples) in [
        (0.02, 500.0, false),
        (1.0, 20.0, true),
        (1.0, 500.0, true),
        (1.0, 900.0, false),
        (30.0, 300.0, false),
    ] {
        let mut scene = pond(3.2, 0.05, 0.6);
        ripples(&mut scene).damping = 0.5;
        scene.fluid_mut::<OpenWater>().unwrap().ripples.take_if(|_| !has_ripples);
        scene.bodies.push(body(cuboid(size * vec3(0.6, 0.2, 0.5)), size * 0.11 * Vec3::Y, density));
        let settled = last(&film(&scene, DOWN, 0.5 * f64::from(size).sqrt(), 30)).bodies[0];
        assert_near("draft", (0.1 - settled.centre.y / size) / (0.2e-3 * density), 1.0, 0.02);
        assert_near("lift", settled.fluid_force.y / (G * density * 0.06 * size.powi(3)), 1.0, 0.02);
    }
}

#[test]
fn an_open_steel_cup_floats_and_a_log_rolls_onto_its_side() {
    let mut scene = Scene::default();
    let mut log = body(cuboid(vec3(0.2, 1.0, 0.2)), 3.0 * Vec3::X, 500.0);
    log.pose.rotation = Quat::from_rotation_z(0.05);
    scene.fluids = vec![Arc::new(OpenWater::default())];
    scene.bodies = vec![body(cup(0.6), Vec3::ZERO, 7800.0), log];
    let [cup, log] = last(&run(&scene, 12.0)).bodies[..] else { panic!() };
    // Five walls of 10 mm. Those that are wet displace their own thickness too.
    assert_near("draft", -cup.pose.position.y, (7.8 * 5.0 * 0.36e-2 - 0.36e-2) / (0.36 + 2.4e-2), 0.015);
    assert_near("tilt", (log.pose.rotation * Vec3::Y).y, 0.0, 0.05);
}

#[test]
fn a_small_float_rides_a_long_wave() {
    let mut scene = Scene::default();
    let sea = Sea::new(water(100.0, &[one_wave(0.6, 25.0)])).unwrap();
    scene.fluids = vec![Arc::new(sea.water().clone())];
    scene.bodies = vec![body(cuboid(vec3(0.4, 0.1, 0.4)), 0.3 * Vec3::Y, 500.0)];
    for frame in &run(&scene, 8.0)[50..] {
        let centre = frame.bodies[0].centre;
        let swell = sea.at(surface(frame).time(), &mut Fourier).unwrap();
        assert_near("freeboard", centre.y - swell.elevation(vec2(centre.x, centre.z)), 0.0, 0.015);
    }
}

#[test]
fn a_body_that_outruns_ripples_leaves_a_wake_behind_and_none_ahead() {
    for coupling in [Coupling::TwoWay, Coupling::FluidMovesBody] {
        let mut scene = pond(6.0, 0.03, 0.5);
        let mut boat = body(ball(0.15), -2.0 * Vec3::X, 500.0);
        boat.velocity = 2.0 * Vec3::X;
        scene.link_mut(FLUID, 0).direction = coupling;
        scene.fluid_mut::<OpenWater>().unwrap().drag = 0.1;
        scene.bodies.push(boat);
        let frames = run(&scene, 1.2);
        let across = |ahead: f32| {
            let x = last(&frames).bodies[0].centre.x + ahead;
            (-50..50)
                .map(|z| surface(last(&frames)).ripple(vec2(x, 0.02 * z as f32)).abs())
                .fold(0.0, f32::max)
        };
        assert_eq!(
            (across(-1.0) > 3e-3, across(0.5) < 1e-5),
            (coupling == Coupling::TwoWay, true),
            "{} {}",
            across(-1.0),
            across(0.5)
        );
    }
}
