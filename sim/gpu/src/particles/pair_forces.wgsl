// Viscosity and surface tension, as sums over each particle's pairs.
// uses: pairs, kernel

@group(0) @binding(3) var<uniform> blends: u32;
@group(0) @binding(4) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(5) var<storage, read> kinds: array<f32>;
@group(0) @binding(6) var<storage, read> pulls: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(LANES)
fn rub(at: Invocation) {
    let own: u32 = particle_index(at);
    if own >= count {
        return;
    }
    let velocity: vec4f = velocities[own];
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(own);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let vector: vec3f = vector_of(pairs[pair]);
        let theirs: vec4f = velocities[pairs[pair].other];
        var term: f32 = dot(vector, theirs.xyz - velocity.xyz);
        if blends != 0u {
            term *= 2.0 * theirs.w * velocity.w / (theirs.w + velocity.w);
        }
        sum += term * vector;
    }
    results[own] = vec4f(sum, 0.0);
}

@compute @workgroup_size(LANES)
fn contrast(at: Invocation) {
    let own: u32 = particle_index(at);
    if own >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(own);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        sum += f32(kinds[pairs[pair].other] != kinds[own]) * vector_of(pairs[pair]);
    }
    results[own] = vec4f(sum, 0.0);
}

@compute @workgroup_size(LANES)
fn shrink(at: Invocation) {
    let own: u32 = particle_index(at);
    if own >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(own);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let other: u32 = pairs[pair].other;
        let vector: vec3f = (pulls[other].xyz - pulls[own].xyz) * select(1.0 - INTERFACE_CONTRAST, 1.0, kinds[other] == kinds[own]);
        sum += (pulls[own].w + pulls[other].w) * vector_of(pairs[pair]);
        let offset: vec3f = positions[own].xyz - positions[other].xyz;
        let apart: f32 = max(length(offset), MIN_PAIR_DISTANCE);
        let across: f32 = slope_at(apart) / apart;
        sum += across * vector + (curvature_at(apart) - across) * dot(offset, vector) * offset / (apart * apart);
    }
    results[own] = vec4f(sum, 0.0);
}
