// Gives moved particles their tiles, and copies them back in the order of their cells. The CPU sorts them
// only by tile, in `markers/particles/binning.rs`.
// uses: particles, tiles, marks

// Tiles from `first` to `last` that are wanted if there is a particle in those from `low` to `high`.
struct Margin {
    low: vec3i,
    high: vec3i,
    first: vec3i,
    last: vec3i,
}

struct Statistics {
    count: u32,
    // The bits of the largest squared speed. Those of infinity and NaN are larger than all others.
    fastest: atomic<u32>,
    // How often the particles have been sorted.
    sorts: u32,
    digest: array<atomic<u32>, 4>,
}

const GATHERED_PER_LANE: u32 = 16u;

@group(0) @binding(0) var<storage, read_write> statistics: Statistics;
@group(0) @binding(1) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(2) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(3) var<storage, read> moved_gradients: array<Gradient>;
@group(0) @binding(4) var<storage, read_write> gradients: array<Gradient>;
@group(0) @binding(5) var<storage, read_write> keys: array<u32>;
@group(0) @binding(6) var<storage, read> order: array<u32>;
@group(0) @binding(7) var<storage, read> margins: array<Margin>;
@group(0) @binding(8) var<uniform> margin_count: u32;
@group(0) @binding(9) var<storage, read> moved_tags: array<Tag>;
@group(0) @binding(10) var<storage, read_write> tags: array<Tag>;
var<workgroup> tallies: array<atomic<u32>, 5>;

@compute @workgroup_size(LANES)
fn change_tiles(at: Invocation) {
    let item: u32 = item_index(at);
    if item >= statistics.count {
        return;
    }
    var particle: Particle = moved[item];
    let size: vec3f = vec3f(size_of_tile(window));
    let side: vec3i = vec3i(particle.position >= size) - vec3i(particle.position < vec3f(0.0));
    if any(side != vec3i(0)) {
        let edge: vec3f = bitcast<vec3f>(bitcast<vec3u>(size) - 1u);
        let position: vec3f = clamp(particle.position - vec3f(side) * size, vec3f(0.0), edge);
        particle = particle_in(key_of(particle) + side, position, particle.velocity);
        moved[item] = particle;
    }
    mark_point(key_of(particle), particle.position, this_step.reach.x, this_step.reach.y);
}

@compute @workgroup_size(LANES)
fn mark_margins(at: Invocation) {
    if group_index(at) >= margin_count {
        return;
    }
    let margin: Margin = margins[group_index(at)];
    if at.lane == 0u {
        atomicStore(&tallies[0], 0u);
    }
    workgroupBarrier();
    let watched: Window = Window(margin.low, 0u, margin.high - margin.low + 1, 0u);
    for (var entry: u32 = at.lane; entry < entry_count(watched); entry += LANES) {
        atomicOr(&tallies[0], marks_at(key_of_entry(watched, entry)) & OCCUPIED);
    }
    workgroupBarrier();
    let wanted: Window = Window(margin.first, 0u, margin.last - margin.first + 1, 0u);
    for (var entry: u32 = at.lane; entry < entry_count(wanted) && atomicLoad(&tallies[0]) != 0u;
        entry += LANES) {
        add_marks(key_of_entry(wanted, entry), WANTED);
    }
}

@compute @workgroup_size(LANES)
fn find_cells(at: Invocation) {
    let item: u32 = item_index(at);
    if item < statistics.count {
        let offset: vec3i = clamp(vec3i(moved[item].position), vec3i(0), size_of_tile(tiles.window) - 1);
        keys[item] = cell_in(find_tile(key_of(moved[item])), offset).index;
    }
}

@compute @workgroup_size(1)
fn start_statistics() {
    statistics.sorts++;
    atomicStore(&statistics.fastest, 0u);
    for (var i: u32 = 0u; i < 4u; i++) {
        atomicStore(&statistics.digest[i], 0u);
    }
}

// The hash pcg4d (Jarzynski and Olano 2020).
fn pcg4d(words: vec4u) -> vec4u {
    var v: vec4u = words * 1664525u + 1013904223u;
    for (var i: u32 = 0u; i < 2u; i++) {
        v.x += v.y * v.w;
        v.y += v.z * v.x;
        v.z += v.x * v.y;
        v.w += v.y * v.z;
        v ^= v >> vec4u(16u);
    }
    return v;
}

// Through four lanes, since Metal cannot cast a struct's packed three.
fn bits_of(vector: vec3f) -> vec3u {
    return bitcast<vec4u>(vec4f(vector, 0.0)).xyz;
}

// Also finds the top speed, and sums a hash of every particle's place and bits, so that neither needs a
// read-back.
@compute @workgroup_size(LANES)
fn gather(at: Invocation) {
    if at.lane < 5u {
        atomicStore(&tallies[at.lane], 0u);
    }
    workgroupBarrier();
    var digest: vec4u = vec4u(0u);
    var fastest: u32 = 0u;
    let first: u32 = group_index(at) * LANES * GATHERED_PER_LANE;
    for (var place: u32 = first + at.lane; place < min(first + LANES * GATHERED_PER_LANE, statistics.count);
        place += LANES) {
        let particle: Particle = moved[order[place]];
        particles[place] = particle;
        fastest = max(fastest, bitcast<u32>(dot(particle.velocity, particle.velocity)));
        var hash: vec4u = pcg4d(vec4u(bits_of(particle.position), place));
        hash = pcg4d(hash + vec4u(bits_of(particle.velocity), particle.column));
        hash.w += particle.row;
        tags[place] = moved_tags[order[place]];
        hash.z += bitcast<u32>(tags[place].material);
        if this_step.affine != 0u {
            gradients[place] = moved_gradients[order[place]];
            for (var i: u32 = 0u; i < 9u; i += 3u) {
                let slope: vec3f =
                    vec3f(gradients[place][i], gradients[place][i + 1u], gradients[place][i + 2u]);
                hash = pcg4d(hash) + vec4u(bits_of(slope), 0u);
            }
        }
        digest += pcg4d(hash);
    }
    for (var i: u32 = 0u; i < 4u; i++) {
        atomicAdd(&tallies[i], digest[i]);
    }
    atomicMax(&tallies[4], fastest);
    workgroupBarrier();
    if at.lane < 4u {
        atomicAdd(&statistics.digest[at.lane], atomicLoad(&tallies[at.lane]));
    } else if at.lane == 4u {
        atomicMax(&statistics.fastest, atomicLoad(&tallies[4]));
    }
}
