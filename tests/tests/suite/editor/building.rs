//! Whole scenes from an empty project, with the pointer and the keys alone.

use eframe::egui::{Key, Modifiers, Pos2, vec2};
use flotsam_tests::in_repository;

use super::Driver;

fn empty_project(folder: &std::path::Path) -> (Driver, impl Fn(f32, f32) -> Pos2 + use<>) {
    let mut driver = Driver::open(None, folder, false);
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::N);
    assert!(driver.document().nodes().is_empty());
    let corner = driver.rect("Canvas").min;
    (driver, move |x, y| corner + vec2(x, y))
}

impl Driver {
    /// Drops a wire on empty space, and picks a node from those that fit.
    fn add_node_from_pin(&mut self, pin: &str, to: Pos2, search: &str) {
        self.drag(self.at(pin), to);
        assert!(self.sees("Nodes that fit"));
        self.enter(search);
    }
}

#[test]
fn a_duck_floats() {
    let folder = tempfile::tempdir().unwrap();
    let (mut driver, place) = empty_project(folder.path());
    driver.add_node(place(30.0, 30.0), "water tank");
    driver.type_into("cell value", "6 cm");
    driver.add_node_from_pin("water_tank.fluid output", place(420.0, 60.0), "simulate");
    driver.add_node_from_pin("simulate.forces input", place(300.0, 220.0), "gravity");
    driver.wait_to_see("particles");
    driver.drop_file(&in_repository("projects/meshes/duck.obj"));
    driver.wait("the duck", |driver| driver.has("duck"));
    driver.type_into("density value", "0.25 g/cm3");
    driver.press_over("Canvas", Modifiers::NONE, Key::L);
    driver.add_node_from_pin(
        "simulate.frames output",
        driver.rect("Canvas").right_center() - vec2(60.0, 0.0),
        "body probe",
    );
    driver.press_over("Canvas", Modifiers::NONE, Key::Home);
    driver.wire("duck.body", "body_probe.body");

    driver.wait_to_see("body_probe  ");
    driver.drag(driver.at("Timeline"), driver.at("Timeline"));
    driver.wait("the middle of the shot", |driver| {
        driver.reading("Frame ").is_some_and(|frame| frame > 110.0) && !driver.sees("Simulating")
    });
    // The water is 0.3 m deep, and a duck a quarter as dense has its centre a little over that.
    let height = driver.reading("body_probe  ").unwrap();
    assert!((0.3..0.38).contains(&height) && driver.sees("Nothing is wrong"), "{height}");
}

#[test]
fn a_jet_turns_a_hinged_wheel() {
    let folder = tempfile::tempdir().unwrap();
    let (mut driver, place) = empty_project(folder.path());
    driver.add_node(place(10.0, 10.0), "obj_import");
    driver.click("Choose path");
    driver.enter(in_repository("projects/meshes/wheel.obj").to_str().unwrap());
    driver.add_node_from_pin("obj_import.shape output", place(190.0, 45.0), "transform");
    driver.type_into("translate y", "40 cm");
    driver.add_node_from_pin("transform.shape output", place(360.0, 45.0), "rigid body");
    driver.add_node_from_pin("rigid_body.body output", place(530.0, 45.0), "hinge");
    driver.type_into("anchor y", "0.4");
    driver.add_node_from_pin("hinge.joint output", place(710.0, 100.0), "simulate");
    driver.add_node_from_pin("simulate.forces input", place(660.0, 270.0), "gravity");
    driver.add_node_from_pin("simulate.fluids input", place(500.0, 180.0), "water tank");
    driver.type_into("cell value", "0.05");
    driver.type_into("level value", "0.05");
    driver.add_node_from_pin("water_tank.emitters input", place(300.0, 180.0), "nozzle.ron");
    driver.type_into("position x", "-0.2");
    driver.type_into("position y", "0.72");
    driver.add_node_from_pin("simulate.frames output", place(880.0, 60.0), "joint probe");
    driver.wire("hinge.joint", "joint_probe.joint");
    driver.wait("the wheel to turn anticlockwise", |driver| {
        driver.reading("joint_probe  ").is_some_and(|angle| angle > 90.0)
    });
}
