//! Everything that a menu, a key or a button can ask for by name.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    New,
    NewEmpty,
    Open,
    StartScreen,
    Import,
    AddAsset,
    Save,
    SaveAs,
    Render,
    Export,
    /// Whether the pack includes the bake.
    Pack(bool),
    Quit,
    Undo,
    Redo,
    Palette,
    Cut,
    Copy,
    Paste,
    Duplicate,
    Delete,
    SelectAll,
    Rename,
    AddNode,
    Bypass,
    View,
    Frame,
    Note,
    Tidy,
    FitNodes,
    FitSelection,
    Group,
    Ungroup,
    Enter,
    Leave,
    SaveAsset,
    Detach,
    Play,
    Previous,
    Next,
    First,
    Last,
    PreviousKey,
    NextKey,
    Bake,
    Use(Tool),
    Look(Side),
    Orthographic,
    ThroughCamera,
    CameraFromView,
    SeeAll,
    SeeSelection,
    Show(Pane),
    ResetLayout,
    Light(bool),
    Keys(Keymap),
    Trackpad(bool),
    /// Scales the interface by this many tenths. 0 resets it.
    Zoom(i8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Keymap {
    #[default]
    Blender,
    Houdini,
}

/// A panel that docks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    Viewport,
    Canvas,
    Inspector,
    Curves,
    Plots,
    Ledger,
    Problems,
    Pipeline,
    Takes,
}

impl Pane {
    pub const ALL: [Self; 9] = [
        Self::Viewport,
        Self::Canvas,
        Self::Inspector,
        Self::Curves,
        Self::Plots,
        Self::Ledger,
        Self::Problems,
        Self::Pipeline,
        Self::Takes,
    ];

    /// The title of its tab, which is also its name in a saved layout.
    pub fn title(self) -> &'static str {
        ["Viewport", "Nodes", "Inspector", "Curves", "Plots", "Ledger", "Problems", "Pipeline", "Takes"]
            [self as usize]
    }
}

/// What a drag in the viewport does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tool {
    #[default]
    Move,
    Rotate,
    Scale,
    Stir,
}

/// The side that an orthographic view looks from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Front,
    Right,
    Top,
}

/// What the user asks of a take.
#[derive(Clone)]
pub enum TakeCommand {
    Name(String),
    Pin(bool),
    Delete,
    /// Starts or stops comparing the take in the viewport.
    Compare,
    Restore,
}
