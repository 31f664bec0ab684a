//! Forces that are linear in the velocities at the end of a step, found by conjugate gradients.
//!
//! Viscosity acts along the line between each pair (Weiler et al. 2018; Kondo 2021), so it does not brake rigid rotation.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};
use rapier3d::na::{Matrix6, Vector6};
use rayon::prelude::*;

use super::Solver;
use super::cloud::{BLOCK, Tag};
use super::kernel::Kernel;
use super::kernels::Kernels;
use super::movers::Movers;
use super::neighbours::Vectors;
use crate::error::{Error, check_cancel};
use crate::rigid::Wrench;

const MOST_ITERATIONS: u32 = 2000;
const STRETCH: usize = 4 * BLOCK;

/// Solves `mass × (velocity − start) + resistance(velocity) = 0`, from a guess in `velocities`. `resist` is told whether
/// to include its constant part. Returns the iterations, and whether velocities are then within `slack` on average.
///
/// Masses are the only preconditioner, so every iterate has the momenta of the guess.
pub(super) fn solve(
    (starts, velocities): (&[Vec4], &mut [Vec4]),
    gradients: &[Vec4],
    mut resist: impl FnMut(&[Vec4], bool, &mut [Vec4]) -> Result<(), Error>,
    slack: f32,
    cancel: &AtomicBool,
) -> Result<(u32, bool), Error> {
    let total = |sums: Vec<f32>| sums.into_iter().map(f64::from).sum::<f64>();
    let mut image = vec![Vec4::ZERO; starts.len()];
    resist(velocities, true, &mut image)?;
    // The residuals are kept divided by the masses.
    let residual = |at: usize| starts[at] - velocities[at] - image[at] * gradients[at].w;
    let mut residuals: Vec<Vec4> =
        (0..starts.len()).into_par_iter().with_min_len(STRETCH).map(residual).collect();
    let energy = |(own, gradients): (&[Vec4], &[Vec4])| {
        own.iter().zip(gradients).map(|(own, gradient)| own.length_squared() / gradient.w).sum::<f32>()
    };
    let mut norm =
        total(residuals.par_chunks(STRETCH).zip(gradients.par_chunks(STRETCH)).map(energy).collect());
    let (mut heading, enough) = (residuals.clone(), f64::from(slack * slack) * starts.len() as f64);
    for iteration in 0..MOST_ITERATIONS {
        check_cancel(cancel)?;
        if norm <= enough || !norm.is_finite() {
            return Ok((iteration, true));
        }
        resist(&heading, false, &mut image)?;
        let parts =
            image.par_chunks_mut(STRETCH).zip(heading.par_chunks(STRETCH)).zip(gradients.par_chunks(STRETCH));
        let curvatures = parts.map(|((images, heading), gradients)| {
            let terms = images.iter_mut().zip(heading).zip(gradients).map(|((image, own), gradient)| {
                *image = *image * gradient.w + own;
                image.dot(*own) / gradient.w
            });
            terms.sum::<f32>()
        });
        let length = (norm / total(curvatures.collect())) as f32;
        let parts = velocities.par_chunks_mut(STRETCH).zip(residuals.par_chunks_mut(STRETCH)).enumerate();
        let norms = parts.map(|(number, (velocities, residuals))| {
            let first = number * STRETCH;
            velocities.iter_mut().zip(&heading[first..]).for_each(|(own, heading)| *own += length * heading);
            residuals.iter_mut().zip(&image[first..]).for_each(|(own, image)| *own -= length * image);
            energy((residuals, &gradients[first..]))
        });
        let next = total(norms.collect());
        let kept = (next / std::mem::replace(&mut norm, next)) as f32;
        heading
            .par_iter_mut()
            .zip(&residuals)
            .with_min_len(STRETCH)
            .for_each(|(own, new)| *own = new + kept * *own);
    }
    Ok((MOST_ITERATIONS, false))
}

/// A particle that a wall drags.
struct Drag {
    particle: usize,
    body: usize,
    lever: Vec3,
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
    twists: Vec<Wrench>,
    answers: Vec<Matrix6<f32>>,
}

impl Solver {
    /// `None` if the liquid is too thin to need it.
    pub(super) fn viscosity(&mut self, dt: f32, movers: &Movers) -> Result<Option<Viscosity>, Error> {
        let Some(kernel) = self.viscous_kernel else { return Ok(None) };
        let (cloud, stuffs) = (&self.state.cloud, &self.stuffs);
        self.kernels.search((&self.survey.rows, cloud), (kernel, Vectors::Links), &mut Vec::new())?;
        let of = |tag: &Tag| dt * stuffs[tag.source as usize].viscosity(tag.age);
        let (slip, whole) = (self.liquid.wall_slip / self.scale.spacing, self.walls.weight.at(0.5)[0]);
        let drag = |wet: &super::walls::Wet| {
            let (particle, body) = (wet.particle as usize, wet.body as usize);
            let grip =
                of(&cloud.tags[particle]) * (wet.weight / whole).min(1.2) / (wet.distance.max(0.3) + slip);
            Drag {
                particle,
                body,
                lever: cloud.positions[particle].truncate() - movers.all[body].centre,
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
        let answer = |(mover, grip): (&super::movers::Mover, Matrix6<f32>)| {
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
fn stress_scale(kernel: &Kernel) -> f32 {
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
            kernels.rub(Vectors::Links, false, velocities, out)?;
            self.values.first().copied().unwrap_or(0.0)
        } else {
            let blended = velocities.par_iter().zip(&self.values).with_min_len(STRETCH);
            blended.map(|(velocity, &value)| velocity.with_w(value)).collect_into_vec(&mut self.blended);
            kernels.rub(Vectors::Links, true, &self.blended, out)?;
            1.0
        };
        out.par_iter_mut().with_min_len(STRETCH).for_each(|own| *own *= -scale);
        self.drag(velocities, walls_move, |drag, impulse| out[drag.particle] += impulse.extend(0.0));
        Ok(())
    }

    /// Hands `take` each particle's impulse on its wall.
    fn drag(&self, velocities: &[Vec4], walls_move: bool, mut take: impl FnMut(&Drag, Vec3)) {
        let slip = |twists: &[Wrench], drag: &Drag| {
            let Wrench { linear, angular } = twists[drag.body];
            drag.grip * (velocities[drag.particle].truncate() - linear - angular.cross(drag.lever))
        };
        let mut twists: Vec<Wrench> =
            self.twists.iter().map(|twist| twist.times(f32::from(walls_move))).collect();
        let mut pulls = vec![Wrench::default(); twists.len()];
        for drag in self.drags.iter().filter(|drag| drag.body + 1 < twists.len()) {
            pulls[drag.body] = pulls[drag.body].plus(1.0, Wrench::at(drag.lever, slip(&twists, drag)));
        }
        for ((twist, answer), pull) in twists.iter_mut().zip(&self.answers).zip(pulls) {
            *twist = twist.plus(1.0, Wrench::from_array((answer * Vector6::from(pull.to_array())).into()));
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
