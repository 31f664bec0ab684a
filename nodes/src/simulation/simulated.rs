//! What a frames wire carries.

use std::collections::HashMap;
use std::sync::Arc;

use flotsam_graph::{Data, Diagnostic, Outlined};
use flotsam_scene::WaterMaterial;
use flotsam_sim::geometry::{Bounds, Pose, Shape};
use flotsam_sim::liquid::{HeldLiquid, LiquidFrame};
use flotsam_sim::smoke::SmokeFrame;
use flotsam_sim::waves::{Sea, WaveFrame};
use flotsam_sim::{Child, Fluid, Frame};
use glam::Vec3;

use super::{FluidSetup, Matter, Setup};
use crate::bodies::Id;
use crate::graphics::diagnose;

/// One frame of a simulate node. A planner gets the [`Setup`] alone.
pub struct Simulated {
    pub setup: Arc<Setup>,
    pub frame: Frame,
    /// By body, of those that deform: the shape now, and its vertices' velocities.
    pub skins: HashMap<usize, (Arc<Shape>, Vec<Vec3>)>,
}

impl Outlined for Simulated {
    type Outline = Setup;

    fn outline(&self) -> Arc<Setup> {
        self.setup.clone()
    }
}

/// The solvers' own frame, if `result` is a simulate node's.
pub fn solver_frame(result: &Data) -> Option<&Frame> {
    Some(&result.downcast_ref::<Simulated>()?.frame)
}

impl Simulated {
    pub fn shape(&self, body: usize) -> &Arc<Shape> {
        self.skins.get(&body).map_or(&self.setup.scene.bodies[body].shape, |(shape, _)| shape)
    }

    /// How a body has moved what it carries since the start, or `None` while that body is not present.
    pub fn motion_of(&self, parent: &Id) -> Result<Option<Pose>, Diagnostic> {
        let index = self.setup.place_of(parent).map_err(|error| error.on_field("parent"))?;
        let body = &self.frame.bodies[index];
        Ok(body.is_present.then(|| self.setup.scene.bodies[index].motion_to(body.pose)))
    }

    pub fn fluids(&self) -> impl Iterator<Item = FluidFrame<'_>> {
        self.setup.fluids.iter().map(|setup| FluidFrame { simulated: self, setup })
    }

    pub fn fluids_of(&self, matter: Matter) -> impl Iterator<Item = FluidFrame<'_>> {
        self.setup.fluids_of(matter).map(|setup| FluidFrame { simulated: self, setup })
    }
}

/// One fluid's part of a frame.
#[derive(Clone, Copy)]
pub struct FluidFrame<'a> {
    pub simulated: &'a Simulated,
    pub setup: &'a FluidSetup,
}

impl<'a> FluidFrame<'a> {
    pub fn matter(self) -> Option<Matter> {
        self.setup.medium.matter()
    }

    /// Its settings, if it is a fluid of that kind.
    pub fn settings<T: Fluid>(self) -> Option<&'a T> {
        self.setup.medium.downcast()
    }

    /// Of a liquid's materials, by source; none for plain water.
    pub fn looks(self) -> &'a [WaterMaterial] {
        &self.setup.medium.looks
    }

    fn lacks(self, matter: Matter) -> Diagnostic {
        let message = format!("the frame holds no {} of `{}`", matter.name(), self.setup.medium.node);
        Diagnostic::error(message).on_field("frames")
    }

    /// On whichever device it is.
    pub fn held_liquid(self) -> Result<&'a dyn HeldLiquid, Diagnostic> {
        self.simulated.frame.held_liquid(self.setup.id).ok_or_else(|| self.lacks(Matter::Liquid))
    }

    pub fn liquid(self) -> Result<&'a LiquidFrame, Diagnostic> {
        self.held_liquid()?.fetch().map_err(|error| diagnose(&error))
    }

    pub fn smoke(self) -> Result<&'a SmokeFrame, Diagnostic> {
        self.simulated.frame.smoke(self.setup.id).ok_or_else(|| self.lacks(Matter::Smoke))
    }

    pub fn waves(self) -> Result<(&'a Arc<Sea>, &'a Arc<WaveFrame>), Diagnostic> {
        let waves = self.simulated.frame.waves(self.setup.id);
        self.setup.sea.as_ref().zip(waves).ok_or_else(|| self.lacks(Matter::OpenWater))
    }

    /// The bodies that it cannot enter.
    pub fn solids(self) -> Vec<(&'a Shape, Pose)> {
        let Simulated { setup, frame, .. } = self.simulated;
        let bodies = frame.bodies.iter().enumerate();
        bodies
            .filter(|(index, body)| body.is_present && setup.scene.link(self.setup.id, *index).is_obstacle())
            .map(|(index, body)| {
                let stand_in = setup.scene.stand_ins.get(&(self.setup.id, index));
                (&**stand_in.unwrap_or(self.simulated.shape(index)), body.pose)
            })
            .collect()
    }

    /// If a body carries its tank: the box around that now, walls and all.
    pub fn carried_bounds(self) -> Option<Bounds> {
        let scene = &self.simulated.setup.scene;
        let tank = scene.fluids[self.setup.id.0].carried_tank()?;
        let parent = *scene.parents.get(&Child::Tank(self.setup.id))?;
        let motion = scene.bodies[parent].motion_to(self.simulated.frame.bodies[parent].pose);
        let bounds = tank.bounds.moved(motion).grown(2.0 * tank.cell);
        Some(match tank.is_flat {
            true => Bounds::new(bounds.min.with_z(tank.bounds.min.z), bounds.max.with_z(tank.bounds.max.z)),
            false => bounds,
        })
    }
}
