// What the solve knows of each body, and the sums over the tiles near one.
// uses: tiles, solids, reduce

// A velocity and a spin, in `xyz` of each column.
alias Twist = mat2x4f;
// A force and a torque, or their impulses, in `xyz` of each column.
alias Wrench = mat2x4f;

struct Response {
    // `Bᵀ x`, and the change in velocity and spin that the impulses on its block make.
    impulse: Wrench,
    twist: Twist,
    // The bodies in its block, which is none if it cannot move, and its place among them.
    members: u32,
    place: u32,
    // Where its block is in `mobilities`: the members' numbers, and then the matrix.
    start: u32,
}

@group(0) @binding(116) var<storage, read_write> responses: array<Response>;
// Each workgroup's part of its body's impulse.
@group(0) @binding(117) var<storage, read_write> partial_impulses: array<Wrench>;
// The body that each low face belongs to.
@group(0) @binding(118) var<storage, read> owners: array<vec4u>;
// Workgroups that share the tiles of one body.
@group(0) @binding(119) var<uniform> groups_per_body: u32;

// The rate at which a wrench does work on a body.
fn power(wrench: Wrench, twist: Twist) -> f32 {
    return dot(wrench[0].xyz, twist[0].xyz) + dot(wrench[1].xyz, twist[1].xyz);
}

// The wrench of a force at a point in cells.
fn wrench_on(body: u32, point: vec3f, force: vec3f) -> Wrench {
    return Wrench(vec4f(force, 0.0), vec4f(cross(point - obstacles.list[body].centre, force), 0.0));
}

fn twist_of(body: u32) -> Twist {
    return Twist(vec4f(obstacles.list[body].velocity, 0.0), vec4f(obstacles.list[body].spin, 0.0));
}

// The tiles that a body's bounds reach.
fn window_of(body: u32) -> Window {
    let first: vec3i =
        max(vec3i(floor((to_cells(obstacles.list[body].low) - REACH - 1.0) / tile_size())), tiles.low);
    let last: vec3i =
        min(vec3i(floor((to_cells(obstacles.list[body].high) + REACH + 1.0) / tile_size())), tiles.high);
    return Window(first, 0u, max(last - first + 1, vec3i(0)), 0u);
}

// A lane's cell in one layer of the tiles in `reached`.
fn cell_of_layer(reached: Window, layer: u32, lane: u32) -> Cell {
    let tile: u32 = find_tile(key_of_entry(reached, layer / tiles.window.depth));
    return cell_in(tile, vec3i(vec3u(lane & 7u, lane >> 3u, layer % tiles.window.depth)));
}
