//! SPH's kernels against their CPU twins, from the same input at every call of a real run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flotsam_sim::device::{Cloud, CpuKernels, Kernel, Kernels, Rows, Sums, Sweep, System, Vectors};
use flotsam_sim::geometry::{Bounds, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, Liquid, Material};
use flotsam_sim::particles::Method;
use flotsam_sim::rigid::Body;
use flotsam_sim::{Drive, Error, Scene, World};
use glam::{Vec3, Vec4, vec3};

use super::{GO, gpu_or_skip};
use crate::Gpu;
use crate::particles::GpuKernels;

/// Two liquids, thick and with tension, round a light box.
fn scene(is_flat: bool) -> Scene {
    let block = |size| Arc::new(Shape::primitive(Primitive::Box { size }));
    let mut liquid = Liquid::of_particles(Bounds::new(Vec3::ZERO, vec3(0.6, 0.6, 0.3)), 0.04, Method::Sph);
    let (mut oil, mut poured) =
        (Material::default(), Emitter::new(block(Vec3::splat(0.3)), Pose::at(vec3(0.1, 0.3, 0.15)), Vec3::X));
    (oil.density, oil.viscosity, poured.source) = (Some(700.0), 20.0, 1);
    (liquid.flat, liquid.surface_tension) = (is_flat, 0.5);
    liquid.materials.push(oil);
    liquid.particles.as_mut().unwrap().contact_angle = 0.5;
    liquid.fills =
        vec![Emitter::new(block(vec3(0.6, 0.2, 0.3)), Pose::at(vec3(0.3, 0.1, 0.15)), Vec3::ZERO), poured];
    let (mut scene, mut body) =
        (Scene::default(), Body::new(block(Vec3::splat(0.15)), Pose::at(vec3(0.42, 0.16, 0.15))));
    body.density = 200.0;
    (scene.liquid, scene.bodies) = (Some(liquid), vec![body]);
    scene
}

/// The largest difference in each result, as a share of its largest value.
type Differences = Arc<Mutex<BTreeMap<&'static str, f32>>>;

/// Goes on from the CPU's results.
struct Twins(CpuKernels, GpuKernels, Differences);

impl Twins {
    fn compare<T: bytemuck::Pod>(&self, what: &'static str, cpu: &[T], gpu: &[T]) {
        let [cpu, gpu]: [&[f32]; 2] = [cpu, gpu].map(bytemuck::cast_slice);
        assert_eq!(cpu.len(), gpu.len(), "{what}");
        let most = cpu.iter().fold(1e-3, |most: f32, own| most.max(own.abs()));
        let mut all = self.2.lock().unwrap();
        let worst = all.entry(what).or_default();
        cpu.iter()
            .zip(gpu)
            .for_each(|(a, b)| *worst = worst.max(if b.is_finite() { (a - b).abs() / most } else { 1.0 }));
    }
}

impl Kernels for Twins {
    fn search(
        &mut self,
        sorted: (&Rows, &Cloud),
        pairs: (Kernel, Vectors),
        sums: &mut Vec<Sums>,
    ) -> Result<(), Error> {
        let mut theirs = Vec::new();
        self.0.search(sorted, pairs, sums)?;
        self.1.search(sorted, pairs, &mut theirs)?;
        self.compare("search", sums, &theirs);
        Ok(())
    }

    fn rub(
        &mut self,
        lists: Vectors,
        blends: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let mut theirs = out.to_vec();
        self.0.rub(lists, blends, velocities, out)?;
        self.1.rub(lists, blends, velocities, &mut theirs)?;
        self.compare(if blends { "viscosity" } else { "damping" }, out, &theirs);
        Ok(())
    }

    fn contrast(&mut self, kinds: &[f32], out: &mut [Vec4]) -> Result<(), Error> {
        let mut theirs = out.to_vec();
        self.0.contrast(kinds, out).and(self.1.contrast(kinds, &mut theirs))?;
        self.compare("contrast", out, &theirs);
        Ok(())
    }

    fn shrink(
        &mut self,
        kernel: Kernel,
        known: (&[Vec4], &[f32]),
        pulls: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let mut theirs = out.to_vec();
        self.0.shrink(kernel, known, pulls, out).and(self.1.shrink(kernel, known, pulls, &mut theirs))?;
        self.compare("tension", out, &theirs);
        Ok(())
    }

    fn begin(&mut self, system: &System, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        self.0.begin(system, velocities, impulses).and(self.1.begin(system, velocities, impulses))
    }

    fn push(&mut self, system: &System, velocities: &[Vec4]) -> Result<Vec<f32>, Error> {
        let own = self.0.push(system, velocities)?;
        let theirs = self.1.push(system, velocities)?;
        self.compare("wet", &own, &theirs);
        Ok(own)
    }

    fn sweep(&mut self, system: &System, wall_rates: &[f32]) -> Result<Sweep, Error> {
        let [own, theirs] = [self.0.sweep(system, wall_rates)?, self.1.sweep(system, wall_rates)?];
        self.compare("sweep", &[own], &[theirs]);
        Ok(own)
    }

    fn advance(&mut self, momentum: f32) {
        self.0.advance(momentum);
        self.1.advance(momentum);
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        let mut theirs = (Vec::new(), Vec::new());
        self.0.end(velocities, impulses)?;
        self.1.end(&mut theirs.0, &mut theirs.1)?;
        self.compare("velocities", velocities, &theirs.0);
        self.compare("impulses", impulses, &theirs.1);
        Ok(())
    }
}

/// The results that differ by more than rounding.
fn mismatches(gpu: &Gpu, is_flat: bool) -> Vec<&'static str> {
    let (scene, differences) = (scene(is_flat), Differences::default());
    let twins = Twins(CpuKernels::default(), GpuKernels::new(gpu).unwrap(), differences.clone());
    let mut world = World::with_kernels(scene.clone(), Box::new(twins), &GO).unwrap();
    world.advance(0.05, &[Drive::still(&scene)], &GO).unwrap();
    let differences = differences.lock().unwrap();
    println!("{differences:?}");
    assert_eq!(differences.len(), 9, "every kernel must run");
    differences.iter().filter(|(_, difference)| **difference > 5e-3).map(|(what, _)| *what).collect()
}

#[test]
fn each_sph_kernel_matches_its_cpu_twin_and_a_wrong_one_does_not() {
    let Some(gpu) = gpu_or_skip() else { return };
    [false, true].into_iter().for_each(|is_flat| assert_eq!(mismatches(&gpu, is_flat), [""; 0]));
    for (file, right, wrong, what) in [
        ("search", "2 * kernel.span.x + 1", "kernel.span.x + 1", "search"),
        ("pair_forces", "pull *= 2.0", "pull *= 1.9", "viscosity"),
        ("pair_forces", "1.0 - UNLIKENESS", "0.8", "tension"),
        ("sweeps", "+ row.wall_rate", "", "impulses"),
    ] {
        assert!(mismatches(&gpu.sabotaged(file, right, wrong), false).contains(&what), "{what}");
    }
}

#[test]
fn sph_repeats_and_resumes_to_the_bit_and_moves_a_body_as_the_cpu_does() {
    let Some(gpu) = gpu_or_skip() else { return };
    let scene = scene(false);
    let advance = |world: &mut World| {
        world.advance(0.1, &[Drive::still(&scene)], &GO).unwrap();
        let mut bits = Vec::new();
        world.digest(&mut |bytes| bits.extend_from_slice(bytes));
        (bits, world.frame().unwrap().bodies[0].centre)
    };
    let [mut first, mut resumed] = [(); 2].map(|()| gpu.world(scene.clone(), &GO).unwrap());
    let (mut on_cpu, waits) = (World::new(scene.clone(), &GO).unwrap(), gpu.traffic().waits);
    advance(&mut first);
    advance(&mut on_cpu);
    resumed.restore(&first.save().unwrap().into_bytes().unwrap(), &GO).unwrap();
    let [(bits, centre), (again, _), (_, expected)] = [&mut first, &mut resumed, &mut on_cpu].map(advance);
    assert!(bits == again && gpu.traffic().waits > waits);
    assert!(centre.distance(expected) < 0.004 && centre.y > 0.19, "{centre} for {expected}");
}
