// A particle's step, once the flow at its place is known.
// uses: particles, domain

// From the density and the capacity there: 0 for spray, which flies freely, and 1 in the liquid.
fn weight_of_grid(centres: vec2f) -> f32 {
    let fraction: f32 = centres.x / max(centres.y, MIN_SAMPLED_CAPACITY);
    return saturate((fraction - BALLISTIC_FRACTION) / (ADVECTED_FRACTION - BALLISTIC_FRACTION));
}

// `following` and `carried` are its velocity and its displacement if it goes wholly by the grid.
fn advanced(particle: Particle, following: vec3f, carried: vec3f, grid_weight: f32) -> Particle {
    let ballistic: vec3f = particle.velocity + this_step.dt * this_step.gravity;
    var velocity: vec3f = ballistic + grid_weight * (following - ballistic);
    let displacement: vec3f = mix(ballistic * this_step.dt, carried, grid_weight);
    if this_step.dt > 0.0 {
        let flow: f32 = length(vec4f(MAX_OVERSPEED * displacement, OVERSPEED_SLACK)) / this_step.dt;
        let most: f32 = max((1.0 - grid_weight * OVERSPEED_DECAY) * length(ballistic), flow);
        velocity *= most / max(length(velocity), most);
    }
    let position: vec3f =
        particle.position + clamp(displacement, vec3f(-MAX_DISPLACEMENT), vec3f(MAX_DISPLACEMENT));

    let corner: vec3f = vec3f(key_of(particle)) * tile_size();
    let low: vec3f = WALL_MARGIN - corner;
    let high: vec3f = domain.extent - WALL_MARGIN - corner;
    velocity = select(velocity, max(velocity, vec3f(0.0)), position < low);
    velocity = select(velocity, min(velocity, vec3f(0.0)), position > high);
    return Particle(clamp(position, low, high), particle.column, velocity, particle.row);
}

// Each column is the gradient of one component.
fn gradient_of(slopes: mat3x3f) -> Gradient {
    return array(
        slopes[0].x, slopes[0].y, slopes[0].z,
        slopes[1].x, slopes[1].y, slopes[1].z,
        slopes[2].x, slopes[2].y, slopes[2].z,
    );
}
