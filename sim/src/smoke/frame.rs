//! The gas as a playback frame, in 16 bits a value.

use std::sync::Arc;

use flotsam_core::{Array, Attributes};
use glam::{IVec3, Vec3};

use super::flow::Flow;
use super::kernels::{CutFace, Kernels};
use super::lattice::{Kind, Lattice};
use super::scalars::Scalar;
use crate::arrays::in_pieces;
use crate::crew;
use crate::error::Error;
use crate::frame::grid::{domain_attributes, read_domain, round_to_i16};
use crate::frame::{Balance, LayerData, TypedLayer};
use crate::geometry::Bounds;
use crate::grid::{Domain, keys_between};
use crate::simd::largest;

/// A field with no value as large as this is stored as all zero.
const MIN_PEAK: f32 = 1e-30;
/// A cell's tint is divided by at least this much smoke, so that clear gas has a finite colour.
const MIN_SMOKE: f32 = 1e-6;
/// The names of the channels' attributes.
const VELOCITY_NAMES: [&str; 3] = ["velocity_x", "velocity_y", "velocity_z"];
const TINT_NAMES: [&str; 3] = ["red", "green", "blue"];

/// What Neural Flow Maps' buffer of past velocities holds. It is all zero under the other methods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    pub bytes: u64,
    /// What the same velocities would take uncompressed.
    pub plain_bytes: u64,
    /// The root mean square error, as a share of the top speed.
    pub error: f32,
}

/// A scalar that can be read at any position in the gas.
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

/// A quantised field: the box's cells and a layer of ghost cells around them, X first. It is empty if all are
/// zero.
#[derive(Clone, Default)]
struct Channel {
    /// The value that a code of 1 stands for.
    unit: f32,
    codes: Arc<Vec<i16>>,
}

impl Channel {
    /// `scale` turns the field's values into SI units.
    fn quantise(lattice: &Lattice, field: &[f32], scale: f32) -> Self {
        let ghost = ghost_cells(lattice.cells);
        let width = lattice.cells.x as usize + 2;
        let row = |y: i32, z: i32| &field[lattice.index(IVec3::new(-1, y, z))..][..width];
        let rows = -1..=lattice.cells.y;
        let layers = -ghost.z..lattice.cells.z + ghost.z;
        let layer_peak = |_, z: i32| rows.clone().map(|y| largest(row(y, z))).fold(0.0, f32::max);
        let peak = crew::map(layers.clone(), 2, layer_peak).into_iter().fold(0.0, f32::max);
        if peak < MIN_PEAK {
            return Self::default();
        }
        let gain = f32::from(i16::MAX) / peak;
        let lengths = vec![width * rows.clone().count(); layers.len()];
        let ([codes], _) = in_pieces(&lengths, 2.into(), |layer, [codes]| {
            for (codes, y) in codes.chunks_exact_mut(width).zip(-1..) {
                for (code, value) in codes.iter_mut().zip(row(y, layer as i32 - ghost.z)) {
                    *code = round_to_i16(value * gain);
                }
            }
        });
        Self { unit: scale / gain, codes: Arc::new(codes) }
    }

    fn add_to(&self, attributes: &mut Attributes, name: &str) {
        if !self.codes.is_empty() {
            attributes.insert(format!("{name}_code"), self.codes.clone());
            attributes.insert(format!("{name}_unit"), vec![self.unit]);
        }
    }

    /// `None` if it does not fit a box of `cells`.
    fn from_attributes(attributes: &Attributes, name: &str, cells: IVec3) -> Option<Self> {
        let Some(codes) = attributes.shared(&format!("{name}_code")).filter(|codes| !codes.is_empty()) else {
            return Some(Self::default());
        };
        let size = (cells + 2 * ghost_cells(cells)).as_usizevec3();
        let count = size.x.checked_mul(size.y)?.checked_mul(size.z)?;
        let unit = attributes.value(&format!("{name}_unit"))?;
        (codes.len() == count).then_some(Self { unit, codes })
    }
}

/// How many ghost cells lie on each side of the box, along each axis. A flat box has none along Z.
fn ghost_cells(cells: IVec3) -> IVec3 {
    IVec3::new(1, 1, if cells.z > 1 { 1 } else { 0 })
}

#[derive(Clone)]
pub struct SmokeFrame {
    pub(super) domain: Domain,
    pub(super) is_periodic: [bool; 3],
    smoke: Channel,
    heat: Channel,
    fuel: Channel,
    pressure: Channel,
    velocity: [Channel; 3],
    /// The smoke times each component of its colour. They are empty if there is one `colour` everywhere.
    tints: [Channel; 3],
    colour: Option<Vec3>,
    tracers: Arc<Vec<Vec3>>,
    energy: f64,
    /// What the grid holds where bodies and liquids are, which is no gas.
    displaced: Balance,
    history: History,
}

impl SmokeFrame {
    pub(super) fn of<K: Kernels>(flow: &mut Flow<K>, history: History) -> Result<Self, Error> {
        let Flow { kernels, smoke, lattice, .. } = flow;
        let domain = smoke.domain();
        let cell = smoke.cell;
        let mut channel = |field: Option<&K::Field>, scale: f32| {
            field.map_or(Ok(Channel::default()), |field| {
                kernels.read(field, |values| Channel::quantise(lattice, values, scale))
            })
        };
        let scalar =
            |scalar: Scalar| flow.scalars.iter().find(|(kind, _)| *kind == scalar).map(|(_, field)| field);
        let mut frame = Self {
            domain,
            is_periodic: [0, 1, 2].map(|axis| lattice.is_periodic(axis)),
            smoke: channel(scalar(Scalar::Smoke), 1.0)?,
            heat: channel(scalar(Scalar::Heat), 1.0)?,
            fuel: channel(scalar(Scalar::Fuel), 1.0)?,
            pressure: channel(Some(&flow.pressure), smoke.density * cell * cell)?,
            velocity: Default::default(),
            tints: Default::default(),
            colour: smoke.one_colour(),
            tracers: Arc::default(),
            energy: 0.5
                * f64::from(smoke.density * domain.cell_volume() * cell * cell)
                * flow.norms.sum_of_squares,
            displaced: Balance::default(),
            history,
        };
        for axis in 0..3 {
            frame.velocity[axis] = channel(flow.velocity.get(axis), cell)?;
            frame.tints[axis] = channel(scalar(Scalar::Colour(axis)), 1.0)?;
        }
        frame.displaced = frame.behind(&flow.solids.cuts, smoke.density);
        let mut tracers = vec![Vec3::ZERO; smoke.tracers as usize];
        for (axis, field) in flow.tracers.iter().enumerate() {
            kernels.read(field, |coordinates| {
                for (tracer, coordinate) in tracers.iter_mut().zip(coordinates) {
                    tracer[axis] = domain.origin[axis] + coordinate * domain.spacing[axis];
                }
            })?;
        }
        frame.tracers = Arc::new(tracers);
        Ok(frame)
    }

    /// Each face stands for a cell's volume, and moves along its own axis.
    fn behind(&self, cuts: &[CutFace], density: f32) -> Balance {
        let mut sums = Balance::default();
        for cut in cuts {
            let mass = (1.0 - cut.open) * density * self.domain.cell_volume();
            let point = self.domain.world(cut.cell.as_vec3() + Kind::Velocity(cut.axis).offset());
            let velocity = Vec3::AXES[cut.axis] * self.read(&self.velocity[cut.axis], cut.cell);
            sums.add(mass.into(), point.as_dvec3(), velocity.as_dvec3());
        }
        sums.mass /= if self.domain.is_flat() { 2.0 } else { 3.0 };
        sums
    }

    /// The sums over the gas, of this density, outside bodies and liquids.
    pub fn balance(&self, density: f32) -> Balance {
        let mass = f64::from(density * self.domain.cell_volume());
        let mut sums = Balance::default();
        for (position, velocity) in self.velocities() {
            sums.add(mass, position.as_dvec3(), velocity.as_dvec3());
        }
        Balance {
            mass: sums.mass - self.displaced.mass,
            momentum: sums.momentum - self.displaced.momentum,
            angular_momentum: sums.angular_momentum - self.displaced.angular_momentum,
            kinetic_energy: (self.energy - self.displaced.kinetic_energy).max(0.0),
            ..sums
        }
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

    /// The kinetic energy in joules, from the velocities before they were quantised.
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
        let ghost = ghost_cells(cells);
        let size = (cells + 2 * ghost).as_usizevec3();
        let padded = (cell.clamp(-ghost, cells - 1 + ghost) + ghost).as_usizevec3();
        channel
            .codes
            .get(padded.x + size.x * (padded.y + size.y * padded.z))
            .map_or(0.0, |&code| channel.unit * f32::from(code))
    }

    /// The value at a cell's centre.
    pub fn in_cell(&self, quantity: Quantity, cell: IVec3) -> f32 {
        let velocity = |axis: usize, cell: IVec3| {
            0.5 * (self.read(&self.velocity[axis], cell)
                + self.read(&self.velocity[axis], cell + IVec3::AXES[axis]))
        };
        let derivative = |component: usize, along: usize| {
            0.5 * (velocity(component, cell + IVec3::AXES[along])
                - velocity(component, cell - IVec3::AXES[along]))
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
                derivative((axis + 2) % 3, (axis + 1) % 3) - derivative((axis + 1) % 3, (axis + 2) % 3)
            }
        }
    }

    /// The low and the high corner of the box around the cells with more smoke or more heat than these.
    pub fn cells_over(&self, thresholds: [f32; 2]) -> Option<[IVec3; 2]> {
        let cells = self.cells();
        let ghost = ghost_cells(cells);
        let size = cells + 2 * ghost;
        let mut corners = None;
        for (channel, threshold) in [&self.smoke, &self.heat].into_iter().zip(thresholds) {
            let threshold = (threshold / channel.unit) as i16;
            let is_over = |&code: &i16| code > threshold;
            for (number, row) in (0..).zip(channel.codes.chunks(size.x as usize)) {
                for x in [row.iter().position(is_over), row.iter().rposition(is_over)].into_iter().flatten() {
                    let padded = IVec3::new(x as i32, number % size.y, number / size.y);
                    let cell = (padded - ghost).clamp(IVec3::ZERO, cells - 1);
                    let [low, high] = corners.unwrap_or([cell; 2]);
                    corners = Some([low.min(cell), high.max(cell)]);
                }
            }
        }
        corners
    }

    /// The colour of the smoke in a cell, in sRGB.
    pub fn colour(&self, cell: IVec3) -> Vec3 {
        let tint = || Vec3::from_array(self.tints.each_ref().map(|tint| self.read(tint, cell)));
        self.colour.unwrap_or_else(|| {
            (tint() / self.read(&self.smoke, cell).max(MIN_SMOKE)).clamp(Vec3::ZERO, Vec3::ONE)
        })
    }

    /// The value at a point in metres, or at the nearest point in the box, by trilinear interpolation.
    pub fn at(&self, quantity: Quantity, point: Vec3) -> f32 {
        let offset = if let Quantity::Velocity(axis) = quantity {
            Kind::Velocity(axis).offset()
        } else {
            Vec3::splat(0.5)
        };
        let position = self.domain.local(point).max(Vec3::ZERO).min(self.domain.extent) - offset;
        let position = if self.domain.is_flat() { position.with_z(0.0) } else { position };
        let low = position.floor().as_ivec3();
        let term = |cell: IVec3| {
            (1.0 - (cell.as_vec3() - position).abs()).element_product()
                * match quantity {
                    Quantity::Velocity(axis) => self.read(&self.velocity[axis], cell),
                    _ => self.in_cell(quantity, cell),
                }
        };
        keys_between((low, low + ghost_cells(self.cells()))).map(term).sum()
    }
}

impl LayerData for SmokeFrame {
    fn attributes(&self) -> Result<Attributes, Error> {
        let mut attributes = domain_attributes(&self.domain)
            .with("periodic", self.is_periodic.to_vec())
            .with_value("energy", self.energy)
            .with_value("displaced_mass", self.displaced.mass)
            .with_value("displaced_momentum", self.displaced.momentum)
            .with_value("displaced_angular_momentum", self.displaced.angular_momentum)
            .with_value("displaced_energy", self.displaced.kinetic_energy)
            .with_value("history_bytes", self.history.bytes)
            .with_value("history_plain_bytes", self.history.plain_bytes)
            .with_value("history_error", self.history.error);
        attributes.insert_unless_empty("colour", Array::from_iter(self.colour));
        attributes.insert_unless_empty("tracer_position", self.tracers.clone());
        self.smoke.add_to(&mut attributes, "smoke");
        self.heat.add_to(&mut attributes, "heat");
        self.fuel.add_to(&mut attributes, "fuel");
        self.pressure.add_to(&mut attributes, "pressure");
        for axis in 0..3 {
            self.velocity[axis].add_to(&mut attributes, VELOCITY_NAMES[axis]);
            self.tints[axis].add_to(&mut attributes, TINT_NAMES[axis]);
        }
        Ok(attributes)
    }

    /// Its points are its tracers.
    fn points(&self) -> Result<Option<Attributes>, Error> {
        Ok((!self.tracers.is_empty()).then(|| Attributes::default().with("position", self.tracers.clone())))
    }
}

impl TypedLayer for SmokeFrame {
    const TAG: &'static str = "flotsam.smoke";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let domain = read_domain(attributes)?;
        let channel = |name: &str| Channel::from_attributes(attributes, name, domain.cells());
        let channels = |[x, y, z]: [&str; 3]| Some([channel(x)?, channel(y)?, channel(z)?]);
        Some(Self {
            domain,
            is_periodic: attributes.get("periodic")?.try_into().ok()?,
            smoke: channel("smoke")?,
            heat: channel("heat")?,
            fuel: channel("fuel")?,
            pressure: channel("pressure")?,
            velocity: channels(VELOCITY_NAMES)?,
            tints: channels(TINT_NAMES)?,
            colour: attributes.value("colour"),
            tracers: attributes.shared("tracer_position").unwrap_or_default(),
            energy: attributes.value("energy")?,
            displaced: Balance {
                mass: attributes.value("displaced_mass").unwrap_or_default(),
                momentum: attributes.value("displaced_momentum").unwrap_or_default(),
                angular_momentum: attributes.value("displaced_angular_momentum").unwrap_or_default(),
                kinetic_energy: attributes.value("displaced_energy").unwrap_or_default(),
                ..Balance::default()
            },
            history: History {
                bytes: attributes.value("history_bytes")?,
                plain_bytes: attributes.value("history_plain_bytes")?,
                error: attributes.value("history_error")?,
            },
        })
    }
}
