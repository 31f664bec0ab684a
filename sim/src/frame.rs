//! The state at one instant, as it is published for playback.

use std::borrow::Cow;
use std::sync::Arc;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::geometry::Pose;
use crate::liquid::{Extras, Gridless, HeldLiquid, Ids, Ledger, LiquidFrame};
use crate::particles::Balance;
use crate::rigid::Coordinate;
use crate::smoke::SmokeFrame;
use crate::waves::WaveFrame;

/// Bakes outlive releases, so a new layout needs a new number, and a reader for each that was released.
const LAYOUT: u8 = 7;

#[derive(Clone, Default)]
pub struct Frame {
    /// In the order of the scene's bodies.
    pub bodies: Vec<BodyFrame>,
    /// Likewise.
    pub joints: Vec<JointFrame>,
    /// Where bodies rest now, and where they collided since the last frame; up to 4096 of each.
    pub contacts: Vec<Contact>,
    pub liquid: Option<Arc<dyn HeldLiquid>>,
    /// `None` without liquid.
    pub ledger: Option<Ledger>,
    /// Only a liquid of particles has one.
    pub balance: Option<Balance>,
    pub smoke: Option<Arc<SmokeFrame>>,
    pub waves: Option<Arc<WaveFrame>>,
}

impl Frame {
    /// The liquid in main memory. The first call may have to wait for the device that holds it.
    pub fn fetch_liquid(&self) -> Result<Option<&LiquidFrame>, Error> {
        self.liquid.as_deref().map(HeldLiquid::fetch).transpose()
    }

    /// They start with the number of their layout.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let liquid = self.fetch_liquid()?;
        let stored = Stored {
            layout: LAYOUT,
            bodies: Cow::Borrowed(&self.bodies),
            joints: Cow::Borrowed(&self.joints),
            contacts: Cow::Borrowed(&self.contacts),
            liquid: liquid.map(Cow::Borrowed),
            fluid_loads: self.bodies.iter().map(|body| [body.liquid_force, body.liquid_torque]).collect(),
            ledger: self.ledger,
            extras: liquid.map(|liquid| Cow::Borrowed(&liquid.extras)),
            balance: self.balance,
            gridless: liquid.and_then(|liquid| liquid.gridless.as_ref()).map(Cow::Borrowed),
            smoke: self.smoke.clone(),
            waves: self.waves.clone(),
            ids: liquid.map(|liquid| Cow::Borrowed(&liquid.ids)),
        };
        Ok(postcard::to_stdvec(&stored).expect("a frame holds only plain data"))
    }

    /// `None` unless they are a whole frame of a known layout.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        if bytes.first() != Some(&LAYOUT) {
            return None;
        }
        let stored: Stored = postcard::from_bytes(bytes).ok()?;
        let mut bodies = stored.bodies.into_owned();
        for (body, load) in bodies.iter_mut().zip(stored.fluid_loads) {
            [body.liquid_force, body.liquid_torque] = load;
        }
        let mut liquid = stored.liquid.map(Cow::into_owned);
        if let Some(liquid) = &mut liquid {
            liquid.extras = stored.extras?.into_owned();
            liquid.gridless = stored.gridless.map(Cow::into_owned);
            liquid.ids = stored.ids?.into_owned();
        }
        liquid.as_ref().is_none_or(LiquidFrame::is_consistent).then(|| Self {
            bodies,
            joints: stored.joints.into_owned(),
            contacts: stored.contacts.into_owned(),
            liquid: liquid.map(|liquid| Arc::new(liquid) as _),
            ledger: stored.ledger,
            balance: stored.balance,
            smoke: stored.smoke,
            waves: stored.waves,
        })
    }
}

/// A frame's parts, in the order of [`LAYOUT`].
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    layout: u8,
    bodies: Cow<'a, [BodyFrame]>,
    joints: Cow<'a, [JointFrame]>,
    contacts: Cow<'a, [Contact]>,
    liquid: Option<Cow<'a, LiquidFrame>>,
    /// The fluid's force and torque on each body.
    fluid_loads: Vec<[Vec3; 2]>,
    ledger: Option<Ledger>,
    extras: Option<Cow<'a, Extras>>,
    balance: Option<Balance>,
    gridless: Option<Cow<'a, Gridless>>,
    smoke: Option<Arc<SmokeFrame>>,
    waves: Option<Arc<WaveFrame>>,
    ids: Option<Cow<'a, Ids>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BodyFrame {
    pub pose: Pose,
    /// The centre of mass, in the world.
    pub centre: Vec3,
    /// Of the centre of mass.
    pub velocity: Vec3,
    /// Angular velocity, in rad/s.
    pub spin: Vec3,
    /// In the last step, from all but gravity. The torque is about the centre.
    pub force: Vec3,
    pub torque: Vec3,
    /// False until it is born.
    pub is_present: bool,
    /// The fluid's in the last step, on a body that cannot move too.
    #[serde(skip)]
    pub liquid_force: Vec3,
    #[serde(skip)]
    pub liquid_torque: Vec3,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JointFrame {
    /// On each body, in the world.
    pub anchors: [Vec3; 2],
    /// The X axis of its frame.
    pub axis: Vec3,
    /// By [`Coordinate`].
    pub values: [f32; Coordinate::COUNT],
    pub speeds: [f32; Coordinate::COUNT],
    /// How far its locked lengths have come apart.
    pub opening: f32,
    /// On the second body in the last step. The torque is about its anchor.
    pub force: Vec3,
    pub torque: Vec3,
    /// Whether it acts: its bodies have been born, and it has not broken.
    pub is_active: bool,
    pub is_broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    pub point: Vec3,
    pub normal: Vec3,
    /// Whether the bodies met at speed there, and do not just rest or slide on each other.
    pub is_colliding: bool,
}
