//! The bodies that a liquid meets, and how each appears to the grid.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::{calibrate, subgrid};
use crate::constants::SEAL_REACH;
use crate::coupling::drift::Drifter;
use crate::coupling::{Coupling, CouplingMethod, LinkedBody};
use crate::cut_cells::{Obstacle, SubgridBody};
use crate::error::{Error, check_cancel};
use crate::geometry::{Morphing, Patch, Pose};
use crate::grid::Domain;
use crate::liquid::Liquid;
use crate::rigid::{Bodies, Body, Motion, Twist, Wrench};
use crate::solver::Fluid;

/// A body with less padding than this share of its volume is dilated like a solid one.
const LITTLE_PADDING: f32 = 0.3;
/// In cells: a static or keyframed body is calibrated too if it is no longer than this.
const MAX_FIXED_CALIBRATED: f32 = 12.0;

/// In cells: the farthest that a flat sheet reaches from its middle.
const SHEET_FLATNESS: f32 = 0.25;

/// What does not change about a body from step to step.
#[derive(Clone)]
pub(super) struct Template {
    pub obstacle: Obstacle,
    /// The mass of the liquid in a cell, in kg. In a flat tank, a cell is as deep as the body.
    pub unit_mass: f32,
    /// The padding that makes its thin walls watertight, with volumes in cells.
    pub patches: Vec<Patch>,
    /// Whether it is a flat sheet that is denser than the liquid, and so has no hollow to float by.
    pub is_heavy_sheet: bool,
}

impl Template {
    fn unpadded(self, body: &Body, cancel: &AtomicBool) -> Result<Self, Error> {
        let sheet = Some(body.shape.sheet(cancel)?);
        let obstacle = Obstacle { sheet, dilation: 0.0, ..self.obstacle };
        Ok(Self { obstacle, patches: Vec::new(), ..self })
    }
}

pub(crate) struct ImmersedBodies {
    pub(super) domain: Domain,
    pub(super) drifters: Vec<Drifter>,
    /// By body.
    pub(super) templates: Vec<Option<Template>>,
    /// The bodies that have a template. Cached cuts know their obstacles by index, so bodies that are born
    /// later come last. Thin walls follow solids, which could otherwise push particles through them.
    order: Vec<usize>,
}

impl ImmersedBodies {
    pub fn new(bodies: &[LinkedBody], liquid: &Liquid, cancel: &AtomicBool) -> Result<Self, Error> {
        let drifters = Drifter::all(bodies, liquid.density, liquid.cell, cancel)?;
        let mut immersed =
            Self { domain: liquid.domain(), drifters, templates: Vec::new(), order: Vec::new() };
        let has_thin_walls = liquid.has_thin_walls(bodies);
        let mut originals: Vec<usize> = Vec::new();
        for (index, body) in bodies.iter().enumerate() {
            check_cancel(cancel)?;
            immersed.templates.push(None);
            if !body.link.is_obstacle() {
                continue;
            }
            let is_instance = |other: &&usize| {
                let other = &bodies[**other];
                (other.motion, other.link.direction, other.link.method)
                    == (body.motion, body.link.direction, body.link.method)
                    && Arc::ptr_eq(&other.shape, &body.shape)
                    && other.pose.rotation == body.pose.rotation
                    // A static body is calibrated where it stands.
                    && body.motion != Motion::Static
            };
            let mut template = match originals
                .iter()
                .find(is_instance)
                .and_then(|&original| immersed.templates[original].clone())
            {
                Some(original) => original,
                None => {
                    originals.push(index);
                    let padded = template(body, liquid, cancel)?;
                    let is_thin = has_thin_walls && body.shape.is_thin_walled(liquid.cell, liquid.is_flat());
                    if is_thin { padded.unpadded(body, cancel)? } else { padded }
                }
            };
            let obstacle = &mut template.obstacle;
            obstacle.body = index;
            obstacle.seals = body.link.seals || spans_tank(body, liquid);
            // A bed that spans the tank seals, but what lies on it must still float off.
            obstacle.bars_film = body.link.seals || (obstacle.seals && body.motion == Motion::Dynamic);
            obstacle.roughness = body.roughness / liquid.cell;
            if body.motion == Motion::Dynamic && body.link.moves_body() {
                let area = body.shape.area() as f32 / liquid.cell.powi(2);
                obstacle.area_per_mass = area * body.link.strength * template.unit_mass / body.mass();
            }
            if let Some(subgrid) = &mut obstacle.subgrid {
                subgrid.density = body.density / liquid.density;
            }
            obstacle.relative_density = body.density / (liquid.density * body.link.strength);
            obstacle.is_rigid_fluid = body.link.direction == Coupling::TwoWay
                && body.link.method == CouplingMethod::RigidFluid
                && obstacle.subgrid.is_none();
            immersed.templates[index] = Some(template);
            immersed.order.push(index);
        }
        let is_thin =
            |index: usize| immersed.templates[index].as_ref().is_some_and(|made| !made.patches.is_empty());
        immersed.order.sort_by_key(|&index| (bodies[index].birth > 0.0, is_thin(index)));
        Ok(immersed)
    }

    /// Gives the bodies that deform their present shapes.
    pub fn reshape(
        &mut self,
        morphs: &[Morphing],
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let grid = (self.domain.cell(), self.domain.is_flat());
        for morphing in morphs {
            if let Some(Template { obstacle, .. }) = &mut self.templates[morphing.body] {
                let (solid, flex) = morphing.barrier(grid, bodies[morphing.body].pose, cancel)?;
                obstacle.solid = solid;
                obstacle.flex = flex.map(|flex| (flex, self.domain));
            }
        }
        Ok(())
    }

    /// A force or an impulse on a body, from the grid's units.
    pub(super) fn in_si_units(&self, body: usize, wrench: Wrench) -> Wrench {
        let cell = self.domain.cell();
        let mass = self.templates[body].as_ref().map_or(0.0, |template| template.unit_mass);
        Wrench { linear: wrench.linear * mass * cell, angular: wrench.angular * mass * cell * cell }
    }

    /// The bodies that cut cells.
    pub fn resolved(&self) -> impl Iterator<Item = usize> {
        self.obstacles().filter(|obstacle| obstacle.is_resolved()).map(|obstacle| obstacle.body)
    }

    fn obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        self.order.iter().filter_map(|&body| Some(&self.templates[body].as_ref()?.obstacle))
    }

    pub fn at_start(&self, bodies: &[LinkedBody]) -> Vec<Obstacle> {
        let placed = |template: &Obstacle| Obstacle {
            solid: template.solid.at(bodies[template.body].pose),
            ..template.clone()
        };
        self.obstacles().filter(|template| bodies[template.body].birth <= 0.0).map(placed).collect()
    }

    /// The obstacles of the bodies that have been born, as they are now. A held body counts as keyframed.
    pub fn current(&self, bodies: &Bodies) -> Vec<Obstacle> {
        let touching = bodies.touching();
        let now = |template: &Obstacle| {
            let motion = bodies.motion(template.body)?;
            let frame = bodies.body(template.body);
            let mut obstacle = Obstacle {
                motion,
                solid: template.solid.at(frame.pose),
                is_touching: motion == Motion::Dynamic && touching[template.body],
                is_rigid_fluid: template.is_rigid_fluid && motion == Motion::Dynamic,
                ..template.clone()
            };
            self.set_motion(
                &mut obstacle,
                frame.centre,
                Twist { linear: frame.velocity, angular: frame.spin },
            );
            Some(obstacle)
        };
        self.obstacles().filter_map(now).collect()
    }

    /// The current obstacles, with keyframed bodies moving so that they reach `targets` in `dt`.
    pub fn heading_for(&self, bodies: &Bodies, targets: &[Pose], dt: f32) -> Vec<Obstacle> {
        let mut obstacles = self.current(bodies);
        for obstacle in obstacles.iter_mut().filter(|obstacle| obstacle.motion == Motion::Keyframed) {
            let frame = bodies.body(obstacle.body);
            let to = targets[obstacle.body];
            let shift = to.after(frame.pose.inverse()).apply(frame.centre) - frame.centre;
            self.set_motion(
                obstacle,
                frame.centre,
                Twist { linear: shift / dt, angular: frame.pose.turn_to(to) / dt },
            );
        }
        obstacles
    }

    /// The current obstacles, each with its motion over a step that it started as `before`.
    pub fn moved_from(&self, bodies: &Bodies, before: &[Obstacle]) -> Vec<Obstacle> {
        let mut obstacles = self.current(bodies);
        let mut before = before.iter().peekable();
        for obstacle in &mut obstacles {
            if let Some(old) = before.next_if(|old| old.body == obstacle.body) {
                obstacle.rigid_motion = obstacle.solid.inward.inverse().after(old.solid.inward);
            }
        }
        obstacles
    }

    fn set_motion(&self, obstacle: &mut Obstacle, centre: Vec3, twist: Twist) {
        obstacle.centre = self.domain.local(centre);
        obstacle.set_twist(Twist { linear: twist.linear / self.domain.cell(), ..twist });
        if self.domain.is_flat() {
            obstacle.centre.z = 0.5;
            obstacle.velocity.z = 0.0;
            obstacle.spin = Vec3::Z * twist.angular.z;
        }
    }
}

fn template(body: &LinkedBody, liquid: &Liquid, cancel: &AtomicBool) -> Result<Template, Error> {
    let domain = liquid.domain();
    let barrier = body.shape.barrier(domain.cell(), domain.is_flat(), cancel)?;
    let in_cells = |patch: &Patch| Patch { volume: patch.volume / domain.cell_volume(), ..*patch };
    let mut patches: Vec<Patch> = barrier.patches.iter().map(in_cells).collect();
    let padding: f32 = patches.iter().map(|patch| patch.volume).sum();
    let volume = body.shape.mass().volume as f32 / domain.cell_volume();
    let resolved = body.shape.resolved_share(domain.cell(), domain.is_flat());
    let mut obstacle = Obstacle::at_rest(0, body.motion, barrier.solid);
    obstacle.subgrid = (resolved < 1.0 || subgrid::needs_drag(body, liquid)).then_some(SubgridBody {
        volume,
        share: 1.0 - resolved,
        density: 1.0,
    });

    // What the grid displaces, over what it should.
    let wanted = resolved * volume + padding;
    let mut excess = 1.0;
    // A wall or a ramp must stay where it is, and loses nothing that counts.
    let is_small = body.shape.bounds().size().max_element() < MAX_FIXED_CALIBRATED * domain.cell();
    let is_small_solid = is_small && padding == 0.0 && !domain.is_flat();
    if resolved > 0.0 && (body.motion == Motion::Dynamic || resolved < 1.0 || is_small_solid) {
        let is_solid = !domain.is_flat() && padding < LITTLE_PADDING * volume;
        if is_solid || resolved < 1.0 {
            calibrate::dilate(&mut obstacle, body, &domain, wanted);
        } else if let Some(cells) =
            calibrate::displaced(&obstacle, body, &domain).filter(|&cells| cells > 1.0)
        {
            excess = cells / wanted;
        }
    }
    let padded = if domain.is_flat() { excess } else { (excess * wanted - volume).max(0.0) / padding };
    patches.iter_mut().for_each(|patch| patch.volume *= padded);
    let unit_mass = liquid.density * domain.cell_volume() / if domain.is_flat() { excess } else { 1.0 };
    let is_heavy_sheet = body.density > liquid.density && is_sheet(body, &patches, domain.cell());
    Ok(Template { obstacle, unit_mass, patches, is_heavy_sheet })
}

/// Whether the whole body lies in the plane of its largest patch.
fn is_sheet(body: &Body, patches: &[Patch], cell: f32) -> bool {
    patches.iter().max_by(|a, b| a.volume.total_cmp(&b.volume)).is_some_and(|patch| {
        let offset = |vertex: &Vec3| (*vertex - patch.centre).dot(patch.normal).abs();
        body.shape.mesh().positions.iter().all(|vertex| offset(vertex) < SHEET_FLATNESS * cell)
    })
}

/// Whether it reaches from wall to wall all round, as a piston does.
fn spans_tank(body: &Body, liquid: &Liquid) -> bool {
    let bounds = body.shape.bounds().moved(body.pose);
    let room = liquid.tank.grown(-SEAL_REACH * liquid.cell);
    let spans = bounds.min.cmple(room.min) & bounds.max.cmpge(room.max);
    (0..3).filter(|&axis| spans.test(axis) || (axis == 2 && liquid.is_flat())).count() >= 2
}
