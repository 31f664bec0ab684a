// What pushes the gas. Those that are found at the centres are found for one axis at a time.
// uses: lattice, force_fields

@group(0) @binding(2) var<uniform> share: f32;

fn curl(index: u32) -> vec3f {
    var slopes: array<vec3f, 3> = array<vec3f, 3>();
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        slopes[along] = 0.5 * (centred(index + lattice.strides[along]) - centred(index - lattice.strides[along]));
    }
    return vec3f(slopes[1].z - slopes[2].y, slopes[2].x - slopes[0].z, slopes[0].y - slopes[1].x);
}

// Adds the mean of the two centres that a face is between.
@compute @workgroup_size(LANES)
fn add_centred(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        result[index] += share * 0.5 * (source[index] + source[index - lattice.strides[axis]]);
    }
}

@compute @workgroup_size(LANES)
fn slope(at: Invocation) {
    let index: u32 = item_index(at);
    if index >= lattice.strides[axis] && index < lattice.length {
        result[index] += share * (source[index] - source[index - lattice.strides[axis]]);
    }
}

@compute @workgroup_size(LANES)
fn kinetic(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = 0.5 * dot(centred(item_index(at)), centred(item_index(at)));
    }
}

@compute @workgroup_size(LANES)
fn spin(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = length(curl(item_index(at)));
    }
}

// `source` is the strength of the vorticity.
@compute @workgroup_size(LANES)
fn confine(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let low: vec3u = index - lattice.strides;
        let high: vec3u = index + lattice.strides;
        let way: vec3f = vec3f(source[high.x], source[high.y], source[high.z]) - vec3f(source[low.x], source[low.y], source[low.z]);
        result[index] = cross(way, curl(index))[axis] / (length(way) + CONFINEMENT_SOFTENING * source[index] + CONFINEMENT_EPSILON);
    }
}

@compute @workgroup_size(LANES)
fn stir(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let own: vec3f = centred(index) * domain.cell;
        let pull: ForceSample = sample_forces(to_world(vec3f(cell_of(index)) + 0.5));
        result[index] = (velocity_after(pull, own, GAS_WINDAGE, span) - own)[axis] / domain.cell;
    }
}

// `source` is the kinetic energy.
@compute @workgroup_size(LANES)
fn throttle(at: Invocation) {
    let index: u32 = item_index(at);
    let face: vec3i = cell_of(index);
    let is_high: bool = f32(face[axis]) == lattice.high[axis];
    let cell: vec3i = face - i32(is_high) * vec3i(unit(axis));
    if is_in_box(cell) && (is_high || f32(face[axis]) == lattice.low[axis]) {
        let inward: f32 = select(1.0, -1.0, is_high);
        result[index] -= inward * min(max(inward * result[index], 0.0), share * source[index_of(cell)]);
    }
}
