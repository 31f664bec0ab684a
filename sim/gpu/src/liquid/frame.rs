//! A playback frame that stays on the device until somebody needs it in main memory.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use flotsam_sim::device::{Domain, PressureMap, PressureRecord, Statistics};
use flotsam_sim::liquid::{HeldLiquid, Liquid, LiquidFrame, QuantisedParticles};
use flotsam_sim::{Error, Stage};
use glam::{IVec3, IVec4, Vec3};

use super::stages::Stages;
use crate::Gpu;
use crate::blocks::tiles::{Keys, TileSet};
use crate::runtime::{Buffer, Download, Launch, Work};

shared_struct! {
    Bucket in "buckets" { key: IVec3, start: u32 }
}

/// Where a frame's particles are.
#[derive(Clone)]
pub(crate) struct Positions {
    pub domain: Domain,
    pub keys: Keys,
    /// A [`Bucket`] for each tile, and one that ends the last.
    pub buckets: Buffer,
    pub bucket_count: usize,
    pub codes: Buffer,
    pub count: usize,
}

impl Positions {
    fn new(gpu: &Gpu, domain: Domain, keys: Keys, bucket_count: usize, count: usize) -> Result<Self, Error> {
        let buckets = Buffer::new(gpu, "a frame's particles", size_of::<Bucket>(), bucket_count + 1)?;
        Ok(Self {
            domain,
            keys,
            buckets,
            bucket_count,
            codes: Buffer::new(gpu, "a frame's particles", size_of::<u32>(), count)?,
            count,
        })
    }

    pub fn upload(work: &mut Work, frame: &LiquidFrame) -> Result<Self, Error> {
        let keys = frame.tile_keys();
        let around = Keys::around(keys.iter().copied());
        let positions = Self::new(&work.gpu, frame.domain(), around, keys.len(), frame.count())?;
        let mut buckets = Vec::with_capacity(keys.len() + 1);
        let mut start = 0;
        for (&key, &count) in keys.iter().zip(frame.tile_counts()) {
            buckets.push(Bucket { key, start });
            start += count as u32;
        }
        buckets.push(Bucket { key: IVec3::ZERO, start });
        work.upload(&positions.buckets, 0, &buckets);
        work.upload(&positions.codes, 0, frame.position_codes());
        Ok(positions)
    }
}

/// The most steps' pressures that wait on the device. More are fetched and added up.
const MAX_KEPT_STEPS: usize = 16;

/// A copy of the pressure of one step.
#[derive(Clone)]
struct KeptStep {
    span: f32,
    tiles: usize,
    keys: Buffer,
    values: Buffer,
}

/// The pressures of a frame's steps.
#[derive(Clone)]
pub(crate) struct KeptPressure {
    domain: Domain,
    density: f32,
    earlier: PressureRecord,
    steps: Vec<KeptStep>,
}

impl KeptPressure {
    pub fn new(settings: &Liquid) -> Self {
        Self {
            domain: settings.domain(),
            density: settings.density,
            earlier: PressureRecord::default(),
            steps: Vec::new(),
        }
    }

    /// Copies the pressure of the step that has just been solved.
    pub fn add(&mut self, stages: &mut Stages, tiles: usize) -> Result<(), Error> {
        if self.steps.len() == MAX_KEPT_STEPS {
            stages.work.flush()?;
            self.fetch_steps(&stages.work.gpu)?;
        }
        let buffer = |stride, count| Buffer::new(&stages.work.gpu, "a frame's pressure", stride, count);
        let keys = buffer(size_of::<IVec4>(), tiles)?;
        let values = buffer(size_of::<f32>(), tiles * stages.tiles.cells_for(0))?;
        stages.on_cells(&["pack.keep_pressure"], &bind![kept_keys: keys, kept_pressure: values]);
        self.steps.push(KeptStep { span: stages.step.span, tiles, keys, values });
        Ok(())
    }

    /// Drops the last step, which is to be solved again.
    pub fn take_back(&mut self) {
        self.steps.pop();
    }

    /// Adds up the steps that are on the device, and returns the last one's map.
    fn fetch_steps(&mut self, gpu: &Gpu) -> Result<PressureMap, Error> {
        let cells_per_tile = self.domain.tile_size().element_product() as usize;
        let parts = self
            .steps
            .iter()
            .flat_map(|step| [(&step.keys, 0..step.tiles), (&step.values, 0..step.tiles * cells_per_tile)]);
        let received = Download::start(gpu, &parts.collect::<Vec<_>>())?.wait(&AtomicBool::new(false))?;
        let mut last = PressureMap::default();
        for (index, step) in self.steps.iter().enumerate() {
            let keys: Vec<IVec3> = received.items(2 * index).into_iter().map(IVec4::truncate).collect();
            let values = received.items(2 * index + 1);
            self.earlier.add(&self.domain, self.density, step.span, &keys, &values);
            if index + 1 == self.steps.len() {
                last = PressureMap::new(&self.domain, self.density, step.span, &keys, &values);
            }
        }
        self.steps.clear();
        Ok(last)
    }

    fn download(mut self, gpu: &Gpu) -> Result<PressureMap, Error> {
        let last = self.fetch_steps(gpu)?;
        self.earlier.end_frame(&self.domain, last);
        Ok(self.earlier.map)
    }
}

pub(crate) struct DeviceFrame {
    pub gpu: Gpu,
    pub positions: Positions,
    velocities: Buffer,
    /// The ids, and then any sources.
    tags: Buffer,
    tag_count: usize,
    pressure: Option<KeptPressure>,
    top_speed: f32,
    mean_velocity: Vec3,
    has_thin_walls: bool,
    fetched: OnceLock<Result<LiquidFrame, Error>>,
}

impl DeviceFrame {
    pub fn pack(
        stages: &mut Stages,
        statistics: Statistics,
        mean_velocity: Vec3,
        tiles: &TileSet,
        pressure: Option<KeptPressure>,
    ) -> Result<Self, Error> {
        let Statistics { count, top_speed } = statistics;
        let gpu = stages.work.gpu.clone();
        let shared = stages.bindings();
        let positions = Positions::new(&gpu, stages.domain, tiles.keys(), tiles.count as usize, count)?;
        let velocities = Buffer::new(&gpu, "a frame's particles", size_of::<u32>(), count)?;
        let tag_count = if stages.settings.is_tagged() { 2 * count } else { count };
        let tags = Buffer::new(&gpu, "a frame's particles", size_of::<u32>(), tag_count)?;
        let packed = bind![
            buckets: positions.buckets, position_codes: positions.codes, velocity_codes: velocities,
            tag_codes: tags,
            top_speed: top_speed,
        ];
        stages.work.begin(Stage::PackFrame.name());
        stages.work.run("pack.list_buckets", Launch::items(positions.bucket_count + 1), &[&packed, &shared]);
        stages.work.run("pack.quantise", Launch::items(count), &[&packed, &shared]);
        stages.work.flush()?;
        Ok(Self {
            gpu,
            positions,
            velocities,
            tags,
            tag_count,
            pressure,
            top_speed,
            mean_velocity,
            has_thin_walls: stages.has_thin_walls,
            fetched: OnceLock::new(),
        })
    }

    fn download(&self) -> Result<LiquidFrame, Error> {
        let Positions { domain, buckets, bucket_count, codes, count, .. } = &self.positions;
        let parts = [
            (buckets, 0..bucket_count + 1),
            (codes, 0..*count),
            (&self.velocities, 0..*count),
            (&self.tags, 0..self.tag_count),
        ];
        let received = Download::start(&self.gpu, &parts)?.wait(&AtomicBool::new(false))?;
        let buckets: Vec<Bucket> = received.items(0);
        let tiles = buckets.windows(2).map(|pair| (pair[0].key, (pair[1].start - pair[0].start) as usize));
        let tags: Vec<u32> = received.items(3);
        let (ids, sources) = tags.split_at(*count);
        let particles = QuantisedParticles {
            tiles: tiles.filter(|(_, count)| *count > 0).collect(),
            position_codes: received.items(1),
            velocity_codes: received.items(2),
            sources: sources.iter().map(|&source| source as u8).collect(),
            top_speed: self.top_speed,
            mean_velocity: self.mean_velocity,
        };
        let pressure = self.pressure.clone().map(|kept| kept.download(&self.gpu)).transpose()?;
        let frame = LiquidFrame::from_quantised(*domain, particles, pressure.unwrap_or_default());
        Ok(frame.with_ids(ids).with_thin_walls(self.has_thin_walls))
    }
}

impl HeldLiquid for DeviceFrame {
    fn count(&self) -> usize {
        self.positions.count
    }

    fn fetch(&self) -> Result<&LiquidFrame, Error> {
        self.fetched.get_or_init(|| self.download()).as_ref().map_err(Clone::clone)
    }
}
