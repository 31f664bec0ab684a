use flotsam_graph::{Context, Descriptor, Diagnostic};

use super::probe;
use crate::inputs;

pub fn descriptor() -> Descriptor {
    probe(
        "overlap_probe",
        "Overlap Probe",
        run,
        "How deep the worst two colliders are in each other (m), measured afresh from the poses.",
    )
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let overlaps = simulated.setup.colliders(context.cancel)?.overlaps(&simulated.frame);
    Ok(overlaps.iter().map(|overlap| f64::from(overlap.depth)).fold(0.0, f64::max))
}
