// The scene's force fields at a point, in metres. It is the twin of `forces.rs` in `flotsam-sim`.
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
@group(0) @binding(1) var<uniform> force_field_count: u32;

// The sum of all the force fields at one point.
struct ForceSample {
    // The acceleration, and the rate of drag.
    plain: vec4f,
    // The winds' velocities times their strengths, and the sum of those strengths.
    air: vec4f,
    // The paddles' velocities times their strengths, and the sum of those strengths.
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

fn sample_forces(point: vec3f) -> ForceSample {
    var plain: vec4f = vec4f(0.0);
    var air: vec4f = vec4f(0.0);
    var paddles: vec4f = vec4f(0.0);
    for (var i: u32 = 0u; i < force_field_count; i++) {
        let field: ForceField = force_fields[i];
        var strength: f32 = field.strength;
        if field.mask != NOBODY {
            strength *= saturate(0.5 - field.gain * solid_distance(field.mask, point));
        }
        let offset: vec3f = (point - field.centre) / max(field.radius, 1e-9);
        switch field.effect {
            case WIND: {
                air += strength * vec4f(field.vector, 1.0);
            }
            case VORTEX: {
                plain += vec4f(strength * peaked(cross(unit_or(field.vector, vec3f(0.0)), offset)), 0.0);
            }
            case TURBULENCE: {
                plain += vec4f(strength * eddies(offset, field.vector), 0.0);
            }
            case DRAG: {
                plain.w += strength;
            }
            case ATTRACTOR: {
                plain -= vec4f(strength * peaked(offset), 0.0);
            }
            default: {
                let near: f32 = max(1.0 - 0.5 * dot(offset, offset), 0.0);
                paddles += strength * near * near * near * vec4f(field.vector, 1.0);
            }
        }
    }
    return ForceSample(plain, air, paddles);
}

// The velocity `v` after a time `t`, with the wind `w` and the paddles' velocity `q` taken implicitly:
//
//     (v* + b w + t k q) / (1 + b + t k) × exp(−t d),   v* = v + t a,   b = ½ ρ_air t s windage |w − v*|.
//
// Here `a` is the acceleration, `d` the rate of drag, and `s` and `k` the strengths of the winds and the
// paddles. `windage` is the area that the air acts on, for each kilogram.
fn velocity_after(forces: ForceSample, velocity: vec3f, windage: f32, seconds: f32) -> vec3f {
    let wind: vec3f = forces.air.xyz / max(forces.air.w, 1e-9);
    let kicked: vec3f = velocity + seconds * forces.plain.xyz;
    let blown: f32 = seconds * 0.5 * AIR_DENSITY * forces.air.w * windage * distance(wind, kicked);
    return (kicked + blown * wind + seconds * forces.paddles.xyz) / (1.0 + blown + seconds * forces.paddles.w)
        * exp(-seconds * forces.plain.w);
}
