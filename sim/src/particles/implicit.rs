//! Forces that are linear in the velocities at the end of a step, found by conjugate gradients.
//!
//! Viscosity acts along the line between each pair (Weiler et al. 2018; Kondo 2021), so it does not brake rigid rotation.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};
use rapier3d::na::{Matrix6, Vector6};
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::{BLOCK, Tag};
use super::kernel::SmoothingKernel;
use super::kernels::Kernels;
use super::neighbours::PairVector;
use super::survey::Neighbourhood;
use crate::coupling::Movers;
use crate::error::{Error, check_cancel};
use crate::rigid::{Twist, Wrench};

const MOST_ITERATIONS: u32 = 2000;
const STRETCH: usize = 16 * BLOCK;

/// Solves `impulses + resistance(start + respond(impulses)) = 0`, from a guess at those impulses. `respond` turns them into
/// changes of velocity, and `resist` is told whether to include its constant part. Returns the iterations, and whether
/// velocities are then within `slack` on average.
///
/// `respond` is the only preconditioner, so every iterate has the momenta of the guess.
pub(super) fn solve(
    (velocities, impulses): (&mut [Vec4], &mut [Vec4]),
    respond: impl Fn(&[Vec4], &mut [Vec4]),
    mut resist: impl FnMut(&[Vec4], bool, &mut [Vec4]) -> Result<(), Error>,
    slack: f32,
    cancel: &AtomicBool,
) -> Result<(u32, bool), Error> {
    let [mut image, mut answer] = [(); 2].map(|()| vec![Vec4::ZERO; velocities.len()]);
    respond(impulses, &mut answer);
    combine(velocities, &answer, |own, more| own + more);
    resist(velocities, true, &mut image)?;
    let mut residual = impulses.to_vec();
    combine(&mut residual, &image, |own, resisted| -own - resisted);
    respond(&residual, &mut answer);
    // The direction is kept both as impulses and as the velocities that they give.
    let mut push = residual.clone();
    let mut heading = answer.clone();
    let mut norm = dot(&residual, &answer);
    for iteration in 0..MOST_ITERATIONS {
        check_cancel(cancel)?;
        if norm <= f64::from(slack * slack) * velocities.len() as f64 || !norm.is_finite() {
            return Ok((iteration, true));
        }
        resist(&heading, false, &mut image)?;
        combine(&mut image, &push, |resisted, own| resisted + own);
        let length = (norm / dot(&heading, &image)) as f32;
        combine(velocities, &heading, |own, way| own + length * way);
        combine(impulses, &push, |own, way| own + length * way);
        combine(&mut residual, &image, |own, way| own - length * way);
        respond(&residual, &mut answer);
        let next = dot(&residual, &answer);
        let kept = (next / std::mem::replace(&mut norm, next)) as f32;
        combine(&mut push, &residual, |own, new| new + kept * own);
        combine(&mut heading, &answer, |own, new| new + kept * own);
    }
    Ok((MOST_ITERATIONS, false))
}

pub(super) fn combine(own: &mut [Vec4], other: &[Vec4], with: impl Fn(Vec4, Vec4) -> Vec4 + Sync) {
    own.par_chunks_mut(STRETCH).zip(other.par_chunks(STRETCH)).for_each(|(own, other)| {
        own.iter_mut().zip(other).for_each(|(own, other)| *own = with(*own, *other));
    });
}

fn dot(a: &[Vec4], b: &[Vec4]) -> f64 {
    let of_part =
        |(a, b): (&[Vec4], &[Vec4])| a.iter().zip(b).map(|(a, b)| a * b).sum::<Vec4>().element_sum();
    let parts: Vec<f32> = a.par_chunks(STRETCH).zip(b.par_chunks(STRETCH)).map(of_part).collect();
    parts.into_iter().map(f64::from).sum()
}

impl Neighbourhood {
    /// The changes of velocity that impulses give to liquid and to floes.
    pub fn respond(&self, positions: &[Vec4], impulses: &[Vec4], out: &mut [Vec4]) {
        out.copy_from_slice(impulses);
        combine(out, &self.system.gradients, |impulse, gradient| impulse * gradient.w);
        self.floes.stiffen(positions, out);
    }
}

/// A particle that a wall drags.
struct Drag {
    particle: usize,
    body: usize,
    lever: Vec3,
    flex: Vec3,
    /// The impulse for a unit of slip.
    grip: f32,
}

/// The viscous impulses of one step.
pub(super) struct Viscosity {
    /// Each particle's, times the step and what makes a sum over links a stress.
    values: Vec<f32>,
    is_uniform: bool,
    blended: Vec<Vec4>,
    drags: Vec<Drag>,
    /// By body: its twist, and how that answers to the slip of its particles once they all drag it.
    twists: Vec<Twist>,
    answers: Vec<Matrix6<f32>>,
}

impl ParticleSolver {
    /// `None` if the liquid is too thin to need it.
    pub(super) fn viscosity(&mut self, dt: f32, movers: &Movers) -> Result<Option<Viscosity>, Error> {
        let Some(kernel) = self.viscous_kernel else { return Ok(None) };
        let cloud = &self.state.cloud;
        let stuffs = &self.stuffs;
        self.kernels.search((&self.survey.rows, cloud), (kernel, PairVector::Viscous), &mut Vec::new())?;
        let of = |tag: &Tag| dt * stuffs[tag.source as usize].viscosity(tag.age);
        let slip = self.liquid.wall_slip / self.scale.spacing;
        let whole = self.walls.weight.at(0.5)[0];
        let drag = |wet: &super::walls::Wet| {
            let particle = wet.particle as usize;
            let body = wet.body as usize;
            let grip =
                of(&cloud.tags[particle]) * (wet.weight / whole).min(1.2) * f32::from(wet.distance < 1.0)
                    / (wet.distance.max(0.3) + slip);
            Drag {
                particle,
                body,
                lever: cloud.positions[particle].truncate() - movers.all[body].centre,
                flex: wet.flex,
                grip,
            }
        };
        let drags: Vec<Drag> = self.survey.wets.iter().map(drag).collect();
        let mut grips = vec![Matrix6::zeros(); movers.all.len()];
        for drag in drags.iter().filter(|drag| movers.all[drag.body].island.is_some()) {
            for along in Vec3::AXES.map(|axis| Vector6::from(Wrench::at(drag.lever, axis).to_array())) {
                grips[drag.body] += along * along.transpose() * drag.grip;
            }
        }
        let answer = |(mover, grip): (&crate::coupling::Mover, Matrix6<f32>)| {
            let mobility = (mover.mobility * mover.gain).cast::<f64>();
            let eased =
                (Matrix6::identity() + mobility * grip.cast::<f64>()).try_inverse().unwrap_or_default();
            (eased * mobility).cast()
        };
        let scale = stress_scale(&kernel);
        let values: Vec<f32> = cloud.tags.iter().map(|tag| scale * of(tag)).collect();
        Ok(Some(Viscosity {
            is_uniform: values.iter().all(|&value| value == values[0]),
            values,
            blended: Vec::new(),
            drags,
            twists: movers.all.iter().map(|mover| mover.twist).collect(),
            answers: movers.all.iter().zip(grips).map(answer).collect(),
        }))
    }
}

/// `2 (d + 2)`, corrected for how far the kernel's sum over a lattice is from its integral.
fn stress_scale(kernel: &SmoothingKernel) -> f32 {
    let dimensions = kernel.dimensions();
    2.0 * (dimensions + 2.0) * dimensions / kernel.over_lattice(|distance| -kernel.slope(distance) * distance)
}

impl Viscosity {
    /// Sets `out` to the impulses that resist `velocities`.
    pub fn resist(
        &mut self,
        kernels: &mut dyn Kernels,
        (velocities, walls_move): (&[Vec4], bool),
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let scale = if self.is_uniform {
            kernels.rub(PairVector::Viscous, false, velocities, out)?;
            self.values.first().copied().unwrap_or(0.0)
        } else {
            let blended = velocities.par_iter().zip(&self.values).with_min_len(STRETCH);
            blended.map(|(velocity, &value)| velocity.with_w(value)).collect_into_vec(&mut self.blended);
            kernels.rub(PairVector::Viscous, true, &self.blended, out)?;
            1.0
        };
        out.par_iter_mut().with_min_len(STRETCH).for_each(|own| *own *= -scale);
        self.drag(velocities, walls_move, |drag, impulse| out[drag.particle] += impulse.extend(0.0));
        Ok(())
    }

    /// Hands `take` each particle's impulse on its wall.
    fn drag(&self, velocities: &[Vec4], walls_move: bool, mut take: impl FnMut(&Drag, Vec3)) {
        let slip = |twists: &[Twist], drag: &Drag| {
            let Twist { linear, angular } = twists[drag.body];
            let flex = drag.flex * f32::from(walls_move);
            drag.grip * (velocities[drag.particle].truncate() - linear - angular.cross(drag.lever) - flex)
        };
        let mut twists: Vec<Twist> =
            self.twists.iter().map(|twist| twist.times(f32::from(walls_move))).collect();
        let mut pulls = vec![Wrench::default(); twists.len()];
        for drag in self.drags.iter().filter(|drag| drag.body + 1 < twists.len()) {
            pulls[drag.body] = pulls[drag.body].plus(1.0, Wrench::at(drag.lever, slip(&twists, drag)));
        }
        for ((twist, answer), pull) in twists.iter_mut().zip(&self.answers).zip(pulls) {
            *twist = twist.plus(1.0, Twist::from_array((answer * Vector6::from(pull.to_array())).into()));
        }
        self.drags.iter().for_each(|drag| take(drag, slip(&twists, drag)));
    }

    /// Hands the bodies their part, once the velocities are known.
    pub fn load(&self, velocities: &[Vec4], movers: &mut Movers) {
        self.drag(velocities, true, |drag, impulse| {
            let mover = &mut movers.all[drag.body];
            mover.taken = mover.taken.plus(1.0, Wrench::at(drag.lever, impulse));
        });
    }
}
