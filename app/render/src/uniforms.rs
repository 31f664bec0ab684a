//! What the shaders are told. A test holds these layouts to those in `shaders/common.wgsl`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use flotsam_formats::{Camera, Material, Shot, Volume, Water};
use flotsam_sim::geometry::Bounds;
use glam::camera::rh::proj::directx::{orthographic, perspective_infinite_reverse};
use glam::camera::rh::view::look_at_mat4;
use glam::{Mat4, Vec3, Vec4};

use crate::set::{FLOOR_THICKNESS, round_length};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Globals {
    to_clip: Mat4,
    to_shadow: Mat4,
    /// And the scene's size, which distances in textures are shares of.
    eye: Vec4,
    /// To the middle of the picture, and from there to its right and top edges.
    forward: Vec4,
    right: Vec4,
    up: Vec4,
    light_directions: [Vec4; Shot::MOST_LIGHTS],
    light_colours: [Vec4; Shot::MOST_LIGHTS],
    /// And the exposure, as a factor.
    background: Vec4,
    /// The point under the scene's middle, and the spacing of the floor's lines; 0 hides the floor.
    floor: Vec4,
    /// The size in pixels, the size in metres of a texel of shadow, and whether edges need smoothing.
    screen: Vec4,
    /// The corners of the volume that shades solids, and whether there is one.
    haze_low: Vec4,
    haze_high: Vec4,
}

impl Globals {
    pub fn new(
        shot: &Shot,
        camera: Camera,
        [width, height]: [u32; 2],
        shadow_size: u32,
        smooth_edges: bool,
    ) -> Self {
        let bounds = shot.bounds();
        // The set follows the tanks, so that it stays put while bodies fly about.
        let stage = shot.tanks.iter().copied().reduce(|a, b| a.union(b)).unwrap_or(bounds);
        let (size, aspect) = (stage.size().length().max(1e-6), width as f32 / height as f32);
        let (forward, half) = (
            (camera.target - camera.position).normalize_or(Vec3::NEG_Z),
            (0.5 * camera.field_of_view).to_radians(),
        );
        let up = if forward.cross(camera.up).length() > 0.01 { camera.up } else { upright(forward) };
        let near = 0.01 * size.min(camera.position.distance(camera.target)).max(1e-6);
        let right = forward.cross(up).normalize();

        let lit: Bounds = bounds.intersection(stage.grown(0.25 * size));
        let (sun, radius) = (
            shot.lights.first().map_or(Vec3::Y, |light| light.direction()),
            0.52 * lit.size().length().max(1e-6),
        );
        let lights = |part: &dyn Fn(&flotsam_formats::Light) -> Vec3| {
            std::array::from_fn(|index| {
                shot.lights.get(index).map_or(Vec4::ZERO, |light| part(light).extend(1.0))
            })
        };
        let floor =
            stage.centre().with_y(stage.min.y - FLOOR_THICKNESS * size * f32::from(!shot.tanks.is_empty()));
        Self {
            to_clip: perspective_infinite_reverse(2.0 * half, aspect, near)
                * look_at_mat4(camera.position, camera.position + forward * size, up),
            to_shadow: orthographic(-radius, radius, -radius, radius, 8.0 * radius, -2.0 * radius)
                * look_at_mat4(lit.centre(), lit.centre() - sun * radius, upright(sun)),
            eye: camera.position.extend(size),
            forward: forward.extend(0.0),
            right: (right * half.tan() * aspect).extend(0.0),
            up: (right.cross(forward) * half.tan()).extend(0.0),
            light_directions: lights(&|light| light.direction()),
            light_colours: lights(&|light| linear(light.colour) * light.intensity),
            background: linear(shot.background).extend(shot.exposure.exp2()),
            floor: floor.extend(if shot.show_set { round_length(size / 4.0) } else { 0.0 }),
            screen: Vec4::new(
                width as f32,
                height as f32,
                2.0 * radius / shadow_size as f32,
                f32::from(smooth_edges),
            ),
            haze_low: haze(shot).map_or(Vec4::ZERO, |own| own.bounds.min.extend(1.0)),
            haze_high: haze(shot).map_or(Vec4::ZERO, |own| own.bounds.max.extend(1.0)),
        }
    }
}

/// The volume whose shadow falls on solids.
pub(crate) fn haze(shot: &Shot) -> Option<&Arc<Volume>> {
    shot.volumes.iter().find(|volume| !volume.is_empty() && !volume.is_sheet())
}

fn upright(direction: Vec3) -> Vec3 {
    if direction.y.abs() > 0.9999 { Vec3::NEG_Z } else { Vec3::Y }
}

fn linear(srgb: Vec3) -> Vec3 {
    srgb.map(|part| if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) })
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Object {
    to_world: Mat4,
    /// Solids: and whether vertex colours replace it. Water: and the depth that gives it.
    colour: Vec4,
    /// Solids: roughness, metallic, and the size of tiles or 0. Water: murk and refractive index.
    /// Volumes: the cells in a step along a ray, and whether it glows.
    finish: Vec4,
    /// The corners of the water's tank, or of the volume.
    low: Vec4,
    high: Vec4,
}

impl Object {
    pub fn solid(to_world: Mat4, material: Material, tile: f32) -> Self {
        let colour = linear(material.colour).extend(f32::from(material.mesh_colours));
        Self {
            to_world,
            colour,
            finish: Vec4::new(material.roughness, material.metallic, tile, 0.0),
            ..Self::default()
        }
    }

    pub fn volume(volume: &Volume, stride: f32) -> Self {
        let [low, high] = [volume.bounds.min, volume.bounds.max].map(|corner| corner.extend(0.0));
        Self {
            finish: Vec4::new(stride, f32::from(!volume.glow().is_empty()), 0.0, 0.0),
            low,
            high,
            ..Self::default()
        }
    }

    pub fn water(Water { surface, material, .. }: &Water) -> Self {
        let size = surface.tank().size();
        let depth = material.depth.unwrap_or(0.8 * size.y.min(size.x).min(2.0 * size.z));
        Self {
            to_world: Mat4::IDENTITY,
            colour: linear(material.colour).extend(depth),
            finish: Vec4::new(material.murk, material.refractive_index, 0.0, 0.0),
            low: surface.tank().min.extend(0.0),
            high: surface.tank().max.extend(0.0),
        }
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
        assert_eq!(
            layout("Globals"),
            offsets!(Globals: to_clip, to_shadow, eye, forward, right, up, light_directions, light_colours, background, floor, screen, haze_low, haze_high)
        );
        assert_eq!(layout("Object"), offsets!(Object: to_world, colour, finish, low, high));
    }
}
