//! The shipped projects on the GPU, which may be a software one.

use std::sync::Arc;

use flotsam_graph::{Cache, Device, Lane, Runner};
use flotsam_nodes::Graphics;
use flotsam_render::Offscreen;
use flotsam_scene::WaterMesh;
use flotsam_tests::liquids::Trial;
use flotsam_tests::validation::DamBreak;
use flotsam_tests::{Run, resources_with};

use crate::desk::Desk;
use crate::gpu_or_skip;

#[test]
fn the_box_floats_by_archimedes() {
    let Some(_) = gpu_or_skip("gpu::the_box_floats_by_archimedes") else { return };
    let trial = Trial { device: Device::Gpu, ..Trial::FULL.coarse(0.1) };
    let table = trial.table("float", &[("density", 200.0), ("timeline.end", 76.0)]).unwrap();
    // The draft is 40 mm, and the water rises by 0.16 of that.
    let height = table.mean_from("height", 1.0);
    let drift = table.drift("volume", 0.4);
    assert!((height - 0.4664).abs() < 0.008 && drift < 0.02, "at {height}, with the volume off by {drift}");
}

#[test]
fn the_dam_breaks_as_on_the_cpu() {
    let Some(_) = gpu_or_skip("gpu::the_dam_breaks_as_on_the_cpu") else { return };
    let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| DamBreak::run(device, 0.5, 6.0).unwrap());
    for time in [1.0, 3.0, 5.0] {
        assert!((gpu.front(time) / cpu.front(time) - 1.0).abs() < 0.01, "at T = {time}");
    }
    assert!(gpu.volume_drift() < 0.02);
}

#[test]
fn a_bake_repeats_and_resumes_bit_for_bit() {
    let Some(_) = gpu_or_skip("gpu::a_bake_repeats_and_resumes_bit_for_bit") else { return };
    let desk = Desk::new();
    let bake = |options: &str| desk.ok(&format!("bake scene.ron --device gpu {options}"));
    let whole = bake("--frames 1..7 --no-cache");
    assert_ne!(bake("--frames 1..3 --cache kept")["state_hash"], whole["state_hash"]);
    let resumed = bake("--frames 1..7 --cache kept --threads 1");
    assert_eq!((&resumed["state_hash"], &resumed["frames_simulated"]), (&whole["state_hash"], &4.into()));
    assert_eq!(desk.ok("bake scene.ron --device cpu --frames 1..7 --cache kept")["frames_reused"], 0);
}

#[test]
fn a_substep_reads_back_under_64_kb_and_waits_at_most_twice_at_any_resolution() {
    let Some(_) = gpu_or_skip("gpu::a_substep_reads_back_under_64_kb") else { return };
    let graphics = Arc::new(Graphics::default());
    let resources = resources_with(Device::Gpu, graphics.clone());
    let gpu = graphics.gpu().unwrap();
    for (res, last) in [(16, 20), (32, 6), (64, 2)] {
        let mut run =
            Run::on(&resources, "projects/bench/dam_flip.ron", &[("res", res.to_string())]).unwrap();
        run.go_to(1).unwrap();
        let mut most_bytes = 0.0;
        let mut most_waits = 0.0;
        for frame in 2..=last {
            let before = gpu.traffic();
            let steps_before = run.runner.stats.steps;
            run.go_to(frame).unwrap();
            let after = gpu.traffic();
            let steps = (run.runner.stats.steps - steps_before) as f64;
            most_bytes = f64::max(most_bytes, (after.bytes_read - before.bytes_read) as f64 / steps);
            most_waits = f64::max(most_waits, (after.waits - before.waits) as f64 / steps);
        }
        println!(
            "res {res}: a substep of the worst frame reads {most_bytes:.0} bytes and waits {most_waits:.2} \
             times"
        );
        assert!(
            most_bytes < 64_000.0 && (1.0..=2.0).contains(&most_waits),
            "{most_bytes} bytes, {most_waits} waits at {res}"
        );

        // The count does see a frame that is fetched.
        let before = gpu.traffic().bytes_read;
        run.probes().unwrap();
        assert!(gpu.traffic().bytes_read - before >= 8 * run.records[0].1.particles());
    }
}

#[test]
fn water_is_drawn_from_the_solvers_buffers_and_looks_as_the_cpus_does() {
    let Some(mut elsewhere) = gpu_or_skip("gpu::water_is_drawn_from_the_solvers_buffers") else { return };
    let graphics = Arc::new(Graphics::default());
    let shot = |device| {
        let mut run =
            Run::on(&resources_with(device, graphics.clone()), "tests/data/every_node.ron", &[]).unwrap();
        run.go_to(3).unwrap();
        run.shot().unwrap()
    };
    let on_gpu = shot(Device::Gpu);
    let gpu = graphics.gpu().unwrap();
    let mut offscreen = Offscreen::new(&gpu);
    let before = gpu.traffic();
    let picture = offscreen.picture(&on_gpu).unwrap();
    assert!(
        matches!(on_gpu.waters().next().unwrap().surface, WaterMesh::Device(_)) && gpu.traffic() == before
    );
    assert!(elsewhere.picture(&on_gpu).unwrap() == picture, "another device draws a copy");

    let mut dry = flotsam_scene::Shot::clone(&on_gpu);
    dry.objects.retain(|object| !matches!(object.content, flotsam_scene::Content::Water(_)));
    let mut changed = |shot| {
        offscreen.picture(shot).unwrap().iter().zip(&picture).filter(|(a, b)| a.abs_diff(**b) > 8).count()
    };
    let on_cpu = shot(Device::Cpu);
    assert!(50 * changed(&on_cpu) < changed(&dry));
}

/// Large enough for `auto` to choose the GPU, since its inflow could fill a wide tank.
fn wide_tank(graphics: &Arc<Graphics>, device: Device, folder: &std::path::Path) -> Run {
    let overrides = [("tank.size", "(9, 3, 9)".to_owned())];
    let mut run =
        Run::on(&resources_with(device, graphics.clone()), "tests/data/every_node.ron", &overrides).unwrap();
    run.runner = Runner::new(Arc::new(Cache::new(0, Some(folder.to_owned()))));
    run
}

#[test]
fn a_lost_or_full_device_moves_an_auto_run_to_the_cpu_and_stops_a_forced_one() {
    let Some(_) = gpu_or_skip("gpu::a_lost_or_full_device_moves_an_auto_run_to_the_cpu") else { return };
    for (complaint, device) in
        [("was lost", Device::Auto), ("ran out of memory", Device::Auto), ("was lost", Device::Gpu)]
    {
        let mut graphics = Graphics::default();
        let folder = tempfile::tempdir().unwrap();
        graphics.trusts_software = true;
        let graphics = Arc::new(graphics);
        let mut run = wide_tank(&graphics, device, folder.path());
        let lanes = |run: &Run| {
            run.program
                .pipeline(None, run.runner.cache())
                .stages
                .into_iter()
                .filter(|stage| stage.node == "flip_solver")
                .any(|stage| stage.placement.lane == Lane::Gpu)
        };
        assert!(lanes(&run));
        run.go_to(3).unwrap();
        let before = run.probes().unwrap();
        let gpu = graphics.gpu().unwrap();
        if complaint == "was lost" {
            gpu.device().destroy()
        } else {
            gpu.limit_memory(0)
        }
        let outcome = run.go_to(6);
        if device == Device::Gpu {
            let error = outcome.unwrap_err();
            assert!(
                error.message().contains(complaint)
                    && (error.node(), error.frame()) == (Some("flip_solver"), Some(4)),
                "{error}"
            );
        } else {
            outcome.unwrap();
            let said = run.warnings.iter().map(ToString::to_string).collect::<String>();
            assert!(
                said.contains(complaint) && said.contains("with the CPU from the checkpoint at frame 3"),
                "{said}"
            );
            assert!(
                !lanes(&run)
                    && matches!(run.shot().unwrap().waters().next().unwrap().surface, WaterMesh::Host(_))
            );
        }
        run.go_to(3).unwrap();
        assert_eq!(run.probes().unwrap(), before, "finished frames are kept");
    }
}

#[test]
fn a_scene_over_the_limits_runs_on_the_cpu_under_auto_and_is_refused_under_gpu() {
    let Some(_) = gpu_or_skip("gpu::a_scene_over_the_limits") else { return };
    let desk = Desk::new();
    let line = "bake scene.ron --frames 1 --set flip_solver.cell=0.008 --gpu-memory 5 --no-cache";
    let auto = desk.command(line).env("FLOTSAM_TRUST_SOFTWARE_GPU", "1").output().unwrap();
    let said = String::from_utf8_lossy(&auto.stderr);
    assert!(auto.status.success() && said.contains("it runs on the CPU: it needs about"), "{said}");
    let (status, refusal) = desk.run(&format!("{line} --device gpu"));
    assert!(status == 1 && refusal["error"].as_str().unwrap().contains("may use 5 MB"), "{refusal}");
}
