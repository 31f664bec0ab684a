//! Each gesture on the canvas, and groups.

use eframe::egui::{Event, Key, Modifiers, MouseWheelUnit, OutputCommand, PointerButton, TouchPhase, vec2};

use super::{Hands, dry_scene};

const NONE: Modifiers = Modifiers::NONE;

fn place(hands: &Hands, node: &str) -> [f32; 2] {
    hands.document().nodes()[node].at.unwrap()
}

/// The ball and the plate, by a box round them.
fn select_shapes(hands: &mut Hands) {
    hands.drag(hands.rect("ball").min - vec2(14.0, 14.0), hands.at("plate"));
}

#[test]
fn a_node_is_put_into_a_wire_and_wires_are_cut_moved_and_ordered() {
    let (_folder, mut hands) = dry_scene();
    hands.0.hover_at(hands.at("plate") + vec2(0.0, 80.0));
    hands.0.run_steps(2);
    hands.press(Modifiers::SHIFT, Key::A);
    hands.enter("transform");
    let wire = hands.at("ball.shape output").lerp(hands.at("body.shape input"), 0.5);
    hands.drag(hands.at("transform"), wire - vec2(0.0, 8.0));
    assert_eq!(
        [hands.wires("transform", "shape"), hands.wires("body", "shape")],
        [["ball.shape"], ["transform.shape"]]
    );
    hands.undo();
    assert_eq!(hands.wires("body", "shape"), ["ball.shape"], "the drag was one step");

    hands.drag_with(Modifiers::COMMAND, wire - vec2(0.0, 20.0), wire + vec2(5.0, 20.0));
    assert!(hands.wires("body", "shape").is_empty());
    hands.undo();
    hands.right_click(wire);
    assert!(hands.wires("body", "shape").is_empty());
    hands.undo();

    hands.drag(hands.at("pivot.second input"), hands.at("pivot.first input"));
    assert!(hands.wires("pivot", "first") == ["flap.body"] && hands.wires("pivot", "second").is_empty());
    hands.undo();
    // On a node's body, a wire finds the input that fits.
    hands.drag(hands.at("flap.body output"), hands.at("simulate"));
    hands.click("simulate");
    hands.click("Order of bodies (2)");
    hands.click("Raise flap.body");
    assert_eq!(hands.wires("simulate", "bodies"), ["flap.body", "body.body"]);
}

#[test]
fn a_selection_is_duplicated_bypassed_renamed_and_deleted() {
    let (_folder, mut hands) = dry_scene();
    select_shapes(&mut hands);
    hands.drag_with(Modifiers::SHIFT, hands.at("flap"), hands.at("flap"));
    hands.press_over("flap", Modifiers::SHIFT, Key::D);
    assert!(hands.has("ball_2") && hands.wires("flap_2", "shape") == ["plate_2.shape"]);
    hands.press_over("flap", NONE, Key::M);
    assert!(hands.document().nodes()["ball_2"].bypass && !hands.document().nodes()["ball"].bypass);
    hands.press_over("flap", NONE, Key::X);
    assert_eq!(hands.document().nodes().len(), 10);

    hands.double_click(hands.at("ball"));
    hands.enter("мяч 球");
    assert_eq!(hands.wires("body", "shape"), ["мяч 球.shape"]);
    hands.press(NONE, Key::F2);
    hands.enter("body");
    assert!(
        hands.sees("there is a node `body` already") && hands.document().to_ron().contains("must survive")
    );
    hands.right_click(hands.at("pivot"));
    hands.click("Delete X");
    assert!(!hands.has("pivot"));
}

#[test]
fn nodes_are_copied_as_text_into_another_project_and_other_text_is_refused() {
    let (_folder, mut hands) = dry_scene();
    select_shapes(&mut hands);
    hands.0.event(Event::Copy);
    hands.0.step();
    let copied = hands
        .0
        .output()
        .platform_output
        .commands
        .iter()
        .find_map(|own| if let OutputCommand::CopyText(text) = own { Some(text.clone()) } else { None });
    hands.press(Modifiers::COMMAND, Key::N);
    for (text, count) in [
        (copied.unwrap(), 10),
        ("Dear Ann, (see below".into(), 10),
        (r#""ball": (type: "sphere")"#.into(), 11),
    ] {
        hands.0.event(Event::Paste(text));
        hands.0.run_steps(3);
        assert_eq!(hands.document().nodes().len(), count);
    }
    assert!(
        hands.sees("not a graph of nodes") && hands.has("ball_2") && hands.param("ball", "radius") == "0.2"
    );
    assert!(hands.document().to_ron().contains("must survive"));
}

#[test]
fn frames_carry_their_nodes_notes_take_text_and_tidying_leaves_no_overlap() {
    let (_folder, mut hands) = dry_scene();
    select_shapes(&mut hands);
    hands.press_over("flap", Modifiers::COMMAND, Key::J);
    hands.enter("Shapes");
    hands.press_over("flap", NONE, Key::Home);
    hands.drag(hands.at("frame"), hands.at("frame") + vec2(0.0, 40.0));
    assert!(
        place(&hands, "ball")[1] > 30.0
            && place(&hands, "flap")[1] == 130.0
            && hands.param("frame", "text") == "\"Shapes\""
    );
    hands.0.hover_at(hands.rect("Canvas").right_top() + vec2(-260.0, 10.0));
    hands.0.run_steps(2);
    hands.press(Modifiers::SHIFT, Key::P);
    hands.enter("Try cork");
    hands.press_over("Canvas", NONE, Key::Period);
    let corner = hands.rect("note").right_top() + vec2(-3.0, 0.5 * hands.rect("note").width() - 3.0);
    hands.drag(corner, corner + vec2(40.0, 0.0));
    assert!(
        hands.param("note", "text") == "\"Try cork\""
            && hands.param("note", "width").parse::<f32>().unwrap() > 230.0
    );

    hands.click("Fit");
    hands.drag(hands.at("gravity"), hands.at("simulate") + vec2(5.0, 5.0));
    hands.click("Tidy");
    for (name, node) in hands.document().nodes() {
        assert!(
            node.inputs
                .values()
                .flatten()
                .all(|wire| place(&hands, &wire.node)[0] + 150.0 < place(&hands, name)[0]),
            "{name}"
        );
    }
    assert!((place(&hands, "gravity")[1] - place(&hands, "pivot")[1]).abs() > 60.0);
}

#[test]
fn the_view_pans_zooms_and_frames_all() {
    let (_folder, mut hands) = dry_scene();
    let before = hands.rect("flap");
    let middle = hands.at("Canvas");
    hands.drag_by(PointerButton::Middle, NONE, middle, middle + vec2(80.0, 0.0));
    hands.drag_with(Modifiers::ALT, middle, middle + vec2(80.0, 0.0));
    assert!(hands.rect("flap").left() > before.left() + 120.0);
    let scroll = |hands: &mut Hands| {
        hands.0.event(Event::MouseWheel {
            unit: MouseWheelUnit::Point,
            delta: vec2(0.0, -60.0),
            phase: TouchPhase::Move,
            modifiers: NONE,
        });
        hands.0.run_steps(30);
        hands.rect("flap")
    };
    let zoomed = scroll(&mut hands);
    assert!(zoomed.width() < 0.9 * before.width());
    hands.ask("scroll as a trackpad");
    let panned = scroll(&mut hands);
    assert!((panned.width() - zoomed.width()).abs() < 0.1 && panned.top() < zoomed.top() - 40.0);
    hands.press_over("Canvas", NONE, Key::Home);
    assert_eq!(hands.rect("flap"), before);
}

#[test]
fn a_group_is_made_entered_given_a_parameter_nested_and_used_as_an_asset() {
    let (folder, mut hands) = dry_scene();
    hands.drag(hands.rect("ball").min - vec2(14.0, 14.0), hands.at("body"));
    hands.press_over("flap", Modifiers::COMMAND, Key::G);
    assert!(!hands.has("ball") && hands.wires("simulate", "bodies") == ["group.body"]);
    hands.double_click(hands.at("group"));
    hands.click("ball");
    hands.click("Promote position");
    hands.wire("inputs.+", "body.proxy");
    hands.click("ball");
    hands.press_over("ball", Modifiers::COMMAND, Key::G);
    hands.press_over("Canvas", NONE, Key::U);
    assert!(hands.sees("group.proxy input") && hands.document().groups().count() == 2);
    hands.type_into("position y", "2");
    hands.wait_to_see("height  2.000");

    let asset = folder.path().join("float.ron");
    hands.ask("save the group as an asset");
    hands.enter(asset.to_str().unwrap());
    assert_eq!(hands.document().nodes()["group"].type_id, "asset:float.ron");
    hands.double_click(hands.at("group"));
    hands.click("body");
    hands.press_over("body", NONE, Key::Delete);
    assert!(hands.sees("This is an asset"));
    hands.press(Modifiers::COMMAND, Key::S);
    hands.press(Modifiers::COMMAND, Key::N);
    hands.wait_to_see("particles");
    hands.drop_file(&asset);
    hands.wait_to_see("float.body output");
    hands.press_over("Canvas", Modifiers::COMMAND | Modifiers::ALT, Key::G);
    assert!(hands.sees("Ungroup that one first") && hands.has("float"));
}

#[test]
fn ungrouping_puts_the_nodes_and_their_wires_back() {
    let (_folder, mut hands) = dry_scene();
    hands.drag(hands.rect("ball").min - vec2(14.0, 14.0), hands.at("body"));
    hands.press_over("flap", Modifiers::COMMAND, Key::G);
    assert!(!hands.has("body"));
    hands.press_over("Canvas", Modifiers::COMMAND | Modifiers::ALT, Key::G);
    assert!(hands.has("ball") && !hands.has("group"));
    assert_eq!(hands.wires("simulate", "bodies"), ["body.body"]);
}

#[test]
fn a_group_inside_itself_is_named_and_the_scene_plays_on() {
    let (_folder, mut hands) = dry_scene();
    hands.click("gravity");
    hands.press_over("gravity", Modifiers::COMMAND, Key::G);
    hands.press_over("Canvas", NONE, Key::Enter);
    hands.add_node(hands.rect("Canvas").min + vec2(40.0, 20.0), "group:group");
    hands.wait_to_see("a group cannot contain itself");
    hands.click("Next frame");
    hands.wait_to_see("Frame 2 ");
}

#[test]
fn any_node_can_be_viewed_without_changing_the_project() {
    let (_folder, mut hands) = dry_scene();
    let before = hands.document().clone();
    hands.click("plate");
    hands.press_over("plate", NONE, Key::V);
    hands.wait_to_see("Viewing `plate`");
    // The plate alone is framed, so it is now what the middle of the picture has, and it is no body.
    hands.wait("the plate's own picture", |hands| {
        hands.rect("Scene").shrink(120.0).contains(hands.at("Move freely"))
            && hands.at("Move freely").distance(hands.at("Scene")) < 60.0
    });
    hands.press_over("plate", NONE, Key::V);
    assert!(!hands.sees("Viewing") && *hands.document() == before);
}
