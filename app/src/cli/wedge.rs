//! `flotsam wedge`.

use std::path::{Path, PathBuf};

use clap::Args;
use flotsam_graph::Diagnostic;
use flotsam_jobs::Failure;
use flotsam_jobs::study::{Axis, Sweep, Wedge, WedgeReport};
use serde_json::{Map, json};

use super::Outcome;
use super::arguments::ProjectArgs;
use super::terminal::Terminal;

/// The variants of a wedge, and what to make of each.
#[derive(Args)]
pub struct WedgeArgs {
    /// A control or NODE.PARAM, and its values: NAME=A,B,C or NAME=FROM..TO:COUNT. Several make every
    /// combination
    #[arg(long, value_name = "NAME=VALUES", value_parser = Axis::parse)]
    pub vary: Vec<Axis>,
    /// The folder to write to. Each variant gets one in it
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Render each variant to this name, such as shot.####.png; repeatable
    #[arg(long, value_name = "NAME")]
    pub render: Vec<String>,
    /// Export each variant to this name, such as water.####.ply or shot.usd; repeatable
    #[arg(long, value_name = "NAME")]
    pub export: Vec<String>,
    /// The frame on the contact sheet [default: the last]
    #[arg(long, value_name = "FRAME", allow_hyphen_values = true)]
    pub picture: Option<i32>,
}

impl WedgeArgs {
    pub(super) fn wedge(&self, title: String, node: Option<String>) -> Wedge {
        Wedge {
            sweep: Sweep { axes: self.vary.clone() },
            title,
            node,
            renders: self.render.clone(),
            exports: self.export.clone(),
            picture: self.picture,
        }
    }
}

pub(super) fn run(
    source: &ProjectArgs,
    args: &WedgeArgs,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let project = source.open()?;
    let wedge = args.wedge(project.title(), source.node.clone());
    let report = wedge.run(&project, source.options.frame_range(), &args.out, terminal)?;
    Ok(describe(&wedge, &report, &args.out)?)
}

/// It is an error if any variant failed.
pub(super) fn describe(wedge: &Wedge, report: &WedgeReport, out: &Path) -> Result<Outcome, Diagnostic> {
    let WedgeReport { folders, results, sheet, summary, probes } = report;
    let count = results.len();
    let failed = results.iter().filter(|result| result.error.is_some()).count();
    if failed > 0 {
        let why = format!("{failed} of {count} variants failed. The sheet and the tables have the rest");
        return Err(Diagnostic::error(why).in_file(Some(out), None));
    }
    let mut variants = Vec::new();
    for (index, (folder, result)) in folders.iter().zip(results).enumerate() {
        let values: Map<_, _> = wedge
            .sweep
            .values(index)
            .into_iter()
            .map(|(target, value)| (target.into(), value.into()))
            .collect();
        variants.push(json!({
            "folder": folder.to_string_lossy(),
            "values": values,
            "state_hash": result.state_hash,
        }));
    }
    Ok(Outcome {
        text: format!(
            "{count} variants. Wrote {}, {} and {}",
            sheet.display(),
            summary.display(),
            probes.display()
        ),
        json: json!({
            "variants": variants,
            "sheet": sheet.to_string_lossy(),
            "table": summary.to_string_lossy(),
            "probes": probes.to_string_lossy(),
        }),
    })
}
