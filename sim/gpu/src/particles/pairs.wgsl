// Each particle's neighbours, as the CPU lists them.
// uses: invocation

// The step in which a pair's vector is stored.
const VECTOR_UNIT: f32 = PAIR_WEIGHT_UNIT / 32.0;

// The vector has 21 bits an axis. Those of Y are split between the low ends of both words.
struct Pair {
    other: u32,
    xy: i32,
    zy: i32,
}

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read_write> starts: array<u32>;
@group(0) @binding(2) var<storage, read_write> pairs: array<Pair>;
// A dispatch works on one batch of particles, from this one on. `pairs` holds only the batch's.
@group(0) @binding(19) var<uniform> batch_start: u32;

fn particle_index(at: Invocation) -> u32 {
    return batch_start + item_index(at);
}

// Where a particle's pairs begin and end. Past 2³² pairs `starts` wraps round, and the differences still hold.
fn pairs_of(particle: u32) -> vec2u {
    return vec2u(starts[particle], starts[particle + 1u]) - starts[batch_start];
}

fn pair_of(other: u32, codes: vec3i) -> Pair {
    return Pair(other, (codes.x << 11u) | (codes.y & 0x7ff), (codes.z << 11u) | ((codes.y >> 11u) & 0x7ff));
}

fn vector_of(pair: Pair) -> vec3f {
    let y: i32 = ((pair.zy << 21u) >> 10u) | (pair.xy & 0x7ff);
    return vec3f(vec3i(pair.xy >> 11u, y, pair.zy >> 11u)) * VECTOR_UNIT;
}
