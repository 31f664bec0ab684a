//! Imported animation and cameras are on the shot's clock.

use flotsam_graph::{Device, Document, Memo};
use flotsam_tests::{Run, resources};
use glam::{Vec3, vec3};
use serde_json::json;

use super::gltf::Gltf;
use super::sample;
use crate::desk::Desk;
use crate::machines::scene;

const NODES: &str = r#""mesh": (type: "obj_import", params: {"path": "moving.gltf"}),
    "body": (type: "rigid_body", params: {"motion": "keyframed"}, inputs: {"shape": "mesh.shape"}),
    "simulate": (type: "simulate", inputs: {"bodies": "body.body"}),
    "eye": (type: "camera_import", params: {"path": "moving.gltf"}),
    "render": (type: "render", inputs: {"frames": "simulate.frames", "camera": "eye.camera"}),"#;

/// The bodies of the file `mesh.path`, seen through the camera of `eye.path`.
pub(super) fn played(overrides: &[(&str, String)]) -> Run {
    scene(NODES, overrides).unwrap()
}

/// `line` has settings such as `timeline.fps=30`, with spaces between them.
fn settings(line: &str) -> Vec<(&str, String)> {
    let pairs = line.split_whitespace().filter_map(|setting| setting.split_once('='));
    pairs.map(|(target, value)| (target, value.to_owned())).collect()
}

/// Blender keyed it from x = 0 at frame 1001 to x = 12 at frame 1025, at 24 frames a second.
fn slide(line: &str) -> Run {
    Run::new("tests/data/files/animated_file.ron", &settings(line)).unwrap()
}

#[track_caller]
fn assert_x(run: &mut Run, frame: i32, expected: f64) {
    run.go_to(frame).unwrap();
    let x = run.probes().unwrap()["x"];
    assert!((x - expected).abs() < 2e-4, "at frame {frame}, x is {x} and not {expected}");
}

#[test]
fn blender_s_keys_come_back_on_their_frames_from_any_start_and_at_any_time_scale() {
    for line in ["", "timeline.start=990", "timeline.start=1010", "timeline.time_scale=0.25"] {
        let mut run = slide(line);
        for frame in run.program.plan().timeline.start..=1027 {
            assert_x(&mut run, frame, 0.5 * f64::from(frame.clamp(1001, 1025) - 1001));
        }
        assert!(!format!("{:?}", run.program.warnings()).contains("frame_offset"), "{line}");
    }
    assert_x(&mut slide("timeline.fps=48 timeline.start=2002 timeline.end=2050"), 2010, 2.0);
}

#[test]
fn a_clip_outside_the_timeline_starts_at_its_first_frame_and_says_so_unless_it_has_an_offset() {
    for start in [1, 5000] {
        let timeline = format!("timeline.start={start} timeline.end={}", start + 99);
        let mut run = slide(&timeline);
        assert_x(&mut run, start, 0.0);
        assert_x(&mut run, start + 10, 5.0);
        assert!(format!("{:?}", run.program.warnings()).contains("frames 1001 to 1025"));

        let mut run = slide(&format!("{timeline} mesh.frame_offset={}", start + 4 - 1001));
        assert_x(&mut run, start + 10, 3.0);
        assert!(!format!("{:?}", run.program.warnings()).contains("outside"));
    }
    assert_x(&mut slide("mesh.frame_offset=-2.5"), 1001, 1.25);
    let unused = slide("mesh.frame_offset=1 mesh.animation=false");
    assert!(format!("{:?}", unused.program.warnings()).contains("no effect"));
}

#[test]
fn a_camera_keeps_the_same_clock_and_follows_an_animated_lens() {
    let desk = Desk::new();
    let mut file = Gltf::new();
    file.json["cameras"] = json!([{"type": "perspective", "perspective": {"yfov": 0.5}}]);
    file.push("nodes", json!({"camera": 0}));
    let times = [1001.0 / 24.0, 1011.0 / 24.0];
    file.animate("/nodes/1/translation", "LINEAR", &times, &[0., 0., 5., 10., 0., 5.]);
    file.animate("/cameras/0/perspective/yfov", "LINEAR", &times, &[0.5, 1.5]);
    std::fs::write(desk.path("eye.glb"), file.glb()).unwrap();
    for (line, frame, is_moved) in
        [("timeline.start=1001", 1004, false), ("", 4, true), ("eye.frame_offset=-990", 14, false)]
    {
        let mut run = played(&settings(&format!("{line} eye.path={}", desk.path("eye.glb").display())));
        run.go_to(frame).unwrap();
        let camera = run.shot().unwrap().camera.unwrap();
        assert!(camera.position.abs_diff_eq(vec3(3.0, 0.0, 5.0), 1e-3), "{line}: {camera:?}");
        assert!((camera.field_of_view.to_radians() - 0.8).abs() < 1e-4, "{line}: {camera:?}");
        assert_eq!(format!("{:?}", run.picture_warnings().unwrap()).contains("outside"), is_moved);
    }
}

/// The middle of each body that is there.
fn places(run: &mut Run, frame: i32) -> Vec<Vec3> {
    run.go_to(frame).unwrap();
    run.shot().unwrap().props().map(|prop| prop.pose.apply(prop.bounds.centre())).collect()
}

#[test]
fn an_export_comes_back_on_its_frames() {
    let project = r#"(version: 1, nodes: {
        "box": (type: "box", params: {"position": (1, 2, 3)}),
        "body": (type: "rigid_body", params: {"velocity": (3, 0, 0), "spin": (0, 0, 200)}, inputs: {"shape": "box.shape"}),
        "gravity": (type: "gravity"),
        "simulate": (type: "simulate", inputs: {"bodies": "body.body", "forces": "gravity.force"}),
        "eye": (type: "camera", params: {"position": Expr("(time, 1, 9)")}),
        "render": (type: "render", inputs: {"frames": "simulate.frames", "camera": "eye.camera"}),
    })"#;
    let desk = Desk::new();
    std::fs::write(desk.path("throw.ron"), project).unwrap();
    let exported = desk.path("throw.glb").display().to_string();
    for (start, fps, time_scale) in [(1, 24.0, 1.0), (1001, 25.0, 0.5), (-3, 29.97, 2.0)] {
        let timeline = format!(
            "timeline.start={start} timeline.end={} timeline.fps={fps} timeline.time_scale={time_scale}",
            start + 7
        );
        desk.ok(&format!(
            "export throw.ron --out throw.glb --no-cache --set {}",
            timeline.replace(' ', " --set ")
        ));
        let mut thrown = Run::new(desk.path("throw.ron").to_str().unwrap(), &settings(&timeline)).unwrap();
        let mut back = played(&settings(&format!("{timeline} mesh.path={exported} eye.path={exported}")));
        for frame in start..=start + 7 {
            let [before, after] = [&mut thrown, &mut back].map(|run| {
                let body = places(run, frame)[0];
                [body, run.shot().unwrap().camera.unwrap().position]
            });
            assert!(
                before.iter().zip(after).all(|(a, b)| a.distance(b) < 1e-4),
                "{frame}: {before:?} {after:?}"
            );
        }
    }
}

#[test]
fn a_pointer_animates_a_node_and_a_skin_follows_its_root() {
    assert_x(
        &mut slide(&format!("timeline.start=1 file={}", sample("animation_pointer.gltf").display())),
        12,
        2.5,
    );

    let desk = Desk::new();
    let mut file = Gltf::new();
    file.push("nodes", json!({"name": "bone"}));
    file.json["skins"] = json!([{"joints": [1]}]);
    file.json["nodes"][0]["skin"] = 0.into();
    let zeros = file.push("accessors", json!({"type": "VEC4", "count": 4, "componentType": 5121}));
    let ones = file.accessor(json!({"type": "VEC4", "count": 4, "componentType": 5121}), &[1; 16]);
    file.json["meshes"][0]["primitives"][0]["attributes"] =
        json!({"POSITION": 0, "JOINTS_0": zeros, "WEIGHTS_0": ones});
    file.animate("/nodes/1/translation", "LINEAR", &[0., 1.], &[0., 0., 0., 4., 0., 0.]);
    std::fs::write(desk.path("bone.glb"), file.glb()).unwrap();
    assert_x(&mut slide(&format!("timeline.start=1 file={}", desk.path("bone.glb").display())), 12, 2.25);
}

#[test]
fn a_part_that_is_scaled_up_from_nothing_or_made_visible_is_born_on_that_frame() {
    let desk = Desk::new();
    let by_scale = ("/nodes/0/scale", &[0., 0., 0., 1., 1., 1.][..]);
    let by_visibility = ("/nodes/0/extensions/KHR_node_visibility/visible", &[0., 1.][..]);
    // In 32 bits, some of these frames' times round up and some down.
    for (birth, (pointer, values)) in (1003..1009).zip([by_scale, by_visibility].into_iter().cycle()) {
        let mut file = Gltf::new();
        file.animate(pointer, "STEP", &[1001.0 / 24.0, birth as f32 / 24.0], values);
        file.animate(
            "/nodes/0/translation",
            "LINEAR",
            &[1001.0 / 24.0, 1011.0 / 24.0],
            &[0., 0., 0., 1., 0., 0.],
        );
        std::fs::write(desk.path("late.glb"), file.glb()).unwrap();
        let line = format!(
            "timeline.start=1001 timeline.time_scale=0.5 mesh.path={}",
            desk.path("late.glb").display()
        );
        let mut run = played(&settings(&line));
        assert_eq!(places(&mut run, birth - 1), []);
        for frame in birth..=birth + 2 {
            let expected = vec3(0.5 + 0.1 * (frame - 1001) as f32, 0.5, 0.5);
            assert!(places(&mut run, frame)[0].abs_diff_eq(expected, 1e-4), "{frame}");
        }
        let warnings = format!("{:?}", run.program.warnings());
        assert!(!warnings.contains("size") && !warnings.contains("appear"), "{warnings}");
    }
}

#[test]
fn a_stepped_key_takes_effect_on_its_own_frame() {
    let desk = Desk::new();
    let mut file = Gltf::new();
    let frames = 1001..1013;
    let times: Vec<f32> = frames.clone().map(|frame| frame as f32 / 24.0).collect();
    let values: Vec<f32> = frames.clone().flat_map(|frame| [(frame - 1001) as f32, 0.0, 0.0]).collect();
    file.animate("/nodes/0/translation", "STEP", &times, &values);
    std::fs::write(desk.path("steps.glb"), file.glb()).unwrap();
    let mut run = slide(&format!("file={}", desk.path("steps.glb").display()));
    for frame in frames {
        assert_x(&mut run, frame, 0.25 + f64::from(frame - 1001));
    }
}

#[test]
fn the_cache_never_plays_a_bake_whose_clip_was_on_other_frames() {
    let desk = Desk::new();
    for name in ["animated_file.ron", "slide.glb"] {
        std::fs::copy(sample(name), desk.path(name)).unwrap();
    }
    let run = |command: &str, line: &str| {
        let sets: String =
            line.split_whitespace().map(|setting| format!(" --set timeline.{setting}")).collect();
        desk.ok(&format!("{command} animated_file.ron {sets}"));
    };
    let probes = |name: &str| std::fs::read_to_string(desk.path(name)).unwrap();
    // All of these have the same keys. The last two differ only in whether the clip reaches the timeline.
    let timelines = ["", "start=1005", "fps=48 time_scale=2", "start=990 end=1010", "start=990 end=1000"];
    for line in timelines {
        run("export --cache cache --out played.csv", line);
        run("bake --cache cache --probes baked.csv", line);
        run("bake --no-cache --probes fresh.csv", line);
        assert_eq!(
            [probes("played.csv"), probes("baked.csv")],
            [probes("fresh.csv"), probes("fresh.csv")],
            "{line}"
        );
    }
    assert_eq!(
        std::fs::read_dir(desk.path("cache/takes"))
            .unwrap()
            .flatten()
            .filter(|take| take.path().is_dir())
            .count(),
        timelines.len()
    );
    assert_eq!(
        desk.ok("bake animated_file.ron --cache cache --set timeline.end=1020")["frames_simulated"],
        0
    );
}

#[test]
fn an_edit_of_the_timeline_s_end_moves_a_clip_that_it_no_longer_reaches() {
    let mut memo = Memo::default();
    for (end, x) in [(1010, 0.0), (1000, 2.5), (1010, 0.0)] {
        let document = Document::load(&sample("animated_file.ron")).unwrap();
        let line = format!("timeline.start=990 timeline.end={end}");
        assert_x(
            &mut Run::after(&mut memo, &resources(Device::Cpu), document, &settings(&line)).unwrap(),
            995,
            x,
        );
    }
}
