//! A [`World`] behind the executor's traits, with its parts named by their nodes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{
    Adapter, Data, Diagnostic, Interval, Lane, Placement, Published, Resources, Saving, Simulation, Span,
    Stage, Stepped, Stepper, Timeline, Trace,
};
use flotsam_sim::geometry::Morphing;
use flotsam_sim::rigid::Motion;
use flotsam_sim::solver::{Cpu, Device};
use flotsam_sim::{Drive, Error, Frame, Part, Scene, SolverId, World, simd_name};

use super::{FluidSetup, Hand, Setup, Simulated, stages};
use crate::bodies::RigidBody;
use crate::geometry::MeshSequence;
use crate::graphics::Graphics;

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
        for (joint, goals) in self.joints.iter().zip(&mut drive.goals) {
            for goal in &joint.goals {
                goals[goal.coordinate as usize] = goal.at(frame)?;
            }
        }
        for (fluid, states) in self.fluids.iter().zip(&mut drive.fluids) {
            let streams = fluid.medium.inflows.iter().filter_map(|inflow| inflow.stream.as_ref());
            for (stream, state) in streams.zip(&mut states.emitters) {
                stream.steer(frame, state)?;
            }
            for (change, state) in fluid.medium.changes.iter().zip(&mut states.changes) {
                change.steer(frame, state)?;
            }
        }
        Ok(drive)
    }

    fn deforming(&self) -> impl Iterator<Item = (usize, &RigidBody, &MeshSequence)> {
        self.bodies
            .iter()
            .enumerate()
            .filter_map(|(index, described)| Some((index, &**described, described.meshes.as_deref()?)))
    }

    /// At an `instant` on the way to `frame`.
    fn morphs(&self, frame: i32, instant: f64, cancel: &AtomicBool) -> Result<Vec<Morphing>, Diagnostic> {
        let morphing = |(body, described, meshes): (usize, &RigidBody, &MeshSequence)| {
            let (morph, along) =
                meshes.leading_to(frame, instant, cancel).map_err(|error| error.on_node(&described.id.0))?;
            Ok(Morphing { body, morph, along })
        };
        self.deforming().map(morphing).collect()
    }
}

#[derive(Clone)]
pub(super) struct Described {
    setup: Arc<Setup>,
    /// By fluid.
    placements: Vec<Placement>,
    /// If any fluid is on the GPU.
    graphics: Option<(Arc<Graphics>, Adapter)>,
    trace: Arc<Trace>,
}

impl Described {
    pub fn new(setup: Setup, resources: &Resources) -> Self {
        let placements = setup.fluids.iter().map(|fluid| fluid.placement.clone()).collect();
        let uses_gpu = setup.fluids.iter().any(FluidSetup::is_on_gpu);
        let graphics = uses_gpu.then(|| Graphics::of(resources).zip(resources.adapter()));
        Self {
            setup: Arc::new(setup),
            placements,
            graphics: graphics.flatten(),
            trace: resources.trace.clone(),
        }
    }

    fn is_on_gpu(&self, fluid: SolverId) -> bool {
        self.graphics.is_some() && self.placements[fluid.0].lane == Lane::Gpu
    }

    fn world(&self, scene: Scene, cancel: &AtomicBool) -> Result<World, Error> {
        let gpu = self.graphics.as_ref().map(|(graphics, _)| graphics.gpu()).transpose()?;
        let device_of = |fluid: SolverId| -> &dyn Device {
            match &gpu {
                Some(gpu) if self.is_on_gpu(fluid) => gpu,
                _ => &Cpu,
            }
        };
        World::on_devices(scene, device_of, cancel)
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
        let versions = self.setup.scene.versions(|fluid| self.is_on_gpu(fluid));
        let versions: Vec<_> =
            versions.iter().map(|version| format!("{}{}", version.name, version.number)).collect();
        format!("{}-{device}-{}", versions.join("_"), simd_name())
    }

    fn stages(&self) -> Vec<Stage> {
        let is_timed = self.graphics.as_ref().is_none_or(|(_, adapter)| adapter.has_timestamps);
        stages::list(&self.setup, &self.placements, is_timed)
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
        let after_failure = |placement: &Placement| match placement.lane {
            Lane::Gpu => Placement::cpu("the GPU failed"),
            _ => placement.clone(),
        };
        let on_cpu = Self {
            setup: self.setup.clone(),
            placements: self.placements.iter().map(after_failure).collect(),
            graphics: None,
            trace: self.trace.clone(),
        };
        let on_gpu = || self.placements.iter().filter(|placement| placement.lane == Lane::Gpu);
        (on_gpu().count() > 0 && on_gpu().all(|placement| placement.may_fall_back))
            .then(|| Arc::new(on_cpu) as _)
    }

    fn start(&self, cancel: &AtomicBool) -> Result<Box<dyn Stepper>, Diagnostic> {
        let _activity = self.trace.begin(&self.setup.node, "setting up");
        let world =
            self.world(self.setup.scene.clone(), cancel).map_err(|error| self.setup.blame(&error, 0.0))?;
        Ok(Box::new(Running { described: self.clone(), setup: self.setup.clone(), world }))
    }

    fn encode(&self, frame: &Data) -> Result<Vec<u8>, Diagnostic> {
        as_frame(frame).to_bytes().map_err(|error| self.setup.blame(&error, 0.0))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Data, Diagnostic> {
        let unusable = |why: &dyn std::fmt::Display| Diagnostic::error(format!("{why}. Bake it again"));
        let frame = Frame::from_bytes(bytes).map_err(|error| unusable(&error))?;
        if frame.bodies.len() != self.setup.bodies.len() || frame.joints.len() != self.setup.joints.len() {
            return Err(unusable(
                &"the cached frame has other bodies than this Flotsam makes of the project",
            ));
        }
        Ok(Arc::new(frame))
    }

    fn present_at(&self, frame: Data, number: i32) -> Result<Data, Diagnostic> {
        let skin = |(index, described, meshes): (usize, &RigidBody, &MeshSequence)| {
            Ok((index, meshes.skin(number, &false.into()).map_err(|error| error.on_node(&described.id.0))?))
        };
        let skins = self.setup.deforming().map(skin).collect::<Result<_, Diagnostic>>()?;
        Ok(Arc::new(Simulated { setup: self.setup.clone(), frame: as_frame(&frame).clone(), skins }))
    }
}

fn as_frame(data: &Data) -> &Frame {
    data.downcast_ref().expect("a stepper publishes frames")
}

struct Running {
    described: Described,
    setup: Arc<Setup>,
    world: World,
}

impl Stepper for Running {
    fn pre_roll(&mut self, cancel: &AtomicBool) -> Result<Vec<Diagnostic>, Diagnostic> {
        let setup = &self.setup;
        let seconds = setup.pre_roll_seconds;
        let frame = setup.first_frame;
        // The first frame is the same at any frame rate, so this goes by the finest cell instead.
        let cell = setup.scene.fluids.iter().filter_map(|fluid| fluid.resolution()).reduce(f32::min);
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
        let is_first_step = frame == setup.first_frame + 1.0 && setup.pre_roll_seconds == 0.0;
        if let Some(next) = drives.get(1).filter(|_| is_first_step)
            && let Some(scene) =
                setup.with_keyed_fills(next, interval.seconds as f32 / (drives.len() - 1) as f32)
        {
            self.world = self.described.world(scene, cancel).map_err(|error| setup.blame(&error, frame))?;
        }
        let report = self
            .world
            .advance(interval.seconds, &drives, cancel)
            .map_err(|error| setup.blame(&error, frame))?;
        let timed = |span: &flotsam_sim::Span| {
            let lane = if span.on_gpu { Lane::Gpu } else { Lane::Cpu };
            Span::new(
                setup.node_of(Some(Part::Fluid), span.fluid, frame),
                span.name,
                lane,
                span.start,
                span.duration,
            )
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
