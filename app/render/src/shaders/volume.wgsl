// Smoke and fire, marched from the eye to whatever is behind them. The result is premultiplied.

// The colour that it scatters times how much it hides in a cell, and that.
@group(3) @binding(4) var haze: texture_3d<f32>;
@group(3) @binding(5) var glow: texture_3d<f32>;
// The shares of the first light, and of light from all round, that reach each cell.
@group(3) @binding(6) var lit: texture_3d<f32>;

const MOST_STEPS: i32 = 1024;
// Henyey and Greenstein's g: smoke is brighter against the light.
const FORWARDNESS: f32 = 0.25;

fn scattering(cosine: f32) -> f32 {
    return (1.0 - FORWARDNESS * FORWARDNESS) / pow(1.0 + FORWARDNESS * FORWARDNESS - 2.0 * FORWARDNESS * cosine, 1.5);
}

fn glow_at(place: vec3f) -> vec3f {
    if object.finish.y == 0.0 {
        return vec3f(0.0);
    }
    return textureSampleLevel(glow, smooth_sampler, place, 0.0).rgb;
}

@fragment
fn volume(screen: Screen) -> @location(0) vec4f {
    let ray: vec3f = normalize(ray_through(screen.uv));
    let size: vec3f = object.high.xyz - object.low.xyz;
    let cells: vec3f = vec3f(textureDimensions(haze));
    let behind: f32 = length(ray_through(screen.uv)) * ahead(texel(nearest_depth, screen.uv).r);
    let span: vec2f = crossing(view.eye.xyz, ray, object.low.xyz, object.high.xyz);
    let far: f32 = min(span.y, behind);
    if span.x > far {
        discard;
    }
    let start: vec3f = (view.eye.xyz - object.low.xyz) / size;
    if any(cells == vec3f(1.0)) {
        // A sheet shows its own colours.
        let place: vec3f = start + span.x * ray / size;
        let own: vec4f = textureSampleLevel(haze, smooth_sampler, place, 0.0);
        let hidden: f32 = 1.0 - exp(-own.a);
        return vec4f(from_display(0.9 * own.rgb / max(own.a, 1e-4)) * hidden + glow_at(place), hidden);
    }
    let middle: vec3f = view.eye.xyz + 0.5 * (span.x + far) * ray;
    let sun: vec3f = 0.8 * beam(0, middle).light * scattering(dot(ray, beam(0, middle).way));
    var around: vec3f = 0.8 * ambient(UP) + 0.4 * ambient(-ray);
    for (var i: i32 = 1; shines(i); i++) {
        around += 0.6 * beam(i, middle).light * scattering(dot(ray, beam(i, middle).way));
    }
    let cell: f32 = size.x / cells.x;
    let stride: f32 = max(object.finish.x * cell, (far - span.x) / f32(MOST_STEPS - 1));
    // Each pixel samples at another place within its steps, which trades bands for fine noise.
    let jitter: f32 = dither(screen.clip.xy);
    var light: vec3f = vec3f(0.0);
    var clear: f32 = 1.0;
    var near: f32 = span.x;
    for (var i: i32 = 0; i < MOST_STEPS && near < far && clear > 0.004; i++) {
        let length: f32 = min(stride, far - near);
        let along: f32 = near + jitter * length;
        let place: vec3f = start + along * ray / size;
        let own: vec4f = textureSampleLevel(haze, smooth_sampler, place, 0.0) * (length / cell);
        var added: vec3f = glow_at(place) * (length / cell);
        if own.a > 2e-4 {
            let shares: vec2f = textureSampleLevel(lit, smooth_sampler, place, 0.0).rg;
            added += own.rgb * (sun * shares.x * in_light(0, view.eye.xyz + along * ray) + around * shares.y);
            added *= (1.0 - exp(-own.a)) / own.a;
        }
        light += clear * added;
        clear *= exp(-own.a);
        near += stride;
    }
    return vec4f(light, 1.0 - clear);
}
