//! Frames as layers of named attributes, and the bytes that they are stored as.

use std::io::Read;

use flotsam_graph::{Device, Document, Evaluator, Role};
use flotsam_sim::rigid::Wrench;
use flotsam_sim::smoke::Quantity;
use flotsam_sim::{Attributes, BodyId, Frame, FrameError, Layer, SolverId};
use flotsam_tests::{Run, in_repository, resources};
use glam::{DVec3, IVec3, Vec2, Vec3, vec3};

const FIRST: SolverId = SolverId(0);
const SECOND: SolverId = SolverId(1);

/// Layout 8, written out again: its number, and chunks of a solver, a tag, a version and attributes.
type Stored = (u8, Vec<(usize, String, u32, Vec<StoredAttribute>)>);
/// A name, the code of a type, and the values' bytes.
type StoredAttribute = (String, u8, Vec<u8>);

const FLIP: &str = r#""solver": (type: "flip_solver", params: {"cell": 0.05},
    inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),"#;
const SPH: &str = r#""solver": (type: "sph_solver", params: {"spacing": 0.04},
    inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),"#;
const HEATED_SPH: &str = r#""heat": (type: "heat", params: {"temperature": 80, "rate": 12}, inputs: {"region": "pool.shape"}),
    "solver": (type: "sph_solver", params: {"spacing": 0.04},
    inputs: {"tank": "tank.tank", "emitters": "fill.emitter", "changes": "heat.change"}),"#;
const SMOKE: &str = r#""solver": (type: "smoke_solver", params: {"cell": 0.075, "tracers": 20},
    inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),"#;
const SEA: &str = r#""ripples": (type: "ripple_solver", params: {"width": 2, "length": 2, "cell": 0.1, "rain": 40}),
    "solver": (type: "open_water", inputs: {"waves": "ripples.waves"}),"#;

/// The frame after 1/24 s of a hinged ball in the fluid of the node `solver`, as the solvers publish it.
fn live_frame(solver: &str) -> Frame {
    let project = format!(
        r#"(version: 1, timeline: (end: 2, fps: 24), nodes: {{
            "gravity": (type: "gravity"),
            "tank": (type: "tank", params: {{"size": (0.6, 0.5, 0.3)}}),
            "pool": (type: "box", params: {{"size": (0.6, 0.2, 0.3), "position": (0, 0.1, 0)}}),
            "fill": (type: "fill", inputs: {{"shape": "pool.shape"}}),
            "sphere": (type: "sphere", params: {{"radius": 0.1, "position": (0.1, 0.09, 0)}}),
            "ball": (type: "rigid_body", inputs: {{"shape": "sphere.shape"}}),
            "hinge": (type: "hinge", params: {{"anchor": (0, 0.4, 0)}}, inputs: {{"second": "ball.body"}}),
            {solver}
            "simulate": (type: "simulate",
                inputs: {{"joints": "hinge.joint", "fluids": "solver.fluid", "forces": "gravity.force"}}),
        }})"#
    );
    let mut run = Run::of(&resources(Device::Cpu), Document::parse(&project, None).unwrap(), &[]).unwrap();
    run.play_to(2).unwrap();
    let task = run.program.plan().with_role(Role::Simulation)[0];
    let result =
        Evaluator::default().evaluate(&run.program, task, 2, &run.records, &false.into(), &mut Vec::new());
    flotsam_nodes::solver_frame(&result.unwrap()).unwrap().clone()
}

/// A frame of layout 7, and the number of particles that the release noted beside it.
struct Released {
    bytes: Vec<u8>,
    particles: u64,
}

/// Three frames of every solver, as release 0.1.0 stored them.
fn released_frames() -> Vec<Released> {
    /// A cache file's magic and checksum.
    const HEAD_BYTES: usize = 24;
    let pack = std::fs::File::open(in_repository("tests/data/release-0.1.0/every_solver.zip")).unwrap();
    let mut pack = zip::ZipArchive::new(pack).unwrap();
    let mut frames = Vec::new();
    for index in 0..pack.len() {
        let mut file = pack.by_index(index).unwrap();
        if file.enclosed_name().unwrap().extension().is_some_and(|extension| extension == "frame") {
            let mut stored = Vec::new();
            file.read_to_end(&mut stored).unwrap();
            let record = lz4_flex::decompress_size_prepended(&stored[HEAD_BYTES..]).unwrap();
            let ((_state_hash, particles, _warnings), bytes) =
                postcard::take_from_bytes::<([u8; 32], u64, Vec<(usize, String)>)>(&record).unwrap();
            frames.push(Released { bytes: bytes.to_vec(), particles });
        }
    }
    assert_eq!(frames.len(), 3 * 14);
    frames
}

/// What the readers of a frame get. `Debug` prints floats exactly, and with the sign of a zero.
fn readings(frame: &Frame) -> String {
    let point = vec3(0.1, 0.05, 0.02);
    let mut text = format!("{:?} {:?} {:?}", frame.bodies, frame.joints, frame.contacts);
    for layer in &frame.layers {
        text += &format!("{:?} {} {} {:?}", layer.solver, layer.tag(), layer.version(), layer.points());
    }
    text += &format!("{:?} {:?} {:?}", frame.ledger(FIRST), frame.balance(FIRST), frame.loads(FIRST));
    if let Some(liquid) = frame.liquid(FIRST).unwrap() {
        text += &format!("{:?} {:?}", liquid.tank(), liquid.pressure(point));
    }
    if let Some(smoke) = frame.smoke(FIRST) {
        let quantities = [Quantity::Smoke, Quantity::Heat, Quantity::Fuel, Quantity::Pressure];
        let quantities = quantities.into_iter().chain((0..3).map(Quantity::Velocity));
        let values: Vec<f32> = quantities.map(|quantity| smoke.at(quantity, point)).collect();
        text +=
            &format!("{values:?} {:?} {:?} {:?}", smoke.energy(), smoke.history(), smoke.colour(IVec3::ONE));
    }
    if let Some(waves) = frame.waves(FIRST) {
        text += &format!("{:?} {:?} {:?}", waves.time(), waves.patch(), waves.ripple(Vec2::splat(0.1)));
    }
    text
}

fn stored_and_read(frame: &Frame) -> Frame {
    Frame::from_bytes(&frame.to_bytes().unwrap()).unwrap()
}

/// Reads a frame's bytes after `edit` has changed them.
fn read_edited(frame: &Frame, edit: impl FnOnce(&mut Stored)) -> Result<Frame, FrameError> {
    let mut stored: Stored = postcard::from_bytes(&frame.to_bytes().unwrap()).unwrap();
    edit(&mut stored);
    Frame::from_bytes(&postcard::to_stdvec(&stored).unwrap())
}

fn names(attributes: &Attributes) -> Vec<&str> {
    attributes.iter().map(|(name, _)| name).collect()
}

#[test]
fn every_kind_of_fluid_reads_back_bit_for_bit() {
    let cases: [(&str, &[&str]); 4] = [
        (FLIP, &["flotsam.liquid", "flotsam.ledger", "flotsam.loads", "flotsam.peaks"]),
        (
            HEATED_SPH,
            &["flotsam.liquid", "flotsam.ledger", "flotsam.balance", "flotsam.loads", "flotsam.peaks"],
        ),
        (SMOKE, &["flotsam.smoke", "flotsam.loads", "flotsam.peaks"]),
        (SEA, &["flotsam.waves", "flotsam.loads", "flotsam.peaks"]),
    ];
    for (solver, tags) in cases {
        let live = live_frame(solver);
        let read = stored_and_read(&live);
        assert_eq!(read.layers.iter().map(Layer::tag).collect::<Vec<_>>(), tags);
        assert!(read.bodies[0].fluid_force != Vec3::ZERO && read.joints.len() == 1, "{solver}");
        assert!(readings(&read) == readings(&live), "{solver}");
        assert!(read.liquid(FIRST) == live.liquid(FIRST), "{solver}");
        assert!(read.to_bytes() == live.to_bytes(), "{solver}");
    }
}

#[test]
fn a_liquid_lists_its_particles_as_points_with_a_temperature_only_if_it_has_heat() {
    let points = |solver: &str| stored_and_read(&live_frame(solver)).layers[0].points().unwrap().unwrap();
    assert_eq!(names(&points(FLIP)), ["position", "velocity", "source", "id"]);
    assert_eq!(names(&points(SPH)), ["position", "velocity", "source", "id", "frozen"]);
    let heated = points(HEATED_SPH);
    let temperatures = heated.get::<f32>("temperature").unwrap();
    assert!(temperatures.len() > 100 && heated.iter().all(|(_, array)| array.len() == temperatures.len()));
    // From 20 °C toward 80 °C, at a rate of 12 a second for 1/24 s.
    let expected = 80.0 - 60.0 * (-0.5f32).exp();
    let warmest = temperatures.iter().copied().fold(f32::MIN, f32::max);
    assert!((warmest - expected).abs() < 0.05, "{warmest} for {expected}");
}

#[test]
fn an_unknown_solver_s_points_are_stored_and_listed() {
    let sparks = Attributes::default()
        .with("position", vec![Vec3::X, Vec3::NEG_Y])
        .with("lit", vec![true, false])
        .with("kind", vec![7u8, 255])
        .with("charge", vec![-3i16, 4])
        .with("bounces", vec![-1i32, 1 << 20])
        .with("id", vec![5u32, u32::MAX])
        .with("seed", vec![0u64, u64::MAX])
        .with("age", vec![0.5f32, 1e-30])
        .with("born", vec![0.1f64, -2.0])
        .with("cell", vec![IVec3::MIN, IVec3::ONE])
        .with("start", vec![DVec3::splat(0.1), DVec3::Z]);
    let all = sparks.clone().with_value("wind", 3.0f32);
    let mut frame = Frame::default();
    frame.add_layers(SECOND, [Layer::new("sparks", 3, all.clone())]);

    let read = stored_and_read(&frame);
    let [layer] = &read.layers[..] else { panic!("{} layers", read.layers.len()) };
    assert_eq!((layer.solver, layer.tag(), layer.version()), (SECOND, "sparks", 3));
    assert!(!layer.is_built_in());
    assert_eq!(layer.attributes().unwrap(), all);
    let points = layer.points().unwrap().unwrap();
    assert_eq!(names(&points), names(&sparks));
    assert_eq!(points, sparks);
}

#[test]
fn two_liquids_keep_their_own_layers_and_their_loads_add_up() {
    let mut frame = live_frame(FLIP);
    let first_force = frame.bodies[0].fluid_force;
    let first_torque = frame.bodies[0].fluid_torque;
    let other = live_frame(SPH);
    frame.add_layers(SECOND, other.layers.iter().filter(|layer| layer.tag() != "flotsam.loads").cloned());
    frame.add_loads(SECOND, &[Wrench::at(Vec3::X, Vec3::Y)]);
    for frame in [&frame, &stored_and_read(&frame)] {
        assert!(frame.liquid(SECOND) == other.liquid(FIRST) && frame.liquid(FIRST) != frame.liquid(SECOND));
        assert!(frame.balance(FIRST).is_none() && frame.balance(SECOND).is_some());
        assert_eq!(*frame.loads(FIRST).unwrap().forces, [first_force]);
        assert_eq!(frame.bodies[0].fluid_force, first_force + Vec3::Y);
        assert_eq!(frame.bodies[0].fluid_torque, first_torque + Vec3::Z);
    }
}

#[test]
fn a_body_is_found_by_its_id_wherever_it_is_in_the_list() {
    let mut frame = live_frame(SEA);
    let ball = frame.bodies[0];
    assert_eq!(ball.id, BodyId(0));
    frame.layers.clear();
    frame.bodies = vec![ball; 2];
    frame.bodies[0].id = BodyId(3);
    frame.bodies[1].id = BodyId(8);
    frame.bodies[1].centre = Vec3::NEG_ONE;
    let read = stored_and_read(&frame);
    assert_eq!(read.body(BodyId(8)).unwrap().centre, Vec3::NEG_ONE);
    assert_eq!(read.body(BodyId(3)).unwrap().centre, ball.centre);
    assert!(read.body(BodyId(1)).is_none());
}

#[test]
fn unknown_attributes_and_types_are_skipped_and_newer_versions_refused() {
    let frame = live_frame(FLIP);
    let extended = read_edited(&frame, |(_, chunks)| {
        for (_, _, _, attributes) in chunks {
            attributes.push(("of_a_known_type".into(), 1, vec![1, 2, 3]));
            attributes.insert(0, ("of_an_unknown_type".into(), 200, vec![1, 2, 3]));
        }
    });
    assert!(readings(&extended.unwrap()) == readings(&frame));

    for raised in ["flotsam.bodies", "flotsam.liquid"] {
        let newer = read_edited(&frame, |(_, chunks)| {
            let (_, _, version, _) = chunks.iter_mut().find(|(_, tag, ..)| tag == raised).unwrap();
            *version = 2;
        });
        let expected = format!("its layer `{raised}` has version 2, and this Flotsam reads up to version 1");
        assert_eq!(newer.err().unwrap().to_string(), expected);
    }
    assert_eq!(read_edited(&frame, |(layout, _)| *layout = 9).err(), Some(FrameError::UnknownLayout(9)));
}

#[test]
fn an_array_that_does_not_fit_its_layer_is_refused() {
    let cases = [
        (FLIP, "flotsam.liquid", "velocity_code"),
        (FLIP, "flotsam.bodies", "rotation"),
        (SMOKE, "flotsam.smoke", "smoke_code"),
        (SEA, "flotsam.waves", "height_code"),
    ];
    for (solver, layer, attribute) in cases {
        let cut = read_edited(&live_frame(solver), |(_, chunks)| {
            let (.., attributes) = chunks.iter_mut().find(|(_, tag, ..)| tag == layer).unwrap();
            let (.., bytes) = attributes.iter_mut().find(|(name, ..)| name == attribute).unwrap();
            bytes.truncate(bytes.len() - 4);
        });
        assert_eq!(cut.err(), Some(FrameError::DamagedLayer(layer)));
    }
}

#[test]
fn the_release_s_frames_convert_whole_and_hardly_grow() {
    /// For the names of a frame's layers and attributes.
    const MAX_ADDED_BYTES: usize = 700;
    let mut counts = [0; 4];
    for Released { bytes, particles } in released_frames() {
        assert_eq!(bytes[0], 7);
        let frame = Frame::from_bytes(&bytes).unwrap();
        let liquid = frame.liquid(FIRST).unwrap();
        if let Some(liquid) = liquid {
            // A level set has no ids, and the release noted its volume in particles, not the markers that it made.
            let slack = if liquid.ids().is_some() { 0 } else { particles / 50 };
            assert!(particles.abs_diff(liquid.count() as u64) <= slack, "{} for {particles}", liquid.count());
            assert!(liquid.positions().all(|position| liquid.tank().contains(position)));
            assert!(frame.ledger(FIRST).unwrap().emitted > 0.01);
        }
        let kinds = [
            liquid.is_some(),
            frame.smoke(FIRST).is_some(),
            frame.waves(FIRST).is_some(),
            frame.layers.is_empty(),
        ];
        counts[kinds.iter().position(|&is_kind| is_kind).unwrap()] += 1;
        let stored = frame.to_bytes().unwrap();
        assert!(
            stored[0] == 8 && stored.len() < bytes.len() + MAX_ADDED_BYTES,
            "{}",
            stored.len() - bytes.len()
        );
        assert!(readings(&Frame::from_bytes(&stored).unwrap()) == readings(&frame));
    }
    assert_eq!(counts, [4, 6, 1, 3].map(|solvers| 3 * solvers));
}

#[test]
fn cut_bytes_are_refused_and_damaged_ones_never_panic() {
    let mut random = fastrand::Rng::with_seed(20);
    let mut refusals = 0;
    for released in released_frames().into_iter().step_by(2) {
        let converted = Frame::from_bytes(&released.bytes).unwrap().to_bytes().unwrap();
        for bytes in [released.bytes, converted] {
            for length in (0..40).map(|_| random.usize(..bytes.len())).chain([0, bytes.len() - 1]) {
                assert!(Frame::from_bytes(&bytes[..length]).is_err(), "{length} of {} bytes", bytes.len());
            }
            for _ in 0..60 {
                // Most lengths and sizes are near the start.
                let reach = if random.bool() { bytes.len() } else { bytes.len().min(600) };
                let mut damaged = bytes.clone();
                damaged[random.usize(..reach)] = random.u8(..);
                match Frame::from_bytes(&damaged) {
                    Ok(frame) => drop(readings(&frame)),
                    Err(_) => refusals += 1,
                }
            }
        }
    }
    assert!(refusals > 100, "{refusals}");
}
