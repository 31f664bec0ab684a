// The fractions of faces and cells that the tank and the bodies leave open, as in `cut_cells/cut_tile.rs` of
// `flotsam-sim`. A workgroup cuts one tile, from the signed distances at its nodes.
// uses: tiles, solids

const NODES: u32 = 11u;
const NODE_STRIDES: vec3u = vec3u(1u, NODES, NODES * NODES);

// The open share of each low face, and the cell's capacity.
@group(0) @binding(0) var<storage, read_write> openings: array<vec4f>;
// By how much a cell adds more than a half to the weights of its faces across each axis.
@group(0) @binding(1) var<storage, read_write> surpluses: array<vec4f>;
// The body that each low face belongs to, and the word of `parted.wgsl`.
@group(0) @binding(2) var<storage, read_write> owners: array<vec4u>;
var<workgroup> distances: array<f32, NODES * NODES * NODES>;
// The distances without any film, since no particle gets into one.
var<workgroup> clearances: array<f32, NODES * NODES * NODES>;
var<workgroup> nearest: array<u32, NODES * NODES * NODES>;

@compute @workgroup_size(LANES)
fn open_tank(at: Invocation) {
    if !is_spare(at) {
        let cell: Cell = this_cell(at);
        openings[cell.index] = vec4f(faces_inside(coordinates(cell)), capacity_inside(coordinates(cell)));
        surpluses[cell.index] = vec4f(0.0);
        owners[cell.index] = vec4u(vec3u(NOBODY), 0u);
    }
}

// A node's signed distance to a body: with any film, and without.
fn node_distances(body: u32, corner: vec3f, node: u32) -> vec2f {
    // Nodes outside the tank mirror those inside, as the particles' weights do.
    let cells: vec3f = vec3f(domain.cells);
    var point: vec3f = abs(corner + vec3f(unflatten(node, vec3i(i32(NODES)))) - 1.0);
    point = min(point, 2.0 * cells - point);
    var to_wall: f32 = min(point.y, min(point.x, cells.x - point.x));
    if is_flat() {
        point.z = 0.5;
    } else {
        to_wall = min(to_wall, min(point.z, cells.z - point.z));
    }
    if !is_in_bounds(body, point, REACH) {
        return vec2f(REACH);
    }
    if obstacles.list[body].seals != 0u {
        point = max(min(point, domain.extent - SEAL_REACH), vec3f(SEAL_REACH));
    }
    let clearance: f32 = obstacle_distance(body, point) - SEAL * f32(obstacles.list[body].seals);
    var to_body: f32 = clearance;
    // A thin wall's padding reaches through the tank's walls. The film takes that away, so it is given back
    // on the inner side.
    for (var side: u32 = 0u; side < select(6u, 4u, is_flat()) && obstacles.list[body].has_film != 0u;
        side++) {
        let on_wall: vec3f = with_part(point, side / 2u, cells[side / 2u] * f32(side % 2u));
        if side != 3u && abs(point[side / 2u] - on_wall[side / 2u]) == 1.0 {
            let there: f32 = obstacle_distance(body, on_wall);
            to_body = select(to_body, min(to_body, there), there < 0.0);
        }
    }
    return vec2f(
        select(clearance, max(to_body, FILM - to_wall), obstacles.list[body].has_film != 0u),
        clearance,
    );
}

// The nodes of the low face across `axis` of the cell at `node`, in order around it.
fn face_corners(node: u32, axis: u32) -> vec4u {
    let u: u32 = NODE_STRIDES[(axis + 1u) % 3u];
    let v: u32 = NODE_STRIDES[(axis + 2u) % 3u];
    return node + vec4u(0u, u, u + v, v);
}

fn distances_at(nodes: vec4u) -> vec4f {
    return vec4f(distances[nodes.x], distances[nodes.y], distances[nodes.z], distances[nodes.w]);
}

fn clearances_at(nodes: vec4u) -> vec4f {
    return vec4f(clearances[nodes.x], clearances[nodes.y], clearances[nodes.z], clearances[nodes.w]);
}

// The share of a triangle over which a linear function with these corner values is positive.
fn positive_share(a: f32, b: f32, c: f32) -> f32 {
    let low: f32 = min(min(a, b), c);
    let high: f32 = max(max(a, b), c);
    let middle: f32 = max(min(a, b), min(max(a, b), c));
    if low > 0.0 {
        return 1.0;
    } else if middle > 0.0 {
        return 1.0 - low / (low - middle) * (low / (low - high));
    } else if high > 0.0 {
        return high / (high - middle) * (high / (high - low));
    }
    return 0.0;
}

fn opening(corners: vec4u) -> f32 {
    let values: vec4f = distances_at(corners);
    var open: f32 = 0.0;
    for (var i: u32 = 0u; i < 4u; i++) {
        open += 0.25 * positive_share(values[i], values[(i + 1u) % 4u], dot(values, vec4f(0.25)));
    }
    return select(open, 0.0, open < LEAST_OPENING);
}

// The least opening of a face: a film, if it lies across the place where a dynamic body meets another.
fn film(corners: vec4u) -> f32 {
    var first: u32 = NOBODY;
    var last: u32 = 0u;
    var dynamic: bool = false;
    var sealed: bool = false;
    for (var i: u32 = 0u; i < 4u; i++) {
        if distances[corners[i]] < FILM_OWNER_DISTANCE {
            let owner: u32 = nearest[corners[i]];
            first = min(first, owner);
            last = max(last, owner);
            dynamic = dynamic || obstacles.list[owner].has_film != 0u;
            sealed = sealed || obstacles.list[owner].bars_film != 0u;
        }
    }
    return select(0.0, FILM, dynamic && !sealed && first != last);
}

fn owner_of(corners: vec4u) -> u32 {
    var deepest: u32 = corners.x;
    for (var i: u32 = 1u; i < 4u; i++) {
        deepest = select(deepest, corners[i], distances[corners[i]] < distances[deepest]);
    }
    return nearest[deepest];
}

// The open volume and the capacity of the cell whose low corner is `node`, as sums over half-cells.
fn measure_volumes(node: u32) -> vec2f {
    let bottom: vec4u = face_corners(node, 1u);
    let corners: mat2x4f = mat2x4f(distances_at(bottom), distances_at(bottom + NODES));
    if all(min(corners[0], corners[1]) >= vec4f(1.0)) {
        return vec2f(1.0);
    } else if all(max(corners[0], corners[1]) <= vec4f(-1.0)) {
        return vec2f(0.0);
    }
    var sums: vec2f = vec2f(0.0);
    for (var i: u32 = 0u; i < 64u; i++) {
        let half: vec3u = vec3u(i, i >> 2u, i >> 4u) & vec3u(3u);
        let along: vec3f = 0.75 - 0.5 * vec3f(half & vec3u(1u));
        let square: vec4u =
            face_corners(node + dot((half + 1u) / 2u, NODE_STRIDES) - dot(vec3u(1u), NODE_STRIDES), 0u);
        let rows: mat2x4f = mat2x4f(
            mix(distances_at(square), distances_at(square + 1u), along.x),
            mix(clearances_at(square), clearances_at(square + 1u), along.x),
        );
        let corner_weights: vec4f =
            vec4f(1.0 - along.y, along.yy, 1.0 - along.y) * vec4f(1.0 - along.zz, along.zz);
        let inner: vec3f = vec3f((half + 1u) / 2u == vec3u(1u));
        let tent: vec3f = 0.125 + 0.25 * inner;
        let open: vec2f = saturate(0.5 + 2.0 * (corner_weights * rows));
        sums += open * vec2f(0.125 * inner.x * inner.y * inner.z, tent.x * tent.y * tent.z);
    }
    return sums;
}

fn cut_cell(cell: Cell, bodies_meet: bool) {
    let node: u32 = dot(vec3u(cell.offset + 1), NODE_STRIDES);
    var volumes: vec2f = measure_volumes(node);
    var area: vec3f;
    var surplus: vec3f;
    var owner: vec3u;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let low: vec4u = face_corners(node, axis);
        let high: vec4u = low + NODE_STRIDES[axis];
        var open: vec2f = vec2f(opening(low), opening(high));
        if bodies_meet {
            let films: vec2f = vec2f(film(low), film(high));
            open = max(open, films);
            volumes.x = max(volumes.x, 0.5 * (films.x + films.y));
        }
        area = with_part(area, axis, open.x);
        // Written so that a whole cell gets exactly zero, however the device rounds a quotient.
        let both: f32 = open.x + open.y;
        surplus = with_part(surplus, axis, select(0.0, (volumes.x - 0.5 * both) / both, both > 0.0));
        owner += vec3u(unit(axis)) * owner_of(low);
    }
    openings[cell.index] *= vec4f(area, volumes.y);
    surpluses[cell.index] = vec4f(surplus, 0.0);
    owners[cell.index] = vec4u(owner, 0u);
}

@compute @workgroup_size(LANES)
fn cut(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let tile: u32 = group_index(at) + 1u;
    let corner: vec3f = vec3f(corner_of(tile));
    var near: u32 = 0u;
    for (var body: u32 = 0u; body < obstacles.count; body++) {
        if !is_thin_walled(body) && nears_tile(body, corner, REACH) {
            for (var node: u32 = at.lane; node < NODES * NODES * (tiles.window.depth + 3u); node += LANES) {
                let both: vec2f = min(node_distances(body, corner, node), vec2f(REACH));
                clearances[node] = select(min(clearances[node], both.y), both.y, near == 0u);
                if near == 0u || both.x < distances[node] {
                    distances[node] = both.x;
                    nearest[node] = body;
                }
            }
            near++;
        }
    }
    workgroupBarrier();
    for (var layer: u32 = 0u; layer < tiles.window.depth && near > 0u; layer++) {
        cut_cell(cell_in(tile, vec3i(vec3u(at.lane & 7u, at.lane >> 3u, layer))), near > 1u);
    }
}
