// Particles, whitewater and rain, each as a square that faces the eye.

struct Sprite {
    @builtin(position) @invariant clip: vec4f,
    @location(0) corner: vec2f,
    @location(1) centre: vec4f,
    @location(2) colour: vec4f,
}

// `least` is in pixels. What is drawn larger than it is fades by as much.
fn square(index: u32, centre: vec4f, streak: vec3f, colour: vec4f, least: f32) -> Sprite {
    let corner: vec2f = 2.0 * vec2f(f32(index & 1u), f32(index >> 1u)) - 1.0;
    let axes: mat2x3f = mat2x3f(normalize(view.right.xyz), normalize(view.up.xyz));
    let radius: f32 = max(centre.w, least * view.up.w * (view.to_clip * vec4f(centre.xyz, 1.0)).w);
    let trail: vec2f = streak * axes;
    let along: vec2f = select(vec2f(1.0, 0.0), normalize(trail), length(trail) > 1e-9);
    let long: f32 = radius + length(trail);
    let offset: vec2f = corner.x * long * along + corner.y * radius * vec2f(-along.y, along.x);
    let share: f32 = centre.w * (centre.w + length(trail)) / (radius * long);
    return Sprite(view.to_clip * vec4f(centre.xyz + axes * offset, 1.0), corner, centre, decoded(colour) * vec4f(1.0, 1.0, 1.0, share));
}

@vertex
fn ball(@builtin(vertex_index) index: u32, @location(0) centre: vec4f, @location(1) streak: vec3f, @location(2) colour: vec4f) -> Sprite {
    return square(index, centre, streak, colour, 0.0);
}

fn ball_normal(sprite: Sprite) -> vec3f {
    let axes: mat2x3f = mat2x3f(normalize(view.right.xyz), normalize(view.up.xyz));
    return axes * sprite.corner + cross(axes[0], axes[1]) * sqrt(max(1.0 - dot(sprite.corner, sprite.corner), 0.0));
}

fn round_off(sprite: Sprite) {
    if dot(sprite.corner, sprite.corner) > 1.0 {
        discard;
    }
}

@fragment
fn bead_depth(sprite: Sprite) {
    round_off(sprite);
}

@fragment
fn bead(sprite: Sprite) -> @location(0) vec4f {
    round_off(sprite);
    let normal: vec3f = ball_normal(sprite);
    var light: vec3f = ambient(normal);
    for (var i: i32 = 0; shines(i); i++) {
        let source: Beam = beam(i, sprite.centre.xyz);
        light += source.light * max(dot(normal, source.way), 0.0) * in_light(i, sprite.centre.xyz + 3.0 * sprite.centre.w * source.way);
    }
    return vec4f(light * sprite.colour.rgb, 1.0);
}

@vertex
fn speck(@builtin(vertex_index) index: u32, @location(0) centre: vec4f, @location(1) streak: vec3f, @location(2) colour: vec4f) -> Sprite {
    var sprite: Sprite = square(index, centre, streak, colour, 0.9);
    var light: vec3f = 1.2 * ambient(UP);
    for (var i: i32 = 0; shines(i); i++) {
        light += 0.9 * beam(i, centre.xyz).light * in_light(i, centre.xyz);
    }
    // From under open water, what is in the air is behind a surface that bends and mirrors.
    sprite.colour *= vec4f(light, f32(globals.sea.z == 0.0 || centre.y < globals.sea.x));
    return sprite;
}

// `object` is the water that bubbles are seen through. The result is premultiplied.
@fragment
fn mist(sprite: Sprite) -> @location(0) vec4f {
    let uv: vec2f = sprite.clip.xy / globals.screen.xy;
    let own: f32 = ahead(sprite.clip.z);
    let water: Medium = medium(object.colour.rgb);
    let under: f32 = max(own - 3.0 * sprite.centre.w - ahead(texel(nearest_depth, uv).r), 0.0);
    let clear: vec3f = exp(-water.extinction * under);
    let opacity: f32 = sprite.colour.a * saturate(1.5 * (1.0 - dot(sprite.corner, sprite.corner))) * f32(sprite.clip.z > texel(solid_depth, uv).r);
    return opacity * vec4f(sprite.colour.rgb * clear, max(clear.r, max(clear.g, clear.b)));
}

struct Splat {
    @location(0) form: vec4f,
    @location(1) tint: vec4f,
    @builtin(frag_depth) depth: f32,
}

fn ball_depth(sprite: Sprite, side: f32) -> f32 {
    return saturate(ahead(ahead(sprite.clip.z) - side * sprite.centre.w * sqrt(max(1.0 - dot(sprite.corner, sprite.corner), 0.0))));
}

@fragment
fn splat(sprite: Sprite) -> Splat {
    round_off(sprite);
    return Splat(vec4f(0.0), vec4f(mix(object.colour.rgb, sprite.colour.rgb, sprite.colour.a), 1.0), ball_depth(sprite, 1.0));
}

@fragment
fn splat_far(sprite: Sprite) -> @builtin(frag_depth) f32 {
    round_off(sprite);
    return ball_depth(sprite, -1.0);
}

// One direction of a bilateral filter on the balls' depths (Green 2010). `object.low.w` is their radius.
fn smoothed(uv: vec2f, direction: vec2f) -> f32 {
    let own: f32 = texel(layer_depth, uv).r;
    if own == 0.0 {
        return 0.0;
    }
    let stride: f32 = clamp(0.45 * object.low.w / (view.up.w * ahead(own)), 1.0, 24.0);
    var sum: vec2f = vec2f(own, 1.0);
    for (var i: f32 = 1.0; i < 7.0; i += 1.0) {
        let offset: vec2f = round(i * stride) * direction / globals.screen.xy;
        let pair: vec2f = vec2f(texel(layer_depth, uv + offset).r, texel(layer_depth, uv - offset).r);
        // Taking both or neither keeps a slope straight.
        let gap: f32 = max(abs(ahead(pair.x) - ahead(own)), abs(ahead(pair.y) - ahead(own))) / object.low.w;
        sum += exp(-0.05 * i * i) * saturate(2.0 - gap / (1.5 + 0.7 * i)) * vec2f(pair.x + pair.y, 2.0);
    }
    return sum.x / sum.y;
}

@fragment
fn smooth_across(screen: Screen) -> @location(0) f32 {
    return smoothed(screen.uv, vec2f(1.0, 0.0));
}

@fragment
fn smooth_down(screen: Screen) -> @location(0) f32 {
    return smoothed(screen.uv, vec2f(0.0, 1.0));
}

// Towards whichever neighbour is nearer, so that an outline has no slope.
fn tangent(uv: vec2f, step: vec2f) -> vec3f {
    let own: vec3f = position_at(uv, texel(layer_depth, uv).r);
    let after: vec3f = position_at(uv + step, texel(layer_depth, uv + step).r) - own;
    let before: vec3f = own - position_at(uv - step, texel(layer_depth, uv - step).r);
    return normalize(select(after, before, length(before) < length(after)));
}

@fragment
fn splat_normals(screen: Screen) -> @location(0) vec4f {
    if texel(layer_depth, screen.uv).r == 0.0 {
        return vec4f(0.0);
    }
    let normal: vec3f = cross(tangent(screen.uv, vec2f(0.0, 2.0 / globals.screen.y)), tangent(screen.uv, vec2f(2.0 / globals.screen.x, 0.0)));
    return vec4f(normalize(normal - 1e-4 * view.forward.xyz), 1.0);
}
