//! The particles that come and go during one step.

use flotsam_sim::Error;
use flotsam_sim::device::{self, Domain, Obstacle};
use flotsam_sim::rigid::Motion;
use glam::{IVec3, Vec3};

use super::particles::Particle;
use crate::blocks::scan::Scan;
use crate::blocks::tiles::Keys;
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// The lattice's spacing, in cells.
const SITE: f32 = 0.5;

shared_struct! {
    Stream in "inflow" {
        first_site: IVec3, seed: u32,
        sites: IVec3, first_place: u32,
        key: IVec3, strides: u32,
        start: Vec3, reach: f32,
        velocity: Vec3, source: f32,
        drift: Vec3, _after_drift: u32,
    }
}

impl Stream {
    fn site_count(&self) -> usize {
        self.sites.as_u64vec3().element_product() as usize
    }
}

/// The open inflows of one step.
pub(crate) struct Streams {
    list: Vec<Stream>,
    /// Their shapes through the step, which follow the bodies in the list of obstacles.
    pub places: Vec<Obstacle>,
    /// The tiles in which particles may appear.
    pub keys: Keys,
    arrivals: Vec<Particle>,
    /// In the list of obstacles: the first drain, the first exit, and the end of those.
    sinks: [u32; 3],
}

impl Streams {
    pub fn new(domain: &Domain, traffic: &device::Traffic, bodies: usize) -> Self {
        let mut all = Self {
            list: Vec::new(),
            places: Vec::new(),
            keys: Keys::NONE,
            arrivals: Vec::new(),
            sinks: [bodies as u32; 3],
        };
        for is_exit in [false, true] {
            let sinks = traffic.sinks.iter().filter(|sink| sink.is_exit == is_exit);
            for sink in sinks {
                let mut swollen = Obstacle::at_rest(0, Motion::Static, sink.solid.clone());
                swollen.dilation = sink.margin / domain.cell();
                all.places.push(swollen);
            }
            all.sinks[if is_exit { 2 } else { 1 }] += all.places.len() as u32;
        }
        for (key, spawned) in &traffic.spawned {
            all.keys = all.keys.union(Keys(*key, *key));
            all.arrivals.extend(spawned.iter().map(|new| {
                let particle = Particle::in_tile(*key, new.position, new.velocity);
                Particle { row: particle.row | u32::from(new.source) << 16, ..particle }
            }));
        }
        for stream in &traffic.streams {
            let mut described = Stream {
                seed: stream.seed,
                source: stream.source.into(),
                first_place: (bodies + all.places.len()) as u32,
                strides: stream.places.len() as u32 - 1,
                reach: stream.reach(domain),
                velocity: stream.velocity,
                drift: stream.drift,
                ..Stream::default()
            };
            let bounds = stream.bounds(domain);
            if let Some((first, last)) = domain.tile_range(bounds).filter(|_| stream.emits) {
                let mut low = domain.local(bounds.min).max(Vec3::ZERO);
                let high = domain.local(bounds.max).min(domain.extent);
                if domain.is_flat() {
                    low.z = 0.0;
                }
                let behind = (low.as_dvec3() - stream.drifted) / f64::from(SITE);
                described.key = first;
                described.first_site = behind.floor().as_i64vec3().as_ivec3();
                described.start = low - domain.corner(first) - behind.fract_gl().as_vec3() * SITE;
                described.sites = (((high - low) / SITE).ceil().as_ivec3() + 1).max(IVec3::ZERO);
                if domain.is_flat() {
                    described.sites.z = 1;
                }
                all.keys = all.keys.union(Keys(first, last));
            }
            all.list.push(described);
            all.places.extend(
                stream.places.iter().map(|solid| Obstacle::at_rest(0, Motion::Static, solid.clone())),
            );
        }
        all
    }

    /// The most particles that they could add.
    pub fn sites(&self) -> usize {
        self.arrivals.len() + self.list.iter().map(Stream::site_count).sum::<usize>()
    }
}

pub(crate) struct Emission {
    entries: Buffer,
    arrivals: Buffer,
    /// How many particles were drained, and how many left by an exit.
    pub removed: Buffer,
    scan: Scan,
}

impl Emission {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("an inflow's particles", stride);
        Ok(Self {
            entries: array(4)?,
            arrivals: array(size_of::<Particle>())?,
            removed: array(8)?,
            scan: Scan::default(),
        })
    }

    /// Takes out those of the `count` moved particles that are in sinks, and adds the new ones after them.
    pub fn run(
        &mut self,
        work: &mut Work,
        streams: &Streams,
        count: usize,
        shared: &Bindings,
    ) -> Result<(), Error> {
        if streams.sinks[0] < streams.sinks[2] {
            self.entries.fit(count + 1)?;
            work.upload(&self.removed, 0, &[0u32; 2]);
            let [drains, exits, end] = streams.sinks;
            let bindings = bind![
                sinks: [drains, exits, end, count as u32], entries: self.entries, removed: self.removed,
            ];
            work.run("sinks.find_survivors", Launch::items(count), &[&bindings, shared]);
            self.scan.run(work, &self.entries, count)?;
            work.run("sinks.compact", Launch::items(count), &[&bindings, shared]);
            work.run("sinks.copy_back", Launch::items(count), &[&bindings, shared]);
        }
        if !streams.arrivals.is_empty() {
            self.arrivals.fit(streams.arrivals.len())?;
            work.upload(&self.arrivals, 0, &streams.arrivals);
            let bindings = bind![arrivals: self.arrivals, arrival_count: streams.arrivals.len() as u32];
            work.run("inflow.add_arrivals", Launch::items(streams.arrivals.len()), &[&bindings, shared]);
            work.run("inflow.count_arrivals", Launch::ONCE, &[&bindings, shared]);
        }
        for stream in streams.list.iter().filter(|stream| stream.site_count() > 0) {
            let sites = stream.site_count();
            self.entries.fit(sites + 1)?;
            let bindings = bind![stream: stream, entries: self.entries];
            work.run("inflow.find_entries", Launch::items(sites), &[&bindings, shared]);
            self.scan.run(work, &self.entries, sites)?;
            work.run("inflow.emit", Launch::items(sites), &[&bindings, shared]);
            work.run("inflow.count_entries", Launch::ONCE, &[&bindings, shared]);
        }
        Ok(())
    }
}
