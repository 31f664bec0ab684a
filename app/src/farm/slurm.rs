//! The job as Slurm job arrays. Each variant's frames wait only for its own bake.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use flotsam_graph::Diagnostic;

use super::{Step, TICKET, Ticket};

pub const SUBMIT: &str = "submit.sh";
pub const TASK: &str = "task.sh";
/// Slurm's usual limit on an array's indices.
pub const MOST_TASKS: usize = 1000;

/// As one word for a POSIX shell, in which nothing is expanded.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The script that every task runs, in the job's folder. Its arguments are a step and the number of its first task.
pub fn task(program: &str) -> String {
    let program = quoted(program);
    format!("#!/bin/sh\nexec {program} task {TICKET} \"$1\" \"$(($2 + SLURM_ARRAY_TASK_ID))\"\n")
}

/// The script that submits it all, and prints each job's id. If one is refused, it cancels those before.
pub fn submit(ticket: &Ticket, name: &str, arguments: &[String]) -> String {
    let more: String = arguments.iter().map(|own| format!(" {}", quoted(own))).collect();
    let mut script = format!(
        r#"#!/bin/sh
set -eu
cd -- "$(dirname -- "$0")"
mkdir -p logs
# Slurm expands % in the whole path.
logs="$(pwd | sed 's/%/%%/g')/logs"
name={}
jobs=
# Takes a step, its first task, the last index of its array, and what it waits for. Sets `job`.
submit() {{
    if ! job=$(sbatch --parsable --requeue --kill-on-invalid-dep=yes --job-name="$name-$1" --array="0-$3" \
        --output="$logs/$1-%A_%a.log" ${{4:+"--dependency=$4"}}{more} {TASK} "$1" "$2"); then
        for job in $jobs; do scancel "$job"; done
        exit 1
    fi
    job=${{job%%;*}}
    jobs="$jobs $job"
    echo "$job"
}}
"#,
        quoted(name)
    );
    let mut line = |step: Step, first: usize, count: usize, after: &str| {
        let kept = if matches!(step, Step::Bake | Step::Whole) {
            format!("; {}=$job", step.word())
        } else {
            String::new()
        };
        writeln!(script, "submit {} {first} {} \"{after}\"{kept}", step.word(), count - 1).ok();
    };
    line(Step::Bake, 0, ticket.tasks(Step::Bake), "");
    let mut first = 0;
    for chunks in ticket.chunks.chunk_by(|a, b| a.0 == b.0) {
        line(Step::Frames, first, chunks.len(), &format!("afterok:${{bake}}_{}", chunks[0].0));
        first += chunks.len();
    }
    if ticket.tasks(Step::Whole) > 0 {
        line(Step::Whole, 0, ticket.tasks(Step::Whole), "aftercorr:$bake");
    }
    if ticket.tasks(Step::Gather) > 0 {
        line(Step::Gather, 0, 1, "afterany:$bake:$whole");
    }
    script
}

/// Runs that, and returns the jobs' ids.
pub fn run(folder: &Path) -> Result<Vec<String>, Diagnostic> {
    let script = folder.join(SUBMIT);
    let refuse = |why: String| Diagnostic::error(why).in_file(Some(&script), None);
    if let Err(error) = Command::new("sbatch").arg("--version").stdin(Stdio::null()).output() {
        return Err(refuse(format!(
            "sbatch cannot be run here: {error}. The job is written; run this script where Slurm is"
        )));
    }
    let ran = Command::new("sh")
        .arg(&script)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| refuse(format!("cannot run it: {error}")))?;
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).lines().map(str::to_owned).collect()),
        false => {
            Err(refuse(format!("Slurm refused the job: {}", String::from_utf8_lossy(&ran.stderr).trim())))
        }
    }
}
