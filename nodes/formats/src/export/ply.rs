//! Binary PLY, of one mesh or one set of points.

use std::io::{self, Write};

use bytemuck::bytes_of;
use flotsam_scene::{Geometry, Space};
use glam::DVec3;

use super::columns::{Column, short_id};

const STANDARD_PROPERTIES: [&str; 14] =
    ["x", "y", "z", "nx", "ny", "nz", "vx", "vy", "vz", "red", "green", "blue", "radius", "id"];

fn write_header(
    out: &mut dyn Write,
    geometry: &Geometry,
    columns: &[Column],
    is_double: bool,
) -> io::Result<()> {
    writeln!(out, "ply\nformat binary_little_endian 1.0\ncomment Flotsam")?;
    writeln!(out, "element vertex {}", geometry.positions.len())?;
    let standard = [
        (true, if is_double { "double" } else { "float" }, &["x", "y", "z"][..]),
        (geometry.normals().is_some(), "float", &["nx", "ny", "nz"]),
        (geometry.velocities().is_some(), "float", &["vx", "vy", "vz"]),
        (geometry.colours().is_some(), "uint8", &["red", "green", "blue"]),
        (geometry.radii().is_some(), "float", &["radius"]),
        (geometry.has_ids(), "uint", &["id"]),
    ];
    for (_, type_name, names) in standard.into_iter().filter(|(is_present, ..)| *is_present) {
        for name in names {
            writeln!(out, "property {type_name} {name}")?;
        }
    }
    for column in columns {
        let suffixes = if column.components == 1 { &[""][..] } else { &["_x", "_y", "_z"] };
        for suffix in suffixes {
            writeln!(out, "property {} {}{suffix}", column.numbers.type_name(), column.name)?;
        }
    }
    if let Some(triangles) = &geometry.triangles {
        writeln!(out, "element face {}\nproperty list uint8 int vertex_indices", triangles.len())?;
    }
    writeln!(out, "end_header")
}

/// Positions are doubles if the space has an offset.
pub fn write_ply(out: &mut dyn Write, geometry: &Geometry, space: Space) -> io::Result<()> {
    let is_double = space.offset != DVec3::ZERO;
    let columns = Column::all(geometry, &STANDARD_PROPERTIES);
    write_header(out, geometry, &columns, is_double)?;
    let normals = geometry.normals();
    let velocities = geometry.velocities();
    let colours = geometry.colours();
    let radii = geometry.radii();
    let ids = geometry.ids();
    let mut row = Vec::new();
    for (vertex, &position) in geometry.positions.iter().enumerate() {
        row.clear();
        match is_double {
            true => row.extend(bytes_of(&space.point(position))),
            false => row.extend(bytes_of(&space.vector(position))),
        }
        if let Some(normals) = normals {
            row.extend(bytes_of(&space.direction(normals[vertex])));
        }
        if let Some(velocities) = velocities {
            row.extend(bytes_of(&space.velocity(velocities[vertex])));
        }
        if let Some(colours) = colours {
            row.extend((255.0 * colours[vertex]).round().as_u8vec3().to_array());
        }
        if let Some(radii) = radii {
            row.extend(space.length(radii[vertex]).to_le_bytes());
        }
        if let Some(ids) = &ids {
            row.extend(short_id(ids[vertex]).to_le_bytes());
        }
        for column in &columns {
            let size = column.components * column.numbers.size();
            row.extend(&column.numbers.bytes()[vertex * size..][..size]);
        }
        out.write_all(&row)?;
    }
    for triangle in geometry.triangles.as_deref().into_iter().flatten() {
        out.write_all(&[3])?;
        out.write_all(bytes_of(triangle))?;
    }
    Ok(())
}
