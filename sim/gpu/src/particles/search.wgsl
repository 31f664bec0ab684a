// Lists neighbours in two passes: one counts them, and after a prefix sum the other writes them.
// uses: pairs, kernel

// A weight has 16 bits.
const MAX_WEIGHT_CODE: f32 = 65535.0;

struct NeighbourSums {
    vector: array<f32, 3>,
    weight: f32,
    squares: f32,
    count: u32,
}

@group(0) @binding(4) var<storage, read> keys: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> sums: array<NeighbourSums>;
@group(0) @binding(7) var<uniform> parted_count: u32;
@group(0) @binding(8) var<storage, read> parted: array<vec2u>;

// A key has 21 bits each of X, Z and Y, from the lowest up.
fn place_of(particle: u32) -> vec3i {
    let key: vec2u = keys[particle];
    return vec3i(vec3u(key.x, key.y >> 10u, (key.x >> 21u) | (key.y << 11u)) & vec3u(0x1fffffu));
}

fn first_from(bound: vec3i) -> u32 {
    var low: u32 = 0u;
    var high: u32 = count;
    while low < high {
        let middle: u32 = (low + high) / 2u;
        let place: vec3i = place_of(middle);
        let is_before: bool = place.y < bound.y
            || (place.y == bound.y && (place.z < bound.z || (place.z == bound.z && place.x < bound.x)));
        low = select(low, middle + 1u, is_before);
        high = select(middle, high, is_before);
    }
    return low;
}

fn row_count() -> i32 {
    return (2 * kernel.span.y + 1) * (2 * kernel.span.z + 1);
}

// The candidates in one of the rows around a particle.
fn window(particle: u32, row: i32) -> vec2u {
    let across: i32 = 2 * kernel.span.z + 1;
    let first: vec3i = place_of(particle) - kernel.span + vec3i(0, row / across, row % across);
    return vec2u(first_from(first), first_from(first + vec3i(2 * kernel.span.x + 1, 0, 0)));
}

fn is_near(offset: vec3f) -> bool {
    let squared: f32 = dot(offset, offset);
    return squared > 0.0 && squared < kernel.reach * kernel.reach;
}

@compute @workgroup_size(LANES)
fn count_neighbours(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var found: u32 = 0u;
    for (var row: i32 = 0; row < row_count(); row++) {
        let others: vec2u = window(particle, row);
        for (var other: u32 = others.x; other < others.y; other++) {
            found += u32(is_near(positions[particle].xyz - positions[other].xyz));
        }
    }
    starts[particle] = found;
}

@compute @workgroup_size(LANES)
fn list_neighbours(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    let listed: vec2u = pairs_of(particle);
    var next: u32 = listed.x;
    var total: vec3i = vec3i(0);
    var weight: f32 = 0.0;
    var squares: f32 = 0.0;
    for (var row: i32 = 0; row < row_count(); row++) {
        let others: vec2u = window(particle, row);
        for (var other: u32 = others.x; other < others.y; other++) {
            let offset: vec3f = positions[particle].xyz - positions[other].xyz;
            if !is_near(offset) || next == listed.y {
                continue;
            }
            let r: f32 = length(offset);
            weight += weight_at(r);
            let slope: f32 = slope_at(r);
            let viscous_size: f32 = sqrt(abs(slope) / max(r, MIN_PAIR_DISTANCE));
            let size: f32 = select(slope, viscous_size, kernel.is_viscous != 0u);
            let code: f32 = min(floor(abs(size) / (r * PAIR_WEIGHT_UNIT) + 0.5), MAX_WEIGHT_CODE);
            let scale: f32 = sign(size) * PAIR_WEIGHT_UNIT * code;
            let codes: vec3i = vec3i(round(offset * (scale / VECTOR_UNIT)));
            squares += (scale * r) * (scale * r);
            total += codes;
            pairs[next] = pair_of(other, codes);
            next++;
        }
    }
    let vector: vec3f = vec3f(total) * VECTOR_UNIT;
    sums[particle] = NeighbourSums(array(vector.x, vector.y, vector.z), weight, squares, next - listed.x);
    // Should the two passes round a distance differently, what is left of the list is the particle itself.
    for (; next < listed.y; next++) {
        pairs[next] = Pair(particle, 0, 0);
    }
}

// A pair that is parted stays listed, with no vector.
@compute @workgroup_size(LANES)
fn part(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var next: u32 = 0u;
    var high: u32 = parted_count;
    while next < high {
        let middle: u32 = (next + high) / 2u;
        let is_before: bool = parted[middle].x < particle;
        next = select(next, middle + 1u, is_before);
        high = select(middle, high, is_before);
    }
    let listed: vec2u = pairs_of(particle);
    for (; next < parted_count && parted[next].x == particle; next++) {
        for (var pair: u32 = listed.x; pair < listed.y; pair++) {
            if pairs[pair].other == parted[next].y {
                pairs[pair] = Pair(parted[next].y, 0, 0);
            }
        }
    }
}
