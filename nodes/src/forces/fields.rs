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
use crate::{SinglePrecision, ports, vec3, warn_unused};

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
    centre: Option<Signal>,
    vector: Option<Signal>,
    radius: Option<Signal>,
    mask: Option<Track>,
    pub parent: Option<Arc<RigidBody>>,
}

impl Field {
    pub fn state(&self, frame: f64) -> Result<ForceState, Diagnostic> {
        let mut state = ForceState::default();
        let vector_of = |signal: &Option<Signal>| {
            signal.as_ref().map_or(Ok([0.0; 3]), |signal| signal.vector(frame)).map(vec3)
        };
        state.centre = vector_of(&self.centre)?;
        state.vector = vector_of(&self.vector)?;
        state.radius = self.radius.as_ref().map_or(Ok(1.0), |radius| radius.number(frame))? as f32;
        state.strength = self.strength.number(frame)? as f32;
        state.mask_pose = self.mask.as_ref().map_or(Ok(state.mask_pose), |mask| mask.pose(frame))?;
        Ok(state)
    }
}

/// The parameters that give a force's centre, vector and radius, as far as it has them.
#[derive(Default)]
struct StateParams {
    centre: Option<&'static str>,
    vector: Option<&'static str>,
    radius: Option<&'static str>,
}

pub fn wind_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let names = StateParams { centre: None, vector: Some("velocity"), radius: None };
        make(context, Effect::Wind, names)
    };
    let help = "Moving air. It drags spray hard, a liquid's surface gently, bodies by their area as far as \
        they are dry, and smoke wherever that is.";
    let params = [
        ParamSpec::vector("velocity", [5.0, 0.0, 0.0], "m/s", "Of the air."),
        ParamSpec::number("strength", 1.0, "", "1 is real air.").at_least(0.0),
    ];
    field("wind", "Wind", run, help, params)
}

pub fn vortex_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let names = StateParams { centre: Some("centre"), vector: Some("axis"), radius: Some("radius") };
        make(context, Effect::Vortex, names)
    };
    let params = [
        ParamSpec::vector("centre", [0.0; 3], "m", "A point on its axis.").gizmo(Gizmo::Position),
        ParamSpec::vector("axis", [0.0, 1.0, 0.0], "", "It turns anticlockwise, seen from the tip.")
            .gizmo(Gizmo::Direction),
        radius("How far from the axis it is strongest."),
        ParamSpec::number("strength", 2.0, "m/s²", "At its strongest."),
    ];
    field("vortex", "Vortex", run, "Stirs things round an axis.", params)
}

pub fn turbulence_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let effect =
            Effect::Turbulence { period: context.f32("period"), seed: context.number("seed") as u32 };
        let names = StateParams { centre: None, vector: None, radius: Some("size") };
        make(context, effect, names)
    };
    let params = [
        ParamSpec::number("size", 0.25, "m", "Of its largest eddies.").range(1e-6, 1e6),
        ParamSpec::number("strength", 2.0, "m/s²", "About how hard they push."),
    ];
    field("turbulence", "Turbulence", run, "Pushes in eddies of several sizes.", params)
        .param(ParamSpec::number("period", 2.0, "s", "How long the eddies take to change.").at_least(1e-6))
        .param(ParamSpec::integer("seed", 0, "Another number gives other eddies.").range(0.0, 1e9).advanced())
}

pub fn drag_descriptor() -> Descriptor {
    let run = |context: &Context| make(context, Effect::Drag, StateParams::default());
    let params = [ParamSpec::number("strength", 1.0, "1/s", "How fast speeds die down.").at_least(0.0)];
    field(
        "drag",
        "Drag",
        run,
        "Slows things. With a soft mask at the end of a tank, it is a beach that swallows waves.",
        params,
    )
}

pub fn attractor_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let names = StateParams { centre: Some("centre"), vector: None, radius: Some("radius") };
        make(context, Effect::Attractor, names)
    };
    let params = [
        ParamSpec::vector("centre", [0.0; 3], "m", "What it pulls toward.").gizmo(Gizmo::Position),
        radius("How far from the centre it is strongest."),
        ParamSpec::number("strength", 2.0, "m/s²", "At its strongest. Below 0 it repels."),
    ];
    field("attractor", "Attractor", run, "Pulls things toward a point.", params)
}

pub fn stroke_descriptor() -> Descriptor {
    let run = |context: &Context| {
        if !context.signal("position").is_animated() && context.optional(PARENT).is_none() {
            context.warn(Diagnostic::warning("it does nothing until this is animated").on_field("position"));
        }
        let names = StateParams { centre: Some("position"), vector: None, radius: Some("radius") };
        make(context, Effect::Paddle, names)
    };
    let params = [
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
        params,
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

fn make(context: &Context, effect: Effect, names: StateParams) -> Result<Force, Diagnostic> {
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
    let parent = parent::wired(context)?;
    if effect == Effect::Drag && parent.is_some() && mask.is_none() {
        context.warn(Diagnostic::warning("it has no `mask` to be carried").on_field(PARENT.name));
    }
    let mask = mask.map(|mask| Track::of_shape(context, mask, parent.as_deref())).transpose()?;
    let signal = |name: Option<&str>| name.map(|name| context.signal(name));
    let mut field = Field {
        force,
        strength: context.signal("strength"),
        centre: signal(names.centre),
        vector: signal(names.vector),
        radius: signal(names.radius),
        mask,
        parent,
    };
    field.force.start = field.state(context.frame.into())?;
    Ok(Force { node: context.name().to_owned(), kind: Kind::Field(Box::new(field)) })
}
