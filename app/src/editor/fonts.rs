//! Letters that the built-in fonts lack, from the system's.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use eframe::egui::epaint::text::{FontInsert, FontPriority, InsertFontFamily};
use eframe::egui::{self, FontFamily, FontId};
use flotsam_graph::{Document, Param, Value};

/// The Unicode blocks from Hebrew to Arabic, and their presentation forms.
const RIGHT_TO_LEFT: [RangeInclusive<char>; 3] =
    ['\u{590}'..='\u{8ff}', '\u{fb1d}'..='\u{fdff}', '\u{fe70}'..='\u{fefc}'];

#[derive(Default)]
pub struct Fonts {
    requested: BTreeSet<char>,
}

impl Fonts {
    pub fn cover_document(&mut self, document: &Document, window: &egui::Context) {
        let params = document
            .nodes()
            .values()
            .flat_map(|node| node.params.values())
            .chain(document.controls().values());
        let texts = params.filter_map(|param| {
            if let Param::Value(Value::Text(text)) = param { Some(text.as_str()) } else { None }
        });
        let names = document
            .nodes()
            .keys()
            .chain(document.controls().keys())
            .map(String::as_str)
            .chain(document.groups());
        self.cover(names.chain(texts).chain(document.path().and_then(std::path::Path::to_str)), window);
    }

    pub fn cover_typing(&mut self, window: &egui::Context) {
        let typed = |event: &egui::Event| {
            if let egui::Event::Text(text) | egui::Event::Paste(text) = event {
                Some(text.clone())
            } else {
                None
            }
        };
        let texts: Vec<String> = window.input(|input| input.events.iter().filter_map(typed).collect());
        self.cover(texts.iter().map(String::as_str), window);
    }

    /// Fonts are searched on a thread of their own, and arrive when they are found.
    pub fn cover<'a>(&mut self, texts: impl Iterator<Item = &'a str>, window: &egui::Context) {
        let new = texts
            .filter(|text| !text.is_ascii())
            .flat_map(str::chars)
            .filter(|letter| !letter.is_ascii() && self.requested.insert(*letter));
        let missing: Vec<char> = new
            .filter(|letter| !window.fonts_mut(|fonts| fonts.has_glyph(&FontId::proportional(13.0), *letter)))
            .collect();
        if !missing.is_empty() {
            let window = window.clone();
            std::thread::spawn(move || add_fonts(missing, &window));
        }
    }
}

fn add_fonts(missing: Vec<char>, window: &egui::Context) {
    flotsam_jobs::system_fonts::search(missing, |name, data| {
        let families = [FontFamily::Proportional, FontFamily::Monospace]
            .map(|family| InsertFontFamily { family, priority: FontPriority::Lowest });
        window.add_font(FontInsert::new(name, data, families.into()));
        window.request_repaint();
    });
}

/// A line with its right-to-left words in the order that they are drawn in. egui shapes each word, but sets all from left to right.
pub fn in_drawing_order(line: &str) -> String {
    let is_right_to_left =
        |word: &str| word.chars().any(|letter| RIGHT_TO_LEFT.iter().any(|block| block.contains(&letter)));
    let mut words: Vec<&str> = line.split(' ').collect();
    words.chunk_by_mut(|a, b| is_right_to_left(a) && is_right_to_left(b)).for_each(<[&str]>::reverse);
    words.join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_runs_of_right_to_left_words_are_turned_round() {
        assert_eq!(super::in_drawing_order("big old גובה הברווז 2"), "big old הברווז גובה 2");
    }
}
