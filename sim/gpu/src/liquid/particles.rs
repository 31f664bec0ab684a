//! The particles on the device: their way there and back, and their sorting into cells.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_sim::Error;
use flotsam_sim::device::{self, Particles, PendingParticles};
use glam::{IVec3, Vec3};

use crate::blocks::sort::Sort;
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Download, LANES, Launch, Work};

const GATHERED_PER_GROUP: usize = 16 * LANES;
/// The channels of position and velocity, which come before any gradient.
const MOTION: usize = 6;
type Gradient = [f32; 9];

shared_struct! {
    Particle in "particles" { position: Vec3, column: u32, velocity: Vec3, row: u32 }
}

shared_struct! {
    Tag in "particles" { material: f32, id: u32 }
}

shared_struct! {
    Statistics in "binning" { count: u32, fastest: f32, sorts: u32, digest: [u32; 4] }
}

shared_struct! {
    Margin in "binning" {
        low: IVec3, _after_low: u32,
        high: IVec3, _after_high: u32,
        first: IVec3, _after_first: u32,
        last: IVec3, _after_last: u32,
    }
}

impl Particle {
    pub fn in_tile(key: IVec3, position: Vec3, velocity: Vec3) -> Self {
        Self { position, column: (key.x | key.z << 16) as u32, velocity, row: key.y as u32 }
    }
    fn key(&self) -> IVec3 {
        IVec3::new((self.column & 0xffff) as i32, self.row as i32, (self.column >> 16) as i32)
    }
}

/// An item in each buffer for each particle.
struct ParticleArrays {
    particles: Buffer,
    /// Empty unless the particles are affine.
    gradients: Buffer,
    tags: Buffer,
}

impl ParticleArrays {
    fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self {
            particles: work.array("the particles", size_of::<Particle>())?,
            gradients: work.array("the particles", size_of::<Gradient>())?,
            tags: work.array("the particles", size_of::<Tag>())?,
        })
    }
}

pub(crate) struct ParticleBuffers {
    /// Holds a [`Statistics`].
    pub statistics: Buffer,
    sort: Sort,
    /// In the order of their cells.
    sorted: ParticleArrays,
    /// After a step has moved them, and before they are sorted again.
    moved: ParticleArrays,
    margins: Buffer,
    margin_count: usize,
    is_affine: bool,
    /// Whether the tags' materials count.
    is_tagged: bool,
    next_id: Buffer,
}

impl ParticleBuffers {
    pub fn new(work: &Work, channels: usize) -> Result<Self, Error> {
        Ok(Self {
            statistics: work.array("the particles", size_of::<Statistics>())?,
            sort: Sort::new(work)?,
            sorted: ParticleArrays::new(work)?,
            moved: ParticleArrays::new(work)?,
            margins: work.array("the bodies", size_of::<Margin>())?,
            margin_count: 0,
            is_affine: channels >= MOTION + 9,
            is_tagged: !channels.is_multiple_of(3),
            next_id: work.array("the particles", 4)?,
        })
    }

    pub fn is_affine(&self) -> bool {
        self.is_affine
    }

    /// The most particles that there is room for.
    pub fn capacity(&self) -> usize {
        self.sorted.particles.capacity()
    }

    fn gradient_count(&self, particles: usize) -> usize {
        if self.is_affine { particles } else { 0 }
    }

    fn gradient_channels(&self) -> usize {
        if self.is_affine { 9 } else { 0 }
    }

    pub fn bindings(&self) -> Bindings {
        bind![
            statistics: self.statistics, item_count: self.statistics, particles: self.sorted.particles,
            gradients: self.sorted.gradients,
            moved: self.moved.particles, moved_gradients: self.moved.gradients, keys: self.sort.keys,
            order: self.sort.order,
            tags: self.sorted.tags, moved_tags: self.moved.tags, next_id: self.next_id,
            starts: self.sort.starts, margins: self.margins, margin_count: self.margin_count as u32,
        ]
    }

    /// Makes room for `count` particles, and keeps the sorted ones.
    pub fn reserve(&mut self, work: &mut Work, count: usize) -> Result<(), Error> {
        let gradient_count = self.gradient_count(count);
        self.moved.particles.fit(count)?;
        work.grow(&mut self.sorted.particles, count)?;
        self.moved.gradients.fit(gradient_count)?;
        work.grow(&mut self.sorted.gradients, gradient_count)?;
        self.moved.tags.fit(count)?;
        work.grow(&mut self.sorted.tags, count)?;
        Ok(())
    }

    /// Makes `particles` the moved ones. Returns the box of their tiles, and how many tiles they are in.
    pub fn upload(&mut self, work: &mut Work, particles: &Particles) -> Result<(Keys, usize), Error> {
        self.reserve(work, particles.count())?;
        let mut list = Vec::with_capacity(particles.count());
        let mut gradients = Vec::new();
        let mut tags = Vec::new();
        let mut keys = Vec::new();
        let (ids, next_id) = particles.ids();
        particles.for_each(|key, values| {
            list.push(Particle::in_tile(key, Vec3::from_slice(values), Vec3::from_slice(&values[3..])));
            let (gradient, tag) = values[MOTION..].split_at(self.gradient_channels());
            gradients.extend_from_slice(gradient);
            let id = ids.get(tags.len()).copied().unwrap_or_default();
            tags.push(Tag { material: tag.first().copied().unwrap_or_default(), id });
            if keys.last() != Some(&key) {
                keys.push(key);
            }
        });
        work.upload(&self.moved.particles, 0, &list);
        work.upload(&self.moved.gradients, 0, &gradients);
        work.upload(&self.moved.tags, 0, &tags);
        work.upload(&self.next_id, 0, &[next_id]);
        work.upload(&self.statistics, 0, &[Statistics { count: list.len() as u32, ..Statistics::default() }]);
        Ok((Keys::around(keys.iter().copied()), keys.len()))
    }

    pub fn download(&self, work: &mut Work, count: usize) -> Result<PendingParticles, Error> {
        let tag = MOTION + self.gradient_channels();
        let channels = if self.is_tagged { tag + 1 } else { tag };
        // They stay on the device until they are asked for. The guard saves many states, and asks for few.
        let mut copies = Vec::new();
        for (buffer, count) in [
            (&self.sorted.particles, count),
            (&self.sorted.gradients, self.gradient_count(count)),
            (&self.sorted.tags, count),
            (&self.next_id, 1),
        ] {
            copies.push((work.snapshot(buffer, count)?, count));
        }
        work.flush()?;
        let gpu = work.gpu.clone();
        Ok(Box::new(move || {
            let parts: Vec<_> = copies.iter().map(|(buffer, count)| (buffer, 0..*count)).collect();
            let received = Download::start(&gpu, &parts)?.wait(&AtomicBool::new(false))?;
            let list: Vec<Particle> = received.items(0);
            let gradients: Vec<Gradient> = received.items(1);
            let tags: Vec<Tag> = received.items(2);
            let buckets: Vec<_> = list
                .chunk_by(|a, b| a.key() == b.key())
                .map(|bucket| (bucket[0].key(), bucket.len()))
                .collect();
            let particles = Particles::from_values(channels, &buckets, |i, channel| match channel {
                0..3 => list[i].position[channel],
                3..MOTION => list[i].velocity[channel - 3],
                _ if channel == tag => tags[i].material,
                _ => gradients[i][channel - MOTION],
            });
            Ok(Arc::new(particles.with_ids(tags.iter().map(|tag| tag.id).collect(), received.items(3)[0])))
        }))
    }

    /// Sets the margins for the sorts that follow. Returns `reached`, the tiles that particles may be in or
    /// beside, with those that the margins could add.
    pub fn set_margins(
        &mut self,
        work: &mut Work,
        margins: &[device::Margin],
        reached: Keys,
    ) -> Result<Keys, Error> {
        let mut window = reached;
        let mut list = Vec::new();
        for &device::Margin { watched, wanted: (first, last) } in margins {
            let watched @ Keys(low, high) = Keys(watched.0, watched.1).within(reached);
            if !watched.is_empty() {
                window = window.union(Keys(first, last));
                list.push(Margin { low, high, first, last, ..Margin::default() });
            }
        }
        self.margin_count = list.len();
        self.margins.fit(list.len())?;
        work.upload(&self.margins, 0, &list);
        Ok(window)
    }

    /// Builds the tiles for at most `count` moved particles, within `window`, and sorts them into those.
    pub fn bin(
        &mut self,
        work: &mut Work,
        tiles: &mut Tiles,
        window: Keys,
        count: usize,
        step: &Bindings,
    ) -> Result<(), Error> {
        let bins = tiles.cells_for(tiles.capacity());
        self.sort.reserve(work, count, bins)?;
        tiles.open(work, window)?;
        let bindings = [self.bindings(), tiles.bindings(), step.clone()].concat();
        work.run("binning.change_tiles", Launch::items(count), &[&bindings]);
        work.run("binning.mark_margins", Launch::Groups(self.margin_count), &[&bindings]);
        tiles.build(work)?;
        work.run("binning.find_cells", Launch::items(count), &[&bindings]);
        self.sort.run(work, &self.statistics, count, bins)?;
        work.run("binning.start_statistics", Launch::ONCE, &[&bindings]);
        work.run("binning.gather", Launch::Groups(count.div_ceil(GATHERED_PER_GROUP)), &[&bindings]);
        Ok(())
    }
}
