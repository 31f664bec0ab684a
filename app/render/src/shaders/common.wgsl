// Bindings, vertex stages and lighting that all passes share. `uniforms.rs` describes the fields.

struct Globals {
    to_clip: mat4x4f,
    to_shadow: mat4x4f,
    eye: vec4f,
    forward: vec4f,
    right: vec4f,
    up: vec4f,
    light_directions: array<vec4f, 4>,
    light_colours: array<vec4f, 4>,
    background: vec4f,
    floor: vec4f,
    screen: vec4f,
    haze_low: vec4f,
    haze_high: vec4f,
}

struct Object {
    to_world: mat4x4f,
    colour: vec4f,
    finish: vec4f,
    low: vec4f,
    high: vec4f,
}

@group(0) @binding(0) var<uniform> globals: Globals;
@group(0) @binding(1) var<uniform> object: Object;
@group(1) @binding(0) var shadow_map: texture_depth_2d;
@group(1) @binding(1) var shadow_sampler: sampler_comparison;
@group(1) @binding(2) var haze_light: texture_3d<f32>;
@group(1) @binding(3) var haze_sampler: sampler;
@group(2) @binding(0) var light_so_far: texture_2d<f32>;
@group(2) @binding(1) var water_far_side: texture_2d<f32>;
@group(2) @binding(2) var smooth_sampler: sampler;

// The distance stored where nothing is, in scene sizes.
const FAR: f32 = 1000.0;

struct Surface {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) colour: vec4f,
}

struct Screen {
    @builtin(position) clip: vec4f,
    @location(0) uv: vec2f,
}

@vertex
fn from_eye(@location(0) position: vec3f, @location(1) normal: vec3f, @location(2) colour: vec4f) -> Surface {
    let world: vec4f = object.to_world * vec4f(position, 1.0);
    let turned: vec3f = normalize((object.to_world * vec4f(normal, 0.0)).xyz);
    return Surface(globals.to_clip * world, world.xyz, turned, vec4f(pow(colour.rgb + 1e-5, vec3f(2.2)), colour.a));
}

@vertex
fn from_light(@location(0) position: vec3f) -> @builtin(position) vec4f {
    return globals.to_shadow * (object.to_world * vec4f(position, 1.0));
}

@vertex
fn whole_screen(@builtin(vertex_index) index: u32) -> Screen {
    let uv: vec2f = vec2f(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return Screen(vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0), uv);
}

fn to_uv(clip: vec4f) -> vec2f {
    return clip.xy / clip.w * vec2f(0.5, -0.5) + 0.5;
}

fn eye_distance(position: vec3f) -> f32 {
    return distance(position, globals.eye.xyz) / globals.eye.w;
}

// How far along a ray it enters a box, and leaves it.
fn crossing(start: vec3f, ray: vec3f, low: vec3f, high: vec3f) -> vec2f {
    let way: vec3f = select(ray, vec3f(1e-9), abs(ray) < vec3f(1e-9));
    let near: vec3f = min((low - start) / way, (high - start) / way);
    let far: vec3f = max((low - start) / way, (high - start) / way);
    return vec2f(max(max(near.x, near.y), max(near.z, 0.0)), min(min(far.x, far.y), far.z));
}

// The share of the first light that reaches a point.
fn sunlight(position: vec3f, normal: vec3f) -> f32 {
    let way: vec3f = globals.light_directions[0].xyz;
    let span: vec2f = crossing(position, way, globals.haze_low.xyz, globals.haze_high.xyz);
    var share: f32 = past_solids(position, normal);
    if globals.haze_low.w > 0.0 && span.x < span.y {
        let place: vec3f = (position + span.x * way - globals.haze_low.xyz) / (globals.haze_high.xyz - globals.haze_low.xyz);
        share *= textureSampleLevel(haze_light, haze_sampler, place, 0.0).r;
    }
    return share;
}

fn past_solids(position: vec3f, normal: vec3f) -> f32 {
    let clip: vec4f = globals.to_shadow * vec4f(position + normal * (4.0 * globals.screen.z), 1.0);
    let uv: vec2f = to_uv(clip);
    if any(abs(clip.xy) > vec2f(1.0)) || clip.z < 0.0 {
        return 1.0;
    }
    let reach: vec2f = vec2f(1.5, 0.5) / f32(textureDimensions(shadow_map).x);
    let turned: vec2f = vec2f(-reach.y, reach.x);
    return 0.25 * (textureSampleCompareLevel(shadow_map, shadow_sampler, uv + reach, clip.z)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - reach, clip.z)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv + turned, clip.z)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - turned, clip.z));
}

// A studio: the backdrop's colour all round, and bright bands above, which give water its shape.
fn surroundings(direction: vec3f, blur: f32) -> vec3f {
    let soft: f32 = 0.05 + blur;
    let band: f32 = smoothstep(0.5 - soft, 0.5 + soft, direction.y) - 0.6 * smoothstep(0.8 - soft, 0.8 + soft, direction.y);
    let sky: f32 = 0.55 * smoothstep(-0.1, 0.5, direction.y) + band * mix(2.6, 0.4, min(2.0 * blur, 1.0));
    return globals.background.rgb * 1.2 + vec3f(0.92, 0.96, 1.0) * sky;
}

fn ambient(normal: vec3f) -> vec3f {
    return mix(0.16 + 0.5 * globals.background.rgb, vec3f(0.4, 0.43, 0.47), 0.5 + 0.5 * normal.y);
}

// Schlick's approximation.
fn fresnel(head_on: vec3f, cosine: f32) -> vec3f {
    return head_on + (1.0 - head_on) * pow(clamp(1.0 - cosine, 1e-4, 1.0), 5.0);
}

// A GGX highlight with Kelemen's visibility term, for light of unit irradiance.
fn highlight(normal: vec3f, to_eye: vec3f, to_light: vec3f, roughness: f32, head_on: vec3f) -> vec3f {
    let between: vec3f = normalize(to_eye + to_light + 1e-6);
    let spread: f32 = pow(max(roughness, 0.12), 4.0);
    let along: f32 = max(dot(normal, between), 0.0);
    let facing: f32 = max(dot(to_light, between), 0.1);
    let peak: f32 = along * along * (spread - 1.0) + 1.0;
    return fresnel(head_on, facing) * min(spread / (4.0 * peak * peak * facing * facing), 200.0);
}
