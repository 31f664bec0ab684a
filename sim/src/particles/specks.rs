//! Bodies that are finer than the spacing. They are no walls. Each follows the drag law of a sphere, and hands the reaction
//! to the particles around it (Robinson, Ramaioli and Luding 2014).

use glam::{Vec3, Vec4};

use super::ParticleSolver;
use super::walls::MIN_FULL_WALL;
use crate::coupling::drift::{ADDED_MASS, PointMass, WetPoint};
use crate::coupling::sphere::Sphere;
use crate::coupling::{Coupling, LinkedBody};
use crate::rigid::{Bodies, Island, Motion};
use crate::solver::Substep;

/// The particles that share a speck's reaction move as about so many would alone.
const SHARING_PARTICLES: f32 = 10.0;

pub(super) fn is_speck(body: &LinkedBody, spacing: f32) -> bool {
    (body.motion, body.link.direction) == (Motion::Dynamic, Coupling::TwoWay)
        && body.shape.bounds().size().max_element() < MIN_FULL_WALL * spacing
}

/// The liquid's hold on the specks in one step, in the order of their bodies.
#[derive(Default)]
pub(super) struct SpeckDrag {
    pub masses: Vec<PointMass>,
    /// What the pressure gives each. The liquid has paid for that already.
    pushes: Vec<Vec3>,
}

impl ParticleSolver {
    /// The specks that are wet, each with the mass of the liquid in its place.
    pub(super) fn wet_specks(&self, linked: &[LinkedBody], bodies: &Bodies) -> Vec<WetPoint> {
        let wet = |(index, body): (usize, &LinkedBody)| {
            (is_speck(body, self.scale.spacing) && bodies.is_free(index)).then_some(())?;
            let wetness = self.sample(bodies.body(index).centre, &self.state.cloud.velocities).wetness;
            let mass = wetness * body.link.strength * self.liquid.density * body.shape.mass().volume as f32;
            (mass > 0.0).then_some(WetPoint { body: index, lever: Vec3::ZERO, mass })
        };
        linked.iter().enumerate().filter_map(wet).collect()
    }

    /// What the solved liquid does to those `specks`. `before` has the velocities that the particles started the step with.
    pub(super) fn drag_specks(&self, specks: &[WetPoint], before: &[Vec4], step: &Substep) -> SpeckDrag {
        let spacing = self.scale.spacing;
        let cloud = &self.state.cloud;
        let fall = step.dt * step.gravity;
        let hold = |&point: &WetPoint| {
            let frame = step.bodies.body(point.body);
            let [old, flow] =
                [before, &cloud.velocities].map(|values| self.sample(frame.centre, values).mean * spacing);
            let [density, viscosity] =
                self.weights_around(frame.centre).fold([0.0; 2], |[density, viscosity], (at, weight)| {
                    let material = &self.materials[cloud.tags[at].source as usize];
                    [
                        density + weight * material.mass,
                        viscosity + weight * material.viscosity(cloud.tags[at].age),
                    ]
                });
            let volume = step.linked[point.body].shape.mass().volume as f32 / spacing.powi(3);
            let sphere = Sphere {
                volume,
                density: step.linked[point.body].density / (density * self.liquid.density),
                slip: self.scale.vector(old - frame.velocity),
                viscosity: viscosity / density,
                is_disturbing: self.viscous_kernel.is_some() && !self.scale.is_flat,
            };
            let compliance = sphere.drag(self.scale.vector(step.gravity), step.dt, step.dt).compliance;
            // The impulse for a unit of slip, over the mass of the liquid in its place.
            let drag = (volume * (compliance + SHARING_PARTICLES.recip())).recip();
            let mass = density * point.mass;
            let push = mass * (flow - old - fall);
            let momentum = push + mass * (drag * flow + ADDED_MASS * (frame.velocity + flow - old));
            (PointMass { point: WetPoint { mass: mass * (ADDED_MASS + drag), ..point }, momentum }, push)
        };
        let (masses, pushes) = specks.iter().map(hold).unzip();
        SpeckDrag { masses, pushes }
    }

    /// Takes from the particles what the specks have gained, once their `islands` have responded.
    pub(super) fn push_back(&mut self, drag: &SpeckDrag, islands: &[Island], step: &Substep) {
        for (body, impulse) in islands.iter().flat_map(|island| PointMass::impulses(&drag.masses, island)) {
            let push = drag.pushes[drag.masses.partition_point(|mass| mass.point.body < body)];
            let reaction = self.scale.vector(push - impulse.linear)
                / (self.scale.mass * step.linked[body].link.strength);
            let weights: Vec<(usize, f32)> = self.weights_around(step.bodies.body(body).centre).collect();
            for (at, weight) in weights {
                self.state.cloud.velocities[at] +=
                    (weight * self.neighbourhood.inverse_mass(at) * reaction).extend(0.0);
            }
        }
    }

    /// The liquid's particles around a point in metres, with weights that sum to 1.
    fn weights_around(&self, point: Vec3) -> impl Iterator<Item = (usize, f32)> {
        let total: f32 = self.kernel_weights(point).map(|(_, weight)| weight).sum();
        self.kernel_weights(point).map(move |(at, weight)| (at, weight / total))
    }
}
