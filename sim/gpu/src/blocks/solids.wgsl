// Bodies as signed distances. Their bounds and shapes are in metres, and their motion in cells.
// uses: domain

const BOX: u32 = 0u;
const SPHERE: u32 = 1u;
const CYLINDER: u32 = 2u;
const DYNAMIC: u32 = 2u;
const NOBODY: u32 = 0xffffffffu;
// In voxels: lookups stop this far before the count, so that the next voxel exists.
const LAST_VOXEL_INSET: f32 = 1.001;
// As a share of a box's diagonal: the radius of a sphere around it, with a tenth to spare.
const TILE_RADIUS: f32 = 0.55;

struct Obstacle {
    // From the world to the shape.
    rotation: vec4f,
    position: vec3f,
    form: u32,
    // A box's sides, or a radius and a height; for voxels, where the first one is.
    measures: vec3f,
    scale: f32,
    counts: vec3i,
    first_voxel: u32,
    low: vec3f,
    voxel: f32,
    high: vec3f,
    dilation: f32,
    centre: vec3f,
    motion: u32,
    velocity: vec3f,
    // Whether a film of liquid is kept under it, and whether it leaves no crack along the tank's walls.
    has_film: u32,
    spin: vec3f,
    seals: u32,
    // The rigid transform, in metres, from the body's pose before the step to its pose after it.
    motion_rotation: vec4f,
    motion_translation: vec3f,
    // Whether no film is kept between it and what it touches.
    bars_film: u32,
    // If it is thin-walled: the box to which it moves a particle before it sees it, where its tree starts among the
    // voxels, and how far a shell reaches to each side of its triangles. Lengths are in cells.
    sealed_low: vec3f,
    tree: u32,
    sealed_high: vec3f,
    half_thickness: f32,
}

// Entries past `count` are shapes that are not in the way, and only have a distance.
struct Obstacles {
    count: u32,
    list: array<Obstacle>,
}

@group(0) @binding(111) var<storage, read> obstacles: Obstacles;
@group(0) @binding(112) var<storage, read> voxels: array<f32>;

// Its signed distance is then only that of an envelope.
fn is_thin_walled(body: u32) -> bool {
    return obstacles.list[body].tree != NOBODY;
}

fn voxel_distance(body: u32, point: vec3f) -> f32 {
    let solid = &obstacles.list[body];
    let free: vec3f = (point - (*solid).measures) / (*solid).voxel;
    let held: vec3f = clamp(free, vec3f(0.0), vec3f((*solid).counts) - LAST_VOXEL_INSET);
    let along: vec3f = fract(held);
    let strides: vec3u = vec3u(vec3i(1, (*solid).counts.x, (*solid).counts.x * (*solid).counts.y));
    let at: vec4u = (*solid).first_voxel + dot(vec3u(held), strides)
        + vec4u(0u, strides.y, strides.z, strides.y + strides.z);
    let rows: vec4f = mix(
        vec4f(voxels[at.x], voxels[at.y], voxels[at.z], voxels[at.w]),
        vec4f(voxels[at.x + 1u], voxels[at.y + 1u], voxels[at.z + 1u], voxels[at.w + 1u]),
        along.x,
    );
    let layers: vec2f = mix(rows.xz, rows.yw, along.y);
    let within: f32 = mix(layers.x, layers.y, along.z);
    let beyond: f32 = dot(free - held, free - held);
    return (*solid).voxel * select(within, sqrt(within * within + beyond), beyond > 0.0);
}

fn rotated(turn: vec4f, point: vec3f) -> vec3f {
    return point + 2.0 * cross(turn.xyz, cross(turn.xyz, point) + turn.w * point);
}

// In metres, from a point in metres; negative inside.
fn solid_distance(body: u32, world: vec3f) -> f32 {
    let solid = &obstacles.list[body];
    let point: vec3f = rotated((*solid).rotation, world) + (*solid).position;
    let measures: vec3f = (*solid).measures;
    switch (*solid).form {
        case BOX: {
            let past: vec3f = abs(point) - 0.5 * measures;
            return length(max(past, vec3f(0.0))) + min(max(past.x, max(past.y, past.z)), 0.0);
        }
        case SPHERE: {
            return length(point) - measures.x;
        }
        case CYLINDER: {
            let past: vec2f = vec2f(length(point.xz) - measures.x, abs(point.y) - 0.5 * measures.y);
            return length(max(past, vec2f(0.0))) + min(max(past.x, past.y), 0.0);
        }
        default: {
            return voxel_distance(body, point / (*solid).scale) * (*solid).scale;
        }
    }
}

// In cells, from a point in cells.
fn obstacle_distance(body: u32, point: vec3f) -> f32 {
    return solid_distance(body, to_world(point)) / domain.cell - obstacles.list[body].dilation;
}

fn unit_or(vector: vec3f, otherwise: vec3f) -> vec3f {
    return select(otherwise, vector / length(vector), dot(vector, vector) > 1e-36);
}

fn obstacle_normal(body: u32, point: vec3f) -> vec3f {
    var slope: vec3f = vec3f(0.0);
    for (var i: u32 = 0u; i < select(6u, 4u, is_flat()); i++) {
        let way: vec3f = vec3f(vec3u(0u, 1u, 2u) == vec3u(i / 2u)) * select(1.0, -1.0, i % 2u == 1u);
        slope += way * solid_distance(body, to_world(point) + NORMAL_OFFSET * domain.cell * way);
    }
    return unit_or(slope, vec3f(0.0));
}

fn velocity_at(body: u32, point: vec3f) -> vec3f {
    return obstacles.list[body].velocity
        + cross(obstacles.list[body].spin, point - obstacles.list[body].centre);
}

// A velocity without the part that goes into a body. A dynamic body pays for no momentum here, so it may stop a particle
// but not throw it.
fn stop_at(body: u32, point: vec3f, normal: vec3f, velocity: vec3f) -> vec3f {
    let wall_speed: f32 = dot(normal, velocity_at(body, point));
    let least: f32 = select(wall_speed, min(wall_speed, 0.0), obstacles.list[body].motion == DYNAMIC);
    return velocity + max(least - dot(normal, velocity), 0.0) * normal;
}

fn bounds_meet(body: u32, low: vec3f, high: vec3f) -> bool {
    return all(obstacles.list[body].low <= high) && all(low <= obstacles.list[body].high);
}

// Whether a point in cells is within `margin` cells of a body's bounds.
fn is_in_bounds(body: u32, point: vec3f, margin: f32) -> bool {
    return bounds_meet(body, to_world(point) - margin * domain.cell, to_world(point) + margin * domain.cell);
}

// Whether a body may come within `margin` cells of the tile at `corner`.
fn nears_tile(body: u32, corner: vec3f, margin: f32) -> bool {
    let low: vec3f = to_world(corner) - margin * domain.cell;
    let high: vec3f = to_world(corner + tile_size()) + margin * domain.cell;
    return bounds_meet(body, low, high)
        && solid_distance(body, 0.5 * (low + high)) < TILE_RADIUS * distance(low, high);
}
