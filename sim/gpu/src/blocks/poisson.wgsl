// Preconditioned conjugate gradients for `A x = b`, from `x = 0`. With the residual `r`, the preconditioned
// residual `z`, the direction `p` and the energy `ρ = r · z`, an iteration is
//
//     β = ρ / ρ_last,   p ← z + β p,   α = ρ / (p · A p),   x ← x + α p,   r ← r − α A p.
//
// The device decides when to stop, and closes the gate on the iterations that are left.
// uses: laplacian, grid_sum, control, progress

// An energy below this is rounding, whatever the first one was.
const NEGLIGIBLE_ENERGY: f32 = 1e-24;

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
@group(0) @binding(6) var<storage, read> preconditioned: array<f32>;

@compute @workgroup_size(SLOTS)
fn reset(@builtin(local_invocation_index) lane: u32) {
    if decides(lane) {
        progress = Progress();
        control.converged = 0u;
    }
    refresh_gates(lane);
}

@compute @workgroup_size(LANES)
fn start(at: Invocation) {
    if !is_spare(at) {
        solution[this_cell(at).index] = 0.0;
        direction[this_cell(at).index] = 0.0;
    }
}

@compute @workgroup_size(LANES)
fn dot_residual(at: Invocation) {
    if !is_spare(at) {
        store_partial_sum(at, residual[this_cell(at).index] * preconditioned[this_cell(at).index]);
    }
}

fn note_energy(energy: f32) {
    if progress.iterations == 0u {
        progress.threshold = max(energy, request.least_energy) * request.tolerance * request.tolerance;
    } else {
        progress.beta = energy / progress.energy;
    }
    progress.energy = energy;
    if energy <= progress.threshold || energy < NEGLIGIBLE_ENERGY {
        progress.state = CONVERGED;
        control.converged = 1u;
    }
}

@compute @workgroup_size(SLOTS)
fn check_convergence(@builtin(local_invocation_index) lane: u32) {
    let energy: f32 = total_of_partial_sums(lane);
    if decides(lane) && progress.state == ITERATING {
        note_energy(energy);
    }
    refresh_gates(lane);
}

@compute @workgroup_size(LANES)
fn update_direction(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        direction[cell] = preconditioned[cell] + progress.beta * direction[cell];
    }
}

@compute @workgroup_size(LANES)
fn multiply(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = this_cell(at);
        let value: f32 = row_times(cell) + select(0.0, product[cell.index], request.has_terms != 0u);
        product[cell.index] = value;
        store_partial_sum(at, value * operand[cell.index]);
    }
}

@compute @workgroup_size(SUMMING_LANES)
fn find_step_length(@builtin(local_invocation_index) lane: u32) {
    let curvature: f32 = total_of_partial_sums(lane);
    if lane != 0u {
        return;
    }
    // Shaders may assume that no number is NaN, so this looks at the bits: positive, and finite.
    let bits: u32 = bitcast<u32>(curvature);
    if bits == 0u || bits >= 0x7f800000u {
        progress.state = BROKEN_DOWN;
        control.converged = 1u;
    } else if progress.state == ITERATING {
        progress.alpha = progress.energy / curvature;
        progress.iterations++;
    }
}

@compute @workgroup_size(LANES)
fn update_solution(at: Invocation) {
    if !is_spare(at) && progress.state == ITERATING {
        let cell: u32 = this_cell(at).index;
        solution[cell] += progress.alpha * direction[cell];
        residual[cell] -= progress.alpha * product[cell];
    }
}

@compute @workgroup_size(SLOTS)
fn halt_if_unfinished(@builtin(local_invocation_index) lane: u32) {
    if decides(lane) {
        control.halted = u32(progress.state == ITERATING);
    }
    refresh_gates(lane);
}
