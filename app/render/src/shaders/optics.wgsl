// What water and glass do to light. A layer is drawn into textures first, and then laid over the picture so far.

const LIQUID: f32 = 0.0;
const GLASS: f32 = 1.0;
// Glass again, where water has been drawn behind it.
const GLASS_OVER_WATER: f32 = 2.0;
const PARTICLES: f32 = 3.0;

struct Layer {
    @location(0) form: vec4f,
    @location(1) tint: vec4f,
}

struct Layered {
    @location(0) light: vec4f,
    @location(1) depth: f32,
}

@fragment
fn layer(surface: Surface, @builtin(front_facing) is_front: bool) -> Layer {
    let tint: vec3f = mix(object.colour.rgb, surface.colour.rgb, surface.colour.a * object.high.w);
    return Layer(vec4f(normalize(surface.normal), select(-1.0, 1.0, is_front)), vec4f(tint, 1.0));
}

struct Medium {
    // In 1/m: absorption and scattering together.
    extinction: vec3f,
    // What deep water looks like where white would be white.
    haze: vec3f,
}

fn medium(tint: vec3f) -> Medium {
    let scattering: f32 = 2.0 * object.finish.x;
    let both: vec3f = scattering - log(clamp(tint, vec3f(1e-4), vec3f(0.99999)));
    // Light is filtered on its way in, too.
    let albedo: vec3f = scattering / both;
    return Medium(both / object.colour.a, albedo * albedo);
}

fn reflectance(cosine: f32) -> f32 {
    let amplitude: f32 = (object.finish.y - 1.0) / (object.finish.y + 1.0);
    return fresnel(vec3f(amplitude * amplitude), cosine).x;
}

// What is left of `behind` after `length` of the medium, and what the murk adds. Shadows and caustics cross that as shafts.
fn through(water: Medium, behind: vec3f, start: vec3f, ray: vec3f, length: f32, noise: f32) -> vec3f {
    let clear: vec3f = exp(-water.extinction * length);
    if object.finish.x == 0.0 {
        return behind * clear;
    }
    var share: f32 = in_light(0, start);
    if globals.optics.z > 0.0 {
        // Each tap stands for the same amount of the light that comes back.
        let rate: f32 = dot(water.extinction, vec3f(0.1, 0.45, 0.45));
        var sum: f32 = 0.0;
        for (var i: f32 = noise; i < 6.0; i += 1.0) {
            let point: vec3f = start - ray * log(max(1.0 - i / 6.0 * (1.0 - exp(-rate * length)), 1e-6)) / rate;
            sum += in_light(0, point) * gathered(point, globals.sea.y * (globals.sea.x - point.y), noise);
        }
        share = mix(share, sum / 6.0, globals.optics.z);
    }
    var light: vec3f = ambient(UP);
    for (var i: i32 = 0; shines(i); i++) {
        let source: Beam = beam(i, start);
        light += source.light * select(1.0, share, i == 0) * saturate(0.3 + 0.7 * source.way.y);
    }
    return behind * clear + 0.8 * water.haze * light * (1.0 - clear);
}

fn glints(position: vec3f, normal: vec3f, ray: vec3f, spread: f32) -> vec3f {
    var light: vec3f = vec3f(0.0);
    for (var i: i32 = 0; shines(i) && globals.optics.w > 0.0; i++) {
        let source: Beam = beam(i, position);
        let arriving: f32 = max(dot(normal, source.way), 0.0) * in_light(i, position + 2.0 * globals.screen.z * normal);
        light += source.light * arriving * highlight(normal, -ray, source, spread, vec3f(reflectance(1.0)));
    }
    return globals.optics.w * light;
}

// Where on the screen a bent ray ends. One that would show something in front of the layer stays straight.
fn bent(uv: vec2f, end: vec3f, depth: f32) -> vec2f {
    let moved: vec2f = uv_of(end) - uv;
    let there: vec2f = uv + moved * min(1.0, 0.08 / max(length(moved), 1e-9));
    return select(uv, there, texel(nearest_depth, there).r < depth);
}

// Looks for solids along a reflected ray, on the screen.
fn reflection(position: vec3f, ray: vec3f, roughness: f32, noise: f32) -> vec3f {
    let far: vec3f = sky(ray, roughness);
    var before: f32 = 0.0;
    for (var i: f32 = 0.5 + noise; i < 14.0 && globals.optics.x > 0.0 && globals.shading.w > 0.0; i += 1.0) {
        let along: f32 = 0.4 * globals.screen.w * i * i / 196.0;
        let clip: vec4f = view.to_clip * vec4f(position + along * ray, 1.0);
        let uv: vec2f = to_uv(clip);
        let depth: f32 = texel(solid_depth, uv).r;
        let past: f32 = clip.w - ahead(depth);
        if past > 0.0 && past < 1.5 * (along - before) && all(uv == saturate(uv)) && depth > texel(layer_depth, uv).r {
            return mix(far, texel(light_so_far, uv).rgb, globals.optics.x);
        }
        before = along;
    }
    return far;
}

// What is seen of a surface from under it, where `normal` points down. Outside Snell's window it mirrors the depths.
fn from_below(water: Medium, uv: vec2f, ray: vec3f, normal: vec3f) -> vec3f {
    let out: vec3f = refract(ray, normal, object.finish.y);
    let depths: vec3f = 0.8 * water.haze * (ambient(UP) + 0.6 * beam(0, view.eye.xyz).light) * (1.0 + 1.5 * saturate(dot(ray, -normal)));
    if all(out == vec3f(0.0)) {
        return depths;
    }
    let sun: Beam = beam(0, view.eye.xyz);
    let open: vec3f = sky(out, 0.1) + 8.0 * globals.optics.w * sun.light * pow(saturate(dot(out, sun.way)) + 1e-6, 200.0);
    return mix(select(open, texel(light_so_far, uv).rgb, texel(nearest_depth, uv).r > 0.0), depths, reflectance(dot(out, -normal)));
}

// The outward normal of the tank wall that a point lies on, or zero.
fn wall_normal(position: vec3f) -> vec3f {
    let margin: vec3f = min(1e-4 * distance(position, view.eye.xyz), 1.5e-3 * globals.screen.w) + 1e-6 * abs(position);
    return f32(object.finish.z == LIQUID) * (step(object.high.xyz - margin, position) - step(position, object.low.xyz + margin));
}

@fragment
fn lay_liquid(screen: Screen) -> Layered {
    let uv: vec2f = screen.uv;
    let straight: vec4f = texel(light_so_far, uv);
    let nearest: f32 = texel(nearest_depth, uv).r;
    let depth: f32 = texel(layer_depth, uv).r;
    let form: vec4f = texel(layer_form, uv);
    let is_glass: bool = object.finish.z == GLASS || object.finish.z == GLASS_OVER_WATER;
    let is_inside: bool = form.w < 0.0 && !is_glass && all(view.eye.xyz > object.low.xyz) && all(view.eye.xyz < object.high.xyz);
    let is_done: bool = object.finish.z == GLASS_OVER_WATER && nearest == texel(solid_depth, uv).r;
    if form.w == 0.0 || is_done || (depth <= nearest && !is_inside) {
        return Layered(straight, nearest);
    }
    let noise: f32 = dither(screen.clip.xy);
    let water: Medium = medium(texel(layer_tint, uv).rgb);
    let position: vec3f = position_at(uv, max(depth, nearest));
    let stretch: f32 = length(ray_through(uv));
    let ray: vec3f = ray_through(uv) / stretch;
    let wall: vec3f = wall_normal(position);
    let on_wall: bool = any(wall != vec3f(0.0));
    let roughness: f32 = object.finish.w;
    let frost: vec3f = at_right_angles(form.xyz) * heading(noise) * (roughness * roughness * sqrt(fract(13.0 * noise)));
    let normal: vec3f = form.w * normalize(select(form.xyz + frost, wall, on_wall));

    var behind: vec3f = straight.rgb;
    var thickness: f32 = stretch * ahead(max(depth, nearest));
    if is_inside {
        if depth > nearest && !on_wall {
            behind = from_below(water, uv, ray, normal);
        }
    } else {
        let far: f32 = select(min(texel(layer_other, uv).r, depth), depth, form.w < 0.0);
        thickness = stretch * (ahead(max(far, nearest)) - ahead(depth));
        // Only ripples bend a liquid's view. The full bend of a level surface would need what the screen cannot see.
        let ratio: f32 = 1.0 / object.finish.y;
        let bend: vec3f = refract(ray, normal, ratio) - select(refract(ray, faceForward(UP, ray, UP), ratio), ray, is_glass);
        let reach: f32 = select(0.7 * thickness, 2.0 * thickness, is_glass) * f32(!on_wall);
        let there: vec2f = bent(uv, position + thickness * ray + reach * globals.optics.y * bend, depth);
        behind = textureSampleLevel(light_so_far, smooth_sampler, there, 0.0).rgb;
        // Even a drop shows a little of the colour, or spray would vanish.
        thickness = max(stretch * (ahead(max(far, texel(nearest_depth, there).r)) - ahead(depth)), 0.15 * object.colour.a);
    }
    var light: vec3f = through(water, behind, select(position, view.eye.xyz, is_inside), ray, thickness, noise);
    if !is_inside {
        light = mix(light, reflection(position, reflect(ray, normal), roughness, noise), reflectance(abs(dot(normal, ray))));
        if on_wall {
            // There, the mesh's normals tip upward only along the waterline.
            light += f32(wall.y == 0.0) * 0.7 * smoothstep(0.2, 0.9, form.y) * ambient(UP) * (0.5 + texel(layer_tint, uv).rgb);
        } else {
            light += glints(position, normal, ray, 5e-4 + pow(roughness + 1e-4, 4.0));
        }
    }
    return Layered(vec4f(light, 1.0), select(max(depth, nearest), nearest, object.finish.z == GLASS));
}
