//! One step of open water: it pushes the bodies, and they, the rain and the strokes raise ripples.

use std::collections::hash_map::Entry;
use std::f32::consts::TAU;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3, Vec3Swizzles, Vec4};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::field::HeightField;
use super::hull::{Hull, Load};
use super::ripples::{Basin, CFL, Kernels, VerletStep};
use super::wake::{self, Dent};
use super::{OpenWater, Sea, Swell, Transform, WaveFrame, bed};
use crate::coupling::drift::ADDED_MASS;
use crate::coupling::{LinkedBody, Movers, Scale};
use crate::error::{Error, Part, check_cancel};
use crate::forces::{Effect, ForceField};
use crate::frame::Layer;
use crate::geometry::Bounds;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, CoupledBody, Island, Wrench};
use crate::solver::{
    Contacts, FieldRequest, FlowField, Pace, PendingState, Solver, Start, Substep, WetBodies, restored, saved,
};

/// Cells of the ripples, and how far bodies press each down.
type Dents = Vec<(u32, f32)>;

/// The instants in a wave's period at which it is worked out for the bodies, and the longest gap between them, in seconds.
const KNOTS: f32 = 40.0;
const LONGEST_GAP: f32 = 0.05;
/// The cells along each side of the lattice that samples the waves round a body.
const LATTICE: usize = 8;
/// Bodies count as touching within this share of the narrowest wet hull's width.
const TOUCHING: f32 = 0.005;
/// In seconds. With no body, only rain and strokes need short steps.
const EMPTY_STEP: f32 = 1.0 / 60.0;
/// In one step of the bodies.
const MOST_SUBSTEPS: u32 = 100_000;

/// All lasting state.
#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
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

struct SeaSolver {
    sea: Sea,
    transform: Box<dyn Transform>,
    /// The swell at the last knots that were asked for.
    knots: Vec<(i64, Swell)>,
    hulls: Vec<Option<Arc<Hull>>>,
    pond: Option<Pond>,
    state: State,
    prepared: Option<Prepared>,
    digest: [u8; 32],
}

/// What one part of a substep hands on to the next.
struct Prepared {
    /// At its start.
    time: f64,
    loads: Vec<Load>,
    dents: Dents,
}

/// Where an instant lies between two knots that are `gap` seconds apart.
#[derive(Clone, Copy)]
struct KnotTiming {
    gap: f32,
    along: f32,
}

impl KnotTiming {
    /// The swell's velocity and elevation at a place, unless there are no waves.
    fn surface(self, knots: &[(i64, Swell)], place: Vec2) -> Option<Vec4> {
        let [(_, early), (_, late)] = knots else { return None };
        let rest = early.origin(place);
        let [from, to] = [early, late].map(|swell| swell.displacement(rest));
        Some(((to - from) / self.gap).extend(from.y + self.along * (late.elevation(place) - from.y)))
    }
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

impl OpenWater {
    /// Its solver at time 0, with its Fourier transforms and its ripples wherever those two do them.
    pub fn start_with(
        &self,
        transform: Box<dyn Transform>,
        ripples: Box<dyn Kernels>,
        start: &Start,
    ) -> Result<Box<dyn Solver>, Error> {
        Ok(Box::new(SeaSolver::new(self, transform, ripples, start)?))
    }
}

impl SeaSolver {
    fn new(
        water: &OpenWater,
        transform: Box<dyn Transform>,
        mut kernels: Box<dyn Kernels>,
        start: &Start,
    ) -> Result<Self, Error> {
        let Start { linked: bodies, cancel, .. } = *start;
        let sea = Sea::new(water.clone())?;
        let mut made = FxHashMap::default();
        let hull = |body: &LinkedBody| {
            if !OpenWater::is_felt_by(body) {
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
            prepared: None,
            digest: [0; 32],
        })
    }

    /// Works out the swell at the two knots around `time`, unless it is known.
    fn update_knots(&mut self, time: f64, report: &mut Report) -> Result<KnotTiming, Error> {
        let (_, period) = self.sea.scales();
        let gap = (period / KNOTS).min(LONGEST_GAP);
        let knot = (time / f64::from(gap)).floor() as i64;
        self.knots.retain(|(known, _)| (knot..=knot + 1).contains(known));
        for wanted in [knot, knot + 1].into_iter().filter(|_| !self.sea.water().waves.is_empty()) {
            if self.knots.iter().all(|(known, _)| *known != wanted) {
                self.knots.push((wanted, self.sea.at(wanted as f64 * f64::from(gap), &mut *self.transform)?));
                self.knots.sort_by_key(|(known, _)| *known);
                report.lap_on(Stage::Waves, self.transform.is_on_gpu());
            }
        }
        Ok(KnotTiming { gap, along: (time / f64::from(gap)).rem_euclid(1.0) as f32 })
    }

    /// Each body's load, and the dents of those that move water.
    fn immerse(&mut self, step: &Substep, report: &mut Report) -> Result<(Vec<Load>, Dents), Error> {
        let Substep { dt, bodies, after, .. } = *step;
        let gravity = -step.gravity.y;
        if self.hulls.iter().all(Option::is_none) {
            return Ok((vec![Load::default(); self.hulls.len()], Vec::new()));
        }
        let timing = self.update_knots(bodies.time(), report)?;
        let (wavelength, _) = self.sea.scales();
        let water = self.sea.water();
        let knots = &self.knots[..];
        let surroundings = |bounds: Bounds| {
            let corner = bounds.min.xz();
            let cell = (bounds.size().xz() / LATTICE as f32).max(Vec2::splat(1e-9));
            let sample = |at: usize| {
                let place =
                    corner + cell * Vec2::new((at % (LATTICE + 1)) as f32, (at / (LATTICE + 1)) as f32);
                timing.surface(knots, place)
            };
            Surroundings { corner, cell, samples: (0..(LATTICE + 1).pow(2)).filter_map(sample).collect() }
        };
        let ripples =
            self.pond.as_mut().map(|pond| Ok((pond.basin.patch, pond.kernels.heights(0)?))).transpose()?;
        let scale = Scale { origin: Vec3::ZERO, spacing: 1.0, mass: 1.0, is_flat: false };
        let movers = Movers::new(scale, bodies, &after.poses, dt).all;
        let frames: Vec<_> = (0..self.hulls.len()).map(|body| bodies.body(body)).collect();
        let immersed = |body: usize| {
            let described = &step.linked[body];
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
                .filter(|_| described.link.is_obstacle() && load.footing > 0.0)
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
        [from, to]: [f64; 2],
        dt: f32,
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
            return Err(Error::Invalid(Part::Fluid, why.into()));
        }
        for _ in 0..substeps as u32 {
            check_cancel(cancel)?;
            let dt = dt / substeps;
            kernels.step(basin, VerletStep { dt, ratio: dt / self.state.last_dt.replace(dt).unwrap_or(dt) });
        }
        Ok(())
    }

    fn update_digest(&mut self, time: f64) -> Result<(), Error> {
        let mut hasher = blake3::Hasher::new();
        if let Some(pond) = &mut self.pond {
            hasher.update(bytemuck::cast_slice(pond.kernels.heights(0)?));
        }
        self.digest = hasher.update(&time.to_le_bytes()).finalize().into();
        Ok(())
    }
}

fn is_pushed(step: &Substep, body: usize, loads: &[Load]) -> bool {
    step.bodies.is_free(body) && step.linked[body].link.moves_body() && loads[body].footing > 0.0
}

impl Solver for SeaSolver {
    fn substep_rate(&mut self, pace: Pace, _report: &mut Report) -> Result<f64, Error> {
        let has_hulls = self.hulls.iter().any(Option::is_some);
        Ok(f64::from(if has_hulls { 2.0 * pace.bodies.longest_step() } else { EMPTY_STEP }).recip())
    }

    fn immersed_share(&self, body: usize, _linked: &LinkedBody, _gravity: Vec3) -> f32 {
        self.state.loads[body].1
    }

    fn field(
        &mut self,
        request: &FieldRequest,
        bodies: &Bodies,
    ) -> Result<Option<Box<dyn FlowField>>, Error> {
        let timing = self.update_knots(bodies.time(), &mut Report::default())?;
        let level = self.sea.water().level;
        let ripples =
            self.pond.as_mut().map(|pond| Ok((pond.basin.patch, pond.kernels.heights(0)?))).transpose()?;
        let knots = &self.knots[..];
        let surface = |place: Vec2| {
            let ripple = ripples.map_or(0.0, |(patch, heights)| patch.sample(place, |at| heights[at]));
            timing.surface(knots, place).unwrap_or_default() + (level + ripple) * Vec4::W
        };
        Ok(Some(Box::new(HeightField::new(request, surface))))
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let (loads, dents) = self.immerse(step, report)?;
        let pushed = || (0..loads.len()).filter(|&body| is_pushed(step, body, &loads));
        let narrowest =
            pushed().flat_map(|body| &self.hulls[body]).map(|hull| hull.width).fold(f32::MAX, f32::min);
        let bodies = pushed().map(|body| CoupledBody { body, is_subgrid: false }).collect();
        self.prepared = Some(Prepared { time: step.bodies.time(), loads, dents });
        Ok(WetBodies { bodies, contacts: Contacts::InIslands(TOUCHING * narrowest), ..WetBodies::default() })
    }

    fn solve(
        &mut self,
        step: &Substep,
        islands: &mut Vec<Island>,
        _report: &mut Report,
    ) -> Result<(), Error> {
        let Prepared { loads, .. } = self.prepared.as_ref().expect("the substep was prepared");
        let dt = step.dt;
        let density = self.sea.water().density;
        let gain = |body: usize| {
            if is_pushed(step, body, loads) { step.linked[body].link.strength * density } else { 0.0 }
        };
        for island in islands {
            for member in 0..island.members.len() {
                let body = island.members[member];
                let twist = island.twists[member];
                let load = loads[body];
                // Taking drag and buoyancy implicitly comes to more mass, which keeps the lightest body stable.
                let implicit = dt * load.grip + dt * dt * step.gravity.length() * load.footing;
                island.add_added_mass(
                    member,
                    gain(body) * (ADDED_MASS * load.displaced.max(0.0) + implicit),
                    &twist,
                );
            }
            island.respond_to(|body| loads[body].force.times(gain(body) * dt));
        }
        let wet = |(load, body): (&Load, &LinkedBody)| {
            let share = load.displaced / body.shape.mass().volume.max(1e-30) as f32;
            (load.force.times(density), share.clamp(0.0, 1.0))
        };
        self.state.loads = loads.iter().zip(step.linked).map(wet).collect();
        Ok(())
    }

    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error> {
        let Prepared { time, dents, .. } = self.prepared.take().expect("the substep was prepared");
        self.ripple(dents, step.force_fields, [time, step.bodies.time()], step.dt, step.cancel)?;
        if self.pond.is_some() {
            report.lap_on(Stage::Ripples, self.transform.is_on_gpu());
        }
        Ok(())
    }

    fn end_frame(
        &mut self,
        bodies: &Bodies,
        _report: &mut Report,
        _cancel: &AtomicBool,
    ) -> Result<(), Error> {
        self.update_digest(bodies.time())
    }

    fn reset_clock(&mut self) -> Result<(), Error> {
        self.update_digest(0.0)
    }

    fn load_on(&self, body: usize) -> Wrench {
        self.state.loads[body].0
    }

    fn publish(&mut self, bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        let ripples =
            self.pond.as_mut().map(|pond| Ok((pond.basin.patch, pond.kernels.heights(0)?))).transpose()?;
        Ok(vec![Layer::typed(Arc::new(WaveFrame::new(bodies.time(), ripples)))])
    }

    /// Of the time and the ripples, as of the last frame's end or a restore.
    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(&self.digest);
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        let mut state = self.state.clone();
        if let Some(pond) = &mut self.pond {
            (0..2).try_for_each(|age| pond.kernels.heights(age).map(|own| state.heights.extend(own)))?;
        }
        Ok(saved(state))
    }

    fn restore(&mut self, saved: &[u8], bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        let mut state: State = restored(saved)?;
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
        self.update_digest(bodies.time())
    }
}
