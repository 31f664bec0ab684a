//! The triangles of one of a mesh's primitives.

use glam::{DVec3, Vec3};
use serde_json::Value;

use super::container::{Container, index, items, numbers};
use crate::mesh::polygon::strip;
use crate::mesh::text::printable;
use crate::mesh::{ImportError, error, to_srgb};

const TRIANGLES: usize = 4;
const STRIP: usize = 5;
const FAN: usize = 6;

/// In its mesh's space. Every index is in range.
pub(super) struct Primitive {
    pub positions: Vec<DVec3>,
    pub triangles: Vec<[u32; 3]>,
    /// In sRGB, for each position.
    pub colours: Option<Vec<Vec3>>,
    pub material: String,
    /// The material's, in sRGB.
    pub base_colour: Option<Vec3>,
}

/// Whether it is neither lines nor points.
pub(super) fn has_faces(described: &Value) -> bool {
    (TRIANGLES..=FAN).contains(&index(&described["mode"]).unwrap_or(TRIANGLES))
}

impl Primitive {
    /// With its morph targets mixed in by `weights`. `name` is that of its node.
    pub fn read(
        file: &Container,
        described: &Value,
        weights: &[Value],
        name: &str,
    ) -> Result<Self, ImportError> {
        let mut positions = file.vectors(&described["attributes"]["POSITION"])?;
        for (target, weight) in items(&described["targets"]).iter().zip(weights) {
            let weight = weight.as_f64().unwrap_or(0.0);
            if weight == 0.0 || target["POSITION"].is_null() {
                continue;
            }
            let shifts = file.vectors(&target["POSITION"])?;
            if shifts.len() != positions.len() {
                return Err(error(
                    None,
                    format!("a morph target of `{name}` has another number of vertices"),
                ));
            }
            positions.iter_mut().zip(shifts).for_each(|(position, shift)| *position += weight * shift);
        }

        let material =
            index(&described["material"]).map_or(&Value::Null, |material| &file.json["materials"][material]);
        let factor = numbers::<4>(&material["pbrMetallicRoughness"]["baseColorFactor"]);
        let tint = factor.map(|parts| DVec3::from_slice(&parts).as_vec3());
        let vertex_colours = file.vectors(&described["attributes"]["COLOR_0"]).ok();
        let tinted = |colour: &DVec3| to_srgb(colour.as_vec3() * tint.unwrap_or(Vec3::ONE));
        Ok(Self {
            triangles: triangles(file, described, positions.len(), name)?,
            colours: vertex_colours
                .filter(|all| all.len() == positions.len())
                .map(|all| all.iter().map(tinted).collect()),
            positions,
            material: printable(material["name"].as_str().unwrap_or_default()),
            base_colour: tint.map(to_srgb),
        })
    }
}

fn triangles(
    file: &Container,
    described: &Value,
    count: usize,
    name: &str,
) -> Result<Vec<[u32; 3]>, ImportError> {
    let vertex = |corner: f64| {
        let message = || format!("a face of `{name}` names vertex {corner}, and there are {count}, from 0");
        (0.0..count as f64).contains(&corner).then_some(corner as u32).ok_or_else(|| error(None, message()))
    };
    let corners: Vec<u32> = match &described["indices"] {
        Value::Null => (0..count as u32).collect(),
        indices => file.read(indices, 1)?.into_iter().map(vertex).collect::<Result<_, _>>()?,
    };
    Ok(match index(&described["mode"]) {
        Some(STRIP) => strip(&corners).collect(),
        Some(FAN) => corners.array_windows().skip(1).map(|&[b, c]| [corners[0], b, c]).collect(),
        _ => corners.as_chunks().0.to_vec(),
    })
}
