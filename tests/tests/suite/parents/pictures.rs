//! Carried cameras and lights.

use flotsam_graph::{Evaluator, Role};
use flotsam_scene::Shot;
use glam::{Vec3, vec3};

use super::*;

/// After half a second the body has gone 1 m along X, and turned a quarter about Z.
const MOVING: [(&str, &str); 2] = [("body.velocity", "(2, 0, 0)"), ("body.spin", "(0, 0, 180)")];

fn rig() -> String {
    let nodes = r#"
        "camera": (type: "camera", params: {"position": (1, 1, 0), "target": (0, 1, 0)}, inputs: {"parent": "body.body"}),
        "lamp": (type: "area_light", params: {"position": (0, 2, 0), "target": (0, 1, 0)}, inputs: {"parent": "body.body"}),
        "sun": (type: "light", params: {"azimuth": 90, "elevation": 30}, inputs: {"parent": "body.body"}),
        "render": (type: "render", inputs: {"frames": "simulate.frames", "camera": "camera.camera", "lights": ["lamp.light", "sun.light"]}),
        "export": (type: "export", inputs: {"frames": "simulate.frames", "camera": "camera.camera"}),"#;
    project("", nodes)
}

#[track_caller]
fn assert_at(vector: Vec3, expected: Vec3) {
    assert!(vector.distance(expected) < 5e-3, "{vector}, and not {expected}");
}

#[test]
fn cameras_and_lights_ride_on_their_parent_in_pictures_and_exports() {
    let mut run = start(&rig(), &MOVING);
    run.go_to(13).unwrap();
    let shot = run.shot().unwrap();
    let camera = shot.camera.unwrap();
    assert_at(camera.position, vec3(1.0, 2.0, 0.0));
    assert_at(camera.target, vec3(1.0, 1.0, 0.0));
    assert_at(camera.up, Vec3::NEG_X);
    assert_at(24.0 * camera.position_travel, vec3(2.0 - std::f32::consts::PI, 0.0, 0.0));
    assert_at(24.0 * camera.target_travel, vec3(2.0, 0.0, 0.0));
    let lamp = shot.lights[0].lamp.unwrap();
    assert_at(lamp.position, vec3(0.0, 1.0, 0.0));
    assert_at(lamp.facing.unwrap(), Vec3::X);
    assert_at(shot.lights[1].direction(), vec3(-0.5, 0.75f32.sqrt(), 0.0));

    let export = run.program.plan().with_role(Role::Export)[0];
    let written =
        Evaluator::default().evaluate(&run.program, export, 13, &run.records, &false.into(), &mut Vec::new());
    assert_eq!(written.unwrap().downcast_ref::<Shot>().unwrap().camera, Some(camera));
}

#[test]
fn the_parent_of_a_camera_or_a_light_that_is_not_simulated_is_named_before_any_frame() {
    for place in [r#""target": (0, 1, 0)}"#, r#""elevation": 30}"#] {
        let text = rig()
            .replacen(
                &format!(r#"{place}, inputs: {{"parent": "body"#),
                &format!(r#"{place}, inputs: {{"parent": "other"#),
                1,
            )
            .replace(r#""sun":"#, r#""other": (type: "rigid_body", inputs: {"shape": "box.shape"}), "sun":"#);
        let (_, message) = refusal(&text, &[]);
        assert!(message.contains("`other` is in none of the simulations"), "{message}");
    }
}
