//! Finds which side of the thin walls each particle is on.
//!
//! The centres of a cube that open links join are on one side. So a ray to one centre of each group finds the particle's [`Nook`].

use std::ops::Range;

use glam::{IVec3, Vec3};

use super::nook::{CORNERS, Cube, Nook, corner_offset};
use super::parted_tile::{CUBES, centre_of, cube_index};
use super::{Parting, Wall};
use crate::crew::{self, Schedule};
use crate::cut_cells::Obstacle;
use crate::geometry::Bounds;
use crate::grid::{Domain, Tiles};
use crate::markers::Particles;
use crate::markers::particles::Bucket;
use crate::simd::WIDTH;

/// In cells: the walls this near to a tile may hide its centres.
const WALL_REACH: f32 = 3.0;
/// From a particle's nearest corner, the others in the order in which they are tried.
const FLIPS: [usize; CORNERS] = [0, 1, 2, 4, 3, 5, 6, 7];

/// A particle near a thin wall.
#[derive(Clone, Copy)]
pub(crate) struct Siding {
    /// Within its bucket.
    pub particle: usize,
    /// From its nook's lowest centre.
    pub offset: Vec3,
}

/// The particles of one bucket for which the plain trilinear transfers are wrong.
#[derive(Default)]
pub(crate) struct SidedBucket {
    nooks: Vec<(Nook, Range<usize>)>,
    sidings: Vec<Siding>,
    /// A bit for each particle, in a word for each vector. It is empty if none is sided.
    pub lanes: Vec<u16>,
}

impl SidedBucket {
    pub fn nooks(&self) -> impl Iterator<Item = (&Nook, &[Siding])> {
        self.nooks.iter().map(|(nook, range)| (nook, &self.sidings[range.clone()]))
    }
}

/// By bucket. It is empty if there are no thin walls.
#[derive(Default)]
pub(crate) struct Sidings(Vec<SidedBucket>);

impl Sidings {
    pub fn new(
        domain: &Domain,
        tiles: &Tiles,
        parting: &Parting,
        obstacles: &[Obstacle],
        particles: &Particles,
    ) -> Self {
        if parting.is_empty() {
            return Self::default();
        }
        let of_bucket = |_, bucket: &Bucket| {
            let tile = tiles.find(bucket.key).expect("every particle's tile exists");
            if !parting.is_near(tile) {
                return SidedBucket::default();
            }
            let data = particles.data(bucket);
            let positions: Vec<Vec3> =
                (0..bucket.count).map(|particle| bucket.get(data, 0, particle)).collect();
            Survey::new(domain, tiles, parting, obstacles, tile).sort(&positions)
        };
        Self(crew::map(particles.buckets().iter(), Schedule::listed(&particles.work_order(), 1), of_bucket))
    }

    pub fn none() -> &'static Self {
        static NONE: Sidings = Sidings(Vec::new());
        &NONE
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of_bucket(&self, bucket: usize) -> &SidedBucket {
        static NONE: SidedBucket = SidedBucket { nooks: Vec::new(), sidings: Vec::new(), lanes: Vec::new() };
        self.0.get(bucket).unwrap_or(&NONE)
    }
}

/// What the particles of one tile may see. Places are from the tile's corner, and a cube's is its lowest centre's.
struct Survey<'a> {
    domain: &'a Domain,
    tiles: &'a Tiles,
    parting: &'a Parting,
    tile: usize,
    corner: IVec3,
    /// The tank's first and last cell.
    tank: [IVec3; 2],
    /// Each with its place among the obstacles.
    walls: Vec<(usize, Wall<'a>)>,
}

impl<'a> Survey<'a> {
    fn new(
        domain: &'a Domain,
        tiles: &'a Tiles,
        parting: &'a Parting,
        obstacles: &'a [Obstacle],
        tile: usize,
    ) -> Self {
        let corner = tiles.key(tile) * tiles.size();
        let [low, high] = [corner, corner + tiles.size()].map(|at| domain.world(at.as_vec3()));
        let region = Bounds::new(low, high).grown(WALL_REACH * domain.cell());
        let near = obstacles.iter().enumerate().filter(|(_, obstacle)| obstacle.nears(region));
        let walls = near.filter_map(|(index, obstacle)| Some((index, Wall::of(obstacle, domain)?))).collect();
        Self { domain, tiles, parting, tile, corner, tank: [-corner, domain.cells() - 1 - corner], walls }
    }

    fn place_of(&self, position: Vec3) -> IVec3 {
        // A cast rounds toward zero, so the position is made positive first.
        ((position + 1.5).as_ivec3() - 2).min(self.tank[1] - 1).max(self.tank[0])
    }

    fn offset_in(&self, place: IVec3, position: Vec3) -> Vec3 {
        let offset = (position - 0.5 - place.as_vec3()).clamp(Vec3::splat(-0.5), Vec3::splat(1.5));
        if self.domain.is_flat() { offset.with_z(0.0) } else { offset }
    }

    fn cube_at(&self, place: IVec3) -> Cube {
        let mut cube = Cube { cells: [0; CORNERS], closed: [0; CORNERS], in_tank: 0 };
        for corner in 0..CORNERS {
            let at = place + corner_offset(corner);
            let cell = self.tiles.cell_from(self.tile, at);
            cube.cells[corner] = cell as u32;
            cube.closed[corner] = self.parting.closed(self.tiles, cell);
            cube.in_tank |= u8::from(at.cmple(self.tank[1]).all()) << corner;
        }
        cube
    }

    fn sort(&self, positions: &[Vec3]) -> SidedBucket {
        let is_parted = self.parting.parted_cubes(self.tiles, self.tile);
        let mut by_cube: Vec<(u16, u32)> = Vec::new();
        for (particle, &position) in (0..).zip(positions) {
            let cube = cube_index(self.place_of(position));
            by_cube.extend(is_parted[cube].then_some((cube as u16, particle)));
        }
        let mut sided = SidedBucket::default();
        let mut members = Vec::new();
        for in_cube in counting_sorted(&by_cube).chunk_by(|a, b| a.0 == b.0) {
            let place = self.place_of(positions[in_cube[0].1 as usize]);
            let cube = self.cube_at(place);
            let is_whole = !self.parting.touches(self.tile, place) && cube.group_of(0) == cube.in_tank;
            members.clear();
            for particle in in_cube.iter().map(|&(_, particle)| particle as usize) {
                let position = positions[particle];
                let siding = Siding { particle, offset: self.offset_in(place, position) };
                match if is_whole { Ok(cube.in_tank) } else { self.look(&cube, place, position) } {
                    Ok(seen) => members.push((seen, siding)),
                    Err(normal) => self.add_cornered(particle, position, normal, &mut sided),
                }
            }
            members.sort_by_key(|(seen, _)| *seen);
            for alike in members.chunk_by(|a, b| a.0 == b.0) {
                let nook = Nook::new(self.tiles, &cube, alike[0].0);
                let is_sided =
                    |siding: &Siding| alike[0].0 != cube.in_tank || nook.reaches_closed(siding.offset);
                sided.add(nook, alike.iter().map(|(_, siding)| *siding).filter(is_sided));
            }
        }
        sided.lanes = vec![0; positions.len().div_ceil(WIDTH)];
        sided
            .sidings
            .iter()
            .for_each(|siding| sided.lanes[siding.particle / WIDTH] |= 1 << (siding.particle % WIDTH));
        sided
    }

    /// A particle in a corner, or over a film, sees none of its own cube. It goes by the next one along the wall's `normal`.
    fn add_cornered(&self, particle: usize, position: Vec3, normal: Vec3, sided: &mut SidedBucket) {
        let place = self.place_of(position + normal / normal.abs().max_element().max(f32::MIN_POSITIVE));
        let cube = self.cube_at(place);
        let nook = Nook::new(self.tiles, &cube, self.look(&cube, place, position).unwrap_or(0));
        sided.add(nook, [Siding { particle, offset: self.offset_in(place, position) }]);
    }

    /// The corners that a particle sees; if there are none, the normal of the wall that hides the nearest.
    fn look(&self, cube: &Cube, place: IVec3, position: Vec3) -> Result<u8, Vec3> {
        let point = self.corner.as_vec3() + position;
        let hider = |corner: usize, is_thorough: bool| {
            let centre = centre_of(self.domain, self.corner + place + corner_offset(corner));
            self.walls.iter().find_map(|(index, wall)| {
                let anchor = self.parting.anchor(self.tiles, cube.cells[corner] as usize, *index);
                // A cell of a film is a last resort, for a particle that is in the film too.
                let ends = anchor.into_iter().chain((anchor.is_none() || !is_thorough).then_some(centre));
                Some(ends.filter_map(|end| wall.crossings(wall.seen(point), end)).next()?[0].normal)
            })
        };
        let nearest = self.offset_in(place, position).cmpgt(Vec3::splat(0.5)).bitmask() as usize;
        let mut normal = None;
        let mut tried_groups = !cube.in_tank;
        // One ray to each group, and if those are all blocked, one to each corner.
        for is_thorough in [false, true] {
            for corner in FLIPS.map(|flips| nearest ^ flips) {
                if (if is_thorough { !cube.in_tank } else { tried_groups }) >> corner & 1 == 0 {
                    let Some(facing) = hider(corner, is_thorough) else { return Ok(cube.group_of(corner)) };
                    normal.get_or_insert(facing);
                    tried_groups |= cube.group_of(corner);
                }
            }
        }
        Err(normal.unwrap_or_default())
    }
}

impl SidedBucket {
    fn add(&mut self, nook: Nook, members: impl IntoIterator<Item = Siding>) {
        let first = self.sidings.len();
        self.sidings.extend(members);
        if self.sidings.len() > first {
            self.nooks.push((nook, first..self.sidings.len()));
        }
    }
}

/// Cubes and particles, in the order of the cubes.
fn counting_sorted(items: &[(u16, u32)]) -> Vec<(u16, u32)> {
    let mut starts = [0u32; CUBES + 1];
    items.iter().for_each(|&(cube, _)| starts[usize::from(cube) + 1] += 1);
    (1..CUBES).for_each(|cube| starts[cube] += starts[cube - 1]);
    let mut sorted = vec![(0, 0); items.len()];
    for &item in items {
        let start = &mut starts[usize::from(item.0)];
        sorted[*start as usize] = item;
        *start += 1;
    }
    sorted
}
