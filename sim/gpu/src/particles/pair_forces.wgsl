// Viscosity and surface tension, as sums over each particle's pairs. The equations are on the methods of the same
// names in the `Kernels` trait, in sim/src/particles/kernels.rs.
// uses: pairs, kernel

@group(0) @binding(3) var<uniform> varies: u32;
@group(0) @binding(4) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(5) var<storage, read> colours: array<f32>;
@group(0) @binding(6) var<storage, read> derivatives: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(LANES)
fn viscous_laplacian(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    let velocity: vec4f = velocities[particle];
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let vector: vec3f = vector_of(pairs[pair]);
        let neighbour: vec4f = velocities[pairs[pair].other];
        var term: f32 = dot(vector, neighbour.xyz - velocity.xyz);
        if varies != 0u {
            term *= 2.0 * neighbour.w * velocity.w / (neighbour.w + velocity.w);
        }
        sum += term * vector;
    }
    results[particle] = vec4f(sum, 0.0);
}

@compute @workgroup_size(LANES)
fn colour_gradient(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        sum += f32(colours[pairs[pair].other] != colours[particle]) * vector_of(pairs[pair]);
    }
    results[particle] = vec4f(sum, 0.0);
}

@compute @workgroup_size(LANES)
fn surface_tension(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let other: u32 = pairs[pair].other;
        let colour_share: f32 = select(1.0 - INTERFACE_CONTRAST, 1.0, colours[other] == colours[particle]);
        let difference: vec3f = (derivatives[other].xyz - derivatives[particle].xyz) * colour_share;
        sum += (derivatives[particle].w + derivatives[other].w) * vector_of(pairs[pair]);
        let offset: vec3f = positions[particle].xyz - positions[other].xyz;
        let r: f32 = max(length(offset), MIN_PAIR_DISTANCE);
        let across: f32 = slope_at(r) / r;
        sum += across * difference
            + (curvature_at(r) - across) * dot(offset, difference) * offset / (r * r);
    }
    results[particle] = vec4f(sum, 0.0);
}
