// The water from above, and the sun's light after it has passed through that.

@fragment
fn cover_liquid(surface: Surface) -> @location(0) vec4f {
    let normal: vec3f = normalize(surface.normal);
    return vec4f(-normal.xz / max(normal.y, 0.5), surface.position.y - globals.cover.y, 1.0);
}

// A hull is dry down to its own bottom.
@fragment
fn cover_hull(surface: Surface) -> @location(0) vec4f {
    return vec4f(0.0, 0.0, min(surface.position.y, globals.sea.x) - globals.cover.y - 0.004 * globals.cover.w, 1.0);
}

@fragment
fn cover_sea(screen: Screen) -> @location(0) vec4f {
    let place: vec2f = globals.cover.xz + globals.cover.w * screen.uv;
    let blur: f32 = globals.cover.w / globals.caustics.w;
    let own: Swell = swell(place - swell(place, 4.0 * blur).motion.xz, blur);
    return vec4f(own.slope, globals.sea.x + own.motion.y - globals.cover.y, 1.0);
}

struct Photon {
    @builtin(position) clip: vec4f,
    @location(0) entry: vec2f,
    @location(1) @interpolate(flat) slice: u32,
}

// A grid of rays. Where its triangles shrink, the light is brighter by as much (Wallace 2011).
@vertex
fn photon(@builtin(vertex_index) index: u32, @builtin(instance_index) slice: u32) -> Photon {
    let columns: u32 = u32(globals.caustics.w) + 1u;
    let entry: vec2f = vec2f(f32(index % columns), f32(index / columns)) / globals.caustics.w;
    let slope: vec2f = textureSampleLevel(cover, smooth_sampler, entry, 0.0).xy;
    let depth: f32 = globals.caustics.y * dot(SLICES, vec4f(vec4u(slice) == vec4u(0u, 1u, 2u, 3u)));
    let uv: vec2f = entry + depth * (slant(normalize(vec3f(-slope.x, 1.0, -slope.y))) - slant(UP)) / globals.cover.w;
    return Photon(vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0), entry * f32(textureDimensions(cover).x), slice);
}

@fragment
fn gather(ray: Photon) -> @location(0) vec4f {
    let brightness: f32 = min(abs(determinant(mat2x2f(dpdx(ray.entry), dpdy(ray.entry)))), 6.0);
    return brightness * vec4f(vec4u(ray.slice) == vec4u(0u, 1u, 2u, 3u));
}
