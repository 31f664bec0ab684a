// What water and glass do to light. A layer is drawn into a G-buffer, and then composited over the scene.

// How much of the light that the murk scatters comes towards the eye.
const INSCATTER_GAIN: f32 = 0.8;
const SHAFT_TAPS: f32 = 6.0;
// The weights of red, green and blue in the one extinction that places the shafts' taps.
const SHAFT_WEIGHTS: vec3f = vec3f(0.1, 0.45, 0.45);
// In texels of a sun's shadow map: how far off the surface a glint looks for its shadow.
const GLINT_BIAS: f32 = 2.0;
// The slope variance of a liquid's surface, which gives its glints a size.
const LIQUID_SLOPE_VARIANCE: f32 = 5e-4;

// The farthest that refraction moves a pixel, as a share of the screen.
const MAX_REFRACTION_SHIFT: f32 = 0.08;
// The length over which a ray's bend acts, as a share of the layer's thickness.
const LIQUID_BEND_LENGTH: f32 = 0.7;
const GLASS_BEND_LENGTH: f32 = 2.0;
// The least thickness, as a share of the tint's depth. Without it, spray would vanish.
const MIN_THICKNESS: f32 = 0.15;

const REFLECTION_STEPS: f32 = 14.0;
// How far a reflected ray is followed, in scene sizes.
const REFLECTION_RANGE: f32 = 0.4;
// How thick a solid is taken to be, in steps of the reflected ray.
const REFLECTION_THICKNESS: f32 = 1.5;

// Seen from under water, the sky has this roughness, and the sun is a lobe of this gain and exponent.
const WINDOW_ROUGHNESS: f32 = 0.1;
const WINDOW_SUN_GAIN: f32 = 8.0;
const WINDOW_SUN_EXPONENT: f32 = 200.0;
// The light in the depths has this share of the sun's, and this much more of both where the eye looks
// straight up.
const DEPTHS_SUN_SHARE: f32 = 0.6;
const DEPTHS_UPWARD_GAIN: f32 = 1.5;

// A point is on a wall within this share of its distance from the eye, but at most this share of the scene.
const WALL_MARGIN: f32 = 1e-4;
const MAX_WALL_MARGIN: f32 = 1.5e-3;
// How bright the meniscus is on a tank's wall, as a share of the sky's irradiance.
const MENISCUS_GAIN: f32 = 0.7;

struct GBuffer {
    @location(0) normal: vec4f,
    @location(1) tint: vec4f,
}

struct Composited {
    @location(0) colour: vec4f,
    @location(1) nearest_depth: f32,
}

@fragment
fn layer_gbuffer(vertex: MeshVertex, @builtin(front_facing) is_front: bool) -> GBuffer {
    let side: f32 = select(-1.0, 1.0, is_front);
    return GBuffer(vec4f(normalize(vertex.normal), side), vec4f(base_colour(vertex), 1.0));
}

struct Medium {
    // σt, in 1/m.
    extinction: vec3f,
    // The radiance of deep water under an irradiance of 1.
    deep_colour: vec3f,
}

// The medium that leaves `tint` of white after the object's `tint_depth` d, apart from what its murk
// scatters:
//
//   σs = 2 murk / d,   σa = −ln(tint) / d,   σt = σs + σa
fn medium(tint: vec3f) -> Medium {
    let scattering: f32 = 2.0 * object.murk;
    let optical_depth: vec3f = scattering - log(clamp(tint, vec3f(MIN_TINT), vec3f(MAX_TINT)));
    // The albedo is squared, since light is filtered on its way in too.
    let albedo: vec3f = scattering / optical_depth;
    return Medium(optical_depth / object.tint_depth, albedo * albedo);
}

// The share of light that the object's surface reflects, with F₀ = ((n − 1) / (n + 1))².
fn reflectance(cosine: f32) -> f32 {
    let amplitude: f32 = (object.refractive_index - 1.0) / (object.refractive_index + 1.0);
    return fresnel(vec3f(amplitude * amplitude), cosine).x;
}

// A cosine that wraps round, so that a light at a grazing angle still gives some.
fn wrapped_cosine(cosine: f32) -> f32 {
    return saturate(0.3 + 0.7 * cosine);
}

// Beer and Lambert's law with single scattering, over a path of length s:
//
//   L = L_behind T + deep_colour E (1 − T),   T = exp(−σt s)
//
// E is the irradiance. Taps along the ray weigh the first light by its shadows and caustics, which makes
// shafts.
fn transmit(water: Medium, behind: vec3f, start: vec3f, ray: vec3f, path: f32, noise: f32) -> vec3f {
    let transmittance: vec3f = exp(-water.extinction * path);
    if object.murk == 0.0 {
        return behind * transmittance;
    }
    var visibility: f32 = point_visibility(0, start);
    if globals.shaft_strength > 0.0 {
        // Importance sampling: each tap stands for the same amount of the light that comes back.
        let extinction: f32 = dot(water.extinction, SHAFT_WEIGHTS);
        var sum: f32 = 0.0;
        for (var i: f32 = noise; i < SHAFT_TAPS; i += 1.0) {
            let remaining: f32 = 1.0 - i / SHAFT_TAPS * (1.0 - exp(-extinction * path));
            let point: vec3f = start - ray * log(max(remaining, 1e-6)) / extinction;
            sum += point_visibility(0, point) * caustic_gain(point, depth_in_sea(point), noise);
        }
        visibility = mix(visibility, sum / SHAFT_TAPS, globals.shaft_strength);
    }
    var irradiance: vec3f = ambient(UP);
    for (var i: i32 = 0; has_light(i); i++) {
        let light: LightSample = sample_light(i, start);
        irradiance += light.irradiance * select(1.0, visibility, i == 0) * wrapped_cosine(light.direction.y);
    }
    return behind * transmittance + INSCATTER_GAIN * water.deep_colour * irradiance * (1.0 - transmittance);
}

// The lights' highlights on water or glass.
fn glints(position: vec3f, normal: vec3f, ray: vec3f, slope_variance: f32) -> vec3f {
    var radiance: vec3f = vec3f(0.0);
    for (var i: i32 = 0; has_light(i) && globals.glint_strength > 0.0; i++) {
        let light: LightSample = sample_light(i, position);
        let visibility: f32 = point_visibility(i, position + GLINT_BIAS * globals.shadow_texel * normal);
        let share: f32 = max(dot(normal, light.direction), 0.0) * visibility;
        let highlight: vec3f = specular(normal, -ray, light, slope_variance, vec3f(reflectance(1.0)));
        radiance += light.irradiance * share * highlight;
    }
    return globals.glint_strength * radiance;
}

// Where on the screen a refracted ray ends. One that would show something in front of the layer stays
// straight.
fn refracted_uv(uv: vec2f, end: vec3f, depth: f32) -> vec2f {
    let shift: vec2f = world_to_uv(end) - uv;
    let shifted: vec2f = uv + shift * min(1.0, MAX_REFRACTION_SHIFT / max(length(shift), 1e-9));
    return select(uv, shifted, texel(nearest_depth, shifted).r < depth);
}

// Marches a reflected ray in growing steps until it passes just behind a solid. If none is hit, it sees the
// sky.
fn screen_space_reflection(position: vec3f, ray: vec3f, roughness: f32, noise: f32) -> vec3f {
    let far: vec3f = sky(ray, roughness);
    let is_enabled: bool = globals.reflection_strength > 0.0 && globals.is_full_quality != 0u;
    var previous: f32 = 0.0;
    for (var i: f32 = 0.5 + noise; i < REFLECTION_STEPS && is_enabled; i += 1.0) {
        let t: f32 = REFLECTION_RANGE * globals.scene_size * i * i / (REFLECTION_STEPS * REFLECTION_STEPS);
        let clip: vec4f = view.to_clip * vec4f(position + t * ray, 1.0);
        let uv: vec2f = clip_to_uv(clip);
        let depth: f32 = texel(solid_depth, uv).r;
        let penetration: f32 = clip.w - linear_depth(depth);
        let is_hit: bool = penetration > 0.0 && penetration < REFLECTION_THICKNESS * (t - previous);
        if is_hit && all(uv == saturate(uv)) && depth > texel(layer_depth, uv).r {
            return mix(far, texel(scene_colour, uv).rgb, globals.reflection_strength);
        }
        previous = t;
    }
    return far;
}

// A surface as it is seen from under it, where `normal` points down. Outside Snell's window it mirrors the
// depths.
fn surface_from_below(water: Medium, uv: vec2f, ray: vec3f, normal: vec3f) -> vec3f {
    let refracted: vec3f = refract(ray, normal, object.refractive_index);
    let sun: LightSample = sample_light(0, view.eye);
    let irradiance: vec3f = ambient(UP) + DEPTHS_SUN_SHARE * sun.irradiance;
    let upward: f32 = 1.0 + DEPTHS_UPWARD_GAIN * saturate(dot(ray, -normal));
    let depths: vec3f = INSCATTER_GAIN * water.deep_colour * irradiance * upward;
    if all(refracted == vec3f(0.0)) {
        return depths;
    }
    let lobe: f32 = pow(saturate(dot(refracted, sun.direction)) + 1e-6, WINDOW_SUN_EXPONENT);
    let open_sky: vec3f =
        sky(refracted, WINDOW_ROUGHNESS) + WINDOW_SUN_GAIN * globals.glint_strength * sun.irradiance * lobe;
    let above: vec3f = select(open_sky, texel(scene_colour, uv).rgb, texel(nearest_depth, uv).r > 0.0);
    return mix(above, depths, reflectance(dot(refracted, -normal)));
}

// The outward normal of the tank wall that a point lies on, or zero.
fn wall_normal(position: vec3f) -> vec3f {
    let least: f32 = min(WALL_MARGIN * distance(position, view.eye), MAX_WALL_MARGIN * globals.scene_size);
    let margin: vec3f = least + 1e-6 * abs(position);
    let normal: vec3f = step(object.box_max - margin, position) - step(position, object.box_min + margin);
    return f32(object.layer_kind == LAYER_LIQUID) * normal;
}

// L = (1 − F) transmitted + F reflected + glints, where F is the Fresnel reflectance.
@fragment
fn composite_liquid(screen: ScreenVertex) -> Composited {
    let uv: vec2f = screen.uv;
    let straight: vec4f = texel(scene_colour, uv);
    let nearest: f32 = texel(nearest_depth, uv).r;
    let depth: f32 = texel(layer_depth, uv).r;
    let mesh_normal: vec3f = texel(layer_normal, uv).xyz;
    let side: f32 = texel(layer_normal, uv).w;
    let is_glass: bool = object.layer_kind == LAYER_GLASS || object.layer_kind == LAYER_GLASS_OVER_WATER;
    let eye_is_in_tank: bool = all(view.eye > object.box_min) && all(view.eye < object.box_max);
    let is_inside: bool = side < 0.0 && !is_glass && eye_is_in_tank;
    // Glass is composited a second time only where water has been drawn behind it.
    let is_done: bool = object.layer_kind == LAYER_GLASS_OVER_WATER && nearest == texel(solid_depth, uv).r;
    if side == 0.0 || is_done || (depth <= nearest && !is_inside) {
        return Composited(straight, nearest);
    }
    let noise: f32 = dither(screen.clip.xy);
    let tint: vec3f = texel(layer_tint, uv).rgb;
    let water: Medium = medium(tint);
    let position: vec3f = unproject(uv, max(depth, nearest));
    // The metres along the ray for each metre ahead of the camera.
    let ray_scale: f32 = length(view_ray(uv));
    let ray: vec3f = view_ray(uv) / ray_scale;
    let wall: vec3f = wall_normal(position);
    let on_wall: bool = any(wall != vec3f(0.0));
    let roughness: f32 = object.roughness;
    // Frosted glass tilts each sample's normal at random.
    let tilt: f32 = roughness * roughness * sqrt(fract(13.0 * noise));
    let frost: vec3f = tangent_basis(mesh_normal) * unit_circle(noise) * tilt;
    let normal: vec3f = side * normalize(select(mesh_normal + frost, wall, on_wall));

    var behind: vec3f = straight.rgb;
    var thickness: f32 = ray_scale * linear_depth(max(depth, nearest));
    if is_inside {
        if depth > nearest && !on_wall {
            behind = surface_from_below(water, uv, ray, normal);
        }
    } else {
        let far: f32 = select(min(texel(layer_extra, uv).r, depth), depth, side < 0.0);
        thickness = ray_scale * (linear_depth(max(far, nearest)) - linear_depth(depth));
        // Only ripples bend a liquid's view. The bend of a level surface would need what the screen cannot
        // see.
        let eta: f32 = 1.0 / object.refractive_index;
        let unbent: vec3f = select(refract(ray, faceForward(UP, ray, UP), eta), ray, is_glass);
        let bend: vec3f = refract(ray, normal, eta) - unbent;
        let bend_length: f32 =
            select(LIQUID_BEND_LENGTH * thickness, GLASS_BEND_LENGTH * thickness, is_glass) * f32(!on_wall);
        let end: vec3f = position + thickness * ray + bend_length * globals.refraction_strength * bend;
        let end_uv: vec2f = refracted_uv(uv, end, depth);
        behind = textureSampleLevel(scene_colour, clamp_sampler, end_uv, 0.0).rgb;
        let end_depth: f32 = max(far, texel(nearest_depth, end_uv).r);
        thickness = ray_scale * (linear_depth(end_depth) - linear_depth(depth));
        thickness = max(thickness, MIN_THICKNESS * object.tint_depth);
    }
    var radiance: vec3f =
        transmit(water, behind, select(position, view.eye, is_inside), ray, thickness, noise);
    if !is_inside {
        let reflected: vec3f = screen_space_reflection(position, reflect(ray, normal), roughness, noise);
        radiance = mix(radiance, reflected, reflectance(abs(dot(normal, ray))));
        if on_wall {
            // On a side wall, the mesh's normals tip upward only along the waterline.
            let meniscus: f32 = f32(wall.y == 0.0) * MENISCUS_GAIN * smoothstep(0.2, 0.9, mesh_normal.y);
            radiance += meniscus * ambient(UP) * (0.5 + tint);
        } else {
            radiance +=
                glints(position, normal, ray, LIQUID_SLOPE_VARIANCE + roughness_to_variance(roughness));
        }
    }
    let front: f32 = select(max(depth, nearest), nearest, object.layer_kind == LAYER_GLASS);
    return Composited(vec4f(radiance, 1.0), front);
}
