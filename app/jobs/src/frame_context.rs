//! One frame's picture and probe values, for the editor and the command line alike.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use flotsam_formats::export::{Capabilities, Selection};
use flotsam_graph::{Data, Diagnostic, Evaluator, Plan, Program, Record, Role, Span, Task, Value};
use flotsam_scene::{Kind, Shot};

/// One frame of a program's simulations, and what can be worked out from it.
pub struct FrameContext<'a> {
    pub program: &'a Program,
    pub evaluator: &'a mut Evaluator,
    pub frame: i32,
    pub records: &'a [(usize, Record)],
    pub cancel: &'a AtomicBool,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl FrameContext<'_> {
    fn evaluate(&mut self, task: usize) -> Result<Data, Diagnostic> {
        self.evaluator.evaluate(self.program, task, self.frame, self.records, self.cancel, self.warnings)
    }

    /// What each simulate node gives.
    pub fn frames(&mut self) -> Result<Vec<Data>, Diagnostic> {
        self.records.iter().map(|(simulation, _)| self.evaluate(*simulation)).collect()
    }

    /// The picture of a render node; with none, a plain one of every simulation.
    pub fn shot(&mut self, render: Option<usize>) -> Result<Arc<Shot>, Diagnostic> {
        if let Some(render) = render {
            return Ok(self.evaluate(render)?.downcast().expect("a picture node gives a shot"));
        }
        let frames = self.frames()?;
        let resources = self.program.resources();
        let began = Instant::now();
        let shot = flotsam_nodes::default_shot(&frames, resources, self.cancel)?;
        resources.trace.record(
            Evaluator::WORKER,
            self.frame,
            vec![Span::since("default picture", "mesh", began)],
        );
        Ok(Arc::new(shot))
    }

    /// The objects of an export node's shot that a format holds. For a render node it is as if an export node
    /// had the same wires, and with no node, as if one had every simulation.
    pub fn export(&mut self, node: Option<usize>, format: Capabilities) -> Result<Selection, Diagnostic> {
        let plan = self.program.plan();
        let shot = match node {
            Some(node) if plan.tasks[node].descriptor.role == Some(Role::Export) => self.shot(Some(node))?,
            _ => Arc::new(self.default_export(node, format)?),
        };
        let mut selection = format.select(&shot, self.cancel).map_err(|error| {
            let error =
                error.downcast().map_or_else(|other| Diagnostic::error(other.to_string()), |error| *error);
            error.at_frame(self.frame)
        })?;
        if let Some(size) = node.and_then(|node| picture_size(plan, node, self.frame)) {
            selection.shot.size = size;
        }
        Ok(selection)
    }

    /// The render node itself is not run, since lights, skies and shaded smoke go into no file.
    fn default_export(&mut self, render: Option<usize>, format: Capabilities) -> Result<Shot, Diagnostic> {
        let plan = self.program.plan();
        let results = match render {
            None => self.frames()?,
            Some(render) => {
                let needs_surfaces =
                    format.holds(Kind::Mesh) || format.holds(Kind::LevelSet { is_optional: true });
                let inputs =
                    ["frames", "materials", "camera"].into_iter().chain(needs_surfaces.then_some("surfaces"));
                let tasks = inputs.flat_map(|input| wired_to(&plan.tasks[render], input));
                tasks.map(|&task| self.evaluate(task)).collect::<Result<_, _>>()?
            }
        };
        flotsam_nodes::default_export(&results, plan.timeline, self.program.resources())
            .map_err(|error| error.at_frame(self.frame))
    }

    /// Shows a frame before the first picture to the nodes that remember it.
    pub fn lead_in(&mut self, render: usize) -> Result<(), Diagnostic> {
        self.evaluator.lead_in(self.program, render, self.frame, self.records, self.cancel)
    }

    /// Not a number where there is nothing to measure.
    pub fn probe(&mut self, probe: usize) -> Result<f64, Diagnostic> {
        Ok(*self.evaluate(probe)?.downcast_ref().expect("a probe gives a number"))
    }
}

/// The tasks that are wired to an input, if the task has one of that name.
fn wired_to<'a>(task: &'a Task, input: &str) -> &'a [usize] {
    let index = task.descriptor.inputs.iter().position(|spec| spec.name == input);
    index.map_or(&[], |index| &task.inputs[index])
}

/// The size of a node's picture, or else of the first picture that is taken with its camera.
fn picture_size(plan: &Plan, node: usize, frame: i32) -> Option<[u32; 2]> {
    let camera = wired_to(&plan.tasks[node], "camera");
    let candidates = [node].into_iter().chain(plan.with_role(Role::Picture)).map(|task| &plan.tasks[task]);
    candidates.filter(|task| wired_to(task, "camera") == camera).find_map(|task| {
        match ["width", "height"].map(|side| task.value(side, frame)) {
            [Some(Value::Number(width)), Some(Value::Number(height))] => Some([width as u32, height as u32]),
            _ => None,
        }
    })
}
