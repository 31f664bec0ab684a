//! A shape that fluid comes from or goes into.

use std::f32::consts::PI;
use std::sync::Arc;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::geometry::{Pose, Shape};
use crate::grid::Domain;

/// What an inflow does with its shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EmitterKind {
    /// Liquid streams through it at its state's velocity.
    Stream,
    /// Its state's flow leaves a disc at its origin, as wide as it is, along its Y axis.
    Nozzle,
    /// Its state's flow leaves all of its surface, at this speed in m/s along the normals.
    Surface(f32),
    /// Liquid that enters it vanishes.
    Drain,
}

/// What a velocity is multiplied by at each point in the world. It is not finite where it has no value.
pub type Profile = Arc<dyn Fn(Vec3) -> f32 + Send + Sync>;

/// A shape that liquid comes from.
#[derive(Clone)]
pub struct Emitter {
    pub shape: Arc<Shape>,
    pub pose: Pose,
    /// Of the liquid, along the shape's own axes.
    pub velocity: Vec3,
    /// Its place among the fluid's materials. The fluid carries this number.
    pub source: usize,
    /// For an inflow: its kind, its flow in m³/s if that is metered, and the share of its motion that the liquid takes.
    pub kind: EmitterKind,
    pub flow: f32,
    pub inherit: f32,
    /// For an inflow: whether it pushes its [parent](crate::Child) back, which then carries its supply as mass. It only
    /// adds liquid and steers none, so that the parent pays for all the momentum that the liquid gets.
    pub recoils: bool,
    /// For an inflow: the m³ after which it stops.
    pub supply: Option<f64>,
    /// For a fill: whether only the largest connected space is filled, which leaves the insides of hulls dry.
    pub is_connected: bool,
    /// For a fill: in rad/s about its centre of mass, along its own axes.
    pub spin: Vec3,
    /// For an inflow of gas, as it stands at the start.
    pub profile: Option<Profile>,
}

impl Emitter {
    /// About how many m³ an inflow adds in a second, if nothing is in its way.
    pub fn estimated_flow(&self, state: &EmitterState) -> f64 {
        match self.kind {
            _ if !state.open => 0.0,
            // The volume over the length along an axis is the mean cross-section across it.
            EmitterKind::Stream => {
                let passes = (state.velocity.abs() / self.shape.bounds().size()).element_sum();
                self.shape.mass().volume * f64::from(passes)
            }
            EmitterKind::Nozzle | EmitterKind::Surface(_) => state.flow.into(),
            EmitterKind::Drain => 0.0,
        }
    }

    pub fn new(shape: Arc<Shape>, pose: Pose, velocity: Vec3) -> Self {
        Self {
            shape,
            pose,
            velocity,
            source: 0,
            kind: EmitterKind::Stream,
            flow: 0.0,
            inherit: 1.0,
            recoils: false,
            supply: None,
            is_connected: false,
            spin: Vec3::ZERO,
            profile: None,
        }
    }

    pub fn initial_state(&self) -> EmitterState {
        EmitterState {
            pose: self.pose,
            velocity: self.velocity,
            open: true,
            flow: self.flow,
            supply: f64::INFINITY,
        }
    }

    /// Whether its solver must report its [discharges](super::Discharge).
    pub fn is_accounted(&self) -> bool {
        self.recoils || self.supply.is_some()
    }

    pub(super) fn radius(&self) -> f32 {
        0.5 * self.shape.bounds().size().x
    }

    /// In m/s, along the normal of its mouth or its surface. In a flat tank a nozzle is a slot.
    pub(crate) fn outward_speed(&self, flow: f32, domain: &Domain) -> f32 {
        match self.kind {
            EmitterKind::Nozzle if domain.is_flat() => flow / (2.0 * self.radius() * domain.spacing.z),
            EmitterKind::Nozzle => flow / (PI * self.radius().powi(2)),
            EmitterKind::Surface(speed) => speed,
            EmitterKind::Stream | EmitterKind::Drain => 0.0,
        }
    }
}

/// An inflow at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EmitterState {
    pub pose: Pose,
    pub velocity: Vec3,
    pub open: bool,
    /// In m³/s, where it is metered.
    pub flow: f32,
    /// The m³ that it may still give. The world sets this.
    pub supply: f64,
}

impl EmitterState {
    /// The last particle may be more than is left of the supply.
    pub(super) fn particles_left(&self, domain: &Domain) -> usize {
        (self.supply / domain.particle_volume()).ceil() as usize
    }

    pub(crate) fn lerp(&self, next: &Self, along: f32) -> Self {
        Self {
            pose: self.pose.lerp(next.pose, along),
            velocity: self.velocity.lerp(next.velocity, along),
            open: self.open,
            flow: self.flow + (next.flow - self.flow) * along,
            supply: self.supply,
        }
    }
}

/// The liquid that has come and gone since the start, in m³.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// By fills and inflows.
    pub emitted: f64,
    pub drained: f64,
    /// Through the tank's open sides.
    pub escaped: f64,
}
