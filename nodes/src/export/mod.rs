//! The export node, which gives the shot that is written. Nothing here writes a file.

mod assemble;
mod fluids;
mod grids;

pub use assemble::default_export;
use assemble::{Settings, Sources, Volumes, assemble};
use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec, Role};
use flotsam_scene::{Ocean, Shot, Space};
use glam::DVec3;

use crate::picture::carried::check_parents;
use crate::picture::fluid::fluids_of;
use crate::simulation::Matter;
use crate::{SinglePrecision, inputs, warn_unused};

const VOLUMES: Choice<Volumes> =
    Choice::new("volumes", &[("auto", Volumes::Auto), ("all", Volumes::All), ("none", Volumes::None)]);

const IS_Z_UP: Choice<bool> = Choice::new("up_axis", &[("y", false), ("z", true)]);

const UNITS_PER_METRE: Choice<f64> = Choice::new("units", &[("m", 1.0), ("cm", 100.0), ("mm", 1000.0)]);

pub fn descriptor() -> Descriptor {
    let help =
        "What `flotsam export` writes, and in which axes and units. Without one, it writes what is rendered.";
    let path = "In the project's folder, for when none is asked for: `shot.usd`, or `water.####.ply`. The \
        format follows the extension.";
    Descriptor::new("export", "Export", "Output", Operation::sink(run, Role::Export), help)
        .input(inputs::SIMULATIONS, "Simulations whose bodies and fluids are written.")
        .input(inputs::SURFACES, "Meshes, particles and whitewater. Without any, a liquid is meshed plainly.")
        .input(inputs::MATERIALS, "They give the bodies their colours.")
        .input(inputs::CAMERA, "Without one, the file has none.")
        .checker(|context| check_parents(context, &[inputs::CAMERA.name]))
        .param(ParamSpec::text("path", "", path))
        .param(ParamSpec::flag("bodies", true, "Writes the bodies and the deforming colliders."))
        .param(ParamSpec::flag("particles", false, "Writes a liquid's particles too, with their ids."))
        .param(ParamSpec::choice(
            VOLUMES,
            "`auto` is smoke, and a liquid's level set only in a `.vdb`. `all` puts that in USD too.",
        ))
        .param(ParamSpec::choice(
            IS_Z_UP,
            "Z suits Blender for all but USD and glTF, which it turns by itself.",
        ))
        .param(ParamSpec::choice(UNITS_PER_METRE, "Of lengths and velocities."))
        .param(ParamSpec::vector(
            "offset",
            [0.0; 3],
            "m",
            "Added to every position in 64 bits, to put a scene back far from the origin.",
        ))
        .param(
            ParamSpec::number(
                "aspect",
                0.0,
                "",
                "The camera's width over its height. 0 is that of a render node, or else 16:9.",
            )
            .range(0.0, 100.0),
        )
        .param(
            ParamSpec::number(
                "sea_size",
                0.0,
                "m",
                "The side of the square of open water. 0 is its ripples, or a few waves.",
            )
            .range(0.0, 1e5),
        )
        .param(
            ParamSpec::integer("sea_cells", Ocean::DEFAULT_MESH_CELLS as i32, "Along that side.")
                .range(2.0, 4096.0),
        )
}

fn run(context: &Context) -> Result<Shot, Diagnostic> {
    let sources = Sources {
        simulations: context.inputs(inputs::SIMULATIONS),
        surfaces: context.inputs(inputs::SURFACES),
        materials: context.inputs(inputs::MATERIALS),
        camera: context.optional(inputs::CAMERA),
        frame_seconds: context.timeline.frame_seconds() as f32,
    };
    if sources.camera.is_none() {
        warn_unused(context, &["aspect"], "with no camera");
    }
    if fluids_of(&sources.simulations, Matter::OpenWater).next().is_none() {
        warn_unused(context, &["sea_size", "sea_cells"], "with no open water");
    }
    if fluids_of(&sources.simulations, Matter::Liquid).next().is_none() {
        warn_unused(context, &["particles"], "with no liquid");
    }
    let settings = Settings {
        space: Space {
            is_z_up: context.choice(IS_Z_UP),
            units_per_metre: context.choice(UNITS_PER_METRE),
            offset: DVec3::from(context.vector("offset")),
            time_scale: context.timeline.time_scale as f32,
        },
        bodies: context.flag("bodies"),
        particles: context.flag("particles"),
        volumes: context.choice(VOLUMES),
        aspect: Some(context.f32("aspect")).filter(|&aspect| aspect > 0.0),
        sea_size: Some(context.f32("sea_size")).filter(|&size| size > 0.0),
        sea_cells: context.number("sea_cells") as u32,
    };
    assemble(&sources, &settings, context.resources)
}
