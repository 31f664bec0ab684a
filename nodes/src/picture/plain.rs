//! What a shot has of simulations when no node says how they look.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Data, Diagnostic, Resources};
use flotsam_scene::{Content, Geometry, Material, Object, Points, Prop, Shot, Sky};
use glam::Vec3;

use super::fluid::fluids_of;
use super::material::MaterialAssignment;
use super::meshing::{ice_mesh, plain_water};
use super::open_water_surface::{ocean, rain};
use super::smoke_volume::{SmokeShading, tracer_prop};
use crate::graphics::diagnose;
use crate::simulation::{Matter, Simulated};

const ICE_COLOUR: Vec3 = Vec3::new(0.88, 0.95, 1.0);
const ICE_ROUGHNESS: f32 = 0.25;
/// The sky over open water, unless another is chosen.
pub(super) const FAIR_WEATHER: Sky = Sky::Daylight { haze: 0.25, clouds: 0.3, brightness: 1.0 };

/// What is shown of the results of simulate nodes when a project has no render node.
pub fn default_shot(frames: &[Data], resources: &Resources, cancel: &AtomicBool) -> Result<Shot, Diagnostic> {
    let simulations: Vec<Arc<Simulated>> = downcast_all(frames);
    let mut shot = base_shot(&simulations, &[], cancel)?;
    for liquid in fluids_of(&simulations, Matter::Liquid) {
        shot.add(&*liquid.setup.medium.node, Content::Water(plain_water(liquid, resources, cancel)?));
    }
    add_plain_smoke(&mut shot, &simulations)?;
    add_plain_ocean(&mut shot, &simulations)?;
    if shot.ocean().is_some() {
        shot.sky = FAIR_WEATHER;
    }
    Ok(shot)
}

/// Those of some nodes' results that have one type.
pub fn downcast_all<T: Send + Sync + 'static>(results: &[Data]) -> Vec<Arc<T>> {
    results.iter().filter_map(|result| result.clone().downcast().ok()).collect()
}

/// What every picture has: the tanks, the bodies, tracers, ice, and the points of solvers that no node knows.
pub(super) fn base_shot(
    simulations: &[Arc<Simulated>],
    materials: &[Arc<MaterialAssignment>],
    cancel: &AtomicBool,
) -> Result<Shot, Diagnostic> {
    let mut shot = Shot::default();
    let ice = Material { colour: ICE_COLOUR, roughness: ICE_ROUGHNESS, ..Material::default() };
    for simulated in simulations {
        for tank in simulated.setup.scene.fluids.iter().filter_map(|fluid| Some(fluid.enclosure()?.bounds)) {
            // Fluids that share a tank have it drawn once.
            if !shot.tanks.contains(&tank) {
                shot.tanks.push(tank);
            }
        }
        shot.tanks.extend(simulated.setup.scene.rigid.bin);
        for smoke in simulated.fluids_of(Matter::Smoke) {
            if let Some(tracers) = tracer_prop(smoke.smoke()?) {
                shot.add("tracers", Content::Prop(tracers));
            }
        }
        shot.objects.extend(super::bodies::objects(simulated, materials)?);
        for liquid in simulated.fluids_of(Matter::Liquid) {
            if let Some(mesh) = ice_mesh(liquid, cancel)? {
                shot.add("ice", Content::Prop(Prop::remeshed(mesh, ice)));
            }
        }
        shot.objects.extend(raw_points(simulated)?);
    }
    Ok(shot)
}

/// The points of each layer that has no reader of its own, under the layer's tag.
pub fn raw_points(simulated: &Simulated) -> Result<Vec<Object>, Diagnostic> {
    let mut objects = Vec::new();
    for layer in simulated.frame.layers.iter().filter(|layer| !layer.is_built_in()) {
        let Some(attributes) = layer.points().map_err(|error| diagnose(&error))? else { continue };
        let geometry = Geometry::from_attributes(attributes)
            .map_err(|why| Diagnostic::error(format!("in the layer `{}`, {why}", layer.tag())))?;
        objects.push(Object { name: layer.tag().into(), content: Content::Points(Points::raw(geometry)) });
    }
    Ok(objects)
}

pub(super) fn add_plain_smoke(shot: &mut Shot, simulations: &[Arc<Simulated>]) -> Result<(), Diagnostic> {
    for smoke in fluids_of(simulations, Matter::Smoke) {
        shot.add(
            &*smoke.setup.medium.node,
            Content::Volume(Arc::new(SmokeShading::default().volume(smoke.smoke()?))),
        );
    }
    Ok(())
}

/// Adds the first open water, unless the shot has some already.
pub(super) fn add_plain_ocean(shot: &mut Shot, simulations: &[Arc<Simulated>]) -> Result<(), Diagnostic> {
    if shot.ocean().is_none()
        && let Some(sea) = fluids_of(simulations, Matter::OpenWater).next()
    {
        shot.add(&*sea.setup.medium.node, Content::Ocean(Arc::new(ocean(sea, None)?)));
        shot.add("rain", Content::Points(rain(sea, 1.0)?));
    }
    Ok(())
}
