// Keeps momentum where there are bodies. `liquid/momentum.rs` in `flotsam-sim` has the equations. All kernels but the last
// two have a group for each tile.
// uses: flow, particles, tiles, reduce

// One tile's sums. The first column of each has the masses, and the second the momenta that they gain.
struct Balance {
    // Of the solve, before and after the circulation is kept.
    solved: array<mat2x4f, 2>,
    // Of the particles. The masses end with the count of cut cells.
    carried: mat2x4f,
}

@group(0) @binding(0) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(1) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> masses: array<vec4f>;
@group(0) @binding(4) var<storage, read> known: array<vec4f>;
@group(0) @binding(5) var<storage, read> source: array<Flow>;
@group(0) @binding(6) var<storage, read_write> result: array<Flow>;
// By tile. The void's has the velocity that is spread over them all, in its last column.
@group(0) @binding(7) var<storage, read_write> balances: array<Balance>;
@group(0) @binding(8) var<uniform> has_circulation: u32;

fn smoothed(cell: u32) -> vec3f {
    return (1.0 - this_step.flip_ratio) * velocities[cell].xyz;
}

@compute @workgroup_size(LANES)
fn weigh_solve(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let tile: u32 = group_index(at) + 1u;
    var sums: mat2x4f;
    for (var cell: u32 = tile * cells_per_tile() + at.lane; cell < (tile + 1u) * cells_per_tile(); cell += LANES) {
        let is_reached: vec3f = vec3f(inverse_theta[cell].xyz > vec3f(0.0));
        let trusted: vec3f = min(weights[cell].xyz / TRUSTED_FACE_WEIGHT, vec3f(1.0));
        let mass: vec3f = is_reached * weights[cell].xyz / max(inverse_theta[cell].xyz, vec3f(1.0));
        let gain: vec3f = change_of(source[cell]) / max(trusted, vec3f(1e-30)) - smoothed(cell);
        sums += mat2x4f(vec4f(mass, 0.0), vec4f(mass * gain, 0.0));
    }
    sums = group_sum_wide(at.lane, sums);
    if at.lane == 0u {
        balances[tile].solved[has_circulation] = sums;
    }
}

@compute @workgroup_size(LANES)
fn weigh_particles(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let tile: u32 = group_index(at) + 1u;
    var sums: mat2x4f;
    for (var cell: u32 = tile * cells_per_tile() + at.lane; cell < (tile + 1u) * cells_per_tile(); cell += LANES) {
        let carried: vec3f = known[cell].xyz * masses[cell].xyz;
        sums += mat2x4f(vec4f(carried, known[cell].w), vec4f(carried * (change_of(result[cell]) - smoothed(cell)), 0.0));
    }
    sums = group_sum_wide(at.lane, sums);
    if at.lane == 0u {
        balances[tile].carried = sums;
    }
}

fn mean_gain(tile: u32) -> vec3f {
    return balances[tile].carried[1].xyz / max(balances[tile].carried[0].xyz, vec3f(1e-30));
}

fn shift_of(tile: u32) -> vec3f {
    let carried: vec4f = balances[tile].carried[0];
    let solved: mat2x4f = balances[tile].solved[1];
    let missing: vec3f = solved[1].xyz - solved[0].xyz * mean_gain(tile);
    let counts: vec3f = vec3f(carried.xyz > vec3f(0.0)) * f32(carried.w > 0.0);
    return counts * missing / max(max(carried.xyz, solved[0].xyz), vec3f(MIN_TILE_MASS));
}

@compute @workgroup_size(LANES)
fn find_spread(at: Invocation) {
    let fall: vec3f = vec3f(this_step.dt * length(this_step.gravity));
    var sums: mat2x4f;
    for (var tile: u32 = at.lane + 1u; tile <= tiles.count; tile += LANES) {
        let excess: mat2x4f = balances[tile].solved[0] - balances[tile].carried;
        let exact: vec3f = clamp(mean_gain(tile), -fall, fall);
        let carried: vec3f = balances[tile].carried[0].xyz;
        sums += mat2x4f(vec4f(carried, 0.0), vec4f(excess[1].xyz - excess[0].xyz * exact - carried * shift_of(tile), 0.0));
    }
    sums = group_sum_wide(at.lane, sums);
    if at.lane == 0u {
        balances[0].carried[1] = sums[1] / max(sums[0], vec4f(MIN_TILE_MASS));
    }
}

@compute @workgroup_size(LANES)
fn add_missing(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = this_cell(at);
        let flow: Flow = result[cell.index];
        let shift: vec3f = known[cell.index].xyz * (shift_of(cell.tile) + balances[0].carried[1].xyz);
        result[cell.index] = flow_of(change_of(flow) + shift, displacement_of(flow), flow.samples[3]);
    }
}
