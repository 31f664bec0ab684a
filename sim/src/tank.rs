//! Tanks that a body carries. The fluid stays in the world's axes, and meets the tank's closed sides as a part of the
//! parent: so it sloshes, and the parent feels its weight, by the same coupling as for any other body.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_core::SolverId;
use glam::{BVec3, IVec3, Vec3};

use crate::error::{Error, Part};
use crate::geometry::{Bounds, Mesh, Pose, Primitive, Shape};
use crate::grid::keys_between;
use crate::parent::Child;
use crate::rigid::{Body, Lining, Motion};
use crate::scene::Scene;
use crate::solver::Phase;

/// In cells of the fluid: how thick the walls are to it, which no solver pads further, and how thick to other bodies.
const WALL_CELLS: f32 = 2.5;
const LINING_CELLS: f32 = 0.25;
/// A parent that fills over this share of its tank stands for the tank's outside, and is hollow there.
const VESSEL_SHARE: f32 = 0.5;
/// That share is measured at this many points along each axis.
const SAMPLES: i32 = 8;

/// A tank where it starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CarriedTank {
    pub bounds: Bounds,
    /// Whether its low and its high side along each axis let the fluid out.
    pub open_sides: [[bool; 2]; 3],
    /// Below this height the open sides are closed too.
    pub sea_level: f32,
    /// A flat tank has no sides across Z.
    pub is_flat: bool,
    /// Of its fluid, in metres.
    pub cell: f32,
}

impl CarriedTank {
    /// The axis of each side, and whether it is the high one.
    fn sides(&self) -> impl Iterator<Item = (usize, bool)> + use<> {
        (0..if self.is_flat { 2 } else { 3 }).flat_map(|axis| [(axis, false), (axis, true)])
    }

    fn is_open(&self, axis: usize, is_high: bool) -> bool {
        self.open_sides[axis][usize::from(is_high)]
    }

    /// The box that holds it with walls so thick.
    fn grown(&self, thickness: f32) -> Bounds {
        let margin = Vec3::splat(thickness).with_z(if self.is_flat { 0.0 } else { thickness });
        Bounds::new(self.bounds.min - margin, self.bounds.max + margin)
    }

    /// The space that it may be carried through.
    pub(crate) fn range(&self) -> Bounds {
        self.grown(f32::INFINITY)
    }

    /// The part of `outside` that is beyond one side.
    fn beyond(&self, mut outside: Bounds, axis: usize, is_high: bool) -> Bounds {
        if is_high {
            outside.min[axis] = self.bounds.max[axis];
        } else {
            outside.max[axis] = self.bounds.min[axis];
        }
        outside
    }

    /// The box of each wall that fills out to `outside`, with its side.
    fn walls(&self, mut outside: Bounds) -> Vec<((usize, bool), Bounds)> {
        let has_sea = self.sea_level > self.bounds.min.y;
        for (axis, is_high) in self.sides().filter(|&(axis, is_high)| self.is_open(axis, is_high)) {
            if !has_sea || (axis, is_high) == (1, true) {
                if is_high {
                    outside.max[axis] = self.bounds.max[axis];
                } else {
                    outside.min[axis] = self.bounds.min[axis];
                }
            }
        }
        let wall = |(axis, is_high)| {
            let mut wall = self.beyond(outside, axis, is_high);
            if self.is_open(axis, is_high) {
                wall.max.y = wall.max.y.min(self.sea_level);
            }
            (wall.size().min_element() > 0.0).then_some(((axis, is_high), wall))
        };
        self.sides().filter_map(wall).collect()
    }

    /// The boxes that its fluid meets.
    fn fluid_walls(&self) -> Vec<Bounds> {
        self.walls(self.grown(WALL_CELLS * self.cell)).into_iter().map(|(_, wall)| wall).collect()
    }

    /// The box around its walls, if it has any.
    pub fn outside(&self) -> Option<Bounds> {
        self.fluid_walls().into_iter().reduce(|a, b| a.union(b)).map(|walls| walls.union(self.bounds))
    }

    /// Boxes that cover all within `reach` metres of it where liquid has left it.
    pub(crate) fn exits(&self, reach: f32) -> Vec<Bounds> {
        // Beyond the middle of a wall.
        let walled = Self { bounds: self.grown(0.5 * WALL_CELLS * self.cell), ..*self };
        let all = self.bounds.grown(reach);
        let mut exits = Vec::new();
        for (axis, is_high) in self.sides() {
            exits.push(walled.beyond(all, axis, is_high));
            if self.is_open(axis, is_high) {
                let mut opening = self.beyond(all, axis, is_high);
                opening.min.y = opening.min.y.max(self.sea_level);
                exits.extend((!opening.is_empty()).then_some(opening));
            }
        }
        exits
    }
}

/// The surface of the union of some boxes. It is made of the faces of the lattice of all their sides.
fn union_of(boxes: &[Bounds]) -> Mesh {
    let planes = [0, 1, 2].map(|axis| {
        let mut planes: Vec<f32> = boxes.iter().flat_map(|part| [part.min[axis], part.max[axis]]).collect();
        planes.sort_by(f32::total_cmp);
        planes.dedup();
        planes
    });
    let last = IVec3::from_array(planes.each_ref().map(|planes| planes.len() as i32 - 1));
    let corner = |key: IVec3| Vec3::from_array([0, 1, 2].map(|axis| planes[axis][key[axis] as usize]));
    let is_solid = |cell: IVec3| {
        cell.min_element() >= 0
            && cell.cmplt(last).all()
            && boxes.iter().any(|part| part.contains(corner(cell).midpoint(corner(cell + 1))))
    };
    let mut corners: Vec<IVec3> = Vec::new();
    let mut number = |key: IVec3| {
        corners.iter().position(|&known| known == key).unwrap_or_else(|| {
            corners.push(key);
            corners.len() - 1
        }) as u32
    };
    let mut triangles = Vec::new();
    for cell in keys_between((IVec3::ZERO, last)) {
        for axis in (0..3).filter(|&axis| is_solid(cell) != is_solid(cell - IVec3::AXES[axis])) {
            let [u, v] = [1, 2].map(|next| IVec3::AXES[(axis + next) % 3]);
            // This order faces along the axis.
            let [a, b, c, d] = [cell, cell + u, cell + u + v, cell + v].map(&mut number);
            triangles.extend(if is_solid(cell) { [[a, c, b], [a, d, c]] } else { [[a, b, c], [a, c, d]] });
        }
    }
    Mesh::new(corners.into_iter().map(corner).collect(), triangles)
}

/// How a parent's own shape lies in its tank.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Outside,
    /// It reaches in, and the fluid should flow around it.
    Inside,
    /// It holds the tank.
    Vessel,
}

impl Fit {
    fn of(body: &Body, tank: &CarriedTank, cancel: &AtomicBool) -> Result<Self, Error> {
        let room = tank.grown(-tank.cell);
        if body.shape.bounds().moved(body.pose).intersection(room).is_empty() {
            return Ok(Self::Outside);
        }
        let is_inside = body.shape.inside(cancel)?;
        let to_body = body.pose.inverse();
        let point = |key: IVec3| room.min + room.size() * (key.as_vec3() + 0.5) / SAMPLES as f32;
        let points =
            keys_between((IVec3::ZERO, IVec3::splat(SAMPLES - 1))).map(|key| to_body.apply(point(key)));
        let filled = points.filter(|&point| body.shape.bounds().contains(point) && is_inside(point)).count();
        let has_corner_inside = body.shape.mesh().positions.iter().any(|&corner| {
            let corner = body.pose.apply(corner);
            room.contains(Vec3::select(BVec3::new(false, false, tank.is_flat), room.centre(), corner))
        });
        Ok(if filled as f32 > VESSEL_SHARE * SAMPLES.pow(3) as f32 {
            Self::Vessel
        } else if has_corner_inside || (filled > 0 && body.shape.thickness().is_none()) {
            Self::Inside
        } else {
            Self::Outside
        })
    }
}

impl Scene {
    /// Lets a body carry the [tank](crate::Fluid::carried_tank) of a fluid. Call it once the scene has all its bodies
    /// and links.
    pub fn carry_tank(&mut self, fluid: SolverId, parent: usize, cancel: &AtomicBool) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::Invalid(Part::Body(parent), why.into()));
        let Some(tank) = self.fluids[fluid.0].carried_tank() else {
            return refuse("the fluid's tank is not one that can be carried");
        };
        self.parents.insert(Child::Tank(fluid), parent);
        let walls = tank.fluid_walls();
        if walls.is_empty() {
            return Ok(());
        }
        if !self.link(fluid, parent).is_obstacle() {
            return refuse(
                "its coupling lets the fluid through it, and so through the walls of the tank that it carries",
            );
        }
        let body = &self.bodies[parent];
        let fit = Fit::of(body, &tank, cancel)?;
        if fit == Fit::Inside && body.shape.thickness().is_some() {
            return refuse(
                "a thin shell cannot reach into a tank with walls that it carries. Open all sides of the tank, or join \
                 the shell to another body that carries it",
            );
        }
        let mut mesh = union_of(&walls);
        let to_body = body.pose.inverse();
        for position in &mut mesh.positions {
            *position = to_body.apply(*position);
        }
        if fit == Fit::Inside {
            let first = mesh.positions.len() as u32;
            mesh.positions.extend(&body.shape.mesh().positions);
            mesh.triangles.extend(
                body.shape.mesh().triangles.iter().map(|corners| corners.map(|corner| first + corner)),
            );
        }
        let shape = match self.fluids[fluid.0].phase() {
            Phase::Liquid => Shape::from_mesh(mesh, true, cancel)?,
            // A gas buoys a body up by its volume, to which the weightless walls must not add.
            Phase::Gas => {
                let size = Vec3::splat(body.shape.mass().volume.cbrt() as f32);
                Shape::primitive(Primitive::Box { size }).remeshed(mesh)
            }
        };
        self.stand_ins.insert((fluid, parent), Arc::new(shape));
        self.line_parent(&tank, parent, fit);
        Ok(())
    }

    /// Gives the parent the tank's floor and walls to collide with, if another body starts in or above the tank.
    fn line_parent(&mut self, tank: &CarriedTank, parent: usize, fit: Fit) {
        let mut column = tank.bounds;
        column.max.y = f32::INFINITY;
        let is_held = |(index, body): (usize, &Body)| {
            index != parent
                && body.motion == Motion::Dynamic
                && column.contains(body.pose.apply(body.centre()))
        };
        if !self.bodies.iter().enumerate().any(is_held) {
            return;
        }
        let body = &self.bodies[parent];
        let mut outside = tank.grown(LINING_CELLS * tank.cell);
        if fit == Fit::Vessel {
            outside = outside.union(body.shape.bounds().moved(body.pose));
        }
        let walls = CarriedTank { sea_level: f32::NEG_INFINITY, ..*tank }.walls(outside);
        // As into any tank, bodies can drop in from above.
        let slabs = walls.into_iter().filter(|(side, _)| *side != (1, true));
        let slabs: Vec<_> = slabs
            .map(|(_, wall)| (body.pose.inverse().after(Pose::at(wall.centre())), wall.size()))
            .collect();
        if !slabs.is_empty() {
            self.linings.push(Lining { body: parent, slabs, replaces_collider: fit == Fit::Vessel });
        }
    }

    /// Whether a fluid's tank is within the bounds of a body that carries it, which keeps other fluids away.
    pub(crate) fn is_aboard(&self, fluid: SolverId) -> bool {
        let parent = self.parents.get(&Child::Tank(fluid)).map(|&parent| &self.bodies[parent]);
        parent.zip(self.fluids[fluid.0].carried_tank()).is_some_and(|(body, tank)| {
            let hull = body.shape.bounds().moved(body.pose).grown(tank.cell);
            hull.contains(tank.bounds.min) && hull.contains(tank.bounds.max)
        })
    }
}
