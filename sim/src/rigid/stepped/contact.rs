//! A point of contact as three rows: along its normal, and two across it. The rows are kept for a whole step.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use crate::rigid::collision::ManifoldPoint;
use crate::rigid::engine::{Model, SAME_POINT};
use crate::rigid::rows::{ConstraintAxis, DTwist, Jacobian, SolverBody};
use crate::rigid::touch::Touch;

/// In sizes: a new contact that is no deeper is corrected at once. A deeper one is eased apart.
const SLOP: f64 = 2e-3;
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
    /// On the second body, as a direct solve found it.
    pub force: DVec3,
    gap: f64,
    /// The overlap that is not corrected yet.
    allowed_overlap: f64,
    /// The slip from friction's anchor.
    shear: DVec3,
    integral: f64,
}

impl CachedContact {
    pub fn bearing(touch: &ManifoldPoint, force: DVec3) -> Self {
        Self { force, presses: force != DVec3::ZERO, ..Self::struck(touch) }
    }

    pub fn struck(touch: &ManifoldPoint) -> Self {
        Self {
            pair: touch.bodies,
            point: touch.points[0],
            normal: touch.normal,
            presses: true,
            ..Self::default()
        }
    }
}

pub(super) struct Contact {
    pub normal: ConstraintAxis,
    pub tangents: [ConstraintAxis; 2],
    pub friction: f64,
    pub bounce: f64,
    /// If it resists rolling: the rows about its tangents, and the most torque for a unit of normal force.
    rolling: Option<Box<([ConstraintAxis; 2], f64)>>,
    /// The sum of its normal impulses in this substep.
    pub normal_impulse: f64,
    /// The sum of its friction impulses in this substep.
    pub friction_impulse: DVec2,
    /// The rate along the normal before those impulses. It is negative while the bodies close.
    pub approach: f64,
    /// In metres: the penalty method's integral of past depths, over its time constant.
    pub integral: f64,
    /// The point as it was found at the start of the step.
    touch: ManifoldPoint,
    shear: DVec2,
    allowed_overlap: f64,
    depenetration_speed: f64,
    slop: f64,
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
        let found = Touch::new(model, touch, solver_bodies);
        let old = found.nearest(before.iter(), |old| (old.point, old.normal));
        let old = old.filter(|(_, distance)| *distance < SAME_POINT * size).map(|(old, _)| old);
        // The gap is measured in 32 bits, and its noise is as large as what a resting body sinks in.
        touch.gap =
            old.filter(|old| (old.gap - touch.gap).abs() < NOISE * size).map_or(touch.gap, |old| old.gap);
        let depth = (-touch.gap).max(0.0);

        let row = |jacobian| {
            ConstraintAxis::new(found.bodies, jacobian, found.bodies.map(|body| &solver_bodies[body]))
        };
        let (u, v) = touch.normal.any_orthonormal_pair();
        Self {
            normal: row(found.along(touch.normal)),
            tangents: [u, v].map(|tangent| row(found.along(tangent))),
            friction: found.friction,
            bounce: found.bounce,
            rolling: (found.rolling_arm > 0.0)
                .then(|| Box::new(([u, v].map(|axis| row(Jacobian::about(axis))), found.rolling_arm))),
            normal_impulse: 0.0,
            friction_impulse: DVec2::ZERO,
            approach: 0.0,
            integral: old.map_or(0.0, |old| old.integral),
            touch,
            shear: old.map_or(DVec2::ZERO, |old| DVec2::new(old.shear.dot(u), old.shear.dot(v))),
            allowed_overlap: old
                .map_or(if depth > SLOP * size { depth } else { 0.0 }, |old| depth.min(old.allowed_overlap)),
            depenetration_speed: model.depenetration_speed(),
            slop: SLOP * size,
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

    /// Slows the bodies' rolling, as far as the substep's normal impulse allows.
    pub fn resist_rolling(&self, twists: &mut [DTwist]) {
        let Some((axes, arm)) = self.rolling.as_deref() else { return };
        let mobility = axes[0].mobility().max(axes[1].mobility()).max(f64::MIN_POSITIVE);
        let rolling = DVec2::from(axes.each_ref().map(|axis| axis.rate(twists)));
        let impulse = (-rolling / mobility).clamp_length_max(arm * self.normal_impulse);
        axes.iter().zip(impulse.to_array()).for_each(|(axis, impulse)| axis.apply_impulse(impulse, twists));
    }

    /// Returns the `gap` that is left to mend in a substep of `h`. What is deeper than the bodies' own approach explains
    /// has been forced on them, as by a weld, and is eased apart like an overlap at the start.
    pub fn give_way(&mut self, gap: f64, h: f64) -> f64 {
        let deepest = self.slop + h * (-self.approach).max(0.0);
        self.allowed_overlap += (-gap - deepest).max(0.0);
        gap.max(-deepest)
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
            force: DVec3::ZERO,
            gap: gap + self.opened(moved, elapsed),
            allowed_overlap: (self.allowed_overlap - self.depenetration_speed * elapsed).max(0.0),
            shear: slip.x * self.tangents[0].jacobian.0[1].force
                + slip.y * self.tangents[1].jacobian.0[1].force,
            integral: self.integral,
        }
    }
}
