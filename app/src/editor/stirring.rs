//! Drags in the viewport, recorded as the keys of a Stroke node, so that a bake repeats them.
//!
//! Each frame that plays gets one key for the frame after it. No frame that has been shown changes, so the simulation
//! goes on from where it is.

use flotsam_graph::{Command, Document, Ease, Keyframe, Node, Param, Registry, Value, Wire};
use flotsam_scene::Shot;
use glam::Vec3;

use super::canvas::free_corner;

/// A new stroke's radius, as a share of the tank's longest side.
const RADIUS_SHARE: f32 = 0.04;
/// A stroke's strength in 1/s, unless the node has had another.
const DEFAULT_STRENGTH: f64 = 60.0;

#[derive(Default)]
pub struct StrokeRecorder {
    /// The last frame with a key, while a drag goes on.
    pub keyed: Option<i32>,
}

fn stroke_node(document: &Document) -> Option<(&String, &Node)> {
    document
        .nodes()
        .iter()
        .rfind(|(name, node)| name.starts_with("stir") && node.type_id == "stroke" && !node.bypass)
}

/// The commands that give a project a stroke to record into, if it has none. It acts on every simulation.
pub fn add_stroke(document: &Document, registry: &Registry, shot: &Shot, start: i32) -> Vec<Command> {
    if stroke_node(document).is_some() {
        return Vec::new();
    }
    let name = document.free_name("stir");
    let bounds = shot.stage();
    let one_key = |value| Param::Keys(vec![Keyframe::new(start.into(), value, Ease::Step)]);
    let radius = format!("{:.1e}", RADIUS_SHARE * bounds.size().max_element()).parse().unwrap_or(0.05);
    let mut node = Node::new("stroke")
        .with_param("position", one_key(Value::Vector([0.0; 3])))
        .with_param("radius", Value::Number(radius))
        .with_param("strength", one_key(Value::Number(0.0)))
        .with_param("acts_on", Value::Text("liquid".into()));
    node.at = Some(free_corner(document, registry).into());
    let simulations = document.nodes().iter().filter(|(_, node)| node.type_id == "simulate");
    let wire = |(node, _): (&String, _)| Command::Connect {
        from: Wire::new(&name, "force"),
        node: node.clone(),
        input: "forces".into(),
    };
    std::iter::once(Command::AddNode { name: name.clone(), node }).chain(simulations.map(wire)).collect()
}

impl StrokeRecorder {
    /// The commands for a pass in which `frame` is shown, and the pointer is held at `point` or is not. Like a tape, a
    /// new drag replaces all that was recorded after its start.
    pub fn record(
        &mut self,
        document: &Document,
        start: i32,
        frame: i32,
        point: Option<Vec3>,
    ) -> Vec<Command> {
        let Some(((name, node), point)) = stroke_node(document).zip(point) else {
            self.keyed = None;
            return Vec::new();
        };
        // Play has come round again, or the frame already has its key.
        if self.keyed.is_some_and(|keyed| frame < keyed) {
            self.keyed.take_if(|keyed| frame + 1 < *keyed);
            return Vec::new();
        }
        let keys = |param: &str, default: Value| match node.params.get(param) {
            Some(Param::Keys(keys)) => keys.clone(),
            _ => vec![Keyframe::new(start.into(), default, Ease::Step)],
        };
        let mut path = keys("position", Value::Vector([0.0; 3]));
        let mut strengths = keys("strength", Value::Number(0.0));
        let now = f64::from(frame);
        let next = f64::from(frame + 1);
        if self.keyed.is_none() {
            let number = |key: &Keyframe| if let Value::Number(number) = key.value { number } else { 0.0 };
            let strength =
                strengths.iter().map(number).rfind(|strength| *strength > 0.0).unwrap_or(DEFAULT_STRENGTH);
            // What it did up to now stays. Then it jumps to the pointer, with no strength.
            for (keys, rest) in [(&mut path, None), (&mut strengths, Some(Value::Number(0.0)))] {
                let value = rest.or_else(|| Keyframe::curve_at(keys, now));
                keys.retain(|key| key.frame < now);
                keys.extend(value.map(|value| Keyframe::new(now, value, Ease::Step)));
            }
            strengths.push(Keyframe::new(next, Value::Number(strength), Ease::Step));
        }
        let rounded = |metres: f32| format!("{metres:.3e}").parse().unwrap_or(0.0);
        path.push(Keyframe::new(next, Value::Vector(point.to_array().map(rounded)), Ease::Linear));
        self.keyed = Some(frame + 1);
        let set = |(param, keys): (&str, _)| Command::SetParam {
            node: name.clone(),
            name: param.into(),
            param: Some(Param::Keys(keys)),
        };
        [("position", path), ("strength", strengths)].map(set).into()
    }
}
