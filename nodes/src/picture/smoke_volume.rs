//! Smoke, fire and tracers, as things to draw.

use std::sync::Arc;

use flotsam_formats::{Material, Prop, Volume, Voxel};
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_sim::geometry::{Bounds, Mesh, Pose};
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::{UVec3, Vec3};

use super::CATEGORY;
use crate::simulation::{Matter, readers};
use crate::{Single, inputs, ports};

/// In kelvin: the gas around, where a glow starts to show, and where it is as bright as white.
const AMBIENT: f32 = 293.0;
const DULL: f32 = 750.0;
const BRIGHT: f32 = 1500.0;
/// In metres: red, green and blue. The last is Planck's second constant, in m·K.
const WAVELENGTHS: Vec3 = Vec3::new(610e-9, 550e-9, 465e-9);
const PLANCK: f32 = 0.014388;
/// The temperature that looks white to an eye that is used to firelight.
const WHITE: f32 = 3800.0;
/// Of a tracer, as a share of the tank's diagonal.
const TRACER_RADIUS: f32 = 0.0016;

pub fn descriptor() -> Descriptor {
    let help = "How smoke and fire are drawn. In a flat tank they are a sheet that lights do not change.";
    let depth = "So much of smoke 1 hides about two thirds of what is behind it. 0 suits it to the tank.";
    Descriptor::new(
        "smoke_volume",
        "Smoke Volume",
        CATEGORY,
        Operation::per_frame(run, "volume", ports::VOLUME),
        help,
    )
    .input(inputs::FRAMES, "A simulation with smoke.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .planner(|context| readers::reads(context, "smoke_volume", &[Matter::Smoke]))
    .param(ParamSpec::number("depth", 0.0, "m", depth).at_least(0.0).animated())
    .param(
        ParamSpec::number("glow", 1.0, "", "The brightness of gas that is red hot or more.")
            .range(0.0, 1e3)
            .animated(),
    )
}

fn run(context: &Context) -> Result<Volume, Diagnostic> {
    let look =
        Look { depth: Some(context.f32("depth")).filter(|depth| *depth > 0.0), glow: context.f32("glow") };
    let simulated = context.input(inputs::FRAMES);
    Ok(look.volume(readers::chosen(context, &simulated, &[Matter::Smoke])?.smoke()?))
}

pub struct Look {
    depth: Option<f32>,
    glow: f32,
}

impl Default for Look {
    fn default() -> Self {
        Self { depth: None, glow: 1.0 }
    }
}

impl Look {
    pub fn volume(&self, smoke: &SmokeFrame) -> Volume {
        let whole = smoke.bounds();
        let is_flat = smoke.cells().z == 1;
        let cell = whole.size() / smoke.cells().as_vec3();
        let usual = whole.size().max_element() / 30.0;
        // A sheet is drawn as if it were a slab of this thickness.
        let path = if is_flat { 3.0 * usual } else { cell.x };
        let hiding = path / self.depth.unwrap_or(usual);
        let glow = self.glow * if is_flat { 1.0 } else { 0.7 * path / usual };
        let Some([first, last]) = smoke.cells_over([1e-3 / hiding.max(0.1), DULL - AMBIENT]) else {
            return Volume::new(whole, UVec3::ZERO, |_| Voxel::default());
        };
        let [first, last] = [(first - 1).max(glam::IVec3::ZERO), (last + 2).min(smoke.cells())];
        let bounds = Bounds::new(whole.min + cell * first.as_vec3(), whole.min + cell * last.as_vec3());
        Volume::new(
            if is_flat { sheet(bounds, 2, whole.centre().z) } else { bounds },
            (last - first).as_uvec3(),
            |at| {
                let at = first + at.as_ivec3();
                let glow = glow * incandescence(AMBIENT + smoke.in_cell(Quantity::Heat, at));
                Voxel::new(hiding * smoke.in_cell(Quantity::Smoke, at), smoke.colour(at), glow)
            },
        )
    }
}

/// The box, made very thin along an axis and put at `place` on it.
pub(super) fn sheet(mut bounds: Bounds, axis: usize, place: f32) -> Bounds {
    let half = 1e-4 * bounds.size().max_element().max(0.01 * place.abs());
    bounds.min[axis] = place - half;
    bounds.max[axis] = place + half;
    bounds
}

/// The hue of a black body, by Wien's law. Its brightness rises far more gently than a real one's, as in a photograph.
fn incandescence(kelvin: f32) -> Vec3 {
    if kelvin <= DULL {
        return Vec3::ZERO;
    }
    let spectrum = (PLANCK / WAVELENGTHS * (WHITE.recip() - (kelvin + 350.0).min(1e4).recip())).exp();
    spectrum / spectrum.max_element() * ((kelvin - DULL) / (BRIGHT - DULL)).min(4.0).powi(2)
}

/// A small octahedron for each.
pub fn tracers(smoke: &SmokeFrame) -> Option<Prop> {
    let bounds = smoke.bounds();
    let is_flat = smoke.cells().z == 1;
    let radius = TRACER_RADIUS * bounds.size().length();
    let inside = bounds.grown(-1e-5 * bounds.size().min_element());
    let places = smoke.tracers().iter().map(|&own| if is_flat { own.with_z(bounds.centre().z) } else { own });
    let corners = [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z];
    let positions: Vec<Vec3> = places
        .filter(|&own| inside.contains(own))
        .flat_map(|own| corners.map(|corner| own + radius * corner))
        .collect();
    let faces = [[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]];
    let triangles = (0..positions.len() as u32)
        .step_by(6)
        .flat_map(|first| faces.map(|face| face.map(|corner| first + corner)));
    let triangles = triangles.collect();
    let material = Material { colour: Vec3::new(1.0, 0.93, 0.7), roughness: 0.9, ..Material::default() };
    (!positions.is_empty())
        .then(|| Prop::of_mesh(Arc::new(Mesh::new(positions, triangles)), Pose::IDENTITY, material))
}
