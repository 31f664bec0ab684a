//! Smoke and liquid as sparse grids.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;

use flotsam_core::Surface;
use flotsam_graph::Diagnostic;
use flotsam_scene::{Grid, GridClass, Grids, linear};
use flotsam_sim::liquid::LiquidFrame;
use flotsam_sim::smoke::{Quantity, Smoke, SmokeFrame};
use flotsam_sim::surface::LevelSet;
use glam::{IVec3, Vec3, Vec4};
use rayon::prelude::*;

use crate::graphics::diagnose;

/// Less than this much smoke or fuel, or this many kelvin, counts as none.
const MIN_AMOUNT: f32 = 1e-4;
const MIN_KELVIN: f32 = 1e-2;
/// Sides of a cell that differ by less than this share are only rounded differently.
const CUBE_TOLERANCE: f32 = 1e-3;
/// The side of a level set's voxels, in the liquid's cells.
const LEVEL_SET_VOXEL: f32 = 0.5;

/// The offsets to a cell and to its 26 neighbours, X first.
fn neighbourhood() -> impl Iterator<Item = IVec3> {
    (0..27).map(|index| IVec3::new(index % 3, index / 3 % 3, index / 9) - 1)
}

/// The first voxels of a block and of its neighbours.
fn blocks_around(first: IVec3) -> impl Iterator<Item = IVec3> {
    neighbourhood().map(move |offset| first + Grid::BLOCK_SIDE * offset)
}

struct SmokeSampler<'a> {
    smoke: &'a SmokeFrame,
    voxel_size: Vec3,
}

impl SmokeSampler<'_> {
    /// The first voxel of each block that has any of the smoke's cells.
    fn blocks(&self) -> Vec<IVec3> {
        let (first, last) = self.smoke.gridded_cells();
        let first = first / Grid::BLOCK_SIDE;
        let counts = last / Grid::BLOCK_SIDE - first + 1;
        let block = |index: i32| {
            IVec3::new(index % counts.x, index / counts.x % counts.y, index / (counts.x * counts.y))
        };
        (0..counts.element_product()).map(|index| Grid::BLOCK_SIDE * (first + block(index))).collect()
    }

    fn grid<const N: usize>(
        &self,
        name: &'static str,
        class: GridClass,
        blocks: &[IVec3],
        value: impl Fn(IVec3) -> [f32; N] + Sync,
    ) -> Grid {
        let cells = self.smoke.cells();
        let voxel = |cell: IVec3| if cell.cmplt(cells).all() { value(cell) } else { [0.0; N] };
        let block = |&first: &IVec3| {
            let values: Vec<f32> = Grid::voxels(first).flat_map(voxel).collect();
            values.iter().any(|&value| value != 0.0).then_some((first.to_array(), values))
        };
        Grid {
            blocks: blocks.par_iter().filter_map(block).collect(),
            ..Grid::new(name, class, self.smoke.bounds().min, self.voxel_size)
        }
    }

    fn amount(&self, quantity: Quantity, least: f32, cell: IVec3) -> f32 {
        let amount = self.smoke.in_cell(quantity, cell);
        if amount.abs() >= least { amount } else { 0.0 }
    }
}

/// Velocity and colour are kept in and next to the blocks that have any smoke, heat or fuel. If none has, or
/// the grids must be dense, they are kept everywhere.
pub(super) fn smoke_grids(smoke: &SmokeFrame, settings: &Smoke, is_dense: bool) -> Grids {
    // Only a flat grid's one layer may have another depth. OpenVDB's tools need cubes that are exact.
    let spacing = settings.domain().spacing;
    let is_cube = (spacing.z / settings.cell - 1.0).abs() < CUBE_TOLERANCE;
    let sampler =
        SmokeSampler { smoke, voxel_size: if is_cube { Vec3::splat(settings.cell) } else { spacing } };
    let mut blocks = sampler.blocks();
    let fog = |name, quantity, least| {
        sampler.grid(name, GridClass::Fog, &blocks, |cell| [sampler.amount(quantity, least, cell)])
    };
    let mut grids = vec![
        fog("density", Quantity::Smoke, MIN_AMOUNT),
        fog("temperature", Quantity::Heat, MIN_KELVIN),
        fog("fuel", Quantity::Fuel, MIN_AMOUNT),
    ];
    let occupied = grids.iter().flat_map(|grid| grid.blocks.keys());
    let near: BTreeSet<[i32; 3]> =
        occupied.flat_map(|&first| blocks_around(first.into())).map(Into::into).collect();
    if !is_dense && !near.is_empty() {
        blocks.retain(|first| near.contains(&first.to_array()));
    }
    let velocity = |cell| [0, 1, 2].map(|axis| smoke.in_cell(Quantity::Velocity(axis), cell));
    grids.push(sampler.grid("velocity", GridClass::Velocity, &blocks, velocity));
    let colour = |cell| match sampler.amount(Quantity::Smoke, MIN_AMOUNT, cell) > 0.0 {
        true => linear(smoke.colour(cell)).to_array(),
        false => [0.0; 3],
    };
    grids.push(sampler.grid("color", GridClass::Colour, &blocks, colour));
    Grids { grids, cells: Some(smoke.cells()) }
}

/// The signed distance to a liquid's surface, and its velocity.
pub(super) fn liquid_grids(
    liquid: &LiquidFrame,
    surface: &Surface,
    cancel: &AtomicBool,
) -> Result<Grids, Diagnostic> {
    let set =
        LevelSet::new(surface, LEVEL_SET_VOXEL * liquid.cell(), cancel).map_err(|error| diagnose(&error))?;
    let interior = set.sunken.into_iter().map(|first| (first, Vec::new()));
    let distances = Grid {
        background: set.band,
        blocks: set
            .blocks
            .into_iter()
            .chain(interior)
            .map(|(first, values)| (first.to_array(), values))
            .collect(),
        ..Grid::new("surface", GridClass::LevelSet, set.corner, Vec3::splat(set.voxel))
    };
    Ok(Grids { grids: vec![distances, liquid_velocity(liquid, set.corner)], cells: None })
}

/// The mean velocity of the particles in each cell. An empty cell takes the mean of its neighbours'
/// particles, so that the surface lies among known velocities.
fn liquid_velocity(liquid: &LiquidFrame, corner: Vec3) -> Grid {
    // For each voxel of each block: the sum of its particles' velocities, and their count.
    let mut sums: HashMap<IVec3, Vec<Vec4>> = HashMap::new();
    for (position, velocity) in liquid.positions().zip(liquid.velocities()) {
        let voxel = ((position - corner) / liquid.cell()).floor().as_ivec3();
        let block = sums.entry(Grid::block_of(voxel)).or_insert_with(|| vec![Vec4::ZERO; Grid::BLOCK_VOXELS]);
        block[Grid::index_in_block(voxel)] += velocity.extend(1.0);
    }
    let blocks: BTreeSet<[i32; 3]> =
        sums.keys().flat_map(|&first| blocks_around(first)).map(Into::into).collect();
    let block = |&first: &[i32; 3]| {
        let first = IVec3::from(first);
        let around: Vec<Option<&Vec<Vec4>>> = blocks_around(first).map(|block| sums.get(&block)).collect();
        let sum = |voxel: IVec3| {
            let offset = (Grid::block_of(voxel) - first) / Grid::BLOCK_SIDE;
            let block = around[(offset + 1).dot(IVec3::new(1, 3, 9)) as usize];
            block.map_or(Vec4::ZERO, |block| block[Grid::index_in_block(voxel)])
        };
        let mean = |voxel: IVec3| {
            let mut total = sum(voxel);
            if total.w == 0.0 {
                total = neighbourhood().map(|offset| sum(voxel + offset)).sum();
            }
            (total.truncate() / total.w.max(1.0)).to_array()
        };
        (first, Grid::voxels(first).flat_map(mean).collect())
    };
    let mut grid = Grid::new("velocity", GridClass::Velocity, corner, Vec3::splat(liquid.cell()));
    for (first, values) in blocks.par_iter().map(block).collect::<Vec<_>>() {
        grid.insert(first, values);
    }
    grid
}
