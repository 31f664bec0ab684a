// Applies the pressure, and extrapolates the result one face further into the air and into solids.
// `liquid/extrapolate.rs` in `flotsam-sim` has the equations.
// uses: flow, particles, parted, solids

@group(0) @binding(0) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(1) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(2) var<storage, read> pressure: array<f32>;
@group(0) @binding(3) var<storage, read> correction: array<f32>;
@group(0) @binding(4) var<storage, read> openings: array<vec4f>;
@group(0) @binding(5) var<storage, read> owners: array<vec4u>;
@group(0) @binding(6) var<storage, read> source: array<Flow>;
@group(0) @binding(7) var<storage, read_write> result: array<Flow>;
// 1 on the low faces that are solved, or beside one that is; then 1 if a body closes part of any.
@group(0) @binding(8) var<storage, read_write> known: array<vec4f>;
@group(0) @binding(9) var<storage, read> intermediate: array<vec4f>;
@group(0) @binding(10) var<storage, read> weights: array<vec4f>;

// The weight `s` of each low face.
fn trusted(cell: u32) -> vec3f {
    return vec3f(inverse_theta[cell].xyz > vec3f(0.0)) * min(weights[cell].xyz / TRUSTED_FACE_WEIGHT, vec3f(1.0));
}

@compute @workgroup_size(LANES)
fn apply_pressure(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let below: vec3u = around(this_cell(at)).low;
    let old: vec3f = velocities[cell].xyz;
    var fresh: vec3f = old;
    // A flow that takes no time only moves particles, and has no pressure.
    if this_step.dt > 0.0 {
        let pressure_drop: vec3f =
            vec3f(pressure[below.x], pressure[below.y], pressure[below.z]) - pressure[cell];
        fresh = intermediate[cell].xyz + inverse_theta[cell].xyz * pressure_drop;
    }
    let shift: vec3f = inverse_theta[cell].xyz
        * (vec3f(correction[below.x], correction[below.y], correction[below.z]) - correction[cell]);
    result[cell] = flow_of(
        trusted(cell) * (fresh - old * this_step.flip_ratio),
        trusted(cell) * (fresh * this_step.dt + shift),
        vec2f(0.0),
    );
}

// Blends each face with its neighbours. Faces that are not beside a solved one fall freely.
@compute @workgroup_size(LANES)
fn extend(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    var change: vec3f = change_of(source[cell]);
    var displacement: vec3f = displacement_of(source[cell]);
    let weight: vec3f = trusted(cell);
    // With no solved neighbour, a solved face has only itself to go by.
    var total: vec3f = MIN_FACE_WEIGHT * weight;
    if any(weight < vec3f(1.0)) {
        let near: Around = around(this_cell(at));
        var change_sum: vec3f = MIN_FACE_WEIGHT * change;
        var displacement_sum: vec3f = MIN_FACE_WEIGHT * displacement;
        for (var side: u32 = 0u; side < 6u; side++) {
            let other: u32 = select(near.low, near.high, side >= 3u)[side % 3u];
            change_sum += change_of(source[other]);
            displacement_sum += displacement_of(source[other]);
            total += trusted(other);
        }
        let share: vec3f = (1.0 - weight) / max(total, vec3f(1e-30));
        change += share * change_sum;
        displacement += share * displacement_sum;
    }
    let old: vec3f = velocities[cell].xyz;
    let falling: vec3f = old + this_step.dt * this_step.gravity;
    let is_known: vec3<bool> = total > vec3f(0.0);
    let in_tank: vec3f = vec3f(faces_inside(coordinates(this_cell(at))) > vec3f(0.0));
    result[cell] = flow_of(
        in_tank * select(falling - old * this_step.flip_ratio, change, is_known),
        in_tank * select(falling * this_step.dt, displacement, is_known),
        vec2f(velocities[cell].w, openings[cell].w),
    );
    let place: vec3i = coordinates(this_cell(at));
    let is_cut: bool = any(openings[cell] < vec4f(faces_inside(place), CRAMPED_SHARE * capacity_inside(place)));
    known[cell] = vec4f(in_tank * vec3f(is_known), f32(is_cut));
}

// Redoes that for the faces beside thin walls, without the neighbours that are across one.
@compute @workgroup_size(LANES)
fn extend_within_sides(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let near: Around = around(this_cell(at));
    let word: u32 = owners[cell].w;
    var is_known: vec3f = known[cell].xyz;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let closed: u32 = (word | owners[near.low[axis]].w) & CLOSED_SIDES;
        let own: vec3f = vec3f(source[cell].samples[axis], trusted(cell)[axis]);
        if (word & side_bit(axis, false)) != 0u && owners[cell][axis] == NOBODY {
            // The face has left the tank.
            result[cell].samples[axis] = vec2f(0.0);
            is_known = with_part(is_known, axis, 0.0);
        } else if closed != 0u && own.z < 1.0 && faces_inside(coordinates(this_cell(at)))[axis] > 0.0 {
            var sum: vec3f = MIN_FACE_WEIGHT * own;
            for (var side: u32 = 0u; side < 6u; side++) {
                let other: u32 = select(near.low, near.high, side % 2u == 1u)[side / 2u];
                let is_open: bool = side / 2u == axis || (closed & (1u << side)) == 0u;
                sum += f32(is_open) * vec3f(source[other].samples[axis], trusted(other)[axis]);
            }
            let old: f32 = velocities[cell][axis];
            let falling: f32 = old + this_step.dt * this_step.gravity[axis];
            result[cell].samples[axis] = select(
                vec2f(falling - old * this_step.flip_ratio, falling * this_step.dt),
                own.xy + (1.0 - own.z) / max(sum.z, 1e-30) * sum.xy,
                sum.z > 0.0,
            );
            is_known = with_part(is_known, axis, f32(sum.z > 0.0));
        }
    }
    known[cell] = vec4f(is_known, select(known[cell].w, f32((word & IS_CUT) != 0u), (word & CLOSED_SIDES) != 0u));
}

// The displacement of a face just inside a body, with its part along the normal replaced by the body's.
fn slide(cell: Cell, axis: u32, body: u32) -> f32 {
    let centre: vec3f = vec3f(coordinates(cell)) + 0.5 * vec3f(1 - unit(axis));
    let carried: vec3f = this_step.dt * velocity_at(body, centre);
    var displacement: vec3f = with_part(carried, axis, source[cell.index].samples[axis].y);
    for (var turn: u32 = 1u; turn < 3u; turn++) {
        let other: u32 = (axis + turn) % 3u;
        var sum: vec2f = vec2f(0.0);
        for (var i: i32 = 0; i < 4; i++) {
            let face: u32 = cell_near(cell, (i / 2) * unit(other) - (i % 2) * unit(axis)).index;
            sum += known[face][other] * vec2f(source[face].samples[other].y, 1.0);
        }
        displacement =
            with_part(displacement, other, select(displacement[other], sum.x / sum.y, sum.y > 0.0));
    }
    let normal: vec3f = obstacle_normal(body, centre);
    return displacement[axis] + normal[axis] * dot(normal, carried - displacement);
}

@compute @workgroup_size(LANES)
fn slide_along_solids(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    result[cell.index] = source[cell.index];
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let body: u32 = owners[cell.index][axis];
        if body != NOBODY && openings[cell.index][axis] == 0.0 && known[cell.index][axis] > 0.0 {
            result[cell.index].samples[axis].y = slide(cell, axis, body);
        }
    }
}
