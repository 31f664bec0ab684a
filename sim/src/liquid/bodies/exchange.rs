//! How the liquid and the bodies agree on a step's velocities, by each body's method.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3, vec3};
use serde::{Deserialize, Serialize};

use super::Immersion;
use crate::coupling::drift::{ADDED_MASS, Drift, PointMass, WetPoint};
use crate::coupling::{
    CoupledIsland, Coupling, CouplingMethod, FluidSystem, LinkedBody, MobilityBlock, SolveResult, WetMember,
    iterated,
};
use crate::cut_cells::Obstacle;
use crate::emit::Stream;
use crate::error::Error;
use crate::liquid::backend::{Step, Wetting};
use crate::liquid::solver::GridLiquid;
use crate::report::Report;
use crate::rigid::{Bodies, CoupledBody, Island, Motion, Twist, Wrench};
use crate::solver::{Contacts, Substep, WetBodies};

/// In cells: how far from the middle of a thin wall its wetness is read, and how near bodies count as touching.
const GAUGE_DISTANCE: f32 = 1.25;
const TOUCHING: f32 = 0.3;
/// A drifting body with no more points than this is too small for its contacts to join islands.
const MOST_SUBGRID_POINTS: usize = 8;

/// What a body remembers of the last step.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Memory {
    /// The grid's impulse for each second, in its units.
    push: Wrench,
    acceleration: Twist,
    /// What its velocity gains from the middle of the step, where it belongs, to the end.
    lead: Vec3,
    /// In newtons.
    force: Wrench,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Exchange(Vec<Memory>);

/// The liquid's linear system in one step.
pub(crate) struct GridSystem<'a> {
    pub liquid: &'a mut GridLiquid,
    pub obstacles: &'a mut [Obstacle],
    pub step: Step,
    pub report: &'a mut Report,
    pub cancel: &'a AtomicBool,
}

impl FluidSystem for GridSystem<'_> {
    fn solve(&mut self, blocks: &[MobilityBlock], precision: f32) -> Result<SolveResult, Error> {
        let tolerance = (precision * self.liquid.settings().tolerance).max(1e-6);
        self.liquid.backend.solve(self.obstacles, blocks, tolerance, self.report, self.cancel)
    }

    fn twist(&self, obstacle: usize) -> Twist {
        self.obstacles[obstacle].twist()
    }

    fn set_twist(&mut self, obstacle: usize, twist: Twist) {
        self.obstacles[obstacle].set_twist(twist);
    }

    fn speed_tolerance(&self) -> f64 {
        let Step { dt, gravity, .. } = self.step;
        let typical =
            (gravity.length() * dt).max(0.05 * self.liquid.backend.statistics().top_speed).max(1e-3 / dt);
        f64::from(10.0 * self.liquid.settings().tolerance * typical)
    }

    fn report_residual(&mut self, speed: f32) {
        self.report.agreed(speed * self.step.dt);
    }
}

/// A point of a body where the liquid's wetness is read.
struct SamplePoint {
    /// The liquid that would fill the part of the body that it stands for.
    liquid: WetPoint,
    /// In cells.
    position: Vec3,
    /// Whether it is on the inside of a vessel's wall. That counts only as far as the outside is wet too, so that the
    /// liquid in a cup weighs no more than it does.
    is_inner: bool,
}

/// Where the liquid meets the bodies in one step.
pub(crate) struct WetObstacles {
    /// By body: its obstacle, if that is wet and coupled both ways.
    obstacle_of: Vec<Option<usize>>,
    /// Each with the mass that is wet.
    padding: Vec<SamplePoint>,
    drifting: Vec<SamplePoint>,
}

impl WetObstacles {
    /// Puts the liquid and the obstacles on the grid. Also returns the bodies that need islands.
    pub fn assemble(
        system: GridSystem,
        immersion: &Immersion,
        substep: &Substep,
        streams: &[Stream],
    ) -> Result<(Self, WetBodies), Error> {
        let GridSystem { liquid, obstacles, step, report, cancel } = system;
        let mut samples = padding(immersion, substep.linked, substep.bodies, obstacles);
        let padded = samples.len();
        samples.extend(drifting(immersion, substep.bodies));
        let positions: Vec<Vec3> = samples.iter().map(|sample| sample.position).collect();
        let Wetting { are_wet, wetness } =
            liquid.backend.assemble(step, obstacles, streams, &positions, report, cancel)?;
        for (at, sample) in samples.iter_mut().enumerate() {
            sample.liquid.mass *=
                if sample.is_inner { wetness[at].min(wetness[at ^ 1]) } else { wetness[at] };
        }
        let mut drifting = samples.split_off(padded);

        let mut bodies = Vec::new();
        let mut obstacle_of = vec![None; substep.linked.len()];
        for (index, obstacle) in obstacles.iter_mut().enumerate() {
            let link = substep.linked[obstacle.body].link;
            if obstacle.motion != Motion::Dynamic {
                continue;
            }
            if are_wet[index] && link.direction == Coupling::TwoWay && link.strength > 0.0 {
                bodies.push(CoupledBody { body: obstacle.body, is_subgrid: !obstacle.is_resolved() });
                obstacle_of[obstacle.body] = Some(index);
            } else if !obstacle.is_touching {
                obstacle.velocity += step.dt * step.gravity;
            }
        }
        for points in drifting.chunk_by(|a, b| a.liquid.body == b.liquid.body) {
            if points.iter().any(|sample| sample.liquid.mass > 0.0) {
                bodies.push(CoupledBody {
                    body: points[0].liquid.body,
                    is_subgrid: points.len() <= MOST_SUBGRID_POINTS,
                });
            }
        }
        drifting.retain(|sample| sample.liquid.mass > 0.0);
        let cell = immersion.domain.cell();
        let request = WetBodies {
            bodies,
            contacts: Contacts::InIslands(TOUCHING * cell),
            gravity: Some(step.gravity * cell),
            kicks: Vec::new(),
        };
        Ok((Self { obstacle_of, padding: samples, drifting }, request))
    }

    /// What the solved liquid does to the bodies that only drift.
    fn drift(&self, system: &GridSystem, substep: &Substep) -> Result<Vec<PointMass>, Error> {
        let liquid = system.liquid.settings();
        let fall = system.step.dt * liquid.cell * system.step.gravity;
        let viscosity = liquid.materials[0].viscosity / liquid.density;
        let mut masses = Vec::new();
        for points in self.drifting.chunk_by(|a, b| a.liquid.body == b.liquid.body) {
            let body = points[0].liquid.body;
            let drift = Drift::new(
                &substep.linked[body],
                &substep.bodies.body(body),
                viscosity,
                system.step.span,
                fall,
            );
            for sample in points {
                let [flow, pushed] =
                    system.liquid.backend.flow_at(sample.position)?.map(|part| part * liquid.cell);
                masses.push(drift.carry(sample.liquid, flow, pushed));
            }
        }
        Ok(masses)
    }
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

    /// Solves the liquid together with the `islands`, and returns them with their new velocities.
    pub fn solve(
        &mut self,
        mut system: GridSystem,
        immersion: &Immersion,
        substep: &Substep,
        wet: &WetObstacles,
        islands: Vec<Island>,
    ) -> Result<Vec<Island>, Error> {
        let step = system.step;
        let couple = |island| self.couple(island, immersion, substep.linked, wet, &system);
        let mut coupled_islands: Vec<CoupledIsland> = islands.into_iter().map(couple).collect();
        let result = iterated::solve(&mut system, &mut coupled_islands)?;
        coupled_islands.iter_mut().for_each(|coupled| coupled.apply_explicit(&result));
        let before = std::mem::replace(self, Self::new(substep.linked.len()));
        self.note_forces(immersion, system.obstacles, &result, &wet.padding, step);
        let carried = wet.drift(&system, substep)?;
        for coupled in &mut coupled_islands {
            if PointMass::attach_all(&carried, &mut coupled.island) {
                coupled.respond();
            }
            for (body, impulse) in PointMass::impulses(&carried, &coupled.island) {
                self.0[body].force = self.0[body].force.plus(step.span.recip(), impulse);
            }
        }
        for coupled in &coupled_islands {
            for wet_member in coupled.wet_members.iter().filter(|_| !coupled.island.is_pressed()) {
                let body = coupled.island.members[wet_member.member];
                let start = wet_member.start;
                let change = Twist::from_column(&(coupled.island.twists[wet_member.member] - start));
                self.0[body].acceleration = change.times(step.span.recip());
                // Only what two steps agree on is carried forward, so that a blow does not overshoot.
                let [old, new] = [&before, &*self].map(|own| own.0[body].acceleration.linear);
                self.0[body].lead = 0.5 * step.dt * new.clamp(old.min(Vec3::ZERO), old.max(Vec3::ZERO));
            }
        }
        Ok(coupled_islands.into_iter().map(|coupled| coupled.island).collect())
    }

    fn couple(
        &self,
        mut island: Island,
        immersion: &Immersion,
        linked: &[LinkedBody],
        wet: &WetObstacles,
        system: &GridSystem,
    ) -> CoupledIsland {
        let Step { dt, span, gravity, .. } = system.step;
        let cell = immersion.domain.cell();
        let liquid = system.liquid.settings();
        let mut wet_members = Vec::new();
        for (member, body) in island.members.clone().into_iter().enumerate() {
            let Some((obstacle, template)) = wet.obstacle_of[body].zip(immersion.templates[body].as_ref())
            else {
                continue;
            };
            let own = &linked[body];
            let start = island.twists[member];
            let memory = self.0[body];
            let Twist { linear, angular } = Twist::from_column(&start);
            // The padding of a thin wall is liquid that moves with it, so its weight cancels its buoyancy.
            let padding = wet.padding.iter().map(|sample| &sample.liquid);
            for WetPoint { lever, mass, .. } in padding.filter(|point| point.body == body && point.mass > 0.0)
            {
                let mass = mass * own.link.strength;
                island.attach(
                    member,
                    *lever,
                    mass,
                    mass * (linear + angular.cross(*lever) + dt * cell * gravity),
                );
            }
            let speck = system.obstacles[obstacle].speck;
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
            let lightness = own.link.strength * liquid.density / own.density;
            let method = if speck.is_some() || own.link.method == CouplingMethod::Interlinked {
                CouplingMethod::Monolithic
            } else {
                own.link.method
            };
            if method == CouplingMethod::Partitioned {
                let expected = start + memory.acceleration.times(span).to_column();
                island.add_added_mass(member, ADDED_MASS * lightness * own.mass(), &expected);
            }
            wet_members.push(WetMember {
                member,
                obstacle,
                method,
                start,
                gain: f64::from(template.unit_mass * own.link.strength),
                reach: f64::from(own.shape.bounds().size().length() * 0.5 / cell),
                mass_fraction: f64::from(1.0 / (1.0 + lightness)),
                impulse: memory.push.times(span).to_column(),
            });
        }
        CoupledIsland::new(island, wet_members, cell.into())
    }

    fn note_forces(
        &mut self,
        immersion: &Immersion,
        obstacles: &[Obstacle],
        result: &SolveResult,
        padding: &[SamplePoint],
        step: Step,
    ) {
        let cell = immersion.domain.cell();
        for (obstacle, impulse) in obstacles.iter().zip(&result.impulses) {
            let mass = immersion.templates[obstacle.body].as_ref().map_or(0.0, |template| template.unit_mass);
            let push = impulse.times(step.span.recip());
            let force =
                Wrench { linear: push.linear * mass * cell, angular: push.angular * mass * cell * cell };
            self.0[obstacle.body] = Memory { push, force, ..Memory::default() };
        }
        for SamplePoint { liquid: WetPoint { body, lever, mass }, .. } in padding {
            let weight = Wrench::at(*lever, step.gravity * (step.dt / step.span * cell * mass));
            self.0[*body].force = self.0[*body].force.plus(1.0, weight);
        }
    }
}

/// Both sides of every thin wall, one after the other.
fn padding(
    immersion: &Immersion,
    linked: &[LinkedBody],
    bodies: &Bodies,
    obstacles: &[Obstacle],
) -> Vec<SamplePoint> {
    let domain = &immersion.domain;
    let mut samples = Vec::new();
    for body in obstacles.iter().map(|obstacle| obstacle.body) {
        let Some(template) = immersion.templates[body].as_ref().filter(|own| !own.patches.is_empty()) else {
            continue;
        };
        let frame = bodies.body(body);
        let hub = frame.pose.apply(linked[body].shape.bounds().centre());
        for (patch, side) in template.patches.iter().flat_map(|patch| [(patch, -1.0), (patch, 1.0)]) {
            let middle = frame.pose.apply(patch.centre);
            let outward = frame.pose.rotation * patch.normal * side;
            // Under a wall that lies on the tank's floor, it reads the film, and most of the padding is not there.
            let height = domain.local(middle).y;
            let lies = outward.y < -0.5 && domain.local(middle).y > -0.5;
            let (floor, share) = if lies { (0.1, height.clamp(0.1, 1.0)) } else { (f32::MIN, 1.0) };
            samples.push(SamplePoint {
                liquid: WetPoint {
                    body,
                    lever: middle + 0.3 * GAUGE_DISTANCE * domain.cell() * outward - frame.centre,
                    mass: 0.5 * share * patch.volume * template.unit_mass,
                },
                position: (domain.local(middle) + GAUGE_DISTANCE * outward).max(vec3(
                    f32::MIN,
                    floor,
                    f32::MIN,
                )),
                is_inner: (hub - middle).dot(outward) > domain.cell(),
            });
        }
    }
    samples
}

/// The points of the bodies that only drift.
fn drifting(immersion: &Immersion, bodies: &Bodies) -> Vec<SamplePoint> {
    let mut samples = Vec::new();
    for drifter in immersion.drifters.iter().filter(|drifter| bodies.is_free(drifter.body)) {
        let frame = bodies.body(drifter.body);
        let mass = drifter.displaced_mass / drifter.points.len() as f32;
        samples.extend(drifter.points.iter().map(|&point| frame.pose.apply(point)).map(|point| {
            SamplePoint {
                liquid: WetPoint { body: drifter.body, lever: point - frame.centre, mass },
                position: immersion.domain.local(point),
                is_inner: false,
            }
        }));
    }
    samples
}
