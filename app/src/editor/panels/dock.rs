//! The arrangement of the panels, and its JSON form in the preferences.

use egui_tiles::{Container, Linear, LinearDir, Tile, TileId, Tiles, Tree};
use serde_json::{Value, json};

use crate::editor::action::Pane;

pub struct Dock(pub Tree<Pane>);

fn default_layout() -> Value {
    let below = json!({"tabs": ["Nodes", "Curves", "Plots", "Ledger", "Takes", "Pipeline"]});
    let left = json!({"down": [[0.56, {"tabs": ["Viewport"]}], [0.44, below]]});
    let right = json!({"down": [[0.82, {"tabs": ["Inspector"]}], [0.18, {"tabs": ["Problems"]}]]});
    json!({"across": [[0.74, left], [0.26, right]]})
}

fn build(layout: &Value, tiles: &mut Tiles<Pane>) -> Option<TileId> {
    if let Some(title) = layout.as_str() {
        let pane =
            Pane::ALL.into_iter().find(|pane| pane.title() == title && tiles.find_pane(pane).is_none())?;
        return Some(tiles.insert_pane(pane));
    }
    if let Some(tabs) = layout["tabs"].as_array() {
        let children: Vec<TileId> = tabs.iter().filter_map(|tab| build(tab, tiles)).collect();
        let mut tabs = egui_tiles::Tabs::new(children.clone());
        tabs.active = children.get(layout["active"].as_u64().unwrap_or(0) as usize).copied().or(tabs.active);
        return (!children.is_empty()).then(|| tiles.insert_container(tabs));
    }
    let (direction, parts) = [(LinearDir::Horizontal, "across"), (LinearDir::Vertical, "down")]
        .into_iter()
        .find_map(|(direction, key)| Some((direction, layout[key].as_array()?)))?;
    let mut linear = Linear::new(direction, Vec::new());
    for part in parts {
        let Some(child) = build(&part[1], tiles) else { continue };
        linear.add_child(child);
        linear.shares.set_share(child, part[0].as_f64().unwrap_or(1.0).clamp(0.01, 100.0) as f32);
    }
    (!linear.children.is_empty()).then(|| tiles.insert_container(linear))
}

impl Dock {
    /// A layout that makes no sense gives the default one.
    pub fn new(layout: &Value) -> Self {
        let mut tiles = Tiles::default();
        match build(layout, &mut tiles) {
            Some(root) => Self(Tree::new("dock", root, tiles)),
            None => Self::new(&default_layout()),
        }
    }

    pub fn layout(&self) -> Value {
        self.0.root().map_or(Value::Null, |root| self.layout_of(root))
    }

    fn layout_of(&self, tile: TileId) -> Value {
        match self.0.tiles.get(tile) {
            Some(Tile::Pane(pane)) => pane.title().into(),
            Some(Tile::Container(Container::Tabs(tabs))) => {
                let active = tabs.children.iter().position(|child| tabs.active == Some(*child));
                let children: Value = tabs.children.iter().map(|&child| self.layout_of(child)).collect();
                json!({"tabs": children, "active": active})
            }
            Some(Tile::Container(Container::Linear(linear))) => {
                let parts: Value = linear
                    .children
                    .iter()
                    .map(|&child| json!([linear.shares[child], self.layout_of(child)]))
                    .collect();
                if linear.dir == LinearDir::Horizontal {
                    json!({"across": parts})
                } else {
                    json!({"down": parts})
                }
            }
            Some(Tile::Container(other)) => {
                let parts: Value = other.children().map(|&child| json!([1, self.layout_of(child)])).collect();
                json!({"across": parts})
            }
            None => Value::Null,
        }
    }

    /// Brings a panel to the front. One that was closed opens beside the nodes, or else beside any other.
    pub fn bring_up(&mut self, pane: Pane) {
        let tiles = &mut self.0.tiles;
        if tiles.find_pane(&pane).is_none() {
            let beside = [Pane::Canvas]
                .iter()
                .chain(&Pane::ALL)
                .find_map(|other| tiles.parent_of(tiles.find_pane(other)?));
            let new = tiles.insert_pane(pane);
            match beside.and_then(|parent| tiles.get_mut(parent)) {
                Some(Tile::Container(container)) => container.add_child(new),
                _ => *self = Self::new(&default_layout()),
            }
        }
        self.0.make_active(|_, tile| matches!(tile, Tile::Pane(other) if *other == pane));
    }
}
