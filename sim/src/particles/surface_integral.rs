//! The smooth pressure's force on a body, as an integral over the [panels](super::panels) of its true surface.
//!
//! A sum over the particles beside a body depends on how those happen to lie, by some hundredths of the whole pressure. That
//! can be more than the body's buoyancy. A closed surface feels no uniform pressure at all, at edges and corners too.
//!
//! Particles do not fit where a body lies on something, but real liquid would leave a film there. A panel in such a gap takes
//! the pressure of the gap's nearest edge. Otherwise even a cork would be pressed onto the floor.

use std::collections::VecDeque;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashSet;

use super::ParticleSolver;
use super::panels::{BURIED_CLEARANCE, Panel, Surface};
use super::thin_walls::{Face, ThinWall};
use super::walls::REST_DISTANCE;
use crate::coupling::LinkedBody;
use crate::crew;
use crate::geometry::{Bounds, Pose};
use crate::grid::keys_between;
use crate::rigid::{Motion, Wrench};

/// A panel with less than this density of liquid in front of it is partly dry.
const WET_DENSITY: f32 = 0.1;
/// In spacings: the widest gap that holds a film.
const FILM_GAP: f32 = 1.2;
/// In spacings. A body that is denser than the liquid has a film only while it is this near to something.
const TOUCHING_GAP: f32 = 0.12;
/// The least cosine between a panel and a wall that faces it.
const LEAST_FACING: f32 = 0.3;
/// The least cosine between two panels of one gap. A film turns no corner, or it would get round a piston.
const LEAST_ALIGNMENT: f32 = 0.5;
const PANELS_PER_TASK: usize = 64;

/// A panel in its place.
#[derive(Clone, Copy)]
struct Placed {
    point: Vec3,
    area: Vec3,
    /// Where the liquid's first layer lies in front of it.
    probe: Vec3,
    /// Just inside its body, and so short of any other body's thin wall.
    behind: Vec3,
}

/// The liquid at a panel.
#[derive(Clone, Copy, Default)]
struct Reading {
    pressure: f32,
    gradient: Vec3,
    /// The share of the panel that is behind another wall.
    covered: f32,
    is_in_gap: bool,
}

impl ParticleSolver {
    /// `−∮ P dA` over a body at a `pose`, with its torque about `centre`. `None` if it has no panels.
    pub(super) fn surface_integral(
        &self,
        index: usize,
        body: &LinkedBody,
        pose: Pose,
        centre: Vec3,
        gravity: Vec3,
    ) -> Option<Wrench> {
        let surface = self.surface_of(index, body)?;
        let place = |panel: &Panel| {
            let point = self.scale.local(pose.apply(self.scale.spacing * panel.centre));
            let area = self.scale.in_plane(pose.rotation * panel.area);
            let normal = area.normalize_or_zero();
            Placed {
                point,
                area,
                probe: point + panel.standoff * normal,
                behind: point - BURIED_CLEARANCE * normal,
            }
        };
        let radius = self.kernel.radius;
        let bounds = body.shape.bounds().moved(pose);
        let region =
            Bounds::new(self.scale.local(bounds.min), self.scale.local(bounds.max)).grown(radius + 1.0);
        let clearance = self.solids.walls.clearance_in(region, index);
        let thin_walls = self.solids.walls.thin_in(region);
        // A wall that does not face a panel makes no gap, and nor does one that the panel is deep inside.
        let gap_at = |placed: &Placed| {
            let own = clearance(placed.point);
            let ahead = clearance(placed.probe);
            let is_facing =
                own - ahead > LEAST_FACING * placed.point.distance(placed.probe) && own > -REST_DISTANCE;
            let mut gap = if is_facing { ahead + REST_DISTANCE } else { f32::INFINITY };
            for (_, wall) in thin_walls.iter().filter(|(body, _)| *body != index) {
                wall.faces(placed.behind, FILM_GAP + BURIED_CLEARANCE, |Face { distance, normal }| {
                    if normal.dot(placed.area) < -LEAST_FACING * placed.area.length() {
                        gap = gap.min(distance - BURIED_CLEARANCE);
                    }
                });
            }
            gap
        };

        // Only a probe in one of these cells can be near a particle that is beside the body.
        let cell_of = |point: Vec3| (point / (2.0 * radius)).floor().as_ivec3();
        let beside = self.neighbourhood.wall_neighbours.iter().filter(|wall| wall.body as usize == index);
        let cells: FxHashSet<IVec3> = beside
            .map(|wall| self.state.cloud.positions[wall.particle as usize].truncate())
            .flat_map(|point| keys_between((cell_of(point - radius), cell_of(point + radius))))
            .collect();
        let read = |panel: &Panel| {
            let placed = place(panel);
            if !cells.contains(&cell_of(placed.probe)) {
                return Reading::default();
            }
            let screens = thin_walls.iter().filter_map(|&(body, wall)| match body == index {
                true => panel.is_in_corner.then_some((wall, placed.probe)),
                false => wall.may_be_within(placed.probe, radius).then_some((wall, placed.behind)),
            });
            let Reading { pressure, gradient, .. } = self.read(&placed, &screens.collect::<Vec<_>>());
            // Particles also reach the part of a body that is behind another wall.
            let gap = gap_at(&placed);
            let open = gap.min(clearance(placed.probe) + REST_DISTANCE).clamp(0.0, 1.0);
            Reading { pressure, gradient, covered: 1.0 - open, is_in_gap: gap < FILM_GAP }
        };
        let of_task = |_, panels: &[Panel]| panels.iter().map(read).collect::<Vec<_>>();
        let mut readings = crew::map(surface.panels.chunks(PANELS_PER_TASK), 1, of_task).concat();
        if readings.iter().any(|reading| reading.is_in_gap) {
            let placed = |at: usize| place(&surface.panels[at]);
            let weight = self.materials[0].mass * gravity;
            spread_gaps(surface, &mut readings, |at| gap_at(&placed(at)) < FILM_GAP);
            // Particles rush into a gap as it opens, and would make a body hop that ought to stay down.
            let is_hollow = body.shape.as_primitive().is_none() && self.liquid.is_thin_wall(body);
            let may_float = is_hollow || body.density < self.liquid.density * body.link.strength;
            let touches = |at: usize| readings[at].is_in_gap && gap_at(&placed(at)) < TOUCHING_GAP;
            if may_float || body.motion != Motion::Dynamic || (0..readings.len()).any(touches) {
                fill_gaps(surface, &mut readings, weight, |at| placed(at).point);
            }
        }
        let wet = surface.panels.iter().zip(readings).filter(|(_, reading)| reading.pressure > 0.0);
        Some(wet.fold(Wrench::default(), |sum, (panel, reading)| {
            let Placed { point, area, .. } = place(panel);
            sum.plus(
                reading.covered - 1.0,
                Wrench::at(point - centre, reading.pressure * area + panel.volume * reading.gradient),
            )
        }))
    }

    /// Carries the pressures of the particles in front of a panel to it. Each of the `screens` is a thin wall that may hide
    /// them, and the point from which they are seen.
    fn read(&self, panel: &Placed, screens: &[(ThinWall, Vec3)]) -> Reading {
        let cloud = &self.state.cloud;
        let radius = self.kernel.radius;
        let mut density = 0.0;
        let mut sums = Reading::default();
        self.neighbourhood.rows.within(panel.probe, radius, self.scale.is_flat).for_each(|at| {
            let position = cloud.positions[at].truncate();
            let squared = position.distance_squared(panel.probe);
            let is_ahead = squared < radius * radius && (position - panel.point).dot(panel.area) > 0.0;
            if is_ahead && !screens.iter().any(|(wall, eye)| wall.is_between(*eye, position)) {
                let tag = &cloud.tags[at];
                let weight = self.kernel.weight(squared.sqrt());
                let slope = self.scratch.fits.pressure_gradient(tag);
                let pressure =
                    tag.smooth_pressure + self.surface_head(at) + slope.dot(panel.point - position);
                density += weight;
                sums.pressure += weight * self.panel_share(at) * pressure;
                sums.gradient += weight * self.panel_share(at) * slope;
            }
        });
        let density = density.max(WET_DENSITY);
        Reading { pressure: sums.pressure / density, gradient: sums.gradient / density, ..sums }
    }
}

fn are_aligned(surface: &Surface, first: usize, second: usize) -> bool {
    surface.panels[first].area.normalize().dot(surface.panels[second].area.normalize()) > LEAST_ALIGNMENT
}

/// Marks all of each gap whose edge is marked.
fn spread_gaps(surface: &Surface, readings: &mut [Reading], is_in_gap: impl Fn(usize) -> bool) {
    let mut is_known: Vec<bool> =
        readings.iter().map(|reading| reading.is_in_gap || reading.pressure > 0.0).collect();
    let mut waiting: Vec<usize> = (0..readings.len()).filter(|&at| readings[at].is_in_gap).collect();
    while let Some(at) = waiting.pop() {
        for next in surface.beside(at) {
            if are_aligned(surface, at, next)
                && !std::mem::replace(&mut is_known[next], true)
                && is_in_gap(next)
            {
                readings[next].is_in_gap = true;
                waiting.push(next);
            }
        }
    }
}

/// Gives each panel in a gap at least the hydrostatic pressure of the nearest one outside. `weight` is that of a unit of volume.
fn fill_gaps(surface: &Surface, readings: &mut [Reading], weight: Vec3, point_of: impl Fn(usize) -> Vec3) {
    let gaps = (0..readings.len()).filter(|&at| readings[at].is_in_gap);
    let mut edges: Vec<usize> =
        gaps.flat_map(|at| surface.beside(at)).filter(|&at| !readings[at].is_in_gap).collect();
    edges.sort_unstable();
    edges.dedup();
    // Each panel that has been reached, and the edge that it was reached from.
    let mut waiting: VecDeque<[usize; 2]> = edges.into_iter().map(|at| [at; 2]).collect();
    while let Some([at, edge]) = waiting.pop_front() {
        for next in surface.beside(at) {
            if (at == edge || are_aligned(surface, at, next)) && std::mem::take(&mut readings[next].is_in_gap)
            {
                let pressure = readings[edge].pressure + weight.dot(point_of(next) - point_of(edge));
                if readings[edge].pressure > 0.0
                    && pressure > (1.0 - readings[next].covered) * readings[next].pressure
                {
                    readings[next] = Reading { pressure, gradient: weight, ..Reading::default() };
                }
                waiting.push_back([next, edge]);
            }
        }
    }
}
