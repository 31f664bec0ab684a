// The twin of the noise in the solvers' `waves/terms.rs`.

fn noise_gradient(place: vec2f) -> vec2f {
    let cell: vec2u = bitcast<vec2u>(vec2i(place)) & vec2u(255u);
    let mixed: u32 = (cell.x * 0x9e3779b1u) ^ (cell.y * 0x85ebca77u);
    let hash: u32 = (mixed ^ (mixed >> 15u)) * 0x2c1b3c6du;
    return vec2f(vec2u(hash >> 16u, hash >> 24u) & vec2u(255u)) / 127.5 - 1.0;
}

// Its value, and then its gradient.
fn gradient_noise(place: vec2f) -> vec3f {
    let low: vec2f = floor(place);
    let along: vec2f = place - low;
    let fade: vec2f = along * along * along * (along * (6.0 * along - 15.0) + 10.0);
    let rate: vec2f = 30.0 * along * along * (along - 1.0) * (along - 1.0);
    let a: vec3f = noise_corner(low, along, vec2f(0.0, 0.0));
    let b: vec3f = noise_corner(low, along, vec2f(1.0, 0.0));
    let c: vec3f = noise_corner(low, along, vec2f(0.0, 1.0));
    let d: vec3f = noise_corner(low, along, vec2f(1.0, 1.0));
    let near: vec3f = mix(a, b, fade.x);
    let far: vec3f = mix(c, d, fade.x);
    return mix(near, far, fade.y) + vec3f(0.0, rate * vec2f(mix(b.x - a.x, d.x - c.x, fade.y), far.x - near.x));
}

fn noise_corner(low: vec2f, along: vec2f, corner: vec2f) -> vec3f {
    let gradient: vec2f = noise_gradient(low + corner);
    return vec3f(dot(gradient, along - corner), gradient);
}

// Four octaves, less those that are finer than `blur`.
fn fractal(start: vec2f, blur: f32) -> f32 {
    var place: vec2f = start;
    var sum: f32 = 0.0;
    var octave: vec2f = vec2f(0.7, blur);
    for (var i: i32 = 0; i < 4 && octave.y < 1.0; i++) {
        sum += octave.x * saturate(2.0 - 2.0 * octave.y) * gradient_noise(place).x;
        place = 2.3 * (GOLDEN * place);
        octave *= vec2f(0.72, 2.3);
    }
    return sum;
}
