//! The shot that an export writes. All that is slow to work out is deferred until a format asks for it.

use std::sync::Arc;

use flotsam_graph::{Data, Diagnostic, Resources, Timeline};
use flotsam_scene::{Camera, Kind, Object, Ocean, Shot, Space};

use super::fluids::FluidExport;
use crate::picture::carried::Carried;
use crate::picture::fluid::FluidId;
use crate::picture::material::MaterialAssignment;
use crate::picture::plain::{downcast_all, raw_points};
use crate::picture::{FluidSurface, bodies};
use crate::simulation::Simulated;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Volumes {
    /// Smoke, and a liquid's level set only in a format that holds nothing but grids.
    Auto,
    All,
    None,
}

/// An export node's parameters.
pub(super) struct Settings {
    pub space: Space,
    pub bodies: bool,
    pub particles: bool,
    pub volumes: Volumes,
    pub aspect: Option<f32>,
    pub sea_size: Option<f32>,
    pub sea_cells: u32,
}

/// The values on an export node's wires.
pub(super) struct Sources {
    pub simulations: Vec<Arc<Simulated>>,
    pub surfaces: Vec<Arc<FluidSurface>>,
    pub materials: Vec<Arc<MaterialAssignment>>,
    pub camera: Option<Arc<Carried<Camera>>>,
    /// The simulated time between two frames.
    pub frame_seconds: f32,
}

/// What an export node with default parameters would give if these nodes' results were wired to it. Each goes
/// to the input that takes its type. This is for a project that has no export node.
pub fn default_export(
    results: &[Data],
    timeline: Timeline,
    resources: &Resources,
) -> Result<Shot, Diagnostic> {
    let sources = Sources {
        simulations: downcast_all(results),
        surfaces: downcast_all(results),
        materials: downcast_all(results),
        camera: downcast_all(results).pop(),
        frame_seconds: timeline.frame_seconds() as f32,
    };
    let settings = Settings {
        space: Space { time_scale: timeline.time_scale as f32, ..Space::default() },
        bodies: true,
        particles: false,
        volumes: Volumes::Auto,
        aspect: None,
        sea_size: None,
        sea_cells: Ocean::DEFAULT_MESH_CELLS,
    };
    assemble(&sources, &settings, resources)
}

/// Each simulation's meshes come before its points, and all bodies come last. A format with a file for each
/// object gives the first of them the name that the user asked for.
pub(super) fn assemble(
    sources: &Sources,
    settings: &Settings,
    resources: &Resources,
) -> Result<Shot, Diagnostic> {
    let mut objects = Vec::new();
    let mut bodies = Vec::new();
    for simulated in &sources.simulations {
        let prefix = match sources.simulations.len() {
            1 => String::new(),
            _ => format!("{}_", simulated.setup.node),
        };
        let mut of_simulation = fluid_objects(simulated, &prefix, sources, settings, resources);
        for Object { name, content } in raw_points(simulated)? {
            of_simulation.push(Object { name: format!("{prefix}{name}").into(), content });
        }
        of_simulation.sort_by_key(|object| object.kind() == Kind::Points);
        objects.extend(of_simulation);
        if settings.bodies {
            bodies.extend(bodies::objects(simulated, &sources.materials)?);
        }
    }
    objects.extend(bodies);
    let camera =
        sources.camera.as_ref().map(|camera| camera.resolve(&sources.simulations, sources.frame_seconds));
    Ok(Shot {
        objects,
        camera: camera.transpose()?,
        aspect: settings.aspect,
        space: settings.space,
        ..Shot::default()
    })
}

/// Where a simulation has several fluids of one kind, the name of each one's solver follows the `prefix`.
fn fluid_objects(
    simulated: &Arc<Simulated>,
    prefix: &str,
    sources: &Sources,
    settings: &Settings,
    resources: &Resources,
) -> Vec<Object> {
    let objects = simulated.fluids().flat_map(|fluid| {
        let is_alone = simulated.fluids().filter(|other| other.matter() == fluid.matter()).count() == 1;
        let id = FluidId::of(fluid);
        let export = FluidExport {
            simulated,
            fluid,
            surfaces: sources.surfaces.iter().filter(|surface| surface.fluid == id).collect(),
            prefix: if is_alone {
                prefix.to_owned()
            } else {
                format!("{prefix}{}_", fluid.setup.medium.node)
            },
            settings,
            resources,
        };
        export.objects()
    });
    objects.collect()
}
