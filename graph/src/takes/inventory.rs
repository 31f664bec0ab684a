//! Which of the takes' frames are on disk. Takes share runs, so each run's folder is read once for all of them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::{Take, Takes};
use crate::cache::disk::{BAKED, key_of};
use crate::filesystem::children;
use crate::key::Key;

/// A frame or a checkpoint.
#[derive(Clone)]
pub(super) struct Stored {
    pub path: PathBuf,
    pub bytes: u64,
    maker: String,
}

/// What the cache has of one take.
#[derive(Clone, Debug)]
pub struct DiskContents {
    pub frames_on_disk: usize,
    /// The numbers of the other frames.
    pub missing: Vec<i32>,
    /// The size of its frames and their checkpoints.
    pub bytes: u64,
}

pub struct Inventory<'a> {
    takes: &'a Takes,
    runs: HashMap<Key, Listing>,
}

/// The folder of one run.
#[derive(Default)]
struct Listing {
    run: Key,
    makers: HashSet<String>,
    /// By frame, from every maker.
    files: HashMap<Key, Vec<Stored>>,
}

impl Listing {
    /// The makers of `take`. If none is there under its name, as in a cache that was put together by hand, all count.
    fn makers_of(&self, take: &Take) -> HashSet<String> {
        let named: HashSet<String> =
            self.makers.iter().filter(|maker| take.is_made_by(self.run, maker)).cloned().collect();
        if named.is_empty() && !take.is_unfinished { self.makers.clone() } else { named }
    }
}

impl Takes {
    pub fn inventory(&self) -> Inventory<'_> {
        Inventory { takes: self, runs: HashMap::new() }
    }
}

impl Inventory<'_> {
    fn run(&mut self, run: Key) -> &Listing {
        self.runs.entry(run).or_insert_with(|| {
            let mut listing = Listing { run, ..Listing::default() };
            let folders = self.takes.folders.all().map(|root| root.join(BAKED).join(run.to_string()));
            for folder in folders.flat_map(|folder| children(&folder)) {
                let maker = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                for path in children(&folder) {
                    if let Some((key, metadata)) = key_of(&path).zip(path.metadata().ok()) {
                        let stored = Stored { path, bytes: metadata.len(), maker: maker.clone() };
                        listing.files.entry(key).or_default().push(stored);
                    }
                }
                listing.makers.insert(maker);
            }
            listing
        })
    }

    /// Each of its runs, with each maker that has frames of it there.
    pub(super) fn makers_of(&mut self, take: &Take) -> HashSet<(Key, String)> {
        let runs = take.chains.iter().filter_map(|chain| chain.first().copied());
        runs.flat_map(|run| self.run(run).makers_of(take).into_iter().map(move |maker| (run, maker)))
            .collect()
    }

    /// The files of any maker that have the take's keys.
    pub(super) fn files_with_keys_of(&mut self, take: &Take) -> Vec<Stored> {
        let mut found = Vec::new();
        for chain in take.chains.iter().filter(|chain| !chain.is_empty()) {
            let files = &self.run(chain[0]).files;
            found.extend(chain.iter().filter_map(|key| files.get(key)).flatten().cloned());
        }
        found
    }

    /// Visits each of the take's frames and checkpoints, with the indices of its frame and of its simulation.
    fn visit(&mut self, take: &Take, mut visit: impl FnMut(&Stored, usize, usize)) {
        for (simulation, chain) in take.chains.iter().enumerate().filter(|(_, chain)| !chain.is_empty()) {
            let listing = self.run(chain[0]);
            let makers = listing.makers_of(take);
            for (index, key) in chain.iter().enumerate() {
                let files = listing.files.get(key).into_iter().flatten();
                files
                    .filter(|file| makers.contains(&file.maker))
                    .for_each(|file| visit(file, index, simulation));
            }
        }
    }

    pub(super) fn files_of(&mut self, take: &Take) -> Vec<Stored> {
        let mut found = Vec::new();
        self.visit(take, |file, _, _| found.push(file.clone()));
        found
    }

    pub fn contents(&mut self, take: &Take) -> DiskContents {
        let mut found = HashSet::new();
        let mut bytes = 0;
        self.visit(take, |file, index, simulation| {
            bytes += file.bytes;
            if file.path.extension().is_some_and(|kind| kind == "frame") {
                found.insert((index, simulation));
            }
        });
        let is_whole = |index| (0..take.chains.len()).all(|simulation| found.contains(&(index, simulation)));
        let are_there: Vec<bool> = (0..take.frames().count()).map(is_whole).collect();
        let missing: Vec<i32> = take
            .frames()
            .zip(&are_there)
            .filter(|(_, is_there)| !**is_there)
            .map(|(frame, _)| frame)
            .collect();
        DiskContents { frames_on_disk: are_there.len() - missing.len(), missing, bytes }
    }
}
