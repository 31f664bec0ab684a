//! Ctrl-C, the SIGTERM of a scheduler or of `kill`, and a terminal that closes. Each stops the work, keeps what is finished and cleans up.

use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::terminal;
use crate::gate;
use crate::product::Salvage;

pub use flotsam_jobs::INTERRUPTED;
pub const CANCELLED: &str = "cancelled; finished frames are kept";
/// Work that has not stopped by itself in this long is cut off.
const GRACE: Duration = Duration::from_millis(750);

/// What to write first if the present run is cut off.
static SALVAGE: Mutex<Vec<Salvage>> = Mutex::new(Vec::new());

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
    INTERRUPTED.store(true, Ordering::Relaxed);
    std::thread::sleep(GRACE);
    salvage(|_| {});
    let _no_more_drafts = gate::abandon_drafts();
    terminal::give_up(CANCELLED, as_json)
}

/// In place of those before.
pub fn on_interruption(salvages: Vec<Salvage>) {
    *SALVAGE.lock().unwrap_or_else(PoisonError::into_inner) = salvages;
}

/// Runs those once, on whichever thread comes first, and passes on what they have to `say`.
pub fn salvage(say: impl FnMut(flotsam_graph::Diagnostic)) {
    let mut waiting = SALVAGE.lock().unwrap_or_else(PoisonError::into_inner);
    let is_interrupted = INTERRUPTED.load(Ordering::Relaxed);
    waiting.drain(..).filter_map(|salvage| salvage(is_interrupted)).for_each(say);
}
