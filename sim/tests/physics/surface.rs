use flotsam_sim::surface::{Surface, SurfaceSettings};
use glam::{Vec3, vec3};

use crate::rig::*;

#[test]
fn the_surface_is_closed_and_encloses_the_liquid() {
    for (depth, detail) in [(0.4, 1), (0.4, 2), (0.43, 3), (0.05, 2)] {
        let scene = pool(vec3(1.6, 1.2, depth), vec3(0.5, 0.8, depth), 0.05);
        let mut settings = SurfaceSettings::default();
        settings.detail = detail;
        for frame in run(&scene, 1.2).iter().step_by(10) {
            let surface = Surface::new(water(frame), &[], settings, &GO).unwrap();
            assert!(is_closed(&surface), "open edges at detail {detail}");
            assert_near("volume", surface.volume() as f32 / (0.4 * depth), 1.0, 0.08);
        }
    }
}

#[test]
fn still_water_is_flat_right_up_to_the_walls() {
    let frames = run(&pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05), 1.0);
    let surface = Surface::new(water(&frames[25]), &[], SurfaceSettings::default(), &GO).unwrap();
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
    let surface = Surface::new(water(&frames[25]), &[], SurfaceSettings::default(), &GO).unwrap();
    assert_near("litres", 1e3 * surface.volume() as f32, 25.0, 15.0);
}
