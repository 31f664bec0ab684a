use std::collections::HashSet;
use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::Material;

use super::colour_ramp::{self, Ramp};
use super::{CATEGORY, tidy};
use crate::bodies::{Bodies, Id};
use crate::{SinglePrecision, inputs, ports, warn_unused};

/// What a material wire carries.
pub struct MaterialAssignment {
    pub material: Material,
    /// If it is empty, the material goes to all bodies that no other names.
    pub bodies: HashSet<Id>,
    pub ramp: Option<Arc<Ramp>>,
}

pub fn descriptor() -> Descriptor {
    let plain = Material::default();
    Descriptor::new(
        "material",
        "Material",
        CATEGORY,
        Operation::per_frame(run, "material", ports::MATERIAL),
        "How bodies look.",
    )
    .input(inputs::BODIES, "With none, it covers every body that no other material does.")
    .input(inputs::COLOURS, colour_ramp::INPUT_HELP)
    .param(ParamSpec::colour("colour", plain.colour.to_array().map(tidy), "Its paint.").animated())
    .param(
        ParamSpec::number("roughness", tidy(plain.roughness), "", "0 is polished, 1 is matt.")
            .range(0.0, 1.0)
            .animated(),
    )
    .param(
        ParamSpec::number("metallic", tidy(plain.metallic), "", "1 tints reflections, as metal does.")
            .range(0.0, 1.0)
            .animated(),
    )
    .param(ParamSpec::flag(
        "mesh_colours",
        false,
        "Uses a mesh's own colours, if it has any, in place of `colour`.",
    ))
    .param(ParamSpec::flag(
        "glass",
        false,
        "Makes it clear. `colour` tints what is seen through it, and `roughness` frosts it.",
    ))
    .param(ParamSpec::number("refractive_index", 1.5, "", "The refractive index of glass.").range(1.0, 3.0))
    .param(
        ParamSpec::number("glow", 0.0, "", "Gives off this many times its colour. It lights nothing else.")
            .range(0.0, 1e3)
            .animated(),
    )
    .param(ParamSpec::number("mottling", 0.0, "", "How much blotches vary its colour.").range(0.0, 1.0))
    .param(
        ParamSpec::vector(
            "grain",
            [0.2; 3],
            "m",
            "The size of the blotches along each of the body's axes. Long blotches look like wood.",
        )
        .range(1e-5, 1e5),
    )
    .preset("Matt", [("roughness", 0.9), ("metallic", 0.0)])
    .preset("Gloss", [("roughness", 0.2), ("metallic", 0.0)])
    .preset("Brushed metal", [("roughness", 0.45), ("metallic", 1.0)])
    .preset("Chrome", [("roughness", 0.05), ("metallic", 1.0)])
}

fn run(context: &Context) -> Result<MaterialAssignment, Diagnostic> {
    let material = Material {
        colour: context.vec3("colour"),
        mesh_colours: context.flag("mesh_colours"),
        roughness: context.f32("roughness"),
        metallic: context.f32("metallic"),
        glow: context.f32("glow"),
        mottling: context.f32("mottling"),
        grain: context.vec3("grain"),
        glass: context.flag("glass").then(|| context.f32("refractive_index")),
    };
    let ramp = context.optional(inputs::COLOURS);
    match material.glass {
        Some(_) => warn_unused(context, &["metallic", "glow", "mottling"], "on glass"),
        None => warn_unused(context, &["refractive_index"], "unless it is glass"),
    }
    if material.mottling == 0.0 {
        warn_unused(context, &["grain"], "with no mottling");
    }
    if ramp.is_some() {
        warn_unused(context, &["colour", "mesh_colours"], "while a colour ramp is wired");
    }
    Ok(MaterialAssignment {
        material,
        ramp,
        bodies: Bodies::wired(context, inputs::BODIES).iter().map(|body| body.id.clone()).collect(),
    })
}
