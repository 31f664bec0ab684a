use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::WaterMaterial;
use flotsam_sim::liquid::Material;
use flotsam_sim::smoke::GasMaterial;

use super::CATEGORY;
use crate::picture::tidy;
use crate::{SinglePrecision, ports, warn_unused};

/// Water is the parameters' own defaults.
const PRESET: Choice<Option<Preset>> = Choice::new(
    "preset",
    &[
        ("water", None),
        (
            "milk",
            Some(Preset {
                density: 1030.0,
                viscosity: 0.002,
                surface_tension: 0.045,
                colour: [0.97, 0.96, 0.92],
                depth: 0.002,
                murk: 1.0,
            }),
        ),
        (
            "olive_oil",
            Some(Preset {
                density: 910.0,
                viscosity: 0.08,
                surface_tension: 0.032,
                colour: [0.8, 0.76, 0.2],
                depth: 0.05,
                murk: 0.15,
            }),
        ),
        (
            "glycerine",
            Some(Preset {
                density: 1260.0,
                viscosity: 1.4,
                surface_tension: 0.063,
                colour: [0.9, 0.93, 0.95],
                depth: 0.2,
                murk: 0.05,
            }),
        ),
        (
            "honey",
            Some(Preset {
                density: 1420.0,
                viscosity: 10.0,
                surface_tension: 0.055,
                colour: [0.95, 0.62, 0.1],
                depth: 0.012,
                murk: 0.25,
            }),
        ),
        (
            "chocolate",
            Some(Preset {
                density: 1250.0,
                viscosity: 4.0,
                surface_tension: 0.025,
                colour: [0.33, 0.19, 0.1],
                depth: 0.0005,
                murk: 1.0,
            }),
        ),
        (
            "lava",
            Some(Preset {
                density: 2700.0,
                viscosity: 500.0,
                surface_tension: 0.35,
                colour: [1.0, 0.33, 0.05],
                depth: 0.001,
                murk: 1.0,
            }),
        ),
    ],
);

/// Round handbook values, and a look that goes with them.
#[derive(Clone, Copy)]
struct Preset {
    density: f32,
    viscosity: f32,
    surface_tension: f32,
    colour: [f32; 3],
    /// The depth in metres that has that colour.
    depth: f32,
    murk: f32,
}

/// The properties that all the materials of a liquid on a grid share.
#[derive(Clone, Copy, PartialEq)]
pub struct SharedProperties {
    pub density: f32,
    pub surface_tension: f32,
    pub wall_slip: f32,
}

impl SharedProperties {
    /// With no surface tension and no slip.
    pub fn with_density(density: f32) -> Self {
        Self { density, surface_tension: 0.0, wall_slip: 0.0 }
    }
}

pub struct FluidMaterial {
    pub node: String,
    pub material: Material,
    pub shared: SharedProperties,
    pub look: WaterMaterial,
    /// If it is a smoke material. A liquid then takes only its colour.
    pub gas: Option<GasMaterial>,
}

pub fn descriptor() -> Descriptor {
    let help = "What a liquid is made of. Wire it to the solver, or to emitters for several densities, \
        viscosities and colours in one liquid. SPH and MPH also take several tensions.";
    let slip = "The slip length of a viscous liquid. At 0 it sticks to walls and bodies, and at far more \
        than its depth it slides freely.";
    Descriptor::new(
        "liquid_material",
        "Liquid Material",
        CATEGORY,
        Operation::once(run, "material", ports::LIQUID_MATERIAL),
        help,
    )
    .param(ParamSpec::choice(
        PRESET,
        "Sets `density`, `viscosity`, `surface_tension` and `colour`, except those that you change.",
    ))
    .param(ParamSpec::number("density", 1000.0, "kg/m³", "Water is 1000.").range(0.1, 1e5).live())
    .param(
        ParamSpec::number("viscosity", 0.001, "Pa·s", "Water is 0.001, and honey 10.").range(0.0, 1e7).live(),
    )
    .param(
        ParamSpec::number(
            "surface_tension",
            0.072,
            "N/m",
            "Tension shows only on cells of a few millimetres. 0 is faster.",
        )
        .range(0.0, 1e4)
        .live(),
    )
    .param(ParamSpec::number("wall_slip", 0.0, "m", slip).at_least(0.0).advanced().live())
    .param(
        ParamSpec::number(
            "set_time",
            0.0,
            "s",
            "The age at which the liquid reaches `set_viscosity`. At 0, it never sets.",
        )
        .at_least(0.0)
        .advanced(),
    )
    .param(
        ParamSpec::number(
            "set_viscosity",
            100.0,
            "Pa·s",
            "The final viscosity. The liquid approaches it exponentially, as if it cooled.",
        )
        .range(0.0, 1e7)
        .advanced(),
    )
    .param(
        ParamSpec::number(
            "temperature",
            20.0,
            "°C",
            "The liquid's temperature when it is emitted, which Freeze and Melt can go by.",
        )
        .at_least(-273.15),
    )
    .param(ParamSpec::colour(
        "colour",
        WaterMaterial::default().colour.to_array().map(tidy),
        "The liquid's colour, which its surface shows.",
    ))
}

fn run(context: &Context) -> Result<FluidMaterial, Diagnostic> {
    let preset = context.choice(PRESET);
    let density = context.f32_or("density", preset.map(|preset| preset.density));
    let viscosity = context.f32_or("viscosity", preset.map(|preset| preset.viscosity));
    let tension = context.f32_or("surface_tension", preset.map(|preset| preset.surface_tension));
    let mut material = Material::default();
    let mut look = WaterMaterial::default();
    material.viscosity = viscosity;
    material.temperature = context.f32("temperature");
    material.density = Some(density);
    material.surface_tension = Some(tension);
    material.setting =
        context.is_set("set_time").then(|| (context.f32("set_viscosity"), context.f32("set_time")));
    if material.setting.is_none() {
        warn_unused(context, &["set_viscosity"], "while `set_time` is 0");
    }
    if let Some(Preset { colour, depth, murk, .. }) = preset {
        look.colour = colour.into();
        look.depth = Some(depth);
        look.murk = murk;
    }
    if context.is_set("colour") {
        look.colour = context.vec3("colour");
    }
    let shared = SharedProperties { density, surface_tension: tension, wall_slip: context.f32("wall_slip") };
    Ok(FluidMaterial { node: context.name().to_owned(), material, shared, look, gas: None })
}
