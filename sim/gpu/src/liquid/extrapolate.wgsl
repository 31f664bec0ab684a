// Applies the pressure, and extrapolates the result one face further into the air and into solids.
// `liquid/extrapolate.rs` in `flotsam-sim` has the equations.
// uses: flow, particles, tiles, solids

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
@group(0) @binding(11) var<storage, read> masses: array<vec4f>;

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

var<workgroup> lane_sums: array<array<mat2x4f, 2>, LANES>;

// One group for each tile. `liquid/momentum.rs` in `flotsam-sim` has the equation.
@compute @workgroup_size(LANES)
fn keep_momentum(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let first: u32 = (group_index(at) + 1u) * cells_per_tile();
    let end: u32 = first + cells_per_tile();
    // Each has the masses, with the count of cut cells, and then the momenta that they gain.
    var of_particles: mat2x4f;
    var of_solve: mat2x4f;
    for (var cell: u32 = first + at.lane; cell < end; cell += LANES) {
        let smoothed: vec3f = (1.0 - this_step.flip_ratio) * velocities[cell].xyz;
        let carried: vec3f = known[cell].xyz * masses[cell].xyz;
        let gain: vec3f = change_of(result[cell]) - smoothed;
        of_particles += mat2x4f(vec4f(carried, known[cell].w), vec4f(carried * gain, 0.0));
        let weight: vec3f = trusted(cell);
        let mass: vec3f =
            vec3f(weight > vec3f(0.0)) * weights[cell].xyz / max(inverse_theta[cell].xyz, vec3f(1.0));
        let solved: vec3f = change_of(source[cell]) / max(weight, vec3f(1e-30)) - smoothed;
        of_solve += mat2x4f(vec4f(mass, 0.0), vec4f(mass * solved, 0.0));
    }
    lane_sums[at.lane] = array(of_particles, of_solve);
    workgroupBarrier();
    of_particles = mat2x4f();
    of_solve = mat2x4f();
    for (var lane: u32 = 0u; lane < LANES; lane++) {
        of_particles += lane_sums[lane][0];
        of_solve += lane_sums[lane][1];
    }
    if of_particles[0].w == 0.0 {
        return;
    }
    let carried: vec3f = of_particles[0].xyz;
    let missing: vec3f = of_solve[1].xyz - of_solve[0].xyz * of_particles[1].xyz / max(carried, vec3f(1e-30));
    let shift: vec3f =
        vec3f(carried > vec3f(0.0)) * missing / max(max(carried, of_solve[0].xyz), vec3f(MIN_TILE_MASS));
    for (var cell: u32 = first + at.lane; cell < end; cell += LANES) {
        let change: vec3f = change_of(result[cell]) + known[cell].xyz * shift;
        result[cell] = flow_of(change, displacement_of(result[cell]), result[cell].samples[3]);
    }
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
