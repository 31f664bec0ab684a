// Particles, whitewater and rain, each as a billboard: a square that faces the eye.

// In radii: how far towards a light a bead looks for its shadow, so that it does not shade itself.
const BEAD_SHADOW_BIAS: f32 = 3.0;

// In pixels: the least radius that mist is drawn with.
const MIN_MIST_RADIUS: f32 = 0.9;
// The shares of the sky's irradiance and of each light's that mist scatters to the eye.
const MIST_AMBIENT: f32 = 1.2;
const MIST_DIRECT: f32 = 0.9;
// In radii: how deep in water a particle of mist is before the water tints it.
const MIST_SURFACE_BIAS: f32 = 3.0;
// Its opacity is this many times 1 − r², up to 1.
const MIST_HARDNESS: f32 = 1.5;

// The bilateral filter's taps on each side, their spacing in particle radii, and the greatest spacing in
// pixels.
const FILTER_TAPS: f32 = 6.0;
const FILTER_SPACING: f32 = 0.45;
const MAX_FILTER_SPACING: f32 = 24.0;
// Tap i has the weight exp(−FILTER_FALLOFF i²).
const FILTER_FALLOFF: f32 = 0.05;
// In radii: tap i counts in full up to a difference in depth of FILTER_RANGE + FILTER_RANGE_GROWTH i.
const FILTER_RANGE: f32 = 1.5;
const FILTER_RANGE_GROWTH: f32 = 0.7;

struct SpriteInstance {
    @location(0) centre: vec3f,
    @location(1) radius: f32,
    // From the middle to one end of a streak.
    @location(2) streak: vec3f,
    @location(3) colour: vec4f,
}

struct SpriteVertex {
    @builtin(position) @invariant clip: vec4f,
    // From -1 to 1 across the billboard.
    @location(0) corner: vec2f,
    @location(1) centre: vec3f,
    @location(2) radius: f32,
    @location(3) colour: vec4f,
}

fn screen_axes() -> mat2x3f {
    return mat2x3f(normalize(view.right), normalize(view.up));
}

// A sprite is drawn with a radius of at least `min_pixels`, and is as much fainter as that makes it larger.
fn billboard(index: u32, sprite: SpriteInstance, min_pixels: f32) -> SpriteVertex {
    let corner: vec2f = 2.0 * vec2f(f32(index & 1u), f32(index >> 1u)) - 1.0;
    let axes: mat2x3f = screen_axes();
    let ahead: f32 = (view.to_clip * vec4f(sprite.centre, 1.0)).w;
    let radius: f32 = max(sprite.radius, min_pixels * view.pixel_angle * ahead);
    let streak: vec2f = sprite.streak * axes;
    let along: vec2f = select(vec2f(1.0, 0.0), normalize(streak), length(streak) > 1e-9);
    let half_length: f32 = radius + length(streak);
    let offset: vec2f = corner.x * half_length * along + corner.y * radius * vec2f(-along.y, along.x);
    let coverage: f32 = sprite.radius * (sprite.radius + length(streak)) / (radius * half_length);
    let clip: vec4f = view.to_clip * vec4f(sprite.centre + axes * offset, 1.0);
    let colour: vec4f = to_linear(sprite.colour) * vec4f(1.0, 1.0, 1.0, coverage);
    return SpriteVertex(clip, corner, sprite.centre, sprite.radius, colour);
}

@vertex
fn sphere_vertex(@builtin(vertex_index) index: u32, sprite: SpriteInstance) -> SpriteVertex {
    return billboard(index, sprite, 0.0);
}

// How far a sphere's surface stands out of its billboard, in radii.
fn sphere_height(sprite: SpriteVertex) -> f32 {
    return sqrt(max(1.0 - dot(sprite.corner, sprite.corner), 0.0));
}

fn discard_corners(sprite: SpriteVertex) {
    if dot(sprite.corner, sprite.corner) > 1.0 {
        discard;
    }
}

@fragment
fn bead_depth(sprite: SpriteVertex) {
    discard_corners(sprite);
}

@fragment
fn bead(sprite: SpriteVertex) -> @location(0) vec4f {
    discard_corners(sprite);
    let axes: mat2x3f = screen_axes();
    let normal: vec3f = axes * sprite.corner + cross(axes[0], axes[1]) * sphere_height(sprite);
    var irradiance: vec3f = ambient(normal);
    for (var i: i32 = 0; has_light(i); i++) {
        let light: LightSample = sample_light(i, sprite.centre);
        let outside: vec3f = sprite.centre + BEAD_SHADOW_BIAS * sprite.radius * light.direction;
        irradiance +=
            light.irradiance * max(dot(normal, light.direction), 0.0) * point_visibility(i, outside);
    }
    return vec4f(irradiance * sprite.colour.rgb, 1.0);
}

@vertex
fn mist_vertex(@builtin(vertex_index) index: u32, sprite: SpriteInstance) -> SpriteVertex {
    var vertex: SpriteVertex = billboard(index, sprite, MIN_MIST_RADIUS);
    var radiance: vec3f = MIST_AMBIENT * ambient(UP);
    for (var i: i32 = 0; has_light(i); i++) {
        radiance +=
            MIST_DIRECT * sample_light(i, sprite.centre).irradiance * point_visibility(i, sprite.centre);
    }
    // From under open water, what is in the air is behind a surface that bends and mirrors.
    let is_visible: bool = globals.eye_is_under_sea == 0u || sprite.centre.y < globals.sea_level;
    vertex.colour *= vec4f(radiance, f32(is_visible));
    return vertex;
}

// `object` is the water that bubbles are seen through. The result is premultiplied.
@fragment
fn mist(sprite: SpriteVertex) -> @location(0) vec4f {
    let uv: vec2f = sprite.clip.xy / globals.screen_size;
    let front: f32 = linear_depth(sprite.clip.z) - MIST_SURFACE_BIAS * sprite.radius;
    let path_in_water: f32 = max(front - linear_depth(texel(nearest_depth, uv).r), 0.0);
    let transmittance: vec3f = exp(-medium(object.colour).extinction * path_in_water);
    let falloff: f32 = saturate(MIST_HARDNESS * (1.0 - dot(sprite.corner, sprite.corner)));
    let opacity: f32 = sprite.colour.a * falloff * f32(sprite.clip.z > texel(solid_depth, uv).r);
    let clearest: f32 = max(transmittance.r, max(transmittance.g, transmittance.b));
    return opacity * vec4f(sprite.colour.rgb * transmittance, clearest);
}

// The rest is screen-space fluid rendering (Green 2010): spheres are splatted, their depths are smoothed, and
// the normals follow from the smoothed depths.

struct Splat {
    @location(0) normal: vec4f,
    @location(1) tint: vec4f,
    @builtin(frag_depth) depth: f32,
}

// `side` is 1 for the near side and -1 for the far side.
fn sphere_depth(sprite: SpriteVertex, side: f32) -> f32 {
    return saturate(linear_depth(linear_depth(sprite.clip.z) - side * sprite.radius * sphere_height(sprite)));
}

@fragment
fn splat(sprite: SpriteVertex) -> Splat {
    discard_corners(sprite);
    let tint: vec3f = mix(object.colour, sprite.colour.rgb, sprite.colour.a);
    return Splat(vec4f(0.0), vec4f(tint, 1.0), sphere_depth(sprite, 1.0));
}

@fragment
fn splat_far(sprite: SpriteVertex) -> @builtin(frag_depth) f32 {
    discard_corners(sprite);
    return sphere_depth(sprite, -1.0);
}

// One direction of a bilateral filter: d' = Σ wᵢ dᵢ / Σ wᵢ. The weight wᵢ is a Gaussian of the distance on
// the screen, times a ramp that falls with the difference in depth.
fn bilateral_depth(uv: vec2f, direction: vec2f) -> f32 {
    let depth: f32 = texel(layer_depth, uv).r;
    if depth == 0.0 {
        return 0.0;
    }
    let ahead: f32 = linear_depth(depth);
    let spacing: f32 =
        clamp(FILTER_SPACING * object.particle_radius / (view.pixel_angle * ahead), 1.0, MAX_FILTER_SPACING);
    // The weighted sum of the depths, and the sum of the weights.
    var sum: vec2f = vec2f(depth, 1.0);
    for (var i: f32 = 1.0; i < FILTER_TAPS + 1.0; i += 1.0) {
        let offset: vec2f = round(i * spacing) * direction / globals.screen_size;
        let after: f32 = texel(layer_depth, uv + offset).r;
        let before: f32 = texel(layer_depth, uv - offset).r;
        // Taking both or neither keeps a slope straight.
        let gap: f32 = max(abs(linear_depth(after) - ahead), abs(linear_depth(before) - ahead));
        let ramp: f32 =
            saturate(2.0 - gap / object.particle_radius / (FILTER_RANGE + FILTER_RANGE_GROWTH * i));
        sum += exp(-FILTER_FALLOFF * i * i) * ramp * vec2f(after + before, 2.0);
    }
    return sum.x / sum.y;
}

@fragment
fn smooth_across(screen: ScreenVertex) -> @location(0) f32 {
    return bilateral_depth(screen.uv, vec2f(1.0, 0.0));
}

@fragment
fn smooth_down(screen: ScreenVertex) -> @location(0) f32 {
    return bilateral_depth(screen.uv, vec2f(0.0, 1.0));
}

// A one-sided difference towards the nearer neighbour, so that an outline has no slope.
fn layer_tangent(uv: vec2f, offset: vec2f) -> vec3f {
    let centre: vec3f = unproject(uv, texel(layer_depth, uv).r);
    let after: vec3f = unproject(uv + offset, texel(layer_depth, uv + offset).r) - centre;
    let before: vec3f = centre - unproject(uv - offset, texel(layer_depth, uv - offset).r);
    return normalize(select(after, before, length(before) < length(after)));
}

@fragment
fn splat_normals(screen: ScreenVertex) -> @location(0) vec4f {
    if texel(layer_depth, screen.uv).r == 0.0 {
        return vec4f(0.0);
    }
    let down: vec3f = layer_tangent(screen.uv, vec2f(0.0, 2.0 / globals.screen_size.y));
    let across: vec3f = layer_tangent(screen.uv, vec2f(2.0 / globals.screen_size.x, 0.0));
    return vec4f(normalize(cross(down, across) - 1e-4 * view.forward), 1.0);
}
