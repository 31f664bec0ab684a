// Transfers between the smoke's dense fields and the tiles of the multigrid, and the coupled bodies' term
// `Jᵀ M⁻¹ J p` (Batty, Bertails and Bridson 2007). `smoke/kernels.rs` in `flotsam-sim` states the system.
// uses: lattice, reduce

// An entry of `J`: what a unit of pressure in a cell of the tiles does to the body in a slot.
struct JacobianEntry {
    linear: vec3f,
    cell: u32,
    angular: vec3f,
    slot: u32,
}

// A body's entries of `J`, and the slots and the rows of its island's mobility.
struct Slot {
    first_entry: u32,
    entries: u32,
    first_slot: u32,
    slots: u32,
    first_mobility: u32,
}

@group(0) @binding(0) var<uniform> count: u32;
// Three off-diagonal entries and a diagonal.
@group(0) @binding(1) var<storage, read_write> off_diagonals: array<vec4f>;
@group(0) @binding(2) var<storage, read> jacobian: array<JacobianEntry>;
@group(0) @binding(3) var<storage, read> slots: array<Slot>;
@group(0) @binding(4) var<storage, read> mobilities: array<f32>;
@group(0) @binding(5) var<storage, read_write> impulses: array<f32>;
@group(0) @binding(6) var<storage, read_write> twists: array<f32>;
// The entries' numbers in the order of their cells.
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
    let within: vec3i = vec3i(i32(index), i32(index) / 8, i32(index) / 64) % size;
    return select(key * size + within, vec3i(-1), tile < 0);
}

fn tiled_index(cell: vec3i) -> u32 {
    let size: vec3i = tile_sides();
    let counts: vec3i = (lattice.cells + size - 1) / size;
    let key: vec3i = cell / size;
    let tile: i32 = 1 + key.x + counts.x * (key.z + counts.z * key.y);
    return u32(tile * 64 * size.z + dot(cell % size, vec3i(1, 8, 64)));
}

// The vector field is the open fraction of each face. The result is the Dirichlet part of the diagonal: the
// pressure is zero on an open side, half a cell from the centre.
@compute @workgroup_size(LANES)
fn assemble(at: Invocation) {
    let index: u32 = item_index(at);
    if index >= count {
        return;
    }
    let cell: vec3i = tiled_cell(index);
    var low_faces: vec3f = vec3f(0.0);
    var dirichlet: f32 = 0.0;
    for (var along: u32 = 0u; along < lattice.dimensions && is_in_box(cell); along++) {
        let low: f32 = component(along, index_of(cell));
        let high: f32 = component(along, index_of(cell) + lattice.strides[along]);
        low_faces = with_component(low_faces, along, low * f32(cell[along] > 0));
        dirichlet += 2.0 * low * f32(f32(cell[along]) == lattice.low[along])
            + 2.0 * high * f32(f32(cell[along] + 1) == lattice.high[along]);
    }
    off_diagonals[index] = vec4f(low_faces, 0.0);
    result[index] = dirichlet;
}

@compute @workgroup_size(LANES)
fn convergence(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        result[index] = 2.0 * dot(components(index) - centred(index), vec3f(1.0));
    }
}

@compute @workgroup_size(LANES)
fn to_tiles(at: Invocation) {
    if item_index(at) < count {
        let cell: vec3i = tiled_cell(item_index(at));
        result[item_index(at)] =
            select(0.0, source[index_of(clamp(cell, vec3i(0), lattice.cells))], is_in_box(cell));
    }
}

@compute @workgroup_size(LANES)
fn from_tiles(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = source[tiled_index(cell_of(item_index(at)))];
    }
}

// `impulses = J source`, with a workgroup for each slot.
@compute @workgroup_size(LANES)
fn apply_jacobian(at: Invocation) {
    let body: Slot = slots[min(group_index(at), count - 1u)];
    var sum: mat2x4f = mat2x4f();
    for (var i: u32 = at.lane; i < body.entries; i += LANES) {
        let entry: JacobianEntry = jacobian[body.first_entry + i];
        sum += source[entry.cell] * mat2x4f(vec4f(entry.linear, 0.0), vec4f(entry.angular, 0.0));
    }
    sum = group_sum_wide(at.lane, sum);
    for (var i: u32 = 0u; i < 6u && at.lane == 0u && group_index(at) < count; i++) {
        impulses[6u * group_index(at) + i] = sum[i / 3u][i % 3u];
    }
}

// `twists = M⁻¹ impulses`, with a lane for each of the six components of each slot.
@compute @workgroup_size(LANES)
fn apply_mobility(at: Invocation) {
    if item_index(at) < 6u * count {
        let body: Slot = slots[item_index(at) / 6u];
        let row: u32 = body.first_mobility + (item_index(at) - 6u * body.first_slot) * 6u * body.slots;
        var sum: f32 = 0.0;
        for (var i: u32 = 0u; i < 6u * body.slots; i++) {
            sum += mobilities[row + i] * impulses[6u * body.first_slot + i];
        }
        twists[item_index(at)] = sum;
    }
}

// `result = Jᵀ twists`. The first entry of each cell sums them all.
@compute @workgroup_size(LANES)
fn apply_transpose(at: Invocation) {
    let first: u32 = item_index(at);
    if first >= count || (first > 0u && jacobian[order[first - 1u]].cell == jacobian[order[first]].cell) {
        return;
    }
    let cell: u32 = jacobian[order[first]].cell;
    var sum: f32 = 0.0;
    for (var i: u32 = first; i < count && jacobian[order[i]].cell == cell; i++) {
        let entry: JacobianEntry = jacobian[order[i]];
        for (var along: u32 = 0u; along < 3u; along++) {
            sum += entry.linear[along] * twists[6u * entry.slot + along]
                + entry.angular[along] * twists[6u * entry.slot + 3u + along];
        }
    }
    result[cell] = sum;
}
