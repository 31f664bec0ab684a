// Bodies, the set, and the ground and the sky behind them.

// How much of a pixel, `width` squares wide, the lines of a grid cover.
fn grid_lines(squares: vec2f, width: vec2f, thickness: f32) -> f32 {
    let drawn: vec2f = max(vec2f(thickness), width);
    let lines: vec2f = saturate((0.5 * drawn - abs(fract(squares + 0.5) - 0.5)) / max(width, vec2f(1e-6)) + 0.5) * thickness / drawn;
    return max(lines.x, lines.y);
}

fn grout(position: vec3f, tile: f32) -> f32 {
    let squares: vec2f = position.xz / max(tile, 1e-9);
    return 1.0 - 0.5 * select(0.0, grid_lines(squares, fwidth(squares), 0.04), tile > 0.0);
}

// A body's grain: blotches of a few sizes that move with it.
fn mottling(position: vec3f) -> f32 {
    if object.low.w == 0.0 {
        return 1.0;
    }
    let turn: mat3x3f = mat3x3f(object.to_world[0].xyz, object.to_world[1].xyz, object.to_world[2].xyz);
    let own: vec3f = (position - object.to_world[3].xyz) * turn / object.low.xyz;
    let blur: f32 = view.up.w * distance(position, view.eye.xyz) / min(object.low.x, min(object.low.y, object.low.z));
    return max(1.0 + 2.2 * object.low.w * (fractal(own.xz + 0.71 * own.y, blur) + fractal(own.xy - 0.63 * own.z + 17.0, blur)), 0.0);
}

// In a mirror image, `alpha` is the distance from the eye, in sizes of the scene.
@fragment
fn solid(surface: Surface, @builtin(front_facing) is_front: bool) -> @location(0) vec4f {
    let is_mirrored: bool = view.right.w > 0.0;
    let normal: vec3f = normalize(surface.normal) * select(-1.0, 1.0, is_front != is_mirrored);
    let lines: f32 = grout(surface.position, object.finish.z);
    if is_mirrored && surface.position.y < globals.sea.x {
        discard;
    }
    let colour: vec3f = mix(object.colour.rgb, surface.colour.rgb, object.colour.a * surface.colour.a);
    let paint: vec3f = min(colour * select(1.0, lines, normal.y > 0.5) * mottling(surface.position), vec3f(1.0));
    let light: vec3f = shaded(surface.position, normal, paint, object.finish.xy, dither(surface.clip.xy)) + object.finish.w * colour;
    return vec4f(light, distance(surface.position, view.eye.xyz) / globals.screen.w);
}

// The depth at which a ray meets a level plane, or 0.
fn plane_depth(ray: vec3f, height: f32) -> f32 {
    let drop: f32 = height - view.eye.y;
    return select(0.0, min(view.eye.w * ray.y / drop, 1.0), ray.y * drop > 0.0);
}

@fragment
fn ground_depth(screen: Screen) -> @builtin(frag_depth) f32 {
    return plane_depth(ray_through(screen.uv), globals.ground.x);
}

fn far_away(uv: vec2f, ray: vec3f) -> vec3f {
    if globals.plate.z > 0.0 {
        let own: vec3f = textureSampleLevel(light_so_far, smooth_sampler, 0.5 + (uv - 0.5) * globals.plate.xy, globals.plate.w).rgb;
        return select(own, from_display(own), globals.plate.z > 1.0) / globals.background.w;
    }
    if globals.sky.x == 0.0 {
        return globals.background.rgb * (0.85 + 0.6 * smoothstep(-0.1, 0.5, ray.y));
    }
    let disc: f32 = 1.0 - smoothstep(0.008, 0.012, distance(ray, globals.lights[0].place.xyz));
    return sky(ray, 0.0) + globals.sky.w * disc * globals.lights[0].colour.rgb;
}

// `object` is the ground.
@fragment
fn backdrop(screen: Screen) -> @location(0) vec4f {
    let ray: vec3f = ray_through(screen.uv);
    let depth: f32 = plane_depth(ray, globals.ground.x);
    let point: vec3f = position_at(screen.uv, depth).xyz * vec3f(1.0, 0.0, 1.0) + globals.ground.x * UP;
    let squares: vec2f = point.xz / max(globals.floor.w, 1e-9);
    let lines: vec2f = vec2f(grid_lines(squares, fwidth(squares), 0.008), grout(point, object.finish.z));
    if texel(solid_depth, screen.uv).r > 1.001 * depth {
        return vec4f(0.0);
    }
    let behind: vec3f = far_away(screen.uv, normalize(ray));
    if globals.ground.y == 0.0 || depth == 0.0 {
        return vec4f(behind, 1.0);
    }
    let away: f32 = distance(point, globals.floor.xyz) / globals.screen.w;
    if globals.ground.y == 1.0 {
        let paint: vec3f = min(object.colour.rgb * lines.y * mottling(point), vec3f(1.0));
        let light: vec3f = shaded(point, -sign(ray.y) * UP, paint, object.finish.xy, dither(screen.clip.xy)) + object.finish.w * object.colour.rgb;
        return vec4f(mix(behind, light, exp(-globals.ground.z * away * away)), 1.0);
    }
    if away > 4.0 || ray.y > 0.0 {
        return vec4f(behind, 1.0);
    }
    let light: mat2x3f = on_white(point, UP, dither(screen.clip.xy));
    let shade: vec3f = (light[0] + 1e-6) / (light[1] + 1e-6);
    // The studio's floor fades into its backdrop.
    let floor: vec3f = (1.7 * globals.background.rgb + 0.02) * (1.0 + 0.5 * lines.x);
    return vec4f(mix(behind, floor, f32(globals.ground.y == 3.0) * exp(-0.55 * away * away)) * shade, 1.0);
}
