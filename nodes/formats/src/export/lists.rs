//! The formats that are plain lists of one frame's vertices: OBJ, binary PLY and legacy VTK.

use std::io::{self, Write};

use glam::{DVec3, IVec3, Vec3};

use super::{Geometry, GridClass, Grids, Space};

/// Each is an object of its own.
pub fn write_obj<'a>(
    out: &mut dyn Write,
    objects: impl IntoIterator<Item = &'a Geometry>,
    space: Space,
) -> io::Result<()> {
    let mut first = 1;
    let mut first_normal = 1;
    writeln!(out, "# Flotsam")?;
    for object in objects.into_iter().filter(|own| !own.positions.is_empty()) {
        // A backslash would carry the line on, and `#` would end it.
        let is_plain = |own: char| !(own.is_control() || own.is_whitespace() || matches!(own, '\\' | '#'));
        writeln!(out, "o {}", object.name.replace(|own| !is_plain(own), "_"))?;
        for &position in &object.positions {
            match space.offset == DVec3::ZERO {
                true => writeln!(out, "v {}", spaced(space.vector(position).to_array()))?,
                false => writeln!(out, "v {}", spaced(space.point(position).to_array()))?,
            }
        }
        let normals = object.normals.as_deref().unwrap_or_default();
        normals
            .iter()
            .try_for_each(|&own| writeln!(out, "vn {}", spaced(space.direction(own).to_array())))?;
        for triangle in object.triangles.iter().flatten() {
            let [a, b, c] = triangle.map(|own| first + own as usize);
            let [d, e, f] = triangle.map(|own| first_normal + own as usize);
            match normals {
                [] => writeln!(out, "f {a} {b} {c}")?,
                _ => writeln!(out, "f {a}//{d} {b}//{e} {c}//{f}")?,
            }
        }
        first += object.positions.len();
        first_normal += normals.len();
    }
    Ok(())
}

fn spaced<T: std::fmt::Display>([x, y, z]: [T; 3]) -> impl std::fmt::Display {
    std::fmt::from_fn(move |out| write!(out, "{x} {y} {z}"))
}

/// With 32 bits of an id, its frame of birth and its place then share them.
fn short(id: u64) -> u32 {
    (id as u32).wrapping_add(((id >> 32) as u32) << 20)
}

pub fn write_ply(out: &mut dyn Write, own: &Geometry, space: Space) -> io::Result<()> {
    let is_wide = space.offset != DVec3::ZERO;
    writeln!(
        out,
        "ply\nformat binary_little_endian 1.0\ncomment Flotsam\nelement vertex {}",
        own.positions.len()
    )?;
    let properties = [
        (true, if is_wide { "double" } else { "float" }, &["x", "y", "z"][..]),
        (own.normals.is_some(), "float", &["nx", "ny", "nz"]),
        (own.velocities.is_some(), "float", &["vx", "vy", "vz"]),
        (own.colours.is_some(), "uint8", &["red", "green", "blue"]),
        (own.radii.is_some(), "float", &["radius"]),
        (own.ids.is_some(), "uint", &["id"]),
        (true, "float", &own.values.iter().map(|(name, _)| *name).collect::<Vec<_>>()),
    ];
    for (_, kind, names) in properties.into_iter().filter(|(is_there, ..)| *is_there) {
        names.iter().try_for_each(|name| writeln!(out, "property {kind} {name}"))?;
    }
    if let Some(triangles) = &own.triangles {
        writeln!(out, "element face {}\nproperty list uint8 int vertex_indices", triangles.len())?;
    }
    writeln!(out, "end_header")?;
    let mut row = Vec::new();
    for (at, &position) in own.positions.iter().enumerate() {
        row.clear();
        match is_wide {
            true => row.extend(bytemuck::bytes_of(&space.point(position))),
            false => row.extend(bytemuck::bytes_of(&space.vector(position))),
        }
        own.normals.iter().for_each(|own| row.extend(bytemuck::bytes_of(&space.direction(own[at]))));
        own.velocities.iter().for_each(|own| row.extend(bytemuck::bytes_of(&space.velocity(own[at]))));
        own.colours.iter().for_each(|own| row.extend((255.0 * own[at]).round().as_u8vec3().to_array()));
        own.radii.iter().for_each(|own| row.extend((own[at] * space.units_in_a_metre as f32).to_le_bytes()));
        own.ids.iter().for_each(|own| row.extend(short(own[at]).to_le_bytes()));
        own.values.iter().for_each(|(_, own)| row.extend(own[at].to_le_bytes()));
        out.write_all(&row)?;
    }
    let face =
        |triangle: &[u32; 3]| out.write_all(&[3]).and_then(|()| out.write_all(bytemuck::bytes_of(triangle)));
    own.triangles.iter().flatten().try_for_each(face)
}

const VTK_HEAD: &str = "# vtk DataFile Version 4.2\nFlotsam\nBINARY";

/// A heading, and big-endian numbers.
fn section<const N: usize>(
    out: &mut dyn Write,
    heading: &str,
    numbers: impl Iterator<Item = [u8; N]>,
) -> io::Result<()> {
    writeln!(out, "{heading}")?;
    out.write_all(numbers.collect::<Vec<_>>().as_flattened())?;
    writeln!(out)
}

fn scalars(out: &mut dyn Write, name: &str, values: impl Iterator<Item = f32>) -> io::Result<()> {
    section(out, &format!("SCALARS {name} float 1\nLOOKUP_TABLE default"), values.map(f32::to_be_bytes))
}

fn vectors(out: &mut dyn Write, name: &str, values: impl Iterator<Item = Vec3>) -> io::Result<()> {
    section(
        out,
        &format!("VECTORS {name} float"),
        values.flat_map(|own| own.to_array().map(f32::to_be_bytes)),
    )
}

pub fn write_vtk(out: &mut dyn Write, own: &Geometry, space: Space) -> io::Result<()> {
    const VERTEX: u32 = 1;
    const TRIANGLE: u32 = 5;
    let count = own.positions.len();
    writeln!(out, "{VTK_HEAD}\nDATASET UNSTRUCTURED_GRID")?;
    let coordinates = own.positions.iter().flat_map(|&own| space.point(own).to_array());
    match space.offset == DVec3::ZERO {
        true => {
            section(out, &format!("POINTS {count} float"), coordinates.map(|own| (own as f32).to_be_bytes()))?
        }
        false => section(out, &format!("POINTS {count} double"), coordinates.map(f64::to_be_bytes))?,
    }
    let (kind, cells, list): (_, _, Vec<u32>) = match &own.triangles {
        Some(all) => (TRIANGLE, all.len(), all.iter().flat_map(|&[a, b, c]| [3, a, b, c]).collect()),
        None => (VERTEX, count, (0..count as u32).flat_map(|at| [1, at]).collect()),
    };
    section(out, &format!("CELLS {cells} {}", list.len()), list.into_iter().map(u32::to_be_bytes))?;
    section(out, &format!("CELL_TYPES {cells}"), std::iter::repeat_n(kind.to_be_bytes(), cells))?;
    writeln!(out, "POINT_DATA {count}")?;
    if let Some(all) = &own.velocities {
        vectors(out, "velocity", all.iter().map(|&own| space.velocity(own)))?;
    }
    if let Some(all) = &own.normals {
        vectors(out, "normal", all.iter().map(|&own| space.direction(own)))?;
    }
    if let Some(all) = &own.colours {
        vectors(out, "colour", all.iter().copied())?;
    }
    if let Some(all) = &own.radii {
        scalars(out, "radius", all.iter().map(|own| own * space.units_in_a_metre as f32))?;
    }
    if let Some(all) = &own.ids {
        section(
            out,
            "SCALARS id unsigned_int 1\nLOOKUP_TABLE default",
            all.iter().map(|&own| short(own).to_be_bytes()),
        )?;
    }
    own.values.iter().try_for_each(|(name, values)| scalars(out, name, values.iter().copied()))
}

/// All the `cells` of one box, with a point in the middle of each.
pub fn write_vtk_grids(out: &mut dyn Write, volume: &Grids, cells: IVec3, space: Space) -> io::Result<()> {
    let Some(any) = volume.grids.first() else { return Ok(()) };
    let size = space.direction(cells.as_vec3()).abs().as_ivec3();
    let voxel_at = |at: i32| {
        let x = at % size.x;
        let y = at / size.x % size.y;
        let z = at / (size.x * size.y);
        if space.is_z_up { IVec3::new(x, z, cells.z - 1 - y) } else { IVec3::new(x, y, z) }
    };
    let origin = space
        .wide(any.corner.as_dvec3() + (voxel_at(0).as_dvec3() + 0.5) * any.voxel.as_dvec3() + space.offset);
    writeln!(out, "{VTK_HEAD}\nDATASET STRUCTURED_POINTS\nDIMENSIONS {}", spaced(size.to_array()))?;
    writeln!(
        out,
        "ORIGIN {}\nSPACING {}",
        spaced(origin.to_array()),
        spaced(space.vector(any.voxel).abs().to_array())
    )?;
    writeln!(out, "POINT_DATA {}", size.element_product())?;
    volume.grids.iter().try_for_each(|grid| {
        let values = (0..size.element_product()).map(|at| grid.at(voxel_at(at)));
        match grid.class {
            GridClass::Velocity => {
                vectors(out, grid.name, values.map(|own| space.velocity(Vec3::from_slice(own))))
            }
            GridClass::Colour => vectors(out, grid.name, values.map(Vec3::from_slice)),
            _ => scalars(out, grid.name, values.map(|own| own[0])),
        }
    })
}
