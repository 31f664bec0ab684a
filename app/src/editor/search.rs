//! A list to search and pick from, for nodes and for commands.

use eframe::egui::{self, Key, Modifiers, Pos2};

pub struct Choice<T> {
    pub title: String,
    /// The text to its right: a category, or a shortcut.
    pub aside: String,
    pub help: String,
    pub value: T,
}

pub struct Search<T> {
    prompt: &'static str,
    place: Pos2,
    choices: Vec<Choice<T>>,
    typed: String,
    highlighted: usize,
    /// A tap presses and releases within one frame, and must not close the list that it opens.
    is_new: bool,
}

impl<T: Clone> Search<T> {
    pub const WIDTH: f32 = 290.0;

    pub fn new(prompt: &'static str, place: Pos2, choices: Vec<Choice<T>>) -> Self {
        Self { prompt, place, choices, typed: String::new(), highlighted: 0, is_new: true }
    }

    /// `Some` once it should close, with what was chosen or nothing.
    pub fn show(&mut self, window: &egui::Context) -> Option<Option<T>> {
        let pressed = |key| window.input_mut(|input| input.consume_key(Modifiers::NONE, key));
        let [down, up, enter, escape] = [Key::ArrowDown, Key::ArrowUp, Key::Enter, Key::Escape].map(pressed);
        let area =
            egui::Area::new(egui::Id::new(self.prompt)).order(egui::Order::Foreground).fixed_pos(self.place);
        let shown = area.show(window, |ui| {
            let frame = egui::Frame::menu(ui.style()).show(ui, |ui| {
                ui.set_width(Self::WIDTH);
                let label = ui.weak(self.prompt).id;
                let field = ui
                    .add(egui::TextEdit::singleline(&mut self.typed).desired_width(f32::INFINITY))
                    .labelled_by(label);
                field.request_focus();
                let found = matches(&self.choices, &self.typed);
                let mut moved = self.highlighted;
                if down {
                    moved += 1;
                }
                if up {
                    moved = moved.saturating_sub(1);
                }
                self.highlighted = if field.changed() { 0 } else { moved.min(found.len().saturating_sub(1)) };
                let clicked = list(ui, &found, self.highlighted, down || up || field.changed());
                clicked
                    .or(enter.then_some(self.highlighted))
                    .and_then(|at| Some(found.get(at)?.value.clone()))
            });
            frame.inner
        });
        let outside = |input: &egui::InputState| {
            input.pointer.any_pressed()
                && input.pointer.latest_pos().is_some_and(|at| !shown.response.rect.contains(at))
        };
        let is_dismissed = !std::mem::take(&mut self.is_new) && window.input(outside);
        (shown.inner.is_some() || escape || is_dismissed).then_some(shown.inner)
    }
}

fn list<T>(ui: &mut egui::Ui, found: &[&Choice<T>], highlighted: usize, reveal: bool) -> Option<usize> {
    let mut clicked = None;
    egui::ScrollArea::vertical().max_height(264.0).min_scrolled_height(264.0).auto_shrink(false).show(
        ui,
        |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            for (index, choice) in found.iter().enumerate() {
                let button = egui::Button::selectable(index == highlighted, &choice.title)
                    .shortcut_text(&choice.aside);
                let mut response = ui.add_sized([ui.available_width(), 21.0], button);
                if !choice.help.is_empty() {
                    response = response.on_hover_text(&choice.help);
                }
                if reveal && index == highlighted {
                    response.scroll_to_me(None);
                }
                if response.clicked() {
                    clicked = Some(index);
                }
            }
            if found.is_empty() {
                ui.weak("Nothing matches.");
            }
        },
    );
    clicked
}

/// The very title comes first, then titles that start with the search, then those that have its words, then the rest.
fn matches<'a, T>(choices: &'a [Choice<T>], search: &str) -> Vec<&'a Choice<T>> {
    let search = search.trim().to_lowercase().replace('_', " ");
    let rank = |choice: &Choice<T>| {
        let title = choice.title.to_lowercase();
        let has_all = |text: &str| search.split(' ').all(|word| text.contains(word));
        let everything = format!("{title} {} {}", choice.aside, choice.help).to_lowercase();
        [title == search, title.starts_with(&search), has_all(&title), has_all(&everything)]
            .iter()
            .position(|fits| *fits)
    };
    let mut found: Vec<_> = choices.iter().filter_map(|choice| Some((rank(choice)?, choice))).collect();
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, choice)| choice).collect()
}
