//! What a solver on another device needs from this crate. It serves `flotsam-gpu`, and changes with it.

pub use crate::coupling::{MobilityBlock, SolveResult};
pub use crate::cut_cells::{Obstacle, WallModel};
pub use crate::emit::{Outlet, Sink, Stream, Traffic};
pub use crate::forces::ForceField;
pub use crate::geometry::distance::DistanceField;
pub use crate::geometry::solid::{Distance, Solid};
pub use crate::grid::domain::Domain;
pub use crate::liquid::air::{AirPlan, GridCells, TileCells};
pub use crate::liquid::backend::{
    Assembly, Backend, Margin, Moments, PendingParticles, PlanAir, Removed, Statistics, Step, TileRange,
    Wetting, margins,
};
pub use crate::liquid::cpu::{CpuBackend, FieldCapture};
pub use crate::liquid::openings::Openings;
pub use crate::liquid::walls::{AttachedLiquid, WallReading};
pub use crate::markers::particles::Particles;
pub use crate::markers::pressure_map::PressureMap;
pub use crate::markers::pressure_record::PressureRecord;
pub use crate::particles::cloud::{Cloud, ROW_STEPS, Rows};
pub use crate::particles::fits::Fits;
pub use crate::particles::kernel::SmoothingKernel;
pub use crate::particles::kernels::{CpuKernels, Iterate, Kernels, PressureSystem, SweepResidual};
pub use crate::particles::neighbours::{NeighbourSums, PairVector};
pub use crate::rigid::Wrench;
pub use crate::surface::field::Blur;
pub use crate::walls::{Side, WallCell, WallLister};

pub mod smoke {
    pub use crate::smoke::cpu::Cpu;
    pub use crate::smoke::kernels::{
        Advection, BodyTerms, Characteristics, CutFace, Cutter, JacobianEntry, Kernels, MAP_ENTRY_LENGTH,
        MappedScalar, Order, PressureSolution, PressureSystem, Stamp, Sums, Sweep, VelocityNorms,
    };
    pub use crate::smoke::lattice::{GhostRule, Kind, Lattice};
}

pub mod waves {
    pub use crate::waves::ripples::{Basin, Cpu, Kernels, VerletStep};
    pub use crate::waves::spectrum::{Cascade, ModePair};
}

pub mod constants {
    pub use crate::constants::*;
}
