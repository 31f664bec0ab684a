// The transfer from the grid to the particles (G2P), their advection, and their collisions with bodies.
// `to_particles.rs` and `advect.rs` in `liquid/` of `flotsam-sim` have the equations. A workgroup takes the
// particles in one layer of a tile.
// uses: flow, advance, layer_particles, solids

@group(0) @binding(1) var<storage, read> source: array<Flow>;
@group(0) @binding(2) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(3) var<storage, read> gradients: array<Gradient>;
@group(0) @binding(4) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(5) var<storage, read_write> moved_gradients: array<Gradient>;
@group(0) @binding(7) var<storage, read> tags: array<Tag>;
@group(0) @binding(8) var<storage, read_write> moved_tags: array<Tag>;
// Each material's viscosity when it is fresh and when it has set, and the share of the way that it goes in a
// second.
@group(0) @binding(9) var<storage, read> materials: array<vec4f>;

struct Sample {
    values: vec2f,
    // Of the first value.
    gradient: vec3f,
}


// The two samples along x from `offset`.
fn sample_row(tile: u32, offset: vec3i, kind: u32) -> vec4f {
    return vec4f(
        source[cell_from(tile, offset).index].samples[kind],
        source[cell_from(tile, offset + vec3i(1, 0, 0)).index].samples[kind],
    );
}

// Kinds 0 to 2 are on the faces across each axis, and 3 is at the centres.
fn sample_flow(tile: u32, position: vec3f, kind: u32) -> Sample {
    let offset: vec3f = 0.5 * vec3f(1 - unit(kind));
    let corner: vec3f = vec3f(corner_of(tile));
    let at: vec3f = clamp(position - offset, -corner, vec3f(domain.cells) - corner - 2.0 * offset);
    let base: vec3i = vec3i(floor(at));
    let along: vec3f = at - floor(at);
    let front: vec4f = sample_row(tile, base, kind);
    let back: vec4f = sample_row(tile, base + vec3i(0, 0, 1), kind);
    let front_rise: vec4f = sample_row(tile, base + vec3i(0, 1, 0), kind) - front;
    let back_rise: vec4f = sample_row(tile, base + vec3i(0, 1, 1), kind) - back;
    let depth: vec4f = (back + along.y * back_rise) - (front + along.y * front_rise);
    let row: vec4f = front + along.y * front_rise + along.z * depth;
    let rise: vec4f = mix(front_rise, back_rise, along.z);
    return Sample(
        mix(row.xy, row.zw, along.x),
        vec3f(row.z - row.x, mix(rise.x, rise.z, along.x), mix(depth.x, depth.z, along.x)),
    );
}

@compute @workgroup_size(LANES)
fn transfer_and_advect(at: Invocation) {
    let tile: u32 = group_index(at) + 1u;
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        let particle: Particle = particles[i];
        let centres: vec2f = sample_flow(tile, particle.position, 3u).values;
        let grid_weight: f32 = weight_of_grid(centres);
        let x: Sample = sample_flow(tile, particle.position, 0u);
        let y: Sample = sample_flow(tile, particle.position, 1u);
        let z: Sample = sample_flow(tile, particle.position, 2u);
        let following: vec3f =
            particle.velocity * this_step.flip_ratio + vec3f(x.values.x, y.values.x, z.values.x);
        moved[i] = advanced(particle, following, vec3f(x.values.y, y.values.y, z.values.y), grid_weight);

        if this_step.affine != 0u && this_step.dt > 0.0 {
            moved_gradients[i] = gradient_of(mat3x3f(x.gradient, y.gradient, z.gradient) * grid_weight);
        } else if this_step.affine != 0u {
            moved_gradients[i] = gradients[i];
        }
    }
}

// A long path is followed as the body sees it, so that nothing gets through a wall however fast either moves.
fn push_out_of(body: u32, corner: vec3f, i: u32) {
    let solid = &obstacles.list[body];
    let shift: vec3f =
        to_cells(rotated((*solid).motion_rotation, to_world(corner)) + (*solid).motion_translation) - corner;
    let start: vec3f = rotated((*solid).motion_rotation, particles[i].position) + shift;
    let end: vec3f = moved[i].position;
    let margin: f32 = (*solid).dilation * domain.cell;
    if !bounds_meet(body, to_world(corner + min(start, end)) - margin, to_world(corner + max(start, end))
        + margin) {
        return;
    }
    let clearance: f32 = obstacle_distance(body, corner + end);
    if clearance >= 0.0 && distance(start, end) < clearance + 1.0 {
        return;
    }
    let strides: f32 = clamp(ceil(distance(start, end) / SWEEP_STRIDE), 1.0, MAX_SWEEP_STRIDES);
    var position: vec3f = start;
    var normal: vec3f = vec3f(0.0);
    for (var left: f32 = strides; left > 0.0; left -= 1.0) {
        position += (end - start) / strides;
        let depth: f32 = -obstacle_distance(body, corner + position);
        if depth > select(SWEEP_DEPTH, 0.0, left == 1.0) {
            normal = obstacle_normal(body, corner + position);
            moved[i].velocity = stop_at(body, corner + position, normal, moved[i].velocity);
            position += normal * min(depth + WALL_MARGIN, MAX_PUSH_OUT);
        }
    }
    let low: vec3f = max(WALL_MARGIN - corner, TILE_EDGE_MARGIN - tile_size());
    let high: vec3f = min(domain.extent - WALL_MARGIN - corner, 2.0 * tile_size() - TILE_EDGE_MARGIN);
    var held: vec3f = clamp(position, low, high);
    if distance(held, position) >= SQUEEZE_DEPTH {
        // The tank's wall holds it inside the body, so it is squeezed out along that wall.
        let is_free: vec3<bool> = (held == position) & vec3(true, true, !is_flat());
        let lean: vec3f = select(vec3f(0.0), normal, is_free);
        let outward: vec3f = select(vec3f(0.0), corner + held - (*solid).centre, is_free);
        let away: vec3f = unit_or(select(outward, lean, length(lean) > SQUEEZE_LEAN), vec3f(0.0));
        held += min(distance(held, position) / max(length(lean), SQUEEZE_LEAN), MAX_PUSH_OUT) * away;
    }
    moved[i].position = clamp(held, low, high);
}

@compute @workgroup_size(LANES)
fn age(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        var tag: Tag = tags[i];
        if this_step.tagged != 0u {
            tag.material = min(
                tag.material + FULL_AGE * this_step.dt * materials[u32(tag.material)].z,
                floor(tag.material) + FULL_AGE,
            );
        }
        moved_tags[i] = tag;
    }
}

@compute @workgroup_size(LANES)
fn push_out(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var body: u32 = 0u; body < obstacles.count && range.x < range.y; body++) {
        let corner: vec3f = vec3f(corner_of(group_index(at) + 1u));
        if !is_thin_walled(body) && nears_tile(body, corner, MAX_DISPLACEMENT + 2.0) {
            for (var i: u32 = range.x; i < range.y; i += LANES) {
                push_out_of(body, corner, i);
            }
        }
    }
}
