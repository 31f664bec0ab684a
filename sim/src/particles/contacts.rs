//! Contact between bodies as a pressure on their particles (Gissler et al. 2019), with Coulomb's friction either after
//! the solve or inside it (Probst and Teschner 2023).
//!
//! With `u` the particle's velocity relative to the other body, a sweep updates its normal impulse `λ` and its friction
//! impulse `f` by `λ = max(λ + (u* − uₙ) / Kₙ, 0)` and `f = clamp(f − uₜ / Kₜ, μ λ)`. `u*` is the target speed, and `K` the
//! inverse effective mass, times the number of each body's active contacts (mass splitting).

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::contact_search::ContactPoint;
use super::kernels::SweepResidual;
use crate::coupling::{Mover, Movers};
use crate::frame::Contact;
use crate::rigid::Wrench;

/// A sweep's share of the diagonal's answer, before that is divided among a body's particles.
const RELAXATION: f32 = 0.5;
/// What a spacing of overlap counts for beside the liquid's error of density: the slope of the artificial density at contact.
const DENSITY_SLOPE: f32 = 0.7;
/// The share of an overlap that a step removes. All of it would throw the bodies apart.
const BAUMGARTE: f32 = 0.2;
/// The sweeps for the friction that follows an interlinked solve, and the share of its last direction that each keeps.
const FRICTION_SWEEPS: u32 = 24;
const FRICTION_MOMENTUM: f32 = 0.6;
/// Along a direction with less than this share of a contact's inverse mass, joints leave the particle no way to move.
const MIN_MOBILITY_SHARE: f32 = 1e-6;

/// A contact as the next step warm-starts from it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CachedContact {
    /// The particle's body, the other, and the particle.
    pub key: [u32; 3],
    pub point: Vec3,
    pub normal: Vec3,
    pub force: Vec3,
}

impl CachedContact {
    pub fn contact(&self, world: impl Fn(Vec3) -> Vec3) -> Contact {
        Contact { point: world(self.point), normal: self.normal, is_colliding: false }
    }
}

/// The impulses on a contact's particle.
#[derive(Clone, Copy, Default)]
struct Impulse {
    normal: f32,
    friction: Vec3,
}

/// A particle's velocity relative to the other body.
struct RelativeVelocity {
    /// Along the normal.
    separation: f32,
    /// Across the normal.
    slip: Vec3,
}

struct Row {
    geometry: ContactPoint,
    /// The least speed at which the particle must leave.
    target_speed: f32,
    /// For each body, the inverse effective mass along the normal, and a bound on it across the normal.
    inverse_masses: [[f32; 2]; 2],
    impulse: Impulse,
    /// What the last sweep would add.
    change: Impulse,
    /// The direction that the solve has been going in.
    direction: Impulse,
}

#[derive(Default)]
pub(super) struct Contacts {
    rows: Vec<Row>,
    /// The number of each body's active contacts.
    counts: Vec<f32>,
    dt: f32,
}

impl Row {
    fn movers<'a>(&self, movers: &'a Movers) -> [&'a Mover; 2] {
        [0, 1].map(|side| &movers.all[self.geometry.key[side] as usize])
    }

    fn velocity(&self, movers: &Movers) -> RelativeVelocity {
        let [body, other] = self.movers(movers);
        let ContactPoint { point, normal, .. } = self.geometry;
        let velocity = body.velocity_at(point) - other.velocity_at(point);
        RelativeVelocity { separation: velocity.dot(normal), slip: velocity.reject_from_normalized(normal) }
    }
}

impl Contacts {
    /// Starts from the `cached_contacts` of the last step, which are in the order of their keys.
    pub fn new(
        contact_points: Vec<ContactPoint>,
        cached_contacts: &[CachedContact],
        movers: &Movers,
        dt: f32,
        impact_speed: f32,
    ) -> Self {
        let row = |geometry: ContactPoint| {
            let ContactPoint { point, normal, gap, .. } = geometry;
            let zero = Impulse::default();
            let mut row = Row {
                geometry,
                target_speed: 0.0,
                inverse_masses: [[0.0; 2]; 2],
                impulse: zero,
                change: zero,
                direction: zero,
            };
            row.inverse_masses = row.movers(movers).map(|mover| {
                let along = |direction: Vec3| mover.yielding(Wrench::at(point - mover.centre, direction));
                let (first, second) = normal.any_orthonormal_pair();
                [along(normal), along(first) + along(second)]
            });
            row.target_speed = -gap.max(BAUMGARTE * gap) / dt;
            let approach = -row.velocity(movers).separation;
            if geometry.bounce > 0.0 && approach > impact_speed.max(-row.target_speed) {
                row.target_speed = geometry.bounce * approach;
            }
            if let Ok(at) = cached_contacts.binary_search_by_key(&geometry.key, |cached| cached.key) {
                let impulse = cached_contacts[at].force * dt;
                let friction_share = if geometry.is_monolithic { 1.0 } else { 0.0 };
                row.impulse = Impulse {
                    normal: impulse.dot(normal).max(0.0),
                    friction: impulse.reject_from_normalized(normal) * friction_share,
                };
            }
            row
        };
        Self { rows: contact_points.into_iter().map(row).collect(), counts: vec![0.0; movers.all.len()], dt }
    }

    pub fn is_monolithic(&self) -> bool {
        self.rows.iter().any(|row| row.geometry.is_monolithic)
    }

    /// Hands the bodies the present impulses.
    pub fn apply(&self, movers: &mut Movers) {
        if self.rows.is_empty() {
            return;
        }
        movers.all.iter_mut().for_each(|mover| mover.contact = Wrench::default());
        for Row { geometry, impulse, .. } in self.rows.iter().filter(|row| row.impulse.normal > 0.0) {
            for (body, sign) in [(geometry.key[0], 1.0), (geometry.key[1], -1.0)] {
                let mover = &mut movers.all[body as usize];
                let wrench = Wrench::at(
                    geometry.point - mover.centre,
                    impulse.normal * geometry.normal + impulse.friction,
                );
                mover.contact = mover.contact.plus(sign, wrench);
            }
        }
    }

    /// One projected Jacobi sweep, which [`Self::advance`] applies. Its error is the mean error of density.
    pub fn sweep(&mut self, movers: &Movers) -> SweepResidual {
        self.sweep_over(movers, true, |geometry| geometry.is_monolithic)
    }

    fn sweep_over(
        &mut self,
        movers: &Movers,
        solves_pressure: bool,
        solves_friction: fn(&ContactPoint) -> bool,
    ) -> SweepResidual {
        self.counts.fill(0.0);
        let velocities: Vec<_> = self.rows.iter().map(|row| row.velocity(movers)).collect();
        let is_active = |row: &Row, separation: f32| {
            row.impulse.normal > 0.0 || (solves_pressure && separation < row.target_speed)
        };
        let mut active = 0.0;
        for (row, velocity) in self.rows.iter().zip(&velocities) {
            if is_active(row, velocity.separation) {
                for &body in &row.geometry.key[..2] {
                    self.counts[body as usize] += 1.0;
                }
                active += 1.0;
            }
        }
        let mut sweep = SweepResidual::default();
        for (row, RelativeVelocity { separation, slip }) in self.rows.iter_mut().zip(velocities) {
            row.change = Impulse::default();
            if !is_active(row, separation) {
                continue;
            }
            let Row { geometry, inverse_masses, impulse: Impulse { normal: pressure, friction }, .. } = *row;
            let [normal, across] = [0, 1].map(|axis| {
                let shared =
                    |side: usize| inverse_masses[side][axis] * self.counts[geometry.key[side] as usize];
                (shared(0) + shared(1)) / RELAXATION
            });

            let least = MIN_MOBILITY_SHARE * (normal + across) + 1e-30;
            let normal = normal.max(least);
            let across = across.max(least);
            if solves_pressure && normal > least {
                row.change.normal = ((row.target_speed - separation) / normal).max(-pressure);
            }
            if solves_friction(&geometry) {
                let limit = geometry.friction * (pressure + row.change.normal);
                row.change.friction = (friction - slip / across).clamp_length_max(limit) - friction;
            }
            let Impulse { normal: normal_change, friction: friction_change } = row.change;
            sweep.norm += normal_change * normal_change * normal + friction_change.length_squared() * across;
            sweep.error +=
                (normal_change.abs() * normal + friction_change.length() * across) * DENSITY_SLOPE * self.dt
                    / active;
        }
        sweep
    }

    /// Applies the last sweep, and `momentum` times the way that those before it went.
    pub fn advance(&mut self, momentum: f32) {
        for Row { geometry, impulse, change, direction, .. } in &mut self.rows {
            let pressure = (impulse.normal + change.normal + momentum * direction.normal).max(0.0);
            let friction = (impulse.friction + change.friction + momentum * direction.friction)
                .clamp_length_max(geometry.friction * pressure);
            *direction = Impulse { normal: pressure - impulse.normal, friction: friction - impulse.friction };
            *impulse = Impulse { normal: pressure, friction };
        }
    }

    /// Solves for the friction that was left out of the pressure solve, at the pressures which that found.
    pub fn solve_friction(&mut self, movers: &mut Movers) {
        let solves_friction = |geometry: &ContactPoint| !geometry.is_monolithic && geometry.friction > 0.0;
        if self.rows.iter().any(|row| solves_friction(&row.geometry) && row.impulse.normal > 0.0) {
            self.rows.iter_mut().for_each(|row| row.direction = Impulse::default());
            for _ in 0..FRICTION_SWEEPS {
                self.sweep_over(movers, false, solves_friction);
                self.advance(FRICTION_MOMENTUM);
                self.apply(movers);
                movers.respond();
            }
        }
    }

    pub fn cached_contacts(&self) -> Vec<CachedContact> {
        let cached =
            |&Row { geometry: ContactPoint { key, point, normal, .. }, impulse, .. }: &Row| CachedContact {
                key,
                point,
                normal,
                force: (impulse.normal * normal + impulse.friction) / self.dt,
            };
        let mut cached_contacts: Vec<CachedContact> =
            self.rows.iter().filter(|row| row.impulse.normal > 0.0).map(cached).collect();
        cached_contacts.sort_unstable_by_key(|cached| cached.key);
        cached_contacts
    }
}
