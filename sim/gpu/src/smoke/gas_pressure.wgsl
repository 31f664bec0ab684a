// Between the smoke's dense fields and the tiles of the multigrid, and the terms of bodies that give way.
// uses: lattice, reduce

// What a unit of pressure in a cell of the tiles does to the body in a slot.
struct Touch {
    linear: vec3f,
    cell: u32,
    angular: vec3f,
    slot: u32,
}

// A body's touches, and the slots and the rows of its island's mobility.
struct Slot {
    first_touch: u32,
    touches: u32,
    first_slot: u32,
    slots: u32,
    first_entry: u32,
}

@group(0) @binding(0) var<uniform> count: u32;
// Three links and a diagonal.
@group(0) @binding(1) var<storage, read_write> links: array<vec4f>;
@group(0) @binding(2) var<storage, read> touches: array<Touch>;
@group(0) @binding(3) var<storage, read> slots: array<Slot>;
@group(0) @binding(4) var<storage, read> mobilities: array<f32>;
@group(0) @binding(5) var<storage, read_write> impulses: array<f32>;
@group(0) @binding(6) var<storage, read_write> twists: array<f32>;
// The touches' numbers in the order of their cells.
@group(0) @binding(7) var<storage, read> order: array<u32>;

fn tile_sides() -> vec3i {
    return vec3i(8, 8, select(8, 1, lattice.dimensions == 2u));
}

// Tile 0 is the void, and the others go from the bottom up.
fn tiled_cell(index: u32) -> vec3i {
    let size: vec3i = tile_sides();
    let counts: vec3i = (lattice.cells + size - 1) / size;
    let tile: i32 = i32(index) / (64 * size.z) - 1;
    let key: vec3i = vec3i(tile % counts.x, tile / (counts.x * counts.z), tile / counts.x % counts.z);
    return select(key * size + vec3i(i32(index), i32(index) / 8, i32(index) / 64) % size, vec3i(-1), tile < 0);
}

fn tiled_index(cell: vec3i) -> u32 {
    let size: vec3i = tile_sides();
    let counts: vec3i = (lattice.cells + size - 1) / size;
    let key: vec3i = cell / size;
    return u32((1 + key.x + counts.x * (key.z + counts.z * key.y)) * 64 * size.z + dot(cell % size, vec3i(1, 8, 64)));
}

// The vector field is how open each face is, and the result what ties each cell to zero.
@compute @workgroup_size(LANES)
fn link(at: Invocation) {
    let index: u32 = item_index(at);
    if index >= count {
        return;
    }
    let cell: vec3i = tiled_cell(index);
    var own: vec3f = vec3f(0.0);
    var vent: f32 = 0.0;
    for (var along: u32 = 0u; along < lattice.dimensions && is_in_box(cell); along++) {
        let low: f32 = part(along, index_of(cell));
        let high: f32 = part(along, index_of(cell) + lattice.strides[along]);
        own = with_part(own, along, low * f32(cell[along] > 0));
        vent += 2.0 * low * f32(f32(cell[along]) == lattice.low[along]) + 2.0 * high * f32(f32(cell[along] + 1) == lattice.high[along]);
    }
    links[index] = vec4f(own, 0.0);
    result[index] = vent;
}

@compute @workgroup_size(LANES)
fn convergence(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        result[index] = 2.0 * dot(parts(index) - centred(index), vec3f(1.0));
    }
}

@compute @workgroup_size(LANES)
fn to_tiles(at: Invocation) {
    if item_index(at) < count {
        let cell: vec3i = tiled_cell(item_index(at));
        result[item_index(at)] = select(0.0, source[index_of(clamp(cell, vec3i(0), lattice.cells))], is_in_box(cell));
    }
}

@compute @workgroup_size(LANES)
fn from_tiles(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = source[tiled_index(cell_of(item_index(at)))];
    }
}

// A workgroup for each slot.
@compute @workgroup_size(LANES)
fn press(at: Invocation) {
    let own: Slot = slots[min(group_index(at), count - 1u)];
    var sum: mat2x4f = mat2x4f();
    for (var i: u32 = at.lane; i < own.touches; i += LANES) {
        let touch: Touch = touches[own.first_touch + i];
        sum += source[touch.cell] * mat2x4f(vec4f(touch.linear, 0.0), vec4f(touch.angular, 0.0));
    }
    sum = group_sum_wide(at.lane, sum);
    for (var i: u32 = 0u; i < 6u && at.lane == 0u && group_index(at) < count; i++) {
        impulses[6u * group_index(at) + i] = sum[i / 3u][i % 3u];
    }
}

// A lane for each of the six parts of each slot.
@compute @workgroup_size(LANES)
fn give_way(at: Invocation) {
    if item_index(at) < 6u * count {
        let own: Slot = slots[item_index(at) / 6u];
        let row: u32 = own.first_entry + (item_index(at) - 6u * own.first_slot) * 6u * own.slots;
        var sum: f32 = 0.0;
        for (var i: u32 = 0u; i < 6u * own.slots; i++) {
            sum += mobilities[row + i] * impulses[6u * own.first_slot + i];
        }
        twists[item_index(at)] = sum;
    }
}

// The first touch of each cell sums them all.
@compute @workgroup_size(LANES)
fn displace(at: Invocation) {
    let first: u32 = item_index(at);
    if first >= count || (first > 0u && touches[order[first - 1u]].cell == touches[order[first]].cell) {
        return;
    }
    let cell: u32 = touches[order[first]].cell;
    var sum: f32 = 0.0;
    for (var i: u32 = first; i < count && touches[order[i]].cell == cell; i++) {
        let touch: Touch = touches[order[i]];
        for (var along: u32 = 0u; along < 3u; along++) {
            sum += touch.linear[along] * twists[6u * touch.slot + along] + touch.angular[along] * twists[6u * touch.slot + 3u + along];
        }
    }
    result[cell] = sum;
}
