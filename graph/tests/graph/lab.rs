//! A pretend GPU, and a counter that runs on it and reports each thing that it does.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::*;

use crate::toys::parse;

const COUNT: WireType<Count> = WireType::new("a count", [0; 3]);
const COUNT_INPUT: OneInput<Count> = COUNT.one("count");

/// Gets the node, `step`, `encode` or `read`, the frame and the device. It may wait, or fail.
pub type Hook = Box<dyn Fn(&str, &str, i32, Lane) -> Result<(), Diagnostic> + Send + Sync>;

pub struct Lab {
    pub adapter: Option<Adapter>,
    pub hook: Hook,
}

impl Accelerator for Lab {
    fn adapter(&self) -> Option<Adapter> {
        self.adapter.clone()
    }
}

impl Lab {
    pub fn new(
        hook: impl Fn(&str, &str, i32, Lane) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        let adapter = Adapter { name: "Toy".into(), largest_buffer: 100_000_000, ..Adapter::default() };
        Self { adapter: Some(adapter), hook: Box::new(hook) }
    }

    /// Counters `a` and `b` with these parameters, and a reader of `a`.
    pub fn program(self, device: Device, params: &str) -> Result<Program, Diagnostic> {
        let plain = |id, operation| Descriptor::new(id, id, "Toys", operation, "");
        let registry = Registry::new([
            plain("counter", Operation::simulate(counter, "count", COUNT))
                .param(ParamSpec::number("megabytes", 10.0, "", ""))
                .param(ParamSpec::integer("seed", 0, ""))
                .param(ParamSpec::device()),
            plain("reader", Operation::sink(reader, Role::Probe)).input(COUNT_INPUT, ""),
        ]);
        let text = format!(
            r#"(version: 1, nodes: {{
                "a": (type: "counter", params: {{ {params} }}),
                "b": (type: "counter", params: {{ "seed": 1, {params} }}),
                "reader": (type: "reader", inputs: {{"count": "a.count"}}),
            }})"#
        );
        let mut resources = Resources::new(u64::MAX);
        resources.device = device;
        resources.accelerator = Some(Arc::new(self));
        let plan = compile(&parse(&text), &registry, &mut Files::default()).plan.unwrap();
        Program::new(plan, &mut Memo::default(), &resources, &false.into())
    }
}

fn lab_of(context: &Context) -> Arc<Lab> {
    (context.resources.accelerator.clone().unwrap() as Arc<dyn Any + Send + Sync>).downcast().unwrap()
}

fn counter(context: &Context) -> Result<Arc<dyn Simulation>, Diagnostic> {
    let mut demand =
        Demand { cpu_seconds: context.number("megabytes"), gpu_seconds: 5.0, ..Demand::default() };
    demand.memory = (3e6 * demand.cpu_seconds) as u64;
    demand.largest_buffer = (1e6 * demand.cpu_seconds) as u64;
    let lab = lab_of(context);
    let node = context.name().into();
    let placement = context.place(demand)?;
    let state = format!("{node}.state");
    Ok(Arc::new(Counter {
        lab,
        node,
        placement,
        state,
        count: Count { frame: 1, on_gpu: 0, is_stored: false },
    }))
}

fn reader(context: &Context) -> Result<i32, Diagnostic> {
    let count = context.input(COUNT_INPUT);
    let lane = if count.on_gpu == count.frame - 1 && !count.is_stored { Lane::Gpu } else { Lane::Cpu };
    (lab_of(context).hook)("reader", "read", count.frame, lane)?;
    Ok(count.on_gpu)
}

#[derive(Clone, Copy)]
struct Count {
    frame: i32,
    /// How many of the steps so far the GPU took.
    on_gpu: i32,
    is_stored: bool,
}

impl Count {
    fn bytes(self) -> Vec<u8> {
        vec![self.frame as u8, self.on_gpu as u8]
    }

    fn read(bytes: &[u8]) -> Self {
        Self { frame: bytes[0].into(), on_gpu: bytes[1].into(), is_stored: true }
    }
}

#[derive(Clone)]
struct Counter {
    lab: Arc<Lab>,
    node: String,
    placement: Placement,
    state: String,
    count: Count,
}

impl Simulation for Counter {
    fn maker(&self) -> String {
        self.placement.lane.name().into()
    }

    fn stages(&self) -> Vec<Stage> {
        let stage =
            |name, phase| Stage::new(name, &self.node, phase, self.placement.clone()).reading(&self.state);
        vec![
            stage("count", Phase::Step).writing(&self.state, 0),
            stage("pack", Phase::Frame).writing(&self.node, 2),
        ]
    }

    fn outline(&self) -> Data {
        Arc::new(())
    }

    fn fallback(&self) -> Option<Arc<dyn Simulation>> {
        self.placement
            .may_fall_back
            .then(|| Arc::new(Self { placement: Placement::cpu("it failed"), ..self.clone() }) as _)
    }

    fn start(&self, _: &AtomicBool) -> Result<Box<dyn Stepper>, Diagnostic> {
        Ok(Box::new(self.clone()))
    }

    fn encode(&self, frame: &Data) -> Result<Vec<u8>, Diagnostic> {
        let count: &Count = frame.downcast_ref().unwrap();
        (self.lab.hook)(&self.node, "encode", count.frame, self.placement.lane).map(|()| count.bytes())
    }

    fn decode(&self, bytes: &[u8]) -> Result<Data, Diagnostic> {
        Ok(Arc::new(Count::read(bytes)))
    }
}

impl Stepper for Counter {
    fn advance(&mut self, interval: Interval, _: &AtomicBool) -> Result<Stepped, Diagnostic> {
        (self.lab.hook)(&self.node, "step", interval.frame, self.placement.lane)?;
        let on_gpu = self.count.on_gpu + i32::from(self.placement.lane == Lane::Gpu);
        self.count = Count { frame: self.count.frame + 1, on_gpu, is_stored: false };
        Ok(Stepped::default())
    }

    fn publish(&mut self) -> Result<Published, Diagnostic> {
        Ok(Published {
            frame: Arc::new(self.count),
            state_hash: blake3::hash(&self.count.bytes()).into(),
            particles: 0,
        })
    }

    fn save(&mut self) -> Result<Saving, Diagnostic> {
        let bytes = self.count.bytes();
        Ok(Box::new(move || Ok(bytes)))
    }

    fn restore(&mut self, saved: &[u8], _: &AtomicBool) -> Result<(), Diagnostic> {
        self.count = Count::read(saved);
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Baked {
    /// In each frame, how many of `a`'s steps the GPU took.
    pub readings: Vec<i32>,
    pub warnings: Vec<String>,
    pub simulated: u64,
}

/// Bakes the first `count` counters to frame `last`, reading each frame.
pub fn bake(program: &Program, count: usize, last: i32, folder: Option<&Path>) -> Result<Baked, Diagnostic> {
    let mut runner = Runner::new(Arc::new(Cache::new(0, folder.map(Path::to_owned))));
    let mut baked = Baked::default();
    let mut simulations = program.plan().with_role(Role::Simulation);
    let reader = program.plan().with_role(Role::Probe)[0];
    simulations.truncate(count);
    runner.run(
        program,
        &Request::new(simulations, 1..=last, Purpose::Bake),
        &false.into(),
        &mut |event| {
            match event {
                Event::Frame(frame, records) => {
                    let reading = Evaluator::default().evaluate(
                        program,
                        reader,
                        frame,
                        records,
                        &false.into(),
                        &mut Vec::new(),
                    )?;
                    baked.readings.push(*reading.downcast_ref().unwrap());
                }
                Event::Restart => baked.readings.clear(),
                Event::Warning(warning) => baked.warnings.push(warning.to_string()),
                _ => {}
            }
            Ok(())
        },
    )?;
    Ok(Baked { simulated: runner.stats.frames_simulated, ..baked })
}
