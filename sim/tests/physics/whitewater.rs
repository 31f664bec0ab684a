//! Spray, foam and bubbles.

use flotsam_sim::Frame;
use flotsam_sim::particles::Method;
use flotsam_sim::whitewater::{DiffuseParticle, Kind, Moment, Settings, advance};
use glam::{Vec3, vec3};

use crate::rig::*;

/// Of each frame from `first` on.
fn whitewater(
    frames: &[Frame],
    seconds: f32,
    first: usize,
    settings: &Settings,
) -> Vec<Vec<DiffuseParticle>> {
    let mut all: Vec<Vec<DiffuseParticle>> = Vec::new();
    for (number, frame) in (0..).zip(frames).skip(first) {
        let moment =
            Moment { number, seconds, gravity: DOWN, liquid: water(frame), solids: &[], poses_before: &[] };
        all.push(advance(all.last().map_or(&[], |before| before), settings, &moment, &GO).unwrap());
    }
    all
}

fn dam(size: f32) -> Vec<Frame> {
    film(
        &pool(size * vec3(1.6, 1.4, 0.4), size * vec3(0.5, 0.9, 0.4), size * 0.04),
        DOWN,
        0.04 * f64::from(size).sqrt(),
        40,
    )
}

#[test]
fn a_dam_break_makes_all_three_kinds_alike_at_any_size_and_calm_water_none() {
    let born = |frames: &[Frame], size: f32| {
        let mut settings = Settings::default();
        settings.life *= size.sqrt();
        let all = whitewater(frames, 0.04 * size.sqrt(), 0, &settings).concat();
        (
            [Kind::Spray, Kind::Foam, Kind::Bubble]
                .map(|kind| all.iter().any(|particle| particle.kind == kind)),
            all.iter().filter(|particle| particle.age == 0.0).count() as f32,
        )
    };
    let [small, large] = [0.1, 100.0].map(|size| born(&dam(size), size));
    assert_eq!([small.0, large.0], [[true; 3]; 2]);
    assert_near("ratio", small.1 / large.1, 1.0, 0.2);
    assert_eq!(
        born(&run(&particle_pool(vec3(1.6, 1.4, 0.4), vec3(0.5, 0.9, 0.4), 0.04, Method::Sph), 1.6), 1.0).0,
        [true; 3]
    );
    assert_eq!(born(&run(&pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05), 1.0), 1.0).1, 0.0);
}

#[test]
fn a_diffuse_particle_keeps_its_id_and_spray_falls_freely() {
    let all = whitewater(&dam(1.0), 0.04, 0, &Settings::default());
    let mut flights = 0;
    for pair in all.windows(2) {
        assert!(pair[1].is_sorted_by(|a, b| a.id < b.id));
        for now in pair[1].iter().filter(|particle| particle.age > 0.0) {
            let before = pair[0][pair[0].binary_search_by_key(&now.id, |particle| particle.id).unwrap()];
            assert!(now.position.distance(before.position) < 0.5 && now.life == before.life);
            flights += usize::from(
                now.kind == Kind::Spray && now.velocity.abs_diff_eq(before.velocity + 0.04 * DOWN, 1e-4),
            );
        }
    }
    assert!(flights > 100, "{flights}");
}

#[test]
fn a_frame_needs_only_a_life_of_frames_before_it_and_keeps_to_its_limit() {
    let frames = dam(1.0);
    let settings = Settings { life: 0.4, most: 300, ..Settings::default() };
    let whole = whitewater(&frames, 0.04, 0, &settings);
    assert_eq!(whole.last(), whitewater(&frames, 0.04, 30, &settings).last());
    assert!((50..=300).contains(&whole.iter().map(Vec::len).max().unwrap()));
}
