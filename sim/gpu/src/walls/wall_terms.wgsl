// Thin walls in the pressure solve. `liquid/walls/terms.rs` in `flotsam-sim` has the equations. Each kernel but the first adds
// to what the one of its name in `body_terms.wgsl` has left.
// uses: parted, wetness, responses

@group(0) @binding(10) var<storage, read> solids: array<vec4f>;
@group(0) @binding(11) var<storage, read> weights: array<vec4f>;
@group(0) @binding(12) var<storage, read> velocities: array<vec4f>;

fn closed_sides(cell: Cell) -> u32 {
    return owners[cell.index].w & CLOSED_SIDES;
}

// Of the side with the lowest bit in a set.
fn side_of(cell: Cell, closed: u32) -> Side {
    return sides[place_of_side(owners[cell.index].w, lowest_bit(closed))];
}

fn wall_part(cell: Cell, closed: u32) -> FacePart {
    let side: Side = side_of(cell, closed);
    let centre: vec3f = vec3f(coordinates(cell)) + 0.5;
    return FacePart(side.obstacle, wrench_on(side.obstacle, centre, side.area * outward_of(closed)));
}

fn row_for(cell: Cell, body: u32) -> Wrench {
    var row: Wrench = Wrench();
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        let part: FacePart = wall_part(cell, left);
        row += part.row * f32(part.owner == body);
    }
    return row;
}

@compute @workgroup_size(LANES)
fn find_slip(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || closed_sides(cell) == 0u || wet(cell.index) == 0.0 {
        return;
    }
    let first: u32 = owners[cell.index].w >> PLACE_SHIFT;
    let wall_velocity: vec3f = velocity_at(sides[first].obstacle, vec3f(coordinates(cell)) + 0.5);
    var area: vec3f = vec3f(0.0);
    var slip: vec3f = vec3f(0.0);
    var total: vec3f = vec3f(0.0);
    for (var side: u32 = 0u; side < 6u; side++) {
        let axis: u32 = side / 2u;
        let face: u32 = select(cell.index, around(cell).high[axis], side % 2u == 1u);
        let weight: vec3f = weights[face].xyz * vec3f(unit(axis));
        slip += weight * (velocities[face].xyz - wall_velocity);
        total += weight;
        if solids[face][axis] != 0.0 && owners[face][axis] != NOBODY && is_thin_walled(owners[face][axis]) {
            area += outward_of(1u << side) * solids[face][axis];
        }
    }
    slip /= max(total, vec3f(1e-30));
    // It projects onto what the normals so far leave free.
    var along: mat3x3f = mat3x3f(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0);
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        let side: Side = side_of(cell, left);
        if side.gap > 0.0 || side.obstacle != sides[first].obstacle {
            return;
        }
        area += side.area * outward_of(left);
        let rest: vec3f = along * side.normal;
        if length(rest) > DISTINCT_NORMAL {
            let normal: vec3f = normalize(rest);
            along -= mat3x3f(normal * normal.x, normal * normal.y, normal * normal.z);
        }
    }
    sides[first].slip = dot(clamp(area, -total, total), along * slip);
}

@compute @workgroup_size(LANES)
fn subtract_flux(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || closed_sides(cell) == 0u || has_pressure(cell.index) == 0.0 {
        return;
    }
    var flux: f32 = side_of(cell, closed_sides(cell)).slip;
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        let part: FacePart = wall_part(cell, left);
        flux += power(part.row, twist_of(part.owner));
    }
    result[cell.index] -= flux;
    if term_diagonal[cell.index] == 0.0 {
        term_diagonal[cell.index] = -1.0;
    }
}

@compute @workgroup_size(LANES)
fn find_diagonal(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || term_diagonal[cell.index] == 0.0 {
        return;
    }
    var diagonal: f32 = max(term_diagonal[cell.index], 0.0);
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        let part: FacePart = wall_part(cell, left);
        diagonal += power(part.row, response_to(part.owner, responses[part.owner].place, row_for(cell, part.owner)));
    }
    term_diagonal[cell.index] = select(-1.0, diagonal, diagonal > 0.0);
}

@compute @workgroup_size(LANES)
fn push_on_regions(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || term_diagonal[cell.index] <= 0.0 || atomicLoad(&labels[cell.index]) == 0u {
        return;
    }
    var sums: vec3f = vec3f(0.0);
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        sums += push_of(wall_part(cell, left));
    }
    add_push(cell.index, sums.xy, sums.z);
}

@compute @workgroup_size(LANES)
fn gather(at: Invocation) {
    let body: u32 = group_index(at) / groups_per_body;
    if body >= obstacles.count {
        return;
    }
    let reached: Window = window_of(body);
    let layers: u32 = layers_to_gather(body, reached) * u32(is_thin_walled(body));
    var sum: Wrench = Wrench();
    for (var layer: u32 = group_index(at) % groups_per_body; layer < layers; layer += groups_per_body) {
        let cell: Cell = cell_of_layer(reached, layer, at.lane);
        if term_diagonal[cell.index] != 0.0 {
            sum += row_for(cell, body) * operand[cell.index];
        }
    }
    sum = group_sum_wide(at.lane, sum);
    if at.lane == 0u {
        partial_impulses[group_index(at)] += sum;
    }
}

@compute @workgroup_size(LANES)
fn scatter(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || term_diagonal[cell.index] == 0.0 {
        return;
    }
    for (var left: u32 = closed_sides(cell); left != 0u; left &= left - 1u) {
        let part: FacePart = wall_part(cell, left);
        result[cell.index] += power(part.row, responses[part.owner].twist);
    }
}
