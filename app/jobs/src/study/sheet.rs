//! A contact sheet: a picture of each variant over its values.

use epaint::text::{FontDefinitions, Fonts, LayoutJob, TextOptions, TextWrapping};
use epaint::{Color32, FontFamily, FontId};
use image::imageops::{self, FilterType};
use image::{Rgba, RgbaImage};

use super::Sweep;
use crate::system_fonts;

/// In pixels.
const WIDEST: u32 = 8000;
const GAP: u32 = 12;
const LINE: u32 = 20;
const PAPER: Rgba<u8> = Rgba([24, 26, 30, 255]);
const BLANK: Rgba<u8> = Rgba([44, 47, 54, 255]);
const INK: [u8; 3] = [230, 232, 236];
const FAINT: [u8; 3] = [150, 156, 168];
const RED: [u8; 3] = [255, 125, 115];

pub struct Cell {
    pub picture: Option<RgbaImage>,
    pub error: Option<String>,
}

/// The editor's fonts, and any of the system's that `text` needs.
fn fonts(text: &str) -> Fonts {
    let mut definitions = FontDefinitions::default();
    let mut plain = Fonts::new(TextOptions::default(), definitions.clone());
    let lacks = |letter: &char| !letter.is_ascii() && !plain.has_glyph(&FontId::default(), *letter);
    system_fonts::search(text.chars().filter(lacks).collect(), |name, data| {
        definitions.font_data.insert(name.to_owned(), data.into());
        definitions.families.entry(FontFamily::Proportional).or_default().push(name.to_owned());
    });
    Fonts::new(TextOptions::default(), definitions)
}

/// What does not fit in `width` and `rows` is cut short.
fn letter(
    sheet: &mut RgbaImage,
    fonts: &mut Fonts,
    (text, ink): (&str, [u8; 3]),
    [x, y, width, rows]: [u32; 4],
) {
    let mut job = LayoutJob::simple(text.to_owned(), FontId::proportional(15.0), Color32::WHITE, 0.0);
    job.wrap = TextWrapping {
        max_width: width as f32,
        max_rows: rows as usize,
        break_anywhere: rows == 1,
        ..Default::default()
    };
    let galley = fonts.with_pixels_per_point(1.0).layout_job(job);
    let atlas = fonts.texture_atlas().image();
    for (row, glyph) in galley.rows.iter().flat_map(|row| row.glyphs.iter().map(move |glyph| (row, glyph))) {
        let from = glyph.uv_rect;
        let corner = (row.pos + glyph.pos.to_vec2() + glyph.uv_rect.offset).round();
        for (u, v) in (from.min[1]..from.max[1]).flat_map(|v| (from.min[0]..from.max[0]).map(move |u| (u, v)))
        {
            let [across, down] = [(x, corner.x, u - from.min[0]), (y, corner.y, v - from.min[1])]
                .map(|(start, corner, within)| (start as f32 + corner + f32::from(within)) as u32);
            let cover = f32::from(atlas[(usize::from(u), usize::from(v))].a()) / 255.0;
            for (part, ink) in
                sheet.get_pixel_mut_checked(across, down).into_iter().flat_map(|own| &mut own.0).zip(ink)
            {
                *part = (f32::from(*part) + cover * (f32::from(ink) - f32::from(*part))) as u8;
            }
        }
    }
}

/// With two axes or more, the last goes across.
pub fn draw(title: &str, sweep: &Sweep, cells: &[Cell]) -> RgbaImage {
    let count = cells.len() as u32;
    let square = (cells.len() as f64).sqrt().ceil() as u32;
    let across = sweep
        .axes
        .last()
        .map(|axis| axis.values.len() as u32)
        .filter(|own| sweep.axes.len() > 1 && (2..=40).contains(own));
    let columns = across.filter(|own| count / own <= 40).unwrap_or(if count <= 4 { count } else { square });
    let rows = count.div_ceil(columns);
    let pictures = || cells.iter().filter_map(|cell| cell.picture.as_ref());
    let [width, height] = pictures().map(|own| [own.width(), own.height()]).next().unwrap_or([480, 270]);
    let shrink = ((WIDEST / columns.max(rows)) as f32 / width.max(height) as f32).min(1.0);
    let [width, height] = [width.max(240), height].map(|side| ((side as f32 * shrink) as u32).max(1));
    let step = [width + GAP, height + GAP + 4 + LINE * sweep.axes.len() as u32];
    let mut sheet = RgbaImage::from_pixel(GAP + columns * step[0], 2 * GAP + LINE + rows * step[1], PAPER);
    let words = (0..cells.len())
        .flat_map(|own| sweep.captions(own))
        .chain(cells.iter().filter_map(|own| own.error.clone()));
    let fonts = &mut fonts(&words.chain([title.to_owned()]).collect::<String>());
    letter(&mut sheet, fonts, (title, INK), [GAP, GAP, columns * step[0] - GAP, 1]);
    for (variant, cell) in cells.iter().enumerate() {
        let x = GAP + variant as u32 % columns * step[0];
        let y = 2 * GAP + LINE + variant as u32 / columns * step[1];
        imageops::replace(&mut sheet, &RgbaImage::from_pixel(width, height, BLANK), x.into(), y.into());
        if let Some(picture) = &cell.picture {
            let scale = (width as f32 / picture.width() as f32).min(height as f32 / picture.height() as f32);
            let [wide, high] =
                [picture.width(), picture.height()].map(|side| ((side as f32 * scale) as u32).max(1));
            let fitted = imageops::resize(picture, wide, high, FilterType::Triangle);
            imageops::replace(&mut sheet, &fitted, (x + width.saturating_sub(wide) / 2).into(), y.into());
        } else {
            let words = cell.error.as_deref().map_or(("No picture", FAINT), |error| (error, RED));
            letter(
                &mut sheet,
                fonts,
                words,
                [x + 8, y + 8, width.saturating_sub(16), (height / LINE).max(2) - 1],
            );
        }
        letter(&mut sheet, fonts, (&sweep.folder(variant), FAINT), [x, y + height + 4, 40, 1]);
        for (line, caption) in (0..).zip(sweep.captions(variant)) {
            letter(
                &mut sheet,
                fonts,
                (&caption, INK),
                [x + 40, y + height + 4 + line * LINE, width.saturating_sub(40), 1],
            );
        }
    }
    sheet
}
