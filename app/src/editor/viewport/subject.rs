//! Which parameters of a node the viewport's handles stand for.

use flotsam_graph::{Command, Gizmo, Node, Param, Task, Value, Wire};
use flotsam_sim::geometry::Pose;
use glam::{DVec3, Vec3};

use crate::editor::context::PanelContext;
use crate::editor::keyframes::with_key;
use crate::editor::scope::Owner;
use crate::editor::widgets;

/// A group or an asset has no descriptor, so its controls get handles by these names. Earlier ones come first.
const CONTROL_GIZMOS: [(&str, Gizmo); 14] = [
    ("translate", Gizmo::Position),
    ("position", Gizmo::Position),
    ("anchor", Gizmo::Position),
    ("centre", Gizmo::Position),
    ("level", Gizmo::Level),
    ("rotate", Gizmo::Rotation),
    ("direction", Gizmo::Direction),
    ("axis", Gizmo::Direction),
    ("size", Gizmo::Size),
    ("radius", Gizmo::Size),
    ("diameter", Gizmo::Size),
    ("scale", Gizmo::Scale),
    ("attach", Gizmo::Point),
    ("target", Gizmo::Point),
];
/// The inputs that lead from a body, an emitter or a force to what places it.
const SHAPED_BY: [&str; 3] = ["shape", "mask", "region"];

/// Ends the search for a shape in a document whose wires form a cycle.
const MAX_WIRES_FOLLOWED: usize = 64;

/// A number or a vector parameter, as it was when it was looked at.
#[derive(Clone)]
pub struct BoundParam {
    node: String,
    pub name: &'static str,
    pub gizmo: Gizmo,
    param: Param,
    /// A number is in all three parts.
    pub value: DVec3,
    pub is_vector: bool,
}

impl BoundParam {
    /// The command that gives it a new value, in the way that it is written: as a value, a key, or a change to its expression.
    pub fn set(&self, to: DVec3, frame: i32) -> Command {
        let rounded =
            |vector: DVec3| vector.to_array().map(|part| widgets::rounded((part * 1e7).round() / 1e7, 7));
        let value = |vector: DVec3| {
            if self.is_vector { Value::Vector(rounded(vector)) } else { Value::Number(rounded(vector)[0]) }
        };
        let param = match &self.param {
            Param::Keys(keys) => Param::Keys(with_key(keys, frame.into(), value(to))),
            Param::Expr(source) => {
                let (base, before) = split_offset(source);
                Param::Expr(format!("{base} + {}", value(before + to - self.value)))
            }
            _ => value(to).into(),
        };
        Owner::Node(self.node.clone()).set(self.name, Some(param))
    }

    pub fn is_keyed(&self) -> bool {
        matches!(self.param, Param::Keys(_))
    }
}

/// Splits an expression into its base and the constant that an earlier drag added to it.
fn split_offset(source: &str) -> (&str, DVec3) {
    let split = source.rsplit_once(" + ").and_then(|(base, end)| {
        let bare = end.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(end);
        match bare.split(',').map(|part| part.trim().parse().ok()).collect::<Option<Vec<f64>>>()?[..] {
            [x, y, z] => Some((base, DVec3::new(x, y, z))),
            [number] => Some((base, DVec3::splat(number))),
            _ => None,
        }
    });
    split.unwrap_or((source, DVec3::ZERO))
}

/// The node that the handles edit.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    context: PanelContext<'a>,
}

impl<'a> Subject<'a> {
    pub fn named(context: PanelContext<'a>, name: &str) -> Option<Self> {
        context.document().nodes().get_key_value(name).map(|(name, node)| Self { name, node, context })
    }

    /// The node itself if it has a place, or else the nearest that gives it its shape.
    pub fn of(context: PanelContext<'a>, name: &str) -> Option<Self> {
        let chain = std::iter::successors(Self::named(context, name), |subject| {
            let wire = SHAPED_BY
                .iter()
                .find_map(|input| subject.node.wires(input).first())
                .filter(|_| subject.place().is_none())?;
            Self::named(context, &wire.node)
        });
        chain.take(MAX_WIRES_FOLLOWED).last().filter(|subject| {
            subject.place().is_some() || subject.is_shape() || subject.slot(Gizmo::Level).is_some()
        })
    }

    fn read(&self, name: &'static str, gizmo: Gizmo) -> Option<BoundParam> {
        let param = self.context.param(self.node, name)?;
        let value = self.context.value(
            &Owner::Node(self.name.to_owned()),
            name,
            &param,
            self.context.frame.into(),
        )?;
        let value = match self.context.document().param_spec(self.context.registry, self.node, name) {
            Some(spec) => spec.accept(value).ok()?,
            None => value,
        };
        let (value, is_vector) = match value {
            Value::Vector(vector) => (vector.into(), true),
            Value::Number(number) => (DVec3::splat(number), false),
            _ => return None,
        };
        Some(BoundParam { node: self.name.to_owned(), name, gizmo, param, value, is_vector })
    }

    /// The node's parameters that have this role.
    pub fn slots(&self, gizmo: Gizmo) -> Vec<BoundParam> {
        let names: Vec<&'static str> = match self.context.registry.find(&self.node.type_id) {
            Some(descriptor) => {
                let specs = descriptor.params.iter();
                specs.filter(|spec| spec.gizmo == Some(gizmo)).map(|spec| spec.name).collect()
            }
            None => CONTROL_GIZMOS.iter().filter(|(_, role)| *role == gizmo).map(|(name, _)| *name).collect(),
        };
        names.into_iter().filter_map(|name| self.read(name, gizmo)).collect()
    }

    pub fn slot(&self, gizmo: Gizmo) -> Option<BoundParam> {
        self.slots(gizmo).into_iter().next()
    }

    pub fn place(&self) -> Option<BoundParam> {
        self.slot(Gizmo::Position).filter(|slot| slot.is_vector)
    }

    /// Its radius, its length or the sides of its box.
    pub fn size(&self) -> Option<BoundParam> {
        self.slot(Gizmo::Size).or_else(|| self.slot(Gizmo::CentredSize))
    }

    pub fn origin(&self) -> Vec3 {
        match (self.place(), self.slot(Gizmo::Level), &self.context.status.view) {
            (Some(place), ..) => place.value.as_vec3(),
            (_, Some(level), Some(view)) => view.shot.stage().centre().with_y(level.value.y as f32),
            _ => Vec3::ZERO,
        }
    }

    /// How a body has moved it by the frame that is shown, if one carries it or a node that it gives a shape to. Its
    /// parameters and its [origin](Self::origin) are from before that.
    pub fn motion(&self) -> Pose {
        let (Some(program), Some(view)) = (&self.context.status.program, &self.context.status.view) else {
            return Pose::IDENTITY;
        };
        let tasks = &program.plan().tasks;
        let is_placed_by_subject = |task: &Task| {
            let shaping = |task: &&Task| {
                Some(&tasks[*SHAPED_BY.iter().find_map(|input| task.wired_to(input).first())?])
            };
            std::iter::successors(Some(task), shaping)
                .any(|task| self.context.scope.holder(&task.name) == Some(self.name))
        };
        let motion = |task: &Task| {
            let parent = flotsam_nodes::parent_of(program, task).filter(|_| is_placed_by_subject(task))?;
            // The parent's own shape says where the parent starts, or has the keys that move it.
            let is_parents_shape =
                tasks.iter().any(|task| *task.name == *parent.0 && is_placed_by_subject(task));
            let prop = view.shot.props().find(|prop| prop.owner.as_ref() == Some(&parent));
            prop.filter(|_| !is_parents_shape).map(|prop| prop.motion)
        };
        tasks.iter().find_map(motion).unwrap_or(Pose::IDENTITY)
    }

    /// How far up its box its position is, as a share of the height.
    pub fn pivot_height(&self) -> f64 {
        if self.slot(Gizmo::CentredSize).is_some() { 0.5 } else { 0.0 }
    }

    pub fn is_shape(&self) -> bool {
        self.context
            .registry
            .find(&self.node.type_id)
            .is_some_and(|descriptor| descriptor.find_output("shape").is_some())
    }

    /// The commands that put a Transform after a shape, with the place that the shape had, and the new node's name.
    pub fn with_transform(&self) -> (Vec<Command>, String) {
        let document = self.context.document();
        let old = Wire::new(self.name, "shape");
        let name = document.free_name(&format!("{}_place", self.name));
        let mut node = Node::new("transform").with_wire("shape", old.clone());
        node.at = self.node.at.map(|[x, y]| [x + 40.0, y + 64.0]);
        let position = self.place();
        if let Some(param) = position.as_ref().and_then(|slot| self.node.params.get(slot.name)) {
            node.params.insert("translate".to_owned(), param.clone());
        }
        let mut commands = vec![Command::AddNode { name: name.clone(), node }];
        commands.extend(position.map(|slot| Owner::Node(self.name.to_owned()).set(slot.name, None)));
        for (node, (input, wires)) in document
            .nodes()
            .iter()
            .flat_map(|(name, node)| node.inputs.iter().map(move |input| (name, input)))
        {
            if wires.contains(&old) {
                let wires = wires
                    .iter()
                    .map(|wire| if *wire == old { Wire::new(&name, "shape") } else { wire.clone() })
                    .collect();
                commands.push(Command::SetWires { node: node.clone(), input: input.clone(), wires });
            }
        }
        (commands, name)
    }
}
