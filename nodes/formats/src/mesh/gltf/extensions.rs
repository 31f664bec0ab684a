//! Which extensions a glTF file may require.

use serde_json::Value;

use super::container::items;
use crate::mesh::text::printable;
use crate::mesh::{ImportError, error};

pub(super) const INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub(super) const POINTER: &str = "KHR_animation_pointer";
pub(super) const VISIBILITY: &str = "KHR_node_visibility";
const READ: [&str; 4] = [INSTANCING, POINTER, VISIBILITY, "KHR_mesh_quantization"];

/// These change no shape and no motion.
const APPEARANCE_ONLY: &[&str] = &[
    "EXT_lights_ies",
    "EXT_lights_image_based",
    "EXT_texture_astc",
    "EXT_texture_avif",
    "EXT_texture_webp",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_techniques_webgl",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    "KHR_xmp_json_ld",
    "MSFT_texture_dds",
];

/// Refuses a file that cannot be read rightly without an extension that is unknown here.
pub(super) fn check_required(json: &Value) -> Result<(), ImportError> {
    let mut required = items(&json["extensionsRequired"]).iter().filter_map(Value::as_str);
    let Some(name) = required.find(|name| !READ.contains(name) && !APPEARANCE_ONLY.contains(name)) else {
        return Ok(());
    };
    let name = printable(name);
    let message = if name.ends_with("_compression") {
        format!("the meshes are compressed with {name}. Export them without compression")
    } else {
        format!("the file requires the extension {name}, which Flotsam does not read. Export it without that")
    };
    Err(error(None, message))
}
