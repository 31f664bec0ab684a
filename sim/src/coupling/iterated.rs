//! Extended partitioned coupling (Akbay, Nobles, Zordan and Shinar 2018). The liquid maps the bodies' twists to
//! impulses, and the islands map impulses to twists. Both are black boxes; a least-squares model of each is built
//! from their results, and the two models are solved together for the next iterate.

use rapier3d::na::{DMatrix, DVector};

use super::{CoupledIsland, FluidSystem, SolveResult, monolithic};
use crate::coupling::CouplingMethod::Iterated;
use crate::error::Error;
use crate::rigid::{SpatialVector, Twist, Wrench};

const MAX_ROUNDS: usize = 60;
/// The share of its usual tolerance that the liquid is solved to. A light body magnifies the error in its impulse.
const PRECISION: f32 = 0.02;
/// The sides agree once a round changes the twists by less than this share of the fluid's speed tolerance.
const AGREEMENT: f64 = 0.3;
/// The most of an untried change that is taken. A light body takes less: its mass fraction.
const MAX_RELAXATION: f64 = 0.5;
/// The QR filter: a difference with less than this share left, once the newer ones are taken out of it, is dropped.
const MIN_INDEPENDENCE: f64 = 1e-2;
/// The Gauss-Seidel passes over the sealed regions' pressures.
const SEALED_PASSES: usize = 8;
/// A sealed region is left alone while its walls close in at under this share of the speed tolerance.
const SEALED_TOLERANCE: f64 = 0.01;
/// The trial pressure that measures a region's compliance, as a share of the speed at which its walls close in.
const TRIAL_PRESSURE: f64 = 0.1;
/// A region with less compliance than this is rigid, and no pressure would help.
const MIN_COMPLIANCE: f64 = 1e-7;

/// Six numbers for each iterated body, with angles scaled by its reach.
type Interface = DVector<f64>;

/// A black box's inputs and outputs so far.
#[derive(Default)]
struct ReducedModel(Vec<[Interface; 2]>);

impl ReducedModel {
    fn last(&self) -> &[Interface; 2] {
        &self.0[self.0.len() - 1]
    }

    /// `[Q, Y]`: `Q` is orthonormal, and a change `x` of the input changes the output by `Y Qᵀ x`.
    fn factors(&self) -> [DMatrix<f64>; 2] {
        let mut columns: Vec<[Interface; 2]> = Vec::new();
        for pair in self.0.windows(2).rev() {
            let [mut input, mut output] = [0, 1].map(|side| &pair[1][side] - &pair[0][side]);
            let whole = input.norm();
            for [known_input, known_output] in &columns {
                let share = known_input.dot(&input);
                input -= known_input * share;
                output -= known_output * share;
            }
            let left = input.norm();
            if left > MIN_INDEPENDENCE * whole {
                columns.push([input / left, output / left]);
            }
        }
        [0, 1].map(|side| {
            DMatrix::from_fn(self.last()[0].len(), columns.len(), |row, column| columns[column][side][row])
        })
    }
}

/// The change `Δv` from the liquid's last twists `v`, and its impulses after that, at which the two models agree:
/// `v + Δv = S(L(v + Δv))` for the liquid's model `L` and the solids' `S`. Along directions in which the liquid has not
/// been tried yet, the change is scaled by `relaxation`.
fn solve_models(liquid: &ReducedModel, solid: &ReducedModel, relaxation: &Interface) -> [Interface; 2] {
    let [twists, impulses] = liquid.last();
    let [tried, response] = solid.last();
    let [liquid_in, liquid_out] = liquid.factors();
    let [solid_in, solid_out] = solid.factors();
    let residual = response + &solid_out * solid_in.tr_mul(&(impulses - tried)) - twists;
    let round_trip = &solid_out * solid_in.tr_mul(&liquid_out);
    let system = DMatrix::identity(round_trip.ncols(), round_trip.ncols()) - liquid_in.tr_mul(&round_trip);
    let known = liquid_in.tr_mul(&residual);
    let known = if known.is_empty() { known } else { system.lu().solve(&known).unwrap_or(known) };
    let untried = residual + round_trip * &known - &liquid_in * &known;
    let change = &liquid_in * known + untried.component_mul(relaxation);
    let impulses = impulses + liquid_out * liquid_in.tr_mul(&change);
    [change, impulses]
}

/// A region of liquid that bodies seal off.
struct SealedRegion {
    /// The impulses that a unit of its pressure gives the iterated bodies.
    pushes: Interface,
    /// The volume a second that the other bodies open up in it.
    other_flux: f64,
}

/// The islands, as the black box that turns impulses into twists.
struct SolidSide<'a> {
    islands: &'a mut [CoupledIsland],
    obstacles: Vec<usize>,
    /// What each number of a twist is multiplied by, and of an impulse divided by.
    scales: Interface,
}

impl SolidSide<'_> {
    fn gather(&self, of: impl Fn(usize) -> [f32; 6]) -> Interface {
        let parts = self.obstacles.iter().flat_map(|&obstacle| of(obstacle));
        Interface::from_iterator(self.scales.len(), parts.map(f64::from))
    }

    fn impulses(&self, by_obstacle: &[Wrench]) -> Interface {
        self.gather(|obstacle| by_obstacle[obstacle].to_array()).component_div(&self.scales)
    }

    fn respond(&mut self, impulses: &Interface) -> Interface {
        let impulses = impulses.component_mul(&self.scales);
        let mut twists = Vec::new();
        let mut each = impulses.as_slice().chunks(6).map(SpatialVector::from_column_slice);
        for island in self.islands.iter_mut().filter(|island| island.has(Iterated)) {
            for (member, impulse) in island.by_mut(Iterated).zip(&mut each) {
                member.impulse = impulse;
            }
            island.respond();
            island.by(Iterated).for_each(|wet_member| twists.extend(island.twist(wet_member).iter()));
        }
        Interface::from_vec(twists).component_mul(&self.scales)
    }

    /// [`Self::respond`] after the boundary pressure projection: each sealed region gets the pressure at which the
    /// bodies leave its volume alone. It also returns those pressures.
    fn respond_sealed(
        &mut self,
        impulses: &Interface,
        sealed: &[SealedRegion],
        speed_tolerance: f64,
    ) -> (Interface, Vec<f64>) {
        let mut impulses = impulses.clone();
        let mut pressures = vec![0.0; sealed.len()];
        let mut twists = self.respond(&impulses);
        for (region, SealedRegion { pushes, other_flux }) in
            sealed.iter().enumerate().cycle().take(SEALED_PASSES * sealed.len())
        {
            let flux = pushes.dot(&twists) + other_flux;
            if flux.abs() > SEALED_TOLERANCE * speed_tolerance * pushes.norm() {
                let trial = -TRIAL_PRESSURE * flux / pushes.norm();
                let compliance = pushes.dot(&(self.respond(&(&impulses + pushes * trial)) - &twists)) / trial;
                let correction = if compliance > MIN_COMPLIANCE { -flux / compliance } else { 0.0 };
                pressures[region] += correction;
                impulses += pushes * correction;
                twists = self.respond(&impulses);
            }
        }
        (twists, pressures)
    }
}

/// Also solves for the monolithic bodies, as a part of the liquid's box.
pub(crate) fn solve(
    fluid: &mut impl FluidSystem,
    islands: &mut [CoupledIsland],
) -> Result<SolveResult, Error> {
    let wet_members = || islands.iter().flat_map(|island| island.by(Iterated));
    let obstacles: Vec<usize> = wet_members().map(|wet_member| wet_member.obstacle).collect();
    if obstacles.is_empty() {
        return monolithic::solve(fluid, islands, 1.0);
    }
    let scales = Interface::from_vec(
        wet_members().flat_map(|wet_member| [[1.0; 3], [wet_member.reach; 3]].concat()).collect(),
    );
    let relaxation = Interface::from_vec(
        wet_members().flat_map(|wet_member| [wet_member.mass_fraction.min(MAX_RELAXATION); 6]).collect(),
    );
    let mut solid_side = SolidSide { islands, obstacles, scales };
    let mut twists =
        solid_side.gather(|obstacle| fluid.twist(obstacle).to_array()).component_mul(&solid_side.scales);
    let mut liquid = ReducedModel::default();
    let mut solid = ReducedModel::default();
    let speed_tolerance = fluid.speed_tolerance();
    loop {
        let unscaled = twists.component_div(&solid_side.scales);
        let each = || unscaled.as_slice().chunks(6).map(SpatialVector::from_column_slice);
        for (&obstacle, twist) in solid_side.obstacles.iter().zip(each()) {
            fluid.set_twist(obstacle, Twist::from_column(&twist));
        }
        let mut result = monolithic::solve(fluid, solid_side.islands, PRECISION)?;
        liquid.0.push([twists.clone(), solid_side.impulses(&result.impulses)]);
        result.sealed.retain(|pushes| solid_side.impulses(pushes).norm() > 0.0);
        let region = |pushes: &Vec<Wrench>| {
            let all: f32 =
                pushes.iter().enumerate().map(|(obstacle, push)| push.power(fluid.twist(obstacle))).sum();
            let pushes = solid_side.impulses(pushes);
            SealedRegion { other_flux: f64::from(all) - pushes.dot(&twists), pushes }
        };
        let sealed: Vec<_> = result.sealed.iter().map(region).collect();

        let impulses = match solid.0.is_empty() {
            true => liquid.last()[1].clone(),
            false => solve_models(&liquid, &solid, &relaxation)[1].clone(),
        };
        let (response, pressures) = solid_side.respond_sealed(&impulses, &sealed, speed_tolerance);
        solid.0.push([impulses, response]);
        let [change, _] = solve_models(&liquid, &solid, &relaxation);
        // The first change is only a cautious probe, which says little of the error.
        let error =
            if liquid.0.len() == 1 { change.component_div(&relaxation).amax() } else { change.amax() };
        if error <= AGREEMENT * speed_tolerance || liquid.0.len() == MAX_ROUNDS {
            fluid.report_residual(error as f32);
            let mut each = each();
            solid_side.islands.iter_mut().for_each(|island| island.set_twists(Iterated, &mut each));
            for (pushes, pressure) in result.sealed.iter().zip(pressures) {
                for (impulse, push) in result.impulses.iter_mut().zip(pushes) {
                    *impulse = impulse.plus(pressure as f32, *push);
                }
            }
            return Ok(result);
        }
        twists += change;
    }
}
