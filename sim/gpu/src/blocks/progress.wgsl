// How a search by conjugate gradients is going.

const ITERATING: u32 = 0u;
const CONVERGED: u32 = 1u;
const BROKEN_DOWN: u32 = 2u;

struct Progress {
    state: u32,
    iterations: u32,
    energy: f32,
    goal: f32,
    kept: f32,
    length: f32,
}

@group(0) @binding(120) var<storage, read_write> progress: Progress;
