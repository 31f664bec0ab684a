// Perlin's gradient noise. It is the twin of the noise in flotsam-core's `waves.rs`.
//
//   n(p) = Σ w(p − c) g(c) · (p − c)
//
// The sum is over the four corners c of p's cell. g is a hashed gradient, and w is the product along both
// axes of the quintic fade 6t⁵ − 15t⁴ + 10t³.

// Each octave of the fractal noise is this much finer than the one before, and has this share of its
// amplitude.
const LACUNARITY: f32 = 2.3;
const OCTAVE_GAIN: f32 = 0.72;
const FIRST_AMPLITUDE: f32 = 0.7;
const OCTAVES: i32 = 4;

fn noise_gradient(corner: vec2f) -> vec2f {
    let cell: vec2u = bitcast<vec2u>(vec2i(corner)) & vec2u(255u);
    let mixed: u32 = (cell.x * 0x9e3779b1u) ^ (cell.y * 0x85ebca77u);
    let hash: u32 = (mixed ^ (mixed >> 15u)) * 0x2c1b3c6du;
    return vec2f(vec2u(hash >> 16u, hash >> 24u) & vec2u(255u)) / 127.5 - 1.0;
}

// One corner's value, and then its gradient.
fn noise_corner(low: vec2f, t: vec2f, corner: vec2f) -> vec3f {
    let gradient: vec2f = noise_gradient(low + corner);
    return vec3f(dot(gradient, t - corner), gradient);
}

// The noise's value, and then its gradient.
fn gradient_noise(position: vec2f) -> vec3f {
    let low: vec2f = floor(position);
    let t: vec2f = position - low;
    let fade: vec2f = t * t * t * (t * (6.0 * t - 15.0) + 10.0);
    let fade_slope: vec2f = 30.0 * t * t * (t - 1.0) * (t - 1.0);
    let a: vec3f = noise_corner(low, t, vec2f(0.0, 0.0));
    let b: vec3f = noise_corner(low, t, vec2f(1.0, 0.0));
    let c: vec3f = noise_corner(low, t, vec2f(0.0, 1.0));
    let d: vec3f = noise_corner(low, t, vec2f(1.0, 1.0));
    let near: vec3f = mix(a, b, fade.x);
    let far: vec3f = mix(c, d, fade.x);
    let differences: vec2f = vec2f(mix(b.x - a.x, d.x - c.x, fade.y), far.x - near.x);
    return mix(near, far, fade.y) + vec3f(0.0, fade_slope * differences);
}

// Fractional Brownian motion. `footprint` is a pixel's size in cells, and octaves that are finer fade out.
fn fractal_noise(start: vec2f, footprint: f32) -> f32 {
    var position: vec2f = start;
    var sum: f32 = 0.0;
    var amplitude: f32 = FIRST_AMPLITUDE;
    var cells_per_pixel: f32 = footprint;
    for (var i: i32 = 0; i < OCTAVES && cells_per_pixel < 1.0; i++) {
        sum += amplitude * saturate(2.0 - 2.0 * cells_per_pixel) * gradient_noise(position).x;
        position = LACUNARITY * (GOLDEN_ROTATION * position);
        amplitude *= OCTAVE_GAIN;
        cells_per_pixel *= LACUNARITY;
    }
    return sum;
}
