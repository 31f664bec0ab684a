//! Laws of light, read from linear pixels.

use flotsam_render::Offscreen;
use flotsam_scene::{Camera, linear};
use flotsam_tests::Run;
use glam::{Vec2, Vec3, vec3};

use crate::gpu_or_skip;

const KINDS: [&str; 2] = ["open", "liquid"];
/// The Fresnel reflectance at normal incidence, ((n − 1) / (n + 1))², for water's index n = 1.33.
const NORMAL_REFLECTANCE: f32 = 0.33 * 0.33 / (2.33 * 2.33);

struct Rendered {
    light: Vec<Vec3>,
    camera: Camera,
    size: Vec2,
}

impl Rendered {
    fn new(gpu: &mut Offscreen, kind: &str, settings: &[(&str, &str)]) -> Self {
        let overrides: Vec<_> = settings
            .iter()
            .chain(&[("kind", kind)])
            .map(|&(target, value)| (target, value.to_owned()))
            .collect();
        let mut run = Run::new("tests/data/optics.ron", &overrides).unwrap();
        run.go_to(1).unwrap();
        let shot = run.shot().unwrap();
        Self {
            light: gpu.light(&shot).unwrap(),
            camera: shot.view(),
            size: Vec2::from(shot.size.map(|side| side as f32)),
        }
    }

    fn middle(&self) -> Vec3 {
        self.light[self.light.len() / 2]
    }

    /// The pixel that a pinhole camera shows a point in.
    fn at(&self, point: Vec3) -> Vec3 {
        let Camera { position, target, field_of_view, .. } = self.camera;
        let forward = (target - position).normalize();
        let ray = point - position;
        let right = forward.cross(Vec3::Y).normalize();
        let across = Vec2::new(ray.dot(right), -ray.dot(right.cross(forward)))
            / ray.dot(forward)
            / (0.5 * field_of_view).to_radians().tan();
        let pixel = (0.5 * (self.size + self.size.y * across)).as_usizevec2();
        self.light[pixel.x + pixel.y * self.size.x as usize]
    }
}

#[track_caller]
fn assert_within(what: &str, measured: Vec3, expected: Vec3, share: f32) {
    println!("{what}: {measured}, expected {expected}");
    assert!((measured / expected - 1.0).abs().max_element() < share, "{what} is {measured}, not {expected}");
}

#[test]
fn water_reflects_by_schlicks_formula() {
    let Some(mut gpu) = gpu_or_skip("water_reflects_by_schlicks_formula") else { return };
    for (kind, degrees) in
        KINDS.into_iter().flat_map(|kind| [0f32, 60.0, 85.0].map(|degrees| (kind, degrees)))
    {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let position = format!("(0, {}, {})", 1.5 * cos, 1.5 * sin);
        let seen = Rendered::new(
            &mut gpu,
            kind,
            &[("render.background", "1"), ("look.colour", "0"), ("camera.position", &position)],
        );
        assert_within(
            &format!("{kind} at {degrees}°"),
            seen.middle(),
            Vec3::splat(NORMAL_REFLECTANCE + (1.0 - NORMAL_REFLECTANCE) * (1.0 - cos).powi(5)),
            0.05,
        );
    }
}

#[test]
fn water_absorbs_by_beers_law() {
    let Some(mut gpu) = gpu_or_skip("water_absorbs_by_beers_law") else { return };
    for (kind, depth) in KINDS.into_iter().flat_map(|kind| [0.3, 0.8, 2.0].map(|depth| (kind, depth))) {
        let settings = [
            ("depth", &*depth.to_string()),
            ("look.colour", "(0.7, 0.8, 0.9)"),
            ("sand.colour", "1"),
            ("sand.glow", "1"),
        ];
        let expected = (1.0 - NORMAL_REFLECTANCE) * linear(vec3(0.7, 0.8, 0.9)).powf(depth / 0.5);
        assert_within(
            &format!("{kind} at {depth} m"),
            Rendered::new(&mut gpu, kind, &settings).middle(),
            expected,
            0.03,
        );
    }
}

const WIDE: [(&str, &str); 4] = [
    ("render.width", "400"),
    ("render.height", "300"),
    ("camera.field_of_view", "40"),
    ("pole.position", "(0, 0.5, 0)"),
];

#[test]
fn a_posts_reflection_is_its_mirror_image() {
    let Some(mut gpu) = gpu_or_skip("a_posts_reflection_is_its_mirror_image") else { return };
    let settings = [("camera.position", "(0.7, 1.2, 4)"), ("paint.colour", "1"), ("paint.glow", "1")];
    let seen = Rendered::new(&mut gpu, "open", &[&WIDE[..], &settings].concat());
    let top = vec3(0.0, -0.97, 0.05);
    let cosine = (seen.camera.position - top).normalize().y;
    assert_within(
        "reflection",
        seen.at(top),
        Vec3::splat(NORMAL_REFLECTANCE + (1.0 - NORMAL_REFLECTANCE) * (1.0 - cosine).powi(5)),
        0.05,
    );
    for outside in [vec3(0.0, -1.03, 0.05), vec3(0.08, -0.5, -0.05), vec3(-0.08, -0.5, 0.05)] {
        assert_eq!(seen.at(outside), Vec3::ZERO, "{outside}");
    }
}

#[test]
fn a_posts_shadow_falls_on_the_murk_at_the_surface_and_on_the_bed() {
    let Some(mut gpu) = gpu_or_skip("a_posts_shadow_falls_on_the_murk_at_the_surface_and_on_the_bed") else {
        return;
    };
    let sun = [
        ("camera.position", "(0.5, 4, 1.5)"),
        ("sun.intensity", "1"),
        ("sun.azimuth", "-90"),
        ("sun.elevation", "45"),
        ("render.glints", "0"),
    ];
    let murky = ([("look.murk", "1"), ("look.depth", "0.002")], 0.0);
    let clear = ([("look.colour", "1"), ("sand.colour", "1")], -0.5);
    for (kind, (look, height)) in KINDS.into_iter().flat_map(|kind| [(kind, murky), (kind, clear)]) {
        let seen = Rendered::new(&mut gpu, kind, &[&WIDE[..], &sun, &look].concat());
        let tip = 1.05 - height;
        let lit = seen.at(vec3(0.8, height, 0.6)).y;
        let shares =
            [(tip - 0.05, 0.0), (tip - 0.4, 0.02), (tip + 0.05, 0.0), (tip - 0.4, 0.09), (tip - 0.4, -0.09)]
                .map(|(x, z)| seen.at(vec3(x, height, z)).y / lit);
        assert!(
            lit > 0.05
                && shares[..2].iter().all(|share| *share < 0.1)
                && shares[2..].iter().all(|share| *share > 0.9),
            "{kind} {height}: {lit} {shares:?}"
        );
    }
}

#[test]
fn a_lamps_light_falls_with_the_square_of_the_distance() {
    let Some(mut gpu) = gpu_or_skip("a_lamps_light_falls_with_the_square_of_the_distance") else { return };
    let mut run = Run::new("tests/data/optics.ron", &[("sand.colour", "1".into())]).unwrap();
    run.go_to(1).unwrap();
    let [near, far] = [0.5, 1.5].map(|height| {
        let mut shot = flotsam_scene::Shot::clone(&run.shot().unwrap());
        shot.objects.retain(|object| object.kind() != flotsam_scene::Kind::Ocean);
        shot.lights[0].intensity = 1.0;
        shot.lights[0].lamp.insert(Default::default()).position = (height - 0.5) * Vec3::Y;
        gpu.light(&shot).unwrap()[33 * 33 / 2]
    });
    assert_within("ratio", near / far, Vec3::splat(9.0), 0.02);
}
