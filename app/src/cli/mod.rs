//! The command line. `docs/reference/command-line.md` is its contract.

mod arguments;
mod cache;
mod commands;
mod compare;
mod consent;
mod describe;
mod examples;
mod pack;
mod plan;
mod reference;
mod run;
mod selftest;
mod signals;
mod submit;
mod terminal;
mod wedge;

use std::process::ExitCode;

use clap::CommandFactory;
use flotsam_jobs::{BakeOptions, Failure, gate, machine};
use serde_json::{Value, json};

pub(crate) use arguments::Options;
use arguments::{Arguments, Command};
use terminal::Terminal;

/// A command's result, as text and as JSON. If the JSON has an `error`, the command has failed, but has
/// something to show.
struct Outcome {
    text: String,
    json: Value,
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let arguments = match Arguments::read() {
        Ok(arguments) => arguments,
        Err(error) => {
            error.print().ok();
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
                let message = error.to_string();
                let first_line = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
                terminal::print(&json!({ "error": first_line }).to_string());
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
        Some(command) => dispatch(command, &mut terminal).map(Some),
    };
    // The editor does not wait for a render or an export that it was told to stop.
    let _no_more_drafts = gate::abandon_drafts();
    let has_failed = matches!(&outcome, Ok(Some(Outcome { json, .. })) if json.get("error").is_some());
    let status = terminal.finish(outcome, arguments.json);
    if has_failed { ExitCode::FAILURE } else { status }
}

fn dispatch(command: &Command, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    match command {
        Command::Check(project) => describe::check(project, terminal),
        Command::Plan { project, measure } => plan::run(project, *measure, terminal),
        Command::Bake { project, probes, mesh, trace, take, pin } => {
            let options = BakeOptions {
                probes_file: probes.clone(),
                meshes_surfaces: *mesh,
                take_name: take.clone().unwrap_or_default(),
                pins_take: *pin,
                ..BakeOptions::default()
            };
            run::bake(project, &options, trace.as_deref(), terminal)
        }
        Command::Render { project, out, trace } => run::render(project, out, trace.as_deref(), terminal),
        Command::Export { project, out } => run::export(project, out.as_deref(), terminal),
        Command::Inspect { mesh } => describe::inspect(mesh, terminal),
        Command::Nodes { type_id } => reference::run(type_id.as_deref()),
        Command::Commands => Ok(commands::run()),
        Command::Cache { folder, command } => {
            cache::run(&folder.clone().unwrap_or_else(machine::cache_folder), command.as_ref(), terminal)
        }
        Command::Pack { project, args } => pack::run(project, args, terminal),
        Command::Wedge { project, args } => wedge::run(project, args, terminal),
        Command::Compare { project, args } => compare::run(project, args, terminal),
        Command::Submit { project, wedge, farm } => submit::run(project, wedge, farm, terminal),
        Command::Selftest(args) => selftest::run(args, terminal),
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
