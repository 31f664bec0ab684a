use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::particles::Balance;
use flotsam_sim::rigid::Motion;
use glam::DMat3;

use super::{axis, axis_param, probe, probes, without_axis};
use crate::inputs;
use crate::simulation::Simulated;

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
        "Adds up the liquid and the dynamic bodies, to check what physics conserves.",
    )
    .param(ParamSpec::choice(QUANTITY, help))
    .param(axis_param())
    .planner(|context| probes(context, &[]))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let sums = balance(&context.input(inputs::FRAMES))?;
    let axis = axis(context).as_dvec3();
    Ok(match context.choice(QUANTITY) {
        Measure::Momentum => sums.momentum.dot(axis),
        Measure::AngularMomentum => sums.angular_momentum.dot(axis),
        Measure::Energy => without_axis(context, sums.kinetic_energy + sums.compression_energy),
        Measure::FrozenMass => without_axis(context, sums.frozen_mass),
        Measure::Mass => without_axis(context, sums.mass),
    })
}

fn balance(Simulated { setup, frame, .. }: &Simulated) -> Result<Balance, Diagnostic> {
    let mut sums = frame.balance.unwrap_or_default();
    let on_grid = frame
        .fetch_liquid()
        .map_err(|error| crate::graphics::diagnose(&error))?
        .filter(|_| frame.balance.is_none());
    if let Some((liquid, described)) = on_grid.zip(setup.scene.liquid.as_ref()) {
        let mass = f64::from(described.density) * liquid.particle_volume();
        liquid
            .positions()
            .zip(liquid.velocities())
            .for_each(|(at, own)| sums.add(mass, at.as_dvec3(), own.as_dvec3()));
    }
    if let Some((smoke, described)) = frame.smoke.as_ref().zip(setup.scene.smoke.as_ref()) {
        let mass = f64::from(described.density * smoke.bounds().volume()) / described.cell_count();
        smoke.velocities().for_each(|(at, own)| sums.add(mass, at.as_dvec3(), own.as_dvec3()));
        sums.kinetic_energy = smoke.energy();
    }
    let bodies = setup.scene.bodies.iter().zip(&frame.bodies);
    for (body, at) in bodies.filter(|(body, at)| body.motion == Motion::Dynamic && at.is_present) {
        let turned = DMat3::from_quat(at.pose.rotation.as_dquat());
        let spin = at.spin.as_dvec3();
        let own = turned * body.shape.mass().inertia * turned.transpose() * spin * f64::from(body.density);
        sums.add(body.mass().into(), at.centre.as_dvec3(), at.velocity.as_dvec3());
        sums.angular_momentum += own;
        sums.kinetic_energy += 0.5 * own.dot(spin);
    }
    Ok(sums)
}
