//! The charts of the validation pages.

use flotsam_jobs::plot::{Axis, Chart, Curve, Style};

/// A name and its points. One called "reference" is dashed, and one whose name ends in "measured" is dots.
pub type Line = (String, Vec<(f64, f64)>);

/// A whole SVG file.
pub fn plot(x: Axis, y: Axis, lines: &[Line]) -> String {
    let mut curves = Vec::new();
    for (name, points) in lines {
        let style = match name.as_str() {
            "reference" => Style::Reference,
            name if name.ends_with("measured") => Style::Dots,
            _ => Style::Line,
        };
        curves.push(Curve { name: name.clone(), points: points.clone(), style });
    }
    Chart { x, y, curves }.standalone()
}

/// A chart over time, with room for the first line and the reference. Other lines may run off the edge.
/// A reference of one point is a constant level.
pub fn fitted(title: &str, mut lines: Vec<Line>, reference: &Line) -> String {
    /// The room above and below the values, as a share of their span.
    const MARGIN: f64 = 0.15;
    /// The least room, as a share of the highest value, so that a constant looks flat.
    const LEAST_MARGIN: f64 = 0.03;

    let (name, expected) = reference;
    let first = lines.first().map_or(&[][..], |(_, points)| points);
    let values = || first.iter().chain(expected).map(|&(_, value)| value);
    let range = values().reduce(f64::min).zip(values().reduce(f64::max)).map(|(low, high)| {
        let room = (MARGIN * (high - low)).max(LEAST_MARGIN * high.abs());
        low - room..=high + room
    });
    let end = first.last().map_or(1.0, |&(time, _)| time);
    match expected[..] {
        [] => {}
        [(_, level)] => lines.push((name.clone(), vec![(0.0, level), (end, level)])),
        _ => lines.push(reference.clone()),
    }
    plot(Axis::new("Time, s", 0.0..=end), Axis { title: title.to_owned(), range }, &lines)
}
