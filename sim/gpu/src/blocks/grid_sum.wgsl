// A sum over all cells: each layer of a tile leaves its part, and one workgroup adds those up.
// uses: tiles, reduce

const SUMMING_LANES: u32 = 256u;

@group(0) @binding(101) var<storage, read_write> partial_sums: array<f32>;
var<workgroup> lane_totals: array<f32, SUMMING_LANES>;

fn store_partial_sum(at: Invocation, term: f32) {
    let sum: f32 = group_sum(at.lane, term);
    if at.lane == 0u {
        partial_sums[group_index(at) * tiles.window.depth + at.group.x] = sum;
    }
}

// Only lane 0 gets the answer.
fn total_of_partial_sums(lane: u32) -> f32 {
    var sum: f32 = 0.0;
    for (var i: u32 = lane; i < tiles.count * tiles.window.depth; i += SUMMING_LANES) {
        sum += partial_sums[i];
    }
    lane_totals[lane] = sum;
    workgroupBarrier();
    for (var i: u32 = lane + 16u; i < SUMMING_LANES && lane < 16u; i += 16u) {
        sum += lane_totals[i];
    }
    if lane < 16u {
        lane_totals[lane] = sum;
    }
    workgroupBarrier();
    for (var i: u32 = 1u; i < 16u && lane == 0u; i++) {
        sum += lane_totals[i];
    }
    return sum;
}
