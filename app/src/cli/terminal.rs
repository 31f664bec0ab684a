//! Diagnostics and progress on standard error, and the result on standard output.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flotsam_graph::{Diagnostic, Trace};
use flotsam_jobs::{Failure, Listener, Progress};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::Outcome;

/// In a log, where a bar cannot redraw, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(2);
/// How often preparation is looked at, and how long it must have taken to be mentioned.
const ACTIVITY_INTERVAL: Duration = Duration::from_millis(250);
const SHORTEST_ACTIVITY: Duration = Duration::from_millis(500);

static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Ends the process from any thread, without waiting for the command.
pub fn give_up(why: &str, as_json: bool) -> ! {
    if !HAS_ENDED.load(Ordering::Relaxed) {
        writeln!(std::io::stderr(), "\nerror: {why}").ok();
        if as_json {
            print(&json!({ "error": why, "diagnostics": [] }).to_string());
        }
    }
    std::process::exit(1)
}

/// A closed pipe is no reason to panic.
pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").ok();
}

/// Text from a stranger's file must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

#[derive(Default)]
pub struct Terminal {
    printed: Vec<Diagnostic>,
    /// Shared with the thread that shows what is being prepared.
    bar: Arc<Mutex<Option<ProgressBar>>>,
    /// When progress was last written to a log.
    logged: Option<Instant>,
    ticker: Option<Ticker>,
}

/// The thread that shows what is being prepared.
struct Ticker {
    /// Dropping it ends the thread.
    keep_alive: Sender<()>,
    thread: JoinHandle<()>,
}

/// Shows what `trace` says is being prepared: beside the bar or a spinner on a terminal, or as lines in a
/// log.
fn show_activities(trace: &Trace, bar: &Mutex<Option<ProgressBar>>, goes_on: impl Fn() -> bool) {
    let mut logged: Option<(String, Instant)> = None;
    while goes_on() {
        let activity = trace.activity().filter(|(_, elapsed)| *elapsed >= SHORTEST_ACTIVITY);
        let line = activity
            .as_ref()
            .map(|(text, elapsed)| printable(&format!("{text}, {:.0} s", elapsed.as_secs_f32())));
        if std::io::stderr().is_terminal() {
            let mut bar = bar.lock().unwrap_or_else(PoisonError::into_inner);
            match line {
                Some(line) => {
                    let bar = bar.get_or_insert_with(ProgressBar::new_spinner);
                    bar.set_message(line);
                    bar.tick();
                }
                // A spinner has no length, and goes with its activity.
                None => match bar.take_if(|bar| bar.length().is_none()) {
                    Some(spinner) => spinner.finish_and_clear(),
                    None => {
                        if let Some(bar) = &*bar {
                            bar.set_message("");
                        }
                    }
                },
            }
        } else if let Some(((text, _), line)) = activity.zip(line)
            && logged.as_ref().is_none_or(|(last, at)| *last != text || at.elapsed() > LOG_INTERVAL)
        {
            writeln!(std::io::stderr(), "{line}").ok();
            logged = Some((text, Instant::now()));
        }
    }
}

impl Terminal {
    /// From now on, shows the preparations of `trace` that take long, such as that of a large mesh.
    fn watch(&mut self, trace: &Arc<Trace>) {
        self.stop_watching();
        let (keep_alive, receiver) = channel();
        let trace = trace.clone();
        let bar = self.bar.clone();
        let goes_on = move || receiver.recv_timeout(ACTIVITY_INTERVAL) == Err(RecvTimeoutError::Timeout);
        let thread = std::thread::spawn(move || show_activities(&trace, &bar, goes_on));
        self.ticker = Some(Ticker { keep_alive, thread });
    }

    fn stop_watching(&mut self) {
        if let Some(Ticker { keep_alive, thread }) = self.ticker.take() {
            drop(keep_alive);
            thread.join().ok();
        }
    }

    fn bar(&self) -> Option<ProgressBar> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Clears the earlier bar from the screen.
    fn replace_bar(&self, bar: Option<ProgressBar>) {
        let before = std::mem::replace(&mut *self.bar.lock().unwrap_or_else(PoisonError::into_inner), bar);
        if let Some(before) = before {
            before.finish_and_clear();
        }
    }

    pub fn note(&self, line: &str) {
        let write = || writeln!(std::io::stderr(), "{}", printable(line)).ok();
        self.bar().map_or_else(write, |bar| bar.suspend(write));
    }

    fn start(&mut self, verb: &'static str, frames: u64) {
        let style = ProgressStyle::with_template(
            "{prefix} {wide_bar:.cyan/blue} {pos}/{len} frames, {eta} left {msg}",
        );
        let bar = ProgressBar::new(frames)
            .with_prefix(verb)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.replace_bar(Some(bar));
        self.logged = Some(Instant::now());
    }

    fn advance_to(&mut self, done: u64) {
        let Some((bar, logged)) = self.bar().zip(self.logged.as_mut()) else { return };
        bar.set_position(done.max(bar.position()));
        if !std::io::stderr().is_terminal() && logged.elapsed() > LOG_INTERVAL {
            *logged = Instant::now();
            let line = format!("{} {}/{} frames", bar.prefix(), bar.position(), bar.length().unwrap_or(0));
            self.note(&line);
        }
    }

    pub(super) fn finish(mut self, outcome: Result<Option<Outcome>, Failure>, as_json: bool) -> ExitCode {
        HAS_ENDED.store(true, Ordering::Relaxed);
        self.stop_watching();
        self.replace_bar(None);
        let (mut json, status) = match outcome {
            Ok(Some(outcome)) if !as_json => {
                print(printable(&outcome.text).trim_end());
                return ExitCode::SUCCESS;
            }
            Ok(outcome) => (outcome.map_or(json!({}), |outcome| outcome.json), ExitCode::SUCCESS),
            Err(failure) => {
                let message = failure.to_string();
                for error in failure.0 {
                    self.diagnostic(error);
                }
                (json!({ "error": message }), ExitCode::FAILURE)
            }
        };
        if as_json {
            json["diagnostics"] = self.printed.iter().map(describe).collect();
            print(&json.to_string());
        }
        status
    }
}

impl Listener for Terminal {
    /// Prints it, unless it is a warning that repeats an earlier one.
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        if diagnostic.is_error() || !self.printed.iter().any(|earlier| earlier.repeats(&diagnostic)) {
            self.note(&format!("{}: {diagnostic}", severity(&diagnostic)));
            self.printed.push(diagnostic);
        }
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Variant { title } => self.note(title),
            Progress::Preparing(trace) => self.watch(trace),
            Progress::Started { verb, frames } => self.start(verb, frames),
            Progress::Simulated { frames } => self.advance_to(frames),
            Progress::Frame(_) => {}
        }
    }
}

fn severity(diagnostic: &Diagnostic) -> &'static str {
    if diagnostic.is_error() { "error" } else { "warning" }
}

fn describe(diagnostic: &Diagnostic) -> Value {
    json!({
        "severity": severity(diagnostic),
        "message": diagnostic.message(),
        "file": diagnostic.file().map(|file| file.to_string_lossy()),
        "line": diagnostic.position().map(|(line, _)| line),
        "column": diagnostic.position().map(|(_, column)| column),
        "node": diagnostic.node(),
        "field": diagnostic.field(),
        "frame": diagnostic.frame(),
    })
}
