// Reading the level set, which is kept as each cell's volume fraction.
// uses: tiles

// It is negative in pockets of air, once the faces have been weighed.
@group(0) @binding(114) var<storage, read_write> volume_fraction: array<f32>;
// The open share of each low face, and the cell's capacity.
@group(0) @binding(115) var<storage, read> openings: array<vec4f>;

fn wet(cell: u32) -> f32 {
    return f32(volume_fraction[cell] > 0.5);
}

fn wets(cells: vec3u) -> vec3f {
    return vec3f(wet(cells.x), wet(cells.y), wet(cells.z));
}

// 1 in a pocket of air.
fn trapped(cell: u32) -> f32 {
    return f32(volume_fraction[cell] < 0.0);
}

fn are_trapped(cells: vec3u) -> vec3f {
    return vec3f(trapped(cells.x), trapped(cells.y), trapped(cells.z));
}

fn has_pressure(cell: u32) -> f32 {
    return wet(cell) + trapped(cell);
}

fn high_openings(near: Around) -> vec3f {
    return vec3f(openings[near.high.x].x, openings[near.high.y].y, openings[near.high.z].z);
}

// How far a cell's own density can be believed, from 0 to 1.
fn trust(capacity: f32) -> f32 {
    return saturate((capacity - MIN_TRUSTED_CAPACITY) / (TRUSTED_CAPACITY - MIN_TRUSTED_CAPACITY));
}
