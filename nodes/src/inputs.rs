//! The inputs that nodes in several files have. An input of one node alone is declared in that node's file.

use flotsam_graph::{ManyInput, OneInput, OptionalInput};
use flotsam_scene::{Camera, WaterMaterial};

use crate::bodies::Bodies;
use crate::geometry::Shapes;
use crate::liquid::material::FluidMaterial;
use crate::liquid::source::Source;
use crate::liquid::tank::Tank;
use crate::picture::FluidSurface;
use crate::picture::carried::Carried;
use crate::picture::colour_ramp::Ramp;
use crate::picture::material::MaterialAssignment;
use crate::ports;
use crate::simulation::{Medium, Simulated};

pub const FRAMES: OneInput<Simulated> = ports::FRAMES.one("frames");
pub const SIMULATIONS: ManyInput<Simulated> = ports::FRAMES.one_or_more("frames");
pub const FLUID: OptionalInput<Medium> = ports::FLUID.optional("fluid");
pub const SHAPE: OneInput<Shapes> = ports::SHAPE.one("shape");
pub const SHAPES: ManyInput<Shapes> = ports::SHAPE.one_or_more("shape");
pub const BODIES: ManyInput<Bodies> = ports::BODY.many("bodies");
pub const TANK: OneInput<Tank> = ports::TANK.one("tank");
pub const EMITTERS: ManyInput<Source> = ports::EMITTER.many("emitters");
pub const FLUID_MATERIAL: OptionalInput<FluidMaterial> = ports::LIQUID_MATERIAL.optional("material");
pub const WATER_MATERIAL: OptionalInput<WaterMaterial> = ports::WATER_MATERIAL.optional("material");
pub const COLOURS: OptionalInput<Ramp> = ports::RAMP.optional("colours");
pub const SURFACES: ManyInput<FluidSurface> = ports::SURFACE.many("surfaces");
pub const MATERIALS: ManyInput<MaterialAssignment> = ports::MATERIAL.many("materials");
pub const CAMERA: OptionalInput<Carried<Camera>> = ports::CAMERA.optional("camera");
