//! A point of contact as three rows: along its normal, and two across it. The rows are kept for a whole step.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use crate::rigid::collision::ManifoldPoint;
use crate::rigid::engine::{Model, SAME_NORMAL, SAME_POINT};
use crate::rigid::rows::{ConstraintAxis, DTwist, Jacobian, SolverBody};

/// In sizes: a new contact that is no deeper is corrected at once. A deeper one is eased apart.
const SLOP: f64 = 2e-3;
/// In sizes a second at the reference size: how fast a deeper overlap is eased apart.
const DEPENETRATION_SPEED: f64 = 1.5;
/// In sizes: the noise in a measured gap.
const NOISE: f64 = 2e-5;

/// What a contact hands on to the next step's.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct CachedContact {
    /// A wall keeps its own number here.
    pub pair: [usize; 2],
    pub point: DVec3,
    pub normal: DVec3,
    pub presses: bool,
    gap: f64,
    /// The overlap that is not corrected yet.
    allowed_overlap: f64,
    /// The slip from friction's anchor.
    shear: DVec3,
    integral: f64,
}

pub(super) struct Contact {
    pub normal: ConstraintAxis,
    pub tangents: [ConstraintAxis; 2],
    pub friction: f64,
    pub bounce: f64,
    /// The sum of its normal impulses in this substep.
    pub normal_impulse: f64,
    /// The sum of its friction impulses in this substep.
    pub friction_impulse: DVec2,
    /// The rate along the normal before those impulses. It is negative while the bodies close.
    pub approach: f64,
    /// The penalty method's sum of past depths.
    pub integral: f64,
    /// The point as it was found at the start of the step.
    touch: ManifoldPoint,
    shear: DVec2,
    allowed_overlap: f64,
    depenetration_speed: f64,
    has_pressed: bool,
}

impl Contact {
    /// `before` has the pair's contacts of the last step.
    pub fn new(
        model: &Model,
        mut touch: ManifoldPoint,
        solver_bodies: &[SolverBody],
        before: &[CachedContact],
    ) -> Self {
        let size = f64::from(model.size);
        let bodies = touch.bodies.map(|body| body.min(model.bodies.len()));
        let same = before
            .iter()
            .filter(|old| old.normal.dot(touch.normal) > SAME_NORMAL)
            .map(|old| (old, old.point.distance(touch.points[0])));
        let old = same
            .filter(|(_, distance)| *distance < SAME_POINT * size)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(old, _)| old);
        // The gap is measured in 32 bits, and its noise is as large as what a resting body sinks in.
        touch.gap =
            old.filter(|old| (old.gap - touch.gap).abs() < NOISE * size).map_or(touch.gap, |old| old.gap);
        let depth = (-touch.gap).max(0.0);

        let pair = bodies.map(|body| &solver_bodies[body]);
        let levers = [0, 1].map(|side| touch.points[side] - pair[side].centre);
        let axis = |direction: DVec3| ConstraintAxis::new(bodies, Jacobian::along(direction, levers), pair);
        let (u, v) = touch.normal.any_orthonormal_pair();
        let [first, second] =
            [&model.bodies[bodies[0]], model.bodies.get(bodies[1]).unwrap_or(&model.bodies[bodies[0]])];
        Self {
            normal: axis(touch.normal),
            tangents: [axis(u), axis(v)],
            friction: 0.5 * f64::from(first.friction + second.friction),
            bounce: 0.5 * f64::from(first.bounce + second.bounce),
            normal_impulse: 0.0,
            friction_impulse: DVec2::ZERO,
            approach: 0.0,
            integral: old.map_or(0.0, |old| old.integral),
            touch,
            shear: old.map_or(DVec2::ZERO, |old| DVec2::new(old.shear.dot(u), old.shear.dot(v))),
            allowed_overlap: old
                .map_or(if depth > SLOP * size { depth } else { 0.0 }, |old| depth.min(old.allowed_overlap)),
            depenetration_speed: DEPENETRATION_SPEED * size / f64::from(model.time_scale()),
            has_pressed: false,
        }
    }

    /// The gap, which is negative in overlap, once the bodies have `moved` since the step began, `elapsed` seconds ago.
    pub fn gap(&self, moved: &[DTwist], elapsed: f64) -> f64 {
        self.touch.gap
            + self.opened(moved, elapsed)
            + (self.allowed_overlap - self.depenetration_speed * elapsed).max(0.0)
    }

    pub fn sliding(&self, twists: &[DTwist]) -> DVec2 {
        DVec2::new(self.tangents[0].rate(twists), self.tangents[1].rate(twists))
    }

    fn opened(&self, moved: &[DTwist], elapsed: f64) -> f64 {
        self.normal.rate(moved) + elapsed * self.touch.deformation_velocity.dot(self.touch.normal)
    }

    fn deformation_slip(&self) -> DVec2 {
        DVec2::from(
            self.tangents
                .each_ref()
                .map(|axis| self.touch.deformation_velocity.dot(axis.jacobian.0[1].force)),
        )
    }

    /// How fast the two surfaces part.
    pub fn separation_speed(&self, twists: &[DTwist]) -> f64 {
        self.opened(twists, 1.0)
    }

    /// How fast they slide on each other.
    pub fn slip_velocity(&self, twists: &[DTwist]) -> DVec2 {
        self.sliding(twists) + self.deformation_slip()
    }

    /// How far they have slid from friction's anchor.
    pub fn slip(&self, moved: &[DTwist], elapsed: f64) -> DVec2 {
        self.shear + self.sliding(moved) + elapsed * self.deformation_slip()
    }

    /// Drags the anchor along, as friction does once it is at its limit.
    pub fn drag_anchor(&mut self, slip: DVec2) {
        self.shear -= slip;
    }

    /// One mobility for both tangents, so that friction opposes the slip exactly.
    pub fn tangent_mobility(&self) -> f64 {
        self.tangents[0].mobility().max(self.tangents[1].mobility()).max(f64::MIN_POSITIVE)
    }

    pub fn start_substep(&mut self, twists: &[DTwist]) {
        self.approach = self.separation_speed(twists);
        self.normal_impulse = 0.0;
        self.friction_impulse = DVec2::ZERO;
    }

    /// Adds to the substep's impulse, which cannot pull.
    pub fn add_normal_impulse(&mut self, impulse: f64, twists: &mut [DTwist]) {
        let impulse = impulse.max(-self.normal_impulse);
        self.normal.apply_impulse(impulse, twists);
        self.normal_impulse += impulse;
        self.has_pressed |= impulse > 0.0;
    }

    /// Adds to the substep's friction, within Coulomb's cone `|λₜ| ≤ μ λₙ`. Returns the share of the total that was
    /// too much.
    pub fn add_friction_impulse(&mut self, impulse: DVec2, twists: &mut [DTwist]) -> f64 {
        let wanted = self.friction_impulse + impulse;
        let excess = (1.0 - self.friction * self.normal_impulse / wanted.length()).max(0.0);
        let change = (1.0 - excess) * wanted - self.friction_impulse;
        self.tangents[0].apply_impulse(change.x, twists);
        self.tangents[1].apply_impulse(change.y, twists);
        self.friction_impulse += change;
        excess
    }

    /// Impulses that make the bodies part at the speed that their bounce gives, and stop sliding if they can.
    pub fn resolve_impact(&mut self, impact_speed: f64, twists: &mut [DTwist]) {
        let separation_speed = if self.approach < -impact_speed { -self.bounce * self.approach } else { 0.0 };
        self.add_normal_impulse(
            (separation_speed - self.separation_speed(twists)) / self.normal.mobility(),
            twists,
        );
        self.add_friction_impulse(-self.slip_velocity(twists) / self.tangent_mobility(), twists);
    }

    pub fn cached(&self, moved: &[DTwist], elapsed: f64, first: &SolverBody) -> CachedContact {
        let ManifoldPoint { bodies: pair, normal, points, gap, .. } = self.touch;
        let DTwist { linear: shift, angular: turn } = moved[pair[0]];
        let slip = if self.normal_impulse > 0.0 { self.slip(moved, elapsed) } else { DVec2::ZERO };
        CachedContact {
            pair,
            point: points[0] + shift + turn.cross(points[0] - (first.centre - shift)),
            normal,
            presses: self.has_pressed,
            gap: gap + self.opened(moved, elapsed),
            allowed_overlap: (self.allowed_overlap - self.depenetration_speed * elapsed).max(0.0),
            shear: slip.x * self.tangents[0].jacobian.0[1].force
                + slip.y * self.tangents[1].jacobian.0[1].force,
            integral: self.integral,
        }
    }
}
