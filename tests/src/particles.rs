//! The validation scenes that only particles have, and what they should give.

use flotsam_graph::Diagnostic;

use crate::Table;
use crate::liquids::Trial;

pub const PARTICLE_METHODS: [&str; 4] = ["sph", "sph_monolithic", "sph_partitioned", "mph"];

/// The worst change of mass, momentum and angular momentum, as shares of how they start.
pub fn drifts(table: &Table) -> [f64; 3] {
    ["mass", "momentum", "angular_momentum"].map(|probe| table.drift(probe, table.at(probe, 0.0)))
}

/// The most that energy grows by from one frame to the next, as a share of how it starts; 0 if it never does.
pub fn energy_gain(table: &Table) -> f64 {
    let series = table.series("energy");
    series.windows(2).map(|pair| (pair[1].1 - pair[0].1) / series[0].1).fold(0.0, f64::max)
}

impl Trial {
    /// Whether the plunger ends its run at about its handle's speed, in steps of `step` seconds.
    pub fn is_stable(self, density: f64, step: f64) -> bool {
        self.table("plunger", &[("density", density), ("step", step)])
            .is_ok_and(|table| table.most("speed") < 0.45)
    }

    /// The longest stable step, from 64 ms down by halves to 0.25 ms.
    pub fn longest_stable_step(self, density: f64) -> Option<f64> {
        (0..9).map(|halvings| 0.064 / f64::from(1 << halvings)).find(|&step| self.is_stable(density, step))
    }

    /// How far still water's level ever is from where it should be, in metres.
    pub fn still_level_error(self) -> Result<f64, Diagnostic> {
        Ok(0.4 * self.table("still", &[])?.drift("level", 0.4))
    }
}
