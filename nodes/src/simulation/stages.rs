//! A simulation as stages and buffers.

use flotsam_gpu::{Demand, Gpu};
use flotsam_graph::{Lane, Phase, Placement, Stage};
use flotsam_sim::liquid::{Liquid, Transfer};
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::{Method, Smoke};
use flotsam_sim::waves::Sea;
use flotsam_sim::{Coupling, Stage as Solver};

use super::{FluidSetup, Setup};
use crate::costs::PACKED_BYTES;
use flotsam_sim::Fluid;
use flotsam_sim::particles::ParticleLiquid;

/// What crosses to the GPU in a step for each body: its shape and motion at each stage, and its mobility.
const BODY_BYTES: u64 = 4 * 160 + 228;
/// What comes back for each: its impulse.
const PUSH_BYTES: u64 = 80;
/// The particle count, top speed, hash and bounds, and how the pressure solve ended.
const CENSUS_BYTES: u64 = 140;

/// `placements` are the fluids', and `is_timed` says whether the GPU can time each stage.
pub(super) fn list(setup: &Setup, placements: &[Placement], is_timed: bool) -> Vec<Stage> {
    let mut lists = setup
        .fluids
        .iter()
        .zip(placements)
        .map(|(fluid, placement)| of_fluid(setup, fluid, placement, is_timed));
    let mut all = lists.next().unwrap_or_else(|| of_world(setup, 0).into());
    all.extend(lists.flatten().filter(|stage| stage.node != setup.node));
    all
}

fn of_world(setup: &Setup, obstacles: u64) -> [Stage; 2] {
    let buffer = |name: &str| format!("{}.{name}", setup.node);
    let on_cpu = |name, phase| Stage::new(name, &setup.node, phase, Placement::without_kernel());
    let mut bodies =
        on_cpu(Solver::Bodies.name(), Phase::Step).writing(buffer("bodies"), obstacles * BODY_BYTES);
    bodies.bytes = setup.footprint.bodies;
    let mut publish = on_cpu("publish", Phase::Frame).reading(buffer("bodies")).writing(&setup.node, 0);
    // Emitters have meshes too, and a scene may have no bodies.
    let holder = if setup.bodies.is_empty() { &mut publish } else { &mut bodies };
    holder.bytes = holder.bytes.saturating_add(setup.footprint.meshes);
    [bodies, publish]
}

fn of_fluid(setup: &Setup, fluid: &FluidSetup, placement: &Placement, is_timed: bool) -> Vec<Stage> {
    let buffer = |name: &str| format!("{}.{name}", setup.node);
    let on_cpu = |name, phase, why| Stage::new(name, &setup.node, phase, Placement::cpu(why));
    let linked = setup.scene.linked_bodies(fluid.id);
    let coupled = || linked.iter().filter(|body| body.link.is_obstacle());
    let is_pushed =
        coupled().any(|body| body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay);
    let [bodies, publish] = of_world(setup, coupled().count() as u64);
    if let Some(smoke) = fluid.medium.downcast() {
        return of_smoke(setup, fluid, smoke, placement, [bodies, publish]);
    }
    if let Some(sea) = &fluid.sea {
        return of_open_water(setup, fluid, sea, placement, [bodies, publish]);
    }
    if let Some(liquid) = fluid.medium.downcast() {
        return of_particles(setup, fluid, liquid, placement, [bodies, publish]);
    }
    let Some(liquid) = fluid.medium.downcast::<Liquid>() else { return vec![bodies, publish] };
    let is_on_gpu = placement.lane == Lane::Gpu;
    let packed = (liquid.estimated_particles() * PACKED_BYTES) as u64;
    let stage = |name: Solver, reads: &[&str], writes: &str| {
        let stage = Stage::new(name.name(), &fluid.medium.node, Phase::Step, placement.clone())
            .writing(buffer(writes), 0);
        reads.iter().fold(stage, |stage, read| stage.reading(buffer(read)))
    };
    // A level set takes the particles' place, and nothing is transferred.
    let has_particles = liquid.transfer != Transfer::LevelSet;
    let mut moving = stage(
        if has_particles { Solver::ToParticles } else { Solver::Advection },
        &["grid", "pressure", "spreading", "bodies"],
        "moved",
    );
    let mut to_grid = has_particles.then(|| stage(Solver::ToGrid, &["particles"], "grid"));
    to_grid.as_mut().unwrap_or(&mut moving).bytes =
        if is_on_gpu { Demand::of(liquid).total } else { liquid.estimated_bytes() };
    let pushes = if is_pushed { coupled().count() as u64 * PUSH_BYTES } else { 0 };
    let particle_bytes = liquid.estimated_particles() as u64 * (4 * liquid.channels() as u64 + 8);
    let mut start = on_cpu("start", Phase::Once, "filling the tank has no GPU kernel")
        .writing(buffer("particles"), particle_bytes);
    start.bytes = if is_on_gpu { 2 * particle_bytes } else { 0 };
    let pack = Stage::new("pack frame", &fluid.medium.node, Phase::Frame, placement.clone());
    let stages = [
        Some(start),
        is_on_gpu.then(|| {
            on_cpu("choose substep", Phase::Step, "bodies and liquid share the substep")
                .reading(buffer("census"))
        }),
        setup
            .scene
            .forces
            .iter()
            .any(|force| force.moves_fluids)
            .then(|| stage(Solver::Forces, &["particles"], "particles")),
        to_grid,
        Some(stage(Solver::CutCells, &["bodies"], "openings")),
        Some(stage(Solver::LevelSet, &["grid", "openings"], "level")),
        Some(
            stage(Solver::Pressure, &["grid", "level", "openings", "bodies"], "pressure")
                .writing(buffer("pushes"), pushes),
        ),
        Some(stage(Solver::VolumeCorrection, &["grid", "level"], "spreading")),
        (!setup.bodies.is_empty()).then(|| bodies.reading(buffer("pushes"))),
        Some(moving),
        (!liquid.inflows.is_empty()).then(|| stage(Solver::Emission, &["moved", "bodies"], "moved")),
        Some(stage(Solver::Binning, &["moved"], "particles").writing(buffer("census"), CENSUS_BYTES)),
        (!is_timed)
            .then(|| Stage::new(Gpu::UNTIMED_STAGES, &fluid.medium.node, Phase::Step, placement.clone())),
        is_on_gpu.then(|| pack.reading(buffer("particles")).writing(fluid.buffer(), packed)),
        Some(if is_on_gpu {
            publish
        } else {
            publish.reading(buffer("particles")).writing(fluid.buffer(), packed)
        }),
    ];
    stages.into_iter().flatten().collect()
}

/// The particles stay in main memory. Only the stages that go over their pairs may be on the GPU.
fn of_particles(
    setup: &Setup,
    fluid: &FluidSetup,
    liquid: &ParticleLiquid,
    placement: &Placement,
    [bodies, publish]: [Stage; 2],
) -> Vec<Stage> {
    let buffer = |name: &str| format!("{}.{name}", setup.node);
    let count = liquid.estimated_particles() as u64;
    let stage = |name: Solver, placement: &Placement, reads: &[&str], (writes, each): (&str, u64)| {
        let stage = Stage::new(name.name(), &fluid.medium.node, Phase::Step, placement.clone());
        reads
            .iter()
            .fold(stage.writing(buffer(writes), count * each), |stage, read| stage.reading(buffer(read)))
    };
    let on_cpu = &Placement::without_kernel();
    let is_sph = liquid.bulk_modulus().is_none();
    let start = Stage::new("start", &setup.node, Phase::Once, on_cpu.clone()).writing(buffer("particles"), 0);
    let mut binning = stage(Solver::Binning, on_cpu, &["particles"], ("sorted", 24));
    binning.bytes = liquid.memory(0.0).at_start;
    let stages = [
        Some(start),
        Some(binning),
        Some(stage(Solver::Neighbours, placement, &["sorted"], ("sums", 24))),
        Some(stage(Solver::Walls, on_cpu, &["sums", "bodies"], ("system", 44))),
        is_sph.then(|| stage(Solver::Divergence, placement, &["system"], ("velocities", 20))),
        Some(stage(Solver::Forces, placement, &["system"], ("velocities", 16))),
        (is_sph && liquid.is_viscous())
            .then(|| stage(Solver::Viscosity, placement, &["velocities"], ("velocities", 16))),
        Some(stage(Solver::Pressure, placement, &["system", "velocities"], ("pressed", 20))),
        Some(bodies.reading(buffer("pressed"))),
        Some(stage(Solver::Advection, on_cpu, &["pressed", "bodies"], ("particles", 0))),
        Some(publish.reading(buffer("particles")).writing(fluid.buffer(), count * PACKED_BYTES as u64)),
    ];
    stages.into_iter().flatten().collect()
}

/// The fields stay on their device. Emitters and bodies reach them as short lists of cells.
fn of_smoke(
    setup: &Setup,
    fluid: &FluidSetup,
    smoke: &Smoke,
    placement: &Placement,
    [bodies, publish]: [Stage; 2],
) -> Vec<Stage> {
    let buffer = |name: &str| format!("{}.{name}", setup.node);
    let cells = smoke.cell_count() as u64;
    let has_bodies = !setup.bodies.is_empty();
    let stage = |name: Solver, placement: &Placement, reads: &[&str], (writes, bytes): (&str, u64)| {
        let stage = Stage::new(name.name(), &fluid.medium.node, Phase::Step, placement.clone());
        reads.iter().fold(stage.writing(buffer(writes), bytes), |stage, read| stage.reading(buffer(read)))
    };
    let on_cpu = &Placement::without_kernel();
    let start =
        Stage::new("start", &setup.node, Phase::Once, on_cpu.clone()).writing(buffer("fields"), 12 * cells);
    let mut advection = stage(Solver::Advection, placement, &["fields"], ("advected", 0));
    advection.bytes = smoke.estimated_bytes();
    let has_maps = !matches!(smoke.method, Method::Stable | Method::MacCormack | Method::Impulse { .. });
    let stages = [
        Some(start),
        has_bodies.then(|| stage(Solver::CutCells, on_cpu, &["bodies"], ("openings", 0))),
        Some(advection),
        Some(stage(Solver::Emission, placement, &["advected"], ("advected", 0))),
        has_maps.then(|| stage(Solver::FlowMaps, placement, &["advected"], ("advected", 0))),
        matches!(smoke.method, Method::Neural { .. })
            .then(|| stage(Solver::Training, placement, &["advected"], ("buffer", 0))),
        Some(stage(Solver::Forces, placement, &["advected"], ("pushed", 0))),
        (smoke.viscosity > 0.0).then(|| stage(Solver::Viscosity, placement, &["pushed"], ("pushed", 0))),
        Some(
            stage(Solver::Pressure, placement, &["pushed", "openings"], ("fields", 24 * cells))
                .writing(buffer("pushes"), 0),
        ),
        has_bodies.then(|| bodies.reading(buffer("pushes"))),
        Some(publish.reading(buffer("fields")).writing(fluid.buffer(), 12 * cells)),
    ];
    stages.into_iter().flatten().collect()
}

/// The waves are worked out in a step only for bodies to feel them.
fn of_open_water(
    setup: &Setup,
    fluid: &FluidSetup,
    sea: &Sea,
    placement: &Placement,
    [bodies, publish]: [Stage; 2],
) -> Vec<Stage> {
    let water = sea.water();
    let buffer = |name: &str| format!("{}.{name}", setup.node);
    let stage = |name: Solver, placement: &Placement| {
        Stage::new(name.name(), &fluid.medium.node, Phase::Step, placement.clone())
    };
    let floats = setup
        .scene
        .linked_bodies(fluid.id)
        .iter()
        .any(|body| body.motion != Motion::Static && body.link.direction != Coupling::Off);
    let mut buoyancy = stage(Solver::Buoyancy, &Placement::without_kernel())
        .reading(buffer("tiles"))
        .writing(buffer("pushes"), 0);
    let mut publish = publish.reading(buffer("heights")).writing(fluid.buffer(), 0);
    let holder = if floats { &mut buoyancy } else { &mut publish };
    holder.bytes += water.spectrum_bytes(floats);
    let ripples = water.ripples.map(|own| {
        let cells = own.patch().cells.as_u64vec2().element_product();
        let mut stage =
            stage(Solver::Ripples, placement).reading(buffer("pushes")).writing(buffer("heights"), 4 * cells);
        stage.bytes = own.estimated_bytes();
        stage
    });
    let stages = [
        (floats && !water.waves.is_empty())
            .then(|| stage(Solver::Waves, placement).writing(buffer("tiles"), 16 * sea.samples())),
        floats.then_some(buoyancy),
        (!setup.bodies.is_empty()).then(|| bodies.reading(buffer("pushes"))),
        ripples,
        Some(publish),
    ];
    stages.into_iter().flatten().collect()
}
