// Sealed regions: connected cells with no Dirichlet boundary. Their sums are in fixed point, and so add up
// the same in any order.

// The fixed-point steps in a unit of impulse.
const PUSH_STEPS: f32 = 4096.0;

// Kept at the region's first cell.
struct Region {
    cells: atomic<u32>,
    // 64 bits, of which the lowest 24 are a fraction.
    sum: array<atomic<u32>, 2>,
    // What one pressure all over the region would do to the dense terms, seen from two directions.
    push: array<atomic<i32>, 2>,
    // The sum of the sizes of the parts of `push`.
    scale: atomic<i32>,
}

// The first cell of each cell's region, or 0.
@group(0) @binding(108) var<storage, read_write> labels: array<atomic<u32>>;
@group(0) @binding(109) var<storage, read_write> regions: array<Region>;

fn add_push(cell: u32, push: vec2f, scale: f32) {
    let region: u32 = atomicLoad(&labels[cell]);
    let whole: vec3i = vec3i(round(PUSH_STEPS * vec3f(push, scale)));
    atomicAdd(&regions[region].push[0], whole.x);
    atomicAdd(&regions[region].push[1], whole.y);
    atomicAdd(&regions[region].scale, whole.z);
}
