//! A shot at other instants while the shutter is open.

use std::sync::Arc;

use flotsam_core::Surface;
use glam::{Quat, Vec3};

use crate::{Content, Geometry, Ocean, Prop, Shot, Water, WaterMesh};

impl Shot {
    /// Moves everything on at its own velocity for a share of a frame. Smoke and ripples stay as they are.
    pub fn extrapolated(&self, frames: f32) -> Self {
        let mut camera = self.view();
        camera.position += frames * camera.position_travel;
        camera.target += frames * camera.target_travel;
        let mut shot = Self { camera: Some(camera), ..self.clone() };
        let seconds = frames * self.frame_seconds;
        for object in &mut shot.objects {
            match &mut object.content {
                Content::Prop(prop) => move_prop(prop, seconds),
                Content::Water(Water { surface: WaterMesh::Host(surface), .. })
                    if !surface.velocities.is_empty() =>
                {
                    move_surface(Arc::make_mut(surface), seconds)
                }
                Content::Points(points) => move_points(&mut points.geometry, seconds),
                Content::Ocean(ocean) => move_ocean(Arc::make_mut(ocean), seconds),
                _ => {}
            }
        }
        shot
    }
}

fn move_prop(prop: &mut Prop, seconds: f32) {
    let turn = Quat::from_scaled_axis(seconds * prop.spin);
    prop.pose.position = prop.pivot + seconds * prop.velocity + turn * (prop.pose.position - prop.pivot);
    prop.pose.rotation = turn * prop.pose.rotation;
}

/// A vertex that is on a wall stays on it.
fn move_surface(surface: &mut Surface, seconds: f32) {
    let tank = surface.tank;
    for (position, &velocity) in surface.positions.iter_mut().zip(&surface.velocities) {
        let is_free = position.cmpgt(tank.min) & position.cmplt(tank.max);
        let moved = (*position + seconds * velocity).clamp(tank.min, tank.max);
        *position = Vec3::select(is_free, moved, *position);
    }
}

fn move_points(points: &mut Geometry, seconds: f32) {
    if let Some(velocities) = points.velocities() {
        let moved = points.positions.iter().zip(velocities);
        points.positions =
            Arc::new(moved.map(|(&position, &velocity)| position + seconds * velocity).collect());
    }
}

fn move_ocean(ocean: &mut Ocean, seconds: f32) {
    for hull in &mut ocean.hulls {
        move_prop(&mut hull.prop, seconds);
    }
    if let Ok(swell) = (ocean.swell_after)(seconds.into()) {
        ocean.swell = Arc::new(swell);
    }
}
