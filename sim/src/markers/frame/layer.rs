//! A liquid's frame as a layer of named attributes.

use std::sync::Arc;

use flotsam_core::{Array, Attributes};

use super::{HeldLiquid, LiquidFrame};
use crate::error::Error;
use crate::frame::grid::{are_tile_keys, domain_attributes, read_domain};
use crate::frame::{LayerData, TypedLayer};
use crate::markers::pressure_map::PressureMap;

impl LiquidFrame {
    /// Whether its arrays fit each other.
    fn is_consistent(&self) -> bool {
        let in_tiles = self.tile_counts.iter().try_fold(0u64, |sum, &count| sum.checked_add(count));
        let optional = [self.sources.len(), self.frozen.len(), self.temperatures.len()];
        are_tile_keys(&self.tile_keys)
            && self.tile_keys.len() == self.tile_counts.len()
            && in_tiles == Some(self.count() as u64)
            && self.velocity_codes.len() == self.count()
            && optional.into_iter().all(|length| length == 0 || length == self.count())
    }
}

impl LayerData for Arc<dyn HeldLiquid> {
    fn attributes(&self) -> Result<Attributes, Error> {
        let liquid = self.fetch()?;
        let mut attributes = domain_attributes(&liquid.domain)
            .with_value("top_speed", liquid.top_speed)
            .with("tile_key", liquid.tile_keys.clone())
            .with("tile_count", liquid.tile_counts.clone())
            .with("position_code", liquid.position_codes.clone())
            .with("velocity_code", liquid.velocity_codes.clone());
        attributes.insert_unless_empty("mean_velocity", Array::from_iter(liquid.mean_velocity));
        attributes.insert_unless_empty("id_bytes", liquid.id_bytes.clone());
        attributes.insert_unless_empty("source", liquid.sources.clone());
        attributes.insert_unless_empty("frozen", liquid.frozen.clone());
        attributes.insert_unless_empty("temperature", liquid.temperatures.clone());
        attributes.insert_unless_empty("barrier_cell", Array::from_iter(liquid.barrier_cell));
        attributes
            .insert_unless_empty("has_thin_walls", Array::from_iter(liquid.has_thin_walls.then_some(true)));
        Ok(liquid.pressure.add_to(attributes))
    }

    fn points(&self) -> Result<Option<Attributes>, Error> {
        /// An empty array stands for one of zeros.
        fn filled<T: Clone + Default>(values: &Arc<Vec<T>>, count: usize) -> Arc<Vec<T>> {
            if values.is_empty() { Arc::new(vec![T::default(); count]) } else { values.clone() }
        }
        let liquid = self.fetch()?;
        let mut points = Attributes::default()
            .with("position", Array::from_iter(liquid.positions()))
            .with("velocity", Array::from_iter(liquid.velocities()))
            .with("source", filled(&liquid.sources, liquid.count()));
        if let Some(ids) = liquid.ids() {
            points.insert("id", ids);
        }
        if liquid.barrier_cell.is_some() {
            points.insert("frozen", filled(&liquid.frozen, liquid.count()));
        }
        points.insert_unless_empty("temperature", liquid.temperatures.clone());
        Ok(Some(points))
    }
}

impl TypedLayer for Arc<dyn HeldLiquid> {
    const TAG: &'static str = "flotsam.liquid";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let liquid = LiquidFrame {
            domain: read_domain(attributes)?,
            pressure: PressureMap::from_attributes(attributes)?,
            barrier_cell: attributes.value("barrier_cell"),
            has_thin_walls: attributes.value("has_thin_walls").unwrap_or(false),
            tile_keys: attributes.shared("tile_key")?,
            tile_counts: attributes.shared("tile_count")?,
            top_speed: attributes.value("top_speed")?,
            mean_velocity: attributes.value("mean_velocity"),
            position_codes: attributes.shared("position_code")?,
            velocity_codes: attributes.shared("velocity_code")?,
            sources: attributes.shared("source").unwrap_or_default(),
            frozen: attributes.shared("frozen").unwrap_or_default(),
            temperatures: attributes.shared("temperature").unwrap_or_default(),
            id_bytes: attributes.shared("id_bytes").unwrap_or_default(),
        };
        liquid.is_consistent().then(|| Arc::new(liquid) as Self)
    }
}
