//! Nothing of the user's is overwritten, lost or sent away.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::desk::Desk;
use crate::takes::{bake_until, files};

pub const STOPS_AT_FRAME_4: &str = "--set gravity.acceleration=(0,-9.81/(4-floor(frame)),0)";

pub fn cube(side: f32) -> String {
    let corners = [0.0, side].map(|z| {
        [(0.0, 0.0), (side, 0.0), (side, side), (0.0, side)].map(|(x, y)| format!("v {x} {y} {z}\n"))
    });
    corners.concat().concat() + "f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n"
}

impl Desk {
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[cfg(unix)]
    pub fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(self.path(target), self.path(name)).unwrap();
    }

    /// The error of a command that must fail.
    pub fn refusal(&self, line: &str) -> String {
        let (status, json) = self.run(line);
        assert_eq!(status, 1, "{line}: {json}");
        json["error"].as_str().unwrap().to_owned()
    }

    /// `shot/p.ron`, in which `shot/cube.obj` falls, with more nodes.
    pub fn with_falling_cube(more: &str) -> Self {
        let desk = Self::new();
        desk.write("shot/cube.obj", &cube(0.2));
        let project = format!(
            r#"(version: 1, timeline: (end: 6), controls: {{"stem": "cube"}}, nodes: {{
                "mesh": (type: "obj_import", params: {{"path": "cube.obj", "units": "m"}}),
                "body": (type: "rigid_body", inputs: {{"shape": "mesh.shape"}}),
                "gravity": (type: "gravity"),
                "simulate": (type: "simulate", inputs: {{"bodies": "body.body", "forces": "gravity.force"}}),
                "height": (type: "body_probe", inputs: {{"frames": "simulate.frames", "body": "body.body"}}),
                {more}
            }})"#
        );
        desk.write("shot/p.ron", &project);
        desk
    }
}

fn export_node(path: &str) -> String {
    format!(
        r#""out": (type: "export", params: {{"path": "{path}"}}, inputs: {{"frames": "simulate.frames"}}),"#
    )
}

/// Every file below `folder`, hidden ones too.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let of = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap_or_default())]),
    };
    entries.flat_map(of).collect()
}

#[cfg(unix)]
#[test]
fn a_pack_takes_a_file_from_outside_only_when_told_to_and_shows_its_real_path() {
    let image = |path: &str| format!(r#""a": (type: "image", params: {{"path": {path}}}),"#);
    let ways = [
        (image(r#""../mine/photo.png""#), "mine/photo.png"),
        (image(r#""link.png""#), "mine/photo.png"),
        (image(r#""linked/photo.png""#), "mine/photo.png"),
        (image(r#"Expr("'../mine/' + 'photo.png'")"#), "mine/photo.png"),
        (image(r#""disguised.png""#), "shot/key.txt"),
        (r#""a": (type: "asset:../mine/part.ron"),"#.to_owned(), "mine/part.ron"),
        (r#""a": (type: "asset:inner.ron"),"#.to_owned(), "mine/photo.png"),
        (r#""a": (type: "obj_import", params: {"path": "painted.obj"}),"#.to_owned(), "mine/paint.mtl"),
        (r#""a": (type: "deforming_collider", params: {"path": "s.#.obj"}),"#.to_owned(), "mine/scan.obj"),
    ];
    for (node, private) in ways {
        let desk = Desk::with_falling_cube(&node);
        for file in ["mine/photo.png", "mine/paint.mtl", "mine/scan.obj", "shot/key.txt"] {
            desk.write(file, "# PRIVATE");
        }
        desk.write("mine/part.ron", "// PRIVATE\n(version: 1, nodes: {})");
        desk.write(
            "shot/inner.ron",
            &format!("(version: 1, nodes: {{{}}})", image(r#""../mine/photo.png""#)),
        );
        desk.write("shot/painted.obj", &format!("mtllib ../mine/paint.mtl\n{}", cube(1.0)));
        desk.link("shot/link.png", "mine/photo.png");
        desk.link("shot/linked", "mine");
        desk.link("shot/disguised.png", "shot/key.txt");
        desk.link("shot/s.1.obj", "mine/scan.obj");
        let real = desk.path(private).canonicalize().unwrap().display().to_string();
        let refusal = desk.refusal("pack shot/p.ron --out p.zip");
        assert!(refusal.contains(&real) && refusal.contains("--include-outside"), "{node}: {refusal}");
        assert!(!desk.path("p.zip").exists());

        let packed = desk.ok("pack shot/p.ron --out p.zip --include-outside");
        assert_eq!(packed["outside"], serde_json::json!([real]), "{node}");
        // It now stands alone.
        assert_eq!(desk.ok("pack p.zip --out again.zip")["files"], packed["files"], "{node}");
    }
}

#[test]
fn a_pack_s_default_name_replaces_only_a_pack() {
    let desk = Desk::with_falling_cube("");
    desk.ok("pack shot/p.ron");
    desk.ok("pack shot/p.ron");
    desk.write("shot/p.zip", "holiday pictures");
    assert!(desk.refusal("pack shot/p.ron").contains("--out"));
    assert_eq!(desk.read("shot/p.zip"), "holiday pictures");
}

#[cfg(unix)]
#[test]
fn a_project_s_path_writes_through_no_link_that_leaves_its_folder() {
    let ways = [
        ("out.csv", "shot/out.csv", "mine/diary.txt"),
        ("out.csv", "shot/out.csv", "mine/budget.csv"),
        ("out.csv", "shot/out.csv", "mine/new.csv"),
        ("linked/new/out.csv", "shot/linked", "mine"),
        ("s.#.ply", "shot/s.5.ply", "mine/new.ply"),
        ("missing/../../mine/new.csv", "shot/unused", "mine"),
        ("out.csv", "shot/.flotsam-written", "mine/diary.txt"),
    ];
    for (path, link, target) in ways {
        let desk = Desk::with_falling_cube(&export_node(path));
        desk.write("mine/diary.txt", "my diary");
        desk.write("mine/budget.csv", "my,budget");
        desk.link(link, target);
        let before = contents(&desk.path("mine"));
        desk.refusal("export shot/p.ron");
        assert!(contents(&desk.path("mine")) == before && !desk.path("mine/new").exists(), "{path}");
    }
}

#[test]
fn a_project_s_or_a_pack_s_path_replaces_only_what_flotsam_wrote_there() {
    let desk = Desk::with_falling_cube(&export_node("Documents/budget.csv"));
    desk.ok("pack shot/p.ron --out me/shot.zip");
    for (source, file) in
        [("shot/p.ron", "shot/Documents/budget.csv"), ("me/shot.zip", "me/Documents/budget.csv")]
    {
        let export = format!("export {source}");
        desk.write(file, "my,budget");
        assert!(desk.refusal(&export).contains("budget.csv"));
        assert_eq!(desk.read(file), "my,budget");
        // Once the user has named it, it is Flotsam's.
        desk.ok(&format!("{export} --out {file}"));
        desk.ok(&format!("{export} --frames 1..2"));
        desk.ok(&format!("{export} --frames 1..3"));
        assert_eq!(desk.read(file).lines().count(), 4);
        desk.replace(file, "height", "my notes");
        desk.refusal(&export);
        assert!(desk.read(file).contains("my notes"));
    }
}

#[test]
fn no_output_replaces_a_project_or_a_file_that_it_names() {
    let desk = Desk::with_falling_cube(
        r#""spare": (type: "obj_import", params: {"path": "spare.obj"}),
        "computed": (type: "obj_import", params: {"path": Expr("if(true, stem + '2.obj', 'untaken.obj')")}),
        "part": (type: "asset:parts/part.ron"),
        "floor": (type: "deforming_collider", params: {"path": "floor.#.obj"}),
        "sky": (type: "image", params: {"path": "001/sky.1.png"}, bypass: true),"#,
    );
    desk.write(
        "shot/parts/part.ron",
        r#"(version: 1, nodes: {"a": (type: "obj_import", params: {"path": "in.obj"})})"#,
    );
    desk.replace("shot/p.ron", r#""stem": "cube""#, r#""stem": "cube", "later": "later.obj""#);
    let meshes = ["spare.obj", "cube2.obj", "untaken.obj", "parts/in.obj", "floor.1.obj", "later.obj"];
    for name in meshes.iter().chain(&["001/sky.1.png"]) {
        desk.write(&format!("shot/{name}"), &cube(0.3));
    }
    desk.write("shot/other.ron", &desk.read("shot/p.ron"));
    let before = contents(&desk.path("shot"));
    let mut lines: Vec<String> =
        meshes.map(|name| format!("export shot/p.ron --frames 1 --out shot/{name}")).into();
    lines.extend(
        [
            "export shot/p.ron --frames 1 --out shot/parts/../cube.obj --set mesh.path=shot/spare.obj",
            "export shot/p.ron --frames 2..3 --out shot/floor.###.obj",
            "render shot/p.ron --out shot/001/sky.#.png",
            "wedge shot/p.ron --vary body.density=1,2 --render sky.#.png --out shot",
            "submit shot/p.ron --vary body.density=1,2 --render sky.#.png --out shot --to openjd",
            "bake shot/p.ron --probes shot/other.ron",
            "bake shot/p.ron --trace shot/other.ron",
            "pack shot/p.ron --out shot/other.ron",
            "compare shot/p.ron --vary body.density=1,2 --out shot/other.ron",
        ]
        .map(String::from),
    );
    for line in lines {
        let refusal = desk.refusal(&line);
        assert!(refusal.contains("not overwritten") || refusal.contains("must end in"), "{line}: {refusal}");
        assert!(contents(&desk.path("shot")) == before, "{line}");
    }
}

#[cfg(unix)]
#[test]
fn the_user_s_own_path_follows_a_link_only_to_a_file_of_its_type() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::with_falling_cube("");
    desk.write("table.csv", "old");
    std::fs::set_permissions(desk.path("table.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    desk.link("good.csv", "table.csv");
    desk.link("bad.csv", "scene.ron");
    desk.link("mesh.obj", "shot/cube.obj");
    desk.link("loop.csv", "loop.csv");
    desk.ok("bake shot/p.ron --probes good.csv");
    assert!(desk.path("good.csv").is_symlink() && desk.read("table.csv").starts_with("frame,"));
    assert_eq!(desk.path("table.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(desk.refusal("bake shot/p.ron --probes bad.csv").contains("scene.ron"));
    assert!(desk.refusal("export shot/p.ron --frames 1 --out mesh.obj").contains("not overwritten"));
    assert!(desk.refusal("bake shot/p.ron --probes loop.csv").contains("circle"));
    let piped = desk.command("bake shot/p.ron --probes /dev/stdout").output().unwrap();
    assert!(piped.stdout.starts_with(b"frame,time,height\n1,"));
}

#[test]
fn a_failed_export_leaves_the_earlier_one_whole() {
    let desk = Desk::new();
    let smoke = flotsam_tests::in_repository("tests/data/every_smoke.ron");
    for name in ["s.usd", "s.#.usda", "s.#.vdb"] {
        let export = format!("export {} --frames 1..6 --device cpu --out out/{name}", smoke.display());
        desk.ok(&export);
        let before = contents(&desk.path("out"));
        desk.refusal(&format!("{export} --set hot.heat=200 {STOPS_AT_FRAME_4}"));
        assert!(contents(&desk.path("out")) == before, "{name}");
    }
    // A sequence that replaces nothing keeps its first frames.
    desk.refusal(&format!("export {} --out new/s.#.vdb {STOPS_AT_FRAME_4}", smoke.display()));
    assert_eq!(contents(&desk.path("new")).len(), 3);
}

#[test]
fn a_usd_export_spares_the_volumes_of_another_with_the_same_stem() {
    let smoke = flotsam_tests::in_repository("tests/data/every_smoke.ron");
    let export = format!("export {} --frames 1..2 --device cpu", smoke.display());
    for [first, second, folder] in [
        ["s.usd", "s.usda", "s_usda_volumes"],
        ["s.usd", "s.##.usd", "s_usd_frames_volumes"],
        ["s_##.usd", "s.usd", "s_usd_volumes"],
    ] {
        let desk = Desk::new();
        // Its own earlier files are no reason for another folder.
        desk.ok(&format!("{export} --out {first} --set hot.heat=200"));
        let earlier = contents(&desk.path("s_volumes"));
        desk.ok(&format!("{export} --out {first}"));
        let before = contents(&desk.path("s_volumes"));
        assert!(before != earlier && before.len() == 2, "{first}");
        desk.ok(&format!("{export} --out {second} --set hot.heat=200"));
        assert!(contents(&desk.path("s_volumes")) == before, "{second}");
        assert_eq!(contents(&desk.path(folder)).len(), 2, "{second}");
    }
}

#[test]
fn a_failed_bake_writes_the_probes_that_it_has_but_spares_an_earlier_table() {
    let desk = Desk::with_falling_cube("");
    let lines_after = |options: &str| {
        desk.run(&format!("bake shot/p.ron --probes p.csv {options}"));
        desk.read("p.csv").lines().count()
    };
    assert_eq!([STOPS_AT_FRAME_4, "", STOPS_AT_FRAME_4].map(lines_after), [4, 7, 7]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_write_the_probes_so_far_and_leave_no_draft() {
    for signal in ["-INT", "-TERM"] {
        let desk = Desk::new();
        desk.write("p.csv", "old");
        let child = bake_until(&desk, "scene.ron --frames 1..100000 --probes p.csv", 8);
        crate::takes::signal(signal, &child);
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
        desk.ok("bake scene.ron --frames 1..3 --cache c --probes whole.csv");
        assert!(desk.read("p.csv").starts_with(&desk.read("whole.csv")), "{signal}");

        desk.ok("export scene.ron --out out/s.usd");
        let before = contents(&desk.path("out"));
        let mut export = desk.command("export scene.ron --frames 1..100000 --cache e --out out/s.usd");
        let mut child = export.stderr(std::process::Stdio::null()).spawn().unwrap();
        while files(&desk.path("e"), "frame").len() < 8 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        crate::takes::signal(signal, &child);
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert!(contents(&desk.path("out")) == before, "{signal}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_closing_terminal_stops_a_bake_cleanly_unless_it_runs_under_nohup() {
    for (launcher, is_stopped) in [("env --default-signal=HUP", true), ("nohup", false)] {
        let desk = Desk::new();
        let words: Vec<&str> = launcher.split(' ').collect();
        let mut command = std::process::Command::new(words[0]);
        command.args(&words[1..]).arg(crate::desk::PROGRAM).current_dir(desk.path(""));
        command.args("bake scene.ron --frames 1..100000 --cache c --probes p.csv".split(' '));
        let mut child =
            command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
        let reaches = |child: &mut std::process::Child, frames: usize| {
            while files(&desk.path("c"), "frame").len() < frames && child.try_wait().unwrap().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            child.try_wait().unwrap().is_none()
        };
        assert!(reaches(&mut child, 8));
        crate::takes::signal("-HUP", &child);
        let frames = files(&desk.path("c"), "frame").len();
        assert_eq!(!reaches(&mut child, frames + 150), is_stopped, "{launcher}");
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(desk.path("p.csv").exists(), is_stopped, "{launcher}");
    }
}

#[test]
fn an_export_removes_the_drafts_that_a_killed_one_left_days_ago() {
    let desk = Desk::with_falling_cube(&export_node("unused.csv"));
    let last_week = std::time::SystemTime::now() - std::time::Duration::from_secs(7 * 86_400);
    let names = ["shot/out/.flotsam-draft-old", "shot/out/.flotsam-notes", "shot/out/.flotsam-draft-new"];
    for name in names.iter() {
        desk.write(name, "");
    }
    for name in &names[..2] {
        std::fs::File::options().write(true).open(desk.path(name)).unwrap().set_modified(last_week).unwrap();
    }
    desk.ok("export shot/p.ron --set out.path=out/s.####.ply");
    assert_eq!(names.map(|name| desk.path(name).exists()), [false, true, true]);
}

#[test]
fn a_job_takes_from_outside_only_the_files_that_it_needs() {
    let desk = Desk::with_falling_cube(r#""a": (type: "image", params: {"path": "../photo.png"}),"#);
    desk.write("photo.png", "PRIVATE");
    desk.ok("submit shot/p.ron --set mesh.path=wedge.obj --to openjd --out farm");
    desk.ok("task farm/job/job.json bake 0");
    assert_eq!([files(&desk.path("farm"), "obj").len(), files(&desk.path("farm"), "png").len()], [1, 0]);
}
