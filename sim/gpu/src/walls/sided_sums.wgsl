// From the particles near thin walls to the grid. They are few, so they scatter. The sums are in fixed point, and so add up
// the same in any order. Each has a coarse and a fine part, since a face's velocity may be the quotient of two small ones.
// uses: nooks, layer_particles

const COARSE_STEPS: f32 = 1024.0;
const FINE_STEPS: f32 = 1073741824.0;
// The weights of the three low faces and of the centre come first, and then the faces' momenta.
const CENTRE: u32 = 3u;
const MOMENTA: u32 = 4u;

struct Sums {
    parts: array<atomic<i32>, 8>,
}

@group(0) @binding(0) var<storage, read> particles: array<Particle>;
@group(0) @binding(1) var<storage, read> gradients: array<Gradient>;
@group(0) @binding(2) var<storage, read_write> coarse_sums: array<Sums>;
@group(0) @binding(3) var<storage, read_write> fine_sums: array<Sums>;
@group(0) @binding(4) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> momenta: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> velocities: array<vec4f>;

@compute @workgroup_size(LANES)
fn clear(at: Invocation) {
    for (var part: u32 = 0u; part < 8u && !is_spare(at); part++) {
        atomicStore(&coarse_sums[this_cell(at).index].parts[part], 0);
        atomicStore(&fine_sums[this_cell(at).index].parts[part], 0);
    }
}

fn add(cell: u32, part: u32, value: f32) {
    if value != 0.0 && cell >= cells_per_tile() {
        let coarse: f32 = round(value * COARSE_STEPS);
        atomicAdd(&coarse_sums[cell].parts[part], i32(coarse));
        atomicAdd(&fine_sums[cell].parts[part], i32(round((value - coarse / COARSE_STEPS) * FINE_STEPS)));
    }
}

fn scatter_to_faces(nook: Nook, i: u32, axis: u32) {
    var total: f32 = 1e-30;
    for (var number: u32 = 0u; number < FACES; number++) {
        total += open_weight(nook_face(nook, axis, number));
    }
    var slope: vec3f = vec3f(0.0);
    if this_step.affine != 0u {
        slope = vec3f(gradients[i][3u * axis], gradients[i][3u * axis + 1u], gradients[i][3u * axis + 2u]);
    }
    for (var number: u32 = 0u; number < FACES; number++) {
        let face: NookFace = nook_face(nook, axis, number);
        let weight: f32 = open_weight(face) / total;
        add(face.cell, axis, weight);
        add(face.cell, MOMENTA + axis, weight * (particles[i].velocity[axis] + dot(slope, face.offset)));
    }
}

@compute @workgroup_size(LANES)
fn scatter(at: Invocation) {
    let range: vec2u = particle_range(at);
    for (var i: u32 = range.x; i < range.y; i += LANES) {
        if sidings[i].x == 0u {
            continue;
        }
        let nook: Nook = nook_of(sidings[i], particles[i].position);
        var total: f32 = 1e-30;
        for (var corner: u32 = 0u; corner < 8u; corner++) {
            total += centre_weight(nook, corner);
        }
        for (var corner: u32 = 0u; corner < 8u; corner++) {
            add(corner_cell(nook, corner), CENTRE, centre_weight(nook, corner) / total);
        }
        for (var axis: u32 = 0u; axis < 3u && this_step.dt > 0.0; axis++) {
            scatter_to_faces(nook, i, axis);
        }
    }
}

// As a share of a full cell's.
fn sum_of(cell: u32, part: u32) -> f32 {
    let coarse: f32 = f32(atomicLoad(&coarse_sums[cell].parts[part])) / COARSE_STEPS;
    return (coarse + f32(atomicLoad(&fine_sums[cell].parts[part])) / FINE_STEPS) * select(0.125, 0.25, is_flat());
}

@compute @workgroup_size(LANES)
fn add_to_grid(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: u32 = this_cell(at).index;
    if this_step.dt > 0.0 {
        weights[cell] += vec4f(sum_of(cell, 0u), sum_of(cell, 1u), sum_of(cell, 2u), sum_of(cell, CENTRE));
        momenta[cell] += vec4f(sum_of(cell, MOMENTA), sum_of(cell, MOMENTA + 1u), sum_of(cell, MOMENTA + 2u), 0.0);
    } else {
        velocities[cell].w += sum_of(cell, CENTRE);
    }
}
