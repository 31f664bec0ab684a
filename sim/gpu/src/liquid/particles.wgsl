// The liquid's particles, and the numbers of one step.

// Its position is in cells from the corner of its tile, whose key is in the other two members.
struct Particle {
    position: vec3f,
    column: u32,
    velocity: vec3f,
    row: u32,
}

struct Tag {
    // If the step is `tagged`: its source, and as the fraction its age.
    material: f32,
    id: u32,
}

// The gradient of each component of velocity.
alias Gradient = array<f32, 9>;

struct Step {
    // In cells/s².
    gravity: vec3f,
    dt: f32,
    // The share of its own velocity that a particle keeps.
    flip_ratio: f32,
    volume_correction: f32,
    // Whether particles carry gradients, and whether their materials differ or age.
    affine: u32,
    tagged: u32,
    // How many cells below and above a particle must exist.
    reach: vec2f,
    // How long forces act.
    span: f32,
    // The floor of the ghost-fluid fraction θ.
    min_theta: f32,
    // The velocity that a curvature of one over a cell gives.
    tension: f32,
    // Navier's slip length, in cells.
    slip: f32,
    density: f32,
    // The cosine of the contact angle.
    wetting: f32,
}

@group(0) @binding(113) var<uniform> this_step: Step;

fn key_of(particle: Particle) -> vec3i {
    return vec3i(vec3u(particle.column & 0xffffu, particle.row, particle.column >> 16u));
}

fn particle_in(key: vec3i, position: vec3f, velocity: vec3f) -> Particle {
    return Particle(position, u32(key.x) | (u32(key.z) << 16u), velocity, u32(key.y));
}
