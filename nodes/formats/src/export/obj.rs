//! Wavefront OBJ, of one frame's meshes.

use std::io::{self, Write};

use flotsam_scene::{Geometry, Kind, Shot, Space};
use glam::DVec3;

use super::rigid::bodies;
use super::{deforming_objects, geometry_of, spaced};

/// Each mesh is an object of its own, and the bodies come last.
pub fn write_obj(out: &mut dyn Write, shot: &Shot) -> io::Result<()> {
    writeln!(out, "# Flotsam")?;
    let mut writer = ObjWriter { out, space: shot.space, next_vertex: 1, next_normal: 1 };
    for object in deforming_objects(shot).filter(|object| object.kind() != Kind::Points) {
        writer.add(&object.name, &geometry_of(object)?)?;
    }
    for body in bodies(shot).filter(|body| body.prop.is_present) {
        writer.add(body.name, &body.prop.geometry())?;
    }
    Ok(())
}

struct ObjWriter<'a> {
    out: &'a mut dyn Write,
    space: Space,
    /// Indices count from 1, through the whole file.
    next_vertex: usize,
    next_normal: usize,
}

impl ObjWriter<'_> {
    fn add(&mut self, name: &str, mesh: &Geometry) -> io::Result<()> {
        let Self { out, space, next_vertex, next_normal } = self;
        if mesh.positions.is_empty() {
            return Ok(());
        }
        // A backslash would carry the line on, and `#` would end it.
        let is_special =
            |letter: char| letter.is_control() || letter.is_whitespace() || "\\#".contains(letter);
        writeln!(out, "o {}", name.replace(is_special, "_"))?;
        for &position in mesh.positions.iter() {
            match space.offset == DVec3::ZERO {
                true => writeln!(out, "v {}", spaced(space.vector(position).to_array()))?,
                false => writeln!(out, "v {}", spaced(space.point(position).to_array()))?,
            }
        }
        let normals = mesh.normals().unwrap_or_default();
        for &normal in normals {
            writeln!(out, "vn {}", spaced(space.direction(normal).to_array()))?;
        }
        for triangle in mesh.triangles.as_deref().into_iter().flatten() {
            let [a, b, c] = triangle.map(|corner| *next_vertex + corner as usize);
            let [na, nb, nc] = triangle.map(|corner| *next_normal + corner as usize);
            match normals {
                [] => writeln!(out, "f {a} {b} {c}")?,
                _ => writeln!(out, "f {a}//{na} {b}//{nb} {c}//{nc}")?,
            }
        }
        *next_vertex += mesh.positions.len();
        *next_normal += normals.len();
        Ok(())
    }
}
