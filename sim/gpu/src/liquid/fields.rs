//! The liquid's grids.

use flotsam_sim::Error;

use crate::runtime::{Bindings, Buffer, Work};

macro_rules! fields {
    ($($name:ident: $stride:literal),* $(,)?) => {
        /// A buffer with an item for each cell, under its name in the shaders.
        pub(crate) struct Fields {
            $(pub $name: Buffer),*
        }

        impl Fields {
            pub fn new(work: &Work) -> Result<Self, Error> {
                Ok(Self { $($name: work.array("the grid's fields", $stride)?),* })
            }

            pub fn fit(&mut self, cells: usize) -> Result<(), Error> {
                [$(&mut self.$name),*].into_iter().try_for_each(|buffer| buffer.fit(cells))
            }

            /// A field whose stage is over lends its buffer to a later one.
            pub fn bindings(&self) -> Bindings {
                bind![
                    $($name: self.$name,)* solids: self.momenta, known: self.surpluses,
                    term_diagonal: self.layers, motions: self.spare_flow,
                ]
            }
        }
    };
}

fields! {
    weights: 16, momenta: 16, velocities: 16, openings: 16, surpluses: 16, owners: 16, inverse_theta: 16,
    intermediate: 16, masses: 16, volume_fraction: 4, layers: 4, gaps: 4, flow: 32, spare_flow: 32,
}
