// Surface nets (Gibson 1998), and droplets for stray particles. Each is counted, the counts are scanned, and
// then it is written.
//
// A cube of eight cell centres belongs to the cell at its highest corner. Its vertex is the mean of the
// points where the field, linear along the cube's edges, crosses the iso-value. Each crossed edge gives a
// quad.
// uses: packed, tiles, solids

// As the renderer draws it.
struct Vertex {
    position: array<f32, 3>,
    normal: array<f32, 3>,
    colour: u32,
}

struct Totals {
    vertices: u32,
    quads: u32,
}

@group(0) @binding(0) var<storage, read> source: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> vertex_starts: array<u32>;
@group(0) @binding(2) var<storage, read_write> quad_starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> droplet_starts: array<u32>;
@group(0) @binding(4) var<storage, read_write> vertices: array<Vertex>;
@group(0) @binding(5) var<storage, read_write> triangles: array<array<u32, 3>>;
@group(0) @binding(6) var<uniform> totals: Totals;

fn corner_bits(corner: u32) -> vec3i {
    return vec3i(vec3u(corner, corner >> 1u, corner >> 2u) & vec3u(1u));
}

// Cells outside the tank are empty, which closes the mesh.
fn height_over_level(cell: Cell, step: vec3i) -> f32 {
    let inside: bool = all(coordinates(cell) + step < domain.cells);
    return select(0.0, source[cell_near(cell, step).index].x, inside) - LEVEL;
}

// A bit for each corner of a cell's cube that is in liquid.
fn liquid_corners(cell: Cell) -> u32 {
    var bits: u32 = 0u;
    for (var corner: u32 = 0u; corner < 8u; corner++) {
        bits |= u32(height_over_level(cell, corner_bits(corner) - 1) > 0.0) << corner;
    }
    return bits;
}

// Which of the three edges that end at a cube's highest corner the surface crosses.
fn crossings(liquid: u32) -> vec3u {
    return ((vec3u(liquid) >> vec3u(6u, 5u, 3u)) ^ vec3u(liquid >> 7u)) & vec3u(1u);
}

fn vertex_of(position: vec3f, normal: vec3f) -> Vertex {
    return Vertex(array(position.x, position.y, position.z), array(normal.x, normal.y, normal.z), 0u);
}

fn position_of(corner: u32) -> vec3f {
    return vec3f(vertices[corner].position[0], vertices[corner].position[1], vertices[corner].position[2]);
}

@compute @workgroup_size(LANES)
fn count_cubes(at: Invocation) {
    if !is_spare(at) {
        let liquid: u32 = liquid_corners(this_cell(at));
        vertex_starts[this_cell(at).index] = u32(liquid != 0u && liquid != 255u);
        quad_starts[this_cell(at).index] = dot(crossings(liquid), vec3u(1u));
    }
}

@compute @workgroup_size(LANES)
fn write_vertices(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || vertex_starts[cell.index + 1u] == vertex_starts[cell.index] {
        return;
    }
    // A cube across a wall is flattened onto it, and sees only the values inside.
    let wall: vec3i = vec3i(coordinates(cell) == domain.cells) - vec3i(coordinates(cell) == vec3i(0));
    var heights: array<f32, 8>;
    for (var corner: u32 = 0u; corner < 8u; corner++) {
        heights[corner] =
            height_over_level(cell, select(corner_bits(corner) - 1, -max(wall, vec3i(0)), wall != vec3i(0)));
    }
    var sum: vec4f = vec4f(0.0);
    var slope: vec3f = vec3f(0.0);
    for (var edge: u32 = 0u; edge < 24u; edge++) {
        let low: u32 = edge % 8u;
        let way: vec3f = vec3f(unit(edge / 8u));
        // An edge that starts at the high side has the same corner at both ends, and adds nothing.
        let ends: vec2f = vec2f(heights[low], heights[low | (1u << (edge / 8u))]);
        slope += way * (ends.x - ends.y);
        if (ends.x > 0.0) != (ends.y > 0.0) {
            sum += vec4f(vec3f(corner_bits(low)) + way * (ends.x / (ends.x - ends.y)), 1.0);
        }
    }
    let along: vec3f = select(vec3f(0.5), sum.xyz / sum.w, sum.w > 0.0);
    let position: vec3f = clamp(vec3f(coordinates(cell) + 2 * wall) - 0.5 + along, vec3f(0.0), domain.extent);
    let normal: vec3f = unit_or(select(vec3f(wall), slope, sum.w > 0.0), vec3f(0.0, 1.0, 0.0));
    vertices[vertex_starts[cell.index]] = vertex_of(to_world(position), normal);
}

@compute @workgroup_size(LANES)
fn write_quads(at: Invocation) {
    let cell: Cell = this_cell(at);
    if is_spare(at) || quad_starts[cell.index + 1u] == quad_starts[cell.index] {
        return;
    }
    let liquid: u32 = liquid_corners(cell);
    var next: u32 = 2u * quad_starts[cell.index];
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        if crossings(liquid)[axis] == 0u {
            continue;
        }
        let u: vec3i = unit((axis + 1u) % 3u);
        let v: vec3i = unit((axis + 2u) % 3u);
        let cubes: vec4u = vec4u(
            cell.index,
            cell_near(cell, u).index,
            cell_near(cell, u + v).index,
            cell_near(cell, v).index,
        );
        var quad: vec4u = vec4u(
            vertex_starts[cubes.x],
            vertex_starts[cubes.y],
            vertex_starts[cubes.z],
            vertex_starts[cubes.w],
        );
        quad = select(quad, quad.xwzy, liquid >= 128u);
        quad = select(quad, quad.xxxx, any(cubes < vec4u(cells_per_tile())));
        // The shorter diagonal splits it.
        let is_longer: bool = distance(position_of(quad.x), position_of(quad.z))
            > distance(position_of(quad.y), position_of(quad.w));
        quad = select(quad, quad.yzwx, is_longer);
        triangles[next] = array(quad.x, quad.y, quad.z);
        triangles[next + 1u] = array(quad.x, quad.z, quad.w);
        next += 2u;
    }
}

@compute @workgroup_size(LANES)
fn count_droplets(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        let place: Place = place_of(at, i);
        let here: vec2f = source[cell_in(find_tile(place.key), vec3i(place.position)).index];
        droplet_starts[i] = u32(here.x < LONELY || here.y < LEVEL);
    }
}

// A droplet is an octahedron: corners 0 to 2 lie along the axes, and 3 to 5 opposite them.
@compute @workgroup_size(LANES)
fn write_droplets(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        if droplet_starts[i + 1u] == droplet_starts[i] {
            continue;
        }
        let place: Place = place_of(at, i);
        let centre: vec3f = to_world(vec3f(place.key) * tile_size() + place.position);
        let first: u32 = totals.vertices + 6u * droplet_starts[i];
        for (var corner: u32 = 0u; corner < 6u; corner++) {
            let way: vec3f = vec3f(unit(corner % 3u)) * select(1.0, -1.0, corner >= 3u);
            vertices[first + corner] = vertex_of(
                clamp(centre + meshing.droplet_radius * way, domain.origin, to_world(domain.extent)),
                way,
            );
        }
        for (var octant: u32 = 0u; octant < 8u; octant++) {
            var face: vec3u = first + vec3u(0u, 1u, 2u) + 3u * vec3u(corner_bits(octant));
            face = select(face, face.xzy, countOneBits(octant) % 2u == 1u);
            triangles[2u * totals.quads + 8u * droplet_starts[i] + octant] = array(face.x, face.y, face.z);
        }
    }
}
