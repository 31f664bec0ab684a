//! The volume of gas that each body displaces: all of the body, but for what lies in a liquid.

use glam::{IVec3, Vec3};

use super::liquid_wall;
use crate::coupling::LinkedBody;
use crate::error::Error;
use crate::grid::keys_between;
use crate::solver::Substep;

/// A body's volume is sampled at this many points along each side of its box.
const SAMPLES_ALONG: i32 = 8;
/// The most vertices that stand for a body too thin to hold any of those points.
const MOST_VERTICES: usize = 256;

#[derive(Default)]
pub(super) struct Displacement {
    /// By body: points that each stand for an equal part of it, made when it first nears a liquid.
    points: Vec<Vec<Vec3>>,
    /// By body, in m³.
    pub volumes: Vec<f32>,
}

impl Displacement {
    pub fn update(&mut self, step: &Substep) -> Result<(), Error> {
        self.points.resize(step.linked.len(), Vec::new());
        self.volumes.clear();
        for (index, (body, points)) in step.linked.iter().zip(&mut self.points).enumerate() {
            let pose = step.bodies.body(index).pose;
            let bounds = body.shape.bounds().moved(pose);
            let is_near = step.liquids.iter().any(|liquid| !liquid.bounds().intersection(bounds).is_empty());
            let mut wet_share = 0.0;
            if is_near && step.bodies.is_free(index) {
                if points.is_empty() {
                    *points = sample_points(body, step)?;
                }
                let occupancy =
                    |&point: &Vec3| liquid_wall::sample(step.liquids, pose.apply(point)).occupancy;
                wet_share = points.iter().map(occupancy).sum::<f32>() / points.len().max(1) as f32;
            }
            self.volumes.push((1.0 - wet_share) * body.shape.mass().volume as f32);
        }
        Ok(())
    }
}

fn sample_points(body: &LinkedBody, step: &Substep) -> Result<Vec<Vec3>, Error> {
    let bounds = body.shape.bounds();
    let is_inside = body.shape.inside(step.cancel)?;
    let point = |key: IVec3| bounds.min + bounds.size() * (key.as_vec3() + 0.5) / SAMPLES_ALONG as f32;
    let lattice = keys_between((IVec3::ZERO, IVec3::splat(SAMPLES_ALONG - 1))).map(point);
    let inside: Vec<Vec3> = lattice.filter(|&point| is_inside(point)).collect();
    if !inside.is_empty() {
        return Ok(inside);
    }
    let vertices = &body.shape.mesh().positions;
    Ok(vertices.iter().step_by(vertices.len() / MOST_VERTICES + 1).copied().collect())
}
