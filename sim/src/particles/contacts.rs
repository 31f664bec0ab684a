//! Contact between bodies as a pressure on their particles (Gissler et al. 2019), with Coulomb's friction either after
//! the solve or inside it (Probst and Teschner 2023).
//!
//! A particle's artificial density is `γ` from its own body, and the rest from the layer of particles on another, which
//! is summed through that body's distance field. It is 1 where they touch.

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::hulls::Touch;
use super::kernels::SweepResidual;
use crate::coupling::{Mover, Movers};
use crate::frame::Contact;
use crate::rigid::Wrench;

/// A sweep's share of the diagonal's answer, before that is divided among a body's particles.
const RELAXATION: f32 = 0.5;
/// The share of an excess of density that a step removes. All of it would throw the bodies apart.
const RECOVERY: f32 = 0.2;
const RUBBING_SWEEPS: u32 = 24;

/// What a contact hands on to the next step's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Grip {
    /// The particle's body, the other, and the particle.
    pub key: [u32; 3],
    pub point: Vec3,
    pub normal: Vec3,
    pub force: Vec3,
}

impl Grip {
    pub fn contact(&self, world: impl Fn(Vec3) -> Vec3) -> Contact {
        Contact { point: world(self.point), normal: self.normal, is_colliding: false }
    }
}

/// The pressure's impulse on a particle, and the friction's.
#[derive(Clone, Copy, Default)]
struct Unknowns(f32, Vec3);

struct Row {
    touch: Touch,
    /// The least speed at which the particle must leave.
    goal: f32,
    /// For each body, how much the particle yields along the normal, and at most across it.
    yields: [[f32; 2]; 2],
    value: Unknowns,
    /// What the last sweep would add, and the direction that the solve has been going in.
    change: Unknowns,
    heading: Unknowns,
}

#[derive(Default)]
pub(super) struct Contacts {
    rows: Vec<Row>,
    /// By body, its particles in contact.
    counts: Vec<f32>,
    dt: f32,
}

impl Row {
    fn movers<'a>(&self, movers: &'a Movers) -> [&'a Mover; 2] {
        [0, 1].map(|side| &movers.all[self.touch.key[side] as usize])
    }

    /// The particle's velocity along the normal, and across it.
    fn velocity(&self, movers: &Movers) -> (f32, Vec3) {
        let [own, other] = self.movers(movers);
        let Touch { point, normal, .. } = self.touch;
        let velocity = own.velocity_at(point) - other.velocity_at(point);
        (velocity.dot(normal), velocity.reject_from_normalized(normal))
    }
}

impl Contacts {
    /// Starts from the `grips` of the last step, which are in the order of their keys.
    pub fn new(touches: Vec<Touch>, grips: &[Grip], movers: &Movers, (dt, impact_speed): (f32, f32)) -> Self {
        let row = |touch: Touch| {
            let Touch { point, normal, density, slope, .. } = touch;
            let (value, change, heading) = Default::default();
            let mut row = Row { touch, goal: 0.0, yields: [[0.0; 2]; 2], value, change, heading };
            row.yields = row.movers(movers).map(|mover| {
                let along = |direction: Vec3| mover.yielding(Wrench::at(point - mover.centre, direction));
                let (first, second) = normal.any_orthonormal_pair();
                [along(normal), along(first) + along(second)]
            });
            let excess = density - 1.0;
            row.goal = excess.min(RECOVERY * excess) / (slope * dt);
            let approach = -row.velocity(movers).0;
            if touch.bounce > 0.0 && approach > impact_speed.max(-row.goal) {
                row.goal = touch.bounce * approach;
            }
            if let Ok(at) = grips.binary_search_by_key(&touch.key, |grip| grip.key) {
                let impulse = grips[at].force * dt;
                let rubbing = impulse.reject_from_normalized(normal) * f32::from(touch.is_monolithic);
                row.value = Unknowns(impulse.dot(normal).max(0.0), rubbing);
            }
            row
        };
        Self { rows: touches.into_iter().map(row).collect(), counts: vec![0.0; movers.all.len()], dt }
    }

    pub fn is_monolithic(&self) -> bool {
        self.rows.iter().any(|row| row.touch.is_monolithic)
    }

    /// Hands the bodies the present impulses.
    pub fn push(&self, movers: &mut Movers) {
        if self.rows.is_empty() {
            return;
        }
        movers.all.iter_mut().for_each(|mover| mover.contact = Wrench::default());
        for Row { touch, value: Unknowns(pressure, friction), .. } in
            self.rows.iter().filter(|row| row.value.0 > 0.0)
        {
            for (body, sign) in [(touch.key[0], 1.0), (touch.key[1], -1.0)] {
                let mover = &mut movers.all[body as usize];
                let impulse = Wrench::at(touch.point - mover.centre, pressure * touch.normal + friction);
                mover.contact = mover.contact.plus(sign, impulse);
            }
        }
    }

    /// One projected Jacobi sweep, which [`Self::advance`] applies. Its error is the mean of density.
    pub fn sweep(&mut self, movers: &Movers) -> SweepResidual {
        self.sweep_over(movers, true, |touch| touch.is_monolithic)
    }

    fn sweep_over(&mut self, movers: &Movers, presses: bool, rubs: fn(&Touch) -> bool) -> SweepResidual {
        self.counts.fill(0.0);
        let velocities: Vec<_> = self.rows.iter().map(|row| row.velocity(movers)).collect();
        let is_active = |row: &Row, leaving: f32| row.value.0 > 0.0 || (presses && leaving < row.goal);
        let mut active = 0.0;
        for (row, _) in self.rows.iter().zip(&velocities).filter(|(row, own)| is_active(row, own.0)) {
            row.touch.key[..2].iter().for_each(|&body| self.counts[body as usize] += 1.0);
            active += 1.0;
        }
        let mut sweep = SweepResidual::default();
        for (row, (leaving, slip)) in self.rows.iter_mut().zip(velocities) {
            row.change = Unknowns::default();
            if !is_active(row, leaving) {
                continue;
            }
            let Row { touch, yields, value: Unknowns(pressure, friction), .. } = *row;
            let [normal, across] = [0, 1].map(|way| {
                let shared = |side: usize| yields[side][way] * self.counts[touch.key[side] as usize];
                (shared(0) + shared(1)) / RELAXATION
            });
            // A joint may leave the particle no way to move.
            let least = 1e-6 * (normal + across) + 1e-30;
            let normal = normal.max(least);
            let across = across.max(least);
            if presses && normal > least {
                row.change.0 = ((row.goal - leaving) / normal).max(-pressure);
            }
            if rubs(&touch) {
                let most = touch.friction * (pressure + row.change.0);
                row.change.1 = (friction - slip / across).clamp_length_max(most) - friction;
            }
            let Unknowns(pressed, rubbed) = row.change;
            sweep.norm += pressed * pressed * normal + rubbed.length_squared() * across;
            sweep.error +=
                (pressed.abs() * normal + rubbed.length() * across) * touch.slope * self.dt / active;
        }
        sweep
    }

    /// Applies the last sweep, and `momentum` times the way that those before it went.
    pub fn advance(&mut self, momentum: f32) {
        for Row { touch, value, change, heading, .. } in &mut self.rows {
            let pressure = (value.0 + change.0 + momentum * heading.0).max(0.0);
            let friction =
                (value.1 + change.1 + momentum * heading.1).clamp_length_max(touch.friction * pressure);
            *heading = Unknowns(pressure - value.0, friction - value.1);
            *value = Unknowns(pressure, friction);
        }
    }

    /// The friction that was left out of the solve, from the pressures that it found.
    pub fn rub(&mut self, movers: &mut Movers) {
        let rubs = |touch: &Touch| !touch.is_monolithic && touch.friction > 0.0;
        if self.rows.iter().any(|row| rubs(&row.touch) && row.value.0 > 0.0) {
            self.rows.iter_mut().for_each(|row| row.heading = Unknowns::default());
            for _ in 0..RUBBING_SWEEPS {
                self.sweep_over(movers, false, rubs);
                self.advance(0.6);
                self.push(movers);
                movers.respond();
            }
        }
    }

    pub fn grips(&self) -> Vec<Grip> {
        let grip = |&Row { touch: Touch { key, point, normal, .. }, value, .. }: &Row| Grip {
            key,
            point,
            normal,
            force: (value.0 * normal + value.1) / self.dt,
        };
        let mut grips: Vec<Grip> = self.rows.iter().filter(|row| row.value.0 > 0.0).map(grip).collect();
        grips.sort_unstable_by_key(|grip| grip.key);
        grips
    }
}
