// The bindings, and the conversions between the world and the screen.
//
// `uniforms.rs` describes the fields of these structs, and `constants.rs` has the constants that Rust shares.

struct Light {
    to_shadow: mat4x4f,
    position: vec3f,
    kind: u32,
    colour: vec3f,
    first_shadow_map: f32,
    facing: vec3f,
    size: f32,
}

struct Globals {
    lights: array<Light, MAX_LIGHTS>,
    ambient_cube: array<vec4f, 6>,
    background: vec3f,
    exposure: f32,
    sky_is_visible: u32,
    sky_turns: f32,
    sky_brightness: f32,
    sun_disc_brightness: f32,
    plate_scale: vec2f,
    plate_kind: u32,
    plate_level: f32,
    floor_centre: vec3f,
    floor_spacing: f32,
    ground_height: f32,
    ground_kind: u32,
    ground_fade: f32,
    scene_size: f32,
    screen_size: vec2f,
    shadow_texel: f32,
    shadow_strength: f32,
    occlusion_strength: f32,
    occlusion_radius: f32,
    is_full_quality: u32,
    is_filmic: u32,
    reflection_strength: f32,
    refraction_strength: f32,
    shaft_strength: f32,
    glint_strength: f32,
    water_map_origin: vec3f,
    water_map_size: f32,
    caustic_strength: f32,
    caustic_depth: f32,
    caustic_eta: f32,
    caustic_rays: f32,
    sea_extinction: vec3f,
    sea_level: f32,
    has_sea: u32,
    eye_is_under_sea: u32,
    sea_foam: f32,
    smooths_edges: u32,
    smoke_min: vec3f,
    has_smoke: u32,
    smoke_max: vec3f,
    padding: u32,
}

struct View {
    to_clip: mat4x4f,
    eye: vec3f,
    near: f32,
    forward: vec3f,
    dither_offset: f32,
    right: vec3f,
    is_mirrored: u32,
    up: vec3f,
    pixel_angle: f32,
}

struct Object {
    to_world: mat4x4f,
    colour: vec3f,
    uses_vertex_colours: u32,
    grain: vec3f,
    mottling: f32,
    box_min: vec3f,
    particle_radius: f32,
    box_max: vec3f,
    tint_depth: f32,
    roughness: f32,
    metallic: f32,
    tile_size: f32,
    glow: f32,
    murk: f32,
    refractive_index: f32,
    layer_kind: u32,
    march_step: f32,
}

@group(0) @binding(0) var<uniform> globals: Globals;
@group(0) @binding(1) var<uniform> view: View;
@group(0) @binding(2) var<uniform> object: Object;

@group(1) @binding(0) var shadow_maps: texture_depth_2d_array;
// Red is the transmittance from the first light to each cell of the smoke that shades solids.
@group(1) @binding(1) var smoke_shadow: texture_3d<f32>;
@group(1) @binding(2) var panorama: texture_2d<f32>;
// The water from above: its slopes along X and Z, its height, and 1 where there is any.
@group(1) @binding(3) var water_map: texture_2d<f32>;
// How much the sun's light is focused at four depths, by where it entered the water.
@group(1) @binding(4) var caustics: texture_2d<f32>;
@group(1) @binding(5) var shadow_sampler: sampler_comparison;
@group(1) @binding(6) var clamp_sampler: sampler;
@group(1) @binding(7) var repeat_sampler: sampler;

// The linear picture that the earlier passes have drawn.
@group(2) @binding(0) var scene_colour: texture_2d<f32>;
// Depths are reversed: 1 is the near plane and 0 is infinitely far.
@group(2) @binding(1) var solid_depth: texture_2d<f32>;
@group(2) @binding(2) var nearest_depth: texture_2d<f32>;
// The G-buffer of one layer of water or glass. The normal's w is 1 on a front face, -1 on a back face, and 0
// where there is no surface. The sea stores its horizontal displacement in place of a normal.
@group(2) @binding(3) var layer_depth: texture_2d<f32>;
@group(2) @binding(4) var layer_normal: texture_2d<f32>;
@group(2) @binding(5) var layer_tint: texture_2d<f32>;
// The depth of a liquid's far side, or the sea's planar reflection.
@group(2) @binding(6) var layer_extra: texture_2d<f32>;

const TAU: f32 = 6.2831853;
const UP: vec3f = vec3f(0.0, 1.0, 0.0);
// A rotation by the golden angle, which spreads the taps of a spiral evenly.
const GOLDEN_ROTATION: mat2x2f = mat2x2f(-0.7373688, 0.6754903, -0.6754903, -0.7373688);

struct MeshVertex {
    @builtin(position) @invariant clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) colour: vec4f,
}

struct ScreenVertex {
    @builtin(position) clip: vec4f,
    @location(0) uv: vec2f,
}

// Approximates sRGB by a gamma of 2.2.
fn to_linear(colour: vec4f) -> vec4f {
    return vec4f(pow(colour.rgb + 1e-5, vec3f(2.2)), colour.a);
}

@vertex
fn mesh_vertex(
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) colour: vec4f,
) -> MeshVertex {
    let world: vec4f = object.to_world * vec4f(position, 1.0);
    let world_normal: vec3f = normalize((object.to_world * vec4f(normal, 0.0)).xyz);
    return MeshVertex(view.to_clip * world, world.xyz, world_normal, to_linear(colour));
}

// One triangle that covers the screen.
@vertex
fn screen_vertex(@builtin(vertex_index) index: u32) -> ScreenVertex {
    let uv: vec2f = vec2f(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return ScreenVertex(vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0), uv);
}

// The object's linear colour, or the vertex's if it has one and the object uses it.
fn base_colour(vertex: MeshVertex) -> vec3f {
    return mix(object.colour, vertex.colour.rgb, vertex.colour.a * f32(object.uses_vertex_colours));
}

fn clip_to_uv(clip: vec4f) -> vec2f {
    return clip.xy / max(clip.w, 1e-12) * vec2f(0.5, -0.5) + 0.5;
}

fn world_to_uv(position: vec3f) -> vec2f {
    return clip_to_uv(view.to_clip * vec4f(position, 1.0));
}

// The ray from the eye through a point of the screen. It ends one metre ahead of the camera.
fn view_ray(uv: vec2f) -> vec3f {
    return view.forward + (2.0 * uv.x - 1.0) * view.right - (2.0 * uv.y - 1.0) * view.up;
}

// The metres ahead of the camera: z = near / depth. The function is its own inverse.
fn linear_depth(depth: f32) -> f32 {
    return view.near / max(depth, 1e-12);
}

fn unproject(uv: vec2f, depth: f32) -> vec3f {
    return view.eye + view_ray(uv) * linear_depth(depth);
}

// The nearest texel, without filtering.
fn texel(picture: texture_2d<f32>, uv: vec2f) -> vec4f {
    let size: vec2f = vec2f(textureDimensions(picture));
    return textureLoad(picture, vec2i(clamp(uv * size, vec2f(0.0), size - 1.0)), 0);
}

// A number from 0 to 1 that is spread evenly among neighbouring pixels and among a pixel's samples.
fn dither(pixel: vec2f) -> f32 {
    return fract(dot(floor(pixel), R2_STEP) + view.dither_offset);
}

fn unit_circle(turns: f32) -> vec2f {
    return vec2f(cos(TAU * turns), sin(TAU * turns));
}

// Two unit vectors at right angles to a direction and to each other.
fn tangent_basis(direction: vec3f) -> mat2x3f {
    let other: vec3f = select(UP, vec3f(1.0, 0.0, 0.0), abs(direction.y) > 0.9);
    let tangent: vec3f = normalize(cross(direction, other));
    return mat2x3f(tangent, cross(direction, tangent));
}

// The slab test: how far along a ray it enters a box, and leaves it. It misses if the first is the greater.
fn intersect_box(start: vec3f, ray: vec3f, low: vec3f, high: vec3f) -> vec2f {
    let direction: vec3f = select(ray, vec3f(1e-9), abs(ray) < vec3f(1e-9));
    let near: vec3f = min((low - start) / direction, (high - start) / direction);
    let far: vec3f = max((low - start) / direction, (high - start) / direction);
    return vec2f(max(max(near.x, near.y), max(near.z, 0.0)), min(min(far.x, far.y), far.z));
}
