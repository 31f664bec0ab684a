//! Walls are as thin as they are: what vessels hold, what gaps pass, and what hulls displace.

use std::sync::Arc;

use flotsam_sim::Frame;
use flotsam_sim::geometry::{Mesh, Pose, Shape};
use flotsam_sim::liquid::Transfer;
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::whitewater::{Moment, Settings, advance};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

const CELL: f32 = 0.04;
const FOIL: f32 = 1e-4;

fn fixed(shape: Arc<Shape>, pose: Pose) -> Body {
    Body { motion: Motion::Static, ..Body::new(shape, pose) }
}

/// An open box of foil, with its floor at the origin.
fn tray(size: Vec3) -> Arc<Shape> {
    Arc::new(Shape::shell(Mesh::clone(cup(1.0).scaled(size).mesh()), FOIL))
}

/// Its centre of mass is near its floor.
fn hull(size: Vec3, pose: Pose, mass: f32) -> Body {
    let shape = tray(size);
    let centre_offset = (0.02 - shape.mass().centre.y as f32) * Vec3::Y;
    Body { density: mass / shape.mass().volume as f32, centre_offset, ..Body::new(shape, pose) }
}

fn turned(position: Vec3, turn: Vec3) -> Pose {
    Pose { position, rotation: Quat::from_scaled_axis(turn) }
}

/// The particles within a [`tray`] that is the first body, by more than a frame rounds their places.
fn count_within(frame: &Frame, size: Vec3) -> usize {
    let inward = frame.bodies[0].pose.inverse();
    let is_within = |at: Vec3| (at - 0.5 * size.y * Vec3::Y).abs().cmplt(0.5 * size - 0.01 * CELL).all();
    water(frame).positions().filter(|&at| is_within(inward.apply(at))).count()
}

fn solids<'a>(bodies: &'a [Body], frame: &Frame) -> Vec<(&'a Shape, Pose)> {
    bodies.iter().zip(&frame.bodies).map(|(body, at)| (&*body.shape, at.pose)).collect()
}

#[test]
fn a_vessel_holds_its_true_volume_bears_its_weight_and_is_met_by_the_mesh() {
    each([(0.0, 0.0), (0.011, 0.0), (0.027, 0.6)], |(shift, turn)| {
        let size = vec3(0.33, 0.75, 0.29);
        let base = vec3(0.4, 0.1, 0.4) + shift;
        let mut scene = pool(Vec3::splat(0.8), Vec3::ZERO, CELL);
        scene.bodies.push(fixed(tray(size), turned(base, turn * Vec3::Y)));
        liquid(&mut scene).fills.push(block(base + vec3(-0.1, 0.04, -0.1), base + vec3(0.1, 0.6, 0.1)));
        let frames = run(&scene, 5.0);
        let frame = last(&frames);
        let poured = water(frame).count() as f32 * CELL.powi(3) / 8.0;
        assert_eq!(count_within(frame, size), water(frame).count());
        let solids = solids(&scene.bodies, frame);
        let level = |frame: &Frame| water(frame).level(base, &solids, &GO).unwrap().unwrap();
        let depth = mean(frames[75..].iter().map(level)) - base.y;
        assert_near("the volume by its depth", depth * size.x * size.z / poured, 1.0, 0.03);
        assert_near("the volume", volume(&scene, frame) / poured, 1.0, 0.03);
        let load = mean(frames[75..].iter().map(|frame| -frame.bodies[0].fluid_force.y));
        assert_near("the load", load / (1000.0 * G * poured), 1.0, 0.03);

        let surface = water(frame).surface(&solids, SurfaceSettings::default(), &GO).unwrap();
        let inward = frame.bodies[0].pose.inverse();
        let gap = |at: Vec3| (0.5 * size.x - at.x.abs()).min(0.5 * size.z - at.z.abs()).min(at.y) / CELL;
        let vertices = surface.positions.iter().map(|&vertex| inward.apply(vertex));
        assert!(vertices.clone().all(|at| gap(at) > 0.0));
        assert_near("the gap, in cells", mean(vertices.filter(|at| at.y < depth - CELL).map(gap)), 0.0, 0.1);
    });
}

/// Torricelli's speed, through a slot whose jet contracts to 0.61 of it.
#[test]
fn a_gap_of_one_cell_passes_liquid() {
    each([0.0, 0.3, 0.7], |shift| {
        let mut scene = pool(vec3(0.8, 1.2, 0.24), Vec3::ZERO, CELL);
        for side in [-1.0, 1.0] {
            let middle = vec3(0.4 + shift * CELL + side * (0.25 + 0.5 * CELL), 0.61, 0.12);
            scene.bodies.push(fixed(cuboid(vec3(0.5, FOIL, 0.4)), Pose::at(middle)));
        }
        liquid(&mut scene).fills.push(block(vec3(0.0, 0.61, 0.0), vec3(0.8, 1.0, 0.24)));
        // A tank's top lets air through, but the floor of foil does not. So the slot is the lower air's only way out.
        liquid(&mut scene).open_sides[0] = [true; 2];
        for x in [0.06, 0.74] {
            scene.bodies.push(fixed(cuboid(vec3(FOIL, 0.7, 0.4)), Pose::at(vec3(x, 0.95, 0.12))));
        }
        liquid(&mut scene).fills[0].is_connected = true;
        let frames = run(&scene, 1.0);
        let depth = |frame: &Frame| {
            water(frame).positions().filter(|at| at.y > 0.61).count() as f32 * CELL.powi(3)
                / 8.0
                / (0.68 * 0.24)
        };
        let flow = (depth(&frames[10]) - depth(&frames[25])) * 0.68 / 0.6;
        let contraction = flow / (CELL * (2.0 * G * depth(&frames[17])).sqrt());
        assert_near("the contraction", contraction, 0.61, 0.15);
    });
}

#[test]
fn a_hull_floats_at_its_true_draft_wherever_the_cells_fall() {
    each(
        [(0.34, 0.0, 0.1), (0.38, 0.0, 0.07), (0.41, 0.5, 0.13), (0.5, 0.8, 0.02)],
        |(side, turn, draft)| {
            let size = vec3(side, 0.25, 0.9 * side);
            let mut scene = pool(vec3(1.0, 0.8, 1.0), vec3(1.0, 0.4, 1.0), CELL);
            liquid(&mut scene).fills[0].is_connected = true;
            let pose = turned(vec3(0.5, 0.4 - draft, 0.5), turn * Vec3::Y);
            scene.bodies.push(hull(size, pose, 1000.0 * draft * size.x * size.z));
            let frames = run(&scene, 4.0);
            let keel = mean(frames[50..].iter().map(|frame| frame.bodies[0].pose.position.y));
            let speed =
                frames[50..].iter().map(|frame| frame.bodies[0].velocity.length()).fold(0.0, f32::max);
            println!("speed {speed} {}", water(last(&frames)).top_speed());
            assert_near("the keel's error, in cells", (keel - pose.position.y) / CELL, 0.0, 0.15);
            assert_near("its top speed", speed, 0.0, 0.05);
            assert_eq!(count_within(last(&frames), size), 0);
        },
    );
}

/// A thing on the floor, on a slab or on a sheet has no centres under it at first.
#[test]
fn rising_liquid_lifts_a_hull_or_a_block_off_whatever_it_lies_on() {
    let beds = [(0.0, 0.1), (0.107, 0.1), (0.13, 0.1), (0.107, FOIL), (0.13, FOIL)];
    each(beds.into_iter().flat_map(|bed| [(bed, true), (bed, false)]), |((bed, thickness), is_hull)| {
        let size = vec3(0.33, 0.25, 0.3);
        let mut scene = pool(vec3(0.8, 0.6, 0.6), Vec3::ZERO, CELL);
        let place = vec3(0.45, bed + 1e-3, 0.3);
        scene.bodies.push(match is_hull {
            true => hull(size, Pose::at(place), 1000.0 * 0.05 * size.x * size.z),
            false => body(cuboid(size.with_y(0.12)), place + 0.06 * Vec3::Y, 1000.0 * 0.05 / 0.12),
        });
        scene
            .bodies
            .push(fixed(cuboid(vec3(1.0, thickness, 1.0)), Pose::at(place.with_y(bed - 0.5 * thickness))));
        let mut fill = block(bed * Vec3::Y, vec3(0.8, bed + 0.12, 0.6));
        fill.is_connected = true;
        liquid(&mut scene).fills.push(fill);
        let frames = run(&scene, 3.0);
        let rise =
            mean(frames[40..].iter().map(|frame| frame.bodies[0].centre.y - frames[0].bodies[0].centre.y));
        // It displaces less as it rises, so the level falls.
        assert_near("the rise", rise, 0.07 * (1.0 - size.x * size.z / 0.48), 0.012);
        assert!(water(last(&frames)).positions().all(|at| at.y > bed - 0.25 * CELL));
        assert!(!is_hull || count_within(last(&frames), size) == 0);
    });
}

#[test]
fn a_hull_that_lands_on_the_floor_stays_dry() {
    let size = vec3(0.33, 0.4, 0.3);
    let mut scene = pool(vec3(0.8, 0.7, 0.6), vec3(0.8, 0.15, 0.6), CELL);
    scene.bodies.push(hull(size, turned(vec3(0.4, 0.2, 0.3), vec3(0.05, 0.3, 0.0)), 40.0));
    let frames = run(&scene, 2.0);
    assert_near("its keel", last(&frames).bodies[0].pose.position.y, 0.0, 0.005);
    assert_eq!(count_within(last(&frames), size.with_y(0.3)), 0);
}

/// It is a roof on two sides, so no air is trapped.
#[test]
fn a_car_body_with_no_floor_does_not_stand_on_the_water() {
    let mut mesh = Mesh::clone(cuboid(vec3(0.5, 0.16, 0.24)).mesh());
    let positions = mesh.positions.clone();
    let is_kept = |corners: [Vec3; 3]| {
        corners.iter().all(|at| at.y > 0.0) || corners.iter().all(|at| at.z == corners[0].z)
    };
    mesh.triangles.retain(|corners| is_kept(corners.map(|at| positions[at as usize])));
    let mut scene = pool(vec3(1.0, 0.7, 0.6), vec3(1.0, 0.35, 0.6), CELL);
    scene.bodies.push(body(Arc::new(Shape::shell(mesh, 3e-4)), vec3(0.5, 0.45, 0.3), 7850.0));
    let frames = run(&scene, 5.0);
    assert!(last(&frames).bodies[0].pose.position.y < 0.15, "{}", last(&frames).bodies[0].pose.position);
}

/// The closed faces of a slanted sheet are stairs, which must not hold the liquid back.
#[test]
fn liquid_slides_freely_down_a_slanted_sheet() {
    each([(8.0f32, false), (20.0, false), (40.0, false), (20.0, true)], |(degrees, is_apic)| {
        let slope = turned(vec3(1.5, 1.3, 0.1), -degrees.to_radians() * Vec3::Z);
        let mut scene = pool(vec3(3.2, 3.0, 0.2), Vec3::ZERO, CELL);
        if is_apic {
            liquid(&mut scene).transfer = Transfer::Apic;
        }
        scene.bodies.push(fixed(cuboid(vec3(4.0, FOIL, 0.4)), slope));
        let mut fill = block(vec3(-0.3, 0.0, -0.1), vec3(0.3, 0.12, 0.1));
        fill.pose = slope.after(Pose::at(vec3(-0.9, 0.06, 0.0)));
        fill.velocity = Vec3::X;
        liquid(&mut scene).fills.push(fill);
        let frames = run(&scene, 0.6);
        let along = |frame: &Frame| slope.inverse().apply(water(frame).centre().unwrap()).x;
        let expected = 0.6 + 0.5 * G * degrees.to_radians().sin() * 0.36;
        assert_near("the travel", (along(last(&frames)) - along(&frames[0])) / expected, 1.0, 0.05);
        assert!(water(last(&frames)).positions().all(|at| slope.inverse().apply(at).y > 0.0));
    });
}

#[test]
fn a_sheet_that_is_drawn_through_syrup_drives_couette_flow() {
    each([0.0, 0.4], |shift| {
        const VISCOSITY: f32 = 100.0;
        const SPEED: f32 = 0.02;
        let height = 0.12 + shift * 0.02;
        let mut scene = pool(vec3(2.4, 0.6, 0.02), vec3(2.4, 0.3, 0.02), 0.02);
        liquid(&mut scene).materials[0].viscosity = VISCOSITY;
        let sheet = Body::new(cuboid(vec3(3.0, FOIL, 0.2)), Pose::at(vec3(1.2, height, 0.01)));
        scene.bodies.push(Body { motion: Motion::Keyframed, ..sheet });
        let frames = steered(&scene, 1.0, |time, drive| drive.poses[0].position.x += SPEED * time);
        // The closed ends send the liquid under it back, so `u = V η (3η − 2)`.
        let liquid = water(last(&frames));
        let under = liquid
            .positions()
            .zip(liquid.velocities())
            .filter(|(at, _)| (at.x - 1.2).abs() < 0.3 && at.y < height);
        let error = |(at, velocity): (Vec3, Vec3)| {
            let share = at.y / height;
            (velocity.x / SPEED - share * (3.0 * share - 2.0)).powi(2)
        };
        assert_near("the profile's error", mean(under.map(error)).sqrt(), 0.0, 0.1);
    });
}

#[test]
fn a_sheet_sinks_through_syrup_at_a_steady_speed_and_gives_it_its_weight() {
    let mut scene = pool(vec3(0.4, 1.0, 0.4), vec3(0.4, 0.9, 0.4), 0.025);
    liquid(&mut scene).materials[0].viscosity = 20.0;
    scene.bodies.push(body(cuboid(vec3(0.001, 0.2, 0.2)), vec3(0.207, 0.6, 0.2), 7850.0));
    let frames = run(&scene, 1.0);
    let weight = 6850.0 * G * 0.001 * 0.04;
    // A disc of its area has the drag `32 μ R V / 3` in open liquid (Happel and Brenner 1965), and the walls add to that.
    let free_speed = weight / (32.0 / 3.0 * 20.0 * 0.1128);
    let speed = -last(&frames).bodies[0].velocity.y;
    assert!((0.3..0.7).contains(&(speed / free_speed)), "{}", speed / free_speed);
    assert_near("the liquid's force", last(&frames).bodies[0].fluid_force.y / (7850.0 * G * 4e-5), 1.0, 0.03);
}

#[test]
fn a_cup_of_water_falls_freely() {
    let size = Vec3::splat(0.25);
    let mut scene = pool(vec3(0.6, 2.0, 0.6), Vec3::ZERO, CELL);
    scene.bodies.push(hull(size, Pose::at(vec3(0.3, 1.6, 0.3)), 0.3));
    liquid(&mut scene).fills.push(block(vec3(0.177, 1.602, 0.177), vec3(0.423, 1.75, 0.423)));
    let frames = run(&scene, 0.48);
    assert_near("its fall", 1.6 - last(&frames).bodies[0].pose.position.y, 0.5 * G * 0.48 * 0.48, 0.02);
    assert_eq!(count_within(last(&frames), size), water(&frames[0]).count());
}

#[test]
fn whitewater_stays_out_of_a_closed_shell_that_ploughs_through_it() {
    let size = vec3(0.3, 0.5, 0.3);
    let shell = Arc::new(Shape::shell(Mesh::clone(cuboid(size).mesh()), FOIL));
    let mut scene = pool(vec3(1.6, 1.0, 0.6), vec3(0.5, 0.7, 0.6), CELL);
    scene.bodies.push(Body { motion: Motion::Keyframed, ..Body::new(shell, Pose::at(vec3(1.2, 0.3, 0.3))) });
    let frames = steered(&scene, 1.2, |time, drive| drive.poses[0].position.x -= 0.7 * time);
    let mut specks = Vec::new();
    for (number, pair) in (1..).zip(frames.windows(2)) {
        let moment = Moment {
            number,
            seconds: 0.04,
            gravity: DOWN,
            liquid: water(&pair[1]),
            solids: &solids(&scene.bodies, &pair[1]),
            poses_before: &[pair[0].bodies[0].pose],
        };
        specks = advance(&specks, &Settings { amount: 5.0, ..Settings::default() }, &moment, &GO).unwrap();
        let inward = pair[1].bodies[0].pose.inverse();
        assert!(specks.iter().all(|speck| inward.apply(speck.position).abs().cmpge(0.5 * size).any()));
    }
    assert!(specks.len() > 500, "{}", specks.len());
}

#[test]
fn a_slanted_wall_keeps_two_levels_apart_and_still() {
    let wall = turned(vec3(0.5, 0.3, 0.2), vec3(0.0, 0.35, 0.3));
    let mut scene = pool(vec3(1.0, 0.7, 0.4), Vec3::ZERO, CELL);
    scene.bodies.push(fixed(cuboid(vec3(FOIL, 2.0, 2.0)), wall));
    for (low, high) in [(Vec3::ZERO, vec3(0.72, 0.5, 0.4)), (0.4 * Vec3::X, vec3(1.0, 0.2, 0.4))] {
        let mut fill = block(low, high);
        fill.is_connected = true;
        liquid(&mut scene).fills.push(fill);
    }
    let frames = run(&scene, 4.0);
    let behind =
        |frame: &Frame| water(frame).positions().filter(|&at| wall.inverse().apply(at).x < 0.0).count();
    assert_eq!(behind(last(&frames)), behind(&frames[0]));
    let speed = |frame: &Frame| mean(water(frame).velocities().map(Vec3::length));
    println!("{} {}", water(last(&frames)).top_speed(), speed(&frames[25]));
    assert_near("the mean speed", speed(last(&frames)), 0.0, 0.01);
}
