//! Which bodies the liquid wets in a step, and how wet their thin walls and drifting points are.

use glam::{Vec3, vec3};

use super::{GridSystem, ImmersedBodies};
use crate::coupling::drift::{Drift, PointMass, WetPoint};
use crate::coupling::{Coupling, LinkedBody};
use crate::cut_cells::Obstacle;
use crate::emit::Stream;
use crate::error::Error;
use crate::liquid::backend::Wetting;
use crate::rigid::{Bodies, CoupledBody, Motion};
use crate::solver::{Contacts, Substep, WetBodies};

/// In cells: how far from the middle of a thin wall its wetness is read.
const SAMPLE_DISTANCE: f32 = 1.25;
/// The padding on one side of a thin wall has its mass at this share of that distance.
const PADDING_LEVER: f32 = 0.3;
/// In cells: bodies this near to each other count as touching, and join one island.
const CONTACT_DISTANCE: f32 = 0.3;
/// In cells above the tank's floor: the lowest that wetness is read under a wall, which is in the film.
const MIN_SAMPLE_HEIGHT: f32 = 0.1;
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
}

/// Where the liquid meets the bodies in one step.
pub(crate) struct WetObstacles {
    /// By body: its obstacle, if that is wet and coupled both ways.
    pub(super) obstacle_of: Vec<Option<usize>>,
    /// The sides of thin walls, each with the mass of padding that is wet.
    pub(super) padding: Vec<SamplePoint>,
    /// The wet points of the bodies that only drift.
    drifting: Vec<SamplePoint>,
}

impl WetObstacles {
    /// Puts the liquid and the obstacles on the grid. Also returns the bodies that need islands.
    pub fn assemble(
        system: GridSystem,
        immersed: &ImmersedBodies,
        substep: &Substep,
        streams: &[Stream],
    ) -> Result<(Self, WetBodies), Error> {
        let GridSystem { liquid, obstacles, step, report, cancel } = system;
        let mut samples = padding(immersed, substep.linked, substep.bodies, obstacles);
        let padded = samples.len();
        samples.extend(drifting(immersed, substep.bodies));
        let positions: Vec<Vec3> = samples.iter().map(|sample| sample.position).collect();
        let Wetting { are_wet, wetness } =
            liquid.backend.assemble(step, obstacles, streams, &positions, report, cancel)?;
        for (at, sample) in samples.iter_mut().enumerate() {
            sample.liquid.mass *=
                if sample.is_inner { wetness[at].min(wetness[at ^ 1]) } else { wetness[at] };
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
                bodies.push(CoupledBody { body: obstacle.body, is_subgrid: !obstacle.is_resolved() });
                obstacle_of[obstacle.body] = Some(index);
            } else if !obstacle.is_touching {
                obstacle.velocity += step.dt * step.gravity;
            }
        }
        for points in drifting.chunk_by(|a, b| a.liquid.body == b.liquid.body) {
            if points.iter().any(|sample| sample.liquid.mass > 0.0) {
                bodies.push(CoupledBody {
                    body: points[0].liquid.body,
                    is_subgrid: points.len() <= MAX_SUBGRID_POINTS,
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
        Ok((Self { obstacle_of, padding: samples, drifting }, request))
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
            });
        }
    }
    samples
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
            }
        }));
    }
    samples
}
