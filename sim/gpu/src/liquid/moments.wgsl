// The sums over the particles that give the liquid's energy and its momentum.
// uses: particles, tiles, reduce

@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> particles: array<Particle>;
// For each tile: the sum of the positions in cells, and then that of the squared speeds; next, that of the velocities.
@group(0) @binding(2) var<storage, read_write> tile_moments: array<mat2x4f>;
@group(0) @binding(3) var<storage, read_write> moments: array<mat2x4f>;

@compute @workgroup_size(LANES)
fn sum_tiles(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let tile: u32 = group_index(at) + 1u;
    let first: u32 = starts[tile * cells_per_tile()];
    let end: u32 = starts[(tile + 1u) * cells_per_tile()];
    var sum: mat2x4f = mat2x4f();
    for (var i: u32 = first + at.lane; i < end; i += LANES) {
        let velocity: vec3f = particles[i].velocity;
        sum += mat2x4f(vec4f(particles[i].position, dot(velocity, velocity)), vec4f(velocity, 0.0));
    }
    sum = group_sum_wide(at.lane, sum);
    if at.lane == 0u {
        sum[0] += vec4f(vec3f(corner_of(tile)) * f32(end - first), 0.0);
        tile_moments[group_index(at)] = sum;
    }
}

@compute @workgroup_size(LANES)
fn sum_all(at: Invocation) {
    var sum: mat2x4f = mat2x4f();
    for (var tile: u32 = at.lane; tile < tiles.count; tile += LANES) {
        sum += tile_moments[tile];
    }
    sum = group_sum_wide(at.lane, sum);
    if at.lane == 0u {
        moments[0] = sum;
    }
}
