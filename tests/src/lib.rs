//! Runs the shipped projects in this process, for the tests and the reports.

pub mod liquids;
pub mod particles;
pub mod smoke;
pub mod validation;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use flotsam_graph::{
    Cache, Data, Device, Diagnostic, Document, Evaluator, Event, Files, Memo, Program, Purpose, Record,
    Request, Resources, Role, Runner, apply_override, compile,
};
use flotsam_nodes::Graphics;
use flotsam_scene::Shot;

/// Resources with the machine's adapter, through one device for the whole process.
pub fn resources(device: Device) -> Resources {
    static GRAPHICS: LazyLock<Arc<Graphics>> = LazyLock::new(Arc::default);
    resources_with(device, GRAPHICS.clone())
}

pub fn resources_with(device: Device, graphics: Arc<Graphics>) -> Resources {
    let mut resources = Resources::new(16 << 30);
    resources.device = device;
    resources.accelerator = Some(graphics);
    resources
}

/// A path from the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(path)
}

/// A project with overrides, stepped without a cache.
pub struct Run {
    pub program: Program,
    pub runner: Runner,
    pub records: Vec<(usize, Record)>,
    /// The frame that `records` belong to.
    pub frame: i32,
    pub warnings: Vec<Diagnostic>,
    /// Holds what nodes with a memory have seen on the way to `frame`.
    evaluator: RefCell<Evaluator>,
}

impl Run {
    /// Loads a project to run on the CPU.
    pub fn new(project: &str, overrides: &[(&str, String)]) -> Result<Self, Diagnostic> {
        Self::on(&resources(Device::Cpu), project, overrides)
    }

    pub fn on(
        resources: &Resources,
        project: &str,
        overrides: &[(&str, String)],
    ) -> Result<Self, Diagnostic> {
        Self::of(resources, Document::load(&in_repository(project))?, overrides)
    }

    pub fn of(
        resources: &Resources,
        document: Document,
        overrides: &[(&str, String)],
    ) -> Result<Self, Diagnostic> {
        Self::after(&mut Memo::default(), resources, document, overrides)
    }

    /// Builds only what differs from the last run of the `memo`, as the editor does after an edit.
    pub fn after(
        memo: &mut Memo,
        resources: &Resources,
        mut document: Document,
        overrides: &[(&str, String)],
    ) -> Result<Self, Diagnostic> {
        let registry = flotsam_nodes::registry();
        overrides
            .iter()
            .try_for_each(|(target, value)| apply_override(&mut document, &registry, target, value))?;
        let mut compiled = compile(&document, &registry, &mut Files::default());
        let plan = compiled.plan.take().ok_or_else(|| compiled.diagnostics.remove(0))?;
        let program = Program::new(plan, memo, resources, &false.into())?;
        Ok(Self {
            program,
            runner: Runner::new(Arc::new(Cache::new(0, None))),
            records: Vec::new(),
            frame: 0,
            warnings: compiled.diagnostics,
            evaluator: RefCell::default(),
        })
    }

    pub fn go_to(&mut self, frame: i32) -> Result<(), Diagnostic> {
        self.run(frame, frame)
    }

    /// Shows every frame on the way to the nodes that have a memory, such as whitewater.
    pub fn play_to(&mut self, frame: i32) -> Result<(), Diagnostic> {
        let plan = self.program.plan();
        self.run((frame - plan.lead_in(&plan.with_role(Role::Picture))).max(plan.timeline.start), frame)
    }

    fn run(&mut self, first: i32, last: i32) -> Result<(), Diagnostic> {
        let plan = self.program.plan();
        let pictures = plan.with_role(Role::Picture);
        let request = Request::new(plan.with_role(Role::Simulation), first..=last, Purpose::Play);
        self.runner.run(&self.program, &request, &false.into(), &mut |event| {
            match event {
                Event::Frame(frame, records) if frame < last => {
                    let evaluator = self.evaluator.get_mut();
                    evaluator.lead_in(&self.program, pictures[0], frame, records, &false.into())?
                }
                Event::Frame(frame, records) => {
                    self.frame = frame;
                    self.records = records.to_vec();
                }
                Event::Warning(warning) => self.warnings.push(warning),
                _ => {}
            }
            Ok(())
        })
    }

    fn evaluate(&self, task: usize) -> Result<Data, Diagnostic> {
        self.evaluator.borrow_mut().evaluate(
            &self.program,
            task,
            self.frame,
            &self.records,
            &false.into(),
            &mut Vec::new(),
        )
    }

    /// What the nodes behind the first picture warn of.
    pub fn picture_warnings(&self) -> Result<Vec<Diagnostic>, Diagnostic> {
        let picture = self.program.plan().with_role(Role::Picture)[0];
        let mut warnings = Vec::new();
        Evaluator::default().evaluate(
            &self.program,
            picture,
            self.frame,
            &self.records,
            &false.into(),
            &mut warnings,
        )?;
        Ok(warnings)
    }

    /// The first render node's picture.
    pub fn shot(&self) -> Result<Arc<Shot>, Diagnostic> {
        Ok(self
            .evaluate(self.program.plan().with_role(Role::Picture)[0])?
            .downcast()
            .expect("a render node gives a shot"))
    }

    /// `time` and every probe, by name.
    pub fn probes(&self) -> Result<BTreeMap<String, f64>, Diagnostic> {
        let plan = self.program.plan();
        let probe = |task: usize| {
            Ok((
                plan.tasks[task].name.clone(),
                *self.evaluate(task)?.downcast_ref().expect("a probe gives a number"),
            ))
        };
        plan.with_role(Role::Probe)
            .into_iter()
            .map(probe)
            .chain([Ok(("time".into(), plan.timeline.time(self.frame)))])
            .collect()
    }

    /// The probes of the whole timeline.
    pub fn table(&mut self) -> Result<Table, Diagnostic> {
        let timeline = self.program.plan().timeline;
        (timeline.start..=timeline.end)
            .map(|frame| self.go_to(frame).and_then(|()| self.probes()))
            .collect::<Result<_, _>>()
            .map(Table)
    }
}

/// The probes of each frame.
pub struct Table(pub Vec<BTreeMap<String, f64>>);

impl Table {
    /// Time and value in every frame.
    pub fn series(&self, probe: &str) -> Vec<(f64, f64)> {
        self.0.iter().map(|row| (row["time"], row[probe])).collect()
    }

    /// The frames from a `time` on.
    pub fn since(&self, time: f64) -> Self {
        Self(self.0.iter().filter(|row| row["time"] >= time).cloned().collect())
    }

    pub fn at(&self, probe: &str, time: f64) -> f64 {
        interpolated(&self.series(probe), time)
    }

    /// A probe's value in the last frame.
    pub fn last(&self, probe: &str) -> f64 {
        self.0[self.0.len() - 1][probe]
    }

    pub fn most(&self, probe: &str) -> f64 {
        self.0.iter().map(|row| row[probe]).fold(f64::MIN, f64::max)
    }

    pub fn mean_from(&self, probe: &str, time: f64) -> f64 {
        let values: Vec<f64> =
            self.series(probe).into_iter().filter(|(at, _)| *at >= time).map(|(_, value)| value).collect();
        values.iter().sum::<f64>() / values.len() as f64
    }

    /// The largest departure from `expected` in any frame, as a share of it.
    pub fn drift(&self, probe: &str, expected: f64) -> f64 {
        self.series(probe).into_iter().map(|(_, value)| (value / expected - 1.0).abs()).fold(0.0, f64::max)
    }
}

/// Interpolates linearly between the nearest two points of a sorted series.
pub fn interpolated(series: &[(f64, f64)], time: f64) -> f64 {
    let next = series.partition_point(|(at, _)| *at < time).clamp(1, series.len() - 1);
    let (before, from) = series[next - 1];
    let (after, to) = series[next];
    from + (to - from) * (time - before) / (after - before)
}
