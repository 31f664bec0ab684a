//! Probes that account for the liquid.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, Input, ParamSpec};

use super::{probe, probes};
use crate::geometry::Shapes;
use crate::graphics::diagnose;
use crate::ports::SHAPE;
use crate::simulation::{Matter, Simulated};

const ENTRIES: [&str; 5] = ["emitted", "drained", "escaped", "held", "lost"];

pub fn ledger_descriptor() -> Descriptor {
    let help = "By fills and inflows; taken by drains; gone through open sides; the space that the rest takes up; and what that is short of, which is the solver's error.";
    probe(
        "ledger_probe",
        "Ledger Probe",
        ledger,
        "Litres since the start. The last four entries add up to the first.",
    )
    .param(ParamSpec::choice("entry", &ENTRIES, help))
    .planner(|context| probes(context, &[Matter::Liquid]))
}

pub fn region_descriptor() -> Descriptor {
    probe(
        "region_probe",
        "Region Probe",
        region,
        "The liquid in a shape or out of it (m³), by its particles.",
    )
    .input(Input::one("shape", SHAPE, "It may be animated."))
    .param(ParamSpec::choice("side", &["inside", "outside"], "Which liquid counts."))
    .planner(|context| probes(context, &[Matter::Liquid]))
}

fn ledger(context: &Context) -> Result<Data, Diagnostic> {
    Ok(Arc::new(entry(&context.input("frames"), context.text("entry"), context.cancel)?))
}

fn entry(simulated: &Arc<Simulated>, name: &str, cancel: &AtomicBool) -> Result<f64, Diagnostic> {
    let liquid = simulated.liquid()?;
    let held = || liquid.volume(&simulated.solids(), cancel).map_err(|error| diagnose(&error));
    let cubic_metres = match name {
        "held" => Some(held()?),
        "lost" => Some(liquid.count() as f64 * liquid.particle_volume() - held()?),
        "drained" => simulated.frame.ledger.map(|ledger| ledger.drained),
        "escaped" => simulated.frame.ledger.map(|ledger| ledger.escaped),
        _ => simulated.frame.ledger.map(|ledger| ledger.emitted),
    };
    Ok(1e3 * cubic_metres.unwrap_or(f64::NAN))
}

/// For the result of a simulate node that has a liquid: the litres emitted, drained, escaped, held and lost.
pub fn litres(frame: &Data, cancel: &AtomicBool) -> Option<[f64; 5]> {
    let simulated = frame.clone().downcast::<Simulated>().ok().filter(|own| own.frame.liquid.is_some())?;
    Some(ENTRIES.map(|name| entry(&simulated, name, cancel).unwrap_or(f64::NAN)))
}

fn region(context: &Context) -> Result<Data, Diagnostic> {
    let simulated = context.input::<Simulated>("frames");
    let placed = Shapes::single(context, "shape")?;
    placed.require_volume()?;
    let liquid = simulated.liquid()?;
    let shape = (&*placed.shape, placed.pose(context.frame.into())?);
    let inside = liquid.amount_in(shape, context.cancel).map_err(|error| diagnose(&error))?;
    let all = liquid.count() as f64 * liquid.particle_volume();
    Ok(Arc::new(if context.text("side") == "inside" { inside } else { all - inside }))
}
