// The sky, the lights, and what surfaces do with them.

fn sky(direction: vec3f, roughness: f32) -> vec3f {
    let uv: vec2f = vec2f(atan2(direction.x, 1e-9 - direction.z) / TAU + 0.5 + globals.sky.y, acos(clamp(direction.y, -1.0, 1.0)) * 2.0 / TAU);
    let size: vec2f = vec2f(textureDimensions(panorama));
    let level: f32 = log2(max(0.5 * roughness * roughness * size.y, 1.0));
    let margin: f32 = min(0.5 * exp2(ceil(level)) / size.y, 0.5);
    return globals.sky.z * textureSampleLevel(panorama, tiling_sampler, vec2f(uv.x, clamp(uv.y, margin, 1.0 - margin)), level).rgb;
}

// What white looks like in the sky's light.
fn ambient(normal: vec3f) -> vec3f {
    let turn: vec2f = heading(globals.sky.y);
    let own: vec3f = vec3f(turn.x * normal.x - turn.y * normal.z, normal.y, turn.y * normal.x + turn.x * normal.z);
    let sides: mat3x3f = mat3x3f(
        select(globals.ambient[0], globals.ambient[1], own.x < 0.0).rgb,
        select(globals.ambient[2], globals.ambient[3], own.y < 0.0).rgb,
        select(globals.ambient[4], globals.ambient[5], own.z < 0.0).rgb,
    );
    return sides * (own * own);
}

fn shines(light: i32) -> bool {
    return light < 8 && globals.lights[min(light, 7)].place.w > 0.0;
}

struct Beam {
    way: vec3f,
    // What white that faces it looks like.
    light: vec3f,
    // The tangent of half the angle that its source is across.
    width: f32,
}

fn beam(light: i32, position: vec3f) -> Beam {
    let place: vec3f = globals.lights[light].place.xyz;
    let facing: vec4f = globals.lights[light].facing;
    if !is_lamp(light) {
        return Beam(place, globals.lights[light].colour.rgb, facing.w);
    }
    let reach: f32 = max(distance(place, position), 1e-6);
    let way: vec3f = (place - position) / reach;
    let shown: f32 = select(1.0, max(-dot(way, facing.xyz), 0.0), any(facing.xyz != vec3f(0.0)));
    return Beam(way, globals.lights[light].colour.rgb * shown / (reach * reach + facing.w * facing.w), facing.w / reach);
}

// Schlick's approximation.
fn fresnel(head_on: vec3f, cosine: f32) -> vec3f {
    let rest: f32 = saturate(1.0 - cosine);
    return head_on + (1.0 - head_on) * (rest * rest * rest * rest * rest);
}

// A GGX highlight with Kelemen's visibility term. `spread` is the mean square of the slopes, and a wide source adds to it.
fn highlight(normal: vec3f, to_eye: vec3f, source: Beam, spread: f32, head_on: vec3f) -> vec3f {
    let between: vec3f = normalize(to_eye + source.way + 1e-6);
    let width: f32 = clamp(spread + 0.1 * source.width * source.width, 1e-4, 1.0);
    let along: f32 = saturate(dot(normal, between));
    let facing: f32 = max(dot(source.way, between), 0.1);
    let peak: f32 = along * along * (width - 1.0) + 1.0;
    return fresnel(head_on, facing) * min(width / (4.0 * peak * peak * facing * facing), 600.0);
}

// `finish` is the roughness and how metallic it is.
fn shaded(position: vec3f, normal: vec3f, paint: vec3f, finish: vec2f, noise: f32) -> vec3f {
    let to_eye: vec3f = normalize(view.eye.xyz - position);
    let depth: f32 = max(depth_in_water(position), 0.0);
    // Under water there is little difference of index to reflect at.
    let dry: f32 = 1.0 - (1.0 - finish.y) * saturate(200.0 * depth / globals.screen.w);
    let head_on: vec3f = mix(vec3f(0.04), paint, finish.y);
    let matt: vec3f = paint * (1.0 - finish.y);
    let mirror: vec3f = dry * mix(fresnel(head_on, dot(normal, to_eye)), head_on, sqrt(finish.x));
    var light: vec3f = (matt * ambient(normal) + mirror * sky(reflect(-to_eye, normal), finish.x)) * unoccluded(position, normal, noise);
    for (var i: i32 = 0; shines(i); i++) {
        let source: Beam = beam(i, position);
        var arriving: f32 = dot(normal, source.way);
        if arriving > 0.0 {
            arriving *= past_solids(i, position, normal, source.way, noise);
            if i == 0 {
                arriving *= past_smoke(position, source.way) * gathered(position, depth, noise);
            }
            light += source.light * arriving * (matt + dry * highlight(normal, to_eye, source, pow(finish.x + 1e-4, 4.0), head_on));
        }
    }
    return light * exp(-globals.sea_extinction.rgb * depth);
}

// What white looks like, with no highlight. The second is the same if nothing cast a shadow.
fn on_white(position: vec3f, normal: vec3f, noise: f32) -> mat2x3f {
    var light: mat2x3f = mat2x3f(ambient(normal) * unoccluded(position, normal, noise), ambient(normal));
    for (var i: i32 = 0; shines(i); i++) {
        let source: Beam = beam(i, position);
        let arriving: vec3f = source.light * max(dot(normal, source.way), 0.0);
        let share: f32 = past_solids(i, position, normal, source.way, noise) * select(1.0, past_smoke(position, source.way), i == 0);
        light += mat2x3f(arriving * share, arriving);
    }
    return light;
}

// The filmic view is Naka and Rushton's curve. It is near to a straight line up to half of white.
const CONTRAST: f32 = 1.3;
const HALF_WAY: f32 = 0.37;

fn for_display(light: vec3f) -> vec3f {
    let exposed: vec3f = max(light * globals.background.w, vec3f(1e-9));
    let raised: vec3f = pow(exposed, vec3f(CONTRAST));
    return select(min(exposed, vec3f(1.0)), raised / (raised + HALF_WAY), globals.output.x > 0.0);
}

// The light that is displayed as a colour, before exposure.
fn from_display(colour: vec3f) -> vec3f {
    let own: vec3f = clamp(colour, vec3f(1e-9), vec3f(0.997));
    return select(colour, pow(HALF_WAY * own / (1.0 - own), vec3f(1.0 / CONTRAST)), globals.output.x > 0.0);
}
