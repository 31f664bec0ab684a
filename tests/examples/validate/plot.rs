//! Line charts as SVG.

const COLOURS: [&str; 6] = ["#1f77b4", "#d9730d", "#2a9d4b", "#c0392b", "#8e5bbf", "#6b6b6b"];

/// One whose name ends in "measured" is drawn as dots.
pub type Line = (String, Vec<(f64, f64)>);

/// Each axis is a title and its two ends.
pub fn plot(across: (&str, f64, f64), up: (&str, f64, f64), lines: &[Line]) -> String {
    let x = |value: f64| 60.0 + 480.0 * (value - across.1) / (across.2 - across.1);
    let y = |value: f64| 260.0 - 240.0 * (value - up.1) / (up.2 - up.1);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, words: &str| {
        format!("<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}' fill='{colour}'>{words}</text>\n")
    };
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 660 305' font-family='sans-serif' font-size='12'>\n",
    );
    svg += "<rect width='660' height='305' fill='white'/>\n";
    for value in (0..=6).map(|i| up.1 + (up.2 - up.1) * f64::from(i) / 6.0) {
        svg += &format!("<path d='M60 {:.0}h480' stroke='#ddd'/>\n", y(value));
        svg += &text(54.0, y(value) + 4.0, "end", "#333", &(value as f32).to_string());
    }
    for value in (0..=4).map(|i| across.1 + (across.2 - across.1) * f64::from(i) / 4.0) {
        svg += &text(x(value), 278.0, "middle", "#333", &(value as f32).to_string());
    }
    svg += &text(300.0, 298.0, "middle", "#333", across.0);
    svg += &format!("<g transform='rotate(-90)'>{}</g>\n", text(-140.0, 18.0, "middle", "#333", up.0));
    for (row, ((name, points), colour)) in (1..).zip(lines.iter().zip(COLOURS)) {
        let places = points.iter().map(|&(a, b)| format!("{:.1},{:.1}", x(a), y(b)));
        let (path, width): (String, f64) = match name.ends_with("measured") {
            true => (places.map(|place| format!("M{place}h0")).collect(), 6.0),
            false => (format!("M{}", places.collect::<Vec<_>>().join(" ")), 1.5),
        };
        svg += &format!(
            "<path fill='none' stroke='{colour}' stroke-width='{width}' stroke-linecap='round' d='{path}'/>\n"
        );
        svg += &text(552.0, 10.0 + 18.0 * f64::from(row), "start", colour, name);
    }
    svg + "</svg>\n"
}
