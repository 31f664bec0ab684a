//! What the shaders are told. A test holds these layouts to theirs.

use bytemuck::{Pod, Zeroable};
use flotsam_formats::{Material, Ocean, Prop, Shot, Volume, WaterMaterial, linear};
use flotsam_sim::geometry::Bounds;
use flotsam_sim::waves::OpenWater;
use glam::{Mat4, Vec3, Vec4, vec4};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Light {
    pub to_shadow: Mat4,
    /// The way to a sun, and 1; or a lamp's place, and 2.
    pub place: Vec4,
    /// And its first shadow map, or -1.
    pub colour: Vec4,
    /// Of a disc. And a lamp's radius, or the tangent of half a sun's angle.
    pub facing: Vec4,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Globals {
    pub lights: [Light; Shot::MOST_LIGHTS],
    pub ambient: [Vec4; 6],
    /// And the exposure, as a factor.
    pub background: Vec4,
    /// Whether it is seen, its turns about Y, its brightness, and that of the sun's disc.
    pub sky: Vec4,
    /// The backplate's scale along each side; 0 for none, 1 for light or 2 for display colours; and the level to read.
    pub plate: Vec4,
    /// The point under the scene's middle, and the spacing of the studio floor's lines.
    pub floor: Vec4,
    /// Its height; 0 for none, 1 for solid, 2 for shadows only or 3 for the studio's floor; and how soon it fades.
    pub ground: Vec4,
    /// The size in pixels, the size in metres of a texel of a sun's shadow, and the scene's size.
    pub screen: Vec4,
    /// The occlusion's strength and reach, the shadows' strength, and whether the preset is the full one.
    pub shading: Vec4,
    /// The strengths of reflections, refraction, shafts and glints.
    pub optics: Vec4,
    /// Whether the view is filmic, and whether edges need smoothing.
    pub output: Vec4,
    /// Its corner, with the height that its own are over, and its side; 0 for none.
    pub cover: Vec4,
    /// Their strength, their greatest depth, the inverse of the refractive index, and the rays along a side.
    pub caustics: Vec4,
    /// Its level, whether there is one, whether the eye is under it, and its foam.
    pub sea: Vec4,
    pub sea_extinction: Vec4,
    /// The corners of the volume that shades solids, and whether there is one.
    pub haze_low: Vec4,
    pub haze_high: Vec4,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct View {
    pub to_clip: Mat4,
    /// And the distance at which depth is 1.
    pub eye: Vec4,
    /// To the middle of the picture, and the sample's share of the dither.
    pub forward: Vec4,
    /// From there to the right edge, and whether it is a mirror's view.
    pub right: Vec4,
    /// To the top edge, and the angle of a pixel.
    pub up: Vec4,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Waves {
    /// Spokes, rings, the scale of the rings, and how evenly the spokes are spread.
    pub grid: Vec4,
    /// The ripples' corner and size.
    pub patch_place: Vec4,
    /// Of tiles and of terms, and the significant height.
    pub counts: Vec4,
    pub tile_sizes: [Vec4; OpenWater::MOST_TILES as usize],
    /// Its vector with its phase or offset. Then its amplitude, its push, and whether it is noise.
    pub terms: [[Vec4; 2]; OpenWater::MOST_TERMS as usize],
}

/// Of a see-through layer, in the order of `shaders/optics.wgsl`.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Liquid,
    Glass,
    GlassOverWater,
    Particles,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Object {
    to_world: Mat4,
    /// Solids: and whether vertex colours replace it. Water: and the depth that gives it.
    colour: Vec4,
    /// Solids: roughness, metallic, the size of tiles or 0, and glow. Water: murk, refractive index, kind and roughness.
    /// Volumes: the cells in a step along a ray, and whether it glows.
    finish: Vec4,
    /// The corners of the water's tank, or of the volume. With the first goes the particles' radius, and with the second whether
    /// vertex colours tint it. A solid has its grain and mottling in the first.
    low: Vec4,
    high: Vec4,
}

impl Object {
    pub fn solid(to_world: Mat4, material: Material, tile: f32) -> Self {
        Self {
            to_world,
            colour: linear(material.colour).extend(f32::from(material.mesh_colours)),
            finish: vec4(material.roughness, material.metallic, tile, material.glow),
            low: material.grain.extend(material.mottling),
            high: Vec3::ZERO.extend(f32::from(material.mesh_colours)),
        }
    }

    pub fn prop(prop: &Prop) -> Self {
        Self::solid(
            Mat4::from_rotation_translation(prop.pose.rotation, prop.pose.position),
            prop.material,
            0.0,
        )
    }

    pub fn volume(volume: &Volume, stride: f32) -> Self {
        let [low, high] = [volume.bounds.min, volume.bounds.max].map(|corner| corner.extend(0.0));
        Self {
            finish: vec4(stride, f32::from(!volume.glow().is_empty()), 0.0, 0.0),
            low,
            high,
            ..Self::default()
        }
    }

    pub fn water(material: WaterMaterial, tank: Bounds, kind: Kind) -> Self {
        let size = tank.size();
        Self {
            to_world: Mat4::IDENTITY,
            colour: linear(material.colour)
                .extend(material.depth.unwrap_or(0.8 * size.y.min(size.x).min(2.0 * size.z)).max(1e-9)),
            finish: vec4(material.murk, material.refractive_index, f32::from(kind as u8), 0.0),
            low: tank.min.extend(0.0),
            high: tank.max.extend(1.0),
        }
    }

    pub fn ocean(ocean: &Ocean) -> Self {
        let mut material = ocean.material;
        material.depth.get_or_insert(ocean.sea.water().depth.min(3.0));
        Self::water(material, ocean.bounds(), Kind::Liquid)
    }

    pub fn rough(self, roughness: f32) -> Self {
        Self { finish: self.finish.with_w(roughness), ..self }
    }

    pub fn of_radius(self, radius: f32) -> Self {
        Self { low: self.low.with_w(radius), ..self }
    }

    /// Of water, in 1/m. It is the twin of the shaders' `medium`.
    pub fn extinction(&self) -> Vec3 {
        (2.0 * self.finish.x
            - self.colour.truncate().clamp(Vec3::splat(1e-4), Vec3::splat(0.99999)).map(f32::ln))
            / self.colour.w
    }

    pub fn refractive_index(&self) -> f32 {
        self.finish.y
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga;

    use super::*;

    macro_rules! offsets {
        ($layout:ty: $($field:ident),*) => {
            (vec![$((stringify!($field).to_owned(), offset_of!($layout, $field) as u32)),*], size_of::<$layout>() as u32)
        };
    }

    #[test]
    fn the_shaders_are_valid_and_share_these_layouts() {
        let module = naga::front::wgsl::parse_str(crate::pipelines::SHADERS).unwrap();
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::empty())
            .validate(&module)
            .unwrap();
        let layout = |name: &str| {
            let (_, found) =
                module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
            let naga::TypeInner::Struct { members, span } = &found.inner else {
                panic!("{name} is no struct")
            };
            (
                members
                    .iter()
                    .map(|member| (member.name.clone().unwrap(), member.offset))
                    .collect::<Vec<_>>(),
                *span,
            )
        };
        assert_eq!(layout("Light"), offsets!(Light: to_shadow, place, colour, facing));
        assert_eq!(
            layout("Globals"),
            offsets!(Globals: lights, ambient, background, sky, plate, floor, ground, screen, shading, optics, output, cover, caustics, sea, sea_extinction, haze_low, haze_high)
        );
        assert_eq!(layout("View"), offsets!(View: to_clip, eye, forward, right, up));
        assert_eq!(layout("Object"), offsets!(Object: to_world, colour, finish, low, high));
        assert_eq!(layout("Waves"), offsets!(Waves: grid, patch_place, counts, tile_sizes, terms));
    }
}
