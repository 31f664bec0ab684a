//! The part of the liquid that lives on a device: its particles, and the stages of a step.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DVec3, IVec3, Vec3};

use super::Liquid;
use super::air::{AirPlan, GridCells};
use super::grid_only::SavedBand;
use super::openings::Openings;
use super::walls::AttachedLiquid;
use crate::coupling::{MobilityBlock, SolveResult};
use crate::cut_cells::Obstacle;
use crate::emit::{Sink, SpawnedParticles, Traffic};
use crate::error::{Error, Part};
use crate::forces::ForceField;
use crate::grid::Domain;
use crate::markers::HeldLiquid;
use crate::markers::particles::Particles;
use crate::report::Report;
use crate::rigid::{Motion, Wrench};

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub count: usize,
    /// In cells a second; infinite if any velocity is not finite.
    pub top_speed: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub dt: f32,
    /// How long forces act. Velocities belong to the middles of steps (leapfrog), so it is from the last
    /// middle to this one.
    pub span: f32,
    /// In cells/s², scaled so that over `dt` it does what gravity does over `span`.
    pub gravity: Vec3,
    /// The FLIP share of the FLIP/PIC blend over this step: how much of its own velocity a particle keeps.
    pub flip_ratio: f32,
    /// Whether a frame follows, which shows the pressure.
    pub ends_frame: bool,
}

impl Step {
    /// A step that takes no time, and only corrects the particles' density.
    pub const REDISTRIBUTION: Self =
        Self { dt: 0.0, span: 0.0, gravity: Vec3::ZERO, flip_ratio: 1.0, ends_frame: false };
}

/// The particles that a step took out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removed {
    pub drained: usize,
    /// Those that left by an open side of the tank.
    pub escaped: usize,
}

impl Removed {
    pub fn total(self) -> usize {
        self.drained + self.escaped
    }

    pub(super) fn count_in(&mut self, sink: &Sink, count: usize) {
        if sink.is_exit { self.escaped += count } else { self.drained += count }
    }
}

/// Sums over the particles, each times its density over the liquid's. Lengths are in cells.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub mass: f64,
    pub position: DVec3,
    pub speed_squared: f64,
}

/// What goes onto the grid with the particles.
#[derive(Clone, Copy)]
pub struct Assembly<'a> {
    pub step: Step,
    pub obstacles: &'a [Obstacle],
    pub openings: &'a Openings,
    /// In cells: where the wetness is read.
    pub sample_points: &'a [Vec3],
}

/// Decides what the air does, given the grid's cells and a way to read the volume that is free of liquid in some.
pub type PlanAir<'a> =
    dyn FnMut(&GridCells, &mut dyn FnMut(&[u32]) -> Result<Vec<f32>, Error>) -> Result<AirPlan, Error> + 'a;

/// The first and the last key of a box of tiles.
pub type TileRange = (IVec3, IVec3);

pub struct Wetting {
    /// For each obstacle that is dynamic, whether the liquid may push it.
    pub are_wet: Vec<bool>,
    /// From 0 to 1, at each of the points that were asked about.
    pub wetness: Vec<f32>,
    /// The liquid that moves with thin walls.
    pub attached: Vec<AttachedLiquid>,
}

impl Traffic {
    /// All that joins a liquid of `count` particles, within `budget` bytes.
    pub fn emit(
        &self,
        liquid: &Liquid,
        mut count: usize,
        budget: u64,
        obstacles: &[Obstacle],
    ) -> Result<Vec<SpawnedParticles>, Error> {
        let domain = liquid.domain();
        let mut spawned = Vec::new();
        for stream in self.streams.iter().filter(|stream| stream.emits) {
            // A huge inflow is refused before any of its particles exist.
            let cells_per_tile = domain.tile_size().element_product() as usize;
            let affordable = (budget / liquid.memory_cost().bytes(0.0, cells_per_tile as f64)) as usize;
            let tiles = domain.tiles_in(stream.bounds(&domain)).take(affordable.saturating_add(1));
            liquid.afford(count, tiles.count() * cells_per_tile, budget)?;
            let emitted = stream.emit(&domain, obstacles, 1.0);
            count += emitted.iter().map(|(_, particles)| particles.len()).sum::<usize>();
            liquid.afford(count, 0, budget)?;
            spawned.extend(emitted);
        }
        spawned.extend_from_slice(&self.spawned);
        Ok(spawned)
    }
}

/// Gives the particles as they were when it was made, whatever the solver has done since.
pub type PendingParticles = Box<dyn FnOnce() -> Result<Arc<Particles>, Error> + Send>;

/// A step is [`Self::apply_forces`] if there are forces, [`Self::assemble`], one [`Self::solve`] or more, and
/// [`Self::finish`]. Then the bodies move, and [`Self::advect`] follows.
pub trait Backend: Send {
    /// Whether the work is done by the thread pool, and not by a device that the caller waits for.
    fn uses_threads(&self) -> bool;

    /// Replaces the particles.
    fn load(
        &mut self,
        particles: Particles,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<(), Error>;

    /// The state of a level-set liquid, which has no particles.
    fn fields(&self) -> Option<Arc<SavedBand>> {
        None
    }

    fn load_fields(&mut self, _fields: &SavedBand, _obstacles: &[Obstacle]) -> Result<(), Error> {
        Err(Error::ForeignCheckpoint)
    }

    fn statistics(&self) -> Statistics;

    fn moments(&mut self, cancel: &AtomicBool) -> Result<Moments, Error>;

    /// Keeps these tiles in the grid from the next sorting of the particles on.
    fn reserve(&mut self, ranges: &[TileRange]);

    /// Lets rough walls and bodies drag on the liquid for `span` seconds. Returns the impulse on each obstacle.
    fn drag_on_walls(&mut self, _obstacles: &[Obstacle], _span: f32) -> Result<Vec<Wrench>, Error> {
        Err(Error::Invalid(Part::Fluid, "only FLIP particles on the CPU feel `roughness`".into()))
    }

    /// Lets forces act on the particles for `span` seconds.
    fn apply_forces(
        &mut self,
        force_fields: &[ForceField],
        span: f32,
        obstacles: &[Obstacle],
        report: &mut Report,
    ) -> Result<(), Error>;

    /// Puts the particles and the obstacles on the grid, and then the air.
    fn assemble(
        &mut self,
        assembly: Assembly,
        plan_air: &mut PlanAir,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error>;

    /// Finds the pressure and the viscous stress, for obstacles that move as given but for what `blocks` let
    /// those do.
    fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error>;

    /// As of the last solve: the velocity at a point, and the part of it that the pressure gave.
    fn flow_at(&self, _point: Vec3) -> Result<[Vec3; 2], Error> {
        Err(Error::Device("no GPU kernel moves bodies that the liquid does not feel".into()))
    }

    /// Makes the flow for the particles from the last solve, with the obstacles moving as they finally do.
    fn finish(
        &mut self,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error>;

    /// Moves the particles along that flow, clear of the bodies in their new places, and lets them come and
    /// go.
    fn advect(
        &mut self,
        obstacles: &[Obstacle],
        traffic: &Traffic,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Removed, Error>;

    /// Repeats the volume correction alone, a few times at most, until the particles take up `enough` cells.
    /// Returns whether they do.
    fn redistribute(
        &mut self,
        enough: f64,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<bool, Error>;

    /// Hands `digest` bytes that depend on every bit of every particle.
    fn digest(&self, digest: &mut dyn FnMut(&[u8]));

    fn particles(&mut self) -> Result<PendingParticles, Error>;

    fn frame(&mut self) -> Result<Arc<dyn HeldLiquid>, Error>;
}

/// Tiles that a body or a pocket of air needs: those in the range `wanted` must exist if there is a particle in the range
/// `watched`.
pub struct Margin {
    pub watched: TileRange,
    pub wanted: TileRange,
}

/// The `reserved` tiles, and those where a dynamic body meets the tank or another body. Pressure must be able to get all
/// the way under it.
pub fn margins(domain: &Domain, obstacles: &[Obstacle], reserved: &[TileRange]) -> Vec<Margin> {
    let around = |obstacle: &Obstacle| obstacle.solid.bounds.grown(domain.cell());
    let far = domain.last_tile();
    let walls = [(1, 0), (0, 0), (0, far.x), (2, 0), (2, far.z)];
    let mut margins: Vec<_> = reserved.iter().map(|&wanted| Margin { watched: wanted, wanted }).collect();
    for obstacle in
        obstacles.iter().filter(|obstacle| obstacle.motion == Motion::Dynamic && obstacle.is_resolved())
    {
        let Some(watched @ (first, last)) = domain.tile_range(around(obstacle)) else { continue };
        if obstacle.is_rigid_fluid {
            margins.push(Margin { watched, wanted: watched });
        }
        for &(axis, wall) in &walls[..if domain.is_flat() { 3 } else { 5 }] {
            if (first[axis]..=last[axis]).contains(&wall) {
                let mut wanted = watched;
                wanted.0[axis] = wall;
                wanted.1[axis] = wall;
                margins.push(Margin { watched, wanted });
            }
        }
        let others = obstacles
            .iter()
            .filter(|other| obstacle.is_touching && other.body != obstacle.body && other.is_resolved());
        let shared = others.map(|other| around(other).intersection(around(obstacle)));
        let tiles = shared.filter(|bounds| !bounds.is_empty()).filter_map(|bounds| domain.tile_range(bounds));
        margins.extend(tiles.map(|wanted| Margin { watched, wanted }));
    }
    margins
}
