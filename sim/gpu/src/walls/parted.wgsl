// What each cell knows of the thin walls. It is one word, the last of its `owners`.
// uses: tiles

// The word starts with the set of the cell's closed sides. Side `2 a + 1` is the high one across axis `a`.
const CLOSED_SIDES: u32 = 63u;
// A wall may pass through the cube of centres whose lowest is this cell's.
const TOUCHED: u32 = 64u;
// A solid cuts the cell too.
const IS_CUT: u32 = 128u;
// Then come the count of its anchors, and the place of its first side in `sides`.
const ANCHOR_SHIFT: u32 = 8u;
const PLACE_SHIFT: u32 = 10u;

// A closed side of a cell; `walls/parted_tile.rs` in `flotsam-sim` describes it. A cell's anchors follow its sides, each with
// only an obstacle, and with its point as the normal.
struct Side {
    normal: vec3f,
    distance: f32,
    obstacle: u32,
    gap: f32,
    is_film: u32,
    // What the wall has closed of the area that solids left open.
    area: f32,
    // How far the wall moves in the step, at the cell's centre.
    travel: vec3f,
    // In a cell's first side: the volume that slips out of the cell in a second.
    slip: f32,
}

@group(0) @binding(121) var<storage, read_write> sides: array<Side>;

fn side_bit(axis: u32, is_high: bool) -> u32 {
    return 1u << (2u * axis + u32(is_high));
}

fn lowest_bit(bits: u32) -> u32 {
    return 1u << firstTrailingBit(bits);
}

// The place in `sides` of the one with `bit`.
fn place_of_side(word: u32, bit: u32) -> u32 {
    return (word >> PLACE_SHIFT) + countOneBits(word & CLOSED_SIDES & (bit - 1u));
}

// The first place of a cell's anchors, and their end.
fn anchor_places(word: u32) -> vec2u {
    return place_of_side(word, TOUCHED) + vec2u(0u, (word >> ANCHOR_SHIFT) & 3u);
}

// The outward normal of the side with the lowest bit in a set.
fn outward_of(closed: u32) -> vec3f {
    let side: u32 = firstTrailingBit(closed);
    return vec3f(unit(side / 2u)) * select(-1.0, 1.0, side % 2u == 1u);
}
