// The box that a grid covers, and how its walls cut the last layer of cells.

struct Domain {
    origin: vec3f,
    cell: f32,
    spacing: vec3f,
    flat: u32,
    extent: vec3f,
    cells: vec3i,
}

@group(0) @binding(110) var<uniform> domain: Domain;

fn is_flat() -> bool {
    return domain.flat != 0u;
}

fn tile_size() -> vec3f {
    return vec3f(8.0, 8.0, select(8.0, 1.0, is_flat()));
}

fn to_world(cells: vec3f) -> vec3f {
    return domain.origin + cells * domain.spacing;
}

fn to_cells(metres: vec3f) -> vec3f {
    return (metres - domain.origin) / domain.spacing;
}

// How much of each of a cell's low faces lies inside the box. The walls themselves are closed.
fn faces_inside(cell: vec3i) -> vec3f {
    let share: vec3f = saturate(domain.extent - vec3f(cell));
    return vec3f(cell > vec3i(0)) * vec3f(cell < domain.cells) * share.yzx * share.zxy;
}

// The density that a cell would receive from a box full of particles.
fn capacity_inside(cell: vec3i) -> f32 {
    let past_centre: vec3f = domain.extent - (vec3f(cell) + 0.5);
    let before: vec3f = saturate(past_centre + 1.0);
    let after: vec3f = saturate(1.0 - past_centre);
    let rising: vec3f = select(0.5 * before * before, vec3f(0.5), cell == vec3i(0));
    let falling: vec3f =
        select(0.5 - 0.5 * after * after, max(past_centre, vec3f(0.0)), cell == domain.cells - 1);
    let share: vec3f = select(rising + falling, vec3f(0.0), cell >= domain.cells);
    return share.x * share.y * share.z;
}
