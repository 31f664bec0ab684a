//! Anything that is made from a run's frames: pictures, exported files, tables.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use flotsam_graph::{Diagnostic, Plan};

use crate::FrameContext;

/// Writes what a run that ended early has made, and says so. It is told whether the user stopped the run.
pub type Salvage = Box<dyn FnOnce(bool) -> Option<Diagnostic> + Send>;

pub trait Product {
    /// The frames that it is to be given, those that only lead up to its own included.
    fn needed(&self) -> RangeInclusive<i32>;

    /// Takes each needed frame in turn. After a fault of the GPU's it must be able to take that frame again.
    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic>;

    /// Drops all that it has made. The CPU has taken over, and the frames come again from the first.
    fn restart(&mut self);

    /// What to write if the run ends early. Most products are of no use without their last frames.
    fn salvage(&self) -> Option<Salvage> {
        None
    }

    /// Returns the files that it has written.
    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic>;
}

/// A product that looks at some frames, and writes nothing.
pub(crate) struct EachFrame<F> {
    pub frames: RangeInclusive<i32>,
    pub visit: F,
}

impl<F: FnMut(&mut FrameContext) -> Result<(), Diagnostic>> Product for EachFrame<F> {
    fn needed(&self) -> RangeInclusive<i32> {
        self.frames.clone()
    }

    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        (self.visit)(context)
    }

    fn restart(&mut self) {}

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        Ok(Vec::new())
    }
}

/// The products of one pass. Each gets the frames that it needs once, all from the same run of the
/// simulation.
pub(crate) struct ProductSet<'a> {
    products: Vec<&'a mut dyn Product>,
    /// The frames that each has yet to get.
    pending: Vec<RangeInclusive<i32>>,
}

impl<'a> ProductSet<'a> {
    pub fn new(products: Vec<&'a mut dyn Product>) -> Self {
        Self { pending: products.iter().map(|product| product.needed()).collect(), products }
    }

    /// `None` if there is no product.
    pub fn needed(&self) -> Option<RangeInclusive<i32>> {
        let ranges = self.products.iter().map(|product| product.needed());
        ranges.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
    }

    pub fn salvages(&self) -> Vec<Salvage> {
        self.products.iter().filter_map(|product| product.salvage()).collect()
    }

    pub fn restart(&mut self) {
        for (product, pending) in self.products.iter_mut().zip(&mut self.pending) {
            product.restart();
            *pending = product.needed();
        }
    }

    /// After a fault of the GPU's, a frame may come again.
    pub fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        let frame = context.frame;
        for (product, pending) in self.products.iter_mut().zip(&mut self.pending) {
            if pending.contains(&frame) {
                product.add(context)?;
                *pending = frame + 1..=*pending.end();
            }
        }
        Ok(())
    }

    /// Returns the files that they have written.
    pub fn finish(self) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut files = Vec::new();
        for product in self.products {
            files.extend(product.finish()?);
        }
        Ok(files)
    }
}

/// `frames`, and those before that `nodes` remember.
pub fn with_lead_in(plan: &Plan, nodes: &[usize], frames: &RangeInclusive<i32>) -> RangeInclusive<i32> {
    (frames.start() - plan.lead_in(nodes)).max(plan.timeline.start)..=*frames.end()
}

/// A sentence about written files, which are `kind`.
pub fn wrote(files: &[PathBuf], kind: &str) -> String {
    match files {
        [] => "Wrote nothing".into(),
        [only] => format!("Wrote {}", only.display()),
        [first, .., last] => {
            format!("Wrote {} {kind}, {} to {}", files.len(), first.display(), last.display())
        }
    }
}
