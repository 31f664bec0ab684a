//! Small scenes and ways to run them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_sim::geometry::{Bounds, Mesh, Pose, Primitive, Shape, repair};
use flotsam_sim::liquid::{Emitter, Liquid, LiquidFrame};
use flotsam_sim::particles::{self, ParticleLiquid};
use flotsam_sim::rigid::{Body, Method};
use flotsam_sim::smoke::{self, Smoke, SmokeFrame};
use flotsam_sim::surface::Surface;
use flotsam_sim::{Drive, Frame, Scene, SolverId, World};
use glam::{DMat3, DVec3, Vec3};

pub const METHODS: [Method; 3] = [Method::Impulse, Method::Xpbd, Method::Penalty];
/// Of a scene that has only one.
pub const FLUID: SolverId = SolverId(0);
pub const G: f32 = 9.81;
pub static GO: AtomicBool = AtomicBool::new(false);

pub fn cuboid(size: Vec3) -> Arc<Shape> {
    Arc::new(Shape::primitive(Primitive::Box { size }))
}

pub fn ball(radius: f32) -> Arc<Shape> {
    Arc::new(Shape::primitive(Primitive::Sphere { radius }))
}

/// Triangles for boxes given by their low and high corners; a box turned inside out is a cavity.
pub fn box_soup(boxes: &[(Vec3, Vec3)]) -> (Vec<DVec3>, Vec<[u32; 3]>) {
    let unit = cuboid(Vec3::ONE).mesh().clone();
    let mut positions = Vec::new();
    let mut triangles = Vec::new();
    for &(low, high) in boxes {
        triangles.extend(unit.triangles.iter().map(|t| t.map(|corner| corner + positions.len() as u32)));
        positions.extend(unit.positions.iter().map(|&p| (low + (p + 0.5) * (high - low)).as_dvec3()));
    }
    (positions, triangles)
}

/// The solid of some triangles, where they are.
pub fn solid(positions: &[DVec3], triangles: &[[u32; 3]]) -> Shape {
    let repaired = repair(positions, &[], triangles);
    let positions = repaired.mesh.positions.iter().map(|&p| p + repaired.centre.as_vec3()).collect();
    Shape::from_mesh(Mesh::new(positions, repaired.mesh.triangles), repaired.open_edges == 0, &GO).unwrap()
}

/// The solid of a [`box_soup`].
pub fn solid_of_boxes(boxes: &[(Vec3, Vec3)]) -> Shape {
    let (positions, triangles) = box_soup(boxes);
    solid(&positions, &triangles)
}

/// A cube's floor and walls as a thin shell, with its floor at the origin.
pub fn cup(side: f32) -> Arc<Shape> {
    let mut mesh = Mesh::clone(cuboid(Vec3::splat(side)).mesh());
    mesh.triangles.retain(|triangle| triangle.iter().any(|&corner| mesh.positions[corner as usize].y < 0.0));
    mesh.positions.iter_mut().for_each(|position| position.y += 0.5 * side);
    Arc::new(Shape::shell(mesh, side / 60.0))
}

pub fn block(low: Vec3, high: Vec3) -> Emitter {
    Emitter::new(cuboid(high - low), Pose::at(0.5 * (low + high)), Vec3::ZERO)
}

/// A tank at the origin with liquid from there to `filled`.
pub fn pool(tank: Vec3, filled: Vec3, cell: f32) -> Scene {
    let mut liquid = Liquid::new(Bounds::new(Vec3::ZERO, tank), cell);
    if filled != Vec3::ZERO {
        liquid.fills.push(block(Vec3::ZERO, filled));
    }
    Scene::of(liquid)
}

pub fn body(shape: Arc<Shape>, position: Vec3, density: f32) -> Body {
    let mut body = Body::new(shape, Pose::at(position));
    body.density = density;
    body
}

/// The frames of `seconds` at 25 a second, the start included. `steer` edits the drive for a time.
pub fn steered(scene: &Scene, seconds: f32, steer: impl Fn(f32, &mut Drive)) -> Vec<Frame> {
    keep_to_this_thread();
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let mut frames = vec![world.frame().unwrap()];
    for frame in 0..(25.0 * seconds).round() as u32 {
        let drive = |sample: u32| {
            let mut drive = Drive::still(scene);
            steer(0.04 * (frame as f32 + sample as f32 / 8.0), &mut drive);
            drive
        };
        world.advance(0.04, &(0..=8).map(drive).collect::<Vec<_>>(), &GO).unwrap();
        frames.push(world.frame().unwrap());
    }
    frames
}

pub fn dry(bodies: Vec<Body>) -> Scene {
    Scene { bodies, ..Scene::default() }
}

/// Runs `check` on the scene under each contact method, and fails at the end if any did.
pub fn each_method(scene: &Scene, check: impl Fn(&Scene)) {
    each(METHODS, |method| {
        let mut scene = scene.clone();
        scene.rigid.method = method;
        check(&scene);
    });
}

pub fn last(frames: &[Frame]) -> &Frame {
    &frames[frames.len() - 1]
}

pub fn run(scene: &Scene, seconds: f32) -> Vec<Frame> {
    steered(scene, seconds, |_, _| {})
}

pub fn water(frame: &Frame) -> &LiquidFrame {
    frame.liquid(FLUID).unwrap().unwrap()
}

pub fn volume(scene: &Scene, frame: &Frame) -> f32 {
    let solids: Vec<_> =
        scene.bodies.iter().zip(&frame.bodies).map(|(body, at)| (&*body.shape, at.pose)).collect();
    water(frame).volume(&solids, &GO).unwrap() as f32
}

pub fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + f64::from(value), count + 1.0));
    (sum / count) as f32
}

#[track_caller]
pub fn assert_near(what: &str, measured: f32, expected: f32, tolerance: f32) {
    println!("{what}: {measured}, expected {expected} ± {tolerance}");
    assert!((measured - expected).abs() <= tolerance, "{what} is {measured}, not {expected} ± {tolerance}");
}

pub fn liquid(scene: &mut Scene) -> &mut Liquid {
    scene.fluid_mut::<Liquid>().unwrap()
}

/// `count` frames of `seconds` each, the start included, under `gravity`.
pub fn film(scene: &Scene, gravity: Vec3, seconds: f64, count: usize) -> Vec<Frame> {
    keep_to_this_thread();
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let mut drive = Drive::still(scene);
    let mut frames = vec![world.frame().unwrap()];
    let mut steps = 0;
    let mut iterations = 0;
    drive.gravity = gravity;
    for _ in 0..count {
        let report = world.advance(seconds, std::slice::from_ref(&drive), &GO).unwrap();
        assert_eq!(report.warnings, []);
        steps += report.steps;
        iterations += report.pressure_iterations;
        frames.push(world.frame().unwrap());
    }
    println!("{steps} steps of {} iterations", iterations / steps);
    frames
}

/// Tests run side by side, and their scenes are too small to repay more threads. `runs` tries several.
pub fn keep_to_this_thread() {
    // It fails, and need not be done, on a thread that is in a pool already.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    std::mem::forget(pool);
}

pub const DOWN: Vec3 = Vec3::new(0.0, -G, 0.0);
pub const MPH: particles::Method = particles::Method::Mph { bulk_modulus: None, bulk_viscosity: None };

/// Like [`pool`]. A tank that is at most two spacings deep is flat.
pub fn particle_pool(tank: Vec3, filled: Vec3, spacing: f32, method: particles::Method) -> Scene {
    let mut liquid = ParticleLiquid::new(Bounds::new(Vec3::ZERO, tank), spacing, method);
    if filled != Vec3::ZERO {
        liquid.fills.push(block(Vec3::ZERO, filled));
    }
    Scene::of(liquid)
}

pub fn particles(scene: &mut Scene) -> &mut ParticleLiquid {
    scene.fluid_mut().unwrap()
}

pub fn is_closed(surface: &Surface) -> bool {
    let mut balance: HashMap<(u32, u32), i32> = HashMap::new();
    for (from, to) in surface.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]) {
        *balance.entry((from.min(to), from.max(to))).or_default() += if from < to { 1 } else { -1 };
    }
    balance.values().all(|&count| count == 0)
}

/// Of a liquid of particles and the bodies together. The angular momentum is about their centre at the start.
#[derive(Debug)]
pub struct Totals {
    mass: f64,
    momenta: [DVec3; 2],
    pub energy: f64,
}

pub fn totals(scene: &Scene, frame: &Frame) -> Totals {
    let mut sums = frame.balance(FLUID).unwrap();
    for (body, at) in scene.bodies.iter().zip(&frame.bodies).filter(|(_, at)| at.is_present) {
        let turned = DMat3::from_quat(at.pose.rotation.as_dquat());
        let spin_momentum = turned
            * body.shape.mass().inertia
            * turned.transpose()
            * at.spin.as_dvec3()
            * f64::from(body.density);
        sums.add(body.mass().into(), at.centre.as_dvec3(), at.velocity.as_dvec3());
        sums.angular_momentum += spin_momentum;
        sums.kinetic_energy += 0.5 * spin_momentum.dot(at.spin.as_dvec3());
    }
    let hub = scene
        .fluids
        .iter()
        .flat_map(|fluid| fluid.fills())
        .map(|fill| fill.pose)
        .chain(scene.bodies.iter().map(|body| body.pose))
        .next();
    let angular = sums.angular_momentum - hub.unwrap().position.as_dvec3().cross(sums.momentum);
    Totals {
        mass: sums.mass,
        momenta: [sums.momentum, angular],
        energy: sums.kinetic_energy + sums.compression_energy,
    }
}

impl Totals {
    /// To a thousandth.
    #[track_caller]
    pub fn assert_keeps(&self, start: &Self) {
        let is_kept = |(now, first): (&DVec3, DVec3)| now.distance(first) < 1e-3 * first.length();
        assert!(
            (self.mass / start.mass - 1.0).abs() < 1e-3
                && self.momenta.iter().zip(start.momenta).all(is_kept),
            "{self:?} from {start:?}"
        );
    }
}

/// Neural Flow Maps has its plain buffer here, since training is slow.
pub const SMOKE_METHODS: [smoke::Method; 7] = [
    smoke::Method::Stable,
    smoke::Method::MacCormack,
    smoke::Method::Impulse { blend: 0.8 },
    smoke::Method::Reflection,
    smoke::Method::Neural { steps: 10, batches: 0 },
    smoke::Method::Particles { steps: 20, short_steps: 4 },
    smoke::Method::Leapfrog { steps: 5 },
];

/// A tank of still air at the origin. It is flat if it is one cell deep.
pub fn air(tank: Vec3, cell: f32, method: smoke::Method) -> Scene {
    let mut scene = Scene::of(Smoke::new(Bounds::new(Vec3::ZERO, tank), cell));
    gas(&mut scene).method = method;
    gas(&mut scene).cfl = method.usual_cfl();
    scene
}

pub fn gas(scene: &mut Scene) -> &mut Smoke {
    scene.fluid_mut::<Smoke>().unwrap()
}

pub fn smoke_of(frame: &Frame) -> &SmokeFrame {
    frame.smoke(FLUID).unwrap()
}

/// Runs `check` for each, and fails at the end if any did.
pub fn each<T: Copy + std::fmt::Debug>(cases: impl IntoIterator<Item = T>, check: impl Fn(T)) {
    let fails = |&case: &T| {
        println!("{case:?}");
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(case))).is_err()
    };
    let failed: Vec<T> = cases.into_iter().filter(fails).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

/// The mean time between the falls of a series through its mean, in samples.
pub fn period_of(values: &[f32]) -> f32 {
    let middle = mean(values.iter().copied());
    let falls = (0..values.len() - 1).filter(|&i| values[i] > middle && values[i + 1] <= middle);
    let times: Vec<f32> =
        falls.map(|i| i as f32 + (values[i] - middle) / (values[i] - values[i + 1])).collect();
    (times[times.len() - 1] - times[0]) / (times.len() - 1) as f32
}
