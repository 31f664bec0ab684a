//! The gas as a playback frame, in 16 bits a value.

use std::sync::Arc;

use flotsam_core::{Array, Attributes};
use glam::{IVec3, UVec3, Vec3};

use super::Smoke;
use super::active::Block;
use super::channel::{Channel, ghost_cells};
use super::flow::Flow;
use super::kernels::{CutFace, Kernels};
use super::lattice::Kind;
use super::scalars::Scalar;
use crate::emit::Ledger;
use crate::error::Error;
use crate::frame::grid::{domain_attributes, read_domain};
use crate::frame::{Balance, LayerData, TypedLayer};
use crate::geometry::Bounds;
use crate::grid::{Domain, keys_between};

/// In cells: the size that stands for a tank's where there is none.
const OPEN_AIR_SPAN: f32 = 80.0;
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

#[derive(Clone)]
pub struct SmokeFrame {
    /// Of the tank, or of the grid if there is no tank.
    pub(super) domain: Domain,
    /// The cells that the channels hold.
    block: Block,
    is_unbounded: bool,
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
    /// What has been emitted, drained and let out, of smoke, then heat, then fuel. An older release's frame has none.
    ledgers: Vec<f64>,
}

impl SmokeFrame {
    /// The `flow` is on a `block` of the `whole` gas's tank.
    pub(super) fn of<K: Kernels>(
        flow: &mut Flow<K>,
        whole: &Smoke,
        block: Block,
        history: History,
    ) -> Result<Self, Error> {
        let ledger = |scalar: Scalar| {
            let Ledger { emitted, drained, escaped } =
                flow.index_of(scalar).map(|at| flow.accounts[at].ledger).unwrap_or_default();
            [emitted, drained, escaped].map(|cells| cells * f64::from(flow.smoke.domain().cell_volume()))
        };
        let ledgers = [Scalar::Smoke, Scalar::Heat, Scalar::Fuel].map(ledger).concat();
        let Flow { kernels, smoke, lattice, .. } = flow;
        let domain = smoke.domain();
        let cell = smoke.cell;
        let is_own_tank = whole.is_unbounded || whole.carried.is_some();
        let mut pressure = kernels.copy(&flow.pressure);
        kernels.stamp(&mut pressure, &flow.pockets.pressures(lattice));
        kernels.fill_ghosts(&mut pressure, Kind::Pressure);
        let mut channel = |field: Option<&K::Field>, scale: f32| {
            field.map_or(Ok(Channel::default()), |field| {
                kernels.read(field, |values| Channel::quantise(lattice, values, scale))
            })
        };
        let scalar =
            |scalar: Scalar| flow.scalars.iter().find(|(kind, _)| *kind == scalar).map(|(_, field)| field);
        let mut frame = Self {
            domain: if is_own_tank { domain } else { whole.domain() },
            block: if is_own_tank { smoke.whole() } else { block },
            is_unbounded: whole.is_unbounded,
            ledgers,
            is_periodic: [0, 1, 2].map(|axis| lattice.is_periodic(axis)),
            smoke: channel(scalar(Scalar::Smoke), 1.0)?,
            heat: channel(scalar(Scalar::Heat), 1.0)?,
            fuel: channel(scalar(Scalar::Fuel), 1.0)?,
            pressure: channel(Some(&pressure), smoke.density * cell * cell)?,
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
            frame.velocity[axis].beyond = flow.far_velocity[axis] * cell;
            frame.tints[axis] = channel(scalar(Scalar::Colour(axis)), 1.0)?;
        }
        frame.displaced = frame.behind(&flow.solids.cuts, smoke.density);
        frame.tracers =
            Arc::new(flow.read_tracers()?.into_iter().map(|tracer| domain.world(tracer)).collect());
        Ok(frame)
    }

    /// Each face stands for a cell's volume, and moves along its own axis.
    fn behind(&self, cuts: &[CutFace], density: f32) -> Balance {
        let mut sums = Balance::default();
        for cut in cuts {
            let mass = (1.0 - cut.open) * density * self.domain.cell_volume();
            let cell = cut.cell + self.block.first;
            let point = self.domain.world(cell.as_vec3() + Kind::Velocity(cut.axis).offset());
            let velocity = Vec3::AXES[cut.axis] * self.read(&self.velocity[cut.axis], cell);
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
        let [all, gridded] =
            [self.cells(), self.block.end - self.block.first].map(|cells| cells.as_dvec3().element_product());
        Balance {
            mass: sums.mass + mass * (all - gridded) - self.displaced.mass,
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

    /// The first and the last of the cells that have a grid. The gas in the others is clear.
    pub fn gridded_cells(&self) -> (IVec3, IVec3) {
        (self.block.first, self.block.end - 1)
    }

    /// Whether it has no tank, so that its bounds follow the smoke and there is air beyond them.
    pub fn is_unbounded(&self) -> bool {
        self.is_unbounded
    }

    /// In metres: the sides of its tank, or what stands for them. They are the same in every frame.
    pub fn span(&self) -> Vec3 {
        if self.is_unbounded { OPEN_AIR_SPAN * self.domain.spacing } else { self.bounds().size() }
    }

    /// Of smoke, heat or fuel, in m³ times its unit. What fire makes is emitted, and what fades or burns is drained.
    pub fn ledger(&self, quantity: Quantity) -> Option<Ledger> {
        let number =
            [Quantity::Smoke, Quantity::Heat, Quantity::Fuel].iter().position(|&kept| kept == quantity)?;
        let &[emitted, drained, escaped] = self.ledgers.as_chunks().0.get(number)?;
        Some(Ledger { emitted, drained, escaped })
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

    /// A cell outside the tank and its ghosts counts as the nearest of those.
    #[inline]
    fn read(&self, channel: &Channel, cell: IVec3) -> f32 {
        let Block { first, end } = self.block;
        let ghost = ghost_cells(end - first);
        let cell = if self.is_unbounded { cell } else { cell.clamp(-ghost, self.cells() - 1 + ghost) };
        channel.at(cell.saturating_sub(first), end - first)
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
        let cells = self.block.end - self.block.first;
        let ghost = ghost_cells(cells);
        let size = cells + 2 * ghost;
        let mut corners = None;
        for (channel, threshold) in [&self.smoke, &self.heat].into_iter().zip(thresholds) {
            let threshold = (threshold / channel.unit) as i16;
            let is_over = |&code: &i16| code > threshold;
            for (number, row) in (0..).zip(channel.codes.chunks(size.x as usize)) {
                for x in [row.iter().position(is_over), row.iter().rposition(is_over)].into_iter().flatten() {
                    let padded = IVec3::new(x as i32, number % size.y, number / size.y);
                    let cell = (padded - ghost).clamp(IVec3::ZERO, cells - 1) + self.block.first;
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
        // With no tank, a point that is past the ghost cells reads the far air.
        let reach = Vec3::splat(if self.is_unbounded { 3.0 } else { 0.0 });
        let position = self.domain.local(point).max(-reach).min(self.domain.extent + reach) - offset;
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
            .with("block", [self.block.first, self.block.end].map(|cell| cell.as_uvec3().to_array()).concat())
            .with_value("unbounded", self.is_unbounded)
            .with("ledgers", self.ledgers.clone())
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
        let block = match attributes.get::<u32>("block") {
            Some(&[x, y, z, end_x, end_y, end_z]) => Block {
                first: UVec3::new(x, y, z).as_ivec3(),
                end: UVec3::new(end_x, end_y, end_z).as_ivec3(),
            },
            _ => Block { first: IVec3::ZERO, end: domain.cells() },
        };
        let fits = block.first.min_element() >= 0
            && block.first.cmplt(block.end).all()
            && block.end.cmple(domain.cells()).all();
        let cells = fits.then(|| block.end - block.first)?;
        let channel = |name: &str| Channel::from_attributes(attributes, name, cells);
        let channels = |[x, y, z]: [&str; 3]| Some([channel(x)?, channel(y)?, channel(z)?]);
        Some(Self {
            domain,
            block,
            is_unbounded: attributes.value("unbounded").unwrap_or_default(),
            ledgers: attributes.get("ledgers").map(<[f64]>::to_vec).unwrap_or_default(),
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
