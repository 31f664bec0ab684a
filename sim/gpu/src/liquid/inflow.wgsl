// Liquid that streams in: of a drifting lattice of particles, those that enter a shape become real.
// uses: particles, tile_types, solids

struct Stream {
    // The lattice's first site, and how many it has along each axis.
    first_site: vec3i,
    seed: u32,
    sites: vec3i,
    // The shape at even times through the step is this obstacle, and `strides` more after it.
    first_place: u32,
    // The tile that positions are measured from, and where the first site is.
    key: vec3i,
    strides: u32,
    start: vec3f,
    // How far from the shape, in metres, a particle that entered it can be by the step's end.
    reach: f32,
    velocity: vec3f,
    source: f32,
    drift: vec3f,
}

@group(0) @binding(0) var<uniform> stream: Stream;
@group(0) @binding(1) var<storage, read_write> item_count: u32;
@group(0) @binding(2) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(3) var<storage, read_write> moved_gradients: array<Gradient>;
// Whether each site gives a particle, and after a scan which one.
@group(0) @binding(4) var<storage, read_write> entries: array<u32>;
@group(0) @binding(5) var<storage, read_write> moved_tags: array<Tag>;
// Particles that the host has made, with their sources in the high half of `row`.
@group(0) @binding(6) var<storage, read> arrivals: array<Particle>;
@group(0) @binding(7) var<uniform> arrival_count: u32;
@group(0) @binding(8) var<storage, read_write> next_id: u32;

fn add(i: u32, particle: Particle, source: f32) {
    moved[i] = particle;
    if this_step.affine != 0u {
        moved_gradients[i] = Gradient();
    }
    moved_tags[i] = Tag(source * f32(this_step.tagged), next_id + i - item_count);
}

@compute @workgroup_size(LANES)
fn add_arrivals(at: Invocation) {
    if item_index(at) < arrival_count {
        let arrival: Particle = arrivals[item_index(at)];
        add(
            item_count + item_index(at),
            Particle(arrival.position, arrival.column, arrival.velocity, arrival.row & 0xffffu),
            f32(arrival.row >> 16u),
        );
    }
}

@compute @workgroup_size(1)
fn count_arrivals() {
    item_count += arrival_count;
    next_id += arrival_count;
}

// 64-bit arithmetic on pairs of words, the low one first, to jitter particles just as the CPU does.
fn times(a: vec2u, b: vec2u) -> vec2u {
    let parts: vec4u = vec4u(a.x & 0xffffu, a.x >> 16u, b.x & 0xffffu, b.x >> 16u);
    let products: vec4u = parts.xxyy * parts.zwzw;
    let middle: u32 = (products.x >> 16u) + (products.y & 0xffffu) + (products.z & 0xffffu);
    let carried: u32 = products.w + (products.y >> 16u) + (products.z >> 16u) + (middle >> 16u);
    return vec2u(a.x * b.x, carried + a.x * b.y + a.y * b.x);
}

fn shifted_down(bits: vec2u, by: u32) -> vec2u {
    return vec2u((bits.x >> by) | (bits.y << (32u - by)), bits.y >> by);
}

// Three numbers from 0 to 1 that depend only on the site and the seed.
fn jitter(site: vec3i) -> vec3f {
    var bits: vec2u = vec2u(stream.seed, 0u);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let low: u32 = bits.x + 0x7f4a7c15u;
        bits = vec2u(low ^ bitcast<u32>(site[axis]), bits.y + 0x9e3779b9u + u32(low < bits.x));
        bits = times(bits ^ shifted_down(bits, 30u), vec2u(0x1ce4e5b9u, 0xbf58476du));
        bits = times(bits ^ shifted_down(bits, 27u), vec2u(0x133111ebu, 0x94d049bbu));
        bits ^= shifted_down(bits, 31u);
    }
    return vec3f(vec3u(bits.x, shifted_down(bits, 21u).x, bits.y >> 10u) & vec3u(0x1fffffu)) / 2097152.0;
}

fn site_count() -> u32 {
    return u32(stream.sites.x * stream.sites.y * stream.sites.z);
}

// From the corner of the stream's tile.
fn site_position(site: u32) -> vec3f {
    let place: vec3i = unflatten(site, stream.sites);
    let position: vec3f = stream.start + 0.5 * (vec3f(place) + jitter(stream.first_site + place));
    return vec3f(position.xy, select(position.z, 0.5, is_flat()));
}

fn is_free(point: vec3f) -> bool {
    var free: bool = all(point > vec3f(0.0)) && all(point < domain.extent);
    for (var body: u32 = 0u; body < obstacles.count && free; body++) {
        free = !(is_in_bounds(body, point, 0.0) && obstacle_distance(body, point) < 0.0);
    }
    return free;
}

// Whether the particle now at `point` was outside the free part of the shape at the step's start, and in it
// later.
fn has_entered(point: vec3f) -> bool {
    for (var i: u32 = 0u; i <= stream.strides; i++) {
        let place: vec3f = point - stream.drift * (1.0 - f32(i) / f32(stream.strides));
        let outside: f32 = solid_distance(stream.first_place + i, to_world(place));
        if i == 0u && outside >= stream.reach {
            return false;
        }
        if outside < 0.0 && is_free(place) {
            return i > 0u && is_free(point);
        }
    }
    return false;
}

@compute @workgroup_size(LANES)
fn find_entries(at: Invocation) {
    let site: u32 = item_index(at);
    if site < site_count() {
        entries[site] = u32(has_entered(vec3f(stream.key) * tile_size() + site_position(site)));
    }
}

@compute @workgroup_size(LANES)
fn emit(at: Invocation) {
    let site: u32 = item_index(at);
    if site < site_count() && entries[site + 1u] != entries[site] {
        let position: vec3f = site_position(site);
        let tiles_on: vec3f = floor(position / tile_size());
        let particle: Particle =
            particle_in(stream.key + vec3i(tiles_on), position - tiles_on * tile_size(), stream.velocity);
        add(item_count + entries[site], particle, stream.source);
    }
}

@compute @workgroup_size(1)
fn count_entries() {
    item_count += entries[site_count()];
    next_id += entries[site_count()];
}
