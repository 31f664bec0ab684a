// The pressure equation on cut cells, with a ghost-fluid free surface.
// uses: wetness, laplacian, particles, domain

@group(0) @binding(0) var<storage, read> surpluses: array<vec4f>;
@group(0) @binding(1) var<storage, read> velocities: array<vec4f>;
// For each low face: the liquid volume that its velocity stands for, the rest of it that moves with
// a body, and what a difference in pressure across it is multiplied by.
@group(0) @binding(2) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> solids: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> steepness: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> vents: array<f32>;
@group(0) @binding(6) var<storage, read_write> rhs: array<f32>;
// The velocity on the low faces after all but the pressure.
@group(0) @binding(7) var<storage, read_write> unpressed: array<vec4f>;
@group(0) @binding(8) var<storage, read> pressure: array<f32>;

// In cells; negative in liquid. A flat surface `d` cells below a centre leaves it (1 − d)² / 2 full.
fn surface_distance(cell: u32) -> f32 {
    let from_edge: f32 = sqrt(2.0 * max(min(fullness[cell], 1.0 - fullness[cell]), 0.0));
    return f32(cell >= cells_per_tile()) * select(1.0 - from_edge, from_edge - 1.0, fullness[cell] > 0.5);
}

@compute @workgroup_size(LANES)
fn weigh_faces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = own_cell(at);
    let below: vec3u = around(cell).low;
    let surplus: vec3f = vec3f(surpluses[below.x].x, surpluses[below.y].y, surpluses[below.z].z);
    let share: vec3f = wet(cell.index) * surpluses[cell.index].xyz + wets(below) * surplus + 1.0;
    let volume: vec3f = openings[cell.index].xyz * share;
    weights[cell.index] = vec4f(volume, 0.0);
    solids[cell.index] = vec4f(faces_inside(coordinates(cell)) - volume, 0.0);

    let a: vec3f = vec3f(surface_distance(cell.index));
    let b: vec3f = vec3f(surface_distance(below.x), surface_distance(below.y), surface_distance(below.z));
    let immersion: vec3f = clamp(min(a, b) / min(min(a, b) - max(a, b), vec3f(-1e-12)), vec3f(this_step.least_immersion), vec3f(1.0));
    let reached: vec3<bool> = volume * (wet(cell.index) + wets(below)) > vec3f(0.0);
    steepness[cell.index] = vec4f(select(vec3f(0.0), 1.0 / immersion, reached), 0.0);
}

@compute @workgroup_size(LANES)
fn fall(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = own_cell(at).index;
        let reached: vec3f = vec3f(steepness[cell].xyz > vec3f(0.0));
        unpressed[cell] = vec4f(reached * (velocities[cell].xyz + this_step.dt * this_step.gravity), 0.0);
    }
}

@compute @workgroup_size(LANES)
fn equation(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = own_cell(at).index;
    let near: Around = around(own_cell(at));
    let above: vec3u = near.high;
    let low: vec3f = weights[cell].xyz;
    let high: vec3f = vec3f(weights[above.x].x, weights[above.y].y, weights[above.z].z);
    let leaving: vec3f = vec3f(unpressed[above.x].x, unpressed[above.y].y, unpressed[above.z].z);
    rhs[cell] = wet(cell) * dot(low * unpressed[cell].xyz - high * leaving, vec3f(1.0));

    let steep_above: vec3f = vec3f(steepness[above.x].x, steepness[above.y].y, steepness[above.z].z);
    let to_air: f32 = dot(low * steepness[cell].xyz, 1.0 - wets(near.low)) + dot(high * steep_above, 1.0 - wets(above));
    vents[cell] = wet(cell) * to_air;
    matrix[cell].links = low * steepness[cell].xyz * wet(cell) * wets(near.low);
}

// Lets the liquid leave walls and bodies where the last solve pulled on them.
@compute @workgroup_size(LANES)
fn release(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = own_cell(at).index;
        let is_cut: vec3<bool> = openings[cell].xyz + high_openings(around(own_cell(at))) < vec3f(2.0, 2.0, 2.0 * f32(!is_flat()));
        vents[cell] += RELEASE * wet(cell) * f32(any(is_cut) && pressure[cell] < 0.0);
    }
}
