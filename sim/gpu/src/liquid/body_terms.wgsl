// The bodies in the pressure solve. `liquid/bodies/body_terms.rs` in `flotsam-sim` defines `J`. Here it is
// never stored, but worked out from the solid faces wherever it is needed.
// uses: wetness, bodies, regions

// Project a wrench's force and torque onto two skew directions in all six dimensions, so that a region's net
// wrench needs two atomic sums and not six. No column lies along an axis, so a push along one always shows.
const FORCE_PROJECTION: mat2x3f = mat2x3f(0.83, 0.47, -0.31, -0.29, 0.71, 0.64);
const TORQUE_PROJECTION: mat2x3f = mat2x3f(0.53, -0.77, 0.37, 0.67, 0.23, -0.73);
// The fractions of its multiples give each body another weight, so that opposite pistons do not cancel.
const GOLDEN_FRACTION: f32 = 0.618034;

@group(0) @binding(0) var<storage, read> solids: array<vec4f>;
@group(0) @binding(1) var<storage, read> mobilities: array<f32>;
@group(0) @binding(2) var<storage, read> operand: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
// The diagonal of `J M⁻¹ Jᵀ`; −1 where that is zero, though the cell has a row of `J`.
@group(0) @binding(4) var<storage, read_write> term_diagonal: array<f32>;
// Whether the bodies that cannot move are summed too.
@group(0) @binding(5) var<uniform> includes_static: u32;

// One face's part in a cell's row of `J`.
struct FacePart {
    owner: u32,
    row: Wrench,
}

// Sides 0 to 2 are the low faces, and 3 to 5 the high ones.
fn face_part(cell: Cell, near: Around, side: u32) -> FacePart {
    let axis: u32 = side % 3u;
    let face: u32 = select(cell.index, near.high[axis], side >= 3u);
    let solid: f32 = solids[face][axis];
    let owner: u32 = owners[face][axis];
    if solid == 0.0 || owner == NOBODY {
        return FacePart(NOBODY, Wrench());
    }
    let outward: vec3f = vec3f(unit(axis)) * select(-1.0, 1.0, side >= 3u);
    return FacePart(owner, wrench_on(owner, vec3f(coordinates(cell)) + 0.5 + 0.5 * outward, solid * outward));
}

fn row_for(cell: Cell, near: Around, body: u32) -> Wrench {
    var row: Wrench = Wrench();
    for (var side: u32 = 0u; side < 6u; side++) {
        let part: FacePart = face_part(cell, near, side);
        if part.owner == body {
            row += part.row;
        }
    }
    return row;
}

fn three_from(at: u32) -> vec3f {
    return vec3f(mobilities[at], mobilities[at + 1u], mobilities[at + 2u]);
}

// The change in a body's velocity and spin that an impulse on the member at `place` of its block makes.
fn response_to(body: u32, place: u32, impulse: Wrench) -> Twist {
    let width: u32 = 6u * responses[body].members;
    let first: u32 =
        responses[body].start + responses[body].members + 6u * (responses[body].place * width + place);
    var parts: array<f32, 6>;
    for (var row: u32 = 0u; row < 6u && width > 0u; row++) {
        parts[row] = dot(three_from(first + row * width), impulse[0].xyz)
            + dot(three_from(first + row * width + 3u), impulse[1].xyz);
    }
    return Twist(vec4f(parts[0], parts[1], parts[2], 0.0), vec4f(parts[3], parts[4], parts[5], 0.0));
}

// Takes `J` times the bodies' twists off the right side, and marks the cells that have a row of `J`.
@compute @workgroup_size(LANES)
fn subtract_flux(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    term_diagonal[cell.index] = 0.0;
    for (var side: u32 = 0u; side < 6u && has_pressure(cell.index) > 0.0; side++) {
        let part: FacePart = face_part(cell, around(cell), side);
        if part.owner != NOBODY {
            result[cell.index] -= power(part.row, twist_of(part.owner));
            term_diagonal[cell.index] = -1.0;
        }
    }
}

@compute @workgroup_size(LANES)
fn find_diagonal(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || term_diagonal[cell.index] == 0.0 {
        return;
    }
    var diagonal: f32 = 0.0;
    for (var side: u32 = 0u; side < 6u; side++) {
        let part: FacePart = face_part(cell, around(cell), side);
        if part.owner != NOBODY {
            let whole: Wrench = row_for(cell, around(cell), part.owner);
            diagonal += power(part.row, response_to(part.owner, responses[part.owner].place, whole));
        }
    }
    term_diagonal[cell.index] = select(-1.0, diagonal, diagonal > 0.0);
}

// Sums the wrench that a uniform pressure in each sealed region gives the bodies that can move. If that is
// not zero, the region's pressure is not free up to a constant.
@compute @workgroup_size(LANES)
fn push_on_regions(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || term_diagonal[cell.index] <= 0.0 || atomicLoad(&labels[cell.index]) == 0u {
        return;
    }
    var sums: vec3f = vec3f(0.0);
    for (var side: u32 = 0u; side < 6u; side++) {
        let part: FacePart = face_part(cell, around(cell), side);
        if part.owner != NOBODY && responses[part.owner].members != 0u {
            let linear: vec3f = part.row[0].xyz;
            let angular: vec3f = part.row[1].xyz * domain.cell
                / distance(obstacles.list[part.owner].low, obstacles.list[part.owner].high);
            let projected: vec2f = linear * FORCE_PROJECTION + angular * TORQUE_PROJECTION;
            sums += vec3f(projected * (1.0 + fract(GOLDEN_FRACTION * f32(part.owner))), length(linear));
        }
    }
    add_push(cell.index, sums.xy, sums.z);
}

// `Jᵀ x`, over the tiles that a body's bounds reach.
@compute @workgroup_size(LANES)
fn gather(at: Invocation) {
    let body: u32 = group_index(at) / groups_per_body;
    if body >= obstacles.count {
        return;
    }
    let reached: Window = window_of(body);
    let layers: u32 = entry_count(reached) * tiles.window.depth
        * u32(includes_static != 0u || obstacles.list[body].motion == DYNAMIC);
    var sum: Wrench = Wrench();
    for (var layer: u32 = group_index(at) % groups_per_body; layer < layers; layer += groups_per_body) {
        let cell: Cell = cell_of_layer(reached, layer, at.lane);
        if term_diagonal[cell.index] != 0.0 {
            sum += row_for(cell, around(cell), body) * operand[cell.index];
        }
    }
    sum = group_sum_wide(at.lane, sum);
    if at.lane == 0u {
        partial_impulses[group_index(at)] = sum;
    }
}

@compute @workgroup_size(LANES)
fn total_impulses(at: Invocation) {
    let body: u32 = item_index(at);
    if body < obstacles.count {
        var sum: Wrench = Wrench();
        for (var group: u32 = 0u; group < groups_per_body; group++) {
            sum += partial_impulses[body * groups_per_body + group];
        }
        responses[body].impulse = sum;
    }
}

// `M⁻¹ Jᵀ x`, from the impulses on all the bodies of each block.
@compute @workgroup_size(LANES)
fn respond(at: Invocation) {
    let body: u32 = item_index(at);
    if body < obstacles.count {
        var twist: Twist = Twist();
        for (var place: u32 = 0u; place < responses[body].members; place++) {
            twist += response_to(
                body,
                place,
                responses[u32(mobilities[responses[body].start + place])].impulse,
            );
        }
        responses[body].twist = twist;
    }
}

// `J M⁻¹ Jᵀ x` without its diagonal, which is in the matrix.
@compute @workgroup_size(LANES)
fn scatter(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    var sum: f32 = -max(term_diagonal[cell.index], 0.0) * operand[cell.index];
    for (var side: u32 = 0u; side < 6u && term_diagonal[cell.index] != 0.0; side++) {
        let part: FacePart = face_part(cell, around(cell), side);
        if part.owner != NOBODY {
            sum += power(part.row, responses[part.owner].twist);
        }
    }
    result[cell.index] = sum;
}
