// Flow maps on the faces, and tracers, which read the velocity through quadratic B-splines.
// `smoke/kernels.rs` in `flotsam-sim` states the equations.
// uses: lattice

// `φ`, and the column of `F = ∇φ` for the face's axis.
@group(0) @binding(0) var<storage, read_write> map: array<array<f32, 6>>;
@group(0) @binding(1) var<uniform> stages: u32;
@group(0) @binding(2) var<uniform> count: u32;
@group(0) @binding(3) var<storage, read_write> x: array<f32>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;
@group(0) @binding(5) var<storage, read_write> z: array<f32>;
@group(0) @binding(6) var<storage, read> errors: array<f32>;
@group(0) @binding(7) var<storage, read> origin: array<f32>;
@group(0) @binding(8) var<storage, read> transported: array<f32>;

// The vector field at a position, and its derivative along `direction`.
fn sample_spline(position: vec3f, direction: vec3f) -> mat2x3f {
    var sums: mat2x3f = mat2x3f();
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        let shifted: vec3f = clamp_to_box(position) + 0.5 * unit(along);
        let first: u32 = dot(vec3u(shifted), lattice.strides);
        let t: vec3f = fract(shifted);
        // A column for each axis.
        var weights: mat3x3f =
            transpose(mat3x3f(0.5 * (1.0 - t) * (1.0 - t), 0.5 + t * (1.0 - t), 0.5 * t * t));
        var derivatives: mat3x3f = transpose(mat3x3f(t - 1.0, 1.0 - 2.0 * t, t));
        if lattice.dimensions == 2u {
            weights[2] = vec3f(1.0, 0.0, 0.0);
            derivatives[2] = vec3f(0.0);
        }
        var value: f32 = 0.0;
        var derivative: f32 = 0.0;
        for (var k: u32 = 0u; k < 2u * lattice.dimensions - 3u; k++) {
            for (var j: u32 = 0u; j < 3u; j++) {
                let at: u32 = first + j * lattice.strides.y + k * lattice.strides.z;
                let row: vec3f =
                    vec3f(component(along, at), component(along, at + 1u), component(along, at + 2u));
                let across: f32 = weights[1][j] * weights[2][k];
                let rise: f32 = direction.y * derivatives[1][j] * weights[2][k]
                    + direction.z * weights[1][j] * derivatives[2][k];
                value += across * dot(row, weights[0]);
                derivative += rise * dot(row, weights[0]) + across * direction.x * dot(row, derivatives[0]);
            }
        }
        sums = mat2x3f(with_component(sums[0], along, value), with_component(sums[1], along, derivative));
    }
    return sums;
}

fn entry(index: u32) -> mat2x3f {
    let stored: array<f32, 6> = map[index];
    return mat2x3f(stored[0], stored[1], stored[2], stored[3], stored[4], stored[5]);
}

fn set_entry(index: u32, state: mat2x3f) {
    map[index] = array<f32, 6>(state[0].x, state[0].y, state[0].z, state[1].x, state[1].y, state[1].z);
}

@compute @workgroup_size(LANES)
fn identity(at: Invocation) {
    if item_index(at) < lattice.length {
        let cell: vec3i = cell_of(item_index(at));
        set_entry(item_index(at), f32(is_in_box(cell)) * mat2x3f(vec3f(cell) + offset_of(axis), unit(axis)));
    }
}

// By the midpoint rule with two stages, and the classical one with four.
@compute @workgroup_size(LANES)
fn march(at: Invocation) {
    if !is_in_box(cell_of(item_index(at))) {
        return;
    }
    let start: mat2x3f = entry(item_index(at));
    let weights: vec4f = select(vec4f(1.0, 2.0, 2.0, 1.0) / 6.0, vec4f(0.0, 1.0, 0.0, 0.0), stages == 2u);
    var trial: mat2x3f = start;
    var end: mat2x3f = start;
    for (var stage: u32 = 0u; stage < stages; stage++) {
        let rate: mat2x3f = sample_spline(trial[0], trial[1]);
        end += weights[stage] * dt * rate;
        trial = start + select(0.5, 1.0, stage == 2u) * dt * rate;
    }
    set_entry(item_index(at), end);
}

@compute @workgroup_size(LANES)
fn pull_back(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        let state: mat2x3f = entry(item_index(at));
        result[item_index(at)] = dot(sample_spline(state[0], vec3f(0.0))[0], state[1]);
    }
}

@compute @workgroup_size(LANES)
fn subtract_error(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        var range: vec2f = vec2f(source[index]);
        for (var along: u32 = 0u; along < lattice.dimensions; along++) {
            let neighbours: vec2f =
                vec2f(source[index - lattice.strides[along]], source[index + lattice.strides[along]]);
            range = vec2f(
                min(range.x, min(neighbours.x, neighbours.y)),
                max(range.y, max(neighbours.x, neighbours.y)),
            );
        }
        result[index] = clamp(source[index] - errors[index], range.x, range.y);
    }
}

// From 0, where a backward map has left by an open side or is too stretched, to 1.
fn trust_in(position: vec3f, column: vec3f) -> f32 {
    let inside: vec3f = min(position - lattice.low, lattice.high - position);
    let clearance: f32 = min(inside.x, min(inside.y, inside.z));
    let stretch: f32 = length(column);
    return select(0.0, saturate(min(clearance, TRUSTED_STRETCH + 1.0 - stretch)), is_finite(stretch));
}

// `source` is the fallback.
@compute @workgroup_size(LANES)
fn blend_fallback(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let state: mat2x3f = entry(index);
        let trust: f32 = trust_in(state[0], state[1]);
        result[index] = select(source[index], mix(source[index], result[index], trust), trust > 0.0);
    }
}

// Lagrange's weights for four values in a row, at the fraction `t` between the middle two.
fn cubic_weights(t: f32) -> vec4f {
    let n: vec4f = t + vec4f(1.0, 0.0, -1.0, -2.0);
    return n.yxxx * n.zzyy * n.wwwz / vec4f(-6.0, 2.0, -2.0, 6.0);
}

// The value of `origin` at a position, within the range of the cells nearest to that.
fn sample_cubic(position: vec3f) -> f32 {
    let low: vec3f = floor(clamp_to_box(position) - 0.5);
    let t: vec3f = clamp_to_box(position) - 0.5 - low;
    var weights: mat3x4f = mat3x4f(cubic_weights(t.x), cubic_weights(t.y), cubic_weights(t.z));
    var sum: f32 = 0.0;
    var range: vec2f = vec2f(origin[index_of(clamp(vec3i(low), vec3i(0), lattice.cells - 1))]);
    for (var tap: i32 = 0; tap < 64; tap++) {
        let step: vec3i = vec3i(tap % 4, tap / 4 % 4, tap / 16);
        let value: f32 = origin[index_of(clamp(vec3i(low) + step - 1, vec3i(0), lattice.cells - 1))];
        sum += value * weights[0][step.x] * weights[1][step.y] * weights[2][step.z];
        if all(step >= vec3i(1)) && all(step <= vec3i(2)) {
            range = vec2f(min(range.x, value), max(range.y, value));
        }
    }
    return clamp(sum, range.x, range.y);
}

// `source` is the scalar as it is now.
@compute @workgroup_size(LANES)
fn unblur(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) && source[index] * transported[index] > 0.0 {
        let state: mat2x3f = entry(index);
        let centre: vec3f = state[0] + 0.5 * state[1];
        let value: f32 = source[index];
        let share: f32 = min(value / transported[index], 1.0);
        let mapped: f32 = share * sample_cubic(centre);
        let sharp: f32 = clamp(value + mapped - share * transported[index], min(value, mapped), max(value, mapped));
        result[index] = trust_in(centre, state[1]) * (sharp - value);
    }
}

@compute @workgroup_size(LANES)
fn advect_points(at: Invocation) {
    let index: u32 = item_index(at);
    if index < count {
        let start: vec3f = vec3f(x[index], y[index], z[index]);
        let middle: vec3f = start + 0.5 * dt * sample_spline(start, vec3f(0.0))[0];
        let end: vec3f = clamp_to_box(start + dt * sample_spline(middle, vec3f(0.0))[0]);
        x[index] = end.x;
        y[index] = end.y;
        z[index] = end.z;
    }
}
