//! The islands of one substep, which all the fluids share.

use glam::Vec3;

use crate::drive::Drive;
use crate::rigid::{Bodies, CoupledBody, Island, Wrench};
use crate::solver::{Contacts, WetBodies};

/// The islands of every body that some fluid will push.
pub(super) fn build(
    bodies: &mut Bodies,
    wet: &[WetBodies],
    dt: f32,
    gravity: Vec3,
    [before, after]: [&Drive; 2],
) -> Vec<Island> {
    let asking = || wet.iter().filter(|wet| !wet.bodies.is_empty());
    // Contacts that one solver resolves itself must not be in the islands too.
    let margin = asking().try_fold(0.0, |widest: f32, wet| match wet.contacts {
        Contacts::InIslands(margin) => Some(widest.max(margin)),
        Contacts::InSolver => None,
    });
    let Some(first) = asking().next() else { return Vec::new() };
    if margin.is_some() {
        bodies.reshape(&before.morphs);
    }
    let coupled = without_repeats(asking().flat_map(|wet| &wet.bodies), after.poses.len());
    bodies.islands(&coupled, dt, first.gravity.unwrap_or(gravity), &after.poses, margin)
}

/// An island holds the contacts that any of a body's fluids asks for.
fn without_repeats<'a>(all: impl Iterator<Item = &'a CoupledBody>, body_count: usize) -> Vec<CoupledBody> {
    let mut places: Vec<Option<usize>> = vec![None; body_count];
    let mut distinct: Vec<CoupledBody> = Vec::new();
    for coupled in all {
        match places[coupled.body] {
            Some(place) => distinct[place].contacts = distinct[place].contacts.max(coupled.contacts),
            None => {
                places[coupled.body] = Some(distinct.len());
                distinct.push(*coupled);
            }
        }
    }
    distinct
}

/// Takes out the islands that hold one of a fluid's wet bodies.
pub(super) fn take_touched(islands: &mut Vec<Island>, wet: &WetBodies, body_count: usize) -> Vec<Island> {
    if wet.bodies.is_empty() {
        return Vec::new();
    }
    let mut is_wet = vec![false; body_count];
    for coupled in &wet.bodies {
        is_wet[coupled.body] = true;
    }
    islands.extract_if(.., |island| island.members.iter().any(|&body| is_wet[body])).collect()
}

/// Gives the islands' members `share` times these impulses, which are listed with their bodies.
pub(super) fn add_impulses(
    islands: &mut [Island],
    impulses: &[(usize, Wrench)],
    share: f32,
    body_count: usize,
) {
    let mut by_body = vec![Wrench::default(); body_count];
    for &(body, impulse) in impulses {
        by_body[body] = impulse.times(share);
    }
    for island in islands {
        for member in 0..island.members.len() {
            island.add_impulse(member, by_body[island.members[member]]);
        }
    }
}
