//! A contact sheet: a picture of each variant over its values.

use epaint::text::{FontDefinitions, Fonts, LayoutJob, TextOptions, TextWrapping};
use epaint::{Color32, FontFamily, FontId};
use image::imageops::{self, FilterType};
use image::{Rgba, RgbaImage};

use super::Sweep;
use crate::system_fonts;

// Sizes are in pixels.
/// Pictures are shrunk until a row or a column of them is no longer than this.
const LONGEST_SIDE: u32 = 8000;
const GAP: u32 = 12;
const FONT_SIZE: f32 = 15.0;
const LINE_HEIGHT: u32 = 20;
/// From a picture down to its captions.
const CAPTION_GAP: u32 = 4;
/// The room for a variant's number, left of its captions.
const NUMBER_WIDTH: u32 = 40;
/// Around the text in a cell that has no picture.
const PADDING: u32 = 8;
/// A narrower cell would have no room for captions.
const NARROWEST_CELL: u32 = 240;
/// The size of the cells if no variant has a picture.
const BLANK_SIZE: [u32; 2] = [480, 270];
/// A sheet follows its axes only if that makes at most this many rows and columns.
const MOST_CELLS_A_SIDE: u32 = 40;
/// Otherwise it is about square, but up to this many cells go in one row.
const MOST_IN_ONE_ROW: u32 = 4;

const BACKGROUND: Rgba<u8> = Rgba([24, 26, 30, 255]);
const BLANK: Rgba<u8> = Rgba([44, 47, 54, 255]);
const TEXT_COLOUR: [u8; 3] = [230, 232, 236];
const FAINT_COLOUR: [u8; 3] = [150, 156, 168];
const ERROR_COLOUR: [u8; 3] = [255, 125, 115];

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

/// Where text goes: its top left corner, its greatest width, and its greatest number of lines.
#[derive(Clone, Copy)]
struct TextBox {
    x: u32,
    y: u32,
    width: u32,
    lines: u32,
}

struct Canvas {
    image: RgbaImage,
    fonts: Fonts,
}

impl Canvas {
    /// What does not fit is cut short.
    fn text(&mut self, text: &str, colour: [u8; 3], place: TextBox) {
        let mut job =
            LayoutJob::simple(text.to_owned(), FontId::proportional(FONT_SIZE), Color32::WHITE, 0.0);
        job.wrap = TextWrapping {
            max_width: place.width as f32,
            max_rows: place.lines as usize,
            break_anywhere: place.lines == 1,
            ..Default::default()
        };
        let galley = self.fonts.with_pixels_per_point(1.0).layout_job(job);
        let atlas = self.fonts.texture_atlas().image();
        for row in &galley.rows {
            for glyph in &row.glyphs {
                let source = glyph.uv_rect;
                let corner = (row.pos + glyph.pos.to_vec2() + source.offset).round();
                for v in source.min[1]..source.max[1] {
                    for u in source.min[0]..source.max[0] {
                        let x = (place.x as f32 + corner.x + f32::from(u - source.min[0])) as u32;
                        let y = (place.y as f32 + corner.y + f32::from(v - source.min[1])) as u32;
                        let coverage = f32::from(atlas[(usize::from(u), usize::from(v))].a()) / 255.0;
                        if let Some(pixel) = self.image.get_pixel_mut_checked(x, y) {
                            blend(pixel, colour, coverage);
                        }
                    }
                }
            }
        }
    }

    /// Draws the cell's picture as large as fits, or else says why there is none.
    fn cell(&mut self, cell: &Cell, x: u32, y: u32, size: [u32; 2]) {
        let [width, height] = size;
        imageops::replace(&mut self.image, &RgbaImage::from_pixel(width, height, BLANK), x.into(), y.into());
        let Some(picture) = &cell.picture else {
            let place = TextBox {
                x: x + PADDING,
                y: y + PADDING,
                width: width.saturating_sub(2 * PADDING),
                lines: (height / LINE_HEIGHT).max(2) - 1,
            };
            return match &cell.error {
                Some(error) => self.text(error, ERROR_COLOUR, place),
                None => self.text("No picture", FAINT_COLOUR, place),
            };
        };
        let scale = (width as f32 / picture.width() as f32).min(height as f32 / picture.height() as f32);
        let [wide, high] = scaled([picture.width(), picture.height()], scale);
        let fitted = imageops::resize(picture, wide, high, FilterType::Triangle);
        imageops::replace(&mut self.image, &fitted, (x + width.saturating_sub(wide) / 2).into(), y.into());
    }
}

fn blend(pixel: &mut Rgba<u8>, colour: [u8; 3], coverage: f32) {
    for (channel, target) in pixel.0.iter_mut().zip(colour) {
        *channel = (f32::from(*channel) + coverage * (f32::from(target) - f32::from(*channel))) as u8;
    }
}

fn scaled(size: [u32; 2], scale: f32) -> [u32; 2] {
    size.map(|side| ((side as f32 * scale) as u32).max(1))
}

/// With two axes or more, the last goes across.
fn columns(sweep: &Sweep, count: u32) -> u32 {
    if let [_, .., last] = &sweep.axes[..] {
        let across = last.values.len() as u32;
        if (2..=MOST_CELLS_A_SIDE).contains(&across) && count / across <= MOST_CELLS_A_SIDE {
            return across;
        }
    }
    if count <= MOST_IN_ONE_ROW { count } else { f64::from(count).sqrt().ceil() as u32 }
}

pub fn draw(title: &str, sweep: &Sweep, cells: &[Cell]) -> RgbaImage {
    let count = cells.len() as u32;
    let columns = columns(sweep, count);
    let rows = count.div_ceil(columns);
    let first_picture = cells.iter().find_map(|cell| cell.picture.as_ref());
    let [width, height] = first_picture.map_or(BLANK_SIZE, |picture| [picture.width(), picture.height()]);
    let scale = ((LONGEST_SIDE / columns.max(rows)) as f32 / width.max(height) as f32).min(1.0);
    let [width, height] = scaled([width.max(NARROWEST_CELL), height], scale);
    let column_pitch = width + GAP;
    let row_pitch = height + GAP + CAPTION_GAP + LINE_HEIGHT * sweep.axes.len() as u32;
    let heading_height = 2 * GAP + LINE_HEIGHT;

    let captions = (0..cells.len()).flat_map(|variant| sweep.captions(variant));
    let errors = cells.iter().filter_map(|cell| cell.error.clone());
    let all_text: String = captions.chain(errors).chain([title.to_owned()]).collect();
    let mut canvas = Canvas {
        image: RgbaImage::from_pixel(
            GAP + columns * column_pitch,
            heading_height + rows * row_pitch,
            BACKGROUND,
        ),
        fonts: fonts(&all_text),
    };
    canvas.text(
        title,
        TEXT_COLOUR,
        TextBox { x: GAP, y: GAP, width: columns * column_pitch - GAP, lines: 1 },
    );
    for (variant, cell) in cells.iter().enumerate() {
        let x = GAP + variant as u32 % columns * column_pitch;
        let y = heading_height + variant as u32 / columns * row_pitch;
        canvas.cell(cell, x, y, [width, height]);
        let number = TextBox { x, y: y + height + CAPTION_GAP, width: NUMBER_WIDTH, lines: 1 };
        canvas.text(&sweep.folder(variant), FAINT_COLOUR, number);
        let mut place = TextBox { x: x + NUMBER_WIDTH, width: width.saturating_sub(NUMBER_WIDTH), ..number };
        for caption in sweep.captions(variant) {
            canvas.text(&caption, TEXT_COLOUR, place);
            place.y += LINE_HEIGHT;
        }
    }
    canvas.image
}
