//! Pressure, viscous stress, contacts and joints as one problem (Takahashi and Batty 2020).
//!
//! The contacts and joints that hold are eliminated, which leaves each island a dense mobility in the liquid's
//! linear solve. That is one step of Newton's method on the whole problem; another follows only if the island,
//! given the new impulses, would move differently.

use rapier3d::na::DVector;

use super::{CoupledIsland, FluidSystem, MobilityBlock, SolveResult};
use crate::coupling::CouplingMethod::Monolithic;
use crate::error::Error;
use crate::rigid::{SpatialVector, Twist};

const MOST_ROUNDS: u32 = 6;
const HALVINGS: u32 = 5;
/// Friction never quite settles, so the sides need agree only to this many times the usual slack.
const LENIENCE: f64 = 3.0;

/// For each monolithic place, an impulse and the twist at which the liquid gives it. Any blend of two is another.
type Iterate = Vec<[SpatialVector; 2]>;

pub(crate) fn solve(
    fluid: &mut impl FluidSystem,
    islands: &mut [CoupledIsland],
    precision: f32,
) -> Result<SolveResult, Error> {
    let mut islands: Vec<&mut CoupledIsland> =
        islands.iter_mut().filter(|island| island.has(Monolithic)).collect();
    islands.iter_mut().for_each(|island| island.respond());
    let mut last: Option<Iterate> = None;
    let mut round = 0;
    loop {
        let (answer, offer) = ask(fluid, &islands, precision)?;
        let responses = try_out(&mut islands, &offer);
        let wet_members = || islands.iter().flat_map(|island| island.by(Monolithic));
        let misses = || {
            let pairs = wet_members().zip(responses.iter().zip(&offer));
            pairs.map(|(wet_member, (own, [_, twist]))| {
                (surface_speed(&(own - twist), wet_member.reach), wet_member.mass_fraction)
            })
        };
        round += 1;
        if round == MOST_ROUNDS || misses().all(|(miss, _)| miss <= LENIENCE * fluid.speed_tolerance()) {
            let worst = misses().map(|(miss, mass_fraction)| miss * mass_fraction).fold(0.0, f64::max);
            fluid.report_residual(worst as f32);
            for (wet_member, [_, twist]) in wet_members().zip(&offer) {
                fluid.set_twist(wet_member.obstacle, Twist::from_column(twist));
            }
            let mut twists = offer.iter().map(|[_, twist]| *twist);
            islands.iter_mut().for_each(|island| island.set_twists(Monolithic, &mut twists));
            return Ok(answer);
        }
        last = Some(match last {
            Some(last) if overshoots(&last, &offer, &offer, &responses) => {
                search(&mut islands, &last, &offer)
            }
            _ => offer,
        });
    }
}

/// One linear solve, with each island as it last responded.
fn ask(
    fluid: &mut impl FluidSystem,
    islands: &[&mut CoupledIsland],
    precision: f32,
) -> Result<(SolveResult, Iterate), Error> {
    let stacked =
        |parts: Vec<SpatialVector>| DVector::from_iterator(6 * parts.len(), parts.iter().flatten().copied());
    let mut blocks = Vec::new();
    let mut lines = Vec::new();
    for island in islands {
        let wet_members = || island.by(Monolithic);
        let mobility = island.mobility();
        let unpushed = stacked(wet_members().map(|wet_member| island.twist(wet_member)).collect())
            - &mobility * stacked(wet_members().map(|wet_member| wet_member.impulse).collect());
        for (wet_member, twist) in wet_members().zip(unpushed.as_slice().chunks(6)) {
            fluid
                .set_twist(wet_member.obstacle, Twist::from_column(&SpatialVector::from_column_slice(twist)));
        }
        let matrix = mobility.iter().map(|&value| value as f32).collect();
        blocks.push(MobilityBlock {
            obstacles: wet_members().map(|wet_member| wet_member.obstacle).collect(),
            matrix,
        });
        lines.push((unpushed, mobility));
    }
    let answer = fluid.solve(&blocks, precision)?;
    let mut offer = Iterate::new();
    for (block, (unpushed, mobility)) in blocks.iter().zip(lines) {
        let impulses: Vec<SpatialVector> =
            block.obstacles.iter().map(|&obstacle| answer.impulses[obstacle].to_column()).collect();
        let twists = unpushed + mobility * stacked(impulses.clone());
        let twists = twists.as_slice().chunks(6).map(SpatialVector::from_column_slice);
        offer.extend(impulses.into_iter().zip(twists).map(<[SpatialVector; 2]>::from));
    }
    Ok((answer, offer))
}

/// The islands' twists under the offer's impulses.
fn try_out(islands: &mut [&mut CoupledIsland], offer: &Iterate) -> Vec<SpatialVector> {
    let mut impulses = offer.iter();
    let mut twists = Vec::new();
    for island in islands {
        island
            .by_mut(Monolithic)
            .zip(&mut impulses)
            .for_each(|(wet_member, [impulse, _])| wet_member.impulse = *impulse);
        island.respond();
        twists.extend(island.by(Monolithic).map(|wet_member| island.twist(wet_member)));
    }
    twists
}

/// Whether the energy rises at `tried`, on the way from one offer to another.
fn overshoots(from: &Iterate, to: &Iterate, tried: &Iterate, responses: &[SpatialVector]) -> bool {
    (0..to.len()).map(|at| (to[at][0] - from[at][0]).dot(&(responses[at] - tried[at][1]))).sum::<f64>() > 0.0
}

/// The blend of two offers with about the least energy. The islands are left responding to it.
fn search(islands: &mut [&mut CoupledIsland], from: &Iterate, to: &Iterate) -> Iterate {
    let mut low = 0.0;
    let mut high = 1.0;
    let mut tried = to.clone();
    for halving in 0..=HALVINGS {
        // Just past the least, the contact that bars the way is among those that hold.
        let share = if halving == HALVINGS { high } else { 0.5 * (low + high) };
        tried = from.iter().zip(to).map(|(a, b)| [0, 1].map(|part| a[part].lerp(&b[part], share))).collect();
        let responses = try_out(islands, &tried);
        (low, high) = if overshoots(from, to, &tried, &responses) { (low, share) } else { (share, high) };
    }
    tried
}

/// A bound on the speed that a twist gives to a point within `reach`.
fn surface_speed(twist: &SpatialVector, reach: f64) -> f64 {
    twist.rows(0, 3).norm() + reach * twist.rows(3, 3).norm()
}
