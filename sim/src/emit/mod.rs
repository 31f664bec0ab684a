//! Where fluid comes from and goes to: emitters and drains for every solver, and the particles that they make for
//! every liquid. Lengths are in the cells of a liquid's [`Seeding`], which has two particles along each side of one.

mod discharge;
mod emitter;
mod fill;
mod flood;
mod material;
mod metered;
mod outlet;
mod seeding;
mod stream;
mod supply;

pub use discharge::Discharge;
pub use emitter::{Emitter, EmitterKind, EmitterState, Ledger, Profile};
pub(crate) use fill::{dither, fill, scatter, site_size};
pub use material::Material;
pub use outlet::Outlet;
pub(crate) use seeding::{MemoryCost, Seeding};
pub use seeding::{SpawnedParticle, SpawnedParticles};
pub use stream::Stream;
pub(crate) use stream::is_free;
pub use supply::{Sink, Traffic};
pub(crate) use supply::{Supply, SupplyStep};
