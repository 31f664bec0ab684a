use std::f64::consts::TAU;
use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_sim::geometry::{Pose, Primitive, Shape};
use glam::{Quat, Vec3, vec3};

use super::CATEGORY;
use crate::bodies::{Bodies, RigidBody};
use crate::geometry::{Move, Placed};
use crate::{SinglePrecision, ports};

const GRAVITY: f64 = 9.81;

pub fn descriptor() -> Descriptor {
    let help = "A paddle that slides out of a wall to make regular waves under Earth's gravity. Wire it to \
        `simulate` as a body.";
    let length = |name, default, help| ParamSpec::number(name, default, "m", help).range(1e-5, 1e4);
    Descriptor::new("wave_maker", "Wave Maker", CATEGORY, Operation::once(run, "body", ports::BODY), help)
        .param(
            ParamSpec::vector(
                "position",
                [-0.5, 0.0, 0.0],
                "m",
                "The middle of the foot of the wall that it slides out of.",
            )
            .gizmo(Gizmo::Position),
        )
        .param(ParamSpec::number("heading", 0.0, "°", "Where the waves go: 0 is +X, and 90 is -Z."))
        .param(length("width", 1.0, "The paddle's width."))
        .param(length("depth", 0.3, "The depth of the still water."))
        .param(length("height", 0.05, "The waves' height, from trough to crest."))
        .param(
            ParamSpec::number(
                "period",
                1.0,
                "s",
                "The waves' period. They build up during the first period.",
            )
            .range(1e-3, 1e4),
        )
        .param(ParamSpec::number("start", 0.0, ParamSpec::FRAME, "When it starts. 0 is the first frame."))
}

fn run(context: &Context) -> Result<Bodies, Diagnostic> {
    let [depth, height, period] = ["depth", "height", "period"].map(|name| context.number(name));
    // With k the wave number, h the depth, H the height and S the piston's stroke:
    //   kh = k₀h / tanh((k₀h)^¾)^⅔, where k₀ = ω² / g     (Fenton and McKee 1990)
    //   S = H (1 + 2kh / sinh 2kh) / (2 tanh kh)          (Biésel 1951)
    let deep_water_kh = (TAU / period).powi(2) * depth / GRAVITY;
    let kh = deep_water_kh / deep_water_kh.powf(0.75).tanh().powf(2.0 / 3.0);
    let stroke = (height * (1.0 + 2.0 * kh / (2.0 * kh).sinh()) / (2.0 * kh.tanh())) as f32;
    // Waves break above H = 0.88 tanh(kh) / k (Miche 1944).
    let breaking_height = 0.88 * depth / kh * kh.tanh();
    if height > breaking_height {
        context.warn(
            Diagnostic::warning(format!("waves of this period break at {breaking_height:.3} m"))
                .on_field("height"),
        );
    }
    let size = vec3(stroke + 0.1 * depth as f32, (1.1 * depth + 2.0 * height) as f32, context.f32("width"));
    let start = if context.is_set("start") { context.number("start") } else { context.timeline.start.into() };
    let moves = vec![
        Move::Stroke { reach: Vec3::X * stroke, start, frames: period / context.timeline.frame_seconds() },
        Move::Fixed(Pose {
            position: context.vec3("position"),
            rotation: Quat::from_rotation_y(context.f32("heading").to_radians()),
        }),
    ];
    let offset = vec3(-0.5 * size.x, 0.5 * size.y - 0.05 * depth as f32, 0.0);
    let placed = Placed::new(Shape::primitive(Primitive::Box { size }), offset, moves);
    Ok(Bodies(vec![Arc::new(RigidBody::keyframed(context, placed)?)]))
}
