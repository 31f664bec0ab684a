//! `flotsam commands`: the command reference, from clap's definitions. Its text is
//! `docs/reference/commands.md`.

use clap::{Arg, Command, CommandFactory};
use serde_json::json;

use super::Outcome;
use super::arguments::Arguments;

const HEADING: &str = "# Commands

`flotsam commands` prints this page. [Command-line rules](command-line.md) has the exit status, the JSON \
                       fields and the rules for outputs.

## flotsam [PROJECT]

With no command, Flotsam opens the editor. Every command that takes a `PROJECT` also takes the options in \
                       this table, and every command takes `--json`.
";

pub(super) fn run() -> Outcome {
    let mut program = Arguments::command().disable_help_subcommand(true);
    program.build();
    let shared: Vec<String> = rows(&program).collect();
    let mut text = HEADING.to_owned() + &table(&shared);
    for command in program.get_subcommands() {
        text += &section(command, "flotsam", &shared);
    }
    Outcome { json: json!({ "text": text }), text }
}

/// A command and its subcommands, without the rows that an earlier table has `shown`.
fn section(command: &Command, parent: &str, shown: &[String]) -> String {
    let name = format!("{parent} {}", command.get_name());
    let positionals: String = command.get_positionals().map(|arg| format!(" {}", positional(arg))).collect();
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let new_rows: Vec<String> = rows(command).filter(|row| !shown.contains(row)).collect();
    let mut text = format!("\n## {name}{positionals}\n\n{about}.\n{}", table(&new_rows));
    let shown = [shown, &new_rows].concat();
    for subcommand in command.get_subcommands() {
        text += &section(subcommand, &name, &shown);
    }
    text
}

fn table(rows: &[String]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{}", rows.concat())
}

/// A row for each argument that the command's heading does not explain.
fn rows(command: &Command) -> impl Iterator<Item = String> {
    let is_listed = |arg: &&Arg| !arg.is_hide_set() && !matches!(arg.get_long(), Some("help" | "version"));
    command.get_arguments().filter(is_listed).filter_map(row)
}

fn row(arg: &Arg) -> Option<String> {
    let takes_value = arg.get_action().takes_values();
    let mut sentences: Vec<String> = arg.get_help().iter().map(ToString::to_string).collect();
    if takes_value {
        let choices: Vec<String> =
            arg.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        if !choices.is_empty() {
            sentences.push(format!("One of {}", choices.join(", ")));
        }
        if let [default] = arg.get_default_values() {
            sentences.push(format!("The default is `{}`", default.display()));
        }
    }
    if arg.is_required_set() && !arg.is_positional() {
        sentences.push("Required".into());
    }
    let name = match arg.get_long() {
        Some(flag) if takes_value => format!("--{flag} {}", value_name(arg)),
        Some(flag) => format!("--{flag}"),
        None => value_name(arg),
    };
    (!sentences.is_empty()).then(|| format!("| `{name}` | {} |\n", sentences.join(". ")))
}

fn positional(arg: &Arg) -> String {
    if arg.is_required_set() { value_name(arg) } else { format!("[{}]", value_name(arg)) }
}

fn value_name(arg: &Arg) -> String {
    arg.get_value_names().map(|names| names.join(" ")).unwrap_or_default()
}
