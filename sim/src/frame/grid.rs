//! What the layers that lie on a grid share.

use flotsam_core::Attributes;
use glam::{IVec3, Vec3};

use crate::grid::Domain;

/// A stored grid has at most this many cells along an axis, so that no arithmetic on cells' indices overflows.
const MAX_CELLS: i32 = 1 << 26;
/// 1.5 × 2²³. From there to 2²² either side, consecutive floats are consecutive integers.
const ROUNDING_BIAS: f32 = 12_582_912.0;

/// The nearest integer, which must be in range. Unlike `round`, this vectorises on every processor.
#[inline(always)]
pub(crate) fn round_to_i16(value: f32) -> i16 {
    (value + ROUNDING_BIAS).to_bits() as i16
}

pub(crate) fn domain_attributes(domain: &Domain) -> Attributes {
    Attributes::default()
        .with_value("origin", domain.origin)
        .with_value("spacing", domain.spacing)
        .with_value("extent", domain.extent)
}

/// `None` unless the attributes describe a box of cells.
pub(crate) fn read_domain(attributes: &Attributes) -> Option<Domain> {
    let origin: Vec3 = attributes.value("origin")?;
    let spacing: Vec3 = attributes.value("spacing")?;
    let extent: Vec3 = attributes.value("extent")?;
    let is_finite = origin.is_finite() && spacing.is_finite() && extent.is_finite();
    let is_positive = spacing.min_element() > 0.0 && extent.min_element() > 0.0;
    let is_valid = is_finite && is_positive && extent.max_element() <= MAX_CELLS as f32;
    is_valid.then_some(Domain { origin, spacing, extent })
}

/// Whether tiles with these keys can be in a stored grid.
pub(crate) fn are_tile_keys(keys: &[IVec3]) -> bool {
    let limit = MAX_CELLS / crate::grid::EDGE as i32;
    keys.iter().all(|key| key.min_element() >= -limit && key.max_element() <= limit)
}
