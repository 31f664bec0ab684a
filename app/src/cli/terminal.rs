//! Diagnostics and progress on standard error, and the result on standard output.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use flotsam_graph::Diagnostic;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::{Failure, Outcome};

/// In a log, where a bar cannot redraw, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(2);

static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Ends the process from any thread, without waiting for the command.
pub fn give_up(why: &str, as_json: bool) -> ! {
    if !HAS_ENDED.load(Ordering::Relaxed) {
        writeln!(std::io::stderr(), "\nerror: {why}").ok();
        as_json.then(|| print(&json!({ "error": why, "diagnostics": [] }).to_string()));
    }
    std::process::exit(1)
}

/// A closed pipe is no reason to panic.
pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").ok();
}

/// Text from a stranger's file must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

#[derive(Default)]
pub struct Terminal {
    said: Vec<Diagnostic>,
    /// Since they were last taken, repeats of earlier ones included.
    recent: Vec<Diagnostic>,
    progress: Option<(ProgressBar, Instant)>,
}

impl Terminal {
    /// Prints a diagnostic, unless it repeats an earlier one.
    pub fn say(&mut self, diagnostic: Diagnostic) {
        if !self.recent.iter().any(|earlier| earlier.repeats(&diagnostic)) {
            self.recent.push(diagnostic.clone());
        }
        if diagnostic.is_error() || !self.said.iter().any(|earlier| earlier.repeats(&diagnostic)) {
            self.note(&format!("{}: {diagnostic}", if diagnostic.is_error() { "error" } else { "warning" }));
            self.said.push(diagnostic);
        }
    }

    pub fn take_recent(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.recent)
    }

    pub fn note(&self, line: &str) {
        let write = || writeln!(std::io::stderr(), "{}", harmless(line)).ok();
        self.progress.as_ref().map_or_else(write, |(bar, _)| bar.suspend(write));
    }

    pub fn start(&mut self, verb: &'static str, frames: u64) {
        let style =
            ProgressStyle::with_template("{prefix} {wide_bar:.cyan/blue} {pos}/{len} frames, {eta} left");
        let bar = ProgressBar::new(frames)
            .with_prefix(verb)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.progress = Some((bar, Instant::now()));
    }

    pub fn advance_to(&mut self, done: u64) {
        let Some((bar, logged)) = &mut self.progress else { return };
        bar.set_position(done.max(bar.position()));
        if !std::io::stderr().is_terminal() && logged.elapsed() > LOG_INTERVAL {
            *logged = Instant::now();
            let line = format!("{} {}/{} frames", bar.prefix(), bar.position(), bar.length().unwrap_or(0));
            self.note(&line);
        }
    }

    pub(super) fn finish(mut self, outcome: Result<Option<Outcome>, Failure>, as_json: bool) -> ExitCode {
        HAS_ENDED.store(true, Ordering::Relaxed);
        self.progress.take().inspect(|(bar, _)| bar.finish_and_clear());
        let (mut json, status) = match outcome {
            Ok(Some(outcome)) if !as_json => {
                print(harmless(&outcome.text).trim_end());
                return ExitCode::SUCCESS;
            }
            Ok(outcome) => (outcome.map_or(json!({}), |outcome| outcome.json), ExitCode::SUCCESS),
            Err(Failure(errors)) => {
                let message = errors.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n");
                errors.into_iter().for_each(|error| self.say(error));
                (json!({ "error": message }), ExitCode::FAILURE)
            }
        };
        if as_json {
            json["diagnostics"] = self.said.iter().map(describe).collect();
            print(&json.to_string());
        }
        status
    }
}

fn describe(diagnostic: &Diagnostic) -> Value {
    json!({
        "severity": if diagnostic.is_error() { "error" } else { "warning" },
        "message": diagnostic.message(),
        "file": diagnostic.file().map(|file| file.to_string_lossy()),
        "line": diagnostic.position().map(|(line, _)| line),
        "column": diagnostic.position().map(|(_, column)| column),
        "node": diagnostic.node(),
        "field": diagnostic.field(),
        "frame": diagnostic.frame(),
    })
}
