//! How the liquid and the bodies agree on a step's velocities, by each body's method.

mod drifting;
mod iterated;
mod monolithic;
mod party;

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3, vec3};
use serde::{Deserialize, Serialize};

use super::{Coupling, CouplingMethod, Immersion, Obstacle};
use crate::error::Error;
use crate::geometry::Pose;
use crate::liquid::backend::{MobilityBlock, SolveResult, Step, Wetting};
use crate::liquid::{Solver, inflow::Stream};
use crate::report::Report;
use crate::rigid::{Bodies, Body, CoupledBody, Island, Motion, Six, Wrench};
pub(crate) use drifting::Drift;
use party::{CoupledIsland, Place};

/// In cells: how far from the middle of a thin wall its wetness is read, and how near bodies count as touching.
const GAUGE_DISTANCE: f32 = 1.25;
const TOUCHING: f32 = 0.3;
/// The share of the liquid that it displaces that a partitioned body is made heavier by: a sphere's added mass.
const VIRTUAL_MASS: f32 = 0.5;

/// What a body remembers of the last step.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Memory {
    /// The grid's impulse for each second, in its units.
    push: Wrench,
    acceleration: Wrench,
    /// What its velocity gains from the middle of the step, where it belongs, to the end.
    lead: Vec3,
    /// In newtons.
    force: Wrench,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Exchange(Vec<Memory>);

/// All that the two sides bring to a step.
pub(crate) struct CouplingContext<'a> {
    pub liquid: &'a mut Solver,
    pub obstacles: &'a mut [Obstacle],
    pub step: Step,
    pub report: &'a mut Report,
    pub cancel: &'a AtomicBool,
}

impl CouplingContext<'_> {
    /// The liquid's answer to the obstacles as they move now, to this `share` of its usual tolerance.
    fn ask(&mut self, blocks: &[MobilityBlock], share: f32) -> Result<SolveResult, Error> {
        let tolerance = (share * self.liquid.settings().tolerance).max(1e-6);
        self.liquid.backend.solve(self.obstacles, blocks, tolerance, self.report, self.cancel)
    }

    /// In cells a second: the two sides agree once their surfaces' speeds differ by less than this.
    fn slack(&self) -> f64 {
        let Step { dt, gravity, .. } = self.step;
        let typical =
            (gravity.length() * dt).max(0.05 * self.liquid.backend.statistics().top_speed).max(1e-3 / dt);
        f64::from(10.0 * self.liquid.settings().tolerance * typical)
    }
}

/// A point of a body where the liquid's wetness is read.
struct Gauge {
    body: usize,
    /// From the body's centre to what it stands for, in metres, and the mass of the liquid that would fill that.
    lever: Vec3,
    mass: f32,
    /// In cells.
    point: Vec3,
    /// Whether it is on the inside of a vessel's wall. That counts only as far as the outside is wet too, so that the
    /// liquid in a cup weighs no more than it does.
    is_inner: bool,
}

impl Exchange {
    pub fn new(bodies: usize) -> Self {
        Self(vec![Memory::default(); bodies])
    }

    pub fn bodies(&self) -> usize {
        self.0.len()
    }

    /// The liquid's force and torque on a body in the last step.
    pub fn force_on(&self, body: usize) -> Wrench {
        self.0[body].force
    }

    /// To add to a body's velocity in a frame.
    pub fn lead_of(&self, body: usize) -> Vec3 {
        self.0[body].lead
    }

    /// Solves the liquid, and returns the bodies whose velocities that settles. Held bodies go to their `targets`.
    pub fn run(
        &mut self,
        mut meeting: CouplingContext,
        (immersion, described, bodies): (&Immersion, &[Body], &Bodies),
        targets: &[Pose],
        streams: &[Stream],
    ) -> Result<Vec<Island>, Error> {
        let step = meeting.step;
        let cell = immersion.domain.cell();
        let mut gauges = padding((immersion, described, bodies), meeting.obstacles);
        let gravity = step.gravity * cell;
        let padded = gauges.len();
        gauges.extend(drifting::gauges(immersion, described, bodies, meeting.liquid.settings().density));
        let points: Vec<Vec3> = gauges.iter().map(|gauge| gauge.point).collect();
        let CouplingContext { liquid, obstacles, report, cancel, .. } = &mut meeting;
        let Wetting { are_wet, wetness } =
            liquid.backend.assemble(step, obstacles, streams, &points, report, cancel)?;
        for (at, gauge) in gauges.iter_mut().enumerate() {
            gauge.mass *= if gauge.is_inner { wetness[at].min(wetness[at ^ 1]) } else { wetness[at] };
        }
        let (padding, drifting) = gauges.split_at(padded);

        let mut coupled_bodies = Vec::new();
        let mut obstacle_of = vec![None; described.len()];
        for (index, obstacle) in
            obstacles.iter_mut().enumerate().filter(|(_, own)| own.motion == Motion::Dynamic)
        {
            let body = &described[obstacle.body];
            if are_wet[index] && body.coupling == Coupling::TwoWay && body.coupling_strength > 0.0 {
                coupled_bodies.push(CoupledBody { body: obstacle.body, is_speck: !obstacle.is_resolved() });
                obstacle_of[obstacle.body] = Some(index);
            } else if !obstacle.is_touching {
                obstacle.velocity += step.dt * step.gravity;
            }
        }
        let is_wet = |gauges: &&[Gauge]| gauges.iter().any(|gauge| gauge.mass > 0.0);
        let drifters: Vec<&[Gauge]> = drifting.chunk_by(|a, b| a.body == b.body).filter(is_wet).collect();
        coupled_bodies.extend(
            drifters.iter().map(|gauges| CoupledBody { body: gauges[0].body, is_speck: gauges.len() <= 8 }),
        );
        let islands = match coupled_bodies.is_empty() {
            true => Vec::new(),
            false => bodies.islands(&coupled_bodies, step.dt, gravity, targets, TOUCHING * cell),
        };
        let mut parties: Vec<CoupledIsland> = islands
            .into_iter()
            .map(|island| self.party(island, (immersion, described), &obstacle_of, padding, &meeting))
            .collect();

        let answer = iterated::solve(&mut meeting, &mut parties)?;
        parties.iter_mut().for_each(|party| party.take_explicit(&answer));
        let before = std::mem::replace(self, Self::new(described.len()));
        self.note_forces(immersion, meeting.obstacles, &answer, padding, step);
        drifting::push(&meeting, (described, bodies), &drifters, &mut parties, &mut self.0)?;
        for party in &parties {
            for place in party.places.iter().filter(|_| !party.island.is_pressed()) {
                let body = party.island.members[place.member];
                let start = place.start;
                let change = Wrench::narrow(&(party.island.twists[place.member] - start));
                self.0[body].acceleration = change.times(step.span.recip());
                // Only what two steps agree on is carried forward, so that a blow does not overshoot.
                let [old, new] = [&before, &*self].map(|own| own.0[body].acceleration.linear);
                self.0[body].lead = 0.5 * step.dt * new.clamp(old.min(Vec3::ZERO), old.max(Vec3::ZERO));
            }
        }
        Ok(parties.into_iter().map(|party| party.island).collect())
    }

    fn party(
        &self,
        mut island: Island,
        (immersion, described): (&Immersion, &[Body]),
        obstacle_of: &[Option<usize>],
        padding: &[Gauge],
        meeting: &CouplingContext,
    ) -> CoupledIsland {
        let Step { dt, span, gravity, .. } = meeting.step;
        let cell = immersion.domain.cell();
        let liquid = meeting.liquid.settings();
        let mut places = Vec::new();
        for (member, body) in island.members.clone().into_iter().enumerate() {
            let Some((obstacle, template)) = obstacle_of[body].zip(immersion.templates[body].as_ref()) else {
                continue;
            };
            let own = &described[body];
            let start = island.twists[member];
            let memory = self.0[body];
            let Wrench { linear, angular } = Wrench::narrow(&start);
            // The padding of a thin wall is liquid that moves with it, so its weight cancels its buoyancy.
            for Gauge { lever, mass, .. } in
                padding.iter().filter(|gauge| gauge.body == body && gauge.mass > 0.0)
            {
                let mass = mass * own.coupling_strength;
                island.attach(
                    member,
                    *lever,
                    mass,
                    mass * (linear + angular.cross(*lever) + dt * cell * gravity),
                );
            }
            let speck = meeting.obstacles[obstacle].speck;
            if let Some(speck) = speck {
                let radius = cell * (0.75 * speck.volume / std::f32::consts::PI).cbrt();
                // Stokes' torque on a ball, and about that of a turbulent wake.
                let rubbing = 25.1 * liquid.materials[0].viscosity
                    + liquid.density * radius * radius * angular.length();
                island.add_inertia(
                    member,
                    f64::from(speck.share * span * rubbing * radius.powi(3)),
                    DVec3::ZERO,
                );
            }
            let lightness = own.coupling_strength * liquid.density / own.density;
            let method = if speck.is_some() || own.coupling_method == CouplingMethod::Interlinked {
                CouplingMethod::Monolithic
            } else {
                own.coupling_method
            };
            if method == CouplingMethod::Partitioned {
                let expected = start + memory.acceleration.times(span).wide();
                island.add_added_mass(member, VIRTUAL_MASS * lightness * own.mass(), &expected);
            }
            places.push(Place {
                member,
                obstacle,
                method,
                start,
                gain: f64::from(template.unit_mass * own.coupling_strength),
                reach: f64::from(own.shape.bounds().size().length() * 0.5 / cell),
                heaviness: f64::from(1.0 / (1.0 + lightness)),
                impulse: memory.push.times(span).wide(),
            });
        }
        CoupledIsland::new(island, places, cell.into())
    }

    fn note_forces(
        &mut self,
        immersion: &Immersion,
        obstacles: &[Obstacle],
        answer: &SolveResult,
        padding: &[Gauge],
        step: Step,
    ) {
        let cell = immersion.domain.cell();
        for (obstacle, impulse) in obstacles.iter().zip(&answer.impulses) {
            let mass = immersion.templates[obstacle.body].as_ref().map_or(0.0, |template| template.unit_mass);
            let push = impulse.times(step.span.recip());
            let force =
                Wrench { linear: push.linear * mass * cell, angular: push.angular * mass * cell * cell };
            self.0[obstacle.body] = Memory { push, force, ..Memory::default() };
        }
        for Gauge { body, lever, mass, .. } in padding {
            let weight = Wrench::at(*lever, step.gravity * (step.dt / step.span * cell * mass));
            self.0[*body].force = self.0[*body].force.plus(1.0, weight);
        }
    }
}

/// Both sides of every thin wall, one after the other.
fn padding(
    (immersion, described, bodies): (&Immersion, &[Body], &Bodies),
    obstacles: &[Obstacle],
) -> Vec<Gauge> {
    let domain = &immersion.domain;
    let mut gauges = Vec::new();
    for body in obstacles.iter().map(|obstacle| obstacle.body) {
        let Some(template) = immersion.templates[body].as_ref().filter(|own| !own.patches.is_empty()) else {
            continue;
        };
        let frame = bodies.body(body);
        let hub = frame.pose.apply(described[body].shape.bounds().centre());
        for (patch, side) in template.patches.iter().flat_map(|patch| [(patch, -1.0), (patch, 1.0)]) {
            let middle = frame.pose.apply(patch.centre);
            let outward = frame.pose.rotation * patch.normal * side;
            // Under a wall that lies on the tank's floor, it reads the film, and most of the padding is not there.
            let height = domain.local(middle).y;
            let lies = outward.y < -0.5 && domain.local(middle).y > -0.5;
            let (floor, share) = if lies { (0.1, height.clamp(0.1, 1.0)) } else { (f32::MIN, 1.0) };
            gauges.push(Gauge {
                body,
                lever: middle + 0.3 * GAUGE_DISTANCE * domain.cell() * outward - frame.centre,
                mass: 0.5 * share * patch.volume * template.unit_mass,

                point: (domain.local(middle) + GAUGE_DISTANCE * outward).max(vec3(f32::MIN, floor, f32::MIN)),
                is_inner: (hub - middle).dot(outward) > domain.cell(),
            });
        }
    }
    gauges
}

/// A bound on the speed that a twist gives to a point within `reach`.
fn surface_speed(twist: &Six, reach: f64) -> f64 {
    twist.rows(0, 3).norm() + reach * twist.rows(3, 3).norm()
}
