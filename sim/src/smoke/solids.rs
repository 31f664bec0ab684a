//! The faces that bodies and liquids close.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::kernels::{Cut, Stamp, Touch};
use super::lattice::{Kind, Lattice};
use super::{Side, Smoke, liquid_wall};
use crate::constants::LEAST_OPENING;
use crate::coupling::LinkedBody;
use crate::error::Error;
use crate::geometry::{Bounds, Flex, Morphing, Pose, Solid};
use crate::grid::{Domain, keys_between};
use crate::rigid::{Body, Twist, Wrench};
use crate::solver::{FlowField, Fluid};

/// Where there is a liquid, a face that is less open than this is closed. The liquid does not feel the gas, so it would
/// drive all of a pocket out through any sliver that was left, at the pocket's flux over the sliver's area.
const LEAST_OPENING_BESIDE_LIQUID: f32 = 1.0 / 3.0;

/// Where a body is, and its centre of mass in cells.
pub(super) type Placing = Option<(Pose, Vec3)>;

struct Obstacle {
    solid: Solid,
    placing: Placing,
    cuts: Vec<Cut>,
    /// If it deforms: what its solid was made from, and how that moves.
    morphing: Option<Morphing>,
    flex: Option<Flex>,
}

pub(super) struct Solids {
    lattice: Lattice,
    domain: Domain,
    /// By body.
    all: Vec<Option<Obstacle>>,
    /// Whether the scene has a liquid. Its cuts are by the tank, which comes after the bodies.
    pub has_liquid: bool,
    /// No two are of one face.
    pub cuts: Vec<Cut>,
    /// The speed that a change of shape, or a liquid's flow, gives each of those.
    flexes: Vec<f32>,
    /// In the order of their cells, with those cells' indices.
    pub touches: Vec<Touch>,
    pub touched: Vec<u32>,
    /// They clear the cells that have no open face.
    pub buried: Vec<Stamp>,
}

/// The first and the last of the cells, and of the faces after them, that `bounds` comes within `margin` cells of.
pub(super) fn cells_near(domain: &Domain, bounds: Bounds, margin: f32) -> (IVec3, IVec3) {
    let first = (domain.local(bounds.min) - margin).floor().as_ivec3().max(IVec3::ZERO);
    let last = (domain.local(bounds.max) + margin).floor().as_ivec3().min(domain.cells());
    if domain.is_flat() { (first.with_z(0), last.with_z(0)) } else { (first, last) }
}

/// The cell that a body is made watertight for. It is a little coarser than the grid's, so that a wall is over two cells
/// thick: a thinner one may close only one face, and advection would read the smoke across that.
fn barrier_cell(body: &Body, domain: &Domain) -> f32 {
    let coarser = 1.15 * domain.cell();
    // What is too small for that grid would not be thickened at all.
    if body.shape.resolved_share(coarser, domain.is_flat()) < 1.0 { domain.cell() } else { coarser }
}

impl Solids {
    pub fn new(smoke: &Smoke, bodies: &[LinkedBody], cancel: &AtomicBool) -> Result<Self, Error> {
        let obstacle = |body: &LinkedBody| {
            let solid =
                body.shape.barrier(barrier_cell(body, &smoke.domain()), smoke.is_flat(), cancel)?.solid;
            Ok(Obstacle { solid, placing: None, cuts: Vec::new(), morphing: None, flex: None })
        };
        let all = bodies.iter().map(|body| smoke.resolves(body).then(|| obstacle(body)).transpose());
        let all = all.collect::<Result<_, Error>>()?;
        let (cuts, flexes, touches, touched, buried) = Default::default();
        Ok(Self {
            lattice: Lattice::of(smoke),
            domain: smoke.domain(),
            all,
            has_liquid: false,
            cuts,
            flexes,
            touches,
            touched,
            buried,
        })
    }

    /// Lets the next [`Self::place`] cut the bodies anew, for a grid that has moved.
    pub fn move_grid(&mut self, domain: Domain) {
        self.domain = domain;
        for obstacle in self.all.iter_mut().flatten().filter(|obstacle| obstacle.placing.is_some()) {
            // No body is placed there, so it differs from the next placing.
            obstacle.placing = Some((Pose::IDENTITY, Vec3::INFINITY));
        }
    }

    pub fn has(&self, body: usize) -> bool {
        self.all[body].is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_liquid && self.all.iter().all(Option::is_none)
    }

    pub fn placed(&self) -> impl Iterator<Item = Solid> {
        self.all.iter().flatten().filter_map(|own| Some(own.solid.at(own.placing?.0)))
    }

    /// Gives the bodies that deform the shapes that they will next be placed with.
    pub fn reshape(
        &mut self,
        morphs: &[Morphing],
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        for morphing in morphs {
            if let Some(own) =
                self.all[morphing.body].as_mut().filter(|own| own.morphing.as_ref() != Some(morphing))
            {
                let grid = (barrier_cell(&bodies[morphing.body], &self.domain), self.domain.is_flat());
                (own.solid, own.flex) = morphing.barrier(grid, bodies[morphing.body].pose, cancel)?;
                own.morphing = Some(morphing.clone());
                own.placing = None;
            }
        }
        Ok(())
    }

    /// Says whether any has moved. Liquids always have.
    pub fn place(&mut self, placings: &[Placing], liquids: &[Box<dyn FlowField>]) -> bool {
        let lattice = &self.lattice;
        let domain = &self.domain;
        let moved =
            self.all.par_iter_mut().zip(placings).enumerate().filter_map(|(body, (own, &placing))| {
                let own = own.as_mut().filter(|own| own.placing != placing)?;
                let cuts =
                    placing.map(|(pose, centre)| cut(lattice, domain, &own.solid.at(pose), (body, centre)));
                let before = std::mem::replace(&mut own.cuts, cuts.unwrap_or_default());
                let after = own.cuts.len();
                own.placing = placing;
                (before.len() + after > 0).then_some(())
            });
        self.has_liquid = !liquids.is_empty();
        let has_moved = moved.count() > 0 || self.has_liquid;
        if has_moved {
            self.merge(liquids);
            self.touch();
        }
        has_moved
    }

    /// A face that several bodies cut goes to the one that closes most of it.
    fn merge(&mut self, liquids: &[Box<dyn FlowField>]) {
        let face = |cut: &Cut| (self.lattice.index(cut.cell), cut.axis);
        let mut cuts: Vec<Cut> = self.all.iter().flatten().flat_map(|own| &own.cuts).copied().collect();
        cuts.extend(liquid_wall::cuts(&self.lattice, &self.domain, liquids, self.all.len()));
        cuts.sort_by_key(face);
        let least = if self.has_liquid { LEAST_OPENING_BESIDE_LIQUID } else { LEAST_OPENING };
        let merged = cuts.chunk_by(|a, b| face(a) == face(b)).filter_map(|shared| {
            let open = 1.0 - shared.iter().map(|cut| 1.0 - cut.open).sum::<f32>();
            let most = shared.iter().min_by(|a, b| a.open.total_cmp(&b.open))?;
            Some(Cut { open: if open < least { 0.0 } else { open }, ..*most })
        });
        self.cuts = merged.collect();
        let flex = |cut: &Cut| {
            let point = self.domain.world(cut.cell.as_vec3() + Kind::Velocity(cut.axis).offset());
            let velocity = match self.all.get(cut.body) {
                Some(obstacle) => {
                    obstacle.as_ref().and_then(|obstacle| Some(obstacle.flex.as_ref()?.at(point)))
                }
                None => Some(liquid_wall::sample(liquids, point).velocity),
            };
            velocity.map_or(0.0, |velocity| velocity[cut.axis] / self.domain.cell())
        };
        self.flexes = self.cuts.par_iter().with_min_len(1024).map(flex).collect();
    }

    fn touch(&mut self) {
        let lattice = &self.lattice;
        let mut sides = Vec::with_capacity(2 * self.cuts.len());
        for cut in &self.cuts {
            let along = IVec3::AXES[cut.axis];
            for (cell, sign) in [(cut.cell - along, 1.0), (cut.cell, -1.0)] {
                let cell = if lattice.is_periodic(cut.axis) { cell.rem_euclid(lattice.cells) } else { cell };
                if (0..lattice.cells[cut.axis]).contains(&cell[cut.axis]) {
                    let push = Wrench::at(cut.lever, sign * (1.0 - cut.open) * along.as_vec3());
                    sides.push((
                        lattice.index(cell) as u32,
                        cut.open == 0.0,
                        Touch { cell, body: cut.body, push },
                    ));
                }
            }
        }
        sides.sort_by_key(|(at, _, touch)| (*at, touch.body));
        (self.touches, self.touched, self.buried) = Default::default();
        for around in sides.chunk_by(|a, b| a.0 == b.0) {
            let (at, _, Touch { cell, .. }) = around[0];
            let walls =
                lattice.axes().flat_map(|axis| [0, 1].map(|end| is_wall(lattice, axis, cell[axis] + end)));
            let closed = around.iter().map(|side| side.1).chain(walls).filter(|&is_closed| is_closed).count();
            if closed == 2 * lattice.dimensions {
                self.buried.push(Stamp { at, keep: 0.0, add: 0.0 });
                continue;
            }
            let by_body = around.chunk_by(|a, b| a.2.body == b.2.body);
            for own in by_body.filter(|sides| sides[0].2.body < self.all.len()) {
                let push = own.iter().fold(Wrench::default(), |sum, side| sum.plus(1.0, side.2.push));
                self.touches.push(Touch { push, ..own[0].2 });
                self.touched.push(at);
            }
        }
        // Gas gets between a body and what it lies against, so an even pressure does not push it.
        let mut sums = vec![(Wrench::default(), 0.0f32); self.all.len()];
        for Touch { body, push, .. } in &self.touches {
            sums[*body] = (sums[*body].0.plus(1.0, *push), sums[*body].1 + 1.0);
        }
        self.touches
            .iter_mut()
            .for_each(|own| own.push = own.push.plus(-sums[own.body].1.recip(), sums[own.body].0));
    }

    /// A stamp for each cut across `axis` that `keeps` gives a share for. The rest is its body's velocity.
    pub fn stamps(&self, axis: usize, twists: &[Twist], keeps: impl Fn(f32) -> Option<f32>) -> Vec<Stamp> {
        let stamp = |(cut, flex): (&Cut, &f32)| {
            let keep = keeps(cut.open)?;
            let Twist { linear, angular } = twists[cut.body];
            let speed = (linear + angular.cross(cut.lever))[axis] + flex;
            Some(Stamp { at: self.lattice.index(cut.cell) as u32, keep, add: (1.0 - keep) * speed })
        };
        self.cuts.iter().zip(&self.flexes).filter(|(cut, _)| cut.axis == axis).filter_map(stamp).collect()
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

/// The share of a face that is closed is that of its corners' distances which is negative. `None` is wholly open.
pub(super) fn open_share(corners: [f32; 4]) -> Option<f32> {
    let inside: f32 = corners.iter().map(|distance| (-distance).max(0.0)).sum();
    (inside > 0.0).then(|| 1.0 - inside / corners.iter().map(|distance| distance.abs()).sum::<f32>())
}

fn cut(lattice: &Lattice, domain: &Domain, solid: &Solid, (body, centre): (usize, Vec3)) -> Vec<Cut> {
    let (first, last) = cells_near(domain, solid.bounds, 1.0);
    let is_flat = domain.is_flat();
    if first.cmpgt(last).any() {
        return Vec::new();
    }
    let size = last - first + IVec3::new(2, 2, if is_flat { 1 } else { 2 });
    let in_plane = |point: Vec3| if is_flat { point.with_z(0.5) } else { point };
    let distance = |at: i32| {
        let corner = first + IVec3::new(at % size.x, at / size.x % size.y, at / (size.x * size.y));
        // A surface that lies along a face closes it, whichever way the rounding goes.
        solid.distance(domain.world(in_plane(corner.as_vec3()))) / domain.cell() - 1e-3
    };
    let distances: Vec<f32> =
        (0..size.element_product()).into_par_iter().with_min_len(1024).map(distance).collect();
    let strides = [1, size.x, if is_flat { 0 } else { size.x * size.y }];
    let mut cuts = Vec::new();
    for cell in keys_between((first, last)) {
        let at = (cell - first).dot(strides.into());
        for axis in lattice.axes().filter(|_| distances[at as usize] < 1.5) {
            let u = strides[(axis + 1) % 3];
            let v = strides[(axis + 2) % 3];
            let corners = [0, u, v, u + v].map(|step| distances[(at + step) as usize]);
            if let Some(open) = open_share(corners).filter(|_| is_inner_face(lattice, cell, axis)) {
                let lever = cell.as_vec3() + Kind::Velocity(axis).offset() - centre;
                cuts.push(Cut {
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
