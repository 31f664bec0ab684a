// Water: what is behind it, bent and tinted by its thickness, under a Fresnel reflection.

@fragment
fn water_back(surface: Surface) -> @location(0) vec4f {
    return vec4f(eye_distance(surface.position));
}

// The outward normal of the tank wall that a point lies on, or zero.
fn wall_normal(position: vec3f) -> vec3f {
    let margin: vec3f = vec3f(2e-5 * globals.eye.w) + 1e-6 * abs(position);
    return step(object.high.xyz - margin, position) - step(position, object.low.xyz + margin);
}

@fragment
fn water(surface: Surface) -> @location(0) vec4f {
    let wall: vec3f = wall_normal(surface.position);
    let on_wall: bool = any(wall != vec3f(0.0));
    let normal: vec3f = normalize(select(surface.normal, wall, on_wall));
    let ray: vec3f = normalize(surface.position - globals.eye.xyz);
    let near: f32 = eye_distance(surface.position);
    let uv: vec2f = surface.clip.xy / globals.screen.xy;
    let straight: vec4f = textureLoad(light_so_far, vec2i(surface.clip.xy), 0);
    let far: f32 = textureLoad(water_far_side, vec2i(surface.clip.xy), 0).r;
    var thickness: f32 = max(min(far, straight.a) - near, 0.0) * globals.eye.w;

    // Only ripples bend the view. The full bend of a level surface would need what the screen cannot see.
    let ratio: f32 = 1.0 / object.finish.y;
    let level: vec3f = select(vec3f(0.0, 1.0, 0.0), normal, on_wall);
    let bend: vec3f = refract(ray, normal, ratio) - refract(ray, faceForward(level, ray, level), ratio);
    let bent_uv: vec2f = to_uv(globals.to_clip * vec4f(surface.position + thickness * (ray + 0.7 * bend), 1.0));
    var behind: vec4f = textureSampleLevel(light_so_far, smooth_sampler, select(bent_uv, uv, on_wall), 0.0);
    if behind.a < near {
        behind = straight;
    }
    thickness = max(min(far, behind.a) - near, 0.0) * globals.eye.w;

    let sun: f32 = sunlight(surface.position, normal);
    let tint: vec3f = max(mix(object.colour.rgb, surface.colour.rgb, surface.colour.a), vec3f(1e-4));
    // Even a drop shows a little of the water's colour, or spray would vanish.
    let depth: f32 = thickness / object.colour.a + 0.12;
    let clear: vec3f = pow(tint, vec3f(depth)) * exp(-2.0 * object.finish.x * depth);
    let shine: vec3f = 0.35 + globals.light_colours[0].rgb * (0.5 * sun * max(dot(normal, globals.light_directions[0].xyz), 0.0));
    let through: vec3f = behind.rgb * clear + tint * shine * (1.0 - exp(-2.0 * object.finish.x * depth));

    let head_on: vec3f = vec3f(pow((1.0 - ratio) / (1.0 + ratio) + 1e-6, 2.0));
    let mirror: vec3f = min(fresnel(2.0 * head_on, abs(dot(normal, ray))), vec3f(0.6));
    var light: vec3f = mix(through, surroundings(reflect(ray, normal), 0.0), mirror);
    // On a wall, the mesh's normals tip upward only along the waterline.
    light += select(0.0, 0.3 * smoothstep(0.2, 0.9, surface.normal.y), on_wall && wall.y == 0.0) * (0.5 + tint);
    for (var i: i32 = 0; i < 4 && globals.light_directions[i].w > 0.0 && !on_wall; i++) {
        let to_light: vec3f = globals.light_directions[i].xyz;
        let arriving: f32 = max(dot(normal, to_light), 0.0) * select(1.0, sun, i == 0);
        light += globals.light_colours[i].rgb * arriving * highlight(normal, -ray, to_light, 0.16, head_on);
    }
    return vec4f(light, near);
}
