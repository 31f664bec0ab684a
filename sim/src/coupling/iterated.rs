//! Extended partitioned coupling (Akbay, Nobles, Zordan and Shinar 2018). The liquid maps the bodies' twists to
//! impulses, and the islands map impulses to twists. Both are black boxes; a least-squares model of each is built
//! from their answers, and the two models are solved together for the next question.

use rapier3d::na::{DMatrix, DVector};

use super::{CoupledIsland, FluidSystem, SolveResult, monolithic};
use crate::coupling::CouplingMethod::Iterated;
use crate::error::Error;
use crate::rigid::{SpatialVector, Twist, Wrench};

const MOST_ROUNDS: usize = 60;
/// Of the liquid's usual tolerance. A light body magnifies the error in its impulse.
const PRECISION: f32 = 0.02;
/// A difference with less than this share left, once the newer ones are taken out of it, is dropped.
const INDEPENDENT: f64 = 1e-2;

/// Six numbers for each iterated place, with angles scaled by its reach.
type Interface = DVector<f64>;

/// A black box's inputs and outputs so far.
#[derive(Default)]
struct Model(Vec<[Interface; 2]>);

impl Model {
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
            if left > INDEPENDENT * whole {
                columns.push([input / left, output / left]);
            }
        }
        [0, 1].map(|side| {
            DMatrix::from_fn(self.last()[0].len(), columns.len(), |row, column| columns[column][side][row])
        })
    }
}

/// The change from the liquid's last twists, and its impulses after that, at which the two models agree. Where the
/// liquid has not been tried yet, the change is scaled by `relaxation`.
fn agreement(liquid: &Model, solid: &Model, relaxation: &Interface) -> [Interface; 2] {
    let [twists, impulses] = liquid.last();
    let [tried, response] = solid.last();
    let [liquid_in, liquid_out] = liquid.factors();
    let [solid_in, solid_out] = solid.factors();
    let miss = response + &solid_out * solid_in.tr_mul(&(impulses - tried)) - twists;
    let echo = &solid_out * solid_in.tr_mul(&liquid_out);
    let system = DMatrix::identity(echo.ncols(), echo.ncols()) - liquid_in.tr_mul(&echo);
    let known = liquid_in.tr_mul(&miss);
    let known = if known.is_empty() { known } else { system.lu().solve(&known).unwrap_or(known) };
    let untried = miss + echo * &known - &liquid_in * &known;
    let change = &liquid_in * known + untried.component_mul(relaxation);
    let impulses = impulses + liquid_out * liquid_in.tr_mul(&change);
    [change, impulses]
}

struct Sides<'a> {
    islands: &'a mut [CoupledIsland],
    obstacles: Vec<usize>,
    /// What each number of a twist is multiplied by, and of an impulse divided by.
    scales: Interface,
}

impl Sides<'_> {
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
            island
                .by_mut(Iterated)
                .zip(&mut each)
                .for_each(|(wet_member, impulse)| wet_member.impulse = impulse);
            island.respond();
            island.by(Iterated).for_each(|wet_member| twists.extend(island.twist(wet_member).iter()));
        }
        Interface::from_vec(twists).component_mul(&self.scales)
    }

    /// The same after the boundary pressure projection: each sealed region gets the pressure at which the bodies
    /// leave its volume alone. `sealed` has its pushes, and what other bodies sweep into it. Also returns the pressures.
    fn respond_sealed(
        &mut self,
        impulses: &Interface,
        sealed: &[(Interface, f64)],
        speed_tolerance: f64,
    ) -> (Interface, Vec<f64>) {
        let mut impulses = impulses.clone();
        let mut pressures = vec![0.0; sealed.len()];
        let mut twists = self.respond(&impulses);
        for (region, (pushes, others)) in sealed.iter().enumerate().cycle().take(8 * sealed.len()) {
            let flux = pushes.dot(&twists) + others;
            if flux.abs() > 0.01 * speed_tolerance * pushes.norm() {
                let nudge = -0.1 * flux / pushes.norm();
                let give = pushes.dot(&(self.respond(&(&impulses + pushes * nudge)) - &twists)) / nudge;
                let more = if give > 1e-7 { -flux / give } else { 0.0 };
                pressures[region] += more;
                impulses += pushes * more;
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
        wet_members().flat_map(|wet_member| [wet_member.mass_fraction.min(0.5); 6]).collect(),
    );
    let mut sides = Sides { islands, obstacles, scales };
    let mut twists = sides.gather(|obstacle| fluid.twist(obstacle).to_array()).component_mul(&sides.scales);
    let mut liquid = Model::default();
    let mut solid = Model::default();
    let speed_tolerance = fluid.speed_tolerance();
    loop {
        let plain = twists.component_div(&sides.scales);
        let each = || plain.as_slice().chunks(6).map(SpatialVector::from_column_slice);
        for (&obstacle, twist) in sides.obstacles.iter().zip(each()) {
            fluid.set_twist(obstacle, Twist::from_column(&twist));
        }
        let mut answer = monolithic::solve(fluid, sides.islands, PRECISION)?;
        liquid.0.push([twists.clone(), sides.impulses(&answer.impulses)]);
        answer.sealed.retain(|pushes| sides.impulses(pushes).norm() > 0.0);
        let region = |pushes: &Vec<Wrench>| {
            let all: f32 =
                pushes.iter().enumerate().map(|(obstacle, push)| push.power(fluid.twist(obstacle))).sum();
            (sides.impulses(pushes), f64::from(all) - sides.impulses(pushes).dot(&twists))
        };
        let sealed: Vec<_> = answer.sealed.iter().map(region).collect();

        let impulses = match solid.0.is_empty() {
            true => liquid.last()[1].clone(),
            false => agreement(&liquid, &solid, &relaxation)[1].clone(),
        };
        let (response, pressures) = sides.respond_sealed(&impulses, &sealed, speed_tolerance);
        solid.0.push([impulses, response]);
        let [change, _] = agreement(&liquid, &solid, &relaxation);
        // The first change is only a cautious probe, which says little of the error.
        let error =
            if liquid.0.len() == 1 { change.component_div(&relaxation).amax() } else { change.amax() };
        if error <= 0.3 * speed_tolerance || liquid.0.len() == MOST_ROUNDS {
            fluid.report_residual(error as f32);
            let mut each = each();
            sides.islands.iter_mut().for_each(|island| island.set_twists(Iterated, &mut each));
            for (pushes, pressure) in answer.sealed.iter().zip(pressures) {
                answer
                    .impulses
                    .iter_mut()
                    .zip(pushes)
                    .for_each(|(own, push)| *own = own.plus(pressure as f32, *push));
            }
            return Ok(answer);
        }
        twists += change;
    }
}
