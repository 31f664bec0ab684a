//! The menus, and each action's keys in each keymap.

use eframe::egui::{self, Key, KeyboardShortcut, Modifiers};

use super::action::{Action, Keymap, Pane, Side, Tool};

/// An action, its title, and its keys in Blender's and in Houdini's keymap.
type Entry = (Action, &'static str, &'static str, &'static str);

pub struct Menu {
    pub title: &'static str,
    /// The panel that the pointer must be over for the keys to work. `None` is anywhere.
    pane: Option<Pane>,
    pub entries: &'static [Entry],
}

pub const MENUS: [Menu; 6] = [
    Menu {
        title: "File",
        pane: None,
        entries: &[
            (Action::New, "New tank", "Ctrl+N", "Ctrl+N"),
            (Action::NewEmpty, "New empty project", "Ctrl+Shift+N", "Ctrl+Shift+N"),
            (Action::Open, "Open…", "Ctrl+O", "Ctrl+O"),
            (Action::StartScreen, "Examples and recent files…", "", ""),
            (Action::Import, "Import mesh…", "Ctrl+I", "Ctrl+I"),
            (Action::AddAsset, "Add an asset…", "", ""),
            (Action::Save, "Save", "Ctrl+S", "Ctrl+S"),
            (Action::SaveAs, "Save as…", "Ctrl+Shift+S", "Ctrl+Shift+S"),
            (Action::Render, "Render to files…", "F12", ""),
            (Action::Export, "Export…", "Ctrl+E", "Ctrl+E"),
            (Action::Pack(false), "Pack…", "", ""),
            (Action::Pack(true), "Pack with the bake…", "", ""),
            (Action::Quit, "Quit", "Ctrl+Q", "Ctrl+Q"),
        ],
    },
    Menu {
        title: "Edit",
        pane: None,
        entries: &[
            (Action::Undo, "Undo", "Ctrl+Z", "Ctrl+Z"),
            (Action::Redo, "Redo", "Ctrl+Shift+Z Ctrl+Y", "Ctrl+Y Ctrl+Shift+Z"),
            (Action::Cut, "Cut", "Ctrl+X", "Ctrl+X"),
            (Action::Copy, "Copy", "Ctrl+C", "Ctrl+C"),
            (Action::Paste, "Paste", "Ctrl+V", "Ctrl+V"),
            (Action::Duplicate, "Duplicate", "Shift+D Ctrl+D", "Ctrl+D"),
            (Action::Rename, "Rename", "F2", "F2"),
            (Action::Palette, "Find a command…", "F3 Ctrl+P", "Ctrl+P F3"),
        ],
    },
    Menu {
        title: "Node",
        pane: Some(Pane::Canvas),
        entries: &[
            (Action::AddNode, "Add a node…", "Shift+A Tab", "Tab Shift+A"),
            (Action::Delete, "Delete", "X Delete Backspace", "Delete Backspace"),
            (Action::SelectAll, "Select all", "A Ctrl+A", "Ctrl+A"),
            (Action::Bypass, "Bypass", "M B", "B Q"),
            (Action::View, "View this node", "V", "R V"),
            (Action::Group, "Make a group", "Ctrl+G", "Shift+C Ctrl+G"),
            (Action::Ungroup, "Ungroup", "Ctrl+Alt+G", "Ctrl+Alt+G"),
            (Action::Enter, "Enter the group", "Enter I", "I Enter"),
            (Action::Leave, "Leave the group", "U", "U"),
            (Action::SaveAsset, "Save the group as an asset…", "", ""),
            (Action::Detach, "Make the group an editable copy", "", ""),
            (Action::Frame, "Put in a frame", "Ctrl+J", "Shift+O"),
            (Action::Note, "Add a note", "Shift+P", "Shift+P"),
            (Action::Tidy, "Tidy the layout", "L", "L"),
            (Action::FitNodes, "Frame all nodes", "Home F", "H"),
            (Action::FitSelection, "Frame the selected nodes", "Period", "F"),
        ],
    },
    Menu {
        title: "View",
        pane: Some(Pane::Viewport),
        entries: &[
            (Action::Use(Tool::Move), "Move tool", "G", "T"),
            (Action::Use(Tool::Rotate), "Rotate tool", "R", "R"),
            (Action::Use(Tool::Scale), "Scale tool", "S", "E"),
            (Action::Use(Tool::Stir), "Stir tool", "", ""),
            (Action::ThroughCamera, "Look through the camera", "0", "0"),
            (Action::CameraFromView, "Move the camera to this view", "Ctrl+Alt+0", "Ctrl+Alt+0"),
            (Action::Look(Side::Front), "Front view", "1", "3"),
            (Action::Look(Side::Right), "Right view", "3", "4"),
            (Action::Look(Side::Top), "Top view", "7", "2"),
            (Action::Orthographic, "Perspective or orthographic", "5", "O 1"),
            (Action::SeeAll, "See everything", "Home F", "H"),
            (Action::SeeSelection, "See the selection", "Period", "G F"),
        ],
    },
    Menu {
        title: "Time",
        pane: None,
        entries: &[
            (Action::Play, "Play or pause", "Space", "ArrowUp Space"),
            (Action::Previous, "Go back a frame", "ArrowLeft", "ArrowLeft"),
            (Action::Next, "Go on a frame", "ArrowRight", "ArrowRight"),
            (Action::First, "Go to the start", "Shift+ArrowLeft Home", "Ctrl+ArrowUp Home"),
            (Action::Last, "Go to the end", "Shift+ArrowRight End", "End"),
            (Action::PreviousKey, "Go to the previous key", "ArrowDown", "Ctrl+ArrowLeft"),
            (Action::NextKey, "Go to the next key", "ArrowUp", "Ctrl+ArrowRight"),
            (Action::Bake, "Bake every frame", "", ""),
        ],
    },
    Menu {
        title: "Window",
        pane: None,
        entries: &[
            (Action::Show(Pane::Viewport), "Show the viewport", "", ""),
            (Action::Show(Pane::Canvas), "Show the nodes", "", ""),
            (Action::Show(Pane::Inspector), "Show the inspector", "", "P"),
            (Action::Show(Pane::Curves), "Show the curves", "", ""),
            (Action::Show(Pane::Plots), "Show the probe plots", "", ""),
            (Action::Show(Pane::Ledger), "Show the litre ledger", "", ""),
            (Action::Show(Pane::Takes), "Show the takes", "", ""),
            (Action::Show(Pane::Problems), "Show the problems", "", ""),
            (Action::Show(Pane::Pipeline), "Show the pipeline", "", ""),
            (Action::ResetLayout, "Reset the panels", "", ""),
            (Action::Light(false), "Dark theme", "", ""),
            (Action::Light(true), "Light theme", "", ""),
            (Action::Keys(Keymap::Blender), "Blender keymap", "", ""),
            (Action::Keys(Keymap::Houdini), "Houdini keymap", "", ""),
            (Action::Trackpad(false), "Scroll as a mouse wheel", "", ""),
            (Action::Trackpad(true), "Scroll as a trackpad", "", ""),
            (Action::Zoom(1), "Larger interface", "Ctrl+Equals Ctrl+Plus", "Ctrl+Equals Ctrl+Plus"),
            (Action::Zoom(-1), "Smaller interface", "Ctrl+Minus", "Ctrl+Minus"),
            (Action::Zoom(0), "Interface at its usual size", "Ctrl+0", "Ctrl+0"),
        ],
    },
];

fn shortcut(text: &str) -> KeyboardShortcut {
    let held = |name: &str, modifier| if text.contains(name) { modifier } else { Modifiers::NONE };
    let key = Key::from_name(text.rsplit('+').next().unwrap_or(text)).expect("the keymaps name only keys");
    KeyboardShortcut::new(
        held("Ctrl+", Modifiers::COMMAND) | held("Shift+", Modifiers::SHIFT) | held("Alt+", Modifiers::ALT),
        key,
    )
}

impl Keymap {
    fn shortcuts(self, &(_, _, blender, houdini): &Entry) -> impl Iterator<Item = KeyboardShortcut> + use<> {
        if self == Self::Blender { blender } else { houdini }.split_whitespace().map(shortcut)
    }

    /// The title of an action, and its first keys as this system writes them.
    pub fn describe(self, action: Action, window: &egui::Context) -> (&'static str, String) {
        let entry = MENUS
            .iter()
            .flat_map(|menu| menu.entries)
            .find(|entry| entry.0 == action)
            .expect("every action is in a menu");
        (entry.1, self.shortcuts(entry).next().map_or_else(String::new, |keys| window.format_shortcut(&keys)))
    }

    /// Takes the keys that ask for something out of the input. While the user types, only the File menu's count.
    pub fn take(self, input: &mut egui::InputState, hovered: Option<Pane>, is_typing: bool) -> Vec<Action> {
        let mut asked = Vec::new();
        input.events.retain(|event| {
            let &egui::Event::Key { key, pressed: true, modifiers, .. } = event else { return true };
            let of_pane = MENUS.iter().filter(|menu| menu.pane.is_some() && menu.pane == hovered);
            let menus = of_pane
                .chain(MENUS.iter().filter(|menu| menu.pane.is_none()))
                .filter(|menu| !is_typing || menu.title == "File");
            let fits =
                |keys: KeyboardShortcut| keys.logical_key == key && modifiers.matches_exact(keys.modifiers);
            let found = menus.flat_map(|menu| menu.entries).find(|entry| self.shortcuts(entry).any(fits));
            asked.extend(found.map(|entry| entry.0));
            found.is_none()
        });
        if !asked.is_empty() {
            // A shortcut's letter is dropped, or it would be typed into the search that it opens.
            input.events.retain(|event| !matches!(event, egui::Event::Text(_)));
        }
        asked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_keys_mean_two_things_in_one_place() {
        for (keymap, pane) in [Keymap::Blender, Keymap::Houdini]
            .into_iter()
            .flat_map(|keymap| MENUS.map(|menu| (keymap, menu.pane)))
        {
            let entries = MENUS.iter().filter(|menu| menu.pane == pane).flat_map(|menu| menu.entries);
            let keys: Vec<_> = entries.flat_map(|entry| keymap.shortcuts(entry)).collect();
            assert!(
                keys.iter().enumerate().all(|(at, shortcut)| !keys[..at].contains(shortcut)),
                "{keymap:?} {pane:?}"
            );
        }
    }
}
