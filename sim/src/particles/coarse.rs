//! The coarse-grid correction of a pressure solve.
//!
//! A sweep carries pressure only to the next particle, so the sweeps that a solve needs would grow with the depth. The smooth
//! part of the error is instead found on the nodes of a coarse grid, with the bodies and their contacts. The matrix is that
//! of trilinear elements, with the particles as their quadrature points, lumped onto the grid's edges.

use std::ops::Range;

use glam::{IVec3, Vec3, Vec4};
use rustc_hash::FxHashMap;

use super::cloud::CHUNK;
use super::contacts::Contacts;
use super::kernels::{Iterate, PressureSystem};
use super::neighbourhood::Neighbourhood;
use super::pressure_system::WallTerm;
use crate::coupling::Movers;
use crate::crew;
use crate::rigid::{Twist, Wrench};

/// In spacings.
const CELL: f32 = 4.0;
/// The energy of a unit jump in pressure, for each particle of a free surface. It errs on the high side, so that a
/// correction does not overshoot there.
const SURFACE_STIFFNESS: f32 = 1.0;
/// The Jacobi relaxation, and the most of its last direction that an iteration keeps.
const RELAXATION: f32 = 0.6;
const MAX_MOMENTUM: f32 = 0.98;
/// The solve ends once its residual's energy is this share of the first, or after so many iterations.
const TOLERANCE: f32 = 1e-4;
const MAX_ITERATIONS: u32 = 300;
/// The same with bodies. A heavy one on trapped liquid has little of the residual, and would bounce.
const BODY_TOLERANCE: f32 = 1e-6;
/// A node with less liquid than this is left out.
const MIN_DIAGONAL: f32 = 1e-3;
/// The least unevenness. It keeps the matrix of a sealed lattice from being singular.
const MIN_UNEVENNESS: f32 = 1e-5;

/// A value for each corner of a cell, in its low and its high face along Z. Bit `a` of a corner's number is its side along `a`.
#[derive(Clone, Copy, Default)]
struct Corners([Vec4; 2]);

impl Corners {
    /// The trilinear weights at a position in a `cell`.
    #[inline(always)]
    fn weights(position: Vec4, cell: IVec3) -> Self {
        let Vec3 { x, y, z } = position.truncate() / CELL - cell.as_vec3();
        let face = Vec4::new(1.0 - x, x, 1.0 - x, x) * Vec4::new(1.0 - y, 1.0 - y, y, y);
        Self([face * (1.0 - z), face * z])
    }

    #[inline(always)]
    fn add(&mut self, scale: f32, other: Self) {
        self.0 = [self.0[0] + scale * other.0[0], self.0[1] + scale * other.0[1]];
    }

    fn to_array(self) -> [f32; 8] {
        bytemuck::cast(self.0)
    }
}

#[inline(always)]
fn cell_of(position: Vec4) -> IVec3 {
    (position / CELL).floor().truncate().as_ivec3()
}

/// What the particles of a cell give its corners.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// Inverse masses.
    mobilities: Corners,
    anchors: Corners,
    residuals: Corners,
}

/// Particles in a row that share a cell.
struct Run {
    cell: IVec3,
    particles: Range<usize>,
    sums: Sums,
    /// The place of that cell's nodes among the grid's.
    number: usize,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The matrix's diagonal, without the bodies, and the part of that which resists even a uniform pressure.
    diagonal: f32,
    anchor: f32,
    residual: f32,
    /// The next node along each axis, and the weight of the edge to it.
    edges: [(u32, f32); 3],
}

/// What a node's impulse does to a body that answers it.
struct BodyTerm {
    node: usize,
    body: usize,
    jacobian: Wrench,
}

/// Whether a particle takes no pressure, as at a free surface.
#[inline(always)]
fn is_free(system: &PressureSystem, iterate: &Iterate, at: usize) -> bool {
    system.inverse_diagonals[at] == 0.0
        || (iterate.impulses[at] <= system.floors[at] && iterate.residuals[at] < 0.0)
}

pub(super) struct CoarseGrid<'a> {
    positions: &'a [Vec4],
    /// By chunk of particles.
    runs: Vec<Vec<Run>>,
    /// Each cell's number, and by that its corners' nodes.
    numbers: FxHashMap<IVec3, usize>,
    corners: Vec<[u32; 8]>,
    nodes: Vec<Node>,
}

impl<'a> CoarseGrid<'a> {
    pub fn new(positions: &'a [Vec4], neighbourhood: &Neighbourhood, iterate: &Iterate) -> Self {
        let system = &neighbourhood.system;
        let mut grid = Self {
            positions,
            runs: Vec::new(),
            numbers: FxHashMap::default(),
            corners: Vec::new(),
            nodes: Vec::new(),
        };
        grid.runs = crew::map(positions.chunks(CHUNK), 1, |part, positions| {
            let mut runs: Vec<Run> = Vec::new();
            for (&position, at) in positions.iter().zip(part * CHUNK..) {
                let cell = cell_of(position);
                if runs.last().is_none_or(|run| run.cell != cell) {
                    runs.push(Run { cell, particles: at..at, sums: Sums::default(), number: 0 });
                }
                let Run { particles, sums, .. } = runs.last_mut().expect("there is a run");
                let weights = Corners::weights(position, cell);
                particles.end += 1;
                let inverse_mass = system.gradients[at].w;
                sums.mobilities.add(inverse_mass, weights);
                if is_free(system, iterate, at) {
                    sums.anchors.add(SURFACE_STIFFNESS * inverse_mass, weights);
                } else {
                    // The symmetric sum of a uniform pressure moves a particle whose neighbours are uneven.
                    let unevenness =
                        (2.0 * neighbourhood.density_gradient(at)).length_squared() + MIN_UNEVENNESS;
                    sums.anchors.add(unevenness * inverse_mass + system.compliance, weights);
                    sums.residuals.add(iterate.residuals[at], weights);
                }
            }
            runs
        });
        grid.assemble();
        grid
    }

    fn assemble(&mut self) {
        let mut cells: Vec<(IVec3, Sums)> = Vec::new();
        for run in self.runs.iter_mut().flatten() {
            run.number = *self.numbers.entry(run.cell).or_insert_with(|| {
                cells.push((run.cell, Sums::default()));
                cells.len() - 1
            });
            let sums = &mut cells[run.number].1;
            sums.mobilities.add(1.0, run.sums.mobilities);
            sums.anchors.add(1.0, run.sums.anchors);
            sums.residuals.add(1.0, run.sums.residuals);
        }
        let mut places = FxHashMap::<IVec3, u32>::default();
        for (cell, sums) in cells {
            let corners: [u32; 8] = std::array::from_fn(|corner| {
                let next = places.len() as u32;
                *places
                    .entry(cell + IVec3::new(corner as i32 & 1, corner as i32 >> 1 & 1, corner as i32 >> 2))
                    .or_insert(next)
            });
            self.nodes.resize(places.len(), Node::default());
            let [mobilities, anchors, residuals] =
                [sums.mobilities, sums.anchors, sums.residuals].map(Corners::to_array);
            for (corner, &node) in corners.iter().enumerate() {
                let node = &mut self.nodes[node as usize];
                node.residual += residuals[corner];
                node.anchor += anchors[corner];
                node.diagonal += anchors[corner];
                for (axis, edge) in node.edges.iter_mut().enumerate() {
                    let other = corner ^ 1 << axis;
                    let weight = (mobilities[corner] + mobilities[other]) / (CELL * CELL);
                    node.diagonal += weight;
                    if other > corner {
                        *edge = (corners[other], edge.1 + weight);
                    }
                }
            }
            self.corners.push(corners);
        }
    }

    /// The wall `terms` of the bodies that answer, gathered by node.
    fn body_terms(
        &self,
        terms: &[WallTerm],
        system: &PressureSystem,
        iterate: &Iterate,
        movers: &Movers,
    ) -> Vec<BodyTerm> {
        let mut gathered: Vec<BodyTerm> = Vec::new();
        let mut places = FxHashMap::default();
        for &WallTerm { slot, body, jacobian, .. } in terms {
            let at = system.boundary[slot] as usize;
            if !movers.all[body].answers() || is_free(system, iterate, at) {
                continue;
            }
            let cell = cell_of(self.positions[at]);
            let weights = Corners::weights(self.positions[at], cell).to_array();
            for (node, weight) in self.corners[self.numbers[&cell]].into_iter().zip(weights) {
                let place = *places.entry((node, body)).or_insert_with(|| {
                    gathered.push(BodyTerm { node: node as usize, body, jacobian: Wrench::default() });
                    gathered.len() - 1
                });
                gathered[place].jacobian = gathered[place].jacobian.plus(weight, jacobian);
            }
        }
        gathered
    }

    /// The impulse at each node, by nonsmooth nonlinear conjugate gradients. It brings the `contacts` along.
    fn solve(&self, terms: &[BodyTerm], movers: &mut Movers, contacts: &mut Contacts) -> Vec<f32> {
        let mut diagonals: Vec<f32> = self.nodes.iter().map(|node| node.diagonal).collect();
        // All the nodes on a body move it together.
        let mut yielding = vec![0.0; movers.islands.len()];
        let root_yield = |term: &BodyTerm| {
            let mover = &movers.all[term.body];
            (mover.island.expect("it answers"), (mover.gain * mover.yielding(term.jacobian)).max(0.0).sqrt())
        };
        terms.iter().map(root_yield).for_each(|(island, root)| yielding[island] += root);
        for (term, (island, root)) in terms.iter().zip(terms.iter().map(root_yield)) {
            diagonals[term.node] += root * yielding[island];
        }
        let gains: Vec<f32> = diagonals
            .iter()
            .map(|&diagonal| if diagonal > MIN_DIAGONAL { RELAXATION / diagonal } else { 0.0 })
            .collect();
        let start: Vec<(Wrench, Twist)> =
            movers.all.iter().map(|mover| (mover.liquid, mover.twist)).collect();
        let [mut impulses, mut directions, mut residuals] = [(); 3].map(|()| vec![0.0; self.nodes.len()]);
        let tolerance = if terms.is_empty() { TOLERANCE } else { BODY_TOLERANCE };
        let mut first_norm = 0.0;
        let mut last_norm = 0.0;
        for iteration in 0..MAX_ITERATIONS {
            for ((residual, node), impulse) in residuals.iter_mut().zip(&self.nodes).zip(&impulses) {
                *residual = node.residual - node.anchor * impulse;
            }
            for (at, node) in self.nodes.iter().enumerate() {
                for (next, weight) in node.edges {
                    let flow = weight * (impulses[at] - impulses[next as usize]);
                    residuals[at] -= flow;
                    residuals[next as usize] += flow;
                }
            }
            for term in terms {
                residuals[term.node] -=
                    term.jacobian.power(movers.all[term.body].twist.plus(-1.0, start[term.body].1));
            }
            let liquid_norm: f32 =
                residuals.iter().zip(&gains).map(|(residual, gain)| gain * residual * residual).sum();
            let norm = liquid_norm + if terms.is_empty() { 0.0 } else { contacts.sweep(movers).norm };
            first_norm = if iteration == 0 { norm } else { first_norm };
            if norm <= tolerance * first_norm {
                break;
            }
            let ratio = norm / std::mem::replace(&mut last_norm, norm);
            let momentum = if ratio <= 1.0 { ratio.min(MAX_MOMENTUM) } else { 0.0 };
            for (at, (impulse, direction)) in impulses.iter_mut().zip(&mut directions).enumerate() {
                *direction = gains[at] * residuals[at] + momentum * *direction;
                *impulse += *direction;
            }
            if !terms.is_empty() {
                terms.iter().for_each(|term| movers.all[term.body].liquid = start[term.body].0);
                for term in terms {
                    let mover = &mut movers.all[term.body];
                    mover.liquid = mover.liquid.plus(impulses[term.node], term.jacobian);
                }
                contacts.advance(momentum);
                contacts.apply(movers);
                movers.respond();
            }
        }
        impulses
    }

    /// The particles' impulses, with the smooth part of their error taken out. With no body to count twice, the sweep that
    /// found the residuals is applied as well.
    pub fn correct(
        self,
        system: &PressureSystem,
        iterate: &Iterate,
        terms: &[WallTerm],
        movers: &mut Movers,
        contacts: &mut Contacts,
    ) -> Vec<f32> {
        let terms = self.body_terms(terms, system, iterate, movers);
        let at_nodes = self.solve(&terms, movers, contacts);
        let swept = if terms.is_empty() { 1.0 } else { 0.0 };
        let mut impulses = iterate.impulses.to_vec();
        crew::map(impulses.chunks_mut(CHUNK).zip(&self.runs), 1, |part, (impulses, runs)| {
            for Run { cell, particles, number, .. } in runs {
                let [low, high]: [Vec4; 2] =
                    bytemuck::cast(self.corners[*number].map(|node| at_nodes[node as usize]));
                for at in particles.clone().filter(|&at| !is_free(system, iterate, at)) {
                    let Corners([low_weights, high_weights]) = Corners::weights(self.positions[at], *cell);
                    let smooth = (low * low_weights + high * high_weights).element_sum();
                    let impulse = &mut impulses[at - part * CHUNK];
                    let local = swept * system.inverse_diagonals[at] * iterate.residuals[at];
                    *impulse = (*impulse + smooth + local).max(system.floors[at]);
                }
            }
        });
        impulses
    }
}
