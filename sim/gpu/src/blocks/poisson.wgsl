// Preconditioned conjugate gradients. The device decides when to stop, and closes the gate on what is left.
// uses: laplacian, grid_sum, control, progress

struct Request {
    tolerance: f32,
    least_energy: f32,
    // Whether `product` already holds a part of the matrix that is not in its rows.
    has_terms: u32,
}

@group(0) @binding(0) var<uniform> request: Request;
@group(0) @binding(2) var<storage, read_write> solution: array<f32>;
@group(0) @binding(3) var<storage, read_write> residual: array<f32>;
@group(0) @binding(4) var<storage, read_write> direction: array<f32>;
@group(0) @binding(5) var<storage, read_write> product: array<f32>;
@group(0) @binding(6) var<storage, read> guess: array<f32>;

@compute @workgroup_size(1)
fn reset() {
    progress = Progress();
    control.converged = 0u;
}

@compute @workgroup_size(LANES)
fn start(at: Invocation) {
    if !is_spare(at) {
        solution[own_cell(at).index] = 0.0;
        direction[own_cell(at).index] = 0.0;
    }
}

@compute @workgroup_size(LANES)
fn measure_error(at: Invocation) {
    if !is_spare(at) {
        leave_part(at, residual[own_cell(at).index] * guess[own_cell(at).index]);
    }
}

@compute @workgroup_size(SUMMING_LANES)
fn judge(@builtin(local_invocation_index) lane: u32) {
    let energy: f32 = sum_of_parts(lane);
    if lane != 0u || progress.state != ITERATING {
        return;
    }
    if progress.iterations == 0u {
        progress.goal = max(energy, request.least_energy) * request.tolerance * request.tolerance;
    } else {
        progress.kept = energy / progress.energy;
    }
    progress.energy = energy;
    if energy <= progress.goal || energy < 1e-24 {
        progress.state = CONVERGED;
        control.converged = 1u;
    }
}

@compute @workgroup_size(LANES)
fn turn(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = own_cell(at).index;
        direction[cell] = guess[cell] + progress.kept * direction[cell];
    }
}

@compute @workgroup_size(LANES)
fn multiply(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = own_cell(at);
        let value: f32 = row_times(cell) + select(0.0, product[cell.index], request.has_terms != 0u);
        product[cell.index] = value;
        leave_part(at, value * operand[cell.index]);
    }
}

@compute @workgroup_size(SUMMING_LANES)
fn choose_length(@builtin(local_invocation_index) lane: u32) {
    let curvature: f32 = sum_of_parts(lane);
    if lane != 0u {
        return;
    }
    // Shaders may assume that no number is NaN, so this looks at the bits: positive, and finite.
    let bits: u32 = bitcast<u32>(curvature);
    if bits == 0u || bits >= 0x7f800000u {
        progress.state = BROKEN_DOWN;
        control.converged = 1u;
    } else if progress.state == ITERATING {
        progress.length = progress.energy / curvature;
        progress.iterations++;
    }
}

@compute @workgroup_size(LANES)
fn descend(at: Invocation) {
    if !is_spare(at) && progress.state == ITERATING {
        let cell: u32 = own_cell(at).index;
        solution[cell] += progress.length * direction[cell];
        residual[cell] -= progress.length * product[cell];
    }
}

@compute @workgroup_size(1)
fn halt_if_unfinished() {
    control.halted |= u32(progress.state == ITERATING);
}
