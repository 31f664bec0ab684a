// The bodies in the pressure solve. `liquid/bodies/body_terms.rs` in `flotsam-sim` defines `J`. Here it is
// never stored, but worked out from the solid faces wherever it is needed.
// uses: wetness, responses

@group(0) @binding(0) var<storage, read> solids: array<vec4f>;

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
        sums += push_of(face_part(cell, around(cell), side));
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
    let layers: u32 = layers_to_gather(body, reached);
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
