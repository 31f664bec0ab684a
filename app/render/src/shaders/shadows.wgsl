// How much of a light reaches a point: past solids, through smoke, and focused by the water.

// In texels of the shadow map: how far along the normal a surface is moved so that it does not shade itself.
const NORMAL_BIAS: f32 = 1.7;
// In texels: the least radius of the filter.
const MIN_FILTER_RADIUS: f32 = 1.4;
// The least cosine between a surface's normal and the light that the taps' plane is tilted for.
const MIN_PLANE_COSINE: f32 = 0.2;
// The farthest blocker that is searched for: as a share of a sun's map, and of the distance to a lamp.
const SUN_SEARCH: f32 = 0.4;
const LAMP_SEARCH: f32 = 0.5;
const BLOCKER_TAPS: i32 = 6;
const HARD_TAPS: f32 = 3.0;
const SOFT_TAPS: f32 = 8.0;
// In turns: where the spiral of a hard shadow's taps starts.
const HARD_TAP_ANGLE: f32 = 0.1;

// The depths of the caustics' slices, as shares of the deepest.
const SLICE_DEPTHS: vec4f = vec4f(0.1, 0.28, 0.58, 1.0);
// The water map fades out over the inverse of this share of its side.
const WATER_MAP_FADE: f32 = 12.0;
// A filtered texel of the water map counts as water if more than this share of it is.
const MIN_COVERAGE: f32 = 0.9;
// The least downward part of a refracted ray, which bounds how far it goes sideways.
const MIN_DESCENT: f32 = 0.1;

const OCCLUSION_TAPS: f32 = 8.0;
// The greatest radius of the occlusion, as a share of the distance from the camera.
const MAX_OCCLUSION_RADIUS: f32 = 0.25;
// The sine of the angle over the surface below which nothing occludes.
const OCCLUSION_BIAS: f32 = 0.12;
// The share of the ambient light that one fully occluded tap takes away, and the share that always remains.
const OCCLUSION_PER_TAP: f32 = 0.24;
const MIN_AMBIENT: f32 = 0.1;

fn is_lamp(light: i32) -> bool {
    return globals.lights[light].kind == LIGHT_LAMP;
}

fn casts_shadows(light: i32) -> bool {
    return globals.lights[light].first_shadow_map >= 0.0;
}

// A point's uv, depth and layer in a light's shadow maps. A lamp has six layers, one for each face of a cube.
fn shadow_coordinates(light: i32, position: vec3f) -> vec4f {
    let first: f32 = globals.lights[light].first_shadow_map;
    if !is_lamp(light) {
        let clip: vec4f = globals.lights[light].to_shadow * vec4f(position, 1.0);
        // What is outside the map is nearer to the sun than anything in it.
        let depth: f32 = select(max(clip.z, 1e-6), 2.0, any(abs(clip.xy) > vec2f(1.0)));
        return vec4f(clip_to_uv(clip), depth, first);
    }
    let offset: vec3f = position - globals.lights[light].position;
    // The offset with its major axis last, and the first layer of that axis.
    var face: vec4f = vec4f(offset, 4.0);
    if abs(offset.x) > max(abs(offset.y), abs(offset.z)) {
        face = vec4f(offset.yzx, 0.0);
    } else if abs(offset.y) > abs(offset.z) {
        face = vec4f(offset.zxy, 2.0);
    }
    let major: f32 = max(abs(face.z), 1e-9);
    let depth: f32 = LAMP_NEAR * globals.scene_size / major;
    return vec4f(clip_to_uv(vec4f(face.xy, 0.0, major)), depth, first + face.w + f32(face.z < 0.0));
}

fn shadow_tap(light: i32, position: vec3f) -> f32 {
    let tap: vec4f = shadow_coordinates(light, position);
    return textureSampleCompareLevel(shadow_maps, shadow_sampler, tap.xy, i32(tap.w), tap.z);
}

// The share of a light that reaches a point in mid-air.
fn point_visibility(light: i32, position: vec3f) -> f32 {
    if !casts_shadows(light) {
        return 1.0;
    }
    return mix(1.0, shadow_tap(light, position), globals.shadow_strength);
}

// The share of a light that reaches a surface, by percentage-closer soft shadows (Fernando 2005).
//
//   penumbra = size (d_receiver − d_blocker) / d_blocker   for a lamp of radius `size`
//   penumbra = size (d_receiver − d_blocker)               for a sun, where `size` is a tangent
//
// d is the distance from the light. A search finds the mean penumbra, and a spiral of taps then filters the
// map over that radius. The taps lie in the surface's plane, so that the surface does not shade itself.
fn surface_visibility(light: i32, position: vec3f, normal: vec3f, to_light: vec3f, noise: f32) -> f32 {
    if !casts_shadows(light) {
        return 1.0;
    }
    let side: f32 = f32(textureDimensions(shadow_maps).x);
    let lamp_distance: f32 = distance(position, globals.lights[light].position);
    let texel_size: f32 = select(globals.shadow_texel, 2.0 * lamp_distance / side, is_lamp(light));
    let start: vec3f = position + texel_size * (NORMAL_BIAS * normal + to_light);
    let across: mat2x3f = tangent_basis(to_light);
    let tilt: vec2f = normal * across / max(dot(normal, to_light), MIN_PLANE_COSINE);
    let plane: mat2x3f = mat2x3f(across[0] - tilt.x * to_light, across[1] - tilt.y * to_light);
    let is_soft: bool = globals.is_full_quality != 0u;
    var radius: f32 = MIN_FILTER_RADIUS * texel_size;
    var spoke: vec2f = unit_circle(select(HARD_TAP_ANGLE, noise, is_soft));
    if is_soft {
        let size: f32 = globals.lights[light].size;
        let sun_search: f32 = SUN_SEARCH * size * side * texel_size;
        let lamp_search: f32 = min(size, LAMP_SEARCH * lamp_distance);
        let search: f32 = max(radius, select(sun_search, lamp_search, is_lamp(light)));
        // The sum of the blockers' penumbras, and their count.
        var blockers: vec2f = vec2f(0.0);
        for (var i: i32 = 0; i < BLOCKER_TAPS; i++) {
            let offset: vec3f = plane * spoke * (search * f32(i) / f32(BLOCKER_TAPS - 1));
            let tap: vec4f = shadow_coordinates(light, start + offset);
            let cell: vec2i = vec2i(clamp(tap.xy * side, vec2f(0.0), vec2f(side - 1.0)));
            let depth: f32 = textureLoad(shadow_maps, cell, i32(tap.w), 0);
            let sun_gap: f32 = SUN_MAP_DEPTH * side * texel_size * (depth - tap.z);
            let gap: f32 = select(sun_gap, depth / tap.z - 1.0, is_lamp(light));
            blockers += f32(gap > 0.0) * vec2f(size * gap, 1.0);
            spoke = GOLDEN_ROTATION * spoke;
        }
        if blockers.y == 0.0 {
            return 1.0;
        }
        radius = clamp(blockers.x / blockers.y, radius, search);
    }
    let taps: f32 = select(HARD_TAPS, SOFT_TAPS, is_soft);
    var lit: f32 = 0.0;
    for (var i: f32 = 0.5; i < taps; i += 1.0) {
        lit += shadow_tap(light, start + plane * spoke * (radius * sqrt(i / taps)));
        spoke = GOLDEN_ROTATION * spoke;
    }
    return mix(1.0, lit / taps, globals.shadow_strength);
}

// The share of the first light that gets through the smoke. It is read where the ray to the light meets the
// box.
fn smoke_transmittance(position: vec3f, to_light: vec3f) -> f32 {
    if globals.has_smoke != 0u {
        let span: vec2f = intersect_box(position, to_light, globals.smoke_min, globals.smoke_max);
        let entry_point: vec3f = position + span.x * to_light;
        let uvw: vec3f = (entry_point - globals.smoke_min) / (globals.smoke_max - globals.smoke_min);
        let transmittance: f32 = textureSampleLevel(smoke_shadow, clamp_sampler, uvw, 0.0).r;
        return select(1.0, mix(1.0, transmittance, globals.shadow_strength), span.x < span.y);
    }
    return 1.0;
}

fn water_map_uv(position: vec2f) -> vec2f {
    return (position - globals.water_map_origin.xz) / globals.water_map_size;
}

// It is 1 in the water map's middle, and 0 from its edge on.
fn water_map_weight(uv: vec2f) -> f32 {
    return saturate(WATER_MAP_FADE * (0.5 - max(abs(uv.x - 0.5), abs(uv.y - 0.5))));
}

// How far a point is under the calm sea, or 0 if there is no sea.
fn depth_in_sea(position: vec3f) -> f32 {
    return f32(globals.has_sea) * (globals.sea_level - position.y);
}

// How far a point is under water. It is not more than 0 if the point is dry.
fn depth_in_water(position: vec3f) -> f32 {
    let calm: f32 = depth_in_sea(position);
    if globals.water_map_size == 0.0 {
        return calm;
    }
    let uv: vec2f = water_map_uv(position.xz);
    let top: vec4f = textureSampleLevel(water_map, clamp_sampler, uv, 0.0);
    let depth: f32 = globals.water_map_origin.y + top.z / max(top.w, MIN_COVERAGE) - position.y;
    return mix(calm, f32(top.w > MIN_COVERAGE) * depth, water_map_weight(uv));
}

// How far the first light goes sideways for each metre that it goes down, under a surface with this normal.
fn refracted_slope(normal: vec3f) -> vec2f {
    let ray: vec3f = refract(-globals.lights[0].position, normal, globals.caustic_eta);
    return ray.xz / max(-ray.y, MIN_DESCENT);
}

// What the water's ripples multiply the first light by. It is 1 at the surface, and linear between the
// slices.
fn caustic_gain(position: vec3f, depth: f32, noise: f32) -> f32 {
    if globals.caustic_strength == 0.0 || depth <= 0.0 {
        return 1.0;
    }
    let jitter: vec2f = unit_circle(noise) * 0.5 / f32(textureDimensions(caustics).x);
    let uv: vec2f = water_map_uv(position.xz - depth * refracted_slope(UP)) + jitter;
    let slices: vec4f = textureSampleLevel(caustics, clamp_sampler, uv, 0.0);
    let tops: vec4f = vec4f(0.0, SLICE_DEPTHS.xyz);
    let passed: vec4f = saturate((depth / globals.caustic_depth - tops) / (SLICE_DEPTHS - tops));
    let change: f32 = dot(passed, slices - vec4f(1.0, slices.xyz));
    return max(1.0 + globals.caustic_strength * water_map_weight(uv) * change, 0.0);
}

// Screen-space ambient occlusion: the share of the ambient light that the nearby solids on the screen leave.
//
//   A = 1 − k Σ max(v · n / |v| − bias, 0) falloff(|v|)
//
// v goes from the surface to the solid that each tap of a spiral sees, and n is the normal.
fn ambient_visibility(position: vec3f, normal: vec3f, noise: f32) -> f32 {
    if globals.occlusion_strength == 0.0 || view.is_mirrored != 0u {
        return 1.0;
    }
    let clip: vec4f = view.to_clip * vec4f(position, 1.0);
    let radius: f32 = min(globals.occlusion_radius, MAX_OCCLUSION_RADIUS * clip.w);
    let uv_radius: vec2f = 0.5 * radius / (clip.w * vec2f(length(view.right), length(view.up)));
    var spoke: vec2f = unit_circle(noise);
    var occlusion: f32 = 0.0;
    for (var i: f32 = 0.3 + 0.7 * fract(7.0 * noise); i < OCCLUSION_TAPS; i += 1.0) {
        let tap: vec2f = clip_to_uv(clip) + spoke * uv_radius * (i / OCCLUSION_TAPS);
        let uv: vec2f = (floor(tap * globals.screen_size) + 0.5) / globals.screen_size;
        let to_solid: vec3f = unproject(uv, texel(solid_depth, uv).r) - position;
        let gap: f32 = length(to_solid) + 0.02 * radius;
        let elevation: f32 = saturate(dot(to_solid, normal) / gap - OCCLUSION_BIAS);
        occlusion += elevation * saturate(2.0 - gap / radius) * f32(all(uv == saturate(uv)));
        spoke = GOLDEN_ROTATION * spoke;
    }
    return max(1.0 - OCCLUSION_PER_TAP * globals.occlusion_strength * occlusion, MIN_AMBIENT);
}
