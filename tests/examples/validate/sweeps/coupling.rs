//! The part of the page on coupling methods, viscosity, walls and sources.

use std::fmt::Write;

use flotsam_graph::Device;
use flotsam_jobs::plot::Axis;
use flotsam_tests::interpolated;
use flotsam_tests::liquids::{COUPLING_METHODS, Trial, mill};
use flotsam_tests::validation::float_in;

use super::page::Page;
use crate::Outcome;
use crate::plot::plot;
use crate::published::Published;

const FULL: Trial = Trial::FULL;

/// Returns whether every limit is met.
pub fn report(text: &mut String, published: &Published) -> Outcome<bool> {
    let mut page = Page { text, is_met: true };
    methods(&mut page)?;
    water_entry(&mut page, published)?;
    spheres(&mut page, published)?;
    piston(&mut page)?;
    liquids(&mut page)?;
    walls(&mut page)?;
    page.section(
        "The mill",
        "`projects/mill.ron`: the wheel's mean speed from 3 to 8 s, at its own cell of 21 mm and at half \
         that.",
    )?;
    let (coarse, blows) = mill(0.021)?;
    let (fine, _) = mill(0.0105)?;
    page.share(&format!("{coarse:.0}°/s with {blows} blows, and {fine:.0}°/s"), fine / coarse - 1.0, 7.0)?;
    Ok(page.is_met)
}

/// Rows for the table of the GPU's results.
pub fn on_the_gpu(text: &mut String) -> Outcome<bool> {
    let gpu = Trial { device: Device::Gpu, ..FULL };
    let cases = [
        ("A film of 10 Pa·s", gpu.coarse(0.0025).film_error(10.0)?, 0.15),
        ("A drop, 8 cells in radius", gpu.coarse(0.0005).drop_error(0.004)?, 0.1),
        ("A nozzle of 10 L/s", gpu.nozzle_error(10.0)?, 0.02),
    ];
    cases.iter().try_for_each(|(case, error, _)| writeln!(text, "| {case} | {:.1}% | |", 100.0 * error))?;
    Ok(cases.iter().all(|(_, error, limit)| error.abs() <= *limit))
}

fn methods(page: &mut Page) -> Outcome {
    page.section(
        "Coupling methods",
        "The first rows float the box by each method, at the ends of that method's density range. \
         The\nother rows are from `rise.ron`, which releases a sphere under water at a density ratio s. \
         They\ncompare its mean acceleration over 0.05 s with g (1 − s) / (s + ½).",
    )?;
    for (method, lightest) in COUPLING_METHODS.into_iter().zip([10.0, 450.0, 10.0, 450.0]) {
        for density in [lightest, 900.0] {
            let run = float_in(FULL.by(method), density)?;
            let case = format!(
                "`{method}`, a box of {density} kg/m³; volume within {:.1}%",
                100.0 * run.volume_drift
            );
            page.row(&case, 1e3 * (run.height - run.expected), 8.0, " mm")?;
            page.is_met &= run.volume_drift <= 0.02;
        }
    }
    for method in ["flip", "flip_iterated"] {
        for (ratio, fps) in [(0.01, 200.0), (0.1, 400.0), (0.5, 400.0)] {
            page.share(
                &format!("`{method}`, s = {ratio} at {fps} frames/s"),
                FULL.by(method).rise_error(ratio, fps)?,
                10.0,
            )?;
        }
    }
    Ok(())
}

fn water_entry(page: &mut Page, published: &Published) -> Outcome {
    page.section(
        "A cylinder entering water",
        "`entry.ron`, against the boundary elements of Sun and Faltinsen (Appl. Ocean Res. 28, 2006): the \
         worst difference in\ndepth until T = 1.25, in diameters. The dots are Greenhow and Lin's \
         measurements (MIT, 1983), without those that are\ndeeper than free fall.",
    )?;
    let mut lines = Vec::new();
    for density in [500.0, 1000.0] {
        let ours = FULL.entry(density)?;
        let computed = published.entry(density, "bem")?;
        let misses = computed.iter().map(|&(time, depth)| (interpolated(&ours, time) - depth).abs());
        page.row(&format!("{density} kg/m³"), misses.fold(0.0, f64::max), 0.15, "")?;
        let names = ["Flotsam", "BEM", "measured"].map(|name| format!("{density}, {name}"));
        lines.extend(names.into_iter().zip([ours, computed, published.entry(density, "experiment")?]));
    }
    page.picture(
        "entry",
        "Depth over time",
        plot(Axis::new("T", 0.0..=1.32), Axis::new("Depth, diameters", 0.0..=2.4), &lines),
    )
}

fn spheres(page: &mut Page, published: &Published) -> Outcome {
    page.section(
        "Settling spheres",
        "`settle.ron`: the peak speed against case E4 of ten Cate et al. (Phys. Fluids 14, 2002). \
         `speck.ron`: the speed of a\nsphere smaller than a cell against Stokes'.",
    )?;
    let mut measured = published.settling.clone();
    let ours = FULL.table("settle", &[])?.series("velocity").into_iter();
    let ours: Vec<_> = ours.map(|(time, velocity)| (time, -100.0 * velocity)).collect();
    let [peak, expected] = [&ours, &measured].map(|all| all.iter().map(|point| point.1).fold(0.0, f64::max));
    page.share(&format!("{peak:.1} against {expected:.1} cm/s"), peak / expected - 1.0, 10.0)?;
    page.share("A twentieth of a cell across", FULL.stokes_settling_error(0.0005)?, 10.0)?;
    page.share("A quarter of a cell across", FULL.stokes_settling_error(0.0025)?, 10.0)?;
    measured.retain(|point| point.0 <= 1.1);
    let lines = [("Flotsam".into(), ours), ("E4, measured".into(), measured)];
    page.picture(
        "settle",
        "Speed over time",
        plot(Axis::new("Time, s", 0.0..=1.2), Axis::new("Speed, cm/s", 0.0..=15.0), &lines),
    )
}

fn piston(page: &mut Page) -> Outcome {
    page.section(
        "A piston",
        "`piston.ron` drops 300 kg onto a box that seals a full tank; the figures are of the worst frame. \
         Partitioned coupling\nhands the trapped liquid a motion that it cannot follow, and the piston \
         falls through.",
    )?;
    let mut lines = Vec::new();
    for method in ["flip", "flip_iterated", "flip_partitioned"] {
        let table = FULL.by(method).table("piston", &[])?;
        if method != "flip_partitioned" {
            page.share(&format!("`{method}`, volume lost"), table.drift("volume", 0.048), 1.0)?;
            page.row(&format!("`{method}`, overlap in cells"), table.most("overlap") / 0.02, 0.1, "")?;
        }
        lines.push((
            method.into(),
            table.series("volume").into_iter().map(|(at, volume)| (at, 1e3 * volume)).collect(),
        ));
    }
    page.picture(
        "piston",
        "Volume over time",
        plot(Axis::new("Time, s", 0.0..=2.0), Axis::new("Volume, L", 0.0..=60.0), &lines),
    )
}

fn liquids(page: &mut Page) -> Outcome {
    page.section(
        "Pressure, waves, viscosity, tension and flow",
        "Each scene's first lines give its formula.",
    )?;
    for depth in [0.1, 2.0] {
        page.share(&format!("`dam.ron`, the load of {depth} m"), FULL.dam_load_error(depth)?, 3.0)?;
    }
    let usual = [1.0, 0.3];
    let shallow = [4.0, 0.4];
    let deep = [0.3, 0.3];
    for (size @ [length, depth], fps, scale) in
        [(usual, 24.0, 1.0), (usual, 240.0, 1.0), (usual, 24.0, 0.1), (shallow, 24.0, 1.0), (deep, 24.0, 1.0)]
    {
        let case = format!(
            "`slosh.ron`, the period of {length} × {depth} m at {fps} frames/s and time scale {scale}"
        );
        page.share(&case, FULL.slosh_error(size, fps, scale)?, 3.0)?;
    }
    for viscosity in [5.0, 100.0] {
        page.share(&format!("`film.ron`, the speed at {viscosity} Pa·s"), FULL.film_error(viscosity)?, 15.0)?;
    }
    page.share("`drop.ron`, the frequency", FULL.drop_error(0.004)?, 10.0)?;
    for flow in [0.01, 10.0] {
        page.share(&format!("`nozzle.ron`, the volume from {flow} L/s"), FULL.nozzle_error(flow)?, 2.0)?;
    }
    Ok(())
}

fn walls(page: &mut Page) -> Outcome {
    page.section("Thin and fast walls", "Each figure is from the worst frame.")?;
    for wall in [0.0, 0.001, 0.01] {
        let leaked = FULL.table("cup", &[("wall", wall)])?.most("leaked");
        page.row(&format!("`cup.ron`, leaked through a wall of {wall} m"), 1e6 * leaked, 0.0, " mL")?;
    }
    page.row(
        "`shaker.ron`, leaked at 10 cells a frame",
        1e6 * FULL.table("shaker", &[])?.most("leaked"),
        0.0,
        " mL",
    )?;
    page.share("`sieve.ron`, the change of volume", FULL.table("sieve", &[])?.drift("volume", 0.072), 2.0)
}
