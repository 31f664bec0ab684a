use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::WaterMaterial;
use flotsam_sim::liquid::Material;
use flotsam_sim::smoke::GasMaterial;

use super::CATEGORY;
use crate::liquid::material::FluidMaterial;
use crate::picture::tidy;
use crate::{Single, ports};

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
    let mut vapour = GasMaterial::default();
    let mut look = WaterMaterial::default();
    [vapour.smoke, vapour.heat, vapour.fuel] = ["smoke", "heat", "fuel"].map(|name| context.f32(name));
    [vapour.colour, look.colour] = [context.vec3("colour"); 2];
    let node = context.name().to_owned();
    let material = Material::default();
    Ok(FluidMaterial { node, material, shared: [1000.0, 0.0, 0.0], look, vapour: Some(vapour) })
}
