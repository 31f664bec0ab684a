//! Forces besides gravity, on liquid and on bodies.

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{Mat3, Vec3, Vec3Swizzles};

use crate::constants::AIR_DENSITY;
use crate::error::Error;
use crate::geometry::{Pose, Shape, Solid};
use crate::parent::Child;
use crate::rigid::{Bodies, Body, Twist};

/// A rotation, so that one octave of turbulence does not line up with the next.
const SKEW: Mat3 = Mat3::from_cols_array(&[0.0, 0.8, 0.6, -0.8, 0.36, -0.48, -0.6, -0.48, 0.64]);
/// In turns a period: how fast turbulence's three phases advance. Their ratios are far from simple fractions,
/// so the pattern is slow to repeat.
const PHASE_RATES: [f64; 3] = [1.0, -0.618, 0.786];
/// How far each seed moves turbulence on in time. It is not whole, so that all three phases differ.
const PERIODS_PER_SEED: f64 = 17.37;
/// In metres: the softness of a hard mask, which keeps its gain finite.
const LEAST_SOFTNESS: f32 = 1e-6;
/// A mask's distance field is made for cells of which this many span its longest side. A force needs no
/// detail.
const MASK_CELLS: f32 = 24.0;

/// What a force does with its [`ForceState`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Air that moves at `vector` drags what it can reach, `strength` times as hard as real air.
    Wind,
    /// An acceleration about the axis `vector` through `centre`, which peaks at `strength` at `radius` from
    /// it.
    Vortex,
    /// Eddies `radius` across, with accelerations of about `strength`, that change over `period` seconds.
    Turbulence { period: f32, seed: u32 },
    /// Takes the share `strength` of a velocity in each second.
    Drag,
    /// An acceleration toward `centre`, which peaks at `strength` at `radius` from it.
    Attractor,
    /// While `centre` moves, it draws what is within about `radius` to its own velocity, at the rate
    /// `strength`.
    Paddle,
}

/// Where a force acts.
#[derive(Clone)]
pub struct Mask {
    pub shape: Arc<Shape>,
    /// The metres across its surface over which the force fades.
    pub softness: f32,
    /// Whether the force acts outside it instead.
    pub is_inverted: bool,
}

impl Mask {
    pub fn new(shape: Arc<Shape>, softness: f32, is_inverted: bool) -> Self {
        Self { shape, softness, is_inverted }
    }
}

#[derive(Clone)]
pub struct Force {
    pub effect: Effect,
    pub start: ForceState,
    pub mask: Option<Mask>,
    pub moves_fluids: bool,
    pub moves_bodies: bool,
}

impl Force {
    pub fn new(effect: Effect, start: ForceState) -> Self {
        Self { effect, start, mask: None, moves_fluids: true, moves_bodies: true }
    }
}

/// A force at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ForceState {
    pub strength: f32,
    pub centre: Vec3,
    pub vector: Vec3,
    pub radius: f32,
    pub mask_pose: Pose,
}

impl ForceState {
    pub(crate) fn lerp(&self, other: &Self, along: f32) -> Self {
        Self {
            strength: self.strength + (other.strength - self.strength) * along,
            centre: self.centre.lerp(other.centre, along),
            vector: self.vector.lerp(other.vector, along),
            radius: self.radius + (other.radius - self.radius) * along,
            mask_pose: self.mask_pose.lerp(other.mask_pose, along),
        }
    }
}

/// A force during one step. Turbulence has its phases in `state.vector`.
#[derive(Clone)]
pub struct ForceField {
    pub effect: Effect,
    pub state: ForceState,
    /// With the share of the force that is gained for each metre into it.
    pub mask: Option<(Solid, f32)>,
}

impl ForceField {
    /// `solid` is the shape of the force's mask, at the origin.
    fn new(force: &Force, solid: Option<&Solid>, mut state: ForceState, time: f64) -> Self {
        let gain =
            |mask: &Mask| if mask.is_inverted { -1.0 } else { 1.0 } / mask.softness.max(LEAST_SOFTNESS);
        let mask = solid.map(|solid| solid.at(state.mask_pose)).zip(force.mask.as_ref().map(gain));
        if let Effect::Turbulence { period, seed } = force.effect {
            let turns = time / f64::from(period) + PERIODS_PER_SEED * f64::from(seed);
            state.vector = PHASE_RATES.map(|rate| TAU * (rate * turns).fract() as f32).into();
        }
        Self { effect: force.effect, state, mask }
    }

    pub fn is_wind(&self) -> bool {
        self.effect == Effect::Wind
    }

    /// The size of its smallest feature, in metres.
    pub(crate) fn finest(&self) -> f32 {
        let of_effect = match self.effect {
            Effect::Wind | Effect::Drag => f32::INFINITY,
            Effect::Turbulence { .. } => self.state.radius / 2.0,
            _ => 2.0 * self.state.radius,
        };
        self.mask.as_ref().map_or(of_effect, |(_, gain)| of_effect.min(gain.abs().recip()))
    }
}

/// All forces together at one point.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pull {
    acceleration: Vec3,
    drag: f32,
    /// The sum of the winds' strengths, and that of their velocities times their strengths.
    wind_strength: f32,
    weighted_wind: Vec3,
    /// Likewise of the paddles.
    paddle_rate: f32,
    weighted_paddle: Vec3,
}

impl Pull {
    pub fn at(force_fields: &[ForceField], point: Vec3) -> Self {
        let mut pull = Self::default();
        for ForceField { effect, state: ForceState { strength, centre, vector, radius, .. }, mask } in
            force_fields
        {
            let share = mask
                .as_ref()
                .map_or(1.0, |(solid, gain)| (0.5 - gain * solid.distance(point)).clamp(0.0, 1.0));
            let strength = strength * share;
            let offset = (point - centre) / radius.max(1e-9);
            let peaked = |way: Vec3| strength * 2.0 * way / (1.0 + way.length_squared());
            match effect {
                Effect::Wind => {
                    pull.wind_strength += strength;
                    pull.weighted_wind += strength * vector;
                }
                Effect::Vortex => pull.acceleration += peaked(vector.normalize_or_zero().cross(offset)),
                Effect::Turbulence { .. } => pull.acceleration += strength * eddies(offset, *vector),
                Effect::Drag => pull.drag += strength,
                Effect::Attractor => pull.acceleration -= peaked(offset),
                Effect::Paddle => {
                    let rate = strength * (1.0 - 0.5 * offset.length_squared()).max(0.0).powi(3);
                    pull.paddle_rate += rate;
                    pull.weighted_paddle += rate * vector;
                }
            }
        }
        pull
    }

    /// A velocity after `span` seconds. `windage` is the area that the air acts on, for each kilogram.
    ///
    /// Wind and paddles are implicit, and plain drag is exact:
    /// `v' = exp(-Δt d) (v* + b w + Δt r p) / (1 + b + Δt r)`, with `v* = v + Δt a` and
    /// `b = ½ Δt ρ s A |w - v*|`. Here `a` is the acceleration, `d` the rate of drag, `w` and `s` the wind's
    /// velocity and strength, `p` and `r` the paddles' velocity and rate, `ρ` the air's density and `A` the
    /// windage.
    pub fn apply(&self, velocity: Vec3, windage: f32, span: f32) -> Vec3 {
        let kicked = velocity + span * self.acceleration;
        let wind = self.weighted_wind / self.wind_strength.max(1e-9);
        let wind_drag = span * 0.5 * AIR_DENSITY * self.wind_strength * windage * wind.distance(kicked);
        (kicked + wind_drag * wind + span * self.weighted_paddle)
            / (1.0 + wind_drag + span * self.paddle_rate)
            * (-span * self.drag).exp()
    }
}

/// Three octaves of Arnold-Beltrami-Childress flow, which has no divergence and so is not undone by the
/// pressure.
fn eddies(point: Vec3, phases: Vec3) -> Vec3 {
    let mut sum = Vec3::ZERO;
    let mut turn = SKEW;
    let mut scale = 0.5 * TAU;
    for amplitude in [0.45, 0.3, 0.2] {
        let at = turn * point * scale + phases;
        sum += amplitude * (turn.transpose() * (at.zxy().map(f32::sin) + at.yzx().map(f32::cos)));
        turn = SKEW * turn;
        scale *= 1.9;
    }
    sum
}

/// A body's mean cross-section over its mass. By Cauchy's formula, that section is a quarter of its area.
fn windage(body: &Body, mass: f32) -> f32 {
    0.25 * body.shape.area() as f32 / mass
}

/// A scene's forces, ready to act.
pub(crate) struct Forces {
    all: Vec<(Force, Option<Solid>)>,
    /// By body, in m²/kg.
    windages: Vec<f32>,
    /// By force: the body that carries it.
    parents: Vec<Option<usize>>,
}

impl Forces {
    pub fn new(
        forces: &[Force],
        bodies: &[Body],
        parents: &BTreeMap<Child, usize>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let ready = |force: &Force| {
            let solid =
                |mask: &Mask| mask.shape.solid(mask.shape.bounds().size().max_element() / MASK_CELLS, cancel);
            Ok((force.clone(), force.mask.as_ref().map(solid).transpose()?))
        };
        let has_wind = forces.iter().any(|force| force.effect == Effect::Wind && force.moves_bodies);
        let windage_of = |body: &Body| if has_wind { windage(body, body.mass()) } else { 0.0 };
        Ok(Self {
            all: forces.iter().map(ready).collect::<Result<_, Error>>()?,
            windages: bodies.iter().map(windage_of).collect(),
            parents: (0..forces.len()).map(|force| parents.get(&Child::Force(force)).copied()).collect(),
        })
    }

    /// Notes that the body at `index` now has this `mass`.
    pub fn set_mass(&mut self, index: usize, body: &Body, mass: f32) {
        self.windages[index] = windage(body, mass);
    }

    /// Gives each paddle, as its vector, the velocity that takes it to its next state in `dt`. One with no
    /// strength at the `first` instant of a frame has none throughout, so that it can jump.
    pub fn swing_paddles(
        &self,
        states: &mut [ForceState],
        first: &[ForceState],
        next: &[ForceState],
        dt: f32,
    ) {
        for ((((force, _), state), next), first) in self.all.iter().zip(states).zip(next).zip(first) {
            if force.effect == Effect::Paddle {
                state.vector = (next.centre - state.centre) / dt;
                state.centre = next.centre.midpoint(state.centre);
                let is_acting = state.vector != Vec3::ZERO && first.strength > 0.0;
                if !is_acting {
                    state.strength *= 0.0;
                }
            }
        }
    }

    /// Those that `count`, in their `states` at `time`.
    pub fn force_fields(
        &self,
        states: &[ForceState],
        time: f64,
        counts: fn(&Force) -> bool,
    ) -> Vec<ForceField> {
        self.fields_where(states, time, |_, force| counts(force))
    }

    fn fields_where(
        &self,
        states: &[ForceState],
        time: f64,
        counts: impl Fn(usize, &Force) -> bool,
    ) -> Vec<ForceField> {
        let mut fields = Vec::new();
        for (index, ((force, solid), &state)) in self.all.iter().zip(states).enumerate() {
            if counts(index, force) && (force.effect != Effect::Paddle || state.strength > 0.0) {
                fields.push(ForceField::new(force, solid.as_ref(), state, time));
            }
        }
        fields
    }

    /// Acts on the free bodies, each at its centre. `dry_share` says how much of one the wind reaches. A body
    /// does not feel the forces that it carries, or it would push itself along.
    pub fn push(
        &self,
        bodies: &mut Bodies,
        states: &[ForceState],
        span: f32,
        dry_share: impl Fn(usize) -> f32,
    ) {
        let time = bodies.time();
        let on_all = self.force_fields(states, time, |force| force.moves_bodies);
        if on_all.is_empty() {
            return;
        }
        bodies.kick(|index, body| {
            let pull = if self.parents.contains(&Some(index)) {
                let is_felt =
                    |place: usize, force: &Force| force.moves_bodies && self.parents[place] != Some(index);
                Pull::at(&self.fields_where(states, time, is_felt), body.centre)
            } else {
                Pull::at(&on_all, body.centre)
            };
            let linear = pull.apply(body.velocity, self.windages[index] * dry_share(index), span);
            Twist { linear, angular: body.spin * (-span * pull.drag).exp() }
        });
    }
}
