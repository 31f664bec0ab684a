// The water map, which is the water as seen from above, and the sun's light after it has passed through that.

// The least upward part of a liquid's normal, which bounds its slopes.
const MIN_NORMAL_Y: f32 = 0.5;
// How far under a hull's bottom the water starts, as a share of the map's side.
const HULL_BIAS: f32 = 0.004;
// The most that focusing multiplies the light by.
const MAX_FOCUS: f32 = 6.0;

@fragment
fn water_map_liquid(vertex: MeshVertex) -> @location(0) vec4f {
    let normal: vec3f = normalize(vertex.normal);
    let height: f32 = vertex.position.y - globals.water_map_origin.y;
    return vec4f(-normal.xz / max(normal.y, MIN_NORMAL_Y), height, 1.0);
}

// A hull is dry down to its own bottom.
@fragment
fn water_map_hull(vertex: MeshVertex) -> @location(0) vec4f {
    let bottom: f32 = min(vertex.position.y, globals.sea_level) - globals.water_map_origin.y;
    return vec4f(0.0, 0.0, bottom - HULL_BIAS * globals.water_map_size, 1.0);
}

@fragment
fn water_map_sea(screen: ScreenVertex) -> @location(0) vec4f {
    let position: vec2f = globals.water_map_origin.xz + globals.water_map_size * screen.uv;
    let footprint: f32 = globals.water_map_size / globals.caustic_rays;
    // One fixed-point step finds the rest position of the water that is here now.
    let rest: vec2f = position - sample_sea(position, 4.0 * footprint).displacement.xz;
    let sea: SeaSample = sample_sea(rest, footprint);
    return vec4f(sea.slope, globals.sea_level + sea.displacement.y - globals.water_map_origin.y, 1.0);
}

struct CausticVertex {
    @builtin(position) clip: vec4f,
    // Where the ray enters the water, in texels.
    @location(0) entry: vec2f,
    @location(1) @interpolate(flat) slice: u32,
}

// It is 1 in the channel that holds a slice, and 0 in the others.
fn slice_mask(slice: u32) -> vec4f {
    return vec4f(vec4u(slice) == vec4u(0u, 1u, 2u, 3u));
}

// A grid of the sun's rays is refracted down to each slice's depth (Wallace 2011). The light is as much
// brighter as the grid's triangles have shrunk: gain = |det(∂ entry / ∂ exit)|.
@vertex
fn caustic_vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) slice: u32) -> CausticVertex {
    let columns: u32 = u32(globals.caustic_rays) + 1u;
    let entry: vec2f = vec2f(f32(index % columns), f32(index / columns)) / globals.caustic_rays;
    let slope: vec2f = textureSampleLevel(water_map, clamp_sampler, entry, 0.0).xy;
    let normal: vec3f = normalize(vec3f(-slope.x, 1.0, -slope.y));
    let depth: f32 = globals.caustic_depth * dot(SLICE_DEPTHS, slice_mask(slice));
    let uv: vec2f = entry + depth * (refracted_slope(normal) - refracted_slope(UP)) / globals.water_map_size;
    let clip: vec4f = vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0);
    return CausticVertex(clip, entry * f32(textureDimensions(water_map).x), slice);
}

@fragment
fn caustic_focus(ray: CausticVertex) -> @location(0) vec4f {
    let gain: f32 = min(abs(determinant(mat2x2f(dpdx(ray.entry), dpdy(ray.entry)))), MAX_FOCUS);
    return gain * slice_mask(ray.slice);
}
