use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec, Value};
use flotsam_scene::WaterMaterial;

use super::{CATEGORY, tidy};
use crate::{SinglePrecision, ports};

pub fn descriptor() -> Descriptor {
    let plain = WaterMaterial::default();
    Descriptor::new(
        "water_material",
        "Water Material",
        CATEGORY,
        Operation::per_frame(run, "material", ports::WATER_MATERIAL),
        "How a liquid or open water looks.",
    )
    .param(
        ParamSpec::colour(
            "colour",
            plain.colour.to_array().map(tidy),
            "What white looks like through `depth` of it.",
        )
        .animated(),
    )
    .param(
        ParamSpec::number(
            "depth",
            0.0,
            "m",
            "The depth at which white looks like `colour`. More is clearer. 0 picks a depth for the tank or \
             the sea.",
        )
        .at_least(0.0)
        .animated(),
    )
    .param(
        ParamSpec::number(
            "murk",
            tidy(plain.murk),
            "",
            "How much light it scatters, which hides what is deep in it.",
        )
        .range(0.0, 1.0)
        .animated(),
    )
    .param(
        ParamSpec::number("refractive_index", tidy(plain.refractive_index), "", "Water is 1.33.")
            .range(1.0, 3.0)
            .animated(),
    )
    .preset("Pool", [("colour", Value::Vector([0.36, 0.76, 0.9])), ("murk", Value::Number(0.03))])
    .preset("Sea", [("colour", Value::Vector([0.3, 0.66, 0.68])), ("murk", Value::Number(0.16))])
    .preset("Pond", [("colour", Value::Vector([0.47, 0.68, 0.56])), ("murk", Value::Number(0.3))])
    .preset("Flood", [("colour", Value::Vector([0.62, 0.5, 0.32])), ("murk", Value::Number(0.8))])
}

fn run(context: &Context) -> Result<WaterMaterial, Diagnostic> {
    let material = WaterMaterial {
        colour: context.vec3("colour"),
        depth: Some(context.f32("depth")).filter(|&depth| depth > 0.0),
        murk: context.f32("murk"),
        refractive_index: context.f32("refractive_index"),
    };
    Ok(material)
}
