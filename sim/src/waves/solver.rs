//! One step of open water: it pushes the bodies, and they, the rain and the strokes raise ripples.

use std::collections::hash_map::Entry;
use std::f32::consts::TAU;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3, Vec3Swizzles, Vec4};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::hull::{Hull, Load};
use super::ripples::{Basin, CFL, Kernels, Stride};
use super::wake::{self, Dent};
use super::{OpenWater, Sea, Swell, Transform, WaveFrame, bed};
use crate::Coupling;
use crate::coupling::{Movers, Scale};
use crate::error::{Error, Part, check_cancel};
use crate::forces::{Effect, ForceField};
use crate::geometry::Bounds;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Body, CoupledBody, Motion, Wrench};
use crate::scene::{Drive, Scene};

/// Cells of the ripples, and how far bodies press each down.
type Dents = Vec<(u32, f32)>;

/// The instants in a wave's period at which it is worked out for the bodies, and the longest gap between them, in seconds.
const KNOTS: f32 = 40.0;
const LONGEST_GAP: f32 = 0.05;
/// The cells along each side of the lattice that samples the waves round a body.
const LATTICE: usize = 8;
/// Of water that moves with a body, as a share of what it displaces.
const ADDED_MASS: f32 = 0.5;
/// In one step of the bodies.
const MOST_SUBSTEPS: u32 = 100_000;

/// All lasting state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// The water's force on each body in the last step, and the share of it that was wet.
    loads: Vec<(Wrench, f32)>,
    /// `None` before the first step, so that bodies which start afloat make no splash.
    dents: Option<Vec<(u32, f32)>>,
    last_dt: Option<f32>,
    /// Only in a checkpoint: the heights of now, and then those of a step ago.
    #[serde(with = "crate::bytes")]
    heights: Vec<f32>,
}

struct Pond {
    basin: Basin,
    roofs: Vec<f32>,
    /// In cells a second.
    fastest: f32,
    kernels: Box<dyn Kernels>,
}

pub(crate) struct Solver {
    sea: Sea,
    transform: Box<dyn Transform>,
    /// The swell at the last knots that were asked for.
    knots: Vec<(i64, Swell)>,
    hulls: Vec<Option<Arc<Hull>>>,
    pond: Option<Pond>,
    state: State,
    digest: [u8; 32],
}

/// The waves over a box: their velocity, and their elevation.
struct Surroundings {
    corner: Vec2,
    cell: Vec2,
    samples: Vec<Vec4>,
}

impl Surroundings {
    fn at(&self, place: Vec3) -> Vec4 {
        if self.samples.is_empty() {
            return Vec4::ZERO;
        }
        let local =
            ((place.xz() - self.corner) / self.cell).max(Vec2::ZERO).min(Vec2::splat(LATTICE as f32 - 1e-3));
        let at = local.x as usize + (LATTICE + 1) * local.y as usize;
        let along = local.fract();
        let [near, far] =
            [at, at + LATTICE + 1].map(|at| self.samples[at].lerp(self.samples[at + 1], along.x));
        near.lerp(far, along.y)
    }
}

impl Solver {
    pub fn new(
        water: &OpenWater,
        bodies: &[Body],
        (transform, mut kernels): (Box<dyn Transform>, Box<dyn Kernels>),
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let sea = Sea::new(water.clone())?;
        let mut made = FxHashMap::default();
        let hull = |body: &Body| {
            let takes_part = body.motion != Motion::Static && body.coupling != Coupling::Off;
            if !takes_part {
                return Ok(None);
            }
            let hull = match made.entry(Arc::as_ptr(&body.shape)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Hull::of(&body.shape, cancel)?),
            };
            Ok(Some(Arc::clone(hull)))
        };
        let pond = water.ripples.map(|ripples| {
            let (basin, roofs) = bed::survey(water, &ripples, bodies);
            kernels.load(&basin, [(); 2].map(|()| vec![0.0; roofs.len()]))?;
            Ok(Pond {
                fastest: basin.stiffness.iter().fold(0.0, |most, own| own.max(most)).sqrt(),
                basin,
                roofs,
                kernels,
            })
        });
        let state = State { loads: vec![Default::default(); bodies.len()], ..State::default() };
        Ok(Self {
            sea,
            transform,
            knots: Vec::new(),
            hulls: bodies.iter().map(hull).collect::<Result<_, Error>>()?,
            pond: pond.transpose()?,
            state,
            digest: [0; 32],
        })
    }

    /// In seconds. With no body, only rain and strokes need short steps.
    pub fn longest_step(&self, bodies: &Bodies) -> f32 {
        if self.hulls.iter().any(Option::is_some) { 2.0 * bodies.longest_step() } else { 1.0 / 60.0 }
    }

    pub fn wetness(&self, body: usize) -> f32 {
        self.state.loads[body].1
    }

    /// `force_fields` are the forces on the water.
    pub fn step(
        &mut self,
        (scene, bodies): (&Scene, &mut Bodies),
        (dt, gravity, force_fields): (f32, Vec3, &[ForceField]),
        [before, after]: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let time = bodies.time();
        let density = self.sea.water().density;
        let (loads, dents) = self.immerse((scene, bodies), (dt, -gravity.y), after, report)?;
        let is_pushed = |body: usize| {
            bodies.is_free(body)
                && matches!(scene.bodies[body].coupling, Coupling::TwoWay | Coupling::LiquidMovesBody)
                && loads[body].footing > 0.0
        };
        let coupled_bodies: Vec<CoupledBody> = (0..loads.len())
            .filter(|&body| is_pushed(body))
            .map(|body| CoupledBody { body, is_speck: false })
            .collect();
        let slack = 0.005
            * coupled_bodies
                .iter()
                .flat_map(|own| &self.hulls[own.body])
                .map(|hull| hull.width)
                .fold(f32::MAX, f32::min);
        let mut islands = if coupled_bodies.is_empty() {
            Vec::new()
        } else {
            bodies.islands(&coupled_bodies, dt, gravity, &after.poses, slack)
        };
        for island in &mut islands {
            let mut impulses = Vec::new();
            for member in 0..island.members.len() {
                let body = island.members[member];
                let twist = island.twists[member];
                let load = loads[body];
                let gain = f32::from(is_pushed(body)) * scene.bodies[body].coupling_strength * density;
                // Taking drag and buoyancy implicitly comes to more mass, which keeps the lightest body stable.
                let implicit = dt * load.grip + dt * dt * gravity.length() * load.footing;
                island.add_added_mass(
                    member,
                    gain * (ADDED_MASS * load.displaced.max(0.0) + implicit),
                    &twist,
                );
                impulses.push(load.force.times(gain * dt).wide());
            }
            island.respond(&impulses);
        }
        let wet = |(load, body): (&Load, &Body)| {
            (
                load.force.times(density),
                (load.displaced / body.shape.mass().volume.max(1e-30) as f32).clamp(0.0, 1.0),
            )
        };
        self.state.loads = loads.iter().zip(&scene.bodies).map(wet).collect();
        bodies.step(dt, gravity, [before, after], &islands, cancel)?;
        if !scene.bodies.is_empty() {
            report.lap(Stage::Bodies);
        }
        self.ripple(dents, force_fields, ([time, bodies.time()], dt), cancel)?;
        self.pond.iter().for_each(|_| report.lap(Stage::Ripples));
        Ok(())
    }

    /// Each body's load, and the dents of those that move water.
    fn immerse(
        &mut self,
        (scene, bodies): (&Scene, &Bodies),
        (dt, gravity): (f32, f32),
        after: &Drive,
        report: &mut Report,
    ) -> Result<(Vec<Load>, Dents), Error> {
        if self.hulls.iter().all(Option::is_none) {
            return Ok((vec![Load::default(); self.hulls.len()], Vec::new()));
        }
        let (wavelength, period) = self.sea.scales();
        let water = self.sea.water();
        let gap = (period / KNOTS).min(LONGEST_GAP);
        let knot = (bodies.time() / f64::from(gap)).floor() as i64;
        let along = (bodies.time() / f64::from(gap)).rem_euclid(1.0) as f32;
        self.knots.retain(|(own, _)| (knot..=knot + 1).contains(own));
        for wanted in [knot, knot + 1].into_iter().filter(|_| !water.waves.is_empty()) {
            if self.knots.iter().all(|(own, _)| *own != wanted) {
                self.knots.push((wanted, self.sea.at(wanted as f64 * f64::from(gap), &mut *self.transform)?));
                self.knots.sort_by_key(|(own, _)| *own);
                report.lap(Stage::Waves);
            }
        }
        let knots = &self.knots[..];
        let surroundings = |bounds: Bounds| {
            let corner = bounds.min.xz();
            let cell = (bounds.size().xz() / LATTICE as f32).max(Vec2::splat(1e-9));
            let sample = |at: usize| {
                let [(_, early), (_, late)] = knots else { return None };
                let place =
                    corner + cell * Vec2::new((at % (LATTICE + 1)) as f32, (at / (LATTICE + 1)) as f32);
                let rest = early.origin(place);
                let [from, to] = [early, late].map(|own| own.displacement(rest));
                Some(((to - from) / gap).extend(from.y + along * (late.elevation(place) - from.y)))
            };
            Surroundings { corner, cell, samples: (0..(LATTICE + 1).pow(2)).filter_map(sample).collect() }
        };
        let ripples =
            self.pond.as_mut().map(|pond| Ok((pond.basin.patch, pond.kernels.heights(0)?))).transpose()?;
        let scale = Scale { origin: Vec3::ZERO, spacing: 1.0, mass: 1.0, is_flat: false };
        let movers = Movers::new(scale, bodies, &after.poses, dt).all;
        let frames: Vec<_> = (0..self.hulls.len()).map(|body| bodies.body(body)).collect();
        let immersed = |body: usize| {
            let described = &scene.bodies[body];
            let frame = frames[body];
            let mut load = Load::default();
            let Some(hull) = self.hulls[body].as_deref().filter(|_| frame.is_present) else {
                return (load, None);
            };
            let bounds = described.shape.bounds().moved(frame.pose);
            let waves = surroundings(bounds);
            let under_waves = |corner: Vec3| {
                (
                    frame.pose.apply(corner),
                    water.level + waves.at(frame.pose.apply(corner)).w - frame.pose.apply(corner).y,
                )
            };
            let under_all = |corner: Vec3| {
                let (place, depth) = under_waves(corner);
                (
                    place - frame.centre,
                    depth
                        + ripples.map_or(0.0, |(patch, heights)| patch.sample(place.xz(), |at| heights[at])),
                )
            };
            hull.wet(under_all, |corners, thickness| {
                let middle = frame.centre + corners.iter().map(|own| own.0).sum::<Vec3>() / 3.0;
                let depth = corners.iter().map(|own| own.1).sum::<f32>() / 3.0;
                let current = waves.at(middle).truncate() * (-TAU * depth / wavelength.max(1e-9)).exp();
                load.add(
                    hull,
                    (corners, thickness),
                    movers[body].velocity_at(middle) - current,
                    [gravity.max(0.0), water.drag],
                );
            });
            let mut dent = ripples
                .filter(|_| described.is_obstacle() && load.footing > 0.0)
                .map(|(patch, _)| Dent::new(patch, bounds));
            dent.iter_mut().for_each(|dent| hull.wet(under_waves, |corners, _| dent.add(hull, corners)));
            (load, dent)
        };
        let (loads, dents): (Vec<Load>, Vec<_>) = (0..frames.len()).into_par_iter().map(immersed).unzip();
        report.lap(Stage::Buoyancy);
        Ok((loads, dents.into_iter().flatten().flat_map(Dent::into_cells).collect()))
    }

    fn ripple(
        &mut self,
        mut dents: Vec<(u32, f32)>,
        force_fields: &[ForceField],
        ([from, to], dt): ([f64; 2], f32),
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let water = self.sea.water();
        let (Some(Pond { basin, roofs, fastest, kernels }), Some(ripples)) = (&mut self.pond, &water.ripples)
        else {
            return Ok(());
        };
        let patch = basin.patch;
        let before = self.state.dents.take().unwrap_or_else(|| wake::merged(dents.clone()));
        dents.extend(
            force_fields
                .iter()
                .filter(|stir| stir.effect == Effect::Paddle)
                .flat_map(|stir| wake::of_stroke(patch, stir)),
        );
        let dents = self.state.dents.insert(wake::merged(dents));
        let mut rises: Vec<(u32, f32)> =
            dents.iter().copied().chain(before.into_iter().map(|(at, depth)| (at, -depth))).collect();
        for drop in ripples
            .drops(from, to)
            .filter(|drop| patch.sample(drop.place, |at| roofs[at] - water.level) <= 0.0)
        {
            rises.extend(ripples.splash(&drop));
        }
        rises.retain(|&(at, _)| basin.stiffness[at as usize] > 0.0);
        kernels.raise(&wake::merged(rises))?;

        let substeps = (dt * *fastest / CFL).ceil().max(1.0);
        if substeps > MOST_SUBSTEPS as f32 {
            let why = "the ripples would cross too many cells in a step. Use a larger cell, or a lower speed";
            return Err(Error::Invalid(Part::Liquid, why.into()));
        }
        for _ in 0..substeps as u32 {
            check_cancel(cancel)?;
            let dt = dt / substeps;
            kernels.step(basin, Stride { dt, ratio: dt / self.state.last_dt.replace(dt).unwrap_or(dt) });
        }
        Ok(())
    }

    pub fn end_frame(&mut self, time: f64) -> Result<(), Error> {
        let mut hasher = blake3::Hasher::new();
        if let Some(pond) = &mut self.pond {
            hasher.update(bytemuck::cast_slice(pond.kernels.heights(0)?));
        }
        self.digest = hasher.update(&time.to_le_bytes()).finalize().into();
        Ok(())
    }

    /// Of the time and the ripples, as of the last frame's end or a restore.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// With the water's force on each body.
    pub fn frame(&mut self, time: f64) -> Result<(WaveFrame, Vec<Wrench>), Error> {
        let ripples =
            self.pond.as_mut().map(|pond| Ok((pond.basin.patch, pond.kernels.heights(0)?))).transpose()?;
        Ok((WaveFrame::new(time, ripples), self.state.loads.iter().map(|(force, _)| *force).collect()))
    }

    pub fn save(&mut self) -> Result<State, Error> {
        let mut state = self.state.clone();
        if let Some(pond) = &mut self.pond {
            (0..2).try_for_each(|age| pond.kernels.heights(age).map(|own| state.heights.extend(own)))?;
        }
        Ok(state)
    }

    pub fn restore(&mut self, mut state: State, time: f64) -> Result<(), Error> {
        let count = self.pond.as_ref().map_or(0, |pond| pond.roofs.len());
        let mut now = std::mem::take(&mut state.heights);
        let is_outside = |(at, _): &(u32, f32)| *at as usize >= count;
        if now.len() != 2 * count
            || state.loads.len() != self.hulls.len()
            || state.dents.iter().flatten().any(is_outside)
        {
            return Err(Error::ForeignCheckpoint);
        }
        let before = now.split_off(count);
        self.pond.as_mut().map_or(Ok(()), |pond| pond.kernels.load(&pond.basin, [now, before]))?;
        self.state = state;
        self.end_frame(time)
    }
}
