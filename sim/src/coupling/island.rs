//! An island in a fluid's units.

use rapier3d::na::DMatrix;

use super::{CouplingMethod, SolveResult};
use crate::rigid::{Island, SpatialVector};

/// A wet member of an island that is coupled both ways.
pub(crate) struct WetMember {
    /// Its index among the island's members.
    pub member: usize,
    /// Its index among the fluid's obstacles.
    pub obstacle: usize,
    pub method: CouplingMethod,
    /// Its twist before the step, in metres.
    pub start: SpatialVector,
    /// The kilograms that a cell of liquid counts for.
    pub gain: f64,
    /// Its bounding radius, in cells.
    pub reach: f64,
    /// `m / (m + m_f)`, for its mass `m` and the mass `m_f` of the liquid that it could displace.
    pub mass_fraction: f64,
    /// The liquid's impulse on it, as far as that is known.
    pub impulse: SpatialVector,
}

pub(crate) struct CoupledIsland {
    pub island: Island,
    pub wet_members: Vec<WetMember>,
    cell: f64,
}

impl CoupledIsland {
    /// An island that has a monolithic member solves its iterated members monolithically too.
    pub fn new(island: Island, mut wet_members: Vec<WetMember>, cell: f64) -> Self {
        if wet_members.iter().any(|wet_member| wet_member.method == CouplingMethod::Monolithic) {
            for member in wet_members.iter_mut().filter(|member| member.method == CouplingMethod::Iterated) {
                member.method = CouplingMethod::Monolithic;
            }
        }
        Self { island, wet_members, cell }
    }

    pub fn by(&self, method: CouplingMethod) -> impl Iterator<Item = &WetMember> {
        self.wet_members.iter().filter(move |wet_member| wet_member.method == method)
    }

    pub fn by_mut(&mut self, method: CouplingMethod) -> impl Iterator<Item = &mut WetMember> {
        self.wet_members.iter_mut().filter(move |wet_member| wet_member.method == method)
    }

    pub fn has(&self, method: CouplingMethod) -> bool {
        self.by(method).next().is_some()
    }

    /// Metres, for each part of a twist that is in cells.
    fn lengths(&self) -> SpatialVector {
        SpatialVector::new(self.cell, self.cell, self.cell, 1.0, 1.0, 1.0)
    }

    /// Lets the island respond to the wet members' impulses.
    pub fn respond(&mut self) {
        let mut impulses = vec![SpatialVector::zeros(); self.island.members.len()];
        for wet_member in &self.wet_members {
            impulses[wet_member.member] =
                wet_member.impulse.component_div(&self.lengths()) * (wet_member.gain * self.cell * self.cell);
        }
        self.island.respond(&impulses);
    }

    pub fn twist(&self, wet_member: &WetMember) -> SpatialVector {
        self.island.twists[wet_member.member].component_div(&self.lengths())
    }

    /// Overrules the last response for the wet members that use `method`.
    pub fn set_twists(&mut self, method: CouplingMethod, twists: &mut impl Iterator<Item = SpatialVector>) {
        let members: Vec<usize> = self.by(method).map(|wet_member| wet_member.member).collect();
        for (member, twist) in members.into_iter().zip(twists) {
            self.island.twists[member] = twist.component_mul(&self.lengths());
        }
    }

    /// The mobility matrix of the monolithic members. To be symmetric it has one gain, the largest; iterating makes up
    /// for that.
    pub fn mobility(&self) -> DMatrix<f64> {
        let wet_members = || self.by(CouplingMethod::Monolithic);
        let scale =
            wet_members().map(|wet_member| wet_member.gain).fold(0.0, f64::max) * self.cell * self.cell;
        let matrix =
            self.island.mobility(&wet_members().map(|wet_member| wet_member.member).collect::<Vec<_>>());
        let lengths = self.lengths();
        matrix
            .map_with_location(|row, column, value| value * scale / (lengths[row % 6] * lengths[column % 6]))
    }

    /// Gives the methods that exchange only once their impulses.
    pub fn apply_explicit(&mut self, result: &SolveResult) {
        let mut has_any = false;
        for method in [CouplingMethod::Partitioned, CouplingMethod::RigidFluid] {
            for wet_member in self.by_mut(method) {
                wet_member.impulse = result.impulses[wet_member.obstacle].to_column();
                has_any = true;
            }
        }
        if has_any {
            self.respond();
        }
    }
}
