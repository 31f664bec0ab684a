//! What the shaders are told. A test holds these layouts to theirs. A flag is a `u32` that is 0 or 1.

use bytemuck::{Pod, Zeroable};
use flotsam_core::Bounds;
use flotsam_core::waves::Swell;
use flotsam_scene::{Material, Ocean, Prop, Shot, Volume, WaterMaterial, linear};
use glam::{Mat4, Vec2, Vec3, Vec4};

use crate::constants::{LayerKind, MAX_TINT, MIN_TINT};

/// A liquid with no depth of its own shows its colour through this share of its tank's least side.
const TANK_TINT_DEPTH: f32 = 0.8;
/// In metres: the sea shows its colour through its own depth, but at most this.
const SEA_TINT_DEPTH: f32 = 3.0;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Light {
    /// From the world to a sun's shadow map.
    pub to_shadow: Mat4,
    /// A lamp's position, or the direction to a sun.
    pub position: Vec3,
    /// A `LightKind`.
    pub kind: u32,
    /// The irradiance of a sun, or of a lamp a metre away.
    pub colour: Vec3,
    /// The layer of its first shadow map, or -1 if it has none.
    pub first_shadow_map: f32,
    /// A disc's axis, or zero.
    pub facing: Vec3,
    /// A lamp's radius, or the tangent of a sun's angular radius.
    pub size: f32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Globals {
    pub lights: [Light; Shot::MAX_LIGHTS],
    pub ambient_cube: [Vec4; 6],
    pub background: Vec3,
    /// As a factor.
    pub exposure: f32,
    pub sky_is_visible: u32,
    /// The panorama's rotation about Y.
    pub sky_turns: f32,
    pub sky_brightness: f32,
    pub sun_disc_brightness: f32,
    /// The share of the backplate that the picture shows along each side.
    pub plate_scale: Vec2,
    /// A `PlateKind`.
    pub plate_kind: u32,
    /// The mipmap level to read.
    pub plate_level: f32,
    /// The point under the scene's middle.
    pub floor_centre: Vec3,
    /// The spacing of the studio floor's lines, in metres.
    pub floor_spacing: f32,
    pub ground_height: f32,
    /// A `GroundKind`.
    pub ground_kind: u32,
    /// A solid ground fades as `exp(−ground_fade d²)`, with d in scene sizes.
    pub ground_fade: f32,
    /// The stage's diagonal, in metres.
    pub scene_size: f32,
    /// In pixels.
    pub screen_size: Vec2,
    /// The side of a texel of a sun's shadow map, in metres.
    pub shadow_texel: f32,
    pub shadow_strength: f32,
    pub occlusion_strength: f32,
    pub occlusion_radius: f32,
    pub is_full_quality: u32,
    pub is_filmic: u32,
    pub reflection_strength: f32,
    pub refraction_strength: f32,
    pub shaft_strength: f32,
    pub glint_strength: f32,
    /// The map's corner along X and Z, and the level that its heights are measured from.
    pub water_map_origin: Vec3,
    /// Its side in metres, or 0 if there is no water.
    pub water_map_size: f32,
    pub caustic_strength: f32,
    /// The depth of the deepest slice, in metres.
    pub caustic_depth: f32,
    /// The inverse of the refractive index.
    pub caustic_eta: f32,
    /// The rays along each side of the grid.
    pub caustic_rays: f32,
    /// In 1/m.
    pub sea_extinction: Vec3,
    pub sea_level: f32,
    pub has_sea: u32,
    pub eye_is_under_sea: u32,
    pub sea_foam: f32,
    pub smooths_edges: u32,
    /// The box of the volume that shades solids.
    pub smoke_min: Vec3,
    pub has_smoke: u32,
    pub smoke_max: Vec3,
    pub padding: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct View {
    pub to_clip: Mat4,
    pub eye: Vec3,
    /// The distance at which the depth is 1.
    pub near: f32,
    /// From the eye to the middle of the picture, a metre ahead.
    pub forward: Vec3,
    /// What this sample adds to each pixel's dither.
    pub dither_offset: f32,
    /// From the middle of the picture to its right edge.
    pub right: Vec3,
    pub is_mirrored: u32,
    /// From the middle of the picture to its top edge.
    pub up: Vec3,
    /// In radians.
    pub pixel_angle: f32,
}

/// A [`Term`](flotsam_core::waves::Term).
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct WaveTerm {
    pub wave_vector: Vec2,
    /// The offset of noise. A wave has its phase in x.
    pub offset: Vec2,
    pub amplitude: f32,
    pub horizontal_amplitude: f32,
    pub is_noise: u32,
    pub padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Waves {
    pub spokes: f32,
    pub rings: f32,
    /// In metres: the rings' radii grow exponentially on this scale.
    pub ring_scale: f32,
    /// With 1 the spokes are evenly spread, and with less they crowd ahead of the eye.
    pub spoke_evenness: f32,
    /// The rectangle of the ripples.
    pub patch_corner: Vec2,
    pub patch_size: Vec2,
    pub tile_count: i32,
    pub term_count: i32,
    pub significant_height: f32,
    pub padding: u32,
    /// Each tile's side in metres is in x.
    pub tile_sizes: [Vec4; Swell::MOST_TILES as usize],
    pub terms: [WaveTerm; Swell::MOST_TERMS as usize],
}

/// A solid, a see-through layer or a volume. Each uses only its own fields.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Object {
    pub to_world: Mat4,
    /// A solid's linear albedo, or a layer's tint.
    pub colour: Vec3,
    pub uses_vertex_colours: u32,
    pub grain: Vec3,
    pub mottling: f32,
    /// With `box_max`: a liquid's tank, or a volume's box.
    pub box_min: Vec3,
    pub particle_radius: f32,
    pub box_max: Vec3,
    /// The metres of a layer through which white takes its tint.
    pub tint_depth: f32,
    pub roughness: f32,
    pub metallic: f32,
    /// In metres, or 0 for no tiles.
    pub tile_size: f32,
    /// A solid's glow. For a volume, 0 says that it has no emission.
    pub glow: f32,
    pub murk: f32,
    pub refractive_index: f32,
    /// A [`LayerKind`].
    pub layer_kind: u32,
    /// The cells in each step of a ray through a volume.
    pub march_step: f32,
}

impl Object {
    pub fn solid(to_world: Mat4, material: Material, tile_size: f32) -> Self {
        Self {
            to_world,
            colour: linear(material.colour),
            uses_vertex_colours: material.mesh_colours.into(),
            grain: material.grain,
            mottling: material.mottling,
            roughness: material.roughness,
            metallic: material.metallic,
            tile_size,
            glow: material.glow,
            ..Self::default()
        }
    }

    pub fn prop(prop: &Prop) -> Self {
        Self::solid(
            Mat4::from_rotation_translation(prop.pose.rotation, prop.pose.position),
            prop.material,
            0.0,
        )
    }

    pub fn volume(volume: &Volume, march_step: f32) -> Self {
        Self {
            box_min: volume.bounds.min,
            box_max: volume.bounds.max,
            glow: if volume.emission().is_empty() { 0.0 } else { 1.0 },
            march_step,
            ..Self::default()
        }
    }

    pub fn layer(material: WaterMaterial, tank: Bounds, kind: LayerKind) -> Self {
        let size = tank.size();
        let least_side = size.y.min(size.x).min(2.0 * size.z);
        Self {
            to_world: Mat4::IDENTITY,
            colour: linear(material.colour),
            uses_vertex_colours: 1,
            box_min: tank.min,
            box_max: tank.max,
            tint_depth: material.depth.unwrap_or(TANK_TINT_DEPTH * least_side).max(1e-9),
            murk: material.murk,
            refractive_index: material.refractive_index,
            layer_kind: kind as u32,
            ..Self::default()
        }
    }

    pub fn ocean(ocean: &Ocean) -> Self {
        let depth = ocean.material.depth.unwrap_or(ocean.depth.min(SEA_TINT_DEPTH));
        Self::layer(WaterMaterial { depth: Some(depth), ..ocean.material }, ocean.bounds(), LayerKind::Liquid)
    }

    /// A layer's σt, in 1/m. It is the twin of the shaders' `medium`.
    pub fn extinction(&self) -> Vec3 {
        let tint = self.colour.clamp(Vec3::splat(MIN_TINT), Vec3::splat(MAX_TINT));
        (2.0 * self.murk - tint.map(f32::ln)) / self.tint_depth
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga;

    use super::*;

    /// Checks a struct's size, and the names and offsets of all its fields.
    macro_rules! assert_layout {
        ($module:expr, $layout:ident: $($field:ident)*) => {
            let fields = vec![$((stringify!($field), offset_of!($layout, $field))),*];
            assert_eq!(wgsl_layout($module, stringify!($layout)), (fields, size_of::<$layout>()));
        };
    }

    fn wgsl_layout<'a>(module: &'a naga::Module, name: &str) -> (Vec<(&'a str, usize)>, usize) {
        let (_, found) = module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
        let fields = members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize));
        (fields.collect(), *span as usize)
    }

    #[test]
    fn the_shaders_are_valid_and_share_these_layouts() {
        let module = &naga::front::wgsl::parse_str(&crate::pipelines::shader_source()).unwrap();
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::empty())
            .validate(module)
            .unwrap();
        assert_layout!(module, Light: to_shadow position kind colour first_shadow_map facing size);
        assert_layout!(module, Globals:
            lights ambient_cube background exposure sky_is_visible sky_turns sky_brightness
            sun_disc_brightness plate_scale plate_kind plate_level floor_centre floor_spacing ground_height
            ground_kind ground_fade scene_size screen_size shadow_texel shadow_strength occlusion_strength
            occlusion_radius is_full_quality is_filmic reflection_strength refraction_strength shaft_strength
            glint_strength water_map_origin water_map_size caustic_strength caustic_depth caustic_eta
            caustic_rays sea_extinction sea_level has_sea eye_is_under_sea sea_foam smooths_edges smoke_min
            has_smoke smoke_max padding
        );
        assert_layout!(module, View: to_clip eye near forward dither_offset right is_mirrored up pixel_angle);
        assert_layout!(module, Object:
            to_world colour uses_vertex_colours grain mottling box_min particle_radius box_max tint_depth
            roughness metallic tile_size glow murk refractive_index layer_kind march_step
        );
        assert_layout!(module, WaveTerm: wave_vector offset amplitude horizontal_amplitude is_noise padding);
        assert_layout!(module, Waves:
            spokes rings ring_scale spoke_evenness patch_corner patch_size tile_count term_count
            significant_height padding tile_sizes terms
        );
    }
}
