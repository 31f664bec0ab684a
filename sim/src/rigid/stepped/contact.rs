//! A point of contact as three rows: along its normal, and two across it. The rows are kept for a whole step.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use crate::rigid::collision::Touch;
use crate::rigid::engine::Model;
use crate::rigid::rows::{DTwist, Handle, Jacobian, Mover};

/// In sizes: the overlap that a new contact must answer for at once, how far a point may move and still be
/// the same one, and the noise in a gap.
const SLOP: f64 = 2e-3;
const SAME_POINT: f64 = 0.1;
const NOISE: f64 = 2e-5;
/// In sizes a second at the reference size: how fast a deeper overlap is eased apart.
const EASE: f64 = 1.5;

/// What a contact hands on to the next step's.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// A wall keeps its own number here.
    pub pair: [usize; 2],
    pub point: DVec3,
    pub normal: DVec3,
    pub presses: bool,
    gap: f64,
    forgiven: f64,
    /// From friction's anchor.
    shear: DVec3,
    integral: f64,
}

pub(super) struct Contact {
    pub normal: Handle,
    pub across: [Handle; 2],
    pub friction: f64,
    pub bounce: f64,
    /// In this substep: the impulses, and the rate along the normal before any of them.
    pub pressed: f64,
    pub rubbed: DVec2,
    pub approach: f64,
    /// The penalty method's sum of past depths.
    pub integral: f64,
    /// At the start of the step.
    touch: Touch,
    shear: DVec2,
    forgiven: f64,
    ease: f64,
    has_pressed: bool,
}

impl Contact {
    /// `before` has the pair's contacts of the last step.
    pub fn new(model: &Model, mut touch: Touch, movers: &[Mover], before: &[Memory]) -> Self {
        let size = f64::from(model.size);
        let bodies = touch.bodies.map(|body| body.min(model.bodies.len()));
        let same = before
            .iter()
            .filter(|old| old.normal.dot(touch.normal) > 0.9)
            .map(|old| (old, old.point.distance(touch.points[0])));
        let old = same
            .filter(|(_, distance)| *distance < SAME_POINT * size)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(old, _)| old);
        // The gap is measured in 32 bits, and its noise is as large as what a resting body sinks in.
        touch.gap =
            old.filter(|old| (old.gap - touch.gap).abs() < NOISE * size).map_or(touch.gap, |old| old.gap);
        let depth = (-touch.gap).max(0.0);

        let pair = bodies.map(|body| &movers[body]);
        let levers = [0, 1].map(|side| touch.points[side] - pair[side].centre);
        let handle = |direction: DVec3| Handle::new(bodies, Jacobian::along(direction, levers), pair);
        let (u, v) = touch.normal.any_orthonormal_pair();
        let [first, second] =
            [&model.bodies[bodies[0]], model.bodies.get(bodies[1]).unwrap_or(&model.bodies[bodies[0]])];
        Self {
            normal: handle(touch.normal),
            across: [handle(u), handle(v)],
            friction: 0.5 * f64::from(first.friction + second.friction),
            bounce: 0.5 * f64::from(first.bounce + second.bounce),
            pressed: 0.0,
            rubbed: DVec2::ZERO,
            approach: 0.0,
            integral: old.map_or(0.0, |old| old.integral),
            touch,
            shear: old.map_or(DVec2::ZERO, |old| DVec2::new(old.shear.dot(u), old.shear.dot(v))),
            forgiven: old
                .map_or(if depth > SLOP * size { depth } else { 0.0 }, |old| depth.min(old.forgiven)),
            ease: EASE * size / f64::from(model.slowness()),
            has_pressed: false,
        }
    }

    /// Negative in overlap, once the bodies have `moved` since the step began, `elapsed` seconds ago.
    pub fn gap(&self, moved: &[DTwist], elapsed: f64) -> f64 {
        self.touch.gap + self.opened(moved, elapsed) + (self.forgiven - self.ease * elapsed).max(0.0)
    }

    pub fn sliding(&self, twists: &[DTwist]) -> DVec2 {
        DVec2::new(self.across[0].rate(twists), self.across[1].rate(twists))
    }

    fn opened(&self, moved: &[DTwist], elapsed: f64) -> f64 {
        self.normal.rate(moved) + elapsed * self.touch.drift.dot(self.touch.normal)
    }

    fn drift_across(&self) -> DVec2 {
        DVec2::from(self.across.each_ref().map(|handle| self.touch.drift.dot(handle.jacobian.0[1][0])))
    }

    /// How fast the two surfaces part.
    pub fn parting(&self, twists: &[DTwist]) -> f64 {
        self.opened(twists, 1.0)
    }

    /// How fast they slide on each other.
    pub fn slipping(&self, twists: &[DTwist]) -> DVec2 {
        self.sliding(twists) + self.drift_across()
    }

    /// From friction's anchor.
    pub fn slip(&self, moved: &[DTwist], elapsed: f64) -> DVec2 {
        self.shear + self.sliding(moved) + elapsed * self.drift_across()
    }

    /// Drags the anchor along, as friction does once it is at its limit.
    pub fn give_way(&mut self, slip: DVec2) {
        self.shear -= slip;
    }

    /// The same both ways, so that friction opposes the slip exactly.
    pub fn mobility_across(&self) -> f64 {
        self.across[0].mobility().max(self.across[1].mobility()).max(f64::MIN_POSITIVE)
    }

    pub fn start_substep(&mut self, twists: &[DTwist]) {
        self.approach = self.parting(twists);
        self.pressed = 0.0;
        self.rubbed = DVec2::ZERO;
    }

    /// Adds to the substep's impulse, which cannot pull.
    pub fn press(&mut self, impulse: f64, twists: &mut [DTwist]) {
        let impulse = impulse.max(-self.pressed);
        self.normal.push(impulse, twists);
        self.pressed += impulse;
        self.has_pressed |= impulse > 0.0;
    }

    /// Adds to the substep's friction, within Coulomb's cone. Returns the share of the total that was too much.
    pub fn rub(&mut self, impulse: DVec2, twists: &mut [DTwist]) -> f64 {
        let wanted = self.rubbed + impulse;
        let excess = (1.0 - self.friction * self.pressed / wanted.length()).max(0.0);
        let change = (1.0 - excess) * wanted - self.rubbed;
        self.across[0].push(change.x, twists);
        self.across[1].push(change.y, twists);
        self.rubbed += change;
        excess
    }

    /// Impulses that make the bodies part at the speed that their bounce gives, and stop sliding if they can.
    pub fn collide(&mut self, impact_speed: f64, twists: &mut [DTwist]) {
        let parting = if self.approach < -impact_speed { -self.bounce * self.approach } else { 0.0 };
        self.press((parting - self.parting(twists)) / self.normal.mobility(), twists);
        self.rub(-self.slipping(twists) / self.mobility_across(), twists);
    }

    pub fn memory(&self, moved: &[DTwist], elapsed: f64, first: &Mover) -> Memory {
        let Touch { bodies: pair, normal, points, gap, .. } = self.touch;
        let [shift, turn] = moved[pair[0]];
        let slip = if self.pressed > 0.0 { self.slip(moved, elapsed) } else { DVec2::ZERO };
        Memory {
            pair,
            point: points[0] + shift + turn.cross(points[0] - (first.centre - shift)),
            normal,
            presses: self.has_pressed,
            gap: gap + self.opened(moved, elapsed),
            forgiven: (self.forgiven - self.ease * elapsed).max(0.0),
            shear: slip.x * self.across[0].jacobian.0[1][0] + slip.y * self.across[1].jacobian.0[1][0],
            integral: self.integral,
        }
    }
}
