//! How the editor offers parameters: which are folded away, which act live, and presets. None of it changes a result.

use std::sync::Arc;

use flotsam_graph::{Descriptor, Preset, Value};

use crate::ports::{SHAPE, WAVES};

/// On whichever node has them.
const ADVANCED: &[&str] = &[
    "batches",
    "blend",
    "break_force",
    "break_torque",
    "buffer",
    "bulk_modulus",
    "bulk_viscosity",
    "carries",
    "cascades",
    "centre_offset",
    "cfl",
    "collide",
    "collider",
    "continuous",
    "device",
    "diffusivity",
    "flip_ratio",
    "groups",
    "guide",
    "gyroscopic",
    "ignores",
    "inherit",
    "max_iterations",
    "max_step",
    "max_substeps",
    "no_slip",
    "periodic",
    "pressure",
    "release",
    "reset_steps",
    "seed",
    "sensor_height",
    "separation",
    "set_time",
    "set_viscosity",
    "short_steps",
    "sleep",
    "start_angle",
    "substeps",
    "sweeps",
    "tolerance",
    "transfer",
    "volume_correction",
    "wall_slip",
    "wide_kernel",
];

/// Those that cannot be keyed, but that no saved state holds, so that a preview takes them up.
fn is_live(id: &str, param: &str) -> bool {
    match id {
        "rigid_body" => ["density", "mass", "friction", "bounce"].contains(&param),
        "liquid_material" => ["density", "viscosity", "surface_tension", "wall_slip"].contains(&param),
        "flip_solver" => ["density", "flip_ratio"].contains(&param),
        "open_water" => ["density", "drag"].contains(&param),
        "ripple_solver" => ["rain", "dent"].contains(&param),
        "smoke_solver" => {
            ["fading", "cooling", "confinement", "viscosity", "expansion", "weight", "ignition", "soot"]
                .contains(&param)
                || param.starts_with("burn_")
        }
        _ => false,
    }
}

fn presets(id: &str) -> Vec<Preset> {
    let numbers = |names: &[&'static str], rows: &[(&'static str, &[f64])]| {
        let values =
            |row: &[f64]| names.iter().copied().zip(row.iter().map(|&own| Value::Number(own))).collect();
        rows.iter().map(|(title, row)| (*title, values(row))).collect()
    };
    match id {
        "gravity" => [("Earth", -9.81), ("Mars", -3.71), ("Moon", -1.62), ("Orbit", 0.0)]
            .map(|(title, pull)| (title, vec![("acceleration", Value::Vector([0.0, pull, 0.0]))]))
            .into(),
        "ocean_spectrum" => numbers(
            &["wind", "fetch", "choppiness"],
            &[("Lake", &[4.0, 2e3, 0.8]), ("Breeze", &[8.0, 5e4, 1.0]), ("Gale", &[20.0, 1e5, 1.25])],
        ),
        "smoke_material" => numbers(
            &["smoke", "heat", "fuel"],
            &[("Dye", &[1.0, 0.0, 0.0]), ("Warm smoke", &[1.0, 40.0, 0.0]), ("Flame", &[0.0, 500.0, 1.0])],
        ),
        "material" => numbers(
            &["roughness", "metallic"],
            &[
                ("Matt", &[0.9, 0.0]),
                ("Gloss", &[0.2, 0.0]),
                ("Brushed metal", &[0.45, 1.0]),
                ("Chrome", &[0.05, 1.0]),
            ],
        ),
        "light" => numbers(
            &["elevation", "intensity", "softness"],
            &[("Noon", &[70.0, 1.4, 1.0]), ("Evening", &[10.0, 0.9, 2.0]), ("Overcast", &[55.0, 0.5, 30.0])],
        ),
        "sky" => numbers(
            &["haze", "clouds"],
            &[("Clear", &[0.15, 0.0]), ("Fair", &[0.25, 0.3]), ("Overcast", &[0.5, 0.95])],
        ),
        "camera" => numbers(&["focal_length"], &[("Wide", &[24.0]), ("Normal", &[50.0]), ("Long", &[135.0])]),
        "render" => numbers(
            &["width", "height"],
            &[
                ("720p", &[1280.0, 720.0]),
                ("1080p", &[1920.0, 1080.0]),
                ("4K", &[3840.0, 2160.0]),
                ("Square", &[1080.0, 1080.0]),
            ],
        ),
        "water_material" => [
            ("Pool", [0.36, 0.76, 0.9], 0.03),
            ("Sea", [0.3, 0.66, 0.68], 0.16),
            ("Pond", [0.47, 0.68, 0.56], 0.3),
            ("Flood", [0.62, 0.5, 0.32], 0.8),
        ]
        .map(|(title, colour, murk)| {
            (title, vec![("colour", Value::Vector(colour)), ("murk", Value::Number(murk))])
        })
        .into(),
        _ => Vec::new(),
    }
}

pub fn describe(mut descriptor: Descriptor) -> Descriptor {
    let id = descriptor.id;
    let gives = descriptor.outputs.first().map(|output| output.port_type);
    for spec in descriptor.params.iter_mut().map(Arc::make_mut) {
        spec.advanced = ADVANCED.contains(&spec.name);
        spec.is_resolution = id.ends_with("_solver") && ["cell", "spacing"].contains(&spec.name);
        // Most shapes only say where something starts, so moving one must start again. Plain waves have no state.
        spec.live = gives != Some(SHAPE)
            && (spec.live || is_live(id, spec.name) || gives == Some(WAVES) && id != "ripple_solver");
    }
    descriptor.presets = presets(id);
    descriptor
}
