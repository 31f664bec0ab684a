use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Volume, Voxel};
use flotsam_sim::smoke::Quantity;
use glam::{IVec3, Vec3};

use super::CATEGORY;
use super::smoke_volume::sheet;
use crate::simulation::{Matter, readers};
use crate::{SinglePrecision, inputs, ports};

/// The colour maps for signed and unsigned values, from lowest to highest. They can be read without seeing
/// red or green.
const DIVERGING: [[f32; 3]; 5] =
    [[0.08, 0.2, 0.5], [0.35, 0.6, 0.82], [0.94, 0.94, 0.93], [0.92, 0.55, 0.32], [0.55, 0.08, 0.1]];
const SEQUENTIAL: [[f32; 3]; 5] =
    [[0.07, 0.06, 0.2], [0.2, 0.3, 0.58], [0.13, 0.58, 0.58], [0.5, 0.8, 0.36], [0.99, 0.92, 0.35]];

/// This optical depth makes the slice opaque.
const OPAQUE: f32 = 20.0;

const AXIS: Choice<usize> = Choice::new("axis", &[("z", 2), ("x", 0), ("y", 1)]);

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Vorticity,
    Velocity,
    Pressure,
    Heat,
}

const QUANTITY: Choice<Field> = Choice::new(
    "quantity",
    &[
        ("vorticity", Field::Vorticity),
        ("velocity", Field::Velocity),
        ("pressure", Field::Pressure),
        ("heat", Field::Heat),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "A plane through the gas, coloured by a quantity. Speed goes from dark to yellow, and the \
        others from blue through white at 0 to red.";
    let quantity = "`velocity` is the speed (m/s). Vorticity (1/s) is about the plane's axis. Pressure \
        (Pa) is over the plane's mean, and heat in kelvin.";
    Descriptor::new(
        "smoke_slice",
        "Smoke Slice",
        CATEGORY,
        Operation::per_frame(run, "volume", ports::VOLUME),
        help,
    )
    .input(inputs::FRAMES, "A simulation with smoke.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .planner(|context| readers::reads(context, "smoke_slice", &[Matter::Smoke]))
    .param(ParamSpec::choice(QUANTITY, quantity))
    .param(ParamSpec::choice(AXIS, "The axis that the plane is perpendicular to."))
    .param(
        ParamSpec::number("position", 0.5, "", "How far through the tank it is.").range(0.0, 1.0).animated(),
    )
    .param(
        ParamSpec::number(
            "range",
            0.0,
            "",
            "The value with the last colour. 0 is the largest in each frame.",
        )
        .at_least(0.0),
    )
}

/// `position` goes from 0 at the first stop to 4 at the last.
fn colour_map(stops: [[f32; 3]; 5], position: f32) -> Vec3 {
    let stop = position.clamp(0.0, 3.0) as usize;
    Vec3::from(stops[stop]).lerp(stops[stop + 1].into(), position.clamp(0.0, 4.0) - stop as f32)
}

fn run(context: &Context) -> Result<Volume, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Smoke])?;
    let smoke = fluid.smoke()?;
    let axis = context.choice(AXIS);
    if smoke.cells().z == 1 && axis != 2 {
        return Err(Diagnostic::error("a flat tank can only be sliced across Z").on_field("axis"));
    }
    let quantity = match context.choice(QUANTITY) {
        Field::Velocity => Quantity::Speed,
        Field::Pressure => Quantity::Pressure,
        Field::Heat => Quantity::Heat,
        Field::Vorticity => Quantity::Vorticity(axis),
    };
    let position = context.f32("position");
    let mut cells = smoke.cells();
    let mut first = IVec3::ZERO;
    first[axis] = ((position * cells[axis] as f32) as i32).min(cells[axis] - 1);
    cells[axis] = 1;
    let strides = IVec3::new(1, cells.x, cells.x * cells.y);
    let value = |index: i32| smoke.in_cell(quantity, first + index / strides % cells);
    let values: Vec<f32> = (0..cells.element_product()).map(value).collect();

    let zero =
        if quantity == Quantity::Pressure { values.iter().sum::<f32>() / values.len() as f32 } else { 0.0 };
    let largest = || values.iter().fold(1e-12, |largest, value| (value - zero).abs().max(largest));
    let range = Some(context.f32("range")).filter(|&range| range > 0.0).unwrap_or_else(largest);
    let bounds = smoke.bounds();
    let plane = sheet(bounds, axis, bounds.min[axis] + position * bounds.size()[axis]);
    Ok(Volume::new(plane, cells.as_uvec3(), |cell| {
        let share = (values[cell.as_ivec3().dot(strides) as usize] - zero) / range;
        let albedo = match quantity {
            Quantity::Speed => colour_map(SEQUENTIAL, 4.0 * share),
            _ => colour_map(DIVERGING, 2.0 + 2.0 * share),
        };
        Voxel { optical_depth: OPAQUE, albedo, emission: Vec3::ZERO }
    }))
}
