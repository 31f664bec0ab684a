//! How one fluid and one body are coupled.

use std::ops::Deref;

use crate::rigid::Body;

/// As shares of the liquid's: the least density of a stable body under iterated coupling, and under the methods that
/// exchange once a step, which the liquid's added mass makes unstable.
const MIN_ITERATED_DENSITY: f32 = 0.005;
const MIN_EXPLICIT_DENSITY: f32 = 0.45;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub direction: Coupling,
    pub method: CouplingMethod,
    /// What the fluid's force on the body is multiplied by.
    pub strength: f32,
    /// Whether liquid is kept from seeping between the body and what it touches.
    pub seals: bool,
    /// If the body may melt into the fluid, the °C that it starts at.
    pub melts_from: Option<f32>,
}

impl Default for Link {
    fn default() -> Self {
        let method = CouplingMethod::default();
        Self { direction: Coupling::TwoWay, method, strength: 1.0, seals: false, melts_from: None }
    }
}

impl Link {
    /// Whether the fluid must flow around the body.
    pub fn is_obstacle(&self) -> bool {
        matches!(self.direction, Coupling::TwoWay | Coupling::BodyMovesFluid)
    }

    /// Whether the fluid pushes the body.
    pub fn moves_body(&self) -> bool {
        matches!(self.direction, Coupling::TwoWay | Coupling::FluidMovesBody)
    }
}

/// A body as one fluid sees it.
#[derive(Clone)]
pub struct LinkedBody {
    pub body: Body,
    pub link: Link,
}

impl Deref for LinkedBody {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

/// Who moves whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coupling {
    TwoWay,
    /// The body pushes the fluid aside and feels nothing.
    BodyMovesFluid,
    /// They pass through each other.
    Off,
    /// The body floats and drifts, and the fluid flows through it.
    FluidMovesBody,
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
    /// Pressure, viscous stress and joints in one solve, and the contacts after it (Takahashi and Lin 2019).
    TakahashiLin,
    /// For SPH: bodies answer inside each iteration of the pressure solve, and friction follows it (Gissler et al. 2019).
    /// A grid takes it as monolithic; SPH takes the three methods before as this one.
    Interlinked,
}

impl CouplingMethod {
    /// Whether a grid has the body's mobility in its matrix.
    pub(crate) fn is_in_matrix(self) -> bool {
        matches!(self, Self::Monolithic | Self::TakahashiLin | Self::Interlinked)
    }

    /// The least density, as a share of the liquid's, at which a compact body is stable.
    pub fn least_density(self) -> f32 {
        match self {
            Self::Monolithic | Self::TakahashiLin | Self::Interlinked => 0.0,
            Self::Iterated => MIN_ITERATED_DENSITY,
            Self::Partitioned | Self::RigidFluid => MIN_EXPLICIT_DENSITY,
        }
    }
}
