//! How bodies cut the cells and faces of one tile, from their distances at its nodes.

use glam::{IVec3, Vec3};

use super::Obstacle;
use crate::constants::{FILM, LEAST_OPENING, REACH, SEAL};
use crate::grid::{Domain, EDGE};

use crate::simd::vectorised;

/// Nodes along a side: the tile's own, and one more at each end.
const NODES: usize = EDGE + 3;
const NODE_STRIDES: [usize; 3] = [1, NODES, NODES * NODES];
/// Half-cells along a side: the tile's own, and one more at each end.
const HALVES: usize = 2 * EDGE + 2;
const CELLS: usize = EDGE.pow(3);

pub(super) struct CutTile {
    /// The open share of each cell's low faces.
    pub area: [[f32; CELLS]; 3],
    /// The open share of each cell.
    volume: [f32; CELLS],
    /// By how much a cell adds more than a half to the weight of each of its faces across an axis.
    pub surplus: [[f32; CELLS]; 3],
    /// The open share of the region whose particles give density to each cell.
    pub capacity: [f32; CELLS],
    distance: [f32; NODES.pow(3)],
    nearest: [u32; NODES.pow(3)],
}

impl CutTile {
    /// `None` if none of the obstacles listed in `near` comes close enough to matter.
    pub fn new(domain: &Domain, key: IVec3, obstacles: &[Obstacle], near: &[usize]) -> Option<Box<Self>> {
        let mut cut = Box::new(Self {
            area: [[0.0; CELLS]; 3],
            volume: [0.0; CELLS],
            surplus: [[0.0; CELLS]; 3],
            capacity: [0.0; CELLS],
            distance: [REACH; NODES.pow(3)],
            nearest: [*near.first()? as u32; NODES.pow(3)],
        });
        let depth = domain.tile_size().z as usize;
        vectorised!(|_| {
            for &index in near {
                cut.add(domain, key, &obstacles[index], index as u32);
            }
            if cut.distance.iter().fold(REACH, |least, &distance| least.min(distance)) >= 1.0 {
                return None;
            }
            cut.measure_volumes(depth);
            let dynamic = near.iter().any(|&index| obstacles[index].has_film());
            cut.measure_faces(depth, if near.len() > 1 && dynamic { obstacles } else { &[] });
            Some(cut)
        })
    }

    /// The obstacle that the low face across `axis` of the cell at `offset` belongs to.
    pub fn owner(&self, offset: IVec3, axis: usize) -> usize {
        let corners = face_corners(node_of(offset), axis).into_iter();
        let deepest = corners.min_by(|&a, &b| self.distance[a].total_cmp(&self.distance[b]));
        self.nearest[deepest.unwrap_or_default()] as usize
    }

    /// How many cells of the domain the obstacles fill in this tile.
    pub fn solid_cells(&self, domain: &Domain, key: IVec3) -> f32 {
        let inside = (domain.cells() - key * domain.tile_size()).min(domain.tile_size());
        (0..CELLS)
            .filter(|&cell| offset_of(cell).cmplt(inside).all())
            .map(|cell| 1.0 - self.volume[cell])
            .sum()
    }

    #[inline(always)]
    fn add(&mut self, domain: &Domain, key: IVec3, obstacle: &Obstacle, index: u32) {
        let (corner, cells, flat) = (domain.corner(key), domain.cells().as_vec3(), domain.is_flat());
        let bounds = obstacle.solid.bounds.grown(REACH * domain.cell());
        let (low, high) = (domain.local(bounds.min), domain.local(bounds.max));
        // Nodes outside the tank mirror those inside, as the particles' weights do.
        let coordinate = |axis: usize, node: usize| {
            let at = (corner[axis] + node as f32 - 1.0).abs();
            if axis == 2 && flat { 0.5 } else { at.min(2.0 * cells[axis] - at) }
        };
        let within = |axis: usize, count: usize| {
            (0..count)
                .map(move |node| (node, coordinate(axis, node)))
                .filter(move |(_, at)| (low[axis]..=high[axis]).contains(at))
        };
        for (k, z) in within(2, domain.tile_size().z as usize + 3) {
            for (j, y) in within(1, NODES) {
                let to_wall = if flat { y } else { y.min(z).min(cells.z - z) };
                for (i, x) in within(0, NODES) {
                    let mut distance = obstacle.distance(domain, Vec3::new(x, y, z));
                    if obstacle.has_film() {
                        distance = distance.max(FILM - to_wall.min(x).min(cells.x - x));
                    } else if obstacle.seals {
                        distance -= SEAL;
                    }
                    let node = i + NODES * (j + NODES * k);
                    if distance < self.distance[node] {
                        (self.distance[node], self.nearest[node]) = (distance, index);
                    }
                }
            }
        }
    }

    /// Volumes and capacities are sums over one grid of half-cells, so they agree with each other.
    #[inline(always)]
    fn measure_volumes(&mut self, depth: usize) {
        const TENT: [f32; 4] = [0.125, 0.375, 0.375, 0.125];
        const BOX: [f32; 4] = [0.0, 0.5, 0.5, 0.0];
        let between = |half: usize| (half.div_ceil(2), if half.is_multiple_of(2) { 0.75 } else { 0.25 });
        let mut rows = [[0.0; HALVES]; NODES * NODES];
        for (row, nodes) in rows.iter_mut().zip(self.distance.chunks_exact(NODES)) {
            for (half, value) in row.iter_mut().enumerate() {
                let (node, along) = between(half);
                *value = nodes[node] + along * (nodes[node + 1] - nodes[node]);
            }
        }
        let mut open = [[0.0f32; HALVES]; HALVES * HALVES];
        for z in 0..2 * depth + 2 {
            for y in 0..HALVES {
                let ((j, along_y), (k, along_z)) = (between(y), between(z));
                let [a, b, c, d] = [0, 1, NODES, NODES + 1].map(|step| &rows[j + NODES * k + step]);
                for (x, open) in open[y + HALVES * z].iter_mut().enumerate() {
                    let (front, back) = (a[x] + along_y * (b[x] - a[x]), c[x] + along_y * (d[x] - c[x]));
                    *open = (0.5 + 2.0 * (front + along_z * (back - front))).clamp(0.0, 1.0);
                }
            }
        }
        for (weights, out) in [(TENT, &mut self.capacity), (BOX, &mut self.volume)] {
            for (row, out) in out.chunks_exact_mut(EDGE).take(EDGE * depth).enumerate() {
                let mut sums = [0.0; HALVES];
                for (dy, dz) in (0..16).map(|i| (i % 4, i / 4)) {
                    let (weight, source) = (
                        weights[dy] * weights[dz],
                        &open[2 * (row % EDGE) + dy + HALVES * (2 * (row / EDGE) + dz)],
                    );
                    sums.iter_mut().zip(source).for_each(|(sum, open)| *sum += weight * open);
                }
                for (x, out) in out.iter_mut().enumerate() {
                    *out = (0..4).map(|dx| weights[dx] * sums[2 * x + dx]).sum();
                }
            }
        }
    }

    /// A cell shares its open volume between its two faces across an axis in proportion to their open
    /// areas. Closed faces stay closed, and the weights still sum to the true volume: buoyancy is exact.
    #[inline(always)]
    fn measure_faces(&mut self, depth: usize, meeting: &[Obstacle]) {
        for cell in 0..EDGE * EDGE * depth {
            let node = node_of(offset_of(cell));
            for (axis, stride) in NODE_STRIDES.into_iter().enumerate() {
                let (mut low, mut high) = (self.opening(node, axis), self.opening(node + stride, axis));
                if !meeting.is_empty() {
                    let [low_film, high_film] =
                        [node, node + stride].map(|node| self.film(node, axis, meeting));
                    (low, high) = (low.max(low_film), high.max(high_film));
                    self.volume[cell] = self.volume[cell].max(0.5 * (low_film + high_film));
                }
                self.area[axis][cell] = low;
                self.surplus[axis][cell] =
                    if low + high > 0.0 { self.volume[cell] / (low + high) - 0.5 } else { 0.0 };
            }
        }
    }

    /// The least opening of a face: a film, if it lies across the place where a dynamic body meets another.
    fn film(&self, node: usize, axis: usize, obstacles: &[Obstacle]) -> f32 {
        let solid = face_corners(node, axis).into_iter().filter(|&corner| self.distance[corner] < 0.5);
        let owners = solid.map(|corner| self.nearest[corner] as usize);
        let meet = owners.clone().min() != owners.clone().max()
            && owners.clone().any(|owner| obstacles[owner].has_film())
            && !owners.clone().any(|owner| obstacles[owner].seals);
        if meet { FILM } else { 0.0 }
    }

    /// The open share of a face, as four triangles around its centre.
    #[inline(always)]
    fn opening(&self, node: usize, axis: usize) -> f32 {
        let [a, b, c, d] = face_corners(node, axis).map(|corner| self.distance[corner]);
        match [a, b, c, d].iter().filter(|&&distance| distance > 0.0).count() {
            4 => 1.0,
            0 => 0.0,
            _ => {
                let centre = 0.25 * (a + b + c + d);
                let open: f32 = [[a, b], [b, c], [c, d], [d, a]]
                    .iter()
                    .map(|&[p, q]| 0.25 * positive_share([p, q, centre]))
                    .sum();
                if open < LEAST_OPENING { 0.0 } else { open }
            }
        }
    }
}

fn offset_of(cell: usize) -> IVec3 {
    IVec3::new((cell % EDGE) as i32, (cell / EDGE % EDGE) as i32, (cell / (EDGE * EDGE)) as i32)
}

/// The node at a cell's low corner.
fn node_of(offset: IVec3) -> usize {
    (offset + 1).dot(IVec3::from_array(NODE_STRIDES.map(|stride| stride as i32))) as usize
}

/// In order around the face.
#[inline(always)]
fn face_corners(node: usize, axis: usize) -> [usize; 4] {
    let (u, v) = (NODE_STRIDES[(axis + 1) % 3], NODE_STRIDES[(axis + 2) % 3]);
    [node, node + u, node + u + v, node + v]
}

/// The share of a triangle over which a linear function with these corner values is positive.
fn positive_share([a, b, c]: [f32; 3]) -> f32 {
    let (low, high) = (a.min(b).min(c), a.max(b).max(c));
    let middle = a.min(b).max(a.max(b).min(c));
    match (low > 0.0, middle > 0.0, high > 0.0) {
        (true, ..) => 1.0,
        (_, true, _) => 1.0 - low / (low - middle) * (low / (low - high)),
        (.., true) => high / (high - middle) * (high / (high - low)),
        _ => 0.0,
    }
}
