//! Pressure, viscous stress, contacts and joints as one problem (Takahashi and Batty 2020).
//!
//! The contacts and joints that hold are eliminated, which leaves each island a dense mobility in the liquid's
//! linear solve. That is one step of Newton's method on the whole problem; another follows only if the island,
//! given the new impulses, would move differently.

use rapier3d::na::DVector;

use super::party::CoupledIsland;
use super::{CouplingContext, surface_speed};
use crate::coupling::CouplingMethod::Monolithic;
use crate::error::Error;
use crate::liquid::backend::{MobilityBlock, SolveResult};
use crate::rigid::{Six, Wrench};

const MOST_ROUNDS: u32 = 6;
const HALVINGS: u32 = 5;
/// Friction never quite settles, so the sides need agree only to this many times the usual slack.
const LENIENCE: f64 = 3.0;

/// For each monolithic place, an impulse and the twist at which the liquid gives it. Any blend of two is another.
type Iterate = Vec<[Six; 2]>;

pub(super) fn solve(
    meeting: &mut CouplingContext,
    parties: &mut [CoupledIsland],
    precision: f32,
) -> Result<SolveResult, Error> {
    let mut parties: Vec<&mut CoupledIsland> =
        parties.iter_mut().filter(|party| party.has(Monolithic)).collect();
    parties.iter_mut().for_each(|party| party.respond());
    let mut last: Option<Iterate> = None;
    let mut round = 0;
    loop {
        let (answer, offer) = ask(meeting, &parties, precision)?;
        let responses = try_out(&mut parties, &offer);
        let places = || parties.iter().flat_map(|party| party.by(Monolithic));
        let misses = || {
            let pairs = places().zip(responses.iter().zip(&offer));
            pairs.map(|(place, (own, [_, twist]))| {
                (surface_speed(&(own - twist), place.reach), place.heaviness)
            })
        };
        round += 1;
        if round == MOST_ROUNDS || misses().all(|(miss, _)| miss <= LENIENCE * meeting.slack()) {
            let worst = misses().map(|(miss, heaviness)| miss * heaviness).fold(0.0, f64::max);
            meeting.report.agreed(worst as f32 * meeting.step.dt);
            for (place, [_, twist]) in places().zip(&offer) {
                meeting.obstacles[place.obstacle].set_twist(Wrench::narrow(twist));
            }
            let mut twists = offer.iter().map(|[_, twist]| *twist);
            parties.iter_mut().for_each(|party| party.set_twists(Monolithic, &mut twists));
            return Ok(answer);
        }
        last = Some(match last {
            Some(last) if overshoots(&last, &offer, &offer, &responses) => {
                search(&mut parties, &last, &offer)
            }
            _ => offer,
        });
    }
}

/// One linear solve, with each island as it last responded.
fn ask(
    meeting: &mut CouplingContext,
    parties: &[&mut CoupledIsland],
    precision: f32,
) -> Result<(SolveResult, Iterate), Error> {
    let stacked = |parts: Vec<Six>| DVector::from_iterator(6 * parts.len(), parts.iter().flatten().copied());
    let mut blocks = Vec::new();
    let mut lines = Vec::new();
    for party in parties {
        let places = || party.by(Monolithic);
        let mobility = party.mobility();
        let unpushed = stacked(places().map(|place| party.twist(place)).collect())
            - &mobility * stacked(places().map(|place| place.impulse).collect());
        for (place, twist) in places().zip(unpushed.as_slice().chunks(6)) {
            meeting.obstacles[place.obstacle].set_twist(Wrench::narrow(&Six::from_column_slice(twist)));
        }
        let matrix = mobility.iter().map(|&value| value as f32).collect();
        blocks.push(MobilityBlock { obstacles: places().map(|place| place.obstacle).collect(), matrix });
        lines.push((unpushed, mobility));
    }
    let answer = meeting.ask(&blocks, precision)?;
    let mut offer = Iterate::new();
    for (block, (unpushed, mobility)) in blocks.iter().zip(lines) {
        let impulses: Vec<Six> =
            block.obstacles.iter().map(|&obstacle| answer.impulses[obstacle].wide()).collect();
        let twists = unpushed + mobility * stacked(impulses.clone());
        let twists = twists.as_slice().chunks(6).map(Six::from_column_slice);
        offer.extend(impulses.into_iter().zip(twists).map(<[Six; 2]>::from));
    }
    Ok((answer, offer))
}

/// The islands' twists under the offer's impulses.
fn try_out(parties: &mut [&mut CoupledIsland], offer: &Iterate) -> Vec<Six> {
    let mut impulses = offer.iter();
    let mut twists = Vec::new();
    for party in parties {
        party
            .by_mut(Monolithic)
            .zip(&mut impulses)
            .for_each(|(place, [impulse, _])| place.impulse = *impulse);
        party.respond();
        twists.extend(party.by(Monolithic).map(|place| party.twist(place)));
    }
    twists
}

/// Whether the energy rises at `tried`, on the way from one offer to another.
fn overshoots(from: &Iterate, to: &Iterate, tried: &Iterate, responses: &[Six]) -> bool {
    (0..to.len()).map(|at| (to[at][0] - from[at][0]).dot(&(responses[at] - tried[at][1]))).sum::<f64>() > 0.0
}

/// The blend of two offers with about the least energy. The islands are left responding to it.
fn search(parties: &mut [&mut CoupledIsland], from: &Iterate, to: &Iterate) -> Iterate {
    let mut low = 0.0;
    let mut high = 1.0;
    let mut tried = to.clone();
    for halving in 0..=HALVINGS {
        // Just past the least, the contact that bars the way is among those that hold.
        let share = if halving == HALVINGS { high } else { 0.5 * (low + high) };
        tried = from.iter().zip(to).map(|(a, b)| [0, 1].map(|part| a[part].lerp(&b[part], share))).collect();
        let responses = try_out(parties, &tried);
        (low, high) = if overshoots(from, to, &tried, &responses) { (low, share) } else { (share, high) };
    }
    tried
}
