//! Packs, and what a stranger could put in one.

use std::io::Write;

use flotsam_tests::in_repository;
use zip::write::SimpleFileOptions;

use crate::desk::Desk;

const PROJECT: &str = r#"// A comment.
(version: 1, timeline: (end: 4), controls: {"which": 0}, nodes: {
    "hull": (type: "asset:../shared/part.ron"),
    "spare": (type: "obj_import", params: {"path": "../wedge.obj"}),
    "secret": (type: "obj_import", params: {"path": "../key.txt"}),
    "choice": (type: "switch", params: {"select": Expr("which")}, inputs: {"options": ["hull.shape", "spare.shape"]}),
    "body": (type: "rigid_body", inputs: {"shape": "choice.chosen"}),
    "floor": (type: "deforming_collider", params: {"path": "frames/tilt.$F.obj", "translate": (0, -1, 0)}),
    "gravity": (type: "gravity"),
    "simulate": (type: "simulate", inputs: {"bodies": ["body.body", "floor.body"], "forces": "gravity.force"}),
    "image": (type: "image", params: {"path": "dusk.hdr"}),
})"#;

/// `shot/scene.ron`, whose files are in its folder and out of it.
pub fn scattered() -> Desk {
    let desk = Desk::new();
    let copies = [
        ("projects/meshes/bucket.obj", "shared/meshes/bucket.obj"),
        ("projects/meshes/bucket.mtl", "shared/meshes/bucket.mtl"),
        ("tests/data/tilt.1.obj", "shot/frames/tilt.1.obj"),
        ("tests/data/tilt.9.obj", "shot/frames/tilt.9.obj"),
        ("tests/data/dusk.hdr", "shot/dusk.hdr"),
        ("README.md", "key.txt"),
    ];
    for (from, to) in copies {
        std::fs::create_dir_all(desk.path(to).parent().unwrap()).unwrap();
        std::fs::copy(in_repository(from), desk.path(to)).unwrap();
    }
    let part = r#"(version: 1, nodes: {
        "mesh": (type: "obj_import", params: {"path": "meshes/bucket.obj"}),
        "outputs": (type: "group_outputs", inputs: {"shape": "mesh.shape"}),
    })"#;
    std::fs::write(desk.path("shared/part.ron"), part).unwrap();
    std::fs::write(
        desk.path("shot/scene.ron"),
        PROJECT.replace(
            "\"body\": (type: \"rigid_body\",",
            "\"body\": (type: \"rigid_body\", params: {\"collider\": \"hull\"},",
        ),
    )
    .unwrap();
    desk
}

#[test]
fn a_pack_runs_anywhere_with_all_its_branches_and_plays_its_bake() {
    let desk = scattered();
    let elsewhere = Desk::new();
    let hashes = |desk: &Desk, file: &str| {
        [0, 1].map(|which| {
            desk.ok(&format!("bake {file} --no-cache --set which={which}"))["state_hash"].clone()
        })
    };
    let expected = hashes(&desk, "shot/scene.ron");
    let packed = desk.ok("pack shot/scene.ron --bake --include-outside");
    let names = packed["files"].to_string();
    assert!(
        ["bucket.mtl", "dusk.hdr", "frames/tilt.9.obj", "part.ron"].iter().all(|name| names.contains(name)),
        "{names}"
    );
    assert!(!names.contains("key.txt") && packed["diagnostics"].to_string().contains("key.txt"));
    std::fs::rename(desk.path("shot/scene.zip"), elsewhere.path("got.zip")).unwrap();
    drop(desk);

    assert_eq!(hashes(&elsewhere, "got.zip"), expected);
    assert_eq!(elsewhere.ok("export got.zip --out shot.glb")["frames_simulated"], 0);
    assert_eq!(elsewhere.ok("bake got.zip --frames 1..6")["frames_simulated"], 2);
    elsewhere.ok("cache prune --yes");
    elsewhere.ok("pack got.zip --out again.zip");
    assert_eq!(hashes(&elsewhere, "again.zip"), expected);
    assert!(elsewhere.run("pack got.zip").1["error"].as_str().unwrap().contains("not overwritten"));
}

#[test]
fn an_archive_that_would_unpack_outside_its_folder_or_too_large_is_refused() {
    let desk = Desk::new();
    let options = SimpleFileOptions::default();
    let refusal = |fill: &dyn Fn(&mut zip::ZipWriter<std::fs::File>), mend: fn(&mut Vec<u8>)| {
        let mut zip = zip::ZipWriter::new(std::fs::File::create(desk.path("bad.zip")).unwrap());
        zip.start_file("project.ron", options).unwrap();
        zip.write_all(b"(version: 1, nodes: {})                                        ").unwrap();
        fill(&mut zip);
        zip.finish().unwrap();
        let mut bytes = std::fs::read(desk.path("bad.zip")).unwrap();
        mend(&mut bytes);
        std::fs::write(desk.path("bad.zip"), bytes).unwrap();
        let (status, json) = desk.run("check bad.zip --cache c");
        assert!(status == 1 && crate::takes::files(&desk.path("c"), "ron").is_empty(), "{json}");
        json["error"].as_str().unwrap().to_owned()
    };
    for name in [
        "../out.obj",
        "a/../../out.obj",
        "..\\out.obj",
        "C:\\out.obj",
        desk.path("out.obj").to_str().unwrap(),
    ] {
        assert!(
            refusal(&|zip| zip.start_file(name, options).unwrap(), |_| {}).contains("outside its folder"),
            "{name}"
        );
    }
    assert!(refusal(&|zip| zip.add_symlink("meshes", "..", options).unwrap(), |_| {}).contains("link"));
    /// Sets the size that the directory gives for the first file.
    fn claim(bytes: &mut [u8], size: u32) {
        let entry = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
        bytes[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
    }
    assert!(refusal(&|_| {}, |bytes| claim(bytes, 4_000_000_000)).contains("limit"));
    assert!(refusal(&|_| {}, |bytes| claim(bytes, 10)).contains("project.ron"));
    assert!(refusal(&|_| {}, |bytes| bytes.truncate(60)).contains("bad.zip"));
}
