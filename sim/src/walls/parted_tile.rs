//! The faces of one tile that thin walls close.

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;

use super::Wall;
use super::anchors::{ANCHOR_DEPTH, Supports};
use crate::constants::{FILM, SEAL_REACH, WALL_NUDGE_X, WALL_NUDGE_Y, WALL_NUDGE_Z};
use crate::cut_cells::Obstacle;
use crate::geometry::Bounds;
use crate::grid::{Domain, EDGE, keys_between};

/// In cells from a wall's envelope: centres this near may be anchored on its other side.
const ANCHOR_REACH: f32 = 1.5;
/// In cells: a triangle this near to a cube may touch it. It covers the nudge, and the shift of a last layer's centres.
const TOUCH_SLACK: f32 = 0.02;
/// In cells: the bodies this near to a tile decide its sides.
pub(super) const TILE_REACH: f32 = 3.5;
/// A wall is at most this far from a centre whose face it closes.
const MAX_DISTANCE: f32 = 2.0;
/// A wall that is farther outside the tank than this does not count.
const TANK_SLACK: f32 = 0.05;
/// The floor of the cosine between a link and a shell's normal, where it divides the thickness.
const LEAST_COSINE: f32 = 0.2;

/// A face that a wall closes, as one of its two cells has it.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    /// Within the tile.
    pub cell: usize,
    pub axis: usize,
    pub is_high: bool,
    /// The nearest wall along the link.
    pub obstacle: usize,
    /// In cells along the link, from the centre to the wall. It is negative if the centre is past it.
    pub distance: f32,
    /// It faces the cell.
    pub normal: Vec3,
    /// The area of the face that stays open. There is none unless it leads into a film.
    pub gap: f32,
    /// Whether the cell is the film's end of such a face.
    pub is_film: bool,
}

impl Side {
    /// The bit of a cell's side in a set of sides.
    pub fn bit(axis: usize, is_high: bool) -> u8 {
        1 << (2 * axis + usize::from(is_high))
    }

    /// The volume that the cell has beyond its cube here. Each axis counts the same sliver between the wall and the faces, so
    /// each takes the share `n²` of it.
    pub fn sliver(&self) -> f32 {
        self.normal[self.axis].powi(2) * (self.distance - 0.5)
    }
}

pub(crate) struct PartedTile {
    /// In the order of their cells, and then of their bits.
    pub sides: Vec<Side>,
    /// By cell: the set of its sides that are closed.
    pub closed: Vec<u8>,
    /// By cell and obstacle, where they are not the centres.
    pub anchors: FxHashMap<(usize, usize), Vec3>,
    /// By cube: whether a wall may pass through it.
    pub(super) is_touched: [bool; CUBES],
}

/// The cubes of centres that a tile's particles may be in, and one more layer. They start from the cell at −1.
pub(super) const CUBES: usize = (EDGE + 2).pow(3);

/// Of a cube or a cell, from the tile's corner.
#[inline(always)]
pub(super) fn cube_index(place: IVec3) -> usize {
    const SIDE: i32 = EDGE as i32 + 2;
    (place + 1).dot(IVec3::new(1, SIDE, SIDE * SIDE)) as usize
}

/// The centres of a tile and of one more layer all round, as one wall sees them. Places are from the tile's corner.
struct Block {
    corner: IVec3,
    /// The cubes that the wall may pass through.
    touched: Vec<IVec3>,
    anchors: FxHashMap<IVec3, Vec3>,
}

impl Block {
    fn new(wall: &Wall, supports: &Supports, domain: &Domain, key: IVec3) -> Self {
        let corner = key * domain.tile_size();
        let margin = IVec3::new(1, 1, i32::from(!domain.is_flat()));
        let [first, last] = [-margin, domain.tile_size() - 1 + margin];
        let mut anchors = FxHashMap::default();
        if supports.reach(centre_of(domain, corner + first), centre_of(domain, corner + last)) {
            for place in keys_between((first, last)) {
                let centre = centre_of(domain, corner + place);
                let is_near = |_: &Vec3| wall.obstacle.envelope_distance(domain, centre) < ANCHOR_REACH;
                anchors.extend(supports.anchor(centre).filter(is_near).map(|anchor| (place, anchor)));
            }
        }
        Self { corner, touched: touched_cubes(wall, domain, corner, [first, last - margin]), anchors }
    }

    /// The low end and the axis of each link that may cross the wall.
    fn links(&self, axes: usize) -> Vec<(IVec3, usize)> {
        let mut links: Vec<_> =
            (0..axes).flat_map(|axis| self.touched.iter().map(move |&cube| (cube, axis))).collect();
        for &place in self.anchors.keys() {
            links.extend((0..axes).flat_map(|axis| [(place, axis), (place - IVec3::AXES[axis], axis)]));
        }
        links
    }
}

/// The cubes from `first` to `last` that both the box and the plane of one of a wall's triangles reach.
fn touched_cubes(wall: &Wall, domain: &Domain, corner: IVec3, [first, last]: [IVec3; 2]) -> Vec<IVec3> {
    let origin = corner.as_vec3() + 0.5;
    let shift = (domain.cells().as_vec3() - 0.5 - domain.extent + SEAL_REACH).max(Vec3::ZERO);
    let slack = TOUCH_SLACK + Vec3::select((corner + last + 2).cmpge(domain.cells()), shift, Vec3::ZERO);
    let mut is_touched = [false; CUBES];
    let mut touched = Vec::new();
    wall.visit(
        Bounds::new(origin + first.as_vec3() - slack, origin + last.as_vec3() + 1.0 + slack),
        |corners| {
            let [a, b, c] = corners.map(|corner| corner - origin);
            let low = (a.min(b).min(c) - slack).floor().as_ivec3().max(first);
            let high = (a.max(b).max(c) + slack).floor().as_ivec3().min(last);
            let normal = (b - a).cross(c - a);
            let reach = normal.abs().dot(0.5 + slack);
            for z in low.z..=high.z {
                for y in low.y..=high.y {
                    for cube in (low.x..=high.x).map(|x| IVec3::new(x, y, z)) {
                        let is_reached = normal.dot(cube.as_vec3() + 0.5 - a).abs() <= reach;
                        if is_reached && !std::mem::replace(&mut is_touched[cube_index(cube)], true) {
                            touched.push(cube);
                        }
                    }
                }
            }
        },
    );
    touched
}

/// Where walls see a cell's centre. That of a last layer which the tank cuts short is kept within the tank.
pub(super) fn centre_of(domain: &Domain, cell: IVec3) -> Vec3 {
    let centre = cell.as_vec3() + 0.5;
    let nudge = Vec3::new(WALL_NUDGE_X, WALL_NUDGE_Y, WALL_NUDGE_Z);
    Vec3::select(cell.as_vec3().cmplt(domain.extent), centre.min(domain.extent - SEAL_REACH), centre) - nudge
}

impl PartedTile {
    /// The places of the obstacles that may part a tile or support a wall in it. There are none unless one is thin.
    pub fn near(domain: &Domain, key: IVec3, obstacles: &[Obstacle]) -> Vec<usize> {
        let corner = domain.corner(key);
        let tile = Bounds::new(domain.world(corner), domain.world(corner + domain.tile_size().as_vec3()));
        let region = tile.grown(TILE_REACH * domain.cell());
        let near: Vec<usize> = (0..obstacles.len()).filter(|&index| obstacles[index].nears(region)).collect();
        if near.iter().any(|&index| obstacles[index].sheet.is_some()) { near } else { Vec::new() }
    }

    /// `None` if the obstacles listed in `near` do not come near.
    pub fn new(domain: &Domain, key: IVec3, obstacles: &[Obstacle], near: &[usize]) -> Option<Self> {
        let size = domain.tile_size();
        let end = size.min(domain.cells() - key * size);
        let within = |place: IVec3| {
            let is_within = place.cmpge(IVec3::ZERO).all() && place.cmplt(end).all();
            is_within.then(|| place.dot(IVec3::new(1, EDGE as i32, EDGE.pow(2) as i32)) as usize)
        };
        let mut sides = Vec::new();
        let mut anchors = FxHashMap::default();
        let mut is_touched = [false; CUBES];
        for &index in near {
            let Some(wall) = Wall::of(&obstacles[index], domain) else { continue };
            let others = near.iter().filter(|&&other| other != index).map(|&other| &obstacles[other]);
            let block = Block::new(&wall, &Supports::of(wall.obstacle, domain, others), domain, key);
            block.touched.iter().for_each(|&cube| is_touched[cube_index(cube)] = true);
            anchors
                .extend(block.anchors.iter().filter_map(|(&place, &to)| Some(((within(place)?, index), to))));
            for (low, axis) in block.links(if domain.is_flat() { 2 } else { 3 }) {
                let ends = [low, low + IVec3::AXES[axis]];
                let cells = ends.map(within);
                let found =
                    (cells != [None; 2]).then(|| part_link(domain, &wall, &block, axis, ends)).flatten();
                let placed =
                    |(side, cell): (Side, Option<usize>)| Some(Side { cell: cell?, obstacle: index, ..side });
                sides.extend(found.into_iter().flatten().zip(cells).filter_map(placed));
            }
        }
        if sides.is_empty() && anchors.is_empty() && !is_touched.contains(&true) {
            return None;
        }
        let place = |side: &Side| (side.cell, side.axis, side.is_high);
        // A wall that closes a face wholly comes before one that leaves a film.
        let nearer = |a: &Side, b: &Side| a.gap.total_cmp(&b.gap).then(a.distance.total_cmp(&b.distance));
        sides.sort_by(|a, b| place(a).cmp(&place(b)).then(nearer(a, b)));
        sides.dedup_by_key(|side| place(side));
        let mut closed = vec![0; size.element_product() as usize];
        sides.iter().for_each(|side| closed[side.cell] |= Side::bit(side.axis, side.is_high));
        Some(Self { sides, closed, anchors, is_touched })
    }

    pub fn sides_of(&self, cell: usize) -> &[Side] {
        let first = self.sides.partition_point(|side| side.cell < cell);
        &self.sides[first..][..self.closed[cell].count_ones() as usize]
    }
}

/// The sides of a link's low and high cell, if the wall crosses it. Their cells and obstacles are not set.
fn part_link(
    domain: &Domain,
    wall: &Wall,
    block: &Block,
    axis: usize,
    ends: [IVec3; 2],
) -> Option<[Side; 2]> {
    let cells = ends.map(|end| block.corner + end);
    let centres = cells.map(|cell| centre_of(domain, cell));
    let anchors = [0, 1].map(|end| block.anchors.get(&ends[end]).copied().unwrap_or(centres[end]));
    let is_inner = cells[0][axis] >= 0 && (cells[1][axis] as f32) < domain.extent[axis];
    let crossing = |[from, to]: [Vec3; 2]| Some((wall.crossings(from, to)?, from, to));
    // A link that only its anchors take around the wall leads into a film.
    let gap_under = |end: usize| {
        let [first, _] = wall.crossings(anchors[end], centres[end])?;
        Some(first.share * anchors[end].distance(centres[end]) - ANCHOR_DEPTH - wall.half_thickness())
    };
    let film = || {
        let found = (is_inner && anchors != centres).then(|| crossing(centres)).flatten()?;
        Some((found, (0..2).filter_map(gap_under).fold(FILM, f32::max)))
    };
    let ((crossings, from, to), gap) = crossing(anchors).map(|found| (found, 0.0)).or_else(film)?;
    let along = crossings.map(|crossing| from.lerp(to, crossing.share)[axis]);
    if !is_inner && (along[1] < -TANK_SLACK || along[0] > domain.extent[axis] + TANK_SLACK) {
        return None;
    }
    Some([(0, 1.0), (1, -1.0)].map(|(end, sign)| {
        let normal = sign * crossings[end].normal;
        let to_middle = sign * (along[end] - (cells[end][axis] as f32 + 0.5));
        let distance = to_middle - wall.half_thickness() / normal[axis].abs().max(LEAST_COSINE);
        let distance = distance.clamp(-MAX_DISTANCE, MAX_DISTANCE);
        let is_film = gap > 0.0 && gap_under(end).is_some();
        Side { cell: 0, axis, is_high: end == 0, obstacle: 0, distance, normal, gap, is_film }
    }))
}
