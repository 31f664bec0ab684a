//! Where particles meet bodies and the tank. A distance field has no bumps, and costs nothing where it is dry. Some bodies
//! are met as [thin walls](super::thin_walls) instead.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::ParticleLiquid;
use super::cloud::{BLOCK, Cloud};
use super::kernel::{SmoothingKernel, WallWeight};
use super::specks::is_speck;
use super::thin_walls::{Face, ThinWall};
use crate::coupling::LinkedBody;
use crate::coupling::Scale;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::geometry::{Bounds, Flex, Morphing, Sheet, Solid};
use crate::rigid::Bodies;

/// In spacings: the cell of the bodies' distance fields.
pub(super) const FIELD_CELL: f32 = 0.65;
/// In spacings: how far from a wall the first layer of a lattice at rest is.
pub(super) const REST_DISTANCE: f32 = 0.5;
/// As a share of a wall's reach: six points this far out are spread as widely as the kernel is.
const STENCIL_SHARE: f32 = 0.92;
/// In spacings: the least reach that this stencil is sized for.
const MIN_STENCIL_REACH: f32 = 0.2;
/// The most that one wall hides of another.
const MAX_OCCLUSION: f32 = 0.25;
/// In spacings. A smaller body counts as only a part of a wall, or is a [speck](super::specks).
pub(super) const MIN_FULL_WALL: f32 = 1.5;
/// In spacings. A particle that is farther out than this has gone over an open side, and is not drawn back.
const OPEN_SIDE_THICKNESS: f32 = 1.5;
/// In spacings: the cell of the barriers under the wide kernel.
const WIDE_BARRIER_CELL: f32 = 1.1;

/// In spacings: the cell for which shapes are made barriers. The thin parts of a body that is not thin-walled become 1.75 times
/// as thick, so that the particles on their two sides do not feel each other.
pub(super) fn barrier_cell(is_wide: bool) -> f32 {
    if is_wide { WIDE_BARRIER_CELL } else { FIELD_CELL }
}

/// A wall within a particle's reach.
#[derive(Clone, Copy)]
pub(super) struct WallNeighbour {
    pub particle: u32,
    /// The tank comes after the bodies.
    pub body: u32,
    pub distance: f32,
    /// It points away from the wall.
    pub normal: Vec3,
    /// How much of the wall counts: less where another is there too.
    pub share: f32,
    /// What it adds to the particle's density, and the gradient of that.
    pub weight: f32,
    pub gradient: Vec3,
    /// The velocity that a change of shape gives the wall there.
    pub flex: Vec3,
}

#[derive(Clone)]
pub(super) struct Barrier {
    /// For a thin-walled body, it is only an envelope around the `sheet`.
    pub solid: Solid,
    pub sheet: Option<Sheet>,
    /// Below 1 for a body that is smaller than a particle.
    share: f32,
    /// If it deforms: what its solid was made from, and how that moves.
    morphing: Option<Morphing>,
    flex: Option<Flex>,
}

/// A wall that one of some particles is near.
pub(super) struct Hit {
    /// The index of the particle among them.
    pub at: usize,
    pub body: usize,
    pub share: f32,
    pub distance: f32,
    pub normal: Vec3,
}

/// A side of the tank, up to a height.
struct Side {
    normal: Vec3,
    /// How far the origin is in front of it.
    distance: f32,
    top: f32,
}

pub(super) struct Walls {
    pub scale: Scale,
    pub weight: WallWeight,
    sides: Vec<Side>,
    /// Each body's barrier, at the origin.
    pub barriers: Vec<Option<Barrier>>,
    /// The bodies that are present, each with its barrier in its place.
    pub placed: Vec<(usize, Barrier)>,
}

impl Walls {
    pub fn new(
        liquid: &ParticleLiquid,
        kernel: &SmoothingKernel,
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let scale = liquid.scale();
        let barrier = |body: &LinkedBody| {
            check_cancel(cancel)?;
            let made = body.shape.barrier(liquid.wall_cell(), scale.is_flat, cancel)?;
            let across = body.shape.bounds().size().max_element() / scale.spacing;
            let share = (across / MIN_FULL_WALL).min(1.0).powf(kernel.dimensions());
            let sheet = liquid.is_thin_wall(body).then(|| body.shape.sheet(cancel)).transpose()?;
            Ok(Barrier { solid: made.solid, sheet, share, morphing: None, flex: None })
        };
        let barriers = bodies.iter().map(|body| {
            (body.link.is_obstacle() && !is_speck(body, scale.spacing)).then(|| barrier(body)).transpose()
        });
        let size = scale.local(liquid.tank.max);
        let sea = (liquid.sea_level - scale.origin.y) / scale.spacing;
        let side = |side: usize| {
            let axis = side / 2;
            let is_high = side % 2 == 1;
            let normal = Vec3::AXES[axis] * if is_high { -1.0 } else { 1.0 };
            let top = if liquid.open_sides[axis][side % 2] { sea } else { f32::INFINITY };
            Side { normal, distance: if is_high { size[axis] } else { 0.0 }, top }
        };
        let sides = (0..2 * kernel.dimensions() as usize).filter(|_| liquid.has_tank).map(side);
        Ok(Self {
            scale,
            weight: WallWeight::new(kernel),
            sides: sides.filter(|side| side.top > 0.0).collect(),
            barriers: barriers.collect::<Result<_, Error>>()?,
            placed: Vec::new(),
        })
    }

    /// Gives the bodies that deform their present shapes, for cells of `cell` metres. Says whether any has changed.
    pub fn reshape(
        &mut self,
        morphs: &[Morphing],
        bodies: &[LinkedBody],
        cell: f32,
        cancel: &AtomicBool,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for morphing in morphs {
            if let Some(barrier) = self.barriers[morphing.body]
                .as_mut()
                .filter(|barrier| barrier.morphing.as_ref() != Some(morphing))
            {
                (barrier.solid, barrier.flex) =
                    morphing.barrier((cell, self.scale.is_flat), bodies[morphing.body].pose, cancel)?;
                barrier.morphing = Some(morphing.clone());
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    pub fn flex_at(&self, body: usize, point: Vec4) -> Vec3 {
        let flex = self.barriers.get(body).and_then(|barrier| barrier.as_ref()?.flex.as_ref());
        flex.map_or(Vec3::ZERO, |flex| self.scale.vector(flex.at(self.scale.world(point.truncate()))))
    }

    /// Follows the bodies.
    pub fn place(&mut self, bodies: &Bodies) {
        let placed = |(body, barrier): (usize, &Option<Barrier>)| {
            let barrier = barrier.as_ref().filter(|_| bodies.motion(body).is_some())?;
            Some((body, Barrier { solid: barrier.solid.at(bodies.body(body).pose), ..barrier.clone() }))
        };
        self.placed = self.barriers.iter().enumerate().filter_map(placed).collect();
    }

    fn placed_barrier(&self, body: usize) -> Option<&Barrier> {
        Some(&self.placed[self.placed.binary_search_by_key(&body, |(placed, _)| *placed).ok()?].1)
    }

    /// `None` unless the body is present and thin-walled.
    pub fn thin(&self, body: usize) -> Option<ThinWall<'_>> {
        let Barrier { solid, sheet, .. } = self.placed_barrier(body)?;
        Some(ThinWall { sheet: sheet.as_ref()?, envelope: solid, inward: solid.inward, scale: self.scale })
    }

    pub fn has_thin(&self) -> bool {
        self.placed.iter().any(|(_, barrier)| barrier.sheet.is_some())
    }

    /// The thin walls that may be in a `region`, each with its body.
    pub fn thin_in(&self, region: Bounds) -> Vec<(usize, ThinWall<'_>)> {
        let region = Bounds::new(self.scale.world(region.min), self.scale.world(region.max));
        let near =
            self.placed.iter().filter(|(_, barrier)| barrier.sheet.is_some() && barrier.solid.nears(region));
        near.filter_map(|&(body, _)| Some((body, self.thin(body)?))).collect()
    }

    /// The distance from a point in a `region` to the nearest thick wall that is not that of `body`.
    pub fn clearance_in(&self, region: Bounds, body: usize) -> impl Fn(Vec3) -> f32 + Sync {
        let region = Bounds::new(self.scale.world(region.min), self.scale.world(region.max));
        let others = self.placed.iter().filter(|(other, barrier)| {
            *other != body && barrier.sheet.is_none() && barrier.solid.nears(region)
        });
        let others: Vec<&Solid> = others.map(|(_, barrier)| &barrier.solid).collect();
        move |point: Vec3| {
            let sides = self.sides.iter().filter(|side| point.y < side.top);
            let in_world = self.scale.world(point);
            let near =
                others.iter().filter(|solid| solid.bounds.grown(self.scale.spacing).contains(in_world));
            sides
                .map(|side| side.distance + side.normal.dot(point))
                .chain(near.map(|solid| solid.distance(in_world) / self.scale.spacing))
                .fold(f32::INFINITY, f32::min)
        }
    }

    /// Hands `visit` each wall within `reach` of one of the `positions`.
    pub fn visit(
        &self,
        positions: &[Vec4],
        reach: f32,
        counts: impl Fn(usize) -> bool,
        mut visit: impl FnMut(Hit),
    ) {
        let Scale { spacing, .. } = self.scale;
        let tank = self.barriers.len();
        let (low, high) = positions
            .iter()
            .fold((Vec4::MAX, Vec4::MIN), |(low, high), &position| (low.min(position), high.max(position)));
        for side in &self.sides {
            let normal = side.normal.extend(0.0);
            if side.distance + normal.dot(low).min(normal.dot(high)) >= reach {
                continue;
            }
            for (at, position) in positions.iter().enumerate() {
                let distance = side.distance + normal.dot(*position);
                if distance < reach
                    && position.y < side.top
                    && (distance > -OPEN_SIDE_THICKNESS || side.top.is_infinite())
                {
                    visit(Hit { at, body: tank, share: 1.0, distance, normal: side.normal });
                }
            }
        }
        let near = |bounds: Bounds| bounds.grown(reach * spacing);
        let region = near(self.scale.bounds(&[low, high]));
        for (body, barrier) in
            self.placed.iter().filter(|(body, barrier)| counts(*body) && barrier.solid.nears(region))
        {
            let bounds = near(barrier.solid.bounds);
            if let Some(wall) = self.thin(*body) {
                for (at, position) in positions.iter().enumerate() {
                    wall.faces(position.truncate(), reach, |Face { distance, normal }| {
                        visit(Hit { at, body: *body, share: barrier.share, distance, normal });
                    });
                }
                continue;
            }
            for (at, point) in
                positions.iter().map(|position| self.scale.world(position.truncate())).enumerate()
            {
                let distance =
                    if bounds.contains(point) { barrier.solid.distance(point) / spacing } else { reach };
                if distance < reach {
                    let (mean, slope) = self.around(
                        &barrier.solid,
                        point,
                        distance,
                        STENCIL_SHARE * reach.clamp(MIN_STENCIL_REACH, self.weight.reach),
                    );
                    // A wall that curves away fills less of the kernel, as if it were farther off. Under the wide
                    // kernel liquid lies a little close already.
                    let curvature_offset = if reach == 1.0 { 0.5 * (mean - distance) } else { 0.0 };
                    visit(Hit {
                        at,
                        body: *body,
                        share: barrier.share,
                        distance: distance + curvature_offset,
                        normal: slope.normalize_or_zero(),
                    });
                }
            }
        }
    }

    /// The mean distance of the six points that are `step` spacings from `point`, and the gradient that they show.
    fn around(&self, solid: &Solid, point: Vec3, distance: f32, step: f32) -> (f32, Vec3) {
        let spacing = self.scale.spacing;
        let along = |axis: Vec3| match self.scale.is_flat && axis == Vec3::Z {
            true => [distance; 2],
            false => [step, -step].map(|way| solid.distance(point + way * spacing * axis) / spacing),
        };
        let sides = Vec3::AXES.map(along);
        (sides.as_flattened().iter().sum::<f32>() / 6.0, sides.map(|[ahead, behind]| ahead - behind).into())
    }

    /// The walls that add to each particle's density.
    pub fn neighbours_of(
        &self,
        cloud: &Cloud,
        is_solid: impl Fn(usize) -> bool + Sync,
    ) -> Vec<WallNeighbour> {
        self.within(cloud, self.weight.reach, is_solid)
    }

    /// The walls within `reach` of each particle, in the order of the particles. Bodies for which `is_solid` is false are left
    /// out.
    pub fn within(
        &self,
        cloud: &Cloud,
        reach: f32,
        is_solid: impl Fn(usize) -> bool + Sync,
    ) -> Vec<WallNeighbour> {
        let of_block = |number: usize, positions: &[Vec4]| {
            let mut walls = Vec::with_capacity(BLOCK / 2);
            self.visit(positions, reach, &is_solid, |Hit { at, body, share, distance, normal }| {
                if cloud.tags[number * BLOCK + at].body().is_some() {
                    return;
                }
                let flex = self.flex_at(body, positions[at]);
                let particle = (number * BLOCK + at) as u32;
                let body = body as u32;
                walls.push(WallNeighbour {
                    particle,
                    body,
                    distance,
                    normal,
                    share,
                    weight: 0.0,
                    gradient: Vec3::ZERO,
                    flex,
                });
            });
            walls.sort_by(|a, b| a.particle.cmp(&b.particle).then(a.distance.total_cmp(&b.distance)));
            walls.chunk_by_mut(|a, b| a.particle == b.particle).for_each(|walls| self.weigh(walls));
            walls
        };
        crew::map(cloud.positions.chunks(BLOCK), 1, of_block).concat()
    }

    /// Sets the weights of one particle's walls, which come nearest first. Those that face one way count once, and those
    /// at right angles share a corner.
    fn weigh(&self, walls: &mut [WallNeighbour]) {
        for at in 0..walls.len() {
            let (nearer, [wall, ..]) = walls.split_at_mut(at) else { return };
            for other in nearer.iter() {
                wall.share *= 1.0 - other.share * other.normal.dot(wall.normal).max(0.0).powi(2);
            }
            let [weight, slope] = self.weight.at(wall.distance).map(|part| part * wall.share);
            wall.weight = weight;
            wall.gradient = slope * wall.normal;
            for other in nearer {
                let square = 1.0 - other.normal.dot(wall.normal).powi(2);
                let [other_visible, visible] =
                    [weight, other.weight].map(|weight| 1.0 - square * weight.min(MAX_OCCLUSION));
                wall.weight *= visible;
                wall.gradient *= visible;
                other.gradient *= other_visible;
            }
        }
    }
}
