// Each cell's viscosity, and the drag of the tank's walls on a viscous liquid.
// `add_wall_drag` in `liquid/viscosity.rs` of `flotsam-sim` has the equation.
// uses: particles, tiles, domain

@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> tags: array<Tag>;
// Each material's viscosity when it is fresh and when it has set.
@group(0) @binding(2) var<storage, read> materials: array<vec4f>;
// In cells² over the step's span.
@group(0) @binding(3) var<storage, read_write> viscosities: array<f32>;
@group(0) @binding(4) var<storage, read_write> inverse_theta: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> intermediate: array<vec4f>;

// The sum of the logarithms of a cell's particles' viscosities, and their count.
fn tally(cell: u32) -> vec2f {
    var sum: vec2f = vec2f(0.0);
    for (var i: u32 = starts[cell]; i < starts[cell + 1u] && this_step.tagged != 0u; i++) {
        let ends: vec2f = log(materials[u32(tags[i].material)].xy);
        sum += vec2f(mix(ends.x, ends.y, fract(tags[i].material) / FULL_AGE), 1.0);
    }
    return sum;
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
    let factor: vec4f = vec4f(1.0 + viscosity * (drag.yzx + drag.zxy), 1.0);
    inverse_theta[cell.index] /= factor;
    intermediate[cell.index] /= factor;
}
