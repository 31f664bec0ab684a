//! The formats that can be exported, by their extensions.

use std::ops::RangeInclusive;

use crate::names::Pattern;

pub const EXTENSIONS: &[&str] = &["usd", "usdc", "usda", "vdb", "glb", "gltf", "ply", "obj", "vtk", "csv"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Usd { is_text: bool },
    Vdb,
    Gltf { is_binary: bool },
    Ply,
    Obj,
    Vtk,
    Csv,
}

impl Format {
    /// The error says what is wrong with the pattern for these frames.
    pub fn of(pattern: &Pattern, frames: &RangeInclusive<i32>) -> Result<Self, &'static str> {
        let format = match &*pattern.extension() {
            extension @ ("usd" | "usdc" | "usda") => Self::Usd { is_text: extension == "usda" },
            extension @ ("glb" | "gltf") => Self::Gltf { is_binary: extension == "glb" },
            "vdb" => Self::Vdb,
            "ply" => Self::Ply,
            "obj" => Self::Obj,
            "vtk" => Self::Vtk,
            "csv" => Self::Csv,
            _ => {
                return Err(
                    "the name must end in .usd, .usdc, .usda, .vdb, .glb, .gltf, .ply, .obj, .vtk or .csv",
                );
            }
        };
        match (format, pattern.is_numbered()) {
            (Self::Csv, true) => Err("a table of probes is one file, so its name has no frame number"),
            (Self::Vdb | Self::Ply | Self::Obj | Self::Vtk, false) if frames.start() != frames.end() => {
                Err("this format has a file for each frame, so the name needs ####, $F4 or %04d")
            }
            _ => Ok(format),
        }
    }
}
