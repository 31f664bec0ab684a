// The second-order term of the particles' motion. `liquid/dilation.rs` in `flotsam-sim` has the equation.
// uses: wetness, parted, particles, domain

// The step's displacement at a cell's centre, and its slope along each of its own axes.
struct Motion {
    centred: vec3f,
    // 1 in a wet cell whose faces are all known.
    is_known: f32,
    stretch: vec3f,
}

@group(0) @binding(0) var<storage, read> intermediate: array<vec4f>;
@group(0) @binding(1) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> pressure: array<f32>;
@group(0) @binding(4) var<storage, read_write> motions: array<Motion>;
@group(0) @binding(5) var<storage, read_write> rhs: array<f32>;
@group(0) @binding(6) var<storage, read> owners: array<vec4u>;

// The displacement of a low face, and whether it is known. Nothing crosses the tank's walls.
fn face_motion(face: u32, below: u32, place: vec3i, axis: u32) -> vec2f {
    if faces_inside(place)[axis] == 0.0 {
        return vec2f(0.0, 1.0);
    }
    let per_theta: f32 = inverse_theta[face][axis];
    let speed: f32 = intermediate[face][axis] + per_theta * (pressure[below] - pressure[face]);
    return vec2f(speed * this_step.dt, f32(per_theta > 0.0 && weights[face][axis] >= TRUSTED_FACE_WEIGHT));
}

@compute @workgroup_size(LANES)
fn find_motions(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let near: Around = around(cell);
    let is_whole: bool = (owners[cell.index].w & CLOSED_SIDES) == 0u;
    var motion: Motion = Motion(vec3f(0.0), wet(cell.index) * f32(is_whole), vec3f(0.0));
    for (var axis: u32 = 0u; axis < 3u && motion.is_known > 0.0; axis++) {
        let low: vec2f = face_motion(cell.index, near.low[axis], coordinates(cell), axis);
        let high: vec2f = face_motion(near.high[axis], cell.index, coordinates(cell) + unit(axis), axis);
        motion.centred = with_part(motion.centred, axis, 0.5 * (low.x + high.x));
        motion.stretch = with_part(motion.stretch, axis, high.x - low.x);
        motion.is_known *= low.y * high.y;
    }
    motions[cell.index] = motion;
}

fn limited(strain: vec3f) -> vec3f {
    return clamp(strain, vec3f(-MAX_STEP_STRAIN), vec3f(MAX_STEP_STRAIN));
}

// The displacement's slope between two neighbours of a cell, from those that are known.
fn slope(here: vec3f, low: u32, high: u32) -> vec3f {
    let below: Motion = motions[low];
    let above: Motion = motions[high];
    let rise: vec3f = above.is_known * (above.centred - here) + below.is_known * (here - below.centred);
    return limited(rise / max(below.is_known + above.is_known, 1.0));
}

@compute @workgroup_size(LANES)
fn add_compression(at: Invocation) {
    if is_spare(at) || motions[this_cell(at).index].is_known == 0.0 {
        return;
    }
    let cell: Cell = this_cell(at);
    let near: Around = around(cell);
    let here: Motion = motions[cell.index];
    let x: vec3f = slope(here.centred, near.low.x, near.high.x);
    let y: vec3f = slope(here.centred, near.low.y, near.high.y);
    let z: vec3f = slope(here.centred, near.low.z, near.high.z);
    let stretch: vec3f = limited(here.stretch);
    rhs[cell.index] += 0.5 * dot(stretch, stretch) + x.y * y.x + y.z * z.y + z.x * x.z;
}
