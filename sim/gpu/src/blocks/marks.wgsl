// Asking for tiles. The low six bits of a mark say which sides of its tile the contents reach past.
// uses: tile_types

const OCCUPIED: u32 = 64u;
const WANTED: u32 = 128u;

@group(0) @binding(104) var<uniform> window: Window;
@group(0) @binding(105) var<storage, read_write> marks: array<atomic<u32>>;

fn marks_at(key: vec3i) -> u32 {
    if !has_entry(window, key) {
        return 0u;
    }
    return atomicLoad(&marks[entry_of(window, key)]);
}

fn add_marks(key: vec3i, bits: u32) {
    // Most marks are there already, and a load costs far less than a contended write.
    if has_entry(window, key) && (marks_at(key) & bits) != bits {
        atomicOr(&marks[entry_of(window, key)], bits);
    }
}

fn side_bits(low: vec3<bool>, high: vec3<bool>) -> u32 {
    return dot(vec3u(low), vec3u(1u, 2u, 4u)) + dot(vec3u(high), vec3u(8u, 16u, 32u));
}

// Asks for the tiles from `below` cells under a point in a tile to `above` cells over it.
fn mark_point(key: vec3i, position: vec3f, below: f32, above: f32) {
    add_marks(
        key,
        OCCUPIED | side_bits(vec3f(below) > position, position + above >= vec3f(size_of_tile(window))),
    );
}
