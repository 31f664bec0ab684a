use flotsam_graph::{Context, Descriptor, Diagnostic};

use super::probe;
use crate::inputs;

pub fn descriptor() -> Descriptor {
    probe(
        "overlap_probe",
        "Overlap Probe",
        run,
        "The deepest overlap of any two colliders (m), measured from their poses.",
    )
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let overlaps = simulated.setup.colliders(context.cancel)?.overlaps(&simulated.frame);
    Ok(overlaps.iter().map(|overlap| f64::from(overlap.depth)).fold(0.0, f64::max))
}
