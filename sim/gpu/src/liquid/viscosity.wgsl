// Each cell's viscosity, and the drag of the tank's walls and of the inflows on a viscous liquid.
// `add_boundary_drag` in `liquid/viscosity.rs` of `flotsam-sim` has the equation.
// uses: particles, tiles, solids

@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> tags: array<Tag>;
// Each material's viscosity when it is fresh and when it has set.
@group(0) @binding(2) var<storage, read> materials: array<vec4f>;
// In cells² over the step's span.
@group(0) @binding(3) var<storage, read_write> viscosities: array<f32>;
@group(0) @binding(4) var<storage, read_write> inverse_theta: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> intermediate: array<vec4f>;
// An inflow's velocity, and the number of its shape among the obstacles.
@group(0) @binding(6) var<uniform> inflow: vec4f;

// The sum of the logarithms of a cell's particles' viscosities, and their count.
fn tally(cell: u32) -> vec2f {
    var sum: vec2f = vec2f(0.0);
    for (var i: u32 = starts[cell]; i < starts[cell + 1u] && this_step.tagged != 0u; i++) {
        let ends: vec2f = log(materials[u32(tags[i].material)].xy);
        sum += vec2f(mix(ends.x, ends.y, fract(tags[i].material) / FULL_AGE), 1.0);
    }
    return sum;
}

fn add_drag(cell: u32, drag: vec3f, wall_velocity: vec3f) {
    inverse_theta[cell] /= vec4f(1.0 + drag, 1.0);
    intermediate[cell] = vec4f((intermediate[cell].xyz + drag * wall_velocity) / (1.0 + drag), 0.0);
}

@compute @workgroup_size(LANES)
fn add_wall_drag(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let near: Around = around(cell);
    var sum: vec2f = tally(cell.index);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        sum += VISCOSITY_NEIGHBOUR_WEIGHT * (tally(near.low[axis]) + tally(near.high[axis]));
    }
    let viscosity: f32 = max(
        this_step.span * select(materials[0].x, exp(sum.x / max(sum.y, 0.01)), sum.y > 0.0),
        LEAST_VISCOSITY,
    );
    viscosities[cell.index] = viscosity;

    let place: vec3i = coordinates(cell);
    let share: vec3f = clamp(domain.extent - vec3f(place), vec3f(MIN_WALL_CELL_WIDTH), vec3f(1.0));
    let at_wall: vec3f =
        max(vec3f(place == vec3i(0)), vec3f(place == domain.cells - 1)) * vec3f(1.0, 1.0, f32(!is_flat()));
    let drag: vec3f = at_wall / (share * (0.5 * share + this_step.slip));
    add_drag(cell.index, viscosity * (drag.yzx + drag.zxy), vec3f(0.0));
}

@compute @workgroup_size(LANES)
fn add_inflow_drag(at: Invocation) {
    if is_spare(at) || !is_in_bounds(u32(inflow.w), vec3f(coordinates(this_cell(at))), 1.0) {
        return;
    }
    var drag: vec3f = vec3f(0.0);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let centre: vec3f = vec3f(coordinates(this_cell(at))) + 0.5 * vec3f(1 - unit(axis));
        drag =
            with_part(drag, axis, INFLOW_DRAG * f32(solid_distance(u32(inflow.w), to_world(centre)) < 0.0));
    }
    add_drag(this_cell(at).index, drag, inflow.xyz);
}
