//! The small layers in which a fluid accounts for itself: its ledger, its balance and its loads on the bodies.

use std::sync::Arc;

use flotsam_core::Attributes;
use glam::{DVec3, Vec3};

use super::{LayerData, TypedLayer};
use crate::emit::Ledger;
use crate::error::Error;

/// One fluid's force and torque on each body, as the mean over the frame's steps, in the order of the frame's bodies. Bodies that cannot
/// move have them too.
#[derive(Clone, Debug, PartialEq)]
pub struct Loads {
    pub forces: Arc<Vec<Vec3>>,
    /// About each body's centre of mass.
    pub torques: Arc<Vec<Vec3>>,
    /// Along each axis, the value that was farthest from zero. They are empty if the frame has no record of that.
    pub peak_forces: Arc<Vec<Vec3>>,
    pub peak_torques: Arc<Vec<Vec3>>,
}

/// The largest forces and torques in any of a frame's steps: along each axis for a body, and by length for a joint.
#[derive(Clone, Debug, PartialEq)]
pub struct Peaks {
    pub body_forces: Arc<Vec<Vec3>>,
    pub body_torques: Arc<Vec<Vec3>>,
    pub joint_forces: Arc<Vec<Vec3>>,
    pub joint_torques: Arc<Vec<Vec3>>,
}

impl LayerData for Peaks {
    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(Attributes::default()
            .with("body_force", self.body_forces.clone())
            .with("body_torque", self.body_torques.clone())
            .with("joint_force", self.joint_forces.clone())
            .with("joint_torque", self.joint_torques.clone()))
    }
}

impl TypedLayer for Peaks {
    const TAG: &'static str = "flotsam.peaks";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        Some(Self {
            body_forces: attributes.shared("body_force")?,
            body_torques: attributes.shared("body_torque")?,
            joint_forces: attributes.shared("joint_force")?,
            joint_torques: attributes.shared("joint_torque")?,
        })
    }
}

impl LayerData for Loads {
    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(Attributes::default()
            .with("force", self.forces.clone())
            .with("torque", self.torques.clone())
            .with("peak_force", self.peak_forces.clone())
            .with("peak_torque", self.peak_torques.clone()))
    }
}

impl TypedLayer for Loads {
    const TAG: &'static str = "flotsam.loads";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let loads = Self {
            forces: attributes.shared("force")?,
            torques: attributes.shared("torque")?,
            peak_forces: attributes.shared("peak_force").unwrap_or_default(),
            peak_torques: attributes.shared("peak_torque").unwrap_or_default(),
        };
        (loads.forces.len() == loads.torques.len()).then_some(loads)
    }
}

impl LayerData for Ledger {
    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(Attributes::default()
            .with_value("emitted", self.emitted)
            .with_value("drained", self.drained)
            .with_value("escaped", self.escaped))
    }
}

impl TypedLayer for Ledger {
    const TAG: &'static str = "flotsam.ledger";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        Some(Self {
            emitted: attributes.value("emitted")?,
            drained: attributes.value("drained")?,
            escaped: attributes.value("escaped")?,
        })
    }
}

/// Exact sums over a liquid's particles, frozen or not, in SI units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Balance {
    pub mass: f64,
    pub frozen_mass: f64,
    pub momentum: DVec3,
    /// About the world's origin.
    pub angular_momentum: DVec3,
    pub kinetic_energy: f64,
    /// Only MPH stores any.
    pub compression_energy: f64,
    /// How far particles are over their rest density, as a share of it: the mean over the frame's steps.
    pub density_error: f64,
}

impl Balance {
    /// Adds a point mass.
    pub fn add(&mut self, mass: f64, point: DVec3, velocity: DVec3) {
        self.mass += mass;
        self.momentum += mass * velocity;
        self.angular_momentum += mass * point.cross(velocity);
        self.kinetic_energy += 0.5 * mass * velocity.length_squared();
    }
}

impl LayerData for Balance {
    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(Attributes::default()
            .with_value("mass", self.mass)
            .with_value("frozen_mass", self.frozen_mass)
            .with_value("momentum", self.momentum)
            .with_value("angular_momentum", self.angular_momentum)
            .with_value("kinetic_energy", self.kinetic_energy)
            .with_value("compression_energy", self.compression_energy)
            .with_value("density_error", self.density_error))
    }
}

impl TypedLayer for Balance {
    const TAG: &'static str = "flotsam.balance";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        Some(Self {
            mass: attributes.value("mass")?,
            frozen_mass: attributes.value("frozen_mass")?,
            momentum: attributes.value("momentum")?,
            angular_momentum: attributes.value("angular_momentum")?,
            kinetic_energy: attributes.value("kinetic_energy")?,
            compression_energy: attributes.value("compression_energy")?,
            density_error: attributes.value("density_error")?,
        })
    }
}
