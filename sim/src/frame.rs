//! The state at one instant, as it is published for playback.

use std::sync::Arc;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::geometry::Pose;
use crate::liquid::{HeldLiquid, Ledger, LiquidFrame};
use crate::particles::Balance;
use crate::rigid::Coordinate;
use crate::smoke::SmokeFrame;
use crate::waves::WaveFrame;

/// Bakes outlive releases, so a new layout needs a new number and a reader for the old.
const LAYOUT: u8 = 7;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Frame {
    /// In the order of the scene's bodies.
    pub bodies: Vec<BodyFrame>,
    /// Likewise.
    pub joints: Vec<JointFrame>,
    /// Where bodies rest now, and where they collided since the last frame; up to 4096 of each.
    pub contacts: Vec<Contact>,
    pub liquid: Option<Arc<dyn HeldLiquid>>,
    /// `None` without liquid, and in a frame from before there was one.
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
        let forces: Vec<_> = self.bodies.iter().map(|body| [body.liquid_force, body.liquid_torque]).collect();
        let later = (forces, self.ledger, liquid.map(|liquid| &liquid.extras));
        let latest = (self.balance, liquid.and_then(|liquid| liquid.gridless.as_ref()));
        let parts = (
            LAYOUT,
            &self.bodies,
            &self.joints,
            &self.contacts,
            liquid,
            later,
            latest,
            &self.smoke,
            &self.waves,
            liquid.map(|liquid| &liquid.ids),
        );
        Ok(postcard::to_stdvec(&parts).expect("a frame holds only plain data"))
    }

    /// `None` unless [`Self::to_bytes`] of this or an earlier release made them.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        type Parts = (Vec<BodyFrame>, Vec<JointFrame>, Vec<Contact>, Option<LiquidFrame>);
        let (mut ledger, mut balance, mut smoke, mut waves) = (None, None, None, None);
        let (bodies, joints, contacts, liquid): Parts = match bytes.split_first()? {
            (layout @ 3..=LAYOUT, mut rest) => {
                let (mut parts, forces, extras): (Parts, Vec<[Vec3; 2]>, _);
                ((parts, forces, ledger, extras), rest) = postcard::take_from_bytes(rest).ok()?;
                if *layout > 3 {
                    let gridless;
                    ((balance, gridless), rest) = postcard::take_from_bytes(rest).ok()?;
                    if *layout > 4 {
                        (smoke, rest) = postcard::take_from_bytes(rest).ok()?;
                    }
                    if *layout > 5 {
                        (waves, rest) = postcard::take_from_bytes(rest).ok()?;
                    }
                    if let (7.., Some(liquid)) = (layout, &mut parts.3) {
                        liquid.ids = postcard::from_bytes::<Option<_>>(rest).ok()??;
                    }
                    parts
                        .3
                        .as_mut()
                        .zip(gridless)
                        .into_iter()
                        .for_each(|(liquid, own)| liquid.gridless = Some(own));
                }
                parts
                    .0
                    .iter_mut()
                    .zip(forces)
                    .for_each(|(body, own)| [body.liquid_force, body.liquid_torque] = own);
                parts.3.as_mut().zip(extras).into_iter().for_each(|(liquid, extras)| liquid.extras = extras);
                parts
            }
            (2, rest) => postcard::from_bytes(rest).ok()?,
            (1, rest) => {
                let (bodies, liquid): (Vec<_>, _) = postcard::from_bytes(rest).ok()?;
                let (force, torque, liquid_force, liquid_torque) = Default::default();
                let body = |(pose, centre, velocity, spin)| BodyFrame {
                    pose,
                    centre,
                    velocity,
                    spin,
                    force,
                    torque,
                    is_present: true,
                    liquid_force,
                    liquid_torque,
                };
                (bodies.into_iter().map(body).collect(), Vec::new(), Vec::new(), liquid)
            }
            _ => return None,
        };
        liquid.as_ref().is_none_or(LiquidFrame::is_consistent).then(|| Self {
            bodies,
            joints,
            contacts,
            ledger,
            balance,
            smoke,
            waves,
            liquid: liquid.map(|liquid| Arc::new(liquid) as _),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Contact {
    pub point: Vec3,
    pub normal: Vec3,
    /// Whether the bodies met at speed there, and do not just rest or slide on each other.
    pub is_colliding: bool,
}
