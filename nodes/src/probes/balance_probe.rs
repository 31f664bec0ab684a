use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Placement, Stage};
use flotsam_sim::Balance;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::Smoke;
use glam::DMat3;

use super::{STAGE, axis, axis_param, probe, without_axis};
use crate::inputs;
use crate::simulation::{FluidFrame, Simulated, readers};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Mass,
    Momentum,
    AngularMomentum,
    Energy,
    FrozenMass,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[
        ("mass", Measure::Mass),
        ("momentum", Measure::Momentum),
        ("angular_momentum", Measure::AngularMomentum),
        ("energy", Measure::Energy),
        ("frozen_mass", Measure::FrozenMass),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "Mass (kg), momentum along the axis (kg·m/s), angular momentum about it through the origin \
        (kg·m²/s), kinetic energy with any that MPH stores in compression (J), or the mass that is frozen \
        (kg).";
    probe(
        "balance_probe",
        "Balance Probe",
        run,
        "Adds up the fluids and the dynamic bodies, to check what physics conserves.",
    )
    .input(inputs::FLUID, "The one fluid to count with the bodies. Without one, all count.")
    .param(ParamSpec::choice(QUANTITY, help))
    .param(axis_param())
    .planner(plan)
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    readers::wired(context, &setup)?;
    Ok(readers::stage(context, STAGE, Placement::without_kernel(), &setup.fluids))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let sums = balance(context, &context.input(inputs::FRAMES))?;
    let axis = axis(context).as_dvec3();
    Ok(match context.choice(QUANTITY) {
        Measure::Momentum => sums.momentum.dot(axis),
        Measure::AngularMomentum => sums.angular_momentum.dot(axis),
        Measure::Energy => without_axis(context, sums.kinetic_energy + sums.compression_energy),
        Measure::FrozenMass => without_axis(context, sums.frozen_mass),
        Measure::Mass => without_axis(context, sums.mass),
    })
}

fn of_fluid(fluid: FluidFrame) -> Result<Balance, Diagnostic> {
    let mut sums = fluid.simulated.frame.balance(fluid.setup.id).unwrap_or_default();
    if let Some(settings) = fluid.settings::<Liquid>() {
        let liquid = fluid.liquid()?;
        let mass = f64::from(settings.density) * liquid.particle_volume();
        let densities = settings.relative_densities();
        let loss = liquid.rounding_loss();
        for (index, (position, velocity)) in liquid.positions().zip(liquid.velocities()).enumerate() {
            let source = liquid.sources().get(index).map_or(0, |&source| usize::from(source));
            let share =
                densities.as_ref().and_then(|all| all.get(source)).map_or(1.0, |&share| f64::from(share));
            sums.add(share * mass, position.as_dvec3(), (velocity + loss).as_dvec3());
        }
    } else if let Some(settings) = fluid.settings::<Smoke>() {
        sums = fluid.smoke()?.balance(settings.density);
    }
    Ok(sums)
}

fn balance(context: &Context, simulated: &Simulated) -> Result<Balance, Diagnostic> {
    let Simulated { setup, frame, .. } = simulated;
    let wired = readers::wired(context, setup)?;
    let mut sums = Balance::default();
    let counted = || simulated.fluids().filter(|fluid| wired.is_none_or(|wired| wired.id == fluid.setup.id));
    for fluid in counted() {
        let part = of_fluid(fluid)?;
        sums.mass += part.mass;
        sums.frozen_mass += part.frozen_mass;
        sums.momentum += part.momentum;
        sums.angular_momentum += part.angular_momentum;
        sums.kinetic_energy += part.kinetic_energy;
        sums.compression_energy += part.compression_energy;
    }
    for (index, (body, state)) in setup.scene.bodies.iter().zip(&frame.bodies).enumerate() {
        if body.motion != Motion::Dynamic || !state.is_present {
            continue;
        }
        let mass = body.mass() + counted().map(|fluid| frame.payload(fluid.setup.id, index)).sum::<f32>();
        let turned = DMat3::from_quat(state.pose.rotation.as_dquat());
        let spin = state.spin.as_dvec3();
        let spin_momentum =
            turned * body.inertia() * turned.transpose() * spin * f64::from(mass / body.mass());
        sums.add(mass.into(), state.centre.as_dvec3(), state.velocity.as_dvec3());
        sums.angular_momentum += spin_momentum;
        sums.kinetic_energy += 0.5 * spin_momentum.dot(spin);
    }
    Ok(sums)
}
