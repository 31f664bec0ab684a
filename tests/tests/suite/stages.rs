//! The stages and the transfers that solvers list for the plan are those that a run measures.

use std::collections::BTreeSet;
use std::sync::Arc;

use flotsam_gpu::Gpu;
use flotsam_graph::{Device, Document, Lane, Phase, Resources, Role, Span, Stage};
use flotsam_nodes::Graphics;
use flotsam_tests::{Run, in_repository, resources, resources_with};

use crate::gpu_or_skip;

/// A small scene around one solver node.
#[derive(Clone, Copy, Debug)]
struct Case {
    solver: &'static str,
    params: &'static str,
    /// More inputs of the solver node, and of the simulate node.
    inputs: &'static str,
    wired: &'static str,
}

const FILLED: &str = r#""tank": "tank.tank", "emitters": "fill.emitter""#;
const FED: &str = r#""tank": "tank.tank", "emitters": ["fill.emitter", "inflow.emitter"]"#;
const DRAINED: &str = r#""tank": "tank.tank", "emitters": ["fill.emitter", "drain.emitter"]"#;
const OPEN: &str = r#""tank": "open_tank.tank", "emitters": "fill.emitter""#;
const VISCOUS: &str = r#""tank": "tank.tank", "emitters": "fill.emitter", "material": "honey.material""#;
const SWELL: &str = r#""waves": "spectrum.waves""#;
const RIPPLES: &str = r#""waves": "ripples.waves""#;

const ALONE: &str = r#""forces": "gravity.force""#;
const BALL: &str = r#""bodies": "ball.body", "forces": "gravity.force""#;
const WINDY: &str = r#""bodies": "ball.body", "forces": ["gravity.force", "wind.force"]"#;
const ITERATED: &str = r#""couplings": "iterated.coupling", "forces": "gravity.force""#;
const DISSOLVED: &str = r#""couplings": "rigid_fluid.coupling", "forces": "gravity.force""#;

const fn case(solver: &'static str, params: &'static str, inputs: &'static str, wired: &'static str) -> Case {
    Case { solver, params, inputs, wired }
}

const fn flip(inputs: &'static str, wired: &'static str) -> Case {
    case("flip_solver", r#""cell": 0.05"#, inputs, wired)
}

const fn sph(inputs: &'static str, wired: &'static str) -> Case {
    case("sph_solver", r#""spacing": 0.04"#, inputs, wired)
}

const STABLE: &str = r#""cell": 0.04, "method": "stable""#;
const LEAPFROG: &str = r#""cell": 0.04, "method": "lfm", "reset_steps": 2"#;
const LEVEL_SET: &str = r#""cell": 0.05, "transfer": "level_set""#;

const WITH_KERNELS: [Case; 15] = [
    flip(FILLED, ALONE),
    flip(FED, WINDY),
    flip(DRAINED, BALL),
    flip(OPEN, ALONE),
    flip(VISCOUS, ALONE),
    sph(FILLED, ALONE),
    sph(FED, WINDY),
    sph(VISCOUS, BALL),
    case("smoke_solver", STABLE, FILLED, ALONE),
    case("smoke_solver", r#""cell": 0.04, "method": "maccormack", "viscosity": 0.001"#, FED, WINDY),
    case("smoke_solver", LEAPFROG, FED, BALL),
    case("open_water", "", SWELL, ALONE),
    case("open_water", "", SWELL, BALL),
    case("open_water", "", RIPPLES, ALONE),
    case("open_water", "", RIPPLES, BALL),
];

const WITHOUT_KERNELS: [Case; 11] = [
    flip(FILLED, ITERATED),
    flip(FILLED, DISSOLVED),
    case("flip_solver", r#""cell": 0.05, "carries": "impulse""#, FILLED, BALL),
    case("flip_solver", LEVEL_SET, FILLED, ALONE),
    case("flip_solver", LEVEL_SET, DRAINED, BALL),
    case("flip_solver", LEVEL_SET, FED, WINDY),
    case("mph_solver", r#""spacing": 0.05"#, FILLED, ALONE),
    case("mph_solver", r#""spacing": 0.05"#, VISCOUS, BALL),
    case("smoke_solver", r#""cell": 0.05, "method": "impulse""#, FED, BALL),
    case("smoke_solver", r#""cell": 0.05, "method": "pfm""#, FED, ALONE),
    case("smoke_solver", r#""cell": 0.075, "method": "nfm", "batches": 1"#, FED, ALONE),
];

const LAST_FRAME: i32 = 4;

impl Case {
    fn project(self) -> String {
        let Self { solver, params, inputs, wired } = self;
        let coupling = |method: &str| {
            format!(
                r#""{method}": (type: "coupling", params: {{"method": "{method}"}},
                    inputs: {{"fluid": "solver.fluid", "bodies": "ball.body"}}),"#
            )
        };
        let couplings = coupling("iterated") + &coupling("rigid_fluid");
        format!(
            r#"(version: 1, timeline: (end: {LAST_FRAME}, fps: 24), nodes: {{
                "gravity": (type: "gravity"),
                "wind": (type: "wind", params: {{"velocity": (1, 0, 0)}}),
                "tank": (type: "tank", params: {{"size": (0.6, 0.6, 0.4)}}),
                "open_tank": (type: "tank", params: {{"size": (0.6, 0.6, 0.4), "open": "+x"}}),
                "pool": (type: "box", params: {{"size": (0.6, 0.3, 0.4), "position": (0, 0.15, 0)}}),
                "fill": (type: "fill", inputs: {{"shape": "pool.shape"}}),
                "spout": (type: "box", params: {{"size": (0.15, 0.15, 0.15), "position": (-0.2, 0.45, 0)}}),
                "inflow": (type: "inflow", inputs: {{"shape": "spout.shape"}}),
                "drain": (type: "drain", inputs: {{"shape": "spout.shape"}}),
                "honey": (type: "liquid_material", params: {{"preset": "honey"}}),
                "spectrum": (type: "ocean_spectrum", params: {{"wind": 2, "resolution": 64, "cascades": 1}}),
                "ripples": (type: "ripple_solver", params: {{"width": 2, "length": 2, "cell": 0.05}}),
                "sphere": (type: "sphere", params: {{"radius": 0.12, "position": (0.1, {height}, 0)}}),
                "ball": (type: "rigid_body", params: {{"density": 900}}, inputs: {{"shape": "sphere.shape"}}),
                "solver": (type: "{solver}", params: {{{params}}}, inputs: {{{inputs}}}),
                {couplings}
                "simulate": (type: "simulate", inputs: {{"fluids": "solver.fluid", {wired}}}),
            }})"#,
            height = if solver == "open_water" { -0.07 } else { 0.2 },
        )
    }
}

fn start(project: &str, resources: &Resources) -> Run {
    resources.trace.keep_spans();
    Run::of(resources, Document::parse(project, None).unwrap(), &[]).unwrap()
}

fn planned(run: &Run) -> Vec<Stage> {
    let task = run.program.plan().with_role(Role::Simulation)[0];
    run.program.simulation(task).unwrap().stages()
}

/// The spans of the simulation, without the one that holds a whole frame's substeps.
fn measured(resources: &Resources) -> Vec<Span> {
    let (mut spans, _) = resources.trace.spans();
    spans.retain(|span| span.worker == "simulate" && span.stage != "step");
    spans
}

/// How a project's planned stages differ from its measured ones.
fn difference(project: &str, device: Device) -> Option<String> {
    let resources = resources(device);
    let mut run = start(project, &resources);
    run.go_to(LAST_FRAME).unwrap();
    let mut stages = planned(&run);
    if stages.iter().any(|stage| stage.name == Gpu::UNTIMED_STAGES) {
        stages.retain(|stage| stage.placement.lane == Lane::Cpu || stage.name == Gpu::UNTIMED_STAGES);
    }
    let label = |node: &str, stage: &str, lane: Lane| format!("{stage} of {node} on the {}", lane.name());
    let planned: BTreeSet<_> =
        stages.iter().map(|stage| label(&stage.node, &stage.name, stage.placement.lane)).collect();
    assert_eq!(planned.len(), stages.len(), "a stage is listed twice");
    let measured: BTreeSet<_> =
        measured(&resources).iter().map(|span| label(&span.node, &span.stage, span.lane)).collect();
    let only_planned: Vec<_> = planned.difference(&measured).collect();
    let only_measured: Vec<_> = measured.difference(&planned).collect();
    (planned != measured).then(|| format!("only planned: {only_planned:?}; only measured: {only_measured:?}"))
}

fn assert_stages_agree(cases: impl IntoIterator<Item = Case>, device: Device) {
    let fault = |case: Case| Some(format!("{case:?}: {}", difference(&case.project(), device)?));
    let faults: Vec<String> = cases.into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_planned_stages_are_the_measured_ones_on_the_cpu() {
    assert_stages_agree(WITH_KERNELS.into_iter().chain(WITHOUT_KERNELS), Device::Cpu);
}

#[test]
fn the_planned_stages_are_the_measured_ones_on_the_gpu() {
    let Some(_) = gpu_or_skip("stages::the_planned_stages_are_the_measured_ones_on_the_gpu") else { return };
    assert_stages_agree(WITH_KERNELS, Device::Gpu);
}

#[test]
fn a_grid_liquid_under_a_gas_has_the_planned_stages_on_both_devices() {
    let project = std::fs::read_to_string(in_repository("tests/data/two_fluids.ron")).unwrap();
    let coarse = project
        .replace(r#""flip_solver","#, r#""flip_solver", params: {"cell": 0.075},"#)
        .replace(r#""cell": 0.03"#, r#""cell": 0.075, "reset_steps": 2"#);
    assert_eq!(difference(&coarse, Device::Cpu), None);
    if gpu_or_skip("the GPU's part of stages::a_grid_liquid_under_a_gas").is_some() {
        assert_eq!(difference(&coarse, Device::Gpu), None);
    }
}

#[test]
fn two_fluids_are_planned_in_the_order_in_which_they_run() {
    let gas = r#""gas": (type: "smoke_solver", params: {"cell": 0.1, "method": "stable"}, inputs: {"tank": "tank.tank"}),
        "simulate": (type: "simulate", inputs: {"fluids": ["gas.fluid", "solver.fluid"],"#;
    let project = sph(FILLED, BALL)
        .project()
        .replace(r#""simulate": (type: "simulate", inputs: {"fluids": "solver.fluid","#, gas);
    assert_eq!(difference(&project, Device::Cpu), None);

    let resources = resources(Device::Cpu);
    let mut run = start(&project, &resources);
    run.go_to(2).unwrap();
    // A frame's first substep has its neighbours from the frame before, so this starts at the second.
    let spans = measured(&resources);
    let mut starts = (0..spans.len()).filter(|&at| spans[at].stage == flotsam_sim::Stage::LiquidWalls.name());
    let spans = &spans[starts.nth(1).unwrap()..];
    let mut later = spans.iter();
    let steps: Vec<Stage> = planned(&run).into_iter().filter(|stage| stage.phase == Phase::Step).collect();
    assert_eq!(steps[0].name, flotsam_sim::Stage::LiquidWalls.name());
    assert_eq!(steps[1].node, "solver", "a liquid is solved before a gas");
    for stage in &steps {
        let is_stage = |span: &Span| span.node == stage.node && span.stage == stage.name;
        assert!(later.any(is_stage), "{} of {}", stage.name, stage.node);
        // The liquid's divergence is solved once in each substep, so all this must come before its second solve.
        let passed = &spans[..spans.len() - later.len()];
        assert!(passed.iter().filter(|span| span.stage == "divergence").count() <= 1, "{}", stage.name);
    }
}

#[test]
fn the_planned_transfers_are_the_measured_traffic() {
    /// The factor by which a plan may be off, if the sizes of structs and fields decide it.
    const SIZED: f64 = 1.15;
    /// The same if it is mostly lists whose lengths follow from the geometry.
    const ESTIMATED: f64 = 2.0;
    let Some(_) = gpu_or_skip("stages::the_planned_transfers_are_the_measured_traffic") else { return };
    let graphics = Arc::new(Graphics::default());
    let gpu = graphics.gpu().unwrap();
    let mut faults = Vec::new();
    for (case, tolerance) in [
        (flip(FILLED, ALONE), SIZED),
        (flip(FILLED, BALL), SIZED),
        (sph(FILLED, ALONE), SIZED),
        (sph(FILLED, BALL), SIZED),
        (case("smoke_solver", STABLE, FILLED, ALONE), SIZED),
        (case("smoke_solver", STABLE, FED, ALONE), ESTIMATED),
        (case("smoke_solver", STABLE, FILLED, BALL), ESTIMATED),
        (case("smoke_solver", LEAPFROG, FED, BALL), ESTIMATED),
        (case("open_water", "", SWELL, BALL), SIZED),
        (case("open_water", "", RIPPLES, ALONE), SIZED),
        (case("open_water", "", RIPPLES, BALL), ESTIMATED),
    ] {
        let resources = resources_with(Device::Gpu, graphics.clone());
        let mut run = start(&case.project(), &resources);
        // The first substeps guess their iterations, and may be redone.
        run.go_to(2).unwrap();
        let traffic_before = gpu.traffic();
        let stats_before = run.runner.stats;
        run.go_to(LAST_FRAME).unwrap();
        let traffic = gpu.traffic();
        let substeps = (run.runner.stats.steps - stats_before.steps) as f64;
        let iterations = (run.runner.stats.iterations - stats_before.iterations) as f64;
        let stages = planned(&run);
        let iterates = |stage: &&Stage| stage.crossings.iter().any(|crossing| crossing.is_per_iteration);
        let solves = stages.iter().filter(iterates).count() as f64;
        let spans = measured(&resources);
        let runs = |stage: &Stage| match stage.phase {
            Phase::Once => 0.0,
            Phase::Frame => f64::from(LAST_FRAME - 2),
            // Waves are worked out only in some substeps.
            Phase::Step if stage.name == "waves" => {
                spans.iter().filter(|span| span.frame > 2 && span.stage == "waves").count() as f64
            }
            Phase::Step => substeps,
        };
        let read = traffic.bytes_read - traffic_before.bytes_read;
        let downloaded = read - (traffic.control_bytes_read - traffic_before.control_bytes_read);
        let written = traffic.bytes_written - traffic_before.bytes_written;
        let uploaded = written - (traffic.control_bytes_written - traffic_before.control_bytes_written);
        let mut compare = |what: &str, planned: f64, measured: u64| {
            let measured = measured as f64;
            let line = format!("{what}: {planned:.0} bytes planned and {measured} measured, in {case:?}");
            println!("{line}");
            if planned.max(measured) > tolerance * planned.min(measured) {
                faults.push(line);
            }
        };
        for (lane, measured) in [(Lane::Cpu, downloaded), (Lane::Gpu, uploaded)] {
            let mut planned = 0.0;
            for stage in &stages {
                for crossing in stage.crossings.iter().filter(|crossing| crossing.to == lane) {
                    let times = if crossing.is_per_iteration { iterations / solves } else { runs(stage) };
                    planned += times * crossing.bytes as f64;
                }
            }
            compare(&format!("to the {}", lane.name()), planned, measured);
        }
        if let Some(pack) = stages.iter().find(|stage| stage.name == "pack frame") {
            let task = run.program.plan().with_role(Role::Simulation)[0];
            run.program.stored_bytes(task, &run.records[0].1).unwrap();
            let (_, planned) = pack.writes[0];
            compare("a fetched frame", planned as f64, gpu.traffic().bytes_read - traffic.bytes_read);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
