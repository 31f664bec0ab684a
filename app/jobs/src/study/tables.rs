//! A wedge's probes as CSV.

use super::{Finding, Sweep};
use crate::probes::{csv_line, csv_number, csv_text};

/// Of all variants, in the order that they first come in.
pub fn probe_names<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in findings.into_iter().flat_map(|own| &own.readings.names) {
        if !names.contains(&&**name) {
            names.push(&**name);
        }
    }
    names
}

fn heading(sweep: &Sweep, rest: impl Iterator<Item = String>) -> String {
    let own = ["variant"].into_iter().chain(sweep.axes.iter().map(|axis| &*axis.target)).map(str::to_owned);
    csv_line(own.chain(rest).map(|name| csv_text(&name)))
}

fn line(sweep: &Sweep, variant: usize, rest: impl Iterator<Item = String>) -> String {
    let field = |value: &str| {
        if value.parse::<f64>().is_ok_and(f64::is_finite) { value.to_owned() } else { csv_text(value) }
    };
    let values = sweep.values(variant).into_iter().map(|(_, value)| field(value));
    csv_line([(variant + 1).to_string()].into_iter().chain(values).chain(rest))
}

/// A row for each variant, with each probe's last, least and most.
pub fn summary(sweep: &Sweep, findings: &[Finding]) -> String {
    let names = probe_names(findings);
    let columns = names.iter().flat_map(|name| ["", " least", " most"].map(|kind| format!("{name}{kind}")));
    let row = |(variant, finding): (usize, &Finding)| {
        let figures = names.iter().flat_map(|name| {
            let values = finding.readings.series(name).into_iter().map(|(_, value)| value);
            [values.clone().next_back(), values.clone().reduce(f32::min), values.reduce(f32::max)]
                .map(csv_number)
        });
        line(
            sweep,
            variant,
            figures.chain([finding.state_hash.clone(), csv_text(finding.error.as_deref().unwrap_or(""))]),
        )
    };
    heading(sweep, columns.chain(["state_hash".into(), "error".into()]))
        + &findings.iter().enumerate().map(row).collect::<String>()
}

/// A row for each frame of each variant.
pub fn every_frame(sweep: &Sweep, findings: &[Finding]) -> String {
    let names = probe_names(findings);
    let mut text = heading(sweep, ["frame", "time"].iter().chain(&names).map(|&name| name.to_owned()));
    for (variant, readings) in findings.iter().map(|own| &own.readings).enumerate() {
        let columns: Vec<_> =
            names.iter().map(|name| readings.names.iter().position(|own| own == name)).collect();
        for row in &readings.rows {
            let values = columns.iter().map(|column| csv_number(column.and_then(|at| *row.values.get(at)?)));
            text += &line(
                sweep,
                variant,
                [row.frame.to_string(), row.time.to_string()].into_iter().chain(values),
            );
        }
    }
    text
}
