// From samples of linear radiance to sRGB pixels.

// In half pixels: how far along an edge a single sample is blurred.
const EDGE_BLUR: f32 = 1.2;
// An edge with less than this difference in luma is blurred less.
const MIN_EDGE_CONTRAST: f32 = 0.05;

// Blending makes the result a running mean.
@fragment
fn accumulate(screen: ScreenVertex) -> @location(0) vec4f {
    let radiance: vec3f = texel(scene_colour, screen.uv).rgb;
    // This also drops what is not a number.
    return vec4f(select(vec3f(0.0), min(radiance, vec3f(MAX_RADIANCE)), radiance > vec3f(0.0)), 1.0);
}

fn display_colour(uv: vec2f) -> vec3f {
    return tone_map(textureSampleLevel(scene_colour, clamp_sampler, uv, 0.0).rgb);
}

fn luma(uv: vec2f) -> f32 {
    return sqrt(min(textureSampleLevel(scene_colour, clamp_sampler, uv, 0.0).g * globals.exposure, 1.0));
}

fn to_srgb(colour: vec3f) -> vec3f {
    let curve: vec3f = 1.055 * pow(colour + 1e-7, vec3f(1.0 / 2.4)) - 0.055;
    return select(curve, 12.92 * colour, colour < vec3f(0.0031308));
}

@fragment
fn finish(screen: ScreenVertex) -> @location(0) vec4f {
    var colour: vec3f = display_colour(screen.uv);
    if globals.smooths_edges != 0u {
        // As in FXAA, the differences along both diagonals give an edge's direction, and the blur follows
        // that.
        let diagonal: vec2f = 0.5 / globals.screen_size;
        let antidiagonal: vec2f = vec2f(diagonal.x, -diagonal.y);
        let falling: f32 = luma(screen.uv + diagonal) - luma(screen.uv - diagonal);
        let rising: f32 = luma(screen.uv + antidiagonal) - luma(screen.uv - antidiagonal);
        let edge: vec2f = vec2f(falling - rising, -falling - rising);
        let offset: vec2f = EDGE_BLUR * diagonal * edge / max(length(edge), MIN_EDGE_CONTRAST);
        colour = 0.5 * (display_colour(screen.uv + offset) + display_colour(screen.uv - offset));
    }
    // Half a step of noise hides banding in the sky.
    return vec4f(to_srgb(colour) + (fract(dot(screen.clip.xy, R2_STEP)) - 0.5) / 255.0, 1.0);
}
