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
}

/// About 2 m across, and of about so many triangles.
pub fn obj(form: Form, triangles: usize) -> String {
    if form == Form::Cylinder {
        return cylinder(triangles / 4);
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
        faces[..5 * share].iter_mut().for_each(|face| face.reverse());
        faces.extend_from_within(10 * share..11 * share);
    }
    faces.iter().for_each(|[a, b, c]| writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1).unwrap());
    text
}

fn cylinder(segments: usize) -> String {
    let mut text = String::from("v 0 0 0\nv 0 1 0\n");
    for segment in 0..segments {
        let (x, z) = (TAU * segment as f64 / segments as f64).sin_cos();
        writeln!(text, "v {x:.8} 0 {z:.8}\nv {x:.8} 1 {z:.8}").unwrap();
    }
    for segment in 0..segments {
        let [low, next] = [segment, (segment + 1) % segments].map(|at| 3 + 2 * at);
        for [a, b, c] in
            [[1, next, low], [2, low + 1, next + 1], [low, next, next + 1], [low, next + 1, low + 1]]
        {
            writeln!(text, "f {a} {b} {c}").unwrap();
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
