//! The importer, on one solid written in every format and with every mixture of quirks.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use flotsam_graph::Diagnostic;
use flotsam_nodes::Inspection;
use flotsam_tests::{Run, in_repository};
use glam::{DVec3, Vec3, vec3};

use crate::machines::scene;

/// An L, whose prism has a volume of 4 and an area of 18.
const OUTLINE: [[f64; 2]; 6] = [[0.0, 0.0], [2.0, 0.0], [2.0, 1.0], [1.0, 1.0], [1.0, 3.0], [0.0, 3.0]];

fn prism() -> (Vec<DVec3>, Vec<Vec<usize>>) {
    let corners = [0.0, 1.0].into_iter().flat_map(|z| OUTLINE.map(|[x, y]| DVec3::new(x, y, z))).collect();
    let sides = (0..6).map(|i| vec![i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6]);
    (corners, sides.chain([vec![2, 1, 0, 5, 4, 3], vec![8, 9, 10, 11, 6, 7]]).collect())
}

/// The text's bytes, with each quirk of encoding and line ends by chance.
pub fn encoded(text: &str, random: &mut Rng) -> Vec<u8> {
    let text = text.replace('\n', ["\n", "\r\n", "\r", " \n"][random.usize(..4)]);
    let wide = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    match random.usize(..5) {
        0 => format!("\u{feff}{text}").into_bytes(),
        1 => wide(u16::to_le_bytes),
        2 => wide(u16::to_be_bytes),
        _ => text.trim_end().into(),
    }
}

fn obj(random: &mut Rng) -> Vec<u8> {
    let (corners, mut faces) = prism();
    let far = if random.bool() { 4e6 } else { 0.0 };
    let is_soup = random.bool();
    let is_relative = random.bool();
    let suffix = ["", "/1", "//1", "/1/1"][random.usize(..4)];
    let gap = [" ", "\t", "  "][random.usize(..3)];
    let extra = ["", " 1", " 0.5 0.5 0.5", " # é"][random.usize(..4)];
    let vertex =
        |corner: DVec3| format!("v{gap}{:e} {:+} {}{extra}\n", corner.x + far, corner.y, corner.z - far);
    let mut text = String::from("# 立体\nmtllib missing file.mtl\nvt 0 0\nvn 0 1 0\nv 90 90 90\n")
        + &corners.iter().copied().map(vertex).collect::<String>();
    let mut count = 13;
    faces.extend(random.bool().then(|| faces[0].clone()));
    random.shuffle(&mut faces);
    for mut face in faces {
        if random.usize(..4) == 0 {
            face.reverse();
        }
        if is_soup {
            text.extend(face.iter().map(|&corner| vertex(corners[corner])));
            face = (count - 1..count - 1 + face.len()).collect();
            count += face.len();
        }
        text += ["f", "g part\nf", "usemtl a b\nf", "s off\n  f"][random.usize(..4)];
        for corner in face {
            let index = corner as i64 + 2 - if is_relative { count as i64 + 1 } else { 0 };
            write!(text, "{}{index}{suffix}", if random.usize(..20) == 0 { " \\\n " } else { gap }).unwrap();
        }
        text += "\n";
    }
    encoded(&text, random)
}

/// The prism's triangles. They start from the inner corner of the L, so that a fan is right.
fn triangles() -> Vec<[Vec3; 3]> {
    let (corners, mut faces) = prism();
    faces[6] = vec![3, 2, 1, 0, 5, 4];
    faces[7] = vec![9, 10, 11, 6, 7, 8];
    faces
        .iter()
        .flat_map(|face| {
            (2..face.len()).map(|i| [face[0], face[i - 1], face[i]].map(|corner| corners[corner].as_vec3()))
        })
        .collect()
}

fn stl(random: &mut Rng) -> Vec<u8> {
    if random.bool() {
        let facet = |face: &[Vec3; 3]| {
            [Vec3::ZERO]
                .iter()
                .chain(face)
                .flat_map(|point| point.to_array())
                .flat_map(f32::to_le_bytes)
                .chain([0; 2])
                .collect::<Vec<_>>()
        };
        return format!("{:80}", "solid, though binary")
            .bytes()
            .chain(20u32.to_le_bytes())
            .chain(triangles().iter().flat_map(facet))
            .collect();
    }
    let facet = |face: &[Vec3; 3]| {
        format!(
            "facet normal 0 0 0\nouter loop\n{}endloop\nendfacet\n",
            face.map(|at| format!("vertex {} {} {}\n", at.x, at.y, at.z)).concat()
        )
    };
    let text = format!("solid L\n{}endsolid L\n", triangles().iter().map(facet).collect::<String>());
    encoded(&if random.bool() { text.to_uppercase() } else { text }, random)
}

fn ply(random: &mut Rng) -> Vec<u8> {
    let (corners, faces) = prism();
    let format = ["ascii", "binary_little_endian", "binary_big_endian"][random.usize(..3)];
    let mut text = format!(
        "ply\nformat {format} 1.0\nelement vertex 12\nproperty double x\nproperty double y\nproperty \
         double z\nelement face 8\nproperty list uchar uchar vertex_indices\nend_header\n"
    );
    let lists = faces.iter().map(|face| [face.len()].into_iter().chain(face.iter().copied()));
    if format == "ascii" {
        text.extend(corners.iter().map(|at| format!("{} {} {}\n", at.x, at.y, at.z)));
        text.extend(lists.map(|list| list.map(|number| format!("{number} ")).collect::<String>() + "\n"));
        return encoded(&text, random);
    }
    let bytes = if format == "binary_big_endian" { f64::to_be_bytes } else { f64::to_le_bytes };
    text.bytes()
        .chain(corners.iter().flat_map(|at| at.to_array()).flat_map(bytes))
        .chain(lists.flatten().map(|number| number as u8))
        .collect()
}

type Writer = fn(&mut Rng) -> Vec<u8>;
const WRITERS: [(&str, Writer); 3] = [("obj", obj), ("stl", stl), ("ply", ply)];

fn inspect(folder: &Path, extension: &str, bytes: &[u8]) -> Result<Inspection, Diagnostic> {
    let path = folder.join(format!("моя 形.{extension}"));
    std::fs::write(&path, bytes).unwrap();
    flotsam_nodes::inspect(&path, &false.into())
}

#[test]
fn any_mixture_of_quirks_gives_the_same_solid() {
    let folder = tempfile::tempdir().unwrap();
    for (seed, (extension, write)) in (0..120).zip(WRITERS.into_iter().cycle()) {
        let mesh = inspect(folder.path(), extension, &write(&mut Rng::with_seed(seed)))
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let centroid = DVec3::from(mesh.centroid) - DVec3::from(mesh.bbox_min);
        let is_right = (mesh.volume - 4.0).abs() < 1e-5
            && (mesh.area - 18.0).abs() < 1e-5
            && centroid.abs_diff_eq(DVec3::new(0.75, 1.25, 0.5), 1e-5);
        assert!(mesh.closed && is_right, "seed {seed}: {mesh:?}");
    }
}

/// Cut short, or with a few bytes or numbers changed.
pub fn damaged(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    let words = ["-1", "0", "1e300", "nan", "99999999999", "4000000000", "\n", "/", "[", "null", "1e-300"];
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        let digit = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()).unwrap_or(at);
        match random.usize(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at] = random.u8(..),
            2..5 => bytes[digit] = random.u8(b'0'..=b'9'),
            _ => drop(bytes.splice(digit..=digit, words[random.usize(..words.len())].bytes())),
        }
    }
    bytes
}

#[test]
fn a_damaged_or_cut_mesh_gives_finite_figures_or_an_error_that_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = Rng::with_seed(4);
    let gltf: Writer = |_| std::fs::read(in_repository("tests/data/moving.gltf")).unwrap();
    for (extension, write) in WRITERS.into_iter().chain([("gltf", gltf)]).cycle().take(300) {
        let bytes = damaged(write(&mut random), &mut random);
        match inspect(folder.path(), extension, &bytes) {
            Ok(mesh) => assert!(
                [mesh.volume, mesh.area]
                    .iter()
                    .chain(&mesh.centroid)
                    .chain(&mesh.principal_inertia)
                    .all(|number| number.is_finite()),
                "{mesh:?}"
            ),
            Err(error) => assert!(error.to_string().contains("моя 形"), "{error}"),
        }
    }
}

fn imported(overrides: &[(&str, &str)], frame: i32) -> Result<Run, Diagnostic> {
    let nodes = r#""mesh": (type: "obj_import", params: {"path": "moving.gltf"}),
        "body": (type: "rigid_body", params: {"motion": "keyframed"}, inputs: {"shape": "mesh.shape"}),
        "simulate": (type: "simulate", inputs: {"bodies": "body.body", "forces": "gravity.force"}),
        "eye": (type: "camera_import", params: {"path": "moving.gltf"}),
        "render": (type: "render", inputs: {"frames": "simulate.frames", "camera": "eye.camera"}),"#;
    let mut run = scene(
        nodes,
        &overrides.iter().map(|&(target, value)| (target, value.to_owned())).collect::<Vec<_>>(),
    )?;
    run.go_to(frame).map(|()| run)
}

#[test]
fn bodies_and_the_camera_follow_a_gltf_files_nodes_and_animation() {
    let shot = imported(&[], 24).unwrap().shot().unwrap();
    let mut boxes: Vec<_> = shot.props().map(|prop| prop.bounds.moved(prop.pose)).collect();
    boxes.sort_by(|a, b| a.min.x.total_cmp(&b.min.x));
    let expected =
        [[vec3(-1.0, -0.6, 0.0), vec3(-0.6, 0.0, 0.2)], [vec3(2.5, 1.0, -0.2), vec3(2.6, 1.3, 0.0)]];
    assert!(
        boxes.len() == 2
            && boxes
                .iter()
                .zip(expected)
                .all(|(bounds, [min, max])| bounds.min.abs_diff_eq(min, 1e-4)
                    && bounds.max.abs_diff_eq(max, 1e-4)),
        "{boxes:?}"
    );
    let camera = shot.camera.unwrap();
    assert!(
        camera.position == vec3(2.0, 1.0, 0.0)
            && (camera.target - camera.position).normalize().abs_diff_eq(Vec3::NEG_X, 1e-5)
    );
    assert!((camera.field_of_view.to_radians() - 0.5).abs() < 1e-6);
}

#[test]
fn an_animated_file_is_one_dynamic_body_unless_it_is_split() {
    let bodies = |split| {
        let shot = imported(&[("body.motion", "dynamic"), ("mesh.split", split)], 1).unwrap().shot().unwrap();
        shot.props().map(|prop| prop.bounds.moved(prop.pose)).collect::<Vec<_>>()
    };
    let [whole, parts] = ["none", "object"].map(bodies);
    assert_eq!([whole.len(), parts.len()], [1, 2]);
    // The box around a part that is turned is looser than the part.
    let both = parts[0].union(parts[1]);
    assert!(whole[0].min.abs_diff_eq(both.min, 1e-4), "{whole:?} {both:?}");
    assert!((whole[0].max.y - both.max.y).abs() < 1e-4, "{whole:?} {both:?}");
}

#[test]
fn a_file_is_split_selected_coloured_scaled_and_stood_up() {
    let shown = |more: &[(&str, &str)]| {
        let bucket = in_repository("projects/meshes/bucket.obj").display().to_string();
        imported(&[&[("mesh.path", bucket.as_str())], more].concat(), 1)
            .map(|run| (run.shot().unwrap(), format!("{:?}", run.program.warnings())))
    };
    for (split, select, count) in [
        ("none", "*", 1),
        ("object", "*", 2),
        ("piece", "*", 2),
        ("piece", "handle_?", 1),
        ("group", "!P*", 1),
    ] {
        assert_eq!(
            shown(&[("mesh.split", split), ("mesh.select", &format!("{select:?}"))])
                .unwrap()
                .0
                .props()
                .count(),
            count
        );
    }
    assert!(shown(&[("mesh.select", "lid")]).err().unwrap().to_string().contains("`handle`, `pail`"));
    let (pail, warnings) =
        shown(&[("mesh.select", "pail"), ("mesh.units", "ft"), ("mesh.up_axis", "z")]).unwrap();
    let size = pail.props().next().unwrap().mesh.bounds().size();
    let colour = pail.props().next().unwrap().mesh.face_colours[0].unwrap();
    assert!(
        size.abs_diff_eq(0.3048 * vec3(0.3, 0.3, 0.26), 1e-5) && colour[0] > 2 * colour[1],
        "{size} {colour:?}"
    );
    assert!(warnings.contains("thin shell") && !warnings.contains("unlikely"));
    assert!(shown(&[("mesh.scale", "1000")]).unwrap().1.contains("unlikely size"));
}
