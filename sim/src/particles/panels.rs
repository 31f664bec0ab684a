//! A body's true surface as panels of about a square spacing, over which [pressure is integrated](super::surface_integral).

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Mat3, Vec3};
use rustc_hash::FxHashMap;

use super::ParticleSolver;
use super::walls::{FIELD_CELL, REST_DISTANCE};
use crate::coupling::{LinkedBody, Scale};
use crate::geometry::Bounds;
use crate::grid::keys_between;
use crate::rigid::Motion;

/// In square spacings. A larger body has no panels: its particles are so many that their errors cancel.
const MAX_FREE_AREA: f32 = 262_144.0;
/// The same for a body that the liquid does not move, whose force is only reported.
const MAX_HELD_AREA: f32 = 8192.0;
/// A small body has panels of at most this share of its length.
const MAX_PANEL_SHARE: f32 = 0.25;
/// In panels: how near the centres of neighbours are.
const NEIGHBOUR_REACH: f32 = 1.6;
/// In spacings: a panel that is no farther than this from another's plane lies in it.
const FLATNESS: f32 = 0.02;
/// In spacings: a panel is inside its own body if the point so far in front of it is.
pub(super) const BURIED_CLEARANCE: f32 = 0.25;
/// Pieces whose volume is farther out than this share are not of a closed surface.
const MAX_STRETCH: f32 = 0.2;

/// A piece of a surface, in its body's axes and in spacings.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub centre: Vec3,
    /// Its area times its outward normal.
    pub area: Vec3,
    /// How far in front of it the liquid's first layer lies.
    pub standoff: f32,
    /// Of the half of a shell that is behind it.
    pub volume: f32,
    /// Whether a thin wall of its own body may hide particles in front of it.
    pub is_in_corner: bool,
}

pub(super) struct Surface {
    pub panels: Vec<Panel>,
    /// In spacings: about how wide a panel is.
    size: f32,
    /// Each panel's neighbours along the surface. They are found when first needed.
    neighbours: OnceLock<Vec<Vec<u32>>>,
}

impl Surface {
    pub fn beside(&self, panel: usize) -> impl Iterator<Item = usize> {
        self.neighbours.get_or_init(|| self.find_neighbours())[panel].iter().map(|&other| other as usize)
    }

    /// Panels of one side of a wall both face each other, or both face away. Those of its two sides do neither, or are opposite.
    fn find_neighbours(&self) -> Vec<Vec<u32>> {
        let reach = NEIGHBOUR_REACH * self.size;
        let cell_of = |panel: &Panel| (panel.centre / reach).floor().as_ivec3();
        let mut cells = FxHashMap::<IVec3, Vec<u32>>::default();
        self.panels.iter().zip(0..).for_each(|(panel, at)| cells.entry(cell_of(panel)).or_default().push(at));
        let neighbours = |panel: &Panel| {
            let adjoins = |at: &u32| {
                let other = &self.panels[*at as usize];
                let offset = other.centre - panel.centre;
                let [own, others] = [panel, other].map(|panel| panel.area.normalize());
                let heights = [offset.dot(own), -offset.dot(others)];
                let is_mixed =
                    heights[0].min(heights[1]) < -FLATNESS && heights[0].max(heights[1]) > FLATNESS;
                offset.length() < reach && own.dot(others) > -0.5 && !is_mixed
            };
            let near =
                keys_between((cell_of(panel) - 1, cell_of(panel) + 1)).filter_map(|cell| cells.get(&cell));
            near.flatten().copied().filter(adjoins).collect()
        };
        self.panels.iter().map(neighbours).collect()
    }
}

/// Each body's panels. They are made when it first gets wet.
pub(super) struct Panels(Vec<OnceLock<Option<Surface>>>);

impl Panels {
    pub fn new(bodies: usize) -> Self {
        Self((0..bodies).map(|_| OnceLock::new()).collect())
    }
}

/// Hands `visit` the centres and the vector areas of pieces of a triangle that are at most `size` long.
fn divide(mut corners: [Vec3; 3], size: f32, visit: &mut impl FnMut(Vec3, Vec3)) {
    let sides = Vec3::from_array([0, 1, 2].map(|at| corners[at].distance(corners[(at + 1) % 3])));
    corners.rotate_left(sides.max_position());
    let [a, b, c] = corners;
    if sides.max_element() <= size {
        return visit((a + b + c) / 3.0, 0.5 * (b - a).cross(c - a));
    }
    divide([a, a.midpoint(b), c], size, visit);
    divide([a.midpoint(b), b, c], size, visit);
}

/// The same for the line along which the plane `z = 0` cuts it, taken to be one spacing deep.
fn divide_section(corners: [Vec3; 3], size: f32, visit: &mut impl FnMut(Vec3, Vec3)) {
    let crossing = |is_upward: bool| {
        let mut edges = (0..3).map(|at| (corners[at], corners[(at + 1) % 3]));
        let (from, to) = edges.find(|(from, to)| (from.z > 0.0) != is_upward && (to.z > 0.0) == is_upward)?;
        Some(from.lerp(to, from.z / (from.z - to.z)))
    };
    let (Some(start), Some(end)) = (crossing(false), crossing(true)) else { return };
    let pieces = (start.distance(end) / size).ceil();
    for piece in 0..pieces as u32 {
        visit(start.lerp(end, (piece as f32 + 0.5) / pieces), (end - start).cross(Vec3::Z) / pieces);
    }
}

fn panel_size(body: &LinkedBody, scale: Scale) -> f32 {
    (MAX_PANEL_SHARE * body.shape.bounds().size().max_element() / scale.spacing).min(1.0)
}

/// The centres and the vector areas of a body's surface, merged in boxes of a lattice and by the axis that they face along.
fn pieces(body: &LinkedBody, scale: Scale) -> Vec<(Vec3, Vec3)> {
    let size = panel_size(body, scale);
    let mut merged: BTreeMap<_, (Vec3, Vec3, f32)> = BTreeMap::new();
    let mut add = |centre: Vec3, area: Vec3| {
        let axis = area.abs().max_position();
        let sums = merged
            .entry(((centre / size).floor().as_ivec3().to_array(), axis, area[axis] > 0.0))
            .or_default();
        *sums = (sums.0 + area.length() * centre, sums.1 + area, sums.2 + area.length());
    };
    let mesh = body.shape.mesh();
    let back = body.pose.rotation.inverse();
    let lift = Vec3::Z * (body.pose.position.z - scale.origin.z) / scale.spacing;
    for corners in
        mesh.triangles.iter().map(|&triangle| mesh.corners(triangle).map(|corner| corner / scale.spacing))
    {
        if scale.is_flat {
            let placed = corners.map(|corner| body.pose.rotation * corner + lift);
            divide_section(placed, size, &mut |centre, area| add(back * (centre - lift), back * area));
        } else {
            divide(corners, size, &mut add);
        }
    }
    let kept = merged.into_values().filter(|(_, area, _)| area.length_squared() > 0.0);
    kept.map(|(moment, area, weight)| (moment / weight, area)).collect()
}

/// Merged pieces cut the corners of a curved surface, by 3% of a ball five spacings wide. That is a fifth of the weight which a
/// body of 1150 kg/m³ has in water. So they are stretched until `Σ x ⊗ A` is the true volume in every direction.
fn restore_volume(pieces: &mut [(Vec3, Vec3)], body: &LinkedBody, spacing: f32) {
    let middle = body.shape.mass().centre.as_vec3() / spacing;
    let volume = body.shape.mass().volume as f32 / spacing.powi(3);
    let moment = |&(centre, area): &(Vec3, Vec3)| {
        let lever = (centre - middle) / volume;
        Mat3::from_cols(lever * area.x, lever * area.y, lever * area.z)
    };
    let enclosed: Mat3 = pieces.iter().map(moment).sum();
    if enclosed.abs_diff_eq(Mat3::IDENTITY, MAX_STRETCH) {
        let stretch = enclosed.inverse();
        pieces.iter_mut().for_each(|(centre, _)| *centre = middle + stretch * (*centre - middle));
    }
}

impl ParticleSolver {
    /// `None` for a body that deforms or is too large.
    pub(super) fn surface_of(&self, index: usize, body: &LinkedBody) -> Option<&Surface> {
        let size = panel_size(body, self.scale);
        let make =
            || Some(Surface { panels: self.panels_of(index, body)?, size, neighbours: OnceLock::new() });
        self.solids.panels.0[index].get_or_init(make).as_ref()
    }

    fn panels_of(&self, index: usize, body: &LinkedBody) -> Option<Vec<Panel>> {
        let spacing = self.scale.spacing;
        let most = if body.motion == Motion::Dynamic { MAX_FREE_AREA } else { MAX_HELD_AREA };
        if body.deforms || (!self.scale.is_flat && body.shape.area() as f32 > most * spacing * spacing) {
            return None;
        }
        let mut pieces = pieces(body, self.scale);
        if body.shape.thickness().is_some() {
            pieces.extend(pieces.clone().into_iter().map(|(centre, area)| (centre, -area)));
        } else if body.shape.overlaps() {
            let solid = body.shape.solid(FIELD_CELL * spacing, &AtomicBool::new(false)).ok()?;
            pieces.retain(|&(centre, area)| {
                solid.distance(spacing * (centre + BURIED_CLEARANCE * area.normalize())) > 0.0
            });
            // What is left must be closed again.
            let gap = pieces.iter().map(|(_, area)| *area).sum::<Vec3>() / pieces.len() as f32;
            pieces.iter_mut().for_each(|(_, area)| *area -= gap);
        }
        if body.shape.thickness().is_none() && !self.scale.is_flat {
            restore_volume(&mut pieces, body, spacing);
        }
        let barrier = self.solids.walls.barriers[index].as_ref()?;
        let half_thickness = 0.5 * body.shape.thickness().unwrap_or(0.0) / spacing;
        let panel = |(centre, area): (Vec3, Vec3)| {
            let ahead = centre + REST_DISTANCE * area.normalize();
            let padding = (REST_DISTANCE - barrier.solid.distance(spacing * ahead) / spacing)
                .clamp(0.0, 1.0 + half_thickness);
            let padding = if barrier.sheet.is_some() { half_thickness } else { padding };
            let mut is_in_corner = false;
            if let Some(sheet) = &barrier.sheet {
                let near = Bounds::around([spacing * ahead]).grown(spacing * (self.kernel.radius + padding));
                let is_ahead =
                    |corner: &Vec3| (corner / spacing - centre).dot(area.normalize()) > BURIED_CLEARANCE;
                sheet.visit(near, |corners| {
                    is_in_corner |= corners.iter().any(is_ahead)
                        && !Bounds::around(*corners).intersection(near).is_empty();
                });
            }
            let volume = half_thickness * area.length();
            Panel { centre, area, standoff: REST_DISTANCE + padding, volume, is_in_corner }
        };
        Some(pieces.into_iter().map(panel).collect())
    }
}
