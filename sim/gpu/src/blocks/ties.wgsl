// Groups of cells that share one unknown. `grid/poisson.rs` in `flotsam-sim` explains the method.
// uses: tiles, reduce

// Where each group starts in this list, where the last ends, and then the cells, numbered without the void.
@group(0) @binding(0) var<storage, read> groups: array<u32>;
@group(0) @binding(1) var<uniform> group_count: u32;
@group(0) @binding(2) var<storage, read_write> averaged: array<f32>;
var<workgroup> mean: f32;

// A workgroup gives each cell of one group the group's mean.
@compute @workgroup_size(LANES)
fn average(at: Invocation) {
    if group_index(at) >= group_count {
        return;
    }
    let first: u32 = groups[group_index(at)];
    let end: u32 = groups[group_index(at) + 1u];
    var sum: f32 = 0.0;
    for (var i: u32 = first + at.lane; i < end; i += LANES) {
        sum += averaged[groups[i] + cells_per_tile()];
    }
    sum = group_sum(at.lane, sum);
    if at.lane == 0u {
        mean = sum / f32(end - first);
    }
    workgroupBarrier();
    for (var i: u32 = first + at.lane; i < end; i += LANES) {
        averaged[groups[i] + cells_per_tile()] = mean;
    }
}
