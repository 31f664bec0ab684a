// Dense fields with one layer of ghosts below the box and two above, as on the CPU. No side is periodic.
// uses: invocation

struct Lattice {
    cells: vec3i,
    dimensions: u32,
    // In a flat grid the last is 0.
    strides: vec3u,
    first: u32,
    // The corners of the space that gas can be in without having left through an open side.
    low: vec3f,
    length: u32,
    high: vec3f,
}

const CENTRE: u32 = 3u;

@group(0) @binding(130) var<uniform> lattice: Lattice;
// The axis of the faces that a kernel works on, or CENTRE.
@group(0) @binding(131) var<uniform> axis: u32;
// In a flat grid the last is bound to any field.
@group(0) @binding(132) var<storage, read> along_x: array<f32>;
@group(0) @binding(133) var<storage, read> along_y: array<f32>;
@group(0) @binding(134) var<storage, read> along_z: array<f32>;
@group(0) @binding(135) var<storage, read_write> result: array<f32>;
@group(0) @binding(136) var<storage, read> source: array<f32>;
@group(0) @binding(137) var<uniform> dt: f32;

fn cell_of(index: u32) -> vec3i {
    let row: i32 = i32(index / lattice.strides.y);
    let rows: i32 = lattice.cells.y + 3;
    let x: i32 = i32(index % lattice.strides.y) - 1;
    return vec3i(x, row % rows - 1, row / rows + 2 - i32(lattice.dimensions));
}

fn index_of(cell: vec3i) -> u32 {
    return u32(i32(lattice.first) + dot(cell, vec3i(lattice.strides)));
}

fn is_in_box(cell: vec3i) -> bool {
    return all(cell >= vec3i(0)) && all(cell < lattice.cells);
}

fn unit(along: u32) -> vec3f {
    return vec3f(vec3u(0u, 1u, 2u) == vec3u(along));
}

// DirectX's older compiler cannot assign to a component of a vector that is chosen at run time.
fn with_component(vector: vec3f, along: u32, value: f32) -> vec3f {
    return select(vector, vec3f(value), unit(along) != vec3f(0.0));
}

// Where in its cell a value is.
fn offset_of(along: u32) -> vec3f {
    return 0.5 - 0.5 * unit(along);
}

// A component of the vector field.
fn component(along: u32, index: u32) -> f32 {
    if along == 0u {
        return along_x[index];
    }
    if along == 1u {
        return along_y[index];
    }
    return select(0.0, along_z[index], lattice.dimensions == 3u);
}

fn components(index: u32) -> vec3f {
    return vec3f(component(0u, index), component(1u, index), component(2u, index));
}

// The vector field at a cell's centre.
fn centred(index: u32) -> vec3f {
    let after: vec3u = index + lattice.strides;
    let high: vec3f = vec3f(component(0u, after.x), component(1u, after.y), component(2u, after.z));
    return 0.5 * (components(index) + high);
}

// Shaders may assume that no number is NaN, so this looks at the bits.
fn is_finite(number: f32) -> bool {
    return (bitcast<u32>(number) & 0x7f800000u) != 0x7f800000u;
}

// The nearest position in the box, or its origin for one that is not finite.
fn clamp_to_box(position: vec3f) -> vec3f {
    let is_valid: bool = is_finite(position.x + position.y + position.z);
    return clamp(select(vec3f(0.0), position, is_valid), vec3f(0.0), vec3f(lattice.cells));
}
