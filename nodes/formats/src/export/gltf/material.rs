//! Materials in glTF's metallic-roughness model.

use flotsam_scene::{Content, Material, WaterMaterial, linear};
use glam::Vec3;
use serde_json::{Value, json};

pub(super) const TRANSMISSION: &str = "KHR_materials_transmission";
pub(super) const REFRACTION: &str = "KHR_materials_ior";
/// A liquid is smooth, but a perfect mirror would show each facet.
const LIQUID_ROUGHNESS: f32 = 0.05;

/// glTF multiplies a material's colour by the vertices', so it is white if they have any.
pub(super) fn describe(content: &Content, has_vertex_colours: bool) -> Value {
    match content {
        Content::Prop(prop) => solid(prop.material, has_vertex_colours),
        Content::Water(water) => liquid(water.material, has_vertex_colours),
        Content::Ocean(ocean) => liquid(ocean.material, has_vertex_colours),
        _ => solid(Material::matt(), has_vertex_colours),
    }
}

pub(super) fn solid(material: Material, has_vertex_colours: bool) -> Value {
    let colour = if has_vertex_colours { Vec3::ONE } else { linear(material.colour) };
    let factors = json!({
        "baseColorFactor": colour.extend(1.0).to_array(),
        "metallicFactor": material.metallic,
        "roughnessFactor": material.roughness,
    });
    let mut described = json!({"pbrMetallicRoughness": factors, "doubleSided": true});
    if let Some(refractive_index) = material.glass {
        described["extensions"] =
            json!({TRANSMISSION: {"transmissionFactor": 1.0}, REFRACTION: {"ior": refractive_index}});
    }
    described
}

/// Glass that transmits the share of the light which the liquid does not scatter.
fn liquid(material: WaterMaterial, has_vertex_colours: bool) -> Value {
    let glass = Material {
        colour: material.colour,
        roughness: LIQUID_ROUGHNESS,
        glass: Some(material.refractive_index),
        ..Material::default()
    };
    let mut described = solid(glass, has_vertex_colours);
    described["extensions"][TRANSMISSION]["transmissionFactor"] = (-2.0 * material.murk).exp().into();
    described
}
