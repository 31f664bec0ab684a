//! Ctrl-C, the SIGTERM of a scheduler or of `kill`, and a terminal that closes. Each stops the work, keeps
//! what is finished and cleans up.

use std::time::Duration;

use flotsam_jobs::{CANCELLED, INTERRUPT, gate};

use super::terminal;

/// Work that has not stopped by itself in this long is cut off.
const GRACE: Duration = Duration::from_millis(750);

pub fn listen(as_json: bool) {
    ctrlc::set_handler(move || stop(as_json)).ok();
    // ctrlc could take the others too, but it would undo `nohup`.
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGTERM};
        let wanted = [SIGTERM].into_iter().chain(is_heeded(SIGHUP).then_some(SIGHUP));
        if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
            std::thread::spawn(move || signals.forever().next().map(|_| stop(as_json)));
        }
    }
}

/// Whether the process is known not to ignore `signal`. Only Linux tells that without `unsafe`.
#[cfg(unix)]
fn is_heeded(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|ignored| ignored >> (signal - 1) & 1 == 0)
}

fn stop(as_json: bool) -> ! {
    INTERRUPT.set();
    std::thread::sleep(GRACE);
    INTERRUPT.salvage_all();
    let _no_more_drafts = gate::abandon_drafts();
    terminal::give_up(CANCELLED, as_json)
}
