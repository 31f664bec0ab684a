//! The page of `flotsam compare`. It needs no other file, and runs no script.

use base64::Engine;
use image::RgbaImage;
use image::buffer::ConvertBuffer;

use super::tables::probe_names;
use super::{Finding, plot};
use crate::units;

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
.rule { stroke: #8883 }
.keys span { margin-right: 1.5em }
";

/// One run.
pub struct Entry {
    pub title: String,
    pub finding: Finding,
    pub warnings: Vec<String>,
    /// With their times.
    pub pictures: Vec<(f64, RgbaImage)>,
    /// The time, and the share of the liquid's volume that is lost then, in percent.
    pub losses: Vec<(f64, f32)>,
}

impl Entry {
    /// In percent: at the end, and where it is farthest from 0.
    pub fn loss(&self) -> Option<[f32; 2]> {
        let worst = self.losses.iter().map(|own| own.1).max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
        Some([self.losses.last()?.1, worst])
    }
}

fn escaped(text: &str) -> String {
    let safe =
        |own: char| if "<>&\"'".contains(own) { format!("&#{};", u32::from(own)) } else { own.to_string() };
    text.chars().map(safe).collect()
}

fn keyed(number: usize, entry: &Entry) -> String {
    format!(r#"<svg class="key"><path d="M0 5H26" {}/></svg>{}"#, plot::stroke(number), escaped(&entry.title))
}

fn table(entries: &[Entry]) -> String {
    let fastest = entries.iter().filter_map(|own| own.finding.seconds).fold(f64::MAX, f64::min);
    let row = |(number, entry): (usize, &Entry)| {
        let Finding { error, particles, seconds, .. } = &entry.finding;
        let [last, worst] =
            entry.loss().map_or(["–", "–"].map(String::from), |own| own.map(|own| format!("{own:.2}%")));
        let [time, ratio] = seconds.map_or(["not timed", "–"].map(String::from), |own| {
            [
                if own < 100.0 { format!("{own:.2} s") } else { units::duration(own) },
                format!("{:.1}×", own / fastest.max(1e-9)),
            ]
        });
        let cells = match error {
            Some(error) => format!(r#"<td colspan="5" class="error">{}</td>"#, escaped(error)),
            None => [time, ratio, particles.to_string(), last, worst]
                .map(|own| format!("<td>{own}</td>"))
                .concat(),
        };
        format!("<tr><th>{}</th>{cells}</tr>\n", keyed(number, entry))
    };
    let heads = ["", "Solver time", "Of the fastest", "Particles", "Volume lost at the end", "At worst"];
    let heads = heads.map(|own| format!("<th>{own}</th>")).concat();
    let rows = entries.iter().enumerate().map(row);
    format!("<table>\n<tr>{heads}</tr>\n{}</table>\n", rows.collect::<String>())
}

fn strip(number: usize, entry: &Entry) -> String {
    let figure = |(time, picture): &(f64, RgbaImage)| {
        let mut jpeg = Vec::new();
        let opaque: image::RgbImage = picture.convert();
        image::codecs::jpeg::JpegEncoder::new_with_quality(&mut jpeg, 88).encode_image(&opaque).ok();
        let data = base64::engine::general_purpose::STANDARD.encode(jpeg);
        format!(
            r#"<figure><img alt="At {time:.2} s" src="data:image/jpeg;base64,{data}"><figcaption>{time:.2} s</figcaption></figure>"#
        )
    };
    let warnings = entry.warnings.iter().map(|own| format!(r#"<p class="warning">{}</p>"#, escaped(own)));
    let figures: String = entry.pictures.iter().map(figure).collect();
    let warnings: String = warnings.collect();
    format!("<h3>{}</h3>\n<div class=\"strip\">{figures}</div>\n{warnings}", keyed(number, entry))
}

fn plots(entries: &[Entry]) -> String {
    let curves = |name| entries.iter().map(|own| own.finding.readings.series(name)).collect();
    let probes =
        probe_names(entries.iter().map(|own| &own.finding)).into_iter().map(|name| (name, curves(name)));
    let all =
        probes.chain([("Volume lost, %", entries.iter().map(|own| own.losses.clone()).collect::<Vec<_>>())]);
    let figures = all.filter_map(|(name, curves)| {
        Some(format!("<div><h3>{}</h3>{}</div>\n", escaped(name), plot::draw(&curves)?))
    });
    let keys = entries.iter().enumerate().map(|(number, own)| format!("<span>{}</span>", keyed(number, own)));
    match figures.collect::<String>() {
        none if none.is_empty() => "<p>The project has no probes.</p>\n".into(),
        figures => format!(
            "<div class=\"keys\">{}</div>\n<div class=\"plots\">\n{figures}</div>\n",
            keys.collect::<String>()
        ),
    }
}

pub fn write(title: &str, entries: &[Entry]) -> String {
    let title = escaped(title);
    let table = table(entries);
    let plots = plots(entries);
    let strips: String = entries.iter().enumerate().map(|(number, own)| strip(number, own)).collect();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
{table}<p>A run is timed when it makes all its frames itself. Lost volume is what the liquid takes up less than was poured in; a gain is negative.</p>
<h2>Pictures</h2>
{strips}<h2>Probes</h2>
{plots}</html>
"#
    )
}
