//! Moves the particles at the end of a substep, and keeps them out of the walls.

use super::ParticleSolver;
use super::cloud::CHUNK;
use super::shifting::MAX_SHIFT;
use crate::coupling::Movers;
use crate::crew;
use crate::rigid::Bodies;

/// In spacings: whatever a solve makes of it, no particle goes farther in a step. It could pass through a wall.
const MAX_TRAVEL: f32 = 1.1;
/// The share of the pressure that shortened one step that still counts for the next.
const PRESSURE_MEMORY: f32 = 0.8;

impl ParticleSolver {
    /// Symplectic Euler: `xᵢ += Δt vᵢ`, with the solved velocity, and then the shift. The bodies have moved already.
    pub(super) fn move_particles(&mut self, dt: f32, bodies: &Bodies, movers: &Movers) {
        let cloud = &mut self.state.cloud;
        let departure = self.solids.walls.departure(cloud);
        let speed_limit = MAX_TRAVEL / dt;
        self.neighbourhood.floes.advance(cloud, &self.neighbourhood.excesses, dt, self.kernel.dimensions());
        let top_speed = cloud.top_speed();
        self.state.top_speed = if top_speed.is_finite() { top_speed.min(speed_limit) } else { f32::INFINITY };
        let motions = cloud.positions.chunks_mut(CHUNK).zip(cloud.velocities.chunks_mut(CHUNK));
        let squares = crew::map(
            motions.zip(cloud.tags.chunks_mut(CHUNK)),
            1,
            |part, ((positions, velocities), tags)| {
                let mut squares = 0.0;
                let shifts = self.scratch.shifts.get(part * CHUNK..).unwrap_or_default();
                for (position, shift) in positions.iter_mut().zip(shifts) {
                    *position += (dt * *shift).clamp_length_max(MAX_SHIFT);
                }
                for ((position, velocity), tag) in positions.iter_mut().zip(velocities).zip(tags) {
                    tag.age += dt;
                    squares += tag.pressure.max(0.0).powi(2);
                    if tag.solid == 0 {
                        *velocity = velocity.clamp_length_max(speed_limit);
                        *position += dt * *velocity;
                    }
                }
                squares
            },
        );
        let pressure = (squares.iter().sum::<f32>() / cloud.count().max(1) as f32).sqrt();
        self.state.rms_pressure = pressure.max(PRESSURE_MEMORY * self.state.rms_pressure);
        self.solids.walls.place(bodies);
        self.solids.walls.confine(
            cloud,
            &departure,
            |body| !self.solids.interiors.has(body),
            |body, point| movers.all[body].velocity_at(point),
        );
        self.solids.interiors.remove(cloud);
        self.neighbourhood.is_fresh = false;
    }
}
