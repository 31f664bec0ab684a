// A cascade's tile, by the equations in sim/src/waves/fourier.rs. A grid's value is two complex numbers, each of which
// holds two real fields.
// uses: invocation

struct ModePair {
    indices: vec2u,
    phases: vec2u,
    amplitudes: vec2f,
    displacement: vec2f,
    compression: f32,
    rate: u32,
}

@group(0) @binding(0) var<uniform> side: u32;
@group(0) @binding(1) var<uniform> count: u32;
@group(0) @binding(2) var<uniform> ticks: u32;
@group(0) @binding(3) var<uniform> lag: u32;
@group(0) @binding(4) var<uniform> axis: u32;
@group(0) @binding(5) var<uniform> span: u32;
@group(0) @binding(6) var<storage, read> pairs: array<ModePair>;
@group(0) @binding(7) var<storage, read> source: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> result: array<vec4f>;

const HALF_TURN: f32 = 3.14159265;

fn times(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn times_i(a: vec2f) -> vec2f {
    return vec2f(-a.y, a.x);
}

fn conjugate(a: vec2f) -> vec2f {
    return vec2f(a.x, -a.y);
}

fn height(pair: ModePair, time: u32) -> vec2f {
    let angles: vec2f = vec2f(bitcast<vec2i>(pair.phases - pair.rate * time)) * (HALF_TURN / 2147483648.0);
    return 0.5 * vec2f(dot(pair.amplitudes, cos(angles)), dot(conjugate(pair.amplitudes), sin(angles)));
}

@compute @workgroup_size(LANES)
fn clear(at: Invocation) {
    if item_index(at) < side * side {
        result[item_index(at)] = vec4f(0.0);
    }
}

@compute @workgroup_size(LANES)
fn evolve(at: Invocation) {
    if item_index(at) >= count {
        return;
    }
    let pair: ModePair = pairs[item_index(at)];
    let now: vec2f = height(pair, ticks);
    let compression: vec2f = pair.compression * height(pair, ticks - lag);
    let x: vec2f = pair.displacement.x * times_i(now);
    let z: vec2f = pair.displacement.y * times_i(now);
    result[pair.indices.x] = vec4f(x + times_i(now), z + times_i(compression));
    result[pair.indices.y] = vec4f(
        conjugate(x) + times_i(conjugate(now)),
        conjugate(z) + times_i(conjugate(compression)),
    );
}

// One pass of Stockham's inverse transform along an axis, which joins transforms of `span` samples in twos.
@compute @workgroup_size(LANES)
fn butterfly(at: Invocation) {
    let middle: u32 = side / 2u;
    let line: u32 = item_index(at) / middle;
    let place: u32 = item_index(at) % middle;
    if line >= side {
        return;
    }
    let stride: u32 = select(1u, side, axis == 1u);
    let first: u32 = line * (side / stride);
    let angle: f32 = HALF_TURN * f32(place % span) / f32(span);
    let twiddle: vec2f = vec2f(cos(angle), sin(angle));
    let even: vec4f = source[first + stride * place];
    let odd: vec4f = source[first + stride * (place + middle)];
    let turned: vec4f = vec4f(times(twiddle, odd.xy), times(twiddle, odd.zw));
    let goal: u32 = 2u * place - place % span;
    result[first + stride * goal] = even + turned;
    result[first + stride * (goal + span)] = even - turned;
}
