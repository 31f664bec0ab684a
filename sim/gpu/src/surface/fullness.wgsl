// The volume fraction on the mesher's grid, as in `surface/field.rs` of `flotsam-sim`: the particles' blurred
// density over the blurred open volume, and then over its nearby peak.
// uses: packed, tiles, marks, solids

// Density is summed in whole numbers of this many to a particle, so that the order does not matter.
const DENSITY_STEPS: f32 = 65536.0;

struct Sweep {
    axis: u32,
    share: f32,
}

@group(0) @binding(0) var<storage, read_write> densities: array<atomic<u32>>;
// First density and room, and then fullness and its nearby peak.
@group(0) @binding(1) var<storage, read> source: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> result: array<vec2f>;
@group(0) @binding(3) var<uniform> sweep: Sweep;

@compute @workgroup_size(LANES)
fn mark(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        let place: Place = place_of(at, i);
        mark_point(place.key, place.position, meshing.margin, meshing.margin + 1.0);
    }
}

@compute @workgroup_size(LANES)
fn scatter(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        let place: Place = place_of(at, i);
        let tile: u32 = find_tile(place.key);
        let corner: vec3f = vec3f(place.key) * tile_size();
        let held: vec3f = clamp(place.position - 0.5, -corner, vec3f(domain.cells) - 1.0 - corner);
        for (var k: u32 = 0u; k < 8u; k++) {
            let offset: vec3f = floor(held) + vec3f(vec3u(k, k >> 1u, k >> 2u) & vec3u(1u));
            let weight: vec3f = 1.0 - abs(held - offset);
            let steps: u32 = u32(round(weight.x * weight.y * weight.z * DENSITY_STEPS));
            if steps != 0u {
                atomicAdd(&densities[cell_from(tile, vec3i(offset)).index], steps);
            }
        }
    }
}

@compute @workgroup_size(LANES)
fn measure_room(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    var room: f32 = capacity_inside(coordinates(cell));
    for (var body: u32 = 0u; body < obstacles.count; body++) {
        if nears_tile(body, vec3f(corner_of(cell.tile)), 1.0) {
            room *= clamp(0.5 + obstacle_distance(body, vec3f(coordinates(cell)) + 0.5), ROOM_IN_BODIES, 1.0);
        }
    }
    let density: f32 =
        f32(atomicLoad(&densities[cell.index])) / DENSITY_STEPS * select(0.125, 0.25, is_flat());
    result[cell.index] = vec2f(density, room);
}

fn both_sides(cell: Cell) -> vec4f {
    let near: Around = around(cell);
    return vec4f(source[near.low[sweep.axis]], source[near.high[sweep.axis]]);
}

@compute @workgroup_size(LANES)
fn blur(at: Invocation) {
    if !is_spare(at) {
        let sides: vec4f = both_sides(this_cell(at));
        result[this_cell(at).index] =
            (sides.xy + sides.zw) * sweep.share + source[this_cell(at).index] * (1.0 - 2.0 * sweep.share);
    }
}

@compute @workgroup_size(LANES)
fn divide_by_room(at: Invocation) {
    if !is_spare(at) {
        let here: vec2f = source[this_cell(at).index];
        result[this_cell(at).index] = vec2f(here.x * meshing.cells_per_cell / max(here.y, LEAST_ROOM));
    }
}

@compute @workgroup_size(LANES)
fn spread_peaks(at: Invocation) {
    if !is_spare(at) {
        let sides: vec4f = both_sides(this_cell(at));
        let here: vec2f = source[this_cell(at).index];
        result[this_cell(at).index] = vec2f(here.x, max(here.y, max(sides.y, sides.w)));
    }
}

@compute @workgroup_size(LANES)
fn divide_by_peaks(at: Invocation) {
    if !is_spare(at) {
        let here: vec2f = source[this_cell(at).index];
        result[this_cell(at).index] = here / clamp(1.1 * here.y, LOWEST_PEAK, 1.0);
    }
}
