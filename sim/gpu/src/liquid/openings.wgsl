// What inflows and drains do on the grid. `liquid/openings.rs` in `flotsam-sim` has the equations.
// uses: wetness, particles, solids

struct Opening {
    // Of an inflow.
    velocity: vec3f,
    // Its number among the obstacles. A drain's is dilated by its swelling.
    shape: u32,
    // Of a drain.
    head_loss: f32,
    // What an inflow multiplies its faces' masses by.
    weight: f32,
    // The most volume that an inflow makes in a cell in a second.
    most_flow: f32,
}

@group(0) @binding(0) var<uniform> opening: Opening;
@group(0) @binding(1) var<storage, read_write> velocities: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> inverse_theta: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> intermediate: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> rhs: array<f32>;

fn centre_of(at: Invocation) -> vec3f {
    return vec3f(coordinates(this_cell(at))) + 0.5;
}

fn is_far(at: Invocation) -> bool {
    return is_spare(at) || !is_in_bounds(opening.shape, centre_of(at), obstacles.list[opening.shape].dilation + 1.5);
}

// Whether each of three points is inside the shape. They lie `offset` cells below the centre, each along its axis.
fn are_inside(centre: vec3f, offset: f32) -> vec3<bool> {
    var distances: vec3f = vec3f(0.0);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        distances = with_part(distances, axis, obstacle_distance(opening.shape, centre - offset * vec3f(unit(axis))));
    }
    return distances < vec3f(0.0);
}

@compute @workgroup_size(LANES)
fn empty_drain(at: Invocation) {
    if is_far(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let depth: f32 = -obstacle_distance(opening.shape, centre_of(at));
    if depth > 0.0 {
        let above: f32 = max(1.0 - depth, 0.0);
        velocities[cell].w = min(velocities[cell].w, DRAINED_FRACTION * above * above * openings[cell].w);
    }
}

@compute @workgroup_size(LANES)
fn resist(at: Invocation) {
    if is_far(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let is_inside: bool = obstacle_distance(opening.shape, centre_of(at)) < 0.0;
    let leads_in: vec3f = vec3f(are_inside(centre_of(at), 1.0) != vec3<bool>(is_inside));
    let lengths: vec3f = 0.5 * opening.head_loss * abs(velocities[cell].xyz) * this_step.span * leads_in;
    let kept: vec4f = vec4f(1.0 / (1.0 + lengths * inverse_theta[cell].xyz), 0.0);
    inverse_theta[cell] *= kept;
    intermediate[cell] *= kept;
}

@compute @workgroup_size(LANES)
fn steer(at: Invocation) {
    if is_far(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let is_steered: vec3<bool> = are_inside(centre_of(at), 0.5) & (inverse_theta[cell].xyz > vec3f(0.0));
    let steered: vec3f = opening.velocity + this_step.dt * this_step.gravity / opening.weight;
    intermediate[cell] = vec4f(select(intermediate[cell].xyz, steered, is_steered), 0.0);
    inverse_theta[cell] /= vec4f(select(vec3f(1.0), vec3f(opening.weight), is_steered), 1.0);
}

@compute @workgroup_size(LANES)
fn release_source(at: Invocation) {
    if is_far(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let ahead: vec3f = centre_of(at) + 0.5 * unit_or(opening.velocity, vec3f(0.0));
    if wet(cell) > 0.0 && obstacle_distance(opening.shape, ahead) < SOURCE_REACH {
        rhs[cell] += clamp(-rhs[cell], 0.0, opening.most_flow);
    }
}
