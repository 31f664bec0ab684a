// Viscosity and surface tension, as sums over each particle's pairs.
// uses: pairs

@group(0) @binding(3) var<uniform> blends: u32;
@group(0) @binding(4) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(5) var<storage, read> positions: array<vec4f>;
@group(0) @binding(6) var<storage, read> marks: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(LANES)
fn rub(at: Invocation) {
    let own: u32 = item_index(at);
    if own >= count {
        return;
    }
    let velocity: vec4f = velocities[own];
    var sum: vec3f = vec3f(0.0);
    for (var pair: u32 = starts[own]; pair < starts[own + 1u]; pair++) {
        let vector: vec3f = vector_of(pairs[pair]);
        let theirs: vec4f = velocities[pairs[pair].other];
        var pull: f32 = dot(vector, theirs.xyz - velocity.xyz);
        if blends != 0u {
            pull *= 2.0 * theirs.w * velocity.w / (theirs.w + velocity.w);
        }
        sum += pull * vector;
    }
    results[own] = vec4f(sum, 0.0);
}

fn cohesion(apart: f32) -> f32 {
    let root: f32 = apart * max(2.0 - apart, 0.0);
    let bump: f32 = root * root * root;
    return select(2.0 * bump - 1.0, bump, apart > 1.0);
}

@compute @workgroup_size(LANES)
fn cohere(at: Invocation) {
    let own: u32 = item_index(at);
    if own >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    for (var pair: u32 = starts[own]; pair < starts[own + 1u]; pair++) {
        let other: u32 = pairs[pair].other;
        let offset: vec3f = positions[other].xyz - positions[own].xyz;
        let apart: f32 = max(length(offset), 1e-6);
        let likeness: f32 = select(0.5, 1.0, marks[other].y == marks[own].y);
        sum += offset * (likeness * marks[other].x * cohesion(apart) / apart);
    }
    results[own] = vec4f(marks[own].x * sum, 0.0);
}
