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
@group(0) @binding(137) var<uniform> span: f32;

fn cell_of(index: u32) -> vec3i {
    let row: i32 = i32(index / lattice.strides.y);
    let rows: i32 = lattice.cells.y + 3;
    return vec3i(i32(index % lattice.strides.y) - 1, row % rows - 1, row / rows + 2 - i32(lattice.dimensions));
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

// DirectX's older compiler cannot assign to a part of a vector that is chosen at run time.
fn with_part(vector: vec3f, along: u32, value: f32) -> vec3f {
    return select(vector, vec3f(value), unit(along) != vec3f(0.0));
}

// Where in its cell a value is.
fn offset_of(along: u32) -> vec3f {
    return 0.5 - 0.5 * unit(along);
}

// A part of the vector field.
fn part(along: u32, index: u32) -> f32 {
    if along == 0u {
        return along_x[index];
    }
    if along == 1u {
        return along_y[index];
    }
    return select(0.0, along_z[index], lattice.dimensions == 3u);
}

fn parts(index: u32) -> vec3f {
    return vec3f(part(0u, index), part(1u, index), part(2u, index));
}

fn centred(index: u32) -> vec3f {
    let after: vec3u = index + lattice.strides;
    return 0.5 * (parts(index) + vec3f(part(0u, after.x), part(1u, after.y), part(2u, after.z)));
}

// Shaders may assume that no number is NaN, so this looks at the bits.
fn is_finite(number: f32) -> bool {
    return (bitcast<u32>(number) & 0x7f800000u) != 0x7f800000u;
}

fn confined(place: vec3f) -> vec3f {
    let is_sane: bool = is_finite(place.x + place.y + place.z);
    return clamp(select(vec3f(0.0), place, is_sane), vec3f(0.0), vec3f(lattice.cells));
}
