// Each particle's neighbours, as the CPU lists them.
// uses: invocation

const UNIT: f32 = 1.0 / 16384.0;

// The vector is in 16 bits an axis.
struct Pair {
    other: u32,
    xy: i32,
    z: i32,
}

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read_write> starts: array<u32>;
@group(0) @binding(2) var<storage, read_write> pairs: array<Pair>;

fn vector_of(pair: Pair) -> vec3f {
    return vec3f(vec3i((pair.xy << 16u) >> 16u, pair.xy >> 16u, pair.z)) * UNIT;
}
