//! "View this node": the project with one more node, which draws what that node gives. The user's document never has it.

use std::sync::Arc;

use flotsam_graph::{Command, Document, Node, Registry, Role, Wire};

use super::scope::Scope;

/// The extra node's name. No name that is typed starts with a space.
const VIEWER_NODE: &str = " view";

/// The node that is being viewed, by the groups that it is in and its name.
#[derive(Clone, PartialEq)]
pub struct ViewedNode {
    pub path: Vec<String>,
    pub name: String,
}

impl ViewedNode {
    pub fn compiled_name(&self) -> String {
        self.path.iter().chain([&self.name]).cloned().collect::<Vec<_>>().join("/")
    }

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
        if registry.find(&node.type_id).is_some_and(|descriptor| descriptor.role == Some(Role::Picture)) {
            return Ok((project.clone(), scope.compiled_name(&self.name)));
        }
        let viewer_node = self
            .viewer_node(&scope.document, registry)
            .filter(|_| !scope.is_locked)
            .ok_or_else(|| format!("`{}` has nothing to draw here", self.name))?;
        let mut document = Document::clone(project);
        scope
            .wrap(Command::AddNode { name: VIEWER_NODE.into(), node: viewer_node })
            .apply(&mut document, registry)?;
        Ok((Arc::new(document), scope.compiled_name(VIEWER_NODE)))
    }

    /// The extra node: a render node for frames and what is made from them, or else a view of the nearest shapes and bodies upstream.
    fn viewer_node(&self, document: &Document, registry: &Registry) -> Option<Node> {
        let input_for = |type_id: &str, wire: &Wire| {
            let port_type = flotsam_graph::output_type(document, registry, wire)?;
            registry
                .find(type_id)?
                .inputs
                .iter()
                .find(|input| input.port_type == port_type)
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
            let products = outputs
                .iter()
                .filter(|wire| **wire != frames)
                .filter_map(|wire| Some((input_for("render", wire)?, wire.clone())));
            let others = document.nodes().values().filter(|node| node.type_id == "render").take(1);
            let mut viewer_node = products.fold(
                Node::new("render").with_wire("frames", frames.clone()),
                |viewer_node, (input, wire)| viewer_node.with_wire(input, wire),
            );
            for (input, wires) in others
                .flat_map(|render| &render.inputs)
                .filter(|(input, _)| ["camera", "lights", "sky"].contains(&input.as_str()))
            {
                viewer_node.inputs.insert(input.clone(), wires.clone());
            }
            return Some(viewer_node);
        }
        let mut viewer_node = Node::new("shape_view");
        let mut pending = outputs;
        let mut visited = Vec::new();
        while let Some(wire) = pending.pop() {
            match input_for("shape_view", &wire) {
                _ if visited.contains(&wire) => {}
                Some(input) => viewer_node = viewer_node.with_wire(input, wire.clone()),
                None => pending.extend(sources(&wire.node)),
            }
            visited.push(wire);
        }
        (!viewer_node.inputs.is_empty()).then_some(viewer_node)
    }
}

/// Whether the compiler's node is that extra one, whose warnings would only puzzle.
pub fn is_viewer_node(node: &str) -> bool {
    node.ends_with(VIEWER_NODE)
}
