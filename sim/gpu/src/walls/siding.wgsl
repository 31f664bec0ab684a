// Finds which side of the thin walls each particle is on, as `walls/siding.rs` in `flotsam-sim` does.
// uses: nooks, layer_particles, sheets

// From a particle's nearest corner, the others in the order in which they are tried. Each has four bits.
const FLIPS: u32 = 0x76534210u;

@group(0) @binding(0) var<storage, read> particles: array<Particle>;

struct Cube {
    words: array<u32, 8>,
    in_tank: u32,
    is_parted: bool,
}

// The corners that a particle sees; if there are none, the normal of the wall that hides the nearest.
struct Sight {
    seen: u32,
    normal: vec3f,
}

fn place_near(tile: u32, position: vec3f) -> vec3i {
    return max(min(vec3i(floor(position - 0.5)), domain.cells - 2 - corner_of(tile)), -corner_of(tile));
}

fn cube_of(nook: Nook) -> Cube {
    var cube: Cube;
    var words: array<u32, 8>;
    for (var corner: u32 = 0u; corner < 8u; corner++) {
        let word: u32 = owners[corner_cell(nook, corner)].w;
        words[corner] = word;
        cube.in_tank |= u32(all(corner_of(nook.tile) + nook.place + corner_offset(corner) < domain.cells)) << corner;
        cube.is_parted = cube.is_parted || (word & select(CLOSED_SIDES, CLOSED_SIDES | TOUCHED, corner == 0u)) != 0u;
    }
    cube.words = words;
    return cube;
}

// The corners that open links join to one.
fn group_of(cube: ptr<function, Cube>, first: u32) -> u32 {
    var group: u32 = 1u << first;
    var waiting: u32 = group;
    while waiting != 0u {
        let corner: u32 = firstTrailingBit(waiting);
        var reached: u32 = 0u;
        for (var axis: u32 = 0u; axis < 3u; axis++) {
            let is_open: bool = ((*cube).words[corner] & side_bit(axis, ((corner >> axis) & 1u) == 0u)) == 0u;
            reached |= u32(is_open) << (corner ^ (1u << axis));
        }
        reached &= (*cube).in_tank;
        waiting = (waiting & (waiting - 1u)) | (reached & ~group);
        group |= reached;
    }
    return group;
}

// Where walls see a cell's centre.
fn centre_of(cell: vec3i) -> vec3f {
    let centre: vec3f = vec3f(cell) + 0.5;
    let held: vec3f = select(centre, min(centre, domain.extent - SEAL_REACH), vec3f(cell) < domain.extent);
    return held - vec3f(WALL_NUDGE_X, WALL_NUDGE_Y, WALL_NUDGE_Z);
}

// The wall that hides a cell from a point. A cell of a film is a last resort, for a particle that is in the film too.
fn hider(point: vec3f, cell: vec3i, word: u32, is_thorough: bool) -> Crossing {
    var found: Crossing = Crossing(NEVER, vec3f(0.0));
    for (var body: u32 = 0u; body < obstacles.count && found.share == NEVER; body++) {
        if !is_thin_walled(body) || !is_in_bounds(body, point, 2.0 * REACH) {
            continue;
        }
        var end: vec3f = centre_of(cell);
        var rays: u32 = 1u;
        for (var place: u32 = anchor_places(word).x; place < anchor_places(word).y; place++) {
            if sides[place].obstacle == body {
                end = sides[place].normal;
                rays = select(2u, 1u, is_thorough);
            }
        }
        for (; rays > 0u && found.share == NEVER; rays--) {
            found = first_crossing(body, seen_by(body, point), end);
            end = centre_of(cell);
        }
    }
    return found;
}

// One ray to each group, and if those are all blocked, one to each corner.
fn look(nook: Nook, cube: ptr<function, Cube>, position: vec3f) -> Sight {
    let nearest: u32 = dot(vec3u(nook.offset > vec3f(0.5)), vec3u(1u, 2u, 4u));
    var tried: u32 = ~(*cube).in_tank;
    var normal: vec3f = vec3f(0.0);
    for (var turn: u32 = 0u; turn < 16u; turn++) {
        let corner: u32 = nearest ^ ((FLIPS >> (4u * (turn % 8u))) & 7u);
        if ((select(tried, ~(*cube).in_tank, turn >= 8u) >> corner) & 1u) == 0u {
            let cell: vec3i = corner_of(nook.tile) + nook.place + corner_offset(corner);
            let found: Crossing = hider(vec3f(corner_of(nook.tile)) + position, cell, (*cube).words[corner], turn >= 8u);
            let group: u32 = group_of(cube, corner);
            if found.share == NEVER {
                return Sight(group, normal);
            }
            normal = select(normal, found.normal, tried == ~(*cube).in_tank);
            tried |= group;
        }
    }
    return Sight(0u, normal);
}

fn reaches_closed(nook: Nook, cube: ptr<function, Cube>) -> bool {
    var reached: u32 = 0u;
    for (var corner: u32 = 0u; corner < 8u; corner++) {
        let is_high: vec3<bool> = corner_offset(corner) != vec3i(0);
        let is_near: vec3<bool> = is_high == (nook.offset > vec3f(0.5));
        // The middle layer is seen from the low corners, and an outer one from the near corners.
        let sets: vec3u = select(vec3u(2u) | vec3u(is_near), 2u * vec3u(is_near), is_high) << vec3u(0u, 2u, 4u);
        reached |= (*cube).words[corner] & ((sets.x | sets.y | sets.z) * ((nook.seen >> corner) & 1u));
    }
    return reached != 0u;
}

fn find_siding(tile: u32, position: vec3f) -> vec2u {
    var nook: Nook = nook_at(tile, place_near(tile, position), 0u, position);
    // A particle in a corner, or over a film, sees none of its own cube. It goes by the next one along the wall's normal.
    for (var turn: u32 = 0u; turn < 2u; turn++) {
        var cube: Cube = cube_of(nook);
        if turn == 0u && !cube.is_parted {
            return vec2u(0u);
        }
        var sight: Sight = Sight(cube.in_tank, vec3f(0.0));
        if turn == 1u || (cube.words[0] & TOUCHED) != 0u || group_of(&cube, 0u) != cube.in_tank {
            sight = look(nook, &cube, position);
        }
        nook.seen = sight.seen;
        if turn == 0u && sight.seen == cube.in_tank && !reaches_closed(nook, &cube) {
            return vec2u(0u);
        }
        if turn == 1u || sight.seen != 0u {
            break;
        }
        let size: vec3f = abs(sight.normal);
        nook = nook_at(tile, place_near(tile, position + sight.normal / max(max(size.x, size.y), max(size.z, 1e-30))), 0u, position);
    }
    return siding_of(nook);
}

@compute @workgroup_size(LANES)
fn find_sides(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        sidings[i] = find_siding(group_index(at) + 1u, particles[i].position);
    }
}
