//! Each gesture on the canvas, and groups.

use eframe::egui::{Event, Key, Modifiers, MouseWheelUnit, OutputCommand, PointerButton, TouchPhase, vec2};

use super::{Driver, dry_scene};

const NONE: Modifiers = Modifiers::NONE;

fn place(driver: &Driver, node: &str) -> [f32; 2] {
    driver.document().nodes()[node].at.unwrap()
}

/// The ball and the plate, by a box round them.
fn select_shapes(driver: &mut Driver) {
    driver.drag(driver.rect("ball").min - vec2(14.0, 14.0), driver.at("plate"));
}

#[test]
fn a_node_is_put_into_a_wire_and_wires_are_cut_moved_and_ordered() {
    let (_folder, mut driver) = dry_scene();
    driver.0.hover_at(driver.at("plate") + vec2(0.0, 80.0));
    driver.0.run_steps(2);
    driver.press(Modifiers::SHIFT, Key::A);
    driver.enter("transform");
    let wire = driver.at("ball.shape output").lerp(driver.at("body.shape input"), 0.5);
    driver.drag(driver.at("transform"), wire - vec2(0.0, 8.0));
    assert_eq!(
        [driver.wires("transform", "shape"), driver.wires("body", "shape")],
        [["ball.shape"], ["transform.shape"]]
    );
    driver.undo();
    assert_eq!(driver.wires("body", "shape"), ["ball.shape"], "the drag was one step");

    driver.drag_with(Modifiers::COMMAND, wire - vec2(0.0, 20.0), wire + vec2(5.0, 20.0));
    assert!(driver.wires("body", "shape").is_empty());
    driver.undo();
    driver.right_click(wire);
    assert!(driver.wires("body", "shape").is_empty());
    driver.undo();

    driver.drag(driver.at("pivot.second input"), driver.at("pivot.first input"));
    assert!(driver.wires("pivot", "first") == ["flap.body"] && driver.wires("pivot", "second").is_empty());
    driver.undo();
    // On a node's body, a wire finds the input that fits.
    driver.drag(driver.at("flap.body output"), driver.at("simulate"));
    driver.click("simulate");
    driver.click("Order of bodies (2)");
    driver.click("Raise flap.body");
    assert_eq!(driver.wires("simulate", "bodies"), ["flap.body", "body.body"]);
}

#[test]
fn a_selection_is_duplicated_bypassed_renamed_and_deleted() {
    let (_folder, mut driver) = dry_scene();
    select_shapes(&mut driver);
    driver.drag_with(Modifiers::SHIFT, driver.at("flap"), driver.at("flap"));
    driver.press_over("flap", Modifiers::SHIFT, Key::D);
    assert!(driver.has("ball_2") && driver.wires("flap_2", "shape") == ["plate_2.shape"]);
    driver.press_over("flap", NONE, Key::M);
    assert!(driver.document().nodes()["ball_2"].bypass && !driver.document().nodes()["ball"].bypass);
    driver.press_over("flap", NONE, Key::X);
    assert_eq!(driver.document().nodes().len(), 10);

    driver.double_click(driver.at("ball"));
    driver.enter("мяч 球");
    assert_eq!(driver.wires("body", "shape"), ["мяч 球.shape"]);
    driver.press(NONE, Key::F2);
    driver.enter("body");
    assert!(
        driver.sees("there is a node `body` already") && driver.document().to_ron().contains("must survive")
    );
    driver.right_click(driver.at("pivot"));
    driver.click("Delete X");
    assert!(!driver.has("pivot"));
}

#[test]
fn nodes_are_copied_as_text_into_another_project_and_other_text_is_refused() {
    let (_folder, mut driver) = dry_scene();
    select_shapes(&mut driver);
    driver.0.event(Event::Copy);
    driver.0.step();
    let copied = driver.0.output().platform_output.commands.iter().find_map(|command| {
        if let OutputCommand::CopyText(text) = command { Some(text.clone()) } else { None }
    });
    driver.press(Modifiers::COMMAND, Key::N);
    for (text, count) in [
        (copied.unwrap(), 10),
        ("Dear Ann, (see below".into(), 10),
        (r#""ball": (type: "sphere")"#.into(), 11),
    ] {
        driver.0.event(Event::Paste(text));
        driver.0.run_steps(3);
        assert_eq!(driver.document().nodes().len(), count);
    }
    assert!(
        driver.sees("not a graph of nodes")
            && driver.has("ball_2")
            && driver.param("ball", "radius") == "0.2"
    );
    assert!(driver.document().to_ron().contains("must survive"));
}

#[test]
fn frames_carry_their_nodes_notes_take_text_and_tidying_leaves_no_overlap() {
    let (_folder, mut driver) = dry_scene();
    select_shapes(&mut driver);
    driver.press_over("flap", Modifiers::COMMAND, Key::J);
    driver.enter("Shapes");
    driver.press_over("flap", NONE, Key::Home);
    driver.drag(driver.at("frame"), driver.at("frame") + vec2(0.0, 40.0));
    assert!(
        place(&driver, "ball")[1] > 30.0
            && place(&driver, "flap")[1] == 130.0
            && driver.param("frame", "text") == "\"Shapes\""
    );
    driver.0.hover_at(driver.rect("Canvas").right_top() + vec2(-260.0, 10.0));
    driver.0.run_steps(2);
    driver.press(Modifiers::SHIFT, Key::P);
    driver.enter("Try cork");
    driver.press_over("Canvas", NONE, Key::Period);
    let corner = driver.rect("note").right_top() + vec2(-3.0, 0.5 * driver.rect("note").width() - 3.0);
    driver.drag(corner, corner + vec2(40.0, 0.0));
    assert!(
        driver.param("note", "text") == "\"Try cork\""
            && driver.param("note", "width").parse::<f32>().unwrap() > 230.0
    );

    driver.click("Fit");
    driver.drag(driver.at("gravity"), driver.at("simulate") + vec2(5.0, 5.0));
    driver.click("Tidy");
    for (name, node) in driver.document().nodes() {
        assert!(
            node.inputs
                .values()
                .flatten()
                .all(|wire| place(&driver, &wire.node)[0] + 150.0 < place(&driver, name)[0]),
            "{name}"
        );
    }
    assert!((place(&driver, "gravity")[1] - place(&driver, "pivot")[1]).abs() > 60.0);
}

#[test]
fn the_view_pans_zooms_and_frames_all() {
    let (_folder, mut driver) = dry_scene();
    let before = driver.rect("flap");
    let middle = driver.at("Canvas");
    driver.drag_by(PointerButton::Middle, NONE, middle, middle + vec2(80.0, 0.0));
    driver.drag_with(Modifiers::ALT, middle, middle + vec2(80.0, 0.0));
    assert!(driver.rect("flap").left() > before.left() + 120.0);
    let scroll = |driver: &mut Driver| {
        driver.0.event(Event::MouseWheel {
            unit: MouseWheelUnit::Point,
            delta: vec2(0.0, -60.0),
            phase: TouchPhase::Move,
            modifiers: NONE,
        });
        driver.0.run_steps(30);
        driver.rect("flap")
    };
    let zoomed = scroll(&mut driver);
    assert!(zoomed.width() < 0.9 * before.width());
    driver.run_command("scroll as a trackpad");
    let panned = scroll(&mut driver);
    assert!((panned.width() - zoomed.width()).abs() < 0.1 && panned.top() < zoomed.top() - 40.0);
    driver.press_over("Canvas", NONE, Key::Home);
    assert_eq!(driver.rect("flap"), before);
}

#[test]
fn a_group_is_made_entered_given_a_parameter_nested_and_used_as_an_asset() {
    let (folder, mut driver) = dry_scene();
    driver.drag(driver.rect("ball").min - vec2(14.0, 14.0), driver.at("body"));
    driver.press_over("flap", Modifiers::COMMAND, Key::G);
    assert!(!driver.has("ball") && driver.wires("simulate", "bodies") == ["group.body"]);
    driver.double_click(driver.at("group"));
    driver.click("ball");
    driver.click("Promote position");
    driver.wire("inputs.+", "body.proxy");
    driver.click("ball");
    driver.press_over("ball", Modifiers::COMMAND, Key::G);
    driver.press_over("Canvas", NONE, Key::U);
    assert!(driver.sees("group.proxy input") && driver.document().groups().count() == 2);
    driver.type_into("position y", "2");
    driver.wait_to_see("height  2.000");

    let asset = folder.path().join("float.ron");
    driver.run_command("save the group as an asset");
    driver.enter(asset.to_str().unwrap());
    assert_eq!(driver.document().nodes()["group"].type_id, "asset:float.ron");
    driver.double_click(driver.at("group"));
    driver.click("body");
    driver.press_over("body", NONE, Key::Delete);
    assert!(driver.sees("This is an asset"));
    driver.press(Modifiers::COMMAND, Key::S);
    driver.press(Modifiers::COMMAND, Key::N);
    driver.wait_to_see("particles");
    driver.drop_file(&asset);
    driver.wait_to_see("float.body output");
    driver.press_over("Canvas", Modifiers::COMMAND | Modifiers::ALT, Key::G);
    assert!(driver.sees("Ungroup that one first") && driver.has("float"));
}

#[test]
fn ungrouping_puts_the_nodes_and_their_wires_back() {
    let (_folder, mut driver) = dry_scene();
    driver.drag(driver.rect("ball").min - vec2(14.0, 14.0), driver.at("body"));
    driver.press_over("flap", Modifiers::COMMAND, Key::G);
    assert!(!driver.has("body"));
    driver.press_over("Canvas", Modifiers::COMMAND | Modifiers::ALT, Key::G);
    assert!(driver.has("ball") && !driver.has("group"));
    assert_eq!(driver.wires("simulate", "bodies"), ["body.body"]);
}

#[test]
fn a_group_inside_itself_is_named_and_the_scene_plays_on() {
    let (_folder, mut driver) = dry_scene();
    driver.click("gravity");
    driver.press_over("gravity", Modifiers::COMMAND, Key::G);
    driver.press_over("Canvas", NONE, Key::Enter);
    driver.add_node(driver.rect("Canvas").min + vec2(40.0, 20.0), "group:group");
    driver.wait_to_see("a group cannot contain itself");
    driver.click("Next frame");
    driver.wait_to_see("Frame 2 ");
}

#[test]
fn any_node_can_be_viewed_without_changing_the_project() {
    let (_folder, mut driver) = dry_scene();
    let before = driver.document().clone();
    driver.click("plate");
    driver.press_over("plate", NONE, Key::V);
    driver.wait_to_see("Viewing `plate`");
    // The plate alone is framed, so it is now what the middle of the picture has, and it is no body.
    driver.wait("the plate's own picture", |driver| {
        driver.rect("Scene").shrink(120.0).contains(driver.at("Move freely"))
            && driver.at("Move freely").distance(driver.at("Scene")) < 60.0
    });
    driver.press_over("plate", NONE, Key::V);
    assert!(!driver.sees("Viewing") && *driver.document() == before);
}
