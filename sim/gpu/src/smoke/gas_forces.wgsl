// Forces on the gas. Those at the centres are found for one axis at a time.
// `smoke/kernels.rs` in `flotsam-sim` states the equations.
// uses: lattice, force_fields

@group(0) @binding(2) var<uniform> factor: f32;

fn curl(index: u32) -> vec3f {
    var derivatives: array<vec3f, 3> = array<vec3f, 3>();
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        derivatives[along] =
            0.5 * (centred(index + lattice.strides[along]) - centred(index - lattice.strides[along]));
    }
    return vec3f(
        derivatives[1].z - derivatives[2].y,
        derivatives[2].x - derivatives[0].z,
        derivatives[0].y - derivatives[1].x,
    );
}

// Adds the mean of the two centres that a face is between.
@compute @workgroup_size(LANES)
fn add_centred(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        result[index] += factor * 0.5 * (source[index] + source[index - lattice.strides[axis]]);
    }
}

@compute @workgroup_size(LANES)
fn add_gradient(at: Invocation) {
    let index: u32 = item_index(at);
    if index >= lattice.strides[axis] && index < lattice.length {
        result[index] += factor * (source[index] - source[index - lattice.strides[axis]]);
    }
}

@compute @workgroup_size(LANES)
fn kinetic_energy(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = 0.5 * dot(centred(item_index(at)), centred(item_index(at)));
    }
}

@compute @workgroup_size(LANES)
fn vorticity_magnitude(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = length(curl(item_index(at)));
    }
}

// `source` is the magnitude of the vorticity.
@compute @workgroup_size(LANES)
fn confine_vorticity(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let low: vec3u = index - lattice.strides;
        let high: vec3u = index + lattice.strides;
        let gradient: vec3f = vec3f(source[high.x], source[high.y], source[high.z])
            - vec3f(source[low.x], source[low.y], source[low.z]);
        result[index] = cross(gradient, curl(index))[axis]
            / (length(gradient) + CONFINEMENT_SOFTENING * source[index] + CONFINEMENT_EPSILON);
    }
}

@compute @workgroup_size(LANES)
fn apply_force_fields(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        let velocity: vec3f = centred(index) * domain.cell;
        let forces: ForceSample = sample_forces(to_world(vec3f(cell_of(index)) + 0.5));
        result[index] = (velocity_after(forces, velocity, GAS_WINDAGE, dt) - velocity)[axis] / domain.cell;
    }
}

// `source` is the kinetic energy.
@compute @workgroup_size(LANES)
fn apply_inlet_pressure(at: Invocation) {
    let index: u32 = item_index(at);
    let face: vec3i = cell_of(index);
    let is_high: bool = f32(face[axis]) == lattice.high[axis];
    let cell: vec3i = face - i32(is_high) * vec3i(unit(axis));
    if is_in_box(cell) && (is_high || f32(face[axis]) == lattice.low[axis]) {
        let inward: f32 = select(1.0, -1.0, is_high);
        result[index] -= inward * min(max(inward * result[index], 0.0), factor * source[index_of(cell)]);
    }
}
