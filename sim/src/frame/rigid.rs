//! A frame's bodies, joints and contacts, and the attributes that they are stored as.

use flotsam_core::{Array, Attributes, BodyId, Element, Pose};
use glam::{Quat, Vec3};

use crate::rigid::Coordinate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BodyFrame {
    pub id: BodyId,
    pub pose: Pose,
    /// The centre of mass, in the world.
    pub centre: Vec3,
    /// The velocity of the centre of mass.
    pub velocity: Vec3,
    /// Angular velocity, in rad/s.
    pub spin: Vec3,
    /// The mean over the frame's steps, from all but gravity. The torque is about the centre.
    pub force: Vec3,
    pub torque: Vec3,
    /// False until it is born.
    pub is_present: bool,
    /// The sum of every fluid's [`Loads`](super::Loads) on it.
    pub fluid_force: Vec3,
    pub fluid_torque: Vec3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JointFrame {
    /// On each body, in the world.
    pub anchors: [Vec3; 2],
    /// The X axis of its frame.
    pub axis: Vec3,
    /// By [`Coordinate`].
    pub values: [f32; Coordinate::COUNT],
    pub speeds: [f32; Coordinate::COUNT],
    /// How far its locked lengths have come apart.
    pub opening: f32,
    /// On the second body, as the mean over the frame's steps. The torque is about its anchor.
    pub force: Vec3,
    pub torque: Vec3,
    /// Whether it acts: its bodies have been born, and it has not broken.
    pub is_active: bool,
    pub is_broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contact {
    pub point: Vec3,
    pub normal: Vec3,
    /// Whether the bodies met at speed there, and do not just rest or slide on each other.
    pub is_colliding: bool,
}

/// A row of a table that is stored as one attribute for each column.
pub(super) trait Row: Sized {
    const TAG: &'static str;
    const VERSION: u32;

    fn to_columns(rows: &[Self]) -> Attributes;

    /// `None` if a column is missing or has the wrong length.
    fn from_columns(columns: &Attributes) -> Option<Vec<Self>>;
}

fn column<R, T: Element>(rows: &[R], value: impl Fn(&R) -> T) -> Array {
    rows.iter().map(value).collect()
}

/// A column with `N` values in each row.
fn wide_column<R, T: Element, const N: usize>(rows: &[R], values: impl Fn(&R) -> [T; N]) -> Array {
    rows.iter().flat_map(values).collect()
}

/// Reads the columns of a table that has `rows` rows.
struct Table<'a> {
    columns: &'a Attributes,
    rows: usize,
}

impl<'a> Table<'a> {
    /// The column `first` sets the number of rows.
    fn new(columns: &'a Attributes, first: &str) -> Option<Self> {
        Some(Self { columns, rows: columns.array(first)?.len() })
    }

    fn column<T: Element>(&self, name: &str) -> Option<&'a [T]> {
        self.columns.get(name).filter(|values| values.len() == self.rows)
    }

    fn wide_column<T: Element, const N: usize>(&self, name: &str) -> Option<&'a [[T; N]]> {
        let values = self.columns.get(name).filter(|values| values.len() == N * self.rows)?;
        Some(values.as_chunks().0)
    }
}

impl Row for BodyFrame {
    const TAG: &'static str = "flotsam.bodies";
    const VERSION: u32 = 1;

    /// The fluids' loads are stored in their own layers.
    fn to_columns(bodies: &[Self]) -> Attributes {
        Attributes::default()
            .with("id", column(bodies, |body| body.id.0))
            .with("position", column(bodies, |body| body.pose.position))
            .with("rotation", wide_column(bodies, |body| body.pose.rotation.to_array()))
            .with("centre", column(bodies, |body| body.centre))
            .with("velocity", column(bodies, |body| body.velocity))
            .with("spin", column(bodies, |body| body.spin))
            .with("force", column(bodies, |body| body.force))
            .with("torque", column(bodies, |body| body.torque))
            .with("present", column(bodies, |body| body.is_present))
    }

    fn from_columns(columns: &Attributes) -> Option<Vec<Self>> {
        let table = Table::new(columns, "id")?;
        let ids = table.column::<u32>("id").filter(|ids| ids.is_sorted_by(|a, b| a < b))?;
        let positions = table.column("position")?;
        let rotations = table.wide_column("rotation")?;
        let centres = table.column("centre")?;
        let velocities = table.column("velocity")?;
        let spins = table.column("spin")?;
        let forces = table.column("force")?;
        let torques = table.column("torque")?;
        let are_present = table.column("present")?;
        let body = |row: usize| Self {
            id: BodyId(ids[row]),
            pose: Pose { position: positions[row], rotation: Quat::from_array(rotations[row]) },
            centre: centres[row],
            velocity: velocities[row],
            spin: spins[row],
            force: forces[row],
            torque: torques[row],
            is_present: are_present[row],
            fluid_force: Vec3::ZERO,
            fluid_torque: Vec3::ZERO,
        };
        Some((0..table.rows).map(body).collect())
    }
}

impl Row for JointFrame {
    const TAG: &'static str = "flotsam.joints";
    const VERSION: u32 = 1;

    fn to_columns(joints: &[Self]) -> Attributes {
        Attributes::default()
            .with("anchors", wide_column(joints, |joint| joint.anchors))
            .with("axis", column(joints, |joint| joint.axis))
            .with("values", wide_column(joints, |joint| joint.values))
            .with("speeds", wide_column(joints, |joint| joint.speeds))
            .with("opening", column(joints, |joint| joint.opening))
            .with("force", column(joints, |joint| joint.force))
            .with("torque", column(joints, |joint| joint.torque))
            .with("active", column(joints, |joint| joint.is_active))
            .with("broken", column(joints, |joint| joint.is_broken))
    }

    fn from_columns(columns: &Attributes) -> Option<Vec<Self>> {
        let table = Table::new(columns, "axis")?;
        let anchors = table.wide_column("anchors")?;
        let axes = table.column("axis")?;
        let values = table.wide_column("values")?;
        let speeds = table.wide_column("speeds")?;
        let openings = table.column("opening")?;
        let forces = table.column("force")?;
        let torques = table.column("torque")?;
        let are_active = table.column("active")?;
        let are_broken = table.column("broken")?;
        let joint = |row: usize| Self {
            anchors: anchors[row],
            axis: axes[row],
            values: values[row],
            speeds: speeds[row],
            opening: openings[row],
            force: forces[row],
            torque: torques[row],
            is_active: are_active[row],
            is_broken: are_broken[row],
        };
        Some((0..table.rows).map(joint).collect())
    }
}

impl Row for Contact {
    const TAG: &'static str = "flotsam.contacts";
    const VERSION: u32 = 1;

    fn to_columns(contacts: &[Self]) -> Attributes {
        Attributes::default()
            .with("position", column(contacts, |contact| contact.point))
            .with("normal", column(contacts, |contact| contact.normal))
            .with("colliding", column(contacts, |contact| contact.is_colliding))
    }

    fn from_columns(columns: &Attributes) -> Option<Vec<Self>> {
        let table = Table::new(columns, "position")?;
        let points = table.column("position")?;
        let normals = table.column("normal")?;
        let are_colliding = table.column("colliding")?;
        let contact =
            |row: usize| Self { point: points[row], normal: normals[row], is_colliding: are_colliding[row] };
        Some((0..table.rows).map(contact).collect())
    }
}
