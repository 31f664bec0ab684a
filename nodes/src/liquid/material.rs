use std::sync::Arc;

use flotsam_formats::WaterMaterial;
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::liquid::Material;
use flotsam_sim::smoke::GasMaterial;

use super::CATEGORY;
use crate::picture::tidy;
use crate::ports::LIQUID_MATERIAL;
use crate::{Single, warn_unused};

const PRESETS: &[&str] = &["water", "milk", "olive_oil", "glycerine", "honey", "chocolate", "lava"];
/// Of all but the first: density, viscosity and surface tension, which are round handbook values; and the colour, the
/// depth in metres that has it, and the murk.
const PROPERTIES: [([f32; 3], [f32; 3], [f32; 2]); 6] = [
    ([1030.0, 0.002, 0.045], [0.97, 0.96, 0.92], [0.002, 1.0]),
    ([910.0, 0.08, 0.032], [0.8, 0.76, 0.2], [0.05, 0.15]),
    ([1260.0, 1.4, 0.063], [0.9, 0.93, 0.95], [0.2, 0.05]),
    ([1420.0, 10.0, 0.055], [0.95, 0.62, 0.1], [0.012, 0.25]),
    ([1250.0, 4.0, 0.025], [0.33, 0.19, 0.1], [0.0005, 1.0]),
    ([2700.0, 500.0, 0.35], [1.0, 0.33, 0.05], [0.001, 1.0]),
];

pub struct FluidMaterial {
    pub node: String,
    pub material: Material,
    /// Density, surface tension and wall slip, of which a liquid on a grid has one each.
    pub shared: [f32; 3],
    pub look: WaterMaterial,
    /// If it is a smoke material. A liquid then takes only its colour.
    pub vapour: Option<GasMaterial>,
}

pub fn descriptor() -> Descriptor {
    let help = "What a liquid is made of. Wire it to the solver, or to emitters for several viscosities and colours in one liquid. SPH and MPH also take several densities and tensions.";
    let slip =
        "0 sticks to walls and bodies. Much more than the liquid's depth slides freely. It needs viscosity.";
    Descriptor::new("liquid_material", "Liquid Material", CATEGORY, Behaviour::Once(run), help)
        .output("material", LIQUID_MATERIAL)
        .param(ParamSpec::choice(
            "preset",
            PRESETS,
            "Sets `density`, `viscosity`, `surface_tension` and `colour`, except those that you change.",
        ))
        .param(ParamSpec::number("density", 1000.0, "kg/m³", "Water is 1000.").range(0.1, 1e5))
        .param(ParamSpec::number("viscosity", 0.001, "Pa·s", "Water is 0.001, and honey 10.").range(0.0, 1e7))
        .param(
            ParamSpec::number(
                "surface_tension",
                0.072,
                "N/m",
                "It shows on cells of a few millimetres. 0 is faster.",
            )
            .range(0.0, 1e4),
        )
        .param(ParamSpec::number("wall_slip", 0.0, "m", slip).at_least(0.0))
        .param(
            ParamSpec::number(
                "set_time",
                0.0,
                "s",
                "How long after it is emitted it has `set_viscosity`. 0 is never.",
            )
            .at_least(0.0),
        )
        .param(
            ParamSpec::number(
                "set_viscosity",
                100.0,
                "Pa·s",
                "It gets there by equal factors, as if it cooled.",
            )
            .range(0.0, 1e7),
        )
        .param(
            ParamSpec::number("temperature", 20.0, "°C", "When it is emitted, for Freeze and Melt to go by.")
                .at_least(-273.15),
        )
        .param(ParamSpec::colour(
            "colour",
            WaterMaterial::default().colour.to_array().map(tidy),
            "It is carried to the surface.",
        ))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let preset =
        PRESETS[1..].iter().position(|name| *name == context.text("preset")).map(|row| PROPERTIES[row]);
    let [density, viscosity, tension] =
        [(0, "density"), (1, "viscosity"), (2, "surface_tension")].map(|(column, name)| {
            preset.filter(|_| !context.is_set(name)).map_or(context.f32(name), |row| row.0[column])
        });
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
    if let Some((_, colour, [depth, murk])) = preset {
        look.colour = colour.into();
        look.depth = Some(depth);
        look.murk = murk;
    }
    if context.is_set("colour") {
        look.colour = context.vec3("colour");
    }
    let shared = [density, tension, context.f32("wall_slip")];
    Ok(Arc::new(FluidMaterial { node: context.name().to_owned(), material, shared, look, vapour: None }))
}
