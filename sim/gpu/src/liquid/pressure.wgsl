// The pressure equation on cut cells, with a ghost-fluid free surface. `liquid/pressure.rs` in `flotsam-sim`
// states it and its symbols.
// uses: wetness, laplacian, particles, domain

@group(0) @binding(0) var<storage, read> surpluses: array<vec4f>;
@group(0) @binding(1) var<storage, read> velocities: array<vec4f>;
// For each low face: the weight `w`, the rest of the face, which moves with a body, and `1 / θ`.
@group(0) @binding(2) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> solids: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> inverse_theta: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> dirichlet: array<f32>;
@group(0) @binding(6) var<storage, read_write> rhs: array<f32>;
// `u*` on the low faces: the velocity after all forces but the pressure.
@group(0) @binding(7) var<storage, read_write> intermediate: array<vec4f>;

// In cells; negative in liquid. A flat surface `d` cells below a centre leaves it (1 − d)² / 2 full.
fn surface_distance(cell: u32) -> f32 {
    let from_edge: f32 = sqrt(2.0 * max(min(volume_fraction[cell], 1.0 - volume_fraction[cell]), 0.0));
    return f32(cell >= cells_per_tile())
        * select(1.0 - from_edge, from_edge - 1.0, volume_fraction[cell] > 0.5);
}

@compute @workgroup_size(LANES)
fn weigh_faces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let below: vec3u = around(cell).low;
    let surplus: vec3f = vec3f(surpluses[below.x].x, surpluses[below.y].y, surpluses[below.z].z);
    let share: vec3f = wet(cell.index) * surpluses[cell.index].xyz + wets(below) * surplus + 1.0;
    let volume: vec3f = openings[cell.index].xyz * share;
    weights[cell.index] = vec4f(volume, 0.0);
    solids[cell.index] = vec4f(faces_inside(coordinates(cell)) - volume, 0.0);

    let a: vec3f = vec3f(surface_distance(cell.index));
    let b: vec3f = vec3f(surface_distance(below.x), surface_distance(below.y), surface_distance(below.z));
    let theta: vec3f =
        clamp(min(a, b) / min(min(a, b) - max(a, b), vec3f(-1e-12)), vec3f(this_step.min_theta), vec3f(1.0));
    let reached: vec3<bool> = volume * (wet(cell.index) + wets(below)) > vec3f(0.0);
    inverse_theta[cell.index] = vec4f(select(vec3f(0.0), 1.0 / theta, reached), 0.0);
}

@compute @workgroup_size(LANES)
fn add_gravity(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        let reached: vec3f = vec3f(inverse_theta[cell].xyz > vec3f(0.0));
        intermediate[cell] = vec4f(reached * (velocities[cell].xyz + this_step.dt * this_step.gravity), 0.0);
    }
}

@compute @workgroup_size(LANES)
fn equation(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let near: Around = around(this_cell(at));
    let above: vec3u = near.high;
    let low: vec3f = weights[cell].xyz;
    let high: vec3f = vec3f(weights[above.x].x, weights[above.y].y, weights[above.z].z);
    let leaving: vec3f = vec3f(intermediate[above.x].x, intermediate[above.y].y, intermediate[above.z].z);
    rhs[cell] = has_pressure(cell) * dot(low * intermediate[cell].xyz - high * leaving, vec3f(1.0));

    let inverse_theta_above: vec3f =
        vec3f(inverse_theta[above.x].x, inverse_theta[above.y].y, inverse_theta[above.z].z);
    let low_has_pressure: vec3f = wets(near.low) + are_trapped(near.low);
    let to_outside: f32 = dot(low * inverse_theta[cell].xyz, 1.0 - low_has_pressure)
        + dot(high * inverse_theta_above, 1.0 - wets(above) - are_trapped(above));
    dirichlet[cell] = wet(cell) * to_outside;
    let in_pocket: vec3f = POCKET_CONDUCTANCE * trapped(cell) * are_trapped(near.low);
    matrix[cell].off_diagonals =
        low * (inverse_theta[cell].xyz * has_pressure(cell) * low_has_pressure + in_pocket);
}
