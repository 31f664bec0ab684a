// The scene's forces at a point, in metres.
// uses: solids

const WIND: u32 = 0u;
const VORTEX: u32 = 1u;
const TURBULENCE: u32 = 2u;
const DRAG: u32 = 3u;
const ATTRACTOR: u32 = 4u;
const SKEW: mat3x3f = mat3x3f(0.0, 0.8, 0.6, -0.8, 0.36, -0.48, -0.6, -0.48, 0.64);

struct ForceField {
    centre: vec3f,
    strength: f32,
    vector: vec3f,
    radius: f32,
    effect: u32,
    // Its number among the obstacles, and the share of the force that is gained for each metre into it.
    mask: u32,
    gain: f32,
}

@group(0) @binding(0) var<storage, read> force_fields: array<ForceField>;
@group(0) @binding(1) var<uniform> stir_count: u32;

// The acceleration and the drag; the winds' velocities times their strengths, and those; and likewise the paddles'.
struct Pull {
    plain: vec4f,
    air: vec4f,
    paddles: vec4f,
}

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

fn pull_at(point: vec3f) -> Pull {
    var pull: vec4f = vec4f(0.0);
    var air: vec4f = vec4f(0.0);
    var paddles: vec4f = vec4f(0.0);
    for (var i: u32 = 0u; i < stir_count; i++) {
        let own: ForceField = force_fields[i];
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
            case ATTRACTOR: {
                pull -= vec4f(strength * peaked(offset), 0.0);
            }
            default: {
                let near: f32 = max(1.0 - 0.5 * dot(offset, offset), 0.0);
                paddles += strength * near * near * near * vec4f(own.vector, 1.0);
            }
        }
    }
    return Pull(pull, air, paddles);
}

// A velocity after `seconds`. `windage` is the area that the air acts on, for each kilogram.
fn pulled(pull: Pull, velocity: vec3f, windage: f32, seconds: f32) -> vec3f {
    let wind: vec3f = pull.air.xyz / max(pull.air.w, 1e-9);
    let kicked: vec3f = velocity + seconds * pull.plain.xyz;
    let blown: f32 = seconds * 0.5 * AIR_DENSITY * pull.air.w * windage * distance(wind, kicked);
    return (kicked + blown * wind + seconds * pull.paddles.xyz) / (1.0 + blown + seconds * pull.paddles.w) * exp(-seconds * pull.plain.w);
}
