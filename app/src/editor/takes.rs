//! The cache's takes as the editor knows them, and those that the viewport compares.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use flotsam_graph::{Diagnostic, PruneOptions, Registry, Selection, Take, Takes};

use super::engine::{Engine, Status, ViewOptions};
use super::project::Project;
use super::services::Services;

/// How often the list is read again, since other processes change it too.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_LISTED: usize = 200;

pub struct TakeSummary {
    pub take: Take,
    pub frames_on_disk: usize,
    pub bytes: u64,
    pub is_busy: bool,
}

/// A take in the viewport. Its engine only reads frames.
pub struct ComparedTake {
    pub take: Take,
    engine: Engine,
    pub status: Status,
}

enum Message {
    List(Vec<TakeSummary>),
    Problems(Vec<Diagnostic>),
}

pub struct TakeList {
    pub listed: Option<Vec<TakeSummary>>,
    pub shows_all: bool,
    /// The viewport compares at most two takes.
    pub compared: Vec<ComparedTake>,
    /// When the list arrived. It is `None` while a newer one is on its way.
    listed_at: Option<Instant>,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
}

impl Default for TakeList {
    fn default() -> Self {
        let listed_at = Instant::now().checked_sub(REFRESH_INTERVAL).or(Some(Instant::now()));
        let (sender, receiver) = channel();
        Self { listed: None, shows_all: false, compared: Vec::new(), listed_at, sender, receiver }
    }
}

fn list(takes: &Takes, project: Option<&Path>) -> Vec<TakeSummary> {
    let is_wanted = |take: &Take| project.is_none_or(|project| project == Path::new(&take.project));
    let mut inventory = takes.inventory();
    let summarise = |take: Take| {
        let contents = inventory.contents(&take);
        TakeSummary {
            frames_on_disk: contents.frames_on_disk,
            bytes: contents.bytes,
            is_busy: takes.is_busy(&take),
            take,
        }
    };
    takes.list().0.into_iter().filter(is_wanted).take(MAX_LISTED).map(summarise).collect()
}

impl TakeList {
    /// Whether two takes fill the viewport.
    pub fn hides_project(&self) -> bool {
        self.compared.len() == 2
    }

    /// Does `work`, which returns its warnings, on another thread, and then lists the takes.
    fn run_and_list(
        &mut self,
        services: &Services,
        project: &Project,
        work: impl FnOnce(&Takes, &Registry) -> Result<Vec<Diagnostic>, Diagnostic> + Send + 'static,
    ) {
        let Some(takes) = services.cache.takes() else { return };
        let file = project.file().and_then(|file| std::path::absolute(file).ok()).unwrap_or_default();
        let only_project = (!self.shows_all).then_some(file);
        let sender = self.sender.clone();
        let registry = services.registry.clone();
        let window = services.window.clone();
        self.listed_at = None;
        std::thread::spawn(move || {
            let problems = work(&takes, &registry).unwrap_or_else(|error| vec![error]);
            if !problems.is_empty() {
                sender.send(Message::Problems(problems)).ok();
            }
            sender.send(Message::List(list(&takes, only_project.as_deref()))).ok();
            window.request_repaint();
        });
    }

    /// Takes what the other threads have sent. Returns the text of the latest problems.
    pub fn receive(&mut self) -> Option<String> {
        let mut text = None;
        for message in self.receiver.try_iter() {
            match message {
                Message::List(listed) => {
                    self.listed = Some(listed);
                    self.listed_at = Some(Instant::now());
                }
                Message::Problems(problems) => {
                    text = Some(problems.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join(". "));
                }
            }
        }
        text
    }

    /// Lists the takes again if the list is old.
    pub fn refresh(&mut self, services: &Services, project: &Project) {
        services.window.request_repaint_after(REFRESH_INTERVAL);
        if self.listed_at.is_some_and(|time| time.elapsed() >= REFRESH_INTERVAL) {
            self.run_and_list(services, project, |_, _| Ok(Vec::new()));
        }
    }

    /// Has each compared take show the frame that is `elapsed` frames after its first, and takes its status.
    pub fn sync_engines(&mut self, elapsed: i32, options: &ViewOptions) {
        for compared in &mut self.compared {
            compared.status = compared.engine.status();
            compared.engine.look_at(compared.take.frames().start().saturating_add(elapsed), options.clone());
        }
    }

    pub fn label(
        &mut self,
        take: Take,
        name: Option<String>,
        is_pinned: Option<bool>,
        services: &Services,
        project: &Project,
    ) {
        self.run_and_list(services, project, move |takes, registry| {
            takes.label(&take.id, name.as_deref(), is_pinned, registry).map(|(_, warnings)| warnings)
        });
    }

    pub fn delete(&mut self, take: Take, services: &Services, project: &Project) {
        self.compared.retain(|compared| compared.take.id != take.id);
        let options = PruneOptions { takes: Selection::These(vec![take.id]), ..PruneOptions::default() };
        self.run_and_list(services, project, move |takes, _| takes.prune(&options).map(|_| Vec::new()));
    }

    /// Starts or stops comparing `take`. A third take replaces the first.
    pub fn toggle_comparison(&mut self, take: Take, services: &Services) -> Result<(), Diagnostic> {
        let Services { cache, registry, resources, window, .. } = services;
        let Some(takes) = cache.takes() else { return Ok(()) };
        if let Some(index) = self.compared.iter().position(|compared| compared.take.id == take.id) {
            self.compared.remove(index);
            return Ok(());
        }
        let document = Arc::new(takes.document(&take, registry)?);
        let frames = Arc::new(cache.of_take(&take, cache.memory_limit() / 2));
        let engine = Engine::new(registry.clone(), frames, resources.clone(), window.clone());
        engine.stop_at(Some(i32::MIN));
        engine.submit(document, false);
        self.compared.drain(..self.compared.len().saturating_sub(1));
        self.compared.push(ComparedTake { take, engine, status: Status::default() });
        Ok(())
    }
}
