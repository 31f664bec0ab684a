//! The validation scenes of smoke, and what they should give.

use std::f64::consts::{FRAC_PI_2, TAU};

use flotsam_graph::{Diagnostic, Document};

use crate::liquids::{Trial, period};
use crate::{Run, Table, in_repository, resources};

pub const SMOKE_METHODS: [&str; 7] = ["stable", "maccormack", "reflection", "impulse", "nfm", "pfm", "lfm"];

impl Trial {
    /// The steady cavity's velocity across a centre line, at some places along it. Axis 0 is `u` on the upright line.
    pub fn cavity(self, reynolds: f64, places: &[(usize, f64)]) -> Result<Vec<f64>, Diagnostic> {
        let probe = |(number, &(axis, along)): (usize, &(usize, f64))| {
            let (axis, x, y) = if axis == 0 { ("x", 0.5, along) } else { ("y", along, 0.5) };
            format!(
                r#""at_{number}": (type: "smoke_probe", inputs: {{"frames": "simulate.frames"}},
                params: {{"quantity": "velocity", "axis": "{axis}", "position": ({x}, {y}, 0)}}),"#
            )
        };
        let probes: String = places.iter().enumerate().map(probe).collect();
        let text = std::fs::read_to_string(in_repository("projects/validation/cavity.ron"))
            .map_err(|error| Diagnostic::error(error.to_string()))?;
        let document = Document::parse(&text.replace("nodes: {", &format!("nodes: {{{probes}")), None)?;
        let overrides = [("reynolds", reynolds.to_string()), ("method", self.method.into())];
        let overrides: Vec<_> =
            overrides.into_iter().chain(self.cell.map(|cell| ("cell", cell.to_string()))).collect();
        let table = Run::of(&resources(self.device), document, &overrides)?.table()?;
        Ok((0..places.len()).map(|number| table.last(&format!("at_{number}"))).collect())
    }

    /// The share of its energy that the Taylor-Green vortex keeps.
    pub fn energy_kept(self, cfl: f64) -> Result<f64, Diagnostic> {
        self.table("vortex", &[("cfl", cfl)]).map(|table| energy_kept(&table))
    }

    /// How far a drifting eddy ends from its exact place, in metres.
    pub fn drift_error(self) -> Result<f64, Diagnostic> {
        let table = self.table("vortex", &[("drift", 1.0)])?;
        let error = |(probe, travel): (&str, f64)| table.last(probe) - (FRAC_PI_2 + travel).rem_euclid(TAU);
        let [x, y] = [("centre_x", 10.0), ("centre_y", 5.0)].map(error);
        Ok(x.hypot(y))
    }
}

pub fn energy_kept(table: &Table) -> f64 {
    table.last("energy") / table.at("energy", 0.0)
}

/// The time up to which `leapfrog.ron` has had four vortices in every frame.
pub fn lifetime(table: &Table) -> f64 {
    table
        .series("vortices")
        .into_iter()
        .take_while(|(_, count)| *count >= 4.0)
        .last()
        .map_or(0.0, |(time, _)| time)
}

/// The peak drag coefficient and the Strouhal number in `cylinder.ron`, once its wake has settled.
pub fn shedding(table: &Table) -> [f64; 2] {
    /// In seconds: when the wake has settled, and the time in which the gas passes one diameter.
    const SETTLED: f64 = 6.0;
    const PASSAGE: f64 = 0.1;
    let settled = table.since(SETTLED);
    [settled.most("drag"), PASSAGE / period(&settled, "lift")]
}

/// The mean speed of the ring in `ring.ron`.
pub fn ring_speed(table: &Table) -> f64 {
    table.series("place").last().map_or(f64::NAN, |(time, place)| place / time)
}
