//! Line charts as SVG.

const COLOURS: [&str; 9] =
    ["#1f77b4", "#d9730d", "#2a9d4b", "#c0392b", "#8e5bbf", "#6b6b6b", "#12a5b8", "#c9489c", "#000"];
const MOST_POINTS: usize = 200;

/// One whose name ends in "measured" is drawn as dots.
pub type Line = (String, Vec<(f64, f64)>);

/// Each axis is a title and its two ends.
pub fn plot(across: (&str, f64, f64), up: (&str, f64, f64), lines: &[Line]) -> String {
    let x = |value: f64| 70.0 + 470.0 * (value - across.1) / (across.2 - across.1);
    let y = |value: f64| 260.0 - 240.0 * (value - up.1) / (up.2 - up.1);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, words: &str| {
        format!("<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}' fill='{colour}'>{words}</text>\n")
    };
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 660 305' font-family='sans-serif' font-size='12'>\n",
    );
    svg += "<rect width='660' height='305' fill='white'/>\n";
    svg += "<clipPath id='chart'><rect x='64' y='12' width='482' height='254'/></clipPath>\n";
    for value in (0..=6).map(|i| up.1 + (up.2 - up.1) * f64::from(i) / 6.0) {
        svg += &format!("<path d='M70 {:.0}h470' stroke='#ddd'/>\n", y(value));
        svg += &text(64.0, y(value) + 4.0, "end", "#333", &label(value));
    }
    for value in (0..=4).map(|i| across.1 + (across.2 - across.1) * f64::from(i) / 4.0) {
        svg += &text(x(value), 278.0, "middle", "#333", &(value as f32).to_string());
    }
    svg += &text(300.0, 298.0, "middle", "#333", across.0);
    svg += &format!("<g transform='rotate(-90)'>{}</g>\n", text(-140.0, 14.0, "middle", "#333", up.0));
    for (row, ((name, points), colour)) in (1..).zip(lines.iter().zip(COLOURS)) {
        let points =
            points.iter().step_by(points.len().div_ceil(MOST_POINTS).max(1)).filter(|(_, b)| b.is_finite());
        let places = points.map(|&(a, b)| format!("{:.1},{:.1}", x(a), y(b).clamp(-9e3, 9e3)));
        let (colour, dashes) =
            if name == "reference" { ("#000", " stroke-dasharray='4 5'") } else { (colour, "") };
        let (path, width): (String, f64) = match name.ends_with("measured") {
            true => (places.map(|place| format!("M{place}h0")).collect(), 6.0),
            false => (format!("M{}", places.collect::<Vec<_>>().join(" ")), 1.5),
        };
        svg += &format!(
            "<path clip-path='url(#chart)' fill='none' stroke='{colour}' stroke-width='{width}' stroke-linecap='round'{dashes} d='{path}'/>\n"
        );
        svg += &text(552.0, 10.0 + 18.0 * f64::from(row), "start", colour, name);
    }
    svg + "</svg>\n"
}

/// Short enough to leave the axis's title clear.
fn label(value: f64) -> String {
    let value = ((value * 1e9).round() / 1e9) as f32 + 0.0;
    let is_tiny = value != 0.0 && value.abs() < 1e-3;
    if is_tiny || value.to_string().len() > 6 { format!("{value:e}") } else { value.to_string() }
}

/// Over time, with room for the first line and the reference. Others may run off the edge.
pub fn fitted(title: &str, mut lines: Vec<Line>, (name, reference): &Line) -> String {
    let first = lines.first().map_or(&[][..], |(_, points)| points);
    let values = || first.iter().chain(reference).map(|point| point.1);
    let low = values().fold(f64::MAX, f64::min);
    let high = values().fold(f64::MIN, f64::max);
    let room = (0.15 * (high - low)).max(0.03 * high.abs());
    let step = round_above((high - low + 2.0 * room) / 5.0);
    let bottom = ((low - room) / step).floor() * step;
    let end = first.last().map_or(1.0, |point| point.0);
    match reference[..] {
        [] => {}
        [(_, level)] => lines.push((name.clone(), vec![(0.0, level), (end, level)])),
        _ => lines.push((name.clone(), reference.clone())),
    }
    plot(("Time, s", 0.0, 4.0 * round_above(end / 4.0)), (title, bottom, bottom + 6.0 * step), &lines)
}

/// The next number that reads well on an axis.
fn round_above(value: f64) -> f64 {
    let unit = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5].map(|step| step * unit);
    steps.into_iter().find(|&step| step >= 0.9999 * value).unwrap_or(10.0 * unit)
}
