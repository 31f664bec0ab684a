// Conservative advection of a concentration, one axis at a time.
// `smoke/kernels.rs` in `flotsam-sim` states the equations.
// uses: lattice

@group(0) @binding(0) var<storage, read> courant: array<f32>;
@group(0) @binding(1) var<storage, read> volume: array<f32>;
@group(0) @binding(2) var<storage, read> yields: array<f32>;
// What has left each cell through open sides.
@group(0) @binding(3) var<storage, read_write> escaped: array<f32>;

@compute @workgroup_size(LANES)
fn outflow(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let after: vec3u = index + lattice.strides;
        let high: vec3f = vec3f(component(0u, after.x), component(1u, after.y), component(2u, after.z));
        let lost: vec3f = max(high - components(index), vec3f(0.0));
        let replaced: vec3f = max(high, vec3f(0.0)) - min(components(index), vec3f(0.0)) - lost;
        result[index] = lost.x + lost.y + lost.z + max(replaced.x, max(replaced.y, replaced.z));
    }
}

@compute @workgroup_size(LANES)
fn swept_volume(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        result[index] = volume[index] + courant[index] - courant[index + lattice.strides[axis]];
    }
}

// The value in the cell that is `place` along the axis from the cell at `first`. Gas outside the box is clear.
fn value_at(first: u32, place: i32) -> f32 {
    let last: i32 = lattice.cells[axis] - 1;
    let value: f32 = source[first + u32(clamp(place, 0, last)) * lattice.strides[axis]];
    return select(0.0, value, place >= 0 && place <= last);
}

// What crosses the low face of that cell.
fn flux(first: u32, face: i32) -> f32 {
    let stride: u32 = lattice.strides[axis];
    let index: u32 = first + u32(face) * stride;
    let is_forward: bool = courant[index] > 0.0;
    let way: i32 = select(-1, 1, is_forward);
    let place: i32 = face - i32(is_forward);
    let donor: f32 = value_at(first, place);
    let rise_in: f32 = donor - value_at(first, place - way);
    let rise_out: f32 = value_at(first, place + way) - donor;
    let flows_through: bool = courant[index] * courant[select(index + stride, index - stride, is_forward)] > 0.0;
    if face == 0 || face == lattice.cells[axis] || !flows_through || rise_in * rise_out <= 0.0 {
        return courant[index] * donor;
    }
    let share: f32 = min(abs(courant[index]) / volume[select(index, index - stride, is_forward)], 1.0);
    let left: f32 = 1.0 - share;
    let third_order: f32 = ((left + 1.0) * abs(rise_out) + (share + 1.0) * abs(rise_in)) * left / 6.0;
    return courant[index] * (donor + sign(rise_out) * min(third_order, min(left * abs(rise_in), abs(rise_out))));
}

@compute @workgroup_size(LANES)
fn sweep(at: Invocation) {
    let index: u32 = item_index(at);
    if !is_in_box(cell_of(index)) {
        return;
    }
    let place: i32 = cell_of(index)[axis];
    let first: u32 = index - u32(place) * lattice.strides[axis];
    let gained: f32 = flux(first, place);
    let lost: f32 = flux(first, place + 1);
    let swept: f32 = volume[index] + courant[index] - courant[index + lattice.strides[axis]];
    let value: f32 = (source[index] * volume[index] + gained - lost) / (1.0 + yields[index] * (swept - 1.0));
    result[index] = select(0.0, value, abs(value) > LEAST_CONCENTRATION);
    escaped[index] += select(0.0, lost, place + 1 == lattice.cells[axis]) - select(0.0, gained, place == 0);
}
