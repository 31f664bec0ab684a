// Forces on the particles. Each is worked out once for a cell, in metres.
// uses: wetness, particles, solids

const WIND: u32 = 0u;
const VORTEX: u32 = 1u;
const TURBULENCE: u32 = 2u;
const DRAG: u32 = 3u;
const SKEW: mat3x3f = mat3x3f(0.0, 0.8, 0.6, -0.8, 0.36, -0.48, -0.6, -0.48, 0.64);

struct Stir {
    centre: vec3f,
    strength: f32,
    vector: vec3f,
    radius: f32,
    effect: u32,
    // Its number among the obstacles, and the share of the force that is gained for each metre into it.
    mask: u32,
    gain: f32,
}

@group(0) @binding(0) var<storage, read> stirs: array<Stir>;
@group(0) @binding(1) var<uniform> stir_count: u32;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read_write> particles: array<Particle>;

// Three octaves of Arnold-Beltrami-Childress flow.
fn eddies(point: vec3f, phases: vec3f) -> vec3f {
    var sum: vec3f = vec3f(0.0);
    var turn: mat3x3f = SKEW;
    var scale: f32 = 3.14159265;
    for (var octave: u32 = 0u; octave < 3u; octave++) {
        let at: vec3f = turn * point * scale + phases;
        sum += vec3f(0.45, 0.3, 0.2)[octave] * ((sin(at.zxy) + cos(at.yzx)) * turn);
        turn = SKEW * turn;
        scale *= 1.9;
    }
    return sum;
}

fn peaked(way: vec3f) -> vec3f {
    return 2.0 * way / (1.0 + dot(way, way));
}

@compute @workgroup_size(LANES)
fn stir(at: Invocation) {
    let cell: u32 = own_cell(at).index;
    if is_spare(at) || starts[cell] == starts[cell + 1u] {
        return;
    }
    let point: vec3f = to_world(vec3f(coordinates(own_cell(at))) + 0.5);
    // The acceleration and the drag; the winds' velocities times their strengths, and those.
    var pull: vec4f = vec4f(0.0);
    var air: vec4f = vec4f(0.0);
    for (var i: u32 = 0u; i < stir_count; i++) {
        let own: Stir = stirs[i];
        var strength: f32 = own.strength;
        if own.mask != NOBODY {
            strength *= saturate(0.5 - own.gain * solid_distance(own.mask, point));
        }
        let offset: vec3f = (point - own.centre) / max(own.radius, 1e-9);
        switch own.effect {
            case WIND: {
                air += strength * vec4f(own.vector, 1.0);
            }
            case VORTEX: {
                pull += vec4f(strength * peaked(cross(unit_or(own.vector, vec3f(0.0)), offset)), 0.0);
            }
            case TURBULENCE: {
                pull += vec4f(strength * eddies(offset, own.vector), 0.0);
            }
            case DRAG: {
                pull.w += strength;
            }
            default: {
                pull -= vec4f(strength * peaked(offset), 0.0);
            }
        }
    }
    let wind: vec3f = air.xyz / max(air.w, 1e-9);
    let full: f32 = select(1.0, fullness[cell], air.w > 0.0);
    let windage: f32 = (SURFACE_WINDAGE * saturate(8.0 * (0.9 - full)) + SPRAY_WINDAGE * max(1.0 - 3.0 * full, 0.0)) / (this_step.density * domain.cell);
    for (var i: u32 = starts[cell]; i < starts[cell + 1u]; i++) {
        let kicked: vec3f = particles[i].velocity * domain.cell + this_step.span * pull.xyz;
        let blown: f32 = this_step.span * 0.5 * AIR_DENSITY * air.w * windage * distance(wind, kicked);
        let velocity: vec3f = (kicked + blown * wind) / (1.0 + blown) * exp(-this_step.span * pull.w);
        particles[i].velocity = vec3f(1.0, 1.0, f32(!is_flat())) * velocity / domain.cell;
    }
}
