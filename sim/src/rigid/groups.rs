//! Sorts free bodies into groups that cannot reach each other within a step.

use std::collections::BTreeMap;

use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};

use super::Coordinate;
use super::attached_joint::JointState;
use super::collision::BoxTree;
use super::engine::Model;
use crate::sets::Sets;

/// In sizes: the margin for what forces add to a body's speed within a substep.
pub(super) const MARGIN: f64 = 0.002;
/// A blow gives a body at most this many times the speed of what strikes it.
pub(super) const REBOUND: f64 = 2.0;
/// Sweeps do not hold a body under one that is more than so many times as heavy.
pub(super) const HARD_MASS_RATIO: f32 = 30.0;

/// A body at the start of a step.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub bounds: Aabb,
    /// A bound on the speed of any of its points.
    pub speed: f64,
    pub is_free: bool,
}

/// Its lists are in order.
#[derive(Default)]
pub(super) struct Group {
    pub members: Vec<usize>,
    /// The pairs of members that may touch, or are joined.
    pub links: Vec<[usize; 2]>,
    /// The fixed and held bodies that its members may touch, or are joined to.
    pub neighbours: Vec<usize>,
    pub joints: Vec<usize>,
}

impl Group {
    pub fn is_alone(&self) -> bool {
        self.members.len() == 1 && self.neighbours.is_empty()
    }

    /// A body's place among the members.
    pub fn member(&self, body: usize) -> Option<usize> {
        self.members.binary_search(&body).ok()
    }

    /// Whether a skyline factor of the members that these `pairs` tie takes at most `budget` products of blocks. That
    /// is `n³ / 6` if all `n` touch, and `n` for a chain.
    pub fn can_factor(&self, pairs: impl Iterator<Item = [usize; 2]>, budget: usize) -> bool {
        let mut firsts: Vec<usize> = (0..self.members.len()).collect();
        for [a, b] in pairs.filter_map(|[a, b]| Some([self.member(a)?, self.member(b)?])) {
            firsts[a.max(b)] = firsts[a.max(b)].min(a.min(b));
        }
        let blocks =
            firsts.iter().enumerate().flat_map(|(row, &first)| (first..row).map(move |at| (first, at)));
        let mut products = blocks.map(|(first, column)| column + 1 - first.max(firsts[column]));
        products.try_fold(budget, usize::checked_sub).is_some()
    }
}

/// The groups for a step of `dt`. `sightings` has one for each body that is present.
pub(super) fn find_groups(
    model: &Model,
    sightings: &[Option<Sighting>],
    joints: &[JointState],
    dt: f64,
    gravity: f64,
) -> Vec<Group> {
    let count = sightings.len();
    let is_free = |body: usize| sightings.get(body).copied().flatten().is_some_and(|seen| seen.is_free);
    let free: Vec<usize> = (0..count).filter(|&body| is_free(body)).collect();
    let active = || (0..joints.len()).filter(|&joint| joints[joint].is_active);
    let joined =
        active().map(|joint| model.attached_joints[joint].bodies).flat_map(|[a, b]| [[a, b], [b, a]]);
    let joined = joined.filter(|&[body, other]| is_free(body) && other < count);
    let mut own_speeds: Vec<f64> = sightings.iter().map(|seen| seen.map_or(0.0, |seen| seen.speed)).collect();
    // A motor may bring its bodies up to its speed at once.
    for joint in active() {
        let attached = &model.attached_joints[joint];
        for (&body, frame) in attached.bodies.iter().zip(attached.frames).filter(|(body, _)| is_free(**body))
        {
            let arm = frame.anchor.length() + f64::from(model.inertias[body].reach);
            let speed = |coordinate: Coordinate| {
                joints[joint].speeds[coordinate as usize].abs()
                    * if coordinate.is_angle() { arm } else { 1.0 }
            };
            own_speeds[body] = Coordinate::ALL.map(speed).into_iter().fold(own_speeds[body], f64::max);
        }
    }

    // Any member may be given the speed of the fastest, which lets it reach further bodies in turn.
    let mut speeds = own_speeds.clone();
    let (mut sets, links) = loop {
        let swept = |body: usize| {
            let speed = if is_free(body) { REBOUND * speeds[body] + dt * gravity } else { speeds[body] };
            let reach = (MARGIN * f64::from(model.size) + dt * speed).max(0.0);
            Some((body, sightings[body]?.bounds.loosened(reach as f32)))
        };
        let tree = BoxTree::new((0..count).filter_map(swept).collect());
        let mut links: Vec<_> = joined.clone().collect();
        for (body, bounds) in tree.boxes.iter().filter(|(body, _)| is_free(*body)) {
            let near = tree.near(bounds).map(|other| [*body, other]);
            links.extend(near.filter(|&pair| pair[0] != pair[1] && model.colliders.can_meet(pair)));
        }
        let mut sets = Sets::new(count);
        links.iter().filter(|[_, other]| is_free(*other)).for_each(|&[body, other]| sets.join(body, other));
        let mut fastest = vec![0f64; count];
        for &[body, other] in &links {
            let set = sets.find(body);
            fastest[set] = fastest[set].max(own_speeds[other]);
        }
        let mut has_grown = false;
        for &body in &free {
            let speed = fastest[sets.find(body)];
            has_grown |= speed > speeds[body];
            speeds[body] = speeds[body].max(speed);
        }
        if !has_grown {
            break (sets, links);
        }
    };

    let mut groups = BTreeMap::<usize, Group>::new();
    free.iter().for_each(|&body| groups.entry(sets.find(body)).or_default().members.push(body));
    for [body, other] in links {
        let group = groups.entry(sets.find(body)).or_default();
        if !is_free(other) {
            group.neighbours.push(other);
        } else if body < other {
            group.links.push([body, other]);
        }
    }
    for joint in active() {
        if let Some(body) = model.attached_joints[joint].bodies.into_iter().find(|&body| is_free(body)) {
            groups.entry(sets.find(body)).or_default().joints.push(joint);
        }
    }
    for group in groups.values_mut() {
        group.neighbours.sort_unstable();
        group.neighbours.dedup();
    }
    groups.into_values().collect()
}
