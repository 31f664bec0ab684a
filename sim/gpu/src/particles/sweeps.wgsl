// One iteration of a pressure solve on particles: a push, a sweep, and the advance that applies it.
// uses: pairs, reduce

struct Row {
    gain: f32,
    source: f32,
    // What moving walls add to the source.
    wall_rate: f32,
    change: f32,
    heading: f32,
}

@group(0) @binding(3) var<uniform> momentum: f32;
@group(0) @binding(4) var<uniform> wet_count: u32;
@group(0) @binding(5) var<storage, read> gradients: array<vec4f>;
@group(0) @binding(6) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> results: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> impulses: array<f32>;
@group(0) @binding(9) var<storage, read_write> rows: array<Row>;
@group(0) @binding(10) var<storage, read> wet: array<u32>;
@group(0) @binding(11) var<storage, read_write> wet_values: array<f32>;
@group(0) @binding(12) var<storage, read_write> totals: array<vec2f>;

@compute @workgroup_size(LANES)
fn push(at: Invocation) {
    let own: u32 = particle_index(at);
    if own >= count {
        return;
    }
    var sum: vec3f = impulses[own] * gradients[own].xyz;
    let listed: vec2u = pairs_of(own);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        sum += impulses[pairs[pair].other] * vector_of(pairs[pair]);
    }
    results[own] = vec4f(velocities[own].xyz - sum * gradients[own].w, 0.0);
}

@compute @workgroup_size(LANES)
fn read_wet(at: Invocation) {
    if item_index(at) < wet_count {
        wet_values[item_index(at)] = impulses[wet[item_index(at)]];
    }
}

@compute @workgroup_size(LANES)
fn move_walls(at: Invocation) {
    if item_index(at) < wet_count {
        rows[wet[item_index(at)]].wall_rate = wet_values[item_index(at)];
    }
}

@compute @workgroup_size(LANES)
fn sweep(at: Invocation) {
    let own: u32 = particle_index(at);
    var terms: vec4f = vec4f(0.0);
    if own < count {
        let row: Row = rows[own];
        var rate: f32 = dot(gradients[own].xyz, results[own].xyz);
        let listed: vec2u = pairs_of(own);
        for (var pair: u32 = listed.x; pair < listed.y; pair++) {
            rate -= dot(vector_of(pairs[pair]), results[pairs[pair].other].xyz);
        }
        rate = select(0.0, rate + row.source + row.wall_rate, row.gain > 0.0);
        let change: f32 = max(row.gain * rate, -impulses[own]);
        rows[own].change = change;
        terms = vec4f(max(rate, 0.0), change * change / max(row.gain, MIN_INVERSE_DIAGONAL), 0.0, 0.0);
    }
    let sum: mat2x4f = group_sum_wide(at.lane, mat2x4f(terms, vec4f(0.0)));
    if at.lane == 0u && own < count {
        totals[own / LANES] = sum[0].xy;
    }
}

@compute @workgroup_size(LANES)
fn advance(at: Invocation) {
    let own: u32 = particle_index(at);
    if own < count {
        let heading: f32 = max(rows[own].change + momentum * rows[own].heading, -impulses[own]);
        rows[own].heading = heading;
        impulses[own] += heading;
    }
}
