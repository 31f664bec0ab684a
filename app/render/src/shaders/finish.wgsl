// From samples of linear light to sRGB pixels.

// Blending makes it a running mean.
@fragment
fn accumulate(screen: Screen) -> @location(0) vec4f {
    let light: vec3f = texel(light_so_far, screen.uv).rgb;
    // This also drops what is not a number.
    return vec4f(select(vec3f(0.0), min(light, vec3f(6e4)), light > vec3f(0.0)), 1.0);
}

fn displayed(uv: vec2f) -> vec3f {
    return for_display(textureSampleLevel(light_so_far, smooth_sampler, uv, 0.0).rgb);
}

fn brightness(uv: vec2f) -> f32 {
    return sqrt(min(textureSampleLevel(light_so_far, smooth_sampler, uv, 0.0).g * globals.background.w, 1.0));
}

@fragment
fn finish(screen: Screen) -> @location(0) vec4f {
    var colour: vec3f = displayed(screen.uv);
    if globals.output.y > 0.0 {
        // With one sample, it blurs along an edge and not across it.
        let half: vec2f = 0.5 / globals.screen.xy;
        let falling: f32 = brightness(screen.uv + half) - brightness(screen.uv - half);
        let rising: f32 = brightness(screen.uv + vec2f(half.x, -half.y)) - brightness(screen.uv - vec2f(half.x, -half.y));
        let along: vec2f = vec2f(falling - rising, -falling - rising);
        let offset: vec2f = 1.2 * half * along / max(length(along), 0.05);
        colour = 0.5 * (displayed(screen.uv + offset) + displayed(screen.uv - offset));
    }
    let encoded: vec3f = select(1.055 * pow(colour + 1e-7, vec3f(1.0 / 2.4)) - 0.055, 12.92 * colour, colour < vec3f(0.0031308));
    // Half a step of noise hides banding in the sky.
    return vec4f(encoded + (fract(dot(screen.clip.xy, vec2f(0.7548777, 0.5698403))) - 0.5) / 255.0, 1.0);
}
