//! Bodies that touch or are joined, solved together: their velocities at the end of a step as a function of a
//! fluid's impulses, and the derivative of that function.

mod assembly;
mod builder;
mod friction;
mod gather;
mod skyline;
mod solve;

use glam::{DVec3, Vec3};
use rapier3d::na::{Matrix3, Matrix6, Vector3};
use serde::{Deserialize, Serialize};

pub(super) use assembly::{Demand, End};
pub use gather::{CoupledBody, IslandContacts};

use super::{SpatialVector, Twist, Wrench};

/// What a contact hands on to the next step's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CachedContact {
    pub pair: [usize; 2],
    pub point: DVec3,
    pub normal: DVec3,
    /// The force on the second body.
    pub force: DVec3,
    /// How fast the bodies closed before the solve.
    approach: f64,
}

#[derive(Clone, Copy)]
enum Role {
    /// `unit` is the force and torque on the joint's second body for a unit impulse.
    Joint { joint: usize, unit: SpatialVector },
    /// `contact` is a place in the island's contacts.
    Normal { contact: usize, direction: DVec3 },
    /// Its impulse is bounded by Coulomb's `coefficient` times that of the `normal_row`. A torque against
    /// rolling has no `direction`.
    Friction { contact: usize, direction: DVec3, normal_row: usize, coefficient: f64, is_torque: bool },
}

struct Constraint {
    /// The members that it acts on, each with its part of the Jacobian.
    ends: Vec<(usize, SpatialVector)>,
    /// The rate that it is after.
    goal: f64,
    /// The impulse for a unit of rate short of that; infinite for a rigid row, until the masses are known.
    stiffness: f64,
    bounds: [f64; 2],
    /// A rigid row with bounds has one: its impulse at the goal.
    multiplier: Option<f64>,
    impulse: f64,
    role: Role,
}

impl Constraint {
    fn rate(&self, twists: &[SpatialVector]) -> f64 {
        self.ends.iter().map(|(member, gradient)| gradient.dot(&twists[*member])).sum()
    }

    fn impulse_at(&self, rate: f64) -> f64 {
        (self.multiplier.unwrap_or(0.0) + self.stiffness * (self.goal - rate))
            .clamp(self.bounds[0], self.bounds[1])
    }

    /// Whether its impulse is off its bounds, so that it holds its rate.
    fn is_active(&self) -> bool {
        self.bounds[0] < self.impulse && self.impulse < self.bounds[1]
    }
}

/// Free bodies that contacts and joints tie together.
#[derive(Default)]
pub struct Island {
    /// The bodies, by their places in the scene.
    pub members: Vec<usize>,
    /// The members' twists as of the last response. Before any, they are those that the step starts with.
    pub(crate) twists: Vec<SpatialVector>,
    start_twists: Vec<SpatialVector>,
    has_responded: bool,
    masses: Vec<Matrix6<f64>>,
    /// What the members would end the step with, with no fluid, contact or joint.
    momenta: Vec<SpatialVector>,
    rows: Vec<Constraint>,
    contacts: Vec<CachedContact>,
    is_flat: bool,
}

impl Island {
    /// A member's twist as of the last response. Before any, it is the one that the step starts with.
    pub fn twist(&self, member: usize) -> Twist {
        Twist::from_column(&self.twists[member])
    }

    /// Sets the twists that the step ends with, given a fluid's whole impulse on each body. It may be called again.
    pub fn respond_to(&mut self, impulse_on: impl Fn(usize) -> Wrench) {
        let impulses: Vec<_> = self.members.iter().map(|&body| impulse_on(body).to_column()).collect();
        self.respond(&impulses);
    }

    /// Adds an impulse that every later response includes.
    pub(crate) fn add_impulse(&mut self, member: usize, impulse: Wrench) {
        self.momenta[member] += impulse.to_column();
    }

    /// Keeps what one fluid has done, so that the next one's impulses add to it: the momenta become `M v − Jᵀ λ`, for
    /// the twists `v` and the rows' impulses `λ` of the last response.
    pub(crate) fn keep_response(&mut self) {
        if !std::mem::take(&mut self.has_responded) {
            return;
        }
        self.momenta =
            self.masses_in_plane().iter().zip(&self.twists).map(|(mass, twist)| mass * twist).collect();
        for row in &self.rows {
            for (member, gradient) in &row.ends {
                self.momenta[*member] -= gradient * row.impulse;
            }
        }
        self.twists.clone_from(&self.start_twists);
    }

    /// Lets gravity, contacts and joints act, if the last fluid gave it no impulse after all.
    pub(crate) fn respond_if_untouched(&mut self) {
        if !self.has_responded {
            self.respond_to(|_| Wrench::default());
        }
    }

    /// Adds a point of `mass` at `lever` from a member's centre, which brings `momentum` with it.
    pub(crate) fn attach(&mut self, member: usize, lever: Vec3, mass: f32, momentum: Vec3) {
        let [lever, momentum] = [lever, momentum].map(|vector| Vector3::from(vector.as_dvec3().to_array()));
        let mut motion = rapier3d::na::Matrix3x6::zeros();
        motion.fixed_columns_mut::<3>(0).copy_from(&Matrix3::identity());
        motion.fixed_columns_mut::<3>(3).copy_from(&-lever.cross_matrix());
        self.masses[member] += motion.transpose() * motion * f64::from(mass);
        self.momenta[member] += motion.transpose() * momentum;
    }

    /// Adds `mass` that moves with a member only along the line of a `unit` force, as the member does at `twist`.
    pub(crate) fn attach_along(&mut self, member: usize, unit: Wrench, mass: f32, twist: &SpatialVector) {
        let line = unit.to_column();
        self.masses[member] += line * line.transpose() * f64::from(mass);
        self.momenta[member] += line * (line.dot(twist) * f64::from(mass));
    }

    /// Adds `mass` that is spread as a member's own is, moving at `twist`.
    pub(crate) fn add_added_mass(&mut self, member: usize, mass: f32, twist: &SpatialVector) {
        let added = self.masses[member] * (f64::from(mass) / self.masses[member][(0, 0)]);
        self.masses[member] += added;
        self.momenta[member] += added * twist;
    }

    /// Adds a ball of `inertia` that turns at `spin`.
    pub(crate) fn add_inertia(&mut self, member: usize, inertia: f64, spin: DVec3) {
        for axis in 0..3 {
            self.masses[member][(3 + axis, 3 + axis)] += inertia;
            self.momenta[member][3 + axis] += inertia * spin[axis];
        }
    }

    pub(crate) fn is_constrained(&self) -> bool {
        !self.rows.is_empty()
    }

    pub(crate) fn is_pressed(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.role, Role::Normal { .. }) && row.impulse > 0.0)
    }

    /// A vector without the parts that a flat tank rules out.
    fn in_plane(&self, mut vector: SpatialVector) -> SpatialVector {
        if self.is_flat {
            vector.rows_mut(2, 3).fill(0.0);
        }
        vector
    }

    fn masses_in_plane(&self) -> Vec<Matrix6<f64>> {
        let free = self.in_plane(SpatialVector::repeat(1.0));
        let kept = free * free.transpose();
        let unit = Matrix6::from_diagonal(&free.map(|free| 1.0 - free));
        self.masses.iter().map(|mass| mass.component_mul(&kept) + unit).collect()
    }

    /// The contacts as of the last response, in a step of `dt`.
    pub(super) fn cached_contacts(&self, dt: f64) -> Vec<CachedContact> {
        let mut contacts = self.contacts.clone();
        for row in &self.rows {
            if let Role::Normal { contact, direction } | Role::Friction { contact, direction, .. } = row.role
            {
                contacts[contact].force += direction * row.impulse / dt;
            }
        }
        contacts
    }

    /// Each row of a joint, with its impulse on the joint's second body.
    pub(super) fn joint_impulses(&self) -> impl Iterator<Item = (usize, SpatialVector)> {
        self.rows.iter().filter_map(|row| match row.role {
            Role::Joint { joint, unit } => Some((joint, unit * row.impulse)),
            _ => None,
        })
    }
}
