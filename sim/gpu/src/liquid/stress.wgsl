// Viscous stress as unknowns beside the pressure. `liquid/viscosity.rs` in `flotsam-sim` has the equations.
// The last kernels do for the stresses what `poisson.wgsl` does for the pressure, with a diagonal
// preconditioner.
// uses: wetness, bodies, particles, grid_sum, progress

// The three normal stresses at a cell's centre, and the three shear stresses on its low edges.
alias Stress = mat2x4f;

@group(0) @binding(0) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(1) var<storage, read> weights: array<vec4f>;
@group(0) @binding(2) var<storage, read> viscosities: array<f32>;
// The strain for a unit of each stress, or 0 where there is no sample.
@group(0) @binding(3) var<storage, read_write> compliances: array<Stress>;
@group(0) @binding(4) var<storage, read_write> inverse_diagonals: array<Stress>;
@group(0) @binding(5) var<storage, read_write> stress: array<Stress>;
@group(0) @binding(6) var<storage, read_write> stress_residual: array<Stress>;
@group(0) @binding(7) var<storage, read_write> stress_direction: array<Stress>;
@group(0) @binding(8) var<storage, read_write> stress_product: array<Stress>;
// On the low faces: first the stress's force, and then the velocity that all the unknowns give.
@group(0) @binding(9) var<storage, read_write> forces: array<vec4f>;
@group(0) @binding(10) var<storage, read_write> intermediate: array<vec4f>;
@group(0) @binding(11) var<storage, read> operand: array<f32>;
@group(0) @binding(12) var<storage, read_write> result: array<f32>;
@group(0) @binding(13) var<uniform> includes_static: u32;

fn each_times(a: Stress, b: Stress) -> Stress {
    return Stress(a[0] * b[0], a[1] * b[1]);
}

fn stress_dot(a: Stress, b: Stress) -> f32 {
    return dot(a[0].xyz, b[0].xyz) + dot(a[1].xyz, b[1].xyz);
}

fn inverse_masses(cell: u32) -> vec3f {
    return inverse_theta[cell].xyz / max(weights[cell].xyz, vec3f(MIN_FACE_WEIGHT));
}

// The inverse mass of a low face, whether it is inside a body, and whether it is in the air.
fn face_state(cell: Cell, axis: u32) -> vec3f {
    let mobility: f32 = inverse_masses(cell.index)[axis];
    let is_solid: bool =
        cell.tile != 0u && openings[cell.index][axis] == 0.0 && faces_inside(coordinates(cell))[axis] > 0.0;
    return vec3f(mobility, f32(is_solid), f32(mobility == 0.0 && !is_solid));
}

// A cell's capacity, its fluidity if it is wet, and whether it is.
fn cell_state(cell: Cell) -> vec3f {
    return vec3f(
        openings[cell.index].w,
        wet(cell.index) / max(viscosities[cell.index], LEAST_VISCOSITY),
        wet(cell.index),
    );
}

// The compliance and the inverse diagonal, from the mean state of the cells and the summed state of the
// faces.
fn sample_of(cells: vec3f, faces: vec3f, stiffness: f32) -> vec2f {
    if faces.x == 0.0 || faces.z > 0.0 || cells.z == 0.0 {
        return vec2f(0.0);
    }
    let compliance: f32 = cells.y / (cells.z * stiffness)
        * (max(cells.x, MIN_STRESS_VOLUME) + select(0.0, this_step.slip, faces.y > 0.0));
    return select(vec2f(0.0), vec2f(compliance, 1.0 / (compliance + faces.x)), compliance < MAX_COMPLIANCE);
}

@compute @workgroup_size(LANES)
fn find_samples(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    var found: array<vec4f, 3>;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let ends: vec3f = face_state(cell, axis) + face_state(cell_near(cell, unit(axis)), axis);
        let a: u32 = (axis + 1u) % 3u;
        let b: u32 = (axis + 2u) % 3u;
        let past_a: Cell = cell_near(cell, -unit(a));
        let past_b: Cell = cell_near(cell, -unit(b));
        let cells: vec3f = cell_state(cell) + cell_state(past_a) + cell_state(past_b)
            + cell_state(cell_near(past_a, -unit(b)));
        let faces: vec3f =
            face_state(cell, a) + face_state(past_b, a) + face_state(cell, b) + face_state(past_a, b);
        found[axis] =
            vec4f(sample_of(cell_state(cell), vec3f(ends.xy, 0.0), 2.0), sample_of(0.25 * cells, faces, 1.0));
    }
    let parts: mat4x4f = transpose(mat4x4f(found[0], found[1], found[2], vec4f(0.0)));
    compliances[cell.index] = Stress(parts[0], parts[2]);
    inverse_diagonals[cell.index] = Stress(parts[1], parts[3]);
}

// The divergence of the stress, on each low face.
@compute @workgroup_size(LANES)
fn find_forces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let near: Around = around(this_cell(at));
    let here: Stress = stress[this_cell(at).index];
    let normal_part: vec3f =
        vec3f(stress[near.low.x][0].x, stress[near.low.y][0].y, stress[near.low.z][0].z) - here[0].xyz;
    let x: vec4f = here[1] - stress[near.high.x][1];
    let y: vec4f = here[1] - stress[near.high.y][1];
    let z: vec4f = here[1] - stress[near.high.z][1];
    forces[this_cell(at).index] = vec4f(normal_part + vec3f(y.z + z.y, x.z + z.x, x.y + y.x), 0.0);
}

// The body that a low face is inside, and the wrench of a unit force there.
struct SolidFace {
    owner: u32,
    unit_wrench: Wrench,
}

fn solid_face_at(cell: Cell, axis: u32) -> SolidFace {
    let owner: u32 = owners[cell.index][axis];
    if cell.tile == 0u || owner == NOBODY || weights[cell.index][axis] != 0.0
        || faces_inside(coordinates(cell))[axis] == 0.0 {
        return SolidFace(NOBODY, Wrench());
    }
    return SolidFace(
        owner,
        wrench_on(owner, vec3f(coordinates(cell)) + 0.5 * vec3f(1 - unit(axis)), vec3f(unit(axis))),
    );
}

// Adds the forces on the faces inside each body to its sums.
@compute @workgroup_size(LANES)
fn gather(at: Invocation) {
    let body: u32 = group_index(at) / groups_per_body;
    if body >= obstacles.count {
        return;
    }
    let reached: Window = window_of(body);
    let layers: u32 = entry_count(reached) * tiles.window.depth
        * u32(includes_static != 0u || obstacles.list[body].motion == DYNAMIC);
    var sum: Wrench = Wrench();
    for (var layer: u32 = group_index(at) % groups_per_body; layer < layers; layer += groups_per_body) {
        let cell: Cell = cell_of_layer(reached, layer, at.lane);
        for (var axis: u32 = 0u; axis < 3u; axis++) {
            let solid: SolidFace = solid_face_at(cell, axis);
            sum += solid.unit_wrench * (f32(solid.owner == body) * forces[cell.index][axis]);
        }
    }
    sum = group_sum_wide(at.lane, sum);
    if at.lane == 0u {
        partial_impulses[group_index(at)] += sum;
    }
}

// Adds the divergence that the stress's force causes to the pressure's rows.
@compute @workgroup_size(LANES)
fn add_divergence(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        let above: vec3u = around(this_cell(at)).high;
        let leaving: f32 = (inverse_theta[above.x] * forces[above.x]).x
            + (inverse_theta[above.y] * forces[above.y]).y + (inverse_theta[above.z] * forces[above.z]).z;
        result[cell] += has_pressure(cell) * (leaving - dot(inverse_theta[cell], forces[cell]));
    }
}

// Sets `forces` to the velocities that all the unknowns give.
@compute @workgroup_size(LANES)
fn move_faces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    let cell: Cell = this_cell(at);
    let below: vec3u = around(cell).low;
    let pressure_drop: vec3f =
        vec3f(operand[below.x], operand[below.y], operand[below.z]) - operand[cell.index];
    var velocity: vec3f =
        inverse_theta[cell.index].xyz * pressure_drop + inverse_masses(cell.index) * forces[cell.index].xyz;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let solid: SolidFace = solid_face_at(cell, axis);
        if solid.owner != NOBODY {
            velocity = with_part(velocity, axis, power(solid.unit_wrench, responses[solid.owner].twist));
        }
    }
    forces[cell.index] = vec4f(velocity, 0.0);
}

// Sets `forces` to the velocities before the solve.
@compute @workgroup_size(LANES)
fn start_faces(at: Invocation) {
    if is_spare(at) {
        return;
    }
    var velocity: vec3f = intermediate[this_cell(at).index].xyz;
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        let solid: SolidFace = solid_face_at(this_cell(at), axis);
        if solid.owner != NOBODY {
            velocity = with_part(velocity, axis, power(solid.unit_wrench, twist_of(solid.owner)));
        }
    }
    forces[this_cell(at).index] = vec4f(velocity, 0.0);
}

// The strain rates of the velocities in `forces`, where there are samples.
fn strain(cell: Cell) -> Stress {
    let near: Around = around(cell);
    let here: vec4f = forces[cell.index];
    let normal_part: vec4f =
        vec4f(forces[near.high.x].x, forces[near.high.y].y, forces[near.high.z].z, 0.0) - here;
    let x: vec4f = here - forces[near.low.x];
    let y: vec4f = here - forces[near.low.y];
    let z: vec4f = here - forces[near.low.z];
    let exists: Stress = Stress(sign(compliances[cell.index][0]), sign(compliances[cell.index][1]));
    return each_times(exists, Stress(normal_part, vec4f(y.z + z.y, x.z + z.x, x.y + y.x, 0.0)));
}

@compute @workgroup_size(LANES)
fn start(at: Invocation) {
    if !is_spare(at) {
        stress_residual[this_cell(at).index] = strain(this_cell(at)) * -1.0;
        stress[this_cell(at).index] = Stress();
        stress_direction[this_cell(at).index] = Stress();
    }
}

fn preconditioned(cell: u32) -> Stress {
    return each_times(inverse_diagonals[cell], stress_residual[cell]);
}

fn add_partial_sum(at: Invocation, term: f32) {
    let sum: f32 = group_sum(at.lane, term);
    if at.lane == 0u {
        partial_sums[group_index(at) * tiles.window.depth + at.group.x] += sum;
    }
}

@compute @workgroup_size(LANES)
fn dot_residual(at: Invocation) {
    if !is_spare(at) {
        add_partial_sum(
            at,
            stress_dot(stress_residual[this_cell(at).index], preconditioned(this_cell(at).index)),
        );
    }
}

@compute @workgroup_size(LANES)
fn update_direction(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        stress_direction[cell] = preconditioned(cell) + stress_direction[cell] * progress.beta;
    }
}

@compute @workgroup_size(LANES)
fn multiply(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        stress_product[cell] = strain(this_cell(at)) + each_times(compliances[cell], stress_direction[cell]);
        add_partial_sum(at, stress_dot(stress_product[cell], stress_direction[cell]));
    }
}

@compute @workgroup_size(LANES)
fn update_solution(at: Invocation) {
    if !is_spare(at) && progress.state == ITERATING {
        let cell: u32 = this_cell(at).index;
        stress[cell] += stress_direction[cell] * progress.alpha;
        stress_residual[cell] -= stress_product[cell] * progress.alpha;
    }
}

// Gives the faces the force of the stress that was found.
@compute @workgroup_size(LANES)
fn apply_to_faces(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        intermediate[cell] += vec4f(inverse_masses(cell) * forces[cell].xyz, 0.0);
    }
}
