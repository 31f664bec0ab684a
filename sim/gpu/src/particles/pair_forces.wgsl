// Viscosity and surface tension, as sums over each particle's pairs. The equations are on the methods of the same
// names in the `Kernels` trait, in sim/src/particles/kernels.rs.
// uses: pairs

@group(0) @binding(3) var<uniform> varies: u32;
@group(0) @binding(4) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(5) var<storage, read> attracted: array<vec2f>;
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
fn cohesion(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let neighbour: vec2f = attracted[pairs[pair].other];
        let share: f32 = select(1.0 - INTERFACE_CONTRAST, 1.0, neighbour.y == attracted[particle].y);
        sum += share * neighbour.x * vector_of(pairs[pair]);
    }
    results[particle] = vec4f(attracted[particle].x * sum, 0.0);
}
