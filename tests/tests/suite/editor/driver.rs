//! A mouse and a keyboard for the real editor. Widgets are found by their labels, as a screen reader finds them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use eframe::egui::{self, Event, Key, Modifiers, PointerButton, Pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use flotsam_app::{Editor, Settings};
use flotsam_graph::{Document, Param, Value};

/// Only a guard against hanging: no test depends on how fast anything is.
const TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

pub struct Driver(pub Harness<'static, Editor>);

impl Driver {
    /// The editor on `project` or the example, with its cache in `folder`. It draws the viewport only if `draws`.
    pub fn open(project: Option<&Path>, folder: &Path, draws: bool) -> Self {
        let settings = Settings {
            cache_folder: Some(folder.join("cache")),
            system_dialogs: false,
            state_folder: Some(folder.join("state")),
            ..Settings::default()
        };
        let builder = Harness::builder().with_size([1440.0, 900.0]).with_step_dt(1.0 / 60.0);
        let builder = if draws { builder.wgpu() } else { builder };
        let mut driver =
            Self(builder.build_eframe(|creation| Editor::new(creation, project, settings).unwrap()));
        driver.0.run_steps(4);
        driver
    }

    pub fn document(&self) -> &Document {
        self.0.state().document()
    }

    pub fn sees(&self, text: &str) -> bool {
        self.0.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !done(self) {
            assert!(began.elapsed() < TIMEOUT, "waited in vain for {what} among {:?}", self.texts());
            std::thread::sleep(Duration::from_millis(4));
            self.0.step();
        }
    }

    #[track_caller]
    pub fn wait_to_see(&mut self, text: &str) {
        self.wait(text, |driver| driver.sees(text));
    }

    /// The rectangle of the last widget that has the label, since menus come last.
    #[track_caller]
    pub fn rect(&self, label: &str) -> egui::Rect {
        self.0
            .query_all_by_label(label)
            .last()
            .unwrap_or_else(|| panic!("no `{label}` among {:?}", self.texts()))
            .rect()
    }

    #[track_caller]
    pub fn at(&self, label: &str) -> Pos2 {
        self.rect(label).center()
    }

    /// What follows `start` in a label, as a number.
    pub fn reading(&self, start: &str) -> Option<f64> {
        self.texts().iter().find_map(|text| text.strip_prefix(start)?.split_whitespace().next()?.parse().ok())
    }

    pub fn has(&self, node: &str) -> bool {
        self.document().nodes().contains_key(node)
    }

    /// A parameter as the file would have it. It is empty if the parameter is not set.
    pub fn param(&self, node: &str, name: &str) -> String {
        self.document().nodes()[node].params.get(name).map_or_else(String::new, Param::to_string)
    }

    #[track_caller]
    pub fn vector(&self, node: &str, name: &str) -> [f64; 3] {
        let Some(Param::Value(Value::Vector(vector))) = self.document().nodes()[node].params.get(name) else {
            panic!("{node}.{name} is {}", self.param(node, name))
        };
        *vector
    }

    pub fn wires(&self, node: &str, input: &str) -> Vec<String> {
        self.document().nodes()[node].wires(input).iter().map(ToString::to_string).collect()
    }

    fn texts(&self) -> Vec<String> {
        self.0
            .query_all_by_label_contains("")
            .filter_map(|node| node.accesskit_node().label().or(node.value()))
            .collect()
    }

    pub fn drag(&mut self, from: Pos2, to: Pos2) {
        self.drag_with(Modifiers::NONE, from, to);
    }

    pub fn drag_with(&mut self, modifiers: Modifiers, from: Pos2, to: Pos2) {
        self.drag_by(PointerButton::Primary, modifiers, from, to);
    }

    pub fn drag_by(&mut self, button: PointerButton, modifiers: Modifiers, from: Pos2, to: Pos2) {
        let button = |pos, pressed| Event::PointerButton { pos, button, pressed, modifiers };
        let moves =
            (0..=8).filter(|_| from != to).map(|step| Event::PointerMoved(from.lerp(to, step as f32 / 8.0)));
        for event in [Event::PointerMoved(from), button(from, true)]
            .into_iter()
            .chain(moves)
            .chain([button(to, false)])
        {
            self.0.event_modifiers(event, modifiers);
        }
        self.0.run_steps(4);
    }

    #[track_caller]
    pub fn click(&mut self, label: &str) {
        self.click_at(self.at(label));
    }

    /// Waits afterwards, so that the next click makes no double click.
    pub fn click_at(&mut self, at: Pos2) {
        self.drag(at, at);
        self.0.run_steps(16);
    }

    pub fn double_click(&mut self, at: Pos2) {
        self.drag(at, at);
        self.click_at(at);
    }

    pub fn right_click(&mut self, at: Pos2) {
        self.drag_by(PointerButton::Secondary, Modifiers::NONE, at, at);
    }

    pub fn button(&mut self, pos: Pos2, pressed: bool) {
        self.0.event(Event::PointerMoved(pos));
        self.0.event(Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        });
        self.0.step();
    }

    #[track_caller]
    pub fn wire(&mut self, from: &str, to: &str) {
        self.drag(self.at(&format!("{from} output")), self.at(&format!("{to} input")));
    }

    /// Presses a key with the pointer over a widget.
    #[track_caller]
    pub fn press_over(&mut self, label: &str, modifiers: Modifiers, key: Key) {
        self.0.hover_at(self.at(label));
        self.0.run_steps(2);
        self.press(modifiers, key);
    }

    #[track_caller]
    pub fn type_into(&mut self, label: &str, text: &str) {
        self.click(label);
        self.enter(text);
    }

    /// Runs a command through the palette.
    pub fn run_command(&mut self, command: &str) {
        self.press(Modifiers::NONE, Key::F3);
        self.enter(command);
    }

    pub fn undo(&mut self) {
        self.press(Modifiers::COMMAND, Key::Z);
    }

    pub fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.0.key_press_modifiers(modifiers, key);
        self.0.run_steps(4);
    }

    /// Replaces the text of the field that has the focus, and presses Enter.
    pub fn enter(&mut self, text: &str) {
        self.press(Modifiers::COMMAND, Key::A);
        self.0.event(Event::Text(text.into()));
        self.press(Modifiers::NONE, Key::Enter);
    }

    pub fn add_node(&mut self, at: Pos2, search: &str) {
        self.0.hover_at(at);
        self.0.run_steps(2);
        self.press(Modifiers::NONE, Key::Tab);
        self.enter(search);
    }

    pub fn drop_file(&mut self, path: &Path) {
        self.0.input_mut().dropped_files.push(std::sync::Arc::new(Dropped(path.to_owned())));
        self.0.run_steps(4);
    }
}
