//! The node library: the only bridge from the graph to the solvers.
//!
//! To add a node, write a file with its `descriptor()` and list it in [`registry`].

mod bodies;
mod built_in;
mod costs;
mod export;
mod forces;
mod geometry;
mod graphics;
mod inputs;
mod joints;
mod liquid;
mod parent;
mod pattern;
mod picture;
mod ports;
mod probes;
mod simulation;
mod smoke;
mod waves;

use flotsam_graph::{Context, Diagnostic, Registry};
use glam::{DVec3, Vec3};

pub use export::default_export;
pub use geometry::{Inspection, inspect};
pub use graphics::{Examiner, Graphics};
pub use parent::parent_of;
pub use picture::{ViewMode, default_shot};
pub use ports::FLUID;
pub use probes::litres::litres;
pub use simulation::{Hand, Medium, solver_frame};

pub fn registry() -> Registry {
    let descriptors = [
        geometry::mesh_import::descriptor(),
        geometry::primitives::box_descriptor(),
        geometry::primitives::sphere_descriptor(),
        geometry::primitives::cylinder_descriptor(),
        geometry::transform::descriptor(),
        geometry::array::descriptor(),
        geometry::scatter::scatter_descriptor(),
        geometry::scatter::emit_descriptor(),
        bodies::rigid_body::descriptor(),
        bodies::deforming::descriptor(),
        bodies::select::descriptor(),
        bodies::rigid_world::descriptor(),
        joints::pairs::fixed_descriptor(),
        joints::pairs::ball_descriptor(),
        joints::pairs::hinge_descriptor(),
        joints::pairs::slider_descriptor(),
        joints::spans::distance_descriptor(),
        joints::spans::rope_descriptor(),
        joints::spans::spring_descriptor(),
        joints::six_axis::descriptor(),
        joints::transmissions::gear_descriptor(),
        joints::transmissions::rack_descriptor(),
        joints::transmissions::pulley_descriptor(),
        joints::chain::descriptor(),
        liquid::tank::descriptor(),
        liquid::emitters::fill_descriptor(),
        liquid::emitters::level_descriptor(),
        liquid::emitters::inflow_descriptor(),
        liquid::metered::nozzle_descriptor(),
        liquid::metered::surface_descriptor(),
        liquid::emitters::drain_descriptor(),
        liquid::wave_maker::descriptor(),
        liquid::material::descriptor(),
        liquid::flip_solver::descriptor(),
        liquid::particle_solvers::sph_descriptor(),
        liquid::particle_solvers::mph_descriptor(),
        liquid::changes::freeze_descriptor(),
        liquid::changes::melt_descriptor(),
        liquid::changes::heat_descriptor(),
        smoke::solver::descriptor(),
        smoke::material::descriptor(),
        smoke::wall::descriptor(),
        smoke::currents::ring_descriptor(),
        smoke::currents::eddies_descriptor(),
        waves::open_water::descriptor(),
        waves::spectrum::descriptor(),
        waves::noise::descriptor(),
        waves::gerstner::descriptor(),
        waves::ripple_solver::descriptor(),
        forces::gravity::descriptor(),
        forces::fields::wind_descriptor(),
        forces::fields::vortex_descriptor(),
        forces::fields::turbulence_descriptor(),
        forces::fields::drag_descriptor(),
        forces::fields::attractor_descriptor(),
        forces::fields::stroke_descriptor(),
        simulation::coupling::descriptor(),
        simulation::simulate::descriptor(),
        probes::body_probe::descriptor(),
        probes::joint_probe::descriptor(),
        probes::mechanism::descriptor(),
        probes::overlap_probe::descriptor(),
        probes::liquid_probe::descriptor(),
        probes::point_probe::descriptor(),
        probes::litres::region_descriptor(),
        probes::litres::ledger_descriptor(),
        probes::balance_probe::descriptor(),
        probes::smoke_probe::descriptor(),
        probes::wave_probe::descriptor(),
        picture::liquid_surface::descriptor(),
        picture::liquid_particles::descriptor(),
        picture::whitewater::descriptor(),
        picture::open_water_surface::descriptor(),
        picture::smoke_volume::descriptor(),
        picture::smoke_slice::descriptor(),
        picture::camera::descriptor(),
        picture::camera_import::descriptor(),
        picture::light::descriptor(),
        picture::light::point_descriptor(),
        picture::light::area_descriptor(),
        picture::sky::descriptor(),
        picture::image::descriptor(),
        picture::ground::descriptor(),
        picture::colour_ramp::descriptor(),
        picture::material::descriptor(),
        picture::water_material::descriptor(),
        picture::render::descriptor(),
        picture::shape_view::descriptor(),
        export::descriptor(),
    ];
    Registry::new(descriptors).with_files(built_in::FILES)
}

fn vec3(vector: [f64; 3]) -> Vec3 {
    DVec3::from_array(vector).as_vec3()
}

/// Warns of those of `names` that are set.
fn warn_unused(context: &Context, names: &[&str], when: &str) {
    for name in names.iter().filter(|name| context.is_set(name)) {
        context.warn(Diagnostic::warning(format!("this has no effect {when}")).on_field(name));
    }
}

/// The place in a list that a parameter gives, counting from the end if it is negative.
fn place_among(context: &Context, name: &str, count: usize) -> Result<usize, Diagnostic> {
    let typed = context.number(name);
    let count = count as f64;
    let error = || Diagnostic::error(format!("there are only {count}, numbered from 0")).on_field(name);
    (-count..count).contains(&typed).then(|| typed.rem_euclid(count) as usize).ok_or_else(error)
}

/// Parameters in the solvers' precision.
trait SinglePrecision {
    fn f32(&self, name: &str) -> f32;
    /// The parameter if it is set, or else the value of a preset if there is one.
    fn f32_or(&self, name: &str, preset: Option<f32>) -> f32;
    fn vec3(&self, name: &str) -> Vec3;
}

impl SinglePrecision for Context<'_> {
    fn f32(&self, name: &str) -> f32 {
        self.number(name) as f32
    }

    fn f32_or(&self, name: &str, preset: Option<f32>) -> f32 {
        preset.filter(|_| !self.is_set(name)).unwrap_or_else(|| self.f32(name))
    }

    fn vec3(&self, name: &str) -> Vec3 {
        vec3(self.vector(name))
    }
}
