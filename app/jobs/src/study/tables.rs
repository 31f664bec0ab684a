//! A wedge's probes as CSV.

use super::{RunResult, Sweep};
use crate::probes::{csv_line, csv_number, csv_text};

/// The probes of all variants, in the order that they first come in.
pub fn probe_names<'a>(results: impl IntoIterator<Item = &'a RunResult>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in results.into_iter().flat_map(|result| &result.readings.names) {
        if !names.contains(&name.as_str()) {
            names.push(name.as_str());
        }
    }
    names
}

fn heading(sweep: &Sweep, rest: impl Iterator<Item = String>) -> String {
    let targets = sweep.axes.iter().map(|axis| axis.target.clone());
    csv_line(["variant".to_owned()].into_iter().chain(targets).chain(rest).map(|name| csv_text(&name)))
}

fn line(sweep: &Sweep, variant: usize, rest: impl Iterator<Item = String>) -> String {
    let field = |value: &str| {
        if value.parse::<f64>().is_ok_and(f64::is_finite) { value.to_owned() } else { csv_text(value) }
    };
    let values = sweep.values(variant).into_iter().map(|(_, value)| field(value));
    csv_line([(variant + 1).to_string()].into_iter().chain(values).chain(rest))
}

/// A row for each variant, with each probe's last, least and greatest value.
pub fn summary(sweep: &Sweep, results: &[RunResult]) -> String {
    let names = probe_names(results);
    let columns = names.iter().flat_map(|name| ["", " least", " most"].map(|kind| format!("{name}{kind}")));
    let mut text = heading(sweep, columns.chain(["state_hash".into(), "error".into()]));
    for (variant, result) in results.iter().enumerate() {
        let figures = names.iter().flat_map(|name| {
            let values = result.readings.series(name).into_iter().map(|(_, value)| value);
            [values.clone().next_back(), values.clone().reduce(f32::min), values.reduce(f32::max)]
                .map(csv_number)
        });
        let error = csv_text(result.error.as_deref().unwrap_or(""));
        text += &line(sweep, variant, figures.chain([result.state_hash.clone(), error]));
    }
    text
}

/// A row for each frame of each variant.
pub fn every_frame(sweep: &Sweep, results: &[RunResult]) -> String {
    let names = probe_names(results);
    let mut text = heading(sweep, ["frame", "time"].iter().chain(&names).map(|&name| name.to_owned()));
    for (variant, readings) in results.iter().map(|result| &result.readings).enumerate() {
        let columns: Vec<_> = names.iter().map(|name| readings.column(name)).collect();
        for row in &readings.rows {
            let values = columns.iter().map(|column| csv_number(column.and_then(|at| *row.values.get(at)?)));
            let when = [row.frame.to_string(), row.time.to_string()];
            text += &line(sweep, variant, when.into_iter().chain(values));
        }
    }
    text
}
