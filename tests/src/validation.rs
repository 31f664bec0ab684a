//! The validation scenes, and what they should give.

use flotsam_graph::{Device, Diagnostic};

use crate::liquids::{Trial, period};
use crate::{Run, Table};

pub struct Float {
    pub table: Table,
    /// The mean over the last two seconds.
    pub height: f64,
    pub expected: f64,
    pub volume_drift: f64,
}

pub fn float(device: Device, density: f64, cell: f64) -> Result<Float, Diagnostic> {
    float_in(Trial { device, ..Trial::FULL.coarse(cell) }, density)
}

pub fn float_in(trial: Trial, density: f64) -> Result<Float, Diagnostic> {
    let table = trial.table("float", &[("density", density)])?;
    // The box covers 0.16 of the tank's floor, so the water rises by that share of its draft.
    let draft = 0.2 * density / 1000.0;
    let expected = if density > 1000.0 { 0.1 } else { 0.4 + 0.16 * draft - draft + 0.1 };
    Ok(Float {
        height: table.mean_from("height", 6.0),
        expected,
        volume_drift: table.drift("volume", 0.4),
        table,
    })
}

/// A dam break in Martin and Moyce's units: time `T = t √(2g / width)` and front `Z` in widths.
pub struct DamBreak {
    table: Table,
    width: f64,
}

impl DamBreak {
    pub fn run(device: Device, width: f64, cells_across: f64) -> Result<Self, Diagnostic> {
        Self::by(Trial { device, ..Trial::FULL }, width, cells_across)
    }

    pub fn by(trial: Trial, width: f64, cells_across: f64) -> Result<Self, Diagnostic> {
        Ok(Self { table: trial.coarse(width / cells_across).table("dam_break", &[("width", width)])?, width })
    }

    pub fn front(&self, time: f64) -> f64 {
        self.table.at("front", time / (2.0 * 9.81 / self.width).sqrt()) / self.width
    }

    pub fn volume_drift(&self) -> f64 {
        self.table.drift("volume", self.width.powi(3))
    }
}

pub const CONTACT_METHODS: [&str; 3] = ["impulse", "xpbd", "penalty"];

fn rigid(scene: &str, method: &str, controls: &[(&'static str, f64)]) -> Result<Table, Diagnostic> {
    let overrides: Vec<_> = controls
        .iter()
        .map(|&(name, value)| (name, value.to_string()))
        .chain([("method", method.into())])
        .collect();
    Run::new(&format!("projects/validation/{scene}.ron"), &overrides)?.table()
}

/// The error of the period, and the widest opening of the hinge, as shares of the period and of the length.
pub fn pendulum(method: &str, length: f64) -> Result<[f64; 2], Diagnostic> {
    let table = rigid("pendulum", method, &[("length", length)])?;
    let period = period(&table, "angle");
    let expected = std::f64::consts::TAU * (length / 9.81).sqrt() * (1.0 + 10f64.to_radians().powi(2) / 16.0);
    let opening = table.most("opening");
    Ok([(period / expected - 1.0).abs(), opening / length])
}

/// The travel in 5 s at 3° below the friction angle, and the error of the acceleration at 3° above it, as a share.
pub fn incline(method: &str, friction: f64) -> Result<[f64; 2], Diagnostic> {
    let [below, above] = [-3.0, 3.0].map(|more| friction.atan().to_degrees() + more);
    let travel = |angle| {
        rigid("incline", method, &[("friction", friction), ("angle", angle)])
            .map(|table| table.at("travel", 5.0))
    };
    let expected = 9.81 * (above.to_radians().sin() - friction * above.to_radians().cos());
    Ok([travel(below)?, (travel(above)? / 12.5 / expected - 1.0).abs()])
}

/// How many degrees the motor ends from its target.
pub fn motor(method: &str, target: f64) -> Result<f64, Diagnostic> {
    let angles = rigid("motor", method, &[("target", target)])?.series("angle");
    Ok((angles[angles.len() - 1].1 - target).abs())
}
