//! The faces that bodies and liquids close.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::cuts::{SAMPLES_PER_TASK, is_wall, thin_wall_faces};
use super::kernels::{CutFace, Cutter, JacobianEntry, Kernels, Stamp};
use super::lattice::{Kind, Lattice};
use super::{Smoke, liquid_wall};
use crate::constants::LEAST_OPENING;
use crate::coupling::LinkedBody;
use crate::cut_cells;
use crate::error::Error;
use crate::geometry::{Flex, Morphing, Pose, Sheet, Solid};
use crate::grid::Domain;
use crate::rigid::{Motion, Twist, Wrench};
use crate::solver::{FlowField, Fluid};

/// Where there is a liquid, a face that is less open than this is closed. The liquid does not feel the gas,
/// so it would drive all of a pocket out through any sliver that was left, at the pocket's flux over the
/// sliver's area.
const LEAST_OPENING_BESIDE_LIQUID: f32 = 1.0 / 3.0;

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

pub(super) struct Obstacle {
    /// For a thin-walled body, it is only an envelope around the `sheet`.
    solid: Solid,
    sheet: Option<Sheet>,
    pub placement: Option<Placement>,
    /// Whether its cuts are those of its shape and of the grid as they are now.
    is_current: bool,
    pub cuts: Vec<CutFace>,
    /// If it deforms: what its solid was made from, and how that moves.
    pub morphing: Option<Morphing>,
    flex: Option<Flex>,
}

impl Obstacle {
    /// It at a `pose`, as the world's thin walls take it. `None` unless it has any.
    pub fn thin_walls(&self, pose: Pose) -> Option<cut_cells::Obstacle> {
        let sheet = Some(self.sheet.clone()?);
        Some(cut_cells::Obstacle {
            sheet,
            ..cut_cells::Obstacle::at_rest(0, Motion::Keyframed, self.solid.at(pose))
        })
    }
}

pub(super) struct Solids {
    pub lattice: Lattice,
    pub domain: Domain,
    is_viscous: bool,
    /// By body.
    pub obstacles: Vec<Option<Obstacle>>,
    /// The faces that inflows close behind them. They too are cuts by the tank.
    inlets: Vec<CutFace>,
    /// Whether `cuts` is of this grid.
    is_current: bool,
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
    /// The other cells that have a cut face.
    pub cut_cells: Vec<u32>,
    /// For each axis, stamps that clear the faces of both those kinds of cell.
    pub wall_faces: [Vec<Stamp>; 3],
}

impl Solids {
    pub fn new(smoke: &Smoke, bodies: &[LinkedBody], cancel: &AtomicBool) -> Result<Self, Error> {
        let obstacle = |body: &LinkedBody| {
            let solid = body.shape.barrier(smoke.cell, smoke.is_flat(), cancel)?.solid;
            let is_thin = !body.deforms && body.shape.is_thin_walled(smoke.cell, smoke.is_flat());
            let sheet = is_thin.then(|| body.shape.sheet(cancel)).transpose()?;
            let cuts = Vec::new();
            Ok(Obstacle {
                solid,
                sheet,
                placement: None,
                is_current: false,
                cuts,
                morphing: None,
                flex: None,
            })
        };
        let obstacles = bodies.iter().map(|body| smoke.resolves(body).then(|| obstacle(body)).transpose());
        let obstacles = obstacles.collect::<Result<_, Error>>()?;
        Ok(Self {
            lattice: Lattice::of(smoke),
            domain: smoke.domain(),
            is_viscous: smoke.viscosity > 0.0,
            obstacles,
            inlets: Vec::new(),
            is_current: false,
            cut_cells: Vec::new(),
            wall_faces: Default::default(),
            has_liquid: false,
            cuts: Vec::new(),
            surface_speeds: Vec::new(),
            jacobian: Vec::new(),
            jacobian_cells: Vec::new(),
            solid_cells: Vec::new(),
        })
    }

    /// Lets the next [`Self::place`] cut the bodies anew, for a grid that has moved.
    pub fn move_grid(&mut self, smoke: &Smoke) {
        self.lattice = Lattice::of(smoke);
        self.domain = smoke.domain();
        self.is_current = false;
        self.obstacles.iter_mut().flatten().for_each(|obstacle| obstacle.is_current = false);
    }

    /// For the next [`Self::place`].
    pub fn set_inlets<'a>(&mut self, inlets: impl Iterator<Item = &'a CutFace>) {
        let inlets: Vec<CutFace> =
            inlets.map(|&inlet| CutFace { body: self.obstacles.len(), ..inlet }).collect();
        self.is_current &= inlets == self.inlets;
        self.inlets = inlets;
    }

    /// The cut of a cell's low face across `axis`.
    pub fn cut_at(&self, cell: IVec3, axis: usize) -> Option<&CutFace> {
        let face = |cut: &CutFace| (self.lattice.index(cut.cell), cut.axis);
        Some(&self.cuts[self.cuts.binary_search_by_key(&(self.lattice.index(cell), axis), face).ok()?])
    }

    /// Whether the cell with this index has no open face.
    pub fn is_solid(&self, index: u32) -> bool {
        self.solid_cells.binary_search_by_key(&index, |stamp| stamp.index).is_ok()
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
                let grid = (self.domain.cell(), self.domain.is_flat());
                (obstacle.solid, obstacle.flex) =
                    morphing.barrier(grid, bodies[morphing.body].pose, cancel)?;
                obstacle.morphing = Some(morphing.clone());
                obstacle.is_current = false;
            }
        }
        Ok(())
    }

    /// Cuts the bodies that have moved and the `liquids`, and tells the `kernels` if any face may have changed.
    pub fn place(
        &mut self,
        kernels: &mut impl Kernels,
        placements: &[Option<Placement>],
        liquids: &[Box<dyn FlowField>],
    ) -> Result<(), Error> {
        let has_moved = self.cut_bodies(kernels, placements)?;
        self.has_liquid = !liquids.is_empty();
        if has_moved || self.has_liquid || !self.is_current {
            self.merge(liquids);
            self.assemble_jacobian();
            self.wall_faces = self.lattice.strides.map(|stride| self.faces_near_walls(stride as u32));
            kernels.set_cut_faces(&self.cuts);
        }
        self.is_current = true;
        Ok(())
    }

    /// Returns whether any body that has moved cut a face before, or cuts one now.
    fn cut_bodies(
        &mut self,
        kernels: &mut impl Kernels,
        placements: &[Option<Placement>],
    ) -> Result<bool, Error> {
        let Self { lattice, domain, is_viscous, .. } = *self;
        let mut has_moved = false;
        let mut cutters = Vec::new();
        let mut owners = Vec::new();
        for (body, (obstacle, &placement)) in self.obstacles.iter_mut().zip(placements).enumerate() {
            let Some(obstacle) =
                obstacle.as_mut().filter(|obstacle| obstacle.placement != placement || !obstacle.is_current)
            else {
                continue;
            };
            has_moved |= !std::mem::take(&mut obstacle.cuts).is_empty();
            obstacle.placement = placement;
            obstacle.is_current = true;
            let Some(Placement { pose, centre }) = placement else { continue };
            if let Some(walls) = obstacle.thin_walls(pose) {
                obstacle.cuts = thin_wall_faces(&lattice, &domain, walls, is_viscous, body, centre);
                has_moved |= !obstacle.cuts.is_empty();
            } else if let Some(cutter) = Cutter::of(&domain, obstacle.solid.at(pose)) {
                cutters.push(cutter);
                owners.push((obstacle, body, centre));
            }
        }
        let fractions = kernels.open_fractions(&cutters)?;
        for ((cutter, fractions), (obstacle, body, centre)) in cutters.iter().zip(fractions).zip(owners) {
            obstacle.cuts = cutter.cuts(&lattice, &fractions, body, centre);
            has_moved |= !obstacle.cuts.is_empty();
        }
        Ok(has_moved)
    }

    /// A face that several bodies cut goes to the one that closes most of it.
    fn merge(&mut self, liquids: &[Box<dyn FlowField>]) {
        let face = |cut: &CutFace| (self.lattice.index(cut.cell), cut.axis);
        let mut cuts: Vec<CutFace> =
            self.obstacles.iter().flatten().flat_map(|obstacle| &obstacle.cuts).copied().collect();
        cuts.extend(liquid_wall::cuts(&self.lattice, &self.domain, liquids, self.obstacles.len()));
        cuts.extend(&self.inlets);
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
        self.cut_cells.clear();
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
            self.cut_cells.push(index);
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

    fn faces_near_walls(&self, stride: u32) -> Vec<Stamp> {
        let cells = self.cut_cells.iter().copied().chain(self.solid_cells.iter().map(|stamp| stamp.index));
        let mut faces: Vec<u32> = cells.clone().chain(cells.map(|index| index + stride)).collect();
        faces.sort();
        faces.dedup();
        faces.into_iter().map(|index| Stamp { index, keep: 0.0, add: 0.0 }).collect()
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
