// Quantises the particles for playback, as the CPU does.
// uses: particles, buckets, tiles

@group(0) @binding(0) var<storage, read> item_count: u32;
@group(0) @binding(1) var<storage, read> particles: array<Particle>;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> buckets: array<Bucket>;
@group(0) @binding(4) var<storage, read_write> position_codes: array<u32>;
@group(0) @binding(5) var<storage, read_write> velocity_codes: array<u32>;
@group(0) @binding(6) var<uniform> top_speed: f32;
@group(0) @binding(7) var<storage, read> tags: array<Tag>;
// The ids, and then any sources.
@group(0) @binding(8) var<storage, read_write> tag_codes: array<u32>;
@group(0) @binding(9) var<storage, read> pressure: array<f32>;
@group(0) @binding(10) var<storage, read_write> kept_pressure: array<f32>;
@group(0) @binding(11) var<storage, read_write> kept_keys: array<vec4i>;

fn code_of(steps: vec3f) -> u32 {
    return dot(vec3u(round(clamp(steps, vec3f(0.0), vec3f(1023.0)))), vec3u(1u, 1u << 10u, 1u << 20u));
}

@compute @workgroup_size(LANES)
fn list_buckets(at: Invocation) {
    let bucket: u32 = item_index(at);
    if bucket <= tiles.count {
        buckets[bucket] =
            Bucket(tiles.list[min(bucket + 1u, tiles.count)].key, starts[(bucket + 1u) * cells_per_tile()]);
    }
}

@compute @workgroup_size(LANES)
fn quantise(at: Invocation) {
    let i: u32 = item_index(at);
    if i < item_count {
        position_codes[i] = code_of(particles[i].position * STEPS_PER_CELL - 0.5);
        velocity_codes[i] =
            code_of(particles[i].velocity * (SPEED_STEPS / max(top_speed, 1e-20)) + SPEED_STEPS);
        tag_codes[i] = tags[i].id;
        if this_step.tagged != 0u {
            tag_codes[item_count + i] = u32(tags[i].material);
        }
    }
}

// The tiles change before a frame is packed, so its pressure is set aside with their keys.
@compute @workgroup_size(LANES)
fn keep_pressure(at: Invocation) {
    if !is_spare(at) {
        kept_pressure[this_cell(at).index - cells_per_tile()] = pressure[this_cell(at).index];
        kept_keys[group_index(at)] = vec4i(tiles.list[this_cell(at).tile].key, 0);
    }
}
