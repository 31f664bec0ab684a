//! What a shot has of simulations, before any node says how it looks.

use crate::simulation::Matter;
use crate::simulation::Simulated;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::{Material, Prop, Shot, Volume};
use flotsam_graph::{Data, Diagnostic, Resources};
use flotsam_sim::BodyFrame;
use flotsam_sim::geometry::{Pose, Shape};
use flotsam_sim::rigid::Motion;
use glam::Vec3;

use super::liquid_surface::{floes, plain_water};
use super::material::Paint;
use super::open_water_surface::{ocean, rain};
use super::smoke_volume::{Look, tracers};

/// For bodies with no material, in turn.
pub(super) const PALETTE: [[f32; 3]; 5] =
    [[0.92, 0.5, 0.22], [0.86, 0.3, 0.3], [0.45, 0.72, 0.4], [0.66, 0.48, 0.82], [0.93, 0.86, 0.7]];
const SCENERY: f32 = 0.66;
const ICE: Vec3 = Vec3::new(0.88, 0.95, 1.0);
/// Over open water, unless there is another.
pub(super) const FAIR_WEATHER: flotsam_formats::Sky =
    flotsam_formats::Sky::Daylight { haze: 0.25, clouds: 0.3, brightness: 1.0 };

/// What is shown of the results of simulate nodes when a project has no render node.
pub fn default_shot(frames: &[Data], resources: &Resources, cancel: &AtomicBool) -> Result<Shot, Diagnostic> {
    let simulations: Vec<Arc<Simulated>> =
        frames.iter().filter_map(|data| data.clone().downcast().ok()).collect();
    let mut shot = stage(&simulations, &[], cancel)?;
    for liquid in simulations.iter().flat_map(|simulated| simulated.fluids_of(Matter::Liquid)) {
        shot.waters.push(plain_water(liquid, resources, cancel)?);
    }
    shot.volumes = plain_smoke(&simulations);
    add_plain_ocean(&mut shot, &simulations)?;
    if shot.ocean.is_some() {
        shot.sky = FAIR_WEATHER;
    }
    Ok(shot)
}

pub(super) fn plain_smoke(simulations: &[Arc<Simulated>]) -> Vec<Arc<Volume>> {
    let smokes = simulations
        .iter()
        .flat_map(|simulated| simulated.fluids_of(Matter::Smoke))
        .filter_map(|gas| gas.smoke().ok());
    smokes.map(|smoke| Arc::new(Look::default().volume(smoke))).collect()
}

/// The first simulation's that has one, unless the shot has its own.
pub(super) fn add_plain_ocean(shot: &mut Shot, simulations: &[Arc<Simulated>]) -> Result<(), Diagnostic> {
    let mut seas = simulations.iter().flat_map(|simulated| simulated.fluids_of(Matter::OpenWater));
    if let Some(sea) = seas.next().filter(|_| shot.ocean.is_none()) {
        let ocean = ocean(sea, None)?;
        shot.points.push(Arc::new(rain(&ocean, 1.0)));
        shot.ocean = Some(Arc::new(ocean));
    }
    Ok(())
}

pub(super) fn prop(shape: &Shape, at: &BodyFrame, material: Material) -> Prop {
    let mut prop = Prop::new(shape, at.pose, material);
    prop.velocity = at.velocity;
    prop.pivot = at.centre;
    prop.spin = at.spin;
    prop
}

/// A shot of the bodies, floes, tracers and tanks.
pub(super) fn stage(
    simulations: &[Arc<Simulated>],
    paints: &[Arc<Paint>],
    cancel: &AtomicBool,
) -> Result<Shot, Diagnostic> {
    let mut shot = Shot::default();
    for simulated in simulations {
        let scene = &simulated.setup.scene;
        let tanks = scene.fluids.iter().filter_map(|fluid| Some(fluid.enclosure()?.bounds));
        shot.tanks.extend(tanks.chain(scene.rigid.bin));
        for gas in simulated.fluids_of(Matter::Smoke) {
            shot.props.extend(tracers(gas.smoke()?));
        }
        shot.props.extend(bodies(simulated, paints)?);
        let ice = Material { colour: ICE, roughness: 0.25, ..Material::default() };
        for liquid in simulated.fluids_of(Matter::Liquid) {
            shot.props.extend(
                floes(liquid, cancel)?.map(|mesh| Prop::of_mesh(Arc::new(mesh), Pose::IDENTITY, ice)),
            );
        }
    }
    Ok(shot)
}

fn bodies(simulated: &Simulated, paints: &[Arc<Paint>]) -> Result<Vec<Prop>, Diagnostic> {
    let setup = &simulated.setup;
    let frame = &simulated.frame;
    let painted = |(index, material): (usize, Material)| {
        let described = &setup.bodies[index];
        let mut own = prop(simulated.shape(index), &frame.bodies[index], material);
        own.owner = Some(described.id.clone());
        own.is_dynamic = described.body.motion == Motion::Dynamic;
        own
    };
    let all = materials(simulated, paints)?.into_iter().enumerate();
    Ok(all.filter(|(index, _)| frame.bodies[*index].is_present).map(painted).collect())
}

/// Of every body, born or not.
pub fn materials(
    Simulated { setup, frame, .. }: &Simulated,
    paints: &[Arc<Paint>],
) -> Result<Vec<Material>, Diagnostic> {
    let paint_of = |index: usize| {
        let own = paints.iter().rposition(|paint| paint.bodies.contains(&setup.bodies[index].id));
        (index, own.or_else(|| paints.iter().rposition(|paint| paint.bodies.is_empty())))
    };
    let all: Vec<_> = (0..frame.bodies.len()).map(paint_of).collect();
    let mut ramped = Vec::new();
    for (number, paint) in paints.iter().enumerate() {
        let own = all
            .iter()
            .filter(|own| own.1 == Some(number) && frame.bodies[own.0].is_present)
            .map(|&(index, _)| (index, &frame.bodies[index]));
        ramped.push(paint.ramp.as_ref().map_or(Ok(Vec::new()), |ramp| ramp.of_bodies(own))?.into_iter());
    }
    let painted = |&(index, paint): &(usize, Option<usize>)| {
        let body = &setup.bodies[index].body;
        let mut material = Material {
            colour: if body.motion == Motion::Static {
                Vec3::splat(SCENERY)
            } else {
                PALETTE[index % PALETTE.len()].into()
            },
            ..Material::default()
        };
        material = paint.map_or(material, |paint| paints[paint].material);
        if let Some(colour) =
            paint.filter(|_| frame.bodies[index].is_present).and_then(|paint| ramped[paint].next())
        {
            material.colour = colour;
            material.mesh_colours = false;
        }
        material
    };
    Ok(all.iter().map(painted).collect())
}
