// How much a particle counts at a distance.

struct SmoothingKernel {
    outer: vec4f,
    outer_slope: vec4f,
    outer_curvature: vec4f,
    radius: f32,
    inner: f32,
    reach: f32,
    is_link: u32,
    // How many places, layers and rows the reach spans.
    span: vec3i,
}

@group(0) @binding(20) var<uniform> kernel: SmoothingKernel;
@group(0) @binding(21) var<storage, read> positions: array<vec4f>;

fn cubic(terms: vec4f, at: f32) -> f32 {
    return terms.x + at * (terms.y + at * (terms.z + at * terms.w));
}

fn weight_at(apart: f32) -> f32 {
    let outer: f32 = max(kernel.radius - apart, 0.0);
    let inner: f32 = max(1.0 - apart, 0.0);
    return outer * outer * cubic(kernel.outer, outer) - kernel.inner * inner * inner * inner;
}

fn slope_at(apart: f32) -> f32 {
    let outer: f32 = max(kernel.radius - apart, 0.0);
    let inner: f32 = max(1.0 - apart, 0.0);
    return 3.0 * kernel.inner * inner * inner - outer * cubic(kernel.outer_slope, outer);
}

fn curvature_at(apart: f32) -> f32 {
    return cubic(kernel.outer_curvature, max(kernel.radius - apart, 0.0)) - 6.0 * kernel.inner * max(1.0 - apart, 0.0);
}
