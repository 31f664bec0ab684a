// Keeps particles that have just moved on their own side of every thin wall, as `liquid/walls/collide.rs` in `flotsam-sim` does.
// uses: sheets, particles, tile_types

@group(0) @binding(0) var<storage, read> particles: array<Particle>;
@group(0) @binding(1) var<storage, read_write> moved: array<Particle>;
@group(0) @binding(2) var<uniform> particle_count: u32;

// A particle's step, in cells from the grid's origin.
struct Path {
    start: vec3f,
    end: vec3f,
    // The box that it must stay in.
    low: vec3f,
    high: vec3f,
}

// A place that was tried, and its height over the nearest wall.
struct Try {
    position: vec3f,
    height: f32,
}

fn held(path: Path, point: vec3f) -> vec3f {
    return min(max(vec3f(point.xy, select(point.z, path.end.z, is_flat())), path.low), path.high);
}

fn is_near(body: u32, path: Path) -> bool {
    return is_thin_walled(body) && is_in_bounds(body, path.end, distance(path.start, path.end) + WALL_TRAVEL + LAST_ESCAPE);
}

fn may_meet_a_wall(path: Path) -> bool {
    var may_meet: bool = false;
    for (var body: u32 = 0u; body < obstacles.count && !may_meet; body++) {
        if is_near(body, path) {
            may_meet = obstacle_distance(body, path.end) - distance(moved_with(body, path.start), path.end) < ENVELOPE_SLACK;
        }
    }
    return may_meet;
}

// Its end, or a step from there on its level way out if a body has passed over it.
fn squeezed(path: Path) -> vec3f {
    for (var body: u32 = 0u; body < obstacles.count; body++) {
        let seen: vec3f = shifted(body, path.end, FILM_SHIFT);
        if any(seen != path.end) && is_near(body, path) && first_crossing(body, path.end, seen).share != NEVER {
            let way: vec3f = select(vec3f(0.0), path.end - obstacles.list[body].centre, seen == path.end);
            return held(path, path.end + SQUEEZE_STEP * unit_or(way, vec3f(0.0)));
        }
    }
    return path.end;
}

fn nearest_contact(path: Path, end: vec3f) -> Contact {
    var nearest: Contact = Contact(NOBODY, end, vec3f(0.0), NEVER);
    for (var body: u32 = 0u; body < obstacles.count; body++) {
        if is_near(body, path) {
            let contact: Contact = contact_with(body, path.start, end);
            if contact.height < nearest.height {
                nearest = contact;
            }
        }
    }
    return nearest;
}

// For a particle that is wedged. It may stay where it was on one of the walls, or else be squeezed out to the nearest place
// that is left.
fn last_resort(path: Path, pushed: Try) -> vec3f {
    var best: Try = pushed;
    for (var body: u32 = 0u; body < obstacles.count; body++) {
        if is_near(body, path) {
            let place: vec3f = held(path, carried_by(body, path.start));
            let height: f32 = nearest_contact(path, place).height;
            if height >= best.height {
                best = Try(place, height);
            }
        }
    }
    for (var reach: f32 = FIRST_ESCAPE; reach <= LAST_ESCAPE && best.height <= LEAST_HEIGHT; reach *= 2.0) {
        for (var slot: u32 = 0u; slot < 27u; slot++) {
            let place: vec3f = held(path, best.position + reach * unit_or(vec3f(slot_offset(slot).xzy), vec3f(0.0)));
            if nearest_contact(path, place).height > LEAST_HEIGHT {
                return place;
            }
        }
    }
    return best.position;
}

@compute @workgroup_size(LANES)
fn keep_sides(at: Invocation) {
    let i: u32 = item_index(at);
    if i >= particle_count {
        return;
    }
    let corner: vec3f = vec3f(key_of(particles[i])) * tile_size();
    let path: Path = Path(
        corner + particles[i].position,
        corner + moved[i].position,
        max(corner + TILE_EDGE_MARGIN - tile_size(), vec3f(WALL_MARGIN)),
        min(corner + 2.0 * tile_size() - TILE_EDGE_MARGIN, domain.extent - WALL_MARGIN),
    );
    if !may_meet_a_wall(path) {
        return;
    }
    var position: vec3f = squeezed(path);
    var velocity: vec3f = moved[i].velocity;
    var best: Try = Try(position, -NEVER);
    var wedge: u32 = NOBODY;
    for (var pushes: f32 = 0.0; true; pushes += 1.0) {
        let contact: Contact = nearest_contact(path, position);
        if pushes > 0.0 && contact.height >= best.height {
            best = Try(position, contact.height);
        }
        if pushes == MAX_PUSHES {
            position = last_resort(path, best);
        }
        if pushes == MAX_PUSHES || contact.height == NEVER {
            break;
        }
        wedge = select(NOBODY, contact.body, pushes > 0.0);
        velocity = stop_at(contact.body, contact.position, contact.normal, velocity);
        position = held(path, contact.position);
    }
    if wedge != NOBODY && this_step.dt > 0.0 {
        // Neither wall of a wedge stops the speed along it, and gravity would add to that for ever.
        let carried: vec3f = (carried_by(wedge, path.start) - path.start) / this_step.dt;
        let most: f32 = distance(carried, (position - path.start) / this_step.dt);
        velocity = carried + (velocity - carried) * min(most / max(distance(velocity, carried), 1e-30), 1.0);
    }
    if any(position != path.end) {
        moved[i].position = position - corner;
        moved[i].velocity = velocity;
    }
}
