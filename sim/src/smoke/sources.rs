//! What fills and inflows do to the fields, as lists of stamps.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::kernels::Stamp;
use super::lattice::{Kind, Lattice};
use super::solids::cells_near;
use super::{GasMaterial, Smoke};
use crate::emit::{Discharge, Emitter, EmitterKind, EmitterState};
use crate::error::Error;
use crate::geometry::{Bounds, Pose, Solid};
use crate::grid::{Domain, keys_between};

/// In cells. A thinner shape is widened to this, so that it reaches some.
const THINNEST: f32 = 1.4;

/// One emitter's work in one step.
#[derive(Default)]
pub(super) struct Emission {
    /// The cells that it covers, and how much of each.
    pub cells: Vec<(u32, f32)>,
    /// `None` for a drain.
    pub vapour: Option<GasMaterial>,
    /// They set the velocity along each axis.
    pub jets: [Vec<Stamp>; 3],
    /// They add the volume that it gives each cell in a second.
    pub volumes: Vec<Stamp>,
}

impl Emission {
    /// Stamps that hold a field at `value`.
    pub fn holding(&self, value: f32) -> Vec<Stamp> {
        self.cells.iter().map(|&(at, share)| Stamp { at, keep: 1.0 - share, add: share * value }).collect()
    }
}

struct Placed<'a> {
    lattice: &'a Lattice,
    domain: &'a Domain,
    solid: Solid,
    swell: f32,
    /// Over how few cells its edge fades, and how far inside its surface that is.
    edge: (f32, f32),
    is_hollow: bool,
    /// It covers nothing outside this box.
    within: Option<Bounds>,
}

impl Placed<'_> {
    fn cover(&self, place: Vec3) -> f32 {
        if self.within.is_some_and(|bounds| !bounds.contains(self.domain.world(place))) {
            return 0.0;
        }
        let distance = self.solid.distance(self.domain.world(place)) / self.domain.cell();
        let distance = if self.is_hollow { (distance - 0.75).abs() - 1.0 } else { distance - self.swell };
        (0.5 - (distance + self.edge.1) / self.edge.0).clamp(0.0, 1.0)
    }

    fn cells(&self) -> impl Iterator<Item = IVec3> + use<> {
        let (first, last) = cells_near(self.domain, self.solid.bounds, self.swell + 2.0);
        keys_between((first, last.min(self.lattice.cells - 1)))
    }

    /// With the gas's velocity in cells a second at each place, if it sets that.
    fn emission(&self, vapour: Option<GasMaterial>, velocity: Option<&dyn Fn(Vec3) -> Vec3>) -> Emission {
        let mut emission = Emission { vapour, ..Emission::default() };
        for cell in self.cells() {
            let at = self.lattice.index(cell) as u32;
            let share = self.cover(cell.as_vec3() + 0.5);
            emission.cells.extend((share > 0.0).then_some((at, share)));
            for (axis, velocity) in self.lattice.axes().filter_map(|axis| Some((axis, velocity?))) {
                let face = cell.as_vec3() + Kind::Velocity(axis).offset();
                let share = self.cover(face);
                let stamp = || Stamp { at, keep: 1.0 - share, add: share * velocity(face)[axis] };
                emission.jets[axis].extend((share > 0.0).then(stamp));
            }
        }
        emission
    }

    /// Gas that streams through a shape is new where it enters that.
    fn entering(&self, velocity: Vec3) -> Vec<Stamp> {
        let flux = |face: IVec3, axis: usize| {
            let is_inside = face[axis] % self.lattice.cells[axis] != 0 || self.lattice.is_periodic(axis);
            f32::from(is_inside) * velocity[axis] * self.cover(face.as_vec3() + Kind::Velocity(axis).offset())
        };
        let stamp = |cell: IVec3| {
            let add =
                self.lattice.axes().map(|axis| flux(cell + IVec3::AXES[axis], axis) - flux(cell, axis)).sum();
            (add > 0.0).then_some(Stamp { at: self.lattice.index(cell) as u32, keep: 1.0, add })
        };
        self.cells().filter_map(stamp).collect()
    }
}

pub(super) struct Sources {
    lattice: Lattice,
    domain: Domain,
    /// Of the inflows, each with what its emission was made for.
    solids: Vec<(Solid, Option<(EmitterState, Vec3)>)>,
    pub emissions: Vec<Emission>,
    /// Of the last step, for the inflows that are [accounted](Emitter::is_accounted).
    pub discharges: Vec<Discharge>,
}

impl Sources {
    pub fn new(smoke: &Smoke, cancel: &AtomicBool) -> Result<Self, Error> {
        let solid = |inflow: &Emitter| Ok((inflow.shape.solid(smoke.cell, cancel)?, None));
        Ok(Self {
            lattice: Lattice::of(smoke),
            domain: smoke.domain(),
            solids: smoke.inflows.iter().map(solid).collect::<Result<_, Error>>()?,
            emissions: smoke.inflows.iter().map(|_| Emission::default()).collect(),
            discharges: Vec::new(),
        })
    }

    /// Lets the next [`Self::follow`] make the emissions anew, for a grid that has moved.
    pub fn move_grid(&mut self, domain: Domain) {
        self.domain = domain;
        for (_, made_for) in &mut self.solids {
            *made_for = None;
        }
    }

    fn place(&self, emitter: &Emitter, solid: &Solid, pose: Pose, edge: (f32, f32)) -> Placed<'_> {
        let size = emitter.shape.bounds().size();
        let thinnest = if self.domain.is_flat() { size.truncate().min_element() } else { size.min_element() };
        let swell = 0.5 * (THINNEST - thinnest / self.domain.cell()).max(0.0);
        let is_hollow = matches!(emitter.kind, EmitterKind::Surface(_));
        Placed {
            lattice: &self.lattice,
            domain: &self.domain,
            solid: solid.at(pose),
            swell,
            edge,
            is_hollow,
            within: None,
        }
    }

    pub fn fill(&self, smoke: &Smoke, fill: &Emitter, cancel: &AtomicBool) -> Result<Emission, Error> {
        let centre = fill.pose.apply(fill.shape.mass().centre.as_vec3());
        let [own, spin] = [fill.velocity, fill.spin].map(|own| fill.pose.rotation * own);
        let velocity = |place: Vec3| (own + spin.cross(self.domain.world(place) - centre)) / smoke.cell;
        let placed = self.place(fill, &fill.shape.solid(smoke.cell, cancel)?, fill.pose, (1.0, 0.0));
        let moves = own != Vec3::ZERO || spin != Vec3::ZERO;
        let placed = Placed { within: smoke.carried.map(|tank| tank.bounds), ..placed };
        Ok(placed.emission(Some(smoke.vapours[fill.source]), moves.then_some(&velocity)))
    }

    /// Makes the emissions those of a step of `dt`.
    pub fn follow(&mut self, smoke: &Smoke, [before, after]: [&[EmitterState]; 2], dt: f32) {
        self.discharges.clear();
        for (index, inflow) in smoke.inflows.iter().enumerate() {
            let spout = EmitterState { open: before[index].open, ..after[index] };
            let carried = inflow.inherit * (spout.pose.position - before[index].pose.position) / dt;
            if self.solids[index].1.replace((spout, carried)) != Some((spout, carried)) {
                self.emissions[index] = match spout.open {
                    true => self.pour(smoke, (inflow, &self.solids[index].0), spout, carried),
                    false => Emission::default(),
                };
            }
            if inflow.is_accounted() {
                let cells: f32 = self.emissions[index].volumes.iter().map(|stamp| stamp.add).sum();
                let mut discharge = Discharge::new(index, spout.pose.position);
                let volume = cells * self.domain.cell_volume() * dt;
                discharge.add(volume.into(), spout.pose.position, self.jet_velocity(inflow, spout));
                self.discharges.push(discharge);
            }
        }
    }

    /// In m/s: of an inflow's gas, besides what that inherits.
    fn jet_velocity(&self, inflow: &Emitter, state: EmitterState) -> Vec3 {
        state.pose.rotation
            * match inflow.kind {
                EmitterKind::Nozzle => Vec3::Y * inflow.outward_speed(state.flow, &self.domain),
                _ => state.velocity,
            }
    }

    fn pour(
        &self,
        smoke: &Smoke,
        (inflow, solid): (&Emitter, &Solid),
        spout: EmitterState,
        carried: Vec3,
    ) -> Emission {
        // A cell that is held at all fills up in the end, so the edge is sharp and a little inside.
        let placed = self.place(inflow, solid, spout.pose, (0.5, 0.15));
        let vapour = (inflow.kind != EmitterKind::Drain).then_some(smoke.vapours[inflow.source]);
        let own = self.jet_velocity(inflow, spout);
        let velocity = |_| (own + carried) / smoke.cell;
        let moves = vapour.is_some() && (own != Vec3::ZERO || carried != Vec3::ZERO);
        let mut emission = placed.emission(vapour, moves.then_some(&velocity));
        emission.volumes = match inflow.kind {
            EmitterKind::Surface(_) => {
                emission.cells.iter().map(|&(at, add)| Stamp { at, keep: 1.0, add }).collect()
            }
            _ if own == Vec3::ZERO => Vec::new(),
            _ => placed.entering(own / smoke.cell),
        };
        if matches!(inflow.kind, EmitterKind::Nozzle | EmitterKind::Surface(_)) {
            let total: f32 = emission.volumes.iter().map(|stamp| stamp.add).sum();
            let scale = spout.flow / self.domain.cell_volume() / total;
            emission.volumes.iter_mut().for_each(|stamp| stamp.add *= scale);
        }
        emission
    }
}
