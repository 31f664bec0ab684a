// Smoke and fire, ray-marched from the eye to whatever is behind them. The result is premultiplied.
//
// Each step of optical depth τ adds to the radiance L and lowers the transmittance T:
//
//   L += T (emission + albedo τ E) (1 − exp(−τ)) / τ,   T *= exp(−τ)
//
// E is the light that reaches the step and is scattered towards the eye.

// For each cell: its albedo times its optical depth, and its optical depth.
@group(3) @binding(4) var volume_scattering: texture_3d<f32>;
@group(3) @binding(5) var volume_emission: texture_3d<f32>;
// For each cell: the shares of the first light and of the sky's light that reach it.
@group(3) @binding(6) var volume_lighting: texture_3d<f32>;

const MAX_MARCH_STEPS: i32 = 1024;
// The march stops at this transmittance, and a step with less than this optical depth only emits.
const MIN_TRANSMITTANCE: f32 = 0.004;
const MIN_OPTICAL_DEPTH: f32 = 2e-4;
// Henyey and Greenstein's g. Smoke is brighter against the light.
const SMOKE_ANISOTROPY: f32 = 0.25;
// How much smoke scatters of the first light, of each other light, of the sky above and of the sky behind the
// eye.
const SMOKE_SUN_GAIN: f32 = 0.8;
const SMOKE_LAMP_GAIN: f32 = 0.6;
const SMOKE_SKY_GAIN: f32 = 0.8;
const SMOKE_FILL_GAIN: f32 = 0.4;
// The share of its albedo that a sheet is displayed with, since the filmic view cannot show white.
const SHEET_BRIGHTNESS: f32 = 0.9;

// Henyey and Greenstein's phase function, times 4π: (1 − g²) / (1 + g² − 2 g cos θ)^(3/2).
fn phase_function(cosine: f32) -> f32 {
    const G: f32 = SMOKE_ANISOTROPY;
    return (1.0 - G * G) / pow(1.0 + G * G - 2.0 * G * cosine, 1.5);
}

fn emission(uvw: vec3f) -> vec3f {
    if object.glow == 0.0 {
        return vec3f(0.0);
    }
    return textureSampleLevel(volume_emission, clamp_sampler, uvw, 0.0).rgb;
}

// A volume of one cell's thickness shows its own colours, whatever the lights.
fn sheet(uvw: vec3f) -> vec4f {
    let scattering: vec4f = textureSampleLevel(volume_scattering, clamp_sampler, uvw, 0.0);
    let opacity: f32 = 1.0 - exp(-scattering.a);
    let colour: vec3f = inverse_tone_map(SHEET_BRIGHTNESS * scattering.rgb / max(scattering.a, 1e-4));
    return vec4f(colour * opacity + emission(uvw), opacity);
}

@fragment
fn volume(screen: ScreenVertex) -> @location(0) vec4f {
    let ray: vec3f = normalize(view_ray(screen.uv));
    let size: vec3f = object.box_max - object.box_min;
    let cells: vec3f = vec3f(textureDimensions(volume_scattering));
    let to_surface: f32 = length(view_ray(screen.uv)) * linear_depth(texel(nearest_depth, screen.uv).r);
    let span: vec2f = intersect_box(view.eye, ray, object.box_min, object.box_max);
    let far: f32 = min(span.y, to_surface);
    if span.x > far {
        discard;
    }
    let eye_uvw: vec3f = (view.eye - object.box_min) / size;
    if any(cells == vec3f(1.0)) {
        return sheet(eye_uvw + span.x * ray / size);
    }
    let middle: vec3f = view.eye + 0.5 * (span.x + far) * ray;
    let sun: LightSample = sample_light(0, middle);
    let direct: vec3f = SMOKE_SUN_GAIN * sun.irradiance * phase_function(dot(ray, sun.direction));
    var indirect: vec3f = SMOKE_SKY_GAIN * ambient(UP) + SMOKE_FILL_GAIN * ambient(-ray);
    for (var i: i32 = 1; has_light(i); i++) {
        let light: LightSample = sample_light(i, middle);
        indirect += SMOKE_LAMP_GAIN * light.irradiance * phase_function(dot(ray, light.direction));
    }
    let cell: f32 = size.x / cells.x;
    let stride: f32 = max(object.march_step * cell, (far - span.x) / f32(MAX_MARCH_STEPS - 1));
    // Each pixel samples at another place within its steps, which trades bands for fine noise.
    let jitter: f32 = dither(screen.clip.xy);
    var radiance: vec3f = vec3f(0.0);
    var transmittance: f32 = 1.0;
    var near: f32 = span.x;
    for (var i: i32 = 0; i < MAX_MARCH_STEPS && near < far && transmittance > MIN_TRANSMITTANCE; i++) {
        let step_length: f32 = min(stride, far - near);
        let t: f32 = near + jitter * step_length;
        let uvw: vec3f = eye_uvw + t * ray / size;
        let step_cells: f32 = step_length / cell;
        let scattering: vec4f = textureSampleLevel(volume_scattering, clamp_sampler, uvw, 0.0) * step_cells;
        let optical_depth: f32 = scattering.a;
        var source: vec3f = emission(uvw) * step_cells;
        if optical_depth > MIN_OPTICAL_DEPTH {
            let lit: vec2f = textureSampleLevel(volume_lighting, clamp_sampler, uvw, 0.0).rg;
            let visibility: f32 = point_visibility(0, view.eye + t * ray);
            source += scattering.rgb * (direct * lit.x * visibility + indirect * lit.y);
            source *= (1.0 - exp(-optical_depth)) / optical_depth;
        }
        radiance += transmittance * source;
        transmittance *= exp(-optical_depth);
        near += stride;
    }
    return vec4f(radiance, 1.0 - transmittance);
}
