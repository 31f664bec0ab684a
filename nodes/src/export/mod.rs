//! The export node, and the cargo that a frame makes. Nothing here writes a file.

mod surfaces;
mod volumes;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::Shot;
use flotsam_formats::export::{Cargo, Geometry, Look, Rigid, Space};
use flotsam_graph::{
    Choice, Context, Data, Descriptor, Diagnostic, InputPort, Operation, ParamSpec, Program, Role,
};
use glam::DVec3;

use crate::picture::material::Paint;
use crate::picture::materials;
use crate::simulation::{Matter, Simulated};
use crate::{Single, inputs};

const VOLUMES: Choice<Option<bool>> =
    Choice::new("volumes", &[("auto", None), ("all", Some(true)), ("none", Some(false))]);

const IS_Z_UP: Choice<bool> = Choice::new("up_axis", &[("y", false), ("z", true)]);

const UNITS_IN_A_METRE: Choice<f64> = Choice::new("units", &[("m", 1.0), ("cm", 100.0), ("mm", 1000.0)]);

pub fn descriptor() -> Descriptor {
    let help =
        "What `flotsam export` writes, and in which axes and units. Without one, it writes what is rendered.";
    let path = "In the project's folder, for when none is asked for: `shot.usd`, or `water.####.ply`. The \
        format follows the extension.";
    Descriptor::new("export", "Export", "Output", Operation::sink(run, Role::Export), help)
        .input(inputs::SIMULATIONS, "Simulations whose bodies and fluids are written.")
        .input(inputs::SURFACES, "Meshes, particles and whitewater. Without any, a liquid is meshed plainly.")
        .input(inputs::MATERIALS, "They give the bodies their colours.")
        .input(inputs::CAMERA, "Without one, the file has none.")
        .param(ParamSpec::text("path", "", path))
        .param(ParamSpec::flag("bodies", true, "Writes the bodies and the deforming colliders."))
        .param(ParamSpec::flag("particles", false, "Writes a liquid's particles too, with their ids."))
        .param(ParamSpec::choice(
            VOLUMES,
            "`auto` is smoke, and a liquid's level set only in a `.vdb`. `all` puts that in USD too.",
        ))
        .param(ParamSpec::choice(
            IS_Z_UP,
            "Z suits Blender for all but USD and glTF, which it turns by itself.",
        ))
        .param(ParamSpec::choice(UNITS_IN_A_METRE, "Of lengths and velocities."))
        .param(ParamSpec::vector(
            "offset",
            [0.0; 3],
            "m",
            "Added to every position in 64 bits, to put a scene back far from the origin.",
        ))
        .param(
            ParamSpec::number(
                "aspect",
                0.0,
                "",
                "The camera's width over its height. 0 is that of a render node, or else 16:9.",
            )
            .range(0.0, 100.0),
        )
        .param(
            ParamSpec::number(
                "sea_size",
                0.0,
                "m",
                "The side of the square of open water. 0 is its ripples, or a few waves.",
            )
            .range(0.0, 1e5),
        )
        .param(ParamSpec::integer("sea_cells", SEA_CELLS, "Along that side.").range(2.0, 4096.0))
}

const SEA_CELLS: i32 = 256;

/// What an export node asks for.
#[derive(Clone, Debug)]
struct Manifest {
    space: Space,
    bodies: bool,
    particles: bool,
    /// `None` is smoke alone, unless the format holds nothing but volumes.
    volumes: Option<bool>,
    aspect: Option<f32>,
    sea: (Option<f32>, u32),
}

fn run(context: &Context) -> Result<Manifest, Diagnostic> {
    let space = Space {
        is_z_up: context.choice(IS_Z_UP),
        offset: DVec3::from(context.vector("offset")),
        units_in_a_metre: context.choice(UNITS_IN_A_METRE),
        time_scale: context.timeline.time_scale as f32,
    };
    let simulations = context.inputs(inputs::SIMULATIONS);
    if context.optional(inputs::CAMERA).is_none() {
        crate::warn_unused(context, &["aspect"], "with no camera");
    }
    if simulations.iter().all(|own| own.fluids_of(Matter::OpenWater).count() == 0) {
        crate::warn_unused(context, &["sea_size", "sea_cells"], "with no open water");
    }
    if simulations.iter().all(|own| own.fluids_of(Matter::Liquid).count() == 0) {
        crate::warn_unused(context, &["particles"], "with no liquid");
    }
    Ok(Manifest {
        space,
        bodies: context.flag("bodies"),
        particles: context.flag("particles"),
        volumes: context.choice(VOLUMES),
        aspect: Some(context.f32("aspect")).filter(|own| *own > 0.0),
        sea: (Some(context.f32("sea_size")).filter(|own| *own > 0.0), context.number("sea_cells") as u32),
    })
}

impl Manifest {
    fn usual(program: &Program) -> Self {
        let space = Space { time_scale: program.plan().timeline.time_scale as f32, ..Space::default() };
        let sea = (None, SEA_CELLS as u32);
        Self { space, bodies: true, particles: false, volumes: None, aspect: None, sea }
    }
}

/// What a format can hold, so that nothing else is worked out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    Everything,
    /// All but the level set of a liquid.
    GeometryAndSmoke,
    Geometry,
    Volumes,
    Bodies,
}

/// One frame of an export or a render `node`, or with none, of all `simulations`. `evaluate` gives a task's result there.
pub struct Loading<'a> {
    pub program: &'a Program,
    pub node: Option<usize>,
    pub simulations: &'a [usize],
    pub frame: i32,
    pub evaluate: &'a mut dyn FnMut(usize) -> Result<Data, Diagnostic>,
    pub cancel: &'a AtomicBool,
}

type Named<T> = Vec<(String, Arc<T>)>;

impl Loading<'_> {
    fn wires(&self, input: &str) -> Vec<usize> {
        let Some(task) = self.node.map(|node| &self.program.plan().tasks[node]) else {
            return if input == "frames" { self.simulations.to_vec() } else { Vec::new() };
        };
        let wired = task.descriptor.inputs.iter().zip(&task.inputs).find(|(own, _)| own.name == input);
        wired.map_or_else(Vec::new, |(_, wires)| wires.clone())
    }

    fn wired<T: Send + Sync + 'static, Count>(
        &mut self,
        input: InputPort<T, Count>,
    ) -> Result<Named<T>, Diagnostic> {
        let wires = self.wires(input.name);
        let result = |task: usize| {
            let data = (self.evaluate)(task)?.downcast().expect("a wire carries its port's type");
            Ok((self.program.plan().tasks[task].name.clone(), data))
        };
        wires.into_iter().map(result).collect()
    }

    /// That of the first render node with this camera.
    fn aspect(&self, camera: usize) -> f32 {
        let plan = self.program.plan();
        let renders =
            self.node.into_iter().chain(plan.with_role(Role::Picture)).map(|node| &plan.tasks[node]);
        let of = |render: &flotsam_graph::Task| match ["width", "height"]
            .map(|side| render.value(side, self.frame))
        {
            [Some(flotsam_graph::Value::Number(width)), Some(flotsam_graph::Value::Number(height))] => {
                Some((width / height) as f32)
            }
            _ => None,
        };
        let [width, height] = Shot::default().size;
        renders
            .filter(|own| own.inputs.concat().contains(&camera))
            .find_map(of)
            .unwrap_or(width as f32 / height as f32)
    }

    /// Also returns the space that it is to be written in, and the names of what the format cannot hold.
    pub fn load(mut self, holds: Holds) -> Result<(Cargo, Space, Vec<String>), Diagnostic> {
        let is_export = |&node: &usize| self.program.plan().tasks[node].descriptor.role == Some(Role::Export);
        let manifest = match self.node.filter(is_export) {
            Some(node) => Manifest::clone(
                (self.evaluate)(node)?.downcast_ref().expect("an export node gives a manifest"),
            ),
            None => Manifest::usual(self.program),
        };
        let simulations = self.wired(inputs::SIMULATIONS)?;
        let mut cargo = Cargo::default();
        let mut left_out = Vec::new();
        cargo.frame = self.frame;
        let drawn = if holds == Holds::Bodies { Vec::new() } else { self.wired(inputs::SURFACES)? };
        let paints: Vec<Arc<Paint>> =
            self.wired(inputs::MATERIALS)?.into_iter().map(|(_, own)| own).collect();
        let plan = self.program.plan();
        let mut colliders = Vec::new();
        let surfaces = self.wires("surfaces");
        for (&task, (name, simulated)) in self.wires("frames").iter().zip(&simulations) {
            // What is wired to this simulation's frames.
            let own: Vec<_> = surfaces
                .iter()
                .zip(&drawn)
                .filter(|(own, _)| plan.upstream(**own).contains(&task))
                .map(|(_, own)| own)
                .collect();
            let title =
                |what: &str| if simulations.len() > 1 { format!("{name}_{what}") } else { what.to_owned() };
            let source = surfaces::Source {
                simulated,
                drawn: &own,
                title: &title,
                program: self.program,
                cancel: self.cancel,
            };
            let first = |matter| simulated.fluids_of(matter).next();
            let has_fluid = first(Matter::Liquid).or(first(Matter::OpenWater)).is_some();
            match holds {
                Holds::Bodies => left_out.extend(has_fluid.then(|| title("water"))),
                Holds::Volumes => left_out.extend(first(Matter::OpenWater).map(|_| title("sea"))),
                _ => cargo.geometry.extend(source.geometry(manifest.particles, manifest.sea)?),
            }
            let has_volumes = matches!(holds, Holds::Everything | Holds::GeometryAndSmoke | Holds::Volumes);
            let smoke = first(Matter::Smoke).and_then(|gas| gas.smoke().ok().zip(gas.settings()));
            match smoke.filter(|_| manifest.volumes != Some(false)) {
                Some((smoke, solver)) if has_volumes => cargo.volumes.push(volumes::of_smoke(
                    title("smoke"),
                    smoke,
                    solver,
                    holds == Holds::GeometryAndSmoke,
                )),
                smoke => left_out.extend(smoke.map(|_| title("smoke"))),
            }
            if first(Matter::Liquid).is_some() && manifest.volumes.unwrap_or(holds == Holds::Volumes) {
                match holds {
                    Holds::Everything | Holds::Volumes => {
                        cargo.volumes.push(volumes::of_liquid(title("liquid_volume"), &source)?)
                    }
                    _ => left_out.push(title("liquid_volume")),
                }
            }
            if manifest.bodies && holds != Holds::Volumes {
                add_bodies(simulated, &paints, &mut cargo.bodies, &mut colliders)?;
            }
        }
        match holds {
            Holds::Bodies => left_out.extend(colliders.into_iter().map(|own| own.name)),
            _ => cargo.geometry.extend(colliders),
        }
        let camera = self
            .wires("camera")
            .first()
            .map(|&camera| manifest.aspect.unwrap_or_else(|| self.aspect(camera)));
        cargo.camera = self.wired(inputs::CAMERA)?.pop().map(|(_, own)| *own).zip(camera);
        Ok((cargo, manifest.space, left_out))
    }
}

/// A body has its node's name if that made only one. Otherwise it has its name from the mesh file, or else a number.
fn add_bodies(
    simulated: &Simulated,
    paints: &[Arc<Paint>],
    rigid: &mut Vec<Rigid>,
    deforming: &mut Vec<Geometry>,
) -> Result<(), Diagnostic> {
    let described = &simulated.setup.bodies;
    let mut counts = std::collections::HashMap::<_, usize>::new();
    for own in described {
        *counts.entry((&own.id.0, None)).or_default() += 1;
        *counts.entry((&own.id.0, Some(&own.placed.name))).or_default() += 1;
    }
    for (index, (own, material)) in described.iter().zip(materials(simulated, paints)?).enumerate() {
        let (node, number) = &own.id;
        let in_file = &own.placed.name;
        let at = &simulated.frame.bodies[index];
        let name = match (counts[&(node, None)], counts[&(node, Some(in_file))]) {
            (1, _) => node.to_string(),
            (_, 1) if !in_file.is_empty() => in_file.to_string(),
            _ => format!("{node}_{number}"),
        };
        let mesh = simulated.shape(index).mesh();
        if let Some((_, velocities)) = simulated.skins.get(&index) {
            let positions = mesh.positions.iter().map(|&own| at.pose.apply(own)).collect();
            let mut geometry = Geometry::new(name, positions, Some(mesh.triangles.clone()));
            geometry.velocities = Some(velocities.clone());
            geometry.look = Look::Solid(material);
            deforming.push(geometry);
        } else {
            let mut body = Rigid::new(name, mesh.clone(), [own.placed.pivot, at.pose], material);
            body.is_present = at.is_present;
            body.spin = at.spin;
            body.velocity = at.velocity + at.spin.cross(at.pose.position - at.centre);
            rigid.push(body);
        }
    }
    Ok(())
}
