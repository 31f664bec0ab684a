// Finding cells and their neighbours. A cell kernel has a workgroup for each layer of each tile.
// uses: tile_types

struct Cell {
    tile: u32,
    offset: vec3i,
    index: u32,
}

// The indices of the six cells that share a face with one.
struct Around {
    low: vec3u,
    high: vec3u,
}

@group(0) @binding(102) var<storage, read> tiles: TileSet;
// The running count of tiles over the window.
@group(0) @binding(103) var<storage, read> table: array<u32>;

// Whether a workgroup is past the last tile. A dispatch is whole rows of workgroups, so a few are.
fn is_spare(at: Invocation) -> bool {
    return group_index(at) >= tiles.count;
}

fn cells_per_tile() -> u32 {
    return 64u * tiles.window.depth;
}

fn cell_in(tile: u32, offset: vec3i) -> Cell {
    return Cell(tile, offset, tile * cells_per_tile() + u32(offset.x + 8 * offset.y + 64 * offset.z));
}

fn this_cell(at: Invocation) -> Cell {
    return cell_in(group_index(at) + 1u, vec3i(vec3u(at.lane & 7u, at.lane >> 3u, at.group.x)));
}

fn cell_of(index: u32) -> Cell {
    // The count is a power of two, and a GPU has no instruction that divides whole numbers.
    let within: u32 = index & (cells_per_tile() - 1u);
    return Cell(
        index >> countTrailingZeros(cells_per_tile()),
        vec3i(vec3u(within & 7u, (within >> 3u) & 7u, within >> 6u)),
        index,
    );
}

// The cell at `offset` from a tile's corner, which may be in a neighbour.
fn cell_from(tile: u32, offset: vec3i) -> Cell {
    let size: vec3i = size_of_tile(tiles.window);
    let side: vec3i = vec3i(offset >= size) - vec3i(offset < vec3i(0));
    return cell_in(tiles.list[tile].neighbours[13 + side.x + 3 * side.y + 9 * side.z], offset - side * size);
}

fn cell_near(cell: Cell, step: vec3i) -> Cell {
    return cell_from(cell.tile, cell.offset + step);
}

fn around(cell: Cell) -> Around {
    let last: vec3i = size_of_tile(tiles.window) - 1;
    let strides: vec3u = vec3u(1u, 8u, 64u);
    let across: vec3u = vec3u(last) * strides;
    let within: u32 = cell.index - cell.tile * cells_per_tile();
    let beside = &tiles.list[cell.tile].neighbours;
    let below: vec3u = vec3u((*beside)[12], (*beside)[10], (*beside)[4]) * cells_per_tile() + within + across;
    let above: vec3u =
        vec3u((*beside)[14], (*beside)[16], (*beside)[22]) * cells_per_tile() + within - across;
    return Around(
        select(cell.index - strides, below, cell.offset == vec3i(0)),
        select(cell.index + strides, above, cell.offset == last),
    );
}

fn corner_of(tile: u32) -> vec3i {
    return tiles.list[tile].key * size_of_tile(tiles.window);
}

fn coordinates(cell: Cell) -> vec3i {
    return corner_of(cell.tile) + cell.offset;
}

fn unit(axis: u32) -> vec3i {
    return vec3i(vec3u(0u, 1u, 2u) == vec3u(axis));
}

// DirectX's older compiler cannot assign to a part of a vector that is chosen at run time.
fn with_part(vector: vec3f, axis: u32, value: f32) -> vec3f {
    return select(vector, vec3f(value), unit(axis) != vec3i(0));
}

fn find_tile(key: vec3i) -> u32 {
    if !has_entry(tiles.window, key) {
        return 0u;
    }
    let entry: u32 = entry_of(tiles.window, key);
    return select(0u, table[entry + 1u], table[entry + 1u] != table[entry]);
}
