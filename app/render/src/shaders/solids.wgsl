// Bodies, the set, and the ground and the sky behind them.

// The grout between tiles: its width as a share of a tile, and how much it darkens.
const GROUT_WIDTH: f32 = 0.04;
const GROUT_DARKNESS: f32 = 0.5;
// How much the albedo varies for each unit of noise, at full mottling.
const MOTTLING_CONTRAST: f32 = 2.2;

// In radians: the sun's disc fades out between these radii.
const SUN_DISC_INNER: f32 = 0.008;
const SUN_DISC_OUTER: f32 = 0.012;
// The studio's backdrop has this share of the background's brightness at the bottom, and gains this much
// upward.
const BACKDROP_BOTTOM: f32 = 0.85;
const BACKDROP_GAIN: f32 = 0.6;

// The studio's floor is this many times as bright as the background, plus a least radiance.
const FLOOR_GAIN: f32 = 1.7;
const FLOOR_LIFT: f32 = 0.02;
// The floor's lines: their width as a share of their spacing, and how much they brighten it.
const FLOOR_LINE_WIDTH: f32 = 0.008;
const FLOOR_LINE_GAIN: f32 = 0.5;
// The floor fades as exp(−FLOOR_FADE d²), and no shadow is caught beyond FLOOR_RADIUS. Both are in scene
// sizes.
const FLOOR_FADE: f32 = 0.55;
const FLOOR_RADIUS: f32 = 4.0;

// The share of a pixel that the lines of a grid cover. All lengths are in squares of the grid.
fn grid_lines(position: vec2f, pixel_size: vec2f, line_width: f32) -> f32 {
    // A line that is thinner than a pixel is drawn a pixel wide, and fainter by as much.
    let drawn_width: vec2f = max(vec2f(line_width), pixel_size);
    let inside: vec2f = 0.5 * drawn_width - abs(fract(position + 0.5) - 0.5);
    let coverage: vec2f = saturate(inside / max(pixel_size, vec2f(1e-6)) + 0.5) * line_width / drawn_width;
    return max(coverage.x, coverage.y);
}

// What the grout between the object's tiles multiplies its albedo by.
fn grout(position: vec3f) -> f32 {
    let tiles: vec2f = position.xz / max(object.tile_size, 1e-9);
    let lines: f32 = grid_lines(tiles, fwidth(tiles), GROUT_WIDTH);
    return 1.0 - GROUT_DARKNESS * select(0.0, lines, object.tile_size > 0.0);
}

// What blotches multiply the albedo by. Two skewed planes of noise fill the object's own space.
fn mottling(position: vec3f) -> f32 {
    if object.mottling == 0.0 {
        return 1.0;
    }
    let rotation: mat3x3f = mat3x3f(object.to_world[0].xyz, object.to_world[1].xyz, object.to_world[2].xyz);
    let local: vec3f = (position - object.to_world[3].xyz) * rotation / object.grain;
    let finest: f32 = min(object.grain.x, min(object.grain.y, object.grain.z));
    let footprint: f32 = view.pixel_angle * distance(position, view.eye) / finest;
    let first: f32 = fractal_noise(local.xz + 0.71 * local.y, footprint);
    let second: f32 = fractal_noise(local.xy - 0.63 * local.z + 17.0, footprint);
    return max(1.0 + MOTTLING_CONTRAST * object.mottling * (first + second), 0.0);
}

// The alpha is the distance from the eye in scene sizes, which the sea's reflection reads.
@fragment
fn solid(vertex: MeshVertex, @builtin(front_facing) is_front: bool) -> @location(0) vec4f {
    let is_mirrored: bool = view.is_mirrored != 0u;
    let normal: vec3f = normalize(vertex.normal) * select(-1.0, 1.0, is_front != is_mirrored);
    let lines: f32 = grout(vertex.position);
    if is_mirrored && vertex.position.y < globals.sea_level {
        discard;
    }
    let colour: vec3f = base_colour(vertex);
    let albedo: vec3f =
        min(colour * select(1.0, lines, normal.y > 0.5) * mottling(vertex.position), vec3f(1.0));
    let radiance: vec3f =
        shade(vertex.position, normal, albedo, dither(vertex.clip.xy)) + object.glow * colour;
    return vec4f(radiance, distance(vertex.position, view.eye) / globals.scene_size);
}

// The depth at which a view ray meets a level plane, or 0 if it does not.
fn plane_depth(ray: vec3f, height: f32) -> f32 {
    let rise: f32 = height - view.eye.y;
    return select(0.0, min(view.near * ray.y / rise, 1.0), ray.y * rise > 0.0);
}

@fragment
fn ground_depth(screen: ScreenVertex) -> @builtin(frag_depth) f32 {
    return plane_depth(view_ray(screen.uv), globals.ground_height);
}

// The backplate, the studio's backdrop or the sky. In this pass, the backplate is bound as `scene_colour`.
fn environment(uv: vec2f, ray: vec3f) -> vec3f {
    if globals.plate_kind != PLATE_NONE {
        let plate_uv: vec2f = 0.5 + (uv - 0.5) * globals.plate_scale;
        let plate: vec3f = textureSampleLevel(scene_colour, clamp_sampler, plate_uv, globals.plate_level).rgb;
        return select(plate, inverse_tone_map(plate), globals.plate_kind == PLATE_DISPLAY) / globals.exposure;
    }
    if globals.sky_is_visible == 0u {
        return globals.background * (BACKDROP_BOTTOM + BACKDROP_GAIN * smoothstep(-0.1, 0.5, ray.y));
    }
    let from_sun: f32 = distance(ray, globals.lights[0].position);
    let disc: f32 = 1.0 - smoothstep(SUN_DISC_INNER, SUN_DISC_OUTER, from_sun);
    return sky(ray, 0.0) + globals.sun_disc_brightness * disc * globals.lights[0].colour;
}

// All that is behind the solids. `object` is the ground, if there is one.
@fragment
fn backdrop(screen: ScreenVertex) -> @location(0) vec4f {
    let ray: vec3f = view_ray(screen.uv);
    let depth: f32 = plane_depth(ray, globals.ground_height);
    let point: vec3f = unproject(screen.uv, depth) * vec3f(1.0, 0.0, 1.0) + globals.ground_height * UP;
    // Derivatives must be taken before any pixel returns.
    let squares: vec2f = point.xz / max(globals.floor_spacing, 1e-9);
    let floor_lines: f32 = grid_lines(squares, fwidth(squares), FLOOR_LINE_WIDTH);
    let tile_lines: f32 = grout(point);
    if texel(solid_depth, screen.uv).r > 1.001 * depth {
        return vec4f(0.0);
    }
    let behind: vec3f = environment(screen.uv, normalize(ray));
    if globals.ground_kind == GROUND_NONE || depth == 0.0 {
        return vec4f(behind, 1.0);
    }
    let radius: f32 = distance(point, globals.floor_centre) / globals.scene_size;
    let noise: f32 = dither(screen.clip.xy);
    if globals.ground_kind == GROUND_SOLID {
        let albedo: vec3f = min(object.colour * tile_lines * mottling(point), vec3f(1.0));
        let radiance: vec3f = shade(point, -sign(ray.y) * UP, albedo, noise) + object.glow * object.colour;
        return vec4f(mix(behind, radiance, exp(-globals.ground_fade * radius * radius)), 1.0);
    }
    if radius > FLOOR_RADIUS || ray.y > 0.0 {
        return vec4f(behind, 1.0);
    }
    let studio: vec3f =
        (FLOOR_GAIN * globals.background + FLOOR_LIFT) * (1.0 + FLOOR_LINE_GAIN * floor_lines);
    let opacity: f32 = f32(globals.ground_kind == GROUND_STUDIO) * exp(-FLOOR_FADE * radius * radius);
    return vec4f(mix(behind, studio, opacity) * shadow_ratio(point, UP, noise), 1.0);
}
