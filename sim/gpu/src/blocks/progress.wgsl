// The state of a conjugate-gradient solve, in the symbols of `poisson.wgsl`.

const ITERATING: u32 = 0u;
const CONVERGED: u32 = 1u;
const BROKEN_DOWN: u32 = 2u;

struct Progress {
    state: u32,
    iterations: u32,
    energy: f32,
    // The energy at which it has converged.
    threshold: f32,
    beta: f32,
    alpha: f32,
}

@group(0) @binding(120) var<storage, read_write> progress: Progress;
