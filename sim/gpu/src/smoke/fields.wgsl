// Operations on any field of the smoke. `smoke/kernels.rs` in `flotsam-sim` states the equations.
// uses: lattice, reduce

struct Stamp {
    index: u32,
    keep: f32,
    add: f32,
}

// For each axis, four layers that are each a source layer times a factor, plus an offset.
struct GhostRules {
    layers: array<vec4i, 3>,
    sources: array<vec4i, 3>,
    factors: array<vec4f, 3>,
    offsets: array<vec4f, 3>,
}

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<uniform> keep: f32;
@group(0) @binding(2) var<uniform> factor: f32;
@group(0) @binding(3) var<uniform> ghost_rules: GhostRules;
@group(0) @binding(4) var<storage, read> stamps: array<Stamp>;
@group(0) @binding(5) var<storage, read> indices: array<u32>;
@group(0) @binding(6) var<storage, read> latest: array<f32>;
@group(0) @binding(7) var<storage, read> earlier: array<f32>;
@group(0) @binding(8) var<storage, read> heat: array<f32>;
@group(0) @binding(9) var<uniform> value: f32;
@group(0) @binding(10) var<uniform> limit: f32;
// The kinematic viscosity times the step, in cells², and the weight of a sweep.
@group(0) @binding(11) var<uniform> diffusion: f32;
@group(0) @binding(12) var<uniform> weight: f32;
// The heat from which fuel burns.
@group(0) @binding(13) var<uniform> ignition: f32;

var<workgroup> squares: array<f32, LANES>;

@compute @workgroup_size(LANES)
fn fill(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = value;
    }
}

@compute @workgroup_size(LANES)
fn copy(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = source[item_index(at)];
    }
}

@compute @workgroup_size(LANES)
fn gather(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = source[indices[item_index(at)]];
    }
}

@compute @workgroup_size(LANES)
fn stamp(at: Invocation) {
    if item_index(at) < count {
        let update: Stamp = stamps[item_index(at)];
        result[update.index] = update.keep * result[update.index] + update.add;
    }
}

@compute @workgroup_size(LANES)
fn scale(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] *= factor;
    }
}

@compute @workgroup_size(LANES)
fn scale_add(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = keep * result[item_index(at)] + factor * source[item_index(at)];
    }
}

@compute @workgroup_size(LANES)
fn clamp_magnitude(at: Invocation) {
    if item_index(at) < count {
        let old: f32 = result[item_index(at)];
        result[item_index(at)] = select(0.0, clamp(old, -limit, limit), is_finite(old));
    }
}

// Every source is a value that no thread changes.
@compute @workgroup_size(LANES)
fn fill_ghosts(at: Invocation) {
    let ghost: vec3i = cell_of(item_index(at));
    let last: vec3i = select(lattice.cells + 1, vec3i(lattice.cells.xy + 1, 0), lattice.dimensions == 2u);
    if item_index(at) >= count || any(ghost > last) {
        return;
    }
    var cell: vec3i = ghost;
    var gain: f32 = 1.0;
    var offset: f32 = 0.0;
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        for (var i: u32 = 0u; i < 4u; i++) {
            if ghost_rules.layers[along][i] == ghost[along] {
                cell = select(cell, vec3i(ghost_rules.sources[along][i]), unit(along) != vec3f(0.0));
                gain *= ghost_rules.factors[along][i];
                offset = offset * ghost_rules.factors[along][i] + ghost_rules.offsets[along][i];
            }
        }
    }
    if any(cell != ghost) {
        result[item_index(at)] = gain * result[index_of(cell)] + offset;
    }
}

// For each workgroup: the largest square of a speed, and the sum of them.
@compute @workgroup_size(LANES)
fn norms(at: Invocation) {
    var square: f32 = 0.0;
    if is_in_box(cell_of(item_index(at))) {
        square = dot(components(item_index(at)), components(item_index(at)));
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

// `source` is the right-hand side.
@compute @workgroup_size(LANES)
fn diffuse(at: Invocation) {
    let index: u32 = item_index(at);
    if is_in_box(cell_of(index)) {
        var neighbours: f32 = 0.0;
        for (var along: u32 = 0u; along < lattice.dimensions; along++) {
            neighbours += latest[index - lattice.strides[along]] + latest[index + lattice.strides[along]];
        }
        let jacobi: f32 = (source[index] + diffusion * neighbours)
            / (1.0 + 2.0 * f32(lattice.dimensions) * diffusion);
        result[index] = earlier[index] + weight * (jacobi - earlier[index]);
    }
}

fn laplacian_of_source(index: u32) -> f32 {
    var neighbours: f32 = 0.0;
    for (var along: u32 = 0u; along < lattice.dimensions; along++) {
        neighbours += source[index - lattice.strides[along]] + source[index + lattice.strides[along]];
    }
    return neighbours - 2.0 * f32(lattice.dimensions) * source[index];
}

@compute @workgroup_size(LANES)
fn weighted_laplacian(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        let laplacian: f32 = laplacian_of_source(item_index(at));
        result[item_index(at)] = min(factor * abs(laplacian), limit) * laplacian;
    }
}

@compute @workgroup_size(LANES)
fn subtract_laplacian(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        result[item_index(at)] -= laplacian_of_source(item_index(at));
    }
}

// `source` is the fuel, and `factor` the fraction of it that burns.
@compute @workgroup_size(LANES)
fn burn(at: Invocation) {
    if is_in_box(cell_of(item_index(at))) {
        let is_alight: bool = heat[item_index(at)] >= ignition;
        result[item_index(at)] = select(0.0, factor * source[item_index(at)], is_alight);
    }
}

@compute @workgroup_size(LANES)
fn positive_part(at: Invocation) {
    if item_index(at) < count {
        result[item_index(at)] = max(source[item_index(at)], 0.0);
    }
}
