//! Legacy binary VTK, of one mesh, one set of points or one box of grids. Its numbers are big-endian.

use std::io::{self, Write};

use flotsam_scene::{Geometry, GridClass, Grids, Space};
use glam::{DVec3, IVec3, Vec3};

use super::columns::{Column, Numbers, short_id};
use super::spaced;

const HEADER: &str = "# vtk DataFile Version 4.2\nFlotsam\nBINARY";
const STANDARD_ARRAYS: [&str; 5] = ["velocity", "normal", "colour", "radius", "id"];
/// VTK's numbers for these types of cell.
const VTK_VERTEX: u32 = 1;
const VTK_TRIANGLE: u32 = 5;

fn section<const N: usize>(
    out: &mut dyn Write,
    heading: &str,
    numbers: impl Iterator<Item = [u8; N]>,
) -> io::Result<()> {
    writeln!(out, "{heading}")?;
    out.write_all(numbers.collect::<Vec<_>>().as_flattened())?;
    writeln!(out)
}

fn array_heading(name: &str, type_name: &str, components: usize) -> String {
    match components {
        1 => format!("SCALARS {name} {type_name} 1\nLOOKUP_TABLE default"),
        _ => format!("VECTORS {name} {type_name}"),
    }
}

fn scalars(out: &mut dyn Write, name: &str, values: impl Iterator<Item = f32>) -> io::Result<()> {
    section(out, &array_heading(name, "float", 1), values.map(f32::to_be_bytes))
}

fn vectors(out: &mut dyn Write, name: &str, values: impl Iterator<Item = Vec3>) -> io::Result<()> {
    let numbers = values.flat_map(|vector| vector.to_array().map(f32::to_be_bytes));
    section(out, &array_heading(name, "float", 3), numbers)
}

fn custom_array(out: &mut dyn Write, column: &Column) -> io::Result<()> {
    let heading = &array_heading(&column.name, column.numbers.type_name(), column.components);
    match &column.numbers {
        Numbers::Int(numbers) => section(out, heading, numbers.iter().map(|number| number.to_be_bytes())),
        Numbers::Float(numbers) => section(out, heading, numbers.iter().map(|number| number.to_be_bytes())),
        Numbers::Double(numbers) => section(out, heading, numbers.iter().map(|number| number.to_be_bytes())),
    }
}

fn cells(out: &mut dyn Write, geometry: &Geometry) -> io::Result<()> {
    let cell_type = if geometry.triangles.is_some() { VTK_TRIANGLE } else { VTK_VERTEX };
    let count = geometry.triangles.as_ref().map_or(geometry.positions.len(), |triangles| triangles.len());
    // Each cell is its number of points, and then those.
    let list: Vec<u32> = match &geometry.triangles {
        Some(triangles) => triangles.iter().flat_map(|&[a, b, c]| [3, a, b, c]).collect(),
        None => (0..count as u32).flat_map(|point| [1, point]).collect(),
    };
    section(out, &format!("CELLS {count} {}", list.len()), list.into_iter().map(u32::to_be_bytes))?;
    section(out, &format!("CELL_TYPES {count}"), std::iter::repeat_n(cell_type.to_be_bytes(), count))
}

/// Positions are doubles if the space has an offset.
pub fn write_vtk(out: &mut dyn Write, geometry: &Geometry, space: Space) -> io::Result<()> {
    let count = geometry.positions.len();
    writeln!(out, "{HEADER}\nDATASET UNSTRUCTURED_GRID")?;
    let coordinates = geometry.positions.iter().flat_map(|&position| space.point(position).to_array());
    if space.offset == DVec3::ZERO {
        let singles = coordinates.map(|coordinate| (coordinate as f32).to_be_bytes());
        section(out, &format!("POINTS {count} float"), singles)?;
    } else {
        section(out, &format!("POINTS {count} double"), coordinates.map(f64::to_be_bytes))?;
    }
    cells(out, geometry)?;
    writeln!(out, "POINT_DATA {count}")?;
    if let Some(velocities) = geometry.velocities() {
        vectors(out, "velocity", velocities.iter().map(|&velocity| space.velocity(velocity)))?;
    }
    if let Some(normals) = geometry.normals() {
        vectors(out, "normal", normals.iter().map(|&normal| space.direction(normal)))?;
    }
    if let Some(colours) = geometry.colours() {
        vectors(out, "colour", colours.iter().copied())?;
    }
    if let Some(radii) = geometry.radii() {
        scalars(out, "radius", radii.iter().map(|&radius| space.length(radius)))?;
    }
    if let Some(ids) = geometry.ids() {
        section(
            out,
            &array_heading("id", "unsigned_int", 1),
            ids.iter().map(|&id| short_id(id).to_be_bytes()),
        )?;
    }
    Column::all(geometry, &STANDARD_ARRAYS).iter().try_for_each(|column| custom_array(out, column))
}

/// Writes a point at the centre of each voxel. The grids must fill one box.
pub fn write_vtk_grids(out: &mut dyn Write, grids: &Grids, space: Space) -> io::Result<()> {
    let (Some(first), Some(cells)) = (grids.grids.first(), grids.cells) else {
        return Err(io::Error::other("VTK holds only grids that fill one box"));
    };
    let size = space.direction(cells.as_vec3()).abs().as_ivec3();
    let voxel_of = |point: i32| {
        let x = point % size.x;
        let y = point / size.x % size.y;
        let z = point / (size.x * size.y);
        if space.is_z_up { IVec3::new(x, z, cells.z - 1 - y) } else { IVec3::new(x, y, z) }
    };
    let first_centre = first.corner.as_dvec3() + (voxel_of(0).as_dvec3() + 0.5) * first.voxel_size.as_dvec3();
    writeln!(out, "{HEADER}\nDATASET STRUCTURED_POINTS\nDIMENSIONS {}", spaced(size.to_array()))?;
    writeln!(out, "ORIGIN {}", spaced(space.vector_f64(first_centre + space.offset).to_array()))?;
    writeln!(out, "SPACING {}", spaced(space.vector(first.voxel_size).abs().to_array()))?;
    writeln!(out, "POINT_DATA {}", size.element_product())?;
    for grid in &grids.grids {
        let values = (0..size.element_product()).map(|point| grid.value(voxel_of(point)));
        match grid.class {
            GridClass::Velocity => {
                vectors(out, grid.name, values.map(|value| space.velocity(Vec3::from_slice(value))))?
            }
            GridClass::Colour => vectors(out, grid.name, values.map(Vec3::from_slice))?,
            GridClass::Fog | GridClass::LevelSet => scalars(out, grid.name, values.map(|value| value[0]))?,
        }
    }
    Ok(())
}
