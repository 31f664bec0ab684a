//! A shot at other instants while the shutter is open.

use std::sync::Arc;

use flotsam_sim::surface::Surface;
use flotsam_sim::waves::Fourier;
use glam::Quat;

use super::{Prop, Shot, WaterMesh};

impl Shot {
    /// Everything moved on at its own velocity for a share of a frame. Smoke and ripples stay as they are.
    pub fn later(&self, frames: f32) -> Self {
        let mut shot = self.clone();
        let mut camera = self.view();
        let seconds = frames * self.frame_seconds;
        camera.position += frames * camera.travel[0];
        camera.target += frames * camera.travel[1];
        shot.camera = Some(camera);
        let shift = |prop: &mut Prop| {
            let turn = Quat::from_scaled_axis(seconds * prop.spin);
            prop.pose.position =
                prop.pivot + seconds * prop.velocity + turn * (prop.pose.position - prop.pivot);
            prop.pose.rotation = turn * prop.pose.rotation;
        };
        shot.props.iter_mut().for_each(shift);
        for water in &mut shot.waters {
            if let WaterMesh::Host(surface) = &mut water.surface
                && !surface.velocities.is_empty()
            {
                let Surface { positions, velocities, tank, .. } = Arc::make_mut(surface);
                // What is on a wall stays on it.
                for (position, velocity) in positions.iter_mut().zip(&*velocities) {
                    let is_free = position.cmpgt(tank.min) & position.cmplt(tank.max);
                    *position = glam::Vec3::select(
                        is_free,
                        (*position + seconds * *velocity).clamp(tank.min, tank.max),
                        *position,
                    );
                }
            }
        }
        for points in &mut shot.points {
            Arc::make_mut(points).dots.iter_mut().for_each(|dot| dot.position += seconds * dot.velocity);
        }
        if let Some(ocean) = shot.ocean.as_mut().map(Arc::make_mut) {
            ocean.hollows.iter_mut().for_each(|(hull, _)| shift(hull));
            if let Ok(swell) = ocean.sea.at(ocean.frame.time() + f64::from(seconds), &mut Fourier) {
                ocean.swell = swell;
            }
        }
        shot
    }
}
