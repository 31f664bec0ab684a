// Sums, extents and hashes of whole fields. `smoke/kernels.rs` in `flotsam-sim` describes them.
// uses: lattice, reduce

// The values that one thread adds up, so that little has to be read back.
const RUN: u32 = 16u;

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<uniform> threshold: f32;
// They start at zero.
@group(0) @binding(2) var<storage, read_write> tallies: array<atomic<u32>>;
@group(0) @binding(3) var<uniform> layers: u32;

var<workgroup> peaks: array<f32, LANES>;

// For each workgroup: the sum of the values, the sum of their magnitudes, and the largest of those.
@compute @workgroup_size(LANES)
fn sums(at: Invocation) {
    var terms: vec4f = vec4f(0.0);
    var peak: f32 = 0.0;
    for (var i: u32 = 0u; i < RUN; i++) {
        let index: u32 = (group_index(at) * RUN + i) * LANES + at.lane;
        if is_in_box(cell_of(index)) {
            terms += vec4f(source[index], abs(source[index]), 0.0, 0.0);
            peak = max(peak, abs(source[index]));
        }
    }
    peaks[at.lane] = peak;
    terms = group_sum_wide(at.lane, mat2x4f(terms, vec4f(0.0)))[0];
    if at.lane == 0u && group_index(at) * LANES < count {
        for (var i: u32 = 1u; i < LANES; i++) {
            peak = max(peak, peaks[i]);
        }
        result[3u * group_index(at)] = terms.x;
        result[3u * group_index(at) + 1u] = terms.y;
        result[3u * group_index(at) + 2u] = peak;
    }
}

// For each axis, the cells from the first one over the threshold to the box's end, and from its start to the last.
@compute @workgroup_size(LANES)
fn cells_over(at: Invocation) {
    let cell: vec3i = cell_of(item_index(at));
    let inset: vec3i = i32(layers) * vec3i(1, 1, i32(lattice.dimensions) - 2);
    if is_in_box(cell - inset) && is_in_box(cell + inset) && abs(source[item_index(at)]) > threshold {
        for (var along: u32 = 0u; along < 3u; along++) {
            atomicMax(&tallies[along], u32(lattice.cells[along] - cell[along]));
            atomicMax(&tallies[3u + along], u32(cell[along] + 1));
        }
    }
}

@compute @workgroup_size(LANES)
fn digest(at: Invocation) {
    var hashes: vec2u = vec2u(0u);
    for (var i: u32 = 0u; i < RUN; i++) {
        let index: u32 = (group_index(at) * RUN + i) * LANES + at.lane;
        if index < lattice.length {
            let first: u32 = (bitcast<u32>(source[index]) ^ (index * 0x9e3779b9u)) * 0x85ebca6bu;
            let second: u32 = (first ^ (first >> 13u)) * 0xc2b2ae35u;
            hashes += vec2u(first ^ (first >> 16u), second ^ (second >> 16u));
        }
    }
    atomicAdd(&tallies[0], hashes.x);
    atomicAdd(&tallies[1], hashes.y);
}
