//! Cuts bodies into the smoke's grid.

use flotsam_sim::Error;
use flotsam_sim::device::{Obstacle, smoke};
use flotsam_sim::rigid::Motion;
use glam::{IVec3, UVec3};

use super::GpuSmoke;

shared_struct! {
    Cutter in "gas_cuts" { first: IVec3, body: u32, size: UVec3, start: u32 }
}

impl GpuSmoke {
    /// All bodies' fractions come back at once.
    pub(super) fn cut(&mut self, cutters: &[smoke::Cutter]) -> Result<Vec<Vec<[f32; 3]>>, Error> {
        if cutters.is_empty() {
            return Ok(Vec::new());
        }
        let obstacle = |cutter: &smoke::Cutter| Obstacle::at_rest(0, Motion::Static, cutter.solid.clone());
        self.solids.place(&mut self.runner.work, &[], &cutters.iter().map(obstacle).collect::<Vec<_>>())?;
        let cells = |cutter: &smoke::Cutter| cutter.size.element_product() as usize;
        let length = 3 * cutters.iter().map(cells).sum::<usize>();
        let fractions = self.runner.allocate(length.next_power_of_two());
        let mut start = 0;
        for (body, cutter) in (0..).zip(cutters) {
            let described = Cutter { first: cutter.first, body, size: cutter.size.as_uvec3(), start };
            let bindings = bind![cutter: described, fractions: fractions.buffer, domain: self.domain];
            self.runner.run(
                "gas_cuts.open_fractions",
                cells(cutter),
                [bindings, self.solids.bindings()].concat(),
            );
            start += 3 * cells(cutter) as u32;
        }
        let fractions: Vec<f32> = self.runner.fetch(&fractions.buffer, length)?;
        let mut of_cells = fractions.as_chunks().0.iter().copied();
        Ok(cutters.iter().map(|cutter| of_cells.by_ref().take(cells(cutter)).collect()).collect())
    }
}
