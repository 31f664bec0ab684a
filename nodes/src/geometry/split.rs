//! Divides a mesh file into named parts, and picks some.

use std::collections::HashMap;

use flotsam_formats::{Model, Section};
use flotsam_sim::geometry::Bounds;

use super::import::repair_triangles;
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
    pub animated_node: Option<usize>,
    /// Their indices in the model, ascending.
    pub triangles: Vec<u32>,
}

impl Part {
    /// All the `parts` as one, which has this one's name and animation.
    pub fn with(&self, parts: &[&Self]) -> Self {
        let mut triangles: Vec<u32> = parts.iter().flat_map(|part| part.triangles.iter().copied()).collect();
        triangles.sort_unstable();
        Self { name: self.name.clone(), animated_node: self.animated_node, triangles }
    }
}

pub(super) fn section_of(model: &Model, triangle: u32) -> &Section {
    &model.sections[model.sections.partition_point(|section| section.first <= triangle as usize) - 1]
}

/// The parts come in the file's order. What moves differently is never one part, unless it is not to be
/// `animated`.
pub(super) fn split(model: &Model, by: SplitBy, pattern: &Pattern, animated: bool) -> Vec<Part> {
    let mut parts = Vec::<Part>::new();
    let mut known = HashMap::new();
    for (section, span) in model
        .spans()
        .filter(|(section, _)| by == SplitBy::Piece || pattern.matches(&[&section.object, &section.group]))
    {
        let animated_node =
            model.rig.as_ref().zip(section.node).filter(|_| animated).and_then(|(rig, node)| rig.mover(node));
        let [object, group] = [[&section.object, &section.group], [&section.group, &section.object]]
            .map(|[name, fallback]| if name.is_empty() { fallback } else { name });
        let (name, node) = match by {
            SplitBy::Object => (object.as_str(), section.node),
            SplitBy::Group => (group.as_str(), None),
            SplitBy::None | SplitBy::Piece => ("", None),
        };
        let index = *known.entry((name, node, animated_node)).or_insert(parts.len());
        if index == parts.len() {
            parts.push(Part {
                name: if name.is_empty() { object } else { name }.to_owned(),
                animated_node,
                triangles: Vec::new(),
            });
        }
        parts[index].triangles.extend(span.start as u32..span.end as u32);
    }
    if by != SplitBy::Piece {
        return parts;
    }
    let pieces = parts.iter().flat_map(|part| {
        pieces(model, &part.triangles).into_iter().map(|triangles| (part.animated_node, triangles))
    });
    let named = pieces.zip(1..).filter_map(|((animated_node, triangles), number)| {
        let Section { object, group, .. } = section_of(model, triangles[0]);
        let name = format!(
            "{}_{number}",
            [object.as_str(), group].into_iter().find(|name| !name.is_empty()).unwrap_or("piece")
        );
        pattern.matches(&[&name, object, group]).then_some(Part { name, animated_node, triangles })
    });
    named.collect()
}

/// Triangles that are connected once welded.
struct Piece {
    /// Their indices in the model.
    triangles: Vec<u32>,
    bounds: Bounds,
    /// Six times its signed volume, which is negative for a cavity.
    volume: f64,
}

/// Divides `triangles` into connected pieces. A cavity stays with the piece around it.
fn pieces(model: &Model, triangles: &[u32]) -> Vec<Vec<u32>> {
    let repaired = repair_triangles(model, triangles);
    let mesh = &repaired.mesh;
    let mut known = HashMap::new();
    let mut pieces = Vec::<Piece>::new();
    for ((label, &triangle), &source) in mesh.pieces().into_iter().zip(&mesh.triangles).zip(&repaired.sources)
    {
        let [a, b, c] = mesh.corners(triangle);
        let index = *known.entry(label).or_insert(pieces.len());
        let bounds = Bounds::new(a.min(b).min(c), a.max(b).max(c));
        if index == pieces.len() {
            pieces.push(Piece { triangles: Vec::new(), bounds, volume: 0.0 });
        }
        let piece = &mut pieces[index];
        piece.triangles.push(source);
        piece.bounds = piece.bounds.union(bounds);
        piece.volume += a.as_dvec3().dot(b.as_dvec3().cross(c.as_dvec3()));
    }
    if repaired.open_edges == 0 {
        merge_cavities(&mut pieces);
    }
    pieces.into_iter().map(|piece| piece.triangles).filter(|triangles| !triangles.is_empty()).collect()
}

/// Moves each cavity's triangles to the smallest solid piece whose box holds it.
fn merge_cavities(pieces: &mut [Piece]) {
    for inner in 0..pieces.len() {
        let Piece { bounds: Bounds { min, max }, volume: ..0.0, .. } = pieces[inner] else { continue };
        let holds_it =
            |piece: &Piece| piece.volume > 0.0 && piece.bounds.contains(min) && piece.bounds.contains(max);
        let around = (0..pieces.len()).filter(|&outer| holds_it(&pieces[outer]));
        if let Some(outer) = around.min_by(|&a, &b| pieces[a].volume.total_cmp(&pieces[b].volume)) {
            let cavity = std::mem::take(&mut pieces[inner].triangles);
            pieces[outer].triangles.extend(cavity);
            pieces[outer].triangles.sort_unstable();
        }
    }
}
