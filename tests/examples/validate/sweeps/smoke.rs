//! The part of the page on smoke and the impulse liquid.

use std::f64::consts::TAU;
use std::fmt::Write;

use flotsam_jobs::plot::Axis;
use flotsam_tests::liquids::Trial;
use flotsam_tests::smoke::{SMOKE_METHODS, lifetime, shedding};

use super::page::Page;
use crate::Outcome;
use crate::plot::plot;

const FULL: Trial = Trial::FULL;

/// `ghia` has the rows of Ghia et al.'s table. Returns whether every limit is met.
pub fn report(text: &mut String, ghia: &[Vec<String>]) -> Outcome<bool> {
    let mut page = Page { text, is_met: true };
    cavity(&mut page, ghia)?;
    eddies(&mut page)?;
    leapfrog(&mut page)?;
    solids(&mut page)?;
    Ok(page.is_met)
}

fn cavity(page: &mut Page, ghia: &[Vec<String>]) -> Outcome {
    page.section(
        "Smoke: the lid-driven cavity",
        "`cavity.ron` beside Ghia, Ghia and Shin (J. Comput. Phys. 48, 1982): the worst error of any point \
         on either centre line.",
    )?;
    let mut lines = Vec::new();
    let mut unheld = Vec::new();
    for reynolds in [100.0, 1000.0] {
        let mut places = Vec::new();
        let mut expected = Vec::new();
        for row in ghia.iter().filter(|row| row[0].parse() == Ok(reynolds)) {
            places.push((usize::from(row[1] == "v"), row[2].parse()?));
            expected.push(row[3].parse::<f64>()?);
        }
        let upright = |values: &[f64]| {
            let on_line = places.iter().zip(values).filter(|((axis, _), _)| *axis == 0);
            on_line.map(|(&(_, height), &speed)| (height, speed)).collect()
        };
        for method in ["lfm", "maccormack", "stable", "impulse"] {
            let found = FULL.by(method).cavity(reynolds, &places)?;
            let error = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            match (reynolds > 100.0, method) {
                (true, "stable" | "impulse") => unheld.push(format!("`{method}` is {error:.3} m/s off")),
                _ => page.row(&format!("`{method}` at Re {reynolds}"), error, 0.03, " m/s")?,
            }
            lines.extend((reynolds > 100.0).then(|| (method.to_owned(), upright(&found))));
        }
        lines.extend((reynolds > 100.0).then(|| ("Ghia, measured".into(), upright(&expected))));
    }
    // Their lowest `u` at Re 400, from the same table.
    for method in ["lfm", "maccormack"] {
        let error = FULL.by(method).table("cavity", &[("reynolds", 400.0)])?.last("u_min") + 0.327;
        page.row(&format!("`{method}` at Re 400, `u_min` beside −0.327"), error, 0.03, " m/s")?;
    }
    writeln!(page.text, "\nAt Re 1000, {}. They have no limit there.", unheld.join(" and "))?;
    page.picture(
        "cavity",
        "The upright centre line at Re 1000",
        plot(Axis::new("Height, m", 0.0..=1.0), Axis::new("u at Re 1000, m/s", -0.5..=1.0), &lines),
    )
}

fn eddies(page: &mut Page) -> Outcome {
    page.section(
        "Smoke: the Taylor-Green vortex",
        "`vortex.ron` has no viscosity, 64² cells and 10 s. A drifting eddy moves at (1, 0.5) m/s.",
    )?;
    for method in ["lfm", "nfm", "pfm"] {
        page.share(
            &format!("`{method}` at CFL 0.5, the change of energy"),
            FULL.by(method).energy_kept(0.5)? - 1.0,
            2.0,
        )?;
    }
    let [stable, impulse] = [FULL.by("stable").energy_kept(2.0)?, FULL.by("impulse").energy_kept(2.0)?]
        .map(|kept| 100.0 * (1.0 - kept));
    page.share(
        &format!("At CFL 2, `impulse`'s loss of {impulse:.0}% as a share of `stable`'s {stable:.0}%"),
        impulse / stable,
        50.0,
    )?;
    for method in SMOKE_METHODS {
        page.row(
            &format!("`{method}`, a drifting eddy's distance from its place"),
            100.0 * FULL.by(method).drift_error()? * 64.0 / TAU,
            100.0,
            "% of a cell",
        )?;
    }
    Ok(())
}

fn leapfrog(page: &mut Page) -> Outcome {
    page.section(
        "Smoke: leapfrogging vortices",
        "A method's time is how long `leapfrog.ron` keeps four vortices more than 3 cells apart, in \
         a\nrun of 30 s. The result is `maccormack`'s time as a share of that.",
    )?;
    let plain = lifetime(&FULL.by("maccormack").table("leapfrog", &[])?);
    for method in ["lfm", "pfm", "nfm"] {
        let table = FULL.by(method).table("leapfrog", &[])?;
        let seconds = lifetime(&table);
        page.share(&format!("`{method}`, {seconds} s beside {plain} s"), plain / seconds, 33.3)?;
        if method == "nfm" {
            let [neural, plain] = ["buffer_bytes", "plain_buffer_bytes"].map(|probe| table.most(probe) / 1e6);
            let case = format!(
                "`nfm`'s neural buffer, of {neural:.2} MB beside a plain one's {plain:.2} MB: its worst \
                 RMS error over the top speed"
            );
            page.share(&case, table.most("buffer_error"), 1.0)?;
        }
    }
    Ok(())
}

fn solids(page: &mut Page) -> Outcome {
    page.section(
        "Smoke: a cylinder's wake, and the impulse liquid",
        "The first rows give the errors of `cylinder.ron` at two frame rates. The\nlast two give the error of the \
         frequency in `drop.ron` with `carries=impulse`.",
    )?;
    for (method, fps) in [("reflection", 24.0), ("reflection", 125.0), ("lfm", 24.0), ("lfm", 125.0)] {
        let [drag, strouhal] = shedding(&FULL.by(method).table("cylinder", &[("fps", fps)])?);
        page.share(&format!("`{method}` at {fps} frames/s, the peak drag"), drag / 3.23 - 1.0, 10.0)?;
        page.share(&format!("`{method}` at {fps} frames/s, the Strouhal number"), strouhal / 0.3 - 1.0, 5.0)?;
    }
    for speed in [0.0, 0.2] {
        page.share(&format!("An impulse drop at {speed} m/s"), FULL.impulse_drop_error(speed)?, 10.0)?;
    }
    Ok(())
}
