//! The solvers that need no grid.

use std::sync::Arc;

use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, ManyInput, NodeFn, Operation, OptionalInput, ParamSpec,
    Placement,
};
use flotsam_sim::CouplingMethod;
use flotsam_sim::geometry::Bounds;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::{Method, Process, Settings};

use super::CATEGORY;
use super::changes::Changer;
use super::fluid::{self, Fluid};
use super::tank::Tank;
use crate::simulation::Medium;
use crate::{Single, costs, inputs, ports, warn_unused};

const TANK: OptionalInput<Tank> = ports::TANK.optional("tank");
const CHANGES: ManyInput<Changer> = ports::CHANGE.many("changes");

const COUPLING: Choice<CouplingMethod> = Choice::new(
    "coupling",
    &[
        ("interlinked", CouplingMethod::Interlinked),
        ("monolithic", CouplingMethod::Monolithic),
        ("partitioned", CouplingMethod::Partitioned),
    ],
);

fn solver(id: &'static str, title: &'static str, run: NodeFn<Medium>, help: &'static str) -> Descriptor {
    let spacing = "Between particles. Half the spacing is eight times as many.";
    let damping = "Calms the particles' noise, as a thin viscosity that does not cling to walls.";
    let angle = "Where the surface meets a wall: 0 spreads, 180 beads up. It needs surface tension.";
    let diffusivity = "How fast heat spreads, for changes that go by temperature. Water's is 1.4e-7.";
    let substeps =
        "The most substeps in a frame. Faster liquid is slowed; a faster body or force stops the run.";
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "fluid", ports::FLUID), help)
        .input(TANK, "What holds it. Without one it goes anywhere.")
        .input(inputs::EMITTERS, "Where it comes from and drains to.")
        .input(inputs::FLUID_MATERIAL, fluid::MATERIAL_HELP)
        .input(CHANGES, "What freezes, melts and heats it. Where two disagree, the later wins.")
        .param(ParamSpec::number("spacing", 0.02, "m", spacing).range(1e-6, 1e4).resolution())
        .param(fluid::density_param())
        .param(
            ParamSpec::flag(
                "wide_kernel",
                false,
                "Gives particles four times the neighbours. It takes about three times as long, and lets \
                 weak forces move them: use it for ice or oil that must rise. A flat tank always has it.",
            )
            .advanced(),
        )
        .param(ParamSpec::number("damping", 0.05, "", damping).range(0.0, 1.0))
        .param(ParamSpec::number("contact_angle", 90.0, "°", angle).range(0.0, 180.0))
        .param(ParamSpec::number("diffusivity", 1.4e-7, "m²/s", diffusivity).at_least(0.0).advanced())
        .param(
            ParamSpec::number(
                "cfl",
                0.4,
                "spacings",
                "The farthest that liquid or a body moves in one substep.",
            )
            .range(0.01, 0.8)
            .advanced(),
        )
        .param(
            ParamSpec::number(
                "max_step",
                0.0,
                "s",
                "The longest substep. 0 leaves that to gravity, pressure and speed.",
            )
            .at_least(0.0)
            .advanced(),
        )
        .param(ParamSpec::integer("max_substeps", 2000, substeps).range(1.0, 1e6).advanced())
}

pub fn sph_descriptor() -> Descriptor {
    let help = "A liquid of particles with no grid (DFSPH). It suits splashes, thin vessels, open scenes \
        and liquids of several densities.";
    let coupling = "For bodies that have no Coupling node. `interlinked` solves liquid and contacts \
        together. `monolithic` adds friction, so that piles hold. `partitioned` exchanges forces once a \
        step, and needs bodies at least half as dense as the liquid.";
    solver("sph_solver", "SPH Solver", sph, help)
        .param(
            ParamSpec::number(
                "tolerance",
                1e-3,
                "",
                "The mean compression that the pressure solve may leave.",
            )
            .range(1e-6, 0.1)
            .advanced(),
        )
        .param(
            ParamSpec::integer("max_iterations", 100, "Of the pressure solve, in each substep.")
                .range(2.0, 1e4)
                .advanced(),
        )
        .param(ParamSpec::choice(COUPLING, coupling))
        .param(ParamSpec::device())
}

pub fn mph_descriptor() -> Descriptor {
    let help = "A liquid of particles that keeps its momenta and never gains energy (MPH). It suits thick \
        liquids and spinning drops. Bodies in it are filled with particles.";
    let modulus = "How hard it is to compress. 0 picks one that keeps the liquid within 0.3% of its volume.";
    let viscosity = "It resists any change of volume. It is never less than the step needs to be stable.";
    solver("mph_solver", "MPH Solver", mph, help)
        .param(
            ParamSpec::number("tolerance", 1e-3, "", "Less makes the solve more exact.")
                .range(1e-6, 0.1)
                .advanced(),
        )
        .param(ParamSpec::number("bulk_modulus", 0.0, "Pa", modulus).at_least(0.0).advanced())
        .param(ParamSpec::number("bulk_viscosity", 0.0, "Pa·s", viscosity).at_least(0.0).advanced())
}

fn sph(context: &Context) -> Result<Medium, Diagnostic> {
    let mut fluid = describe(context, Method::Sph, context.choice(COUPLING))?;
    let settings = settings_of(&mut fluid.liquid);
    settings.most_iterations = context.number("max_iterations") as u32;
    fluid.placement = match settings.changes.is_empty() {
        true => context.place(costs::particle_stepping(&fluid.liquid))?,
        false => Placement::cpu("no GPU kernel freezes, melts or heats"),
    };
    Ok(fluid.wired())
}

fn mph(context: &Context) -> Result<Medium, Diagnostic> {
    let [bulk_modulus, bulk_viscosity] =
        ["bulk_modulus", "bulk_viscosity"].map(|name| context.is_set(name).then(|| context.f32(name)));
    Ok(describe(context, Method::Mph { bulk_modulus, bulk_viscosity }, CouplingMethod::Monolithic)?.wired())
}

fn settings_of(liquid: &mut Liquid) -> &mut Settings {
    liquid.particles.as_mut().expect("it was made of particles")
}

fn describe(context: &Context, method: Method, coupling: CouplingMethod) -> Result<Fluid, Diagnostic> {
    let tank = context.optional(TANK);
    let spacing = context.f32("spacing");
    let bounds = tank.as_ref().map_or_else(|| around_emitters(context, spacing), |tank| Ok(tank.bounds))?;
    let mut liquid = Liquid::of_particles(bounds, spacing, method);
    tank.as_ref().inspect(|tank| tank.hold(&mut liquid));
    liquid.cfl = 0.5 * context.f32("cfl");
    liquid.max_substeps = context.number("max_substeps") as u32;
    liquid.tolerance = context.f32("tolerance");
    let changes = context.inputs(CHANGES);
    let settings = settings_of(&mut liquid);
    settings.has_tank = tank.is_some();
    settings.damping = context.f32("damping");
    settings.contact_angle = context.f32("contact_angle").to_radians();
    settings.diffusivity = context.f32("diffusivity");
    settings.is_wide = context.flag("wide_kernel");
    settings.longest_step = context.is_set("max_step").then(|| context.f32("max_step"));
    settings.changes = changes.iter().map(|changer| changer.change.clone()).collect();

    if liquid.is_flat() {
        warn_unused(context, &["wide_kernel"], "in a flat tank, which always has it");
    }
    let is_heat = |changer: &&Arc<Changer>| matches!(changer.change.process, Process::Heat { .. });
    if !changes.iter().any(|changer| !is_heat(&changer) && changer.change.start.temperature.is_some()) {
        warn_unused(context, &["diffusivity"], "while nothing freezes or melts by temperature");
        for heat in changes.iter().filter(is_heat) {
            let message = "this has no effect while nothing freezes or melts by temperature";
            context.warn(Diagnostic::warning(message).on_node(&heat.node));
        }
    }
    let fluid = Fluid { changes, ..fluid::describe(context, liquid, coupling, "spacing")? };
    if fluid.liquid.materials.iter().all(|own| own.surface_tension.unwrap_or(0.0) == 0.0) {
        warn_unused(context, &["contact_angle"], "without a material that has surface tension");
    }
    Ok(fluid)
}

/// With no tank, a box that holds the emitters as they start. Its low corner is on the lattice through the origin.
fn around_emitters(context: &Context, spacing: f32) -> Result<Bounds, Diagnostic> {
    let mut all = Bounds::EMPTY;
    for source in context.inputs(inputs::EMITTERS) {
        if source.level.is_some() {
            let message = "it fills a tank up to a level, and the solver has no tank. Wire one, or use Fill";
            return Err(Diagnostic::error(message).on_node(&source.node));
        }
        all = all.union(source.emitter.shape.bounds().moved(source.emitter.pose));
    }
    let all = if all.is_empty() { Bounds::around([glam::Vec3::ZERO]) } else { all }.grown(4.0 * spacing);
    Ok(Bounds::new((all.min / spacing).floor() * spacing, all.max))
}
