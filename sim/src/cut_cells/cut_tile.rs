//! How bodies cut the cells and faces of one tile, from their signed distance φ at its nodes.
//!
//! A face is four triangles around its centre. φ is linear on each, and the open area is where φ > 0. A
//! cell's open volume is a sum over its half-cells; see [`HalfCells`].

use fearless_simd::{Simd, f32x16, prelude::*};
use glam::{IVec3, Vec3};

use super::Obstacle;
use super::half_cells::{BOX, HalfCells, TENT};
use crate::constants::{FILM, FILM_OWNER_DISTANCE, LEAST_OPENING, REACH, SEAL, SEAL_REACH};
use crate::geometry::{Bounds, SdfSampler};
use crate::grid::{Domain, EDGE};
use crate::simd::{Lanes, Points, WIDTH, floats, floats_mut, splat, vectorised};

/// Nodes along a side: the tile's own, and one more at each end.
pub(crate) const NODES: usize = EDGE + 3;
const NODE_STRIDES: [usize; 3] = [1, NODES, NODES * NODES];
const CELLS: usize = EDGE.pow(3);
/// The position of the nodes that only fill up a vector, which is far from every body.
const FAR_AWAY: f32 = 1e9;

/// A number at each node, with room to read a vector from any corner of a face.
type AtNodes = [Lanes; (NODES.pow(3) + NODES * NODES + NODES).div_ceil(WIDTH) + 2];
const fn at_nodes(value: f32) -> AtNodes {
    [Lanes([value; WIDTH]); _]
}

pub(crate) struct CutTile {
    /// The open share of each cell's low faces.
    pub area: [[f32; CELLS]; 3],
    /// The open share of each cell.
    volume: [f32; CELLS],
    /// By how much a cell adds more than a half to the weight of each of its faces across an axis.
    pub surplus: [[f32; CELLS]; 3],
    /// The open share of the region whose particles give density to each cell.
    pub capacity: [f32; CELLS],
    /// The least signed distance to any obstacle, with its film.
    distance: AtNodes,
    /// The index of the obstacle that has that distance.
    nearest: AtNodes,
}

/// The nodes of the tile that is being cut.
struct Nodes<'a> {
    domain: &'a Domain,
    key: IVec3,
    /// In cells from the tile's corner.
    places: [AtNodes; 3],
    /// The distances without any film, since no particle gets into one.
    clearance: AtNodes,
}

impl CutTile {
    /// The places of the obstacles that may cut a tile, among those that count.
    pub fn near(
        domain: &Domain,
        key: IVec3,
        obstacles: &[Obstacle],
        counts: fn(&Obstacle) -> bool,
    ) -> Vec<usize> {
        let corner = domain.corner(key);
        let tile = Bounds::new(domain.world(corner), domain.world(corner + domain.tile_size().as_vec3()));
        let region = tile.grown(REACH * domain.cell());
        (0..obstacles.len())
            .filter(|&index| obstacles[index].sheet.is_none())
            .filter(|&index| obstacles[index].nears(region) && counts(&obstacles[index]))
            .collect()
    }

    /// `None` if none of the obstacles listed in `near` comes close enough to matter.
    pub fn new(domain: &Domain, key: IVec3, obstacles: &[Obstacle], near: &[usize]) -> Option<Box<Self>> {
        let first = *near.first()?;
        let mut cut = Box::new(Self {
            area: [[0.0; CELLS]; 3],
            volume: [0.0; CELLS],
            surplus: [[0.0; CELLS]; 3],
            capacity: [0.0; CELLS],
            distance: at_nodes(REACH),
            nearest: at_nodes(first as f32),
        });
        let depth = domain.tile_size().z as usize;
        let mut nodes = Nodes { domain, key, places: node_places(domain, key), clearance: at_nodes(REACH) };
        vectorised!(|simd| {
            for &index in near {
                cut.add(simd, &mut nodes, &obstacles[index], index as f32);
            }
            let mut least = splat(simd, REACH);
            for distance in &cut.distance {
                least = least.min(distance.load(simd));
            }
            if least.reduce_min() >= 1.0 {
                return None;
            }
            let mut halves = HalfCells::new(depth);
            halves.measure(floats(&nodes.clearance));
            halves.sum(TENT, &mut cut.capacity);
            if nodes.clearance != cut.distance {
                halves.measure(floats(&cut.distance));
            }
            halves.sum(BOX, &mut cut.volume);
            let dynamic = near.iter().any(|&index| obstacles[index].has_film());
            for axis in 0..3 {
                cut.measure_faces(simd, axis, depth, if near.len() > 1 && dynamic { obstacles } else { &[] });
            }
            Some(cut)
        })
    }

    /// The obstacle that the low face across `axis` of the cell at `offset` belongs to.
    pub fn owner(&self, offset: IVec3, axis: usize) -> usize {
        let corners = face_corners(node_of(offset), axis).into_iter();
        let distance = floats(&self.distance);
        let deepest = corners.min_by(|&a, &b| distance[a].total_cmp(&distance[b]));
        floats(&self.nearest)[deepest.unwrap_or_default()] as usize
    }

    /// How many cells of the domain the obstacles fill in this tile.
    pub fn solid_cells(&self, domain: &Domain, key: IVec3) -> f32 {
        let inside = (domain.cells() - key * domain.tile_size()).min(domain.tile_size());
        (0..CELLS)
            .filter(|&cell| offset_of(cell).cmplt(inside).all())
            .map(|cell| 1.0 - self.volume[cell])
            .sum()
    }

    /// Takes the union with one obstacle: the lesser distance at each node.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, nodes: &mut Nodes, obstacle: &Obstacle, index: f32) {
        let Nodes { domain, key, places, clearance } = nodes;
        let corner = domain.corner(*key);
        let bounds = obstacle.solid.bounds.grown(REACH * domain.cell());
        let low = domain.local(bounds.min) - corner;
        let high = domain.local(bounds.max) - corner;
        let sampler = obstacle.sampler(domain, corner);
        let far = domain.cells().as_vec3() - corner;
        let count = NODES * NODES * (domain.tile_size().z as usize + 3);
        for i in 0..count.div_ceil(WIDTH) {
            let mut at @ [x, y, z] =
                [places[0][i].load(simd), places[1][i].load(simd), places[2][i].load(simd)];
            let mut apart = splat(simd, f32::MIN);
            for axis in 0..3 {
                apart = apart.max(low[axis] - at[axis]).max(at[axis] - high[axis]);
            }
            if apart.simd_le(0.0).to_bitmask() == 0 {
                continue;
            }
            for axis in (0..3).filter(|_| obstacle.seals) {
                at[axis] = at[axis]
                    .min(domain.extent[axis] - SEAL_REACH - corner[axis])
                    .max(SEAL_REACH - corner[axis]);
            }
            let mut distance =
                apart.simd_le(0.0).select(sampler.distance(simd, at), splat(simd, 2.0 * REACH));
            distance -= SEAL * f32::from(obstacle.seals);
            clearance[i].store(distance.min(clearance[i].load(simd)));
            if obstacle.has_film() {
                let to_wall = (y + corner.y).min(x + corner.x).min(far.x - x);
                let to_wall =
                    if domain.is_flat() { to_wall } else { to_wall.min(z + corner.z).min(far.z - z) };
                distance =
                    Self::clear_of_walls(simd, &sampler, at, distance, [-corner, far], domain.is_flat())
                        .max(FILM - to_wall);
            }
            let known = self.distance[i].load(simd);
            let nearest = self.nearest[i].load(simd);
            self.nearest[i].store(distance.simd_lt(known).select(splat(simd, index), nearest));
            self.distance[i].store(distance.min(known));
        }
    }

    /// A thin wall's padding reaches through the tank's `walls`. The film takes that away, so it is given
    /// back on the inner side, or there would be no wall left.
    #[inline(always)]
    fn clear_of_walls<S: Simd>(
        simd: S,
        sampler: &SdfSampler,
        at: Points<S>,
        mut distance: f32x16<S>,
        walls: [Vec3; 2],
        is_flat: bool,
    ) -> f32x16<S> {
        for (axis, side) in
            [(1, 0), (0, 0), (0, 1), (2, 0), (2, 1)].into_iter().take(if is_flat { 3 } else { 5 })
        {
            let is_next = (at[axis] - walls[side][axis]).abs().simd_eq(1.0);
            if is_next.to_bitmask() != 0 {
                let mut on_wall = at;
                on_wall[axis] = splat(simd, walls[side][axis]);
                let there = is_next.select(sampler.distance(simd, on_wall), distance);
                distance = there.simd_lt(0.0).select(there.min(distance), distance);
            }
        }
        distance
    }

    /// A cell shares its open volume between its two faces across an axis in proportion to their open
    /// areas. Closed faces stay closed, and the weights still sum to the true volume: buoyancy is exact.
    #[inline(always)]
    fn measure_faces<S: Simd>(&mut self, simd: S, axis: usize, depth: usize, meeting: &[Obstacle]) {
        let mut openings = at_nodes(0.0);
        let mut films = at_nodes(0.0);
        for i in NODES * NODES / WIDTH..(NODES * NODES * (depth + 2)).div_ceil(WIDTH) {
            let corners = face_corners(i * WIDTH, axis);
            let distances = load_four(simd, &self.distance, corners);
            openings[i].store(opening(simd, distances));
            if !meeting.is_empty() {
                let mut first = splat(simd, f32::MAX);
                let mut last = splat(simd, f32::MIN);
                for (distance, owner) in distances.into_iter().zip(load_four(simd, &self.nearest, corners)) {
                    let is_solid = distance.simd_lt(FILM_OWNER_DISTANCE);
                    first = is_solid.select(first.min(owner), first);
                    last = is_solid.select(last.max(owner), last);
                }
                let mut shared = first.simd_lt(last).to_bitmask();
                while shared != 0 {
                    let lane = shared.trailing_zeros() as usize;
                    films[i].0[lane] = self.film(i * WIDTH + lane, axis, meeting);
                    shared &= shared - 1;
                }
            }
        }
        for cell in (0..EDGE * EDGE * depth).step_by(EDGE) {
            let low = node_of(offset_of(cell));
            let high = node_of(offset_of(cell)) + NODE_STRIDES[axis];
            let [low, high, low_film, high_film] =
                [(&openings, low), (&openings, high), (&films, low), (&films, high)]
                    .map(|(all, node)| &floats(all)[node..][..EDGE]);
            for x in 0..EDGE {
                let low = low[x].max(low_film[x]);
                let high = high[x].max(high_film[x]);
                let volume = self.volume[cell + x].max(0.5 * (low_film[x] + high_film[x]));
                self.volume[cell + x] = volume;
                self.area[axis][cell + x] = low;
                self.surplus[axis][cell + x] =
                    if low + high > 0.0 { volume / (low + high) - 0.5 } else { 0.0 };
            }
        }
    }

    /// The least opening of a face where bodies meet: a film, if one of them is dynamic.
    fn film(&self, node: usize, axis: usize, obstacles: &[Obstacle]) -> f32 {
        let solid = face_corners(node, axis)
            .into_iter()
            .filter(|&corner| floats(&self.distance)[corner] < FILM_OWNER_DISTANCE);
        let mut owners = solid.map(|corner| &obstacles[floats(&self.nearest)[corner] as usize]);
        let has_film = owners.clone().any(Obstacle::has_film) && !owners.any(|owner| owner.bars_film);
        if has_film { FILM } else { 0.0 }
    }
}

/// The nodes' positions from the tile's corner. Nodes outside the tank mirror those inside, as the particles'
/// weights do.
fn node_places(domain: &Domain, key: IVec3) -> [AtNodes; 3] {
    let corner = domain.corner(key);
    let cells = domain.cells().as_vec3();
    let along: [[f32; NODES]; 3] = std::array::from_fn(|axis| {
        std::array::from_fn(|node| {
            let at = (corner[axis] + node as f32 - 1.0).abs();
            if axis == 2 && domain.is_flat() { 0.5 } else { at.min(2.0 * cells[axis] - at) - corner[axis] }
        })
    });
    let mut places = [at_nodes(FAR_AWAY); 3];
    for row in 0..NODES * (domain.tile_size().z as usize + 3) {
        let [x, y, z] = places.each_mut().map(|all| &mut floats_mut(all)[NODES * row..][..NODES]);
        x.copy_from_slice(&along[0]);
        y.fill(along[1][row % NODES]);
        z.fill(along[2][row / NODES]);
    }
    places
}

/// The vectors that start at four nodes.
#[inline(always)]
fn load_four<S: Simd>(simd: S, values: &AtNodes, nodes: [usize; 4]) -> [f32x16<S>; 4] {
    let mut vectors = [splat(simd, 0.0); 4];
    for (vector, node) in vectors.iter_mut().zip(nodes) {
        *vector = f32x16::from_slice(simd, &floats(values)[node..][..WIDTH]);
    }
    vectors
}

/// The open share of faces, each as four triangles around its centre.
#[inline(always)]
fn opening<S: Simd>(simd: S, [a, b, c, d]: [f32x16<S>; 4]) -> f32x16<S> {
    let zero = splat(simd, 0.0);
    let one = splat(simd, 1.0);
    let is_open = a.min(b).min(c.min(d)).simd_gt(0.0);
    let is_reached = a.max(b).max(c.max(d)).simd_gt(0.0);
    if is_open.to_bitmask() == is_reached.to_bitmask() {
        return is_open.select(one, zero);
    }
    let centre = (a + b + c + d) * 0.25;
    let mut open = zero;
    for [p, q] in [[a, b], [b, c], [c, d], [d, a]] {
        open += positive_share(simd, [p, q, centre]) * 0.25;
    }
    open.simd_lt(LEAST_OPENING).select(zero, open)
}

fn offset_of(cell: usize) -> IVec3 {
    IVec3::new((cell % EDGE) as i32, (cell / EDGE % EDGE) as i32, (cell / (EDGE * EDGE)) as i32)
}

/// The node at a cell's low corner.
fn node_of(offset: IVec3) -> usize {
    (offset + 1).dot(IVec3::from_array(NODE_STRIDES.map(|stride| stride as i32))) as usize
}

/// The nodes of the low face across `axis` of the cell at `node`, in order around it.
#[inline(always)]
fn face_corners(node: usize, axis: usize) -> [usize; 4] {
    let u = NODE_STRIDES[(axis + 1) % 3];
    let v = NODE_STRIDES[(axis + 2) % 3];
    [node, node + u, node + u + v, node + v]
}

/// The share of a triangle over which a linear function with these corner values is positive.
#[inline(always)]
fn positive_share<S: Simd>(simd: S, [a, b, c]: [f32x16<S>; 3]) -> f32x16<S> {
    let low = a.min(b).min(c);
    let high = a.max(b).max(c);
    let middle = a.min(b).max(a.max(b).min(c));
    let has_two = middle.simd_gt(0.0);
    // The corner that is alone on its side cuts off a triangle.
    let alone = has_two.select(low, high);
    let other = has_two.select(high, low);
    let cut_off = alone * alone / ((alone - middle) * (alone - other)).max(1e-30);
    let share = has_two.select(1.0 - cut_off, cut_off);
    low.simd_gt(0.0).select(splat(simd, 1.0), high.simd_gt(0.0).select(share, splat(simd, 0.0)))
}
