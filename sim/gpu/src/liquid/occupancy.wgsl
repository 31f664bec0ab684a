// The volume that the particles take up, and the error in their density, as in `markers/occupancy.rs` of
// `flotsam-sim`.
// uses: wetness, particles, grid_sum, control, domain

@group(0) @binding(0) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> rhs: array<f32>;
@group(0) @binding(2) var<storage, read_write> volumes: array<f32>;
// A point in cells, and the wetness there.
@group(0) @binding(3) var<storage, read_write> sample_points: array<vec4f>;
@group(0) @binding(4) var<uniform> sample_count: u32;
@group(0) @binding(5) var<uniform> enough_cells: f32;

// 1 in a wet cell that has no opening to air.
fn covered(cell: Cell) -> f32 {
    let near: Around = around(cell);
    let to_air: f32 =
        dot(openings[cell.index].xyz, 1.0 - wets(near.low)) + dot(high_openings(near), 1.0 - wets(near.high));
    return select(wet(cell.index), 0.0, to_air > 0.0);
}

@compute @workgroup_size(LANES)
fn density_error(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = this_cell(at);
        let capacity: f32 = openings[cell.index].w;
        let excess: f32 =
            clamp(velocities[cell.index].w - capacity, covered(cell) * MIN_DENSITY_ERROR, MAX_DENSITY_ERROR);
        rhs[cell.index] = excess * trust(capacity) * wet(cell.index) * this_step.volume_correction;
    }
}

@compute @workgroup_size(LANES)
fn measure_volume(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = this_cell(at);
        let capacity: f32 = openings[cell.index].w;
        store_partial_sum(at, min(max(velocities[cell.index].w, covered(cell) * capacity), capacity));
    }
}

@compute @workgroup_size(SLOTS)
fn total_volume(@builtin(local_invocation_index) lane: u32) {
    let volume: f32 = total_of_partial_sums(lane);
    if decides(lane) {
        volumes[0] = volume;
        control.halted = u32(volume >= enough_cells);
    }
    refresh_gates(lane);
}

// How much of the room around each sample point is liquid.
@compute @workgroup_size(LANES)
fn sample_wetness(at: Invocation) {
    if item_index(at) >= sample_count {
        return;
    }
    let point: vec3f = sample_points[item_index(at)].xyz;
    let from_centres: vec3f = (point - 0.5) * vec3f(1.0, 1.0, f32(!is_flat()));
    var sum: vec2f = vec2f(0.0);
    for (var i: u32 = 0u; i < 8u; i++) {
        let place: vec3f = floor(from_centres) + vec3f(unflatten(i, vec3i(2)));
        let key: vec3f = floor(place / tile_size());
        let cell: u32 = cell_in(find_tile(vec3i(key)), vec3i(place - key * tile_size())).index;
        let share: vec3f = 1.0 - abs(place - from_centres);
        sum += share.x * share.y * share.z * openings[cell].w * vec2f(volume_fraction[cell], 1.0);
    }
    let is_inside: bool = all(point.xy >= vec2f(0.0)) && all(point.xy <= domain.extent.xy);
    sample_points[item_index(at)].w =
        f32(is_inside) * saturate((sum.x / max(sum.y, MIN_SAMPLED_CAPACITY) - DRY_FRACTION) / WETTING_RANGE);
}
