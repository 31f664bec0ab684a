// The centres and faces that a particle near thin walls trades with, as in `walls/nook.rs` of `flotsam-sim`.
// uses: parted, particles, domain

// A cube of eight centres, and the set of those that a particle sees. Places are from its tile's corner.
struct Nook {
    tile: u32,
    place: vec3i,
    seen: u32,
    // Of the particle, from the lowest centre.
    offset: vec3f,
}

// One of the twelve faces across an axis: four lines in each of three layers.
struct NookFace {
    cell: u32,
    // Before the weights are scaled to sum to 1. It is 0 unless the face is seen.
    weight: f32,
    // Its place in `sides` if it is closed, or else `OPEN`.
    side: u32,
    // From the particle.
    offset: vec3f,
}

const FACES: u32 = 12u;
const OPEN: u32 = 0xffffffffu;
// A nook's lowest centre is at most this far below its particle's tile.
const LOWEST_PLACE: i32 = -2;

@group(0) @binding(122) var<storage, read> owners: array<vec4u>;
// For each particle: its tile, or 0 if the plain transfers are right for it; then a byte each of its nook's place and set.
@group(0) @binding(123) var<storage, read_write> sidings: array<vec2u>;

fn nook_at(tile: u32, place: vec3i, seen: u32, position: vec3f) -> Nook {
    let offset: vec3f = clamp(position - 0.5 - vec3f(place), vec3f(-0.5), vec3f(1.5));
    return Nook(tile, place, seen, vec3f(offset.xy, select(offset.z, 0.0, is_flat())));
}

fn siding_of(nook: Nook) -> vec2u {
    let bytes: vec4u = vec4u(vec3u(nook.place - LOWEST_PLACE), nook.seen) << vec4u(0u, 8u, 16u, 24u);
    return vec2u(nook.tile, bytes.x | bytes.y | bytes.z | bytes.w);
}

fn nook_of(siding: vec2u, position: vec3f) -> Nook {
    let bytes: vec4u = (vec4u(siding.y) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(255u);
    return nook_at(siding.x, vec3i(bytes.xyz) + LOWEST_PLACE, bytes.w, position);
}

fn corner_offset(corner: u32) -> vec3i {
    return vec3i((vec3u(corner) >> vec3u(0u, 1u, 2u)) & vec3u(1u));
}

fn corner_cell(nook: Nook, corner: u32) -> u32 {
    return cell_from(nook.tile, nook.place + corner_offset(corner)).index;
}

// The linear weights of a corner along each axis. Past the outermost centres, the liquid is mirrored.
fn corner_shares(nook: Nook, corner: u32) -> vec3f {
    let along: vec3f = clamp(nook.offset, vec3f(LEAST_SIDED_WEIGHT), vec3f(1.0 - LEAST_SIDED_WEIGHT));
    return select(1.0 - along, along, corner_offset(corner) != vec3i(0));
}

fn centre_weight(nook: Nook, corner: u32) -> f32 {
    let shares: vec3f = corner_shares(nook, corner);
    return f32((nook.seen >> corner) & 1u) * shares.x * shares.y * shares.z;
}

fn nook_face(nook: Nook, axis: u32, number: u32) -> NookFace {
    let layer: u32 = number / 4u;
    let low: u32 = ((number & 1u) << ((axis + 1u) % 3u)) | (((number >> 1u) & 1u) << ((axis + 2u) % 3u));
    let is_from_low: bool = layer == 0u || (layer == 1u && ((nook.seen >> low) & 1u) == 1u);
    let corner: u32 = select(low | (1u << axis), low, is_from_low);
    let bit: u32 = side_bit(axis, layer == select(2u, 1u, is_from_low));
    let word: u32 = owners[corner_cell(nook, corner)].w;

    let step: vec3i = corner_offset(low) + i32(layer) * unit(axis);
    let offset: vec3f = vec3f(step) - 0.5 * vec3f(unit(axis)) - nook.offset;
    let shares: vec3f = with_part(corner_shares(nook, low), axis, max(1.0 - abs(offset[axis]), LEAST_SIDED_WEIGHT));
    return NookFace(
        cell_from(nook.tile, nook.place + step).index,
        f32((nook.seen >> corner) & 1u) * shares.x * shares.y * shares.z,
        select(OPEN, place_of_side(word, bit), (word & bit) != 0u),
        offset,
    );
}

fn open_weight(face: NookFace) -> f32 {
    return face.weight * f32(face.side == OPEN);
}
