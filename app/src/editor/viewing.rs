//! "View this node": the project with one more node, which draws what that node gives. The user's document never has it.

use std::sync::Arc;

use flotsam_graph::{Command, Document, Node, Registry, Role, Wire};

use super::scope::Scope;

/// No name that is typed starts with a space.
const EYE: &str = " view";

/// The node that is being viewed, by the groups that it is in and its name.
#[derive(Clone, PartialEq)]
pub struct Viewed {
    pub path: Vec<String>,
    pub name: String,
}

impl Viewed {
    /// The document to run, and the compiler's name for the picture in it; or why there is nothing to see.
    pub fn apply(
        &self,
        project: &Arc<Document>,
        registry: &Registry,
    ) -> Result<(Arc<Document>, String), String> {
        let scope = Scope::new(project, &self.path, registry);
        let node = scope
            .document
            .nodes()
            .get(&self.name)
            .filter(|_| scope.path == self.path)
            .ok_or("the viewed node has gone")?;
        if registry.find(&node.type_id).is_some_and(|own| own.role == Some(Role::Picture)) {
            return Ok((project.clone(), scope.compiled_name(&self.name)));
        }
        let eye = self
            .eye(&scope.document, registry)
            .filter(|_| !scope.is_locked)
            .ok_or_else(|| format!("`{}` has nothing to draw here", self.name))?;
        let mut document = Document::clone(project);
        scope.wrap(Command::AddNode { name: EYE.into(), node: eye }).apply(&mut document, registry)?;
        Ok((Arc::new(document), scope.compiled_name(EYE)))
    }

    /// A render node for what comes of frames. For anything else, a view of the nearest shapes and bodies upstream.
    fn eye(&self, document: &Document, registry: &Registry) -> Option<Node> {
        let input_for = |type_id: &str, wire: &Wire| {
            let carried = flotsam_graph::output_type(document, registry, wire)?;
            registry
                .find(type_id)?
                .inputs
                .iter()
                .find(|input| input.port_type == carried)
                .map(|input| input.name)
        };
        let outputs = document.ports(registry, &self.name)[1]
            .iter()
            .map(|port| Wire::new(&self.name, &port.name))
            .collect::<Vec<_>>();
        let sources = |name: &str| {
            document.nodes().get(name).into_iter().flat_map(|node| node.inputs.values().flatten().cloned())
        };
        let frames = outputs
            .iter()
            .cloned()
            .chain(sources(&self.name))
            .find(|wire| input_for("render", wire) == Some("frames"));
        if let Some(frames) = frames {
            let own = outputs
                .iter()
                .filter(|wire| **wire != frames)
                .filter_map(|wire| Some((input_for("render", wire)?, wire.clone())));
            let others = document.nodes().values().filter(|node| node.type_id == "render").take(1);
            let mut eye = own
                .fold(Node::new("render").with_wire("frames", frames.clone()), |eye, (input, wire)| {
                    eye.with_wire(input, wire)
                });
            for (input, wires) in others
                .flat_map(|render| &render.inputs)
                .filter(|(input, _)| ["camera", "lights", "sky"].contains(&input.as_str()))
            {
                eye.inputs.insert(input.clone(), wires.clone());
            }
            return Some(eye);
        }
        let mut eye = Node::new("shape_view");
        let mut waiting = outputs;
        let mut met = Vec::new();
        while let Some(wire) = waiting.pop() {
            match input_for("shape_view", &wire) {
                _ if met.contains(&wire) => {}
                Some(input) => eye = eye.with_wire(input, wire.clone()),
                None => waiting.extend(sources(&wire.node)),
            }
            met.push(wire);
        }
        (!eye.inputs.is_empty()).then_some(eye)
    }
}

/// Whether the compiler's node is that extra one, whose warnings would only puzzle.
pub fn is_eye(node: &str) -> bool {
    node.ends_with(EYE)
}
