//! Solves the liquid together with the islands of bodies in it, by each body's coupling method.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::ImmersedBodies;
use super::wet_obstacles::{SamplePoint, WetObstacles};
use crate::coupling::drift::{ADDED_MASS, PointMass, WetPoint};
use crate::coupling::{
    CoupledIsland, CouplingMethod, FluidSystem, LinkedBody, MobilityBlock, SolveResult, WetMember, iterated,
};
use crate::cut_cells::Obstacle;

use crate::constants::STANDARD_GRAVITY;
use crate::error::{Error, Fault};
use crate::liquid::backend::Step;
use crate::liquid::solver::GridLiquid;
use crate::report::{MAX_DISAGREEMENT, Report};
use crate::rigid::{Island, Twist, Wrench};
use crate::solver::Substep;

/// The solve's tolerance is never set below this, which is near the precision of `f32`.
const MIN_TOLERANCE: f32 = 1e-6;
/// Bodies and liquid agree once their speeds differ by this many times the solve's tolerance, of a typical
/// speed.
const AGREEMENT_FACTOR: f32 = 10.0;
/// The typical speed is what gravity adds in a step, but at least this share of the top speed.
const TYPICAL_SPEED_SHARE: f32 = 0.05;
/// In cells a step: the floor of the typical speed, for a still liquid with no gravity.
const MIN_TYPICAL_DISPLACEMENT: f32 = 1e-3;
/// About 8π: Stokes' torque on a sphere is `8π μ r³ ω`.
const STOKES_TORQUE: f32 = 25.1;
/// A body shakes if a step reverses the last one's change of velocity, at this share of the speed of a wave a cell deep.
const SHAKING_FROUDE: f32 = 0.5;
/// A partitioned coupling is unstable once it has shaken a body in so many steps on end.
const MOST_SHAKES: u8 = 4;

/// What the last step found for one body.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct BodyHistory {
    /// The liquid's force in the grid's units, which warm-starts the next step.
    grid_force: Wrench,
    acceleration: Twist,
    /// What its velocity gains from the middle of the step, where it belongs, to the end.
    lead: Vec3,
    /// In newtons.
    force: Wrench,
    /// The steps on end in which it has shaken.
    shakes: u8,
}

/// Each body's history, which is part of a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CouplingHistory(Vec<BodyHistory>);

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
        let tolerance = (precision * self.liquid.settings().tolerance).max(MIN_TOLERANCE);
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
        let typical = (gravity.length() * dt)
            .max(TYPICAL_SPEED_SHARE * self.liquid.backend.statistics().top_speed)
            .max(MIN_TYPICAL_DISPLACEMENT / dt);
        f64::from(AGREEMENT_FACTOR * self.liquid.settings().tolerance * typical)
    }

    fn fails_at(&self, speed: f32) -> bool {
        speed * self.step.dt > MAX_DISAGREEMENT
    }

    fn report_residual(&mut self, speed: f32) {
        self.report.agreed(speed * self.step.dt);
    }
}

/// An explicit coupling that is unstable flips a body's acceleration in every step, however short (Causin et al. 2005).
/// So shorter steps hide it from a measure of how far the body and the liquid disagree.
fn is_shaking(change: Twist, last_acceleration: Twist, reach: f32, cell: f32) -> bool {
    let dot = |a: Twist, b: Twist| a.linear.dot(b.linear) + reach * reach * a.angular.dot(b.angular);
    let wave_speed = (STANDARD_GRAVITY * cell).sqrt();
    dot(change, last_acceleration) < 0.0 && dot(change, change).sqrt() > SHAKING_FROUDE * wave_speed
}

impl CouplingHistory {
    pub fn new(bodies: usize) -> Self {
        Self(vec![BodyHistory::default(); bodies])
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
        immersed: &ImmersedBodies,
        substep: &Substep,
        wet: &WetObstacles,
        islands: Vec<Island>,
    ) -> Result<Vec<Island>, Error> {
        let step = system.step;
        let starts: Vec<Twist> = system.obstacles.iter().map(Obstacle::twist).collect();
        let couple = |island| self.couple(island, immersed, substep.linked, wet, &system);
        let mut coupled_islands: Vec<CoupledIsland> = islands.into_iter().map(couple).collect();
        let result = iterated::solve(&mut system, &mut coupled_islands)?;
        coupled_islands.iter_mut().for_each(|coupled| coupled.apply_explicit(&result));
        let before = std::mem::replace(self, Self::new(substep.linked.len()));
        self.record_forces(immersed, (system.obstacles, &starts), &result, wet, step);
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
                // Only what two steps agree on is carried forward, and it dies away as it has been, so that a blow does not
                // overshoot.
                let [old, new] = [&before, &*self].map(|history| history.0[body].acceleration.linear);
                let agreed = new.clamp(old.min(Vec3::ZERO), old.max(Vec3::ZERO));
                let decay = agreed.length() / old.length().max(f32::MIN_POSITIVE);
                self.0[body].lead = 0.5 * step.dt * decay * agreed;
                if wet_member.method == CouplingMethod::Partitioned {
                    let reach = substep.linked[body].shape.bounds().size().length() / 2.0;
                    if is_shaking(change, before.0[body].acceleration, reach, immersed.domain.cell()) {
                        self.0[body].shakes = before.0[body].shakes.saturating_add(1);
                    }
                    if self.0[body].shakes >= MOST_SHAKES {
                        system.report.fail(Fault::Disagreement);
                    }
                }
            }
        }
        Ok(coupled_islands.into_iter().map(|coupled| coupled.island).collect())
    }

    fn couple(
        &self,
        mut island: Island,
        immersed: &ImmersedBodies,
        linked: &[LinkedBody],
        wet: &WetObstacles,
        system: &GridSystem,
    ) -> CoupledIsland {
        let Step { dt, span, gravity, .. } = system.step;
        let cell = immersed.domain.cell();
        let liquid = system.liquid.settings();
        let mut wet_members = Vec::new();
        for (member, body) in island.members.clone().into_iter().enumerate() {
            let Some((obstacle, template)) = wet.obstacle_of[body].zip(immersed.templates[body].as_ref())
            else {
                continue;
            };
            let linked_body = &linked[body];
            let start = island.twists[member];
            let history = self.0[body];
            let Twist { linear, angular } = Twist::from_column(&start);
            // The padding of a thin wall is liquid that moves with it, so its weight cancels its buoyancy.
            let padding = wet.padding.iter().map(|sample| &sample.liquid);
            for WetPoint { lever, mass, .. } in padding.filter(|point| point.body == body && point.mass > 0.0)
            {
                let mass = mass * linked_body.link.strength;
                island.attach(
                    member,
                    *lever,
                    mass,
                    mass * (linear + angular.cross(*lever) + dt * cell * gravity),
                );
            }
            for attached in wet.attached_to(obstacle) {
                let unit = Wrench { angular: attached.unit.angular * cell, ..attached.unit };
                let mass = attached.volume.max(0.0) * template.unit_mass;
                island.attach_along(member, unit, mass * linked_body.link.strength, &start);
                let twist = Twist { linear: linear / cell, angular };
                let impulse = immersed.in_si_units(body, attached.impulse(twist, twist, dt * gravity));
                island.add_impulse(member, impulse.times(linked_body.link.strength));
            }
            if let Some(&drag) = wet.wall_drag.get(obstacle) {
                island.add_impulse(member, immersed.in_si_units(body, drag).times(linked_body.link.strength));
            }
            let subgrid = system.obstacles[obstacle].subgrid;
            if let Some(subgrid) = subgrid {
                let radius = cell * (0.75 * subgrid.volume / std::f32::consts::PI).cbrt();
                // The torque is `(8π μ + ρ r² |ω|) r³ ω`: Stokes' on a sphere, and about that of a turbulent
                // wake.
                let spin_drag = STOKES_TORQUE * liquid.materials[0].viscosity
                    + liquid.density * radius * radius * angular.length();
                island.add_inertia(
                    member,
                    f64::from(subgrid.share * span * spin_drag * radius.powi(3)),
                    DVec3::ZERO,
                );
            }
            let density_ratio = linked_body.link.strength * liquid.density / linked_body.density;
            let method = if subgrid.is_some() || linked_body.link.method.is_in_matrix() {
                CouplingMethod::Monolithic
            } else {
                linked_body.link.method
            };
            if method == CouplingMethod::Partitioned {
                let expected = start + history.acceleration.times(span).to_column();
                island.add_added_mass(member, ADDED_MASS * density_ratio * linked_body.mass(), &expected);
            }
            wet_members.push(WetMember {
                member,
                obstacle,
                method,
                start,
                gain: f64::from(template.unit_mass * linked_body.link.strength),
                reach: f64::from(linked_body.shape.bounds().size().length() * 0.5 / cell),
                mass_fraction: f64::from(1.0 / (1.0 + density_ratio)),
                impulse: history.grid_force.times(span).to_column(),
            });
        }
        CoupledIsland::new(island, wet_members, cell.into())
    }

    fn record_forces(
        &mut self,
        immersed: &ImmersedBodies,
        (obstacles, starts): (&[Obstacle], &[Twist]),
        result: &SolveResult,
        wet: &WetObstacles,
        step: Step,
    ) {
        let cell = immersed.domain.cell();
        for (index, (obstacle, impulse)) in obstacles.iter().zip(&result.impulses).enumerate() {
            let grid_force = impulse.times(step.span.recip());
            let drag = wet.wall_drag.get(index).copied().unwrap_or_default();
            let others = wet.attached_to(index).iter().fold(drag, |sum, liquid| {
                sum.plus(1.0, liquid.impulse(starts[index], obstacle.twist(), step.dt * step.gravity))
            });
            let force = immersed.in_si_units(obstacle.body, grid_force.plus(step.span.recip(), others));
            self.0[obstacle.body] = BodyHistory { grid_force, force, ..BodyHistory::default() };
        }
        for SamplePoint { liquid: WetPoint { body, lever, mass }, .. } in &wet.padding {
            let weight = Wrench::at(*lever, step.gravity * (step.dt / step.span * cell * mass));
            self.0[*body].force = self.0[*body].force.plus(1.0, weight);
        }
    }
}
