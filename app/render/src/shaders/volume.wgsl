// Smoke and fire, marched from the eye to whatever is behind them. The result is premultiplied.

// The colour that it scatters times how much it hides in a cell, and that.
@group(3) @binding(0) var haze: texture_3d<f32>;
@group(3) @binding(1) var glow: texture_3d<f32>;
// The shares of the first light, and of light from all round, that reach each cell.
@group(3) @binding(2) var lit: texture_3d<f32>;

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
    let across: vec2f = 2.0 * screen.uv - 1.0;
    let ray: vec3f = normalize(globals.forward.xyz + across.x * globals.right.xyz - across.y * globals.up.xyz);
    let size: vec3f = object.high.xyz - object.low.xyz;
    let cells: vec3f = vec3f(textureDimensions(haze));
    let behind: f32 = textureLoad(light_so_far, vec2i(screen.clip.xy), 0).a * globals.eye.w;
    let span: vec2f = crossing(globals.eye.xyz, ray, object.low.xyz, object.high.xyz);
    let far: f32 = min(span.y, behind);
    if span.x > far {
        discard;
    }
    let start: vec3f = (globals.eye.xyz - object.low.xyz) / size;
    if any(cells == vec3f(1.0)) {
        // A sheet shows its own colours.
        let place: vec3f = start + span.x * ray / size;
        let own: vec4f = textureSampleLevel(haze, smooth_sampler, place, 0.0);
        let hidden: f32 = 1.0 - exp(-own.a);
        return vec4f(own.rgb * hidden / max(own.a, 1e-4) + glow_at(place), hidden);
    }
    let sun: vec3f = 0.62 * globals.light_colours[0].rgb * scattering(dot(ray, globals.light_directions[0].xyz));
    var sky: vec3f = 1.2 * ambient(vec3f(0.0, 0.5, 0.0));
    for (var i: i32 = 1; i < 4; i++) {
        sky += 0.5 * globals.light_colours[i].rgb * scattering(dot(ray, globals.light_directions[i].xyz));
    }
    let cell: f32 = size.x / cells.x;
    let stride: f32 = max(object.finish.x * cell, (far - span.x) / f32(MOST_STEPS - 1));
    // Each pixel samples at another place within its steps, which trades bands for fine noise.
    let jitter: f32 = fract(dot(screen.clip.xy, vec2f(0.7548777, 0.5698403)));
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
            added += own.rgb * (sun * shares.x * past_solids(globals.eye.xyz + along * ray, vec3f(0.0)) + sky * shares.y);
            added *= (1.0 - exp(-own.a)) / own.a;
        }
        light += clear * added;
        clear *= exp(-own.a);
        near += stride;
    }
    return vec4f(light, 1.0 - clear);
}
