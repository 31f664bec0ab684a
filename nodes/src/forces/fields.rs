//! Wind, vortex, turbulence, drag, attractor and stroke.

use std::sync::Arc;

use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, Gizmo, NodeFn, Operation, OptionalInput, ParamSpec, Signal,
};
use flotsam_sim::{Effect, ForceState, Mask};

use super::{CATEGORY, Force, Kind};
use crate::bodies::RigidBody;
use crate::geometry::Shapes;
use crate::parent::{self, PARENT, Track};
use crate::{Single, ports, vec3, warn_unused};

const MASK: OptionalInput<Shapes> = ports::SHAPE.optional("mask");

#[derive(Clone, Copy, PartialEq)]
enum Target {
    All,
    Liquid,
    Bodies,
}

const ACTS_ON: Choice<Target> =
    Choice::new("acts_on", &[("all", Target::All), ("liquid", Target::Liquid), ("bodies", Target::Bodies)]);

pub struct Field {
    pub force: flotsam_sim::Force,
    strength: Signal,
    /// Its centre, its vector and its radius, as far as it has them.
    parts: [Option<Signal>; 3],
    mask: Option<Track>,
    pub parent: Option<Arc<RigidBody>>,
}

impl Field {
    pub fn state(&self, frame: f64) -> Result<ForceState, Diagnostic> {
        let [centre, vector, radius] = &self.parts;
        let mut state = ForceState::default();
        let vector_of =
            |signal: &Option<Signal>| signal.as_ref().map_or(Ok([0.0; 3]), |own| own.vector(frame)).map(vec3);
        state.centre = vector_of(centre)?;
        state.vector = vector_of(vector)?;
        state.radius = radius.as_ref().map_or(Ok(1.0), |radius| radius.number(frame))? as f32;
        state.strength = self.strength.number(frame)? as f32;
        state.mask_pose = self.mask.as_ref().map_or(Ok(state.mask_pose), |mask| mask.pose(frame))?;
        Ok(state)
    }
}

pub fn wind_descriptor() -> Descriptor {
    let run = |context: &Context| make(context, Effect::Wind, [None, Some("velocity"), None]);
    let help = "Moving air. It drags spray hard, a liquid's surface gently, bodies by their area as far as \
        they are dry, and smoke wherever that is.";
    let own = [
        ParamSpec::vector("velocity", [5.0, 0.0, 0.0], "m/s", "Of the air."),
        ParamSpec::number("strength", 1.0, "", "1 is real air.").at_least(0.0),
    ];
    field("wind", "Wind", run, help, own)
}

pub fn vortex_descriptor() -> Descriptor {
    let run =
        |context: &Context| make(context, Effect::Vortex, [Some("centre"), Some("axis"), Some("radius")]);
    let own = [
        ParamSpec::vector("centre", [0.0; 3], "m", "A point on its axis.").gizmo(Gizmo::Position),
        ParamSpec::vector("axis", [0.0, 1.0, 0.0], "", "It turns anticlockwise, seen from the tip.")
            .gizmo(Gizmo::Direction),
        radius("How far from the axis it is strongest."),
        ParamSpec::number("strength", 2.0, "m/s²", "At its strongest."),
    ];
    field("vortex", "Vortex", run, "Stirs things round an axis.", own)
}

pub fn turbulence_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let effect =
            Effect::Turbulence { period: context.f32("period"), seed: context.number("seed") as u32 };
        make(context, effect, [None, None, Some("size")])
    };
    let own = [
        ParamSpec::number("size", 0.25, "m", "Of its largest eddies.").range(1e-6, 1e6),
        ParamSpec::number("strength", 2.0, "m/s²", "About how hard they push."),
    ];
    field("turbulence", "Turbulence", run, "Pushes in eddies of several sizes.", own)
        .param(ParamSpec::number("period", 2.0, "s", "How long the eddies take to change.").at_least(1e-6))
        .param(ParamSpec::integer("seed", 0, "Another number gives other eddies.").range(0.0, 1e9).advanced())
}

pub fn drag_descriptor() -> Descriptor {
    let run = |context: &Context| make(context, Effect::Drag, [None; 3]);
    let own = [ParamSpec::number("strength", 1.0, "1/s", "How fast speeds die down.").at_least(0.0)];
    field(
        "drag",
        "Drag",
        run,
        "Slows things. With a soft mask at the end of a tank, it is a beach that swallows waves.",
        own,
    )
}

pub fn attractor_descriptor() -> Descriptor {
    let run = |context: &Context| make(context, Effect::Attractor, [Some("centre"), None, Some("radius")]);
    let own = [
        ParamSpec::vector("centre", [0.0; 3], "m", "What it pulls toward.").gizmo(Gizmo::Position),
        radius("How far from the centre it is strongest."),
        ParamSpec::number("strength", 2.0, "m/s²", "At its strongest. Below 0 it repels."),
    ];
    field("attractor", "Attractor", run, "Pulls things toward a point.", own)
}

pub fn stroke_descriptor() -> Descriptor {
    let run = |context: &Context| {
        if !context.signal("position").is_animated() && context.optional(PARENT).is_none() {
            context.warn(Diagnostic::warning("it does nothing until this is animated").on_field("position"));
        }
        make(context, Effect::Paddle, [Some("position"), None, Some("radius")])
    };
    let own = [
        ParamSpec::vector("position", [0.0; 3], "m", "Its path. It acts only while this changes.")
            .gizmo(Gizmo::Position),
        ParamSpec::number("radius", 0.05, "m", "About how far it reaches.")
            .range(1e-6, 1e6)
            .gizmo(Gizmo::Size),
        ParamSpec::number("strength", 60.0, "1/s", "How fast things take on its velocity.").at_least(0.0),
    ];
    field(
        "stroke",
        "Stroke",
        run,
        "Drags things along with it, like a spoon. Stirring in the viewport records one.",
        own,
    )
}

fn radius(help: &'static str) -> ParamSpec {
    ParamSpec::number("radius", 0.25, "m", help).range(1e-6, 1e6).gizmo(Gizmo::Size)
}

/// `animated` are its own parameters.
fn field<const N: usize>(
    id: &'static str,
    title: &'static str,
    run: NodeFn<Force>,
    help: &'static str,
    animated: [ParamSpec; N],
) -> Descriptor {
    let descriptor = Descriptor::new(id, title, CATEGORY, Operation::once(run, "force", ports::FORCE), help)
        .input(MASK, "Where it acts. It may be animated. Without one, that is everywhere.")
        .input(
            PARENT,
            "A body that carries it, from where it stands on the first frame. That body does not feel it.",
        );
    animated
        .into_iter()
        .fold(descriptor, |descriptor, spec| descriptor.param(spec.animated()))
        .param(ParamSpec::choice(ACTS_ON, "`liquid` is any fluid. A body feels what acts at its centre."))
        .param(
            ParamSpec::number("softness", 0.0, "m", "How far it fades across the mask's surface.")
                .at_least(0.0),
        )
        .param(ParamSpec::flag("invert", false, "Acts outside the mask instead."))
}

fn make(context: &Context, effect: Effect, parts: [Option<&str>; 3]) -> Result<Force, Diagnostic> {
    let mask = Shapes::optional(context, MASK)?;
    let mut force = flotsam_sim::Force::new(effect, ForceState::default());
    force.moves_fluids = context.choice(ACTS_ON) != Target::Bodies;
    force.moves_bodies = context.choice(ACTS_ON) != Target::Liquid;
    force.mask = mask
        .as_ref()
        .map(|mask| Mask::new(mask.shape.clone(), context.f32("softness"), context.flag("invert")));
    match &mask {
        Some(mask) => {
            mask.require_volume().map_err(|error| Diagnostic::error(error.message()).on_field("mask"))?
        }
        None => warn_unused(context, &["softness", "invert"], "without a mask"),
    }
    if effect == Effect::Vortex
        && context.vec3("axis") == glam::Vec3::ZERO
        && !context.signal("axis").is_animated()
    {
        return Err(Diagnostic::error("an axis needs a direction").on_field("axis"));
    }
    let parts = parts.map(|name| name.map(|name| context.signal(name)));
    let parent = parent::wired(context)?;
    if effect == Effect::Drag && parent.is_some() && mask.is_none() {
        context.warn(Diagnostic::warning("it has no `mask` to be carried").on_field(PARENT.name));
    }
    let mask = mask.map(|mask| Track::of_shape(context, mask, parent.as_deref())).transpose()?;
    let mut field = Field { force, strength: context.signal("strength"), parts, mask, parent };
    field.force.start = field.state(context.frame.into())?;
    Ok(Force { node: context.name().to_owned(), kind: Kind::Field(Box::new(field)) })
}
