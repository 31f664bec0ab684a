//! Moving particle hydrodynamics (Kondo 2021), with passively moving solids (Negishi et al. 2024).
//!
//! Pressure is `λ × the rate of compression + κ × the compression`. The first part and viscosity are implicit, in one
//! symmetric system. The particles that fill a body take part in it, and are made rigid again in every iteration: after
//! the last alone, they would jump back into the liquid, and that compression would be new energy.
//!
//! A body that is not filled meets the liquid through its distance field, and its twist is an unknown of the same system.
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3, Vec4};
use rayon::prelude::*;

use super::ParticleLiquid;
use super::cloud::{BLOCK, Cloud, OF_BODY, Rows, Tag};
use super::implicit;
use super::kernel::{SmoothingKernel, WallWeight};
use super::neighbours::{GROUP, Neighbours, PairVector, for_each_group};
use super::samples::within;
use super::walls::FIELD_CELL;
use super::{Method, ParticleSolver};
use crate::Coupling;
use crate::coupling::{LinkedBody, Movers, Scale};
use crate::error::Error;
use crate::rigid::{Bodies, Motion, Twist, Wrench};

/// In spacings.
pub(super) const PRESSURE_RADIUS: f32 = 1.75;
pub(super) const VISCOUS_RADIUS: f32 = 3.5;
/// Without a bulk modulus, the deepest liquid is compressed by about this share.
const COMPRESSION: f32 = 0.003;
/// `λ` is at least this many times `κ` times the step. Under 1, the explicit part of the pressure would add energy.
const LEAST_BULK_VISCOSITY: f32 = 1.5;

/// The most spacings that sound may cross in a step. With more, what the step leaves out of the compression adds energy.
pub(super) const SOUND_TRAVEL: f32 = 6.0;

impl ParticleLiquid {
    /// Of an MPH liquid, in pascals.
    pub fn bulk_modulus(&self) -> Option<f32> {
        let Method::Mph { bulk_modulus, .. } = self.method else { return None };
        let domain = self.lattice();
        let head = |emitter: &crate::emit::Emitter| {
            let top = emitter.shape.bounds().moved(emitter.pose).intersection(self.tank).max.y;
            let speed = emitter.velocity.length() + emitter.outward_speed(emitter.flow, &domain);
            top - self.tank.min.y + speed * speed / (2.0 * 9.81)
        };
        let head = self.fills.iter().chain(&self.inflows).map(head).fold(10.0 * self.spacing, f32::max);
        Some(bulk_modulus.unwrap_or(self.density * 9.81 * head / COMPRESSION))
    }
}

fn is_moved(body: &LinkedBody) -> bool {
    (body.motion, body.link.direction) == (Motion::Dynamic, Coupling::TwoWay) && body.link.strength > 0.0
}

/// Whether bodies float in a tank of thin liquid. Under its own weight that would lock together with Kondo's kernel, and
/// lodge between a body's particles: either keeps a swamped deck under. So it has the spline, and meets distance fields.
pub(super) fn floats_on_fields(liquid: &ParticleLiquid, bodies: &[LinkedBody]) -> bool {
    liquid.has_tank && !liquid.is_viscous() && bodies.iter().any(is_moved)
}

/// The particles that fill a body, in its own axes, each with its allowance.
type Filling = Arc<[(Vec3, f32)]>;

/// The bodies that are made of particles.
pub(super) struct Interiors {
    scale: Scale,
    /// By body.
    all: Vec<Option<Filling>>,
}

impl Interiors {
    pub fn new(
        liquid: &ParticleLiquid,
        kernel: &SmoothingKernel,
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let scale = liquid.scale();
        let wall = WallWeight::new(kernel);
        let interior = |body: &LinkedBody| {
            let is_filled = liquid.bulk_modulus().is_some() && !floats_on_fields(liquid, bodies);
            if !(is_filled && is_moved(body) && body.shape.thickness().is_none()) {
                return Ok(None);
            }
            let solid = body.shape.solid(FIELD_CELL * scale.spacing, cancel)?;
            let middle =
                scale.is_flat.then(|| body.pose.inverse().apply(body.pose.position.with_z(scale.origin.z)).z);
            let mut cloud = Cloud::default();
            let mut rows = Rows::new(kernel.radius);
            let mut sums = Vec::new();
            for point in within(&body.shape, &solid, scale.spacing, middle) {
                cloud.push(point / scale.spacing, Vec3::ZERO, Tag::default());
            }
            rows.sort(&mut cloud);
            Neighbours::default().find(&rows, &cloud.positions, (*kernel, PairVector::Gradient), &mut sums);
            // With liquid in its place outside, each particle is then just at rest.
            let particles = cloud.positions.iter().zip(sums).map(|(point, sums)| {
                let point = point.truncate() * scale.spacing;
                let outside = wall.at((-solid.distance(point) / scale.spacing).max(0.5))[0];
                (point, (sums.weight + outside - kernel.rest()).max(0.0))
            });
            Ok((cloud.count() > 0).then(|| particles.collect()))
        };
        Ok(Self { scale, all: bodies.iter().map(interior).collect::<Result<_, Error>>()? })
    }

    pub fn has(&self, body: usize) -> bool {
        self.all[body].is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.all.iter().all(Option::is_none)
    }

    pub fn remove(&self, cloud: &mut Cloud) {
        if !self.is_empty() {
            cloud.retain(|_, tag| tag.body().is_none());
        }
    }

    /// Puts the particles where the bodies are.
    pub fn place(&self, cloud: &mut Cloud, bodies: &Bodies) {
        self.remove(cloud);
        for (body, interior) in self.all.iter().enumerate().filter(|(body, _)| bodies.motion(*body).is_some())
        {
            let pose = bodies.body(body).pose;
            for &(point, allowance) in interior.iter().flat_map(|filling| filling.iter()) {
                let tag = Tag { allowance, solid: OF_BODY | body as u32, ..Tag::default() };
                cloud.push(self.scale.local(pose.apply(point)), Vec3::ZERO, tag);
            }
        }
    }
}

impl ParticleSolver {
    /// `κ`, in the solver's units; 0 for SPH.
    pub(super) fn stiffness(&self) -> f32 {
        self.liquid.bulk_modulus().unwrap_or(0.0) / (self.liquid.density * self.scale.spacing.powi(2))
    }

    /// Gives the particles of bodies the velocities that those would end the step with if they were dry.
    pub(super) fn move_interiors(&mut self, movers: &Movers) {
        if self.interiors.is_empty() {
            return;
        }
        let mut all = movers.all.clone();
        movers.released().for_each(|(body, twist)| all[body].twist = twist);
        let Cloud { positions, velocities, tags } = &mut self.state.cloud;
        for (at, body) in tags.iter().enumerate().filter_map(|(at, tag)| Some((at, tag.body()?))) {
            velocities[at] = all[body].velocity_at(positions[at].truncate()).extend(0.0);
        }
    }

    /// The step's pressure and viscosity. Velocities end within `slack` of the answer.
    pub(super) fn compress(
        &mut self,
        (dt, slack): (f32, f32),
        movers: &mut Movers,
        cancel: &AtomicBool,
    ) -> Result<(u32, bool), Error> {
        let mut viscosity = self.viscosity(dt, movers)?;
        let stiffness = self.stiffness();
        let given = match self.liquid.method {
            Method::Mph { bulk_viscosity: Some(own), .. } => {
                own / (self.liquid.density * self.scale.spacing.powi(2))
            }
            _ => 0.0,
        };
        let resistance = dt * given.max(LEAST_BULK_VISCOSITY * stiffness * dt);
        let Self { survey, state, impulses, .. } = self;
        let (Cloud { positions, velocities, tags }, Some(cpu)) = (&mut state.cloud, self.kernels.on_cpu())
        else {
            return Err(Error::Device("no GPU kernel steps MPH".into()));
        };
        let links = survey.links(positions, movers);
        let known: Vec<f32> = survey.excesses.iter().map(|excess| dt * stiffness * excess.max(0.0)).collect();
        // After the particles' velocities come two entries for each body's twist.
        let count = velocities.len();
        let mut twists = movers.all.iter().map(|mover| mover.twist).collect::<Vec<_>>();
        movers.released().for_each(|(body, twist)| twists[body] = twist);
        velocities.extend(twists.into_iter().flat_map(|twist| entries(twist.linear, twist.angular)));
        let wetting = || links.iter().map(|link| (survey.system.wet[link.wet] as usize, link));
        let gradients = &survey.system.gradients[..];
        let press = |lists: &Neighbours, velocities: &[Vec4], is_whole: bool, impulses: &mut [f32]| {
            for_each_group!(lists, impulses, |simd, group| (group.first..count)
                .zip(<[f32; GROUP]>::from(group.dotted(velocities)))
                .map(|(at, sum)| {
                    resistance * (gradients[at].dot(velocities[at]) - sum) + f32::from(is_whole) * known[at]
                }));
            for (at, link) in wetting() {
                let rate = link.push.power(twist_in(&velocities[count..], link.body));
                impulses[at] -= resistance * (rate + f32::from(is_whole) * link.flex);
            }
        };
        let push = |lists: &Neighbours, impulses: &[f32], out: &mut [Vec4]| {
            let (out, on_bodies) = out.split_at_mut(count);
            lists.scale(impulses, out, |at, sum| sum + impulses[at] * gradients[at].with_w(0.0));
            on_bodies.fill(Vec4::ZERO);
            for (at, link) in wetting() {
                let impulse = link.push.times(impulses[at]);
                let pushed = entries(impulse.linear, impulse.angular);
                on_bodies[2 * link.body..].iter_mut().zip(pushed).for_each(|(own, pushed)| *own -= pushed);
            }
        };

        // The guess is what the last step's pressure would do.
        tags.par_iter().with_min_len(4 * BLOCK).map(|tag| dt * tag.pressure).collect_into_vec(impulses);
        let [mut gained, mut spare] = [(); 2].map(|()| vec![Vec4::ZERO; velocities.len()]);
        push(&cpu.gradients, impulses, &mut spare);
        implicit::combine(&mut gained, &spare, |_, resisted| -resisted);
        let lever = |(at, tag): (usize, &Tag)| {
            tag.body().map(|body| (at, body, positions[at].truncate() - movers.all[body].centre))
        };
        let solids: Vec<(usize, usize, Vec3)> = tags.iter().enumerate().filter_map(lever).collect();
        let gather = |impulses: &[Vec4]| {
            let mut sums: Vec<[DVec3; 2]> = impulses[count..]
                .as_chunks()
                .0
                .iter()
                .map(|own| own.map(|own| own.truncate().as_dvec3()))
                .collect();
            for &(at, body, lever) in &solids {
                let Wrench { linear, angular } = Wrench::at(lever, impulses[at].truncate());
                sums[body] = [sums[body][0] + linear.as_dvec3(), sums[body][1] + angular.as_dvec3()];
            }
            sums.into_iter()
                .map(|[linear, angular]| Wrench { linear: linear.as_vec3(), angular: angular.as_vec3() })
                .collect::<Vec<_>>()
        };
        let respond = |impulses: &[Vec4], out: &mut [Vec4]| {
            survey.respond(positions, &impulses[..count], &mut out[..count]);
            let twists = movers.answers(&gather(impulses));
            out[count..]
                .iter_mut()
                .zip(twists.iter().copied().flat_map(|twist| entries(twist.linear, twist.angular)))
                .for_each(|(out, own)| *out = own);
            for &(at, body, lever) in &solids {
                out[at] = (twists[body].linear + twists[body].angular.cross(lever)).extend(0.0);
            }
        };
        let resist = |velocities: &[Vec4], is_whole: bool, out: &mut [Vec4]| {
            press(&cpu.gradients, velocities, is_whole, impulses);
            push(&cpu.gradients, impulses, out);
            if let Some(viscosity) = &mut viscosity {
                viscosity.resist(cpu, (&velocities[..count], is_whole), &mut spare[..count])?;
                implicit::combine(&mut out[..count], &spare[..count], |own, more| own + more);
            }
            Ok(())
        };
        let outcome = implicit::solve((velocities, &mut gained), respond, resist, slack, cancel);
        let gained = gather(&gained);

        press(&cpu.gradients, velocities, true, impulses);
        tags.iter_mut().zip(&*impulses).for_each(|(tag, impulse)| tag.pressure = impulse / dt);
        velocities.truncate(count);
        viscosity.inspect(|viscosity| viscosity.load(velocities, movers));
        let before: Vec<Wrench> = movers.all.iter().map(|mover| mover.taken).collect();
        survey.load(positions, impulses, movers);
        // A body in the solve takes exactly what the liquid lost, and not what the last pressures would give it.
        for ((mover, before), gained) in movers.all.iter_mut().zip(before).zip(gained) {
            if mover.island.is_some() {
                mover.taken = before.plus(1.0, gained);
            }
        }
        outcome
    }
}

fn entries(linear: Vec3, angular: Vec3) -> [Vec4; 2] {
    [linear.extend(0.0), angular.extend(0.0)]
}

fn twist_in(entries: &[Vec4], body: usize) -> Twist {
    Twist { linear: entries[2 * body].truncate(), angular: entries[2 * body + 1].truncate() }
}
