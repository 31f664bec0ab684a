//! The regions that closed faces part a gas into. They are found over runs of cells along X, which are few.

use std::ops::Range;

use glam::IVec3;

use super::Side;
use super::kernels::CutFace;
use super::lattice::Lattice;
use crate::sets::Sets;

pub(super) struct Regions {
    /// The indices of each run's cells, in order.
    pub runs: Vec<Range<usize>>,
    /// By run: its region's number, or `None` if that reaches an open side.
    pub sealed: Vec<Option<usize>>,
}

impl Regions {
    /// The `cuts` are in the order of their cells.
    pub fn new(lattice: &Lattice, cuts: &[CutFace]) -> Self {
        let closed: [Vec<usize>; 3] = [0, 1, 2].map(|axis| {
            cuts.iter()
                .filter(|cut| cut.axis == axis && cut.open == 0.0)
                .map(|cut| lattice.index(cut.cell))
                .collect()
        });
        let closed_among = |axis: usize, faces: Range<usize>| {
            let place = |index: usize| closed[axis].partition_point(|&face| face < index);
            &closed[axis][place(faces.start)..place(faces.end)]
        };
        let has_opening =
            |axis: usize, faces: Range<usize>| closed_among(axis, faces.clone()).len() < faces.len();

        let mut runs = Vec::new();
        for (mut start, _) in lattice.rows(0..lattice.length) {
            let row_end = start + lattice.cells.x as usize;
            for &end in closed_among(0, start + 1..row_end).iter().chain([&row_end]) {
                runs.push(start..end);
                start = end;
            }
        }
        let outside = runs.len();
        let mut sets = Sets::new(outside + 1);
        for (number, run) in runs.iter().enumerate() {
            for axis in lattice.axes() {
                let stride = lattice.strides[axis];
                // Its first and its last cells along the axis.
                let [low, high] = if axis == 0 {
                    [run.start..run.start + 1, run.end - 1..run.end]
                } else {
                    [run.clone(), run.clone()]
                };
                let is_first = lattice.cell_at(low.start as u32)[axis] == 0;
                let is_last = lattice.cell_at(high.start as u32)[axis] == lattice.cells[axis] - 1;
                let is_open = |end: usize| lattice.sides[axis][end] == Side::Open;
                if (is_first && is_open(0) && has_opening(axis, low.clone()))
                    || (is_last && is_open(1) && has_opening(axis, high.start + stride..high.end + stride))
                {
                    sets.join(number, outside);
                }
                if is_first && !lattice.is_periodic(axis) {
                    continue;
                }
                let below =
                    low.start + usize::from(is_first) * lattice.cells[axis] as usize * stride - stride;
                let first = runs.partition_point(|other| other.end <= below);
                for (other, cells) in
                    (first..).zip(&runs[first..]).take_while(|(_, cells)| cells.start < below + low.len())
                {
                    let from = low.start + cells.start.saturating_sub(below);
                    if has_opening(axis, from..low.end.min(low.start + cells.end - below)) {
                        sets.join(number, other);
                    }
                }
            }
        }
        let outside = sets.find(outside);
        let sealed =
            (0..runs.len()).map(|run| Some(sets.find(run)).filter(|&region| region != outside)).collect();
        Self { runs, sealed }
    }

    /// The number of the sealed region that a cell is in.
    pub fn sealed_at(&self, lattice: &Lattice, cell: IVec3) -> Option<usize> {
        let index = lattice.contains(cell).then(|| lattice.index(cell))?;
        self.sealed[self.runs.partition_point(|run| run.end <= index)]
    }
}
