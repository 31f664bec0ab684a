//! Every node, through seven projects that have them all.

mod descriptors;

use std::collections::BTreeMap;
use std::sync::Arc;

use flotsam_graph::{Cache, Device, Diagnostic, Document, Kind, Memo, ParamSpec, Runner, Value};
use flotsam_render::Offscreen;
use flotsam_tests::{Run, in_repository, resources};

use crate::gpu_or_skip;

const LIQUID: &str = "tests/data/every_node.ron";
const MACHINE: &str = "tests/data/every_machine.ron";
const SOURCES: &str = "tests/data/every_source.ron";
const PARTICLES: &str = "tests/data/every_particle.ron";
const SMOKE: &str = "tests/data/every_smoke.ron";
const WAVES: &str = "tests/data/every_wave.ron";
const SPLASH: &str = "tests/data/every_splash.ron";
pub const PROJECTS: [&str; 7] = [MACHINE, SOURCES, PARTICLES, SMOKE, WAVES, SPLASH, LIQUID];

/// Something that a user could see of a run.
#[derive(Clone, Copy)]
enum View {
    StateAt(i32),
    Figures,
    Picture,
}

/// The cheapest come first, since one difference is enough.
const UNDRAWN: [View; 3] = [View::StateAt(2), View::StateAt(8), View::Figures];
const DRAWN: [View; 4] = [UNDRAWN[0], UNDRAWN[1], UNDRAWN[2], View::Picture];

fn observe(run: &mut Run, view: View, gpu: &mut Option<Offscreen>) -> Result<Vec<u8>, Diagnostic> {
    Ok(match view {
        View::StateAt(frame) => {
            run.play_to(frame)?;
            run.records[0].1.state_hash().into()
        }
        View::Figures => {
            let shot = run.shot()?;
            let warnings = (run.program.warnings(), &run.warnings, run.picture_warnings()?);
            let poses: Vec<_> = shot.props().map(|prop| (prop.pose, prop.bounds)).collect();
            // Where there is a picture, a camera must change that.
            let staging = gpu.is_none().then_some((poses, &shot.camera));
            let moving = shot.waters().next().map(|water| water.surface.fetch().unwrap().velocities.len());
            let pipeline = run.program.pipeline(None, run.runner.cache());
            format!("{warnings:?} {staging:?} {moving:?} {:?} {:?}", pipeline.reasons(), run.probes()?).into()
        }
        View::Picture => gpu.as_mut().unwrap().picture(&*run.shot()?).unwrap(),
    })
}

/// What one run leaves for the next, so that a change of the picture alone simulates nothing.
struct Caches {
    memo: Memo,
    cache: Arc<Cache>,
}

impl Caches {
    fn new() -> Self {
        Self { memo: Memo::default(), cache: Arc::new(Cache::new(1 << 28, None)) }
    }
}

/// Runs no further than the views that are asked for.
fn views<'a>(
    gpu: &'a mut Option<Offscreen>,
    document: &Document,
    caches: &mut Caches,
    overrides: &[(&str, String)],
) -> impl Iterator<Item = Result<Vec<u8>, Diagnostic>> + use<'a> {
    let device = if gpu.is_some() { Device::Auto } else { Device::Cpu };
    let views = if gpu.is_some() { &DRAWN[..] } else { &UNDRAWN[..] };
    let mut run = Run::after(&mut caches.memo, &resources(device), document.clone(), overrides);
    assert!(run.is_ok() || gpu.is_none(), "{overrides:?}: {:?}", run.err());
    if let Ok(run) = &mut run {
        run.runner = Runner::new(caches.cache.clone());
    }
    views.iter().map(move |&view| observe(run.as_mut().map_err(|error| error.clone())?, view, gpu))
}

/// Values other than the default.
pub fn others(target: &str, spec: &ParamSpec) -> Vec<String> {
    let within = |number: f64| (0.8 * number + 0.07).clamp(spec.range.0, spec.range.1);
    let one = |value: &str| vec![value.to_owned()];
    match (target, &spec.kind, &spec.default) {
        ("image.path", ..) => vec![in_repository("tests/data/snapshots/sea.png").display().to_string()],
        ("ocean_spectrum.resolution", ..) => one("128"),
        ("colour_ramp.attribute", ..) => ["height", "force", "number"].map(String::from).into(),
        // A light wind's sea has stopped growing long before the usual fetch.
        ("ocean_spectrum.fetch", ..) => one("500"),
        ("render.glints", ..) => one("0"),
        ("smoke_solver.tracers", ..) => one("500"),
        // Its scene has no body.
        ("stroke.acts_on", ..) => one("bodies"),
        ("whitewater.most", ..) => one("20"),
        ("camera.f_stop" | "camera_import.f_stop", ..) => one("0.5"),
        ("camera.focal_length", ..) => one("80"),
        ("point_light.shadows" | "area_light.shadows" | "light.shadows", ..) => one("off"),
        // In files, `auto` is the full quality.
        ("render.quality", ..) => one("draft"),
        (_, Kind::Path(_), _) => {
            vec![in_repository("tests/data/wedge.obj").display().to_string()]
        }
        // Its solver's own method is `monolithic`.
        ("coupling.method", Kind::Choice(choices), _) => {
            choices[2..].iter().rev().map(|&choice| choice.into()).collect()
        }
        ("switch.select", ..) => one("b"),
        ("switch.cases", ..) => one(r#"["b", "a"]"#),
        ("flip_solver.max_substeps" | "sph_solver.max_substeps" | "mph_solver.max_substeps", ..) => one("1"),
        ("sph_solver.max_step" | "mph_solver.max_step", ..) => one("0.001"),
        ("smoke_solver.max_substeps" | "smoke_solver.batches", ..) => one("1"),
        ("smoke_solver.periodic", ..) => one("z"),
        ("smoke_probe.threshold", ..) => one("0.9"),
        ("moving_wall.side", ..) => ["-y", "-z", "+z"].map(String::from).into(),
        ("moving_wall.velocity", ..) => one("(0, 0, 1)"),
        ("sph_solver.max_iterations", ..) => one("2"),
        ("sph_solver.spacing" | "mph_solver.spacing", ..) => one("0.06"),
        ("mph_solver.bulk_viscosity", ..) => one("1e6"),
        ("freeze.start" | "melt.start" | "heat.start", ..) => one("3"),
        ("melt.temperature", ..) => one("-20"),
        ("liquid_surface.smallest_droplet", ..) => one("5"),
        ("tank.open", ..) => ["-x", "-y", "-z", "+z", "sides"].map(String::from).into(),
        ("point_probe.quantity", ..) => ["level", "pressure"].map(String::from).into(),
        ("wave_maker.start", ..) => one("3"),
        ("liquid_probe.quantity", ..) => ["volume", "centre", "top_speed", "spread"].map(String::from).into(),
        ("obj_import.select", ..) => one("mover"),
        ("obj_import.up_axis" | "deforming_collider.up_axis" | "camera_import.up_axis", ..) => one("z"),
        ("obj_import.units" | "deforming_collider.units" | "camera_import.units", ..) => {
            ["cm", "mm", "km", "in", "ft"].map(String::from).into()
        }
        ("obj_import.treat_as" | "deforming_collider.treat_as", ..) => one("shell"),
        ("obj_import.frame_offset" | "camera_import.frame_offset", ..) => one("3"),
        ("camera_import.select", ..) => one("far"),
        // `auto` is its triangles.
        ("rigid_body.collider", Kind::Choice(choices), _) => {
            choices[1..6].iter().map(|&choice| choice.into()).collect()
        }
        ("rigid_body.release", ..) => one("3"),
        ("rigid_body.groups", ..) => one(r#""""#),
        ("array.count", ..) => one("(4, 1, 1)"),
        ("ball_joint.twist" | "six_axis_joint.turn_most", ..) => one("0.01"),
        ("slider.least", ..) => one("0.001"),
        _ if spec.name.ends_with("top_speed") => one("0.0001"),
        (_, Kind::Text, _) => one("1"),
        (_, Kind::Choice(choices), _) => choices[1..].iter().map(|&choice| choice.into()).collect(),
        (_, Kind::Integer, Value::Number(number)) => vec![(number + 1.0).to_string()],
        (_, _, Value::Number(number)) => vec![within(*number).to_string()],
        (_, _, Value::Vector(vector)) => vec![Value::Vector(vector.map(within)).to_string()],
        (_, _, Value::Bool(flag)) => vec![(!flag).to_string()],
        _ => panic!("the test has no other value for {target}"),
    }
}

/// What else it takes for a parameter to matter within a few frames.
fn conditions(target: &str) -> Vec<(&'static str, String)> {
    let [bucket, cup] = ["bucket", "cup"]
        .map(|name| in_repository(&format!("projects/meshes/{name}.obj")).display().to_string());
    let settings: &[(&str, &str)] = match target {
        "obj_import.split" => &[("obj_import.path", &bucket)],
        "rigid_body.collider" => {
            &[("rigid_body.motion", "static"), ("ground.motion", "dynamic"), ("ground.velocity", "(0, 6, 0)")]
        }
        "rigid_body.sleep" => &[
            ("gravity.acceleration", "0"),
            ("rigid_body.velocity", "0.000001"),
            ("rigid_body.spin", "0"),
            ("rigid_world.size", "0.01"),
        ],
        _ if target.starts_with("mph_solver") => &[("choice.select", "mph")],
        "flip_solver.separation" => &[("rigid_body.velocity", "(0, 6, 0)")],
        "hinge.most" => &[("hinge.target", "10")],
        "chain.break_torque" => &[("chain.damping", "1")],
        "rack_joint.collide" => &[("rack_joint_body.velocity", "(-9, 0, 0)")],
        "render.glints" => &[("light.azimuth", "-160"), ("light.elevation", "20")],
        "smoke_solver.max_substeps" => &[("smoke_solver.cfl", "0.1")],
        "flip_solver.blend" => &[("flip_solver.carries", "impulse")],
        "smoke_solver.sweeps" => &[("smoke_solver.pressure", "jacobi")],
        "smoke_solver.reset_steps" => &[("smoke_solver.method", "lfm")],
        "smoke_solver.short_steps" => &[("smoke_solver.method", "pfm")],
        "smoke_solver.blend" => &[("smoke_solver.method", "impulse")],
        "smoke_solver.buffer" | "smoke_solver.batches" => &[("smoke_solver.method", "nfm")],
        "smoke_probe.threshold" => &[("smoke_probe.quantity", "reach")],
        "sph_solver.device" => &[("freeze.bypass", "true"), ("melt.bypass", "true"), ("heat.bypass", "true")],
        "rope.break_force" => &[("rope_body.velocity", "(5, 0, 0)")],
        "fill_level.dry_hulls" => &[("choice.select", "hull")],
        "fill.dry_hulls" => &[
            ("obj_import.path", &cup),
            ("obj_import.scale", "6"),
            ("obj_import.treat_as", "shell"),
            ("transform.translate", "(0, 0.02, 0)"),
        ],
        "inflow.inherit" => &[("cylinder.position", r#"Expr("(time - 0.2, 0.5, 0.25)")"#)],
        "flip_solver.coupling" => &[
            ("coupling.direction", "off"),
            ("wedge.motion", "dynamic"),
            ("transform.translate", "(-0.2, 0.15, -0.1)"),
        ],
        _ => &[],
    };
    settings.iter().map(|&(target, value)| (target, value.to_owned())).collect()
}

/// The settings that change nothing. A project tries the nodes that are named after their type, and the first any other.
fn ignored(project: &str, gpu: &mut Option<Offscreen>) -> Vec<String> {
    let load = |project: &str| Document::load(&in_repository(project)).unwrap();
    let document = load(project);
    let mut caches = Caches::new();
    let mut ignored = Vec::new();
    let plain = Vec::from_iter(views(gpu, &document, &mut Caches::new(), &[]));
    assert!(plain.iter().all(Result::is_ok), "{project} must run");
    assert!(
        views(gpu, &document, &mut caches, &[]).eq(plain.clone()),
        "the same project must give the same outcome"
    );
    let mut usual = BTreeMap::from([(Vec::new(), plain)]);
    let owners = [MACHINE, SOURCES, PARTICLES, SMOKE, WAVES, SPLASH].map(|project| (project, load(project)));
    let owner = |id: &str| {
        let has_it = |(_, document): &&(&str, Document)| {
            document.nodes().contains_key(id) && !["gravity", "render"].contains(&id)
        };
        owners.iter().find(has_it).map_or(LIQUID, |(project, _)| project)
    };
    // Notes and frames only show on the canvas, and the export node has a test of its own.
    let is_tried = |id, category| {
        owner(id) == project && ![flotsam_graph::Registry::LAYOUT, "Output"].contains(&category)
    };
    for descriptor in
        flotsam_nodes::registry().iter().filter(|descriptor| is_tried(descriptor.id, descriptor.category))
    {
        for spec in &descriptor.params {
            let target = format!("{}.{}", descriptor.id, spec.name);
            let written = document.nodes().get(descriptor.id).and_then(|node| node.params.get(spec.name));
            let values = others(&target, spec)
                .into_iter()
                .filter(|value| written != Some(&Value::Text(value.clone()).into()));
            let conditions = conditions(&target);
            let usual = usual
                .entry(conditions.clone())
                .or_insert_with(|| views(gpu, &document, &mut caches, &conditions).collect());
            let changes_nothing = |value: &String| {
                views(gpu, &document, &mut caches, &[&conditions[..], &[(&target, value.clone())]].concat())
                    .eq(usual.clone())
            };

            ignored.extend(values.filter(changes_nothing).map(|value| format!("{target}={value}")));
        }
    }
    ignored
}

fn expect_none_ignored(test: &str, projects: &[&str]) {
    let mut gpu @ Some(_) = gpu_or_skip(test) else { return };
    for project in projects {
        assert_eq!(ignored(project, &mut gpu), [""; 0]);
    }
}

#[test]
fn no_parameter_of_liquids_or_pictures_is_ignored() {
    expect_none_ignored("no_parameter_of_liquids_or_pictures_is_ignored", &[LIQUID, SOURCES, PARTICLES]);
}

#[test]
fn no_parameter_of_smoke_is_ignored() {
    expect_none_ignored("no_parameter_of_smoke_is_ignored", &[SMOKE]);
}

#[test]
fn no_parameter_of_open_water_or_whitewater_is_ignored() {
    expect_none_ignored("no_parameter_of_open_water_or_whitewater_is_ignored", &[WAVES, SPLASH]);
}

#[test]
fn no_parameter_of_meshes_bodies_or_joints_is_ignored_without_a_word() {
    assert_eq!(ignored(MACHINE, &mut None), [""; 0]);
}

#[test]
fn water_is_see_through_and_tints_what_is_behind_it() {
    let Some(mut gpu) = gpu_or_skip("water_is_see_through_and_tints_what_is_behind_it") else { return };
    let mut middle = |colour: &str, wet: bool| {
        let overrides = [
            ("material.colour", colour),
            ("rigid_body.motion", "static"),
            ("sphere.position", "(0, 0.13, 0)"),
            ("box.size", "(1, 0.7, 1)"),
            ("camera.position", "(0, 0.13, 2)"),
            ("camera.target", "(0, 0.13, 0)"),
            ("liquid_surface.bypass", if wet { "false" } else { "true" }),
        ];
        let mut run = Run::new(LIQUID, &overrides.map(|(target, value)| (target, value.to_owned()))).unwrap();
        run.go_to(8).unwrap();
        let pixels = gpu.picture(&run.shot().unwrap()).unwrap();
        [0, 1, 2].map(|channel| i32::from(pixels[4 * (30 * 96 + 48) + channel]))
    };
    let dry = middle("(1, 1, 1)", false);
    let wet = middle("(1, 1, 1)", true);
    let dark = middle("(0, 0, 0)", true);
    assert!((dry[2] - dry[0]).abs() < 25 && wet[2] - wet[0] > 30, "{dry:?} {wet:?}");
    assert!(wet[1] - dark[1] > 40, "{wet:?} {dark:?}");
}
