// The sky, the lights, and how surfaces reflect them.
//
// An irradiance is divided by π throughout, so it is the radiance of a white matt surface that receives it.

// The reflectance of a dielectric that is seen head on.
const DIELECTRIC_F0: f32 = 0.04;
// A source widens a highlight's α² by this share of the square of its angular radius.
const SOURCE_SPREAD: f32 = 0.1;
// These two bound the peak of a highlight on a polished surface.
const MIN_ALPHA_SQUARED: f32 = 1e-4;
const MAX_HIGHLIGHT: f32 = 600.0;
// A dielectric has lost its gloss at a depth under water of the scene's size over this.
const WETTING_RATE: f32 = 200.0;

// The filmic view is Naka and Rushton's curve, Lⁿ / (Lⁿ + s). It is nearly straight up to half of white.
const FILMIC_EXPONENT: f32 = 1.3;
const FILMIC_SEMI_SATURATION: f32 = 0.37;
// The brightest display colour that the inverse curve takes, since it is infinite at 1.
const MAX_DISPLAY: f32 = 0.997;

// The radiance from a direction. A rougher surface reads a coarser level of the equirectangular panorama.
fn sky(direction: vec3f, roughness: f32) -> vec3f {
    let u: f32 = atan2(direction.x, 1e-9 - direction.z) / TAU + 0.5 + globals.sky_turns;
    let v: f32 = acos(clamp(direction.y, -1.0, 1.0)) * 2.0 / TAU;
    let size: vec2f = vec2f(textureDimensions(panorama));
    let level: f32 = log2(max(0.5 * roughness * roughness * size.y, 1.0));
    // The sampler repeats, so it must not reach across a pole.
    let margin: f32 = min(0.5 * exp2(ceil(level)) / size.y, 0.5);
    let uv: vec2f = vec2f(u, clamp(v, margin, 1.0 - margin));
    return globals.sky_brightness * textureSampleLevel(panorama, repeat_sampler, uv, level).rgb;
}

// The sky's irradiance, from an ambient cube: E(n) = Σ nᵢ² Eᵢ, where Eᵢ is that of the face which nᵢ points
// to.
fn ambient(normal: vec3f) -> vec3f {
    let turn: vec2f = unit_circle(globals.sky_turns);
    let n: vec3f =
        vec3f(turn.x * normal.x - turn.y * normal.z, normal.y, turn.y * normal.x + turn.x * normal.z);
    let faces: mat3x3f = mat3x3f(
        select(globals.ambient_cube[0], globals.ambient_cube[1], n.x < 0.0).rgb,
        select(globals.ambient_cube[2], globals.ambient_cube[3], n.y < 0.0).rgb,
        select(globals.ambient_cube[4], globals.ambient_cube[5], n.z < 0.0).rgb,
    );
    return faces * (n * n);
}

fn has_light(light: i32) -> bool {
    return light < MAX_LIGHTS && globals.lights[min(light, MAX_LIGHTS - 1)].kind != LIGHT_NONE;
}

// A light as one point sees it.
struct LightSample {
    // The unit vector towards the light.
    direction: vec3f,
    // The irradiance on a surface that faces the light.
    irradiance: vec3f,
    // The tangent of the source's angular radius.
    angular_radius: f32,
}

// A lamp of intensity I and radius r gives E = I cos θ / (d² + r²) at a distance d. θ is the angle from a
// disc's axis, and 0 for a ball.
fn sample_light(light: i32, position: vec3f) -> LightSample {
    let source: vec3f = globals.lights[light].position;
    let facing: vec3f = globals.lights[light].facing;
    let size: f32 = globals.lights[light].size;
    if !is_lamp(light) {
        return LightSample(source, globals.lights[light].colour, size);
    }
    let range: f32 = max(distance(source, position), 1e-6);
    let direction: vec3f = (source - position) / range;
    let cosine: f32 = select(1.0, max(-dot(direction, facing), 0.0), any(facing != vec3f(0.0)));
    let irradiance: vec3f = globals.lights[light].colour * cosine / (range * range + size * size);
    return LightSample(direction, irradiance, size / range);
}

// Schlick's approximation: F = F₀ + (1 − F₀)(1 − cos θ)⁵.
fn fresnel(f0: vec3f, cosine: f32) -> vec3f {
    let rest: f32 = saturate(1.0 - cosine);
    return f0 + (1.0 - f0) * (rest * rest * rest * rest * rest);
}

// A GGX highlight with Kelemen's visibility term, times π:
//
//   π f = F(l · h) α² / (4 ((n · h)² (α² − 1) + 1)² (l · h)²)
//
// n is the normal, l points to the light, and h is half way between l and the direction to the eye. α² is the
// mean square of the surface's slopes, and a wide source adds to it.
fn specular(normal: vec3f, to_eye: vec3f, light: LightSample, slope_variance: f32, f0: vec3f) -> vec3f {
    let half_vector: vec3f = normalize(to_eye + light.direction + 1e-6);
    let source_variance: f32 = SOURCE_SPREAD * light.angular_radius * light.angular_radius;
    let alpha_squared: f32 = clamp(slope_variance + source_variance, MIN_ALPHA_SQUARED, 1.0);
    let n_dot_h: f32 = saturate(dot(normal, half_vector));
    let l_dot_h: f32 = max(dot(light.direction, half_vector), 0.1);
    let peak: f32 = n_dot_h * n_dot_h * (alpha_squared - 1.0) + 1.0;
    return fresnel(f0, l_dot_h) * min(alpha_squared / (4.0 * peak * peak * l_dot_h * l_dot_h), MAX_HIGHLIGHT);
}

// α² for a perceptual roughness, with α = roughness².
fn roughness_to_variance(roughness: f32) -> f32 {
    return pow(roughness + 1e-4, 4.0);
}

// The radiance of a point of the object towards the eye: Lambert's diffuse term under a GGX highlight.
fn shade(position: vec3f, normal: vec3f, albedo: vec3f, noise: f32) -> vec3f {
    let to_eye: vec3f = normalize(view.eye - position);
    let depth: f32 = max(depth_in_water(position), 0.0);
    // Under water there is little difference of index to reflect at.
    let gloss: f32 = 1.0 - (1.0 - object.metallic) * saturate(WETTING_RATE * depth / globals.scene_size);
    let f0: vec3f = mix(vec3f(DIELECTRIC_F0), albedo, object.metallic);
    let diffuse: vec3f = albedo * (1.0 - object.metallic);
    let mirror: vec3f = gloss * mix(fresnel(f0, dot(normal, to_eye)), f0, sqrt(object.roughness));
    var radiance: vec3f =
        diffuse * ambient(normal) + mirror * sky(reflect(-to_eye, normal), object.roughness);
    radiance *= ambient_visibility(position, normal, noise);
    for (var i: i32 = 0; has_light(i); i++) {
        let light: LightSample = sample_light(i, position);
        var share: f32 = dot(normal, light.direction);
        if share > 0.0 {
            share *= surface_visibility(i, position, normal, light.direction, noise);
            if i == 0 {
                share *=
                    smoke_transmittance(position, light.direction) * caustic_gain(position, depth, noise);
            }
            let highlight: vec3f =
                specular(normal, to_eye, light, roughness_to_variance(object.roughness), f0);
            radiance += light.irradiance * share * (diffuse + gloss * highlight);
        }
    }
    return radiance * exp(-globals.sea_extinction * depth);
}

// For a shadow catcher: the share of each colour's irradiance that shadows and occlusion leave.
fn shadow_ratio(position: vec3f, normal: vec3f, noise: f32) -> vec3f {
    var unshadowed: vec3f = ambient(normal);
    var shadowed: vec3f = unshadowed * ambient_visibility(position, normal, noise);
    for (var i: i32 = 0; has_light(i); i++) {
        let light: LightSample = sample_light(i, position);
        let irradiance: vec3f = light.irradiance * max(dot(normal, light.direction), 0.0);
        let smoke: f32 = select(1.0, smoke_transmittance(position, light.direction), i == 0);
        shadowed += irradiance * (surface_visibility(i, position, normal, light.direction, noise) * smoke);
        unshadowed += irradiance;
    }
    return (shadowed + 1e-6) / (unshadowed + 1e-6);
}

fn tone_map(radiance: vec3f) -> vec3f {
    let exposed: vec3f = max(radiance * globals.exposure, vec3f(1e-9));
    let raised: vec3f = pow(exposed, vec3f(FILMIC_EXPONENT));
    let filmic: vec3f = raised / (raised + FILMIC_SEMI_SATURATION);
    return select(min(exposed, vec3f(1.0)), filmic, globals.is_filmic != 0u);
}

// The exposed radiance that is displayed as a colour.
fn inverse_tone_map(colour: vec3f) -> vec3f {
    let display: vec3f = clamp(colour, vec3f(1e-9), vec3f(MAX_DISPLAY));
    let raised: vec3f = FILMIC_SEMI_SATURATION * display / (1.0 - display);
    return select(colour, pow(raised, vec3f(1.0 / FILMIC_EXPONENT)), globals.is_filmic != 0u);
}
