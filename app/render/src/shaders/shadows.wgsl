// How much of a light reaches a point: past solids, through smoke, and gathered by the water.

// The depths of the caustics, as shares of the deepest.
const SLICES: vec4f = vec4f(0.1, 0.28, 0.58, 1.0);

fn is_lamp(light: i32) -> bool {
    return globals.lights[light].place.w > 1.0;
}

// In a light's map: the place, the depth and the layer. A lamp has six layers, one for each face of a cube.
fn shadow_place(light: i32, position: vec3f) -> vec4f {
    let first: f32 = globals.lights[light].colour.w;
    if !is_lamp(light) {
        let clip: vec4f = globals.lights[light].to_shadow * vec4f(position, 1.0);
        return vec4f(to_uv(clip), select(max(clip.z, 1e-6), 2.0, any(abs(clip.xy) > vec2f(1.0))), first);
    }
    let away: vec3f = position - globals.lights[light].place.xyz;
    var turned: vec4f = vec4f(away, 4.0);
    if abs(away.x) > max(abs(away.y), abs(away.z)) {
        turned = vec4f(away.yzx, 0.0);
    } else if abs(away.y) > abs(away.z) {
        turned = vec4f(away.zxy, 2.0);
    }
    let out: f32 = max(abs(turned.z), 1e-9);
    return vec4f(to_uv(vec4f(turned.xy, 0.0, out)), 1e-3 * globals.screen.w / out, first + turned.w + f32(turned.z < 0.0));
}

fn shadow_tap(light: i32, position: vec3f) -> f32 {
    let place: vec4f = shadow_place(light, position);
    return textureSampleCompareLevel(shadow_maps, shadow_sampler, place.xy, i32(place.w), place.z);
}

// For a point in mid-air.
fn in_light(light: i32, position: vec3f) -> f32 {
    if globals.lights[light].colour.w < 0.0 {
        return 1.0;
    }
    return mix(1.0, shadow_tap(light, position), globals.shading.z);
}

// Fernando's percentage-closer soft shadows. The taps lie in the surface's own plane, so that it does not shade itself.
fn past_solids(light: i32, position: vec3f, normal: vec3f, way: vec3f, noise: f32) -> f32 {
    if globals.lights[light].colour.w < 0.0 {
        return 1.0;
    }
    let side: f32 = f32(textureDimensions(shadow_maps).x);
    let reach: f32 = distance(position, globals.lights[light].place.xyz);
    let grain: f32 = select(globals.screen.z, 2.0 * reach / side, is_lamp(light));
    let start: vec3f = position + grain * (1.7 * normal + way);
    let across: mat2x3f = at_right_angles(way);
    let slide: vec2f = normal * across / max(dot(normal, way), 0.2);
    let plane: mat2x3f = mat2x3f(across[0] - slide.x * way, across[1] - slide.y * way);
    let is_soft: bool = globals.shading.w > 0.0;
    var radius: f32 = 1.4 * grain;
    var spoke: vec2f = heading(select(0.1, noise, is_soft));
    if is_soft {
        let size: f32 = globals.lights[light].facing.w;
        let widest: f32 = max(radius, select(0.4 * size * side * grain, min(size, 0.5 * reach), is_lamp(light)));
        var found: vec2f = vec2f(0.0);
        for (var i: i32 = 0; i < 6; i++) {
            let place: vec4f = shadow_place(light, start + plane * spoke * (widest * f32(i) / 5.0));
            let depth: f32 = textureLoad(shadow_maps, vec2i(clamp(place.xy * side, vec2f(0.0), vec2f(side - 1.0))), i32(place.w), 0);
            // The sun's map is five times as deep as it is wide.
            let blur: f32 = select(5.0 * side * grain * (depth - place.z), depth / place.z - 1.0, is_lamp(light));
            found += f32(blur > 0.0) * vec2f(size * blur, 1.0);
            spoke = GOLDEN * spoke;
        }
        if found.y == 0.0 {
            return 1.0;
        }
        radius = clamp(found.x / found.y, radius, widest);
    }
    let taps: f32 = select(3.0, 8.0, is_soft);
    var share: f32 = 0.0;
    for (var i: f32 = 0.5; i < taps; i += 1.0) {
        share += shadow_tap(light, start + plane * spoke * (radius * sqrt(i / taps)));
        spoke = GOLDEN * spoke;
    }
    return mix(1.0, share / taps, globals.shading.z);
}

fn past_smoke(position: vec3f, way: vec3f) -> f32 {
    if globals.haze_low.w > 0.0 {
        let span: vec2f = crossing(position, way, globals.haze_low.xyz, globals.haze_high.xyz);
        let place: vec3f = (position + span.x * way - globals.haze_low.xyz) / (globals.haze_high.xyz - globals.haze_low.xyz);
        return select(1.0, mix(1.0, textureSampleLevel(haze_light, smooth_sampler, place, 0.0).r, globals.shading.z), span.x < span.y);
    }
    return 1.0;
}

fn cover_place(position: vec2f) -> vec2f {
    return (position - globals.cover.xz) / globals.cover.w;
}

// 1 in the cover's middle, and 0 from its edge on.
fn within_cover(place: vec2f) -> f32 {
    return saturate(12.0 * (0.5 - max(abs(place.x - 0.5), abs(place.y - 0.5))));
}

// How far a point is under water; not more than 0 if it is dry.
fn depth_in_water(position: vec3f) -> f32 {
    let open: f32 = globals.sea.y * (globals.sea.x - position.y);
    if globals.cover.w == 0.0 {
        return open;
    }
    let place: vec2f = cover_place(position.xz);
    let top: vec4f = textureSampleLevel(cover, smooth_sampler, place, 0.0);
    return mix(open, f32(top.w > 0.9) * (globals.cover.y + top.z / max(top.w, 0.9) - position.y), within_cover(place));
}

// How far the first light goes sideways for each metre that it goes down, under a surface.
fn slant(normal: vec3f) -> vec2f {
    let way: vec3f = refract(-globals.lights[0].place.xyz, normal, globals.caustics.z);
    return way.xz / max(-way.y, 0.1);
}

// What the water's ripples multiply the first light by.
fn gathered(position: vec3f, depth: f32, noise: f32) -> f32 {
    if globals.caustics.x == 0.0 || depth <= 0.0 {
        return 1.0;
    }
    let place: vec2f = cover_place(position.xz - depth * slant(UP)) + heading(noise) * 0.5 / f32(textureDimensions(caustics).x);
    let slices: vec4f = textureSampleLevel(caustics, smooth_sampler, place, 0.0);
    let passed: vec4f = saturate((depth / globals.caustics.y - vec4f(0.0, SLICES.xyz)) / (SLICES - vec4f(0.0, SLICES.xyz)));
    return max(1.0 + globals.caustics.x * within_cover(place) * dot(passed, slices - vec4f(1.0, slices.xyz)), 0.0);
}

// The share of light from all round that nearby solids on the screen leave.
fn unoccluded(position: vec3f, normal: vec3f, noise: f32) -> f32 {
    if globals.shading.x == 0.0 || view.right.w > 0.0 {
        return 1.0;
    }
    let clip: vec4f = view.to_clip * vec4f(position, 1.0);
    let radius: f32 = min(globals.shading.y, 0.25 * clip.w);
    let span: vec2f = 0.5 * radius / (clip.w * vec2f(length(view.right.xyz), length(view.up.xyz)));
    var spoke: vec2f = heading(noise);
    var hidden: f32 = 0.0;
    for (var i: f32 = 0.3 + 0.7 * fract(7.0 * noise); i < 8.0; i += 1.0) {
        let uv: vec2f = (floor((to_uv(clip) + spoke * span * (i / 8.0)) * globals.screen.xy) + 0.5) / globals.screen.xy;
        let other: vec3f = position_at(uv, texel(solid_depth, uv).r) - position;
        let gap: f32 = length(other) + 0.02 * radius;
        hidden += saturate(dot(other, normal) / gap - 0.12) * saturate(2.0 - gap / radius) * f32(all(uv == saturate(uv)));
        spoke = GOLDEN * spoke;
    }
    return max(1.0 - 0.24 * globals.shading.x * hidden, 0.1);
}
