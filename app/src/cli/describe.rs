//! The commands that only look: `check` and `inspect`.

use std::path::Path;

use flotsam_graph::Diagnostic;
use flotsam_jobs::Listener;
use serde_json::json;

use super::arguments::ProjectArgs;
use super::terminal::Terminal;
use super::{Failure, Outcome};

pub(super) fn check(project: &ProjectArgs, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let nodes = project.job(terminal)?.program().plan().tasks.len();
    Ok(Outcome {
        text: format!("{}: no errors; {nodes} nodes run", project.path.display()),
        json: json!({ "nodes": nodes }),
    })
}

pub(super) fn inspect(path: &Path, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let mesh = flotsam_nodes::inspect(path, &false.into())?;
    for warning in &mesh.warnings {
        terminal.diagnostic(Diagnostic::warning(warning).in_file(Some(path), None));
    }
    let numbers = |numbers: &[f64]| {
        numbers.iter().map(|&number| format!("{:?}", number as f32)).collect::<Vec<_>>().join("  ")
    };
    let treated_as = if mesh.is_shell { "shell" } else { "solid" };
    let lines = [
        ("triangles", mesh.triangles.to_string()),
        ("closed", if mesh.closed { "yes" } else { "no" }.into()),
        ("imports as", treated_as.into()),
        ("volume", numbers(&[mesh.volume])),
        ("area", numbers(&[mesh.area])),
        ("centroid", numbers(&mesh.centroid)),
        ("principal inertia", numbers(&mesh.principal_inertia)),
        ("box from", numbers(&mesh.bbox_min)),
        ("box to", numbers(&mesh.bbox_max)),
    ];
    let names = (!mesh.names.is_empty()).then(|| ("names", format!("{:?}", mesh.names)));
    let notices = mesh.notices.iter().map(|notice| ("note", notice.clone()));
    Ok(Outcome {
        text: lines
            .into_iter()
            .chain(names)
            .chain(notices)
            .map(|(name, value)| format!("{name:18} {value}\n"))
            .collect(),
        json: json!({
            "triangles": mesh.triangles,
            "closed": mesh.closed,
            "volume": mesh.volume,
            "centroid": mesh.centroid,
            "principal_inertia": mesh.principal_inertia,
            "area": mesh.area,
            "bbox_min": mesh.bbox_min,
            "bbox_max": mesh.bbox_max,
            "warnings": mesh.warnings,
            "notices": mesh.notices,
            "names": mesh.names,
            "treated_as": treated_as,
        }),
    })
}
