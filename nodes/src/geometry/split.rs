//! Divides a mesh file into named parts, and picks some.

use std::collections::HashMap;

use flotsam_formats::{Model, Section};
use flotsam_sim::geometry::Bounds;

use super::import::repair_some;
use crate::pattern::Pattern;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SplitBy {
    None,
    Object,
    Group,
    Piece,
}

pub(super) struct Part {
    pub name: String,
    /// The animated node that it follows.
    pub mover: Option<usize>,
    /// Their places in the model, ascending.
    pub triangles: Vec<u32>,
}

pub(super) fn section_of(model: &Model, triangle: u32) -> &Section {
    &model.sections[model.sections.partition_point(|section| section.first <= triangle as usize) - 1]
}

/// In the file's order. What moves differently is never one part, unless it is not to be `animated`.
pub(super) fn split(model: &Model, by: SplitBy, pattern: &Pattern, animated: bool) -> Vec<Part> {
    let mut parts = Vec::<Part>::new();
    let mut known = HashMap::new();
    for (section, span) in model
        .spans()
        .filter(|(section, _)| by == SplitBy::Piece || pattern.matches(&[&section.object, &section.group]))
    {
        let mover =
            model.rig.as_ref().zip(section.node).filter(|_| animated).and_then(|(rig, node)| rig.mover(node));
        let [object, group] = [[&section.object, &section.group], [&section.group, &section.object]]
            .map(|[own, other]| if own.is_empty() { other } else { own });
        let (name, node) = match by {
            SplitBy::Object => (object.as_str(), section.node),
            SplitBy::Group => (group.as_str(), None),
            SplitBy::None | SplitBy::Piece => ("", None),
        };
        let place = *known.entry((name, node, mover)).or_insert(parts.len());
        if place == parts.len() {
            parts.push(Part {
                name: if name.is_empty() { object } else { name }.to_owned(),
                mover,
                triangles: Vec::new(),
            });
        }
        parts[place].triangles.extend(span.start as u32..span.end as u32);
    }
    if by != SplitBy::Piece {
        return parts;
    }
    let pieces = parts
        .iter()
        .flat_map(|part| pieces(model, &part.triangles).into_iter().map(|triangles| (part.mover, triangles)));
    let named = pieces.zip(1..).filter_map(|((mover, triangles), number)| {
        let Section { object, group, .. } = section_of(model, triangles[0]);
        let name = format!(
            "{}_{number}",
            [object.as_str(), group].into_iter().find(|name| !name.is_empty()).unwrap_or("piece")
        );
        pattern.matches(&[&name, object, group]).then_some(Part { name, mover, triangles })
    });
    named.collect()
}

/// Those that are connected once welded. A cavity stays with the piece around it.
fn pieces(model: &Model, triangles: &[u32]) -> Vec<Vec<u32>> {
    let repaired = repair_some(model, triangles);
    let mesh = &repaired.mesh;
    let mut known = HashMap::new();
    let mut pieces = Vec::<(Vec<u32>, Bounds, f64)>::new();
    for ((piece, &triangle), &source) in mesh.pieces().into_iter().zip(&mesh.triangles).zip(&repaired.sources)
    {
        let [a, b, c] = mesh.corners(triangle);
        let place = *known.entry(piece).or_insert(pieces.len());
        let own = Bounds::new(a.min(b).min(c), a.max(b).max(c));
        if place == pieces.len() {
            pieces.push((Vec::new(), own, 0.0));
        }
        let (sources, bounds, volume) = &mut pieces[place];
        sources.push(source);
        *bounds = bounds.union(own);
        *volume += a.as_dvec3().dot(b.as_dvec3().cross(c.as_dvec3()));
    }
    for inner in (0..pieces.len()).filter(|_| repaired.open_edges == 0) {
        let (_, Bounds { min, max }, ..0.0) = pieces[inner] else { continue };
        let around = (0..pieces.len()).filter(|&outer| {
            pieces[outer].2 > 0.0 && pieces[outer].1.contains(min) && pieces[outer].1.contains(max)
        });
        if let Some(outer) = around.min_by(|&a, &b| pieces[a].2.total_cmp(&pieces[b].2)) {
            let cavity = std::mem::take(&mut pieces[inner].0);
            pieces[outer].0.extend(cavity);
            pieces[outer].0.sort_unstable();
        }
    }
    pieces.into_iter().map(|(sources, ..)| sources).filter(|sources| !sources.is_empty()).collect()
}
