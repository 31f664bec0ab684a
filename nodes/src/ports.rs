//! The types of wire. Each names the Rust type that it carries.

use flotsam_graph::PortType;

const fn port(name: &'static str, colour: [u8; 3]) -> PortType {
    PortType { name, colour }
}

/// [`Shapes`](crate::geometry::Shapes)
pub const SHAPE: PortType = port("a shape", [92, 201, 143]);
/// [`Bodies`](crate::bodies::Bodies)
pub const BODY: PortType = port("a body", [240, 160, 70]);
/// [`Joints`](crate::joints::Joints)
pub const JOINT: PortType = port("a joint", [196, 214, 92]);
/// [`Settings`](flotsam_sim::rigid::Settings)
pub const WORLD: PortType = port("a rigid world", [200, 140, 100]);
/// [`Tank`](crate::liquid::tank::Tank)
pub const TANK: PortType = port("a tank", [150, 170, 200]);
/// [`Source`](crate::liquid::source::Source)
pub const EMITTER: PortType = port("an emitter", [90, 214, 224]);
/// [`FluidMaterial`](crate::liquid::material::FluidMaterial)
pub const LIQUID_MATERIAL: PortType = port("a fluid material", [226, 178, 84]);
/// [`Wall`](crate::smoke::wall::Wall)
pub const WALL: PortType = port("a moving wall", [176, 160, 140]);
/// [`Current`](flotsam_sim::smoke::Current)
pub const CURRENT: PortType = port("a current", [130, 226, 190]);
/// [`Medium`](crate::simulation::Medium)
pub const FLUID: PortType = port("a fluid", [74, 144, 255]);
/// [`Changer`](crate::liquid::changes::Changer)
pub const CHANGE: PortType = port("a change", [190, 226, 246]);
/// [`Force`](crate::forces::Force)
pub const FORCE: PortType = port("a force", [232, 98, 98]);
/// [`Link`](crate::simulation::coupling::Link)
pub const COUPLING: PortType = port("a coupling", [226, 128, 200]);
/// [`Simulated`](crate::simulation::Simulated)
pub const FRAMES: PortType = port("frames", [170, 130, 250]);
/// [`Drawn`](crate::picture::Drawn)
pub const SURFACE: PortType = port("a surface", [140, 200, 255]);
/// [`Volume`](flotsam_formats::Volume)
pub const VOLUME: PortType = port("a volume", [200, 196, 214]);
/// [`Camera`](flotsam_formats::Camera)
pub const CAMERA: PortType = port("a camera", [220, 220, 225]);
/// [`Light`](flotsam_formats::Light)
pub const LIGHT: PortType = port("a light", [250, 222, 100]);
/// [`Paint`](crate::picture::material::Paint)
pub const MATERIAL: PortType = port("a material", [250, 150, 150]);
/// [`WaterMaterial`](flotsam_formats::WaterMaterial)
pub const WATER_MATERIAL: PortType = port("a water material", [110, 190, 180]);
/// [`Layer`](crate::waves::Layer)
pub const WAVES: PortType = port("waves", [64, 176, 206]);
/// [`Ramp`](crate::picture::colour_ramp::Ramp)
pub const RAMP: PortType = port("a colour ramp", [236, 130, 170]);
/// [`Picture`](crate::picture::image::Picture)
pub const IMAGE: PortType = port("an image", [206, 180, 130]);
/// [`Heavens`](crate::picture::sky::Heavens)
pub const SKY: PortType = port("a sky", [160, 196, 240]);
/// [`Ground`](flotsam_formats::Ground)
pub const GROUND: PortType = port("ground", [156, 170, 110]);
