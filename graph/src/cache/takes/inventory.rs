//! Which of the takes' frames are on disk. Takes share runs, so each run's folder is read once for all of them.

use std::collections::HashMap;
use std::path::PathBuf;

use super::{Take, Takes};
use crate::cache::disk::{BAKED, children, key_of};
use crate::compile::Key;

/// A frame or a checkpoint.
#[derive(Clone)]
pub(super) struct Stored {
    pub path: PathBuf,
    pub bytes: u64,
}

/// What the cache has of one take.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stock {
    pub frames_on_disk: usize,
    /// The numbers of the other frames.
    pub missing: Vec<i32>,
    /// Of its frames and their checkpoints.
    pub bytes: u64,
}

pub struct Inventory<'a> {
    takes: &'a Takes,
    /// By run, and then by frame: the files of every maker.
    runs: HashMap<Key, HashMap<Key, Vec<Stored>>>,
}

impl Takes {
    pub fn inventory(&self) -> Inventory<'_> {
        Inventory { takes: self, runs: HashMap::new() }
    }
}

impl Inventory<'_> {
    fn run(&mut self, run: Key) -> &HashMap<Key, Vec<Stored>> {
        self.runs.entry(run).or_insert_with(|| {
            let mut files = HashMap::<Key, Vec<Stored>>::new();
            let folders = self.takes.folders.all().map(|root| root.join(BAKED).join(run.to_string()));
            for path in folders.flat_map(|folder| children(&folder)).flat_map(|maker| children(&maker)) {
                if let Some((key, about)) = key_of(&path).zip(path.metadata().ok()) {
                    files.entry(key).or_default().push(Stored { path, bytes: about.len() });
                }
            }
            files
        })
    }

    pub(super) fn files_of(&mut self, take: &Take) -> Vec<Stored> {
        let mut found = Vec::new();
        for chain in take.chains.iter().filter(|chain| !chain.is_empty()) {
            let files = self.run(chain[0]);
            found.extend(chain.iter().filter_map(|key| files.get(key)).flatten().cloned());
        }
        found
    }

    pub fn stock(&mut self, take: &Take) -> Stock {
        let mut are_there = vec![true; take.frames().count()];
        let mut bytes = 0;
        for chain in take.chains.iter().filter(|chain| !chain.is_empty()) {
            let files = self.run(chain[0]);
            for (is_there, key) in are_there.iter_mut().zip(chain) {
                let stored = files.get(key).map_or(&[][..], Vec::as_slice);
                *is_there &=
                    stored.iter().any(|file| file.path.extension().is_some_and(|kind| kind == "frame"));
                bytes += stored.iter().map(|file| file.bytes).sum::<u64>();
            }
        }
        let missing: Vec<i32> = take
            .frames()
            .zip(&are_there)
            .filter(|(_, is_there)| !**is_there)
            .map(|(frame, _)| frame)
            .collect();
        Stock { frames_on_disk: are_there.len() - missing.len(), missing, bytes }
    }
}
