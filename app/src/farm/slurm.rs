//! The job as Slurm job arrays. Each variant's frames wait only for its own bake.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use flotsam_graph::Diagnostic;

use super::{Estimate, MANIFEST, Manifest, Requirements, Step};

pub const SUBMIT: &str = "submit.sh";
pub const TASK: &str = "task.sh";
/// Slurm's usual limit on an array's indices.
pub const MOST_TASKS: usize = 1000;

/// As one word for a POSIX shell, in which nothing is expanded.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The script that every task runs, in the job's folder. Its arguments are a step and the number of its first
/// task.
pub fn task(program: &str) -> String {
    let program = quoted(program);
    format!("#!/bin/sh\nexec {program} task {MANIFEST} \"$1\" \"$(($2 + SLURM_ARRAY_TASK_ID))\"\n")
}

/// What Slurm gave the task that this process is, if it is one.
pub fn cores_of_this_task() -> Option<u16> {
    std::env::var("SLURM_CPUS_PER_TASK").ok()?.parse().ok().filter(|&cores| cores > 0)
}

/// sbatch's options for what a step needs. sbatch refuses two ways of asking for one thing, so whatever the
/// user's `arguments` ask for is left to those.
fn requests(needs: Requirements, arguments: &[String]) -> String {
    let is_given = |options: &[&str]| {
        let names = |argument: &String, option: &&str| match option.starts_with("--") {
            true => argument.split('=').next() == Some(option),
            false => argument.starts_with(option),
        };
        arguments.iter().any(|argument| options.iter().any(|option| names(argument, option)))
    };
    let has_gres =
        arguments.iter().any(|argument| argument.starts_with("--gres=") && argument.contains("gpu"));
    let mut requests = Vec::new();
    if !is_given(&["-c", "--cpus-per-task", "--cpus-per-gpu"]) {
        requests.push(format!("--cpus-per-task={}", needs.cores));
    }
    if !is_given(&["--mem", "--mem-per-cpu", "--mem-per-gpu"]) {
        requests.push(format!("--mem={}M", needs.memory_mebibytes));
    }
    let gpu_options = ["-G", "--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"];
    if needs.needs_gpu && !has_gres && !is_given(&gpu_options) {
        requests.push("--gpus=1".to_owned());
    }
    requests.join(" ")
}

/// The script that submits it all, and prints each job's id. If one is refused, it cancels those before.
pub fn submit(manifest: &Manifest, estimate: Estimate, name: &str, arguments: &[String]) -> String {
    let more: String = arguments.iter().map(|argument| format!(" {}", quoted(argument))).collect();
    let mut script = format!(
        r#"#!/bin/sh
set -eu
cd -- "$(dirname -- "$0")"
mkdir -p logs
# Slurm expands % in the whole path.
logs="$(pwd | sed 's/%/%%/g')/logs"
name={}
jobs=
# sbatch prints ID, or ID;CLUSTER if the job went to another cluster.
cancel() {{
    case "$1" in
    *\;*) scancel --clusters="${{1#*;}}" "${{1%%;*}}" ;;
    *) scancel "$1" ;;
    esac
}}
# Takes a step, its first task, the last index of its array, what it waits for, and then what it needs. Sets `job`.
submit() {{
    step=$1 first=$2 last=$3 after=$4
    shift 4
    if ! job=$(sbatch --parsable --requeue --kill-on-invalid-dep=yes --job-name="$name-$step" --array="0-$last" \
        --output="$logs/$step-%A_%a.log" ${{after:+"--dependency=$after"}} "$@"{more} {TASK} "$step" "$first"); then
        for job in $jobs; do cancel "$job" || true; done
        exit 1
    fi
    jobs="$jobs $job"
    job=${{job%%;*}}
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
        let requests = requests(Requirements::of(step, manifest, estimate), arguments);
        writeln!(script, "submit {} {first} {} \"{after}\" {requests}{kept}", step.word(), count - 1).ok();
    };
    line(Step::Bake, 0, manifest.tasks(Step::Bake), "");
    let mut first = 0;
    for chunks in manifest.chunks.chunk_by(|a, b| a.variant == b.variant) {
        line(Step::Frames, first, chunks.len(), &format!("afterok:${{bake}}_{}", chunks[0].variant));
        first += chunks.len();
    }
    if manifest.tasks(Step::Whole) > 0 {
        line(Step::Whole, 0, manifest.tasks(Step::Whole), "aftercorr:$bake");
    }
    if manifest.tasks(Step::Gather) > 0 {
        line(Step::Gather, 0, 1, "afterany:$bake:$whole");
    }
    script
}

/// Runs the submit script in `folder`, and returns the jobs' ids.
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
