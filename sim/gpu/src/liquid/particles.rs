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

pub(crate) struct ParticleBuffers {
    /// Holds a [`Statistics`].
    pub statistics: Buffer,
    sort: Sort,
    /// In the order of their cells.
    sorted: [Buffer; 3],
    /// After a step has moved them, and before they are sorted again. Each is particles, gradients and tags.
    moved: [Buffer; 3],
    margins: Buffer,
    margin_count: usize,
    /// Which of those three there are.
    has: [bool; 3],
    /// Whether the tags' materials count.
    is_tagged: bool,
    next_id: Buffer,
}

impl ParticleBuffers {
    pub fn new(work: &Work, channels: usize) -> Result<Self, Error> {
        let pair = || {
            Ok([
                work.array("the particles", size_of::<Particle>())?,
                work.array("the particles", size_of::<Gradient>())?,
                work.array("the particles", size_of::<Tag>())?,
            ])
        };
        Ok(Self {
            statistics: work.array("the particles", size_of::<Statistics>())?,
            sort: Sort::new(work)?,
            sorted: pair()?,
            moved: pair()?,
            margins: work.array("the bodies", size_of::<Margin>())?,
            margin_count: 0,
            has: [true, channels >= MOTION + 9, true],
            is_tagged: !channels.is_multiple_of(3),
            next_id: work.array("the particles", 4)?,
        })
    }

    pub fn is_affine(&self) -> bool {
        self.has[1]
    }

    pub fn bindings(&self) -> Bindings {
        bind![
            statistics: self.statistics, item_count: self.statistics, particles: self.sorted[0], gradients: self.sorted[1],
            moved: self.moved[0], moved_gradients: self.moved[1], keys: self.sort.keys, order: self.sort.order,
            tags: self.sorted[2], moved_tags: self.moved[2], next_id: self.next_id,
            starts: self.sort.starts, margins: self.margins, margin_count: self.margin_count as u32,
        ]
    }

    /// Makes room for `count` particles, and keeps the sorted ones.
    pub fn reserve(&mut self, work: &mut Work, count: usize) -> Result<(), Error> {
        for part in (0..3).filter(|&part| self.has[part]) {
            self.moved[part].fit(count)?;
            work.grow(&mut self.sorted[part], count)?;
        }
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
            let (gradient, tag) = values[MOTION..].split_at(9 * usize::from(self.is_affine()));
            gradients.extend_from_slice(gradient);
            let id = ids.get(tags.len()).copied().unwrap_or_default();
            tags.push(Tag { material: tag.first().copied().unwrap_or_default(), id });
            if keys.last() != Some(&key) {
                keys.push(key);
            }
        });
        work.upload(&self.moved[0], 0, &list);
        work.upload(&self.moved[1], 0, &gradients);
        work.upload(&self.moved[2], 0, &tags);
        work.upload(&self.next_id, 0, &[next_id]);
        work.upload(&self.statistics, 0, &[Statistics { count: list.len() as u32, ..Statistics::default() }]);
        Ok((Keys::around(keys.iter().copied()), keys.len()))
    }

    pub fn download(&self, work: &mut Work, count: usize) -> Result<PendingParticles, Error> {
        work.flush()?;
        let tag = MOTION + 9 * usize::from(self.is_affine());
        let channels = tag + usize::from(self.is_tagged);
        let parts = [0, 1, 2].map(|part| (&self.sorted[part], 0..count * usize::from(self.has[part])));
        let download = Download::start(&work.gpu, &[&parts[..], &[(&self.next_id, 0..1)]].concat())?;
        Ok(Box::new(move || {
            let received = download.wait(&AtomicBool::new(false))?;
            let list: Vec<Particle> = received.items(0);
            let gradients: Vec<Gradient> = received.items(1);
            let tags: Vec<Tag> = received.items(2);
            let runs: Vec<_> =
                list.chunk_by(|a, b| a.key() == b.key()).map(|run| (run[0].key(), run.len())).collect();
            let particles = Particles::from_values(channels, &runs, |i, channel| match channel {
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
        let own = [self.bindings(), tiles.bindings(), step.clone()].concat();
        work.run("binning.change_tiles", Launch::items(count), &[&own]);
        work.run("binning.mark_margins", Launch::Groups(self.margin_count), &[&own]);
        tiles.build(work)?;
        work.run("binning.find_cells", Launch::items(count), &[&own]);
        self.sort.run(work, &self.statistics, count, bins)?;
        work.run("binning.start_statistics", Launch::ONCE, &[&own]);
        work.run("binning.gather", Launch::Groups(count.div_ceil(GATHERED_PER_GROUP)), &[&own]);
        Ok(())
    }
}
