use flotsam_sim::surface::SurfaceSettings;
use glam::{Vec3, vec3};

use crate::rig::*;

#[test]
fn the_surface_is_closed_and_encloses_the_liquid() {
    for (depth, detail) in [(0.4, 1), (0.4, 2), (0.43, 3), (0.05, 2)] {
        let scene = pool(vec3(1.6, 1.2, depth), vec3(0.5, 0.8, depth), 0.05);
        let settings = SurfaceSettings { detail, ..SurfaceSettings::default() };
        for (number, frame) in run(&scene, 1.2).iter().enumerate() {
            let surface = water(frame).surface(&[], settings, &GO).unwrap();
            assert!(is_closed(&surface), "open edges at detail {detail}");
            if number % 10 == 0 {
                assert_near("volume", surface.volume() as f32 / (0.4 * depth), 1.0, 0.08);
            }
        }
    }
}

#[test]
fn still_water_is_flat_right_up_to_the_walls() {
    let frames = run(&pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05), 1.0);
    let surface = water(&frames[25]).surface(&[], SurfaceSettings::default(), &GO).unwrap();
    let top: Vec<_> =
        surface.positions.iter().zip(&surface.normals).filter(|(_, normal)| normal.y > 0.5).collect();
    assert!(
        top.iter().any(|(position, _)| position.x == 0.0)
            && top.iter().any(|(position, _)| position.z == 1.0)
    );
    assert_near(
        "roughness",
        top.iter().map(|(position, _)| (position.y - 0.4).abs()).fold(0.0, f32::max),
        0.0,
        0.005,
    );
}

#[test]
fn a_film_thinner_than_a_cell_can_be_seen() {
    let frames = run(&pool(Vec3::ONE, vec3(1.0, 0.02, 1.0), 0.05), 1.0);
    let surface = water(&frames[25]).surface(&[], SurfaceSettings::default(), &GO).unwrap();
    assert_near("litres", 1e3 * surface.volume() as f32, 25.0, 15.0);
}

#[test]
fn still_water_does_not_flicker() {
    let tank = vec3(0.6, 0.6, 0.25);
    let filled = vec3(0.6, 0.33, 0.25);
    let sph = particle_pool(tank, filled, 0.025, flotsam_sim::particles::Method::Sph);
    for scene in [pool(tank, filled, 0.05), sph] {
        // The height under each of many places, from the triangle that is over it.
        let heights = |frame| {
            let surface = water(frame).surface(&[], SurfaceSettings::default(), &GO).unwrap();
            let top: Vec<[Vec3; 3]> = surface
                .triangles
                .iter()
                .map(|triangle| triangle.map(|at| surface.positions[at as usize]))
                .filter(|triangle| triangle[0].y > 0.2)
                .collect();
            let height = |at: u32| {
                let place = vec3(0.011 + 0.0413 * (at % 15) as f32, 0.0, 0.013 + 0.0431 * (at / 15) as f32);
                let over = |&[a, b, c]: &[Vec3; 3]| {
                    let shares = Vec3::from(
                        [(b, c), (c, a), (a, b)].map(|(from, to)| (from - place).cross(to - place).y),
                    );
                    (shares.min_element() >= 0.0 && shares.max_element() > 0.0)
                        .then(|| shares.dot(vec3(a.y, b.y, c.y)) / shares.element_sum())
                };
                top.iter().find_map(over).unwrap()
            };
            (0..90).map(height).collect::<Vec<f32>>()
        };
        let frames = run(&scene, 2.4);
        let all: Vec<_> = frames[50..].iter().map(heights).collect();
        let moves = all.windows(2).flat_map(|pair| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a - b).abs()));
        assert_near("cells", moves.fold(0.0, f32::max) / 0.05, 0.0, 0.05);
    }
}
