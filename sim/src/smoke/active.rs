//! The part of a tank that has a grid.
//!
//! It is a box of whole tiles around all that happens: smoke, swirl, fast gas, emitters and moving bodies. The air beyond
//! has no vorticity, so it only gives way, and the box's far sides are open.

use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::costs::MAX_CELLS_PER_AXIS;
use super::flow::Flow;
use super::kernels::Kernels;
use super::scalars::Scalar;
use super::{Current, Side, Smoke};
use crate::emit::{Emitter, EmitterKind, EmitterState};
use crate::error::Error;
use crate::geometry::Bounds;
use crate::grid::{Domain, EDGE};
use crate::rigid::Motion;
use crate::solver::{Fluid, Substep};

/// A tank with no more cells costs so little that all of it has a grid.
const SMALL_TANK: f64 = 131_072.0;
/// So does one that the box would take this share of.
const MOST_SHARE: f64 = 0.5;
/// The box reaches past the gas's activity by this share of the activity's middle side, and by at least so many cells.
const MARGIN_SHARE: f32 = 0.3;
const LEAST_MARGIN: f32 = 8.0;
/// It reaches past a moving body by this many times the body's middle side.
const BODY_MARGIN: f32 = 1.5;
/// With no tank, moving gas and bodies count within the smoke's middle side of the smoke, or within so many cells.
const LEAST_REACH: f32 = 16.0;
/// It is fitted anew once less than this share of a margin is left,
const MARGIN_KEPT: f32 = 0.7;
/// or once it is so many times as large as it need be.
const MOST_WASTE: f64 = 2.0;
/// Gas is active where it has over these shares of the most smoke, heat or fuel, vorticity, or kinetic energy.
const ACTIVE_SCALAR: f32 = 1e-3;
const ACTIVE_VORTICITY: f32 = 0.05;
const ACTIVE_ENERGY: f32 = 0.1;
/// In so many cells at a side, the gas's motion has the errors of that side, and does not count.
const UNSURE_LAYERS: i32 = 3;
/// For estimates, the box is taken to grow to so many times its first length along each axis.
const LIKELY_GROWTH: f32 = 3.0;

/// A box of a tank's cells, from the `first` to just before the `end`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Block {
    pub first: IVec3,
    pub end: IVec3,
}

impl Block {
    pub fn contains(self, cell: IVec3) -> bool {
        cell.cmpge(self.first).all() && cell.cmplt(self.end).all()
    }

    /// In its own cells: what it shares with the `next` block of a `tank`, and that without a layer on each far side.
    pub fn shared_with(self, next: Self, tank: IVec3) -> [Self; 2] {
        let first = self.first.max(next.first);
        let end = self.end.min(next.end);
        let inner = [first + IVec3::from(first.cmpgt(IVec3::ZERO)), end - IVec3::from(end.cmplt(tank))];
        [[first, end], inner].map(|[first, end]| Self { first: first - self.first, end: end - self.first })
    }

    fn volume(self) -> f64 {
        (self.end - self.first).as_dvec3().element_product()
    }

    fn bounds(self) -> Bounds {
        Bounds::new(self.first.as_vec3(), self.end.as_vec3())
    }
}

/// What needs a grid, in metres.
struct Activity {
    gas: Bounds,
    bodies: Vec<Bounds>,
}

fn middle_side(bounds: Bounds) -> f32 {
    let size = bounds.size();
    size.element_sum() - size.min_element() - size.max_element()
}

impl Smoke {
    /// A gas with no tank, around a `centre`. Its `tank` is as large as any may be, and open all round.
    pub fn unbounded(centre: Vec3, cell: f32) -> Self {
        let middle = (centre / cell).round() * cell;
        let half = 0.5 * MAX_CELLS_PER_AXIS as f32 * cell;
        Self {
            sides: [[Side::Open; 2]; 3],
            is_unbounded: true,
            ..Self::new(Bounds::new(middle - half, middle + half), cell)
        }
    }

    pub(super) fn whole(&self) -> Block {
        Block { first: IVec3::ZERO, end: self.cells() }
    }

    /// Whether anything in its description stirs all of its tank, or leaves a smaller grid nothing to gain.
    fn needs_whole_tank(&self) -> bool {
        let has_emitters = !self.fills.is_empty() || !self.inflows.is_empty();
        let is_sliding = |side: &Side| matches!(side, Side::Stick(velocity) if *velocity != Vec3::ZERO);
        let is_everywhere = self.currents.iter().any(|current| matches!(current, Current::Eddies { .. }))
            || self.sides.as_flattened().iter().any(is_sliding)
            || self.is_periodic()
            || (!has_emitters && (self.currents.is_empty() || self.tracers > 0));
        let is_small = self.is_flat() || self.cell_count() <= SMALL_TANK;
        let is_too_long = self.cells().max_element() > MAX_CELLS_PER_AXIS;
        !self.is_unbounded && (is_everywhere || is_small || is_too_long || self.carried.is_some())
    }

    pub(super) fn first_block(&self) -> Block {
        if self.needs_whole_tank() {
            return self.whole();
        }
        let emitters =
            self.fills.iter().chain(&self.inflows).map(|emitter| emitter.shape.bounds().moved(emitter.pose));
        let gas = self.around(emitters.chain(self.currents.iter().map(Current::bounds)));
        let needed = self.cells_for(&Activity { gas, bodies: Vec::new() }, 1.0);
        let middle = 0.5 * self.cells().as_vec3();
        self.block_around(if needed.is_empty() { Bounds::new(middle, middle) } else { needed })
    }

    /// The box around what the `parts` have in the tank.
    fn around(&self, parts: impl IntoIterator<Item = Bounds>) -> Bounds {
        let tank = self.domain().bounds().grown(self.cell);
        let within = parts.into_iter().map(|part| part.intersection(tank)).filter(|part| !part.is_empty());
        within.fold(Bounds::EMPTY, |all, more| all.union(more))
    }

    /// Where moving gas and bodies count, given the box of the `smoke`. With no tank, a body may fall for ever.
    fn reach_from(&self, smoke: Bounds) -> Bounds {
        if !self.is_unbounded || smoke.is_empty() || !self.currents.is_empty() {
            return self.tank.grown(self.cell);
        }
        smoke.grown(middle_side(smoke).max(LEAST_REACH * self.cell))
    }

    /// The same gas in the part of its tank that has a grid at the start.
    pub fn first_grid(&self) -> Self {
        self.part(self.first_block())
    }

    /// The same in the part that a shot is likely to need.
    pub fn likely_grid(&self) -> Self {
        if self.needs_whole_tank() {
            return self.clone();
        }
        let first = self.first_block().bounds();
        self.part(self.block_around(first.grown(0.5 * (LIKELY_GROWTH - 1.0) * middle_side(first))))
    }

    /// The same gas in a `block` of its tank.
    pub(super) fn part(&self, block: Block) -> Self {
        let mut part = self.clone();
        if block != self.whole() {
            let corner = |cells: IVec3| {
                (self.domain().origin.as_dvec3() + cells.as_dvec3() * f64::from(self.cell)).as_vec3()
            };
            part.tank = Bounds::new(corner(block.first), corner(block.end));
            for (axis, [low, high]) in part.sides.iter_mut().enumerate() {
                *low = if block.first[axis] > 0 { Side::Open } else { *low };
                *high = if block.end[axis] < self.cells()[axis] { Side::Open } else { *high };
            }
        }
        part
    }

    /// In cells: the box around an `activity`, with a `share` of its margins.
    fn cells_for(&self, activity: &Activity, share: f32) -> Bounds {
        let domain = self.domain();
        let least_margin = LEAST_MARGIN.max(2.0 * self.cfl);
        let with_margin = |bounds: Bounds, margin_share: f32| {
            let within = bounds.intersection(domain.bounds().grown(self.cell));
            let cells = (!within.is_empty())
                .then(|| Bounds::new(domain.local(within.min), domain.local(within.max)))?;
            Some(cells.grown(share * least_margin.max(margin_share * middle_side(cells))))
        };
        let bodies = activity.bodies.iter().map(|&bounds| with_margin(bounds, BODY_MARGIN));
        let all = bodies.chain([with_margin(activity.gas, MARGIN_SHARE)]).flatten();
        all.fold(Bounds::EMPTY, |all, more| all.union(more)).intersection(self.whole().bounds())
    }

    /// The block of whole tiles around some `cells`.
    fn block_around(&self, cells: Bounds) -> Block {
        const TILE: i32 = EDGE as i32;
        let tank = self.cells();
        let low = cells.min.floor().as_ivec3().clamp(IVec3::ZERO, tank);
        let needed = cells.max.ceil().as_ivec3().clamp(low, tank) - low;
        let size = ((needed.max(IVec3::ONE) + TILE - 1) / TILE * TILE).min(tank);
        let first = (low - (size - needed) / 2).clamp(IVec3::ZERO, tank - size);
        // A side of the tank that is nearly reached is truer than a far side.
        let block = Block {
            first: IVec3::select(first.cmplt(IVec3::splat(TILE / 2)), IVec3::ZERO, first),
            end: IVec3::select((first + size).cmpgt(tank - TILE / 2), tank, first + size),
        };
        // Flow along a duct does not fade with distance.
        let is_duct = (block.end - block.first).cmpeq(tank).bitmask().count_ones() >= 2;
        if is_duct || block.volume() > MOST_SHARE * self.cell_count() { self.whole() } else { block }
    }

    /// The block for a step, where the `flow` has had the `current` one.
    pub(super) fn next_block<K: Kernels>(
        &self,
        current: Block,
        flow: &mut Flow<K>,
        step: &Substep,
    ) -> Result<Block, Error> {
        // In a tank, a force or a liquid may stir any part.
        let is_stirred = !step.force_fields.is_empty() || !step.liquids.is_empty();
        if current == self.whole() || (is_stirred && !self.is_unbounded) {
            return Ok(self.whole());
        }
        let emitter_bounds = |(inflow, state): (&Emitter, &EmitterState)| {
            (state.open && inflow.kind != EmitterKind::Drain).then(|| inflow.shape.bounds().moved(state.pose))
        };
        let emitters = step
            .emitters()
            .into_iter()
            .flat_map(|states| self.inflows.iter().zip(states).filter_map(emitter_bounds));
        let smoke = self.around(emitters.chain(flow.scalar_bounds()?));
        let reach = self.reach_from(smoke);
        // Where all the air is stirred, only what it carries counts.
        let motion = if is_stirred { Vec::new() } else { flow.motion_bounds()? };
        let activity = Activity {
            gas: self.around(motion.into_iter().map(|bounds| bounds.intersection(reach)).chain([smoke])),
            bodies: moving_bodies(step).into_iter().map(|bounds| bounds.intersection(reach)).collect(),
        };
        let needed = self.cells_for(&activity, 1.0);
        if needed.is_empty() {
            return Ok(current);
        }
        let fitted = self.block_around(needed);
        let least = self.cells_for(&activity, MARGIN_KEPT);
        let has_room = current.bounds().contains(least.min) && current.bounds().contains(least.max);
        let kept = if has_room { current } else { self.block_around(needed.union(current.bounds())) };
        Ok(if kept.volume() > MOST_WASTE * fitted.volume() { fitted } else { kept })
    }
}

/// The boxes of the bodies that push the gas, or that it drags.
fn moving_bodies(step: &Substep) -> Vec<Bounds> {
    let bounds = |body: usize| {
        let frame = step.bodies.body(body);
        let link = &step.linked[body].link;
        let moves = match step.bodies.motion(body)? {
            Motion::Static => false,
            Motion::Keyframed => link.is_obstacle() && step.after.poses[body] != frame.pose,
            Motion::Dynamic => {
                (link.is_obstacle() || link.moves_body())
                    && (frame.velocity != Vec3::ZERO || frame.spin != Vec3::ZERO)
            }
        };
        (moves || step.linked[body].deforms).then(|| step.linked[body].shape.bounds().moved(frame.pose))
    };
    (0..step.linked.len()).filter_map(bounds).collect()
}

/// In metres: the box around the values over a `share` of the peak, or of the `least_peak`.
fn bounds_over<K: Kernels>(
    kernels: &mut K,
    domain: Domain,
    field: &K::Field,
    share: f32,
    least_peak: f32,
    layers: i32,
) -> Result<Bounds, Error> {
    let peak = kernels.sums(field)?.peak.max(least_peak);
    let corners = kernels.cells_over(field, share * peak, layers)?;
    Ok(corners.map_or(Bounds::EMPTY, |[first, last]| {
        Bounds::new(domain.world(first.as_vec3()), domain.world(last.as_vec3() + 1.0))
    }))
}

impl<K: Kernels> Flow<K> {
    /// The boxes around the smoke, the heat and the fuel.
    fn scalar_bounds(&mut self) -> Result<Vec<Bounds>, Error> {
        let Self { kernels, smoke, scalars, .. } = self;
        let bounds = |(scalar, field): &(Scalar, K::Field)| {
            // In the open, what has faded to nothing must not be followed for ever.
            let emitted = smoke
                .used_materials()
                .filter(|_| smoke.is_unbounded)
                .map(|material| scalar.value_in(material).abs());
            bounds_over(kernels, smoke.domain(), field, ACTIVE_SCALAR, emitted.fold(0.0, f32::max), 0)
        };
        scalars.iter().filter(|(scalar, _)| !matches!(scalar, Scalar::Colour(_))).map(bounds).collect()
    }

    /// The boxes around the swirl and the fast gas.
    fn motion_bounds(&mut self) -> Result<Vec<Bounds>, Error> {
        let Self { kernels, smoke, velocity, .. } = self;
        let fields = [
            (kernels.vorticity_magnitude(velocity), ACTIVE_VORTICITY),
            (kernels.kinetic_energy(velocity), ACTIVE_ENERGY),
        ];
        fields
            .iter()
            .map(|(field, share)| bounds_over(kernels, smoke.domain(), field, *share, 0.0, UNSURE_LAYERS))
            .collect()
    }
}
