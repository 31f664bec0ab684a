use std::collections::BTreeSet;
use std::sync::Arc;

use flotsam_formats::{MESH_EXTENSIONS, MODELLED_AT, Model, Rig};
use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec, Timeline};
use glam::{DAffine3, DVec3, Quat};
use rayon::prelude::*;

use super::clip::{self, Clip, Clock};
use super::import::{ShellOptions, extent, no_area_error, read, repair_triangles, shape_of};
use super::memory::reserve_import;
use super::placed::Share;
use super::split::{Part, SplitBy, section_of, split};
use super::{CATEGORY, Placed, Shapes, TREAT_AS, check_size, units};
use crate::pattern::Pattern;
use crate::{SinglePrecision, ports, warn_unused};

/// In metres. A mesh of unknown units that is longer or shorter is probably not in metres.
const PLAUSIBLE_LENGTHS: std::ops::RangeInclusive<f64> = 0.005..=30.0;
/// In the mesh's own lengths. Further out, 32-bit positions are coarse enough to make it move in jerks.
const FARTHEST_FROM_ORIGIN: f64 = 1e4;
const MOST_WARNINGS: usize = 12;
const HIDDEN: &str = "it is hidden from the first frame on, and was left out";

const SPLIT: Choice<SplitBy> = Choice::new(
    "split",
    &[
        ("none", SplitBy::None),
        ("object", SplitBy::Object),
        ("group", SplitBy::Group),
        ("piece", SplitBy::Piece),
    ],
);

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    File,
    Centre,
    Base,
}

const ORIGIN: Choice<Origin> =
    Choice::new("origin", &[("file", Origin::File), ("centre", Origin::Centre), ("base", Origin::Base)]);

pub fn descriptor() -> Descriptor {
    let help = "Reads an OBJ, STL, PLY or glTF file, repairs it, and says what was repaired.";
    let size =
        "Scales the file's contents so that their longest side is this. 0 leaves it to `units` and `scale`.";
    let origin = "What goes to the origin: the file's own, or the middle or the bottom of the box around \
        what is selected.";
    let treat_as = "A solid has its holes closed. A shell stays open, and can hold water. `auto` takes an \
        open mesh for a shell unless its holes are small.";
    let descriptor = units::with_file(
        Descriptor::new(
            "obj_import",
            "Mesh Import",
            CATEGORY,
            Operation::once(run, "shape", ports::SHAPE),
            help,
        ),
        MESH_EXTENSIONS,
    )
    .param(ParamSpec::number("size", 0.0, "m", size).at_least(0.0).gizmo(Gizmo::Size))
    .param(ParamSpec::choice(ORIGIN, origin))
    .param(ParamSpec::choice(
        SPLIT,
        "Makes a shape, and so a body, of each object, group or connected piece.",
    ))
    .param(Pattern::param("select"))
    .param(ParamSpec::choice(TREAT_AS, treat_as))
    .param(
        ParamSpec::number(
            "thickness",
            0.0,
            "m",
            "A shell's thickness. 0 is a hundredth of its longest side.",
        )
        .range(0.0, 1e4),
    )
    .param(ParamSpec::flag("animation", true, "Follows a glTF file's animation."));
    clip::with_clock(descriptor).version(2)
}

fn run(context: &Context) -> Result<Shapes, Diagnostic> {
    let source = units::source(context);
    let mut model = read(&source)?;
    reserve_import(context, &model)?;
    let parts = split(
        &model,
        context.choice(SPLIT),
        &Pattern::new(context.text("select")),
        context.flag("animation"),
    );
    if parts.is_empty() && context.is_set("select") {
        let names = model.spans().flat_map(|(section, _)| [section.object.as_str(), &section.group]);
        return Err(Pattern::nothing_among(names).on_field("select"));
    }
    Shapes::check_count(parts.len() as f64)?;
    let to_world = placement(context, &model, &parts)?;
    model.positions.par_iter_mut().for_each(|position| *position = to_world.transform_point3(*position));

    let shell_options = ShellOptions {
        is_shell: context.choice(TREAT_AS),
        thickness: context.is_set("thickness").then(|| context.f32("thickness")),
    };
    let clock =
        Clock::new(context, model.rig.as_deref(), parts.iter().any(|part| part.animated_node.is_some()));
    let timeline = context.timeline;
    let cancel = context.cancel;
    let build = |part: &Part| {
        let repaired = repair_triangles(&model, &part.triangles);
        if repaired.mesh.triangles.is_empty() {
            return Ok((None, vec!["it has no area, and was left out".to_owned()]));
        }
        let exact_centre = repaired.centre;
        let (shape, mut warnings) = shape_of(repaired, shell_options, cancel)?;
        let mut placed = Placed::new(shape, exact_centre.as_vec3(), Vec::new());
        placed.name = part.name.as_str().into();
        if let Some((rig, node)) = model.rig.clone().zip(part.animated_node) {
            let Some(birth) = birth(&rig, node, clock, timeline, &mut warnings) else {
                return Ok((None, vec![HIDDEN.to_owned()]));
            };
            placed.birth = birth;
            warnings.extend(
                rig.changes_size(node)
                    .then(|| "its size is animated, which a rigid shape cannot follow".into()),
            );
            placed.clip = Some(Arc::new(Clip { rig, node, to_world, clock }));
        }
        let modelled = to_world * node_transform(&model, part);
        let rotation = Some(modelled.to_scale_rotation_translation().1)
            .filter(|rotation| model.rig.is_some() && rotation.is_finite());
        placed.pivot.rotation = rotation.map_or(Quat::IDENTITY, |rotation| rotation.normalize().as_quat());
        // An origin that the user moved is the pivot, unless the part has one of its own.
        if modelled != to_world {
            placed.pivot.position = (modelled.translation - exact_centre).as_vec3();
        }
        Ok((Some(placed), warnings))
    };
    let (shapes, repairs): (Vec<_>, Vec<_>) =
        parts.par_iter().map(build).collect::<Result<Vec<_>, Diagnostic>>()?.into_iter().unzip();
    let shown = parts.iter().zip(shapes).filter_map(|(part, placed)| Some((part, placed?)));
    let (shown, mut shapes): (Vec<&Part>, Vec<Placed>) = shown.unzip();
    if context.choice(SPLIT) == SplitBy::None && shapes.len() > 1 {
        let size = |index: &usize| shapes[*index].shape.bounds().size().length();
        let largest = (0..shapes.len()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or_default();
        if let (Some(whole), _) = build(&shown[largest].with(&shown))? {
            shapes.iter_mut().for_each(|placed| placed.share = Share::Lesser);
            shapes[largest].share = Share::Largest(Arc::new(whole));
        }
    }
    if shapes.is_empty() {
        let is_hidden = repairs.iter().flatten().any(|warning| warning == HIDDEN);
        let hidden =
            || Diagnostic::error("all that is selected is hidden from the first frame on").on_field("path");
        return Err(if is_hidden { hidden() } else { no_area_error(source.path) });
    }
    if shapes.iter().all(|placed| placed.shape.thickness().is_none()) {
        warn_unused(context, &["thickness"], "on a solid");
    }
    warn_of_repairs(context, &model, &parts, repairs);
    Ok(Shapes(shapes))
}

/// The simulated seconds before the animated `node` appears, if it ever does.
fn birth(
    rig: &Rig,
    node: usize,
    clock: Clock,
    timeline: Timeline,
    warnings: &mut Vec<String>,
) -> Option<f64> {
    let start = f64::from(timeline.start);
    let appearance = rig.appearance(node, clock.time(start))?;
    if let Some(time) = rig.disappearance(node, appearance) {
        warnings.push(format!(
            "it is hidden again at frame {}, which a body cannot follow",
            clock.frame(time).ceil()
        ));
    }
    let frames = if appearance > clock.time(start) { clock.frame(appearance) - start } else { 0.0 };
    Some(frames.max(0.0) * timeline.frame_seconds())
}

/// The transform of the glTF node that all of a part hangs on, if there is one.
fn node_transform(model: &Model, part: &Part) -> DAffine3 {
    let node_of = |&triangle: &u32| section_of(model, triangle).node;
    let node = part.triangles.first().and_then(node_of);
    let node = node.filter(|_| part.triangles.iter().all(|triangle| node_of(triangle) == node));
    model.rig.as_ref().zip(node).map_or(DAffine3::IDENTITY, |(rig, node)| rig.transform(node, MODELLED_AT))
}

/// From the file's space to the world. Its scale does not depend on what is selected, so that parts fit
/// together.
fn placement(context: &Context, model: &Model, parts: &[Part]) -> Result<DAffine3, Diagnostic> {
    let (low, high) = extent(model, model.triangles.iter());
    let length = (high - low).max_element().max(1e-100);
    let metres =
        if context.is_set("size") { context.number("size") / length } else { units::metres(context) };
    check_size(metres * length)?;
    if context.is_set("size") {
        warn_unused(context, &["scale", "units"], "while `size` is set");
    } else if !context.is_set("units") && !PLAUSIBLE_LENGTHS.contains(&(metres * length)) {
        let message = format!(
            "the mesh is {} m long, which is an unlikely size. Say what its `units` are, or give it a `size`",
            (metres * length) as f32
        );
        context.warn(Diagnostic::warning(message).on_field("units"));
    }
    let linear = units::turn(context, model.is_z_up) * metres;
    let (low, high) = extent(
        model,
        parts.iter().flat_map(|part| &part.triangles).map(|&place| &model.triangles[place as usize]),
    );
    let middle = linear * (0.5 * (low + high));
    let height = (linear * (high - low)).y.abs();
    let origin = match context.choice(ORIGIN) {
        Origin::Centre => middle,
        Origin::Base => middle - 0.5 * height * DVec3::Y,
        Origin::File => DVec3::ZERO,
    };
    if (middle - origin).length() > FARTHEST_FROM_ORIGIN * metres * length {
        let message = "the mesh is so far from the file's origin that it will move in jerks. Set this to \
            \"centre\" or \"base\"";
        context.warn(Diagnostic::warning(message).on_field("origin"));
    }
    Ok(DAffine3::from_mat3_translation(linear, -origin))
}

fn warn_of_repairs(context: &Context, model: &Model, parts: &[Part], repairs: Vec<Vec<String>>) {
    let of_parts = parts.iter().zip(repairs).flat_map(|(part, repairs)| {
        repairs
            .into_iter()
            .map(|repair| if parts.len() > 1 { format!("`{}`: {repair}", part.name) } else { repair })
    });
    let mut seen = BTreeSet::new();
    let all: Vec<String> = model
        .warnings
        .iter()
        .chain(&model.notices)
        .cloned()
        .chain(of_parts)
        .filter(|text| seen.insert(text.clone()))
        .collect();
    let more =
        (all.len() > MOST_WARNINGS).then(|| format!("and {} more like these", all.len() - MOST_WARNINGS));
    let file = context.file("path").0.file_name().unwrap_or_default().display();
    for text in all.iter().take(MOST_WARNINGS).chain(&more) {
        context.warn(Diagnostic::warning(format!("{file}: {text}")));
    }
}
