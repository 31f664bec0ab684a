use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flotsam_graph::{
    Context, Descriptor, Diagnostic, Lane, ManyInput, Operation, OptionalInput, ParamSpec, Placement,
    Simulation,
};
use flotsam_sim::liquid::EmitterKind;
use flotsam_sim::rigid::Settings;
use flotsam_sim::{Coupling, Scene};

use super::coupling::Link;
use super::memory::fluid_budget;
use super::preparation::use_cache;
use super::stepper::Described;
use super::{CATEGORY, Medium, Setup, gravity};
use crate::bodies::{Bodies, Id, RigidBody};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::joints::Joints;
use crate::liquid::fluid::Fluid;
use crate::liquid::{particle_trouble, trouble};
use crate::waves::Open;
use crate::{inputs, ports};

const JOINTS: ManyInput<Joints> = ports::JOINT.many("joints");
const FLUIDS: ManyInput<Medium> = ports::FLUID.many("fluids");
const FORCES: ManyInput<Force> = ports::FORCE.many("forces");
const COUPLINGS: ManyInput<Link> = ports::COUPLING.many("couplings");
const WORLD: OptionalInput<Settings> = ports::WORLD.optional("world");

/// What the simulation keeps of each body or joint to describe it, and to find it by name.
const BYTES_PER_PART: u64 = 500;

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "simulate",
        "Simulate",
        CATEGORY,
        Operation::simulate(run, "frames", ports::FRAMES),
        "Steps bodies and a fluid together. Its frames are cached.",
    )
    .input(inputs::BODIES, "They collide with each other and with the fluid's tank.")
    .input(JOINTS, "Their bodies take part even if they are not wired to `bodies`.")
    .input(FLUIDS, "At most one.")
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

fn run(context: &Context) -> Result<Arc<dyn Simulation>, Diagnostic> {
    let links = context.inputs(COUPLINGS);
    let mut bodies = Bodies::wired(context, inputs::BODIES);
    let mut joints = Joints::wired(context, JOINTS);
    let mut fluids = context.inputs(FLUIDS);
    bodies.extend(links.iter().flat_map(|link| link.bodies.iter().cloned()));
    bodies.extend(joints.iter().flat_map(|tie| tie.first.iter().chain([&tie.second]).cloned()));
    fluids.extend(links.iter().map(|link| link.fluid.clone()));
    let changers = fluids.iter().filter_map(|own| own.liquid()).flat_map(|fluid| &fluid.changes);
    let meltable: Vec<_> =
        changers.flat_map(|own| own.bodies.0.iter().map(|body| (body.clone(), own.bodies.1))).collect();
    bodies.extend(meltable.iter().map(|(body, _)| body.clone()));
    let meltable: HashMap<&Id, f32> =
        meltable.iter().map(|(body, temperature)| (&body.id, *temperature)).collect();
    let mut seen = HashSet::new();
    bodies.retain(|body| seen.insert(body.id.clone()));
    joints.retain(|tie| seen.insert(tie.id.clone()));
    fluids.retain(|fluid| seen.insert((fluid.node().into(), 0)));
    let ids = bodies
        .iter()
        .map(|body| body.id.clone())
        .zip(0..)
        .chain(joints.iter().map(|tie| tie.id.clone()).zip(0..));
    let places: HashMap<Id, usize> = ids.collect();
    if let [first, second, ..] = fluids.as_slice() {
        let message = format!(
            "`{}` and `{}` cannot share a simulation: fluids do not meet each other, and a body feels only \
             one. Give each a simulate node",
            first.node(),
            second.node()
        );
        return Err(Diagnostic::error(message).on_field("fluids"));
    }

    let mut scene = Scene::default();
    let medium = fluids.pop();
    let forces = context.inputs(FORCES);
    let open = medium.as_ref().and_then(|own| own.open().cloned());
    let (fluid, gas) = medium.map_or((None, None), |own| (own.liquid().cloned(), own.gas().cloned()));
    scene.smoke = gas.as_ref().map(|gas| gas.smoke.clone());
    scene.forces = forces.iter().filter_map(|force| Some(force.field()?.force.clone())).collect();
    scene.liquid = fluid.as_ref().map(|fluid| fluid.liquid.clone());
    scene.rigid = context.optional(WORLD).map(|settings| Settings::clone(&settings)).unwrap_or_default();
    let couplings = couplings(&links)?;
    for described in &bodies {
        let mut body = described.body.clone();
        body.coupling_method = fluid.as_ref().map_or(body.coupling_method, |fluid| fluid.method);
        couplings.get(&described.id).inspect(|link| link.terms.apply(&mut body));
        body.melts_from = meltable.get(&described.id).copied();
        if body.deforms && open.is_some() && body.coupling != Coupling::Off {
            let message =
                "open water does not feel a body that deforms. Turn its coupling off, or use a liquid solver";
            return Err(Diagnostic::error(message).on_node(&described.id.0));
        }
        scene.bodies.push(body);
    }
    for tie in &joints {
        if let Some(own) = tie.first.iter().chain([&tie.second]).find(|own| own.body.deforms) {
            let message = format!("a joint cannot follow `{}`, which deforms", own.id.0);
            return Err(Diagnostic::error(message).on_node(&tie.id.0));
        }
        let mut joint = tie.joint.clone();
        joint.first = tie.first.as_ref().map(|first| places[&first.id]);
        joint.second = places[&tie.second.id];
        scene.joints.push(joint);
    }
    if forces.is_empty() && !(bodies.is_empty() && fluid.is_none()) {
        context.warn(Diagnostic::warning("no gravity is wired to `forces`, so nothing falls"));
    }
    let has_gravity = forces.iter().any(|force| force.gravity().is_some());
    let parts = bodies.len() + joints.len();
    context.reserve(BYTES_PER_PART * parts as u64, &format!("its {parts} bodies and joints"))?;
    scene.open_water = open.as_ref().map(|open| open.water.clone());
    let footprint = scene.footprint(has_gravity);
    scene.memory_budget = fluid_budget(context, &scene, footprint);
    let body_shapes = bodies.iter().map(|described| (&*described.id.0, &described.body.shape));
    use_cache(context, body_shapes.chain(scene.shapes().map(|shape| (context.name(), shape))));
    let placement = match (&fluid, &gas) {
        (Some(fluid), _) => foresee(context, fluid, &scene, &bodies)?,
        (_, Some(gas)) => gas.foresee(context, (&scene, has_gravity), &bodies)?,
        _ => open.as_ref().map_or_else(Placement::without_kernel, |open| open.placement.clone()),
    };
    let flood = |open: Arc<Open>| {
        open.flood(context, &mut scene, gravity(&forces, context.frame.into())?, &forces)
            .map(|sea| (open, sea))
    };
    let open = open.map(flood).transpose()?;
    let node = context.name().to_owned();
    let pre_roll = (context.number("pre_roll"), context.frame.into());
    let colliders = Default::default();
    let setup = Setup {
        node,
        scene,
        bodies,
        joints,
        fluid,
        gas,
        open,
        lids: Default::default(),
        placement,
        forces,
        pre_roll,
        places,
        colliders,
        footprint,
    };
    Ok(Arc::new(Described::new(setup, context.resources)))
}

/// Warns of what will go wrong between the liquid and the bodies, and says where the liquid can run with them.
fn foresee(
    context: &Context,
    fluid: &Fluid,
    scene: &Scene,
    bodies: &[Arc<RigidBody>],
) -> Result<Placement, Diagnostic> {
    let liquid = &fluid.liquid;
    let warn = |node: &str, message: String| context.warn(Diagnostic::warning(message).on_node(node));
    for (body, described) in scene.bodies.iter().zip(bodies) {
        let troubles = match liquid.particles {
            Some(_) => [
                trouble::of_start(body, liquid),
                particle_trouble::of_size(body, liquid),
                particle_trouble::of_method(body, liquid),
            ],
            None => [
                trouble::of_start(body, liquid).or_else(|| trouble::of_size(body, liquid)),
                trouble::of_method(body, liquid),
                None,
            ],
        };
        let troubles = troubles.into_iter().flatten();
        let troubles =
            troubles.chain(trouble::of_wave_maker(body, liquid).filter(|_| described.placed.strokes()));
        troubles.for_each(|trouble| warn(&described.id.0, trouble));
    }
    let emitters = liquid.fills.iter().zip(&fluid.fills).chain(liquid.inflows.iter().zip(&fluid.inflows));
    for (emitter, source) in emitters.filter(|(emitter, _)| emitter.kind != EmitterKind::Drain) {
        if let Some(body) =
            trouble::burier(emitter, &scene.bodies, context.cancel).map_err(|error| diagnose(&error))?
        {
            let body = &bodies[body].id.0;
            warn(
                &source.node,
                format!(
                    "it starts inside `{body}`, where it gives no liquid. Move it out, or turn that body's \
                     coupling off"
                ),
            );
        }
    }
    let Some((body, why)) = scene.needs_cpu().filter(|_| fluid.placement.lane == Lane::Gpu) else {
        return Ok(fluid.placement.clone());
    };
    let reason = format!("no GPU kernel couples `{}`: {why}", bodies[body].id.0);
    if !fluid.placement.may_fall_back {
        warn(&fluid.node, format!("it runs on the CPU, since {reason}"));
    }
    Ok(Placement::cpu(reason))
}

/// The link of each body that has one.
fn couplings(links: &[Arc<Link>]) -> Result<HashMap<&Id, &Link>, Diagnostic> {
    let mut couplings = HashMap::new();
    for (link, body) in links.iter().flat_map(|link| link.bodies.iter().map(move |body| (&**link, body))) {
        if let Some(other) = couplings.insert(&body.id, link).filter(|other| other.terms != link.terms) {
            let message =
                format!("`{}` and `{}` couple `{}` in different ways", other.node, link.node, body.id.0);
            return Err(Diagnostic::error(message).on_field("couplings"));
        }
    }
    Ok(couplings)
}
