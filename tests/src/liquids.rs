//! The validation scenes of coupling, viscosity, walls and sources, and what they should give.

use std::f64::consts::{PI, TAU};

use flotsam_graph::{Device, Diagnostic};

use crate::{Run, Table, resources};

const G: f64 = 9.81;
pub const COUPLING_METHODS: [&str; 4] = ["flip", "flip_partitioned", "flip_iterated", "flip_rigid_fluid"];
/// The diameter of Greenhow and Lin's cylinder, in metres.
const CYLINDER_DIAMETER: f64 = 0.11;

/// Where and how the scenes run.
#[derive(Clone, Copy)]
pub struct Trial {
    pub device: Device,
    pub method: &'static str,
    /// The cell size in metres. `None` keeps each scene's own.
    pub cell: Option<f64>,
}

impl Trial {
    pub const FULL: Self = Self { device: Device::Cpu, method: "flip", cell: None };

    pub fn by(self, method: &'static str) -> Self {
        Self { method, ..self }
    }

    pub fn coarse(self, cell: f64) -> Self {
        Self { cell: Some(cell), ..self }
    }

    pub fn table(self, scene: &str, controls: &[(&'static str, f64)]) -> Result<Table, Diagnostic> {
        let numbers = controls.iter().copied().chain(self.cell.map(|cell| ("cell", cell)));
        let overrides: Vec<_> = numbers
            .map(|(name, value)| (name, value.to_string()))
            .chain([("method", self.method.into())])
            .collect();
        Run::on(&resources(self.device), &format!("projects/validation/{scene}.ron"), &overrides)?.table()
    }

    /// The relative error of the load on a dam of width w = 0.4 m, against ½ ρ g h² w.
    pub fn dam_load_error(self, depth: f64) -> Result<f64, Diagnostic> {
        let load = self.table("dam", &[("depth", depth)])?.mean_from("load", depth.sqrt());
        Ok(load / (0.5 * 1000.0 * G * depth * depth * 0.4) - 1.0)
    }

    /// The relative error of a light or heavy sphere's first acceleration, against g (1 − r) / (r + ½) for the density ratio r.
    pub fn rise_error(self, ratio: f64, fps: f64) -> Result<f64, Diagnostic> {
        let speed = self.table("rise", &[("density", 1000.0 * ratio), ("fps", fps)])?.at("velocity", 0.05);
        Ok(speed / 0.05 / (G * (1.0 - ratio) / (ratio + 0.5)) - 1.0)
    }

    /// The relative error of a small sphere's terminal speed, against Stokes's 2 Δρ g r² / (9 μ).
    pub fn stokes_settling_error(self, radius: f64) -> Result<f64, Diagnostic> {
        let speed = -self.table("speck", &[("radius", radius)])?.mean_from("velocity", 0.5);
        Ok(speed / (2.0 * 2000.0 * G * radius * radius / (9.0 * 5.0)) - 1.0)
    }

    /// The relative error of the first sloshing period, against ω² = g k tanh(k h) with k = π / length.
    pub fn slosh_error(
        self,
        [length, depth]: [f64; 2],
        fps: f64,
        time_scale: f64,
    ) -> Result<f64, Diagnostic> {
        let controls = [("length", length), ("depth", depth), ("fps", fps), ("time_scale", time_scale)];
        let table = self.table("slosh", &controls)?;
        let wavenumber = PI / length;
        Ok(period(&table, "level") * (G * wavenumber * (wavenumber * depth).tanh()).sqrt() / TAU - 1.0)
    }

    /// The relative error of the flow down a slope, against ρ g sin(θ) h³ / (3 μ) for each metre of width.
    pub fn film_error(self, viscosity: f64) -> Result<f64, Diagnostic> {
        let flow = self.table("film", &[("viscosity", viscosity)])?.mean_from("flow", 0.4);
        Ok(flow / (100.0 * 1000.0 * G * 20f64.to_radians().sin() * 0.02f64.powi(3) / (3.0 * viscosity)) - 1.0)
    }

    /// The relative error of an oscillating drop's frequency, against ω² = 8 σ / (ρ r³).
    pub fn drop_error(self, radius: f64) -> Result<f64, Diagnostic> {
        Ok(frequency_error(&self.table("drop", &[("radius", radius)])?, radius))
    }

    /// The error of a drop's frequency, for an impulse liquid that flies at `speed`.
    pub fn impulse_drop_error(self, speed: f64) -> Result<f64, Diagnostic> {
        let numbers = [("speed", speed)].into_iter().chain(self.cell.map(|cell| ("cell", cell)));
        let overrides: Vec<_> = numbers
            .map(|(name, value)| (name, value.to_string()))
            .chain([("carries", "impulse".into())])
            .collect();
        Ok(frequency_error(&Run::new("projects/validation/drop.ron", &overrides)?.table()?, 0.004))
    }

    /// The relative error of the volume that a nozzle gives.
    pub fn nozzle_error(self, flow: f64) -> Result<f64, Diagnostic> {
        Ok(self.table("nozzle", &[("flow", flow)])?.mean_from("volume", 3.5) / (0.002 * flow) - 1.0)
    }

    /// Greenhow and Lin's time `T`, and the depth in diameters.
    pub fn entry(self, density: f64) -> Result<Vec<(f64, f64)>, Diagnostic> {
        let depths = self.table("entry", &[("density", density)])?.series("depth").into_iter();
        Ok(depths
            .map(|(time, depth)| (time * (G / CYLINDER_DIAMETER).sqrt(), depth / CYLINDER_DIAMETER))
            .collect())
    }
}

fn frequency_error(table: &Table, radius: f64) -> f64 {
    TAU * (1000.0 * radius.powi(3) / (8.0 * 0.072)).sqrt() / period(table, "spread") - 1.0
}

/// The period, from the times at which a probe falls through its mean, each after a swing of some size. NaN if there are too few.
pub fn period(table: &Table, probe: &str) -> f64 {
    let series = table.series(probe);
    let mean = table.mean_from(probe, 0.0);
    let crest = 0.2 * (table.most(probe) - mean);
    let mut is_high = false;
    let mut times = Vec::new();
    for pair in series.windows(2) {
        let (before, from) = pair[0];
        let (after, to) = pair[1];
        is_high |= from > mean + crest;
        if is_high && to <= mean {
            times.push(before + (after - before) * (from - mean) / (from - to));
            is_high = false;
        }
    }
    if let [first, .., last] = times[..] { (last - first) / (times.len() - 1) as f64 } else { f64::NAN }
}

/// The mill's mean speed from the third second on, in degrees a second, and how often the hammer falls in all.
pub fn mill(cell: f64) -> Result<(f64, usize), Diagnostic> {
    let table = Run::new("projects/mill.ron", &[("cell", cell.to_string())])?.table()?;
    let heights = table.series("hammer");
    let lifted = heights[0].1 + 0.03;
    Ok((
        table.mean_from("speed", 3.0),
        heights.windows(2).filter(|pair| pair[0].1 > lifted && pair[1].1 <= lifted).count(),
    ))
}
