// A seven-point matrix on a sparse grid: `(A x)_c = diagonal_c x_c − Σ_n off_diagonal_cn
// x_n`, over the six neighbours `n` of cell `c`.
// uses: tiles, row

@group(0) @binding(106) var<storage, read_write> matrix: array<Row>;
@group(0) @binding(107) var<storage, read> operand: array<f32>;

fn high_off_diagonals(near: Around) -> vec3f {
    return vec3f(
        matrix[near.high.x].off_diagonals.x,
        matrix[near.high.y].off_diagonals.y,
        matrix[near.high.z].off_diagonals.z,
    );
}

fn operands(cells: vec3u) -> vec3f {
    return vec3f(operand[cells.x], operand[cells.y], operand[cells.z]);
}

// One row of the matrix times `operand`.
fn row_times(cell: Cell) -> f32 {
    let row: Row = matrix[cell.index];
    if row.diagonal <= 0.0 {
        return 0.0;
    }
    let near: Around = around(cell);
    let neighbour_sum: f32 =
        dot(row.off_diagonals, operands(near.low)) + dot(high_off_diagonals(near), operands(near.high));
    return row.diagonal * operand[cell.index] - neighbour_sum;
}
