// From marks to a list of tiles that know their neighbours.
// uses: marks, control

@group(0) @binding(0) var<uniform> slot: u32;
@group(0) @binding(1) var<storage, read_write> tiles: TileSet;
@group(0) @binding(2) var<storage, read_write> table: array<u32>;
@group(0) @binding(3) var<storage, read_write> finer: TileSet;
var<workgroup> extremes: array<atomic<i32>, 6>;
var<workgroup> lane_counts: array<u32, SLOTS>;

fn tile_at(key: vec3i) -> u32 {
    if !has_entry(window, key) {
        return 0u;
    }
    let entry: u32 = entry_of(window, key);
    return select(0u, table[entry + 1u], table[entry + 1u] != table[entry]);
}

@compute @workgroup_size(LANES)
fn spread_marks(at: Invocation) {
    let entry: u32 = item_index(at);
    if entry >= entry_count(window) {
        return;
    }
    let key: vec3i = key_of_entry(window, entry);
    var exists: bool = (marks_at(key) & WANTED) != 0u;
    for (var source: u32 = 0u; source < 27u && !exists; source++) {
        let offset: vec3i = slot_offset(source);
        let needed: u32 = OCCUPIED | side_bits(offset > vec3i(0), offset < vec3i(0));
        exists = (marks_at(key + offset) & needed) == needed;
    }
    table[entry] = u32(exists);
}

// With too many tiles, all else stops until the host has made room.
fn set_count(total: u32) {
    tiles.window = window;
    tiles.count = total;
    control.sizes[slot] = dispatch_size(window.depth, total);
    control.sizes[slot + 1u] = dispatch_size(1u, total);
    control.halted = u32(total > window.capacity);
}

@compute @workgroup_size(SLOTS)
fn count(@builtin(local_invocation_index) lane: u32) {
    if decides(lane) {
        set_count(table[entry_count(window)]);
    }
    refresh_gates(lane);
}

fn list_entry(entry: u32) {
    let key: vec3i = key_of_entry(window, entry);
    let tile: u32 = tile_at(key);
    if tile != 0u {
        tiles.list[tile].key = key;
        for (var i: u32 = 0u; i < 27u; i++) {
            tiles.list[tile].neighbours[i] = tile_at(key + slot_offset(i));
        }
    }
}

@compute @workgroup_size(LANES)
fn list(at: Invocation) {
    list_entry(item_index(at));
}

@compute @workgroup_size(LANES)
fn measure(at: Invocation) {
    var low: vec3i = window.low + window.size;
    var high: vec3i = window.low - 1;
    if at.lane < 3u {
        atomicStore(&extremes[at.lane], low[at.lane]);
        atomicStore(&extremes[3u + at.lane], high[at.lane]);
    }
    workgroupBarrier();
    for (var tile: u32 = 1u + at.lane; tile <= tiles.count; tile += LANES) {
        low = min(low, tiles.list[tile].key);
        high = max(high, tiles.list[tile].key);
    }
    for (var axis: u32 = 0u; axis < 3u; axis++) {
        atomicMin(&extremes[axis], low[axis]);
        atomicMax(&extremes[3u + axis], high[axis]);
    }
    workgroupBarrier();
    if at.lane == 0u {
        tiles.low = vec3i(atomicLoad(&extremes[0]), atomicLoad(&extremes[1]), atomicLoad(&extremes[2]));
        tiles.high = vec3i(atomicLoad(&extremes[3]), atomicLoad(&extremes[4]), atomicLoad(&extremes[5]));
    }
}

// Lists the parents of the finer grid's tiles. They are few, so one workgroup does all that a build does.
@compute @workgroup_size(SLOTS)
fn coarsen(@builtin(local_invocation_index) lane: u32) {
    let is_running: bool = control.halted == 0u;
    let children: u32 = select(0u, finer.count, is_running);
    let entries: u32 = select(0u, entry_count(window), is_running);
    for (var entry: u32 = lane; entry < entries; entry += SLOTS) {
        atomicStore(&marks[entry], 0u);
    }
    storageBarrier();
    for (var child: u32 = 1u + lane; child <= children; child += SLOTS) {
        atomicStore(&marks[entry_of(window, finer.list[child].key / 2)], 1u);
    }
    storageBarrier();

    // A prefix sum, in which each lane takes a run of entries.
    let run: u32 = (entries + SLOTS - 1u) / SLOTS;
    let end: u32 = min((lane + 1u) * run, entries);
    var total: u32 = 0u;
    for (var entry: u32 = lane * run; entry < end; entry++) {
        total += atomicLoad(&marks[entry]);
    }
    lane_counts[lane] = total;
    workgroupBarrier();
    total = 0u;
    for (var earlier: u32 = 0u; earlier < lane; earlier++) {
        total += lane_counts[earlier];
    }
    for (var entry: u32 = lane * run; entry < end; entry++) {
        table[entry] = total;
        total += atomicLoad(&marks[entry]);
    }
    if lane == SLOTS - 1u && is_running {
        table[entries] = total;
        set_count(total);
    }
    storageBarrier();

    for (var entry: u32 = lane; entry < entries; entry += SLOTS) {
        list_entry(entry);
    }
    for (var child: u32 = 1u + lane; child <= children; child += SLOTS) {
        finer.list[child].parent = tile_at(finer.list[child].key / 2);
    }
    refresh_gates(lane);
}
