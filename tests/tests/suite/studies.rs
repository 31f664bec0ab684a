//! Wedges, comparisons and the files of a farm job. `tests/outside/` runs those on real schedulers.

use crate::desk::Desk;
use crate::gpu_or_skip;

#[test]
fn a_wedge_has_each_combination_as_its_own_bake_would_and_outlives_one_that_fails() {
    let Some(_) = gpu_or_skip("the test of wedges") else { return };
    let desk = Desk::new();
    desk.replace("scene.ron", "\"height\": 60", "\"height\": 64, \"quality\": \"draft\"");
    desk.replace("scene.ron", "\"body_probe\": (", "\"+height\": (");
    let wedge = desk
        .ok("wedge scene.ron --vary rigid_body.density=300..900:3 --vary inflow.velocity=(0,-1,0),(1,0,0) \
             --out w");
    let alone = desk.ok(
        "bake scene.ron --no-cache --set rigid_body.density=600 --set inflow.velocity=1,0,0 --probes p.csv",
    );
    assert_eq!(
        (&wedge["variants"][3]["state_hash"], desk.read("w/004/probes.csv")),
        (&alone["state_hash"], desk.read("p.csv"))
    );
    let table = desk.read("w/table.csv");
    let last = desk.read("p.csv").lines().last().unwrap().split(',').nth(2).unwrap().to_owned();
    assert!(
        table.starts_with("variant,rigid_body.density,inflow.velocity,'+height,")
            && table.contains(&format!("\n4,600,\"(1,0,0)\",{last},")),
        "{table}"
    );
    assert_eq!(desk.read("w/probes.csv").lines().count(), 1 + 6 * 8);
    let sheet = image::open(desk.path("w/sheet.png")).unwrap().into_rgba8();
    let fourth = image::open(desk.path("w/004/picture.png")).unwrap().into_rgba8();
    assert_eq!(sheet.get_pixel(504 + 240, 44 + 376 + 160), fourth.get_pixel(240, 160));
    let caption = (0..400).flat_map(|x| (368..408).map(move |y| (x, y)));
    assert!(caption.filter(|&(x, y)| sheet.get_pixel(x, y)[0] > 150).count() > 200);

    let (status, json) = desk.run("wedge scene.ron --vary flip_solver.cell=0.06,0.00002 --out w");
    assert!(
        status == 1
            && json["error"].as_str().unwrap().contains("1 of 2")
            && desk.read("w/table.csv").contains("flip_solver")
    );
    let refusals = [
        ("nothing=1,2", 1),
        ("rigid_body.density=1..2", 2),
        ("rigid_body.density=1..2:40 --vary sphere.radius=1..2:40", 1),
    ];
    for (vary, status) in refusals {
        assert_eq!(desk.run(&format!("wedge scene.ron --out x --vary {vary}")).0, status);
    }
    assert!(!desk.path("x").exists());
}

#[test]
fn a_comparison_is_one_page_in_which_names_stay_text() {
    let Some(_) = gpu_or_skip("the test of comparisons") else { return };
    let desk = Desk::new();
    desk.replace("scene.ron", "\"body_probe\": (", "\"<script>&\": (");
    let line = "compare scene.ron --vary flip_solver.cell=0.06,0.09,0.00002 --set render.quality=draft \
        --out page.html";
    let first = desk.ok(line);
    let again = desk.ok(line);
    let page = desk.read("page.html");
    let [fine, coarse, failed] = [0, 1, 2].map(|run| &again["runs"][run]);
    assert!(fine["particles"].as_u64() > coarse["particles"].as_u64() && failed["failure"].is_string());
    assert!(fine["solver_seconds"].is_f64() && fine["solver_seconds"] == first["runs"][0]["solver_seconds"]);
    assert!(fine["volume_lost"].as_f64().unwrap().abs() < 0.1);
    assert_eq!((page.matches("<img").count(), page.matches("role=\"img\"").count()), (8, 3));
    assert!(!page.contains("<script") && page.contains("&#60;script&#62;&#38;"));
}

#[test]
fn a_job_s_tasks_give_the_files_of_a_local_run_from_the_project_as_it_was_submitted() {
    let desk = Desk::new();
    let job = desk
        .ok("submit scene.ron --to slurm --dry-run --out farm --export s.#.ply --export all.usd --chunk 5 \
             --set rigid_body.density=700");
    assert_eq!(job["tasks"], 4);
    desk.ok("export scene.ron --out s.#.ply --set rigid_body.density=700");
    std::fs::remove_file(desk.path("wedge.obj")).unwrap();
    for task in ["bake 0", "frames 1", "frames 0", "frames 1", "whole 0"] {
        desk.ok(&format!("task farm/job/job.json {task}"));
    }
    for name in ["s.1.ply", "s.8.ply", "s.bodies.6.ply"] {
        assert!(
            std::fs::read(desk.path(name)).unwrap()
                == std::fs::read(desk.path(&format!("farm/{name}"))).unwrap()
        );
    }
    assert!(desk.path("farm/all.usd").exists() && desk.run("task farm/job/job.json frames 2").0 == 1);
}

#[test]
fn each_step_asks_for_its_cores_its_memory_and_a_gpu() {
    let desk = Desk::new();
    let submit = "submit scene.ron --vary rigid_body.density=300,600 --export s.#.ply --dry-run --out farm";
    let lines = |options: &str| -> Vec<String> {
        desk.ok(&format!("{submit} --to slurm {options}"));
        let script = desk.read("farm/job/submit.sh");
        script.lines().filter(|line| line.starts_with("submit ")).map(str::to_owned).collect()
    };
    let mebibytes = |line: &str| -> f64 {
        line.split("--mem=").nth(1).unwrap().split('M').next().unwrap().parse().unwrap()
    };
    let given = lines("--threads 12 --memory 30000 --device gpu");
    let (gather, working) = given.split_last().unwrap();
    for line in working {
        assert!(line.contains("--cpus-per-task=12") && line.contains("--gpus=1"), "{line}");
        assert!((30e9..33e9).contains(&(mebibytes(line) * 1_048_576.0)), "{line}");
    }
    assert!(
        gather.contains("--cpus-per-task=1 ") && !gather.contains("--gpus") && mebibytes(gather) < 1000.0
    );

    let fine = "--set flip_solver.cell=0.002";
    let planned =
        desk.ok(&format!("plan scene.ron --device cpu --memory 4000000 {fine}"))["estimated_bytes"].clone();
    let bake = &lines(fine)[0];
    let asked = mebibytes(bake) * 1_048_576.0 / planned.as_f64().unwrap();
    assert!((1.5..3.0).contains(&asked) && !bake.contains("--gpus"), "{bake} {planned}");
    assert!(lines("--set flip_solver.device=gpu")[0].contains("--gpus=1"));
    let users = lines("--device gpu --sbatch=--mem-per-cpu=2G --sbatch=--gres=gpu:a100:1 --sbatch=-c4");
    assert!(users.iter().all(|line| !line.contains(" --")), "{users:?}");

    desk.ok(&format!("{submit} --to openjd --threads 12 --device gpu --gpu-memory 8000"));
    let template: serde_json::Value = serde_json::from_str(&desk.read("farm/job/template.json")).unwrap();
    let amounts = template["steps"][0]["hostRequirements"]["amounts"].as_array().unwrap();
    let least: Vec<_> = amounts
        .iter()
        .map(|amount| format!("{} {}", amount["name"].as_str().unwrap(), amount["min"]))
        .collect();
    let expected = ["vcpu 12", "memory 2048", "gpu 1", "gpu.memory 7630"]
        .map(|amount| format!("amount.worker.{amount}"));
    assert_eq!(least, expected);
}

#[cfg(unix)]
#[test]
fn when_slurm_refuses_a_step_the_earlier_ones_are_cancelled_on_their_own_cluster() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    desk.write("bin/sbatch", "#!/bin/sh\ncase \"$*\" in *frames*) exit 1 ;; *) echo '41;far' ;; esac\n");
    desk.write("bin/scancel", "#!/bin/sh\necho \"$@\" >>cancelled\n");
    for program in ["bin/sbatch", "bin/scancel"] {
        std::fs::set_permissions(desk.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap());
    let mut submit =
        desk.command("submit scene.ron --export s.#.ply --out farm --to slurm --sbatch=--clusters=far");
    assert_eq!(submit.env("PATH", path).output().unwrap().status.code(), Some(1));
    assert_eq!(desk.read("farm/job/cancelled"), "--clusters=far 41\n");
}
