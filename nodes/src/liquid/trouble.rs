//! What will go wrong with a liquid, as far as that shows before the run.

use std::f32::consts::PI;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Context, Diagnostic};
use flotsam_sim::geometry::Bounds;
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Coupling, CouplingMethod, Error, Fluid, LinkedBody};
use glam::{Vec3, uvec3};
use std::sync::Arc;

use super::fluid::LiquidOutline;
use super::particle_trouble;
use crate::bodies::RigidBody;
use crate::simulation::Medium;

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
    let (unit, name, share) =
        if liquid.is_gridless { ("particles", "spacing", 0.5) } else { ("cells", "cell", 1.0) };
    if inside.is_empty() {
        Some("it starts outside the tank, where it does nothing. Move it in, or make the tank larger".into())
    } else if is_fill && sides.min_element() < 0.6 * share * liquid.lattice.cell() {
        Some(format!("it is too thin for the solver's {unit} to hold its depth. Use a smaller `{name}`"))
    } else if across < 1.5 * liquid.lattice.cell() {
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
    let own = emitter.shape.bounds();
    let mesh = emitter.shape.mesh();
    // Its corners, drawn in a little so that a mesh that is a body too does not count; and points all through it.
    let shrink = if matches!(emitter.kind, EmitterKind::Surface(_)) { 1.1 } else { 0.95 };
    let corners = mesh.positions.iter().step_by(mesh.positions.len().div_ceil(64).max(1));
    let lattice =
        (0..27).map(|i| own.centre() + 0.2 * own.size() * (uvec3(i % 3, i / 3 % 3, i / 9).as_vec3() - 1.0));
    let points = corners.map(|&corner| own.centre().lerp(corner, shrink)).chain(lattice);
    let points: Vec<Vec3> = points.map(|point| emitter.pose.apply(point)).collect();
    for (index, body) in
        bodies.iter().enumerate().filter(|(_, body)| body.link.is_obstacle() && body.birth <= 0.0)
    {
        let inward = || points.iter().map(|&point| body.pose.inverse().apply(point));
        if inward().all(|point| body.shape.bounds().contains(point))
            && inward().all(body.shape.inside(cancel)?)
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// If a body starts where it should not.
fn of_start(body: &LinkedBody, liquid: &LiquidOutline, meets_tank: bool) -> Option<String> {
    let mesh = body.shape.mesh();
    let Bounds { mut min, mut max } = liquid.tank.grown(0.25 * liquid.lattice.cell());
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

/// If a body is too fine for a grid.
fn of_size(body: &LinkedBody, liquid: &Liquid) -> Option<String> {
    let bounds = body.shape.bounds().moved(body.pose);
    let is_resolved = body.shape.resolved_share(liquid.cell, liquid.is_flat()) >= 1.0;
    // Twice the volume over the area is a plate's thickness. A shell is meant to be thin, until its walls crowd it out.
    let thickness = (2.0 * body.shape.mass().volume / body.shape.area()) as f32;
    let (is_fine, cell) = match body.shape.thickness() {
        None => (thickness < 0.5 * liquid.cell, thickness / 1.5),
        Some(own) => (
            own < liquid.cell && bounds.size().max_element() < 8.0 * liquid.cell,
            bounds.size().max_element() / 16.0,
        ),
    };
    (is_fine && is_resolved && body.link.is_obstacle() && !liquid.is_flat()).then(|| {
        format!(
            "it is too fine for the solver's cells: the liquid takes its walls to be {} m thick, and may miss its bars and gaps. Thicken it, or use a `cell` of {} m",
            rounded(1.75 * liquid.cell),
            rounded(cell)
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
    let moved =
        if liquid.is_flat() { volume } else { volume.max(0.45 * size.max_element() * middle * middle) };
    let least = body.link.method.least_density() * body.link.strength * liquid.density * moved / volume;
    // The share of its speed that Stokes' drag would take in a step.
    let viscosity =
        liquid.materials.iter().map(|own| own.viscosity.max(own.setting.map_or(0.0, |set| set.0)));
    let drag = 3.0 * PI * viscosity.fold(0.0, f32::max) * middle * (liquid.cell / 9.81).sqrt() / body.mass();
    let exchanges_once = matches!(body.link.method, CouplingMethod::Partitioned | CouplingMethod::RigidFluid);
    let trouble = if body.density < least {
        format!(
            "it may shake or fly off: at its shape, this coupling method needs a density of {least:.0} kg/m³ or more"
        )
    } else if exchanges_once && drag * body.link.strength > 0.5 {
        "the liquid is too viscous for this coupling method, which will get its drag wrong".into()
    } else if body.link.method == CouplingMethod::RigidFluid && body.shape.thickness().is_some() {
        "this coupling method does not hold up a thin shell".into()
    } else {
        return None;
    };
    (is_solved && body.shape.resolved_share(liquid.cell, liquid.is_flat()) >= 1.0)
        .then(|| trouble + ". Use `monolithic`")
}

fn of_wave_maker(paddle: &LinkedBody, liquid: &LiquidOutline) -> Option<String> {
    let bounds = paddle.shape.bounds().moved(paddle.pose).grown(liquid.lattice.cell());
    bounds
        .intersection(liquid.tank)
        .is_empty()
        .then_some(())
        .filter(|()| liquid.has_walls)
        .map(|()| "it is outside the tank, where it makes no waves. Move it to a wall".into())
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
    for (index, (body, described)) in linked.iter().zip(described).enumerate() {
        let mut troubles = Vec::from_iter(of_start(body, &outline, meets_tank(index)));
        if let Some(liquid) = medium.downcast() {
            troubles.extend(particle_trouble::of_size(body, liquid));
            troubles.extend(particle_trouble::of_method(body, liquid));
        } else if let Some(liquid) = medium.downcast() {
            if troubles.is_empty() {
                troubles.extend(of_size(body, liquid));
            }
            troubles.extend(of_method(body, liquid));
        }
        troubles.extend(of_wave_maker(body, &outline).filter(|_| described.placed.strokes()));
        for trouble in troubles {
            context.warn(Diagnostic::warning(trouble).on_node(&described.id.0));
        }
    }
}
