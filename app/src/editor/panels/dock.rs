//! Where the panels are, and that as JSON to remember it by.

use egui_tiles::{Container, Linear, LinearDir, Tile, TileId, Tiles, Tree};
use serde_json::{Value, json};

use super::Pane;

pub struct Dock(pub Tree<Pane>);

fn usual() -> Value {
    let left = json!({"down": [[0.56, {"tabs": ["Viewport"]}], [0.44, {"tabs": ["Nodes", "Curves", "Plots", "Ledger", "Takes", "Pipeline"]}]]});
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
    /// A layout that makes no sense gives the usual one.
    pub fn new(layout: &Value) -> Self {
        let mut tiles = Tiles::default();
        match build(layout, &mut tiles) {
            Some(root) => Self(Tree::new("dock", root, tiles)),
            None => Self::new(&usual()),
        }
    }

    pub fn layout(&self) -> Value {
        self.0.root().map_or(Value::Null, |root| self.describe(root))
    }

    fn describe(&self, tile: TileId) -> Value {
        match self.0.tiles.get(tile) {
            Some(Tile::Pane(pane)) => pane.title().into(),
            Some(Tile::Container(Container::Tabs(tabs))) => {
                let active = tabs.children.iter().position(|child| tabs.active == Some(*child));
                json!({"tabs": tabs.children.iter().map(|&child| self.describe(child)).collect::<Value>(), "active": active})
            }
            Some(Tile::Container(Container::Linear(linear))) => {
                let parts: Value = linear
                    .children
                    .iter()
                    .map(|&child| json!([linear.shares[child], self.describe(child)]))
                    .collect();
                if linear.dir == LinearDir::Horizontal {
                    json!({"across": parts})
                } else {
                    json!({"down": parts})
                }
            }
            Some(Tile::Container(other)) => {
                json!({"across": other.children().map(|&child| json!([1, self.describe(child)])).collect::<Value>()})
            }
            None => Value::Null,
        }
    }

    /// One that was closed opens beside the nodes, or else beside any other.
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
                _ => *self = Self::new(&usual()),
            }
        }
        self.0.make_active(|_, tile| matches!(tile, Tile::Pane(own) if *own == pane));
    }
}
