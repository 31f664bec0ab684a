//! The faces that bodies and liquids close.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::kernels::{CutFace, JacobianEntry, Stamp};
use super::lattice::{Kind, Lattice};
use super::{Side, Smoke, liquid_wall};
use crate::constants::LEAST_OPENING;
use crate::coupling::LinkedBody;
use crate::error::Error;
use crate::geometry::{Bounds, Flex, Morphing, Pose, Solid};
use crate::grid::{Domain, keys_between};
use crate::rigid::{Body, Twist, Wrench};
use crate::solver::{FlowField, Fluid};

/// Where there is a liquid, a face that is less open than this is closed. The liquid does not feel the gas,
/// so it would drive all of a pocket out through any sliver that was left, at the pocket's flux over the
/// sliver's area.
const LEAST_OPENING_BESIDE_LIQUID: f32 = 1.0 / 3.0;

/// A body is made watertight for cells this many times the grid's, so that a wall is over two cells thick. A
/// thinner one may close only one face, and advection would read the smoke across that.
const BARRIER_COARSENING: f32 = 1.15;
/// In cells. Bodies are grown by this, so that a surface along a face closes it whichever way the rounding
/// goes.
const SURFACE_BIAS: f32 = 1e-3;
/// In cells. A face's diagonal is shorter, so a body cuts no face whose first corner is this far from it.
const CUT_REACH: f32 = 1.5;
/// The fewest samples that a thread takes at a time.
const SAMPLES_PER_TASK: usize = 1024;

/// Where a body is.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Placement {
    pub pose: Pose,
    /// Its centre of mass, in cells.
    pub centre: Vec3,
}

/// A cut face, as one of its two cells sees it.
struct FaceSide {
    index: u32,
    is_closed: bool,
    entry: JacobianEntry,
}

struct Obstacle {
    solid: Solid,
    placement: Option<Placement>,
    cuts: Vec<CutFace>,
    /// If it deforms: what its solid was made from, and how that moves.
    morphing: Option<Morphing>,
    flex: Option<Flex>,
}

pub(super) struct Solids {
    lattice: Lattice,
    domain: Domain,
    /// By body.
    obstacles: Vec<Option<Obstacle>>,
    /// Whether the scene has a liquid. Its cuts are by the tank, which comes after the bodies.
    pub has_liquid: bool,
    /// No two are of one face.
    pub cuts: Vec<CutFace>,
    /// The speed that a change of shape, or a liquid's flow, gives each of those.
    surface_speeds: Vec<f32>,
    /// The entries of `J` in the order of their cells, and those cells' indices.
    pub jacobian: Vec<JacobianEntry>,
    pub jacobian_cells: Vec<u32>,
    /// Stamps that clear the cells with no open face.
    pub solid_cells: Vec<Stamp>,
}

/// The first and the last of the cells, and of the faces after them, that `bounds` comes within `margin`
/// cells of.
pub(super) fn cells_near(domain: &Domain, bounds: Bounds, margin: f32) -> (IVec3, IVec3) {
    let first = (domain.local(bounds.min) - margin).floor().as_ivec3().max(IVec3::ZERO);
    let last = (domain.local(bounds.max) + margin).floor().as_ivec3().min(domain.cells());
    if domain.is_flat() { (first.with_z(0), last.with_z(0)) } else { (first, last) }
}

/// The size of cell that a body is made watertight for.
fn barrier_cell(body: &Body, domain: &Domain) -> f32 {
    let coarser = BARRIER_COARSENING * domain.cell();
    // What is too small for that grid would not be thickened at all.
    if body.shape.resolved_share(coarser, domain.is_flat()) < 1.0 { domain.cell() } else { coarser }
}

impl Solids {
    pub fn new(smoke: &Smoke, bodies: &[LinkedBody], cancel: &AtomicBool) -> Result<Self, Error> {
        let obstacle = |body: &LinkedBody| {
            let solid =
                body.shape.barrier(barrier_cell(body, &smoke.domain()), smoke.is_flat(), cancel)?.solid;
            Ok(Obstacle { solid, placement: None, cuts: Vec::new(), morphing: None, flex: None })
        };
        let obstacles = bodies.iter().map(|body| smoke.resolves(body).then(|| obstacle(body)).transpose());
        let obstacles = obstacles.collect::<Result<_, Error>>()?;
        Ok(Self {
            lattice: Lattice::of(smoke),
            domain: smoke.domain(),
            obstacles,
            has_liquid: false,
            cuts: Vec::new(),
            surface_speeds: Vec::new(),
            jacobian: Vec::new(),
            jacobian_cells: Vec::new(),
            solid_cells: Vec::new(),
        })
    }

    /// Lets the next [`Self::place`] cut the bodies anew, for a grid that has moved.
    pub fn move_grid(&mut self, domain: Domain) {
        self.domain = domain;
        for obstacle in self.obstacles.iter_mut().flatten().filter(|obstacle| obstacle.placement.is_some()) {
            // No body is placed there, so it differs from the next placement.
            obstacle.placement = Some(Placement { pose: Pose::IDENTITY, centre: Vec3::INFINITY });
        }
    }

    pub fn has(&self, body: usize) -> bool {
        self.obstacles[body].is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_liquid && self.obstacles.iter().all(Option::is_none)
    }

    pub fn placed(&self) -> impl Iterator<Item = Solid> {
        self.obstacles
            .iter()
            .flatten()
            .filter_map(|obstacle| Some(obstacle.solid.at(obstacle.placement?.pose)))
    }

    /// Gives the bodies that deform the shapes that they will next be placed with.
    pub fn reshape(
        &mut self,
        morphs: &[Morphing],
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        for morphing in morphs {
            let Some(obstacle) = &mut self.obstacles[morphing.body] else { continue };
            if obstacle.morphing.as_ref() != Some(morphing) {
                let grid = (barrier_cell(&bodies[morphing.body], &self.domain), self.domain.is_flat());
                (obstacle.solid, obstacle.flex) =
                    morphing.barrier(grid, bodies[morphing.body].pose, cancel)?;
                obstacle.morphing = Some(morphing.clone());
                obstacle.placement = None;
            }
        }
        Ok(())
    }

    /// Returns whether any cut face may have changed. With a liquid that is always so.
    pub fn place(&mut self, placements: &[Option<Placement>], liquids: &[Box<dyn FlowField>]) -> bool {
        let lattice = &self.lattice;
        let domain = &self.domain;
        let moved = self.obstacles.par_iter_mut().zip(placements).enumerate().filter_map(
            |(body, (obstacle, &placement))| {
                let obstacle = obstacle.as_mut().filter(|obstacle| obstacle.placement != placement)?;
                let cuts = placement.map(|Placement { pose, centre }| {
                    cut_faces(lattice, domain, &obstacle.solid.at(pose), body, centre)
                });
                let before = std::mem::replace(&mut obstacle.cuts, cuts.unwrap_or_default());
                let after = obstacle.cuts.len();
                obstacle.placement = placement;
                (before.len() + after > 0).then_some(())
            },
        );
        self.has_liquid = !liquids.is_empty();
        let has_moved = moved.count() > 0 || self.has_liquid;
        if has_moved {
            self.merge(liquids);
            self.assemble_jacobian();
        }
        has_moved
    }

    /// A face that several bodies cut goes to the one that closes most of it.
    fn merge(&mut self, liquids: &[Box<dyn FlowField>]) {
        let face = |cut: &CutFace| (self.lattice.index(cut.cell), cut.axis);
        let mut cuts: Vec<CutFace> =
            self.obstacles.iter().flatten().flat_map(|obstacle| &obstacle.cuts).copied().collect();
        cuts.extend(liquid_wall::cuts(&self.lattice, &self.domain, liquids, self.obstacles.len()));
        cuts.sort_by_key(face);
        let min_opening = if self.has_liquid { LEAST_OPENING_BESIDE_LIQUID } else { LEAST_OPENING };
        let merged = cuts.chunk_by(|a, b| face(a) == face(b)).filter_map(|shared| {
            let open = 1.0 - shared.iter().map(|cut| 1.0 - cut.open).sum::<f32>();
            let most_closed = shared.iter().min_by(|a, b| a.open.total_cmp(&b.open))?;
            Some(CutFace { open: if open < min_opening { 0.0 } else { open }, ..*most_closed })
        });
        self.cuts = merged.collect();
        let surface_speed = |cut: &CutFace| {
            let point = self.domain.world(cut.cell.as_vec3() + Kind::Velocity(cut.axis).offset());
            let velocity = match self.obstacles.get(cut.body) {
                Some(obstacle) => {
                    obstacle.as_ref().and_then(|obstacle| Some(obstacle.flex.as_ref()?.at(point)))
                }
                None => Some(liquid_wall::sample(liquids, point).velocity),
            };
            velocity.map_or(0.0, |velocity| velocity[cut.axis] / self.domain.cell())
        };
        self.surface_speeds =
            self.cuts.par_iter().with_min_len(SAMPLES_PER_TASK).map(surface_speed).collect();
    }

    /// Both sides of every cut face, in the order of their cells and then of their bodies.
    fn face_sides(&self) -> Vec<FaceSide> {
        let lattice = &self.lattice;
        let mut sides = Vec::with_capacity(2 * self.cuts.len());
        for cut in &self.cuts {
            let along = IVec3::AXES[cut.axis];
            for (cell, sign) in [(cut.cell - along, 1.0), (cut.cell, -1.0)] {
                let cell = if lattice.is_periodic(cut.axis) { cell.rem_euclid(lattice.cells) } else { cell };
                if (0..lattice.cells[cut.axis]).contains(&cell[cut.axis]) {
                    let wrench = Wrench::at(cut.lever, sign * (1.0 - cut.open) * along.as_vec3());
                    sides.push(FaceSide {
                        index: lattice.index(cell) as u32,
                        is_closed: cut.open == 0.0,
                        entry: JacobianEntry { cell, body: cut.body, wrench },
                    });
                }
            }
        }
        sides.sort_by_key(|side| (side.index, side.entry.body));
        sides
    }

    /// An entry of `J` is the sum, over a cell's faces, of the closed area times the outward normal, with its
    /// moment. Cells with no open face get no entry, and are listed as solid.
    fn assemble_jacobian(&mut self) {
        let sides = self.face_sides();
        let lattice = &self.lattice;
        self.jacobian.clear();
        self.jacobian_cells.clear();
        self.solid_cells.clear();
        for of_cell in sides.chunk_by(|a, b| a.index == b.index) {
            let index = of_cell[0].index;
            let cell = of_cell[0].entry.cell;
            let walls =
                lattice.axes().flat_map(|axis| [0, 1].map(|end| is_wall(lattice, axis, cell[axis] + end)));
            let closed =
                of_cell.iter().map(|side| side.is_closed).chain(walls).filter(|&is_closed| is_closed).count();
            if closed == 2 * lattice.dimensions {
                self.solid_cells.push(Stamp { index, keep: 0.0, add: 0.0 });
                continue;
            }
            let by_body = of_cell.chunk_by(|a, b| a.entry.body == b.entry.body);
            for of_body in by_body.filter(|sides| sides[0].entry.body < self.obstacles.len()) {
                let wrench =
                    of_body.iter().fold(Wrench::default(), |sum, side| sum.plus(1.0, side.entry.wrench));
                self.jacobian.push(JacobianEntry { wrench, ..of_body[0].entry });
                self.jacobian_cells.push(index);
            }
        }
        // Gas gets between a body and what it lies against, so a uniform pressure must not push it.
        let mut totals = vec![Wrench::default(); self.obstacles.len()];
        for entry in &self.jacobian {
            totals[entry.body] = totals[entry.body].plus(1.0, entry.wrench);
        }
        let counts = self.bordering_cells();
        for entry in &mut self.jacobian {
            entry.wrench = entry.wrench.plus(-counts[entry.body].recip(), totals[entry.body]);
        }
    }

    /// For each body, how many cells of gas it borders.
    pub fn bordering_cells(&self) -> Vec<f32> {
        let mut counts = vec![0.0; self.obstacles.len()];
        for entry in &self.jacobian {
            counts[entry.body] += 1.0;
        }
        counts
    }

    /// Stamps that blend the cut faces across `axis` toward their bodies' velocities. From a face's open
    /// fraction, `keeps` gives the weight of the gas's velocity, or `None` to leave the face alone.
    pub fn stamps(&self, axis: usize, twists: &[Twist], keeps: impl Fn(f32) -> Option<f32>) -> Vec<Stamp> {
        let stamp = |(cut, surface_speed): (&CutFace, &f32)| {
            let keep = keeps(cut.open)?;
            let Twist { linear, angular } = twists[cut.body];
            let speed = (linear + angular.cross(cut.lever))[axis] + surface_speed;
            Some(Stamp { index: self.lattice.index(cut.cell) as u32, keep, add: (1.0 - keep) * speed })
        };
        self.cuts
            .iter()
            .zip(&self.surface_speeds)
            .filter(|(cut, _)| cut.axis == axis)
            .filter_map(stamp)
            .collect()
    }
}

fn is_wall(lattice: &Lattice, axis: usize, face: i32) -> bool {
    let is_closed = |end: usize| matches!(lattice.sides[axis][end], Side::Slip | Side::Stick(_));
    (face == 0 && is_closed(0)) || (face == lattice.cells[axis] && is_closed(1))
}

/// Whether a cell's low face across `axis` is one that gas could cross.
pub(super) fn is_inner_face(lattice: &Lattice, cell: IVec3, axis: usize) -> bool {
    let beyond = lattice.cells + IVec3::AXES[axis] * i32::from(!lattice.is_periodic(axis));
    cell.cmplt(beyond).all() && !is_wall(lattice, axis, cell[axis])
}

/// `1 − Σ max(−φ, 0) / Σ |φ|` over the signed distances `φ` at a face's corners. `None` is wholly open.
pub(super) fn open_fraction(corners: [f32; 4]) -> Option<f32> {
    let inside: f32 = corners.iter().map(|distance| (-distance).max(0.0)).sum();
    (inside > 0.0).then(|| 1.0 - inside / corners.iter().map(|distance| distance.abs()).sum::<f32>())
}

fn cut_faces(lattice: &Lattice, domain: &Domain, solid: &Solid, body: usize, centre: Vec3) -> Vec<CutFace> {
    let (first, last) = cells_near(domain, solid.bounds, 1.0);
    let is_flat = domain.is_flat();
    if first.cmpgt(last).any() {
        return Vec::new();
    }
    let size = last - first + IVec3::new(2, 2, if is_flat { 1 } else { 2 });
    let in_plane = |point: Vec3| if is_flat { point.with_z(0.5) } else { point };
    let distance = |at: i32| {
        let corner = first + IVec3::new(at % size.x, at / size.x % size.y, at / (size.x * size.y));
        solid.distance(domain.world(in_plane(corner.as_vec3()))) / domain.cell() - SURFACE_BIAS
    };
    let distances: Vec<f32> =
        (0..size.element_product()).into_par_iter().with_min_len(SAMPLES_PER_TASK).map(distance).collect();
    let strides = [1, size.x, if is_flat { 0 } else { size.x * size.y }];
    let mut cuts = Vec::new();
    for cell in keys_between((first, last)) {
        let at = (cell - first).dot(strides.into());
        for axis in lattice.axes().filter(|_| distances[at as usize] < CUT_REACH) {
            let u = strides[(axis + 1) % 3];
            let v = strides[(axis + 2) % 3];
            let corners = [0, u, v, u + v].map(|step| distances[(at + step) as usize]);
            if let Some(open) = open_fraction(corners).filter(|_| is_inner_face(lattice, cell, axis)) {
                let lever = cell.as_vec3() + Kind::Velocity(axis).offset() - centre;
                cuts.push(CutFace {
                    cell,
                    axis,
                    open,
                    body,
                    lever: if is_flat { lever.with_z(0.0) } else { lever },
                });
            }
        }
    }
    cuts
}
