//! Each solver with each kind of part: the part acts, or is refused or warned of before the first step.

use std::collections::BTreeMap;

use flotsam_graph::{Device, Diagnostic, Document, Resources};
use flotsam_render::Offscreen;
use flotsam_tests::{Run, in_repository, resources};

use crate::desk::Desk;
use crate::gpu_or_skip;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Dry,
    Grid,
    LevelSet,
    Particles,
    Smoke,
    Sea,
}
use Family::{Dry, Grid, LevelSet, Particles, Sea, Smoke};

#[derive(Clone, Copy, Debug)]
struct Solver {
    family: Family,
    type_id: &'static str,
    params: &'static str,
}

const fn solver(family: Family, type_id: &'static str, params: &'static str) -> Solver {
    Solver { family, type_id, params }
}

/// The solvers that have GPU kernels.
const PORTABLE: [Solver; 4] = [
    solver(Grid, "flip_solver", r#""cell": 0.1"#),
    solver(Particles, "sph_solver", r#""spacing": 0.1"#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1"#),
    solver(Sea, "open_water", r#""level": 0.4"#),
];
/// Others whose frames are of another kind.
const DISTINCT: [Solver; 3] = [
    solver(Dry, "rigid_world", ""),
    solver(LevelSet, "flip_solver", r#""cell": 0.1, "transfer": "level_set""#),
    solver(Particles, "mph_solver", r#""spacing": 0.1"#),
];
const METHODS: [Solver; 14] = [
    solver(Dry, "rigid_world", r#""method": "xpbd""#),
    solver(Dry, "rigid_world", r#""method": "penalty""#),
    solver(Grid, "flip_solver", r#""cell": 0.1, "coupling": "partitioned""#),
    solver(Grid, "flip_solver", r#""cell": 0.1, "coupling": "iterated""#),
    solver(Grid, "flip_solver", r#""cell": 0.1, "coupling": "rigid_fluid""#),
    solver(Grid, "flip_solver", r#""cell": 0.1, "transfer": "apic""#),
    solver(Grid, "flip_solver", r#""cell": 0.1, "carries": "impulse""#),
    solver(Particles, "sph_solver", r#""spacing": 0.1, "coupling": "partitioned""#),
    solver(Particles, "sph_solver", r#""spacing": 0.1, "coupling": "monolithic""#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1, "method": "stable""#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1, "method": "maccormack""#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1, "method": "impulse""#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1, "method": "nfm", "batches": 1"#),
    solver(Smoke, "smoke_solver", r#""cell": 0.1, "method": "pfm""#),
];

/// What must come out differently with a part.
#[derive(Clone, Copy, PartialEq)]
enum Acts {
    OnFluid,
    OnBody,
    OnBoth,
    AsProbe,
    OnPicture,
}
use Acts::{AsProbe, OnBody, OnBoth, OnFluid, OnPicture};

#[derive(Clone, Copy)]
struct Part {
    type_id: &'static str,
    /// The node's parameters and inputs, as RON.
    rest: &'static str,
    /// The input that it is wired to.
    port: &'static str,
    acts: Acts,
}

const fn part(type_id: &'static str, rest: &'static str, port: &'static str, acts: Acts) -> Part {
    Part { type_id, rest, port, acts }
}

const HELD: &str = r#"params: {"anchor": (0.1, 0.6, 0.1)}, inputs: {"second": "float.body"}"#;
const SPAN: &str = r#"params: {"anchor": (-0.2, 0.9, 0), "length": 0.4}, inputs: {"second": "float.body"}"#;
const BOTH: &str = r#"inputs: {"first": "link.body", "second": "float.body"}"#;
const POURS: &str = r#"params: {"velocity": (0, -4, 0)}, inputs: {"shape": "above.shape"}"#;
const FRAMES: &str = r#"inputs: {"frames": "run.frames"}"#;
const IN_REGION: &str = r#"inputs: {"region": "beside.shape"}"#;

#[rustfmt::skip]
const ACTORS: [Part; 34] = [
    part("rigid_body", r#"params: {"velocity": (0, -1, 0)}, inputs: {"shape": "beside.shape"}"#, "bodies", OnFluid),
    part("rigid_body", r#"params: {"motion": "static"}, inputs: {"shape": "beside.shape"}"#, "bodies", OnFluid),
    part("rigid_body", r#"params: {"motion": "keyframed"}, inputs: {"shape": "sinking.shape"}"#, "bodies", OnFluid),
    part("deforming_collider", r#"params: {"path": "tilt.#.obj", "scale": 0.2, "translate": (0, 0.06, 0)}"#, "bodies", OnFluid),
    part("wave_maker", r#"params: {"position": (-0.3, 0, 0), "width": 0.6, "depth": 0.4, "period": 0.5}"#, "bodies", OnFluid),
    part("fixed_joint", HELD, "joints", OnBody),
    part("ball_joint", HELD, "joints", OnBody),
    part("hinge", HELD, "joints", OnBody),
    part("slider", HELD, "joints", OnBody),
    part("six_axis_joint", HELD, "joints", OnBody),
    part("distance_joint", SPAN, "joints", OnBody),
    part("rope", SPAN, "joints", OnBody),
    part("spring", SPAN, "joints", OnBody),
    part("gear_joint", BOTH, "joints", OnBody),
    part("rack_joint", r#"params: {"radius": (0.1, 0, 0)}, inputs: {"second": "float.body"}"#, "joints", OnBody),
    part("pulley_joint", BOTH, "joints", OnBody),
    part("chain", r#"inputs: {"links": ["float.body", "link.body"]}"#, "joints", OnBody),
    part("fill", POURS, "emitters", OnFluid),
    part("fill_level", r#"params: {"level": 0.6}"#, "emitters", OnFluid),
    part("inflow", POURS, "emitters", OnFluid),
    part("nozzle", r#"params: {"position": (-0.2, 0.7, 0), "diameter": 0.2, "flow": 50}"#, "emitters", OnFluid),
    part("mesh_emitter", r#"params: {"speed": 4}, inputs: {"shape": "above.shape"}"#, "emitters", OnFluid),
    part("drain", r#"inputs: {"shape": "beside.shape"}"#, "emitters", OnFluid),
    part("gravity", r#"params: {"acceleration": (3, -5, 0)}"#, "forces", OnBody),
    part("wind", r#"params: {"velocity": (20, 0, 0)}"#, "forces", OnBoth),
    part("vortex", r#"params: {"strength": 20}"#, "forces", OnBoth),
    part("turbulence", r#"params: {"strength": 20}"#, "forces", OnBoth),
    part("drag", r#"params: {"strength": 20}"#, "forces", OnBoth),
    part("attractor", r#"params: {"centre": (-0.2, 0.5, 0), "strength": 20}"#, "forces", OnBoth),
    part("stroke", r#"params: {"position": Expr("(2 * time - 0.1, 0.4, 0)"), "radius": 0.3}"#, "forces", OnBoth),
    part("coupling", r#"params: {"direction": "off"}, inputs: {"fluid": "solver.fluid", "bodies": "float.body"}"#, "couplings", OnBoth),
    part("freeze", IN_REGION, "changes", OnFluid),
    part("melt", r#"inputs: {"bodies": "float.body"}"#, "changes", OnFluid),
    part("vortex_ring", r#"params: {"position": (0, 0.4, 0)}"#, "currents", OnFluid),
];

#[rustfmt::skip]
const READERS: [Part; 17] = [
    part("body_probe", r#"params: {"quantity": "speed"}, inputs: {"frames": "run.frames", "body": "float.body"}"#, "", AsProbe),
    part("joint_probe", r#"params: {"quantity": "force"}, inputs: {"frames": "run.frames", "joint": "weld.joint"}"#, "", AsProbe),
    part("mechanism", FRAMES, "", AsProbe),
    part("overlap_probe", FRAMES, "", AsProbe),
    part("liquid_probe", FRAMES, "", AsProbe),
    part("point_probe", r#"params: {"position": (-0.2, 0.2, 0)}, inputs: {"frames": "run.frames"}"#, "", AsProbe),
    part("region_probe", r#"inputs: {"frames": "run.frames", "shape": "beside.shape"}"#, "", AsProbe),
    part("ledger_probe", FRAMES, "", AsProbe),
    part("balance_probe", FRAMES, "", AsProbe),
    part("smoke_probe", FRAMES, "", AsProbe),
    part("wave_probe", FRAMES, "", AsProbe),
    part("liquid_surface", FRAMES, "surfaces", OnPicture),
    part("liquid_particles", FRAMES, "surfaces", OnPicture),
    part("whitewater", r#"params: {"amount": 100, "threshold": 0.01, "size": 5}, inputs: {"frames": "run.frames"}"#, "surfaces", OnPicture),
    part("open_water_surface", r#"inputs: {"frames": "run.frames", "material": "ink.material"}"#, "surfaces", OnPicture),
    part("smoke_volume", r#"params: {"depth": 5}, inputs: {"frames": "run.frames"}"#, "volumes", OnPicture),
    part("smoke_slice", FRAMES, "volumes", OnPicture),
];

/// A block thrown into half a tank of moving fluid, with the part as `part`.
fn project(solver: Solver, part: Option<Part>) -> String {
    let Solver { family, type_id: solver_type, params } = solver;
    let mut wires = BTreeMap::from([
        ("bodies", vec!["float.body"]),
        ("forces", vec!["gravity.force"]),
        ("frames", vec!["run.frames"]),
        ("camera", vec!["camera.camera"]),
        if family == Dry { ("world", vec!["solver.world"]) } else { ("fluids", vec!["solver.fluid"]) },
    ]);
    match family {
        Dry => {}
        Sea => wires.extend([("waves", vec!["swell.waves", "ripples.waves"])]),
        _ => wires.extend([("tank", vec!["tank.tank"]), ("emitters", vec!["fill.emitter"])]),
    }
    let mut nodes = String::new();
    let mut output = String::new();
    let registry = flotsam_nodes::registry();
    if let Some(Part { type_id, rest, port, .. }) = part {
        nodes += &format!(r#""part": (type: "{type_id}", {rest}),"#);
        if let Some(first_output) = registry.find(type_id).unwrap().outputs.first() {
            output += &format!("part.{}", first_output.name);
            wires.entry(port).or_default().push(&output);
        }
        if type_id == "joint_probe" {
            wires.insert("joints", vec!["weld.joint"]);
        }
    }
    let inputs = |ports: &[&str]| {
        let wired = ports.iter().filter_map(|port| Some(format!("{port:?}: {:?},", wires.get(port)?)));
        format!("inputs: {{{}}}", wired.collect::<String>())
    };
    let probes: &[(&str, &str)] = match family {
        Dry => &[],
        Smoke => &[("smoke_probe", "energy"), ("liquid_probe", "volume")],
        Sea => &[("wave_probe", "rms")],
        _ => &[("liquid_probe", "centre"), ("liquid_probe", "top_speed"), ("liquid_probe", "volume")],
    };
    for (probe, quantity) in probes {
        nodes += &format!(
            r#""fluid_{quantity}": (type: "{probe}", params: {{"quantity": "{quantity}"}}, {FRAMES}),"#
        );
    }
    let solver = inputs(&["tank", "emitters", "changes", "currents", "waves"]);
    let run = inputs(&["bodies", "joints", "fluids", "forces", "couplings", "world"]);
    let render = inputs(&["frames", "camera", "surfaces", "volumes"]);
    format!(
        r#"(version: 1, timeline: (end: {LAST}), nodes: {{
        {nodes}
        "solver": (type: "{solver_type}", params: {{{params}}}, {solver}),
        "run": (type: "simulate", {run}),
        "render": (type: "render", params: {{"width": 48, "height": 30, "quality": "draft", "samples": 1}}, {render}),
        {SET}
        }})"#
    )
}

const LAST: i32 = 2;
const SET: &str = r#"
    "tank": (type: "tank", params: {"size": (0.8, 0.8, 0.6)}),
    "pool": (type: "box", params: {"size": (0.8, 0.4, 0.6), "position": (0, 0.2, 0)}),
    "fill": (type: "fill", params: {"velocity": (0.5, 0, 0)}, inputs: {"shape": "pool.shape"}),
    "swell": (type: "gerstner_waves", params: {"height": 0.02, "wavelength": 2}),
    "ripples": (type: "ripple_solver", params: {"width": 2, "length": 2, "cell": 0.0625, "rain": 200}),
    "gravity": (type: "gravity"),
    "ink": (type: "water_material", params: {"colour": (0.9, 0.1, 0.1)}),
    "block": (type: "box", params: {"size": 0.25, "position": (0.2, 0.45, 0)}),
    "float": (type: "rigid_body", params: {"density": 700, "velocity": (0.2, -1, 0.2)}, inputs: {"shape": "block.shape"}),
    "weld": (type: "fixed_joint", inputs: {"second": "float.body"}),
    "beside": (type: "box", params: {"size": 0.3, "position": (-0.2, 0.35, 0)}),
    "sinking": (type: "box", params: {"size": 0.3, "position": Expr("(-0.2, 0.4 - time, 0)")}),
    "above": (type: "box", params: {"size": 0.2, "position": (-0.2, 0.6, 0)}),
    "link": (type: "rigid_body", inputs: {"shape": "above.shape"}),
    "body_speed": (type: "body_probe", params: {"quantity": "speed"}, inputs: {"frames": "run.frames", "body": "float.body"}),
    "camera": (type: "camera", params: {"position": (0.3, 1, 1.4), "target": (0, 0.3, 0)}),
"#;

struct Outcome {
    probes: BTreeMap<String, f64>,
    pixels: Vec<u8>,
    /// The warnings from before the first step.
    warnings: Vec<String>,
}

/// The outer error is the compiler's, and the inner one comes while it runs. What is warned of beforehand is not run.
fn run(
    resources: &Resources,
    text: &str,
    is_unsupported: bool,
    gpu: Option<&mut Offscreen>,
) -> Result<Result<Outcome, Diagnostic>, Diagnostic> {
    let document = Document::parse(text, Some(&in_repository("tests/data/pairing.ron"))).unwrap();
    let mut run = Run::of(resources, document, &[])?;
    let warnings: Vec<String> = run
        .warnings
        .iter()
        .chain(run.program.warnings())
        .map(|warning| warning.message().to_owned())
        .collect();
    if is_unsupported && !warnings.is_empty() {
        return Err(Diagnostic::error(warnings.concat()));
    }
    Ok(run.go_to(LAST).and_then(|()| {
        let pixels = gpu.map(|gpu| run.shot().map(|shot| gpu.picture(&shot).unwrap())).transpose()?;
        Ok(Outcome { probes: run.probes()?, pixels: pixels.unwrap_or_default(), warnings })
    }))
}

/// Whether a family cannot use a part. `docs/reference/limits.md` has the same table.
fn is_unsupported(family: Family, part: Part) -> bool {
    let Part { type_id, port, acts, .. } = part;
    let is_liquid = [Grid, LevelSet, Particles].contains(&family);
    match type_id {
        "deforming_collider" => family == Sea,
        "coupling" => family == Dry,
        "freeze" | "melt" => family != Particles,
        "smoke_probe" | "smoke_volume" | "smoke_slice" | "vortex_ring" => family != Smoke,
        "wave_probe" | "open_water_surface" => family != Sea,
        "liquid_probe" | "ledger_probe" => !is_liquid && family != Smoke,
        // As it is set here, it reads the level.
        "point_probe" => !is_liquid && family != Sea,
        "region_probe" => !is_liquid,
        _ if acts == OnPicture => !is_liquid,
        _ => port == "emitters" && [Dry, Sea].contains(&family),
    }
}

/// What is wrong with each pairing that is.
fn faults(device: Device, solvers: &[Solver], parts: &[Part], mut gpu: Option<Offscreen>) -> Vec<String> {
    let resources = resources(device);
    let mut faults = Vec::new();
    for &solver in solvers {
        let plain = run(&resources, &project(solver, None), false, gpu.as_mut()).unwrap().unwrap();
        assert_eq!(plain.warnings, [""; 0], "{solver:?}");
        for &part in parts {
            let Part { type_id, rest, acts, .. } = part;
            let text = project(solver, Some(part));
            let is_unsupported = is_unsupported(solver.family, part);
            let outcome = run(&resources, &text, is_unsupported, gpu.as_mut().filter(|_| acts == OnPicture));
            let fault = match (outcome, is_unsupported) {
                (Err(_), true) => continue,
                (Err(error), false) => format!("is refused: {error}"),
                (Ok(Err(error)), _) => format!("fails only when it runs: {error}"),
                (Ok(Ok(_)), true) => "should be refused".into(),
                (Ok(Ok(outcome)), false) => {
                    let changes = |prefix: &str| {
                        let mut probes = plain.probes.iter().filter(|(name, _)| name.starts_with(prefix));
                        probes.any(|(name, value)| outcome.probes[name] != *value)
                    };
                    let body = changes("body");
                    let fluid = solver.family == Dry || changes("fluid");
                    let has_acted = match acts {
                        OnFluid => fluid,
                        OnBody => body,
                        OnBoth => body && fluid,
                        AsProbe => outcome.probes["part"].is_finite(),
                        OnPicture => outcome.pixels != plain.pixels,
                    };
                    // A body that has melted has no speed.
                    if has_acted
                        && (type_id == "melt" || outcome.probes.values().all(|value| value.is_finite()))
                    {
                        continue;
                    }
                    format!("does nothing: {:?}", outcome.warnings)
                }
            };
            faults.push(format!("{type_id} ({rest:.40}) with {solver:?} {fault}"));
        }
    }
    faults
}

fn expect_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn bodies_joints_emitters_and_forces_act_under_every_method() {
    expect_none(faults(Device::Cpu, &[&PORTABLE[..], &DISTINCT, &METHODS].concat(), &ACTORS, None));
}

#[test]
fn probes_and_pictures_read_every_kind_of_frame() {
    let Some(gpu) = gpu_or_skip("pairings::probes_and_pictures_read_every_kind_of_frame") else { return };
    expect_none(faults(Device::Cpu, &[&PORTABLE[..], &DISTINCT].concat(), &READERS, Some(gpu)));
}

#[test]
fn all_of_them_do_on_the_gpu() {
    let Some(gpu) = gpu_or_skip("pairings::all_of_them_do_on_the_gpu") else { return };
    expect_none(faults(Device::Gpu, &PORTABLE, &[&ACTORS[..], &READERS].concat(), Some(gpu)));
}

#[test]
fn every_format_is_written_or_refused_for_every_kind_of_frame() {
    for solver in [&PORTABLE[..], &DISTINCT].concat() {
        let family = solver.family;
        let desk = Desk::new();
        let drawn = READERS.into_iter().find(|part| part.acts == OnPicture && !is_unsupported(family, *part));
        std::fs::write(desk.path("pair.ron"), project(solver, drawn)).unwrap();
        for out in ["a.usd", "a.glb", "a.#.vdb", "a.#.ply", "a.#.obj", "a.#.vtk", "a.csv"] {
            let (status, json) = desk.run(&format!("export pair.ron --device cpu --cache c --out {out}"));
            let has_no_volume = out.ends_with("vdb") && [Dry, Sea].contains(&family);
            assert_eq!(status, i32::from(has_no_volume), "{solver:?} to {out}: {json}");
            let sizes = json["files"].as_array().into_iter().flatten();
            let sizes = sizes.map(|name| desk.path(name.as_str().unwrap()).metadata().unwrap().len());
            assert_eq!(sizes.max() > Some(50), !has_no_volume, "{solver:?} to {out}: {json}");
        }
    }
}
