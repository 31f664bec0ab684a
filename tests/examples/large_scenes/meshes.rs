//! OBJ files of any size, and projects that float them, for the benchmark and for tests.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Convex, so that every vertex is a corner of its hull.
    Ball,
    /// Concave, and with no symmetry.
    Lumpy,
    Torus,
    /// Open, and taken for a shell.
    Bowl,
    /// A rough ball whose faces are out of order. Some are missing, some repeated and some turned over.
    Dirty,
    /// As a CAD program makes it, of nothing but long, thin triangles.
    Cylinder,
    /// Long, thin triangles too, and concave.
    Tube,
}

/// About 2 m across, and of about so many triangles.
pub fn obj(form: Form, triangles: usize) -> String {
    match form {
        Form::Cylinder => return turned([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]], triangles / 6),
        Form::Tube => return turned([[0.6, 0.0], [1.0, 0.0], [1.0, 1.0], [0.6, 1.0]], triangles / 8),
        _ => {}
    }
    let side = (triangles / 2).isqrt();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    for (ring, spoke) in (0..=side).flat_map(|ring| (0..side).map(move |spoke| (ring, spoke))) {
        let along = ring as f64 / side as f64;
        let around = TAU * spoke as f64 / side as f64;
        let latitude = along * if form == Form::Bowl { 0.5 * PI } else { PI };
        let radius = match form {
            Form::Lumpy => {
                1.0 + latitude.sin() * (0.15 * (2.0 * around + 1.0).sin() - 0.3 * (1.3 * latitude).sin())
            }
            Form::Dirty if ring % side != 0 => 1.0 + 0.004 * random.f64(),
            _ => 1.0,
        };
        let [out, up] = match form {
            Form::Torus => [0.7 + 0.3 * (TAU * along).cos(), 0.3 * (TAU * along).sin()],
            _ => [radius * latitude.sin(), -radius * latitude.cos()],
        };
        writeln!(text, "v {:.6} {up:.6} {:.6}", out * around.sin(), out * around.cos()).unwrap();
    }
    let of_quad = |at: usize| {
        let next = at - at % side + (at + 1) % side;
        [[at, next, next + side], [at, next + side, at + side]]
    };
    let mut faces: Vec<[usize; 3]> = (0..side * side).flat_map(of_quad).collect();
    if form == Form::Dirty {
        random.shuffle(&mut faces);
        let share = faces.len() / 100;
        faces.truncate(faces.len() - share);
        for face in faces[..5 * share].iter_mut() {
            face.reverse();
        }
        faces.extend_from_within(10 * share..11 * share);
    }
    for [a, b, c] in faces.iter() {
        writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1).unwrap();
    }
    text
}

/// A `profile` of radii and heights, turned about Y. Faces along the axis have no area, and are left out.
fn turned(profile: [[f64; 2]; 4], segments: usize) -> String {
    let mut text = String::new();
    for segment in 0..segments {
        let (x, z) = (TAU * segment as f64 / segments as f64).sin_cos();
        for [out, up] in profile.iter() {
            writeln!(text, "v {:.8} {up} {:.8}", out * x, out * z).unwrap();
        }
    }
    for at in 0..4 * segments {
        let on = at - at % 4 + (at + 1) % 4;
        let [across, diagonal] = [at, on].map(|vertex| (vertex + 4) % (4 * segments));
        for ([a, b, c], radius) in
            [([at, across, diagonal], profile[at % 4][0]), ([at, diagonal, on], profile[on % 4][0])]
        {
            if radius > 0.0 {
                writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1).unwrap();
            }
        }
    }
    text
}

/// The solvers that a mesh can float in, each with its node.
pub const FLUIDS: [(&str, &str); 4] = [
    ("FLIP", r#"(type: "flip_solver", inputs: {"tank": "tank.tank", "emitters": "fill.emitter"})"#),
    (
        "SPH",
        r#"(type: "sph_solver", params: {"spacing": 0.04}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"})"#,
    ),
    ("smoke", r#"(type: "smoke_solver", inputs: {"tank": "tank.tank"})"#),
    ("open water", r#"(type: "open_water", params: {"level": 0.3})"#),
];

/// A project of two frames, in which the mesh in `file` lies in a `fluid`. With company, it collides as convex parts, and
/// alone as its hull.
pub fn floating(file: &str, fluid: &str, has_company: bool) -> String {
    let company = if has_company { r#", "block.body""# } else { "" };
    format!(
        r#"(version: 1, timeline: (end: 2, fps: 100), nodes: {{
            "mesh": (type: "obj_import", params: {{"path": "{file}", "size": 0.4, "origin": "centre"}}),
            "placed": (type: "transform", params: {{"translate": (0, 0.35, 0), "rotate": (10, 0, 20)}}, inputs: {{"shape": "mesh.shape"}}),
            "body": (type: "rigid_body", inputs: {{"shape": "placed.shape"}}),
            "box": (type: "box", params: {{"size": 0.15, "position": (0.38, 0.35, 0.38)}}),
            "block": (type: "rigid_body", inputs: {{"shape": "box.shape"}}),
            "tank": (type: "tank"),
            "fill": (type: "fill_level"),
            "solver": {fluid},
            "gravity": (type: "gravity"),
            "simulate": (type: "simulate", inputs: {{"bodies": ["body.body"{company}], "fluids": "solver.fluid", "forces": "gravity.force"}}),
        }})"#
    )
}
