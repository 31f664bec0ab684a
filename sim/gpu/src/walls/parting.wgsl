// Closes the faces that thin walls part, and gives each cell its slivers, as `walls/parting.rs` in `flotsam-sim` does. The host
// finds those faces.
// uses: parted, wetness, particles, solids

struct WallCell {
    place: vec3i,
    word: u32,
}

// The faces' owners and the walls' word are apart, so that a thread may write one while its neighbours read the other.
struct Owners {
    faces: vec3u,
    word: u32,
}

// What the host is told of a side. The cell is 0 if the grid does not have it.
struct Reading {
    cell: u32,
    is_wet: u32,
    attached: f32,
    vacancy: f32,
}

@group(0) @binding(0) var<storage, read> wall_cells: array<WallCell>;
@group(0) @binding(1) var<uniform> wall_cell_count: u32;
@group(0) @binding(2) var<storage, read_write> owners: array<Owners>;
@group(0) @binding(3) var<storage, read_write> closed_openings: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> surpluses: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> solids: array<vec4f>;
@group(0) @binding(6) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> readings: array<Reading>;

@compute @workgroup_size(LANES)
fn mark(at: Invocation) {
    if item_index(at) >= wall_cell_count {
        return;
    }
    let listed: WallCell = wall_cells[item_index(at)];
    let key: vec3i = listed.place / size_of_tile(tiles.window);
    let cell: Cell = cell_in(find_tile(key), listed.place - key * size_of_tile(tiles.window));
    if cell.tile != 0u {
        let uncut: vec4f = vec4f(faces_inside(listed.place), CRAMPED_SHARE * capacity_inside(listed.place));
        owners[cell.index].word = listed.word | select(0u, IS_CUT, any(openings[cell.index] < uncut));
    }
}

fn word_here(at: Invocation) -> u32 {
    if is_spare(at) {
        return 0u;
    }
    return owners[this_cell(at).index].word;
}

fn sliver(side: Side, outward: vec3f) -> f32 {
    let cosine: f32 = dot(side.normal, outward);
    return cosine * cosine * (side.distance - 0.5);
}

// A cell's slivers across each axis.
fn slivers_of(word: u32) -> vec3f {
    var slivers: vec3f = vec3f(0.0);
    for (var left: u32 = word & CLOSED_SIDES; left != 0u; left &= left - 1u) {
        slivers += abs(outward_of(left)) * sliver(sides[place_of_side(word, lowest_bit(left))], outward_of(left));
    }
    return slivers;
}

fn surplus_of(slivers: vec3f) -> vec3f {
    return 0.5 * max(slivers.x + slivers.y + slivers.z - slivers, vec3f(FILM - 1.0));
}

@compute @workgroup_size(LANES)
fn measure_sides(at: Invocation) {
    let word: u32 = word_here(at);
    for (var left: u32 = word & CLOSED_SIDES; left != 0u; left &= left - 1u) {
        let axis: u32 = firstTrailingBit(left) / 2u;
        let step: vec3i = max(vec3i(outward_of(left)), vec3i(0));
        let face: vec3i = coordinates(this_cell(at)) + step;
        let is_inner: bool = all(face >= unit(axis)) && all(face < domain.cells);
        let open: f32 = select(1.0, openings[cell_near(this_cell(at), step).index][axis], is_inner);
        let place: u32 = place_of_side(word, lowest_bit(left));
        sides[place].area = max(open - sides[place].gap, 0.0);
    }
}

// The wall whose sliver a face across `axis` has most of, from the words of its high and its low cell.
fn sliver_owner(words: vec2u, axis: u32) -> u32 {
    var owner: u32 = NOBODY;
    var largest: f32 = 0.0;
    for (var end: u32 = 0u; end < 2u; end++) {
        for (var left: u32 = words[end] & CLOSED_SIDES & ~(3u << (2u * axis)); left != 0u; left &= left - 1u) {
            let side: Side = sides[place_of_side(words[end], lowest_bit(left))];
            if abs(sliver(side, outward_of(left))) >= largest {
                largest = abs(sliver(side, outward_of(left)));
                owner = side.obstacle;
            }
        }
    }
    return owner;
}

// A face that is wholly closed by a wall leaves the tank, and has no owner.
@compute @workgroup_size(LANES)
fn close_faces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    let word: u32 = owners[cell].word;
    let below: vec3u = around(this_cell(at)).low;
    let words_below: vec3u = vec3u(owners[below.x].word, owners[below.y].word, owners[below.z].word);
    if ((word | words_below.x | words_below.y | words_below.z) & CLOSED_SIDES) == 0u {
        return;
    }
    var open: vec3f = closed_openings[cell].xyz;
    var faces: vec3u = owners[cell].faces;
    let is_clear: vec3<bool> = open == faces_inside(coordinates(this_cell(at)));
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        var owner: u32 = sliver_owner(vec2u(word, words_below[axis]), axis);
        owner = select(faces[axis], owner, is_clear[axis] && owner != NOBODY);
        if (word & side_bit(axis, false)) != 0u {
            let side: Side = sides[place_of_side(word, side_bit(axis, false))];
            open = with_part(open, axis, open[axis] - max(open[axis] - side.gap, 0.0));
            owner = select(owner, side.obstacle, owner == NOBODY);
            owner = select(owner, NOBODY, is_clear[axis] && open[axis] == 0.0);
        }
        faces = select(faces, vec3u(owner), unit(axis) != vec3i(0));
    }
    owners[cell].faces = faces;

    let slivers: vec3f = slivers_of(word);
    let growth: vec3f = max(1.0 + slivers, vec3f(0.0));
    var capacity: f32 = closed_openings[cell].w * growth.x * growth.y * growth.z;
    for (var place: u32 = word >> PLACE_SHIFT; place < anchor_places(word).x; place++) {
        capacity = select(capacity, min(capacity, MIN_TRUSTED_CAPACITY), sides[place].is_film != 0u);
    }
    closed_openings[cell] = vec4f(open, capacity);
    let solid: vec3f = surpluses[cell].xyz;
    surpluses[cell] = vec4f(max(solid + surplus_of(slivers), min(solid, vec3f(0.5 * (FILM - 1.0)))), 0.0);
}

// What a wall has closed of a face is no part of a solid.
@compute @workgroup_size(LANES)
fn release_solids(at: Invocation) {
    let word: u32 = word_here(at);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        if (word & side_bit(axis, false)) != 0u && coordinates(this_cell(at))[axis] > 0 {
            let area: f32 = sides[place_of_side(word, side_bit(axis, false))].area;
            solids[this_cell(at).index] -= vec4f(vec3f(unit(axis)) * area, 0.0);
        }
    }
}

@compute @workgroup_size(LANES)
fn read_sides(at: Invocation) {
    let word: u32 = word_here(at);
    let surplus: vec3f = surplus_of(slivers_of(word));
    for (var left: u32 = word & CLOSED_SIDES; left != 0u; left &= left - 1u) {
        let cell: u32 = this_cell(at).index;
        let place: u32 = place_of_side(word, lowest_bit(left));
        let depth: f32 = 0.5 + sliver(sides[place], outward_of(left)) + surplus[firstTrailingBit(left) / 2u];
        readings[place] = Reading(cell, u32(wet(cell)), sides[place].area * depth, openings[cell].w - velocities[cell].w);
    }
}

@compute @workgroup_size(LANES)
fn note_travel(at: Invocation) {
    let word: u32 = word_here(at);
    for (var place: u32 = word >> PLACE_SHIFT; place < anchor_places(word).x; place++) {
        sides[place].travel = this_step.dt * velocity_at(sides[place].obstacle, vec3f(coordinates(this_cell(at))) + 0.5);
    }
}
