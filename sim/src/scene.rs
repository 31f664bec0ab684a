//! What a run is made of, and what steers it from outside.

use std::sync::Arc;

use glam::Vec3;

use crate::forces::{Force, ForceState};
use crate::geometry::{Morphing, Pose, Shape};
use crate::liquid::{Emitter, EmitterState, Liquid};
use crate::particles::{self, ChangeState};
use crate::rigid::{Body, Coordinate, Joint, Motion, Settings};
use crate::smoke::Smoke;
use crate::waves::OpenWater;
use crate::{Coupling, CouplingMethod};

/// A move is a jump if it is this many times as long as those before and after it.
const JUMP: f32 = 8.0;

/// All that stays the same through a run.
#[derive(Clone)]
pub struct Scene {
    pub bodies: Vec<Body>,
    pub joints: Vec<Joint>,
    pub rigid: Settings,
    /// At most one of these three.
    pub liquid: Option<Liquid>,
    pub smoke: Option<Smoke>,
    pub open_water: Option<OpenWater>,
    pub forces: Vec<Force>,
    /// The most bytes that the fluid may take, at the start and at every step.
    pub memory_budget: u64,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            bodies: Vec::new(),
            joints: Vec::new(),
            rigid: Settings::default(),
            liquid: None,
            smoke: None,
            open_water: None,
            forces: Vec::new(),
            memory_budget: u64::MAX,
        }
    }
}

impl Scene {
    /// If its liquid is of particles alone.
    pub fn particles(&self) -> Option<&particles::Settings> {
        self.liquid.as_ref()?.particles.as_ref()
    }

    /// A body that keeps the liquid on the CPU, and why.
    pub fn needs_cpu(&self) -> Option<(usize, &'static str)> {
        let liquid = self.liquid.as_ref().filter(|liquid| liquid.particles.is_none())?;
        let why = |body: &Body| match (body.coupling, body.motion) {
            (Coupling::LiquidMovesBody, Motion::Dynamic) => Some("only the liquid moves it"),
            _ if !body.is_obstacle() => None,
            _ if body.deforms => Some("it deforms"),
            _ if body.shape.resolved_share(liquid.cell, liquid.is_flat()) < 1.0 => {
                Some("it is about as small as a cell")
            }
            _ if crate::coupling::needs_drag(body, liquid) => {
                Some("it is only a few cells across, in a viscous liquid")
            }
            (Coupling::TwoWay, Motion::Dynamic) if body.coupling_method != CouplingMethod::Monolithic => {
                Some("its coupling is not monolithic")
            }
            _ => None,
        };
        self.bodies.iter().enumerate().find_map(|(index, body)| Some((index, why(body)?)))
    }

    /// Whether it is 2D: bodies then keep to a plane of constant Z.
    pub fn is_flat(&self) -> bool {
        self.liquid.as_ref().is_some_and(Liquid::is_flat) || self.smoke.as_ref().is_some_and(Smoke::is_flat)
    }

    /// Of its bodies, emitters, forces and changes, with repeats.
    pub fn shapes(&self) -> impl Iterator<Item = &Arc<Shape>> {
        let bodies = self.bodies.iter().map(|body| &body.shape);
        let proxies = self.bodies.iter().filter_map(|body| Some(&body.proxy.as_ref()?.0));
        let liquid_fills = self.liquid.iter().flat_map(|liquid| &liquid.fills);
        let smoke_fills = self.smoke.iter().flat_map(|smoke| &smoke.fills);
        let emitters = liquid_fills.chain(smoke_fills).chain(self.inflows()).map(|emitter| &emitter.shape);
        let masks = self.forces.iter().filter_map(|force| Some(&force.mask.as_ref()?.shape));
        let changes = self.particles().into_iter().flat_map(|settings| &settings.changes);
        bodies
            .chain(proxies)
            .chain(emitters)
            .chain(masks)
            .chain(changes.filter_map(|change| change.region.as_ref()))
    }

    /// Of its fluid.
    pub(crate) fn inflows(&self) -> impl Iterator<Item = &Emitter> {
        self.liquid
            .iter()
            .flat_map(|liquid| &liquid.inflows)
            .chain(self.smoke.iter().flat_map(|smoke| &smoke.inflows))
    }
}

/// The animated inputs at one instant.
#[derive(Clone, Debug, PartialEq)]
pub struct Drive {
    pub gravity: Vec3,
    /// A pose for each of the scene's bodies. Keyframed and held bodies follow it.
    pub poses: Vec<Pose>,
    /// How firmly each dynamic body is held to its pose: 0 is free, 1 is keyframed, and between them it is on a spring.
    pub holds: Vec<f32>,
    /// For each joint and coordinate, the speed or the position that its motor is after.
    pub goals: Vec<[f32; Coordinate::COUNT]>,
    /// The state of each of the fluid's inflows.
    pub emitter_states: Vec<EmitterState>,
    /// And of each of the scene's forces.
    pub forces: Vec<ForceState>,
    /// And of each change to a liquid of particles.
    pub changes: Vec<ChangeState>,
    /// The shapes of the bodies that [deform](Body::deforms). All samples of one interval have the same morphs.
    pub morphs: Vec<Morphing>,
}

impl Drive {
    /// Earth's gravity, with everything where `scene` starts it.
    pub fn still(scene: &Scene) -> Self {
        Self {
            gravity: Vec3::new(0.0, -9.81, 0.0),
            poses: scene.bodies.iter().map(|body| body.pose).collect(),
            holds: scene.bodies.iter().map(|body| body.hold).collect(),
            goals: vec![Default::default(); scene.joints.len()],
            forces: scene.forces.iter().map(|force| force.start).collect(),
            changes: scene
                .particles()
                .iter()
                .flat_map(|own| &own.changes)
                .map(|change| change.start)
                .collect(),
            emitter_states: scene.inflows().map(Emitter::initial_state).collect(),
            morphs: Vec::new(),
        }
    }

    /// Whether an inflow is somewhere else all at once after sample `at`, as a stepped key puts it. That is no motion.
    pub(crate) fn jumps(samples: &[Self], inflow: usize, reach: f32, at: usize) -> bool {
        let travel = |at: usize| {
            let [from, to] = [samples.get(at)?, samples.get(at.checked_add(1)?)?]
                .map(|own| own.emitter_states[inflow].pose);
            Some(from.travel_to(to, reach))
        };
        let beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(travel).reduce(f32::max);
        travel(at).zip(beside).is_some_and(|(own, beside)| own > (JUMP * beside).max(0.1 * reach))
    }

    pub(crate) fn morphs_toward(&self, other: &Self, share: f32) -> Vec<Morphing> {
        let between = |(a, b): (&Morphing, &Morphing)| Morphing {
            along: a.along + (b.along - a.along) * share,
            ..a.clone()
        };
        self.morphs.iter().zip(&other.morphs).map(between).collect()
    }

    /// The drive `fraction` of the way through evenly spaced `samples`.
    pub(crate) fn sample(samples: &[Self], fraction: f64) -> Self {
        // A step that ends on a sample must not fall a rounding error short of it.
        let place = fraction * (samples.len() - 1) as f64 + 1e-12;
        let before = &samples[place as usize];
        let Some(after) = samples.get(place as usize + 1) else { return before.clone() };
        let along = place.fract() as f32;
        let spout = |(a, b): (&EmitterState, &EmitterState)| EmitterState {
            pose: a.pose.lerp(b.pose, along),
            velocity: a.velocity.lerp(b.velocity, along),
            open: a.open,
            flow: a.flow + (b.flow - a.flow) * along,
        };
        Self {
            gravity: before.gravity + (after.gravity - before.gravity) * along,
            poses: before.poses.iter().zip(&after.poses).map(|(a, b)| a.lerp(*b, along)).collect(),
            holds: before.holds.clone(),
            changes: before.changes.clone(),
            morphs: before.morphs_toward(after, along),
            goals: before
                .goals
                .iter()
                .zip(&after.goals)
                .map(|(a, b)| std::array::from_fn(|at| a[at] + (b[at] - a[at]) * along))
                .collect(),
            forces: before.forces.iter().zip(&after.forces).map(|(a, b)| a.lerp(b, along)).collect(),
            emitter_states: before.emitter_states.iter().zip(&after.emitter_states).map(spout).collect(),
        }
    }
}
