// The air in and around the liquid. The host finds its regions, as `liquid/air/` in `flotsam-sim` describes. These kernels
// tell it the cells' kinds, and apply what it decides.
// uses: wetness, particles

// The wet cells, and those whose low faces are open at all and wholly open.
const MASKS: u32 = 7u;
// In a list of separable cells, the bit of those in which the liquid has parted.
const SEPARATED: u32 = 0x80000000u;

// Each mask has two words for each layer of the tile.
struct PackedTile {
    key: vec4i,
    words: array<u32, 112>,
}

@group(0) @binding(0) var<storage, read_write> packed_tiles: array<PackedTile>;
// Cells as the host numbers them, which is without the void.
@group(0) @binding(1) var<storage, read_write> listed: array<u32>;
@group(0) @binding(2) var<uniform> listed_count: u32;
@group(0) @binding(3) var<storage, read> velocities: array<vec4f>;
@group(0) @binding(4) var<storage, read> pressure: array<f32>;
@group(0) @binding(5) var<storage, read_write> dirichlet: array<f32>;
@group(0) @binding(6) var<storage, read_write> rhs: array<f32>;
@group(0) @binding(7) var<storage, read> shortfalls: array<f32>;
@group(0) @binding(8) var<uniform> new_fraction: f32;
// Whether the last solve held the cells that are marked as separated.
@group(0) @binding(9) var<uniform> were_held: u32;
@group(0) @binding(10) var<storage, read_write> changes: array<atomic<u32>>;
var<workgroup> layer_words: array<atomic<u32>, 14>;

@compute @workgroup_size(LANES)
fn pack_cells(at: Invocation) {
    if is_spare(at) {
        return;
    }
    if at.lane < 2u * MASKS {
        atomicStore(&layer_words[at.lane], 0u);
    }
    workgroupBarrier();
    let cell: Cell = this_cell(at);
    let open: vec3f = openings[cell.index].xyz;
    let kinds: u32 = u32(wet(cell.index)) | dot(vec3u(open > vec3f(0.0)), vec3u(2u, 4u, 8u))
        | dot(vec3u(open >= vec3f(1.0)), vec3u(16u, 32u, 64u));
    for (var mask: u32 = 0u; mask < MASKS; mask++) {
        atomicOr(&layer_words[2u * mask + at.lane / 32u], ((kinds >> mask) & 1u) << (at.lane % 32u));
    }
    workgroupBarrier();
    if at.lane < 2u * MASKS {
        packed_tiles[group_index(at)].words[16u * (at.lane / 2u) + 2u * at.group.x + at.lane % 2u] =
            atomicLoad(&layer_words[at.lane]);
    }
    if at.lane == 0u && at.group.x == 0u {
        packed_tiles[group_index(at)].key = vec4i(tiles.list[cell.tile].key, 0);
    }
}

fn listed_cell(at: Invocation) -> u32 {
    return (listed[item_index(at)] & ~SEPARATED) + cells_per_tile();
}

// Replaces each listed cell by the bits of the volume that the liquid leaves free in it.
@compute @workgroup_size(LANES)
fn read_vacancies(at: Invocation) {
    if item_index(at) < listed_count {
        let cell: u32 = listed_cell(at);
        listed[item_index(at)] = bitcast<u32>(openings[cell].w - velocities[cell].w);
    }
}

// Fills voids, or marks pockets.
@compute @workgroup_size(LANES)
fn set_fractions(at: Invocation) {
    if item_index(at) < listed_count {
        volume_fraction[listed_cell(at)] = new_fraction;
    }
}

// A cell of each pocket is listed.
@compute @workgroup_size(LANES)
fn add_shortfalls(at: Invocation) {
    if item_index(at) < listed_count {
        rhs[listed_cell(at)] += this_step.volume_correction * shortfalls[item_index(at)];
    }
}

// The liquid parts from the wall where the last solve left a negative pressure.
@compute @workgroup_size(LANES)
fn find_separated(at: Invocation) {
    if item_index(at) < listed_count {
        let displacement: f32 = pressure[listed_cell(at)] * this_step.dt;
        let borne: f32 =
            SEPARATION_SLACK + SEPARATION_HEAD * length(this_step.gravity) * this_step.dt * this_step.dt;
        let was_held: bool = were_held != 0u && listed[item_index(at)] >= SEPARATED;
        let is_pulling: bool = select(
            (displacement < -borne),
            (SEPARATION_PENALTY * displacement < SEPARATION_SLACK),
            was_held,
        );
        if is_pulling != was_held {
            atomicAdd(&changes[0], 1u);
        }
        listed[item_index(at)] = (listed[item_index(at)] & ~SEPARATED) | select(0u, SEPARATED, is_pulling);
    }
}

@compute @workgroup_size(LANES)
fn hold_separated(at: Invocation) {
    if item_index(at) < listed_count && listed[item_index(at)] >= SEPARATED {
        dirichlet[listed_cell(at)] += SEPARATION_PENALTY;
    }
}
