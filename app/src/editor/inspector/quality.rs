//! One control for how fine every solver is, and what the project would cost.
//!
//! It is an ordinary control, which the sizes of cells are divided by, so `--set quality=2` works too.

use eframe::egui;
use flotsam_graph::{Command, Document, Lane, Node, Param, Phase, Registry, Stage, Value};
use flotsam_jobs::units;

use crate::editor::context::{Actions, PanelContext};
use crate::editor::scope::Owner;
use crate::editor::widgets;

pub const CONTROL: &str = "quality";
/// How many controls deep to look for a dependence on this one.
const MAX_DEPTH: usize = 3;
const STOPS: [(&str, f64); 3] = [("Draft", 0.5), ("Preview", 1.0), ("Final", 2.0)];

/// Whether a parameter depends on the control already, perhaps through others.
fn depends_on_quality(param: &Param, graph: &Document, depth: usize) -> bool {
    let Param::Expr(source) = param else { return false };
    let through = |name: &str| {
        depth > 0
            && graph.controls().get(name).is_some_and(|control| depends_on_quality(control, graph, depth - 1))
    };
    source
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .any(|name| name == CONTROL || through(name))
}

/// The commands that make the resolutions in one graph follow the control.
fn link_resolutions(graph: &Document, registry: &Registry) -> Vec<Command> {
    let mut commands = Vec::new();
    for (name, node) in graph.nodes() {
        // The project's own groups are divided inside.
        let asset = graph
            .definition(registry, &node.type_id)
            .and_then(Result::ok)
            .filter(|_| node.type_id.starts_with(Node::ASSET));
        let declared = registry
            .find(&node.type_id)
            .into_iter()
            .flat_map(|descriptor| &descriptor.params)
            .map(|spec| (spec.name, Param::from(spec.default.clone())));
        let exposed = asset
            .iter()
            .flat_map(|inside| inside.controls())
            .map(|(name, default)| (name.as_str(), default.clone()));
        for (param, default) in declared.chain(exposed).filter(|(param, _)| {
            graph.param_spec(registry, node, param).is_some_and(|spec| spec.is_resolution)
        }) {
            let source = match node.params.get(param).unwrap_or(&default) {
                Param::Value(value) => value.to_string(),
                written if depends_on_quality(written, graph, MAX_DEPTH) => continue,
                Param::Expr(source) if source.contains(['+', '-']) => format!("({source})"),
                Param::Expr(source) => source.clone(),
                _ => continue,
            };
            commands.push(
                Owner::Node(name.clone()).set(param, Some(Param::Expr(format!("{source} / {CONTROL}")))),
            );
        }
    }
    commands
}

fn set(project: &Document, registry: &Registry, quality: f64) -> Vec<Command> {
    let mut commands = link_resolutions(project, registry);
    let inside = |group: &str| project.definition(registry, &format!("{}{group}", Node::GROUP))?.ok();
    let groups: Vec<(&str, Document)> =
        project.groups().filter_map(|group| Some((group, inside(group)?))).collect();
    for (group, graph) in &groups {
        // The group may be handed a size that is divided already.
        let is_handed_one = |outer: &Document| {
            let uses =
                outer.nodes().values().filter(|node| node.type_id.strip_prefix(Node::GROUP) == Some(group));
            uses.flat_map(|node| node.params.values())
                .any(|param| depends_on_quality(param, outer, MAX_DEPTH))
        };
        if groups.iter().map(|(_, outer)| outer).chain([project]).any(is_handed_one) {
            continue;
        }
        let divided = link_resolutions(graph, registry).into_iter();
        commands.extend(
            divided.map(|command| Command::Within { group: (*group).to_owned(), command: Box::new(command) }),
        );
    }
    commands.push(Owner::Controls.set(CONTROL, Some(Value::Number(quality).into())));
    commands
}

pub fn show(ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
    let compiled_value = context.status.compiled.as_ref().and_then(|compiled| compiled.control(CONTROL, 0.0));
    let value =
        context.project.controls().get(CONTROL).and_then(|param| {
            if let Param::Value(value) = param { Some(value.clone()) } else { compiled_value }
        });
    let current = if let Some(Value::Number(number @ 1e-3..)) = value { number } else { 1.0 };
    let mut quality = current;
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        for (title, stop) in STOPS {
            ui.selectable_value(&mut quality, stop, title)
                .on_hover_text(format!("Cells {stop} times as fine.\n{}", estimate(context, stop / current)));
        }
        ui.spacing_mut().slider_width = (ui.available_width() - 10.0).max(30.0);
        let slider = ui.add(
            egui::Slider::new(&mut quality, 0.25..=4.0)
                .logarithmic(true)
                .show_value(false)
                .clamping(egui::SliderClamping::Never),
        );
        if slider.on_hover_text(format!("Quality {current}")).changed() {
            quality = widgets::rounded(quality, 2);
        }
    });
    ui.weak(estimate(context, 1.0));
    if quality != current {
        actions.project_commands.extend(set(context.project, context.registry, quality));
    }
}

/// The cost of a whole bake with cells so many times `finer` than now. Memory and disk grow with its cube.
/// Time grows with its fourth power, since the substeps shorten too.
fn estimate(context: PanelContext, finer: f64) -> String {
    let pipeline = &context.status.pipeline;
    let timeline = context.status.timeline();
    let frames = f64::from(timeline.end - timeline.start + 1);
    let cells = finer.powi(3);
    let stepping = pipeline
        .stages
        .iter()
        .filter(|stage| stage.phase == Phase::Step)
        .filter_map(|stage| stage.seconds)
        .sum::<f64>();
    // The program, its meshes and its bodies stay as they are.
    let is_fixed =
        |stage: &&Stage| stage.phase == Phase::Once || stage.name == flotsam_sim::Stage::Bodies.name();
    let fixed = pipeline.overhead
        + pipeline.scratch
        + pipeline.stages.iter().filter(is_fixed).map(|stage| stage.bytes).sum::<u64>();
    let fluid = (pipeline.bytes_on(Lane::Cpu) + pipeline.bytes_on(Lane::Gpu)).saturating_sub(fixed);
    let memory = fixed as f64 + fluid as f64 * cells;
    let Some(bytes) = context.status.frame_bytes else {
        return "What a bake costs shows once the scene plays.".into();
    };
    // Frames that come from the cache say nothing of time.
    let time = (stepping > 0.0)
        .then(|| format!("about {}  ·  ", units::duration(stepping * frames * cells * finer)));
    let disk = units::bytes((bytes as f64 * frames * cells) as u64);
    format!("Bake: {}memory {}  ·  disk {disk}", time.unwrap_or_default(), units::bytes(memory as u64))
}
