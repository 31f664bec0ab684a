//! Writes the page of every scene under every method.

use std::collections::BTreeMap;
use std::fmt::Write;

use flotsam_tests::{Table, in_repository};

use crate::Outcome;
use crate::plot::{Line, fitted};
use crate::runs::{Case, Runs, TOO_SLOW};
use crate::scenes::{Check, Scene};

const HEADING: &str = "# Validation

This page runs every scene of `projects/validation/` under every method, at the scene's default controls
unless its section says otherwise. All methods have the same limit, even a method that was never meant for
the scene, and a figure past the limit is marked as a **miss**. [The comparison](comparison.md) draws the
conclusions, and [Sweeps](sweeps.md) has other densities, sizes and rates, and the GPU.

Under SPH and MPH, a scene's `cell` is the particle spacing. In a scene with no free body, all of a solver's
couplings give the same bits, so `flip` and `sph` stand for the others.
";

const METHOD: &str = "
## Running it

```sh
cargo run --release -p flotsam-tests --example validate -- martin_moyce.csv greenhow_lin.csv ten_cate.csv ghia.csv
```

This command writes the page. `--keep DIR` lets an interrupted run resume. `--minutes N` abandons slow cases,
which then show as not measured. The four files hold published data and are not shipped, so you must make
them from these sources:

| Columns | The figures use the points digitised in |
|---|---|
| `a_inch,T,Z` | PySPH, `pysph/examples/db_exp_data.py` |
| `body_density,kind,T,depth,suspect` | `dineshadepu/02_particles_dispersion`, from the plots of P. Sun et al. (2018) |
| `t_s,v_cm_per_s` | Lethe, `examples/sharp-immersed-boundary/sedimentation-1-particle` |
| `Re,component,position,velocity` | PySPH, `pysph/examples/ghia_cavity_data.py` |
";

type Tables = BTreeMap<Case, Result<Table, String>>;

pub fn write(scenes: &[Scene], runs: &Runs) -> Outcome {
    runs.keep.iter().try_for_each(std::fs::create_dir_all)?;
    std::fs::create_dir_all(in_repository("docs/images/validation"))?;
    let cases = scenes
        .iter()
        .flat_map(|scene| scene.methods.iter().map(|&method| ((scene.name, method), scene.cell(method))));
    let tables = runs.all(cases.collect());
    let mut summary =
        String::from("\n| Scene | Meets its limits | Misses | Not measured |\n|---|---|---|---|\n");
    let mut sections = String::new();
    for scene in scenes {
        let missing = section(&mut sections, scene, &tables)?;
        let others = scene.methods.iter().copied().filter(|method| !missing.contains(method));
        let (unknown, meeting): (Vec<_>, Vec<_>) =
            others.partition(|&method| is_given_up(&tables[&(scene.name, method)]));
        let meeting = if meeting == scene.methods { "All".into() } else { listed(&meeting) };
        writeln!(
            summary,
            "| [{0}](#{0}) | {meeting} | {1} | {2} |",
            scene.name,
            listed(&missing),
            listed(&unknown)
        )?;
    }
    Ok(std::fs::write(
        in_repository("docs/methods/validation.md"),
        [HEADING, &summary, METHOD, &sections].concat(),
    )?)
}

fn is_given_up(table: &Result<Table, String>) -> bool {
    table.as_ref().is_err_and(|why| why.starts_with(TOO_SLOW))
}

fn listed(methods: &[&str]) -> String {
    methods.iter().map(|&method| named(method)).collect::<Vec<_>>().join(", ")
}

fn named(method: &str) -> String {
    if method.is_empty() { "Flotsam".into() } else { format!("`{method}`") }
}

/// Returns the methods that miss.
fn section(page: &mut String, scene: &Scene, tables: &Tables) -> Outcome<Vec<&'static str>> {
    let row = |first: &str, cell: &dyn Fn(&Check) -> String| {
        format!("| {first} | {} |\n", scene.checks.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    write!(page, "\n## {}\n\n{}\n\n", scene.name, scene.about)?;
    *page += &row("Method", &|check| check.title.into());
    *page += &format!("|{}\n", "---|".repeat(scene.checks.len() + 1));
    *page += &row("Reference", &|check| check.written(check.reference));
    *page += &row("Limit", &|check| check.limit.to_string());
    let mut missing = Vec::new();
    let mut notes = String::new();
    let mut lines = Vec::<Line>::new();
    for &method in scene.methods {
        let table = &tables[&(scene.name, method)];
        if is_given_up(table) {
            *page += &row(&named(method), &|_| "not measured".into());
            continue;
        }
        let figure = |check: &Check| table.as_ref().map_or(f64::NAN, &check.measure);
        let is_met = |check: &Check| check.limit.allows(figure(check), check.reference);
        let mark = |check: &Check| if is_met(check) { "" } else { ", **miss**" };
        *page += &row(&named(method), &|check| check.written(figure(check)) + mark(check));
        missing.extend((!scene.checks.iter().all(is_met)).then_some(method));
        match table {
            Ok(table) => lines.push((named(method).replace('`', ""), table.series(scene.plotted.0))),
            Err(why) => writeln!(notes, "- {} {why}.", named(method))?,
        }
    }
    if !notes.is_empty() {
        write!(page, "\n{notes}")?;
    }
    let path = format!("images/validation/{}.svg", scene.name);
    std::fs::write(in_repository(&format!("docs/{path}")), fitted(scene.plotted.1, lines, &scene.curve))?;
    writeln!(page, "\n![{}](../{path})", scene.plotted.1)?;
    Ok(missing)
}
