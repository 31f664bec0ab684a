//! The liquid that is there at the start.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::flood::Flood;
use super::{Seeding, SpawnedParticle, SpawnedParticles};
use crate::constants::WALL_MARGIN;
use crate::cut_cells::Obstacle;
use crate::error::{Error, check_cancel};
use crate::geometry::{Bounds, Solid};
use crate::grid::Domain;
use crate::tank::CarriedTank;
use crate::walls::blocks;

/// How far a particle strays from the middle of its half-cell, as a share of it. A perfect lattice
/// would flow through a grid in visible sheets.
const JITTER: f32 = 0.2;
/// In cells: no particle starts nearer to a thin wall, so that rounding cannot change its side.
const LEAST_CLEARANCE: f32 = 0.01;

/// Three numbers from 0 to 1 that depend only on `site` and `seed`.
pub(crate) fn scatter(site: IVec3, seed: u32) -> Vec3 {
    let mix = |mut bits: u64| {
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    let bits = site.to_array().into_iter().fold(u64::from(seed), |bits, part| {
        mix(bits.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ u64::from(part as u32))
    });
    Vec3::from_array([0, 21, 42].map(|shift| (bits >> shift & 0x1f_ffff) as f32 / (1 << 21) as f32))
}

/// The size in cells of the space that one particle stands for.
pub(crate) fn site_size(domain: &Domain) -> Vec3 {
    Vec3::new(0.5, 0.5, if domain.is_flat() { 1.0 } else { 0.5 })
}

struct Fill {
    solid: Solid,
    /// In cells a second.
    velocity: Vec3,
    /// In rad/s, about a point in cells.
    spin: (Vec3, Vec3),
    source: u8,
    flood: Option<Flood>,
}

/// Particles for every fill, outside the bodies. Where fills overlap, the first one sets the velocity.
pub(crate) fn fill(
    seeding: &Seeding,
    obstacles: &[Obstacle],
    cancel: &AtomicBool,
) -> Result<Vec<SpawnedParticles>, Error> {
    let domain = seeding.domain;
    let mut fills = Vec::new();
    for fill in seeding.fills {
        let mut velocity = fill.pose.rotation * fill.velocity / domain.cell();
        velocity.z *= f32::from(!domain.is_flat());
        let solid = fill.shape.solid(domain.cell(), cancel)?.at(fill.pose);
        let has_walls = fill.is_connected && obstacles.iter().any(|obstacle| obstacle.nears(solid.bounds));
        // Walls may be thinner without a grid.
        let fineness = if seeding.is_gridless { 2.0 } else { 1.0 };
        let flood =
            has_walls.then(|| Flood::new(domain.refined(fineness), &solid, obstacles, cancel)).transpose()?;
        let axis = fill.pose.rotation * fill.spin;
        let centre = fill.pose.apply(fill.shape.mass().centre.as_vec3());
        let spin = (if domain.is_flat() { Vec3::Z * axis.z } else { axis }, domain.local(centre));
        fills.push(Fill { solid, velocity, spin, source: fill.source as u8, flood });
    }
    let region = |key: IVec3| {
        let corner = domain.corner(key);
        Bounds::new(domain.world(corner), domain.world(corner + domain.tile_size().as_vec3()))
            .grown(domain.cell())
    };
    let mut keys = Vec::new();
    for Fill { solid, .. } in &fills {
        let bounds = seeding.carried.map_or(solid.bounds, |tank| solid.bounds.intersection(tank.bounds));
        for key in domain.tiles_in(bounds.grown(0.5 * domain.cell())) {
            check_cancel(cancel)?;
            keys.extend(solid.nears(region(key)).then_some(key));
        }
    }
    keys.sort_unstable_by_key(|key| key.to_array());
    keys.dedup();
    let fill_near = |key: IVec3| {
        check_cancel(cancel)?;
        let fills: Vec<_> = fills.iter().filter(|fill| fill.solid.nears(region(key))).collect();
        let obstacles: Vec<_> = obstacles.iter().filter(|obstacle| obstacle.nears(region(key))).collect();
        Ok((key, fill_tile(seeding, key, &fills, &obstacles)))
    };
    keys.into_par_iter().map(fill_near).collect()
}

/// Each half-cell gets a particle with the chance that it is liquid, so that volume is right at any cell size.
fn fill_tile(
    seeding: &Seeding,
    key: IVec3,
    fills: &[&Fill],
    obstacles: &[&Obstacle],
) -> Vec<SpawnedParticle> {
    let Seeding { ref domain, is_gridless, seed, .. } = *seeding;
    let corner = domain.corner(key);
    let site = site_size(domain);
    let sites = (domain.tile_size().as_vec3() / site).as_ivec3();
    let covered = |distance: f32| (0.5 - distance / site.x).clamp(0.0, 1.0);
    let (walls, obstacles): (Vec<&Obstacle>, Vec<&Obstacle>) =
        obstacles.iter().partition(|body| body.sheet.is_some());
    let mut particles = Vec::new();
    for index in 0..sites.element_product() {
        let place = IVec3::new(index % sites.x, index / sites.x % sites.y, index / (sites.x * sites.y));
        let low = place.as_vec3() * site;
        let size = (domain.extent - corner - low).min(site);
        if size.min_element() <= 0.0 {
            continue;
        }
        let middle = corner + low + 0.5 * site;
        let is_beyond =
            |tank: CarriedTank| !tank.bounds.grown(0.2 * domain.cell()).contains(domain.world(middle));
        if seeding.carried.is_some_and(is_beyond) {
            continue;
        }
        // Beside a thin wall, a particle may be anywhere in its site. Each side then gets its true share.
        let is_at_wall = |wall: &&Obstacle| wall.distance(domain, middle).abs() < site.x;
        let is_at_wall = walls.iter().any(is_at_wall);
        let jitter = if is_at_wall { 1.0 } else { JITTER * f32::from(!is_gridless) };
        let mut stray = jitter * (scatter(key * sites + place, seed) - 0.5);
        stray.z *= f32::from(!domain.is_flat());
        let mut position = (low + size * (0.5 + stray)).min(domain.extent - WALL_MARGIN - corner).max(low);
        let tested = if is_at_wall { corner + position } else { middle };
        if walls.iter().any(|wall| wall.distance(domain, tested) < LEAST_CLEARANCE) {
            continue;
        }
        let mut liquid = 0.0;
        let mut first = (Vec3::ZERO, 0);
        for fill in fills.iter().filter(|fill| {
            fill.flood.as_ref().is_none_or(|flood| flood.reaches(domain.world(tested), &walls))
        }) {
            if liquid == 0.0 {
                first = (fill.velocity + fill.spin.0.cross(middle - fill.spin.1), fill.source);
            }
            let distance = fill.solid.distance(domain.world(tested)) / domain.cell();
            liquid += if is_at_wall { f32::from(distance < 0.0) } else { covered(distance) };
        }
        let solid =
            obstacles.iter().map(|obstacle| covered(obstacle.distance(domain, middle))).fold(0.0, f32::max);
        // A fill that ends at a wall is cut once, not by both.
        if dither(key * sites + place) < liquid.min((size / site).element_product()) * (1.0 - solid) {
            if is_gridless && is_at_wall {
                let Some(place) = beside_walls(domain, &walls, middle, tested, 0.5 * site.x) else {
                    continue;
                };
                position = place - corner;
            }
            // With no grid to carry it out, a particle in a body is put beside it, if that is still in the fill.
            for obstacle in obstacles.iter().filter(|_| is_gridless) {
                let depth = 0.5 * site.x - obstacle.distance(domain, corner + position);
                position += depth.max(0.0) * obstacle.normal(domain, corner + position);
            }
            let is_filled =
                |fill: &&Fill| fill.solid.distance(domain.world(corner + position)) < 0.3 * domain.cell();
            if is_gridless && !fills.iter().any(is_filled) {
                continue;
            }
            particles.push(SpawnedParticle { position, velocity: first.0, source: first.1 });
        }
    }
    particles
}

/// The place nearest to a site's `middle` that is on the side of the thin `walls` that `point` is on, with some `clearance`.
/// `None` if that is in the slit between one and the tank.
fn beside_walls(
    domain: &Domain,
    walls: &[&Obstacle],
    middle: Vec3,
    point: Vec3,
    clearance: f32,
) -> Option<Vec3> {
    let mut place = middle;
    for wall in walls {
        let normal = wall.normal(domain, point);
        let height = wall.distance(domain, point) + (place - point).dot(normal);
        place += (clearance - height).max(0.0) * normal;
    }
    let is_clear = walls.iter().all(|wall| wall.distance(domain, place) > LEAST_CLEARANCE);
    let room = |place: Vec3| place.min(domain.extent - place).min_element();
    let is_in_slit = room(place) < room(middle).min(0.5 * clearance);
    (!is_in_slit)
        .then(|| if is_clear && !blocks(domain, walls.iter().copied(), point, place) { place } else { point })
}

/// A threshold from 0 to 1 that spreads evenly over any line or plane of sites.
pub(crate) fn dither(site: IVec3) -> f32 {
    const STEPS: glam::DVec3 =
        glam::DVec3::new(0.819_172_513_396_164, 0.671_043_606_703_789, 0.549_700_477_901_970);
    0.001 + 0.998 * site.as_dvec3().dot(STEPS).fract() as f32
}
