//! A [`World`] behind the executor's traits, with its parts named by their nodes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{
    Adapter, Data, Diagnostic, Interval, Lane, Placement, Published, Resources, Saving, Simulation, Span,
    Stage, Stepped, Stepper, Timeline, Trace,
};
use flotsam_sim::geometry::Morphing;
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Drive, Error, Frame, Part, Warning, World, simd_name};

use super::{Hand, Setup, Simulated, stages};
use crate::bodies::RigidBody;
use crate::geometry::Meshes;
use crate::graphics::{Graphics, diagnose};
use crate::vec3;

impl Setup {
    fn drive(&self, frame: f64) -> Result<Drive, Diagnostic> {
        let mut drive = Drive::still(&self.scene);
        drive.gravity = self.gravity(frame)?;
        drive.forces = self
            .forces
            .iter()
            .filter_map(|force| Some(force.field()?.state(frame)))
            .collect::<Result<_, _>>()?;
        for (index, described) in self.bodies.iter().enumerate() {
            if described.body.motion == Motion::Keyframed || described.is_guided() {
                drive.poses[index] = described.placed.pose(frame)?;
                drive.holds[index] = described.hold(frame)?;
            }
        }
        for (tie, goals) in self.joints.iter().zip(&mut drive.goals) {
            for goal in &tie.goals {
                goals[goal.coordinate as usize] = goal.at(frame)?;
            }
        }
        let streams = self.inflows().iter().filter_map(|inflow| inflow.stream.as_ref());
        streams.zip(&mut drive.emitter_states).try_for_each(|(stream, spout)| stream.steer(frame, spout))?;
        let changers = self.fluid.iter().flat_map(|fluid| &fluid.changes);
        changers.zip(&mut drive.changes).try_for_each(|(changer, state)| changer.steer(frame, state))?;
        Ok(drive)
    }

    fn deforming(&self) -> impl Iterator<Item = (usize, &RigidBody, &Meshes)> {
        self.bodies
            .iter()
            .enumerate()
            .filter_map(|(index, own)| Some((index, &**own, own.meshes.as_deref()?)))
    }

    /// At an `instant` on the way to `frame`.
    fn morphs(&self, frame: i32, instant: f64, cancel: &AtomicBool) -> Result<Vec<Morphing>, Diagnostic> {
        let morphing = |(body, own, meshes): (usize, &RigidBody, &Meshes)| {
            let (morph, along) =
                meshes.leading_to(frame, instant, cancel).map_err(|error| error.on_node(&own.id.0))?;
            Ok(Morphing { body, morph, along })
        };
        self.deforming().map(morphing).collect()
    }

    /// The node to blame for `part` at `frame`.
    fn node_of(&self, part: Option<Part>, frame: f64) -> &str {
        let strength = |force: &super::Force| {
            force
                .gravity()
                .map_or(0.0, |own| own.vector(frame).map_or(f32::INFINITY, |pull| vec3(pull).length()))
        };
        let node = match (part, &self.fluid) {
            (Some(Part::Body(index)), _) => return &self.bodies[index].id.0,
            (Some(Part::Joint(index)), _) => return &self.joints[index].id.0,
            (Some(Part::Inflow(index)), _) => Some(&self.inflows()[index].node),
            (Some(Part::Gravity), _) => {
                self.forces.iter().max_by(|a, b| strength(a).total_cmp(&strength(b))).map(|force| &force.node)
            }
            (Some(_), Some(fluid)) => Some(&fluid.node),
            (Some(_), None) => {
                self.gas.as_ref().map(|gas| &gas.node).or(self.open.as_ref().map(|(open, _)| &open.node))
            }
            _ => None,
        };
        node.unwrap_or(&self.node)
    }

    fn named(&self, warnings: Vec<Warning>, frame: f64) -> Vec<Diagnostic> {
        let named = |Warning { part, message, .. }| {
            Diagnostic::warning(message).on_node(self.node_of(Some(part), frame))
        };
        warnings.into_iter().map(named).collect()
    }

    pub(super) fn blame(&self, error: &Error, frame: f64) -> Diagnostic {
        diagnose(error).on_node(self.node_of(error.part(), frame))
    }
}

pub(super) struct Described {
    setup: Arc<Setup>,
    /// Of the liquid.
    placement: Placement,
    /// If the liquid is on the GPU.
    graphics: Option<(Arc<Graphics>, Adapter)>,
    trace: Arc<Trace>,
}

impl Described {
    pub fn new(setup: Setup, resources: &Resources) -> Self {
        let placement = setup.placement.clone();
        let graphics = setup.is_on_gpu().then(|| Graphics::of(resources).zip(resources.adapter()));
        Self {
            setup: Arc::new(setup),
            placement,
            graphics: graphics.flatten(),
            trace: resources.trace.clone(),
        }
    }
}

/// A word for an adapter and its driver that is safe in a folder's name.
fn tag(adapter: &Adapter) -> String {
    let word: String = adapter.name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    let hash = blake3::hash(format!("{} {}", adapter.name, adapter.driver).as_bytes()).to_hex();
    format!("gpu-{}-{}", word.to_lowercase(), &hash[..8])
}

impl Simulation for Described {
    fn maker(&self) -> String {
        let device = self.graphics.as_ref().map_or("cpu".into(), |(_, adapter)| tag(adapter));
        let solvers = self.setup.scene.solvers(self.graphics.is_some());
        let versions: Vec<_> =
            solvers.iter().map(|solver| format!("{}{}", solver.name(), solver.version())).collect();
        format!("{}-{device}-{}", versions.join("_"), simd_name())
    }

    fn stages(&self) -> Vec<Stage> {
        let is_timed = self.graphics.as_ref().is_none_or(|(_, adapter)| adapter.has_timestamps);
        stages::list(&self.setup, &self.placement, is_timed)
    }

    fn growth_bytes(&self, timeline: Timeline) -> u64 {
        self.setup.growth_bytes(timeline)
    }

    fn writing_bytes(&self, timeline: Timeline) -> u64 {
        self.setup.writing_bytes(timeline)
    }

    fn outline(&self) -> Data {
        self.setup.clone()
    }

    fn fallback(&self) -> Option<Arc<dyn Simulation>> {
        let on_cpu = Self {
            setup: self.setup.clone(),
            placement: Placement::cpu("the GPU failed"),
            graphics: None,
            trace: self.trace.clone(),
        };
        self.placement.may_fall_back.then(|| Arc::new(on_cpu) as _)
    }

    fn start(&self, cancel: &AtomicBool) -> Result<Box<dyn Stepper>, Diagnostic> {
        let _activity = self.trace.begin(&self.setup.node, "setting up");
        let world = match &self.graphics {
            Some((graphics, _)) => graphics.gpu().and_then(|gpu| gpu.world(self.setup.scene.clone(), cancel)),
            None => World::new(self.setup.scene.clone(), cancel),
        };
        let world = world.map_err(|error| self.setup.blame(&error, 0.0))?;
        Ok(Box::new(Running { setup: self.setup.clone(), world }))
    }

    fn encode(&self, frame: &Data) -> Result<Vec<u8>, Diagnostic> {
        as_frame(frame).to_bytes().map_err(|error| self.setup.blame(&error, 0.0))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Data, Diagnostic> {
        let fits = |frame: &Frame| {
            (frame.bodies.len(), frame.joints.len()) == (self.setup.bodies.len(), self.setup.joints.len())
        };
        let frame = Frame::from_bytes(bytes).filter(fits);
        Ok(Arc::new(frame.ok_or_else(|| Diagnostic::error("the cached frame has other bodies than this Flotsam makes of the project, or comes from a newer one. Bake it again"))?))
    }

    fn present_at(&self, frame: Data, number: i32) -> Result<Data, Diagnostic> {
        let skin = |(index, own, meshes): (usize, &RigidBody, &Meshes)| {
            Ok((index, meshes.skin(number, &false.into()).map_err(|error| error.on_node(&own.id.0))?))
        };
        let skins = self.setup.deforming().map(skin).collect::<Result<_, Diagnostic>>()?;
        Ok(Arc::new(Simulated { setup: self.setup.clone(), frame: as_frame(&frame).clone(), skins }))
    }
}

fn as_frame(data: &Data) -> &Frame {
    data.downcast_ref().expect("a stepper publishes frames")
}

struct Running {
    setup: Arc<Setup>,
    world: World,
}

impl Stepper for Running {
    fn pre_roll(&mut self, cancel: &AtomicBool) -> Result<Vec<Diagnostic>, Diagnostic> {
        let setup = &self.setup;
        let (seconds, frame) = self.setup.pre_roll;
        // The first frame is the same at any frame rate, so this goes by the cell instead.
        let cell = setup.scene.liquid.as_ref().map(|liquid| liquid.cell).or(setup
            .scene
            .smoke
            .as_ref()
            .map(|smoke| smoke.cell));
        let stretch = cell.map_or(1.0, |cell| f64::from(cell / 9.81).sqrt());
        let warnings = self.world.pre_roll(seconds, 2.0 * stretch, &setup.drive(frame)?, cancel);
        Ok(setup.named(warnings.map_err(|error| setup.blame(&error, frame))?, frame))
    }
    fn advance(&mut self, interval: Interval, cancel: &AtomicBool) -> Result<Stepped, Diagnostic> {
        let setup = &self.setup;
        let frame = f64::from(interval.frame);
        let drive = |instant: f64| {
            let mut drive = setup.drive(instant)?;
            drive.morphs = setup.morphs(interval.frame, instant, cancel)?;
            Ok(drive)
        };
        let drives = interval.instants().map(drive).collect::<Result<Vec<_>, Diagnostic>>()?;
        let report = self
            .world
            .advance(interval.seconds, &drives, cancel)
            .map_err(|error| setup.blame(&error, frame))?;
        let timed = |span: &flotsam_sim::Span| {
            let part = (span.name != flotsam_sim::Stage::Bodies.name()).then_some(Part::Liquid);
            let lane = if span.on_gpu { Lane::Gpu } else { Lane::Cpu };
            Span::new(setup.node_of(part, frame), span.name, lane, span.start, span.duration)
        };
        let stepped = Stepped {
            steps: report.steps,
            spans: report.spans.iter().map(timed).collect(),
            iterations: report.pressure_iterations,
            warnings: setup.named(report.warnings, frame),
        };
        Ok(stepped)
    }

    fn publish(&mut self) -> Result<Published, Diagnostic> {
        let mut hasher = blake3::Hasher::new();
        self.world.digest(&mut |bytes| _ = hasher.update(bytes));
        Ok(Published {
            frame: Arc::new(self.world.frame().map_err(|error| self.setup.blame(&error, 0.0))?),
            state_hash: hasher.finalize().into(),
            particles: self.world.particle_count() as u64,
        })
    }

    fn save(&mut self) -> Result<Saving, Diagnostic> {
        let setup = self.setup.clone();
        let checkpoint = self.world.save().map_err(|error| setup.blame(&error, 0.0))?;
        Ok(Box::new(move || checkpoint.into_bytes().map_err(|error| setup.blame(&error, 0.0))))
    }

    fn restore(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Diagnostic> {
        self.world.restore(saved, cancel).map_err(|error| self.setup.blame(&error, 0.0))
    }

    fn take_over(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Diagnostic> {
        self.world.take_over(saved, cancel).map_err(|error| self.setup.blame(&error, 0.0))
    }

    fn apply_interaction(&mut self, hand: &Data, interval: Interval) {
        if let Some(Hand { body, point, target }) = hand.downcast_ref()
            && let Ok(index) = self.setup.place_of(body)
        {
            self.world.lead(index, *point, *target, interval.seconds as f32);
        }
    }
}
