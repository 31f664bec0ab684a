// The coarsest levels of `multigrid.wgsl`, by the same equations. One workgroup takes them all, and keeps the
// unknowns in its own memory.
// uses: cell_box, row, tile_types

const BOTTOM_LANES: u32 = 256u;
const BOTTOM_CELLS: u32 = 2048u;

@group(0) @binding(0) var<uniform> top: CellBox;
@group(0) @binding(1) var<uniform> depth: u32;
@group(0) @binding(2) var<storage, read_write> matrix: array<Row>;
@group(0) @binding(3) var<storage, read_write> extra_diagonal: array<f32>;
// The top level's.
@group(0) @binding(4) var<storage, read> rhs: array<f32>;
@group(0) @binding(5) var<storage, read_write> result: array<f32>;
// Each level's solution, and from `BOTTOM_CELLS` on the lower levels' right sides. The place of the top
// level's right side is spare.
var<workgroup> values: array<f32, 2u * BOTTOM_CELLS>;

fn coarser(box: CellBox) -> CellBox {
    let low: vec3i = box.low >> vec3u(1u);
    let size: vec3i = ((box.low + box.size - 1) >> vec3u(1u)) - low + 1;
    return CellBox(low, box.first + box.count, size, u32(size.x * size.y * size.z));
}

fn level_at(index: u32) -> CellBox {
    var box: CellBox = top;
    for (var i: u32 = 0u; i < index; i++) {
        box = coarser(box);
    }
    return box;
}

// The distances to the low and high neighbours of a level's cell `i`. They are zero where the box ends.
struct Steps {
    low: vec3u,
    high: vec3u,
}

fn steps_from(box: CellBox, i: u32) -> Steps {
    let at: vec3i = unflatten(i, box.size);
    return Steps(strides_of(box) * vec3u(at > vec3i(0)), strides_of(box) * vec3u(at < box.size - 1));
}

fn off_diagonals_above(cell: u32, steps: vec3u) -> vec3f {
    return vec3f(steps > vec3u(0u)) * vec3f(
        matrix[cell + steps.x].off_diagonals.x,
        matrix[cell + steps.y].off_diagonals.y,
        matrix[cell + steps.z].off_diagonals.z,
    );
}

fn values_at(places: vec3u) -> vec3f {
    return vec3f(values[places.x], values[places.y], values[places.z]);
}

// `rhs` has stale numbers in cells that are no unknowns.
fn right_side(box: CellBox, i: u32) -> f32 {
    if box.first == 0u {
        return rhs[i];
    }
    return values[BOTTOM_CELLS + box.first + i];
}

// Of the unknowns that are in `values` from `start` on.
fn residual(box: CellBox, i: u32, start: u32) -> f32 {
    let row: Row = matrix[box.first + i];
    if row.diagonal <= 0.0 {
        return 0.0;
    }
    let steps: Steps = steps_from(box, i);
    let neighbour_sum: f32 = dot(row.off_diagonals, values_at(start + i - steps.low))
        + dot(off_diagonals_above(box.first + i, steps.high), values_at(start + i + steps.high));
    return right_side(box, i) - row.diagonal * values[start + i] + neighbour_sum;
}

fn per_diagonal(box: CellBox, i: u32, value: f32) -> f32 {
    let diagonal: f32 = matrix[box.first + i].diagonal;
    return select(0.0, value / diagonal, diagonal > 0.0);
}

fn relax(box: CellBox, lane: u32, weight: f32, start: u32, output: u32) {
    for (var i: u32 = lane; i < box.count; i += BOTTOM_LANES) {
        values[output + i] = values[start + i] + weight * per_diagonal(box, i, residual(box, i, start));
    }
    workgroupBarrier();
}

// The place in `fine` of one of the eight cells that a coarse cell merges, or -1 if that is outside.
fn child_of(fine: CellBox, coarse: CellBox, i: u32, child: u32) -> i32 {
    let cell: vec3i = 2 * (coarse.low + unflatten(i, coarse.size)) + unflatten(child, vec3i(2));
    let is_inside: bool = all(cell >= fine.low) && all(cell < fine.low + fine.size);
    return select(-1, i32(index_in(fine, cell) - fine.first), is_inside);
}

@compute @workgroup_size(BOTTOM_LANES)
fn clear(@builtin(local_invocation_index) lane: u32) {
    for (var i: u32 = lane; i < top.count; i += BOTTOM_LANES) {
        matrix[i] = Row();
        extra_diagonal[i] = 0.0;
    }
}

fn merge(fine: CellBox, coarse: CellBox, i: u32) {
    var sum: vec4f = vec4f(0.0);
    for (var child: u32 = 0u; child < 8u; child++) {
        let place: i32 = child_of(fine, coarse, i, child);
        if place >= 0 {
            let cell: u32 = fine.first + u32(place);
            let leaving: vec3f = vec3f(1 - unflatten(child, vec3i(2)));
            sum += vec4f(matrix[cell].off_diagonals * leaving, extra_diagonal[cell]);
        }
    }
    matrix[coarse.first + i].off_diagonals = 0.5 * sum.xyz;
    extra_diagonal[coarse.first + i] = 0.5 * sum.w;
}

@compute @workgroup_size(BOTTOM_LANES)
fn coarsen(@builtin(local_invocation_index) lane: u32) {
    for (var level: u32 = 0u; level < depth; level++) {
        let box: CellBox = level_at(level);
        for (var i: u32 = lane; i < box.count; i += BOTTOM_LANES) {
            let cell: u32 = box.first + i;
            let both: vec3f = matrix[cell].off_diagonals + off_diagonals_above(cell, steps_from(box, i).high);
            matrix[cell].diagonal = extra_diagonal[cell] + both.x + both.y + both.z;
        }
        for (var i: u32 = lane; i < coarser(box).count && level + 1u < depth; i += BOTTOM_LANES) {
            merge(box, coarser(box), i);
        }
        storageBarrier();
    }
}

// Relaxes from a guess of zero, and restricts the residual if there is a coarser level.
fn descend(box: CellBox, lane: u32, has_coarser: bool) {
    for (var i: u32 = lane; i < box.count; i += BOTTOM_LANES) {
        values[BOTTOM_CELLS + i] = FIRST_RELAXATION * per_diagonal(box, i, right_side(box, i));
    }
    workgroupBarrier();
    relax(box, lane, SECOND_RELAXATION, BOTTOM_CELLS, box.first);
    for (var i: u32 = lane; i < box.count && has_coarser; i += BOTTOM_LANES) {
        values[BOTTOM_CELLS + i] = residual(box, i, box.first);
    }
    workgroupBarrier();
    let coarse: CellBox = coarser(box);
    for (var i: u32 = lane; i < coarse.count && has_coarser; i += BOTTOM_LANES) {
        var sum: f32 = 0.0;
        for (var child: u32 = 0u; child < 8u; child++) {
            let place: i32 = child_of(box, coarse, i, child);
            sum += select(0.0, values[BOTTOM_CELLS + u32(max(place, 0))], place >= 0);
        }
        values[BOTTOM_CELLS + coarse.first + i] = sum;
    }
    workgroupBarrier();
}

// Adds any coarser level's correction, and relaxes.
fn ascend(box: CellBox, lane: u32, has_coarser: bool) {
    for (var i: u32 = lane; i < box.count && has_coarser; i += BOTTOM_LANES) {
        let parent: u32 = index_in(coarser(box), (box.low + unflatten(i, box.size)) >> vec3u(1u));
        values[box.first + i] += select(0.0, values[parent], matrix[box.first + i].diagonal > 0.0);
    }
    workgroupBarrier();
    relax(box, lane, SECOND_RELAXATION, box.first, BOTTOM_CELLS);
    relax(box, lane, FIRST_RELAXATION, BOTTOM_CELLS, box.first);
}

@compute @workgroup_size(BOTTOM_LANES)
fn cycle(@builtin(local_invocation_index) lane: u32) {
    for (var level: u32 = 0u; level < depth; level++) {
        descend(level_at(level), lane, level + 1u < depth);
    }
    for (var left: u32 = depth; left > 0u; left--) {
        ascend(level_at(left - 1u), lane, left < depth);
    }
    for (var i: u32 = lane; i < top.count; i += BOTTOM_LANES) {
        result[i] = values[i];
    }
}
