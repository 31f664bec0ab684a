//! Smoke, fire and tracers, as things to draw.

use flotsam_core::{Bounds, Mesh};
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Material, Prop, Volume, Voxel};
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::{IVec3, UVec3, Vec3};

use super::CATEGORY;
use crate::simulation::{Matter, readers};
use crate::{SinglePrecision, inputs, ports};

/// By default, the tank's longest side is this many optical depths of smoke 1.
const TANK_OPTICAL_DEPTH: f32 = 30.0;
/// A flat tank is drawn as a slab of this many of the default depths.
const SHEET_THICKNESS: f32 = 3.0;
/// Gas that glows as bright as white adds this radiance over the default depth.
const GLOW_PER_DEPTH: f32 = 0.7;
/// A cell with less than this optical depth is left out, unless it glows.
const MIN_OPTICAL_DEPTH: f32 = 1e-3;

/// In kelvin: the gas around, where a glow starts to show, and where it is as bright as white.
const AMBIENT_KELVIN: f32 = 293.0;
const DULL_KELVIN: f32 = 750.0;
const BRIGHT_KELVIN: f32 = 1500.0;
/// The temperature that looks white to an eye that is used to firelight.
const WHITE_KELVIN: f32 = 3800.0;
/// A flame has the hue of a black body that is this much hotter.
const HUE_SHIFT_KELVIN: f32 = 350.0;
/// The wavelengths of red, green and blue, in metres.
const WAVELENGTHS: Vec3 = Vec3::new(610e-9, 550e-9, 465e-9);
/// The second radiation constant, c₂ = h c / k, in m·K.
const RADIATION_CONSTANT: f32 = 0.014388;

/// A tracer's radius, as a share of the tank's diagonal.
const TRACER_RADIUS: f32 = 0.0016;
const TRACER_COLOUR: Vec3 = Vec3::new(1.0, 0.93, 0.7);
const TRACER_ROUGHNESS: f32 = 0.9;

pub fn descriptor() -> Descriptor {
    let help = "How smoke and fire are drawn. In a flat tank they are a sheet that lights do not change.";
    let depth = "This depth of smoke at a thickness of 1 hides about two thirds of what is behind it. 0 \
        picks a depth for the tank.";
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
    let depth = Some(context.f32("depth")).filter(|&depth| depth > 0.0);
    let shading = SmokeShading { depth, glow: context.f32("glow") };
    let simulated = context.input(inputs::FRAMES);
    Ok(shading.volume(readers::chosen(context, &simulated, &[Matter::Smoke])?.smoke()?))
}

pub(super) struct SmokeShading {
    /// The metres of smoke 1 that have an optical depth of 1. `None` suits it to the tank.
    depth: Option<f32>,
    glow: f32,
}

impl Default for SmokeShading {
    fn default() -> Self {
        Self { depth: None, glow: 1.0 }
    }
}

impl SmokeShading {
    /// The box of the cells that can be seen, with one more all round.
    pub fn volume(&self, smoke: &SmokeFrame) -> Volume {
        let tank = smoke.bounds();
        let is_flat = smoke.cells().z == 1;
        let cell_size = tank.size() / smoke.cells().as_vec3();
        let default_depth = smoke.span().max_element() / TANK_OPTICAL_DEPTH;
        let path = if is_flat { SHEET_THICKNESS * default_depth } else { cell_size.x };
        let depth_per_smoke = path / self.depth.unwrap_or(default_depth);
        let glow = self.glow * if is_flat { 1.0 } else { GLOW_PER_DEPTH * path / default_depth };
        let least_smoke = MIN_OPTICAL_DEPTH / depth_per_smoke.max(0.1);
        let Some([first, last]) = smoke.cells_over([least_smoke, DULL_KELVIN - AMBIENT_KELVIN]) else {
            return Volume::new(tank, UVec3::ZERO, |_| Voxel::default());
        };
        let start = (first - 1).max(IVec3::ZERO);
        let end = (last + 2).min(smoke.cells());
        let bounds =
            Bounds::new(tank.min + cell_size * start.as_vec3(), tank.min + cell_size * end.as_vec3());
        let bounds = if is_flat { sheet(bounds, 2, tank.centre().z) } else { bounds };
        Volume::new(bounds, (end - start).as_uvec3(), |offset| {
            let cell = start + offset.as_ivec3();
            Voxel {
                optical_depth: depth_per_smoke * smoke.in_cell(Quantity::Smoke, cell),
                albedo: smoke.colour(cell),
                emission: glow * incandescence(AMBIENT_KELVIN + smoke.in_cell(Quantity::Heat, cell)),
            }
        })
    }
}

/// The box, made very thin along an axis and put at a position on it.
pub(super) fn sheet(mut bounds: Bounds, axis: usize, position: f32) -> Bounds {
    let half = 1e-4 * bounds.size().max_element().max(0.01 * position.abs());
    bounds.min[axis] = position - half;
    bounds.max[axis] = position + half;
    bounds
}

/// The hue of a black body over that of white, by Wien's law: exp(c₂ / λ (1 / T_white − 1 / T)). Its
/// brightness rises only with the square of the temperature, as it seems to in a photograph.
fn incandescence(kelvin: f32) -> Vec3 {
    if kelvin <= DULL_KELVIN {
        return Vec3::ZERO;
    }
    let hue_kelvin = (kelvin + HUE_SHIFT_KELVIN).min(1e4);
    let spectrum = (RADIATION_CONSTANT / WAVELENGTHS * (WHITE_KELVIN.recip() - hue_kelvin.recip())).exp();
    let heat = (kelvin - DULL_KELVIN) / (BRIGHT_KELVIN - DULL_KELVIN);
    spectrum / spectrum.max_element() * heat.min(4.0).powi(2)
}

/// A small octahedron for each tracer that is inside the tank.
pub(super) fn tracer_prop(smoke: &SmokeFrame) -> Option<Prop> {
    let tank = smoke.bounds();
    let is_flat = smoke.cells().z == 1;
    let radius = TRACER_RADIUS * smoke.span().length();
    let inside = tank.grown(-1e-5 * tank.size().min_element());
    let octahedron = Mesh::octahedron();
    let mut mesh = Mesh::default();
    for &tracer in smoke.tracers() {
        let centre = if is_flat { tracer.with_z(tank.centre().z) } else { tracer };
        if inside.contains(centre) {
            let first = mesh.positions.len() as u32;
            mesh.positions.extend(octahedron.positions.iter().map(|&corner| centre + radius * corner));
            mesh.triangles.extend(octahedron.triangles.iter().map(|face| face.map(|corner| first + corner)));
        }
    }
    let material = Material { colour: TRACER_COLOUR, roughness: TRACER_ROUGHNESS, ..Material::default() };
    (!mesh.positions.is_empty()).then(|| Prop::remeshed(mesh, material))
}
