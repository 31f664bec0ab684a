// Surface tension, as a jump in pressure across the surface. `liquid/tension.rs` in `flotsam-sim` has the
// equation.
// uses: wetness, particles, domain

@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<storage, read_write> normals: array<vec4f>;
@group(0) @binding(3) var<storage, read> inverse_theta: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> intermediate: array<vec4f>;

fn sources(cells: vec3u) -> vec3f {
    return vec3f(source[cells.x], source[cells.y], source[cells.z]);
}

fn capacities(cells: vec3u) -> vec3f {
    return vec3f(openings[cells.x].w, openings[cells.y].w, openings[cells.z].w);
}

// How much fuller the low and the high neighbours are, times the openings to them.
fn rises(cell: Cell) -> mat2x3f {
    let near: Around = around(cell);
    let centre: f32 = source[cell.index];
    return mat2x3f(
        openings[cell.index].xyz * (sources(near.low) - centre),
        high_openings(near) * (sources(near.high) - centre),
    );
}

@compute @workgroup_size(LANES)
fn blur(at: Invocation) {
    if !is_spare(at) {
        let gain: vec3f = rises(this_cell(at)) * vec2f(1.0);
        result[this_cell(at).index] = source[this_cell(at).index] + CURVATURE_BLUR * dot(gain, vec3f(1.0));
    }
}

@compute @workgroup_size(LANES)
fn find_normals(at: Invocation) {
    if !is_spare(at) {
        let slope: vec3f = rises(this_cell(at)) * vec2f(1.0, -1.0);
        normals[this_cell(at).index] = vec4f(slope / sqrt(NORMAL_SOFTENING + dot(slope, slope)), 0.0);
    }
}

@compute @workgroup_size(LANES)
fn find_curvature(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        let near: Around = around(this_cell(at));
        let low: vec3f =
            normals[cell].xyz + vec3f(normals[near.low.x].x, normals[near.low.y].y, normals[near.low.z].z);
        let high: vec3f =
            normals[cell].xyz + vec3f(normals[near.high.x].x, normals[near.high.y].y, normals[near.high.z].z);
        let walls: vec3f = (capacities(near.high) - capacities(near.low)) * vec3f(1.0, 1.0, f32(!is_flat()));
        result[cell] = 0.5 * (dot(high_openings(near), high) - dot(openings[cell].xyz, low))
            - length(walls) * this_step.wetting;
    }
}

@compute @workgroup_size(LANES)
fn apply(at: Invocation) {
    if !is_spare(at) {
        let cell: u32 = this_cell(at).index;
        let below: vec3u = around(this_cell(at)).low;
        // 1 where the liquid is on the high side.
        let inward: vec3f = wet(cell) - wets(below);
        let off_middle: vec3f = inward * (0.5 - 1.0 / max(inverse_theta[cell].xyz, vec3f(1.0)));
        let curvature: vec3f =
            0.5 * (source[cell] + sources(below)) + off_middle * (source[cell] - sources(below));
        intermediate[cell] += vec4f(inward * inverse_theta[cell].xyz * curvature * this_step.tension, 0.0);
    }
}
