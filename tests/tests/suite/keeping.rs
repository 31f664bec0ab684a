//! A take keeps its name, its frames and the very files that it was baked from.

use flotsam_graph::{Device, Takes};
use flotsam_tests::{Run, resources};

use crate::desk::Desk;
use crate::safety::{STOPS_AT_FRAME_4, contents, cube};
use crate::takes::{files, warnings};

fn names(desk: &Desk) -> Vec<String> {
    let mut names: Vec<String> =
        Takes::at(&desk.path("c")).list().0.into_iter().map(|take| take.name).collect();
    names.sort();
    names
}

/// Whether the project that the take keeps makes the take's frames.
fn plays(desk: &Desk, title: &str) -> bool {
    let takes = Takes::at(&desk.path("c"));
    let take = takes.find(title).unwrap();
    let document = takes.document(&take, &flotsam_nodes::registry()).unwrap();
    Run::of(&resources(Device::Cpu), document, &[]).is_ok_and(|run| take.shared_with(&run.program) == 6)
}

fn has_copy(desk: &Desk, text: &str) -> bool {
    contents(&desk.path("c")).values().any(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_take_keeps_its_mesh_however_the_path_was_written_and_whenever_it_is_pinned() {
    let in_group = r#"groups: {"part": (controls: {"name": "other"}, nodes: {
        "mesh": (type: "obj_import", params: {"path": Expr("'../far/' + name + '.obj'"), "units": "m"}),
        "outputs": (type: "group_outputs", inputs: {"shape": "mesh.shape"}),
    })}, nodes: {"#;
    let plain = r#"(type: "obj_import", params: {"path": "cube.obj", "units": "m"})"#;
    let with_path = |path: &str| plain.replace(r#""cube.obj""#, path);
    let ways = [
        plain.to_owned(),
        with_path(r#""../far/cube.obj""#),
        with_path(r#""HOME/far/cube.obj""#),
        with_path(r#"Expr("stem + '.obj'")"#),
        with_path(r#"Expr("'../far/' + stem + '.obj'")"#),
        with_path(r#"Expr("\"HOME/far/it's/\" + stem + '.obj'")"#),
        r#"(type: "group:part", params: {"name": Expr("stem")})"#.to_owned(),
        r#"(type: "asset:../far/part.ron")"#.to_owned(),
    ];
    for (mesh, pins_later) in ways.iter().flat_map(|mesh| [(mesh, false), (mesh, true)]) {
        let desk = Desk::with_falling_cube("");
        for name in ["far/cube.obj", "far/it's/cube.obj"] {
            desk.write(name, &cube(0.2));
        }
        let outputs = r#""outputs": (type: "group_outputs", inputs: {"shape": "mesh.shape"})"#;
        desk.write("far/part.ron", &format!(r#"(version: 1, nodes: {{"mesh": {plain}, {outputs}}})"#));
        let home = desk.path("").to_string_lossy().replace('\\', "/");
        desk.replace("shot/p.ron", plain, &mesh.replace("HOME/", &home));
        if mesh.contains("group:") {
            desk.replace("shot/p.ron", "nodes: {", in_group);
        }
        let mut said =
            desk.ok(&format!("bake shot/p.ron --cache c {}", if pins_later { "" } else { "--pin" }));
        let id = said["take"].as_str().unwrap().to_owned();
        if pins_later {
            assert!(plays(&desk, &id), "{mesh}");
            said = desk.ok(&format!("cache pin {id} --cache c"));
        }
        for folder in ["shot", "far"] {
            std::fs::remove_dir_all(desk.path(folder)).unwrap();
        }
        assert!(plays(&desk, &id) && warnings(&said).is_empty(), "{mesh}: {said}");
    }
}

#[test]
fn pinning_names_a_file_that_has_changed_and_stores_it_only_once_it_is_back() {
    let desk = Desk::with_falling_cube("");
    desk.write("shot/cube.obj", &format!("mtllib paint.mtl\n{}", cube(0.2)));
    desk.write("shot/paint.mtl", "newmtl red");
    let id = desk.ok("bake shot/p.ron --cache c")["take"].as_str().unwrap().to_owned();
    let pin = || desk.ok(&format!("cache pin {id} --cache c"))["diagnostics"].to_string();
    let baked = desk.read("shot/cube.obj");
    desk.write("shot/cube.obj", &cube(0.4));
    let said = pin();
    assert!(said.contains("cube.obj") && !said.contains("paint.mtl"), "{said}");
    assert!(!has_copy(&desk, &cube(0.4)) && has_copy(&desk, "newmtl red") && !plays(&desk, &id));
    desk.write("shot/cube.obj", &baked);
    desk.write("shot/paint.mtl", "newmtl blue");
    assert_eq!(pin(), "[]");
    desk.write("shot/cube.obj", &cube(0.4));
    assert!(plays(&desk, &id) && !has_copy(&desk, "newmtl blue"));
}

#[test]
fn a_failed_bake_takes_no_name_and_no_pin() {
    let desk = Desk::with_falling_cube("");
    let good = desk.ok("bake shot/p.ron --take hero --cache c --frames 1..3")["take"].clone();
    // The second has the good take's frames, and would have taken its place.
    for gravity in [STOPS_AT_FRAME_4, "--set gravity.acceleration=(0,-9.81-0*sqrt(4-frame),0)"] {
        desk.refusal(&format!("bake shot/p.ron --take hero --pin --cache c {gravity}"));
    }
    let takes = Takes::at(&desk.path("c"));
    assert_eq!(takes.find("hero").unwrap().id, good);
    assert!(names(&desk) == ["", "", "hero"] && takes.list().0.iter().all(|take| !take.is_pinned));
    assert!(warnings(&desk.ok("cache verify --cache c")).contains("did not finish"));
    desk.ok("bake shot/p.ron --take hero --cache c --set body.density=300");
    assert!(takes.find("hero").unwrap().id != good && names(&desk) == ["", "", "", "hero"]);
}

#[test]
fn a_prune_spares_named_takes_and_a_bare_one_deletes_no_bake_unasked() {
    let desk = Desk::with_falling_cube("");
    desk.ok("bake shot/p.ron --take hero --cache c");
    desk.ok("bake shot/p.ron --cache c --set body.density=300");
    desk.ok("export shot/p.ron --cache c --set body.density=400 --out p.csv");
    let frames = || files(&desk.path("c"), "frame").len();
    assert!(warnings(&desk.ok("cache prune --cache c")).contains("--yes") && frames() == 12);
    for options in ["--yes", "--keep 0", "--older-than 0"] {
        desk.ok(&format!("cache prune {options} --cache c"));
        assert!(names(&desk) == ["hero"] && frames() == 6, "{options}");
    }
    desk.ok("cache prune hero --cache c");
    assert_eq!(frames(), 0);
}

#[test]
fn verify_fails_on_missing_frames_until_they_are_baked_again() {
    let desk = Desk::with_falling_cube("");
    desk.ok("bake shot/p.ron --take hero --pin --cache c");
    for frame in files(&desk.path("c"), "frame")[..3].iter() {
        std::fs::remove_file(frame).unwrap();
    }
    for which in ["hero", ""] {
        assert!(desk.refusal(&format!("cache verify {which} --cache c")).contains("`hero` lacks frames"));
    }
    desk.ok("bake shot/p.ron --cache c");
    desk.ok("cache verify hero --cache c");
}

#[test]
fn another_maker_s_bake_is_another_take_and_each_plays_and_is_pruned_as_its_own() {
    let desk = Desk::new();
    crate::release::copy_fixtures(&desk);
    let plays_the_release_s_frames = || {
        let compared = desk.ok("compare project/project.ron --take first --out page.html --cache cache");
        compared["runs"][0]["failure"].is_null() && warnings(&compared).contains("solver11-")
    };
    let frames = || files(&desk.path("cache/baked"), "frame").len();
    let count = frames();
    let new = desk.ok("bake project/project.ron --cache cache");
    assert!(frames() == count + 4 && plays_the_release_s_frames());
    assert!(desk.refusal("bake project/project.ron --take first --cache cache").contains("pinned"));
    desk.ok(&format!("cache prune {} --cache cache", new["take"].as_str().unwrap()));
    assert!(frames() == count && plays_the_release_s_frames());
}

#[test]
fn naming_a_bake_again_updates_its_look_unless_it_is_pinned_and_a_name_never_moves_in_silence() {
    let desk = Desk::with_falling_cube("");
    let bake = |options: &str| desk.ok(&format!("bake shot/p.ron --cache c {options}"));
    let has_probe = |name: &str| {
        let takes = Takes::at(&desk.path("c"));
        takes.settings(&takes.find("hero").unwrap()).unwrap().nodes().contains_key(name)
    };
    let id = bake("--take hero")["take"].as_str().unwrap().to_owned();
    desk.replace("shot/p.ron", "height", "second");
    assert!(warnings(&bake("--take hero --pin")).is_empty() && has_probe("second"));
    assert_eq!(warnings(&bake("--take hero --pin")), "");
    desk.replace("shot/p.ron", "second", "third");
    assert!(warnings(&bake("--take hero")).contains("unpin") && has_probe("second"));
    desk.ok("cache unpin hero --cache c");
    assert!(warnings(&bake("--take hero --set body.density=300")).contains(&id));
    assert!(desk.refusal(&format!("cache name hero {id} --cache c")).contains("id of another"));
}

#[test]
fn verify_fails_on_a_damaged_copy_of_a_mesh_and_pinning_mends_that() {
    let desk = Desk::with_falling_cube("");
    desk.ok("bake shot/p.ron --take hero --pin --cache c");
    std::fs::write(&files(&desk.path("c"), "obj")[0], "junk").unwrap();
    assert!(desk.refusal("cache verify hero --cache c").contains("cube.obj"));
    desk.ok("cache pin hero --cache c");
    desk.ok("cache verify --cache c");
}
