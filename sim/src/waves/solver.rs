//! One step of open water: it pushes the bodies, and they, the rain and the strokes raise ripples.

use std::collections::hash_map::Entry;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3, Vec4};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::field::HeightField;
use super::hull::{Hull, Load};
use super::immersion::Water;
use super::keyframes::Keyframes;
use super::ripple_field::RippleField;
use super::ripples::{CellHeight, Kernels};
use super::wake::{self, Footprint};
use super::{OpenWater, Sea, Transform, WaveFrame};
use crate::coupling::drift::ADDED_MASS;
use crate::coupling::{LinkedBody, Movers, Scale};
use crate::error::Error;
use crate::forces::Effect;
use crate::frame::Layer;

use crate::report::{Report, Stage};
use crate::rigid::{Bodies, CoupledBody, Island, IslandContacts, Wrench};
use crate::solver::{
    Contacts, FieldRequest, FlowField, Pace, PendingState, Solver, Start, Substep, WetBodies, restored, saved,
};

/// Bodies count as touching within this share of the narrowest wet hull's width.
const CONTACT_MARGIN: f32 = 0.005;
/// A substep may be this many of the bodies' longest steps.
const BODY_STEPS: f32 = 2.0;
/// In seconds. With no body, only rain and strokes need short steps.
const EMPTY_STEP: f32 = 1.0 / 60.0;

/// What the water did to a body in the last step.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Outcome {
    force: Wrench,
    /// The share of its volume that was under water.
    immersed_share: f32,
}

/// All lasting state.
#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    outcomes: Vec<Outcome>,
    /// The water that was displaced in the last step. It is `None` before the first, so that bodies which start afloat
    /// make no splash.
    displaced: Option<Vec<CellHeight>>,
    last_dt: Option<f32>,
    /// Only in a checkpoint: the heights of now, and then those of a step ago.
    #[serde(with = "crate::bytes")]
    heights: Vec<f32>,
}

struct SeaSolver {
    sea: Sea,
    transform: Box<dyn Transform>,
    keyframes: Keyframes,
    hulls: Vec<Option<Arc<Hull>>>,
    ripples: Option<RippleField>,
    state: State,
    prepared: Option<Prepared>,
    digest: [u8; 32],
}

/// What one part of a substep hands on to the next.
struct Prepared {
    /// When the substep starts.
    time: f64,
    loads: Vec<Load>,
    /// The water that the bodies displace.
    displaced: Vec<CellHeight>,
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
        kernels: Box<dyn Kernels>,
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
        let ripples = water.ripples.map(|settings| RippleField::new(water, settings, bodies, kernels));
        let state = State { outcomes: vec![Default::default(); bodies.len()], ..State::default() };
        Ok(Self {
            sea,
            transform,
            keyframes: Keyframes::default(),
            hulls: bodies.iter().map(hull).collect::<Result<_, Error>>()?,
            ripples: ripples.transpose()?,
            state,
            prepared: None,
            digest: [0; 32],
        })
    }

    /// Finds each body's load, and the water that the bodies displace.
    fn immerse(&mut self, step: &Substep, report: &mut Report) -> Result<Prepared, Error> {
        let Substep { dt, bodies, after, linked, .. } = *step;
        let time = bodies.time();
        if self.hulls.iter().all(Option::is_none) {
            return Ok(Prepared {
                time,
                loads: vec![Load::default(); self.hulls.len()],
                displaced: Vec::new(),
            });
        }
        self.keyframes.seek(&self.sea, &mut *self.transform, time, report)?;
        let ripples = self.ripples.as_mut().map(RippleField::heights).transpose()?;
        let water = Water { sea: &self.sea, keyframes: &self.keyframes, ripples, gravity: -step.gravity.y };
        let scale = Scale { origin: Vec3::ZERO, spacing: 1.0, mass: 1.0, is_flat: false };
        let movers = Movers::new(scale, bodies, &after.poses, dt).all;
        let frames: Vec<_> = (0..self.hulls.len()).map(|body| bodies.body(body)).collect();
        let immerse = |body: usize| match &self.hulls[body] {
            Some(hull) if frames[body].is_present => {
                water.immerse(hull, &linked[body], &frames[body], &movers[body])
            }
            _ => (Load::default(), None),
        };
        let (loads, footprints): (Vec<Load>, Vec<_>) = (0..frames.len()).into_par_iter().map(immerse).unzip();
        report.lap(Stage::Buoyancy);
        let displaced = footprints.into_iter().flatten().flat_map(Footprint::into_cells).collect();
        Ok(Prepared { time, loads, displaced })
    }

    /// Raises the ripples by the change in the water that is displaced, and steps them.
    fn step_ripples(&mut self, step: &Substep, prepared: Prepared) -> Result<(), Error> {
        let Some(ripples) = &mut self.ripples else { return Ok(()) };
        let Prepared { time, mut displaced, .. } = prepared;
        let before = self.state.displaced.take().unwrap_or_else(|| wake::merged(displaced.clone()));
        for stroke in step.force_fields.iter().filter(|field| field.effect == Effect::Paddle) {
            displaced.extend(wake::of_stroke(ripples.basin.patch, stroke));
        }
        let mut rises = self.state.displaced.insert(wake::merged(displaced)).clone();
        rises.extend(before.into_iter().map(|entry| CellHeight { height: -entry.height, ..entry }));
        ripples.disturb(rises, time, step.bodies.time())?;
        ripples.advance(step.dt, &mut self.state.last_dt, step.cancel)
    }

    fn update_digest(&mut self, time: f64) -> Result<(), Error> {
        let mut hasher = blake3::Hasher::new();
        if let Some(ripples) = &mut self.ripples {
            hasher.update(bytemuck::cast_slice(ripples.kernels.heights(0)?));
        }
        self.digest = hasher.update(&time.to_le_bytes()).finalize().into();
        Ok(())
    }
}

fn is_pushed(step: &Substep, body: usize, loads: &[Load]) -> bool {
    step.bodies.is_free(body) && step.linked[body].link.moves_body() && loads[body].waterplane_area > 0.0
}

impl Solver for SeaSolver {
    fn substep_rate(&mut self, pace: Pace, _report: &mut Report) -> Result<f64, Error> {
        let has_hulls = self.hulls.iter().any(Option::is_some);
        Ok(f64::from(if has_hulls { BODY_STEPS * pace.bodies.longest_step() } else { EMPTY_STEP }).recip())
    }

    fn immersed_share(&self, body: usize, _linked: &LinkedBody, _gravity: Vec3) -> f32 {
        self.state.outcomes[body].immersed_share
    }

    fn field(
        &mut self,
        request: &FieldRequest,
        bodies: &Bodies,
    ) -> Result<Option<Box<dyn FlowField>>, Error> {
        self.keyframes.seek(&self.sea, &mut *self.transform, bodies.time(), &mut Report::default())?;
        let level = self.sea.water().level;
        let ripples = self.ripples.as_mut().map(RippleField::heights).transpose()?;

        let surface = |place: Vec2| {
            let ripple = ripples.map_or(0.0, |ripples| ripples.at(place));
            self.keyframes.surface(place).unwrap_or_default() + (level + ripple) * Vec4::W
        };
        Ok(Some(Box::new(HeightField::new(request, surface))))
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let prepared = self.immerse(step, report)?;
        let loads = &prepared.loads;
        let pushed = || (0..loads.len()).filter(|&body| is_pushed(step, body, loads));
        let narrowest =
            pushed().flat_map(|body| &self.hulls[body]).map(|hull| hull.width).fold(f32::MAX, f32::min);
        let bodies = pushed().map(|body| CoupledBody { body, contacts: IslandContacts::All }).collect();
        self.prepared = Some(prepared);
        Ok(WetBodies {
            bodies,
            contacts: Contacts::InIslands(CONTACT_MARGIN * narrowest),
            ..WetBodies::default()
        })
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
                let implicit = dt * load.damping + dt * dt * step.gravity.length() * load.waterplane_area;
                island.add_added_mass(
                    member,
                    gain(body) * (ADDED_MASS * load.displaced.max(0.0) + implicit),
                    &twist,
                );
            }
            island.respond_to(|body| loads[body].force.times(gain(body) * dt));
        }
        let outcome = |(load, body): (&Load, &LinkedBody)| {
            let share = load.displaced / body.shape.mass().volume.max(1e-30) as f32;
            Outcome { force: load.force.times(density), immersed_share: share.clamp(0.0, 1.0) }
        };
        self.state.outcomes = loads.iter().zip(step.linked).map(outcome).collect();
        Ok(())
    }

    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error> {
        let prepared = self.prepared.take().expect("the substep was prepared");
        self.step_ripples(step, prepared)?;
        if self.ripples.is_some() {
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
        self.state.outcomes[body].force
    }

    fn publish(&mut self, bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        let ripples = self.ripples.as_mut().map(RippleField::heights).transpose()?;
        Ok(vec![Layer::typed(Arc::new(WaveFrame::new(bodies.time(), ripples)))])
    }

    /// Hashes the time and the ripples, as of the last frame's end or a restore.
    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(&self.digest);
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        let mut state = self.state.clone();
        if let Some(ripples) = &mut self.ripples {
            for age in 0..2 {
                state.heights.extend(ripples.kernels.heights(age)?);
            }
        }
        Ok(saved(state))
    }

    fn restore(&mut self, saved: &[u8], bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        let mut state: State = restored(saved)?;
        let count = self.ripples.as_ref().map_or(0, |ripples| ripples.basin.patch.count());
        let mut now = std::mem::take(&mut state.heights);
        let is_outside = |entry: &CellHeight| entry.cell as usize >= count;
        if now.len() != 2 * count
            || state.outcomes.len() != self.hulls.len()
            || state.displaced.iter().flatten().any(is_outside)
        {
            return Err(Error::ForeignCheckpoint);
        }
        let before = now.split_off(count);
        if let Some(ripples) = &mut self.ripples {
            ripples.kernels.load(&ripples.basin, [now, before])?;
        }
        self.state = state;
        self.update_digest(bodies.time())
    }
}
