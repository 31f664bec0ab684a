//! A liquid's surface mesh, made on either device.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_core::{Bounds, Mesh, Surface};
use flotsam_gpu::DeviceMesh;
use flotsam_graph::{Diagnostic, Resources};
use flotsam_scene::{DeviceSurface, Water, WaterMaterial, WaterMesh};
use flotsam_sim::Span;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::surface::SurfaceSettings;
use glam::Vec3;

use crate::graphics::{Graphics, diagnose};
use crate::simulation::FluidFrame;

/// In cells: how much the mesh of ice is smoothed, and how far it stands out of the liquid's.
const ICE_SMOOTHING: f32 = 0.5;
const ICE_OFFSET: f32 = 0.15;

struct GpuSurface {
    mesh: DeviceMesh,
    tank: Bounds,
}

impl DeviceSurface for GpuSurface {
    fn tank(&self) -> Bounds {
        self.tank
    }

    fn fetch(&self) -> Result<Surface, flotsam_scene::Error> {
        Ok(Surface { tank: self.tank, ..self.mesh.fetch(&false.into()).map_err(|error| diagnose(&error))? })
    }

    fn buffers(&self) -> &dyn Any {
        &self.mesh
    }
}

pub(super) fn mesh_on_cpu(
    fluid: FluidFrame,
    settings: SurfaceSettings,
    cancel: &AtomicBool,
) -> Result<WaterMesh, Diagnostic> {
    let liquid = fluid.liquid()?;
    let mut surface = liquid.surface(&fluid.solids(), settings, cancel).map_err(|error| diagnose(&error))?;
    surface.tank = fluid.carried_bounds().unwrap_or(surface.tank);
    if fluid.looks().len() > 1 {
        let colours: Vec<Vec3> = fluid.looks().iter().map(|material| material.colour).collect();
        liquid.transfer_colours(&mut surface, &colours);
    }
    Ok(WaterMesh::Host(Arc::new(surface)))
}

/// Adds the GPU's times to `spans`.
pub(super) fn mesh_on_gpu(
    fluid: FluidFrame,
    settings: SurfaceSettings,
    resources: &Resources,
    spans: &mut Vec<Span>,
    cancel: &AtomicBool,
) -> Result<WaterMesh, Diagnostic> {
    let graphics =
        Graphics::of(resources).ok_or_else(|| Diagnostic::device_fault("no graphics adapter was found"))?;
    let liquid = fluid.held_liquid()?;
    let solids = fluid.solids();
    let mesh = graphics.with_mesher(|mesher| mesher.mesh(liquid, &solids, settings, spans, cancel));
    let mesh = mesh.map_err(|error| diagnose(&error))?;
    let tank = fluid.carried_bounds().unwrap_or(mesh.tank());
    Ok(WaterMesh::Device(Arc::new(GpuSurface { mesh, tank })))
}

/// The material of a liquid's first source.
pub(super) fn plain_material(fluid: FluidFrame) -> WaterMaterial {
    fluid.looks().first().copied().unwrap_or_default()
}

/// The liquid with the default settings, meshed on the device that has it.
pub fn plain_water(
    fluid: FluidFrame,
    resources: &Resources,
    cancel: &AtomicBool,
) -> Result<Water, Diagnostic> {
    let settings = SurfaceSettings { memory_budget: resources.memory_budget, ..SurfaceSettings::default() };
    let suits_gpu = fluid.setup.is_on_gpu()
        && !fluid.setup.has_thin_walls
        && fluid.looks().len() <= 1
        && fluid.settings::<ParticleLiquid>().is_none();
    let surface = match suits_gpu.then(|| mesh_on_gpu(fluid, settings, resources, &mut Vec::new(), cancel)) {
        Some(Err(fault)) if fault.is_device_fault() && fluid.setup.placement.may_fall_back => {
            mesh_on_cpu(fluid, settings, cancel)?
        }
        Some(mesh) => mesh?,
        None => mesh_on_cpu(fluid, settings, cancel)?,
    };
    Ok(Water { surface, material: plain_material(fluid) })
}

/// What is frozen of a fluid, as one mesh. It stands a little out of the liquid's surface, which runs on
/// through it.
pub fn ice_mesh(fluid: FluidFrame, cancel: &AtomicBool) -> Result<Option<Mesh>, Diagnostic> {
    if fluid.settings::<ParticleLiquid>().is_none() || fluid.liquid()?.frozen().is_empty() {
        return Ok(None);
    }
    let liquid = fluid.liquid()?;
    let settings =
        SurfaceSettings { droplets: false, smoothing: ICE_SMOOTHING, ..SurfaceSettings::default() };
    let surface = liquid.phase(true).surface(&fluid.solids(), settings, cancel);
    let Surface { mut positions, normals, triangles, .. } = surface.map_err(|error| diagnose(&error))?;
    for (position, normal) in positions.iter_mut().zip(normals) {
        *position += ICE_OFFSET * liquid.cell() * normal;
    }
    Ok((!triangles.is_empty()).then(|| Mesh::new(positions, triangles)))
}
