//! What a run is planned to take, and what its set-up costs. The `large_scenes` benchmark has the figures themselves.

#[path = "../../examples/large_scenes/meshes.rs"]
pub mod meshes;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use flotsam_graph::{Cache, Device, Document, Memo, Role};
use flotsam_tests::{Run, resources};

use crate::desk::Desk;
use meshes::{FLUIDS, Form, floating, obj};

const BOXES: &str = r#"(version: 1, timeline: (end: 2), nodes: {
    "box": (type: "box", params: {"size": 0.1}),
    "array": (type: "array", params: {"count": (64, 10, 64), "spacing": (0.11, 0.101, 0.11)}, inputs: {"shape": "box.shape"}),
    "body": (type: "rigid_body", inputs: {"shape": "array.shape"}),
    "chain": (type: "chain", inputs: {"links": "body.body"}),
    "simulate": (type: "simulate", inputs: {"bodies": "body.body"}),
})"#;

/// Enough for what is derived from a mesh to be kept on disk.
const TRIANGLES: usize = 24_000;

fn desk_with(project: &str) -> Desk {
    let desk = Desk::new();
    std::fs::write(desk.path("scene.ron"), project).unwrap();
    desk
}

fn megabytes(desk: &Desk, options: &str) -> f64 {
    desk.ok(&format!("plan scene.ron --device cpu {options}"))["estimated_bytes"].as_f64().unwrap() / 1e6
}

/// The error of a bake that must have been refused before it made any frame.
fn refusal(desk: &Desk, options: &str) -> String {
    let (status, json) = desk.run(&format!("bake scene.ron --device cpu --cache cache {options}"));
    assert!(status == 1 && !desk.path("cache/baked").exists(), "{options}: {json}");
    let error = json["error"].as_str().unwrap();
    assert!(error.contains("MB of memory"), "{error}");
    error.to_owned()
}

#[test]
fn a_plan_counts_bodies_contacts_joints_and_the_program_itself() {
    let desk = desk_with(BOXES);
    // A bake of them peaks at 495 MB.
    let all = megabytes(&desk, "");
    assert!((330.0..740.0).contains(&all), "40,960 boxes are planned at {all} MB");
    let one = megabytes(&desk, "--set array.count=1");
    assert!((12.0..30.0).contains(&one), "{one}");

    let few = "--set array.count=(20,10,20)";
    let touching = megabytes(&desk, few);
    assert!(megabytes(&desk, &format!("{few} --set array.spacing=0.2")) < touching - 3.0, "contacts count");
    assert!(megabytes(&desk, &format!("{few} --no-cache")) < touching - 3.0, "checkpoints count");
    desk.replace("scene.ron", r#""bodies": "body.body""#, r#""joints": "chain.joint""#);
    assert!(megabytes(&desk, few) > touching + 8.0, "joints count");
}

#[test]
fn a_plan_counts_nodes_and_what_inflows_will_add() {
    let boxes: String = (0..1000).map(|number| format!(r#""box{number}": (type: "box"),"#)).collect();
    let wires: String = (0..1000).map(|number| format!(r#""box{number}.shape","#)).collect();
    let desk = desk_with(&BOXES.replace("(64, 10, 64)", "(1000, 1, 1)").replace("0.11,", "0,"));
    let copies = megabytes(&desk, "--set body.motion=static");
    desk.replace(
        "scene.ron",
        r#"{"shape": "array.shape"}),"#,
        &format!(r#"{{"shape": [{wires}]}}), {boxes}"#),
    );
    assert!(megabytes(&desk, "--set body.motion=static") > copies + 3.0);

    // 50 L/s for 10 s is half a cubic metre, and so four million particles.
    let desk = desk_with(
        r#"(version: 1, timeline: (end: 241), nodes: {
            "tank": (type: "tank"),
            "tap": (type: "nozzle", params: {"flow": 50}),
            "water": (type: "flip_solver", params: {"cell": 0.01}, inputs: {"tank": "tank.tank", "emitters": "tap.emitter"}),
            "simulate": (type: "simulate", inputs: {"fluids": "water.fluid"}),
        })"#,
    );
    let poured = megabytes(&desk, "--no-cache");
    assert!((500.0..800.0).contains(&poured), "{poured}");
    assert!(megabytes(&desk, "--no-cache --set tap.open=false") < 30.0);
    assert_eq!(
        megabytes(&desk, "--no-cache --set tap.flow=500"),
        megabytes(&desk, "--no-cache --set tap.flow=900")
    );
}

#[test]
fn a_scene_over_the_budget_is_refused_by_the_node_that_would_take_the_memory() {
    let desk = desk_with(BOXES);
    assert!(refusal(&desk, "--memory 200").contains("rigid bodies"));
    assert!(refusal(&desk, "--memory 8").contains("40960 shapes"));
    // Every pair of these would be a contact.
    assert!(refusal(&desk, "--memory 20000 --set array.spacing=0").contains("rigid bodies"));

    let desk = desk_with(&floating("mesh.obj", FLUIDS[3].1, false));
    std::fs::write(desk.path("mesh.obj"), obj(Form::Torus, 200_000)).unwrap();
    assert!(refusal(&desk, "--memory 12").contains("its file"));
    let planned = megabytes(&desk, "--cache cache").ceil();
    assert!(planned > 40.0, "{planned}");
    assert!(refusal(&desk, "--memory 20").contains("triangles"));
    desk.ok(&format!("bake scene.ron --device cpu --cache cache --memory {planned}"));
    // The program itself is not charged.
    desk_with(BOXES).ok("bake scene.ron --set array.count=2 --memory 1");
}

#[test]
fn the_budget_keeps_within_a_slurm_jobs_memory() {
    let desk = desk_with(BOXES);
    let plan = |mebibytes: &str| {
        let mut command = desk.command("plan scene.ron --device cpu --json");
        let output = command.env("SLURM_MEM_PER_NODE", mebibytes).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    assert!(plan("300")["error"].as_str().unwrap().contains("the budget is 220 MB"));
    assert!(plan("1500")["budget_bytes"].as_u64().unwrap() <= 1102 * 1_000_000);
}

/// A process that runs projects in a folder, with its own memo and the folder's cache.
struct Session<'a> {
    desk: &'a Desk,
    resources: flotsam_graph::Resources,
    memo: Memo,
    /// The activities on the mesh that have begun.
    heard: Arc<Mutex<Vec<String>>>,
    cancel: Arc<AtomicBool>,
}

impl<'a> Session<'a> {
    /// It is cancelled when an activity begins that has these words.
    fn new(desk: &'a Desk, cancel_at: Option<&'static str>) -> Self {
        let mut resources = resources(Device::Cpu);
        resources.cache = Some(Arc::new(Cache::new(0, Some(desk.path("cache")))));
        let session =
            Self { desk, resources, memo: Memo::default(), heard: Arc::default(), cancel: Arc::default() };
        let trace = Arc::downgrade(&session.resources.trace);
        let heard = session.heard.clone();
        let cancel = session.cancel.clone();
        session.resources.trace.listen(move || {
            let (text, _) = trace.upgrade().unwrap().activity().unwrap();
            cancel.fetch_or(cancel_at.is_some_and(|words| text.contains(words)), Ordering::Relaxed);
            heard.lock().unwrap().extend(text.ends_with(" triangles").then_some(text));
        });
        session
    }

    fn open(&mut self, density: u32) -> Run {
        let document = Document::load(&self.desk.path("scene.ron")).unwrap();
        Run::after(&mut self.memo, &self.resources, document, &[("body.density", density.to_string())])
            .unwrap()
    }

    /// The hash of the second frame, and what had to be made of the mesh for it.
    fn run(&mut self, density: u32) -> (String, Vec<String>) {
        let mut run = self.open(density);
        run.go_to(2).unwrap();
        (run.records[0].1.state_hash(), std::mem::take(&mut self.heard.lock().unwrap()))
    }
}

#[test]
fn a_mesh_is_prepared_once_for_every_density_and_process_and_anew_when_it_changes() {
    let forms = [Form::Lumpy, Form::Bowl, Form::Torus, Form::Dirty];
    for ((fluid, node), form) in FLUIDS.into_iter().zip(forms) {
        let desk = desk_with(&floating("mesh.obj", node, form == Form::Lumpy));
        std::fs::write(desk.path("mesh.obj"), obj(form, TRIANGLES)).unwrap();
        let mut editor = Session::new(&desk, None);
        let (hash, made) = editor.run(500);
        assert!(made.len() >= 2 && made[0].contains("convex hull"), "{fluid}: {made:?}");
        assert_eq!(editor.run(400).1, [""; 0], "{fluid}");
        assert_eq!(Session::new(&desk, None).run(500), (hash, Vec::new()), "{fluid}");

        std::fs::write(desk.path("mesh.obj"), obj(Form::Ball, TRIANGLES)).unwrap();
        assert!(Session::new(&desk, None).run(500).1.len() >= 2, "{fluid}");
    }
}

#[test]
fn each_part_of_a_meshs_preparation_can_be_cancelled() {
    for (activity, fluid) in
        [("convex hull", 0), ("convex parts", 0), ("distance field", 2), ("making the hull", 3)]
    {
        let desk = desk_with(&floating("mesh.obj", FLUIDS[fluid].1, activity == "convex parts"));
        std::fs::write(desk.path("mesh.obj"), obj(Form::Lumpy, TRIANGLES)).unwrap();
        let mut session = Session::new(&desk, Some(activity));
        let program = session.open(500).program;
        let simulation = program.simulation(program.plan().with_role(Role::Simulation)[0]).unwrap();
        let error = simulation.start(&session.cancel).err().unwrap_or_else(|| panic!("{activity} went on"));
        assert_eq!(error.message(), "cancelled");
    }
}

/// Slivers are merged, which a mesh of 1,200 triangles is too small for.
#[test]
fn a_mesh_of_slivers_floats_as_a_coarse_one_does() {
    for (form, fluid) in [(Form::Tube, 0), (Form::Cylinder, 1)] {
        let probe = r#""height": (type: "body_probe", inputs: {"frames": "simulate.frames", "body": "body.body"}), "gravity":"#;
        let desk =
            desk_with(&floating("mesh.obj", FLUIDS[fluid].1, true).replacen(r#""gravity":"#, probe, 1));
        let [coarse, fine] = [1200, 40_000].map(|triangles| {
            std::fs::write(desk.path("mesh.obj"), obj(form, triangles)).unwrap();
            let overrides = [("timeline.end", "20".to_owned()), ("body.density", "150".to_owned())];
            Run::new(desk.path("scene.ron").to_str().unwrap(), &overrides).unwrap().table().unwrap()
        });
        let rise = |table: &flotsam_tests::Table| table.last("height") - table.at("height", 0.0);
        assert!(rise(&coarse) > 0.02, "{form:?} {}", rise(&coarse));
        assert!(
            (rise(&fine) / rise(&coarse) - 1.0).abs() < 0.03,
            "{form:?} {} {}",
            rise(&fine),
            rise(&coarse)
        );
    }
}

/// A fine mesh must collide as exactly as a coarse one, whose hull has all its corners.
#[test]
fn a_fine_mesh_comes_to_rest_on_its_own_surface() {
    let desk = desk_with(
        r#"(version: 1, nodes: {
            "mesh": (type: "obj_import", params: {"path": "mesh.obj", "size": 1}),
            "raised": (type: "transform", params: {"translate": (0, 0.17, 0)}, inputs: {"shape": "mesh.shape"}),
            "body": (type: "rigid_body", inputs: {"shape": "raised.shape"}),
            "bin": (type: "tank", params: {"size": 4}),
            "world": (type: "rigid_world", inputs: {"bin": "bin.tank"}),
            "gravity": (type: "gravity"),
            "simulate": (type: "simulate", inputs: {"bodies": "body.body", "forces": "gravity.force", "world": "world.world"}),
            "height": (type: "body_probe", inputs: {"frames": "simulate.frames", "body": "body.body"}),
        })"#,
    );
    let height = |triangles: usize, collider: &str| {
        std::fs::write(desk.path("mesh.obj"), obj(Form::Torus, triangles)).unwrap();
        let document = Document::load(&desk.path("scene.ron")).unwrap();
        let mut run =
            Run::of(&resources(Device::Cpu), document, &[("body.collider", collider.into())]).unwrap();
        run.go_to(12).unwrap();
        run.probes().unwrap()["height"]
    };
    // The tube's radius is 0.15 m, and contacts let it sink by up to a millimetre.
    let coarse = height(3200, "hull");
    assert!((coarse - 0.15).abs() < 1e-3, "{coarse}");
    for (triangles, collider) in [(80_000, "hull"), (130_000, "hull"), (80_000, "convex_parts")] {
        let fine = height(triangles, collider);
        assert!((fine - coarse).abs() < 3e-4, "{collider}: {fine} against {coarse}");
    }
}
