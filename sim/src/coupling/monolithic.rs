//! Pressure, viscous stress, contacts and joints as one problem (Takahashi and Batty 2020).
//!
//! The contacts and joints that hold are eliminated, which leaves each island a dense mobility in the liquid's
//! linear solve. That is one step of Newton's method on the whole problem; another follows only if the island,
//! given the new impulses, would move differently.
//!
//! In a round, an island's twists are linearised as `v = v₀ + W λ`, for the liquid's impulses `λ` and the mobility `W`.

use rapier3d::na::DVector;

use super::{CoupledIsland, FluidSystem, MobilityBlock, SolveResult};
use crate::coupling::CouplingMethod::Monolithic;
use crate::error::Error;
use crate::rigid::{SpatialVector, Twist};

/// The most Newton steps, and the most where the step would otherwise fail.
const USUAL_ROUNDS: u32 = 6;
const MAX_ROUNDS: u32 = 24;
/// The halvings of a line search.
const BISECTIONS: u32 = 5;
/// Friction never quite settles, so the sides need agree only to this many times the speed tolerance.
const TOLERANCE_FACTOR: f64 = 3.0;

/// An impulse on a body, and the twist at which the liquid gives it. Any blend of two is another.
#[derive(Clone, Copy)]
struct Trial {
    impulse: SpatialVector,
    twist: SpatialVector,
}

/// A trial for each monolithic member.
type Iterate = Vec<Trial>;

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
        let (result, iterate) = solve_linearised(fluid, &islands, precision)?;
        let responses = respond_to(&mut islands, &iterate);
        let wet_members = || islands.iter().flat_map(|island| island.by(Monolithic));
        let residuals = || {
            let pairs = wet_members().zip(responses.iter().zip(&iterate));
            pairs.map(|(wet_member, (response, trial))| {
                (surface_speed(&(response - trial.twist), wet_member.reach), wet_member.mass_fraction)
            })
        };
        round += 1;
        let worst = residuals().map(|(residual, mass_fraction)| residual * mass_fraction).fold(0.0, f64::max);
        if round == MAX_ROUNDS
            || (round >= USUAL_ROUNDS && !fluid.fails_at(worst as f32))
            || residuals().all(|(residual, _)| residual <= TOLERANCE_FACTOR * fluid.speed_tolerance())
        {
            fluid.report_residual(worst as f32);
            for (wet_member, Trial { twist, .. }) in wet_members().zip(&iterate) {
                fluid.set_twist(wet_member.obstacle, Twist::from_column(twist));
            }
            let mut twists = iterate.iter().map(|trial| trial.twist);
            islands.iter_mut().for_each(|island| island.set_twists(Monolithic, &mut twists));
            return Ok(result);
        }
        last = Some(match last {
            Some(last) if overshoots(&last, &iterate, &iterate, &responses) => {
                line_search(&mut islands, &last, &iterate)
            }
            _ => iterate,
        });
    }
}

/// One linear solve, with each island as it last responded.
fn solve_linearised(
    fluid: &mut impl FluidSystem,
    islands: &[&mut CoupledIsland],
    precision: f32,
) -> Result<(SolveResult, Iterate), Error> {
    let stacked =
        |parts: Vec<SpatialVector>| DVector::from_iterator(6 * parts.len(), parts.iter().flatten().copied());
    let mut blocks = Vec::new();
    let mut linearisations = Vec::new();
    for island in islands {
        let wet_members = || island.by(Monolithic);
        let mobility = island.mobility();
        let base_twists = stacked(wet_members().map(|wet_member| island.twist(wet_member)).collect())
            - &mobility * stacked(wet_members().map(|wet_member| wet_member.impulse).collect());
        for (wet_member, twist) in wet_members().zip(base_twists.as_slice().chunks(6)) {
            fluid
                .set_twist(wet_member.obstacle, Twist::from_column(&SpatialVector::from_column_slice(twist)));
        }
        let matrix = mobility.iter().map(|&value| value as f32).collect();
        blocks.push(MobilityBlock {
            obstacles: wet_members().map(|wet_member| wet_member.obstacle).collect(),
            matrix,
        });
        linearisations.push((base_twists, mobility));
    }
    let result = fluid.solve(&blocks, precision)?;
    let mut iterate = Iterate::new();
    for (block, (base_twists, mobility)) in blocks.iter().zip(linearisations) {
        let impulses: Vec<SpatialVector> =
            block.obstacles.iter().map(|&obstacle| result.impulses[obstacle].to_column()).collect();
        let twists = base_twists + mobility * stacked(impulses.clone());
        let twists = twists.as_slice().chunks(6).map(SpatialVector::from_column_slice);
        iterate.extend(impulses.into_iter().zip(twists).map(|(impulse, twist)| Trial { impulse, twist }));
    }
    Ok((result, iterate))
}

/// The islands' twists under the iterate's impulses.
fn respond_to(islands: &mut [&mut CoupledIsland], iterate: &Iterate) -> Vec<SpatialVector> {
    let mut impulses = iterate.iter();
    let mut twists = Vec::new();
    for island in islands {
        for (member, trial) in island.by_mut(Monolithic).zip(&mut impulses) {
            member.impulse = trial.impulse;
        }
        island.respond();
        twists.extend(island.by(Monolithic).map(|wet_member| island.twist(wet_member)));
    }
    twists
}

/// Whether the energy rises at `tried`, on the way from one iterate to another.
fn overshoots(from: &Iterate, to: &Iterate, tried: &Iterate, responses: &[SpatialVector]) -> bool {
    let slope = |at: usize| (to[at].impulse - from[at].impulse).dot(&(responses[at] - tried[at].twist));
    (0..to.len()).map(slope).sum::<f64>() > 0.0
}

/// The blend of two iterates with about the least energy. The islands are left responding to it.
fn line_search(islands: &mut [&mut CoupledIsland], from: &Iterate, to: &Iterate) -> Iterate {
    let mut low = 0.0;
    let mut high = 1.0;
    let mut tried = to.clone();
    for bisection in 0..=BISECTIONS {
        // Just past the least, the contact that bars the way is among those that hold.
        let share = if bisection == BISECTIONS { high } else { 0.5 * (low + high) };
        let blend = |(a, b): (&Trial, &Trial)| Trial {
            impulse: a.impulse.lerp(&b.impulse, share),
            twist: a.twist.lerp(&b.twist, share),
        };
        tried = from.iter().zip(to).map(blend).collect();
        let responses = respond_to(islands, &tried);
        if overshoots(from, to, &tried, &responses) {
            high = share;
        } else {
            low = share;
        }
    }
    tried
}

/// A bound on the speed that a twist gives to a point within `reach`.
fn surface_speed(twist: &SpatialVector, reach: f64) -> f64 {
    twist.rows(0, 3).norm() + reach * twist.rows(3, 3).norm()
}
