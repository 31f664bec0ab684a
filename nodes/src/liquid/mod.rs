//! Nodes that describe a liquid.

pub mod changes;
pub mod emitters;
pub mod flip_solver;
pub mod fluid;
pub mod material;
pub mod metered;
pub mod particle_solvers;
pub mod particle_validation;
pub mod source;
pub mod tank;
pub mod validation;
pub mod wave_maker;

use flotsam_graph::{Diagnostic, ParamSpec};

const CATEGORY: &str = "Liquid";

pub(crate) fn roughness_param() -> ParamSpec {
    let help = "The height of the surface's grain, by which it drags on a FLIP liquid. Concrete has about 0.001, and \
        gravel 0.03. At 0, water slides freely.";
    ParamSpec::number("roughness", 0.0, "m", help).range(0.0, 100.0)
}

pub(crate) fn unfelt_roughness() -> Diagnostic {
    Diagnostic::warning("this has no effect without a FLIP liquid that has particles").on_field("roughness")
}
