//! The bodies' terms in the grid liquid's solve.

mod body_terms;
mod calibrate;
mod exchange;
mod immersion;
mod rigid_fluid;
mod specks;

pub(super) use body_terms::BodyTerms;
pub(super) use exchange::{Exchange, GridSystem, WetObstacles};
pub(super) use immersion::Immersion;
pub(super) use rigid_fluid::Dissolved;
pub(super) use specks::{Specks, needs_drag};
