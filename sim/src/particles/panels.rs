//! The smooth pressure's force on a body, as an integral over its true surface.
//!
//! A sum over the particles beside a body depends on how those happen to lie, by some hundredths of the whole pressure. That
//! can be more than the body's buoyancy. A closed surface feels no uniform pressure at all, at edges and corners too.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::ParticleSolver;
use super::walls::{FIELD_CELL, REST_DISTANCE};
use crate::coupling::{LinkedBody, Scale};
use crate::crew;
use crate::geometry::{Bounds, Pose};
use crate::rigid::{Motion, Wrench};

/// In square spacings. A larger body has no panels: its particles are so many that their errors cancel.
const MAX_FREE_AREA: f32 = 262_144.0;
/// The same for a body that the liquid does not move, whose force is only reported.
const MAX_HELD_AREA: f32 = 8192.0;
/// A small body has panels of at most this share of its length.
const MAX_PANEL_SHARE: f32 = 0.25;
/// A panel with less than this density of liquid in front of it is partly dry.
const WET_DENSITY: f32 = 0.1;
/// In spacings: a panel is inside its own body if the point so far in front of it is.
const BURIED_CLEARANCE: f32 = 0.25;
const PANELS_PER_TASK: usize = 64;

/// A piece of a surface, in its body's axes and in spacings.
#[derive(Clone, Copy)]
struct Panel {
    centre: Vec3,
    /// Its area times its outward normal.
    area: Vec3,
    /// How far in front of it the liquid's first layer lies.
    standoff: f32,
    /// Of the half of a shell that is behind it.
    volume: f32,
}

/// Each body's panels. They are made when it first gets wet.
pub(super) struct Panels(Vec<OnceLock<Option<Vec<Panel>>>>);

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

/// The centres and the vector areas of a body's surface, merged in boxes of a lattice and by the axis that they face along.
fn pieces(body: &LinkedBody, scale: Scale) -> Vec<(Vec3, Vec3)> {
    let size = (MAX_PANEL_SHARE * body.shape.bounds().size().max_element() / scale.spacing).min(1.0);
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

impl ParticleSolver {
    /// `None` for a body that deforms or is too large.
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
        let barrier = &self.solids.walls.barriers[index].as_ref()?.solid;
        let half_thickness = 0.5 * body.shape.thickness().unwrap_or(0.0) / spacing;
        let panel = |(centre, area): (Vec3, Vec3)| {
            let ahead = centre + REST_DISTANCE * area.normalize();
            let padding = (REST_DISTANCE - barrier.distance(spacing * ahead) / spacing)
                .clamp(0.0, 1.0 + half_thickness);
            Panel { centre, area, standoff: REST_DISTANCE + padding, volume: half_thickness * area.length() }
        };
        Some(pieces.into_iter().map(panel).collect())
    }

    /// `−∮ P dA` over a body at a `pose`, with its torque about `centre`. `None` if it has no panels.
    pub(super) fn surface_integral(
        &self,
        index: usize,
        body: &LinkedBody,
        pose: Pose,
        centre: Vec3,
    ) -> Option<Wrench> {
        let panels = self.solids.panels.0[index].get_or_init(|| self.panels_of(index, body)).as_ref()?;
        let cloud = &self.state.cloud;
        let beside = self.neighbourhood.wall_neighbours.iter().filter(|wall| wall.body as usize == index);
        let wet = Bounds::around(beside.map(|wall| cloud.positions[wall.particle as usize].truncate()))
            .grown(self.kernel.radius);
        let clearance = self.solids.walls.clearance_in(wet, index);
        let load = |panel: &Panel| {
            let point = self.scale.local(pose.apply(self.scale.spacing * panel.centre));
            let area = self.scale.in_plane(pose.rotation * panel.area);
            let probe = point + panel.standoff * area.normalize_or_zero();
            let (mut density, mut pressure, mut gradient) = (0.0, 0.0, Vec3::ZERO);
            let near = wet.contains(probe).then(|| self.neighbourhood.rows.near(probe, self.scale.is_flat));
            for at in near.into_iter().flatten() {
                let position = cloud.positions[at].truncate();
                let squared = position.distance_squared(probe);
                if squared < self.kernel.radius.powi(2) && (position - point).dot(area) > 0.0 {
                    let weight = self.kernel.weight(squared.sqrt());
                    let slope = self.scratch.fits.pressure_gradient(at);
                    density += weight;
                    pressure += weight
                        * (cloud.tags[at].smooth_pressure
                            + self.surface_head(at)
                            + slope.dot(point - position));
                    gradient += weight * slope;
                }
            }
            let force = if pressure > 0.0 { pressure * area + panel.volume * gradient } else { Vec3::ZERO };
            // Particles also reach the part of a body that is behind another wall.
            let open = if pressure > 0.0 { (0.5 + clearance(probe)).clamp(0.0, 1.0) } else { 0.0 };
            Wrench::at(point - centre, -open * force / density.max(WET_DENSITY))
        };
        let add = |sum: Wrench, load: Wrench| sum.plus(1.0, load);
        let of_task = |_, panels: &[Panel]| panels.iter().map(load).fold(Wrench::default(), add);
        Some(crew::map(panels.chunks(PANELS_PER_TASK), 1, of_task).into_iter().fold(Wrench::default(), add))
    }
}
