//! Line charts as SVG, for a page or as a file of their own.

use std::fmt::Write;
use std::ops::RangeInclusive;

/// The palette of Okabe and Ito, who chose it to be told apart by the colour-blind too.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#999999", "#b8a800"];
/// Each time that the colours run out, they come again with the next of these dash patterns.
const DASHES: [&str; 3] = ["none", "6 3", "2 3"];
/// A longer curve is thinned to about this many points.
const MOST_POINTS: usize = 2000;
/// An axis has at most this many steps between its ticks.
const MOST_STEPS: f64 = 6.0;
/// A fitted axis spans at least this share of its values' size to each side, so that rounding looks flat.
const LEAST_RELATIVE_SPAN: f64 = 1e-5;
/// The same for values at zero, in their own unit.
const LEAST_SPAN: f64 = 1e-9;

// The layout, in SVG units, which are pixels at the natural size.
const LEFT: f64 = 76.0;
const RIGHT: f64 = 530.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 244.0;
const HEIGHT: f64 = 288.0;
const RIGHT_MARGIN: f64 = 20.0;
const LEGEND_WIDTH: f64 = 170.0;
const LEGEND_ROW: f64 = 18.0;
/// How far curves are drawn past the axes, so that a dot on the edge is whole.
const OVERHANG: f64 = 4.0;
/// Points are kept within this of the origin, since viewers draw huge coordinates wrongly.
const FARTHEST: f64 = 9e3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Style {
    #[default]
    Line,
    /// For measurements.
    Dots,
    /// A dashed line in the text's colour, for the curve that the others should follow.
    Reference,
}

#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub name: String,
    /// Each is x and y. One that is not finite is left out.
    pub points: Vec<(f64, f64)>,
    pub style: Style,
}

#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub title: String,
    /// Curves are cut off outside it. With `None`, the axis holds every point.
    pub range: Option<RangeInclusive<f64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub curves: Vec<Curve>,
}

/// Text as it must be written in HTML or SVG to stay text, in an element or in an attribute.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '<' | '>' | '&' | '"' | '\'' => escaped += &format!("&#{};", u32::from(letter)),
            // XML has no way to write these.
            '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                escaped.push(char::REPLACEMENT_CHARACTER)
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

impl Style {
    /// The SVG attributes of a chart's curve number `index`, for a legend that is drawn elsewhere.
    pub fn stroke(self, index: usize) -> String {
        let colour = if self == Self::Reference { "currentColor" } else { COLOURS[index % COLOURS.len()] };
        let width = if self == Self::Dots { 6 } else { 2 };
        let dashes = match self {
            Self::Line => DASHES[index / COLOURS.len() % DASHES.len()],
            Self::Dots => "none",
            Self::Reference => "4 6",
        };
        format!(
            "fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" stroke-linecap=\"round\" \
             stroke-dasharray=\"{dashes}\""
        )
    }
}

impl Curve {
    fn finite_points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite())
    }

    /// The `d` of its path.
    fn path(&self, across: &Scale, up: &Scale) -> String {
        let points: Vec<_> = self.finite_points().collect();
        let thinned = points.iter().step_by(points.len().div_ceil(MOST_POINTS).max(1)).chain(points.last());
        let mut path = String::new();
        for &(x, y) in thinned {
            let place = format!("{:.1},{:.1}", across.place(x), up.place(y));
            match self.style {
                Style::Dots => write!(path, "M{place}h0"),
                _ if path.is_empty() => write!(path, "M{place}"),
                _ => write!(path, " {place}"),
            }
            .ok();
        }
        path
    }
}

impl Axis {
    pub fn new(title: &str, range: RangeInclusive<f64>) -> Self {
        Self { title: title.to_owned(), range: Some(range) }
    }

    /// An axis that holds every point.
    pub fn fitted(title: &str) -> Self {
        Self { title: title.to_owned(), range: None }
    }
}

/// Maps an axis's values, from `low` to `high`, to SVG coordinates, from `start` to `end`.
struct Scale {
    low: f64,
    high: f64,
    start: f64,
    end: f64,
}

impl Scale {
    fn new(axis: &Axis, values: impl Iterator<Item = f64>, start: f64, end: f64) -> Self {
        let extent = values
            .map(|value| value..=value)
            .reduce(|a, b| a.start().min(*b.start())..=a.end().max(*b.end()));
        let (mut low, mut high) = axis.range.clone().or(extent).unwrap_or(0.0..=1.0).into_inner();
        let least = (LEAST_RELATIVE_SPAN * low.abs().max(high.abs())).max(LEAST_SPAN);
        if high - low <= least {
            low -= least;
            high += least;
        }
        Self { low, high, start, end }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value - self.low) / (self.high - self.low);
        (self.start + share * (self.end - self.start)).clamp(-FARTHEST, FARTHEST)
    }

    /// The coordinate and the label of each multiple of a step, which is 1, 2 or 5 times a power of ten.
    fn ticks(&self) -> Vec<(f64, String)> {
        /// The share of a step by which rounding may put the first or the last tick off the axis.
        const SLACK: f64 = 1e-6;
        let least_step = (self.high - self.low) / (MOST_STEPS + SLACK);
        let power = 10f64.powf(least_step.log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power);
        let Some(step) = steps.into_iter().find(|&step| step >= least_step) else { return Vec::new() };
        let first = (self.low / step - SLACK).ceil() as i64;
        let last = (self.high / step + SLACK).floor() as i64;
        let decimals = (-(step.log10() + SLACK).floor()).max(0.0) as usize;
        let tick = |multiple: i64| {
            let value = multiple as f64 * step;
            (self.place(value), tick_label(value, decimals))
        };
        (first..=last).map(tick).collect()
    }
}

/// A value that would take many zeros gets an exponent instead.
fn tick_label(value: f64, decimals: usize) -> String {
    let is_tiny = decimals > 5 && value.abs() < 1e-3;
    if is_tiny || value.abs() >= 1e7 { format!("{:e}", value as f32) } else { format!("{value:.decimals$}") }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(words)) + "\n"
}

impl Chart {
    pub fn is_empty(&self) -> bool {
        self.points().next().is_none()
    }

    /// An element for an HTML page. It takes the page's text colour, and leaves the legend to the page.
    pub fn inline(&self) -> String {
        svg(RIGHT + RIGHT_MARGIN, HEIGHT, "", &self.body())
    }

    /// A whole SVG file, on white and with a legend.
    pub fn standalone(&self) -> String {
        let mut body = String::from("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n") + &self.body();
        let x = RIGHT + RIGHT_MARGIN;
        let mut y = TOP;
        for (index, curve) in self.curves.iter().enumerate() {
            let sample = if curve.style == Style::Dots { "m9 0h0" } else { "h18" };
            writeln!(body, r#"<path {} d="M{x} {y}{sample}"/>"#, curve.style.stroke(index)).ok();
            body += &text(x + 24.0, y + 4.0, "start", &curve.name);
            y += LEGEND_ROW;
        }
        svg(x + LEGEND_WIDTH, HEIGHT.max(y), r##" color="#333""##, &body)
    }

    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.curves.iter().flat_map(Curve::finite_points)
    }

    /// The grid, the axes' labels and the curves.
    fn body(&self) -> String {
        let across = Scale::new(&self.x, self.points().map(|(x, _)| x), LEFT, RIGHT);
        let up = Scale::new(&self.y, self.points().map(|(_, y)| y), BOTTOM, TOP);
        let mut body = String::new();
        let mut grid = String::new();
        for (y, label) in up.ticks() {
            write!(grid, "M{LEFT} {y:.1}H{RIGHT}").ok();
            body += &text(LEFT - 6.0, y + 4.0, "end", &label);
        }
        for (x, label) in across.ticks() {
            write!(grid, "M{x:.1} {TOP}V{BOTTOM}").ok();
            body += &text(x, BOTTOM + 18.0, "middle", &label);
        }
        writeln!(body, r##"<path stroke="#888" stroke-opacity="0.25" d="{grid}"/>"##).ok();
        body += &text(LEFT.midpoint(RIGHT), HEIGHT - 7.0, "middle", &self.x.title);
        let title = text(-TOP.midpoint(BOTTOM), 14.0, "middle", &self.y.title);
        writeln!(body, r#"<g transform="rotate(-90)">{title}</g>"#).ok();

        // An inner viewport cuts the curves off. A clip path would need an id that no other chart on the page
        // has.
        let x = LEFT - OVERHANG;
        let y = TOP - OVERHANG;
        let width = RIGHT + OVERHANG - x;
        let height = BOTTOM + OVERHANG - y;
        let viewport = format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#);
        writeln!(body, r#"<svg {viewport} viewBox="{x} {y} {width} {height}">"#).ok();
        for (index, curve) in self.curves.iter().enumerate() {
            writeln!(body, r#"<path {} d="{}"/>"#, curve.style.stroke(index), curve.path(&across, &up)).ok();
        }
        body + "</svg>\n"
    }
}

fn svg(width: f64, height: f64, attributes: &str, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" role=\"img\" \
         font-family=\"sans-serif\" font-size=\"12\" fill=\"currentColor\"{attributes}>\n{body}</svg>\n"
    )
}
