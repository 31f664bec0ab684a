//! What fills and inflows do to the fields, as lists of stamps.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::cuts::cells_near;
use super::kernels::{CutFace, Stamp};
use super::lattice::{Kind, Lattice};
use super::silhouette::Silhouette;
use super::{Fire, GasMaterial, Side, Smoke};
use crate::emit::{Discharge, Emitter, EmitterKind, EmitterState};
use crate::error::{Error, Part};
use crate::geometry::{Bounds, Pose, Solid};
use crate::grid::{Domain, keys_between};

/// In cells. A thinner shape is widened to this, so that it reaches some.
const MIN_THICKNESS: f32 = 1.4;
/// The same for a shape that is small every way, and so may lie among the corners of eight cells.
const MIN_WIDTH: f32 = 2.0;
/// In cells. A shape that ends this far short of the tank is flush with its side.
const FLUSH: f32 = 1e-3;
/// In cells: how far outside its shape a surface emitter's shell is centred, and half of the shell's
/// thickness.
const SHELL_OFFSET: f32 = 0.75;
const SHELL_HALF_WIDTH: f32 = 1.0;
/// In cells. No shell or edge reaches farther outside its shape.
const SEARCH_MARGIN: f32 = 2.0;
/// The least share of an inflow's flow that its faces must carry, to tell where the gas is made.
const LEAST_SEEN: f32 = 0.25;
const FILL_EDGE: Edge = Edge { width: 1.0, inset: 0.0 };
/// A cell that an inflow covers at all fills up in the end, so its edge is sharp and a little inside.
const INFLOW_EDGE: Edge = Edge { width: 0.5, inset: 0.15 };

/// In cells: the width over which an emitter's coverage fades, and how far inside its surface that is
/// centred.
#[derive(Clone, Copy)]
struct Edge {
    width: f32,
    inset: f32,
}

#[derive(Clone, Copy)]
pub(super) struct CoveredCell {
    pub index: u32,
    /// The fraction of it that the emitter covers.
    pub coverage: f32,
    /// See [`Rasteriser::strength`].
    strength: f32,
}

/// One emitter's work in one step.
#[derive(Default)]
pub(super) struct Emission {
    pub cells: Vec<CoveredCell>,
    /// `None` for a drain.
    pub material: Option<GasMaterial>,
    /// Whether only the volume that it adds has its material. Otherwise it keeps its cells full of that.
    pub is_metered: bool,
    /// They set the velocity along each axis.
    pub jets: [Vec<Stamp>; 3],
    /// They add the volume that it gives each cell in a second.
    pub volumes: Vec<Stamp>,
    /// The faces behind it that are closed, so that its gas goes ahead and the air outside does not come in as well.
    pub inlets: Vec<CutFace>,
}

impl Emission {
    /// Stamps that blend a field toward `value`, by each cell's coverage. If it `dilutes`, a widened jet gives less.
    pub fn stamps_toward(&self, value: f32, dilutes: bool) -> Vec<Stamp> {
        let stamp = |&CoveredCell { index, coverage, strength }: &CoveredCell| {
            let value = if dilutes { strength * value } else { value };
            Stamp { index, keep: 1.0 - coverage, add: coverage * value }
        };
        self.cells.iter().map(stamp).collect()
    }

    /// Scales the volume that it adds to a `flow`, in cells a second.
    fn meter(&mut self, flow: f32) {
        let total = |stamps: &[Stamp]| stamps.iter().map(|stamp| stamp.add).sum::<f32>();
        if total(&self.volumes) <= LEAST_SEEN * flow {
            // It blows through hardly a face, as a disc on the floor or a shell all round a shape does.
            let stamp = |cell: &CoveredCell| Stamp {
                index: cell.index,
                keep: 1.0,
                add: cell.coverage * cell.strength.powi(2),
            };
            self.volumes = self.cells.iter().map(stamp).collect();
        }
        let scale = flow / total(&self.volumes);
        self.volumes.iter_mut().for_each(|stamp| stamp.add *= scale);
        self.volumes.retain(|stamp| stamp.add > 0.0);
    }

    /// Whether it gives fuel that is hot enough to burn. It then keeps its cells as hot as that, or a coarse grid would put
    /// it out.
    pub fn is_burner(&self, fire: Fire) -> bool {
        self.material.is_some_and(|gas| gas.fuel > 0.0 && gas.heat >= fire.ignition)
    }

    /// Whether it sets a velocity or adds volume.
    pub fn drives_flow(&self) -> bool {
        self.jets.iter().any(|stamps| !stamps.is_empty()) || !self.volumes.is_empty()
    }
}

/// An emitter's shape at its pose on the grid.
struct Rasteriser<'a> {
    lattice: &'a Lattice,
    domain: &'a Domain,
    solid: Solid,
    /// In cells: how far a thin shape is grown on each side.
    dilation: f32,
    edge: Edge,
    is_hollow: bool,
    /// It covers nothing outside this box.
    within: Option<Bounds>,
    /// Of a jet from a shape that has been widened.
    true_mouth: Option<&'a Silhouette>,
}

impl Rasteriser<'_> {
    /// What a widened jet's speed and smoke are multiplied by. Where its true mouth has a share `s` of a cell's area, this
    /// is `√s`, which keeps the flows of momentum and of smoke, as if the jet had already drawn in some air.
    fn strength(&self, position: Vec3) -> f32 {
        self.true_mouth.map_or(1.0, |mouth| mouth.share_at(position).sqrt())
    }

    fn coverage(&self, position: Vec3) -> f32 {
        if self.within.is_some_and(|bounds| !bounds.contains(self.domain.world(position))) {
            return 0.0;
        }
        let distance = self.solid.distance(self.domain.world(position)) / self.domain.cell();
        let distance = if self.is_hollow {
            (distance - SHELL_OFFSET).abs() - SHELL_HALF_WIDTH
        } else {
            distance - self.dilation
        };
        let coverage = (0.5 - (distance + self.edge.inset) / self.edge.width).clamp(0.0, 1.0);
        if coverage > 0.0 && self.strength(position) > 0.0 { coverage } else { 0.0 }
    }

    fn cells(&self) -> impl Iterator<Item = IVec3> + use<> {
        let (first, last) = cells_near(self.domain, self.solid.bounds, self.dilation + SEARCH_MARGIN);
        keys_between((first, last.min(self.lattice.cells - 1)))
    }

    /// `velocity` is in cells a second at each position, if the emitter sets it.
    fn emission(&self, material: Option<GasMaterial>, velocity: Option<&dyn Fn(Vec3) -> Vec3>) -> Emission {
        let mut emission = Emission { material, ..Emission::default() };
        for cell in self.cells() {
            let index = self.lattice.index(cell) as u32;
            let coverage = self.coverage(cell.as_vec3() + 0.5);
            if coverage > 0.0 {
                emission.cells.push(CoveredCell {
                    index,
                    coverage,
                    strength: self.strength(cell.as_vec3() + 0.5),
                });
            }
            let Some(velocity) = velocity else { continue };
            for axis in self.lattice.axes() {
                let face = cell.as_vec3() + Kind::Velocity(axis).offset();
                let coverage = self.coverage(face);
                if coverage > 0.0 {
                    let add = coverage * velocity(face)[axis];
                    emission.jets[axis].push(Stamp { index, keep: 1.0 - coverage, add });
                }
            }
        }
        emission
    }

    /// The positive part of `∇ · (coverage × velocity)`: gas that streams through a shape is created where it
    /// enters.
    fn volume_sources(&self, velocity: &dyn Fn(Vec3) -> Vec3) -> Vec<Stamp> {
        let flux = |face: IVec3, axis: usize| {
            let is_inside = face[axis] % self.lattice.cells[axis] != 0 || self.lattice.is_periodic(axis);
            let centre = face.as_vec3() + Kind::Velocity(axis).offset();
            let coverage = if is_inside { self.coverage(centre) } else { 0.0 };
            if coverage > 0.0 { coverage * velocity(centre)[axis] } else { 0.0 }
        };
        let stamp = |cell: IVec3| {
            let add =
                self.lattice.axes().map(|axis| flux(cell + IVec3::AXES[axis], axis) - flux(cell, axis)).sum();
            (add > 0.0).then_some(Stamp { index: self.lattice.index(cell) as u32, keep: 1.0, add })
        };
        self.cells().filter_map(stamp).collect()
    }

    /// A side's face takes the velocity of the next one in, so it is closed as far as either is covered.
    fn inlets(&self, jet: Vec3) -> Vec<CutFace> {
        let mut inlets = Vec::new();
        for axis in self.lattice.axes().filter(|&axis| jet[axis] != 0.0) {
            let end = i32::from(jet[axis] < 0.0);
            if self.lattice.sides[axis][end as usize] != Side::Open {
                continue;
            }
            let along = IVec3::AXES[axis];
            for cell in self.cells().filter(|cell| cell[axis] == end * (self.lattice.cells[axis] - 1)) {
                let coverage = |face: IVec3| self.coverage(face.as_vec3() + Kind::Velocity(axis).offset());
                let open = 1.0 - coverage(cell).max(coverage(cell + along));
                if open < 1.0 {
                    inlets.push(CutFace { cell: cell + end * along, axis, open, body: 0, lever: Vec3::ZERO });
                }
            }
        }
        inlets
    }

    /// The layer of faces behind an inflow that spans a tunnel with two open ends. Its gas could else leave by either.
    fn back_wall(&self, jet: Vec3, covered: &[CoveredCell]) -> Vec<CutFace> {
        let lattice = self.lattice;
        let axis = jet.abs().max_position();
        let section = (lattice.cells.element_product() / lattice.cells[axis]) as usize;
        if jet == Vec3::ZERO || lattice.sides[axis] != [Side::Open; 2] || covered.len() < section {
            return Vec::new();
        }
        let cells = || covered.iter().map(|covered| lattice.cell_at(covered.index));
        let layers = cells().map(|cell| cell[axis]);
        // Gas is made in the cell before the first covered face, which may be one behind the first covered cell.
        let layer =
            if jet[axis] > 0.0 { layers.min().map(|at| at - 1) } else { layers.max().map(|at| at + 2) };
        let layer = layer.unwrap_or(0).clamp(0, lattice.cells[axis]);
        let in_layer = |cell: IVec3| (cell + (layer - cell[axis]) * IVec3::AXES[axis]).to_array();
        let wall: BTreeSet<[i32; 3]> = cells().map(in_layer).collect();
        let closed =
            |cell: [i32; 3]| CutFace { cell: cell.into(), axis, open: 0.0, body: 0, lever: Vec3::ZERO };
        if wall.len() == section { wall.into_iter().map(closed).collect() } else { Vec::new() }
    }
}

struct InflowShape {
    solid: Solid,
    /// The state and the inherited velocity that the inflow's emission was made for.
    cached_for: Option<(EmitterState, Vec3)>,
}

pub(super) struct Sources {
    lattice: Lattice,
    domain: Domain,
    shapes: Vec<InflowShape>,
    pub emissions: Vec<Emission>,
    /// Of the last step, for the inflows that are [accounted](Emitter::is_accounted).
    pub discharges: Vec<Discharge>,
}

impl Sources {
    pub fn new(smoke: &Smoke, cancel: &AtomicBool) -> Result<Self, Error> {
        let shape = |inflow: &Emitter| {
            Ok(InflowShape { solid: inflow.shape.solid(smoke.cell, cancel)?, cached_for: None })
        };
        Ok(Self {
            lattice: Lattice::of(smoke),
            domain: smoke.domain(),
            shapes: smoke.inflows.iter().map(shape).collect::<Result<_, Error>>()?,
            emissions: smoke.inflows.iter().map(|_| Emission::default()).collect(),
            discharges: Vec::new(),
        })
    }

    /// Lets the next [`Self::update`] make the emissions anew, for a grid that has moved.
    pub fn move_grid(&mut self, smoke: &Smoke) {
        self.lattice = Lattice::of(smoke);
        self.domain = smoke.domain();
        for shape in &mut self.shapes {
            shape.cached_for = None;
        }
    }

    fn rasteriser(&self, emitter: &Emitter, solid: &Solid, pose: Pose, edge: Edge) -> Rasteriser<'_> {
        let size = emitter.shape.bounds().size();
        let thickness =
            if self.domain.is_flat() { size.truncate().min_element() } else { size.min_element() };
        let is_speck = size.max_element() < MIN_WIDTH * self.domain.cell();
        let least = if is_speck { MIN_WIDTH } else { MIN_THICKNESS };
        let dilation = 0.5 * (least - thickness / self.domain.cell()).max(0.0);
        // A shape that only just comes through a side of the tank is as a disc on that side.
        let bounds = emitter.shape.bounds().moved(pose);
        let depths =
            self.domain.local(bounds.max).min(self.lattice.cells.as_vec3() - self.domain.local(bounds.min));
        let depth =
            if self.domain.is_flat() { depths.truncate().min_element() } else { depths.min_element() };
        let dilation = if depth > -FLUSH { dilation.max(0.5 * MIN_THICKNESS - depth) } else { dilation };
        let is_hollow = matches!(emitter.kind, EmitterKind::Surface(_));
        Rasteriser {
            lattice: &self.lattice,
            domain: &self.domain,
            solid: solid.at(pose),
            dilation,
            edge,
            is_hollow,
            within: None,
            true_mouth: None,
        }
    }

    pub fn fill(&self, smoke: &Smoke, fill: &Emitter, cancel: &AtomicBool) -> Result<Emission, Error> {
        let centre = fill.pose.apply(fill.shape.mass().centre.as_vec3());
        let linear = fill.pose.rotation * fill.velocity;
        let spin = fill.pose.rotation * fill.spin;
        let velocity =
            |position: Vec3| (linear + spin.cross(self.domain.world(position) - centre)) / smoke.cell;
        let rasteriser = self.rasteriser(fill, &fill.shape.solid(smoke.cell, cancel)?, fill.pose, FILL_EDGE);
        let moves = linear != Vec3::ZERO || spin != Vec3::ZERO;
        let rasteriser = Rasteriser { within: smoke.carried.map(|tank| tank.bounds), ..rasteriser };
        Ok(rasteriser.emission(Some(smoke.materials[fill.source]), moves.then_some(&velocity)))
    }

    /// Makes the emissions those of a step of `dt`.
    pub fn update(
        &mut self,
        smoke: &Smoke,
        before: &[EmitterState],
        after: &[EmitterState],
        dt: f32,
    ) -> Result<(), Error> {
        self.discharges.clear();
        for (index, inflow) in smoke.inflows.iter().enumerate() {
            let state = EmitterState { open: before[index].open, ..after[index] };
            let inherited = inflow.inherit * (state.pose.position - before[index].pose.position) / dt;
            let key = Some((state, inherited));
            if self.shapes[index].cached_for != key {
                self.emissions[index] = match state.open {
                    true => self.inflow_emission(smoke, inflow, &self.shapes[index].solid, state, inherited),
                    false => Emission::default(),
                };
                if let Some(stamp) =
                    self.emissions[index].jets.iter().flatten().find(|stamp| !stamp.add.is_finite())
                {
                    let [x, y, z] =
                        self.domain.world(self.lattice.cell_at(stamp.index).as_vec3() + 0.5).to_array();
                    let why = format!("its `profile` is not a number near ({x:.3}, {y:.3}, {z:.3}) m");
                    return Err(Error::Invalid(Part::Inflow(index), why));
                }
            }
            self.shapes[index].cached_for = key;
            if inflow.is_accounted() {
                let cells: f32 = self.emissions[index].volumes.iter().map(|stamp| stamp.add).sum();
                let mut discharge = Discharge::new(index, state.pose.position);
                let volume = cells * self.domain.cell_volume() * dt;
                discharge.add(volume.into(), state.pose.position, self.jet_velocity(inflow, state));
                self.discharges.push(discharge);
            }
        }
        Ok(())
    }

    /// In m/s: of an inflow's gas, besides what that inherits.
    fn jet_velocity(&self, inflow: &Emitter, state: EmitterState) -> Vec3 {
        state.pose.rotation
            * match inflow.kind {
                EmitterKind::Nozzle => Vec3::Y * inflow.outward_speed(state.flow, &self.domain),
                _ => state.velocity,
            }
    }

    fn inflow_emission(
        &self,
        smoke: &Smoke,
        inflow: &Emitter,
        solid: &Solid,
        state: EmitterState,
        inherited: Vec3,
    ) -> Emission {
        let rasteriser = self.rasteriser(inflow, solid, state.pose, INFLOW_EDGE);
        let material = (inflow.kind != EmitterKind::Drain).then_some(smoke.materials[inflow.source]);
        let jet = self.jet_velocity(inflow, state);
        let is_inside = |position| rasteriser.solid.distance(self.domain.world(position)) < 0.0;
        let has_mouth = matches!(inflow.kind, EmitterKind::Stream | EmitterKind::Nozzle);
        let mouth = has_mouth
            .then(|| Silhouette::new(&inflow.shape, state.pose, jet, &self.domain, is_inside))
            .flatten();
        let true_mouth = mouth.as_ref().filter(|_| rasteriser.dilation > 0.0);
        let rasteriser = Rasteriser { true_mouth, ..rasteriser };
        let to_start = inflow.pose.after(state.pose.inverse());
        let share = |position| {
            inflow
                .profile
                .as_ref()
                .map_or(1.0, |profile| profile(to_start.apply(self.domain.world(position))))
        };
        // A profile has a meaning only inside the true shape.
        let blown = |position: Vec3| {
            let mean = |mouth: &Silhouette| mouth.integral_at(position, share) / mouth.share_at(position);
            true_mouth.filter(|_| inflow.profile.is_some()).map_or_else(|| share(position), mean) * jet
                / smoke.cell
        };
        let velocity =
            |position: Vec3| rasteriser.strength(position) * blown(position) + inherited / smoke.cell;
        let moves = material.is_some() && (jet != Vec3::ZERO || inherited != Vec3::ZERO);
        let mut emission = rasteriser.emission(material, moves.then_some(&velocity));
        emission.inlets = rasteriser.inlets(jet);
        if emission.inlets.is_empty() {
            emission.inlets = rasteriser.back_wall(jet, &emission.cells);
        }
        if jet != Vec3::ZERO && has_mouth {
            let flux = |position: Vec3| rasteriser.strength(position).powi(2) * blown(position);
            emission.volumes = rasteriser.volume_sources(&flux);
        }
        if matches!(inflow.kind, EmitterKind::Nozzle | EmitterKind::Surface(_)) {
            emission.is_metered = true;
            emission.meter(state.flow / self.domain.cell_volume());
        } else if let Some(mouth) = &mouth {
            let in_grid = if self.domain.is_flat() { Vec3::ONE.with_z(0.0) } else { Vec3::ONE };
            emission.meter(mouth.flow(|position| (share(position) * in_grid * jet / smoke.cell).length()));
        }
        emission
    }
}
