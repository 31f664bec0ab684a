use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic};

use super::probe;
use crate::simulation::Simulated;

pub fn descriptor() -> Descriptor {
    probe(
        "overlap_probe",
        "Overlap Probe",
        run,
        "How deep the worst two colliders are in each other (m), measured afresh from the poses.",
    )
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    let overlaps = simulated.setup.colliders(context.cancel)?.overlaps(&simulated.frame);
    Ok(Arc::new(overlaps.iter().map(|overlap| f64::from(overlap.depth)).fold(0.0, f64::max)))
}
