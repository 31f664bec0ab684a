// What the bodies' rows of `J` need, whether they are of cut cells or of thin walls.
// uses: bodies, regions

// Project a wrench's force and torque onto two skew directions in all six dimensions, so that a region's net
// wrench needs two atomic sums and not six. No column lies along an axis, so a push along one always shows.
const FORCE_PROJECTION: mat2x3f = mat2x3f(0.83, 0.47, -0.31, -0.29, 0.71, 0.64);
const TORQUE_PROJECTION: mat2x3f = mat2x3f(0.53, -0.77, 0.37, 0.67, 0.23, -0.73);
// The fractions of its multiples give each body another weight, so that opposite pistons do not cancel.
const GOLDEN_FRACTION: f32 = 0.618034;

@group(0) @binding(1) var<storage, read> mobilities: array<f32>;
@group(0) @binding(2) var<storage, read> operand: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
// The diagonal of `J M⁻¹ Jᵀ`; −1 where that is zero, though the cell has a row of `J`.
@group(0) @binding(4) var<storage, read_write> term_diagonal: array<f32>;
// Whether the bodies that cannot move are summed too.
@group(0) @binding(5) var<uniform> includes_static: u32;

// One face's part in a cell's row of `J`.
struct FacePart {
    owner: u32,
    row: Wrench,
}

fn three_from(at: u32) -> vec3f {
    return vec3f(mobilities[at], mobilities[at + 1u], mobilities[at + 2u]);
}

// The change in a body's velocity and spin that an impulse on the member at `place` of its block makes.
fn response_to(body: u32, place: u32, impulse: Wrench) -> Twist {
    let width: u32 = 6u * responses[body].members;
    let first: u32 =
        responses[body].start + responses[body].members + 6u * (responses[body].place * width + place);
    var parts: array<f32, 6>;
    for (var row: u32 = 0u; row < 6u && width > 0u; row++) {
        parts[row] = dot(three_from(first + row * width), impulse[0].xyz)
            + dot(three_from(first + row * width + 3u), impulse[1].xyz);
    }
    return Twist(vec4f(parts[0], parts[1], parts[2], 0.0), vec4f(parts[3], parts[4], parts[5], 0.0));
}

// What a part adds to a sealed region's push, and to the scale of that.
fn push_of(part: FacePart) -> vec3f {
    if part.owner == NOBODY || responses[part.owner].members == 0u {
        return vec3f(0.0);
    }
    let linear: vec3f = part.row[0].xyz;
    let size: f32 = distance(obstacles.list[part.owner].low, obstacles.list[part.owner].high);
    let projected: vec2f = linear * FORCE_PROJECTION + part.row[1].xyz * domain.cell / size * TORQUE_PROJECTION;
    return vec3f(projected * (1.0 + fract(GOLDEN_FRACTION * f32(part.owner))), length(linear));
}

// The layers of the tiles in `reached`, or none if the body's impulse is not asked for.
fn layers_to_gather(body: u32, reached: Window) -> u32 {
    return entry_count(reached) * tiles.window.depth * u32(includes_static != 0u || obstacles.list[body].motion == DYNAMIC);
}
