// A playback frame's particles on the mesher's finer grid. A workgroup takes one bucket.
// uses: buckets, domain, invocation

struct Meshing {
    // Fine cells along each side of a solver cell, and in all of one.
    stretch: vec3f,
    cells_per_cell: f32,
    bucket_count: u32,
    // How far the blur carries a particle, in fine cells.
    margin: f32,
    droplet_radius: f32,
}

struct Place {
    key: vec3i,
    position: vec3f,
}

@group(0) @binding(116) var<uniform> meshing: Meshing;
@group(0) @binding(117) var<storage, read> buckets: array<Bucket>;
@group(0) @binding(118) var<storage, read> position_codes: array<u32>;

// The first of this lane's particles, and the end of the bucket's.
fn particle_range(at: Invocation) -> vec2u {
    if group_index(at) >= meshing.bucket_count {
        return vec2u(0u);
    }
    return vec2u(buckets[group_index(at)].start + at.lane, buckets[group_index(at) + 1u].start);
}

fn place_of(at: Invocation, particle: u32) -> Place {
    let code: vec3u = (vec3u(position_codes[particle]) >> vec3u(0u, 10u, 20u)) & vec3u(1023u);
    let fine: vec3f = (vec3f(code) + 0.5) / STEPS_PER_CELL * meshing.stretch;
    let child: vec3f = min(floor(fine / tile_size()), meshing.stretch - 1.0);
    return Place(
        buckets[group_index(at)].key * vec3i(meshing.stretch) + vec3i(child),
        fine - child * tile_size(),
    );
}
