use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_sim::geometry::Bounds;
use glam::Vec3;

use super::CATEGORY;
use crate::bodies::RigidBody;
use crate::parent::{self, PARENT};
use crate::{SinglePrecision, ports, warn_unused};

pub const SIDES: [&str; 6] = ["-x", "+x", "-y", "+y", "-z", "+z"];

pub struct Tank {
    pub node: String,
    pub parent: Option<Arc<RigidBody>>,
    pub bounds: Bounds,
    pub flat: bool,
    pub open_sides: [[bool; 2]; 3],
    pub sea_level: f32,
    pub roughness: f32,
}

impl Tank {
    /// For a solver that has no wall drag.
    pub fn expect_smooth(&self, context: &Context) {
        if self.roughness > 0.0 {
            context.warn(super::unfelt_roughness().on_node(&self.node));
        }
    }
}

pub fn descriptor() -> Descriptor {
    let help = "The box that holds a liquid or smoke. Bodies meet its floor and walls, and can drop in \
        from above. For a liquid, empty space in it costs nothing.";
    let parent =
        "A body that carries it, from where it stands on the first frame. That body feels the fluid in it.";
    Descriptor::new("tank", "Tank", CATEGORY, Operation::once(run, "tank", ports::TANK), help)
        .input(PARENT, parent)
        .param(
            ParamSpec::vector("size", [1.0; 3], "m", "The size of its inside.")
                .range(1e-5, 1e5)
                .gizmo(Gizmo::Size),
        )
        .param(
            ParamSpec::vector("position", [0.0; 3], "m", "The middle of its floor.").gizmo(Gizmo::Position),
        )
        .param(ParamSpec::flag(
            "flat",
            false,
            "Simulates in 2D: one cell thick in Z, with bodies kept to the XY plane.",
        ))
        .param(ParamSpec::text(
            "open",
            "",
            "The sides that let fluid and bodies out: any of `-x`, `+x`, `-y`, `+y`, `-z` and `+z`, or \
             `sides`.",
        ))
        .param(
            ParamSpec::number(
                "sea_depth",
                0.0,
                "m",
                "Open sides keep the liquid in up to this height above the floor.",
            )
            .at_least(0.0),
        )
        .param(super::roughness_param())
}

fn run(context: &Context) -> Result<Tank, Diagnostic> {
    let size = context.vec3("size");
    let position = context.vec3("position");
    let low = position - size * Vec3::new(0.5, 0.0, 0.5);
    let flat = context.flag("flat");
    let mut open_sides = [[false; 2]; 3];
    for word in context.text("open").split([',', ' ']).filter(|word| !word.is_empty()) {
        match SIDES.iter().position(|side| *side == word) {
            Some(4..) if flat => {
                return Err(Diagnostic::error("a flat tank has no sides in Z").on_field("open"));
            }
            Some(side) => open_sides[side / 2][side % 2] = true,
            None if word == "sides" => {
                open_sides[0] = [true; 2];
                open_sides[2] = [!flat; 2];
            }
            None => {
                let message = format!("{word:?} is not a side. They are {}, or `sides`", SIDES.join(", "));
                return Err(Diagnostic::error(message).on_field("open"));
            }
        }
    }
    if open_sides == [[false; 2]; 3] {
        warn_unused(context, &["sea_depth"], "while no side is open");
    }
    let sea_level =
        if context.is_set("sea_depth") { low.y + context.f32("sea_depth") } else { f32::NEG_INFINITY };
    let parent = parent::wired_from_start(context, "a tank must be there on the first frame")?;
    if parent.is_some() {
        warn_unused(
            context,
            &["roughness"],
            "on a carried tank, whose walls have the `roughness` of its parent",
        );
    }
    Ok(Tank {
        node: context.name().to_owned(),
        roughness: if parent.is_some() { 0.0 } else { context.f32("roughness") },
        parent,
        bounds: Bounds::new(low, low + size),
        flat,
        open_sides,
        sea_level,
    })
}
