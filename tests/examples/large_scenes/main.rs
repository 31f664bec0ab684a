//! What large scenes take. `meshes` times the set-up of a floating mesh, and `memory` holds `plan` to the peak of a bake.
//! Without an argument it does both, and it fails if a figure misses its limit. It needs Linux's `/proc`.

mod meshes;

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use flotsam_tests::in_repository;
use meshes::{FLUIDS, Form, floating, obj};
use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Makes this program act as `flotsam`, so that each run has a process and a peak of its own.
const AS_FLOTSAM: &str = "FLOTSAM_BENCHMARK_CHILD";
const TRIANGLES: [usize; 2] = [200_000, 2_000_000];
const MOST_SECONDS: f64 = 15.0;
const MOST_TIME_RATIO: f64 = 12.0;
const MOST_MEMORY_RATIO: f64 = 1.5;

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Measured {
    json: Value,
    seconds: f64,
    cpu_seconds: f64,
    peak_bytes: f64,
}

fn main() -> Outcome<ExitCode> {
    if std::env::var_os(AS_FLOTSAM).is_some() {
        let status = flotsam_app::run();
        let usage = usage().ok_or("the system does not tell what a process has used")?;
        eprintln!("{} {}", usage[0], usage[1]);
        return Ok(status);
    }
    let wanted = std::env::args().nth(1);
    if !matches!(wanted.as_deref(), None | Some("meshes" | "memory")) {
        return Err("the argument is `meshes` or `memory`".into());
    }
    let folder = tempfile::tempdir()?;
    let mut holds = true;
    if wanted.as_deref() != Some("memory") {
        holds &= time_meshes(folder.path())?;
    }
    if wanted.as_deref() != Some("meshes") {
        holds &= compare_peaks(folder.path())?;
    }
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// This process's peak of resident bytes, and its seconds of CPU time.
fn usage() -> Option<[f64; 2]> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    // The user's and the system's time, in hundredths of a second, are the 12th and 13th fields after the name.
    let statistics = std::fs::read_to_string("/proc/self/stat").ok()?;
    let times = statistics.rsplit(')').next()?.split_whitespace().skip(11).take(2);
    let ticks: f64 = times.map(|field| field.parse::<f64>().ok()).sum::<Option<_>>()?;
    Some([1024.0 * kibibytes, ticks / 100.0])
}

/// Runs a command on the `scene.ron` in `folder`, with the cache there.
fn flotsam(folder: &Path, command: &str, options: &str) -> Outcome<Measured> {
    let began = Instant::now();
    let output = Command::new(std::env::current_exe()?)
        .env(AS_FLOTSAM, "1")
        .current_dir(folder)
        .args(
            format!("{command} scene.ron --device cpu --threads 2 --cache cache --json {options}")
                .split_whitespace(),
        )
        .output()?;
    let seconds = began.elapsed().as_secs_f64();
    let said = String::from_utf8_lossy(&output.stderr);
    let last_line = said.lines().last().filter(|_| output.status.success());
    let (peak, cpu) = last_line.and_then(|line| line.split_once(' ')).ok_or(said.to_string())?;
    let json = serde_json::from_slice(&output.stdout)?;
    Ok(Measured { json, seconds, cpu_seconds: cpu.parse()?, peak_bytes: peak.parse()? })
}

/// Makes `project` the scene in `folder`, with an empty cache.
fn set_scene(folder: &Path, project: &str) -> Outcome<()> {
    std::fs::remove_dir_all(folder.join("cache")).ok();
    Ok(std::fs::write(folder.join("scene.ron"), project)?)
}

fn mesh_file(folder: &Path, form: Form, triangles: usize) -> Outcome<String> {
    let name = format!("{form:?}-{triangles}.obj");
    if !folder.join(&name).exists() {
        std::fs::write(folder.join(&name), obj(form, triangles))?;
    }
    Ok(name)
}

fn mark(holds: bool) -> &'static str {
    if holds { "" } else { ", missed" }
}

fn time_meshes(folder: &Path) -> Outcome<bool> {
    println!(
        "| Mesh | Fluid | Collider | 200,000 triangles | 2 million | Its CPU time | Ratio | Another density |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let [flip, sph, smoke, open_water] = FLUIDS;
    let mut all_hold = true;
    for (form, (fluid, node), has_company) in [
        (Form::Ball, flip, false),
        (Form::Torus, flip, true),
        (Form::Bowl, flip, true),
        (Form::Dirty, flip, true),
        (Form::Cylinder, flip, true),
        (Form::Tube, flip, true),
        (Form::Lumpy, sph, true),
        (Form::Cylinder, sph, false),
        (Form::Bowl, smoke, false),
        (Form::Dirty, open_water, false),
    ] {
        let [small, large] = TRIANGLES.map(|triangles| {
            set_scene(folder, &floating(&mesh_file(folder, form, triangles)?, node, has_company))?;
            flotsam(folder, "bake", "")
        });
        let [small, large] = [small?, large?];
        let again = flotsam(folder, "bake", "--set body.density=400")?;
        let ratio = large.seconds / small.seconds;
        let is_quick = large.seconds < MOST_SECONDS;
        let is_linear = ratio <= MOST_TIME_RATIO;
        all_hold &= is_quick && is_linear;
        println!(
            "| {form:?} | {fluid} | {} | {:.2} s | {:.1} s{} | {:.1} s | {ratio:.1}{} | {:.1} s |",
            if has_company { "Convex parts" } else { "Hull" },
            small.seconds,
            large.seconds,
            mark(is_quick),
            large.cpu_seconds,
            mark(is_linear),
            again.seconds
        );
    }
    Ok(all_hold)
}

const BOXES: &str = r#"(version: 1, timeline: (end: 2), nodes: {
    "box": (type: "box", params: {"size": 0.1}),
    "array": (type: "array", params: {"count": (64, 10, 64), "spacing": (0.11, 0.101, 0.11)}, inputs: {"shape": "box.shape"}),
    "body": (type: "rigid_body", inputs: {"shape": "array.shape"}),
    "simulate": (type: "simulate", inputs: {"bodies": "body.body"}),
})"#;

const SEA: &str = r#"(version: 1, timeline: (end: 12), nodes: {
    "spectrum": (type: "ocean_spectrum"),
    "ripples": (type: "ripple_solver", params: {"rain": 10}),
    "sea": (type: "open_water", inputs: {"waves": ["spectrum.waves", "ripples.waves"]}),
    "box": (type: "box"),
    "body": (type: "rigid_body", inputs: {"shape": "box.shape"}),
    "gravity": (type: "gravity"),
    "simulate": (type: "simulate", inputs: {"bodies": "body.body", "fluids": "sea.fluid", "forces": "gravity.force"}),
})"#;

fn compare_peaks(folder: &Path) -> Outcome<bool> {
    let bench = |name: &str| std::fs::read_to_string(in_repository(&format!("projects/bench/{name}.ron")));
    let [pile, flip, sph, plume] = [bench("pile")?, bench("dam_flip")?, bench("dam_sph")?, bench("plume")?];
    let mph = sph.replace("sph_solver", "mph_solver");
    let afloat = |form, triangles, fluid: usize| {
        Outcome::Ok(floating(&mesh_file(folder, form, triangles)?, FLUIDS[fluid].1, true))
    };
    // Twelve frames pass a checkpoint. Short ones keep the particle solvers quick.
    let twelve = "timeline.end=12";
    let twelve_short = "timeline.end=12 timeline.fps=250";
    let smoke = |method: &str| format!("{twelve} gas.method={method}");
    let neural = smoke("nfm gas.batches=1 gas.reset_steps=3 timeline.end=6");
    let rows = [
        ("`pile`", pile.as_str(), "timeline.end=60", ["layers=10", "layers=30"]),
        ("Boxes that just touch", BOXES, "", ["array.count=(20,10,20)", "array.count=(64,10,64)"]),
        (
            "The same, moving",
            BOXES,
            "body.velocity=(0,-1,0)",
            ["array.count=(20,10,20)", "array.count=(64,10,64)"],
        ),
        ("`dam_flip`", &flip, twelve, ["res=64", "res=128"]),
        ("`dam_sph`", &sph, twelve_short, ["per_metre=30", "per_metre=70"]),
        ("The same by MPH", &mph, twelve_short, ["per_metre=30", "per_metre=56"]),
        ("`plume`, `stable`", &plume, &smoke("stable"), ["res=64", "res=128"]),
        ("`maccormack`", &plume, &smoke("maccormack"), ["res=64", "res=160"]),
        ("`impulse`", &plume, &smoke("impulse"), ["res=64", "res=128"]),
        ("`lfm`", &plume, &smoke("lfm"), ["res=48", "res=96"]),
        ("`pfm`", &plume, &smoke("pfm"), ["res=32", "res=64"]),
        ("`nfm`", &plume, &neural, ["res=32", "res=64"]),
        ("Open water", SEA, "", ["spectrum.resolution=256", "spectrum.resolution=1024"]),
        ("Ripples", SEA, "", ["ripples.cell=0.01", "ripples.cell=0.004"]),
    ];
    println!("\n| Scene | Size | Planned | Peak | Ratio |\n|---|---|---|---|---|");
    let mut all_hold = true;
    let mut compare = |name: &str, size: &str, project: &str, settings: &str| {
        set_scene(folder, project)?;
        let options: String = settings.split_whitespace().flat_map(|setting| [" --set ", setting]).collect();
        let planned =
            flotsam(folder, "plan", &options)?.json["estimated_bytes"].as_f64().ok_or("no estimate")?;
        let peak = flotsam(folder, "bake", &options)?.peak_bytes;
        let holds = (planned / peak).max(peak / planned) <= MOST_MEMORY_RATIO;
        all_hold &= holds;
        println!(
            "| {name} | {size} | {:.0} MB | {:.0} MB | {:.2}{} |",
            planned / 1e6,
            peak / 1e6,
            planned / peak,
            mark(holds)
        );
        Outcome::Ok(())
    };
    for (name, project, settings, sizes) in rows {
        for size in sizes {
            compare(name, &format!("`{size}`"), project, &format!("{settings} {size}"))?;
        }
    }
    for (form, fluid) in [(Form::Ball, 0), (Form::Bowl, 1)] {
        for triangles in TRIANGLES {
            let name = format!("{form:?} in {}", FLUIDS[fluid].0);
            compare(&name, &format!("{triangles} triangles"), &afloat(form, triangles, fluid)?, "")?;
        }
    }
    Ok(all_hold)
}
