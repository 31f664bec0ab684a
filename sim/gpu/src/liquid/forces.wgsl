// Force fields on the particles. They are sampled once for each cell, in metres.
// uses: wetness, particles, force_fields

@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> particles: array<Particle>;

@compute @workgroup_size(LANES)
fn apply_forces(at: Invocation) {
    let cell: u32 = this_cell(at).index;
    if is_spare(at) || starts[cell] == starts[cell + 1u] {
        return;
    }
    let forces: ForceSample = sample_forces(to_world(vec3f(coordinates(this_cell(at))) + 0.5));
    let full: f32 = select(1.0, volume_fraction[cell], forces.air.w > 0.0);
    let share: f32 = SURFACE_WINDAGE * saturate(SURFACE_WINDAGE_SLOPE * (SURFACE_WINDAGE_ONSET - full))
        + SPRAY_WINDAGE * max(1.0 - SPRAY_WINDAGE_SLOPE * full, 0.0);
    let windage: f32 = share / (this_step.density * domain.cell);
    for (var i: u32 = starts[cell]; i < starts[cell + 1u]; i++) {
        let velocity: vec3f =
            velocity_after(forces, particles[i].velocity * domain.cell, windage, this_step.span);
        particles[i].velocity = vec3f(1.0, 1.0, f32(!is_flat())) * velocity / domain.cell;
    }
}
