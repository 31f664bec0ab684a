// From the grid back to particles, which then move and are kept out of bodies. A workgroup takes the
// particles in one layer of a tile.
// uses: flow, particles, tiles, solids

@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> source: array<Flow>;
@group(0) @binding(2) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(3) var<storage, read> gradients: array<Gradient>;
@group(0) @binding(4) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(5) var<storage, read_write> moved_gradients: array<Gradient>;
@group(0) @binding(6) var<uniform> speed_limit: f32;
@group(0) @binding(7) var<storage, read> tags: array<Tag>;
@group(0) @binding(8) var<storage, read_write> moved_tags: array<Tag>;
// Each one's viscosity when it is fresh and when it has set, and the share of the way that it goes in a second.
@group(0) @binding(9) var<storage, read> materials: array<vec4f>;

struct Sample {
    values: vec2f,
    // Of the first value.
    gradient: vec3f,
}

// The first of this lane's particles, and the end of the layer's.
fn own_particles(at: Invocation) -> vec2u {
    if is_spare(at) {
        return vec2u(0u);
    }
    let first_cell: u32 = own_cell(at).index - at.lane;
    return vec2u(starts[first_cell] + at.lane, starts[first_cell + LANES]);
}

// The two samples along x from `offset`.
fn sample_row(tile: u32, offset: vec3i, kind: u32) -> vec4f {
    return vec4f(source[cell_from(tile, offset).index].samples[kind], source[cell_from(tile, offset + vec3i(1, 0, 0)).index].samples[kind]);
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
    return Sample(mix(row.xy, row.zw, along.x), vec3f(row.z - row.x, mix(rise.x, rise.z, along.x), mix(depth.x, depth.z, along.x)));
}

@compute @workgroup_size(LANES)
fn carry(at: Invocation) {
    let tile: u32 = group_index(at) + 1u;
    let range: vec2u = own_particles(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        var particle: Particle = particles[i];
        let centres: vec2f = sample_flow(tile, particle.position, 3u).values;
        let held: f32 = saturate((centres.x / max(centres.y, 0.05) - FREE_SPRAY) / (HELD_SPRAY - FREE_SPRAY));
        let x: Sample = sample_flow(tile, particle.position, 0u);
        let y: Sample = sample_flow(tile, particle.position, 1u);
        let z: Sample = sample_flow(tile, particle.position, 2u);
        let flying: vec3f = particle.velocity + this_step.dt * this_step.gravity;
        let following: vec3f = particle.velocity * this_step.kept + vec3f(x.values.x, y.values.x, z.values.x);
        var velocity: vec3f = flying + held * (following - flying);
        let travel: vec3f = mix(flying * this_step.dt, vec3f(x.values.y, y.values.y, z.values.y), held);
        let position: vec3f = particle.position + clamp(travel, vec3f(-FARTHEST_TRAVEL), vec3f(FARTHEST_TRAVEL));

        let low: vec3f = WALL_MARGIN - vec3f(corner_of(tile));
        let high: vec3f = domain.extent - WALL_MARGIN - vec3f(corner_of(tile));
        velocity = select(velocity, max(velocity, vec3f(0.0)), position < low);
        particle.velocity = select(velocity, min(velocity, vec3f(0.0)), position > high);
        particle.position = clamp(position, low, high);
        moved[i] = particle;

        if this_step.affine != 0u && this_step.dt > 0.0 {
            let slopes: mat3x3f = mat3x3f(x.gradient, y.gradient, z.gradient) * held;
            moved_gradients[i] = array(
                slopes[0].x, slopes[0].y, slopes[0].z, slopes[1].x, slopes[1].y, slopes[1].z, slopes[2].x, slopes[2].y, slopes[2].z,
            );
        } else if this_step.affine != 0u {
            moved_gradients[i] = gradients[i];
        }
    }
}

// A long path is followed as the body sees it, so that nothing gets through a wall however fast either moves.
fn push_out_of(body: u32, corner: vec3f, i: u32) {
    let own = &obstacles.list[body];
    let shift: vec3f = to_cells(turned((*own).carried_turn, to_world(corner)) + (*own).carried_shift) - corner;
    let start: vec3f = turned((*own).carried_turn, particles[i].position) + shift;
    let end: vec3f = moved[i].position;
    let margin: f32 = (*own).swell * domain.cell;
    if !bounds_meet(body, to_world(corner + min(start, end)) - margin, to_world(corner + max(start, end)) + margin) {
        return;
    }
    let clearance: f32 = obstacle_distance(body, corner + end);
    if clearance >= 0.0 && distance(start, end) < clearance + 1.0 {
        return;
    }
    let strides: f32 = clamp(ceil(distance(start, end) / SWEEP_STRIDE), 1.0, 64.0);
    var position: vec3f = start;
    for (var left: f32 = strides; left > 0.0; left -= 1.0) {
        position += (end - start) / strides;
        let depth: f32 = -obstacle_distance(body, corner + position);
        if depth > select(SWEEP_DEPTH, 0.0, left == 1.0) {
            let normal: vec3f = obstacle_normal(body, corner + position);
            var advance: f32 = dot(normal, velocity_at(body, corner + position));
            // A dynamic body pays for no momentum here, so it may stop a particle but not throw it.
            advance = select(advance, min(advance, 0.0), (*own).motion == DYNAMIC);
            moved[i].velocity += max(advance - dot(normal, moved[i].velocity), 0.0) * normal;
            position += normal * min(depth + WALL_MARGIN, LARGEST_PUSH);
        }
    }
    let low: vec3f = max(WALL_MARGIN - corner, 0.01 - tile_size());
    moved[i].position = clamp(position, low, min(domain.extent - WALL_MARGIN - corner, 2.0 * tile_size() - 0.01));
}

@compute @workgroup_size(LANES)
fn age(at: Invocation) {
    let range: vec2u = own_particles(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        var tag: Tag = tags[i];
        if this_step.tagged != 0u {
            tag.material = min(tag.material + FULL_AGE * this_step.dt * materials[u32(tag.material)].z, floor(tag.material) + FULL_AGE);
        }
        moved_tags[i] = tag;
    }
}

@compute @workgroup_size(LANES)
fn push_out(at: Invocation) {
    let range: vec2u = own_particles(at);
    for (var body: u32 = 0u; body < obstacles.count && range.x < range.y; body++) {
        let corner: vec3f = vec3f(corner_of(group_index(at) + 1u));
        if nears_tile(body, corner, FARTHEST_TRAVEL + 2.0) {
            for (var i: u32 = range.x; i < range.y; i += LANES) {
                push_out_of(body, corner, i);
            }
        }
    }
}

@compute @workgroup_size(LANES)
fn limit_speed(at: Invocation) {
    let range: vec2u = own_particles(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        let speed: f32 = length(particles[i].velocity);
        if speed > speed_limit {
            particles[i].velocity *= speed_limit / speed;
        }
    }
}
