// What is done to any field of the smoke.
// uses: lattice, reduce

struct Stamp {
    at: u32,
    keep: f32,
    add: f32,
}

// For each axis, four layers that are each a source layer times a factor, plus an offset.
struct Mirrors {
    layers: array<vec4i, 3>,
    sources: array<vec4i, 3>,
    factors: array<vec4f, 3>,
    offsets: array<vec4f, 3>,
}

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<uniform> keep: f32;
@group(0) @binding(2) var<uniform> share: f32;
@group(0) @binding(3) var<uniform> mirrors: Mirrors;
@group(0) @binding(4) var<storage, read> stamps: array<Stamp>;
@group(0) @binding(5) var<storage, read> places: array<u32>;
@group(0) @binding(6) var<storage, read> latest: array<f32>;
@group(0) @binding(7) var<storage, read> earlier: array<f32>;

var<workgroup> squares: array<f32, LANES>;

@compute @workgroup_size(LANES)
fn fill(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = share;
    }
}

@compute @workgroup_size(LANES)
fn copy(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = source[item_index(at)];
    }
}

@compute @workgroup_size(LANES)
fn pick(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = source[places[item_index(at)]];
    }
}

@compute @workgroup_size(LANES)
fn stamp(at: Invocation) {
    if item_index(at) < count {
        let own: Stamp = stamps[item_index(at)];
        result[own.at] = own.keep * result[own.at] + own.add;
    }
}

@compute @workgroup_size(LANES)
fn scale(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] *= keep;
    }
}

@compute @workgroup_size(LANES)
fn blend(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = keep * result[item_index(at)] + share * source[item_index(at)];
    }
}

@compute @workgroup_size(LANES)
fn limit(at: Invocation) {
    if item_index(at) < count {
        let own: f32 = result[item_index(at)];
        result[item_index(at)] = select(0.0, clamp(own, -share, share), is_finite(own));
    }
}

// Every source is a value that no thread changes.
@compute @workgroup_size(LANES)
fn close(at: Invocation) {
    let own: vec3i = cell_of(item_index(at));
    let last: vec3i = select(lattice.cells + 1, vec3i(lattice.cells.xy + 1, 0), lattice.dimensions == 2u);
    if item_index(at) >= count || any(own > last) {
        return;
    }
    var cell: vec3i = own;
    var factor: f32 = 1.0;
    var offset: f32 = 0.0;
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        for (var i: u32 = 0u; i < 4u; i++) {
            if mirrors.layers[along][i] == own[along] {
                cell = select(cell, vec3i(mirrors.sources[along][i]), unit(along) != vec3f(0.0));
                factor *= mirrors.factors[along][i];
                offset = offset * mirrors.factors[along][i] + mirrors.offsets[along][i];
            }
        }
    }
    if any(cell != own) {
        result[item_index(at)] = factor * result[index_of(cell)] + offset;
    }
}

// For each workgroup: the largest square of a speed, and the sum of them.
@compute @workgroup_size(LANES)
fn measure(at: Invocation) {
    var square: f32 = 0.0;
    if is_in_box(cell_of(item_index(at))) {
        square = dot(parts(item_index(at)), parts(item_index(at)));
    }
    squares[at.lane] = square;
    let sum: f32 = group_sum(at.lane, square);
    if at.lane == 0u && group_index(at) * LANES < count {
        for (var i: u32 = 1u; i < LANES; i++) {
            square = max(square, squares[i]);
        }
        result[2u * group_index(at)] = square;
        result[2u * group_index(at) + 1u] = sum;
    }
}

// `share` is how far viscosity spreads, and `keep` the sweep's weight.
@compute @workgroup_size(LANES)
fn diffuse(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        var around: f32 = 0.0;
        for (var along: u32 = 0u; along < lattice.dimensions; along++) {
            around += latest[index - lattice.strides[along]] + latest[index + lattice.strides[along]];
        }
        let swept: f32 = (source[index] + share * around) / (1.0 + 2.0 * f32(lattice.dimensions) * share);
        result[index] = earlier[index] + keep * (swept - earlier[index]);
    }
}

// `source` is the fuel, `latest` the heat, and `keep` the heat from which it burns.
@compute @workgroup_size(LANES)
fn burn(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] = select(0.0, share * source[item_index(at)], latest[item_index(at)] >= keep);
    }
}
