//! Makes ordinary scenes of a grid liquid from a seed, as an artist might block them in.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use flotsam_sim::geometry::{Bounds, Mesh, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid};
use flotsam_sim::particles::{self, ParticleLiquid};
use flotsam_sim::rigid::{Body, Joint, Motion};
use flotsam_sim::{Drive, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

/// In metres.
const TANK_LENGTHS: Range<f32> = 0.05..50.0;
/// In cells.
const BODY_SIZES: Range<f32> = 0.3..20.0;
/// In kg/m³.
const DENSITIES: Range<f32> = 30.0..8000.0;
const MOST_BODIES: f32 = 50.0;
pub const FRAMES: usize = 36;

/// A keyframed body that swings along X.
#[derive(Clone, Copy)]
struct Paddle {
    body: usize,
    amplitude: f32,
    period: f32,
}

pub struct Generated {
    pub scene: Scene,
    /// As it was made, whichever solver steps it.
    pub liquid: Liquid,
    pub gravity: Vec3,
    pub frame_seconds: f32,
    /// In m/s: the fastest that a source, a paddle or a body is given.
    pub source_speed: f32,
    /// In metres: the highest that any liquid or free body starts.
    pub height: f32,
    /// A closed, empty shell, if there is one.
    pub buoy: Option<usize>,
    paddle: Option<Paddle>,
}

impl Generated {
    /// One scene in eight is a weightless blob with bodies coasting in it.
    pub fn new(seed: u64) -> Self {
        let mut maker = Maker::new(seed);
        if seed % 8 == 7 {
            maker.blob()
        } else {
            maker.tank()
        }
        maker.made.scene.add_fluid(maker.liquid.clone());
        Self { liquid: maker.liquid, ..maker.made }
    }

    /// Lets particles step the liquid, a cell apart.
    pub fn use_particles(&mut self, method: particles::Method) {
        let Liquid { tank, cell, open_sides, materials, fills, inflows, .. } = self.liquid.clone();
        let empty = ParticleLiquid::new(tank, cell, method);
        self.scene.fluids[0] =
            std::sync::Arc::new(ParticleLiquid { open_sides, materials, fills, inflows, ..empty });
    }

    pub fn has_paddle(&self) -> bool {
        self.paddle.is_some()
    }

    pub fn drive(&self, time: f32) -> Drive {
        let mut drive = Drive { gravity: self.gravity, ..Drive::still(&self.scene) };
        if let Some(Paddle { body, amplitude, period }) = self.paddle {
            drive.poses[body].position.x += amplitude * (1.0 - (TAU * time / period).cos());
        }
        drive
    }
}

struct Maker {
    random: Rng,
    made: Generated,
    liquid: Liquid,
    size: Vec3,
    cell: f32,
    /// The boxes that bodies and sources have taken.
    taken: Vec<Bounds>,
}

impl Maker {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let length = spread_over(&mut random, TANK_LENGTHS);
        let cells = vec3(26.0 + 22.0 * random.f32(), 16.0 + 10.0 * random.f32(), 10.0 + 12.0 * random.f32());
        let cell = length / cells.x;
        let cells = if seed % 8 == 7 { Vec3::splat(cells.x.max(40.0)) } else { cells };
        let liquid = Liquid { seed: seed as u32, ..Liquid::new(Bounds::new(Vec3::ZERO, cells * cell), cell) };
        let made = Generated {
            liquid: liquid.clone(),
            scene: Scene::default(),
            gravity: DOWN,
            frame_seconds: 1.5 * (cell / G).sqrt() * (0.4 + 0.6 * random.f32()),
            source_speed: 0.0,
            height: 0.0,
            buoy: None,
            paddle: None,
        };
        Self { random, made, liquid, size: cells * cell, cell, taken: Vec::new() }
    }

    fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.random.f32()
    }

    fn shares(&mut self, low: f32, high: f32) -> Vec3 {
        Vec3::from_array([(); 3].map(|()| self.between(low, high)))
    }

    fn happens(&mut self, chance: f32) -> bool {
        self.random.f32() < chance
    }

    fn tank(&mut self) {
        let has_inflow = self.happens(0.6);
        if !has_inflow || self.happens(0.5) {
            let is_dam = self.happens(0.5);
            let shares = match is_dam {
                true => vec3(self.between(0.2, 0.5), self.between(0.4, 0.8), 1.0),
                false => vec3(1.0, self.between(0.2, 0.6), 1.0),
            };
            self.liquid.fills.push(Emitter { is_connected: true, ..block(Vec3::ZERO, shares * self.size) });
            self.made.height = shares.y * self.size.y;
        }
        if has_inflow {
            self.add_inflow();
            self.liquid.open_sides[0][1] = self.happens(0.5);
        }
        if self.happens(0.3) {
            self.add_drain();
        }
        if self.happens(0.25) {
            self.add_paddle();
        }
        if self.happens(0.25) {
            self.add_flap();
        }
        if self.happens(0.4) {
            self.add_shell();
        }
        let count =
            if self.happens(0.15) { 0 } else { spread_over(&mut self.random, 1.0..MOST_BODIES + 1.0) as u32 };
        let usual = spread_over(&mut self.random, BODY_SIZES);
        for _ in 0..count {
            let across = match self.happens(0.7) {
                true => usual,
                false => spread_over(&mut self.random, BODY_SIZES),
            };
            self.add_loose_body(across, Bounds::new(Vec3::ZERO, self.size * vec3(1.0, 0.8, 1.0)));
        }
    }

    fn blob(&mut self) {
        let blob = Bounds::new(0.27 * self.size, 0.73 * self.size);
        self.liquid.fills.push(block(blob.min, blob.max));
        self.made.gravity = Vec3::ZERO;
        self.made.source_speed = 5.0 * self.cell / (FRAMES as f32 * self.made.frame_seconds);
        for _ in 0..self.random.u32(1..4) {
            let across = self.between(3.0, 7.0);
            self.add_loose_body(across, blob.grown(-3.0 * self.cell));
        }
        for body in &mut self.made.scene.bodies {
            body.velocity = self.made.source_speed * Vec3::X;
            body.density = body.density.max(500.0);
        }
    }

    /// Its gaps from the floor and the walls are from none to two cells.
    fn add_inflow(&mut self) {
        let speed = self.between(0.3, 1.2) * (G * self.size.y).sqrt();
        let gaps = self.shares(-0.3, 2.0).max(Vec3::ZERO) * self.cell;
        let inflow = if self.happens(0.75) {
            let size = vec3(
                self.between(1.0, 3.0) * self.cell,
                self.between(0.15, 0.4) * self.size.y,
                self.size.z - 2.0 * gaps.z,
            );
            let size = size.with_z(size.z * if self.happens(0.5) { 1.0 } else { 0.4 });
            Emitter { velocity: speed * Vec3::X, ..block(gaps, gaps + size) }
        } else {
            let radius = self.between(0.7, 3.0) * self.cell;
            let position = vec3(gaps.x + radius, self.between(0.3, 0.7) * self.size.y, 0.5 * self.size.z);
            let pose = Pose { position, rotation: Quat::from_rotation_z(self.between(-3.1, -1.2)) };
            let mouth = Shape::primitive(Primitive::Cylinder { radius, height: 0.02 * radius });
            let flow = 0.5 * TAU * radius * radius * speed;
            Emitter { kind: EmitterKind::Nozzle, flow, ..Emitter::new(Arc::new(mouth), pose, Vec3::ZERO) }
        };
        let bounds = inflow.shape.bounds().moved(inflow.pose);
        self.made.source_speed = speed;
        self.made.height = self.made.height.max(bounds.max.y);
        self.taken.push(bounds.grown(self.cell));
        self.liquid.inflows.push(inflow);
    }

    fn add_drain(&mut self) {
        let size = self.shares(0.5, 6.0).with_y(spread_over(&mut self.random, 0.01..3.0)) * self.cell;
        let gaps = self.shares(-0.5, 3.0).max(Vec3::ZERO) * self.cell;
        let low = vec3(self.size.x - size.x - gaps.x, 0.3 * gaps.y - 0.5 * size.y, gaps.z);
        self.liquid.inflows.push(Emitter { kind: EmitterKind::Drain, ..block(low, low + size) });
    }

    fn add_body(&mut self, body: Body, room: Bounds) -> Option<usize> {
        let is_free = self.taken.iter().all(|taken| taken.intersection(room).is_empty());
        is_free.then(|| {
            if body.motion == Motion::Dynamic {
                self.made.height = self.made.height.max(room.max.y);
            }
            self.taken.push(room);
            self.made.scene.bodies.push(body);
            self.made.scene.bodies.len() - 1
        })
    }

    fn add_paddle(&mut self) {
        let size = vec3(
            spread_over(&mut self.random, 0.1..3.0) * self.cell,
            0.6 * self.size.y,
            self.between(0.3, 0.7) * self.size.z,
        );
        let position = vec3(
            self.between(0.3, 0.5) * self.size.x,
            0.5 * size.y + self.between(0.0, 3.0) * self.cell,
            0.5 * self.size.z,
        );
        let amplitude = self.between(0.04, 0.1) * self.size.x;
        let speed = self.between(0.1, 0.5) * (G * self.size.y).sqrt();
        let paddle = Body { motion: Motion::Keyframed, ..body(cuboid(size), position, 1.0) };
        let room = paddle.shape.bounds().moved(paddle.pose);
        if let Some(body) = self.add_body(paddle, room) {
            self.made.paddle = Some(Paddle { body, amplitude, period: TAU * amplitude / speed });
            self.made.source_speed = self.made.source_speed.max(2.0 * speed);
        }
    }

    /// It hangs from a hinge across the tank.
    fn add_flap(&mut self) {
        let size = vec3(
            spread_over(&mut self.random, 0.2..3.0) * self.cell,
            0.5 * self.size.y,
            self.between(0.4, 0.8) * self.size.z,
        );
        let position = vec3(
            self.between(0.65, 0.8) * self.size.x,
            0.5 * size.y + self.between(0.3, 3.0) * self.cell,
            0.5 * self.size.z,
        );
        let flap = body(cuboid(size), position, spread_over(&mut self.random, DENSITIES));
        let room = flap.shape.bounds().moved(flap.pose);
        if let Some(body) = self.add_body(flap, room) {
            self.made.scene.joints.push(Joint::hinge(None, body, position.with_y(room.max.y), Vec3::Z));
        }
    }

    /// An open hull, or a closed buoy.
    fn add_shell(&mut self) {
        let side = self.between(5.0, 9.0).min(self.size.z / self.cell - 2.0) * self.cell;
        let is_closed = self.happens(0.5);
        let shape = match is_closed {
            true => Arc::new(Shape::shell(Mesh::clone(cuboid(Vec3::splat(side)).mesh()), side / 60.0)),
            false => cup(side),
        };
        // It floats with from a twentieth to a half of it under.
        let density = self.between(50.0, 500.0) * side.powi(3) / shape.mass().volume as f32;
        let placed = self.scatter(shape, density.min(DENSITIES.end), Bounds::new(Vec3::ZERO, self.size));
        self.made.buoy = placed.filter(|_| is_closed);
    }

    fn add_loose_body(&mut self, cells_across: f32, region: Bounds) {
        let size = (self.shares(0.6, 1.0) * cells_across * self.cell).min(0.6 * region.size());
        let primitive = match self.random.u32(0..4) {
            0 => Primitive::Sphere { radius: 0.5 * size.min_element() },
            1 => Primitive::Cylinder { radius: 0.5 * size.z.min(size.x), height: size.y },
            _ => Primitive::Box { size },
        };
        let density = spread_over(&mut self.random, DENSITIES);
        self.scatter(Arc::new(Shape::primitive(primitive)), density, region);
    }

    /// Tries a few places in `region`, half of them on its floor.
    fn scatter(&mut self, shape: Arc<Shape>, density: f32, region: Bounds) -> Option<usize> {
        (0..10).find_map(|_| {
            let rotation = Quat::from_rotation_y(self.between(0.0, TAU));
            let turned = shape.bounds().moved(Pose { position: Vec3::ZERO, rotation });
            let slack = region.size() - turned.size();
            let shares =
                self.shares(0.0, 1.0) * if self.happens(0.5) { Vec3::ONE } else { vec3(1.0, 0.0, 1.0) };
            let pose = Pose { position: region.min - turned.min + shares * slack, rotation };
            let placed = Body { density, ..Body::new(shape.clone(), pose) };
            (slack.min_element() > 0.0).then(|| self.add_body(placed, shape.bounds().moved(pose))).flatten()
        })
    }
}

/// Each power of ten in the range is as likely as another.
fn spread_over(random: &mut Rng, range: Range<f32>) -> f32 {
    range.start * (range.end / range.start).powf(random.f32())
}
