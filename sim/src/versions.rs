//! Each solver's version. It rises whenever that solver's results or checkpoints change, so that a cache never takes one
//! build's frames for another's. `tests/tests/suite/versions.rs` fails if the results change and the version does not.

/// Names the results of some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// A word that is safe in a folder's name.
    pub name: &'static str,
    pub number: u32,
}

/// Some code whose results change apart from the rest's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Impulse,
    Xpbd,
    Penalty,
    /// Hulls, convex parts, distance fields and mass properties.
    Colliders,
    /// With its coupling to bodies, like each fluid below.
    GridLiquid,
    Sph,
    Mph,
    Smoke,
    OpenWater,
    Whitewater,
    Mesher,
    GridLiquidKernels,
    SphKernels,
    SmokeKernels,
    OpenWaterKernels,
    MesherKernels,
}

impl Component {
    pub const ALL: [Self; 16] = [
        Self::Impulse,
        Self::Xpbd,
        Self::Penalty,
        Self::Colliders,
        Self::GridLiquid,
        Self::Sph,
        Self::Mph,
        Self::Smoke,
        Self::OpenWater,
        Self::Whitewater,
        Self::Mesher,
        Self::GridLiquidKernels,
        Self::SphKernels,
        Self::SmokeKernels,
        Self::OpenWaterKernels,
        Self::MesherKernels,
    ];

    pub fn version(self) -> Version {
        Version { name: self.name(), number: self.number() }
    }

    fn number(self) -> u32 {
        match self {
            Self::Impulse => 15,
            Self::Xpbd => 15,
            Self::Penalty => 15,
            Self::Colliders => 14,
            Self::GridLiquid => 16,
            Self::Sph => 17,
            Self::Mph => 17,
            Self::Smoke => 19,
            Self::OpenWater => 15,
            Self::Whitewater => 13,
            Self::Mesher => 13,
            Self::GridLiquidKernels => 14,
            Self::SphKernels => 14,
            Self::SmokeKernels => 16,
            Self::OpenWaterKernels => 12,
            Self::MesherKernels => 12,
        }
    }

    /// A word that is safe in a folder's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Impulse => "impulse",
            Self::Xpbd => "xpbd",
            Self::Penalty => "penalty",
            Self::Colliders => "colliders",
            Self::GridLiquid => "flip",
            Self::Sph => "sph",
            Self::Mph => "mph",
            Self::Smoke => "smoke",
            Self::OpenWater => "waves",
            Self::Whitewater => "whitewater",
            Self::Mesher => "mesher",
            Self::GridLiquidKernels => "flipgpu",
            Self::SphKernels => "sphgpu",
            Self::SmokeKernels => "smokegpu",
            Self::OpenWaterKernels => "wavesgpu",
            Self::MesherKernels => "meshergpu",
        }
    }

    /// Its GPU kernels, if it has any. The code around them is shared, so both take part in a run on the GPU.
    pub fn kernels(self) -> Option<Self> {
        match self {
            Self::GridLiquid => Some(Self::GridLiquidKernels),
            Self::Sph => Some(Self::SphKernels),
            Self::Smoke => Some(Self::SmokeKernels),
            Self::OpenWater => Some(Self::OpenWaterKernels),
            Self::Mesher => Some(Self::MesherKernels),
            _ => None,
        }
    }
}
