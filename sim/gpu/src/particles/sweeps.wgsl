// One iteration of DFSPH's pressure solve: `apply_pressure`, `sweep` and `advance`. The equations are on the methods
// of the same names in the `Kernels` trait, in sim/src/particles/kernels.rs.
// uses: pairs, reduce

struct Row {
    inverse_diagonal: f32,
    source: f32,
    // What moving walls add to the source.
    wall_rate: f32,
    least: f32,
    direction: f32,
}

@group(0) @binding(3) var<uniform> momentum: f32;
@group(0) @binding(4) var<uniform> boundary_count: u32;
@group(0) @binding(5) var<storage, read> gradients: array<vec4f>;
@group(0) @binding(6) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> results: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> impulses: array<f32>;
@group(0) @binding(9) var<storage, read_write> rows: array<Row>;
@group(0) @binding(10) var<storage, read> boundary: array<u32>;
@group(0) @binding(11) var<storage, read_write> boundary_values: array<f32>;
@group(0) @binding(12) var<storage, read_write> totals: array<vec2f>;
@group(0) @binding(13) var<uniform> compliance: f32;
@group(0) @binding(14) var<storage, read_write> residuals: array<f32>;

@compute @workgroup_size(LANES)
fn apply_pressure(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var sum: vec3f = impulses[particle] * gradients[particle].xyz;
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        sum += impulses[pairs[pair].other] * vector_of(pairs[pair]);
    }
    results[particle] = vec4f(velocities[particle].xyz - sum * gradients[particle].w, 0.0);
}

@compute @workgroup_size(LANES)
fn read_boundary(at: Invocation) {
    if item_index(at) < boundary_count {
        boundary_values[item_index(at)] = impulses[boundary[item_index(at)]];
    }
}

@compute @workgroup_size(LANES)
fn move_walls(at: Invocation) {
    if item_index(at) < boundary_count {
        rows[boundary[item_index(at)]].wall_rate = boundary_values[item_index(at)];
    }
}

fn change_of(particle: u32) -> f32 {
    return max(rows[particle].inverse_diagonal * residuals[particle], rows[particle].least - impulses[particle]);
}

@compute @workgroup_size(LANES)
fn sweep(at: Invocation) {
    let particle: u32 = particle_index(at);
    var terms: vec4f = vec4f(0.0);
    if particle < count {
        let row: Row = rows[particle];
        var residual: f32 = dot(gradients[particle].xyz, results[particle].xyz);
        let listed: vec2u = pairs_of(particle);
        for (var pair: u32 = listed.x; pair < listed.y; pair++) {
            residual -= dot(vector_of(pairs[pair]), results[pairs[pair].other].xyz);
        }
        residual += row.source + row.wall_rate - compliance * impulses[particle];
        residuals[particle] = select(0.0, residual, row.inverse_diagonal > 0.0);
        let change: f32 = change_of(particle);
        let violation: f32 = change / max(row.inverse_diagonal, MIN_INVERSE_DIAGONAL);
        terms = vec4f(select(abs(violation), max(violation, 0.0), row.least < 0.0), change * violation, 0.0, 0.0);
    }
    let sum: mat2x4f = group_sum_wide(at.lane, mat2x4f(terms, vec4f(0.0)));
    if at.lane == 0u && particle < count {
        totals[particle / LANES] = sum[0].xy;
    }
}

@compute @workgroup_size(LANES)
fn advance(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle < count {
        let row: Row = rows[particle];
        let direction: f32 = max(change_of(particle) + momentum * row.direction, row.least - impulses[particle]);
        rows[particle].direction = direction;
        impulses[particle] += direction;
    }
}

@compute @workgroup_size(LANES)
fn forget_directions(at: Invocation) {
    if item_index(at) < count {
        rows[item_index(at)].direction = 0.0;
    }
}
