//! The solvers that need no grid.

use std::sync::Arc;

use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, ManyInput, NodeFn, Operation, OptionalInput, ParamSpec,
    Placement, Value,
};
use flotsam_sim::CouplingMethod;
use flotsam_sim::Fluid;
use flotsam_sim::geometry::Bounds;
use flotsam_sim::particles::{Method, ParticleLiquid, Process};

use super::CATEGORY;
use super::changes::Changer;
use super::fluid::{self, Contents, LiquidOutline};
use super::tank::Tank;
use crate::simulation::Medium;
use crate::{SinglePrecision, costs, inputs, ports, warn_unused};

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
    let spacing = "The distance between particles. Half the spacing is eight times the particles.";
    let damping = "Calms the particles' noise. It does not slow a smooth flow.";
    let diffusivity = "How fast heat spreads, for changes that go by temperature. Water's is 1.4e-7.";
    let latent_heat =
        "The heat that freezing gives off and melting takes, for changes that go by temperature.";
    let heat_capacity =
        "The heat that warms it by a degree. `latent_heat` is worth about 80 degrees of water's.";
    let floe_friction =
        "Of frozen pieces, on the tank and on each other. On a body, its mean with the body's counts.";
    let substeps =
        "The most substeps in a frame. If the liquid, a body or a force needs more, the run stops.";
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "fluid", ports::FLUID), help)
        .input(TANK, "The tank that holds the liquid. Without one, the liquid can go anywhere.")
        .input(inputs::EMITTERS, "The liquid's emitters and drains.")
        .input(inputs::FLUID_MATERIAL, fluid::MATERIAL_HELP)
        .input(CHANGES, "Freeze, Melt and Heat nodes. Where two disagree, the later wins.")
        .param(ParamSpec::number("spacing", 0.02, "m", spacing).range(1e-6, 1e4).resolution())
        .param(fluid::density_param())
        .param(
            ParamSpec::flag(
                "wide_kernel",
                false,
                "Gives particles four times the neighbours. It takes about three times as long. \
                 A flat tank always has it.",
            )
            .advanced(),
        )
        .param(
            ParamSpec::number("damping", 0.1, "", damping)
                .formerly(Value::Number(0.05))
                .range(0.0, 1.0)
                .advanced(),
        )
        .param(fluid::contact_angle_param())
        .param(ParamSpec::number("diffusivity", 1.4e-7, "m²/s", diffusivity).at_least(0.0).advanced())
        .param(ParamSpec::number("latent_heat", 334e3, "J/kg", latent_heat).at_least(0.0).advanced())
        .param(ParamSpec::number("heat_capacity", 4186.0, "J/(kg·K)", heat_capacity).at_least(1.0).advanced())
        .param(ParamSpec::number("floe_friction", 0.1, "", floe_friction).at_least(0.0).advanced())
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
    let published = "Bodies touch by Gissler's artificial density, for comparing the methods. Their faces are \
        then bumpy.";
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
            ParamSpec::integer(
                "max_iterations",
                100,
                "The most iterations of the pressure solve in a substep.",
            )
            .range(2.0, 1e4)
            .advanced(),
        )
        .param(ParamSpec::choice(COUPLING, coupling))
        .param(
            ParamSpec::flag(
                "mph_weights",
                false,
                "Weighs neighbours as MPH does, for comparing the methods.",
            )
            .advanced(),
        )
        .param(ParamSpec::flag("as_published", false, published).advanced())
        .param(ParamSpec::device())
}

pub fn mph_descriptor() -> Descriptor {
    let help = "A slightly compressible liquid of particles (MPH). Where nothing holds it, it keeps its \
        momenta and never gains energy, so it suits thick, spinning drops.";
    let modulus = "How hard it is to compress. 0 picks one that keeps the liquid within 0.3% of its volume.";
    let viscosity = "It resists any change of volume. 0 picks one on which a load does not bounce. It is never \
        less than the step needs to be stable.";
    let published = "Uses Kondo's solve and Negishi's solids in a tank too, for comparing the methods. Deep \
        liquid then locks like sand.";
    solver("mph_solver", "MPH Solver", mph, help)
        .param(
            ParamSpec::number("tolerance", 1e-3, "", "A smaller tolerance makes the solve more exact.")
                .range(1e-6, 0.1)
                .advanced(),
        )
        .param(ParamSpec::number("bulk_modulus", 0.0, "Pa", modulus).at_least(0.0).advanced())
        .param(ParamSpec::number("bulk_viscosity", 0.0, "Pa·s", viscosity).at_least(0.0).advanced())
        .param(ParamSpec::flag("as_published", false, published).advanced())
}

fn sph(context: &Context) -> Result<Medium, Diagnostic> {
    let coupling = context.choice(COUPLING);
    let most_iterations = context.number("max_iterations") as u32;
    let empty = ParticleLiquid {
        most_iterations,
        has_mph_weights: context.flag("mph_weights"),
        ..empty_tank(context, Method::Sph)?
    };
    let medium = describe(context, empty, coupling)?;
    let liquid: &ParticleLiquid = medium.downcast().expect("it was made of particles");
    let placement = match liquid.needs_cpu(&[]) {
        None => context.place(costs::particle_stepping(liquid))?,
        Some(cpu_only) => Placement::cpu(cpu_only.reason),
    };
    Ok(Medium { placement, ..medium })
}

fn mph(context: &Context) -> Result<Medium, Diagnostic> {
    let [bulk_modulus, bulk_viscosity] =
        ["bulk_modulus", "bulk_viscosity"].map(|name| context.is_set(name).then(|| context.f32(name)));
    describe(
        context,
        empty_tank(context, Method::Mph { bulk_modulus, bulk_viscosity })?,
        CouplingMethod::Monolithic,
    )
}

/// With the parameters that the two solvers share, and no liquid yet.
fn empty_tank(context: &Context, method: Method) -> Result<ParticleLiquid, Diagnostic> {
    let spacing = context.f32("spacing");
    let held = match context.optional(TANK) {
        Some(tank) => ParticleLiquid {
            flat: tank.flat,
            has_tank: tank.parent.is_none(),
            is_carried: tank.parent.is_some(),
            open_sides: tank.open_sides,
            sea_level: tank.sea_level,
            ..ParticleLiquid::new(tank.bounds, spacing, method)
        },
        None => ParticleLiquid {
            has_tank: false,
            ..ParticleLiquid::new(around_emitters(context, spacing)?, spacing, method)
        },
    };
    Ok(ParticleLiquid {
        cfl: context.f32("cfl"),
        max_substeps: context.number("max_substeps") as u32,
        tolerance: context.f32("tolerance"),
        damping: context.f32("damping"),
        contact_angle: context.f32("contact_angle").to_radians(),
        diffusivity: context.f32("diffusivity"),
        latent_heat: context.f32("latent_heat"),
        heat_capacity: context.f32("heat_capacity"),
        floe_friction: context.f32("floe_friction"),
        is_as_published: context.flag("as_published"),
        is_wide: context.flag("wide_kernel"),
        longest_step: context.is_set("max_step").then(|| context.f32("max_step")),
        changes: context.inputs(CHANGES).iter().map(|changer| changer.change.clone()).collect(),
        ..held
    })
}

fn describe(context: &Context, empty: ParticleLiquid, method: CouplingMethod) -> Result<Medium, Diagnostic> {
    let changes = context.inputs(CHANGES);
    // With no liquid, SPH still serves for its monolithic contacts, and melting makes liquid of bodies.
    if changes.is_empty() && !(empty.method == Method::Sph && method == CouplingMethod::Monolithic) {
        fluid::warn_if_empty(context);
    }
    let contents = Contents::wired(context, &LiquidOutline::of_particles(&empty));
    let liquid = ParticleLiquid {
        density: contents.density,
        surface_tension: contents.surface_tension,
        wall_slip: contents.wall_slip,
        materials: contents.materials.clone(),
        fills: contents.fills.clone(),
        inflows: contents.inflows.clone(),
        ..empty
    };
    let has_heat = liquid.changes.iter().any(|change| change.start.temperature.is_some());
    contents.warn_of_unused(context, liquid.is_viscous(), has_heat);
    if liquid.is_flat() {
        warn_unused(context, &["wide_kernel"], "in a flat tank, which always has it");
    }
    if changes.is_empty() {
        warn_unused(context, &["floe_friction"], "while nothing freezes or melts");
    }
    let is_heat = |changer: &&Arc<Changer>| matches!(changer.change.process, Process::Heat { .. });
    if !changes.iter().any(|changer| !is_heat(&changer) && changer.change.start.temperature.is_some()) {
        warn_unused(
            context,
            &["diffusivity", "latent_heat", "heat_capacity"],
            "while nothing freezes or melts by temperature",
        );
        for heat in changes.iter().filter(is_heat) {
            let message = "this has no effect while nothing freezes or melts by temperature";
            context.warn(Diagnostic::warning(message).on_node(&heat.node));
        }
    }
    if liquid.materials.iter().all(|material| material.surface_tension.unwrap_or(0.0) == 0.0) {
        warn_unused(context, &["contact_angle"], "without a material that has surface tension");
    }
    if let Some(tank) = context.optional(TANK) {
        tank.expect_smooth(context);
    }
    let carried_tank = context.optional(TANK).filter(|_| liquid.is_carried);
    Ok(Medium { changes, method, carried_tank, ..contents.medium(context, liquid, "spacing")? })
}

/// With no tank, a box that holds the emitters as they start. Its low corner is on the lattice through the
/// origin.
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
