//! Thin walls in the pressure solve.
//!
//! A closed face moves with its wall, so it gives its cell a row of [`J`](crate::liquid::bodies::BodyTerms). That row has the
//! pressure at the cell's centre. The liquid from there to the wall is attached to the body, along the face's axis, and its weight
//! and inertia make up the pressure on the wall itself.

use glam::{IVec3, Vec3};

use crate::constants::DISTINCT_NORMAL;
use crate::cut_cells::Obstacle;
use crate::grid::Field;
use crate::liquid::Faces;
use crate::liquid::bodies::BodyTerms;
use crate::markers::Occupancy;
use crate::rigid::{Twist, Wrench};
use crate::walls::{Side, WallFace};

/// A sheet lies level if its normal rises by more than this.
pub(in crate::liquid) const LEVEL_SHEET: f32 = 0.7;

/// Liquid that moves with a body along one axis.
#[derive(Clone, Copy)]
pub struct AttachedLiquid {
    pub(crate) obstacle: usize,
    /// Of a unit force along that axis, in cells.
    pub(crate) unit: Wrench,
    /// In cells. Where it is negative, the centre is past the wall.
    pub volume: f32,
    /// Its speed after this step's forces, if it did not move with the body before.
    pub(crate) speed: Option<f32>,
    /// Whether it is the room over a dry, level wall, which liquid has yet to fill.
    pub(crate) is_dry: bool,
}

/// What a grid has at a closed side of a cell. Volumes are in cells.
pub struct WallReading {
    /// The room between the centre and the wall.
    pub attached: f32,
    /// What the liquid leaves free of the whole cell.
    pub vacancy: f32,
    pub is_wet: bool,
    /// Whether outside air reaches the cell along the wall.
    pub meets_air: bool,
}

impl AttachedLiquid {
    /// At a closed side of the cell at `place`. A dry cell has none, unless it is on top of a level wall.
    pub fn at_wall(place: IVec3, side: &Side, reading: WallReading, obstacles: &[Obstacle]) -> Option<Self> {
        let WallReading { attached, vacancy, is_wet, meets_air } = reading;
        let is_on_top = side.axis == 1 && side.normal.y > LEVEL_SHEET;
        // At a waterline, the room under a hull is partly air. As liquid, that would hang on the hull.
        let is_under = side.axis == 1 && side.is_high;
        let air = if is_under && meets_air { vacancy.min(attached).max(0.0) } else { 0.0 };
        (is_wet || is_on_top).then(|| Self {
            obstacle: side.obstacle,
            unit: unit_wrench(place, side, obstacles),
            volume: attached - air,
            speed: None,
            is_dry: !is_wet,
        })
    }

    /// The impulse that it gives a body which goes from the twist `before` to `after`, while gravity adds `fall`. A negative
    /// volume has only its weight, since a light body could not bear its inertia.
    pub(crate) fn impulse(&self, before: Twist, after: Twist, fall: Vec3) -> Wrench {
        let lead = self.speed.map_or(fall.dot(self.unit.linear), |speed| speed - self.unit.power(before));
        let gain = self.unit.power(after) - self.unit.power(before);
        self.unit.times(self.volume * lead - self.volume.max(0.0) * gain)
    }
}

fn outward(face: &WallFace) -> f32 {
    if face.side.is_high { 1.0 } else { -1.0 }
}

fn unit_wrench(place: IVec3, side: &Side, obstacles: &[Obstacle]) -> Wrench {
    Wrench::at(place.as_vec3() + 0.5 - obstacles[side.obstacle].centre, Vec3::AXES[side.axis])
}

/// Adds the closed faces of the cells that have a pressure to the bodies' rows.
pub(in crate::liquid) fn add_rows(
    Occupancy { tiles, boundary, .. }: &Occupancy,
    obstacles: &[Obstacle],
    has_pressure: impl Fn(usize) -> bool,
    bodies: &mut BodyTerms,
) {
    for face in boundary.wall_faces.iter().filter(|face| has_pressure(face.cell)) {
        let row =
            unit_wrench(tiles.coordinates(face.cell), &face.side, obstacles).times(outward(face) * face.area);
        match bodies.rows[face.side.obstacle].last_mut() {
            Some((cell, known)) if *cell == face.cell => *known = known.plus(1.0, row),
            _ => bodies.rows[face.side.obstacle].push((face.cell, row)),
        }
    }
}

pub(in crate::liquid) fn attached_liquid(
    Occupancy { tiles, boundary, level, density, .. }: &Occupancy,
    obstacles: &[Obstacle],
    separable: &[u32],
) -> Vec<AttachedLiquid> {
    let attached = |&WallFace { cell, ref side, attached, .. }: &WallFace| {
        let reading = WallReading {
            attached,
            vacancy: boundary.capacity[cell] - density[cell],
            is_wet: level.wet[cell] > 0.0,
            meets_air: separable.binary_search(&(cell as u32)).is_ok(),
        };
        AttachedLiquid::at_wall(tiles.coordinates(cell), side, reading, obstacles)
    };
    boundary.wall_faces.iter().filter_map(attached).collect()
}

/// The volume that slips out of each wet cell in a second, along the wall and through its closed faces.
///
/// The closed faces of a slanted wall are stairs, which would stop liquid that only runs along it. So the cell's area of wall
/// `A`, as a vector, passes the flux `A · u_t`. Here `u_t` is the `velocity` from the particles, relative to the wall and along
/// it. A uniform flow along a plane is then free of divergence, and still liquid is not touched.
///
/// Nothing slips in a gap between two walls. The next stair may have no liquid there, and the flux would have no end.
pub(in crate::liquid) fn slip_flux(
    Occupancy { tiles, boundary, level, .. }: &Occupancy,
    obstacles: &[Obstacle],
    faces: &Faces,
    velocity: &[Field; 3],
) -> Vec<(usize, f32)> {
    let of_cell = |walls: &[WallFace]| {
        let cell = walls[0].cell;
        let wall_velocity =
            obstacles[walls[0].side.obstacle].velocity_at(tiles.coordinates(cell).as_vec3() + 0.5);
        let mut area: Vec3 =
            walls.iter().map(|face| outward(face) * face.area * Vec3::AXES[face.side.axis]).sum();
        let mut slip = Vec3::ZERO;
        for axis in 0..3 {
            let mut total = 0.0;
            for (face, outward) in [(cell, -1.0), (tiles.step(cell, axis, true), 1.0)] {
                let weight = faces.weight[axis][face];
                slip[axis] += weight * (velocity[axis][face] - wall_velocity[axis]);
                total += weight;
                if boundary
                    .owner(tiles, face, axis)
                    .is_some_and(|(owner, _)| obstacles[owner].sheet.is_some())
                {
                    area[axis] += outward * faces.solid[axis][face];
                }
            }
            slip[axis] /= f32::max(total, f32::MIN_POSITIVE);
            // No more may slip by than the open faces carry, or the flow would feed on itself.
            area[axis] = area[axis].clamp(-total, total);
        }
        let mut normals: Vec<Vec3> = Vec::new();
        for face in walls {
            let rest =
                normals.iter().fold(face.side.normal, |rest, known| rest.reject_from_normalized(*known));
            normals.extend((rest.length() > DISTINCT_NORMAL).then(|| rest.normalize()));
        }
        (cell, area.dot(normals.into_iter().fold(slip, Vec3::reject_from_normalized)))
    };
    let cells = boundary.wall_faces.chunk_by(|a, b| a.cell == b.cell);
    let is_pinched = |walls: &[WallFace]| {
        walls.iter().any(|face| face.side.gap > 0.0 || face.side.obstacle != walls[0].side.obstacle)
    };
    cells.filter(|walls| level.wet[walls[0].cell] > 0.0 && !is_pinched(walls)).map(of_cell).collect()
}
