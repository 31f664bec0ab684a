//! Where particles meet bodies and the tank. A distance field has no bumps, and costs nothing where it is dry.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::ParticleLiquid;
use super::cloud::{BLOCK, Cloud};
use super::kernel::{SmoothingKernel, WallWeight};
use crate::coupling::LinkedBody;
use crate::coupling::Scale;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::geometry::{Bounds, Flex, Morphing, Patch, Solid};
use crate::rigid::Bodies;

/// In spacings: the cell of the bodies' distance fields.
pub(super) const FIELD_CELL: f32 = 0.65;
/// A particle that comes nearer to a wall than this is put back.
const CLEARANCE: f32 = 0.1;
/// As a share of a wall's reach: six points this far out are spread as widely as the kernel is.
const BLUR: f32 = 0.92;
/// The most that one wall hides of another.
const MOST_HIDDEN: f32 = 0.25;

/// In spacings: the cell for which shapes are made barriers. Thin walls become 1.75 times as thick, so that the
/// particles on their two sides do not feel each other.
pub(super) fn barrier_cell(is_wide: bool) -> f32 {
    if is_wide { 1.1 } else { FIELD_CELL }
}

/// A particle near a wall.
#[derive(Clone, Copy)]
pub(super) struct Wet {
    pub particle: u32,
    /// The tank comes after the bodies.
    pub body: u32,
    pub distance: f32,
    /// Away from the wall.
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
    pub solid: Solid,
    pub patches: Arc<[Patch]>,
    /// Below 1 for a body that is smaller than a particle.
    share: f32,
    /// If it deforms: what its solid was made from, and how that moves.
    morphing: Option<Morphing>,
    flex: Option<Flex>,
}

/// A side of the tank, up to a height.
struct Side {
    normal: Vec3,
    /// Of the origin.
    distance: f32,
    top: f32,
}

pub(super) struct Walls {
    scale: Scale,
    pub weight: WallWeight,
    sides: Vec<Side>,
    /// By body, at the origin.
    pub barriers: Vec<Option<Barrier>>,
    /// Those that are there now, where they are.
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
            let share = (across / 1.5).min(1.0).powf(kernel.dimensions());
            Ok(Barrier { solid: made.solid, patches: made.patches, share, morphing: None, flex: None })
        };
        let barriers = bodies.iter().map(|body| body.link.is_obstacle().then(|| barrier(body)).transpose());
        let size = scale.local(liquid.tank.max);
        let sea = (liquid.sea_level - scale.origin.y) / scale.spacing;
        let side = |side: usize| {
            let axis = side / 2;
            let is_high = side % 2 == 1;
            let normal = Vec3::AXES[axis] * if is_high { -1.0 } else { 1.0 };
            let top = if liquid.open_sides[axis][side % 2] { sea } else { f32::INFINITY };
            Side { normal, distance: f32::from(is_high) * size[axis], top }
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
        (bodies, cell): (&[LinkedBody], f32),
        cancel: &AtomicBool,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for morphing in morphs {
            if let Some(own) =
                self.barriers[morphing.body].as_mut().filter(|own| own.morphing.as_ref() != Some(morphing))
            {
                (own.solid, own.flex) =
                    morphing.barrier((cell, self.scale.is_flat), bodies[morphing.body].pose, cancel)?;
                own.morphing = Some(morphing.clone());
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    fn flex_at(&self, body: usize, point: Vec4) -> Vec3 {
        let flex = self.barriers.get(body).and_then(|own| own.as_ref()?.flex.as_ref());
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

    /// Hands `visit` each wall within `reach` of some particles: the particle, the body, its share, the distance and the normal.
    fn visit(
        &self,
        positions: &[Vec4],
        reach: f32,
        counts: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, (usize, f32), f32, Vec3),
    ) {
        let Scale { spacing, .. } = self.scale;
        let tank = self.barriers.len();
        let (low, high) =
            positions.iter().fold((Vec4::MAX, Vec4::MIN), |(low, high), own| (low.min(*own), high.max(*own)));
        for side in &self.sides {
            let normal = side.normal.extend(0.0);
            if side.distance + normal.dot(low).min(normal.dot(high)) >= reach {
                continue;
            }
            for (at, position) in positions.iter().enumerate() {
                let distance = side.distance + normal.dot(*position);
                if distance < reach && position.y < side.top && (distance > -1.5 || side.top.is_infinite()) {
                    visit(at, (tank, 1.0), distance, side.normal);
                }
            }
        }
        let near = |bounds: Bounds| bounds.grown(reach * spacing);
        let region = near(self.scale.bounds(&[low, high]));
        for (body, barrier) in
            self.placed.iter().filter(|(body, own)| counts(*body) && own.solid.nears(region))
        {
            let bounds = near(barrier.solid.bounds);
            for (at, point) in positions.iter().map(|own| self.scale.world(own.truncate())).enumerate() {
                let distance =
                    if bounds.contains(point) { barrier.solid.distance(point) / spacing } else { reach };
                if distance < reach {
                    let (mean, slope) = self.around(&barrier.solid, (point, distance), BLUR * reach.max(0.2));
                    // A wall that curves away fills less of the kernel, as if it were farther off. Under the wide
                    // kernel liquid lies a little close already.
                    let bend = if reach == 1.0 { 0.5 * (mean - distance) } else { 0.0 };
                    visit(at, (*body, barrier.share), distance + bend, slope.normalize_or_zero());
                }
            }
        }
    }

    /// The mean distance of the six points a `step` from one in metres, and the slope that they show.
    fn around(&self, solid: &Solid, (point, own): (Vec3, f32), step: f32) -> (f32, Vec3) {
        let spacing = self.scale.spacing;
        let along = |axis: Vec3| match self.scale.is_flat && axis == Vec3::Z {
            true => [own; 2],
            false => [step, -step].map(|way| solid.distance(point + way * spacing * axis) / spacing),
        };
        let sides = Vec3::AXES.map(along);
        (sides.as_flattened().iter().sum::<f32>() / 6.0, sides.map(|[ahead, behind]| ahead - behind).into())
    }

    /// In the order of the particles. The bodies that are not `solid` are left out.
    pub fn wets(&self, cloud: &Cloud, is_solid: impl Fn(usize) -> bool + Sync) -> Vec<Wet> {
        let of_block = |number: usize, positions: &[Vec4]| {
            let mut wets = Vec::new();
            self.visit(positions, self.weight.reach, &is_solid, |at, (body, share), distance, normal| {
                let flex = self.flex_at(body, positions[at]);
                let particle = (number * BLOCK + at) as u32;
                let body = body as u32;
                wets.push(Wet {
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
            wets.retain(|wet| cloud.tags[wet.particle as usize].body().is_none());
            wets.sort_by(|a, b| a.particle.cmp(&b.particle).then(a.distance.total_cmp(&b.distance)));
            wets.chunk_by_mut(|a, b| a.particle == b.particle).for_each(|wets| self.weigh(wets));
            wets
        };
        crew::map(cloud.positions.chunks(BLOCK), 1, of_block).concat()
    }

    /// One particle's walls, nearest first. Those that face one way count once, and those at right angles share a corner.
    fn weigh(&self, wets: &mut [Wet]) {
        for at in 0..wets.len() {
            let (nearer, [wet, ..]) = wets.split_at_mut(at) else { return };
            for other in nearer.iter() {
                wet.share *= 1.0 - other.share * other.normal.dot(wet.normal).max(0.0).powi(2);
            }
            let [weight, slope] = self.weight.at(wet.distance).map(|own| own * wet.share);
            wet.weight = weight;
            wet.gradient = slope * wet.normal;
            for other in nearer {
                let square = 1.0 - other.normal.dot(wet.normal).powi(2);
                let [own, theirs] =
                    [weight, other.weight].map(|weight| 1.0 - square * weight.min(MOST_HIDDEN));
                wet.weight *= theirs;
                wet.gradient *= theirs;
                other.gradient *= own;
            }
        }
    }

    /// Puts back the liquid that pressure did not keep out. `speed_of` is a body's velocity at a point.
    pub fn confine(
        &self,
        cloud: &mut Cloud,
        is_solid: impl Fn(usize) -> bool + Sync,
        speed_of: impl Fn(usize, Vec3) -> Vec3 + Sync,
    ) {
        let blocks = cloud.positions.chunks_mut(BLOCK).zip(cloud.velocities.chunks_mut(BLOCK));
        crew::map(blocks.zip(cloud.tags.chunks(BLOCK)), 1, |_, ((positions, velocities), tags)| {
            for _ in 0..3 {
                let mut hits = Vec::new();
                self.visit(positions, 0.99 * CLEARANCE, &is_solid, |at, (body, share), distance, normal| {
                    hits.extend(
                        (share == 1.0 && tags[at].solid == 0).then_some((at, body, distance, normal)),
                    );
                });
                // Bodies first, so that the tank has the last word.
                hits.reverse();
                for &(at, body, distance, normal) in &hits {
                    let wall = speed_of(body, positions[at].truncate()) + self.flex_at(body, positions[at]);
                    let closing = (wall - velocities[at].truncate()).dot(normal);
                    positions[at] += ((CLEARANCE - distance) * normal).extend(0.0);
                    velocities[at] += (closing.max(0.0) * normal).extend(0.0);
                }
                if hits.is_empty() {
                    break;
                }
            }
        });
    }
}
