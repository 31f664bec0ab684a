// Semi-Lagrangian advection along second-order paths, and MacCormack's correction of it.
// uses: lattice

@group(0) @binding(0) var<storage, read> bend_x: array<f32>;
@group(0) @binding(1) var<storage, read> bend_y: array<f32>;
@group(0) @binding(2) var<storage, read> bend_z: array<f32>;
// For each value, where its path comes from and where it goes.
@group(0) @binding(3) var<storage, read_write> ends: array<array<f32, 6>>;
@group(0) @binding(4) var<storage, read> plain: array<f32>;

// The indices of the values round a place, on its near and far sides in Z, and how far along each axis it is.
struct Corners {
    near: vec4u,
    far: vec4u,
    shares: vec3f,
}

fn corners(place: vec3f) -> Corners {
    let shifted: vec3f = confined(place) + 1.0 - offset_of(axis);
    let near: vec4u = dot(vec3u(shifted), lattice.strides) + vec4u(0u, 1u, lattice.strides.y, lattice.strides.y + 1u);
    return Corners(near, near + lattice.strides.z, fract(shifted));
}

fn between(near: vec4f, far: vec4f, shares: vec3f) -> f32 {
    let layer: vec4f = near + shares.z * (far - near);
    let rows: vec2f = layer.xz + shares.x * (layer.yw - layer.xz);
    return rows.x + shares.y * (rows.y - rows.x);
}

fn of_source(at: vec4u) -> vec4f {
    return vec4f(source[at.x], source[at.y], source[at.z], source[at.w]);
}

fn of_plain(at: vec4u) -> vec4f {
    return vec4f(plain[at.x], plain[at.y], plain[at.z], plain[at.w]);
}

fn bend_at(index: u32) -> vec3f {
    return vec3f(bend_x[index], bend_y[index], select(0.0, bend_z[index], lattice.dimensions == 3u));
}

fn end_of(index: u32, which: u32) -> vec3f {
    return vec3f(ends[index][3u * which], ends[index][3u * which + 1u], ends[index][3u * which + 2u]);
}

// `source` is the velocity's part along the axis.
@compute @workgroup_size(LANES)
fn bend(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let here: vec3f = centred(index);
        let middle: Corners = corners(vec3f(cell_of(index)) + 0.5 - 0.5 * span * here);
        result[index] = span * (here[axis] - between(of_source(middle.near), of_source(middle.far), middle.shares));
    }
}

@compute @workgroup_size(LANES)
fn trace(at: Invocation) {
    let index: u32 = item_index(at);
    if !is_in_box(cell_of(index)) {
        return;
    }
    var velocity: vec3f = centred(index);
    var bent: vec3f = bend_at(index);
    if axis != CENTRE {
        velocity = 0.5 * (velocity + centred(index - lattice.strides[axis]));
        velocity = with_part(velocity, axis, part(axis, index));
        bent = 0.5 * (bent + bend_at(index - lattice.strides[axis]));
    }
    let place: vec3f = vec3f(cell_of(index)) + offset_of(axis) + bent;
    let back: vec3f = place - span * velocity;
    let ahead: vec3f = place + span * velocity;
    ends[index] = array<f32, 6>(back.x, back.y, back.z, ahead.x, ahead.y, ahead.z);
}

@compute @workgroup_size(LANES)
fn fetch(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        let back: Corners = corners(end_of(item_index(at), 0u));
        result[item_index(at)] = between(of_source(back.near), of_source(back.far), back.shares);
    }
}

@compute @workgroup_size(LANES)
fn correct(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let back: Corners = corners(end_of(index, 0u));
        let ahead: Corners = corners(end_of(index, 1u));
        let least: vec4f = min(of_source(back.near), of_source(back.far));
        let most: vec4f = max(of_source(back.near), of_source(back.far));
        let error: f32 = source[index] - between(of_plain(ahead.near), of_plain(ahead.far), ahead.shares);
        result[index] = clamp(plain[index] + 0.5 * error, min(min(least.x, least.y), min(least.z, least.w)), max(max(most.x, most.y), max(most.z, most.w)));
    }
}
