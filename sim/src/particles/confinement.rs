//! Puts back the liquid that pressure did not keep out of the walls.

use glam::{Vec3, Vec4};

use super::cloud::{BLOCK, Cloud};
use super::thin_walls::ThinWall;
use super::walls::{Hit, Walls};
use crate::crew;
use crate::geometry::Pose;

/// In spacings. A particle that comes nearer to a wall than this is put back.
const CLEARANCE: f32 = 0.1;
/// Only those within this share of the clearance are, so that one which has just been put back is left alone.
const CLEARANCE_TRIGGER: f32 = 0.99;
/// Putting a particle back may move it into another wall, so it is tried this often.
const PASSES: u32 = 3;
/// In spacings: the most that a particle and a wall move against each other in a step.
const MAX_APPROACH: f32 = 2.5;

/// Where the particles and the thin walls were before they moved. It is empty if no wall is thin.
#[derive(Default)]
pub(super) struct Departure {
    positions: Vec<Vec4>,
    /// Each thin-walled body, with the way from the world to its shape.
    inward: Vec<(usize, Pose)>,
}

/// A thin wall before and after it moved.
struct Sweep<'a> {
    body: usize,
    before: ThinWall<'a>,
    after: ThinWall<'a>,
}

impl Sweep<'_> {
    /// Where a particle ends that stays still on the wall.
    fn carried(&self, start: Vec3) -> Vec3 {
        self.after.scale.local(self.after.inward.inverse().apply(self.before.in_shape(start)))
    }

    /// What stops a particle on its way. The path is followed in the body's frame, so no speed takes it through.
    fn hit(&self, at: usize, start: Vec3, end: Vec3) -> Option<Hit> {
        if !self.after.may_be_within(end, MAX_APPROACH) {
            return None;
        }
        let scale = self.after.scale;
        let from = self.before.in_shape(start);
        let to = self.after.in_shape(end);
        let half_thickness = self.after.half_thickness();
        let margin = (CLEARANCE_TRIGGER * CLEARANCE + half_thickness) * scale.spacing;
        let found = self.after.sheet.obstruction(from, to, margin)?;
        let normal = scale.in_plane(self.after.inward.rotation.inverse() * found.normal).normalize_or_zero();
        let distance = found.height / scale.spacing - half_thickness;
        Some(Hit { at, body: self.body, share: 1.0, distance, normal })
    }

    fn is_crossed(&self, start: Vec3, end: Vec3) -> bool {
        self.after.sheet.crossings(self.before.in_shape(start), self.after.in_shape(end)).is_some()
    }
}

impl Walls {
    pub fn departure(&self, cloud: &Cloud) -> Departure {
        let thin = self.placed.iter().filter(|(_, barrier)| barrier.sheet.is_some());
        let inward: Vec<_> = thin.map(|(body, barrier)| (*body, barrier.solid.inward)).collect();
        if inward.is_empty() {
            Departure::default()
        } else {
            Departure { positions: cloud.positions.clone(), inward }
        }
    }

    /// Bodies for which `is_solid` is false are left out. `velocity_of` is a body's velocity at a point.
    pub fn confine(
        &self,
        cloud: &mut Cloud,
        departure: &Departure,
        is_solid: impl Fn(usize) -> bool + Sync,
        velocity_of: impl Fn(usize, Vec3) -> Vec3 + Sync,
    ) {
        let sweep = |&(body, inward): &(usize, Pose)| {
            let after = self.thin(body).filter(|_| is_solid(body))?;
            Some(Sweep { body, before: ThinWall { inward, ..after }, after })
        };
        let sweeps: Vec<Sweep> = departure.inward.iter().filter_map(sweep).collect();
        let put_back = |hit: &Hit, position: &mut Vec4, velocity: &mut Vec4| {
            let wall = velocity_of(hit.body, position.truncate()) + self.flex_at(hit.body, *position);
            let closing = (wall - velocity.truncate()).dot(hit.normal);
            *position += ((CLEARANCE - hit.distance) * hit.normal).extend(0.0);
            *velocity += (closing.max(0.0) * hit.normal).extend(0.0);
        };
        let is_thick = |body: usize| is_solid(body) && self.thin(body).is_none();
        let blocks = cloud.positions.chunks_mut(BLOCK).zip(cloud.velocities.chunks_mut(BLOCK));
        crew::map(blocks.zip(cloud.tags.chunks(BLOCK)), 1, |block, ((positions, velocities), tags)| {
            for _ in 0..PASSES {
                let mut hits = Vec::new();
                self.visit(positions, CLEARANCE_TRIGGER * CLEARANCE, is_thick, |hit| {
                    if hit.share == 1.0 && tags[hit.at].solid == 0 {
                        hits.push(hit);
                    }
                });
                // Bodies first, so that the tank has the last word.
                for hit in hits.iter().rev() {
                    put_back(hit, &mut positions[hit.at], &mut velocities[hit.at]);
                }
                if hits.is_empty() {
                    break;
                }
            }
            if sweeps.is_empty() {
                return;
            }
            let starts = &departure.positions[block * BLOCK..][..positions.len()];
            let region = self
                .scale
                .bounds(positions)
                .union(self.scale.bounds(starts))
                .grown(MAX_APPROACH * self.scale.spacing);
            let near: Vec<&Sweep> =
                sweeps.iter().filter(|sweep| sweep.after.envelope.nears(region)).collect();
            for at in (0..positions.len()).filter(|&at| !near.is_empty() && tags[at].solid == 0) {
                let start = starts[at].truncate();
                let mut pushes = 0;
                while let Some(hit) =
                    near.iter().find_map(|sweep| sweep.hit(at, start, positions[at].truncate()))
                {
                    put_back(&hit, &mut positions[at], &mut velocities[at]);
                    pushes += 1;
                    if pushes > PASSES {
                        // It is wedged. If that has taken it through a wall, it stays where it was on that.
                        let crossed =
                            near.iter().find(|sweep| sweep.is_crossed(start, positions[at].truncate()));
                        positions[at] =
                            crossed.map_or(positions[at], |sweep| sweep.carried(start).extend(0.0));
                        break;
                    }
                }
            }
        });
    }
}
