//! The page of `flotsam compare`. It needs no other file, and runs no script.

use base64::Engine;
use image::RgbaImage;
use image::buffer::ConvertBuffer;

use super::RunResult;
use super::tables::probe_names;
use crate::plot::{Axis, Chart, Curve, Style, escape};
use crate::units;

/// On the encoder's scale of 1 to 100.
const JPEG_QUALITY: u8 = 88;
/// A shorter solver time is shown in hundredths of a second.
const LONGEST_PRECISE_SECONDS: f64 = 100.0;

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1500px; margin: 2em auto; padding: 0 1.5em }
h1, h3, th, td, li { overflow-wrap: anywhere }
h3 { margin: 0.8em 0 0.2em; font-size: 1em }
table { border-collapse: collapse }
th, td { padding: 0.35em 0.9em; border-bottom: 1px solid #8884; text-align: right }
th:first-child, .error { text-align: left }
.error, .warning { color: #d55e00 }
.key { width: 26px; height: 10px; margin-right: 0.4em }
.strip, .plots { display: grid; gap: 8px }
.strip { grid-template-columns: repeat(4, 1fr) }
.plots { grid-template-columns: repeat(auto-fill, minmax(380px, 1fr)) }
figure { margin: 0 }
img { width: 100%; display: block; border-radius: 4px }
figcaption, p, text { color: #888; fill: #888; font-size: 13px }
.keys span { margin-right: 1.5em }
";

/// One run of a comparison.
#[derive(Default)]
pub struct ComparedRun {
    pub title: String,
    pub result: RunResult,
    pub warnings: Vec<String>,
    /// A few frames, each after its time.
    pub pictures: Vec<(f64, RgbaImage)>,
    /// The time, and the share of the liquid's volume that is lost then, in percent.
    pub losses: Vec<(f64, f32)>,
}

/// In percent of the liquid's volume.
#[derive(Clone, Copy)]
pub struct VolumeLoss {
    pub at_end: f32,
    /// The loss that is farthest from 0.
    pub worst: f32,
}

impl ComparedRun {
    /// `None` if there is no liquid.
    pub fn volume_loss(&self) -> Option<VolumeLoss> {
        let percentages = || self.losses.iter().map(|&(_, percent)| percent);
        Some(VolumeLoss {
            at_end: percentages().next_back()?,
            worst: percentages().max_by(|a, b| a.abs().total_cmp(&b.abs()))?,
        })
    }
}

/// The run's title, after a sample of its line in the charts.
fn legend_entry(index: usize, run: &ComparedRun) -> String {
    format!(
        r#"<svg class="key"><path d="M0 5H26" {}/></svg>{}"#,
        Style::Line.stroke(index),
        escape(&run.title)
    )
}

fn table_cells(run: &ComparedRun, fastest_seconds: f64) -> String {
    if let Some(error) = &run.result.error {
        return format!(r#"<td colspan="5" class="error">{}</td>"#, escape(error));
    }
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "–".into());
    let time = match run.result.seconds {
        Some(seconds) if seconds < LONGEST_PRECISE_SECONDS => format!("{seconds:.2} s"),
        Some(seconds) => units::duration(seconds),
        None => "not timed".into(),
    };
    let loss = run.volume_loss();
    let cells = [
        time,
        or_dash(run.result.seconds.map(|seconds| format!("{:.1}×", seconds / fastest_seconds.max(1e-9)))),
        run.result.particles.to_string(),
        or_dash(loss.map(|loss| format!("{:.2}%", loss.at_end))),
        or_dash(loss.map(|loss| format!("{:.2}%", loss.worst))),
    ];
    cells.map(|cell| format!("<td>{cell}</td>")).concat()
}

fn table(runs: &[ComparedRun]) -> String {
    let fastest = runs.iter().filter_map(|run| run.result.seconds).fold(f64::MAX, f64::min);
    let headings = ["", "Solver time", "Of the fastest", "Particles", "Volume lost at the end", "At worst"];
    let headings = headings.map(|heading| format!("<th>{heading}</th>")).concat();
    let mut html = format!("<table>\n<tr>{headings}</tr>\n");
    for (index, run) in runs.iter().enumerate() {
        html += &format!("<tr><th>{}</th>{}</tr>\n", legend_entry(index, run), table_cells(run, fastest));
    }
    html + "</table>\n"
}

fn figure(time: f64, picture: &RgbaImage) -> String {
    let mut jpeg = Vec::new();
    let opaque: image::RgbImage = picture.convert();
    image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&opaque).ok();
    let data = base64::engine::general_purpose::STANDARD.encode(jpeg);
    format!(
        "<figure><img alt=\"At {time:.2} s\" src=\"data:image/jpeg;base64,{data}\">\
         <figcaption>{time:.2} s</figcaption></figure>"
    )
}

/// A run's pictures in a row, and its warnings.
fn strip(index: usize, run: &ComparedRun) -> String {
    let figures: String = run.pictures.iter().map(|(time, picture)| figure(*time, picture)).collect();
    let warnings: String =
        run.warnings.iter().map(|warning| format!(r#"<p class="warning">{}</p>"#, escape(warning))).collect();
    format!("<h3>{}</h3>\n<div class=\"strip\">{figures}</div>\n{warnings}", legend_entry(index, run))
}

/// One quantity over time, with a curve for each run. It is empty if no run has a value.
fn chart(title: &str, runs: &[ComparedRun], series: impl Fn(&ComparedRun) -> Vec<(f64, f32)>) -> String {
    let curve = |run: &ComparedRun| Curve {
        name: run.title.clone(),
        points: series(run).into_iter().map(|(time, value)| (time, value.into())).collect(),
        style: Style::Line,
    };
    let chart =
        Chart { x: Axis::fitted("Time, s"), y: Axis::default(), curves: runs.iter().map(curve).collect() };
    if chart.is_empty() {
        return String::new();
    }
    format!("<div><h3>{}</h3>{}</div>\n", escape(title), chart.inline())
}

fn plots(runs: &[ComparedRun]) -> String {
    let mut charts = String::new();
    for name in probe_names(runs.iter().map(|run| &run.result)) {
        charts += &chart(name, runs, |run| run.result.readings.series(name));
    }
    charts += &chart("Volume lost, %", runs, |run| run.losses.clone());
    if charts.is_empty() {
        return "<p>The project has no probes.</p>\n".into();
    }
    let legend: String = runs
        .iter()
        .enumerate()
        .map(|(index, run)| format!("<span>{}</span>", legend_entry(index, run)))
        .collect();
    format!("<div class=\"keys\">{legend}</div>\n<div class=\"plots\">\n{charts}</div>\n")
}

pub fn write(title: &str, runs: &[ComparedRun]) -> String {
    let title = escape(title);
    let table = table(runs);
    let plots = plots(runs);
    let strips: String = runs.iter().enumerate().map(|(index, run)| strip(index, run)).collect();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
{table}<p>A run is timed when it makes all its frames itself.
Lost volume is what the liquid takes up less than was poured in; a gain is negative.</p>
<h2>Pictures</h2>
{strips}<h2>Probes</h2>
{plots}</html>
"#
    )
}
