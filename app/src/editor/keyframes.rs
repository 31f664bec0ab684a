//! The keys that the timeline and the curve editor show, and edits to them.

use flotsam_graph::{Command, Ease, Keyframe, Param, Value};

use super::context::PanelContext;
use super::scope::Owner;

/// A parameter that has keys.
pub struct Track<'a> {
    pub owner: Owner,
    pub name: &'a str,
    pub keys: &'a [Keyframe],
}

/// The tracks of the controls and of the selected nodes. With no selection, every node counts.
pub fn tracks<'a>(context: PanelContext<'a>) -> Vec<Track<'a>> {
    let nodes = context
        .document()
        .nodes()
        .iter()
        .filter(|(name, _)| context.selection.is_empty() || context.selection.contains(name));
    let of_nodes =
        nodes.flat_map(|(node, contents)| contents.params.iter().map(move |param| (Some(node), param)));
    let track = |(node, (name, param)): (Option<&String>, (&'a String, &'a Param))| match param {
        Param::Keys(keys) => {
            Some(Track { owner: node.cloned().map_or(Owner::Controls, Owner::Node), name, keys })
        }
        _ => None,
    };
    of_nodes
        .chain(context.document().controls().iter().map(|param| (None, param)))
        .filter_map(track)
        .collect()
}

impl Track<'_> {
    pub fn title(&self) -> String {
        if let Owner::Node(node) = &self.owner {
            format!("{node}.{}", self.name)
        } else {
            self.name.to_owned()
        }
    }

    /// With no key left, the parameter keeps its first value.
    pub fn set(&self, keys: Vec<Keyframe>) -> Command {
        let constant = self.keys.first().filter(|_| keys.is_empty()).map(|key| key.value.clone().into());
        self.owner.set(self.name, constant.or(Some(Param::Keys(keys))))
    }

    /// The frame nearest to `to` that the key at `index` can move to without passing another.
    pub fn clamp_frame(&self, index: usize, to: f64) -> f64 {
        let after = index.checked_sub(1).map_or(f64::MIN, |before| self.keys[before].frame.floor() + 1.0);
        let before = self.keys.get(index + 1).map_or(f64::MAX, |next| next.frame.ceil() - 1.0);
        if after <= before { to.round().clamp(after, before) } else { self.keys[index].frame }
    }
}

/// Adds a key, in place of any on that frame. It takes the ease of the key before it.
pub fn with_key(keys: &[Keyframe], frame: f64, value: Value) -> Vec<Keyframe> {
    let ease =
        keys.iter().rfind(|key| key.frame <= frame).or(keys.first()).map_or(Ease::Smooth, |key| key.ease);
    let mut keys: Vec<Keyframe> = keys.iter().filter(|key| key.frame != frame).cloned().collect();
    keys.insert(keys.partition_point(|key| key.frame < frame), Keyframe::new(frame, value, ease));
    keys
}
