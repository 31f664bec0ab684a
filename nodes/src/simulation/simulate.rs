use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flotsam_graph::{
    Context, Descriptor, Diagnostic, Lane, ManyInput, Operation, OptionalInput, ParamSpec, Placement,
    Simulation,
};
use flotsam_sim::emit::EmitterKind;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::rigid::Motion;
use flotsam_sim::rigid::Settings;
use flotsam_sim::solver::CpuOnly;
use flotsam_sim::{Coupling, Link, LinkedBody, Scene, SolverId};

use super::coupling::Couplings;
use super::memory::fluid_budget;
use super::preparation::use_cache;
use super::setup::gravity;
use super::stepper::Described;
use super::{CATEGORY, FluidSetup, Matter, Medium, Setup, children, readers};
use crate::bodies::{Bodies, Id, RigidBody};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::joints::{Joints, RigidJoint};
use crate::waves::open_water;
use crate::{inputs, liquid, ports, smoke};

const JOINTS: ManyInput<Joints> = ports::JOINT.many("joints");
const FLUIDS: ManyInput<Medium> = ports::FLUID.many("fluids");
const FORCES: ManyInput<Force> = ports::FORCE.many("forces");
const COUPLINGS: ManyInput<Couplings> = ports::COUPLING.many("couplings");
const WORLD: OptionalInput<Settings> = ports::WORLD.optional("world");

/// What the simulation keeps of each body or joint to describe it, and to find it by name.
const BYTES_PER_PART: u64 = 500;

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "simulate",
        "Simulate",
        CATEGORY,
        Operation::simulate(run, "frames", ports::FRAMES),
        "Steps bodies and fluids together. Its frames are cached.",
    )
    .input(inputs::BODIES, "They collide with each other and with the fluids' tanks.")
    .input(JOINTS, "Their bodies take part even if they are not wired to `bodies`.")
    .input(FLUIDS, "A body may be in several at once, and a liquid is a moving wall to a gas.")
    .input(FORCES, "Without gravity, nothing falls.")
    .input(COUPLINGS, "For bodies that should not be coupled both ways, or by another method.")
    .input(WORLD, "How bodies are solved. Without one, by impulses.")
    .param(
        ParamSpec::number(
            "pre_roll",
            0.0,
            "s",
            "Simulated before the first frame, with all that is animated held as it is there.",
        )
        .range(0.0, 1e4),
    )
}

/// All that is wired into the node, directly or through another part, each once and in wire order.
struct Parts {
    bodies: Vec<Arc<RigidBody>>,
    joints: Vec<Arc<RigidJoint>>,
    media: Vec<Arc<Medium>>,
    couplings: Vec<Arc<Couplings>>,
    forces: Vec<Arc<Force>>,
    /// Of the bodies and of the joints.
    places: HashMap<Id, usize>,
}

impl Parts {
    fn wired(context: &Context) -> Self {
        let couplings = context.inputs(COUPLINGS);
        let mut bodies = Bodies::wired(context, inputs::BODIES);
        let mut joints = Joints::wired(context, JOINTS);
        let mut media = context.inputs(FLUIDS);
        media.extend(couplings.iter().filter_map(|coupling| coupling.fluid.clone()));
        bodies.extend(couplings.iter().flat_map(|coupling| coupling.bodies.iter().cloned()));
        bodies.extend(joints.iter().flat_map(|tie| tie.first.iter().chain([&tie.second]).cloned()));
        let changes = media.iter().flat_map(|medium| &medium.changes);
        bodies.extend(changes.flat_map(|change| change.bodies.iter().cloned()));
        let mut seen = HashSet::new();
        bodies.retain(|body| seen.insert(body.id.clone()));
        joints.retain(|tie| seen.insert(tie.id.clone()));
        media.retain(|medium| seen.insert((medium.node.as_str().into(), 0)));
        let body_places = bodies.iter().map(|body| body.id.clone()).zip(0..);
        let places = body_places.chain(joints.iter().map(|tie| tie.id.clone()).zip(0..)).collect();
        Self { bodies, joints, media, couplings, forces: context.inputs(FORCES), places }
    }

    fn scene(&self, context: &Context) -> Result<Scene, Diagnostic> {
        let mut scene = Scene {
            bodies: self.bodies.iter().map(|described| described.body.clone()).collect(),
            rigid: context.optional(WORLD).map(Arc::unwrap_or_clone).unwrap_or_default(),
            fluids: self.media.iter().map(|medium| medium.fluid.clone()).collect(),
            forces: self.forces.iter().filter_map(|force| Some(force.field()?.force.clone())).collect(),
            parents: children::parents(context, &self.media, &self.forces, &self.places)?,
            ..Scene::default()
        };
        if let Some(conflict) = scene.conflict() {
            let [first, second] = conflict.fluids.map(|id| &self.media[id.0].node);
            let message = format!("`{first}` and `{second}` cannot share a simulation: {}", conflict.reason);
            return Err(Diagnostic::error(message).on_field("fluids"));
        }
        self.link(context, &mut scene)?;
        children::carry_tanks(context, &mut scene, &self.media)?;
        for tie in &self.joints {
            if let Some(deforming) = tie.first.iter().chain([&tie.second]).find(|end| end.body.deforms) {
                let message = format!("a joint cannot follow `{}`, which deforms", deforming.id.0);
                return Err(Diagnostic::error(message).on_node(&tie.id.0));
            }
            let mut joint = tie.joint.clone();
            joint.first = tie.first.as_ref().map(|first| self.places[&first.id]);
            joint.second = self.places[&tie.second.id];
            scene.joints.push(joint);
        }
        Ok(scene)
    }

    /// The place of the fluid that a coupling node is for.
    fn fluid_of(&self, context: &Context, coupling: &Couplings) -> Result<usize, Diagnostic> {
        if let Some(wired) = &coupling.fluid {
            return Ok(self
                .media
                .iter()
                .position(|medium| medium.node == wired.node)
                .expect("it has joined"));
        }
        let error = match self.media.len() {
            1 => return Ok(0),
            0 => Diagnostic::error(format!("`{}` simulates no fluid. Wire one here", context.name()))
                .on_field("fluid"),
            _ => readers::several(context.name(), self.media.iter().map(|medium| &*medium.node)),
        };
        Err(error.on_node(&coupling.node))
    }

    /// Gives each pair of a fluid and a body its link.
    fn link(&self, context: &Context, scene: &mut Scene) -> Result<(), Diagnostic> {
        let mut chosen: HashMap<(usize, usize), &Couplings> = HashMap::new();
        for coupling in &self.couplings {
            let fluid = self.fluid_of(context, coupling)?;
            coupling.warn_of_unused(context, &self.media[fluid]);
            for body in &coupling.bodies {
                let earlier = chosen.insert((fluid, self.places[&body.id]), coupling);
                if let Some(other) = earlier.filter(|other| other.link != coupling.link) {
                    let message = format!(
                        "`{}` and `{}` couple `{}` in different ways",
                        other.node, coupling.node, body.id.0
                    );
                    return Err(Diagnostic::error(message).on_field("couplings"));
                }
            }
        }
        for (fluid, medium) in self.media.iter().enumerate() {
            let usual = Link { method: medium.method, ..Link::default() };
            for (index, described) in self.bodies.iter().enumerate() {
                let link = chosen.get(&(fluid, index)).map_or(usual, |coupling| coupling.link_to(medium));
                let is_on_open_water =
                    medium.matter() == Some(Matter::OpenWater) && link.direction != Coupling::Off;
                if described.body.deforms && is_on_open_water {
                    let message = "open water does not feel a body that deforms. Turn its coupling off, \
                        or use a liquid solver";
                    return Err(Diagnostic::error(message).on_node(&described.id.0));
                }
                if link != Link::default() {
                    *scene.link_mut(SolverId(fluid), index) = link;
                }
            }
            for change in &medium.changes {
                for body in &change.bodies {
                    scene.link_mut(SolverId(fluid), self.places[&body.id]).melts_from =
                        Some(change.body_temperature);
                }
            }
        }
        Ok(())
    }

    /// Warns of what will go wrong between one fluid and the rest of the scene, and says where it runs.
    fn set_up_fluid(
        &self,
        context: &Context,
        scene: &mut Scene,
        id: SolverId,
    ) -> Result<FluidSetup, Diagnostic> {
        let medium = &self.media[id.0];
        let linked = scene.linked_bodies(id);
        let mut sea = None;
        match medium.matter() {
            Some(Matter::Liquid) => {
                liquid::validation::warn_of_bodies(context, medium, &linked, &self.bodies, |body| {
                    scene.meets_tank(id, body)
                })
            }
            Some(Matter::Smoke) => {
                smoke::validation::warn_of_scene(context, medium, &linked, &self.bodies, self.has_gravity())
            }
            Some(Matter::OpenWater) => {
                let gravity = gravity(&self.forces, context.frame.into())?;
                let made = open_water::under_gravity(context, medium, gravity, &self.forces)?;
                scene.fluids[id.0] = Arc::new(made.water().clone());
                sea = Some(Arc::new(made));
            }
            None => {}
        }
        self.warn_of_enclosed_emitters(context, medium, &linked)?;
        children::warn_of_missing_parents(context, medium, &self.bodies);
        let placement = self.place(context, medium, &linked);
        let has_thin_walls =
            medium.downcast::<Liquid>().is_some_and(|liquid| liquid.meets_thin_walls(&linked));
        Ok(FluidSetup { id, medium: medium.clone(), placement, has_thin_walls, sea })
    }

    fn warn_of_enclosed_emitters(
        &self,
        context: &Context,
        medium: &Medium,
        linked: &[LinkedBody],
    ) -> Result<(), Diagnostic> {
        let effect = match medium.matter() {
            Some(Matter::Smoke) => "its smoke cannot get out. Move it",
            _ => "it gives no liquid. Move it out",
        };
        for (emitter, source) in medium.emitters().filter(|(emitter, _)| emitter.kind != EmitterKind::Drain) {
            let enclosing = liquid::validation::enclosing_body(emitter, linked, context.cancel);
            if let Some(body) = enclosing.map_err(|error| diagnose(&error))? {
                let body = &self.bodies[body].id.0;
                let message =
                    format!("it starts inside `{body}`, where {effect}, or turn that body's coupling off");
                context.warn(Diagnostic::warning(message).on_node(&source.node));
            }
        }
        Ok(())
    }

    /// The solver node's own placement, unless one of the bodies needs the CPU.
    fn place(&self, context: &Context, medium: &Medium, linked: &[LinkedBody]) -> Placement {
        let cpu_only = medium.fluid.needs_cpu(linked).filter(|_| medium.placement.lane == Lane::Gpu);
        let Some(CpuOnly { body, reason }) = cpu_only else { return medium.placement.clone() };
        let with_body = |body: usize| format!("no GPU kernel couples `{}`: {reason}", self.bodies[body].id.0);
        let reason = body.map_or(reason.into(), with_body);
        if !medium.placement.may_fall_back {
            context.warn(
                Diagnostic::warning(format!("it runs on the CPU, since {reason}")).on_node(&medium.node),
            );
        }
        Placement::cpu(reason)
    }

    /// Only FLIP particles feel it.
    fn warn_of_roughness(&self, context: &Context) {
        let mut liquids = self.media.iter().filter_map(|medium| medium.fluid.downcast::<Liquid>());
        if liquids.all(Liquid::is_level_set) {
            for rough in
                self.bodies.iter().filter(|described| described.body.roughness > 0.0 && described.id.1 == 0)
            {
                context.warn(liquid::unfelt_roughness().on_node(&rough.id.0));
            }
        }
    }

    fn has_gravity(&self) -> bool {
        self.forces.iter().any(|force| force.gravity().is_some())
    }
}

fn run(context: &Context) -> Result<Arc<dyn Simulation>, Diagnostic> {
    let parts = Parts::wired(context);
    let mut scene = parts.scene(context)?;
    parts.warn_of_roughness(context);
    let has_liquid = parts.media.iter().any(|medium| medium.matter() == Some(Matter::Liquid));
    let can_fall = parts.bodies.iter().any(|described| described.body.motion == Motion::Dynamic);
    if parts.forces.is_empty() && (has_liquid || can_fall) {
        context.warn(Diagnostic::warning("no gravity is wired to `forces`, so nothing falls"));
    }
    let count = parts.bodies.len() + parts.joints.len();
    context.reserve(BYTES_PER_PART * count as u64, &format!("its {count} bodies and joints"))?;
    let footprint = scene.footprint(parts.has_gravity());
    scene.memory_budget = fluid_budget(context, &scene, footprint);
    let body_shapes = parts.bodies.iter().map(|described| (&*described.id.0, &described.body.shape));
    use_cache(context, body_shapes.chain(scene.shapes().map(|shape| (context.name(), shape))));
    let set_up = |index: usize| parts.set_up_fluid(context, &mut scene, SolverId(index));
    let fluids = (0..parts.media.len()).map(set_up).collect::<Result<_, _>>()?;
    let mut setup = Setup {
        node: context.name().to_owned(),
        scene,
        bodies: parts.bodies,
        joints: parts.joints,
        fluids,
        forces: parts.forces,
        pre_roll_seconds: context.number("pre_roll"),
        first_frame: context.frame.into(),
        places: parts.places,
        colliders: Default::default(),
        lids: Default::default(),
        footprint,
    };
    setup.launch_fills();
    Ok(Arc::new(Described::new(setup, context.resources)))
}
