//! The parameters for a joint's degree of freedom: limits, friction, a spring and a motor.

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Signal};
use flotsam_sim::rigid::{Coordinate, Freedom, Motor};

use super::{RigidJoint, unlimited_if_zero};
use crate::warn_unused;

/// The speed or the position that a motor drives a coordinate to.
pub struct MotorGoal {
    pub coordinate: Coordinate,
    signal: Signal,
    /// Which of its components counts, if the signal is a vector.
    component: Option<usize>,
    /// The typed value at which the coordinate is 0.
    zero: f64,
}

impl MotorGoal {
    pub fn at(&self, frame: f64) -> Result<f32, Diagnostic> {
        let typed = self.component.map_or_else(
            || self.signal.number(frame),
            |component| Ok(self.signal.vector(frame)?[component]),
        )?;
        Ok(to_solver_units(self.coordinate, typed - self.zero))
    }
}

/// Angles are typed in degrees, and solved in radians.
fn to_solver_units(coordinate: Coordinate, typed: f64) -> f32 {
    (if coordinate.is_angle() { typed.to_radians() } else { typed }) as f32
}

/// How far a joint may move along one coordinate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Travel {
    Locked,
    Free,
    Limited,
}

/// What a motor keeps.
#[derive(Clone, Copy)]
enum MotorMode {
    Speed,
    Position,
}

fn motor_choice(name: &'static str) -> Choice<Option<MotorMode>> {
    Choice::new(
        name,
        &[("none", None), ("speed", Some(MotorMode::Speed)), ("position", Some(MotorMode::Position))],
    )
}

/// One set of these parameters: numbers for one coordinate, or vectors for three.
pub(super) struct FreedomParams {
    pub names: ParamNames,
    pub is_angle: bool,
    pub is_vector: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ParamNames {
    pub least: &'static str,
    pub most: &'static str,
    pub friction: &'static str,
    pub stiffness: &'static str,
    pub damping: &'static str,
    pub rest: &'static str,
    pub motor: &'static str,
    pub speed: &'static str,
    pub target: &'static str,
    pub strength: &'static str,
    pub top_speed: &'static str,
}

impl ParamNames {
    /// The names on a joint that has one free coordinate.
    pub const UNPREFIXED: Self = Self {
        least: "least",
        most: "most",
        friction: "friction",
        stiffness: "stiffness",
        damping: "damping",
        rest: "rest",
        motor: "motor",
        speed: "speed",
        target: "target",
        strength: "strength",
        top_speed: "top_speed",
    };
}

struct Units {
    position: &'static str,
    speed: &'static str,
    force: &'static str,
    stiffness: &'static str,
    damping: &'static str,
}

const ANGULAR_UNITS: Units =
    Units { position: "°", speed: "°/s", force: "N·m", stiffness: "N·m/rad", damping: "N·m·s/rad" };
const LINEAR_UNITS: Units =
    Units { position: "m", speed: "m/s", force: "N", stiffness: "N/m", damping: "N·s/m" };

impl FreedomParams {
    pub fn add_to(&self, descriptor: Descriptor) -> Descriptor {
        let ParamNames {
            least,
            most,
            friction,
            stiffness,
            damping,
            rest,
            motor,
            speed,
            target,
            strength,
            top_speed,
        } = self.names;
        let units = if self.is_angle { ANGULAR_UNITS } else { LINEAR_UNITS };
        let usual_limit = if self.is_angle { 45.0 } else { 0.5 };
        let usual_speed = if self.is_angle { 360.0 } else { 1.0 };
        let param = |name, default: f64, unit, help| {
            if self.is_vector {
                ParamSpec::vector(name, [default; 3], unit, help)
            } else {
                ParamSpec::number(name, default, unit, help)
            }
        };
        descriptor
            .param(param(least, -usual_limit, units.position, "The lower limit."))
            .param(param(most, usual_limit, units.position, "The upper limit."))
            .param(
                param(friction, 0.0, units.force, "The force or torque that is needed to move it.")
                    .at_least(0.0),
            )
            .param(
                param(
                    stiffness,
                    0.0,
                    units.stiffness,
                    "The stiffness of a spring that pulls it toward `rest`.",
                )
                .at_least(0.0),
            )
            .param(param(damping, 0.0, units.damping, "Resists in proportion to speed.").at_least(0.0))
            .param(param(rest, 0.0, units.position, "Where the spring is slack."))
            .param(ParamSpec::choice(motor_choice(motor), "Whether a motor holds a speed or a position."))
            .param(param(speed, 0.0, units.speed, "The motor's speed.").animated().only_if(motor, "speed"))
            .param(
                param(target, 0.0, units.position, "Where the motor goes. Whole turns count.")
                    .animated()
                    .only_if(motor, "position"),
            )
            .param(
                param(strength, 0.0, units.force, "The motor's largest force or torque. 0 is no limit.")
                    .at_least(0.0),
            )
            .param(
                param(
                    top_speed,
                    usual_speed,
                    units.speed,
                    "The motor's top speed on the way to the target. 0 is no limit.",
                )
                .at_least(0.0)
                .only_if(motor, "position"),
            )
    }

    /// Sets `coordinates` of the joint, each by its choice of `locked`, `free` or `limited`.
    pub fn apply(
        &self,
        context: &Context,
        rigid_joint: &mut RigidJoint,
        coordinates: &[(Coordinate, Travel)],
    ) -> Result<(), Diagnostic> {
        let ParamNames {
            least,
            most,
            friction,
            stiffness,
            damping,
            rest,
            motor,
            speed,
            target,
            strength,
            top_speed,
        } = self.names;
        if coordinates.iter().all(|(_, travel)| *travel == Travel::Locked) {
            warn_unused(
                context,
                &[least, most, friction, stiffness, damping, rest, motor, speed, target, strength, top_speed],
                "while these axes are locked",
            );
            return Ok(());
        }
        if coordinates.iter().all(|(_, travel)| *travel != Travel::Limited) {
            warn_unused(context, &[least, most], "unless the motion is \"limited\"");
        }
        if !context.is_set(motor) {
            warn_unused(context, &[strength], "without a motor");
        }
        if !context.is_set(stiffness) {
            warn_unused(context, &[rest], "without a stiffness");
        }
        for (component, &(coordinate, travel)) in
            coordinates.iter().enumerate().filter(|(_, (_, travel))| *travel != Travel::Locked)
        {
            let typed =
                |name| if self.is_vector { context.vector(name)[component] } else { context.number(name) };
            let zero = if coordinate == Coordinate::TurnX { rigid_joint.start_angle } else { 0.0 };
            let mut freedom = Freedom::FREE;
            let position = |name| to_solver_units(coordinate, typed(name) - zero);
            if travel == Travel::Limited {
                freedom.least = position(least);
                freedom.most = position(most);
                if freedom.least >= freedom.most {
                    return Err(Diagnostic::error(format!("this must be more than `{least}`")).on_field(most));
                }
                if !(freedom.least..=freedom.most).contains(&0.0) {
                    context.warn(
                        Diagnostic::warning("the joint starts outside its limits, and will snap to them")
                            .on_field(least),
                    );
                }
            }
            freedom.friction = typed(friction) as f32;
            freedom.stiffness = typed(stiffness) as f32;
            freedom.damping = typed(damping) as f32;

            freedom.rest = if freedom.stiffness > 0.0 { position(rest) } else { 0.0 };
            let max_force = unlimited_if_zero(typed(strength) as f32);
            let max_speed = unlimited_if_zero(to_solver_units(coordinate, typed(top_speed)));
            if let Some(mode) = context.choice(motor_choice(motor)) {
                let goal = |name, zero| MotorGoal {
                    coordinate,
                    signal: context.signal(name),
                    component: self.is_vector.then_some(component),
                    zero,
                };
                match mode {
                    MotorMode::Speed => {
                        freedom.motor = Some(Motor::speed(max_force));
                        rigid_joint.goals.push(goal(speed, 0.0));
                    }
                    MotorMode::Position => {
                        freedom.motor = Some(Motor::position(max_force, max_speed));
                        rigid_joint.goals.push(goal(target, zero));
                    }
                }
            }
            rigid_joint.joint[coordinate] = freedom;
        }
        Ok(())
    }
}
