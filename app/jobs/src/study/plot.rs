//! Curves over time, as SVG.

use std::fmt::Write;

/// Of Okabe and Ito, who chose them to be told apart by the colour-blind too.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#999999", "#b8a800"];
const SIZE: [f64; 2] = [520.0, 260.0];
/// Left, right, top and bottom.
const MARGINS: [f64; 4] = [70.0, 16.0, 10.0, 36.0];
const MOST_POINTS: usize = 2000;

/// The attributes of a curve's line. Once the colours run out, they come again dashed.
pub fn stroke(curve: usize) -> String {
    let dashes = ["none", "6 3", "2 3"][curve / COLOURS.len() % 3];
    format!(
        r#"fill="none" stroke-width="2" stroke="{}" stroke-dasharray="{dashes}""#,
        COLOURS[curve % COLOURS.len()]
    )
}

/// The ends of an axis that holds `values`, and its round marks with their labels.
fn axis(values: impl Iterator<Item = f64>) -> ([f64; 2], Vec<(f64, String)>) {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
    let least = (1e-5 * low.abs().max(high.abs())).max(1e-9);
    let (low, high) = if high - low > least { (low, high) } else { (low - least, high + least) };
    let decade = ((high - low) / 5.0).log10().floor();
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|own| own * 10f64.powf(decade))
        .into_iter()
        .find(|step| (high - low) / step <= 6.0);
    let step = step.unwrap_or(high - low);
    let digits = (-decade).max(0.0) as usize;
    let marks = ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|at| at as f64 * step);
    let label = |own: f64| {
        if digits > 5 && own.abs() < 1e-3 || own.abs() >= 1e7 {
            format!("{own:.1e}")
        } else {
            format!("{own:.digits$}")
        }
    };
    ([low, high], marks.map(|own| (own, label(own))).collect())
}

/// `None` if no curve has a point.
pub fn draw(curves: &[Vec<(f64, f32)>]) -> Option<String> {
    let points = || curves.iter().flatten();
    points().next()?;
    let ([start, end], times) = axis(points().map(|own| own.0));
    let ([low, high], levels) = axis(points().map(|own| own.1.into()));
    let [width, height] = SIZE;
    let [left, right, top, bottom] = MARGINS;
    let x = |time: f64| left + (width - left - right) * (time - start) / (end - start);
    let y = |value: f64| top + (height - top - bottom) * (high - value) / (high - low);
    let mut svg = format!(r#"<svg viewBox="0 0 {width} {height}" role="img">"#);
    for (y, label) in levels.into_iter().map(|(own, label)| (y(own), label)) {
        let end = width - right;
        let beside = left - 6.0;
        write!(svg, r#"<path class="rule" d="M{left} {y:.1}H{end}"/><text x="{beside}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#).ok();
    }
    for (x, label) in times.into_iter().map(|(own, label)| (x(own), label)) {
        let end = height - bottom;
        let below = height - bottom + 18.0;
        write!(svg, r#"<path class="rule" d="M{x:.1} {top}V{end}"/><text x="{x:.1}" y="{below}" text-anchor="middle">{label} s</text>"#).ok();
    }
    for (number, curve) in curves.iter().enumerate() {
        let kept = curve.iter().step_by(curve.len().div_ceil(MOST_POINTS).max(1)).chain(curve.last());
        let path: Vec<String> =
            kept.map(|&(time, value)| format!("{:.1},{:.1}", x(time), y(value.into()))).collect();
        write!(svg, r#"<polyline stroke-linecap="round" {} points="{}"/>"#, stroke(number), path.join(" "))
            .ok();
    }
    Some(svg + "</svg>")
}
