// Each cell's volume fraction, as in `markers/level_set.rs` of `flotsam-sim`. Cells that are mostly solid
// extrapolate it from their neighbours, layer by layer.
// uses: wetness

const UNKNOWN: u32 = 0xffffffffu;

// The cells that are still unknown after the layers that the whole grid works on.
struct Gaps {
    count: atomic<u32>,
    cells: array<u32>,
}

@group(0) @binding(0) var<storage, read> velocities: array<vec4f>;
// The layer in which each cell got its volume fraction.
@group(0) @binding(1) var<storage, read_write> layers: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> gaps: Gaps;
@group(0) @binding(3) var<uniform> layer: u32;
var<workgroup> last_productive_layer: atomic<u32>;
var<workgroup> goes_on: bool;

@compute @workgroup_size(LANES)
fn fill_cells(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let open: vec4f = openings[cell.index];
    let reachable: bool = any(open.xyz + high_openings(around(cell)) > vec3f(0.0));
    volume_fraction[cell.index] =
        select(0.0, min(velocities[cell.index].w / max(open.w, MIN_CAPACITY), 1.0), reachable);
    atomicStore(&layers[cell.index], select(0u, UNKNOWN, reachable && open.w < TRUSTED_CAPACITY));
    if cell.index == cells_per_tile() {
        atomicStore(&gaps.count, 0u);
    }
}

// A neighbour's volume fraction times its weight, and the weight. Only cells of earlier layers count, so
// the order within a layer does not matter.
fn weighted_neighbour(neighbour: u32, opening: f32, current: u32) -> vec2f {
    if atomicLoad(&layers[neighbour]) >= current {
        return vec2f(0.0);
    }
    return opening * vec2f(volume_fraction[neighbour], 1.0);
}

fn resolve(cell: Cell, current: u32) -> bool {
    if atomicLoad(&layers[cell.index]) != UNKNOWN {
        return false;
    }
    let near: Around = around(cell);
    let open: vec4f = openings[cell.index];
    let high: vec3f = high_openings(near);
    var sum: vec2f = vec2f(0.0);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        sum += weighted_neighbour(near.low[axis], open[axis], current)
            + weighted_neighbour(near.high[axis], high[axis], current);
    }
    if sum.y > 0.0 {
        volume_fraction[cell.index] = mix(sum.x / sum.y, volume_fraction[cell.index], trust(open.w));
        atomicStore(&layers[cell.index], current);
    }
    return sum.y > 0.0;
}

@compute @workgroup_size(LANES)
fn extend(at: Invocation) {
    if !is_spare(at) {
        resolve(this_cell(at), layer);
    }
}

@compute @workgroup_size(LANES)
fn list_gaps(at: Invocation) {
    if !is_spare(at) && atomicLoad(&layers[this_cell(at).index]) == UNKNOWN {
        gaps.cells[atomicAdd(&gaps.count, 1u)] = this_cell(at).index;
    }
}

// Only films are left, and nobody knows how wide, so one workgroup goes on until a layer finds nothing.
@compute @workgroup_size(256)
fn extend_through_films(@builtin(local_invocation_index) lane: u32) {
    atomicStore(&last_productive_layer, 0u);
    workgroupBarrier();
    for (var current: u32 = layer; true; current++) {
        for (var i: u32 = lane; i < atomicLoad(&gaps.count); i += 256u) {
            if resolve(cell_of(gaps.cells[i]), current) {
                atomicStore(&last_productive_layer, current);
            }
        }
        storageBarrier();
        workgroupBarrier();
        if lane == 0u {
            goes_on = atomicLoad(&last_productive_layer) == current;
        }
        if !workgroupUniformLoad(&goes_on) {
            break;
        }
    }
}
