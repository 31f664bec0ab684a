// Forces on the particles. Each is worked out once for a cell, in metres.
// uses: wetness, particles, pulls

@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> particles: array<Particle>;

@compute @workgroup_size(LANES)
fn stir(at: Invocation) {
    let cell: u32 = own_cell(at).index;
    if is_spare(at) || starts[cell] == starts[cell + 1u] {
        return;
    }
    let pull: Pull = pull_at(to_world(vec3f(coordinates(own_cell(at))) + 0.5));
    let full: f32 = select(1.0, fullness[cell], pull.air.w > 0.0);
    let windage: f32 = (SURFACE_WINDAGE * saturate(8.0 * (0.9 - full)) + SPRAY_WINDAGE * max(1.0 - 3.0 * full, 0.0)) / (this_step.density * domain.cell);
    for (var i: u32 = starts[cell]; i < starts[cell + 1u]; i++) {
        let velocity: vec3f = pulled(pull, particles[i].velocity * domain.cell, windage, this_step.span);
        particles[i].velocity = vec3f(1.0, 1.0, f32(!is_flat())) * velocity / domain.cell;
    }
}
