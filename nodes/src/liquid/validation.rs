//! What will go wrong with a liquid, as far as that shows before the run.

use std::f32::consts::PI;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Context, Diagnostic};
use flotsam_sim::geometry::Bounds;
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid, Material};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Coupling, CouplingMethod, Error, Fluid, LinkedBody};
use glam::{Vec3, uvec3};

use super::fluid::LiquidOutline;
use super::particle_validation;
use crate::bodies::RigidBody;
use crate::simulation::Medium;

/// In cells, or in half spacings: a thinner fill may hold no layer of particles.
const THINNEST_FILL: f32 = 0.6;
/// In cells: a narrower jet breaks into spray, and a narrower drain may miss every particle.
const NARROWEST_OPENING: f32 = 1.5;

/// About how many of an emitter's vertices are tested for being inside a body.
const TESTED_VERTICES: usize = 64;
/// The scale of those vertices about the emitter's centre. They are drawn in from a volume's surface, and
/// moved out from an emitting surface, so that a mesh that is a body too does not enclose itself.
const VOLUME_VERTEX_SCALE: f32 = 0.95;
const SURFACE_VERTEX_SCALE: f32 = 1.1;
/// The spacing of the 3 × 3 × 3 points that are tested too, as a share of the emitter's size.
const TESTED_LATTICE_SPACING: f32 = 0.2;

/// In cells: how far a body may start in a wall, so that one that rests on it gets no warning.
const WALL_TOLERANCE: f32 = 0.25;
/// In cells: a body that comes this near to the sides of the tank lets little liquid by.
const PISTON_GAP: f32 = 0.5;
/// In cells: a thinner solid is too fine for the grid.
const THINNEST_SOLID: f32 = 0.5;
/// In cells: the thickness of a solid on the grid that a warning suggests.
const SUGGESTED_SOLID_THICKNESS: f32 = 1.5;
/// In cells: the thickened walls of a smaller shell take up much of its inside.
const SMALLEST_SHELL: f32 = 8.0;
/// In cells: the size of a shell on the grid that a warning suggests.
const SUGGESTED_SHELL_SIZE: f32 = 16.0;
/// In cells: how thick the liquid takes a thin wall to be.
const APPARENT_WALL_THICKNESS: f32 = 1.75;

/// The volume of liquid that a plate drags along, over its length times the square of its width.
const PLATE_ADDED_VOLUME: f32 = 0.45;
/// The share of a body's speed that drag may take in a step, if forces are exchanged only once in it.
const MOST_EXPLICIT_DRAG: f32 = 0.5;
/// In m/s². A step is taken to last √(cell / g).
const GRAVITY: f32 = 9.81;

/// To two figures, for a message.
pub(super) fn rounded(metres: f32) -> f32 {
    format!("{metres:.1e}").parse().unwrap_or(metres)
}

pub fn of_emitter(emitter: &Emitter, is_fill: bool, liquid: &LiquidOutline) -> Option<String> {
    let inside = emitter.shape.bounds().moved(emitter.pose).intersection(liquid.tank);
    let sides = if liquid.lattice.is_flat() { inside.size().with_z(f32::INFINITY) } else { inside.size() };
    let across = match emitter.kind {
        EmitterKind::Nozzle => emitter.shape.bounds().size().x,
        EmitterKind::Stream | EmitterKind::Drain if !is_fill && liquid.lattice.is_flat() => {
            sides.truncate().max_element()
        }
        EmitterKind::Stream | EmitterKind::Drain if !is_fill => {
            sides.element_sum() - sides.min_element() - sides.max_element()
        }
        _ => f32::INFINITY,
    };
    let unit = if liquid.is_gridless { "particles" } else { "cells" };
    let name = if liquid.is_gridless { "spacing" } else { "cell" };
    // That parameter, in cells of the lattice.
    let share = if liquid.is_gridless { 0.5 } else { 1.0 };
    if inside.is_empty() {
        Some("it starts outside the tank, where it does nothing. Move it in, or make the tank larger".into())
    } else if is_fill && sides.min_element() < THINNEST_FILL * share * liquid.lattice.cell() {
        Some(format!("it is too thin for the solver's {unit} to hold its depth. Use a smaller `{name}`"))
    } else if across < NARROWEST_OPENING * liquid.lattice.cell() {
        let cell = rounded(0.5 * share * across);
        let effect = if emitter.kind == EmitterKind::Drain {
            "it may take nothing"
        } else {
            "its jet will be loose spray"
        };
        Some(format!(
            "it is too fine for the solver's {unit}, so {effect}. Widen it, or use a `{name}` of {cell} m"
        ))
    } else {
        None
    }
}

/// The body that an emitter starts wholly inside.
pub fn enclosing_body(
    emitter: &Emitter,
    bodies: &[LinkedBody],
    cancel: &AtomicBool,
) -> Result<Option<usize>, Error> {
    let bounds = emitter.shape.bounds();
    let mesh = emitter.shape.mesh();
    let is_surface = matches!(emitter.kind, EmitterKind::Surface(_));
    let scale = if is_surface { SURFACE_VERTEX_SCALE } else { VOLUME_VERTEX_SCALE };
    let vertices = mesh.positions.iter().step_by(mesh.positions.len().div_ceil(TESTED_VERTICES).max(1));
    let lattice = (0..27).map(|i| {
        let site = uvec3(i % 3, i / 3 % 3, i / 9).as_vec3() - 1.0;
        bounds.centre() + TESTED_LATTICE_SPACING * bounds.size() * site
    });
    let points = vertices.map(|&vertex| bounds.centre().lerp(vertex, scale)).chain(lattice);
    let points: Vec<Vec3> = points.map(|point| emitter.pose.apply(point)).collect();
    for (index, body) in
        bodies.iter().enumerate().filter(|(_, body)| body.link.is_obstacle() && body.birth <= 0.0)
    {
        let in_body_space = || points.iter().map(|&point| body.pose.inverse().apply(point));
        if in_body_space().all(|point| body.shape.bounds().contains(point))
            && in_body_space().all(body.shape.inside(cancel)?)
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// If a body starts where it should not.
fn of_start(body: &LinkedBody, liquid: &LiquidOutline, meets_tank: bool) -> Option<String> {
    let mesh = body.shape.mesh();
    let Bounds { mut min, mut max } = liquid.tank.grown(WALL_TOLERANCE * liquid.lattice.cell());
    for (axis, [low, high]) in liquid.open_sides.into_iter().enumerate() {
        let is_free = axis == 2 && liquid.lattice.is_flat();
        min[axis] = if low || is_free { f32::NEG_INFINITY } else { min[axis] };
        max[axis] = if high || is_free || axis == 1 { f32::INFINITY } else { max[axis] };
    }
    let is_in_room = |&position: &Vec3| Bounds::new(min, max).contains(body.pose.apply(position));
    if meets_tank && body.motion == Motion::Dynamic && !mesh.positions.iter().all(is_in_room) {
        return Some(
            "it starts through the tank's floor or walls, or outside them, and will be shoved in".into(),
        );
    }
    let bounds = body.shape.bounds().moved(body.pose);
    let middle = liquid.tank.centre().z;
    let is_resolved = body.shape.resolved_share(liquid.lattice.cell(), liquid.lattice.is_flat()) >= 1.0;
    if liquid.lattice.is_flat()
        && is_resolved
        && body.motion != Motion::Keyframed
        && !(bounds.min.z..bounds.max.z).contains(&middle)
    {
        return Some(format!(
            "it misses the flat tank's middle plane, z = {middle}, so the liquid does not meet it"
        ));
    }
    None
}

/// If a body is too fine for a grid that pads it.
fn of_size(body: &LinkedBody, liquid: &Liquid) -> Option<String> {
    let bounds = body.shape.bounds().moved(body.pose);
    let is_resolved = body.shape.resolved_share(liquid.cell, liquid.is_flat()) >= 1.0;
    let longest_side = bounds.size().max_element();
    // Twice the volume over the area is a plate's thickness.
    let thickness = (2.0 * body.shape.mass().volume / body.shape.area()) as f32;
    let is_fine = match body.shape.thickness() {
        None => thickness < THINNEST_SOLID * liquid.cell,
        // A shell is meant to be thin, until its walls crowd out its inside.
        Some(wall) => wall < liquid.cell && longest_side < SMALLEST_SHELL * liquid.cell,
    };
    let suggested_cell = match body.shape.thickness() {
        None => thickness / SUGGESTED_SOLID_THICKNESS,
        Some(_) => longest_side / SUGGESTED_SHELL_SIZE,
    };
    (is_fine && is_resolved && body.link.is_obstacle() && !liquid.is_flat()).then(|| {
        format!(
            "it is too fine for the solver's cells: the liquid takes its walls to be {} m thick, and may \
             miss its bars and gaps. Thicken it, or use a `cell` of {} m",
            rounded(APPARENT_WALL_THICKNESS * liquid.cell),
            rounded(suggested_cell)
        )
    })
}

/// If a body is too light, too thin or too sticky for its coupling method.
fn of_method(body: &LinkedBody, liquid: &Liquid) -> Option<String> {
    let is_solved = body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay;
    if is_solved && body.link.method == CouplingMethod::Interlinked {
        return Some("only SPH has the coupling method `interlinked`, so `monolithic` is used".into());
    }
    let size = body.shape.bounds().size();
    let volume = body.shape.mass().volume as f32;
    let middle = size.element_sum() - size.min_element() - size.max_element();
    // A plate drags along far more liquid than it displaces.
    let added_volume = PLATE_ADDED_VOLUME * size.max_element() * middle * middle;
    let moved = if liquid.is_flat() { volume } else { volume.max(added_volume) };
    let least = body.link.method.least_density() * body.link.strength * liquid.density * moved / volume;
    let final_viscosity = |material: &Material| {
        material.viscosity.max(material.setting.map_or(0.0, |(set_viscosity, _)| set_viscosity))
    };
    let viscosity = liquid.materials.iter().map(final_viscosity).fold(0.0, f32::max);
    // The share of its speed that Stokes' drag would take in a step: 3π μ d Δt / m.
    let drag = 3.0 * PI * viscosity * middle * (liquid.cell / GRAVITY).sqrt() / body.mass();
    let exchanges_once = matches!(body.link.method, CouplingMethod::Partitioned | CouplingMethod::RigidFluid);
    let message = if body.density < least {
        format!(
            "it may shake or fly off: at its shape, this coupling method needs a density of {least:.0} \
             kg/m³ or more"
        )
    } else if exchanges_once && drag * body.link.strength > MOST_EXPLICIT_DRAG {
        "the liquid is too viscous for this coupling method, which will get its drag wrong".into()
    } else if body.link.method == CouplingMethod::RigidFluid && body.shape.thickness().is_some() {
        "this coupling method does not hold up a thin shell".into()
    } else {
        return None;
    };
    (is_solved && body.shape.resolved_share(liquid.cell, liquid.is_flat()) >= 1.0)
        .then(|| message + ". Use `monolithic`")
}

/// If a weakly coupled body spans the tank, and so traps the liquid as a piston does.
fn of_piston(body: &LinkedBody, liquid: &LiquidOutline) -> Option<String> {
    let is_weak = match body.link.method {
        CouplingMethod::Partitioned => true,
        CouplingMethod::RigidFluid => !liquid.is_gridless,
        _ => false,
    };
    let is_solved = body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay;
    let bounds = body.shape.bounds().moved(body.pose).grown(PISTON_GAP * liquid.lattice.cell());
    let spans = bounds.min.cmple(liquid.tank.min) & bounds.max.cmpge(liquid.tank.max);
    let seals = (spans.x || spans.y) && (spans.z || liquid.lattice.is_flat() || (spans.x && spans.y));
    (is_weak && is_solved && liquid.has_walls && seals).then(|| {
        "it spans the tank, and this coupling method cannot bear a body on trapped liquid. Use `monolithic`".into()
    })
}

fn of_wave_maker(paddle: &LinkedBody, liquid: &LiquidOutline) -> Option<String> {
    let bounds = paddle.shape.bounds().moved(paddle.pose).grown(liquid.lattice.cell());
    let is_outside = liquid.has_walls && bounds.intersection(liquid.tank).is_empty();
    is_outside.then(|| "it is outside the tank, where it makes no waves. Move it to a wall".into())
}

/// Warns of what will go wrong between a liquid and the bodies.
pub fn warn_of_bodies(
    context: &Context,
    medium: &Medium,
    linked: &[LinkedBody],
    described: &[Arc<RigidBody>],
    meets_tank: impl Fn(usize) -> bool,
) {
    let Some(outline) = LiquidOutline::of(&*medium.fluid) else { return };
    let has_thin_walls = medium.downcast::<Liquid>().is_some_and(|liquid| liquid.has_thin_walls(linked));
    for (index, (body, described)) in linked.iter().zip(described).enumerate() {
        let mut messages = Vec::from_iter(of_start(body, &outline, meets_tank(index)));
        if let Some(liquid) = medium.downcast() {
            messages.extend(particle_validation::of_size(body, liquid));
            messages.extend(particle_validation::of_method(body, liquid));
        } else if let Some(liquid) = medium.downcast() {
            if messages.is_empty() && !(has_thin_walls && Liquid::is_thin_wall(liquid, body)) {
                messages.extend(of_size(body, liquid));
            }
            messages.extend(of_method(body, liquid));
        }
        messages.extend(of_piston(body, &outline));
        messages.extend(of_wave_maker(body, &outline).filter(|_| described.placed.strokes()));
        for message in messages {
            context.warn(Diagnostic::warning(message).on_node(&described.id.0));
        }
    }
}
