// The levels and the V-cycle of `grid/multigrid.rs` in `flotsam-sim`. Kernels between two levels run over the
// finer one.
//
// A smoothing sweep is `x ← x + ω D⁻¹ (b − A x)`, with `D` the diagonal of `A` and `ω` a Chebyshev weight.
// Restriction sums the residuals of the eight merged cells, and prolongation copies the coarse value to them.
// The coarse matrix is half of the Galerkin product.
// uses: laplacian, cell_box

// What the diagonal has beyond the sum of the off-diagonals.
@group(0) @binding(0) var<storage, read> extra_diagonal: array<f32>;
@group(0) @binding(1) var<storage, read> rhs: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;
@group(0) @binding(3) var<storage, read_write> coarse_matrix: array<Row>;
@group(0) @binding(4) var<storage, read_write> coarse: array<f32>;
@group(0) @binding(5) var<uniform> weight: f32;
// The coarser level's cells if it is dense, and otherwise empty.
@group(0) @binding(6) var<uniform> coarse_box: CellBox;

// The coarse cell that a fine one is part of.
fn parent_of(cell: Cell) -> u32 {
    if coarse_box.count > 0u {
        return index_in(coarse_box, coordinates(cell) / 2);
    }
    let half: vec3i = tiles.list[cell.tile].key % 2;
    return cell_in(tiles.list[cell.tile].parent, 4 * half + cell.offset / 2).index;
}

// A workgroup merges a whole tile: this is the first of the eight cells that a lane merges.
fn first_merged(at: Invocation) -> Cell {
    return cell_in(group_index(at) + 1u, 2 * unflatten(at.lane, vec3i(4)));
}

fn merged_count() -> u32 {
    return select(8u, 4u, tiles.window.depth == 1u);
}

fn merged(first: Cell, i: u32) -> Cell {
    return cell_in(first.tile, first.offset + vec3i(vec3u(i, i >> 1u, i >> 2u) & vec3u(1u)));
}

@compute @workgroup_size(LANES)
fn clear_level(at: Invocation) {
    if !is_spare(at) {
        matrix[this_cell(at).index] = Row();
        result[this_cell(at).index] = 0.0;
    }
}

// Also sums the finer level's diagonal.
@compute @workgroup_size(LANES)
fn coarsen(at: Invocation) {
    let first: Cell = first_merged(at);
    if is_spare(at) || first.offset.z >= i32(tiles.window.depth) {
        return;
    }
    var sum: vec4f = vec4f(0.0);
    for (var i: u32 = 0u; i < merged_count(); i++) {
        let cell: Cell = merged(first, i);
        let both: vec3f = matrix[cell.index].off_diagonals + high_off_diagonals(around(cell));
        matrix[cell.index].diagonal = extra_diagonal[cell.index] + both.x + both.y + both.z;
        // Only the off-diagonals that leave the merged cell remain.
        sum += vec4f(
            matrix[cell.index].off_diagonals * vec3f(cell.offset == first.offset),
            extra_diagonal[cell.index],
        );
    }
    coarse_matrix[parent_of(first)].off_diagonals = 0.5 * sum.xyz;
    coarse[parent_of(first)] = 0.5 * sum.w;
}

fn first_sweep(cell: u32) -> f32 {
    let diagonal: f32 = matrix[cell].diagonal;
    return select(0.0, FIRST_RELAXATION * rhs[cell] / diagonal, diagonal > 0.0);
}

fn first_sweeps(cells: vec3u) -> vec3f {
    return vec3f(first_sweep(cells.x), first_sweep(cells.y), first_sweep(cells.z));
}

// Both sweeps from a guess of zero, in one pass.
@compute @workgroup_size(LANES)
fn relax_from_zero(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let row: Row = matrix[cell.index];
    var value: f32 = 0.0;
    if row.diagonal > 0.0 {
        let near: Around = around(cell);
        let neighbour_sum: f32 = dot(row.off_diagonals, first_sweeps(near.low))
            + dot(high_off_diagonals(near), first_sweeps(near.high));
        let first: f32 = first_sweep(cell.index);
        value = first + SECOND_RELAXATION * ((rhs[cell.index] + neighbour_sum) / row.diagonal - first);
    }
    result[cell.index] = value;
}

@compute @workgroup_size(LANES)
fn relax(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let diagonal: f32 = matrix[cell.index].diagonal;
    let relaxed: f32 = operand[cell.index] + weight * (rhs[cell.index] - row_times(cell)) / diagonal;
    result[cell.index] = select(0.0, relaxed, diagonal > 0.0);
}

@compute @workgroup_size(LANES)
fn restrict_residual(at: Invocation) {
    let first: Cell = first_merged(at);
    if is_spare(at) || first.offset.z >= i32(tiles.window.depth) {
        return;
    }
    var sum: f32 = 0.0;
    for (var i: u32 = 0u; i < merged_count(); i++) {
        let cell: Cell = merged(first, i);
        sum += select(0.0, rhs[cell.index] - row_times(cell), matrix[cell.index].diagonal > 0.0);
    }
    coarse[parent_of(first)] = sum;
}

// An unknown with the coarser level's correction. A missing tile has no parent, but no row refers to it.
fn corrected(cell: u32) -> f32 {
    if cell < cells_per_tile() {
        return 0.0;
    }
    return operand[cell] + coarse[parent_of(cell_of(cell))];
}

fn all_corrected(cells: vec3u) -> vec3f {
    return vec3f(corrected(cells.x), corrected(cells.y), corrected(cells.z));
}

@compute @workgroup_size(LANES)
fn correct_and_relax(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let row: Row = matrix[cell.index];
    var value: f32 = 0.0;
    if row.diagonal > 0.0 {
        let near: Around = around(cell);
        let neighbour_sum: f32 = dot(row.off_diagonals, all_corrected(near.low))
            + dot(high_off_diagonals(near), all_corrected(near.high));
        value = mix(corrected(cell.index), (rhs[cell.index] + neighbour_sum) / row.diagonal, weight);
    }
    result[cell.index] = value;
}
