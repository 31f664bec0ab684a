// Finds the sealed regions by union-find, and takes the free constant out of their pressure.
// uses: laplacian, regions

@group(0) @binding(0) var<storage, read> dirichlet: array<f32>;
@group(0) @binding(1) var<storage, read> term_diagonal: array<f32>;
@group(0) @binding(2) var<storage, read_write> extra_diagonal: array<f32>;
@group(0) @binding(3) var<storage, read_write> residual: array<f32>;
@group(0) @binding(4) var<uniform> has_terms: u32;

const UP: vec3i = vec3i(0, 1, 0);

// Most cells have a free surface straight above them. A lane takes one column of a tile, from the top.
@compute @workgroup_size(LANES)
fn label_columns(at: Invocation) {
    let top: Cell = cell_in(group_index(at) + 1u, vec3i(i32(at.lane & 7u), 7, i32(at.lane >> 3u)));
    if is_spare(at) || top.offset.z >= i32(tiles.window.depth) {
        return;
    }
    var is_grounded: bool = false;
    for (var cell: Cell = cell_near(top, UP); !is_grounded && matrix[cell.index].off_diagonals.y > 0.0;
        cell = cell_near(cell, UP)) {
        is_grounded = dirichlet[cell.index] > 0.0;
    }
    for (var down: i32 = 0; down < 8; down++) {
        let cell: Cell = cell_in(top.tile, top.offset - down * UP);
        let off_diagonals: vec3f = matrix[cell.index].off_diagonals;
        is_grounded = is_grounded || dirichlet[cell.index] > 0.0;
        var label: u32 = 0u;
        if !is_grounded && any(off_diagonals + high_off_diagonals(around(cell)) > vec3f(0.0)) {
            label = cell.index;
            atomicStore(&regions[label].cells, 0u);
            atomicStore(&regions[label].push[0], 0);
            atomicStore(&regions[label].push[1], 0);
            atomicStore(&regions[label].scale, 0);
        }
        atomicStore(&labels[cell.index], label);
        is_grounded = is_grounded && off_diagonals.y > 0.0;
    }
}

fn root_of(cell: u32) -> u32 {
    var root: u32 = atomicLoad(&labels[cell]);
    for (var next: u32 = atomicLoad(&labels[root]); next != root; next = atomicLoad(&labels[root])) {
        root = next;
    }
    return root;
}

fn unite(first: u32, second: u32) {
    var a: u32 = root_of(first);
    var b: u32 = root_of(second);
    while a != b {
        // If another thread got there first, its root still has to be joined to ours.
        let before: u32 = atomicMin(&labels[max(a, b)], min(a, b));
        b = root_of(min(a, b));
        a = root_of(before);
    }
}

@compute @workgroup_size(LANES)
fn join(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let below: vec3u = around(cell).low;
    let off_diagonals: vec3f = matrix[cell.index].off_diagonals;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        if off_diagonals[axis] > 0.0 {
            unite(cell.index, below[axis]);
        }
    }
}

@compute @workgroup_size(LANES)
fn flatten_labels(at: Invocation) {
    let cell: u32 = this_cell(at).index;
    if !is_spare(at) && atomicLoad(&labels[cell]) != 0u {
        let root: u32 = root_of(cell);
        atomicStore(&labels[cell], root);
        if root != 0u {
            atomicAdd(&regions[root].cells, 1u);
        }
    }
}

// The cell's region if its pressure is fixed only up to a constant, or else 0.
fn floating_region(cell: u32) -> u32 {
    let region: u32 = atomicLoad(&labels[cell]);
    if region == 0u || has_terms == 0u {
        return region;
    }
    let push: vec2f =
        vec2f(vec2i(atomicLoad(&regions[region].push[0]), atomicLoad(&regions[region].push[1])));
    return select(region, 0u, length(push) > MIN_NET_IMPULSE * f32(atomicLoad(&regions[region].scale)));
}

// With a right side that sums to zero, pinning one cell only picks the constant.
@compute @workgroup_size(LANES)
fn pin(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        let terms: f32 = select(0.0, max(term_diagonal[cell], 0.0), has_terms != 0u);
        extra_diagonal[cell] = dirichlet[cell] + terms + f32(floating_region(cell) == cell);
    }
}

@compute @workgroup_size(LANES)
fn clear_sums(at: Invocation) {
    let cell: u32 = this_cell(at).index;
    if !is_spare(at) && atomicLoad(&labels[cell]) == cell {
        atomicStore(&regions[cell].sum[0], 0u);
        atomicStore(&regions[cell].sum[1], 0u);
    }
}

fn negated(number: vec2u) -> vec2u {
    return vec2u(~number.x + 1u, ~number.y + u32(number.x == 0u));
}

@compute @workgroup_size(LANES)
fn sum_residual(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let region: u32 = floating_region(cell);
    if region != 0u {
        let size: f32 = abs(residual[cell]) / 256.0;
        let magnitude: vec2u = vec2u(u32(fract(size) * 4294967296.0), u32(size));
        let term: vec2u = select(magnitude, negated(magnitude), residual[cell] < 0.0);
        let before: u32 = atomicAdd(&regions[region].sum[0], term.x);
        atomicAdd(&regions[region].sum[1], term.y + u32(before + term.x < before));
    }
}

// Makes the right side sum to zero over each floating region, which a solution needs.
@compute @workgroup_size(LANES)
fn remove_means(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let region: u32 = floating_region(cell);
    if region != 0u {
        let sum: vec2u = vec2u(atomicLoad(&regions[region].sum[0]), atomicLoad(&regions[region].sum[1]));
        let is_negative: bool = sum.y >= 0x80000000u;
        let magnitude: f32 =
            dot(vec2f(select(sum, negated(sum), is_negative)), vec2f(1.0 / 16777216.0, 256.0));
        residual[cell] -= select(magnitude, -magnitude, is_negative)
            / f32(atomicLoad(&regions[region].cells));
    }
}
