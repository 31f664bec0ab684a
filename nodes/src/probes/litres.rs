//! Probes that account for a fluid.

use std::sync::atomic::AtomicBool;

use flotsam_graph::{Choice, Context, Data, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::smoke::{Quantity, SmokeFrame};

use super::{carried_probe, check_parent, fluid_probe, motion, probes};
use crate::geometry::Shapes;
use crate::graphics::diagnose;
use crate::parent::{self, Track};
use crate::simulation::{FluidFrame, Matter, Setup, Simulated, readers};
use crate::{inputs, warn_unused};

const IS_INSIDE: Choice<bool> = Choice::new("side", &[("inside", true), ("outside", false)]);

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Emitted,
    Drained,
    Escaped,
    Held,
    Lost,
}

const ENTRY: Choice<Entry> = Choice::new(
    "entry",
    &[
        ("emitted", Entry::Emitted),
        ("drained", Entry::Drained),
        ("escaped", Entry::Escaped),
        ("held", Entry::Held),
        ("lost", Entry::Lost),
    ],
);

const CARRIED: Choice<Quantity> =
    Choice::new("of", &[("smoke", Quantity::Smoke), ("heat", Quantity::Heat), ("fuel", Quantity::Fuel)]);

pub fn ledger_descriptor() -> Descriptor {
    let help = "By fills and inflows; taken by drains; gone through open sides; the space that the rest \
        takes up; and what that is short of, which is the solver's error.";
    let carried = "What is counted in a gas, in litres times its strength. What fire makes is emitted, and what \
        fades, cools or burns is drained.";
    fluid_probe(
        "ledger_probe",
        "Ledger Probe",
        ledger,
        "Litres since the start. The last four entries add up to the first.",
    )
    .param(ParamSpec::choice(ENTRY, help))
    .param(ParamSpec::choice(CARRIED, carried))
    .planner(|context| {
        let setup = context.outline(inputs::FRAMES);
        if !has(&setup, Matter::Smoke) {
            warn_unused(context, &["of"], "on a liquid");
        }
        probes(context, accounted(context, &setup)?)
    })
}

pub fn region_descriptor() -> Descriptor {
    carried_probe(
        "region_probe",
        "Region Probe",
        region,
        "The liquid in a shape or out of it (m³), by its particles.",
    )
    .input(inputs::SHAPE, "It may be animated.")
    .param(ParamSpec::choice(IS_INSIDE, "Which liquid counts."))
    .planner(|context| {
        check_parent(context)?;
        probes(context, &[Matter::Liquid])
    })
}

fn has(setup: &Setup, matter: Matter) -> bool {
    setup.fluids.iter().any(|fluid| fluid.medium.matter() == Some(matter))
}

/// Where there is a liquid and a gas, it reads the liquid unless it is told otherwise.
fn accounted(context: &Context, setup: &Setup) -> Result<&'static [Matter], Diagnostic> {
    Ok(
        if readers::wired(context, setup)?.is_some()
            || !has(setup, Matter::Liquid)
            || !has(setup, Matter::Smoke)
        {
            &[Matter::Liquid, Matter::Smoke]
        } else if context.is_set("of") {
            &[Matter::Smoke]
        } else {
            &[Matter::Liquid]
        },
    )
}

fn ledger(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, accounted(context, &simulated.setup)?)?;
    if fluid.matter() == Some(Matter::Smoke) {
        return Ok(gas_entry(fluid.smoke()?, context.choice(CARRIED), context.choice(ENTRY)));
    }
    warn_unused(context, &["of"], "on a liquid");
    entry(fluid, context.choice(ENTRY), context.cancel)
}

fn gas_entry(smoke: &SmokeFrame, quantity: Quantity, entry: Entry) -> f64 {
    let ledger = smoke.ledger(quantity);
    let cubic_metres = match entry {
        Entry::Held => Some(smoke.total(quantity)),
        Entry::Lost => {
            ledger.map(|ledger| ledger.emitted - ledger.drained - ledger.escaped - smoke.total(quantity))
        }
        Entry::Drained => ledger.map(|ledger| ledger.drained),
        Entry::Escaped => ledger.map(|ledger| ledger.escaped),
        Entry::Emitted => ledger.map(|ledger| ledger.emitted),
    };
    1e3 * cubic_metres.unwrap_or(f64::NAN)
}

fn entry(fluid: FluidFrame, entry: Entry, cancel: &AtomicBool) -> Result<f64, Diagnostic> {
    let liquid = fluid.liquid()?;
    let held = || liquid.volume(&fluid.solids(), cancel).map_err(|error| diagnose(&error));
    let ledger = fluid.simulated.frame.ledger(fluid.setup.id);
    let cubic_metres = match entry {
        Entry::Held => Some(held()?),
        Entry::Lost => Some(liquid.count() as f64 * liquid.particle_volume() - held()?),
        Entry::Drained => ledger.map(|ledger| ledger.drained),
        Entry::Escaped => ledger.map(|ledger| ledger.escaped),
        Entry::Emitted => ledger.map(|ledger| ledger.emitted),
    };
    Ok(1e3 * cubic_metres.unwrap_or(f64::NAN))
}

/// For the result of a simulate node that has liquids: the litres emitted, drained, escaped, held and lost,
/// of them all.
pub fn litres(frame: &Data, cancel: &AtomicBool) -> Option<[f64; 5]> {
    let liquids =
        || frame.downcast_ref::<Simulated>().into_iter().flat_map(|all| all.fluids_of(Matter::Liquid));
    let total = |kind: Entry| liquids().map(|fluid| entry(fluid, kind, cancel).unwrap_or(f64::NAN)).sum();
    liquids().next().map(|_| std::array::from_fn(|index| total(ENTRY.options[index].1)))
}

fn region(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let placed = Shapes::single(context, inputs::SHAPE)?;
    placed.require_volume()?;
    let liquid = fluid.liquid()?;
    let Some(motion) = motion(context)? else { return Ok(f64::NAN) };
    let parent = parent::wired(context)?;
    let keyed = Track::of_shape(context, placed.clone(), parent.as_deref())?.pose(context.frame.into())?;
    let pose = if parent.is_some() { motion.after(keyed) } else { keyed };
    let inside = liquid.amount_in(&placed.shape, pose, context.cancel).map_err(|error| diagnose(&error))?;
    let all = liquid.count() as f64 * liquid.particle_volume();
    Ok(if context.choice(IS_INSIDE) { inside } else { all - inside })
}
