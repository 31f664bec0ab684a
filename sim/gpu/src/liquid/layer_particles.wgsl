// For kernels in which a workgroup takes the particles in one layer of a tile.
// uses: tiles

@group(0) @binding(120) var<storage, read> starts: array<u32>;

// The first of this lane's particles, and the end of the layer's.
fn particle_range(at: Invocation) -> vec2u {
    if is_spare(at) {
        return vec2u(0u);
    }
    let first_cell: u32 = this_cell(at).index - at.lane;
    return vec2u(starts[first_cell] + at.lane, starts[first_cell + LANES]);
}
