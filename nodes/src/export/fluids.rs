//! One fluid as meshes, points and grids.

use std::sync::Arc;

use flotsam_core::{Attributes, Surface};
use flotsam_graph::Resources;
use flotsam_scene::{
    Content, Deferred, Error, Geometry, Kind, Material, Object, Ocean, PointStyle, Points, Prop, Request,
    Water, WaterMesh, attribute,
};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use flotsam_sim::whitewater::DiffuseParticle;
use glam::Vec3;
use rayon::prelude::*;

use super::assemble::{Settings, Volumes};
use super::grids::{liquid_grids, smoke_grids};
use crate::picture::liquid_particles::plain_points;
use crate::picture::meshing::{ice_mesh, plain_water};
use crate::picture::open_water_surface::ocean;
use crate::picture::{FluidSurface, SurfaceKind};
use crate::simulation::{FluidFrame, Matter, Simulated};

/// A tracer's radius, in cells.
const TRACER_RADIUS: f32 = 0.25;

pub(super) struct FluidExport<'a> {
    pub simulated: &'a Arc<Simulated>,
    pub fluid: FluidFrame<'a>,
    /// The wired surfaces that were made from it.
    pub surfaces: Vec<&'a Arc<FluidSurface>>,
    /// It starts the name of each object that has no node of its own.
    pub prefix: String,
    pub settings: &'a Settings,
    pub resources: &'a Resources,
}

impl FluidExport<'_> {
    pub fn objects(&self) -> Vec<Object> {
        let wired = self.surfaces.iter().map(|&surface| self.wired(surface.clone()));
        let unwired = match self.fluid.matter() {
            Some(Matter::Liquid) => self.liquid(),
            Some(Matter::Smoke) => self.smoke(),
            Some(Matter::OpenWater) => self.open_water(),
            None => Vec::new(),
        };
        wired.chain(unwired).collect()
    }

    fn defer(
        &self,
        kind: Kind,
        evaluate: impl Fn(FluidFrame, Request) -> Result<Content, Error> + Send + Sync + 'static,
    ) -> Content {
        let simulated = self.simulated.clone();
        let id = self.fluid.setup.id;
        Content::Deferred(Deferred::new(kind, move |request| {
            evaluate(FluidFrame { simulated: &simulated, setup: &simulated.setup.fluids[id.0] }, request)
        }))
    }

    fn named(&self, name: &str, content: Content) -> Object {
        Object { name: format!("{}{name}", self.prefix).into(), content }
    }

    fn wired(&self, surface: Arc<FluidSurface>) -> Object {
        let name = surface.name.clone();
        let kind = match surface.kind {
            SurfaceKind::Mesh(_) => Kind::Mesh,
            SurfaceKind::Particles(_) | SurfaceKind::Whitewater { .. } => Kind::Points,
            SurfaceKind::OpenWater { .. } => Kind::Ocean,
        };
        let meshed = self.ocean_mesher();
        let content = self.defer(kind, move |fluid, _| match &surface.kind {
            SurfaceKind::Mesh(water) => with_velocities(fluid, water),
            SurfaceKind::Particles(points) => liquid_particles(fluid, points.clone()),
            SurfaceKind::Whitewater { points, particles, .. } => Ok(whitewater(points.clone(), particles)),
            SurfaceKind::OpenWater { ocean, .. } => Ok(meshed(Ocean::clone(ocean))),
        });
        Object { name, content }
    }

    /// Gives open water the mesh that the settings ask for.
    fn ocean_mesher(&self) -> impl Fn(Ocean) -> Content + use<> {
        let mesh_size = self.settings.sea_size;
        let mesh_cells = self.settings.sea_cells;
        move |ocean| Content::Ocean(Arc::new(Ocean { mesh_size, mesh_cells, ..ocean }))
    }

    /// Gives the liquid's first wired mesh, or else makes a plain one.
    fn mesher(&self) -> impl Fn(FluidFrame, Request) -> Result<Water, Error> + use<> {
        let resources = self.resources.clone();
        let wired = self.surfaces.iter().find_map(|surface| match &surface.kind {
            SurfaceKind::Mesh(water) => Some(water.clone()),
            _ => None,
        });
        move |fluid, request| match &wired {
            Some(water) => Ok(water.clone()),
            None => Ok(plain_water(fluid, &resources, request.cancel)?),
        }
    }

    fn liquid(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        if self.surfaces.is_empty() {
            let mesh = self.mesher();
            let content =
                self.defer(Kind::Mesh, move |fluid, request| with_velocities(fluid, &mesh(fluid, request)?));
            objects.push(self.named("liquid", content));
        }
        let has_particles =
            self.surfaces.iter().any(|surface| matches!(surface.kind, SurfaceKind::Particles(_)));
        if self.settings.particles && !has_particles {
            let content =
                self.defer(Kind::Points, |fluid, _| liquid_particles(fluid, plain_points(fluid.liquid()?)));
            objects.push(self.named("particles", content));
        }
        if !self.fluid.setup.medium.changes.is_empty() {
            let content = self.defer(Kind::Mesh, |fluid, request| {
                let mesh = ice_mesh(fluid, request.cancel)?.unwrap_or_default();
                Ok(Content::Prop(Prop::remeshed(mesh, Material::matt())))
            });
            objects.push(self.named("ice", content));
        }
        if self.settings.volumes != Volumes::None {
            let mesh = self.mesher();
            let kind = Kind::LevelSet { is_optional: self.settings.volumes == Volumes::Auto };
            let content = self.defer(kind, move |fluid, request| {
                let surface = mesh(fluid, request)?.surface.fetch()?;
                Ok(Content::Grids(Arc::new(liquid_grids(fluid.liquid()?, &surface, request.cancel)?)))
            });
            objects.push(self.named("liquid_volume", content));
        }
        objects
    }

    fn smoke(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        if self.fluid.smoke().is_ok_and(|smoke| !smoke.tracers().is_empty()) {
            objects.push(
                self.named("tracers", self.defer(Kind::Points, |fluid, _| Ok(tracers(fluid.smoke()?)))),
            );
        }
        if self.settings.volumes != Volumes::None {
            let content = self.defer(Kind::Fields, |fluid, request| {
                let settings = fluid.settings().ok_or("the fluid is not smoke")?;
                Ok(Content::Grids(Arc::new(smoke_grids(fluid.smoke()?, settings, request.is_dense))))
            });
            objects.push(self.named("smoke", content));
        }
        objects
    }

    fn open_water(&self) -> Vec<Object> {
        if !self.surfaces.is_empty() {
            return Vec::new();
        }
        let meshed = self.ocean_mesher();
        vec![self.named("sea", self.defer(Kind::Ocean, move |fluid, _| Ok(meshed(ocean(fluid, None)?))))]
    }
}

/// The mesh in main memory, with the liquid's velocity at each vertex.
fn with_velocities(fluid: FluidFrame, water: &Water) -> Result<Content, Error> {
    let mut surface: Arc<Surface> = water.surface.fetch()?;
    if surface.velocities.len() != surface.positions.len() {
        fluid.liquid()?.transfer_velocities(Arc::make_mut(&mut surface));
    }
    Ok(Content::Water(Water { surface: WaterMesh::Host(surface), material: water.material }))
}

/// Adds the attributes that a picture has no use for.
fn liquid_particles(fluid: FluidFrame, mut points: Points) -> Result<Content, Error> {
    let liquid = fluid.liquid()?;
    let attributes = &mut points.geometry.attributes;
    // The particles of a level set do not last from frame to frame.
    if !fluid.settings().is_some_and(Liquid::is_level_set)
        && let Some(ids) = liquid.ids()
    {
        attributes.insert(attribute::ID, ids);
    }
    if fluid.looks().len() > 1 {
        let mut sources: Vec<f32> = liquid.sources().iter().map(|&source| source.into()).collect();
        sources.resize(liquid.count(), 0.0);
        attributes.insert("material", sources);
    }
    if !liquid.temperatures().is_empty() {
        attributes.insert("temperature", liquid.temperatures().to_vec());
    }
    Ok(Content::Points(points))
}

fn whitewater(mut points: Points, particles: &[DiffuseParticle]) -> Content {
    let attributes = &mut points.geometry.attributes;
    let column = |value: fn(&DiffuseParticle) -> f32| Vec::from_iter(particles.iter().map(value));
    attributes.insert(attribute::ID, Vec::from_iter(particles.iter().map(|particle| particle.id)));
    attributes.insert("kind", column(|particle| f32::from(particle.kind as u8)));
    attributes.insert("age", column(|particle| particle.age));
    attributes.insert("life", column(|particle| particle.life));
    Content::Points(points)
}

fn tracers(smoke: &SmokeFrame) -> Content {
    let positions = smoke.tracers();
    let velocity =
        |&position: &Vec3| Vec3::from([0, 1, 2].map(|axis| smoke.at(Quantity::Velocity(axis), position)));
    let velocities: Vec<Vec3> = positions.par_iter().map(velocity).collect();
    let radius = TRACER_RADIUS * smoke.bounds().size().x / smoke.cells().x as f32;
    let attributes = Attributes::default()
        .with(attribute::VELOCITY, velocities)
        .with(attribute::RADIUS, vec![radius; positions.len()]);
    Content::Points(Points::new(Geometry::points(positions.to_vec(), attributes), PointStyle::Beads))
}
