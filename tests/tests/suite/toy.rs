//! A solver that Flotsam has never heard of joins the world, is coupled to a body, and is cached and exported.
//!
//! Its grains of dust, of total mass m, are dragged toward the velocity v of the first body, of mass M:
//!
//! ```text
//! du/dt = k (v − u) + g        M dv/dt = −m k (v − ū) + other forces
//! ```
//!
//! Here u is a grain's velocity, ū the mean of those, k the rate of drag and g gravity.

use std::f64::consts::PI;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec, Purpose};
use flotsam_jobs::{BakeOptions, Baked, Job, Project, Scope, Settings};
use flotsam_nodes::{FLUID, Medium};
use flotsam_sim::geometry::Bounds;
use flotsam_sim::rigid::{Bodies, CoupledBody, Island, IslandContacts, Wrench};
use flotsam_sim::solver::{
    Pace, PendingState, Phase, Solver, Stages, Start, Substep, Surroundings, WetBodies, restored, saved,
};
use flotsam_sim::{Attributes, Error, Fluid, Frame, Layer, Report, SolverId, Stage, Version};
use glam::{Vec3, vec3};
use tempfile::TempDir;

const GRAINS: usize = 8;
const SUBSTEPS_A_SECOND: f64 = 500.0;
const DRAG: Stage = Stage::Other("drag");

#[derive(Clone, Copy)]
struct Dust {
    /// Of all grains, in kg.
    mass: f32,
    /// In 1/s.
    rate: f32,
}

impl Fluid for Dust {
    fn start(&self, _start: &Start) -> Result<Box<dyn Solver>, Error> {
        Ok(Box::new(DustSolver {
            dust: *self,
            positions: (0..GRAINS).map(|grain| vec3(0.0, 1.0, grain as f32)).collect(),
            velocities: vec![Vec3::ZERO; GRAINS],
            heats: vec![0.0; GRAINS],
            load: Wrench::default(),
        }))
    }

    fn version(&self) -> Version {
        Version { name: "dust", number: 1 }
    }

    fn stages(&self, _surroundings: Surroundings) -> Stages {
        Stages { solve: vec![DRAG], advect: vec![Stage::Advection], ..Stages::default() }
    }

    fn phase(&self) -> Phase {
        Phase::Gas
    }

    fn extent(&self) -> Bounds {
        Bounds::new(Vec3::NEG_INFINITY, Vec3::INFINITY)
    }
}

struct DustSolver {
    dust: Dust,
    positions: Vec<Vec3>,
    velocities: Vec<Vec3>,
    /// The joules that drag has dissipated at each grain.
    heats: Vec<f32>,
    load: Wrench,
}

impl Solver for DustSolver {
    fn substep_rate(&mut self, _pace: Pace, _report: &mut Report) -> Result<f64, Error> {
        Ok(SUBSTEPS_A_SECOND)
    }

    fn prepare(&mut self, _step: &Substep, _report: &mut Report) -> Result<WetBodies, Error> {
        Ok(WetBodies {
            bodies: vec![CoupledBody { body: 0, contacts: IslandContacts::All }],
            ..WetBodies::default()
        })
    }

    /// A forward Euler step.
    fn solve(&mut self, step: &Substep, islands: &mut Vec<Island>, report: &mut Report) -> Result<(), Error> {
        let grain_mass = self.dust.mass / GRAINS as f32;
        let body_velocity = islands[0].twist(0).linear;
        self.load = Wrench::default();
        for (velocity, heat) in self.velocities.iter_mut().zip(&mut self.heats) {
            let slip = body_velocity - *velocity;
            let drag = grain_mass * self.dust.rate * slip;
            *velocity += step.dt * (drag / grain_mass + step.gravity);
            *heat += step.dt * drag.dot(slip);
            self.load.linear -= drag;
        }
        islands[0].respond_to(|body| self.load_on(body).times(step.dt));
        report.lap(DRAG);
        Ok(())
    }

    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error> {
        for (position, &velocity) in self.positions.iter_mut().zip(&self.velocities) {
            *position += step.dt * velocity;
        }
        report.lap(Stage::Advection);
        Ok(())
    }

    fn load_on(&self, body: usize) -> Wrench {
        if body == 0 { self.load } else { Wrench::default() }
    }

    fn publish(&mut self, _bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        let grains = Attributes::default()
            .with("position", self.positions.clone())
            .with("velocity", self.velocities.clone())
            .with("heat", self.heats.clone());
        Ok(vec![Layer::new("grains", 1, grains)])
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        let vectors = self.positions.iter().chain(&self.velocities).flat_map(Vec3::to_array);
        for number in vectors.chain(self.heats.iter().copied()) {
            digest(&number.to_le_bytes());
        }
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        Ok(saved((self.positions.clone(), self.velocities.clone(), self.heats.clone(), self.load)))
    }

    fn restore(&mut self, bytes: &[u8], _bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        (self.positions, self.velocities, self.heats, self.load) = restored(bytes)?;
        Ok(())
    }
}

fn dust_node() -> Descriptor {
    fn run(context: &Context) -> Result<Medium, Diagnostic> {
        let dust = Dust { mass: context.number("mass") as f32, rate: context.number("rate") as f32 };
        Ok(Medium::new(context, dust))
    }
    Descriptor::new(
        "dust",
        "Dust",
        "Smoke",
        Operation::once(run, "fluid", FLUID),
        "Grains that a body drags.",
    )
    .param(ParamSpec::number("mass", DUST_MASS, "kg", "Of all grains."))
    .param(ParamSpec::number("rate", RATE, "1/s", "How fast a grain takes on the body's velocity."))
}

const DUST_MASS: f64 = 1.0;
const RATE: f64 = 2.0;
/// Of a ball of radius 0.1 m and density 500 kg/m³.
const BALL_MASS: f64 = 500.0 * 4.0 / 3.0 * PI * 1e-3;
const GRAVITY: f64 = 9.81;

/// A ball is thrown through the dust at 1 m/s, with no gravity.
const THROWN: &str = r#"(version: 1, timeline: (end: 11, fps: 10), nodes: {
    "sphere": (type: "sphere", params: {"radius": 0.1, "position": (0, 0, 0)}),
    "ball": (type: "rigid_body", params: {"density": 500, "velocity": (1, 0, 0)}, inputs: {"shape": "sphere.shape"}),
    "dust": (type: "dust"),
    "simulate": (type: "simulate", inputs: {"bodies": "ball.body", "fluids": "dust.fluid"}),
})"#;

/// The ball floats on open water, and the dust falls past it.
const AFLOAT: &str = r#"(version: 1, timeline: (end: 41, fps: 4), nodes: {
    "gravity": (type: "gravity"),
    "sphere": (type: "sphere", params: {"radius": 0.1, "position": (0, 0, 0)}),
    "ball": (type: "rigid_body", params: {"density": 500}, inputs: {"shape": "sphere.shape"}),
    "dust": (type: "dust"),
    "sea": (type: "open_water"),
    "simulate": (type: "simulate",
        inputs: {"bodies": "ball.body", "fluids": ["dust.fluid", "sea.fluid"], "forces": "gravity.force"}),
})"#;

/// A project's file and its cache.
struct Folder(TempDir);

impl Folder {
    fn new(project: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("dust.ron"), project).unwrap();
        Self(folder)
    }

    /// Each job opens the project anew, so it has only what the cache's files hold.
    fn job(&self, last_frame: i32) -> Job {
        let settings = Settings {
            registry: Arc::new(flotsam_nodes::registry().with_nodes([dust_node()])),
            cache_folder: Some(self.0.path().join("cache")),
            ..Settings::default()
        };
        let project = Project::open(self.0.path().join("dust.ron"), settings).unwrap();
        Job::new(&project, &Scope { frames: Some(1..=last_frame), node: None }, &mut Vec::new()).unwrap()
    }

    fn bake(&self, last_frame: i32) -> Baked {
        self.job(last_frame).bake(&BakeOptions::default(), &mut Vec::new()).unwrap()
    }

    fn frames(&self, last_frame: i32) -> Vec<Frame> {
        let mut frames = Vec::new();
        let played = self.job(last_frame).each_frame(Purpose::Play, "playing", &mut Vec::new(), |moment| {
            frames.push(flotsam_nodes::solver_frame(&moment.frames()?[0]).unwrap().clone());
            Ok(())
        });
        played.unwrap();
        frames
    }
}

fn grains(frame: &Frame) -> Attributes {
    frame.layers.iter().find(|layer| layer.tag() == "grains").unwrap().points().unwrap().unwrap()
}

fn mean_velocity(frame: &Frame) -> Vec3 {
    grains(frame).get::<Vec3>("velocity").unwrap().iter().sum::<Vec3>() / GRAINS as f32
}

#[track_caller]
fn assert_near(found: f32, expected: f64, tolerance: f64) {
    assert!((f64::from(found) - expected).abs() < tolerance, "{found} for {expected}");
}

#[test]
fn it_slows_a_body_as_its_equation_says_and_keeps_momentum() {
    let frames = Folder::new(THROWN).frames(11);
    let total_mass = BALL_MASS + DUST_MASS;
    assert_eq!(frames.len(), 11);
    for (index, frame) in frames.iter().enumerate() {
        // The slip v − ū decays at the rate k (1 + m / M).
        let slip = (-RATE * total_mass / BALL_MASS * index as f64 / 10.0).exp();
        let ball = frame.bodies[0].velocity.x;
        let dust = mean_velocity(frame).x;
        assert_near(ball, (BALL_MASS + DUST_MASS * slip) / total_mass, 1e-3);
        assert_near(dust, BALL_MASS * (1.0 - slip) / total_mass, 2e-3);
        assert_near(BALL_MASS as f32 * ball + DUST_MASS as f32 * dust, BALL_MASS, 1e-4);
    }
}

#[test]
fn beside_open_water_the_body_floats_with_the_weight_of_the_dust_on_it() {
    let frames = Folder::new(AFLOAT).frames(41);
    let settled = &frames[40];
    let lift = |solver: usize| settled.loads(SolverId(solver)).unwrap().forces[0].y;
    // At its terminal velocity, drag hands all of the dust's weight to the ball.
    assert_near(mean_velocity(settled).y, -GRAVITY / RATE, 0.02);
    assert_near(lift(0), -DUST_MASS * GRAVITY, 0.05);
    assert_near(lift(1), (BALL_MASS + DUST_MASS) * GRAVITY, 0.2);
    assert_eq!(settled.bodies[0].fluid_force.y, lift(0) + lift(1));
    assert!(settled.waves(SolverId(1)).is_some());
}

#[test]
fn it_is_cached_and_resumes_to_the_bit() {
    for project in [THROWN, AFLOAT] {
        let whole = Folder::new(project).bake(8);
        let folder = Folder::new(project);
        let half = folder.bake(4);
        let resumed = folder.bake(8);
        let again = folder.bake(8);
        assert_eq!([&half, &resumed, &again].map(|baked| baked.stats.frames_simulated), [4, 4, 0]);
        assert_ne!(half.state_hash, whole.state_hash);
        assert_eq!([&resumed.state_hash, &again.state_hash], [&whole.state_hash; 2]);
        assert_eq!(grains(&folder.frames(8)[7]), grains(&Folder::new(project).frames(8)[7]));
    }
}

#[test]
fn its_stages_are_planned_and_timed() {
    let folder = Folder::new(THROWN);
    let mut job = folder.job(3);
    job.bake(&BakeOptions::default(), &mut Vec::new()).unwrap();
    let pipeline = job.program().pipeline(None, job.cache());
    let stages: Vec<_> = pipeline.stages.iter().filter(|stage| stage.node == "dust").collect();
    let names: Vec<&str> = stages.iter().map(|stage| &*stage.name).collect();
    assert_eq!(names, ["dust", "drag", "advection"]);
    assert!(stages.iter().all(|stage| stage.seconds.is_some()));
}

#[test]
fn its_points_are_exported_from_the_cache_with_their_attributes() {
    let folder = Folder::new(THROWN);
    folder.bake(11);
    let file = folder.0.path().join("dust.usda");
    let written = folder.job(11).export(file.to_str(), &mut Vec::new()).unwrap();
    assert_eq!(written.stats.frames_simulated, 0);

    let text = std::fs::read_to_string(file).unwrap();
    let (_, points) = text.split_once("def Points \"grains\"").expect(&text);
    let (_, samples) = points.split_once("primvars:heat.timeSamples").expect(points);
    let (_, last) = samples.split_once("11: [").expect(samples);
    let (last, _) = last.split_once(']').unwrap();
    let heats: Vec<f32> = last.split(',').map(|heat| heat.trim().parse().unwrap()).collect();
    assert_eq!(heats.len(), GRAINS);
    // Drag has dissipated the kinetic energy of the slip that is gone: ½ M m / (M + m) × (1 − slip²).
    let total_mass = BALL_MASS + DUST_MASS;
    let slip = (-RATE * total_mass / BALL_MASS).exp();
    assert_near(heats.iter().sum(), 0.5 * BALL_MASS * DUST_MASS / total_mass * (1.0 - slip * slip), 2e-3);
}
