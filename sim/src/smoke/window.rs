//! The grid of a gas whose tank is carried. It is a window that follows the tank by whole cells, while the
//! gas stays where it is in the world. What the window leaves behind is dropped, and it moves into still,
//! clear air.

use glam::{IVec3, Vec3};

use super::{Side, Smoke};
use crate::forces::ForceField;
use crate::geometry::{Bounds, Pose};
use crate::solver::Fluid;
use crate::tank::CarriedTank;

/// The cells between a tank's walls and the sides of its window. The window lags by up to half a cell and a
/// step.
const CLEARANCE: f32 = 3.0;

impl Smoke {
    /// The same gas, for a tank that a body will [carry](crate::Scene::carry_tank). Its `tank` becomes the
    /// window, which is open all round. If the tank has walls, the window holds them however they turn.
    pub fn carried(self) -> Self {
        let is_flat = self.is_flat();
        let tank = CarriedTank {
            bounds: self.tank,
            open_sides: self.sides.map(|ends| ends.map(|side| side == Side::Open)),
            sea_level: f32::NEG_INFINITY,
            is_flat,
            cell: self.cell,
        };
        let around = |outside: Bounds| {
            let centre = self.tank.centre();
            let corner = (outside.max - centre).max(centre - outside.min);
            let radius = if is_flat { corner.truncate().length() } else { corner.length() };
            let half = Vec3::splat(radius + CLEARANCE * self.cell);
            let half = if is_flat { half.with_z(corner.z) } else { half };
            Bounds::new(centre - half, centre + half)
        };
        let mut sides = [[Side::Open; 2]; 3];
        if is_flat {
            sides[2] = self.sides[2];
        }
        // With a whole number of cells, rounding cannot change their count as the window moves.
        let window = Self { tank: tank.outside().map_or(self.tank, around), flat: is_flat, ..self.clone() }
            .domain()
            .bounds();
        Self { tank: window, sides, flat: is_flat, carried: Some(tank), ..self }
    }
}

/// Where the window is.
pub(super) struct Window {
    start: Bounds,
    /// The cells that it has moved by.
    pub offset: IVec3,
}

impl Window {
    pub fn new(smoke: &Smoke) -> Self {
        Self { start: smoke.tank, offset: IVec3::ZERO }
    }

    /// The offset that is nearest to a tank that has had this `motion`.
    pub fn following(&self, smoke: &Smoke, motion: Pose) -> IVec3 {
        let centre = self.start.centre();
        let offset = ((motion.apply(centre) - centre) / smoke.cell).round().as_ivec3();
        if smoke.is_flat() { offset.with_z(0) } else { offset }
    }

    pub fn bounds(&self, cell: f32) -> Bounds {
        let shift = cell * self.offset.as_vec3();
        Bounds::new(self.start.min + shift, self.start.max + shift)
    }

    /// The forces as the kernels see them, to which the window is still where it started.
    pub fn shifted(&self, force_fields: &[ForceField], cell: f32) -> Vec<ForceField> {
        let back = Pose::at(-cell * self.offset.as_vec3());
        let mut fields = force_fields.to_vec();
        for field in fields.iter_mut().filter(|_| self.offset != IVec3::ZERO) {
            field.state.centre = back.apply(field.state.centre);
            if let Some((solid, _)) = &mut field.mask {
                *solid = solid.at(back.after(solid.inward.inverse()));
            }
        }
        fields
    }
}
