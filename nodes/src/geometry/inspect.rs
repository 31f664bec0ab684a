//! What the importer makes of a file.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use flotsam_formats::{Source, companions};
use flotsam_graph::{Diagnostic, Files};
use flotsam_sim::geometry::repair;
use glam::DVec3;

use super::import::{ShellOptions, extent, no_area_error, read, shape_of};

/// In the file's own units and axes. Mass is that of the solid, with any holes capped.
#[derive(Debug)]
pub struct Inspection {
    /// How many the file has, before any repair.
    pub triangles: usize,
    pub closed: bool,
    /// Whether an import would treat it as a thin shell.
    pub is_shell: bool,
    pub volume: f64,
    pub centroid: [f64; 3],
    /// About the centroid, at density 1, ascending.
    pub principal_inertia: [f64; 3],
    pub area: f64,
    pub bbox_min: [f64; 3],
    pub bbox_max: [f64; 3],
    /// The names of its objects and groups.
    pub names: Vec<String>,
    pub warnings: Vec<String>,
    /// What is worth knowing and does not touch the geometry.
    pub notices: Vec<String>,
}

pub fn inspect(path: &Path, cancel: &AtomicBool) -> Result<Inspection, Diagnostic> {
    let bytes = Files::read(path)?;
    let named = companions(path, &bytes).into_iter();
    let found: Vec<_> = named
        .filter_map(|file| Some((Files::read(&Files::beside(path, &file.name)).ok()?, file.name)))
        .collect();
    let companions = found.iter().map(|(bytes, name)| (name.as_str(), &bytes[..])).collect();
    let mut model = read(&Source { path, bytes: &bytes, companions, cancel })?;
    drop((bytes, found));

    let (low, high) = extent(&model, model.triangles.iter());
    // At a longest side of 1, so that any units keep their precision.
    let length = (high - low).max_element().max(1e-100);
    model.positions.iter_mut().for_each(|position| *position /= length);
    let repaired = repair(&std::mem::take(&mut model.positions), &[], &model.triangles);
    if repaired.mesh.triangles.is_empty() {
        return Err(no_area_error(path));
    }
    let centre = repaired.centre;
    let closed = repaired.open_edges == 0;
    let is_shell = !closed && flotsam_sim::geometry::looks_like_a_shell(&repaired.mesh);
    let (shape, repairs) =
        shape_of(repaired, ShellOptions { is_shell: Some(false), thickness: None }, cancel)?;
    let names = model
        .spans()
        .flat_map(|(section, _)| [&section.object, &section.group])
        .filter(|name| !name.is_empty());
    Ok(Inspection {
        triangles: model.triangles.len(),
        closed,
        is_shell,
        volume: shape.mass().volume * length.powi(3),
        centroid: DVec3::to_array(&((centre + shape.mass().centre) * length)),
        principal_inertia: (shape.mass().principal_inertia() * length.powi(5)).to_array(),
        area: shape.mesh().area() * length.powi(2),
        bbox_min: low.to_array(),
        bbox_max: high.to_array(),
        names: names.cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
        warnings: [model.warnings, repairs].concat(),
        notices: model.notices,
    })
}
