//! Inflows that are told their flow. Particles are numbered, and each leaves at the instant that its share of
//! the liquid is due, so the litres are right to one particle at any cell size and step.

use std::collections::BTreeMap;
use std::f32::consts::TAU;

use glam::{IVec3, Vec3};

use super::stream::is_free;
use super::{Discharge, Emitter, EmitterKind, EmitterState, SpawnedParticle, SpawnedParticles};
use crate::cut_cells::Obstacle;
use crate::grid::Domain;
use crate::walls::blocks;

/// In cells: how far off its surface a shape emits, so that it may be a body too.
const CLEARANCE: f32 = 0.3;

pub(super) struct Meter {
    /// For a surface, the area of its triangles up to and including each.
    areas: Vec<f32>,
}

impl Meter {
    pub fn new(emitter: &Emitter) -> Self {
        let mesh = emitter.shape.mesh();
        let mut sum = 0.0;
        let mut add = |[a, b, c]: [Vec3; 3]| {
            sum += f64::from((b - a).cross(c - a).length());
            sum as f32
        };
        let triangles = mesh.triangles.iter().filter(|_| matches!(emitter.kind, EmitterKind::Surface(_)));
        Self { areas: triangles.map(|&triangle| add(mesh.corners(triangle))).collect() }
    }

    /// Where particle `number` leaves the shape, and the normal there. The sequence (Roberts 2018) covers it
    /// evenly.
    fn origin(
        &self,
        emitter: &Emitter,
        domain: &Domain,
        number: u64,
        pose: crate::geometry::Pose,
    ) -> [Vec3; 2] {
        let even = |step: f64| (0.5 + number as f64 * step).fract() as f32;
        if let Some(total) = self.areas.last() {
            let [pick, u, v] =
                [0.819_172_513_396_164, 0.671_043_606_703_789, 0.549_700_477_901_970].map(even);
            let mesh = emitter.shape.mesh();
            let at = self.areas.partition_point(|&area| area < pick * total);
            let [a, b, c] = mesh.corners(mesh.triangles[at]);
            let normal = pose.rotation * (b - a).cross(c - a).normalize_or_zero();
            return [pose.apply(a.lerp(b.lerp(c, v), u.sqrt())) + CLEARANCE * domain.cell() * normal, normal];
        }
        let [u, v] = [0.754_877_666_246_693, 0.569_840_290_998_053].map(even);
        let axis = pose.rotation * Vec3::Y;
        let across = match domain.is_flat() {
            true => axis.cross(Vec3::Z).normalize_or_zero() * (2.0 * even(0.618_033_988_749_895) - 1.0),
            false => pose.rotation * Vec3::new((TAU * v).cos(), 0.0, (TAU * v).sin()) * u.sqrt(),
        };
        [pose.position + emitter.radius() * across, axis]
    }

    /// The particles of a step of `dt`, over which the count that is due goes through `due`. The `discharge`
    /// counts them.
    #[expect(clippy::too_many_arguments)]
    pub fn emit(
        &self,
        emitter: &Emitter,
        domain: &Domain,
        [before, after]: [EmitterState; 2],
        dt: f32,
        due: [f64; 2],
        obstacles: &[Obstacle],
        discharge: &mut Discharge,
    ) -> Vec<SpawnedParticles> {
        let speed = emitter.outward_speed(0.5 * (before.flow + after.flow), domain);
        let size = domain.tile_size();
        let region = emitter.shape.bounds().moved(after.pose).grown(10.0 * domain.cell());
        let near: Vec<Obstacle> =
            obstacles.iter().filter(|obstacle| obstacle.nears(region)).cloned().collect();
        let mut tiles: BTreeMap<[i32; 3], Vec<SpawnedParticle>> = BTreeMap::new();
        let numbers = due[0].round() as u64..due[1].round() as u64;
        for number in numbers.take(before.particles_left(domain)) {
            let share = ((number as f64 + 0.5 - due[0]) / (due[1] - due[0])) as f32;
            let origin = |pose| self.origin(emitter, domain, number, pose);
            let [from, _] = origin(before.pose);
            let [to, _] = origin(after.pose);
            let [start, normal] = origin(before.pose.lerp(after.pose, share));
            let relative_velocity =
                speed * normal + after.pose.rotation * before.velocity.lerp(after.velocity, share);
            let mut start = domain.local(start);
            let mut velocity = (relative_velocity + emitter.inherit * (to - from) / dt) / domain.cell();
            if domain.is_flat() {
                start.z = 0.5;
                velocity.z = 0.0;
                // Moved to the middle plane, it may be inside its own shape. It leaves from the edge of that
                // section.
                let outward = (start - domain.local(after.pose.position)).with_z(0.0).normalize_or(Vec3::Y);
                let strides = if self.areas.is_empty() {
                    0
                } else {
                    (2.0 * emitter.shape.reach() / domain.cell()) as u32 + 2
                };
                let mut places = (0..=strides).map(|stride| start + 0.5 * stride as f32 * outward);
                start = places.find(|&place| is_free(domain, &near, place)).unwrap_or(start);
            }
            // It flies for the rest of the step, as far as the way is clear.
            let flight = velocity * (1.0 - share) * dt;
            let strides = (2.0 * flight.length()).ceil().max(1.0);
            let path = (0..=strides as u32).map(|stride| start + flight * (stride as f32 / strides));
            let free = |&point: &Vec3| is_free(domain, &near, point);
            let mut path = path.skip_while(|point| !free(point)).peekable();
            let first = path.peek().copied().unwrap_or(start);
            if let Some(end) =
                path.take_while(|point| free(point) && !blocks(domain, &near, first, *point)).last()
            {
                let key = end.as_ivec3() / size;
                let new_particle = SpawnedParticle {
                    position: end - domain.corner(key),
                    velocity,
                    source: emitter.source as u8,
                };
                tiles.entry(key.to_array()).or_default().push(new_particle);
                discharge.add(domain.particle_volume(), to, relative_velocity);
            }
        }
        tiles.into_iter().map(|(key, spawned)| (IVec3::from(key), spawned)).collect()
    }
}
