use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::WaterMaterial;
use flotsam_sim::liquid::Material;
use flotsam_sim::smoke::GasMaterial;

use super::CATEGORY;
use crate::liquid::material::{FluidMaterial, SharedProperties};
use crate::picture::tidy;
use crate::{SinglePrecision, ports};

/// In kg/m³. A liquid that is given a smoke material is water of that colour.
const WATER_DENSITY: f32 = 1000.0;

pub fn descriptor() -> Descriptor {
    let help = "What an emitter gives off: smoke or dye, heat and fuel. Wire it to emitters, or to the \
        solver for all of them.";
    Descriptor::new(
        "smoke_material",
        "Smoke Material",
        CATEGORY,
        Operation::once(run, "material", ports::LIQUID_MATERIAL),
        help,
    )
    .param(ParamSpec::number("smoke", 1.0, "", "How thick it is. 0 is clear.").range(0.0, 1e4))
    .param(
        ParamSpec::number(
            "heat",
            0.0,
            "K",
            "How much warmer it is than the surrounding gas. Warm gas rises.",
        )
        .range(-1e3, 1e5),
    )
    .param(
        ParamSpec::number(
            "fuel",
            0.0,
            "",
            "The amount of fuel, which burns where the heat is over the solver's `ignition`.",
        )
        .range(0.0, 100.0),
    )
    .param(ParamSpec::colour(
        "colour",
        GasMaterial::default().colour.to_array().map(tidy),
        "Several colours mix as they meet.",
    ))
    .preset("Dye", [("smoke", 1.0), ("heat", 0.0), ("fuel", 0.0)])
    .preset("Warm smoke", [("smoke", 1.0), ("heat", 40.0), ("fuel", 0.0)])
    .preset("Flame", [("smoke", 0.0), ("heat", 500.0), ("fuel", 1.0)])
}

fn run(context: &Context) -> Result<FluidMaterial, Diagnostic> {
    let colour = context.vec3("colour");
    let gas = GasMaterial {
        smoke: context.f32("smoke"),
        heat: context.f32("heat"),
        fuel: context.f32("fuel"),
        colour,
    };
    Ok(FluidMaterial {
        node: context.name().to_owned(),
        material: Material::default(),
        shared: SharedProperties::with_density(WATER_DENSITY),
        look: WaterMaterial { colour, ..WaterMaterial::default() },
        gas: Some(gas),
    })
}
