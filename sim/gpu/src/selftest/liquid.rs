//! Each stage of the liquid on a grid, and its mesher, from a step that the CPU recorded.

use std::sync::Arc;

use flotsam_sim::SolverId;
use flotsam_sim::device::{Assembly, AttachedLiquid, Backend, ForceField, Moments, Wrench};
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::LiquidFrame;
use flotsam_sim::surface::{Surface, SurfaceSettings};
use flotsam_sim::{Effect, Error, ForceState, Report, Stage};
use glam::{IVec3, Vec3};

use super::bench::Bench;
use super::comparison::{Comparison, mismatch, relative_error, timed, worst};
use super::recording::Recording;
use super::{GO, Subject, read, scenes};
use crate::Mesher;
use crate::liquid::body_terms::Response;
use crate::liquid::stages::Stages;

type ErrorOf = fn(&mut Bench) -> Result<f32, Error>;

pub(super) fn subjects() -> Result<Vec<Subject>, Error> {
    let all = [
        Arc::new(Recording::of(scenes::busy(), 6)?),
        Arc::new(Recording::of(scenes::flat(), 8)?),
        Arc::new(Recording::of(scenes::sticky(), 4)?),
        Arc::new(Recording::of(scenes::tray(false), 5)?),
        Arc::new(Recording::of(scenes::tray(true), 5)?),
    ];
    // Only this one has viscosity, tension and padding.
    let sticky = &all[2..3];
    let (solid, thin_walled) = all.split_at(3);
    let first_step = |scene| Recording::of_first_step(scene).map(Arc::new);
    let for_binning = [&all[..], &[first_step(scenes::plank())?]].concat();
    let bubbles = [Arc::new(Recording::of(scenes::bubbles(), 3)?)];
    let with_air = [&all[..], &bubbles].concat();
    let with_sealed_and_parting = [
        &with_air[..],
        &[first_step(scenes::piston(0.21))?, first_step(scenes::piston(0.002))?, first_step(scenes::toss())?],
    ]
    .concat();
    let subject = |name, recordings: &[Arc<Recording>], tolerance: f32, error_of: ErrorOf| {
        Subject::new(name, recordings.to_vec(), move |gpu, recording| {
            let mut bench = Bench::new(gpu, recording)?;
            let error = error_of(&mut bench)?;
            Ok(vec![Comparison {
                part: "",
                error,
                tolerance,
                cpu_time: bench.cpu_time,
                gpu_time: bench.gpu_time,
            }])
        })
    };
    Ok(vec![
        subject("liquid: binning", &for_binning, 0.0, binning),
        subject("liquid: particles to grid", &all, 1e-3, particles_to_grid),
        subject("liquid: cut cells", &with_sealed_and_parting, 1e-3, cut_cells),
        subject("liquid: level set", &all, 1e-4, level_set),
        subject("liquid: air", &with_air, 1e-4, air),
        subject("liquid: wetness of padding", sticky, 1e-3, wetness),
        subject("liquid: on thin walls", thin_walled, 1e-3, attached),
        subject("liquid: pressure with bodies", &with_sealed_and_parting, 1e-3, pressure),
        subject("liquid: impulses on bodies", &all, 1e-3, impulses),
        subject("liquid: viscosity and tension", sticky, 2e-3, stress),
        subject("liquid: volume correction", &with_air, 1e-3, volume_correction),
        subject("liquid: extrapolation", &all, 1e-4, extrapolation),
        subject("liquid: advection, inflows and sinks", &all, 1e-3, advection),
        subject("liquid: forces", &all, 1e-3, forces),
        subject("liquid: energy", &all, 1e-5, moments),
        subject("liquid: evening out", &all, 1e-2, redistribution),
        // One step of a velocity's code.
        subject("liquid: packing a frame", &all, 3e-3, packing),
        subject("mesher", solid, 1e-2, |bench| surface(bench, SurfaceSettings::default())),
        subject("mesher: finer detail", &all[..1], 1e-2, finer_surface),
    ])
}

fn binning(bench: &mut Bench) -> Result<f32, Error> {
    let before = &bench.recording.projection;
    let count = bench.backend.tile_set.count as usize;
    let Stages { work, tiles, .. } = bench.stages();
    // The set's header is three items long, and each tile takes two.
    let listed: Vec<[i32; 32]> = read(work, tiles.header().0, 3..3 + 2 * count)?;
    let has_same_tiles =
        listed.iter().map(|tile| IVec3::from_slice(tile)).eq(before.capture.keys.iter().copied());
    Ok(bench.particle_error(&before.particles)? + f32::from(!has_same_tiles))
}

fn particles_to_grid(bench: &mut Bench) -> Result<f32, Error> {
    bench.time(&[Stage::ToGrid], |bench| bench.stages().transfer_to_grid())?;
    // The recorded density has the drains emptied.
    bench.stages().find_level_set();
    bench.error_in("velocities")
}

fn cut_cells(bench: &mut Bench) -> Result<f32, Error> {
    bench.time(&[Stage::CutCells], |bench| bench.stages().cut_cells(true))?;
    Ok(worst([bench.error_in("openings")?, bench.error_in_surpluses()?]))
}

fn level_set(bench: &mut Bench) -> Result<f32, Error> {
    bench.upload_expected(&["velocities", "openings"]);
    bench.time(&[Stage::LevelSet], |bench| bench.stages().find_level_set())?;
    bench.error_in("volume_fraction")
}

fn air(bench: &mut Bench) -> Result<f32, Error> {
    let before = &bench.recording.projection;
    let (listed, expected) = &before.vacancies;
    bench.upload_expected(&["velocities", "openings", "volume_fraction"]);
    let cells =
        bench.time(&[Stage::Air], |bench| bench.stages().read_cells(before.cells.keys.len(), &GO))??;
    let vacancies = bench.stages().read_vacancies(listed, &GO)?;
    Ok(f32::from(cells != before.cells)
        + if listed.is_empty() { 0.0 } else { relative_error(&vacancies, expected) })
}

fn wetness(bench: &mut Bench) -> Result<f32, Error> {
    let before = &bench.recording.projection;
    let (points, expected): (Vec<_>, Vec<_>) = before.sample_points.iter().copied().unzip();
    let found = bench.time(&[Stage::ToGrid, Stage::CutCells, Stage::LevelSet], |bench| {
        let assembly = Assembly {
            step: before.step,
            obstacles: &before.obstacles,
            openings: &before.openings,
            sample_points: &points,
        };
        bench.backend.assemble(assembly, &mut |_, _| Ok(before.air.clone()), &mut Report::default(), &GO)
    })??;
    Ok(relative_error(&found.wetness, &expected))
}

fn attached(bench: &mut Bench) -> Result<f32, Error> {
    let before = &bench.recording.projection;
    bench.upload_expected(&["velocities", "openings", "volume_fraction"]);
    bench.stages().fill_voids(&before.air)?;
    let found = bench.time(&[Stage::CutCells], |bench| {
        bench.stages().read_attached(&before.obstacles, &before.air, &GO)
    })??;
    let volumes = |all: &[AttachedLiquid]| all.iter().map(|liquid| liquid.volume).collect::<Vec<_>>();
    Ok(relative_error(&volumes(&found), &volumes(&before.attached)))
}

fn pressure(bench: &mut Bench) -> Result<f32, Error> {
    bench.solve_pressure()?;
    bench.error_in("pressure")
}

fn impulses(bench: &mut Bench) -> Result<f32, Error> {
    let before = &bench.recording.projection;
    bench.solve_pressure()?;
    bench.stages().find_impulses(&before.obstacles);
    let Stages { work, responses, .. } = bench.stages();
    let found: Vec<_> =
        read(work, responses, 0..before.obstacles.len())?.iter().map(Response::wrench).collect();
    let numbers = |all: &[Wrench]| all.iter().flat_map(|wrench| wrench.to_array()).collect::<Vec<_>>();
    Ok(relative_error(&numbers(&found), &numbers(&before.impulses)))
}

/// The error in the faces' velocities after all forces but the pressure.
fn stress(bench: &mut Bench) -> Result<f32, Error> {
    bench.solve_pressure()?;
    bench.stages().apply_stress();
    bench.error_in("intermediate")
}

fn volume_correction(bench: &mut Bench) -> Result<f32, Error> {
    bench.solve_pressure()?;
    bench.stages().apply_stress();
    bench.time(&[Stage::VolumeCorrection], |bench| bench.stages().solve_correction())?;
    bench.error_in("correction")
}

fn extrapolation(bench: &mut Bench) -> Result<f32, Error> {
    let pushed = &bench.recording.projection.pushed;
    // It leaves the faces' masses.
    bench.stages().transfer_to_grid();
    bench.solve_pressure()?;
    bench.stages().apply_stress();
    bench.upload_expected(&["pressure", "correction"]);
    // The stresses have a check of their own, at the looser tolerance of a solve.
    if bench.recording.liquid().is_viscous() {
        bench.upload_expected(&["intermediate"]);
    }
    let stages = bench.stages();
    stages.solids.place(&mut stages.work, pushed, &[])?;
    bench.time(&[Stage::ToParticles], |bench| bench.stages().extend_flow(true))?;
    bench.error_in("flow")
}

fn advection(bench: &mut Bench) -> Result<f32, Error> {
    let Recording { projection, advection: after, .. } = bench.recording;
    let has_emitted = after.particles.count() + after.removed.total() > projection.particles.count();
    let has_sunk = after.traffic.sinks.is_empty() || (after.removed.drained > 0 && after.removed.escaped > 0);
    if !(has_emitted && has_sunk) {
        return Err(Error::Device(
            "the recorded step misses an inflow or a sink, so it proves nothing".into(),
        ));
    }
    let stages = bench.stages();
    stages.solids.place(&mut stages.work, &projection.pushed, &[])?;
    stages.at_walls(&["siding.find_sides", "parting.note_travel"], &Vec::new());
    bench.upload_expected(&["flow"]);
    let removed = bench.time(&[Stage::ToParticles, Stage::Emission, Stage::Binning], |bench| {
        bench.backend.advect(&after.obstacles, &after.traffic, &mut Report::default(), &GO)
    })??;
    Ok(bench.particle_error(&after.particles)? + f32::from(removed != after.removed))
}

fn forces(bench: &mut Bench) -> Result<f32, Error> {
    let obstacles = &bench.recording.projection.obstacles;
    let state = ForceState {
        strength: 3.0,
        radius: 0.3,
        centre: Vec3::splat(0.4),
        vector: Vec3::new(9.0, 2.0, 1.0),
        ..ForceState::default()
    };
    let mask = obstacles[0].solid.at(Pose::at(Vec3::splat(0.2)));
    let effects = [
        Effect::Wind,
        Effect::Vortex,
        Effect::Turbulence { period: 1.0, seed: 0 },
        Effect::Drag,
        Effect::Attractor,
    ];
    let force_fields = effects.map(|effect| ForceField {
        effect,
        state,
        mask: (effect == Effect::Drag).then(|| (mask.clone(), 5.0)),
    });
    bench.error_after(|device| device.apply_forces(&force_fields, 0.1, obstacles, &mut Report::default()))
}

fn moments(bench: &mut Bench) -> Result<f32, Error> {
    let (_, [found, expected]) = bench.on_both(|device| device.moments(&GO))?;
    let numbers =
        |Moments { mass, position, speed_squared }| [mass, position.x, position.y, position.z, speed_squared];
    let errors = numbers(found)
        .into_iter()
        .zip(numbers(expected))
        .map(|(found, expected)| (found / expected - 1.0).abs() as f32);
    Ok(worst(errors))
}

fn redistribution(bench: &mut Bench) -> Result<f32, Error> {
    let obstacles = &bench.recording.projection.obstacles;
    // The first volume is reached at once, and the second never.
    bench.error_after(|device| {
        [1.0, 1e9].into_iter().try_for_each(|enough| {
            device.redistribute(enough, obstacles, &mut Report::default(), &GO).map(drop)
        })
    })
}

fn packing(bench: &mut Bench) -> Result<f32, Error> {
    let rows = |frame: &LiquidFrame| -> Vec<_> {
        let row =
            |(at, velocity): (Vec3, Vec3)| [(at / frame.cell()).to_array(), velocity.to_array()].concat();
        frame.positions().zip(frame.velocities()).map(row).collect()
    };
    let (_, [found, expected]) = bench.on_both(|device| device.frame())?;
    let [found, expected] = [found.fetch()?, expected.fetch()?];
    let mean =
        |frame: &LiquidFrame| frame.velocities().sum::<Vec3>() / frame.count() as f32 + frame.rounding_loss();
    Ok(worst([
        mismatch(&rows(found), &rows(expected)),
        mean(found).distance(mean(expected)) / expected.top_speed(),
    ]))
}

fn finer_surface(bench: &mut Bench) -> Result<f32, Error> {
    let mut settings = SurfaceSettings::default();
    settings.detail += 1;
    surface(bench, settings)
}

fn surface(bench: &mut Bench, settings: SurfaceSettings) -> Result<f32, Error> {
    let Recording { scene, frame, .. } = bench.recording;
    let solids: Vec<_> =
        scene.bodies.iter().zip(&frame.bodies).map(|(body, at)| (&*body.shape, at.pose)).collect();
    let liquid = frame.liquid(SolverId(0))?.expect("it has a liquid");
    let mut mesher = Mesher::new(&bench.stages().work.gpu)?;
    let found =
        bench.time(&[], |_| mesher.mesh(liquid, &solids, settings, &mut Vec::new(), &GO)?.fetch(&GO))??;
    let expected = timed(&mut bench.cpu_time, || liquid.surface(&solids, settings, &GO))?;
    let rows = |surface: &Surface| -> Vec<_> {
        let row =
            |(at, normal): (&Vec3, &Vec3)| [(at / liquid.cell()).to_array(), normal.to_array()].concat();
        surface.positions.iter().zip(&surface.normals).map(row).collect()
    };
    if found.triangles.len() != expected.triangles.len() {
        return Ok(f32::INFINITY);
    }
    Ok(mismatch(&rows(&found), &rows(&expected)) + (found.volume() / expected.volume() - 1.0).abs() as f32)
}
