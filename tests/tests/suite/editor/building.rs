//! Whole scenes from an empty project, with the pointer and the keys alone.

use eframe::egui::{Key, Modifiers, Pos2, vec2};
use flotsam_tests::in_repository;

use super::Hands;

fn empty_project(folder: &std::path::Path) -> (Hands, impl Fn(f32, f32) -> Pos2 + use<>) {
    let mut hands = Hands::open(None, folder, false);
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::N);
    assert!(hands.document().nodes().is_empty());
    let corner = hands.rect("Canvas").min;
    (hands, move |x, y| corner + vec2(x, y))
}

impl Hands {
    /// Drops a wire on empty space, and picks a node from those that fit.
    fn grow(&mut self, pin: &str, to: Pos2, search: &str) {
        self.drag(self.at(pin), to);
        assert!(self.sees("Nodes that fit"));
        self.enter(search);
    }
}

#[test]
fn a_duck_floats() {
    let folder = tempfile::tempdir().unwrap();
    let (mut hands, place) = empty_project(folder.path());
    hands.add_node(place(30.0, 30.0), "water tank");
    hands.type_into("cell value", "6 cm");
    hands.grow("water_tank.fluid output", place(420.0, 60.0), "simulate");
    hands.grow("simulate.forces input", place(300.0, 220.0), "gravity");
    hands.wait_to_see("particles");
    hands.drop_file(&in_repository("projects/meshes/duck.obj"));
    hands.wait("the duck", |hands| hands.has("duck"));
    hands.type_into("density value", "0.25 g/cm3");
    hands.press_over("Canvas", Modifiers::NONE, Key::L);
    hands.grow("simulate.frames output", hands.rect("Canvas").right_center() - vec2(60.0, 0.0), "body probe");
    hands.press_over("Canvas", Modifiers::NONE, Key::Home);
    hands.wire("duck.body", "body_probe.body");

    hands.wait_to_see("body_probe  ");
    hands.drag(hands.at("Timeline"), hands.at("Timeline"));
    hands.wait("the middle of the shot", |hands| {
        hands.reading("Frame ").is_some_and(|frame| frame > 110.0) && !hands.sees("Simulating")
    });
    // The water is 0.3 m deep, and a duck a quarter as dense has its centre a little over that.
    let height = hands.reading("body_probe  ").unwrap();
    assert!((0.3..0.38).contains(&height) && hands.sees("Nothing is wrong"), "{height}");
}

#[test]
fn a_jet_turns_a_hinged_wheel() {
    let folder = tempfile::tempdir().unwrap();
    let (mut hands, place) = empty_project(folder.path());
    hands.add_node(place(10.0, 10.0), "obj_import");
    hands.click("Choose path");
    hands.enter(in_repository("projects/meshes/wheel.obj").to_str().unwrap());
    hands.grow("obj_import.shape output", place(190.0, 45.0), "transform");
    hands.type_into("translate y", "40 cm");
    hands.grow("transform.shape output", place(360.0, 45.0), "rigid body");
    hands.grow("rigid_body.body output", place(530.0, 45.0), "hinge");
    hands.type_into("anchor y", "0.4");
    hands.grow("hinge.joint output", place(710.0, 100.0), "simulate");
    hands.grow("simulate.forces input", place(660.0, 270.0), "gravity");
    hands.grow("simulate.fluids input", place(500.0, 180.0), "water tank");
    hands.type_into("cell value", "0.05");
    hands.type_into("level value", "0.05");
    hands.grow("water_tank.emitters input", place(300.0, 180.0), "nozzle.ron");
    hands.type_into("position x", "-0.2");
    hands.type_into("position y", "0.72");
    hands.grow("simulate.frames output", place(880.0, 60.0), "joint probe");
    hands.wire("hinge.joint", "joint_probe.joint");
    hands.wait("the wheel to turn anticlockwise", |hands| {
        hands.reading("joint_probe  ").is_some_and(|angle| angle > 90.0)
    });
}
