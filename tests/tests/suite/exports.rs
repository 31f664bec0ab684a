//! Exports, as far as they can be checked without other programs. `tests/outside/` has those.

use std::collections::HashMap;

use flotsam_formats::export::Capabilities;
use flotsam_graph::{Device, Evaluator, Role};
use flotsam_tests::{Run, in_repository, resources};

use crate::desk::Desk;

/// A folder whose scene has an export node that has these parameters.
fn desk_with(params: &str) -> Desk {
    let desk = Desk::new();
    let inputs = r#"{"frames": "simulate.frames", "camera": "camera.camera"}"#;
    desk.replace(
        "scene.ron",
        "nodes: {",
        &format!(r#"nodes: {{ "export": (type: "export", params: {{{params}}}, inputs: {inputs}),"#),
    );
    desk
}

#[test]
fn no_parameter_of_the_export_node_is_ignored() {
    let desk = desk_with(r#""path": "shot.usda""#);
    let outcome = |settings: &str| {
        let json = desk.ok(&format!("export scene.ron --frames 2 {settings}"));
        let files = json["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| std::fs::read(desk.path(name.as_str().unwrap())).unwrap());
        (files.collect::<Vec<_>>(), json["files"].clone(), json["diagnostics"].clone())
    };
    let changes = "path=b.usda bodies=false particles=true volumes=all up_axis=z units=mm offset=0,0,1 \
        aspect=1 sea_size=1 sea_cells=9";
    assert_eq!(changes.split(' ').count(), flotsam_nodes::registry().find("export").unwrap().params.len());
    let plain = outcome("");
    assert!(plain == outcome(""));
    for change in changes.split(' ') {
        assert!(outcome(&format!("--set export.{change}")) != plain, "{change}");
    }
}

#[test]
fn a_project_s_own_path_cannot_leave_its_folder_or_replace_its_files() {
    let desk = desk_with("");
    let error =
        |line: &str| desk.run(&format!("export scene.ron {line}")).1["error"].as_str().unwrap().to_owned();
    let outside = Desk::new();
    for path in ["../x.usd".to_owned(), outside.path("x.usd").display().to_string()] {
        assert!(error(&format!("--set export.path=\"{path}\"")).contains("leads out"));
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(outside.path(""), desk.path("link")).unwrap();
        std::os::unix::fs::symlink(outside.path("wedge.obj"), desk.path("trap.obj")).unwrap();
        assert!(error("--set export.path=\"link/x.usd\"").contains("leads out"));
        assert!(error("--frames 1 --set export.path=\"trap.obj\"").contains("link"));
    }
    let cases = [
        ("", "--out"),
        ("--out a.fbx", "must end in"),
        ("--out a.ply", "needs ####"),
        ("--out a.#.csv", "one file"),
    ];
    for (line, why) in cases {
        assert!(error(line).contains(why), "{line}");
    }
    assert!(error("--frames 1 --out wedge.obj").contains("not overwritten"));
    assert!(error("--out a.#.vdb --set export.volumes=none").contains("nothing to write"));
    assert!(desk.ok("export scene.ron --out a.glb")["diagnostics"].to_string().contains("left out"));
}

#[test]
fn an_exported_sequence_comes_back_as_a_deforming_collider() {
    let desk = Desk::new();
    for name in ["flexing.ron", "tilt.1.obj", "tilt.9.obj"] {
        std::fs::copy(in_repository(&format!("tests/data/{name}")), desk.path(name)).unwrap();
    }
    assert_eq!(
        desk.ok("export flexing.ron --out out/s.%03d.ply --frames 1..5")["files"].as_array().unwrap().len(),
        15
    );
    let floor = desk.ok("inspect out/s.floor.005.ply");
    assert!((floor["bbox_max"][1].as_f64().unwrap() - (0.06 + 0.25 * 0.15)).abs() < 1e-6, "{floor}");
    // The liquid's mesh has other triangles in each frame.
    desk.ok("bake flexing.ron --set method=smoke --set floor.path=out/s.001.ply --set floor.scale=1 \
             --frames 1..3");
}

#[test]
fn a_liquid_in_gltf_is_clear_and_no_mesh_is_left_to_the_default_metal() {
    let desk = Desk::new();
    let handoff = in_repository("tests/data/handoff.ron");
    desk.ok(&format!("export {} --out shot.####.gltf --frames 1001 --device cpu", handoff.display()));
    let file: serde_json::Value =
        serde_json::from_slice(&std::fs::read(desk.path("shot.1001.gltf")).unwrap()).unwrap();
    let meshes = file["meshes"].as_array().unwrap();
    assert_eq!(meshes.len(), 3);
    for mesh in meshes {
        let material = &file["materials"][mesh["primitives"][0]["material"].as_u64().unwrap() as usize];
        assert_eq!(material["pbrMetallicRoughness"]["metallicFactor"], 0.0);
        let index = material["extensions"]["KHR_materials_ior"]["ior"].as_f64();
        assert_eq!(index.map(|index| index as f32), (mesh["name"] == "skin").then_some(1.33));
    }
    assert_eq!(
        file["extensionsUsed"],
        serde_json::json!(["KHR_materials_transmission", "KHR_materials_ior"])
    );
}

#[test]
fn smoke_voxels_are_exact_cubes_in_any_units_and_far_from_the_origin() {
    let desk = Desk::new();
    let handoff = in_repository("tests/data/handoff.ron");
    for setting in ["export.units=mm", "far=2000"] {
        desk.ok(&format!(
            "export {} --out a.####.vdb --frames 1001 --device cpu --set {setting}",
            handoff.display()
        ));
        let file = std::fs::read(desk.path("a.1001.vdb")).unwrap();
        let count = |word: &str| file.windows(word.len()).filter(|found| *found == word.as_bytes()).count();
        assert!(count("ScaleTranslateMap") > 2);
        assert_eq!(count("UniformScaleTranslateMap"), count("ScaleTranslateMap"), "{setting}");
    }
}

#[test]
fn particles_keep_their_ids_through_inflows_drains_and_checkpoints_on_each_device() {
    let has_gpu = crate::gpu_or_skip("the GPU half of the test of particles' ids").is_some();
    for device in [Device::Cpu].into_iter().chain(has_gpu.then_some(Device::Gpu)) {
        let mut run =
            Run::on(&resources(device), "tests/data/every_source.ron", &[("timeline.fps", "100".into())])
                .unwrap();
        let mut at = |frame: i32| {
            run.go_to(frame).unwrap();
            let node = run.program.plan().with_role(Role::Export)[0];
            let cancel = &false.into();
            let result = Evaluator::default().evaluate(
                &run.program,
                node,
                frame,
                &run.records,
                cancel,
                &mut Vec::new(),
            );
            let shot =
                Capabilities::Geometry.select(result.unwrap().downcast_ref().unwrap(), cancel).unwrap().shot;
            let points = &shot.points().next().unwrap().geometry;
            let count = points.positions.len();
            let by_id: HashMap<u64, _> =
                points.ids().unwrap().iter().copied().zip(points.positions.to_vec()).collect();
            assert_eq!(by_id.len(), count);
            by_id
        };
        let first = at(1);
        let before = at(12);
        let after = at(13);
        assert!(
            after.keys().any(|id| !first.contains_key(id)) && first.keys().any(|id| !after.contains_key(id))
        );
        let moves: Vec<f32> =
            before.iter().filter_map(|(id, position)| Some(position.distance(*after.get(id)?))).collect();
        assert!(
            moves.len() > before.len() * 9 / 10 && moves.iter().all(|&position| position < 0.08),
            "{device:?}"
        );
    }
}

#[test]
fn each_of_two_liquids_in_one_simulation_is_written_under_its_own_name() {
    let desk = Desk::new();
    let project = r#"(version: 1, timeline: (end: 1), nodes: {
        "left": (type: "tank"),
        "right": (type: "tank", params: {"position": (3, 0, 0)}),
        "fill": (type: "fill_level", params: {"level": 0.3}),
        "water": (type: "flip_solver", params: {"cell": 0.1},
            inputs: {"tank": "left.tank", "emitters": "fill.emitter"}),
        "oil": (type: "flip_solver", params: {"cell": 0.1},
            inputs: {"tank": "right.tank", "emitters": "fill.emitter"}),
        "run": (type: "simulate", inputs: {"fluids": ["water.fluid", "oil.fluid"]}),
        "skin": (type: "liquid_surface", inputs: {"frames": "run.frames", "fluid": "water.fluid"}),
        "export": (type: "export", inputs: {"frames": "run.frames", "surfaces": "skin.surface"}),
    })"#;
    std::fs::write(desk.path("two.ron"), project).unwrap();
    desk.ok("export two.ron --out two.obj --device cpu");
    let obj = std::fs::read_to_string(desk.path("two.obj")).unwrap();
    assert_eq!(obj.matches("\no ").count(), 2);
    assert!(obj.contains("o skin\nv -0.5 0 -0.5\n") && obj.contains("o oil_liquid\nv 2.5 0 -0.5\n"));
}

#[test]
fn the_particles_of_a_liquid_with_heat_have_their_temperatures() {
    let desk = Desk::new();
    std::fs::copy(in_repository("tests/data/every_particle.ron"), desk.path("heat.ron")).unwrap();
    let export = r#""out": (type: "export", params: {"particles": true}, inputs: {"frames": "run.frames"}),"#;
    desk.replace("heat.ron", "nodes: {", &format!("nodes: {{ {export}"));
    desk.ok("export heat.ron --out heat.usda --frames 1 --device cpu");
    let layer = std::fs::read_to_string(desk.path("heat.usda")).unwrap();
    let length = |name: &str| {
        let (_, list) = layer.split_once(&format!("{name} = [")).unwrap();
        list.split_once(']').unwrap().0.split(", ").count()
    };
    assert!(length("primvars:temperature") > 1);
    assert_eq!(length("primvars:temperature"), length(" ids"));
}
