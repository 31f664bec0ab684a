//! Small scenes, of a few steps each so that rounding does not grow. Their sizes and places are odd, so that nothing lies
//! exactly on a cell's face or at a tie.

use flotsam_sim::Component;

use crate::memory::meshes::{Form, obj};

/// The share of its scale that a reading may be off by on another kind of machine.
const CPU_TOLERANCE: f64 = 1e-4;
/// SPH and MPH make more of rounding: without fused multiply-adds, their readings move by up to 1e-4.
const PARTICLE_TOLERANCE: f64 = 1e-3;
/// Graphics drivers may round division and the functions of WGSL far more coarsely.
const GPU_TOLERANCE: f64 = 3e-3;

#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    /// The solver that the case mainly exercises.
    pub solver: Component,
    pub project: String,
    pub tolerance: f64,
    /// One that its readings must have.
    pub quantity: Option<&'static str>,
}

impl Case {
    /// `nodes` are wired to the simulate node by its `inputs`.
    fn new(name: &'static str, solver: Component, frames: u32, nodes: &[&str], inputs: &str) -> Self {
        let project = format!(
            r#"(version: 1, timeline: (end: {frames}, fps: 50), nodes: {{
                "gravity": (type: "gravity", params: {{"acceleration": (0, -9.81, 0)}}),
                "tank": (type: "tank", params: {{"size": (0.6, 0.6, 0.4)}}),
                "simulate": (type: "simulate", inputs: {{"forces": "gravity.force", {inputs}}}),
                {}
            }})"#,
            nodes.concat()
        );
        let tolerance = if matches!(solver, Component::Sph | Component::Mph) {
            PARTICLE_TOLERANCE
        } else {
            CPU_TOLERANCE
        };
        Self { name, solver, project, tolerance, quantity: None }
    }

    /// The case with gravity and the bodies' turn off by a few last bits, as if another machine had rounded them.
    pub fn nudged(&self) -> Self {
        let project = self
            .project
            .replace("-9.81,", "-9.810003,")
            .replace("(7, 19, 11)", "(7.000002, 19.000005, 10.999997)");
        Self { project, ..self.clone() }
    }

    fn flat(self) -> Self {
        Self { project: self.project.replace("(0.6, 0.6, 0.4)", r#"(0.6, 0.6, 0.4), "flat": true"#), ..self }
    }

    fn reading(self, quantity: &'static str) -> Self {
        Self { quantity: Some(quantity), ..self }
    }
}

pub fn folder_with_meshes() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, form, triangles) in
        [("coarse", Form::Lumpy, 600), ("fine", Form::Lumpy, 24_000), ("bowl", Form::Bowl, 800)]
    {
        std::fs::write(folder.path().join(format!("{name}.obj")), obj(form, triangles)).unwrap();
    }
    folder
}

const FLUID: &str = r#""fluids": "solver.fluid""#;
const COUPLED: &str = r#""fluids": "solver.fluid", "bodies": "body.body""#;

const BLOCK: &str = r#"
    "block": (type: "box", params: {"size": (0.17, 0.11, 0.13)}),
    "placed": (type: "transform", params: {"translate": (0.013, 0.207, 0.004), "rotate": (7, 19, 11)}, inputs: {"shape": "block.shape"}),
    "body": (type: "rigid_body", params: {"velocity": (0.2, -0.5, 0), "spin": (0, 30, 60)}, inputs: {"shape": "placed.shape"}),"#;

fn mesh(file: &str, collider: &str, height: f32) -> String {
    format!(
        r#""mesh": (type: "obj_import", params: {{"path": "{file}.obj", "size": 0.23, "origin": "centre"}}),
        "placed": (type: "transform", params: {{"translate": (0.013, {height}, 0.004), "rotate": (7, 19, 11)}}, inputs: {{"shape": "mesh.shape"}}),
        "body": (type: "rigid_body", params: {{"velocity": (0.2, -0.9, 0), "collider": "{collider}"}}, inputs: {{"shape": "placed.shape"}}),"#
    )
}

fn world(method: &str) -> String {
    format!(
        r#""world": (type: "rigid_world", params: {{"method": "{method}"}}, inputs: {{"bin": "tank.tank"}}),"#
    )
}

/// A block lands on a corner and slides, a ball rolls, and a flap swings against a spring.
fn rigid(name: &'static str, solver: Component) -> Case {
    let others = r#"
        "sphere": (type: "sphere", params: {"radius": 0.04, "position": (-0.21, 0.043, 0.1)}),
        "ball": (type: "rigid_body", params: {"velocity": (0.1, -0.3, -0.4), "bounce": 0.5}, inputs: {"shape": "sphere.shape"}),
        "plank": (type: "box", params: {"size": (0.2, 0.02, 0.05), "position": (0.1, 0.5, 0)}),
        "flap": (type: "rigid_body", inputs: {"shape": "plank.shape"}),
        "hinge": (type: "hinge", params: {"anchor": (0, 0.5, 0), "damping": 0.001}, inputs: {"second": "flap.body"}),
        "spring": (type: "spring", params: {"anchor": (0.2, 0.6, 0), "stiffness": 9, "damping": 0.1}, inputs: {"second": "flap.body"}),"#;
    let inputs = r#""bodies": ["body.body", "ball.body"], "joints": ["hinge.joint", "spring.joint"], "world": "world.world""#;
    // Penalty springs chatter once the block lies flat, which makes much of rounding.
    let frames = if solver == Component::Penalty { 3 } else { 6 };
    Case::new(name, solver, frames, &[&BLOCK.replace("0.207", "0.093"), others, &world(name)], inputs)
}

fn landing(name: &'static str, file: &str, collider: &str) -> Case {
    let nodes = [&mesh(file, collider, 0.13), world("xpbd").as_str()].concat();
    Case::new(name, Component::Colliders, 5, &[&nodes], r#""bodies": "body.body", "world": "world.world""#)
}

/// A pool that sloshes, with a tap over it.
fn pool(solver: &str, params: &str, material: &str) -> String {
    format!(
        r#""stuff": (type: "liquid_material", params: {{{material}}}),
        "fill": (type: "fill_level", params: {{"level": 0.193, "velocity": (0.4, 0, 0.1)}}),
        "tap": (type: "nozzle", params: {{"position": (-0.187, 0.33, 0.023), "diameter": 0.11}}),
        "solver": (type: "{solver}_solver", params: {{{params}}}, inputs: {{"tank": "tank.tank", "material": "stuff.material", "emitters": ["fill.emitter", "tap.emitter"]}}),"#
    )
}

fn flip(params: &str) -> String {
    pool("flip", &format!(r#""cell": 0.04, {params}"#), "")
}

fn particles(solver: &str, params: &str, material: &str) -> String {
    pool(solver, &format!(r#""spacing": 0.04, {params}"#), material)
}

/// A flame in a whirl.
fn smoke(params: &str) -> String {
    format!(
        r#""vent": (type: "sphere", params: {{"radius": 0.083, "position": (-0.107, 0.121, 0.009)}}),
        "stuff": (type: "smoke_material", params: {{"heat": 300, "fuel": 0.5}}),
        "source": (type: "inflow", params: {{"velocity": (0.5, 0.9, 0)}}, inputs: {{"shape": "vent.shape", "material": "stuff.material"}}),
        "solver": (type: "smoke_solver", params: {{"cell": 0.04, "cooling": 1, {params}}}, inputs: {{"tank": "tank.tank", "emitters": "source.emitter"}}),"#
    )
}

const SEA: &str = r#"
    "spectrum": (type: "ocean_spectrum", params: {"wind": 3, "resolution": 64, "cascades": 2}),
    "swell": (type: "gerstner_waves", params: {"height": 0.05}),
    "chop": (type: "noise_waves"),
    "ripples": (type: "ripple_solver", params: {"width": 1.5, "length": 1.5, "rain": 300}),
    "solver": (type: "open_water", params: {"level": 0.2}, inputs: {"waves": ["spectrum.waves", "swell.waves", "chop.waves", "ripples.waves"]}),"#;

fn drawn(node: &str, params: &str) -> String {
    format!(
        r#""drawn": (type: "{node}", params: {{{params}}}, inputs: {{"frames": "simulate.frames"}}),
        "render": (type: "render", inputs: {{"frames": "simulate.frames", "surfaces": "drawn.surface"}}),"#
    )
}

/// A ball of liquid that is thrown at the floor.
const DROP: &str = r#"
    "ball": (type: "sphere", params: {"radius": 0.163, "position": (0.017, 0.151, 0.006)}),
    "fill": (type: "fill", params: {"velocity": (0.5, -3, 0)}, inputs: {"shape": "ball.shape"}),
    "solver": (type: "flip_solver", params: {"cell": 0.04, "device": "cpu"}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),"#;

pub fn on_cpu() -> Vec<Case> {
    let syrup = r#""viscosity": 20, "surface_tension": 5"#;
    let grid = |name, nodes: &[&str], inputs| Case::new(name, Component::GridLiquid, 4, nodes, inputs);
    let sph = |name, nodes: &[&str], inputs| Case::new(name, Component::Sph, 3, nodes, inputs);
    let gas = |name, params| Case::new(name, Component::Smoke, 5, &[&smoke(params)], FLUID).reading("heat");
    let with_xpbd = format!(r#"{COUPLED}, "world": "world.world""#);
    vec![
        rigid("impulse", Component::Impulse),
        rigid("xpbd", Component::Xpbd),
        rigid("penalty", Component::Penalty),
        landing("convex parts", "coarse", "convex_parts"),
        landing("convex parts of a fine mesh", "fine", "convex_parts"),
        landing("hull of a fine mesh", "fine", "hull"),
        grid("flip", &[&flip("")], FLUID),
        grid("flat apic", &[&flip(r#""transfer": "apic""#)], FLUID).flat(),
        grid("flip with impulse", &[&flip(r#""carries": "impulse""#)], FLUID),
        grid("level set", &[&flip(r#""transfer": "level_set""#)], FLUID),
        grid("viscous flip", &[&pool("flip", r#""cell": 0.04"#, syrup)], FLUID),
        grid("mesh in flip", &[&flip(""), &mesh("fine", "box", 0.21)], COUPLED),
        grid(
            "shell in flip",
            &[&flip(r#""separation": true"#), &mesh("bowl", "box", 0.21), &world("xpbd")],
            &with_xpbd,
        ),
        grid("partitioned flip", &[&flip(r#""coupling": "partitioned""#), BLOCK], COUPLED),
        grid("iterated flip", &[&flip(r#""coupling": "iterated""#), BLOCK], COUPLED),
        grid("rigid fluid", &[&flip(r#""coupling": "rigid_fluid""#), BLOCK], COUPLED),
        sph("sph", &[&particles("sph", "", "")], FLUID),
        sph("viscous sph", &[&particles("sph", r#""wide_kernel": true"#, syrup)], FLUID),
        sph("mesh in sph", &[&particles("sph", "", ""), &mesh("coarse", "box", 0.13)], COUPLED),
        sph(
            "monolithic sph",
            &[
                &particles("sph", r#""coupling": "monolithic""#, ""),
                &BLOCK.replace("0.207", "0.15"),
                &world("xpbd"),
            ],
            &with_xpbd,
        ),
        Case::new("mph", Component::Mph, 3, &[&particles("mph", "", syrup)], FLUID),
        Case::new("block in mph", Component::Mph, 3, &[&particles("mph", "", ""), BLOCK], COUPLED),
        gas("stable", r#""method": "stable", "confinement": 1, "pressure": "jacobi""#),
        gas("maccormack", r#""method": "maccormack", "viscosity": 0.002"#),
        gas("smoke with impulse", r#""method": "impulse""#),
        gas("reflection", r#""method": "reflection""#),
        gas("lfm", r#""method": "lfm", "reset_steps": 2"#),
        gas("pfm", r#""method": "pfm", "reset_steps": 3"#),
        gas("nfm", r#""method": "nfm", "reset_steps": 3, "batches": 2"#).flat(),
        gas("plain nfm", r#""method": "nfm", "reset_steps": 3, "buffer": "plain""#).flat(),
        Case::new("block in smoke", Component::Smoke, 5, &[&smoke(r#""density": 100"#), BLOCK], COUPLED),
        Case::new("open water", Component::OpenWater, 6, &[SEA, &drawn("open_water_surface", "")], FLUID)
            .reading("waves"),
        Case::new("mesh on open water", Component::OpenWater, 6, &[SEA, &mesh("fine", "box", 0.21)], COUPLED),
        Case::new("mesher", Component::Mesher, 1, &[DROP, &drawn("liquid_surface", "")], FLUID)
            .reading("surface"),
        Case::new(
            "whitewater",
            Component::Whitewater,
            2,
            &[DROP, &drawn("whitewater", r#""amount": 20"#)],
            FLUID,
        )
        .reading("specks"),
    ]
}

pub fn on_gpu() -> Vec<Case> {
    let gas = |name, params| Case::new(name, Component::SmokeKernels, 4, &[&smoke(params), BLOCK], COUPLED);
    let surface = drawn("liquid_surface", r#""device": "gpu""#);
    let cases = [
        Case::new("flip", Component::GridLiquidKernels, 3, &[&flip(""), BLOCK], COUPLED),
        Case::new("sph", Component::SphKernels, 2, &[&particles("sph", "", r#""viscosity": 20"#)], FLUID),
        gas("maccormack", r#""method": "maccormack", "confinement": 1"#),
        gas("reflection", r#""method": "reflection""#),
        gas("lfm", r#""method": "lfm", "reset_steps": 2"#),
        Case::new("open water", Component::OpenWaterKernels, 4, &[SEA, BLOCK], COUPLED),
        Case::new("mesher", Component::MesherKernels, 1, &[DROP, &surface], FLUID).reading("surface"),
    ];
    cases.map(|case| Case { tolerance: GPU_TOLERANCE, ..case }).into()
}
