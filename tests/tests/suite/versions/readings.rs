//! Runs a case, and boils its results down to an entry of the record.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use flotsam_graph::{Device, Document, Evaluator, Role};
use flotsam_scene::Shot;
use flotsam_sim::smoke::Quantity;
use flotsam_sim::{Component, Frame, SolverId};
use flotsam_tests::{Run, resources};
use glam::{DVec3, Vec3, Vec3Swizzles, ivec3, vec3};
use serde_json::{Map, Value, json};

use super::cases::Case;

/// In radians a metre. Each makes a weight, `cos(k·x + 1)`, that is smooth and has no symmetry in common with a scene.
const WAVE_VECTORS: [DVec3; 2] = [DVec3::new(2.3, -3.1, 1.7), DVec3::new(-7.9, 11.3, 9.7)];

/// Fowler, Noll and Vo's hash, which unlike the standard library's stays the same between compilers.
struct Hash(u64);

impl Hash {
    fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    fn add(&mut self, bytes: &[u8]) {
        self.0 =
            bytes.iter().fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}

struct Readings {
    quantities: Map<String, Value>,
    bits: Hash,
}

impl Readings {
    /// Of places, each with a value: the root mean square, and each component's mean under each weight.
    fn add_field(&mut self, quantity: &str, samples: impl IntoIterator<Item = (Vec3, Vec3)>) {
        let samples: Vec<(Vec3, Vec3)> = samples.into_iter().collect();
        let numbers =
            samples.iter().flat_map(|(place, value)| [place.to_array(), value.to_array()]).flatten();
        for number in numbers {
            self.bits.add(&number.to_le_bytes());
        }
        let count = samples.len() as f64;
        let scale =
            (samples.iter().map(|(_, value)| value.as_dvec3().length_squared()).sum::<f64>() / count).sqrt();
        let mean = |wave: DVec3| {
            let weighted = samples.iter().map(|(place, value)| value.as_dvec3() * weight(wave, *place));
            (weighted.sum::<DVec3>() / count).to_array()
        };
        if scale > 0.0 {
            self.add(quantity, [scale].into_iter().chain(WAVE_VECTORS.into_iter().flat_map(mean)));
        }
    }

    fn add(&mut self, quantity: &str, numbers: impl Iterator<Item = f64>) {
        let words: Vec<String> = numbers.map(|number| format!("{number:.7e}")).collect();
        self.quantities.insert(quantity.into(), words.join(" ").into());
    }

    fn add_frame(&mut self, frame: &Frame) {
        let bodies = || frame.bodies.iter();
        self.add_field(
            "body position",
            bodies().map(|body| (body.centre, body.pose.apply(Vec3::splat(0.1)))),
        );
        // The speed of a point near each, so that a spin that is only rounding has a scale to be small on.
        let velocities =
            bodies().map(|body| (body.centre, body.velocity + body.spin.cross(Vec3::splat(0.1))));
        self.add_field("body velocity", velocities);
        if let Some(liquid) = frame.liquid(SolverId(0)).unwrap() {
            self.add_field("liquid position", liquid.positions().map(|position| (position, position)));
            self.add_field("liquid velocity", liquid.positions().zip(liquid.velocities()));
        }
        if let Some(smoke) = frame.smoke(SolverId(0)) {
            let counts = smoke.cells();
            let cell = |at: i32| ivec3(at % counts.x, at / counts.x % counts.y, at / (counts.x * counts.y));
            let field = |quantities: [Quantity; 3]| {
                (0..counts.element_product()).map(cell).map(move |cell| {
                    let place = smoke.bounds().size() * cell.as_vec3() / counts.as_vec3();
                    (place, Vec3::from_array(quantities.map(|quantity| smoke.in_cell(quantity, cell))))
                })
            };
            self.add_field("gas velocity", field([0, 1, 2].map(Quantity::Velocity)));
            self.add_field("smoke and fuel", field([Quantity::Smoke, Quantity::Fuel, Quantity::Smoke]));
            self.add_field("heat", field([Quantity::Heat; 3]));
        }
        if let Some(waves) = frame.waves(SolverId(0)) {
            self.add_field("ripples", sea_level().map(|place| (place, waves.ripple(place.xz()) * Vec3::Y)));
        }
    }

    fn add_shot(&mut self, shot: &Shot) {
        for water in shot.waters() {
            let surface = water.surface.fetch().unwrap();
            for number in surface.positions.iter().flat_map(Vec3::to_array) {
                self.bits.add(&number.to_le_bytes());
            }
            // Integrals over the surface, which hardly change if rounding adds or drops a vertex.
            let integral = |wave: DVec3| {
                let corners = surface
                    .triangles
                    .iter()
                    .map(|triangle| triangle.map(|at| surface.positions[at as usize]));
                corners
                    .map(|[a, b, c]| {
                        f64::from((b - a).cross(c - a).length()) * weight(wave, (a + b + c) / 3.0)
                    })
                    .sum()
            };
            self.add("surface", [DVec3::ZERO].into_iter().chain(WAVE_VECTORS).map(integral));
        }
        for points in shot.points() {
            self.add_field("specks", points.sprites().map(|sprite| (sprite.position, sprite.velocity)));
        }
        if let Some(ocean) = shot.ocean() {
            self.add_field(
                "waves",
                sea_level().map(|place| (place, ocean.swell.displacement(7.0 * place.xz()))),
            );
        }
    }
}

fn weight(wave: DVec3, place: Vec3) -> f64 {
    (wave.dot(place.as_dvec3()) + 1.0).cos()
}

/// A lattice over the square metre around the origin.
fn sea_level() -> impl Iterator<Item = Vec3> {
    (0..400).map(|at| vec3((at % 20) as f32, 0.0, (at / 20) as f32) / 20.0 - vec3(0.47, 0.0, 0.48))
}

pub fn of_case(case: &Case, folder: &Path, device: Device) -> Value {
    let path = folder.join("case.ron");
    std::fs::write(&path, &case.project).unwrap();
    // The mesher's kernels are held to their record on a liquid that the CPU has made.
    let device = if case.solver == Component::MesherKernels { Device::Auto } else { device };
    let run = Run::of(&resources(device), Document::load(&path).unwrap(), &[]);
    let mut run = run.unwrap_or_else(|error| panic!("{}: {error}", case.name));
    run.play_to(run.program.plan().timeline.end).unwrap_or_else(|error| panic!("{}: {error}", case.name));
    let plan = run.program.plan();
    let task = plan.with_role(Role::Simulation)[0];
    let simulation = run.program.simulation(task).unwrap();

    let mut readings = Readings { quantities: Map::new(), bits: Hash::new() };
    let result = Evaluator::default().evaluate(
        &run.program,
        task,
        run.frame,
        &run.records,
        &false.into(),
        &mut Vec::new(),
    );
    readings.add_frame(flotsam_nodes::solver_frame(&result.unwrap()).unwrap());
    if !plan.with_role(Role::Picture).is_empty() {
        readings.add_shot(&run.shot().unwrap());
    }
    assert!(case.quantity.is_none_or(|quantity| readings.quantities.contains_key(quantity)), "{}", case.name);
    readings.bits.add(run.records[0].1.state_hash().as_bytes());
    readings.bits.add(&simulation.start(&false.into()).unwrap().save().unwrap()().unwrap());

    let maker = simulation.maker();
    let solvers = maker.split('-').next().unwrap().split('_').map(|word| {
        let name = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (name.to_owned(), word[name.len()..].parse::<u32>().unwrap().into())
    });
    let mut versions: Map<String, Value> = solvers.collect();
    match case.solver {
        Component::Mesher | Component::MesherKernels | Component::Whitewater => {
            versions.insert(case.solver.name().into(), case.solver.version().number.into());
        }
        solver => assert!(versions.contains_key(solver.name()), "{}: {maker}", case.name),
    }
    let revisions = plan.upstream(task).into_iter().map(|task| plan.tasks[task].descriptor.version - 1);
    versions.insert("nodes".into(), revisions.sum::<u32>().into());
    let bits = format!("{:016x}", readings.bits.0);
    json!({ "versions": versions, "readings": readings.quantities, "bits": { machine(device): bits } })
}

/// A name for all that may change the last bits besides the source: the instruction set, the compiler, the maths library
/// and any graphics driver. A software driver compiles for the very processor that it finds.
fn machine(device: Device) -> String {
    let mut hash = Hash::new();
    hash.add(
        &Command::new(env!("CARGO")).arg("--version").output().map_or(Vec::new(), |output| output.stdout),
    );
    for step in 1..4000 {
        let x = black_box(step as f32 * 0.003_71);
        let single = [
            x.sin(),
            x.cos(),
            x.tan(),
            x.tanh(),
            x.exp(),
            x.ln(),
            x.log10(),
            x.cbrt(),
            x.powf(0.37),
            x.atan2(1.3),
        ];
        let x = f64::from(x);
        let double =
            [x.sin(), x.cos(), x.exp(), x.ln(), x.cbrt(), x.powf(0.37), x.atan2(1.3), (x / 15.0).acos()];
        for number in single.map(f64::from).iter().chain(&double) {
            hash.add(&number.to_le_bytes());
        }
    }
    if device != Device::Cpu {
        let adapter = resources(device).adapter().expect("the test has found one");
        let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let features = processor
            .lines()
            .filter(|line| ["vendor_id", "flags", "Features"].iter().any(|key| line.starts_with(key)));
        for text in [adapter.name.as_str(), &adapter.driver].into_iter().chain(features.take(2)) {
            hash.add(text.as_bytes());
        }
    }
    format!(
        "{}-{}-{}-{:016x}",
        std::env::consts::OS,
        std::env::consts::ARCH,
        flotsam_sim::simd_name(),
        hash.0
    )
}
