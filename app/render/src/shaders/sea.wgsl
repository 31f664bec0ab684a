// Open water. A rest position is where the water would be along X and Z if there were no waves.

struct WaveTerm {
    wave_vector: vec2f,
    offset: vec2f,
    amplitude: f32,
    horizontal_amplitude: f32,
    is_noise: u32,
    padding: u32,
}

struct Waves {
    spokes: f32,
    rings: f32,
    ring_scale: f32,
    spoke_evenness: f32,
    patch_corner: vec2f,
    patch_size: vec2f,
    tile_count: i32,
    term_count: i32,
    significant_height: f32,
    padding: u32,
    tile_sizes: array<vec4f, MAX_TILES>,
    terms: array<WaveTerm, MAX_TERMS>,
}

// For each FFT tile: the displacement, and the surface's compression a moment ago.
@group(3) @binding(0) var tile_displacements: texture_2d_array<f32>;
// For each FFT tile: the two slopes, the sum of their squares, and the compression.
@group(3) @binding(1) var tile_slopes: texture_2d_array<f32>;
// The ripples' two slopes, the sum of their squares, and their height.
@group(3) @binding(2) var ripples: texture_2d<f32>;
@group(3) @binding(3) var<uniform> waves: Waves;

// Noise has detail up to this many times its cells' wavenumber, and so fades out that much sooner.
const NOISE_BANDWIDTH: f32 = 3.0;
// The slope variance of a wave that is too fine to draw, as a share of (a k)².
const UNRESOLVED_VARIANCE: f32 = 0.4;
// The cosine and the sine of the phase that a Gerstner wave has passed through since "a moment ago".
const LAG_COSINE: f32 = 0.85;
const LAG_SINE: f32 = 0.53;
// Compression steepens the slopes by 1 / (1 − STEEPENING compression), with at least MIN_STRETCH below the
// line.
const STEEPENING: f32 = 0.7;
const MIN_STRETCH: f32 = 0.3;

// The grid's last ring but one lies at exp(RING_GROWTH) ring scales, and its last at HORIZON ring scales.
const RING_GROWTH: f32 = 6.5;
const HORIZON: f32 = 1e5;
// In metres: the longest path along a ray that is used, since the sky is infinitely far.
const MAX_PATH: f32 = 1e6;
// The first guess at how far a reflected ray goes, as a share of the distance from the eye.
const REFLECTION_GUESS: f32 = 0.2;
// The sky's reflection is blurred as if α² were this share of the slope variance.
const REFLECTION_VARIANCE: f32 = 0.3;

// Foam starts at this compression, and grows by FOAM_GAIN for each unit beyond.
const FOAM_THRESHOLD: f32 = 0.42;
const FOAM_GAIN: f32 = 3.0;
// The root of the slope variance counts as compression by this share.
const FOAM_FROM_SLOPES: f32 = 0.4;
// The foam where waves meet a solid. It falls by 1 in CONTACT_DEPTH significant heights of depth.
const CONTACT_FOAM: f32 = 0.6;
const CONTACT_DEPTH: f32 = 0.2;
// The size of the foam's coarse pattern in significant heights, and how much finer the fine one is.
const FOAM_GRAIN: f32 = 0.25;
const FOAM_FINE_RATIO: f32 = 4.3;
const FOAM_ALBEDO: f32 = 0.9;

// The least sine of a view ray's angle to the sea: for a pixel's footprint, and for the path to the bed.
const MIN_FOOTPRINT_SINE: f32 = 0.004;
const MIN_PATH_SINE: f32 = 0.15;
// At a grazing angle, the normal leans towards the eye by this many standard deviations of the unresolved
// slopes.
const GRAZING_LEAN: f32 = 0.8;
// Refraction follows a ray for at most this many of the tint's depths, and shows this share of its bend.
const MAX_REFRACTED_PATH: f32 = 3.0;
const SEA_BEND: f32 = 0.6;
// Under water, the murk is brighter by this share where the eye looks straight up.
const UPWARD_GLOW: f32 = 0.7;
// How much brighter the murk is in a crest, which is thin enough for light to cross.
const CREST_GLOW: f32 = 2.0;

struct SeaSample {
    displacement: vec3f,
    slope: vec2f,
    // The variance of the slopes that are too fine to be drawn.
    slope_variance: f32,
    // Minus the divergence of the horizontal displacement: now, and a moment ago.
    compression: vec2f,
}

// The sum of the FFT tiles, the analytic terms and the ripples. It is the twin of `Swell::displacement`. A
// Gerstner wave with the wave vector k, the amplitude a, the horizontal amplitude b and the phase φ adds
//
//   a cos θ   upward, and   −b sin θ k / |k|   sideways, where θ = k · rest + φ.
//
// Waves that are shorter than `footprint` metres go into the slope variance instead.
fn sample_sea(rest: vec2f, footprint: f32) -> SeaSample {
    var sum: SeaSample;
    for (var i: i32 = 0; i < waves.tile_count; i++) {
        let side: f32 = f32(textureDimensions(tile_displacements).x);
        let uv: vec2f = rest / waves.tile_sizes[i].x + 0.5 / side;
        let level: f32 = log2(max(footprint * side / waves.tile_sizes[i].x, 1.0));
        let displacement: vec4f = textureSampleLevel(tile_displacements, repeat_sampler, uv, i, level);
        let slopes: vec4f = textureSampleLevel(tile_slopes, repeat_sampler, uv, i, level);
        sum.displacement += displacement.xyz;
        sum.slope += slopes.xy;
        sum.slope_variance += max(slopes.z - dot(slopes.xy, slopes.xy), 0.0);
        sum.compression += vec2f(slopes.w, displacement.w);
    }
    for (var i: i32 = 0; i < waves.term_count; i++) {
        let term: WaveTerm = waves.terms[i];
        let k: vec2f = term.wave_vector;
        let wavenumber: f32 = length(k);
        let is_noise: bool = term.is_noise != 0u;
        let resolved: f32 = saturate(2.0 - footprint * wavenumber * select(1.0, NOISE_BANDWIDTH, is_noise));
        let unresolved: f32 = UNRESOLVED_VARIANCE * (1.0 - resolved * resolved);
        sum.slope_variance += unresolved * term.amplitude * term.amplitude * wavenumber * wavenumber;
        if resolved > 0.0 && is_noise {
            let to_cells: mat2x2f = mat2x2f(k.x, k.y, -k.y, k.x);
            let noise: vec3f = resolved * term.amplitude * gradient_noise(to_cells * rest + term.offset);
            sum.displacement.y += noise.x;
            sum.slope += noise.yz * to_cells;
        } else if resolved > 0.0 {
            let phasor: vec2f = resolved * unit_circle((dot(k, rest) + term.offset.x) / TAU);
            let sideways: vec2f = -term.horizontal_amplitude * phasor.y * k / wavenumber;
            sum.displacement += vec3f(sideways.x, term.amplitude * phasor.x, sideways.y);
            sum.slope -= term.amplitude * phasor.y * k;
            let earlier: f32 = LAG_COSINE * phasor.x + LAG_SINE * phasor.y;
            sum.compression += term.horizontal_amplitude * wavenumber * vec2f(phasor.x, earlier);
        }
    }
    sum.slope /= max(1.0 - STEEPENING * sum.compression.x, MIN_STRETCH);
    let uv: vec2f = (rest + sum.displacement.xz - waves.patch_corner) / waves.patch_size;
    if all(uv > vec2f(0.0)) && all(uv < vec2f(1.0)) {
        let level: f32 = log2(max(footprint * f32(textureDimensions(ripples).x) / waves.patch_size.x, 1.0));
        let ripple: vec4f = textureSampleLevel(ripples, clamp_sampler, uv, level);
        sum.displacement.y += ripple.w;
        sum.slope += ripple.xy;
        sum.slope_variance += max(ripple.z - dot(ripple.xy, ripple.xy), 0.0);
    }
    return sum;
}

struct SeaVertex {
    @builtin(position) clip: vec4f,
    @location(0) horizontal_displacement: vec2f,
}

// A polar grid round the eye. Its rings widen with distance, and its spokes crowd where the eye looks.
@vertex
fn sea_vertex(@builtin(vertex_index) index: u32) -> SeaVertex {
    let columns: u32 = u32(waves.spokes) + 1u;
    // From -1 behind the eye, through 0 ahead of it, to 1 behind it again.
    let spoke: f32 = 2.0 * f32(index % columns) / waves.spokes - 1.0;
    let ring: f32 = f32(index / columns);
    let turns: f32 = 0.5 * mix(spoke * spoke * spoke * spoke * spoke, spoke, waves.spoke_evenness);
    let growth: f32 = RING_GROWTH / waves.rings;
    let radius: f32 = waves.ring_scale * select(exp(growth * ring) - 1.0, HORIZON, ring == waves.rings);
    let facing: vec2f = normalize(view.forward.xz + vec2f(1e-6, 0.0));
    // The first and the last spoke are made exactly the same, so that the grid closes.
    let turn: vec2f = unit_circle(select(turns, 0.5, abs(spoke) == 1.0));
    let rest: vec2f = view.eye.xz + radius * (turn.x * facing + turn.y * vec2f(-facing.y, facing.x));
    let displacement: vec3f = sample_sea(rest, growth * (radius + waves.ring_scale)).displacement;
    let position: vec3f = vec3f(rest.x, globals.sea_level, rest.y) + displacement;
    return SeaVertex(view.to_clip * vec4f(position, 1.0), displacement.xz);
}

@fragment
fn sea_gbuffer(vertex: SeaVertex) -> GBuffer {
    return GBuffer(vec4f(vertex.horizontal_displacement, 0.0, 1.0), vec4f(0.0));
}

// No water is drawn behind the lid of a hull.
@fragment
fn lid_gbuffer() -> GBuffer {
    return GBuffer(vec4f(0.0), vec4f(0.0));
}

// What the planar reflection shows of a point. The alpha is its distance in scene sizes, or 0 for the sky.
fn planar_reflection(point: vec3f) -> vec4f {
    return texel(layer_extra, world_to_uv(vec3f(point.x, 2.0 * globals.sea_level - point.y, point.z)));
}

fn sea_reflection(position: vec3f, ray: vec3f, roughness: f32) -> vec3f {
    let far: vec3f = sky(ray, roughness);
    if globals.reflection_strength == 0.0 {
        return far;
    }
    // What a flat sea would reflect here says how far the real ray has to go.
    let start: vec3f = vec3f(position.x, globals.sea_level, position.z);
    let from_eye: f32 = distance(start, view.eye);
    let first_guess: f32 = REFLECTION_GUESS * from_eye;
    let flat_hit: f32 = planar_reflection(start).a;
    let hit: f32 = select(planar_reflection(start + first_guess * ray).a, flat_hit, flat_hit > 0.0);
    let t: f32 = select(first_guess, max(hit * globals.scene_size - from_eye, 0.0), hit > 0.0);
    let seen: vec4f = planar_reflection(start + t * ray);
    return mix(far, seen.rgb, globals.reflection_strength * f32(seen.a > 0.0));
}

// The share of a pixel that is foam: on crests that fold or have just folded, and where waves meet solids.
// `depth` is that of the solid behind the pixel.
fn foam_coverage(sea: SeaSample, rest: vec2f, depth: f32, footprint: f32) -> f32 {
    let height: f32 = waves.significant_height;
    let folding: f32 =
        max(sea.compression.x, sea.compression.y) + FOAM_FROM_SLOPES * sqrt(sea.slope_variance);
    let on_crest: f32 = FOAM_GAIN * (globals.sea_foam * folding - FOAM_THRESHOLD);
    let at_solid: f32 = min(globals.sea_foam, 1.0) * (CONTACT_FOAM - depth / (CONTACT_DEPTH * height + 1e-9));
    let amount: f32 = saturate(max(on_crest, at_solid));
    if amount == 0.0 {
        return 0.0;
    }
    // Thin foam lies along the zeros of two noises. From afar, only its mean coverage is left.
    let grain: f32 = FOAM_GRAIN * height + 1e-3;
    let coarse: f32 = fractal_noise(rest / grain, footprint / grain);
    let fine: f32 = fractal_noise(rest * FOAM_FINE_RATIO / grain, footprint * FOAM_FINE_RATIO / grain);
    let holes: f32 = 1.6 * abs(coarse) + 2.0 * abs(fine);
    let mean: f32 = amount * amount;
    let pattern: f32 = mix(smoothstep(0.0, 0.7, amount - holes) * (0.3 + 0.7 * amount), mean, 0.25);
    return mix(pattern, mean, saturate(4.0 * footprint / (height + 1e-3)));
}

// As `composite_liquid`, with a normal from the waves, a planar reflection and foam.
@fragment
fn composite_sea(screen: ScreenVertex) -> Composited {
    let uv: vec2f = screen.uv;
    let straight: vec4f = texel(scene_colour, uv);
    let nearest: f32 = texel(nearest_depth, uv).r;
    let depth: f32 = texel(layer_depth, uv).r;
    let gbuffer: vec4f = texel(layer_normal, uv);
    let is_seen: bool = gbuffer.w > 0.0 && depth > nearest;
    let is_under: bool = globals.eye_is_under_sea != 0u;
    if !is_seen && !is_under {
        return Composited(straight, nearest);
    }
    let noise: f32 = dither(screen.clip.xy);
    var water: Medium = medium(object.colour);
    let front: f32 = select(nearest, depth, is_seen);
    let position: vec3f = unproject(uv, front);
    let rest: vec2f = position.xz - gbuffer.xy;
    let ray: vec3f = normalize(view_ray(uv));
    let from_eye: f32 = min(distance(position, view.eye), MAX_PATH);
    let footprint: f32 = view.pixel_angle * from_eye / sqrt(max(abs(ray.y), MIN_FOOTPRINT_SINE));
    let sea: SeaSample = sample_sea(rest, footprint);
    // Of the slopes that are too fine to draw, those that face the eye are the ones seen.
    let lean: vec2f = ray.xz * sqrt(sea.slope_variance) * GRAZING_LEAN * saturate(1.0 - 3.0 * abs(ray.y));
    var normal: vec3f = normalize(vec3f(-sea.slope.x - lean.x, 1.0, -sea.slope.y - lean.y));

    var behind: vec3f = straight.rgb;
    var start: vec3f = view.eye;
    var ray_in_water: vec3f = ray;
    var thickness: f32 = from_eye;
    var solid_submersion: f32 = 0.0;
    if !is_under {
        // A facet that faces away from the eye is tilted until it just faces it.
        normal = normalize(normal + ray * min(-dot(normal, ray) - 0.01, 0.0));
        // The bed is shown where the straight ray meets it. The path there is as long as the refracted ray's.
        let eta: f32 = 1.0 / object.refractive_index;
        start = position;
        ray_in_water = refract(ray, normal, eta);
        let to_solid: f32 = distance(unproject(uv, nearest), position);
        let bend: vec3f = SEA_BEND * globals.refraction_strength * (ray_in_water - refract(ray, UP, eta));
        let end: vec3f = position + min(to_solid, MAX_REFRACTED_PATH * object.tint_depth) * (ray + bend);
        let end_uv: vec2f = refracted_uv(uv, end, depth);
        behind = textureSampleLevel(scene_colour, clamp_sampler, end_uv, 0.0).rgb;
        let gap: f32 = linear_depth(texel(nearest_depth, end_uv).r) - linear_depth(depth);
        let straight_path: f32 = min(length(view_ray(uv)) * gap, MAX_PATH);
        let descent: f32 = max(-ray.y, MIN_PATH_SINE);
        solid_submersion = min(to_solid, MAX_PATH) * descent;
        thickness = straight_path * min(descent / max(-ray_in_water.y, MIN_PATH_SINE), 1.0);
    } else if is_seen {
        behind = surface_from_below(water, uv, ray, -normal);
    }
    // Less light gets down to an eye that is deep.
    let dimming: vec3f = exp(-water.extinction * f32(is_under) * max(globals.sea_level - start.y, 0.0) * 0.5);
    water.deep_colour *= dimming * select(1.0, 1.0 + UPWARD_GLOW * ray.y, is_under);
    let crest: f32 = saturate(sea.displacement.y / (waves.significant_height + 1e-6) + 0.1);
    let crest_thickness: f32 = saturate(4.0 * waves.significant_height / object.tint_depth);
    water.deep_colour *= 1.0 + f32(!is_under) * CREST_GLOW * crest * object.colour * crest_thickness;
    var radiance: vec3f = transmit(water, behind, start, ray_in_water, thickness, noise);
    if !is_under {
        let bounced: vec3f = reflect(ray, normal);
        let roughness: f32 = pow(REFLECTION_VARIANCE * sea.slope_variance + 1e-12, 0.25);
        let reflected: vec3f =
            sea_reflection(position, vec3f(bounced.x, abs(bounced.y), bounced.z), roughness);
        radiance = mix(radiance, reflected, reflectance(-dot(normal, ray)));
        radiance += glints(position, normal, ray, sea.slope_variance);
        let foam: f32 = foam_coverage(sea, rest, solid_submersion, footprint);
        if foam > 0.0 {
            let sun: LightSample = sample_light(0, position);
            let cosine: f32 = wrapped_cosine(dot(normal, sun.direction));
            let irradiance: vec3f = ambient(UP) + sun.irradiance * point_visibility(0, position) * cosine;
            radiance = mix(radiance, FOAM_ALBEDO * irradiance, foam);
        }
    }
    return Composited(vec4f(radiance, 1.0), front);
}
