// What one step's solve tells the particles.

struct Flow {
    // For each low face, what it adds to a particle's velocity and how far it moves it; then density and
    // capacity.
    samples: array<vec2f, 4>,
}

fn flow_of(change: vec3f, displacement: vec3f, last: vec2f) -> Flow {
    return Flow(array(
        vec2f(change.x, displacement.x),
        vec2f(change.y, displacement.y),
        vec2f(change.z, displacement.z),
        last,
    ));
}

fn change_of(flow: Flow) -> vec3f {
    return vec3f(flow.samples[0].x, flow.samples[1].x, flow.samples[2].x);
}

fn displacement_of(flow: Flow) -> vec3f {
    return vec3f(flow.samples[0].y, flow.samples[1].y, flow.samples[2].y);
}
