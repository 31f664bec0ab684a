//! Smoke and liquid as sparse grids.

use std::collections::{BTreeSet, HashMap};

use flotsam_formats::export::{Grid, GridClass, Grids};
use flotsam_formats::linear;
use flotsam_graph::Diagnostic;
use flotsam_sim::smoke::{Quantity, Smoke, SmokeFrame};
use glam::{IVec3, Vec3, Vec4};
use rayon::prelude::*;

use super::surfaces::Source;
use crate::graphics::diagnose;

/// Less than this much smoke or fuel, or this many kelvin, counts as none.
const TRACE: [f32; 2] = [1e-4, 1e-2];
/// Sides that differ by less than this share are only rounded differently.
const SAME_SIDE: f32 = 1e-3;
const AMOUNTS: [(&str, Quantity, f32); 3] = [
    ("density", Quantity::Smoke, TRACE[0]),
    ("temperature", Quantity::Heat, TRACE[1]),
    ("fuel", Quantity::Fuel, TRACE[0]),
];

fn around(first: IVec3) -> impl Iterator<Item = IVec3> {
    (0..27).map(move |at| first + 8 * (IVec3::new(at % 3, at / 3 % 3, at / 9) - 1))
}

/// Velocity is kept in and next to the blocks that have anything else. If none has, or it must be `whole`, in all.
pub(super) fn of_smoke(name: String, smoke: &SmokeFrame, solver: &Smoke, whole: bool) -> Grids {
    let cells = smoke.cells();
    let domain = solver.domain();
    // Only a flat grid's one layer may have another depth. OpenVDB's tools need cubes that are exact.
    let is_cube = (domain.spacing.z / solver.cell - 1.0).abs() < SAME_SIDE;
    let voxel = if is_cube { Vec3::splat(solver.cell) } else { domain.spacing };
    let blocks = (cells + 7) / 8;
    let firsts: Vec<IVec3> = (0..blocks.element_product())
        .map(|at| 8 * IVec3::new(at % blocks.x, at / blocks.x % blocks.y, at / (blocks.x * blocks.y)))
        .collect();
    let mut filled = BTreeSet::new();
    let mut sample = |name, class, firsts: &[IVec3], value: &(dyn Fn(IVec3) -> Vec3 + Sync)| {
        let width = if class == GridClass::Fog { 1 } else { 3 };
        let at = |cell: IVec3| if cell.cmplt(cells).all() { value(cell) } else { Vec3::ZERO };
        let block = |&first: &IVec3| {
            let values: Vec<f32> =
                Grid::voxels(first).flat_map(|cell| at(cell).to_array().into_iter().take(width)).collect();
            values.iter().any(|&own| own != 0.0).then_some((first, values))
        };
        let mut grid = Grid::new(name, class, smoke.bounds().min, voxel);
        for (first, values) in firsts.par_iter().filter_map(block).collect::<Vec<_>>() {
            filled.extend(around(first).map(|own| own.to_array()));
            grid.insert(first, values);
        }
        (grid, filled.clone())
    };
    let amount = |quantity, least: f32, cell| {
        Some(smoke.in_cell(quantity, cell)).filter(|own| own.abs() >= least).unwrap_or(0.0)
    };
    let mut grids = Vec::new();
    let mut near = BTreeSet::new();
    for (name, quantity, least) in AMOUNTS {
        let grid;
        (grid, near) = sample(name, GridClass::Fog, &firsts, &|cell| Vec3::X * amount(quantity, least, cell));
        grids.push(grid);
    }
    let kept: Vec<IVec3> =
        firsts.into_iter().filter(|own| whole || near.is_empty() || near.contains(&own.to_array())).collect();
    let velocity = |cell| Vec3::from([0, 1, 2].map(|axis| smoke.in_cell(Quantity::Velocity(axis), cell)));
    grids.push(sample("velocity", GridClass::Velocity, &kept, &velocity).0);
    let colour = |cell| linear(smoke.colour(cell)) * f32::from(amount(Quantity::Smoke, TRACE[0], cell) > 0.0);
    grids.push(sample("color", GridClass::Colour, &kept, &colour).0);
    Grids { name, grids, cells: Some(cells) }
}

/// The distance to its surface, on voxels of half a cell; and in whole cells, the mean velocity of its particles.
pub(super) fn of_liquid(name: String, source: &Source) -> Result<Grids, Diagnostic> {
    let liquid = source.liquid().liquid()?;
    let surface = source.surface()?;
    let set = flotsam_sim::surface::LevelSet::new(&surface, 0.5 * liquid.cell(), source.cancel)
        .map_err(|error| diagnose(&error))?;
    let corner = set.corner;
    let cell = liquid.cell();
    let mut sums: HashMap<IVec3, Vec<Vec4>> = HashMap::new();
    let slot = |voxel: IVec3| (voxel & 7).dot(IVec3::new(64, 8, 1)) as usize;
    for (position, velocity) in liquid.positions().zip(liquid.velocities()) {
        let voxel = ((position - corner) / cell).floor().as_ivec3();
        sums.entry(voxel & !7).or_insert_with(|| vec![Vec4::ZERO; 512])[slot(voxel)] += velocity.extend(1.0);
    }
    let firsts: BTreeSet<[i32; 3]> =
        sums.keys().flat_map(|&first| around(first)).map(|own| own.to_array()).collect();
    // An empty cell takes its neighbours' mean, so that the surface lies among known velocities.
    let block = |&first: &[i32; 3]| {
        let first = IVec3::from(first);
        let near: Vec<Option<&Vec<Vec4>>> = around(first).map(|own| sums.get(&own)).collect();
        let sum = |voxel: IVec3| {
            near[(((voxel - first) >> 3i32) + IVec3::ONE).dot(IVec3::new(1, 3, 9)) as usize]
                .map_or(Vec4::ZERO, |own| own[slot(voxel)])
        };
        let mean = |voxel: IVec3| {
            let own = Some(sum(voxel)).filter(|own| own.w > 0.0);
            let own = own.unwrap_or_else(|| around(IVec3::ZERO).map(|step| sum(voxel + step / 8)).sum());
            (own.truncate() / own.w.max(1.0)).to_array()
        };
        (first, Grid::voxels(first).flat_map(mean).collect())
    };
    let mut velocity = Grid::new("velocity", GridClass::Velocity, corner, Vec3::splat(cell));
    firsts
        .par_iter()
        .map(block)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|(first, values)| velocity.insert(first, values));
    Ok(Grids { name, grids: vec![Grid::of_level_set("surface", set), velocity], cells: None })
}
