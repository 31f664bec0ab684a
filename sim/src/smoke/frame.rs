//! The gas as a playback frame, in 16 bits a value.

use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::flow::{Flow, Load};
use super::kernels::Kernels;
use super::lattice::{Kind, Lattice};
use crate::arrays::in_pieces;
use crate::crew;
use crate::error::Error;
use crate::geometry::Bounds;
use crate::grid::{Domain, keys_between};
use crate::simd::largest;

/// What Neural Flow Maps' buffer of past velocities holds. It is all zero under the other methods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub bytes: u64,
    /// Of the same frames, kept as they are.
    pub plain_bytes: u64,
    /// The root of its mean square, as a share of the top speed.
    pub error: f32,
}

/// A number that the gas has at each place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Smoke,
    /// In kelvin over the gas around it.
    Heat,
    Fuel,
    /// In pascals over the still gas's.
    Pressure,
    /// In m/s, along an axis and in all.
    Velocity(usize),
    Speed,
    /// In 1/s, about an axis.
    Vorticity(usize),
}

/// The box's values and one more layer on each side, X first. It is empty where all are zero.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Channel {
    unit: f32,
    #[serde(with = "crate::bytes")]
    values: Vec<i16>,
}

impl Channel {
    fn of(lattice: &Lattice, field: &[f32], scale: f32) -> Self {
        let ghost = ghost(lattice.cells);
        let width = lattice.cells.x as usize + 2;
        let row = |y: i32, z: i32| &field[lattice.index(IVec3::new(-1, y, z))..][..width];
        let rows = -1..=lattice.cells.y;
        let layers = -ghost.z..lattice.cells.z + ghost.z;
        let of_layer = |_, z: i32| rows.clone().map(|y| largest(row(y, z))).fold(0.0, f32::max);
        let most = crew::map(layers.clone(), 2, of_layer).into_iter().fold(0.0, f32::max);
        if most < 1e-30 {
            return Self::default();
        }
        let gain = f32::from(i16::MAX) / most;
        // Adding this leaves the nearest whole number in the low bits.
        let rounded = |own: &f32| (own * gain + 12_582_912.0).to_bits() as i16;
        let lengths = vec![width * rows.clone().count(); layers.len()];
        let ([values], _) = in_pieces(&lengths, 2.into(), |layer, [out]| {
            for (out, y) in out.chunks_exact_mut(width).zip(-1..) {
                out.iter_mut().zip(row(y, layer as i32 - ghost.z)).for_each(|(out, own)| *out = rounded(own));
            }
        });
        Self { unit: scale / gain, values }
    }
}

fn ghost(cells: IVec3) -> IVec3 {
    IVec3::new(1, 1, (cells.z > 1).into())
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SmokeFrame {
    pub(super) domain: Domain,
    pub(super) is_periodic: [bool; 3],
    smoke: Channel,
    heat: Channel,
    fuel: Channel,
    pressure: Channel,
    velocity: [Channel; 3],
    /// Smoke times its colour; or, where that is the same everywhere, the colour.
    tints: [Channel; 3],
    colour: Option<Vec3>,
    #[serde(with = "crate::bytes")]
    tracers: Vec<Vec3>,
    energy: f64,
    history: History,
}

impl SmokeFrame {
    pub(super) fn of<K: Kernels>(flow: &mut Flow<K>, history: History) -> Result<Self, Error> {
        let Flow { kernels, smoke, lattice, .. } = flow;
        let domain = smoke.domain();
        let cell = smoke.cell;
        let mut channel = |field: Option<&K::Field>, scale: f32| {
            field.map_or(Ok(Channel::default()), |field| {
                kernels.read(field, |values| Channel::of(lattice, values, scale))
            })
        };
        let load = |load: Load| flow.loads.iter().find(|(own, _)| *own == load).map(|(_, field)| field);
        let mut frame = Self {
            domain,
            is_periodic: [0, 1, 2].map(|axis| lattice.is_periodic(axis)),
            smoke: channel(load(Load::Smoke), 1.0)?,
            heat: channel(load(Load::Heat), 1.0)?,
            fuel: channel(load(Load::Fuel), 1.0)?,
            pressure: channel(Some(&flow.pressure), smoke.density * cell * cell)?,
            velocity: Default::default(),
            tints: Default::default(),
            colour: smoke.one_colour(),
            tracers: vec![Vec3::ZERO; smoke.tracers as usize],
            energy: 0.5
                * f64::from(smoke.density * domain.cell_volume() * cell * cell)
                * flow.measure.squares,
            history,
        };
        for axis in 0..3 {
            frame.velocity[axis] = channel(flow.velocity.get(axis), cell)?;
            frame.tints[axis] = channel(load(Load::Colour(axis)), 1.0)?;
        }
        for (axis, field) in flow.tracers.iter().enumerate() {
            let place = |(tracer, own): (&mut Vec3, &f32)| {
                tracer[axis] = domain.origin[axis] + own * domain.spacing[axis]
            };
            kernels.read(field, |values| frame.tracers.iter_mut().zip(values).for_each(place))?;
        }
        Ok(frame)
    }

    /// The box that the cells fill.
    pub fn bounds(&self) -> Bounds {
        self.domain.bounds()
    }

    pub fn cells(&self) -> IVec3 {
        self.domain.cells()
    }

    pub fn tracers(&self) -> &[Vec3] {
        &self.tracers
    }

    /// Kinetic, in joules, from the solver's own velocities.
    pub fn energy(&self) -> f64 {
        self.energy
    }

    pub fn history(&self) -> History {
        self.history
    }

    /// A cell outside the box and its ghosts counts as the nearest of those.
    #[inline]
    fn read(&self, channel: &Channel, cell: IVec3) -> f32 {
        let cells = self.cells();
        let ghost = ghost(self.cells());
        let size = (cells + 2 * ghost).as_usizevec3();
        let at = (cell.clamp(-ghost, cells - 1 + ghost) + ghost).as_usizevec3();
        channel
            .values
            .get(at.x + size.x * (at.y + size.y * at.z))
            .map_or(0.0, |&own| channel.unit * f32::from(own))
    }

    /// At a cell's centre.
    pub fn in_cell(&self, quantity: Quantity, cell: IVec3) -> f32 {
        let velocity = |axis: usize, cell: IVec3| {
            0.5 * (self.read(&self.velocity[axis], cell)
                + self.read(&self.velocity[axis], cell + IVec3::AXES[axis]))
        };
        let slope = |of: usize, along: usize| {
            0.5 * (velocity(of, cell + IVec3::AXES[along]) - velocity(of, cell - IVec3::AXES[along]))
                / self.domain.cell()
        };
        match quantity {
            Quantity::Smoke => self.read(&self.smoke, cell),
            Quantity::Heat => self.read(&self.heat, cell),
            Quantity::Fuel => self.read(&self.fuel, cell),
            Quantity::Pressure => self.read(&self.pressure, cell),
            Quantity::Velocity(axis) => velocity(axis, cell),
            Quantity::Speed => Vec3::from_array([0, 1, 2].map(|axis| velocity(axis, cell))).length(),
            Quantity::Vorticity(axis) => {
                slope((axis + 2) % 3, (axis + 1) % 3) - slope((axis + 1) % 3, (axis + 2) % 3)
            }
        }
    }

    /// The first and the last of the cells with more smoke or more heat than these.
    pub fn cells_over(&self, [smoke, heat]: [f32; 2]) -> Option<[IVec3; 2]> {
        let cells = self.cells();
        let ghost = ghost(self.cells());
        let size = cells + 2 * ghost;
        let mut found = None;
        for (channel, least) in [(&self.smoke, smoke), (&self.heat, heat)] {
            let least = (least / channel.unit) as i16;
            for (number, row) in (0..).zip(channel.values.chunks(size.x as usize)) {
                let ends =
                    [row.iter().position(|&own| own > least), row.iter().rposition(|&own| own > least)];
                for x in ends.into_iter().flatten() {
                    let cell = (IVec3::new(x as i32, number % size.y, number / size.y) - ghost)
                        .clamp(IVec3::ZERO, cells - 1);
                    found =
                        Some(found.map_or([cell; 2], |[first, last]: [IVec3; 2]| {
                            [first.min(cell), last.max(cell)]
                        }));
                }
            }
        }
        found
    }

    /// Of the smoke in a cell, in sRGB.
    pub fn colour(&self, cell: IVec3) -> Vec3 {
        let tint = || Vec3::from_array(self.tints.each_ref().map(|tint| self.read(tint, cell)));
        self.colour
            .unwrap_or_else(|| (tint() / self.read(&self.smoke, cell).max(1e-6)).clamp(Vec3::ZERO, Vec3::ONE))
    }

    /// At a point in metres, or the nearest one in the box.
    pub fn at(&self, quantity: Quantity, point: Vec3) -> f32 {
        let offset = if let Quantity::Velocity(axis) = quantity {
            Kind::Velocity(axis).offset()
        } else {
            Vec3::splat(0.5)
        };
        let place = self.domain.local(point).max(Vec3::ZERO).min(self.domain.extent) - offset;
        let place = if self.domain.is_flat() { place.with_z(0.0) } else { place };
        let low = place.floor().as_ivec3();
        let term = |cell: IVec3| {
            (1.0 - (cell.as_vec3() - place).abs()).element_product()
                * match quantity {
                    Quantity::Velocity(axis) => self.read(&self.velocity[axis], cell),
                    _ => self.in_cell(quantity, cell),
                }
        };
        keys_between((low, low + ghost(self.cells()))).map(term).sum()
    }
}
