//! From a mesh file's triangles to a shape, with an account of what that took.

use std::sync::atomic::AtomicBool;

use flotsam_formats::{ImportError, Model, Source, read_mesh};
use flotsam_graph::Diagnostic;
use flotsam_sim::geometry::{Repaired, Shape, repair};
use glam::DVec3;

/// A shell's usual thickness, as a share of its longest side.
const USUAL_THICKNESS: f32 = 0.01;

pub(super) fn read(source: &Source) -> Result<Model, Diagnostic> {
    read_mesh(source).map_err(|error| in_file(source, error))
}

pub fn in_file(source: &Source, error: ImportError) -> Diagnostic {
    Diagnostic::error(error.message).in_file(Some(source.path), error.line.map(|line| (line, 1)))
}

/// The corners of the box around the vertices that `triangles` use.
pub(super) fn extent<'a>(model: &Model, triangles: impl Iterator<Item = &'a [u32; 3]>) -> (DVec3, DVec3) {
    let used = triangles.flatten().map(|&corner| model.positions[corner as usize]);
    used.fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), position| {
        (low.min(position), high.max(position))
    })
}

/// Repairs the triangles at `indices`, and gives them their materials' colours. The result's sources index
/// the model.
pub(super) fn repair_triangles(model: &Model, indices: &[u32]) -> Repaired {
    let mut repaired = if indices.len() == model.triangles.len() {
        repair(&model.positions, &model.colours, &model.triangles)
    } else {
        let triangles = || indices.iter().map(|&index| model.triangles[index as usize]);
        let mut used: Vec<u32> = triangles().flatten().collect();
        used.sort_unstable();
        used.dedup();
        let renumbered: Vec<_> = triangles()
            .map(|corners| corners.map(|corner| used.partition_point(|&other| other < corner) as u32))
            .collect();
        let positions: Vec<_> = used.iter().map(|&vertex| model.positions[vertex as usize]).collect();
        let colours: Vec<_> =
            used.iter().filter_map(|&vertex| model.colours.get(vertex as usize).copied()).collect();
        repair(&positions, &colours, &renumbered)
    };
    for source in &mut repaired.sources {
        *source = indices[*source as usize];
    }
    if model.colours.is_empty() && model.sections.iter().any(|section| section.colour.is_some()) {
        let colour = |&source: &u32| {
            super::split::section_of(model, source)
                .colour
                .map(|colour| (255.0 * colour).round().as_u8vec3().to_array())
        };
        repaired.mesh.face_colours = repaired.sources.iter().map(colour).collect();
    }
    repaired
}

#[derive(Clone, Copy)]
pub(super) struct ShellOptions {
    /// `None` leaves it to the mesh.
    pub is_shell: Option<bool>,
    pub thickness: Option<f32>,
}

/// The shape of a mesh that has some area, and what the user should know of it.
pub(super) fn shape_of(
    repaired: Repaired,
    shell_options: ShellOptions,
    cancel: &AtomicBool,
) -> Result<(Shape, Vec<String>), Diagnostic> {
    let Repaired { mesh, open_edges, repairs: mut warnings, .. } = repaired;
    let is_open = open_edges > 0;
    if shell_options.is_shell.unwrap_or_else(|| is_open && flotsam_sim::geometry::looks_like_a_shell(&mesh)) {
        let thickness =
            shell_options.thickness.unwrap_or(USUAL_THICKNESS * mesh.bounds().size().max_element());
        if shell_options.is_shell.is_none() {
            warnings.push(format!(
                "the mesh is open at {open_edges} edges; it is treated as a thin shell. `treat_as` \
                 overrides that"
            ));
        }
        return Ok((Shape::shell(mesh, thickness), warnings));
    }
    let shape =
        Shape::from_mesh(mesh, !is_open, cancel).map_err(|error| Diagnostic::error(error.to_string()))?;
    if is_open {
        let outcome =
            if shape.has_volume() { "it was made solid by winding number" } else { "it encloses no volume" };
        warnings.push(format!("the mesh is open at {open_edges} edges; {outcome}"));
    }
    if shape.overlaps() {
        warnings.push("parts of the mesh overlap; their shared volume counts once".into());
    }
    Ok((shape, warnings))
}

pub(super) fn no_area_error(path: &std::path::Path) -> Diagnostic {
    Diagnostic::error("none of the mesh's faces has any area").in_file(Some(path), None)
}
