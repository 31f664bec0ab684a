//! Each stage, given the very inputs that its CPU twin had, gives the same outputs; and with one line of
//! its shader made wrong, it does not. An error is the largest difference over the largest value.

use std::sync::LazyLock;

use flotsam_sim::device::{Backend, CpuBackend, Obstacle, Particles, Stir, Stream, Wrench};
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::LiquidFrame;
use flotsam_sim::rigid::Motion;
use flotsam_sim::surface::{Surface, SurfaceSettings};
use flotsam_sim::{Effect, ForceState, Report};
use glam::Vec3;

use super::recording::Recording;
use super::{GO, gpu_or_skip, read, scenes};
use crate::blocks::multigrid::Multigrid;
use crate::liquid::backend::GpuBackend;
use crate::liquid::body_terms::Response;
use crate::liquid::stages::Stages;
use crate::runtime::Buffer;
use crate::{Gpu, Mesher};

static RECORDINGS: LazyLock<[Recording; 3]> = LazyLock::new(|| {
    [Recording::of(scenes::busy(), 6), Recording::of(scenes::flat(), 8), Recording::of(scenes::sticky(), 4)]
});

type Sabotage<'a> = (&'static str, &'a str, &'a str);

/// `sabotage` is a shader, a piece of it, and what to put in its place.
fn compare(tolerance: f32, sabotage: Sabotage, error_of: impl Fn(Bench) -> f32) {
    compare_among(&RECORDINGS[..], tolerance, sabotage, error_of);
}

/// On the one scene that has viscosity, tension, thin walls, a nozzle and sinks.
fn compare_sticky(tolerance: f32, sabotage: Sabotage, error_of: impl Fn(Bench) -> f32) {
    compare_among(&RECORDINGS[2..], tolerance, sabotage, error_of);
}

fn compare_among(
    recordings: &[Recording],
    tolerance: f32,
    sabotage: Sabotage,
    error_of: impl Fn(Bench) -> f32,
) {
    let Some(gpu) = gpu_or_skip() else { return };
    for (index, recording) in recordings.iter().enumerate() {
        let error = error_of(Bench::new(&gpu, recording));
        println!("scene {index}: error {error:e}, tolerance {tolerance:e}");
        assert!(error <= tolerance, "scene {index} is off by {error}");
    }
    let wrong = error_of(Bench::new(&gpu.sabotaged(sabotage.0, sabotage.1, sabotage.2), &recordings[0]));
    println!("with `{}`: error {wrong:e}", sabotage.2);
    assert!(wrong > 2.0 * tolerance, "a wrong shader is off by only {wrong}");
}

fn error(found: &[f32], expected: &[f32]) -> f32 {
    let largest = expected.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    assert!(largest > 0.0, "there is nothing to compare");
    if found.len() != expected.len() || !found.iter().all(|value| value.is_finite()) {
        return f32::INFINITY;
    }
    found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max) / largest
}

/// How far the points of one set are from their nearest in the other, and how much the values there differ.
/// Each row is a point and then its values, whose error is relative.
fn mismatch(found: &[Vec<f32>], expected: &[Vec<f32>]) -> f32 {
    if found.len() != expected.len() {
        return f32::INFINITY;
    }
    let mut sorted: Vec<&Vec<f32>> = found.iter().collect();
    sorted.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let largest =
        expected.iter().flat_map(|row| &row[3..]).fold(1e-20, |most: f32, value| most.max(value.abs()));
    let gap = |a: &[f32], b: &[f32]| {
        (0..a.len()).map(|i| (a[i] - b[i]).abs() / if i < 3 { 1.0 } else { largest }).fold(0.0, f32::max)
    };
    let nearest = |row: &Vec<f32>| {
        let [first, end] = [-0.1, 0.1].map(|reach| sorted.partition_point(|other| other[0] < row[0] + reach));
        sorted[first..end].iter().map(|other| gap(row, other)).fold(1.0, f32::min)
    };
    expected.iter().map(nearest).fold(0.0, f32::max)
}

/// A device at the start of the recorded step.
struct Bench<'a> {
    backend: GpuBackend,
    recording: &'a Recording,
}

impl<'a> Bench<'a> {
    fn new(gpu: &Gpu, recording: &'a Recording) -> Self {
        let before = &recording.projection;
        let mut backend = GpuBackend::new(gpu, recording.scene.liquid.as_ref().unwrap(), u64::MAX).unwrap();
        backend.load(Particles::clone(&before.particles), &before.obstacles, &GO).unwrap();
        let (stages, keys) = (&mut backend.stages, backend.tile_set.keys());
        stages.step = before.step;
        let shape = |stream: &Stream| Obstacle::at_rest(0, Motion::Static, stream.shape().clone());
        let shapes: Vec<_> = before.streams.iter().map(shape).collect();
        stages.solids.place(&mut stages.work, &before.obstacles, &shapes).unwrap();
        stages.arrange(keys, Multigrid::depth_for(keys)).unwrap();
        Self { backend, recording }
    }

    fn stages(&mut self) -> &mut Stages {
        &mut self.backend.stages
    }

    fn buffer(&mut self, name: &str) -> Buffer {
        let Stages { fields, pressure, spreading, .. } = self.stages();
        match name {
            "velocities" => fields.velocities.clone(),
            "openings" => fields.openings.clone(),
            "surpluses" => fields.surpluses.clone(),
            "fullness" => fields.fullness.clone(),
            "unpressed" => fields.unpressed.clone(),
            "pressure" => pressure.values.clone(),
            "spreading" => spreading.values.clone(),
            _ => fields.flow.clone(),
        }
    }

    /// The CPU's field, laid out as the device keeps it.
    fn expected(&mut self, name: &str) -> Vec<f32> {
        let (width, parts) = (self.buffer(name).stride() / 4, &self.recording.projection.taps.fields[name]);
        (0..parts[0].len() * width)
            .map(|i| parts.get(i % width).map_or(0.0, |part| part[i / width]))
            .collect()
    }

    fn give(&mut self, names: &[&str]) {
        for name in names {
            let (buffer, values, void) =
                (self.buffer(name), self.expected(name), self.stages().tiles.cells_for(0));
            self.stages().work.upload(&buffer, void, &values);
        }
    }

    fn error_in(&mut self, name: &str) -> f32 {
        let (buffer, count) = (self.buffer(name), self.backend.tile_set.count as usize);
        let cells = self.stages().tiles.cells_for(0)..self.stages().tiles.cells_for(count);
        error(&read(&mut self.stages().work, &buffer, cells), &self.expected(name))
    }

    fn solve_pressure(&mut self) {
        self.stages().cut_cells(true);
        self.give(&["velocities", "openings", "surpluses", "fullness"]);
        let before = &self.recording.projection;
        self.stages().prepare_faces(&before.streams, before.obstacles.len());
        self.stages().solve_pressure(&before.obstacles, &before.blocks, (1e-5, 300)).unwrap();
    }

    fn impulse_error(&mut self) -> f32 {
        let before = &self.recording.projection;
        self.solve_pressure();
        self.stages().find_impulses(&before.obstacles);
        let Stages { work, responses, .. } = self.stages();
        let found: Vec<_> =
            read(work, responses, 0..before.obstacles.len()).iter().map(Response::wrench).collect();
        let numbers = |all: &[Wrench]| all.iter().flat_map(|wrench| wrench.to_array()).collect::<Vec<_>>();
        error(&numbers(&found), &numbers(&before.impulses))
    }

    /// In the faces' velocities after all but the pressure.
    fn stress_error(mut self) -> f32 {
        self.solve_pressure();
        self.stages().apply_stress();
        self.error_in("unpressed")
    }

    /// Positions are in cells.
    fn particle_error(&mut self, expected: &Particles) -> f32 {
        let domain = self.stages().domain;
        let rows = |particles: &Particles| {
            let mut rows = Vec::new();
            particles.for_each(|key, values| {
                rows.push(
                    [&(domain.corner(key) + Vec3::from_slice(values)).to_array(), &values[3..]].concat(),
                )
            });
            rows
        };
        mismatch(&rows(&self.backend.particles().unwrap()().unwrap()), &rows(expected))
    }

    fn advection_error(mut self) -> f32 {
        let after = &self.recording.advection;
        let stayers = self.recording.projection.particles.count() - after.gone[0] - after.gone[1];
        assert!(after.particles.count() > stayers, "the step emits");
        self.give(&["flow"]);
        let gone =
            self.backend.advect(&after.obstacles, &after.traffic, &mut Report::default(), &GO).unwrap();
        self.particle_error(&after.particles) + f32::from(gone != after.gone)
    }

    fn cpu(&self) -> CpuBackend {
        let mut cpu = CpuBackend::new(self.recording.scene.liquid.as_ref().unwrap(), u64::MAX);
        cpu.load(Particles::clone(&self.recording.projection.particles), &[], &GO).unwrap();
        cpu
    }
}

#[test]
fn binning() {
    compare(0.0, ("binning", "this_step.reach.y", "-0.5"), |mut bench| {
        let (before, count) = (&bench.recording.projection, bench.backend.tile_set.count as usize);
        let Stages { work, tiles, .. } = bench.stages();
        let words: Vec<[i32; 32]> = read(work, tiles.header().0, 3..3 + 2 * count);
        let is_same =
            words.iter().map(|tile| glam::IVec3::from_slice(tile)).eq(before.taps.keys.iter().copied());
        bench.particle_error(&before.particles) + f32::from(!is_same)
    });
}

#[test]
fn particles_to_grid() {
    compare(
        1e-3,
        ("to_grid", "momentum += faces * velocity", "momentum += faces.yzx * velocity"),
        |mut bench| {
            bench.stages().transfer_to_grid();
            bench.error_in("velocities")
        },
    );
}

#[test]
fn cut_cells() {
    compare(1e-3, ("cut_cells", "0.5 + 2.0 * (", "0.5 + 1.8 * ("), |mut bench| {
        bench.stages().cut_cells(true);
        bench.error_in("openings").max(bench.error_in("surpluses"))
    });
}

#[test]
fn level_set() {
    compare(1e-4, ("level_set", "trust(own.w))", "1.0 - trust(own.w))"), |mut bench| {
        bench.give(&["velocities", "openings"]);
        bench.stages().find_level_set();
        bench.error_in("fullness")
    });
}

#[test]
fn pressure_with_bodies() {
    compare(1e-3, ("body_terms", "twist += response_to(", "twist += 0.9 * response_to("), |mut bench| {
        bench.solve_pressure();
        bench.error_in("pressure")
    });
}

#[test]
fn impulses() {
    compare(1e-3, ("body_terms", "sum += strand_sums", "sum -= strand_sums"), |mut bench| {
        bench.impulse_error()
    });
}

#[test]
fn viscous_stress() {
    compare_sticky(2e-3, ("stress", "vec3f(ends.xy, 0.0), 2.0", "vec3f(ends.xy, 0.0), 1.0"), |bench| {
        bench.stress_error()
    });
    compare_sticky(2e-3, ("grip", "fract(tags[i].material) / FULL_AGE", "0.0"), |bench| bench.stress_error());
}

#[test]
fn surface_tension() {
    compare_sticky(2e-3, ("tension", "0.5 * (dot(", "0.25 * (dot("), |bench| bench.stress_error());
}

#[test]
fn wetness_of_thin_walls() {
    compare_sticky(1e-3, ("occupancy", "(point - 0.5)", "point"), |mut bench| {
        let before = &bench.recording.projection;
        let (points, expected): (Vec<_>, Vec<_>) = before.gauges.iter().copied().unzip();
        let found =
            bench.backend.assemble(before.step, &before.obstacles, &[], &points, &mut Report::default(), &GO);
        error(&found.unwrap().wetness, &expected)
    });
}

#[test]
fn sinks_and_nozzles() {
    assert!(RECORDINGS[2].advection.gone.iter().all(|&count| count > 0));
    compare_sticky(1e-3, ("sinks", "sink >= sinks.y", "false"), |bench| bench.advection_error());
    compare_sticky(1e-3, ("inflow", "f32(own.row >> 16u)", "0.0"), |bench| bench.advection_error());
}

#[test]
fn forces() {
    compare(1e-3, ("forces", "scale *= 1.9", "scale *= 2.0"), |mut bench| {
        let (mut cpu, obstacles, mut state) =
            (bench.cpu(), &bench.recording.projection.obstacles, ForceState::default());
        (state.strength, state.radius, state.centre, state.vector) =
            (3.0, 0.3, Vec3::splat(0.4), Vec3::new(9.0, 2.0, 1.0));
        let mask = obstacles[0].solid.at(Pose::at(Vec3::splat(0.2)));
        let effects = [
            Effect::Wind,
            Effect::Vortex,
            Effect::Turbulence { period: 1.0, seed: 0 },
            Effect::Drag,
            Effect::Attractor,
        ];
        let stirs = effects.map(|effect| Stir {
            effect,
            state,
            mask: (effect == Effect::Drag).then(|| (mask.clone(), 5.0)),
        });
        for device in [&mut cpu as &mut dyn Backend, &mut bench.backend] {
            device.stir(&stirs, 0.1, obstacles, &mut Report::default()).unwrap();
        }
        bench.particle_error(&cpu.particles().unwrap()().unwrap())
    });
}

#[test]
fn volume_correction() {
    compare(1e-3, ("occupancy", "excess * trust(capacity)", "excess"), |mut bench| {
        bench.solve_pressure();
        bench.stages().solve_spreading();
        bench.error_in("spreading")
    });
}

#[test]
fn extrapolation() {
    compare(1e-4, ("extrapolate", "dot(normal, carried - travel)", "dot(normal, carried)"), |mut bench| {
        let pushed = &bench.recording.projection.pushed;
        bench.solve_pressure();
        bench.stages().apply_stress();
        bench.give(&["pressure", "spreading"]);
        // The stresses have a test of their own, at the looser tolerance of a solve.
        if bench.recording.scene.liquid.as_ref().unwrap().is_viscous() {
            bench.give(&["unpressed"]);
        }
        let stages = bench.stages();
        stages.solids.place(&mut stages.work, pushed, &[]).unwrap();
        stages.extend_flow(true);
        bench.error_in("flow")
    });
}

#[test]
fn grid_to_particles() {
    compare(1e-3, ("to_particles", "along.z * depth", "along.y * depth"), |bench| bench.advection_error());
}

#[test]
fn emission() {
    compare(1e-3, ("inflow", "shifted_down(bits, 21u)", "shifted_down(bits, 20u)"), |bench| {
        bench.advection_error()
    });
}

#[test]
fn speed_limit() {
    compare(1e-6, ("to_particles", "speed > speed_limit", "speed > 1.1 * speed_limit"), |mut bench| {
        let (mut cpu, limit) = (bench.cpu(), 0.5 * bench.backend.census().top_speed);
        [&mut cpu as &mut dyn Backend, &mut bench.backend]
            .into_iter()
            .for_each(|device| device.limit_speed(limit).unwrap());
        bench.particle_error(&cpu.particles().unwrap()().unwrap())
    });
}

#[test]
fn settling() {
    compare(1e-2, ("occupancy", "volume >= enough_cells", "volume >= 0.0"), |mut bench| {
        let (mut cpu, obstacles) = (bench.cpu(), &bench.recording.projection.obstacles);
        for device in [&mut cpu as &mut dyn Backend, &mut bench.backend] {
            // The first is content at once, and the second never.
            for enough in [1.0, 1e9] {
                device.settle(enough, obstacles, &mut Report::default(), &GO).unwrap();
            }
        }
        bench.particle_error(&cpu.particles().unwrap()().unwrap())
    });
}

#[test]
fn packing() {
    // One step of a velocity's code.
    compare(3e-3, ("pack", "* STEPS_PER_CELL - 0.5", "* STEPS_PER_CELL + 0.5"), |mut bench| {
        let rows = |frame: &LiquidFrame| {
            frame
                .positions()
                .zip(frame.velocities())
                .map(|(at, velocity)| [(at / frame.cell()).to_array(), velocity.to_array()].concat())
                .collect::<Vec<_>>()
        };
        let [found, expected] =
            [bench.backend.frame(), bench.cpu().frame()].map(|frame| rows(frame.unwrap().fetch().unwrap()));
        mismatch(&found, &expected)
    });
}

#[test]
fn surface() {
    compare(1e-2, ("nets", "ends.x / (ends.x - ends.y)", "0.5"), |mut bench| {
        let Recording { scene, frame, .. } = bench.recording;
        let solids: Vec<_> =
            scene.bodies.iter().zip(&frame.bodies).map(|(body, at)| (&*body.shape, at.pose)).collect();
        let (liquid, settings) = (frame.fetch_liquid().unwrap().unwrap(), SurfaceSettings::default());
        let mesh = Mesher::new(&bench.stages().work.gpu)
            .unwrap()
            .mesh(liquid, &solids, settings, &mut Vec::new(), &GO)
            .unwrap();
        let (found, expected) =
            (mesh.fetch(&GO).unwrap(), Surface::new(liquid, &solids, settings, &GO).unwrap());
        let rows = |surface: &Surface| {
            surface
                .positions
                .iter()
                .zip(&surface.normals)
                .map(|(at, normal)| [(at / liquid.cell()).to_array(), normal.to_array()].concat())
                .collect::<Vec<_>>()
        };
        let triangles = f32::from(found.triangles.len() != expected.triangles.len());
        mismatch(&rows(&found), &rows(&expected))
            + triangles
            + (found.volume() / expected.volume() - 1.0).abs() as f32
    });
}
