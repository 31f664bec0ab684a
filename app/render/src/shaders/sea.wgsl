// Open water. Places along X and Z are those of the water at rest.

struct Waves {
    grid: vec4f,
    patch_place: vec4f,
    counts: vec4f,
    tile_sizes: array<vec4f, 8>,
    terms: array<vec4f, 128>,
}

// For each tile: the displacement, and how much it was squeezed a moment ago. Then the slopes, their square, and the squeeze.
@group(3) @binding(0) var tile_motion: texture_2d_array<f32>;
@group(3) @binding(1) var tile_slopes: texture_2d_array<f32>;
// The slopes, their square, and the height.
@group(3) @binding(2) var ripples: texture_2d<f32>;
@group(3) @binding(3) var<uniform> waves: Waves;

struct Swell {
    motion: vec3f,
    slope: vec2f,
    // Of the slopes that are too fine to be drawn.
    variance: f32,
    // Now, and a moment ago.
    squeeze: vec2f,
}

// `blur` is the length, in metres, below which waves only roughen the surface.
fn swell(rest: vec2f, blur: f32) -> Swell {
    var sum: Swell;
    for (var i: i32 = 0; i < i32(waves.counts.x); i++) {
        let side: f32 = f32(textureDimensions(tile_motion).x);
        let uv: vec2f = rest / waves.tile_sizes[i].x + 0.5 / side;
        let level: f32 = log2(max(blur * side / waves.tile_sizes[i].x, 1.0));
        let motion: vec4f = textureSampleLevel(tile_motion, tiling_sampler, uv, i, level);
        let slopes: vec4f = textureSampleLevel(tile_slopes, tiling_sampler, uv, i, level);
        sum.motion += motion.xyz;
        sum.slope += slopes.xy;
        sum.variance += max(slopes.z - dot(slopes.xy, slopes.xy), 0.0);
        sum.squeeze += vec2f(slopes.w, motion.w);
    }
    for (var i: i32 = 0; i < i32(waves.counts.y); i++) {
        let vector: vec2f = waves.terms[2 * i].xy;
        let offset: vec2f = waves.terms[2 * i].zw;
        let sizes: vec4f = waves.terms[2 * i + 1];
        let wavenumber: f32 = length(vector);
        let kept: f32 = saturate(2.0 - blur * wavenumber * select(1.0, 3.0, sizes.z > 0.0));
        sum.variance += 0.4 * (1.0 - kept * kept) * sizes.x * sizes.x * wavenumber * wavenumber;
        if kept > 0.0 && sizes.z > 0.0 {
            let turn: mat2x2f = mat2x2f(vector.x, vector.y, -vector.y, vector.x);
            let own: vec3f = kept * sizes.x * gradient_noise(turn * rest + offset);
            sum.motion.y += own.x;
            sum.slope += own.yz * turn;
        } else if kept > 0.0 {
            let angle: vec2f = kept * heading((dot(vector, rest) + offset.x) / TAU);
            let aside: vec2f = -sizes.y * angle.y * vector / wavenumber;
            sum.motion += vec3f(aside.x, sizes.x * angle.x, aside.y);
            sum.slope -= sizes.x * angle.y * vector;
            sum.squeeze += sizes.y * wavenumber * vec2f(angle.x, 0.85 * angle.x + 0.53 * angle.y);
        }
    }
    sum.slope /= max(1.0 - 0.7 * sum.squeeze.x, 0.3);
    let uv: vec2f = (rest + sum.motion.xz - waves.patch_place.xy) / waves.patch_place.zw;
    if all(uv > vec2f(0.0)) && all(uv < vec2f(1.0)) {
        let level: f32 = log2(max(blur * f32(textureDimensions(ripples).x) / waves.patch_place.z, 1.0));
        let own: vec4f = textureSampleLevel(ripples, smooth_sampler, uv, level);
        sum.motion.y += own.w;
        sum.slope += own.xy;
        sum.variance += max(own.z - dot(own.xy, own.xy), 0.0);
    }
    return sum;
}

struct SeaVertex {
    @builtin(position) clip: vec4f,
    @location(0) aside: vec2f,
}

// Rings round the eye that widen with distance, and spokes that crowd where it looks. The last ring is the horizon.
@vertex
fn sea_grid(@builtin(vertex_index) index: u32) -> SeaVertex {
    let columns: u32 = u32(waves.grid.x) + 1u;
    let around: f32 = 2.0 * f32(index % columns) / waves.grid.x - 1.0;
    let ring: f32 = f32(index / columns);
    let angle: f32 = 0.5 * mix(around * around * around * around * around, around, waves.grid.w);
    let growth: f32 = 6.5 / waves.grid.y;
    let radius: f32 = waves.grid.z * select(exp(growth * ring) - 1.0, 1e5, ring == waves.grid.y);
    let facing: vec2f = normalize(view.forward.xz + vec2f(1e-6, 0.0));
    let turn: vec2f = heading(select(angle, 0.5, abs(around) == 1.0));
    let rest: vec2f = view.eye.xz + radius * (turn.x * facing + turn.y * vec2f(-facing.y, facing.x));
    let motion: vec3f = swell(rest, growth * (radius + waves.grid.z)).motion;
    return SeaVertex(view.to_clip * vec4f(vec3f(rest.x, globals.sea.x, rest.y) + motion, 1.0), motion.xz);
}

@fragment
fn sea_layer(vertex: SeaVertex) -> Layer {
    return Layer(vec4f(vertex.aside, 0.0, 1.0), vec4f(0.0));
}

// No water is drawn behind the lid of a hull.
@fragment
fn lid_layer() -> Layer {
    return Layer(vec4f(0.0), vec4f(0.0));
}

// Where a point is in the mirror image.
fn mirrored(point: vec3f) -> vec4f {
    return texel(layer_other, uv_of(vec3f(point.x, 2.0 * globals.sea.x - point.y, point.z)));
}

fn sea_reflection(position: vec3f, ray: vec3f, roughness: f32) -> vec3f {
    let far: vec3f = sky(ray, roughness);
    if globals.optics.x == 0.0 {
        return far;
    }
    // A flat surface would show the same at any reach. What it shows says how far a bent ray has to go.
    let start: vec3f = vec3f(position.x, globals.sea.x, position.z);
    let here: f32 = distance(start, view.eye.xyz);
    let flat: f32 = mirrored(start).a;
    let guess: f32 = select(mirrored(start + 0.2 * here * ray).a, flat, flat > 0.0);
    let seen: vec4f = mirrored(start + select(0.2 * here, max(guess * globals.screen.w - here, 0.0), guess > 0.0) * ray);
    return mix(far, seen.rgb, globals.optics.x * f32(seen.a > 0.0));
}

// The share of a pixel that is foam: on crests that fold or have just folded, and where waves meet solids.
fn foam(own: Swell, rest: vec2f, depth: f32, blur: f32) -> f32 {
    let height: f32 = waves.counts.z;
    let folded: f32 = max(own.squeeze.x, own.squeeze.y) + 0.4 * sqrt(own.variance);
    let amount: f32 = saturate(max(3.0 * (globals.sea.w * folded - 0.42), min(globals.sea.w, 1.0) * (0.6 - depth / (0.2 * height + 1e-9))));
    if amount == 0.0 {
        return 0.0;
    }
    let grain: f32 = 0.25 * height + 1e-3;
    let lace: f32 = 1.6 * abs(fractal(rest / grain, blur / grain)) + 2.0 * abs(fractal(rest * 4.3 / grain, blur * 4.3 / grain));
    let sharp: f32 = mix(smoothstep(0.0, 0.7, amount - lace) * (0.3 + 0.7 * amount), amount * amount, 0.25);
    return mix(sharp, amount * amount, saturate(4.0 * blur / (height + 1e-3)));
}

@fragment
fn lay_sea(screen: Screen) -> Layered {
    let uv: vec2f = screen.uv;
    let straight: vec4f = texel(light_so_far, uv);
    let nearest: f32 = texel(nearest_depth, uv).r;
    let depth: f32 = texel(layer_depth, uv).r;
    let form: vec4f = texel(layer_form, uv);
    let is_seen: bool = form.w > 0.0 && depth > nearest;
    let is_under: bool = globals.sea.z > 0.0;
    if !is_seen && !is_under {
        return Layered(straight, nearest);
    }
    let noise: f32 = dither(screen.clip.xy);
    let water: Medium = medium(object.colour.rgb);
    let front: f32 = select(nearest, depth, is_seen);
    let position: vec3f = position_at(uv, front);
    let ray: vec3f = normalize(ray_through(uv));
    let reach: f32 = min(distance(position, view.eye.xyz), 1e6);
    let blur: f32 = view.up.w * reach / sqrt(max(abs(ray.y), 0.004));
    let own: Swell = swell(position.xz - form.xy, blur);
    // Of slopes that are too fine to draw, those that face the eye are the ones seen.
    let lean: vec2f = ray.xz * sqrt(own.variance) * 0.8 * saturate(1.0 - 3.0 * abs(ray.y));
    var normal: vec3f = normalize(vec3f(-own.slope.x - lean.x, 1.0, -own.slope.y - lean.y));

    var behind: vec3f = straight.rgb;
    var start: vec3f = view.eye.xyz;
    var way: vec3f = ray;
    var thickness: f32 = reach;
    var under: f32 = 0.0;
    if !is_under {
        normal = normalize(normal + ray * min(-dot(normal, ray) - 0.01, 0.0));
        // The bed is shown where the straight ray meets it. The way there is as long as the refracted ray's.
        let ratio: f32 = 1.0 / object.finish.y;
        start = position;
        way = refract(ray, normal, ratio);
        let end: vec3f = position_at(uv, nearest);
        let span: f32 = min(distance(end, position), 3.0 * object.colour.a);
        let there: vec2f = bent(uv, position + span * (ray + 0.6 * globals.optics.y * (way - refract(ray, UP, ratio))), depth);
        behind = textureSampleLevel(light_so_far, smooth_sampler, there, 0.0).rgb;
        let path: f32 = min(length(ray_through(uv)) * (ahead(texel(nearest_depth, there).r) - ahead(depth)), 1e6);
        under = min(distance(end, position), 1e6) * max(-ray.y, 0.15);
        thickness = path * min(max(-ray.y, 0.15) / max(-way.y, 0.15), 1.0);
    } else if is_seen {
        behind = from_below(water, uv, ray, -normal);
    }
    var dimmed: Medium = water;
    dimmed.haze *= exp(-water.extinction * f32(is_under) * max(globals.sea.x - start.y, 0.0) * 0.5) * select(1.0, 1.0 + 0.7 * ray.y, is_under);
    // Light crosses a crest, which is thin.
    dimmed.haze *= 1.0 + f32(!is_under) * 2.0 * saturate(own.motion.y / (waves.counts.z + 1e-6) + 0.1) * object.colour.rgb * saturate(4.0 * waves.counts.z / object.colour.a);
    var light: vec3f = through(dimmed, behind, start, way, thickness, noise);
    if !is_under {
        let bounced: vec3f = reflect(ray, normal);
        let mirror: vec3f = sea_reflection(position, vec3f(bounced.x, abs(bounced.y), bounced.z), pow(0.3 * own.variance + 1e-12, 0.25));
        light = mix(light, mirror, reflectance(-dot(normal, ray))) + glints(position, normal, ray, own.variance);
        let white: f32 = foam(own, position.xz - form.xy, under, blur);
        if white > 0.0 {
            let sun: Beam = beam(0, position);
            light = mix(light, 0.9 * (ambient(UP) + sun.light * in_light(0, position) * saturate(0.3 + 0.7 * dot(normal, sun.way))), white);
        }
    }
    return Layered(vec4f(light, 1.0), front);
}
