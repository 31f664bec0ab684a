//! The command line. `docs/command-line.md` is its contract.

mod arguments;
mod bake;
mod cache;
mod compare;
mod consent;
mod describe;
mod examples;
mod export;
mod job;
mod pack;
mod perfetto;
mod plan;
mod reference;
mod render;
mod selftest;
mod signals;
mod site;
mod submit;
mod terminal;
mod wedge;

use std::process::ExitCode;

use clap::CommandFactory;
use flotsam_graph::{Diagnostic, Label};
use serde_json::{Value, json};

use arguments::{Arguments, Command};
use terminal::Terminal;

/// A command's result, in both of its forms. One whose JSON has an `error` is a failure that has findings to show.
struct Outcome {
    text: String,
    json: Value,
}

/// Every error that stopped a command.
struct Failure(Vec<Diagnostic>);

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let arguments = match Arguments::read() {
        Ok(arguments) => arguments,
        Err(error) => {
            error.print().ok();
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
                terminal::print(&json!({ "error": error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ") }).to_string());
            }
            return ExitCode::from(error.exit_code() as u8);
        }
    };
    let mut terminal = Terminal::default();
    signals::listen(arguments.json);
    let outcome = match &arguments.command {
        None => crate::editor::open(arguments.project.as_deref(), &arguments.options)
            .map(|()| None)
            .map_err(Failure::from),
        Some(command) => obey(command, &mut terminal).map(Some),
    };
    // The editor does not wait for a render or an export that it was told to stop.
    let _no_more_drafts = crate::gate::abandon_drafts();
    let has_failed = matches!(&outcome, Ok(Some(Outcome { json, .. })) if json.get("error").is_some());
    let status = terminal.finish(outcome, arguments.json);
    if has_failed { ExitCode::FAILURE } else { status }
}

fn obey(command: &Command, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    match command {
        Command::Check(project) => describe::check(project, terminal),
        Command::Plan { project, measure } => plan::run(project, *measure, terminal),
        Command::Bake { project, probes, mesh, trace, take, pin } => {
            let label = Label { name: take.clone().unwrap_or_default(), is_pinned: *pin, ..Label::default() };
            let wishes =
                bake::Wishes { probes: probes.as_deref(), mesh: *mesh, trace: trace.as_deref(), label };
            bake::run(project, wishes, terminal)
        }
        Command::Render { project, out, trace } => render::run(project, out, trace.as_deref(), terminal),
        Command::Export { project, out } => export::run(project, out.as_deref(), terminal),
        Command::Inspect { mesh } => describe::inspect(mesh, terminal),
        Command::Nodes { type_id } => reference::run(type_id.as_deref()),
        Command::Cache { folder, chore } => {
            cache::run(&folder.clone().unwrap_or_else(crate::machine::cache_folder), chore.as_ref(), terminal)
        }
        Command::Pack { project, wish } => pack::run(project, wish, terminal),
        Command::Wedge { project, wish } => wedge::run(project, wish, terminal),
        Command::Compare { project, rivals } => compare::run(project, rivals, terminal),
        Command::Submit { project, wish, farm } => submit::run(project, wish, farm, terminal),
        Command::Selftest(wish) => selftest::run(wish, terminal),
        Command::Examples { folder } => examples::run(folder),
        Command::Completions { shell } => Ok(completions(*shell)),
        Command::Task { job, step, number } => submit::task(job, *step, *number, terminal),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "flotsam", &mut script);
    // The terminal is handed no control characters, and to every shell a tab is as good as spaces.
    let text = String::from_utf8_lossy(&script).replace('\t', "    ");
    Outcome { json: json!({ "script": text }), text }
}

pub(crate) use arguments::Options;
pub(crate) use wedge::Wedge;
