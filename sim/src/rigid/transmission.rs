//! Joints that tie one motion to another by a ratio: gears, a rack and its pinion, and a rope over pulleys.

use glam::{Mat3, Quat, Vec3};

use super::{Coordinate, Freedom, Joint};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transmission {
    /// `α + ratio β = 0`, for the first and the second body's angles about their axes. Both are taken from the line
    /// between the anchors, so the pair may be carried about. They are the coordinates `TurnY` and `TurnX`.
    Gear { ratio: f32, second_rotation: Quat },
    /// `Y = radius TurnX`: the second body rolls along the first.
    Rack { radius: f32 },
    /// The joint's `Distance` is `a + ratio b`, for the lengths of rope from the two anchors to their wheels. Those
    /// are fixed in the world.
    Pulley { wheels: [Vec3; 2], ratio: f32 },
}

/// The frame with its X axis along `axis`, and its Y axis as near to `toward` as can be.
fn frame(axis: Vec3, toward: Vec3) -> Option<Quat> {
    /// The sine of the least angle between the two.
    const LEAST_ANGLE: f32 = 1e-3;
    let x = axis.try_normalize()?;
    let z = Some(x.cross(toward.try_normalize()?)).filter(|z| z.length() > LEAST_ANGLE)?.normalize();
    Some(Quat::from_mat3(&Mat3::from_cols(x, z.cross(x), z)).normalize())
}

impl Joint {
    /// Gears about `axes` through their `centres`. The first turns `ratio` times backward for each turn of the second.
    /// `None` if one's centre is on the other's axis.
    pub fn gear(bodies: [usize; 2], centres: [Vec3; 2], axes: [Vec3; 2], ratio: f32) -> Option<Self> {
        let line = centres[1] - centres[0];
        Some(Self {
            anchors: centres,
            rotation: frame(axes[0], line)?,
            transmission: Some(Transmission::Gear { ratio, second_rotation: frame(axes[1], -line)? }),
            ..Self::new(Some(bodies[0]), bodies[1], centres[0], Vec3::X, &[])
        })
    }

    /// A pinion about `axis` through `centre`, whose teeth meet the rack's at `pitch_point`. `None` if that is on the axis.
    pub fn rack(
        rack: Option<usize>,
        pinion: usize,
        centre: Vec3,
        axis: Vec3,
        pitch_point: Vec3,
    ) -> Option<Self> {
        let arm = (centre - pitch_point).reject_from(axis);
        Some(Self {
            rotation: frame(axis, axis.cross(arm))?,
            transmission: Some(Transmission::Rack { radius: arm.length() }),
            ..Self::new(rack, pinion, centre, axis, &[])
        })
    }

    /// A rope that is taut at the start, from each of the `anchors` up to its wheel. It has `ratio` falls on the second side.
    pub fn pulley(bodies: [usize; 2], anchors: [Vec3; 2], wheels: [Vec3; 2], ratio: f32) -> Self {
        let length = anchors[0].distance(wheels[0]) + ratio * anchors[1].distance(wheels[1]);
        let mut joint = Self::span(Some(bodies[0]), bodies[1], anchors, Freedom::FREE);
        joint[Coordinate::Distance].most = length;
        Self { transmission: Some(Transmission::Pulley { wheels, ratio }), ..joint }
    }
}
