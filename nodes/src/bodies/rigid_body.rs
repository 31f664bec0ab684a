use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ManyInput, Operation, ParamSpec, Value};
use flotsam_sim::rigid::{Body, Collider, Motion};
use glam::Vec3;

use super::{Bodies, CATEGORY, Guide, RigidBody};
use crate::geometry::{Placed, Shapes};
use crate::{SinglePrecision, inputs, ports, warn_unused};

const PROXY: ManyInput<Shapes> = ports::SHAPE.many("proxy");

/// The memory that a body's description takes, with its shape's moves.
const BYTES_PER_BODY: u64 = 600;
/// The range of densities in kg/m³, whether typed or worked out from a mass.
const LEAST_DENSITY: f64 = 0.01;
const MOST_DENSITY: f64 = 1e6;

/// Round values from handbooks: the density, the friction, the bounce, and the rolling friction on a hard floor.
const MATERIAL: Choice<Option<Material>> = Choice::new(
    "material",
    &[
        ("custom", None),
        ("foam", material(25.0, 0.6, 0.2, 0.05)),
        ("cork", material(240.0, 0.6, 0.3, 0.02)),
        ("pine", material(500.0, 0.45, 0.25, 0.005)),
        ("oak", material(750.0, 0.5, 0.25, 0.004)),
        ("ice", material(917.0, 0.03, 0.1, 0.002)),
        ("plastic", material(950.0, 0.25, 0.4, 0.004)),
        ("rubber", material(1100.0, 1.0, 0.8, 0.015)),
        ("concrete", material(2400.0, 0.7, 0.1, 0.015)),
        ("glass", material(2500.0, 0.4, 0.5, 0.001)),
        ("aluminium", material(2700.0, 0.45, 0.3, 0.002)),
        ("steel", material(7850.0, 0.4, 0.4, 0.001)),
        ("lead", material(11_340.0, 0.9, 0.05, 0.005)),
    ],
);

const MOTION: Choice<Motion> = Choice::new(
    "motion",
    &[("dynamic", Motion::Dynamic), ("static", Motion::Static), ("keyframed", Motion::Keyframed)],
);

const COLLIDER: Choice<Collider> = Choice::new(
    "collider",
    &[
        ("auto", Collider::Auto),
        ("box", Collider::Box),
        ("sphere", Collider::Sphere),
        ("cylinder", Collider::Cylinder),
        ("hull", Collider::Hull),
        ("convex_parts", Collider::ConvexParts),
        ("triangles", Collider::Triangles),
    ],
);

#[derive(Clone, Copy)]
struct Material {
    density: f32,
    friction: f32,
    bounce: f32,
    rolling_friction: f32,
}

const fn material(density: f32, friction: f32, bounce: f32, rolling_friction: f32) -> Option<Material> {
    Some(Material { density, friction, bounce, rolling_friction })
}

pub fn descriptor() -> Descriptor {
    let dynamic = |spec: ParamSpec| spec.only_if("motion", "dynamic");
    Descriptor::new(
        "rigid_body",
        "Rigid Body",
        CATEGORY,
        Operation::once(run, "body", ports::BODY),
        "Makes each shape a solid that collides, floats and pushes liquid. Its centre of mass and inertia \
         come from its shape.",
    )
    .input(inputs::SHAPES, "Each becomes a body, which starts where it is.")
    .input(PROXY, "Replaces the shape in collisions. Give one proxy for each shape, placed over it.")
    .param(ParamSpec::choice(MOTION, "Moved by physics, fixed in place, or following its shape's animation."))
    .param(ParamSpec::choice(
        MATERIAL,
        "Sets `density`, `friction`, `rolling_friction` and `bounce`, except those that you change.",
    ))
    .param(dynamic(
        ParamSpec::number("density", 500.0, "kg/m³", "Water is 1000, pine about 500, steel 7800.")
            .range(LEAST_DENSITY, MOST_DENSITY)
            .live(),
    ))
    .param(dynamic(
        ParamSpec::number("mass", 0.0, "kg", "The mass of each body. At 0, it follows from `density`.")
            .at_least(0.0)
            .live(),
    ))
    .param(
        ParamSpec::number(
            "friction",
            0.5,
            "",
            "Coulomb's coefficient. A contact takes the mean of its two bodies.",
        )
        .range(0.0, 10.0)
        .live(),
    )
    .param(
        ParamSpec::number(
            "rolling_friction",
            0.0,
            "",
            "The force that keeps it rolling, as a share of its load. A contact takes the larger of its two.",
        )
        .range(0.0, 1.0)
        .live(),
    )
    .param(
        ParamSpec::number("bounce", 0.1, "", "The share of its speed that a collision gives back.")
            .range(0.0, 1.0)
            .live(),
    )
    .param(crate::liquid::roughness_param())
    .param(dynamic(ParamSpec::vector("velocity", [0.0; 3], "m/s", "Its velocity when it appears.")))
    .param(dynamic(ParamSpec::vector(
        "spin",
        [0.0; 3],
        "°/s",
        "Its spin when it appears, about the world's axes.",
    )))
    .param(dynamic(
        ParamSpec::vector(
            "centre_offset",
            [0.0; 3],
            "m",
            "Moves its centre of mass along its own axes, as ballast would.",
        )
        .advanced(),
    ))
    .param(dynamic(
        ParamSpec::vector(
            "inertia",
            [0.0; 3],
            "kg·m²",
            "Its moments of inertia about its own axes. Where one is 0, its shape gives it.",
        )
        .at_least(0.0)
        .advanced(),
    ))
    .param(dynamic(
        ParamSpec::number(
            "release",
            0.0,
            ParamSpec::FRAME,
            "The body follows its shape's animation until this frame, and then flies on. At 0, it is always \
             free.",
        )
        .advanced(),
    ))
    .param(dynamic(
        ParamSpec::number(
            "guide",
            0.0,
            "",
            "How firmly it is drawn to its shape's animation: 0 is free, 1 is keyframed.",
        )
        .range(0.0, 1.0)
        .animated()
        .advanced(),
    ))
    .param(
        ParamSpec::choice(
            COLLIDER,
            "The shape that other bodies hit. `auto` is a primitive itself, or a mesh's own surface.",
        )
        .advanced(),
    )
    .param(dynamic(
        ParamSpec::flag(
            "gyroscopic",
            true,
            "Lets the body tumble and precess. When this is off, its spin stays constant.",
        )
        .advanced(),
    ))
    .param(dynamic(
        ParamSpec::flag(
            "sleep",
            true,
            "Skips the body while it and all that it touches are at rest. A touch, a force or a fluid wakes it.",
        ).formerly(Value::Bool(false))
        .advanced(),
    ))
    .param(dynamic(
        ParamSpec::flag(
            "continuous",
            false,
            "Has no effect: every body looks for contacts all along its way.",
        )
        .advanced(),
    ))
    .param(
        ParamSpec::text("groups", "1", "The collision groups that it is in: numbers from 1 to 32, or `all`.")
            .advanced(),
    )
    .param(ParamSpec::text("ignores", "", "The groups that it passes through.").advanced())
}

/// A parameter's collision groups, as a bit mask.
fn groups(context: &Context, name: &str) -> Result<u32, Diagnostic> {
    let bits = |word: &str| match word.parse::<u32>() {
        Ok(number @ 1..=32) => Ok(1 << (number - 1)),
        _ if word == "all" => Ok(u32::MAX),
        _ => Err(Diagnostic::error(format!("{word:?} is not a group. They are 1 to 32")).on_field(name)),
    };
    context
        .text(name)
        .split([',', ' '])
        .filter(|word| !word.is_empty())
        .try_fold(0, |all, word| Ok(all | bits(word)?))
}

fn run(context: &Context) -> Result<Bodies, Diagnostic> {
    // Only keyframed bodies can show how a file's parts move against each other.
    let wired = if context.choice(MOTION) == Motion::Keyframed { Shapes::wired } else { Shapes::wired_whole };
    let shapes = wired(context, inputs::SHAPES);
    let proxies = wired(context, PROXY);
    if !proxies.is_empty() && proxies.len() != shapes.len() {
        return Err(Diagnostic::error(format!(
            "there are {} proxies for {} shapes",
            proxies.len(),
            shapes.len()
        ))
        .on_field("proxy"));
    }
    context.reserve(BYTES_PER_BODY * shapes.len() as u64, &format!("its {} bodies", shapes.len()))?;
    let template = template(context, &shapes[0])?;
    let frame = context.frame.into();
    let is_dynamic = template.motion == Motion::Dynamic;
    let guide = Guide {
        strength: context.signal("guide"),
        release: context.is_set("release").then(|| context.number("release")),
    };
    let guide = (is_dynamic && (context.is_set("guide") || context.is_set("release"))).then_some(guide);
    if template.motion != Motion::Keyframed && guide.is_none() {
        shapes[0]
            .expect_still(context, "Set `motion` to \"keyframed\", or `release` or `guide`, to follow it");
    }
    // The solvers let only dynamic bodies be born, so a keyframed one that enters later is one that is held
    // for ever.
    let is_held_from_birth = |placed: &Placed| {
        template.motion == Motion::Keyframed && placed.enters_later() && placed.shape.has_volume()
    };
    if !is_dynamic && shapes.iter().any(|placed| placed.birth > 0.0 && !is_held_from_birth(placed)) {
        context.warn(
            Diagnostic::warning("only dynamic bodies appear over time; these are all there from the start")
                .on_field("motion"),
        );
    }
    let node: Arc<str> = context.name().into();
    let make = |(index, placed): (usize, Placed)| {
        let mut body = template.clone();
        body.shape = placed.shape.clone();
        body.pose = placed.pose(frame)?;
        if let Some(proxy) = proxies.get(index) {
            body.proxy = Some((proxy.shape.clone(), body.pose.inverse().after(proxy.pose(frame)?)));
        }
        if is_dynamic {
            placed.require_volume()?;
            body.birth = placed.birth;
            body.velocity += placed.launch;
            body.hold = guide.as_ref().map_or(Ok(0.0), |guide| guide.strength_at(frame))?;
            if context.is_set("mass") {
                body.density = density_for_mass(context, &placed)?;
            }
        }
        if placed.enters_later() && (is_dynamic || is_held_from_birth(&placed)) {
            body.pose = placed.pose(frame + placed.birth / context.timeline.frame_seconds())?;
        }
        let mut guide = guide.clone();
        if is_held_from_birth(&placed) {
            guide = Some(Guide { strength: context.signal("guide"), release: Some(f64::INFINITY) });
            body.motion = Motion::Dynamic;
            body.birth = placed.birth;
            body.hold = 1.0;
        }
        Ok(Arc::new(RigidBody { id: (node.clone(), index), body, placed, guide, meshes: None }))
    };
    Ok(Bodies(shapes.into_iter().enumerate().map(make).collect::<Result<_, Diagnostic>>()?))
}

/// What all the node's bodies have in common.
fn template(context: &Context, any_shape: &Placed) -> Result<Body, Diagnostic> {
    let mut body = Body::new(any_shape.shape.clone(), flotsam_sim::geometry::Pose::IDENTITY);
    body.motion = context.choice(MOTION);
    body.collider = context.choice(COLLIDER);
    let material = context.choice(MATERIAL);
    body.density = context.f32_or("density", material.map(|material| material.density));
    body.friction = context.f32_or("friction", material.map(|material| material.friction));
    body.bounce = context.f32_or("bounce", material.map(|material| material.bounce));
    body.rolling_friction =
        context.f32_or("rolling_friction", material.map(|material| material.rolling_friction));
    body.roughness = context.f32("roughness");
    body.groups = groups(context, "groups")?;
    body.meets = !groups(context, "ignores")?;
    if body.motion == Motion::Dynamic {
        body.velocity = context.vec3("velocity");
        body.spin = context.vec3("spin").map(f32::to_radians);
        body.gyroscopic = context.flag("gyroscopic");
        body.can_sleep = context.flag("sleep");
        warn_unused(context, &["continuous"], "now that every body looks for contacts all along its way");
        body.moments = typed_moments(context);
        body.centre_offset = context.vec3("centre_offset");
        if context.is_set("mass") {
            warn_unused(context, &["density"], "while `mass` is set");
        }
        if context.is_set("release") && context.number("release") > context.frame.into() {
            warn_unused(
                context,
                &["velocity", "spin"],
                "on a body that is released: it keeps the speed of its animation",
            );
        }
    }
    Ok(body)
}

fn density_for_mass(context: &Context, placed: &Placed) -> Result<f32, Diagnostic> {
    let density = (context.number("mass") / placed.shape.mass().volume) as f32;
    if (LEAST_DENSITY as f32..=MOST_DENSITY as f32).contains(&density) {
        return Ok(density);
    }
    let message = format!("that makes its density {density:.3e} kg/m³, which must be from 0.01 to a million");
    Err(Diagnostic::error(message).on_field("mass"))
}

fn typed_moments(context: &Context) -> Vec3 {
    /// A thin plate's largest moment is just the sum of the others, and typed numbers are rounded.
    const ROUNDING: f32 = 1.02;
    let moments = context.vec3("inertia");
    let others = moments.element_sum() - moments.max_element();
    if moments.min_element() > 0.0 && moments.max_element() > ROUNDING * others {
        let message = "no real body has one moment that is more than the sum of the other two";
        context.warn(Diagnostic::warning(message).on_field("inertia"));
    }
    moments
}
