// How far a solid closes the faces around it. `smoke/kernels.rs` in `flotsam-sim` states the equation.
// uses: invocation, solids

// A body, the box of cells that it may cut, and where their fractions start.
struct Cutter {
    first: vec3i,
    body: u32,
    size: vec3u,
    start: u32,
}

@group(0) @binding(0) var<uniform> cutter: Cutter;
@group(0) @binding(1) var<storage, read_write> fractions: array<f32>;

fn corner_distance(corner: vec3f) -> f32 {
    let point: vec3f = vec3f(corner.xy, select(corner.z, 0.5, is_flat()));
    return obstacle_distance(cutter.body, point) - GAS_SURFACE_BIAS;
}

@compute @workgroup_size(LANES)
fn open_fractions(at: Invocation) {
    let item: u32 = item_index(at);
    let size: vec3u = cutter.size;
    if item >= size.x * size.y * size.z {
        return;
    }
    let corner: vec3f =
        vec3f(cutter.first) + vec3f(vec3u(item % size.x, item / size.x / size.z, item / size.x % size.z));
    let first: f32 = corner_distance(corner);
    for (var along: u32 = 0u; along < 3u; along++) {
        var open: f32 = 1.0;
        if first < GAS_CUT_REACH {
            let u: vec3f = vec3f(vec3u(2u, 0u, 1u) == vec3u(along));
            let v: vec3f = vec3f(vec3u(1u, 2u, 0u) == vec3u(along));
            let distances: vec4f =
                vec4f(first, corner_distance(corner + u), corner_distance(corner + v), corner_distance(corner + u + v));
            let outside: f32 = dot(max(distances, vec4f(0.0)), vec4f(1.0));
            let inside: f32 = dot(max(-distances, vec4f(0.0)), vec4f(1.0));
            open = select(1.0, outside / (outside + inside), inside > 0.0);
        }
        fractions[cutter.start + 3u * item + along] = open;
    }
}
