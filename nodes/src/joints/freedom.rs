//! The parameters for what acts along a way that a joint can move: limits, friction, a spring and a motor.

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Signal};
use flotsam_sim::rigid::{Coordinate, Freedom, Motor};

use super::{Tie, endless_if_zero};
use crate::warn_unused;

/// What a motor is after.
pub struct Goal {
    pub coordinate: Coordinate,
    signal: Signal,
    /// Of a vector.
    part: Option<usize>,
    zero: f64,
}

impl Goal {
    pub fn at(&self, frame: f64) -> Result<f32, Diagnostic> {
        let typed = self
            .part
            .map_or_else(|| self.signal.number(frame), |part| Ok(self.signal.vector(frame)?[part]))?;
        Ok(from_typed(self.coordinate, typed - self.zero))
    }
}

fn from_typed(coordinate: Coordinate, typed: f64) -> f32 {
    (if coordinate.is_angle() { typed.to_radians() } else { typed }) as f32
}

/// How far a joint may move along one coordinate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Range {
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

/// A set of those parameters: numbers for one coordinate, or vectors for three.
pub(super) struct Dials {
    pub names: [&'static str; 11],
    pub is_angle: bool,
    pub is_vector: bool,
}

pub(super) const PLAIN: [&str; 11] = [
    "least",
    "most",
    "friction",
    "stiffness",
    "damping",
    "rest",
    "motor",
    "speed",
    "target",
    "strength",
    "top_speed",
];

impl Dials {
    pub fn add_to(&self, descriptor: Descriptor) -> Descriptor {
        let [least, most, friction, stiffness, damping, rest, motor, speed, target, strength, top_speed] =
            self.names;
        let ([place, pace, effort, spring, damper], reach, usual_speed) = match self.is_angle {
            true => (["°", "°/s", "N·m", "N·m/rad", "N·m·s/rad"], 45.0, 360.0),
            false => (["m", "m/s", "N", "N/m", "N·s/m"], 0.5, 1.0),
        };
        let dial = |name, default: f64, unit, help| match self.is_vector {
            true => ParamSpec::vector(name, [default; 3], unit, help),
            false => ParamSpec::number(name, default, unit, help),
        };
        descriptor
            .param(dial(least, -reach, place, "The lower limit."))
            .param(dial(most, reach, place, "The upper limit."))
            .param(dial(friction, 0.0, effort, "What it takes to move it.").at_least(0.0))
            .param(dial(stiffness, 0.0, spring, "Of a spring.").at_least(0.0))
            .param(dial(damping, 0.0, damper, "Resists in proportion to speed.").at_least(0.0))
            .param(dial(rest, 0.0, place, "Where the spring is slack."))
            .param(ParamSpec::choice(motor_choice(motor), "What a motor keeps."))
            .param(dial(speed, 0.0, pace, "The motor's.").animated().only_if(motor, "speed"))
            .param(
                dial(target, 0.0, place, "Where the motor goes. Whole turns count.")
                    .animated()
                    .only_if(motor, "position"),
            )
            .param(dial(strength, 0.0, effort, "The most that the motor gives. 0 is no limit.").at_least(0.0))
            .param(
                dial(top_speed, usual_speed, pace, "On the way to the target. 0 is no limit.")
                    .at_least(0.0)
                    .only_if(motor, "position"),
            )
    }

    /// Sets `coordinates` of the tie, each by its choice of `locked`, `free` or `limited`.
    pub fn apply(
        &self,
        context: &Context,
        tie: &mut Tie,
        coordinates: &[(Coordinate, Range)],
    ) -> Result<(), Diagnostic> {
        let [least, most, friction, stiffness, damping, rest, motor, speed, target, strength, top_speed] =
            self.names;
        if coordinates.iter().all(|(_, range)| *range == Range::Locked) {
            warn_unused(context, &self.names, "while these axes are locked");
            return Ok(());
        }
        let idle = [
            (
                coordinates.iter().all(|(_, range)| *range != Range::Limited),
                &[least, most][..],
                "unless the motion is \"limited\"",
            ),
            (!context.is_set(motor), &[strength], "without a motor"),
            (!context.is_set(stiffness), &[rest], "without a stiffness"),
        ];
        idle.into_iter()
            .filter(|(is_idle, ..)| *is_idle)
            .for_each(|(_, names, why)| warn_unused(context, names, why));
        for (part, &(coordinate, range)) in
            coordinates.iter().enumerate().filter(|(_, (_, range))| *range != Range::Locked)
        {
            let typed = |name| if self.is_vector { context.vector(name)[part] } else { context.number(name) };
            let zero = if coordinate == Coordinate::TurnX { tie.start_angle } else { 0.0 };
            let mut freedom = Freedom::FREE;
            let place = |name| from_typed(coordinate, typed(name) - zero);
            if range == Range::Limited {
                freedom.least = place(least);
                freedom.most = place(most);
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
            [freedom.friction, freedom.stiffness, freedom.damping] =
                [friction, stiffness, damping].map(|name| typed(name) as f32);
            freedom.rest = if freedom.stiffness > 0.0 { place(rest) } else { 0.0 };
            let power = endless_if_zero(typed(strength) as f32);
            let fastest = endless_if_zero(from_typed(coordinate, typed(top_speed)));
            let driven = match context.choice(motor_choice(motor)) {
                Some(MotorMode::Speed) => Some((Motor::speed(power), speed, 0.0)),
                Some(MotorMode::Position) => Some((Motor::position(power, fastest), target, zero)),
                None => None,
            };
            if let Some((motor, goal, zero)) = driven {
                freedom.motor = Some(motor);
                tie.goals.push(Goal {
                    coordinate,
                    signal: context.signal(goal),
                    part: self.is_vector.then_some(part),
                    zero,
                });
            }
            tie.joint[coordinate] = freedom;
        }
        Ok(())
    }
}
