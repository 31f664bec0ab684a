// The damped wave equation on a height field, by Verlet's rule. The equations are in sim/src/waves/ripples.rs.
// uses: invocation

struct CellHeight {
    cell: u32,
    height: f32,
}

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<uniform> width: u32;
@group(0) @binding(2) var<uniform> dt: f32;
@group(0) @binding(3) var<uniform> ratio: f32;
@group(0) @binding(4) var<storage, read> rises: array<CellHeight>;
@group(0) @binding(5) var<storage, read> now: array<f32>;
@group(0) @binding(6) var<storage, read> stiffness: array<f32>;
@group(0) @binding(7) var<storage, read> damping: array<f32>;
@group(0) @binding(8) var<storage, read_write> result: array<f32>;

@compute @workgroup_size(LANES)
fn raise(at: Invocation) {
    if item_index(at) < count {
        result[rises[item_index(at)].cell] += rises[item_index(at)].height;
    }
}

// From the two cells that are `step` to either side.
fn flow(cell: u32, step: u32) -> f32 {
    return min(stiffness[cell], stiffness[cell - step]) * (now[cell - step] - now[cell])
        + min(stiffness[cell], stiffness[cell + step]) * (now[cell + step] - now[cell]);
}

// `result` holds the heights of a step ago. The outermost cells have no stiffness.
@compute @workgroup_size(LANES)
fn verlet(at: Invocation) {
    let cell: u32 = item_index(at);
    if cell >= count || stiffness[min(cell, count - 1u)] == 0.0 {
        return;
    }
    let inflow: f32 = (flow(cell, 1u) + flow(cell, width)) * (2.0 / 3.0)
        + (flow(cell, width - 1u) + flow(cell, width + 1u)) / 6.0;
    let loss: f32 = min(damping[cell] * dt, 1.0);
    let inertia: f32 = (1.0 - loss) * ratio * (now[cell] - result[cell]);
    result[cell] = now[cell] + (inertia + 0.5 * dt * (dt + dt / ratio) * inflow) / (1.0 + loss);
}
