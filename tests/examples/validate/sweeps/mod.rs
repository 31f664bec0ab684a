//! The main methods at many values of each scene's controls.

mod coupling;
mod page;
mod particles;
mod smoke;

use std::fmt::Write;

use flotsam_graph::{Adapter, Device};
use flotsam_jobs::plot::Axis;
use flotsam_tests::validation::{CONTACT_METHODS, DamBreak, float, incline, motor, pendulum};
use flotsam_tests::{in_repository, resources};

use crate::Outcome;
use crate::plot::plot;
use crate::published::{Published, TIME_SHIFT};

const HEADING: &str = "# Sweeps

[Validation](validation.md) runs each scene once under each method. This page tests the main methods at other
densities, sizes and rates, and on the GPU. Each table gives its limits. Two are looser than on that page,
both for particles: 12.5 mm for the float in place of 8, and 5% for the incline in place of 3. The two pages
come from separate runs, so a case that is on both can differ a little.

Add `--sweeps` to that page's command to write this page. The test suite runs coarser versions.
";

/// Writes `docs/methods/sweeps.md`, and says whether every limit is met.
pub fn write(published: &Published) -> Outcome<bool> {
    let mut page = HEADING.to_owned();
    let measured = &published.front;
    let mut all_met = floating_box(&mut page)? & dam_break(&mut page, measured)? & machines(&mut page)?;
    all_met &= coupling::report(&mut page, published)?;
    all_met &= particles::report(&mut page, |run| mean_error(run, measured, TIME_SHIFT) / 100.0)?;
    all_met &= smoke::report(&mut page, &published.cavity)?;
    match resources(Device::Gpu).adapter() {
        Some(adapter) => all_met &= on_the_gpu(&mut page, &adapter, measured)?,
        None => page += "\n## On the GPU\n\nNot run: the machine has no graphics adapter.\n",
    }
    std::fs::write(in_repository("docs/methods/sweeps.md"), page)?;
    Ok(all_met)
}

fn floating_box(page: &mut String) -> Outcome<bool> {
    *page += "\n## A floating box\n\n`float.ron` lets a 0.4 × 0.2 × 0.4 m box go just above 0.4 m of water \
             in a 1 m tank, with cells of 25 mm.\nHeight is the mean of the box's centre from 6 to 8 s, \
             and must be within 8 mm of Archimedes; at 1200 kg/m³ the box\nmust lie on the floor. Volume \
             must stay within 2% in every frame.\n\n| Density, kg/m³ | Height, mm | Archimedes, mm | \
             Error, mm | Worst volume error |\n|---|---|---|---|---|\n";
    let mut met = true;
    let mut lines = Vec::new();
    let mut heights = Vec::new();
    for density in [20.0, 50.0, 100.0, 200.0, 350.0, 500.0, 700.0, 900.0, 1200.0] {
        let run = float(Device::Cpu, density, 0.025)?;
        let [height, expected] = [run.height, run.expected].map(|metres| 1e3 * metres);
        writeln!(
            page,
            "| {density} | {height:.1} | {expected:.1} | {:+.1} | {:.2}% |",
            height - expected,
            100.0 * run.volume_drift
        )?;
        met &= (height - expected).abs() <= 8.0 && run.volume_drift <= 0.02;
        heights.push(height);
        if [20.0, 200.0, 500.0, 900.0, 1200.0].contains(&density) {
            lines.push((format!("{density} kg/m³"), run.table.series("height")));
        }
    }
    let rise = heights[0] - heights[3];
    writeln!(
        page,
        "\nAt 20 kg/m³ the box floats {rise:.1} mm higher than at 200; the limit is 30 ± 6 mm.\n\n![Height \
         over time](../images/sweeps/float.svg)"
    )?;
    std::fs::write(
        in_repository("docs/images/sweeps/float.svg"),
        plot(Axis::new("Time, s", 0.0..=8.0), Axis::new("Height of the centre, m", 0.0..=0.6), &lines),
    )?;
    Ok(met && (rise - 30.0).abs() <= 6.0)
}

fn dam_break(page: &mut String, measured: &[(f64, f64)]) -> Outcome<bool> {
    writeln!(
        page,
        "\n## A dam break\n\n`dam_break.ron` collapses a column twice as high as it is wide, 24 cells \
         across. The front is compared with the\n{} points from T = 1 to 5 of Martin and Moyce (Phil. \
         Trans. R. Soc. A 244, 1952), where T = t √(2g / width). The\nsimulation is delayed by \
         {TIME_SHIFT} in T at every width, since the experiment's wall takes time to lift. The mean error \
         must\nbe at most 10%. The simulated floor has no friction, so the front runs ahead.\n\n| Width, m \
         | Mean error | Without the delay | Worst volume error |\n|---|---|---|---|",
        measured.len()
    )?;
    let mut met = true;
    let mut lines = Vec::new();
    for width in [0.05, 0.5, 5.0, 100.0] {
        let run = DamBreak::run(Device::Cpu, width, 24.0)?;
        let mean = |shift| mean_error(&run, measured, shift);
        writeln!(
            page,
            "| {width} | {:.1}% | {:.1}% | {:.2}% |",
            mean(TIME_SHIFT),
            mean(0.0),
            100.0 * run.volume_drift()
        )?;
        met &= mean(TIME_SHIFT) <= 10.0;
        lines.push((format!("{width} m"), errors(&run, measured, TIME_SHIFT)));
    }
    *page += "\n![Error of the front](../images/sweeps/dam_break.svg)\n";
    std::fs::write(
        in_repository("docs/images/sweeps/dam_break.svg"),
        plot(Axis::new("T", 1.0..=5.0), Axis::new("Error of the front, %", -15.0..=15.0), &lines),
    )?;
    Ok(met)
}

fn machines(page: &mut String) -> Outcome<bool> {
    *page += "\n## Joints and friction\n\nEach figure is the worst of several runs: `pendulum.ron` at \
             lengths from 0.02 to 30 m, `incline.ron` at 3° below and\nabove the friction angle with \
             friction from 0.1 to 1.5, and `motor.ron` at targets from −3000° to 725°.\n\n| Method | \
             Period's error | Hinge's opening, of the length | Creep in 5 s | Acceleration's error | \
             Motor's error |\n|---|---|---|---|---|---|\n| Limit | 1% | 0.1% | 1 mm | 3% | 1° |\n";
    let mut met = true;
    let worse = |worst: [f64; 2], new: [f64; 2]| [worst[0].max(new[0]), worst[1].max(new[1])];
    for method in CONTACT_METHODS {
        let swings = [0.02, 0.3, 1.0, 5.0, 30.0]
            .into_iter()
            .try_fold([0.0; 2], |worst, length| pendulum(method, length).map(|new| worse(worst, new)))?;
        let slides = [0.1, 0.3, 0.5, 1.0, 1.5]
            .into_iter()
            .try_fold([0.0; 2], |worst, friction| incline(method, friction).map(|new| worse(worst, new)))?;
        let miss = [-3000.0, -270.0, 0.0, 90.0, 180.0, 360.0, 725.0]
            .into_iter()
            .try_fold(0.0, |worst, target| motor(method, target).map(|new| new.max(worst)))?;
        let [period, opening, creep, sliding] =
            [100.0 * swings[0], 100.0 * swings[1], 1e3 * slides[0], 100.0 * slides[1]];
        writeln!(
            page,
            "| `{method}` | {period:.3}% | {opening:.5}% | {creep:.3} mm | {sliding:.2}% | {miss:.3}° |"
        )?;
        met &= period <= 1.0 && opening < 0.1 && creep < 1.0 && sliding <= 3.0 && miss <= 1.0;
    }
    Ok(met)
}

/// The error of the front at each measured time, in per cent.
fn errors(run: &DamBreak, measured: &[(f64, f64)], shift: f64) -> Vec<(f64, f64)> {
    measured.iter().map(|&(time, front)| (time, 100.0 * (run.front(time - shift) / front - 1.0))).collect()
}

fn mean_error(run: &DamBreak, measured: &[(f64, f64)], shift: f64) -> f64 {
    errors(run, measured, shift).iter().map(|(_, error)| error.abs()).sum::<f64>() / measured.len() as f64
}

fn on_the_gpu(page: &mut String, adapter: &Adapter, measured: &[(f64, f64)]) -> Outcome<bool> {
    let name = &adapter.name;
    let cell = if adapter.is_software { 0.05 } else { 0.025 };
    writeln!(
        page,
        "\n## On the GPU\n\nThe same scenes and limits with `--device gpu`, on {name}. The box floats on \
         cells of {cell} m.\n\n| Scene | Error | Worst volume error |\n|---|---|---|"
    )?;
    let mut met = true;
    let mut heights = Vec::new();
    for density in [20.0, 200.0, 500.0, 900.0, 1200.0] {
        let run = float(Device::Gpu, density, cell)?;
        let error = 1e3 * (run.height - run.expected);
        writeln!(page, "| A box of {density} kg/m³ | {error:+.1} mm | {:.2}% |", 100.0 * run.volume_drift)?;
        met &= error.abs() <= 8.0 && run.volume_drift <= 0.02;
        heights.push(1e3 * run.height);
    }
    for width in [0.05, 100.0] {
        let run = DamBreak::run(Device::Gpu, width, 24.0)?;
        let error = mean_error(&run, measured, TIME_SHIFT);
        writeln!(page, "| A dam {width} m wide | {error:.1}% | {:.2}% |", 100.0 * run.volume_drift())?;
        met &= error <= 10.0;
    }
    met &= coupling::on_the_gpu(page)?;
    let rise = heights[0] - heights[1];
    writeln!(page, "\nAt 20 kg/m³ the box floats {rise:.1} mm higher than at 200.")?;
    Ok(met && (rise - 30.0).abs() <= 6.0)
}
