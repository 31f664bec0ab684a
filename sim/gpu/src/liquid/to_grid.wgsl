// The transfer from particles to the grid (P2G); `markers/to_grid.rs` in `flotsam-sim` has the equation. The
// CPU scatters, but here each cell gathers from the 27 around it, so no two threads write to one place.
// uses: particles, tiles, domain

@group(0) @binding(0) var<storage, read> particles: array<Particle>;
@group(0) @binding(1) var<storage, read> gradients: array<Gradient>;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
// Each is for the three low faces; a weight also has the density at the centre.
@group(0) @binding(3) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> momenta: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> velocities: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> masses: array<vec4f>;
// The particles near thin walls are left to `sided_sums.wgsl`.
@group(0) @binding(7) var<storage, read> sidings: array<vec2u>;
@group(0) @binding(8) var<uniform> has_sidings: u32;

fn slope(particle: u32, axis: u32) -> vec3f {
    return vec3f(
        gradients[particle][3u * axis],
        gradients[particle][3u * axis + 1u],
        gradients[particle][3u * axis + 2u],
    );
}

// A cell's weights and momenta.
fn gather(cell: Cell, with_velocity: bool) -> mat2x4f {
    // Holding particles within the outermost samples mirrors the liquid at the walls.
    let first: vec3f = -vec3f(coordinates(cell));
    let last: vec3f = vec3f(domain.cells) + first;
    var weight: vec4f = vec4f(0.0);
    var momentum: vec3f = vec3f(0.0);
    for (var slot: u32 = select(0u, 9u, is_flat()); slot < select(27u, 18u, is_flat()); slot++) {
        let source: Cell = cell_near(cell, slot_offset(slot));
        let shift: vec3f = vec3f(slot_offset(slot) - source.offset);
        let end: u32 = starts[source.index + 1u];
        for (var i: u32 = starts[source.index]; i < end; i++) {
            if has_sidings != 0u && sidings[i].x != 0u {
                continue;
            }
            let at: vec3f = particles[i].position + shift;
            let from_centre: vec3f = clamp(at - 0.5, first, last - 1.0);
            let from_face: vec3f = clamp(at, first, last);
            let centre: vec3f = max(1.0 - abs(from_centre), vec3f(0.0));
            let faces: vec3f = max(1.0 - abs(from_face), vec3f(0.0)) * centre.yzx * centre.zxy;
            weight += vec4f(faces, centre.x * centre.y * centre.z);
            if with_velocity {
                var velocity: vec3f = particles[i].velocity;
                if this_step.affine != 0u {
                    velocity -= vec3f(
                        dot(slope(i, 0u), vec3f(from_face.x, from_centre.yz)),
                        dot(slope(i, 1u), vec3f(from_centre.x, from_face.y, from_centre.z)),
                        dot(slope(i, 2u), vec3f(from_centre.xy, from_face.z)),
                    );
                }
                momentum += faces * velocity;
            }
        }
    }
    return mat2x4f(weight, vec4f(momentum, 0.0)) * select(0.125, 0.25, is_flat());
}

@compute @workgroup_size(LANES)
fn gather_all(at: Invocation) {
    if !is_spare(at) {
        let sums: mat2x4f = gather(this_cell(at), true);
        weights[this_cell(at).index] = sums[0];
        momenta[this_cell(at).index] = sums[1];
    }
}

@compute @workgroup_size(LANES)
fn gather_density(at: Invocation) {
    if !is_spare(at) {
        velocities[this_cell(at).index] = vec4f(vec3f(0.0), gather(this_cell(at), false)[0].w);
    }
}

// The velocity on the low faces, and the density.
@compute @workgroup_size(LANES)
fn divide(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let near: Around = around(this_cell(at));
    var weight: vec4f = vec4f(0.0);
    var momentum: vec4f = vec4f(0.0);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        weight += weights[near.low[axis]] + weights[near.high[axis]];
        momentum += momenta[near.low[axis]] + momenta[near.high[axis]];
    }
    let velocity: vec4f = (momenta[cell] + NEIGHBOUR_SHARE * momentum)
        / max(weights[cell] + NEIGHBOUR_SHARE * weight, vec4f(1e-20));
    velocities[cell] = vec4f(velocity.xyz, weights[cell].w);
    masses[cell] = weights[cell];
}
