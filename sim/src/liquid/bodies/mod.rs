//! The bodies' terms in the grid liquid's solve.

mod body_terms;
mod calibrate;
mod coupled_solve;
mod immersed;
mod rigid_fluid;
mod subgrid;
mod wet_obstacles;

pub(super) use body_terms::BodyTerms;
pub(super) use coupled_solve::{CouplingHistory, GridSystem};
pub(super) use immersed::ImmersedBodies;
pub(super) use rigid_fluid::RigidFluid;
pub(super) use subgrid::{SubgridDrag, needs_drag};
pub(super) use wet_obstacles::WetObstacles;
