// Semi-Lagrangian advection along second-order paths, and MacCormack's correction of it (Selle et al. 2008).
// `smoke/kernels.rs` in `flotsam-sim` states the equations.
// uses: lattice

@group(0) @binding(0) var<storage, read> correction_x: array<f32>;
@group(0) @binding(1) var<storage, read> correction_y: array<f32>;
@group(0) @binding(2) var<storage, read> correction_z: array<f32>;
// For each value, where its path comes from and where it goes.
@group(0) @binding(3) var<storage, read_write> ends: array<array<f32, 6>>;
// The semi-Lagrangian result, which MacCormack's scheme corrects.
@group(0) @binding(4) var<storage, read> predicted: array<f32>;

// The indices of the values around a position, on its near and far sides in Z, and its fraction of a cell.
struct Corners {
    near: vec4u,
    far: vec4u,
    fractions: vec3f,
}

fn corners(position: vec3f) -> Corners {
    let shifted: vec3f = clamp_to_box(position) + 1.0 - offset_of(axis);
    let near: vec4u = dot(vec3u(shifted), lattice.strides)
        + vec4u(0u, 1u, lattice.strides.y, lattice.strides.y + 1u);
    return Corners(near, near + lattice.strides.z, fract(shifted));
}

fn trilinear(near: vec4f, far: vec4f, fractions: vec3f) -> f32 {
    let layer: vec4f = near + fractions.z * (far - near);
    let rows: vec2f = layer.xz + fractions.x * (layer.yw - layer.xz);
    return rows.x + fractions.y * (rows.y - rows.x);
}

fn of_source(at: vec4u) -> vec4f {
    return vec4f(source[at.x], source[at.y], source[at.z], source[at.w]);
}

fn of_predicted(at: vec4u) -> vec4f {
    return vec4f(predicted[at.x], predicted[at.y], predicted[at.z], predicted[at.w]);
}

fn correction_at(index: u32) -> vec3f {
    let z: f32 = select(0.0, correction_z[index], lattice.dimensions == 3u);
    return vec3f(correction_x[index], correction_y[index], z);
}

fn end_of(index: u32, which: u32) -> vec3f {
    return vec3f(ends[index][3u * which], ends[index][3u * which + 1u], ends[index][3u * which + 2u]);
}

// `source` is the velocity's component along the axis.
@compute @workgroup_size(LANES)
fn midpoint_correction(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let here: vec3f = centred(index);
        let middle: Corners = corners(vec3f(cell_of(index)) + 0.5 - 0.5 * dt * here);
        let at_middle: f32 = trilinear(of_source(middle.near), of_source(middle.far), middle.fractions);
        result[index] = dt * (here[axis] - at_middle);
    }
}

@compute @workgroup_size(LANES)
fn trace(at: Invocation) {
    let index: u32 = item_index(at);
    if !is_in_box(cell_of(index)) {
        return;
    }
    var velocity: vec3f = centred(index);
    var correction: vec3f = correction_at(index);
    if axis != CENTRE {
        velocity = 0.5 * (velocity + centred(index - lattice.strides[axis]));
        velocity = with_component(velocity, axis, component(axis, index));
        correction = 0.5 * (correction + correction_at(index - lattice.strides[axis]));
    }
    let position: vec3f = vec3f(cell_of(index)) + offset_of(axis) + correction;
    let back: vec3f = position - dt * velocity;
    let ahead: vec3f = position + dt * velocity;
    ends[index] = array<f32, 6>(back.x, back.y, back.z, ahead.x, ahead.y, ahead.z);
}

@compute @workgroup_size(LANES)
fn semi_lagrangian(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        let back: Corners = corners(end_of(item_index(at), 0u));
        result[item_index(at)] = trilinear(of_source(back.near), of_source(back.far), back.fractions);
    }
}

@compute @workgroup_size(LANES)
fn maccormack(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let back: Corners = corners(end_of(index, 0u));
        let ahead: Corners = corners(end_of(index, 1u));
        let minima: vec4f = min(of_source(back.near), of_source(back.far));
        let maxima: vec4f = max(of_source(back.near), of_source(back.far));
        let error: f32 = source[index]
            - trilinear(of_predicted(ahead.near), of_predicted(ahead.far), ahead.fractions);
        let lowest: f32 = min(min(minima.x, minima.y), min(minima.z, minima.w));
        let highest: f32 = max(max(maxima.x, maxima.y), max(maxima.z, maxima.w));
        result[index] = clamp(predicted[index] + 0.5 * error, lowest, highest);
    }
}
