//! Finds the description of a parameter or a control, looking into groups and assets.

use std::sync::Arc;

use crate::document::{Document, MAX_GROUP_DEPTH, Node, Param};
use crate::param::ParamSpec;
use crate::registry::Registry;
use crate::timeline::Timeline;

impl Document {
    /// The description of the first parameter that is simply `control`. It gives the control its widget.
    pub fn control_spec(&self, registry: &Registry, control: &str) -> Option<Arc<ParamSpec>> {
        let is_control = |param: &Param| matches!(param, Param::Expr(source) if source.trim() == control);
        let on_timeline = || {
            let (name, _) = self.timeline.iter().find(|(_, param)| is_control(param))?;
            Timeline::specs().into_iter().find(|spec| spec.name == name)
        };
        let in_group = |name: &String| {
            self.group(name).filter(|group| !group.controls.contains_key(control))?.spec_of_first_use(
                registry,
                control,
                MAX_GROUP_DEPTH,
            )
        };
        self.spec_of_first_use(registry, control, MAX_GROUP_DEPTH)
            .or_else(on_timeline)
            .or_else(|| self.groups.keys().find_map(in_group))
    }

    /// The description of a node's parameter. A group's is that of the first parameter inside that is simply it.
    pub fn param_spec(&self, registry: &Registry, node: &Node, name: &str) -> Option<Arc<ParamSpec>> {
        self.spec_within(registry, node, name, MAX_GROUP_DEPTH)
    }

    fn spec_within(
        &self,
        registry: &Registry,
        node: &Node,
        name: &str,
        depth: usize,
    ) -> Option<Arc<ParamSpec>> {
        match registry.find(&node.type_id) {
            Some(descriptor) => descriptor.find_param(name).cloned(),
            // Not through `definition`, which moves an asset's paths, and so asks for descriptions in its turn.
            None => match node.type_id.strip_prefix(Node::ASSET) {
                Some(path) => registry.asset(&self.resolve(path)).ok()?.spec_of_first_use(
                    registry,
                    name,
                    depth.checked_sub(1)?,
                ),
                None => self.group(node.type_id.strip_prefix(Node::GROUP)?)?.spec_of_first_use(
                    registry,
                    name,
                    depth.checked_sub(1)?,
                ),
            },
        }
    }

    fn spec_of_first_use(&self, registry: &Registry, control: &str, depth: usize) -> Option<Arc<ParamSpec>> {
        let is_control = |param: &Param| matches!(param, Param::Expr(source) if source.trim() == control);
        let (node, name) = self
            .nodes
            .values()
            .find_map(|node| Some((node, node.params.iter().find(|(_, param)| is_control(param))?.0)))?;
        self.spec_within(registry, node, name, depth)
    }
}
