//! Bodies inside the liquid's solve. `docs/coupling.md` describes the methods, and their departures from the papers.

mod body_terms;
mod boundary;
mod calibrate;
mod cut_tile;
mod exchange;
mod half_cells;
mod immersion;
mod movers;
pub(crate) mod obstacle;
mod rigid_fluid;
mod scale;
mod specks;

pub(crate) use body_terms::BodyTerms;
pub(crate) use boundary::{Boundary, StaticCuts};
pub(crate) use exchange::{CouplingContext, Drift, Exchange};
pub(crate) use immersion::{Immersion, drift_points};
pub(crate) use movers::{Mover, Movers};
pub(crate) use obstacle::Obstacle;
pub(crate) use rigid_fluid::Dissolved;
pub(crate) use scale::Scale;
pub(crate) use specks::{Specks, needs_drag};

/// Who moves whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coupling {
    TwoWay,
    /// The body pushes the liquid aside and feels nothing.
    BodyMovesLiquid,
    /// They pass through each other.
    Off,
    /// The body floats and drifts, and the liquid flows through it.
    LiquidMovesBody,
}

/// How a body that is coupled both ways and the liquid agree on a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CouplingMethod {
    /// Pressure, viscous stress, contacts and joints in one solve (Takahashi and Batty 2020).
    #[default]
    Monolithic,
    /// One exchange of velocities and impulses in each step.
    Partitioned,
    /// Exchanges until both sides agree, sped up by a reduced model of each (Akbay et al. 2018).
    Iterated,
    /// The body is projected as liquid, and then made rigid again (Carlson et al. 2004).
    RigidFluid,
    /// For SPH: bodies answer inside each iteration of the pressure solve, and friction follows it (Gissler et al. 2019).
    /// A grid takes it as monolithic; SPH takes the two methods before as this one.
    Interlinked,
}

impl CouplingMethod {
    /// The least density, as a share of the liquid's, at which a compact body is stable.
    pub fn least_density(self) -> f32 {
        match self {
            Self::Monolithic | Self::Interlinked => 0.0,
            Self::Iterated => 0.005,
            Self::Partitioned | Self::RigidFluid => 0.45,
        }
    }
}
