//! The description of a joint. Every kind is some freedoms of one general joint.

use glam::{Quat, Vec3};

use super::Transmission;

/// A way that a joint's second body can move, seen from its frame on the first. Lengths are in metres and
/// angles in radians.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinate {
    X,
    Y,
    Z,
    /// These count whole turns.
    TurnX,
    TurnY,
    TurnZ,
    /// Between the anchors. A joint that uses it uses no other.
    Distance,
    /// Between the two frames' X axes. It takes only an upper limit.
    Swing,
}

impl Coordinate {
    pub const COUNT: usize = crate::drive::JOINT_COORDINATES;
    pub const ALL: [Self; Self::COUNT] =
        [Self::X, Self::Y, Self::Z, Self::TurnX, Self::TurnY, Self::TurnZ, Self::Distance, Self::Swing];

    pub fn is_angle(self) -> bool {
        matches!(self, Self::TurnX | Self::TurnY | Self::TurnZ | Self::Swing)
    }
}

/// A motor follows the [`Drive`](crate::Drive)'s goal for its coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Motor {
    /// Whether the goal is a position, and not a speed.
    pub seeks_position: bool,
    /// The most force or torque; it may be infinite.
    pub strength: f32,
    /// The fastest that it moves on the way to a position.
    pub top_speed: f32,
}

impl Motor {
    pub fn speed(strength: f32) -> Self {
        Self { seeks_position: false, strength, top_speed: f32::INFINITY }
    }

    pub fn position(strength: f32, top_speed: f32) -> Self {
        Self { seeks_position: true, strength, top_speed }
    }
}

/// What acts along one coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Freedom {
    /// Equal limits lock it. Only a distance can be locked anywhere but at 0, and it has no other lower limit.
    pub least: f32,
    pub most: f32,
    /// The force or torque that it takes to move it.
    pub friction: f32,
    pub stiffness: f32,
    pub damping: f32,
    /// Where the spring is slack.
    pub rest: f32,
    pub motor: Option<Motor>,
}

impl Freedom {
    pub const FREE: Self = Self::between(f32::NEG_INFINITY, f32::INFINITY);
    pub const LOCKED: Self = Self::between(0.0, 0.0);

    pub const fn between(least: f32, most: f32) -> Self {
        Self { least, most, friction: 0.0, stiffness: 0.0, damping: 0.0, rest: 0.0, motor: None }
    }

    pub fn is_locked(&self) -> bool {
        self.least == self.most
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Joint {
    /// The two bodies, by their places in the scene. `None` is the world.
    pub first: Option<usize>,
    pub second: usize,
    /// The joint's point on each body, in the world at the start.
    pub anchors: [Vec3; 2],
    /// The joint's frame in the world at the start, when all its angles are 0.
    pub rotation: Quat,
    /// What acts along each [`Coordinate`].
    pub freedoms: [Freedom; Coordinate::COUNT],
    /// It lets go for good once it carries more. The torque is about the second anchor.
    pub break_force: f32,
    pub break_torque: f32,
    /// Whether its two bodies collide with each other while it holds.
    pub collides: bool,
    pub transmission: Option<Transmission>,
}

impl Joint {
    /// With the `locked` coordinates locked and the others free, and its X axis along `axis`.
    pub fn new(first: Option<usize>, second: usize, anchor: Vec3, axis: Vec3, locked: &[Coordinate]) -> Self {
        Self {
            first,
            second,
            anchors: [anchor; 2],
            rotation: Quat::from_rotation_arc(Vec3::X, axis.normalize()),
            freedoms: Coordinate::ALL
                .map(|coordinate| if locked.contains(&coordinate) { Freedom::LOCKED } else { Freedom::FREE }),
            break_force: f32::INFINITY,
            break_torque: f32::INFINITY,
            collides: false,
            transmission: None,
        }
    }

    pub fn fixed(first: Option<usize>, second: usize, anchor: Vec3) -> Self {
        Self::new(first, second, anchor, Vec3::X, &Coordinate::ALL[..6])
    }

    pub fn ball(first: Option<usize>, second: usize, anchor: Vec3, axis: Vec3) -> Self {
        Self::new(first, second, anchor, axis, &Coordinate::ALL[..3])
    }

    pub fn hinge(first: Option<usize>, second: usize, anchor: Vec3, axis: Vec3) -> Self {
        use Coordinate::{TurnY, TurnZ, X, Y, Z};
        Self::new(first, second, anchor, axis, &[X, Y, Z, TurnY, TurnZ])
    }

    pub fn slider(first: Option<usize>, second: usize, anchor: Vec3, axis: Vec3) -> Self {
        Self::new(first, second, anchor, axis, &Coordinate::ALL[1..6])
    }

    /// Whether it is a rod, a rope or a spring.
    pub fn is_span(&self) -> bool {
        self[Coordinate::Distance] != Freedom::FREE
    }

    /// A rod, a rope or a spring, by what acts along the `distance`.
    pub fn span(first: Option<usize>, second: usize, anchors: [Vec3; 2], distance: Freedom) -> Self {
        let mut joint =
            Self { anchors, collides: true, ..Self::new(first, second, anchors[0], Vec3::X, &[]) };
        joint[Coordinate::Distance] = distance;
        joint
    }
}

impl std::ops::Index<Coordinate> for Joint {
    type Output = Freedom;

    fn index(&self, coordinate: Coordinate) -> &Freedom {
        &self.freedoms[coordinate as usize]
    }
}

impl std::ops::IndexMut<Coordinate> for Joint {
    fn index_mut(&mut self, coordinate: Coordinate) -> &mut Freedom {
        &mut self.freedoms[coordinate as usize]
    }
}
