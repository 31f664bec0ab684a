// Keeps the circulation through the volume correction. `liquid/circulation.rs` in `flotsam-sim` has the equation.
// uses: flow, wetness, particles

// At a cell's centre.
struct Centred {
    displacement: vec3f,
    shift: vec3f,
}

@group(0) @binding(0) var<storage, read> intermediate: array<vec4f>;
@group(0) @binding(1) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> pressure: array<f32>;
@group(0) @binding(4) var<storage, read> correction: array<f32>;
@group(0) @binding(5) var<storage, read_write> centred: array<Centred>;
@group(0) @binding(6) var<storage, read_write> result: array<Flow>;

fn trusted(face: u32, axis: u32) -> f32 {
    return f32(inverse_theta[face][axis] > 0.0) * min(weights[face][axis] / TRUSTED_FACE_WEIGHT, 1.0);
}

// A face's displacement and its shift, both times its weight, and that weight.
fn weighted_motion(face: u32, below: u32, axis: u32) -> vec3f {
    let per_theta: f32 = inverse_theta[face][axis];
    let speed: f32 = intermediate[face][axis] + per_theta * (pressure[below] - pressure[face]);
    return trusted(face, axis) * vec3f(speed * this_step.dt, per_theta * (correction[below] - correction[face]), 1.0);
}

@compute @workgroup_size(LANES)
fn find_centred(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let near: Around = around(this_cell(at));
    var found: Centred;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let sum: vec3f = weighted_motion(cell, near.low[axis], axis) + weighted_motion(near.high[axis], cell, axis);
        let mean: vec2f = sum.xy / max(sum.z, MIN_FACE_WEIGHT);
        found.displacement = with_part(found.displacement, axis, mean.x);
        found.shift = with_part(found.shift, axis, clamp(mean.y, -MAX_WHIRL_SHIFT, MAX_WHIRL_SHIFT));
    }
    centred[cell] = found;
}

@compute @workgroup_size(LANES)
fn add_gain(at: Invocation) {
    let cell: u32 = this_cell(at).index;
    if is_spare(at) || wet(cell) == 0.0 {
        return;
    }
    let below: vec3u = around(this_cell(at)).low;
    let here: Centred = centred[cell];
    var change: vec3f = change_of(result[cell]);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let other: Centred = centred[below[axis]];
        let strain: vec3f = clamp(here.displacement - other.displacement, vec3f(-MAX_STEP_STRAIN), vec3f(MAX_STEP_STRAIN));
        let gain: f32 = 0.5 * dot(strain, here.shift + other.shift) / this_step.dt;
        change = with_part(change, axis, change[axis] + wet(below[axis]) * trusted(cell, axis) * gain);
    }
    result[cell] = flow_of(change, displacement_of(result[cell]), result[cell].samples[3]);
}
