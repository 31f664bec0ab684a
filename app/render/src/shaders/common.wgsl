// Bindings, and what goes between the world and the screen. `uniforms.rs` describes the fields.

struct Light {
    to_shadow: mat4x4f,
    place: vec4f,
    colour: vec4f,
    facing: vec4f,
}

struct Globals {
    lights: array<Light, 8>,
    ambient: array<vec4f, 6>,
    background: vec4f,
    sky: vec4f,
    plate: vec4f,
    floor: vec4f,
    ground: vec4f,
    screen: vec4f,
    shading: vec4f,
    optics: vec4f,
    output: vec4f,
    cover: vec4f,
    caustics: vec4f,
    sea: vec4f,
    sea_extinction: vec4f,
    haze_low: vec4f,
    haze_high: vec4f,
}

struct View {
    to_clip: mat4x4f,
    eye: vec4f,
    forward: vec4f,
    right: vec4f,
    up: vec4f,
}

struct Object {
    to_world: mat4x4f,
    colour: vec4f,
    finish: vec4f,
    low: vec4f,
    high: vec4f,
}

@group(0) @binding(0) var<uniform> globals: Globals;
@group(0) @binding(1) var<uniform> view: View;
@group(0) @binding(2) var<uniform> object: Object;

@group(1) @binding(0) var shadow_maps: texture_depth_2d_array;
@group(1) @binding(1) var haze_light: texture_3d<f32>;
@group(1) @binding(2) var panorama: texture_2d<f32>;
// The water from above: its slopes, its height, and 1 where there is any.
@group(1) @binding(3) var cover: texture_2d<f32>;
// How much the sun's light is gathered at four depths, by where it entered.
@group(1) @binding(4) var caustics: texture_2d<f32>;
@group(1) @binding(5) var shadow_sampler: sampler_comparison;
@group(1) @binding(6) var smooth_sampler: sampler;
@group(1) @binding(7) var tiling_sampler: sampler;

// Depths are reversed: 1 is near and 0 is infinitely far.
@group(2) @binding(0) var light_so_far: texture_2d<f32>;
@group(2) @binding(1) var solid_depth: texture_2d<f32>;
@group(2) @binding(2) var nearest_depth: texture_2d<f32>;
// A layer of water or glass: its depth, its normal and which side is seen, its tint, and its far side or its mirror image.
@group(2) @binding(3) var layer_depth: texture_2d<f32>;
@group(2) @binding(4) var layer_form: texture_2d<f32>;
@group(2) @binding(5) var layer_tint: texture_2d<f32>;
@group(2) @binding(6) var layer_other: texture_2d<f32>;

const TAU: f32 = 6.2831853;
const UP: vec3f = vec3f(0.0, 1.0, 0.0);
// The turn by the golden angle.
const GOLDEN: mat2x2f = mat2x2f(-0.7373688, 0.6754903, -0.6754903, -0.7373688);

struct Surface {
    @builtin(position) @invariant clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) colour: vec4f,
}

struct Screen {
    @builtin(position) clip: vec4f,
    @location(0) uv: vec2f,
}

fn decoded(colour: vec4f) -> vec4f {
    return vec4f(pow(colour.rgb + 1e-5, vec3f(2.2)), colour.a);
}

@vertex
fn placed(@location(0) position: vec3f, @location(1) normal: vec3f, @location(2) colour: vec4f) -> Surface {
    let world: vec4f = object.to_world * vec4f(position, 1.0);
    return Surface(view.to_clip * world, world.xyz, normalize((object.to_world * vec4f(normal, 0.0)).xyz), decoded(colour));
}

@vertex
fn whole_screen(@builtin(vertex_index) index: u32) -> Screen {
    let uv: vec2f = vec2f(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return Screen(vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0), uv);
}

fn to_uv(clip: vec4f) -> vec2f {
    return clip.xy / max(clip.w, 1e-12) * vec2f(0.5, -0.5) + 0.5;
}

fn uv_of(position: vec3f) -> vec2f {
    return to_uv(view.to_clip * vec4f(position, 1.0));
}

// It goes one metre ahead of the camera.
fn ray_through(uv: vec2f) -> vec3f {
    return view.forward.xyz + (2.0 * uv.x - 1.0) * view.right.xyz - (2.0 * uv.y - 1.0) * view.up.xyz;
}

// The metres ahead of the camera, for a depth; and the depth, for those.
fn ahead(depth: f32) -> f32 {
    return view.eye.w / max(depth, 1e-12);
}

fn position_at(uv: vec2f, depth: f32) -> vec3f {
    return view.eye.xyz + ray_through(uv) * ahead(depth);
}

fn texel(picture: texture_2d<f32>, uv: vec2f) -> vec4f {
    let size: vec2f = vec2f(textureDimensions(picture));
    return textureLoad(picture, vec2i(clamp(uv * size, vec2f(0.0), size - 1.0)), 0);
}

// From 0 to 1, evenly among neighbouring pixels and among a pixel's samples.
fn dither(pixel: vec2f) -> f32 {
    return fract(dot(floor(pixel), vec2f(0.7548777, 0.5698403)) + view.forward.w);
}

fn heading(turns: f32) -> vec2f {
    return vec2f(cos(TAU * turns), sin(TAU * turns));
}

fn at_right_angles(way: vec3f) -> mat2x3f {
    let first: vec3f = normalize(cross(way, select(UP, vec3f(1.0, 0.0, 0.0), abs(way.y) > 0.9)));
    return mat2x3f(first, cross(way, first));
}

// How far along a ray it enters a box, and leaves it.
fn crossing(start: vec3f, ray: vec3f, low: vec3f, high: vec3f) -> vec2f {
    let way: vec3f = select(ray, vec3f(1e-9), abs(ray) < vec3f(1e-9));
    let near: vec3f = min((low - start) / way, (high - start) / way);
    let far: vec3f = max((low - start) / way, (high - start) / way);
    return vec2f(max(max(near.x, near.y), max(near.z, 0.0)), min(min(far.x, far.y), far.z));
}
