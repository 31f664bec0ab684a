//! Which bodies the liquid wets in a step, and how wet their thin walls and drifting points are.

use glam::{Vec3, vec3};

use super::{GridSystem, ImmersedBodies};
use crate::coupling::drift::{Drift, PointMass, WetPoint};
use crate::coupling::{Coupling, CouplingMethod, LinkedBody};
use crate::cut_cells::Obstacle;
use crate::error::Error;
use crate::liquid::backend::{Assembly, Wetting};
use crate::liquid::openings::Openings;
use crate::liquid::walls::{AttachedLiquid, LEVEL_SHEET};
use crate::rigid::{Bodies, CoupledBody, IslandContacts, Motion, Wrench};
use crate::solver::{Contacts, Substep, WetBodies};

/// In cells: how far from the middle of a thin wall its wetness is read.
const SAMPLE_DISTANCE: f32 = 1.25;
/// The padding on one side of a thin wall has its mass at this share of that distance.
const PADDING_LEVER: f32 = 0.3;
/// In cells: bodies this near to each other count as touching, and join one island.
const CONTACT_DISTANCE: f32 = 0.3;
/// In cells above the tank's floor: the lowest that wetness is read under a wall, which is in the film.
const MIN_SAMPLE_HEIGHT: f32 = 0.1;
/// In cells under a sheet: where wetness is read past its edge.
const EDGE_DEPTH: f32 = 0.25;
/// A drifting body with no more points than this is too small for its contacts to join islands.
const MAX_SUBGRID_POINTS: usize = 8;

/// A point of a body where the liquid's wetness is read.
pub(super) struct SamplePoint {
    /// The liquid that would fill the part of the body that it stands for.
    pub liquid: WetPoint,
    /// In cells.
    position: Vec3,
    /// Whether it is on the inside of a vessel's wall. That counts only as far as the outside is wet too, so
    /// that the liquid in a cup weighs no more than it does.
    is_inner: bool,
    /// For the top of a heavy sheet: a point past its edge, in cells. Liquid that is both there and under the sheet would
    /// run over it, but for the padding.
    past_edge: Option<Vec3>,
}

/// Where the liquid meets the bodies in one step.
pub(crate) struct WetObstacles {
    /// By body: its obstacle, if that is wet and coupled both ways.
    pub(super) obstacle_of: Vec<Option<usize>>,
    /// The sides of thin walls, each with the mass of padding that is wet.
    pub(super) padding: Vec<SamplePoint>,
    /// In the order of their obstacles.
    attached: Vec<AttachedLiquid>,
    /// The wet points of the bodies that only drift.
    drifting: Vec<SamplePoint>,
    /// By obstacle: the impulse that its roughness has taken from the liquid. It is empty if none is rough.
    pub wall_drag: Vec<Wrench>,
}

impl WetObstacles {
    /// Puts the liquid and the obstacles on the grid. Also returns the bodies that need islands.
    pub fn assemble(
        system: GridSystem,
        immersed: &ImmersedBodies,
        substep: &Substep,
        openings: &Openings,
    ) -> Result<(Self, WetBodies), Error> {
        let GridSystem { liquid, obstacles, step, report, cancel } = system;
        let mut samples = padding(immersed, substep.linked, substep.bodies, obstacles);
        let padded = samples.len();
        samples.extend(drifting(immersed, substep.bodies));
        let past_edges = samples.iter().filter_map(|sample| sample.past_edge);
        let sheets = bare_sheets(immersed, obstacles);
        let mut positions: Vec<Vec3> =
            samples.iter().map(|sample| sample.position).chain(past_edges).collect();
        let first_of_sheets = positions.len();
        positions.extend(sheets.iter().flat_map(|(_, points)| points));
        let Wetting { are_wet, wetness, mut attached } = liquid.assemble(
            Assembly { step, obstacles, openings, sample_points: &positions },
            report,
            cancel,
        )?;
        let mut past_edges = wetness[samples.len()..].iter();
        for (at, sample) in samples.iter_mut().enumerate() {
            let other_side = || wetness[at ^ 1];
            sample.liquid.mass *= match sample.past_edge.and_then(|_| past_edges.next()) {
                Some(past_edge) => wetness[at].max(past_edge.min(other_side())),
                None if sample.is_inner => wetness[at].min(other_side()),
                None => wetness[at],
            };
        }
        let mut drifting = samples.split_off(padded);

        let mut bodies = Vec::new();
        let mut obstacle_of = vec![None; substep.linked.len()];
        for (index, obstacle) in obstacles.iter_mut().enumerate() {
            let link = substep.linked[obstacle.body].link;
            if obstacle.motion != Motion::Dynamic {
                continue;
            }
            if are_wet[index] && link.direction == Coupling::TwoWay && link.strength > 0.0 {
                let contacts = match link.method {
                    CouplingMethod::TakahashiLin => IslandContacts::None,
                    _ if obstacle.is_resolved() => IslandContacts::All,
                    _ => IslandContacts::WithFixed,
                };
                bodies.push(CoupledBody { body: obstacle.body, contacts });
                obstacle_of[obstacle.body] = Some(index);
            } else if !obstacle.is_touching {
                obstacle.velocity += step.dt * step.gravity;
            }
        }
        for points in drifting.chunk_by(|a, b| a.liquid.body == b.liquid.body) {
            if points.iter().any(|sample| sample.liquid.mass > 0.0) {
                bodies.push(CoupledBody {
                    body: points[0].liquid.body,
                    contacts: if points.len() <= MAX_SUBGRID_POINTS {
                        IslandContacts::WithFixed
                    } else {
                        IslandContacts::All
                    },
                });
            }
        }
        drifting.retain(|sample| sample.liquid.mass > 0.0);
        let cell = immersed.domain.cell();
        let request = WetBodies {
            bodies,
            contacts: Contacts::InIslands(CONTACT_DISTANCE * cell),
            gravity: Some(step.gravity * cell),
            kicks: Vec::new(),
        };
        flood_sheets(&sheets, &wetness[first_of_sheets..], &mut attached);
        attached.sort_by_key(|liquid| liquid.obstacle);
        Ok((Self { obstacle_of, padding: samples, attached, drifting, wall_drag: Vec::new() }, request))
    }

    /// The liquid that moves with an obstacle's thin walls.
    pub(super) fn attached_to(&self, obstacle: usize) -> &[AttachedLiquid] {
        let [first, end] =
            [obstacle, obstacle + 1].map(|at| self.attached.partition_point(|liquid| liquid.obstacle < at));
        &self.attached[first..end]
    }

    /// What the solved liquid does to the bodies that only drift.
    pub(super) fn drift(&self, system: &GridSystem, substep: &Substep) -> Result<Vec<PointMass>, Error> {
        let liquid = system.liquid.settings();
        let fall = system.step.dt * liquid.cell * system.step.gravity;
        let viscosity = liquid.materials[0].viscosity / liquid.density;
        let mut masses = Vec::new();
        for points in self.drifting.chunk_by(|a, b| a.liquid.body == b.liquid.body) {
            let body = points[0].liquid.body;
            let drift = Drift::new(
                &substep.linked[body],
                &substep.bodies.body(body),
                viscosity,
                system.step.span,
                fall,
            );
            for sample in points {
                let [flow, pushed] =
                    system.liquid.backend.flow_at(sample.position)?.map(|part| part * liquid.cell);
                masses.push(drift.carry(sample.liquid, flow, pushed));
            }
        }
        Ok(masses)
    }
}

/// Both sides of every thin wall, one after the other.
fn padding(
    immersed: &ImmersedBodies,
    linked: &[LinkedBody],
    bodies: &Bodies,
    obstacles: &[Obstacle],
) -> Vec<SamplePoint> {
    let domain = &immersed.domain;
    let mut samples = Vec::new();
    for body in obstacles.iter().map(|obstacle| obstacle.body) {
        let Some(template) =
            immersed.templates[body].as_ref().filter(|template| !template.patches.is_empty())
        else {
            continue;
        };
        let frame = bodies.body(body);
        let hub = frame.pose.apply(linked[body].shape.bounds().centre());
        let past_edge = |middle: Vec3| {
            let bounds =
                linked[body].shape.bounds().moved(frame.pose).grown(2.0 * SAMPLE_DISTANCE * domain.cell());
            let way = (middle - hub).with_y(0.0).normalize_or(Vec3::X);
            let edge = (hub + bounds.size().length() * way).clamp(bounds.min, bounds.max);
            domain.local(edge.with_y(middle.y - EDGE_DEPTH * domain.cell()))
        };
        for (patch, side) in template.patches.iter().flat_map(|patch| [(patch, -1.0), (patch, 1.0)]) {
            let middle = frame.pose.apply(patch.centre);
            let outward = frame.pose.rotation * patch.normal * side;
            // Under a wall that lies on the tank's floor, it reads the film, and most of the padding is not
            // there.
            let height = domain.local(middle).y;
            let lies = outward.y < -0.5 && height > -0.5;
            let floor = if lies { MIN_SAMPLE_HEIGHT } else { f32::MIN };
            let share = if lies { height.clamp(MIN_SAMPLE_HEIGHT, 1.0) } else { 1.0 };
            samples.push(SamplePoint {
                liquid: WetPoint {
                    body,
                    lever: middle + PADDING_LEVER * SAMPLE_DISTANCE * domain.cell() * outward - frame.centre,
                    mass: 0.5 * share * patch.volume * template.unit_mass,
                },
                position: (domain.local(middle) + SAMPLE_DISTANCE * outward).max(vec3(
                    f32::MIN,
                    floor,
                    f32::MIN,
                )),
                is_inner: (hub - middle).dot(outward) > domain.cell(),
                past_edge: (template.is_heavy_sheet && outward.y > LEVEL_SHEET).then(|| past_edge(middle)),
            });
        }
    }
    samples
}

/// The heavy sheets that are not padded, each with a point past its edge on every side, in cells.
fn bare_sheets(immersed: &ImmersedBodies, obstacles: &[Obstacle]) -> Vec<(usize, [Vec3; 4])> {
    let domain = &immersed.domain;
    let is_bare = |(_, obstacle): &(usize, &Obstacle)| {
        let is_heavy = immersed.templates[obstacle.body].as_ref().is_some_and(|made| made.is_heavy_sheet);
        is_heavy && obstacle.sheet.is_some() && obstacle.motion == Motion::Dynamic
    };
    let around = |(index, obstacle): (usize, &Obstacle)| {
        let reach = 0.5 * obstacle.solid.bounds.size() / domain.cell() + SAMPLE_DISTANCE;
        (index, [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z].map(|way| obstacle.centre + reach * way))
    };
    obstacles.iter().enumerate().filter(is_bare).map(around).collect()
}

/// Liquid runs over the edge of a heavy sheet from a head of less than a cell, which particles are too coarse to show. So the
/// room over one that lies on liquid counts as full, as far as there is liquid beside it. All other dry room counts for nothing.
fn flood_sheets(sheets: &[(usize, [Vec3; 4])], wetness: &[f32], attached: &mut Vec<AttachedLiquid>) {
    let share = |(&(obstacle, _), wetness): (&(usize, _), &[f32])| {
        let lies_on_liquid = attached.iter().any(|liquid| liquid.obstacle == obstacle && !liquid.is_dry);
        (obstacle, f32::from(lies_on_liquid) * wetness.iter().copied().fold(0.0, f32::max))
    };
    let shares: Vec<(usize, f32)> = sheets.iter().zip(wetness.chunks(4)).map(share).collect();
    for liquid in attached.iter_mut().filter(|liquid| liquid.is_dry) {
        liquid.volume *=
            shares.iter().find(|(obstacle, _)| *obstacle == liquid.obstacle).map_or(0.0, |found| found.1);
    }
    attached.retain(|liquid| liquid.volume != 0.0);
}

/// The points of the bodies that only drift.
fn drifting(immersed: &ImmersedBodies, bodies: &Bodies) -> Vec<SamplePoint> {
    let mut samples = Vec::new();
    for drifter in immersed.drifters.iter().filter(|drifter| bodies.is_free(drifter.body)) {
        let frame = bodies.body(drifter.body);
        let mass = drifter.displaced_mass / drifter.points.len() as f32;
        samples.extend(drifter.points.iter().map(|&point| frame.pose.apply(point)).map(|point| {
            SamplePoint {
                liquid: WetPoint { body: drifter.body, lever: point - frame.centre, mass },
                position: immersed.domain.local(point),
                is_inner: false,
                past_edge: None,
            }
        }));
    }
    samples
}
