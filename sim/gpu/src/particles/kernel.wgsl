// The smoothing kernel W(r) and its slope, as `SmoothingKernel` in sim/src/particles/kernel.rs defines them.

struct SmoothingKernel {
    outer: vec4f,
    outer_slope: vec4f,
    radius: f32,
    inner: f32,
    reach: f32,
    is_viscous: u32,
    // How many places, layers and rows the reach spans.
    span: vec3i,
}

@group(0) @binding(20) var<uniform> kernel: SmoothingKernel;
@group(0) @binding(21) var<storage, read> positions: array<vec4f>;

fn cubic(terms: vec4f, at: f32) -> f32 {
    return terms.x + at * (terms.y + at * (terms.z + at * terms.w));
}

fn weight_at(r: f32) -> f32 {
    let outer: f32 = max(kernel.radius - r, 0.0);
    let inner: f32 = max(1.0 - r, 0.0);
    return outer * outer * cubic(kernel.outer, outer) - kernel.inner * inner * inner * inner;
}

fn slope_at(r: f32) -> f32 {
    let outer: f32 = max(kernel.radius - r, 0.0);
    let inner: f32 = max(1.0 - r, 0.0);
    return 3.0 * kernel.inner * inner * inner - outer * cubic(kernel.outer_slope, outer);
}
