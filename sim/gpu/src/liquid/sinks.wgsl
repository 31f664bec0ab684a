// Takes out the moved particles that are in drains and exits. The sorted ones are spent, and lend their room.
// uses: particles, invocation, solids

// The sinks are the obstacles from `x` to `z`, and those from `y` on are exits.
@group(0) @binding(0) var<uniform> sinks: vec4u;
@group(0) @binding(1) var<storage, read_write> item_count: u32;
// Whether each particle stays, and after a scan where. There are `sinks.w` before that.
@group(0) @binding(2) var<storage, read_write> entries: array<u32>;
// How many were drained, and how many left by an exit.
@group(0) @binding(3) var<storage, read_write> removed: array<atomic<u32>, 2>;
@group(0) @binding(4) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(5) var<storage, read_write> moved_gradients: array<Gradient>;
@group(0) @binding(6) var<storage, read_write> moved_tags: array<Tag>;
@group(0) @binding(7) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(8) var<storage, read_write> gradients: array<Gradient>;
@group(0) @binding(9) var<storage, read_write> tags: array<Tag>;

@compute @workgroup_size(LANES)
fn find_survivors(at: Invocation) {
    let i: u32 = item_index(at);
    if i >= sinks.w {
        return;
    }
    let point: vec3f = vec3f(key_of(moved[i])) * tile_size() + moved[i].position;
    entries[i] = 1u;
    for (var sink: u32 = sinks.x; sink < sinks.z && entries[i] == 1u; sink++) {
        if is_in_bounds(sink, point, obstacles.list[sink].dilation) && obstacle_distance(sink, point) < 0.0 {
            entries[i] = 0u;
            atomicAdd(&removed[u32(sink >= sinks.y)], 1u);
        }
    }
}

@compute @workgroup_size(LANES)
fn compact(at: Invocation) {
    let i: u32 = item_index(at);
    if i < sinks.w && entries[i + 1u] != entries[i] {
        particles[entries[i]] = moved[i];
        if this_step.affine != 0u {
            gradients[entries[i]] = moved_gradients[i];
        }
        tags[entries[i]] = moved_tags[i];
    }
}

@compute @workgroup_size(LANES)
fn copy_back(at: Invocation) {
    let i: u32 = item_index(at);
    if i < entries[sinks.w] {
        moved[i] = particles[i];
        if this_step.affine != 0u {
            moved_gradients[i] = gradients[i];
        }
        moved_tags[i] = tags[i];
    }
    if i == 0u {
        item_count = entries[sinks.w];
    }
}
