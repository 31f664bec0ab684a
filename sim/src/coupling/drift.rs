//! Bodies that a fluid carries along outside its pressure solve, and fluid that moves with a body for a substep.
//!
//! In a liquid, each wet part of a drifting body follows Morison's equation. With `m` the mass of the liquid in its
//! place, `u` that liquid's velocity and `v` its own, its force is
//!
//! `m (Du/Dt − g) + C_a m (Du/Dt − dv/dt) + m k (u − v)`,
//!
//! where `C_a` is the coefficient of added mass and `k` the rate of drag. The terms in `v` are implicit, so they come
//! to a [`PointMass`] on the body's island.

use std::f32::consts::PI;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::{Coupling, LinkedBody};
use crate::error::Error;
use crate::frame::BodyFrame;
use crate::grid::keys_between;
use crate::rigid::{Body, Island, Motion, Twist, Wrench};

/// `C_a` of a sphere: its added mass, as a share of the fluid that it displaces.
pub(crate) const ADDED_MASS: f32 = 0.5;
/// `C_d` of a blunt body.
const DRAG_COEFFICIENT: f32 = 0.8;
/// A drifting body makes no waves to carry its bobbing away, so that dies down at this share of `√(g / size)` instead.
const WAVE_DAMPING: f32 = 0.4;
/// `6 / π`: a sphere's diameter cubed, over its volume.
const CUBED_DIAMETER: f32 = 1.91;
/// Stokes's drag on a sphere, over its mass of fluid, is this many times `ν / diameter²`.
const STOKES_RATE: f32 = 18.0;
/// The most points along the longest side of a drifting body.
const MAX_POINTS: f32 = 12.0;

/// A body that a liquid moves and does not feel, as points that each stand for an equal part of it.
pub(crate) struct Drifter {
    pub body: usize,
    /// In its own axes.
    pub points: Vec<Vec3>,
    /// The mass of the liquid that would fill it, times its link's strength.
    pub displaced_mass: f32,
}

impl Drifter {
    /// Those among `bodies`, in a liquid of this `density` that resolves a `cell`.
    pub fn all(
        bodies: &[LinkedBody],
        density: f32,
        cell: f32,
        cancel: &AtomicBool,
    ) -> Result<Vec<Self>, Error> {
        let mut drifters = Vec::new();
        for (index, body) in bodies.iter().enumerate() {
            if body.link.direction == Coupling::FluidMovesBody && body.motion == Motion::Dynamic {
                let displaced_mass = body.link.strength * density * body.shape.mass().volume as f32;
                drifters.push(Self {
                    body: index,
                    points: points_inside(body, cell, cancel)?,
                    displaced_mass,
                });
            }
        }
        Ok(drifters)
    }
}

fn points_inside(body: &Body, cell: f32, cancel: &AtomicBool) -> Result<Vec<Vec3>, Error> {
    let bounds = body.shape.bounds();
    let spacing = (0.5 * cell).max(bounds.size().max_element() / MAX_POINTS);
    let counts = (bounds.size() / spacing).ceil().max(Vec3::ONE);
    let solid = body.shape.solid(spacing, cancel)?;
    let lattice = keys_between((IVec3::ZERO, counts.as_ivec3() - 1))
        .map(|place| bounds.min + (place.as_vec3() + 0.5) / counts * bounds.size());
    let points: Vec<Vec3> = lattice.filter(|&point| solid.distance(point) < 0.0).collect();
    Ok(if points.is_empty() { vec![body.centre()] } else { points })
}

/// Liquid at a point of a body, in SI units.
#[derive(Clone, Copy)]
pub(crate) struct WetPoint {
    pub body: usize,
    /// From the body's centre of mass.
    pub lever: Vec3,
    pub mass: f32,
}

/// Fluid that moves with a point of a body for one substep, and the momentum that it brings.
#[derive(Clone, Copy)]
pub(crate) struct PointMass {
    pub point: WetPoint,
    pub momentum: Vec3,
}

impl PointMass {
    /// Adds those of the `masses` that are on the island's members. They are in the order of their bodies. Says
    /// whether there were any.
    pub fn attach_all(masses: &[Self], island: &mut Island) -> bool {
        let mut has_any = false;
        for member in 0..island.members.len() {
            for Self { point, momentum } in Self::on_body(masses, island.members[member]) {
                island.attach(member, point.lever, point.mass, *momentum);
                has_any = true;
            }
        }
        has_any
    }

    /// The body and the impulse that each of the attached `masses` gave up, once the island has responded.
    pub fn impulses(masses: &[Self], island: &Island) -> impl Iterator<Item = (usize, Wrench)> {
        island.members.iter().zip(&island.twists).flat_map(|(&body, twist)| {
            let twist = Twist::from_column(twist);
            Self::on_body(masses, body).map(move |Self { point, momentum }| {
                (body, Wrench::at(point.lever, momentum - point.mass * twist.velocity_at(point.lever)))
            })
        })
    }

    fn on_body(masses: &[Self], body: usize) -> impl Iterator<Item = &Self> {
        let first = masses.partition_point(|mass| mass.point.body < body);
        masses[first..].iter().take_while(move |mass| mass.point.body == body)
    }
}

/// How a liquid carries one body through one substep.
pub(crate) struct Drift {
    span: f32,
    fall: Vec3,
    twist: Twist,
    diameter: f32,
    /// The part of the rate of drag, in 1/s, that does not grow with speed.
    linear_drag: f32,
}

impl Drift {
    /// `viscosity` is kinematic. Gravity adds `fall` to a velocity in those `span` seconds.
    pub fn new(body: &Body, now: &BodyFrame, viscosity: f32, span: f32, fall: Vec3) -> Self {
        let diameter = (CUBED_DIAMETER * body.shape.mass().volume as f32).cbrt();
        let linear_drag = STOKES_RATE * viscosity / (diameter * diameter)
            + WAVE_DAMPING * (fall.length() / span / diameter).sqrt();
        Self { span, fall, twist: Twist { linear: now.velocity, angular: now.spin }, diameter, linear_drag }
    }

    /// For a point where pressure has added `pushed` to the liquid's velocity, which is now `flow`.
    pub fn carry(&self, point: WetPoint, flow: Vec3, pushed: Vec3) -> PointMass {
        let velocity = self.twist.velocity_at(point.lever);
        // A sphere's section over its volume is 3 / (2 × diameter), and the dynamic pressure has a half.
        let form_drag = 0.75 * DRAG_COEFFICIENT * flow.distance(velocity) / self.diameter;
        let drag = self.span * (self.linear_drag + form_drag);
        PointMass {
            point: WetPoint { mass: point.mass * (ADDED_MASS + drag), ..point },
            momentum: point.mass * (pushed + drag * flow + ADDED_MASS * (velocity + pushed + self.fall)),
        }
    }
}

/// A gas, as a body that its grid does not see feels it. Its added mass is too small to count.
pub(crate) struct GasDrag {
    pub density: f32,
    /// In Pa·s.
    pub viscosity: f32,
    /// The mass of the gas that takes the reaction, in kg.
    pub cell_mass: f32,
}

impl GasDrag {
    /// Over `dt`, on a body that the gas passes at `slip`: `(½ ρ C_d A |slip| + 6 π μ r) slip`, taken implicitly.
    pub fn impulse(&self, body: &LinkedBody, slip: Vec3, dt: f32) -> Vec3 {
        // A quarter of the area is the mean cross-section, by Cauchy's formula. Stokes's drag is that of a ball with it.
        let section = 0.25 * body.shape.area() as f32;
        let form = 0.5 * self.density * DRAG_COEFFICIENT * section * slip.length();
        let drag = dt * (form + 6.0 * self.viscosity * (PI * section).sqrt());
        let gas_mobility = if body.link.direction == Coupling::TwoWay { 1.0 / self.cell_mass } else { 0.0 };
        slip * drag / (1.0 + drag * (body.link.strength / body.mass() + gas_mobility))
    }
}
