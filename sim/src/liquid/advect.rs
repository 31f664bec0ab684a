//! What happens to particles that have just moved: bodies push them out, and sinks take them.

use glam::{Mat3, Vec3};

use super::backend::Sink;
use super::particles::{GONE, Run, VELOCITY};
use crate::constants::{LARGEST_PUSH, SWEEP_DEPTH, SWEEP_STRIDE, WALL_MARGIN};
use crate::coupling::Obstacle;
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::rigid::Motion;
use crate::simd::{Lanes, vectorised};

/// The box, in the world, around a run's particles wherever they have moved to.
pub(super) fn run_bounds(domain: &Domain, run: &Run, data: &[Lanes]) -> Bounds {
    let (low, high) = run.extent(data);
    let corner = domain.corner(run.key);
    Bounds::new(domain.world(corner + low), domain.world(corner + high))
}

/// Keeps particles that have moved from `starts`, the run's positions before, out of bodies. A long path is followed
/// as the body sees it, so that nothing gets through a wall however fast either moves.
pub(super) fn push_out(
    domain: &Domain,
    obstacles: &[Obstacle],
    run: &Run,
    starts: &[Lanes],
    data: &mut [Lanes],
) {
    let corner = domain.corner(run.key);
    let region =
        run_bounds(domain, run, data).union(run_bounds(domain, run, starts)).grown(2.0 * domain.cell());
    let size = domain.tile_size().as_vec3();
    let (low, high) = (
        (WALL_MARGIN - corner).max(0.01 - size),
        (domain.extent - WALL_MARGIN - corner).min(2.0 * size - 0.01),
    );
    for obstacle in obstacles.iter().filter(|obstacle| obstacle.nears(region)) {
        let bounds = obstacle.solid.bounds.grown(obstacle.swell * domain.cell());
        let bounds = Bounds::new(domain.local(bounds.min) - corner, domain.local(bounds.max) - corner);
        let turn = Mat3::from_quat(obstacle.carried.rotation);
        let shift = domain.local(obstacle.carried.apply(domain.world(corner))) - corner;
        vectorised!(|_| {
            for i in 0..run.count {
                let (start, end) = (turn * run.get(starts, 0, i) + shift, run.get(data, 0, i));
                if bounds.intersection(Bounds::new(start.min(end), start.max(end))).is_empty() {
                    continue;
                }
                let (length, distance) = (start.distance(end), obstacle.distance(domain, corner + end));
                if distance >= 0.0 && length < distance + 1.0 {
                    continue;
                }
                let strides = (length / SWEEP_STRIDE).ceil().clamp(1.0, 64.0);
                let (mut position, mut velocity) = (start, run.get(data, VELOCITY, i));
                for left in (0..strides as u32).rev() {
                    position += (end - start) / strides;
                    let depth = -obstacle.distance(domain, corner + position);
                    if depth > if left == 0 { 0.0 } else { SWEEP_DEPTH } {
                        let normal = obstacle.normal(domain, corner + position);
                        let advance = normal.dot(obstacle.velocity_at(corner + position));
                        // A dynamic body pays for no momentum here, so it may stop a particle but not throw it.
                        let advance =
                            if obstacle.motion == Motion::Dynamic { advance.min(0.0) } else { advance };
                        velocity += (advance - normal.dot(velocity)).max(0.0) * normal;
                        position += normal * (depth + WALL_MARGIN).min(LARGEST_PUSH);
                    }
                }
                run.set(data, 0, i, position.max(low).min(high));
                run.set(data, VELOCITY, i, velocity);
            }
        });
    }
}

/// Marks the particles in `sinks` as gone. Returns how many were drained, and how many left by an exit.
pub(super) fn remove(domain: &Domain, sinks: &[Sink], run: &Run, data: &mut [Lanes]) -> [usize; 2] {
    let (region, corner, mut counts) = (run_bounds(domain, run, data), domain.corner(run.key), [0; 2]);
    let near: Vec<&Sink> =
        sinks.iter().filter(|sink| sink.solid.nears(region.grown(domain.cell()))).collect();
    for i in (0..run.count).filter(|_| !near.is_empty()) {
        let point = domain.world(corner + run.get(data, 0, i));
        if let Some(sink) =
            near.iter().find(|sink| sink.solid.bounds.contains(point) && sink.solid.distance(point) < 0.0)
        {
            counts[usize::from(sink.is_exit)] += 1;
            run.set(data, 0, i, Vec3::X * GONE);
        }
    }
    counts
}
