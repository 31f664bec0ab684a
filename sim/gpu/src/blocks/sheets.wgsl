// Thin-walled bodies by their own triangles, as in `geometry/sheet.rs` and `walls/wall.rs` of `flotsam-sim`. Points are in
// cells unless they are said to be in the shape, where they are in metres.
// uses: solids

// A device may fuse a product and a sum, so two triangles do not get exactly opposite signs for the edge that they share.
// Each is widened by this share of itself.
const EDGE_SLACK: f32 = 1e-5;
const NEVER: f32 = 1e30;

// A walk over the triangles of a tree's leaves that meet a box. `Bvh::flattened` describes the rows.
struct Walk {
    body: u32,
    low: vec3f,
    high: vec3f,
    row: u32,
    end: u32,
    triangles_left: u32,
    corners: mat3x3f,
}

struct Crossing {
    // From 0 at a path's start to 1 at its end; `NEVER` if there is none.
    share: f32,
    // It faces the start.
    normal: vec3f,
}

// Where a particle belongs that has met a wall.
struct Contact {
    body: u32,
    position: vec3f,
    normal: vec3f,
    // Of the particle's end, over the triangle. It is negative past it, and `NEVER` if there is no contact.
    height: f32,
}

fn tree_row(body: u32, row: u32) -> vec4f {
    let at: u32 = obstacles.list[body].tree + 4u * row;
    return vec4f(voxels[at], voxels[at + 1u], voxels[at + 2u], voxels[at + 3u]);
}

fn walk_in(body: u32, low: vec3f, high: vec3f) -> Walk {
    return Walk(body, low, high, 0u, u32(tree_row(body, 0u).w), 0u, mat3x3f());
}

// Sets the walk's `corners`, or returns false at its end.
fn next_triangle(walk: ptr<function, Walk>) -> bool {
    let body: u32 = (*walk).body;
    while (*walk).triangles_left == 0u && (*walk).row < (*walk).end {
        let low: vec4f = tree_row(body, (*walk).row);
        let high: vec4f = tree_row(body, (*walk).row + 1u);
        let is_met: bool = all(low.xyz <= (*walk).high) && all(high.xyz >= (*walk).low);
        (*walk).row += select(u32(low.w), 2u, is_met);
        (*walk).triangles_left = select(0u, u32(high.w), is_met);
    }
    if (*walk).triangles_left == 0u {
        return false;
    }
    let row: u32 = (*walk).row;
    (*walk).corners = mat3x3f(tree_row(body, row).xyz, tree_row(body, row + 1u).xyz, tree_row(body, row + 2u).xyz);
    (*walk).row += 3u;
    (*walk).triangles_left -= 1u;
    return true;
}

fn is_pierced(corners: mat3x3f, point: vec3f, direction: vec3f) -> bool {
    let a: vec3f = corners[0] - point;
    let b: vec3f = corners[1] - point;
    let c: vec3f = corners[2] - point;
    let turns: vec3f = direction * mat3x3f(cross(a, b), cross(b, c), cross(c, a));
    let slack: vec3f = vec3f(EDGE_SLACK * dot(abs(turns), vec3f(1.0)));
    return all(turns >= -slack) || all(turns <= slack);
}

fn area_normal(corners: mat3x3f) -> vec3f {
    return cross(corners[1] - corners[0], corners[2] - corners[0]);
}

fn triangle_crossing(corners: mat3x3f, start: vec3f, end: vec3f) -> Crossing {
    let normal: vec3f = area_normal(corners);
    let before: f32 = dot(normal, start - corners[0]);
    let after: f32 = dot(normal, end - corners[0]);
    let straddles: bool = min(before, after) <= 0.0 && max(before, after) >= 0.0 && before != after;
    if straddles && is_pierced(corners, start, end - start) {
        return Crossing(before / (before - after), unit_or(normal, vec3f(0.0)) * sign(before - after));
    }
    return Crossing(NEVER, vec3f(0.0));
}

// The grid's origin is turned apart, so that a point keeps its precision far from the world's.
fn in_shape(body: u32, point: vec3f) -> vec3f {
    let rotation: vec4f = obstacles.list[body].rotation;
    return (rotated(rotation, domain.origin) + obstacles.list[body].position) + rotated(rotation, point * domain.spacing);
}

fn direction_in_grid(body: u32, direction: vec3f) -> vec3f {
    let turned: vec3f = rotated(obstacles.list[body].rotation * vec4f(-1.0, -1.0, -1.0, 1.0), direction);
    return select(turned, unit_or(vec3f(turned.xy, 0.0), vec3f(0.0)), is_flat());
}

fn first_crossing(body: u32, start: vec3f, end: vec3f) -> Crossing {
    let path: mat2x3f = mat2x3f(in_shape(body, start), in_shape(body, end));
    var first: Crossing = Crossing(NEVER, vec3f(0.0));
    var walk: Walk = walk_in(body, min(path[0], path[1]), max(path[0], path[1]));
    while next_triangle(&walk) {
        let found: Crossing = triangle_crossing(walk.corners, path[0], path[1]);
        if found.share < first.share {
            first = found;
        }
    }
    return Crossing(first.share, direction_in_grid(body, first.normal));
}

fn shifted(body: u32, point: vec3f, shift: f32) -> vec3f {
    let near_low: vec3f = max(1.0 - point, vec3f(0.0));
    let near_high: vec3f = max(point + 1.0 - domain.extent, vec3f(0.0)) * vec3f(1.0, 0.0, 1.0);
    let axes: vec3f = vec3f(1.0, 1.0, f32(!is_flat())) * f32(obstacles.list[body].has_film);
    return point + shift * axes * (near_high - near_low);
}

// Where a wall sees a particle.
fn seen_by(body: u32, point: vec3f) -> vec3f {
    return min(max(shifted(body, point, FILM_SHIFT), obstacles.list[body].sealed_low), obstacles.list[body].sealed_high);
}

// Where a particle goes if the place at which it is seen moves by `way`.
fn displaced(body: u32, point: vec3f, way: vec3f) -> vec3f {
    return shifted(body, shifted(body, point, FILM_SHIFT) + way, -FILM_SHIFT / (1.0 + FILM_SHIFT));
}

fn moved_with(body: u32, point: vec3f) -> vec3f {
    let solid = &obstacles.list[body];
    let end: vec3f = to_cells(rotated((*solid).motion_rotation, to_world(point)) + (*solid).motion_translation);
    return vec3f(end.xy, select(end.z, point.z, is_flat()));
}

// Where the body's motion over the step takes a particle that stays still on it.
fn carried_by(body: u32, start: vec3f) -> vec3f {
    let seen: vec3f = seen_by(body, start);
    return displaced(body, start, moved_with(body, seen) - seen);
}

// The first triangle that a particle's path crosses in the body's frame, or else the nearest that it ends too close over.
fn contact_with(body: u32, start: vec3f, end: vec3f) -> Contact {
    let margin: f32 = WALL_MARGIN + obstacles.list[body].half_thickness;
    let clear: f32 = CLEAR_SHARE * margin * domain.cell;
    let first: vec3f = in_shape(body, moved_with(body, seen_by(body, start)));
    let last: vec3f = in_shape(body, seen_by(body, end));
    var soonest: Crossing = Crossing(NEVER, vec3f(0.0));
    var height: f32 = NEVER;
    var walk: Walk = walk_in(body, min(first, last - clear), max(first, last + clear));
    while next_triangle(&walk) {
        var found: Crossing = triangle_crossing(walk.corners, first, last);
        if found.share == NEVER {
            let normal: vec3f = area_normal(walk.corners);
            let over: f32 = dot(normal, last - walk.corners[0]);
            if over * over < clear * clear * dot(normal, normal) && is_pierced(walk.corners, last, normal) {
                found = Crossing(1.0 + abs(over) / (length(normal) * clear), normalize(normal) * select(1.0, -1.0, over < 0.0));
            }
        }
        if found.share < soonest.share {
            soonest = found;
            height = dot(found.normal, last - walk.corners[0]) / domain.cell;
        }
    }
    if height == NEVER {
        return Contact(body, end, vec3f(0.0), NEVER);
    }
    let normal: vec3f = direction_in_grid(body, soonest.normal);
    return Contact(body, displaced(body, end, (margin - height) * normal), normal, height);
}
