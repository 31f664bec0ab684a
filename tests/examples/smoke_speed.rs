//! Prints the time, the peak memory and the energy kept of each smoke method, on 5 s of `leapfrog.ron`.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use flotsam_tests::Run;
use flotsam_tests::smoke::{SMOKE_METHODS, energy_kept};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The peak in megabytes, where the system tells it.
fn peak_memory() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split("VmHWM:").nth(1)?.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? * 1.024e-3)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [method, buffer] = arguments.as_slice() else {
        println!("| Method | Time | Peak memory | Energy kept |\n|---|---|---|---|");
        // Each in a process of its own, so that the peak is its own.
        for case in SMOKE_METHODS.map(|method| [method, "neural"]).into_iter().chain([["nfm", "plain"]]) {
            if !Command::new(std::env::current_exe()?).args(case).status()?.success() {
                return Err(format!("{case:?} failed").into());
            }
        }
        return Ok(());
    };
    let overrides = [
        ("method", method.clone()),
        ("gas.buffer", buffer.clone()),
        ("seconds", "5".into()),
        ("fps", "1".into()),
    ];
    let mut run = Run::new("projects/validation/leapfrog.ron", &overrides)?;
    let began = Instant::now();
    let kept = 100.0 * energy_kept(&run.table()?);
    let seconds = began.elapsed().as_secs_f64();
    let memory = peak_memory().map_or("unknown".into(), |peak| format!("{peak:.0} MB"));
    println!(
        "| `{method}`{} | {seconds:.1} s | {memory} | {kept:.1}% |",
        if buffer == "plain" { ", plain buffer" } else { "" }
    );
    Ok(())
}
