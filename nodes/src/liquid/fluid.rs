//! What every liquid solver node makes of its emitters and materials.

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic, ParamSpec};
use flotsam_sim::Fluid;
use flotsam_sim::device::Domain;
use flotsam_sim::geometry::{Bounds, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid, Material};
use flotsam_sim::particles::ParticleLiquid;
use glam::Vec3;

use super::material::{FluidMaterial, SharedProperties};
use super::source::Source;
use super::validation;
use crate::simulation::Medium;
use crate::{SinglePrecision, inputs, warn_unused};

/// What warnings and estimates need to know of a liquid, whichever solver it has.
pub struct LiquidOutline {
    pub tank: Bounds,
    /// Whether the tank holds it in, and does not just bound its fills.
    pub has_walls: bool,
    pub open_sides: [[bool; 2]; 3],
    /// The cells that its particles are laid out in.
    pub lattice: Domain,
    pub is_gridless: bool,
    /// About how many it starts with.
    pub particles: f64,
    pub has_inflows: bool,
}

impl LiquidOutline {
    pub fn of(fluid: &dyn Fluid) -> Option<Self> {
        fluid.downcast().map(Self::on_grid).or_else(|| fluid.downcast().map(Self::of_particles))
    }

    pub fn on_grid(liquid: &Liquid) -> Self {
        Self {
            tank: liquid.tank,
            has_walls: true,
            open_sides: liquid.open_sides,
            lattice: liquid.domain(),
            is_gridless: false,
            particles: liquid.estimated_particles(),
            has_inflows: !liquid.inflows.is_empty(),
        }
    }

    pub fn of_particles(liquid: &ParticleLiquid) -> Self {
        Self {
            tank: liquid.tank,
            has_walls: liquid.has_tank || liquid.is_carried,
            open_sides: liquid.open_sides,
            lattice: liquid.lattice(),
            is_gridless: true,
            particles: liquid.estimated_particles(),
            has_inflows: !liquid.inflows.is_empty(),
        }
    }
}

pub const MATERIAL_HELP: &str = "Without one, that of the first emitter that has one; or else water with \
    no viscosity or tension.";

pub fn density_param() -> ParamSpec {
    ParamSpec::number("density", 1000.0, "kg/m³", "Of a liquid with no material. Water is 1000.")
        .range(0.1, 1e5)
}

pub fn contact_angle_param() -> ParamSpec {
    let help =
        "The angle at which surface tension makes the liquid meet walls and bodies. Under 90 it wets them.";
    ParamSpec::number("contact_angle", 90.0, "°", help).range(0.0, 180.0)
}

/// The emitters and the materials that are wired to a liquid's solver.
pub struct Contents {
    pub density: f32,
    pub surface_tension: f32,
    pub wall_slip: f32,
    pub materials: Vec<Material>,
    pub fills: Vec<Emitter>,
    pub inflows: Vec<Emitter>,
    /// In the order of `materials`; none for plain water.
    described: Vec<Arc<FluidMaterial>>,
}

impl Contents {
    /// For the liquid whose empty tank this `outline` is of.
    pub fn wired(context: &Context, outline: &LiquidOutline) -> Self {
        let sources = context.inputs(inputs::EMITTERS);
        let mut described: Vec<Arc<FluidMaterial>> = Vec::new();
        let of_sources = sources.iter().filter_map(|source| source.material.clone());
        for material in context.optional(inputs::FLUID_MATERIAL).into_iter().chain(of_sources) {
            if !described.iter().any(|known| Arc::ptr_eq(known, &material)) {
                described.push(material);
            }
        }
        let SharedProperties { density, surface_tension, wall_slip } = match described.first() {
            Some(first) => first.shared,
            None => SharedProperties::with_density(context.f32("density")),
        };
        let materials = match described.is_empty() {
            true => vec![Material::default()],
            false => described.iter().map(|material| material.material).collect(),
        };
        let mut contents = Self {
            density,
            surface_tension,
            wall_slip,
            materials,
            fills: Vec::new(),
            inflows: Vec::new(),
            described,
        };
        for source in &sources {
            warn_if_still(context, source);
        }
        contents.warn_of_materials(context, outline);
        let (inflows, fills) = split(sources);
        contents.fills = fills.iter().map(|source| contents.emitter(context, source, outline)).collect();
        contents.inflows = inflows.iter().map(|source| contents.emitter(context, source, outline)).collect();
        contents
    }

    fn emitter(&self, context: &Context, source: &Source, outline: &LiquidOutline) -> Emitter {
        let mut emitter = match source.level {
            Some(level) => up_to(level, outline.tank, outline.lattice.cell(), &source.emitter),
            None => source.emitter.clone(),
        };
        let place = |material| self.described.iter().position(|known| Arc::ptr_eq(known, material));
        emitter.source = source.material.as_ref().and_then(place).unwrap_or(0);
        if let Some(message) = validation::of_emitter(&emitter, source.stream.is_none(), outline) {
            context.warn(Diagnostic::warning(message).on_node(&source.node));
        }
        emitter
    }

    fn warn_of_materials(&self, context: &Context, outline: &LiquidOutline) {
        let Some(first) = self.described.first() else { return };
        warn_unused(context, &["density"], "while a material is wired");
        for material in &self.described {
            // SPH and MPH particles have their own tension.
            let difference = match outline.is_gridless {
                true => (material.shared.wall_slip != self.wall_slip)
                    .then(|| format!("one wall slip, so that of `{}` is", first.node)),
                false => (material.shared.wall_slip != self.wall_slip
                    || material.shared.surface_tension != self.surface_tension)
                    .then(|| {
                        format!(
                            "one surface tension and wall slip on a grid, so those of `{}` are",
                            first.node
                        )
                    }),
            };
            if let Some(difference) = difference {
                context.warn(
                    Diagnostic::warning(format!("one liquid has {difference} used")).on_node(&material.node),
                );
            }
            if material.gas.is_some() {
                let message = "a liquid takes only its colour. Use a Liquid Material";
                context.warn(Diagnostic::warning(message).on_node(&material.node));
            }
        }
    }

    /// Warns of the materials' parameters that have no effect on the finished liquid.
    pub fn warn_of_unused(&self, context: &Context, is_viscous: bool, has_heat: bool) {
        for material in &self.described {
            if !has_heat && material.material.temperature != Material::default().temperature {
                let message = "this has no effect while nothing freezes or melts by temperature";
                context.warn(Diagnostic::warning(message).on_field("temperature").on_node(&material.node));
            }
        }
        if let Some(first) = self.described.first().filter(|_| self.wall_slip > 0.0 && !is_viscous) {
            let message = "this has no effect: on cells of this size, so thin a liquid slides freely";
            context.warn(Diagnostic::warning(message).on_field("wall_slip").on_node(&first.node));
        }
    }

    /// The solver node's result, on the CPU. `culprit` is the parameter to blame if the liquid cannot work.
    pub fn medium(&self, context: &Context, liquid: impl Fluid, culprit: &str) -> Result<Medium, Diagnostic> {
        let field = if self.materials.len() > Material::MOST { "emitters" } else { culprit };
        liquid
            .check(context.memory_budget)
            .map_err(|error| Diagnostic::error(error.to_string()).on_field(field))?;
        let (inflows, fills) = split(context.inputs(inputs::EMITTERS));
        for inflow in inflows.iter().filter(|inflow| inflow.emitter.profile.is_some()) {
            context.warn(
                Diagnostic::warning("this has no effect on a liquid")
                    .on_field("profile")
                    .on_node(&inflow.node),
            );
        }
        let looks = self.described.iter().map(|material| material.look).collect();
        Ok(Medium { fills, inflows, looks, ..Medium::new(context, liquid) })
    }
}

/// The inflows, and the fills.
pub fn split(sources: Vec<Arc<Source>>) -> (Vec<Arc<Source>>, Vec<Arc<Source>>) {
    sources.into_iter().partition(|source| source.stream.is_some())
}

pub fn warn_if_empty(context: &Context) {
    if context.inputs(inputs::EMITTERS).is_empty() {
        context.warn(Diagnostic::warning("no emitter is wired, so there is no liquid"));
    }
}

fn warn_if_still(context: &Context, source: &Source) {
    let velocity = source.stream.as_ref().and_then(|stream| stream.velocity.as_ref());
    let is_still = source.emitter.kind == EmitterKind::Stream && source.emitter.velocity == Vec3::ZERO;
    let is_swept_along = source.parent.is_some() && source.emitter.inherit < 1.0;
    if is_still && !is_swept_along && velocity.is_some_and(|velocity| !velocity.is_animated()) {
        context.warn(
            Diagnostic::warning("with no velocity, nothing flows").on_field("velocity").on_node(&source.node),
        );
    }
}

/// A fill of all the tank below `level`.
pub fn up_to(level: f32, tank: Bounds, cell: f32, fill: &Emitter) -> Emitter {
    let Bounds { min, max } = tank.grown(cell);
    let min = min.with_y(min.y.min(level - cell));
    let max = max.with_y(level.min(max.y));
    let mut fill = fill.clone();
    fill.shape = Arc::new(Shape::primitive(Primitive::Box { size: max - min }));
    fill.pose = Pose::at(min.midpoint(max));
    fill
}
