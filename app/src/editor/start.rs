//! The start screen: new projects, recent files and the examples.

use eframe::egui::{self, RichText, TextureHandle, vec2};

use super::preferences::Preferences;
use super::request::FileRequest;
use super::theme;

macro_rules! examples {
    ($($name:literal,)*) => {
        &[$(($name, include_bytes!(concat!("../../../docs/images/gallery/", $name, ".jpg"))),)*]
    };
}

const EXAMPLES: &[(&str, &[u8])] = examples![
    "duck", "mill", "bridge", "storm", "flood", "boat", "honey", "bucket", "debris", "washout", "ice", "oil",
    "plume", "torch", "ink", "rings", "pinwheel", "card", "chain", "dominoes", "ducks", "sailing", "rocket",
    "bottle", "swamped", "winch", "chimney",
];
const THUMBNAIL: [u32; 2] = [144, 81];

#[derive(Default)]
pub struct StartScreen {
    pictures: Vec<Option<TextureHandle>>,
}

fn thumbnail(window: &egui::Context, name: &str, jpeg: &[u8]) -> Option<TextureHandle> {
    let small =
        image::load_from_memory(jpeg).ok()?.thumbnail_exact(2 * THUMBNAIL[0], 2 * THUMBNAIL[1]).into_rgb8();
    let picture = egui::ColorImage::from_rgb([small.width() as usize, small.height() as usize], &small);
    Some(window.load_texture(name, picture, egui::TextureOptions::LINEAR))
}

impl StartScreen {
    /// `Some` once it should close, with what was chosen or nothing.
    pub fn show(
        &mut self,
        window: &egui::Context,
        preferences: &mut Preferences,
    ) -> Option<Option<FileRequest>> {
        if self.pictures.is_empty() {
            self.pictures = EXAMPLES.iter().map(|(name, jpeg)| thumbnail(window, name, jpeg)).collect();
        }
        let size = (window.content_rect().size() - vec2(90.0, 110.0)).min(vec2(850.0, 470.0));
        let modal = egui::Modal::new(egui::Id::new("start"))
            .frame(egui::Frame::popup(&window.global_style()).inner_margin(16));
        let shown = modal.backdrop_color(egui::Color32::from_black_alpha(60)).show(window, |ui| {
            ui.set_min_size(size);
            ui.set_max_size(size);
            let both = ui.horizontal_top(|ui| {
                let file = ui.allocate_ui_with_layout(
                    vec2(190.0, size.y),
                    egui::Layout::top_down_justified(egui::Align::Min),
                    |ui| files(ui, preferences),
                );
                ui.add_space(12.0);
                file.inner.or(ui.vertical(|ui| self.examples(ui)).inner.map(Some))
            });
            both.inner
        });
        let is_dismissed = shown.should_close();
        shown.inner.or(is_dismissed.then_some(None))
    }

    fn examples(&self, ui: &mut egui::Ui) -> Option<FileRequest> {
        let mut chosen = None;
        let size = vec2(THUMBNAIL[0] as f32, THUMBNAIL[1] as f32);
        ui.strong("Examples");
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                for ((name, _), picture) in EXAMPLES.iter().zip(&self.pictures) {
                    let (rect, response) =
                        ui.allocate_exact_size(size + vec2(4.0, 22.0), egui::Sense::click());
                    response.widget_info(|| {
                        egui::WidgetInfo::labeled(egui::WidgetType::Button, true, format!("Example {name}"))
                    });
                    ui.painter().rect_filled(rect, 4.0, ui.style().interact(&response).weak_bg_fill);
                    if let Some(picture) = picture.as_ref() {
                        egui::Image::new(picture)
                            .corner_radius(3)
                            .paint_at(ui, egui::Rect::from_min_size(rect.min + vec2(2.0, 2.0), size));
                    }
                    let font = egui::FontId::proportional(12.5);
                    ui.painter().text(
                        rect.center_bottom() - vec2(0.0, 3.0),
                        egui::Align2::CENTER_BOTTOM,
                        theme::title(name),
                        font,
                        theme::text(),
                    );
                    if response.clicked() {
                        chosen = Some(FileRequest::Example(name));
                    }
                }
            });
        });
        chosen
    }
}

fn files(ui: &mut egui::Ui, preferences: &mut Preferences) -> Option<Option<FileRequest>> {
    let mut chosen = None;
    ui.label(RichText::new("Flotsam").size(26.0).color(theme::accent()));
    ui.add_space(6.0);
    let requests = [
        ("Carry on", None),
        ("A tank of water", Some(FileRequest::Example("tank"))),
        ("An empty project", Some(FileRequest::NewEmpty)),
        ("Open a file…", Some(FileRequest::Open)),
    ];
    for (title, request) in requests {
        if ui.button(title).clicked() {
            chosen = Some(request);
        }
    }
    ui.checkbox(&mut preferences.shows_start_screen, "Show this at the start");
    ui.add_space(10.0);
    ui.strong("Recent files");
    if preferences.recent.is_empty() {
        ui.weak("None yet.");
    }
    for path in &preferences.recent {
        let button = egui::Button::new(path.file_name().unwrap_or_default().to_string_lossy())
            .frame_when_inactive(false)
            .truncate();
        if ui.add(button).on_hover_text(path.to_string_lossy()).clicked() {
            chosen = Some(Some(FileRequest::OpenPath(path.clone())));
        }
    }
    chosen
}
