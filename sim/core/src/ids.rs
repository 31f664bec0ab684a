//! What names a body or a solver throughout a run.

/// A body keeps its id for a whole run. Ids follow from the order of the scene's bodies, and never from names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BodyId(pub u32);

/// A fluid's place in the scene's list of fluids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SolverId(pub usize);
