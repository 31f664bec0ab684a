//! Nodes that freeze, melt and heat a liquid of particles.

use std::sync::Arc;

use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, NodeFn, Operation, OptionalInput, ParamSpec, Signal,
};
use flotsam_sim::particles::{Change, ChangeState, Process};
use flotsam_sim::rigid::{Body, Motion};

use super::CATEGORY;
use crate::bodies::{Bodies, RigidBody};
use crate::geometry::Shapes;
use crate::parent::{self, PARENT, PARENT_HELP, Track};
use crate::{SinglePrecision, inputs, ports, warn_unused};

const REGION: OptionalInput<Shapes> = ports::SHAPE.optional("region");

const ABSOLUTE_ZERO: f64 = -273.15;

const BY_TEMPERATURE: Choice<bool> = Choice::new("by", &[("region", false), ("temperature", true)]);

pub struct Changer {
    pub node: String,
    pub change: Change,
    /// The bodies that it may melt.
    pub bodies: Vec<Arc<RigidBody>>,
    /// The temperature that those start at, in °C.
    pub body_temperature: f32,
    pub parent: Option<Arc<RigidBody>>,
    region: Option<Track>,
    start: Option<f64>,
    active: Signal,
    temperature: Option<Signal>,
}

impl Changer {
    pub fn steer(&self, frame: f64, state: &mut ChangeState) -> Result<(), Diagnostic> {
        state.pose = self.region.as_ref().map_or(Ok(state.pose), |region| region.pose(frame))?;
        state.is_active = self.start.is_none_or(|start| frame >= start) && self.active.flag(frame)?;
        let temperature = self.temperature.as_ref().map(|signal| signal.number(frame)).transpose()?;
        state.temperature = temperature.map(|celsius| celsius as f32);
        Ok(())
    }
}

fn change(
    id: &'static str,
    title: &'static str,
    run: NodeFn<Changer>,
    help: &'static str,
    region_help: &'static str,
) -> Descriptor {
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "change", ports::CHANGE), help)
        .input(REGION, region_help)
        .input(PARENT, PARENT_HELP)
        .param(ParamSpec::number("start", 0.0, ParamSpec::FRAME, "When it starts. 0 is the first frame."))
        .param(ParamSpec::flag("active", true, "Whether it acts.").animated())
}

fn temperature_param(default: f64, help: &'static str) -> ParamSpec {
    ParamSpec::number("temperature", default, "°C", help).at_least(ABSOLUTE_ZERO).animated()
}

fn by_param() -> ParamSpec {
    ParamSpec::choice(
        BY_TEMPERATURE,
        "Whether all in the region changes, or only what has passed `temperature`.",
    )
}

const ANYWHERE: &str = "Where it acts. It may be animated. Without one, everywhere.";

pub fn freeze_descriptor() -> Descriptor {
    let help =
        "Turns liquid into rigid floes, which keep its mass and motion. Wire it to an SPH or MPH solver.";
    let swelling = "The share that its volume grows by. Ice's is 0.09, so it floats.";
    change("freeze", "Freeze", freeze, help, ANYWHERE)
        .param(by_param())
        .param(temperature_param(0.0, "It freezes at or below this.").only_if("by", "temperature"))
        .param(ParamSpec::number("swelling", 0.09, "", swelling).range(0.0, 0.5))
}

pub fn melt_descriptor() -> Descriptor {
    let help = "Turns floes and bodies into liquid, which keeps their mass and motion. Wire it to an SPH \
        or MPH solver.";
    let bodies = "Dynamic bodies that melt too. Each becomes a floe when a melting first reaches it.";
    change("melt", "Melt", melt, help, ANYWHERE)
        .input(inputs::BODIES, bodies)
        .param(by_param())
        .param(temperature_param(1.0, "It melts at or above this.").only_if("by", "temperature"))
        .param(
            ParamSpec::number("body_temperature", -10.0, "°C", "Of `bodies`, at first.")
                .at_least(ABSOLUTE_ZERO),
        )
}

pub fn heat_descriptor() -> Descriptor {
    let help = "Warms or chills liquid and floes, for Freeze and Melt to go by.";
    let region = "Where it acts. It may be animated. Without one it is the air, and acts on the surface.";
    change("heat", "Heat", heat, help, region)
        .param(temperature_param(-10.0, "What it brings them toward."))
        .param(
            ParamSpec::number(
                "rate",
                2.0,
                "1/s",
                "How fast. At 1, about two thirds of the gap closes in a second.",
            )
            .at_least(0.0),
        )
}

fn changer(context: &Context, process: Process, has_temperature: bool) -> Result<Changer, Diagnostic> {
    let region = Shapes::optional(context, REGION)?;
    if let Some(region) = &region {
        region.require_volume()?;
    }
    let shape = region.as_ref().map(|region| (region.shape.clone(), flotsam_sim::geometry::Pose::IDENTITY));
    let parent = parent::wired(context)?;
    if parent.is_some() && region.is_none() {
        context.warn(Diagnostic::warning("it has no `region` to be carried").on_field(PARENT.name));
    }
    let region = region.map(|region| Track::of_shape(context, region, parent.as_deref())).transpose()?;
    let mut changer = Changer {
        node: context.name().to_owned(),
        change: Change::new(process, shape),
        bodies: Vec::new(),
        body_temperature: 0.0,
        parent,
        region,
        start: context.is_set("start").then(|| context.number("start")),
        active: context.signal("active"),
        temperature: has_temperature.then(|| context.signal("temperature")),
    };
    let mut start = changer.change.start;
    changer.steer(context.frame.into(), &mut start)?;
    changer.change.start = start;
    Ok(changer)
}

fn freeze(context: &Context) -> Result<Changer, Diagnostic> {
    let process = Process::Freeze { swelling: context.f32("swelling") };
    changer(context, process, context.choice(BY_TEMPERATURE))
}

fn melt(context: &Context) -> Result<Changer, Diagnostic> {
    let bodies = Bodies::wired(context, inputs::BODIES);
    if bodies.is_empty() {
        warn_unused(context, &["body_temperature"], "while no body is wired");
    }
    let can_melt = |body: &Body| body.motion == Motion::Dynamic && body.shape.thickness().is_none();
    if let Some(fixed) = bodies.iter().find(|described| !can_melt(&described.body)) {
        let message = format!("`{}` cannot melt: only dynamic, solid bodies do", fixed.id.0);
        return Err(Diagnostic::error(message).on_field("bodies"));
    }
    let changer = changer(context, Process::Melt, context.choice(BY_TEMPERATURE))?;
    Ok(Changer { bodies, body_temperature: context.f32("body_temperature"), ..changer })
}

fn heat(context: &Context) -> Result<Changer, Diagnostic> {
    changer(context, Process::Heat { rate: context.f32("rate") }, true)
}
