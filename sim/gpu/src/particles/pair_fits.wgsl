// Linear fits of velocity and pressure around each particle, and the noise that they leave. The equations are in
// sim/src/particles/fits.rs.
// uses: pairs, kernel

struct Fit {
    gradient: vec4f,
    error: vec4f,
    // Half of the spared part of the velocity's gradient, as a quadratic form. The first ends with the dilatancy.
    stretch: vec4f,
    shear: vec4f,
}

@group(0) @binding(3) var<uniform> spared: f32;
// The fourth part of each is a pressure.
@group(0) @binding(4) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> fits: array<Fit>;
@group(0) @binding(6) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(LANES)
fn fit(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var moments: mat3x3f = mat3x3f();
    // A column for each part of a value.
    var plain: mat4x3f = mat4x3f();
    var total: vec3f = vec3f(0.0);
    var weights: f32 = 0.0;
    var pressures: f32 = 0.0;
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let vector: vec3f = vector_of(pairs[pair]);
        let offset: vec3f = positions[particle].xyz - positions[pairs[pair].other].xyz;
        let change: vec4f = velocities[pairs[pair].other] - velocities[particle];
        let weight: f32 = dot(vector, offset) / max(dot(offset, offset), 1e-12);
        moments -= mat3x3f(vector * offset.x, vector * offset.y, vector * offset.z);
        plain += mat4x3f(vector * change.x, vector * change.y, vector * change.z, vector * change.w);
        total += vector;
        weights += weight;
        pressures += weight * change.w;
    }
    if kernel.span.z == 0 {
        moments[2].z = 1.0;
    }
    let cofactors: mat3x3f =
        mat3x3f(cross(moments[1], moments[2]), cross(moments[2], moments[0]), cross(moments[0], moments[1]));
    let volume: f32 = dot(moments[0], cofactors[0]);
    let trust: f32 = clamp((volume - MIN_FIT_DETERMINANT) / FIT_DETERMINANT_RANGE, 0.0, 1.0);
    let fitted: mat4x3f = (cofactors * (trust / max(volume, MIN_FIT_DETERMINANT))) * plain;
    let rise: f32 = (trust * pressures + dot(fitted[3], total)) / min(weights, -1e-7);
    let stretch: vec3f = vec3f(fitted[0].x, fitted[1].y, fitted[2].z);
    let shear: vec3f = vec3f(fitted[0].y + fitted[1].x, fitted[0].z + fitted[2].x, fitted[1].z + fitted[2].y);
    fits[particle] = Fit(
        vec4f(fitted[3], rise),
        vec4f(trust * plain[3] - fitted[3], trust),
        vec4f(0.5 * spared * stretch, trust * (plain[0].x + plain[1].y + plain[2].z) - dot(stretch, vec3f(1.0))),
        vec4f(0.5 * spared * shear, 0.0),
    );
}

@compute @workgroup_size(LANES)
fn noise(at: Invocation) {
    let particle: u32 = particle_index(at);
    if particle >= count {
        return;
    }
    var sum: vec3f = vec3f(0.0);
    let listed: vec2u = pairs_of(particle);
    for (var pair: u32 = listed.x; pair < listed.y; pair++) {
        let other: u32 = pairs[pair].other;
        let vector: vec3f = vector_of(pairs[pair]);
        let offset: vec3f = positions[particle].xyz - positions[other].xyz;
        let stretch: vec3f = fits[particle].stretch.xyz + fits[other].stretch.xyz;
        let shear: vec3f = fits[particle].shear.xyz + fits[other].shear.xyz;
        let strained: vec3f = stretch * offset + vec3f(dot(shear.xy, offset.yz), shear.z * offset.z, 0.0);
        sum += vector * dot(vector, velocities[other].xyz - velocities[particle].xyz + strained);
    }
    results[particle] = vec4f(sum, 0.0);
}
