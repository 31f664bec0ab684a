// From the grid to the particles near thin walls. `liquid/walls/transfer.rs` in `flotsam-sim` has the equations.
// uses: nooks, flow, advance

@group(0) @binding(0) var<storage, read> source: array<Flow>;
@group(0) @binding(1) var<storage, read> particles: array<Particle>;
@group(0) @binding(2) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(3) var<storage, read_write> moved_gradients: array<Gradient>;
@group(0) @binding(4) var<uniform> particle_count: u32;

// Weighted means over the open faces across an axis.
struct Means {
    // The sum of the weights, which is 0 if there are none.
    weight: f32,
    change: f32,
    displacement: f32,
    offset: vec3f,
}

fn open_means(nook: Nook, axis: u32) -> Means {
    var sums: Means;
    for (var number: u32 = 0u; number < FACES; number++) {
        let face: NookFace = nook_face(nook, axis, number);
        let weight: f32 = open_weight(face);
        sums.weight += weight;
        sums.change += weight * source[face.cell].samples[axis].x;
        sums.displacement += weight * source[face.cell].samples[axis].y;
        sums.offset += weight * face.offset;
    }
    let scale: f32 = 1.0 / max(sums.weight, 1e-30);
    return Means(sums.weight, scale * sums.change, scale * sums.displacement, scale * sums.offset);
}

// What the closed faces across `axis` add to the `free` displacement. Those of a layer all go by its first.
fn slide(nook: Nook, axis: u32, free: vec3f) -> f32 {
    var total: f32 = 1e-30;
    var sum: f32 = 0.0;
    var first: u32 = OPEN;
    for (var number: u32 = 0u; number < FACES; number++) {
        let face: NookFace = nook_face(nook, axis, number);
        total += face.weight;
        first = select(first, OPEN, number % 4u == 0u);
        if face.weight > 0.0 && face.side != OPEN {
            first = select(first, face.side, first == OPEN);
            sum += face.weight * sides[first].normal[axis] * dot(sides[first].normal, sides[first].travel - free);
        }
    }
    return sum / total;
}

// The gradient of the change over the open faces across `axis`, by least squares.
fn slope(nook: Nook, axis: u32) -> vec3f {
    let means: Means = open_means(nook, axis);
    var spread: mat3x3f = LEAST_SPREAD * mat3x3f(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0);
    var moment: vec3f = vec3f(0.0);
    for (var number: u32 = 0u; number < FACES; number++) {
        let face: NookFace = nook_face(nook, axis, number);
        let centred: vec3f = face.offset - means.offset;
        let weighted: vec3f = open_weight(face) / max(means.weight, 1e-30) * centred;
        spread += mat3x3f(weighted * centred.x, weighted * centred.y, weighted * centred.z);
        moment += weighted * source[face.cell].samples[axis].x;
    }
    let adjugate: mat3x3f =
        mat3x3f(cross(spread[1], spread[2]), cross(spread[2], spread[0]), cross(spread[0], spread[1]));
    return moment * adjugate / dot(spread[0], adjugate[0]);
}

// The density and the capacity.
fn centre_means(nook: Nook) -> vec2f {
    var sums: vec3f = vec3f(0.0);
    for (var corner: u32 = 0u; corner < 8u; corner++) {
        sums += centre_weight(nook, corner) * vec3f(source[corner_cell(nook, corner)].samples[3], 1.0);
    }
    return sums.xy / max(sums.z, 1e-30);
}

// It replaces what the plain transfer has made of these particles.
@compute @workgroup_size(LANES)
fn transfer_and_advect(at: Invocation) {
    let i: u32 = item_index(at);
    if i >= particle_count || sidings[i].x == 0u {
        return;
    }
    let particle: Particle = particles[i];
    let nook: Nook = nook_of(sidings[i], particle.position);
    var following: vec3f = particle.velocity + this_step.dt * this_step.gravity;
    var free: vec3f = this_step.dt * following;
    var has_faces: vec3f = vec3f(0.0);
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let means: Means = open_means(nook, axis);
        if means.weight > 0.0 {
            following = with_part(following, axis, this_step.flip_ratio * particle.velocity[axis] + means.change);
            free = with_part(free, axis, means.displacement);
            has_faces = with_part(has_faces, axis, 1.0);
        }
    }
    var slid: vec3f = free;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        slid += vec3f(unit(axis)) * slide(nook, axis, free);
    }
    if this_step.dt > 0.0 {
        // Between two walls, there is no change to take. The particle has the speed at which it moves.
        following = select(slid / this_step.dt, following, has_faces > vec3f(0.0));
    }
    let grid_weight: f32 = weight_of_grid(centre_means(nook));
    moved[i] = advanced(particle, following, slid, grid_weight);
    if this_step.affine != 0u && this_step.dt > 0.0 {
        moved_gradients[i] = gradient_of(mat3x3f(slope(nook, 0u), slope(nook, 1u), slope(nook, 2u)) * grid_weight);
    }
}
