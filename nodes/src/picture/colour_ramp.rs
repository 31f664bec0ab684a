use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_sim::BodyFrame;
use flotsam_sim::liquid::LiquidFrame;
use glam::Vec3;

use super::CATEGORY;
use crate::{SinglePrecision, ports};

const ATTRIBUTE: Choice<Attribute> = Choice::new(
    "attribute",
    &[
        ("speed", Attribute::Speed),
        ("height", Attribute::Height),
        ("pressure", Attribute::Pressure),
        ("force", Attribute::Force),
        ("number", Attribute::Number),
    ],
);

#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    Speed,
    Height,
    Pressure,
    Force,
    Number,
}

pub struct Ramp {
    node: String,
    pub attribute: Attribute,
    range: Option<[f32; 2]>,
    stops: [Vec3; 3],
}

pub fn descriptor() -> Descriptor {
    let attribute = "Speed (m/s) and height (m) suit anything. A liquid also has its pressure (Pa), and a \
        body the force on it (N) and its number.";
    Descriptor::new(
        "colour_ramp",
        "Colour Ramp",
        CATEGORY,
        Operation::once(run, "colours", ports::RAMP),
        "Colours bodies or a liquid by an attribute.",
    )
    .param(ParamSpec::choice(ATTRIBUTE, attribute))
    .param(ParamSpec::number("from", 0.0, "", "The value that has the `low` colour."))
    .param(ParamSpec::number(
        "to",
        0.0,
        "",
        "The value that has the `high` colour. If it equals `from`, each frame's own range is used.",
    ))
    .param(ParamSpec::colour("low", [0.08, 0.25, 0.65], "The colour at `from`."))
    .param(ParamSpec::colour("middle", [0.3, 0.8, 0.85], "The colour half way."))
    .param(ParamSpec::colour("high", [1.0, 0.95, 0.7], "The colour at `to`."))
}

pub const INPUT_HELP: &str = "Takes the place of its own colour.";

fn run(context: &Context) -> Result<Ramp, Diagnostic> {
    let attribute = context.choice(ATTRIBUTE);
    let range = Some(["from", "to"].map(|name| context.f32(name))).filter(|[from, to]| from != to);
    Ok(Ramp {
        node: context.name().to_owned(),
        attribute,
        range,
        stops: ["low", "middle", "high"].map(|name| context.vec3(name)),
    })
}

impl Ramp {
    /// A colour for each of the bodies with these indices.
    pub fn of_bodies(&self, bodies: &[BodyFrame], indices: &[usize]) -> Result<Vec<Vec3>, Diagnostic> {
        let value = |&index: &usize| match self.attribute {
            Attribute::Speed => Some(bodies[index].velocity.length()),
            Attribute::Height => Some(bodies[index].centre.y),
            Attribute::Force => Some(bodies[index].force.length()),
            Attribute::Number => Some(index as f32),
            Attribute::Pressure => None,
        };
        self.colours(indices.iter().map(value).collect(), "a body")
    }

    /// A colour for each of some positions in a liquid. One that has no velocity is at rest.
    pub fn of_liquid(
        &self,
        liquid: &LiquidFrame,
        positions: &[Vec3],
        velocities: Option<&[Vec3]>,
    ) -> Result<Vec<Vec3>, Diagnostic> {
        let velocities = velocities.unwrap_or_default();
        let value = |index: usize| match self.attribute {
            Attribute::Speed => Some(velocities.get(index).map_or(0.0, |velocity| velocity.length())),
            Attribute::Height => Some(positions[index].y),
            Attribute::Pressure => Some(liquid.pressure(positions[index]).unwrap_or(0.0)),
            Attribute::Force | Attribute::Number => None,
        };
        self.colours((0..positions.len()).map(value).collect(), "a liquid")
    }

    /// `values` is `None` if their `owner` lacks the attribute.
    fn colours(&self, values: Option<Vec<f32>>, owner: &str) -> Result<Vec<Vec3>, Diagnostic> {
        let Some(values) = values else {
            let error = Diagnostic::error(format!("{owner} has no such attribute"));
            return Err(error.on_field("attribute").on_node(&self.node));
        };
        let [from, to] = self.range.unwrap_or_else(|| {
            [values.iter().copied().fold(f32::MAX, f32::min), values.iter().copied().fold(f32::MIN, f32::max)]
        });
        let [low, middle, high] = self.stops;
        let colour = |value: &f32| {
            let along = if from == to { 0.0 } else { (2.0 * (value - from) / (to - from)).clamp(0.0, 2.0) };
            low.lerp(middle, along.min(1.0)).lerp(high, (along - 1.0).max(0.0))
        };
        Ok(values.iter().map(colour).collect())
    }
}
