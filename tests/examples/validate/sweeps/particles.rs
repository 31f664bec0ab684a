//! The part of the page on SPH and MPH.

use flotsam_tests::liquids::Trial;
use flotsam_tests::particles::{PARTICLE_METHODS, drifts, energy_gain};
use flotsam_tests::validation::{DamBreak, float_in, incline};

use super::page::Page;
use crate::Outcome;

const FULL: Trial = Trial::FULL;

/// `front_error` compares a dam break with the experiment. Returns whether every limit is met.
pub fn report(text: &mut String, front_error: impl Fn(&DamBreak) -> f64) -> Outcome<bool> {
    let mut page = Page { text, is_met: true };
    page.section(
        "Particles: the same scenes",
        "Under SPH and MPH a scene's `cell` is the spacing. Heights must be within half a spacing. \
         `still.ron` is water at rest for 10 s.",
    )?;
    for (method, lightest) in PARTICLE_METHODS.into_iter().zip([20.0, 20.0, 500.0, 500.0]) {
        let trial = FULL.by(method);
        for density in [lightest, 900.0] {
            let run = float_in(trial, density)?;
            let case = format!(
                "`{method}`, a box of {density} kg/m³; volume within {:.1}%",
                100.0 * run.volume_drift
            );
            page.row(&case, 1e3 * (run.height - run.expected), 12.5, " mm")?;
            page.is_met &= run.volume_drift <= 0.02;
        }
        page.row(
            &format!("`{method}`, leaked from a cup with no thickness"),
            1e6 * trial.table("cup", &[("wall", 0.0)])?.most("leaked"),
            0.0,
            " mL",
        )?;
    }
    // With no body, the three couplings of SPH are the same to the bit.
    for method in ["sph", "mph"] {
        let trial = FULL.by(method);
        let dam = DamBreak::by(FULL.by(method), 0.5, 24.0)?;
        let case =
            format!("`{method}`, the dam break's front; volume within {:.1}%", 100.0 * dam.volume_drift());
        page.share(&case, front_error(&dam), 10.0)?;
        page.is_met &= dam.volume_drift() <= 0.02;
        for (fps, time_scale) in [(24.0, 1.0), (240.0, 1.0), (24.0, 0.1)] {
            let case = format!(
                "`{method}`, the period of `slosh.ron` at {fps} frames/s and time scale {time_scale}"
            );
            page.share(&case, trial.slosh_error([1.0, 0.3], fps, time_scale)?, 3.0)?;
        }
        page.row(
            &format!("`{method}`, the level of `still.ron` at its worst"),
            1e3 * trial.still_level_error()?,
            12.5,
            " mm",
        )?;
    }
    contacts(&mut page)?;
    conservation(&mut page)?;
    Ok(page.is_met)
}

fn contacts(page: &mut Page) -> Outcome {
    page.section(
        "Particles: friction and stability",
        "The first two rows are the worst results of `incline.ron` under `sph_monolithic`, at \
         frictions\nof 0.1, 0.5 and 1.5. The last row is from `plunger.ron`, which draws a box of 300 \
         kg/m³ through\na closed tank. Its step is halved from 64 ms until the run is stable.",
    )?;
    let runs =
        [incline("sph_monolithic", 0.1)?, incline("sph_monolithic", 0.5)?, incline("sph_monolithic", 1.5)?];
    let [creep, error] = [0, 1].map(|part| runs.iter().map(|run| run[part]).fold(0.0, f64::max));
    page.row("Creep in 5 s", 1e3 * creep, 1.0, " mm")?;
    page.share("The acceleration's error", error, 5.0)?;
    let [linked, partitioned] =
        ["sph", "sph_partitioned"].map(|method| FULL.by(method).longest_stable_step(300.0));
    let (linked, partitioned) = linked.zip(partitioned).ok_or("the plunger is stable at no step")?;
    let case = format!(
        "Partitioned's longest step, {} ms, as a share of interlinked's, {} ms",
        1e3 * partitioned,
        1e3 * linked
    );
    page.share(&case, partitioned / linked, 20.0)
}

fn conservation(page: &mut Page) -> Outcome {
    page.section(
        "Particles: what is conserved",
        "`spin.ron` is a spinning MPH drop with a block inside. `thaw.ron` freezes and melts. Each figure \
         is the worst of any frame.",
    )?;
    for viscosity in [0.001, 5.0] {
        let table = FULL.by("mph").table("spin", &[("viscosity", viscosity)])?;
        let [_, linear, angular] = drifts(&table);
        page.share(
            &format!("A drop of {viscosity} Pa·s, the change of either momentum"),
            linear.max(angular),
            0.1,
        )?;
        page.share(&format!("A drop of {viscosity} Pa·s, any rise of its energy"), energy_gain(&table), 0.0)?;
    }
    for method in ["sph", "mph"] {
        let worst = drifts(&FULL.by(method).table("thaw", &[])?).into_iter().fold(0.0, f64::max);
        page.share(
            &format!("`{method}`, the change of mass or either momentum through freezing and melting"),
            worst,
            0.1,
        )?;
    }
    Ok(())
}
