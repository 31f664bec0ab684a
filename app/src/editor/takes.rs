//! The cache's takes as the editor knows them, and those that the viewport compares.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use flotsam_graph::{Diagnostic, Document, PruneOptions, Registry, Selection, Take, Takes};

use super::Editor;
use super::engine::{Engine, Interest, Status};

/// Other processes change the list too.
const REFRESH: Duration = Duration::from_secs(1);
const MOST_LISTED: usize = 200;

pub struct Listed {
    pub take: Take,
    pub frames_on_disk: usize,
    pub bytes: u64,
    pub is_busy: bool,
}

/// What the user asks of a take.
#[derive(Clone)]
pub enum Wish {
    Name(String),
    Pin(bool),
    Delete,
    /// Or stop comparing it.
    Compare,
    Restore,
}

/// A take in the viewport. Its engine only reads frames.
pub struct Rival {
    pub take: Take,
    engine: Engine,
    pub status: Status,
}

enum News {
    List(Vec<Listed>),
    Trouble(Vec<Diagnostic>),
}

pub struct Shelf {
    pub listed: Option<Vec<Listed>>,
    pub shows_all: bool,
    /// At most two.
    pub rivals: Vec<Rival>,
    /// When the list last came, unless another is on its way.
    arrived: Option<Instant>,
    news: (Sender<News>, Receiver<News>),
}

impl Default for Shelf {
    fn default() -> Self {
        let arrived = Instant::now().checked_sub(REFRESH).or(Some(Instant::now()));
        Self { listed: None, shows_all: false, rivals: Vec::new(), arrived, news: channel() }
    }
}

fn list(takes: &Takes, project: Option<&Path>) -> Vec<Listed> {
    let is_own = |take: &Take| project.is_none_or(|own| own == Path::new(&take.project));
    let mut inventory = takes.inventory();
    let measured = |take: Take| {
        let contents = inventory.contents(&take);
        Listed {
            frames_on_disk: contents.frames_on_disk,
            bytes: contents.bytes,
            is_busy: takes.is_busy(&take),
            take,
        }
    };
    takes.list().0.into_iter().filter(is_own).take(MOST_LISTED).map(measured).collect()
}

impl Editor {
    /// Does `work` on a thread of its own, and then lists the takes. It returns any warnings.
    fn on_shelf(
        &mut self,
        work: impl FnOnce(&Takes, &Registry) -> Result<Vec<Diagnostic>, Diagnostic> + Send + 'static,
    ) {
        let Some(takes) = self.cache.takes() else { return };
        let project = self.project.file().and_then(|own| std::path::absolute(own).ok()).unwrap_or_default();
        let project = (!self.shelf.shows_all).then_some(project);
        let news = self.shelf.news.0.clone();
        let registry = self.registry.clone();
        let window = self.window.clone();
        self.shelf.arrived = None;
        std::thread::spawn(move || {
            let troubles = work(&takes, &registry).unwrap_or_else(|error| vec![error]);
            if !troubles.is_empty() {
                news.send(News::Trouble(troubles)).ok();
            }
            news.send(News::List(list(&takes, project.as_deref()))).ok();
            window.request_repaint();
        });
    }

    pub(super) fn follow_takes(&mut self, is_shown: bool) {
        while let Ok(news) = self.shelf.news.1.try_recv() {
            match news {
                News::List(listed) => {
                    self.shelf.listed = Some(listed);
                    self.shelf.arrived = Some(Instant::now());
                }
                News::Trouble(troubles) => self
                    .notify(troubles.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join(". "), true),
            }
        }
        if is_shown {
            self.window.request_repaint_after(REFRESH);
            if self.shelf.arrived.is_some_and(|at| at.elapsed() >= REFRESH) {
                self.on_shelf(|_, _| Ok(Vec::new()));
            }
        }
        let elapsed = self.scene.playback.frame.saturating_sub(self.scene.status.timeline().start).max(0);
        for rival in &mut self.shelf.rivals {
            rival.status = rival.engine.status();
            let interest = Interest {
                picture: self.scene.picture.clone(),
                section: self.viewport.section,
                ..Interest::default()
            };
            rival.engine.look_at(rival.take.frames().start().saturating_add(elapsed), interest);
        }
    }

    pub(super) fn grant(&mut self, take: Take, wish: Wish) -> Result<(), Diagnostic> {
        let Some(takes) = self.cache.takes() else { return Ok(()) };
        let compared = self.shelf.rivals.iter().position(|own| own.take.id == take.id);
        match wish {
            Wish::Name(name) => self.on_shelf(move |takes, registry| {
                takes.label(&take.id, Some(&name), None, registry).map(|(_, warnings)| warnings)
            }),
            Wish::Pin(is_pinned) => self.on_shelf(move |takes, registry| {
                takes.label(&take.id, None, Some(is_pinned), registry).map(|(_, warnings)| warnings)
            }),
            Wish::Delete => {
                compared.map(|at| self.shelf.rivals.remove(at));
                let wish = PruneOptions { takes: Selection::These(vec![take.id]), ..PruneOptions::default() };
                self.on_shelf(move |takes, _| takes.prune(&wish).map(|_| Vec::new()));
            }
            Wish::Compare if let Some(at) = compared => drop(self.shelf.rivals.remove(at)),
            Wish::Compare => {
                let document = Arc::new(takes.document(&take, &self.registry)?);
                let engine = Engine::new(
                    self.registry.clone(),
                    Arc::new(self.cache.of_take(&take, self.cache.memory_limit() / 2)),
                    self.resources.clone(),
                    self.window.clone(),
                );
                engine.stop_at(Some(i32::MIN));
                engine.submit(document, false);
                self.shelf.rivals.drain(..self.shelf.rivals.len().saturating_sub(1));
                self.shelf.rivals.push(Rival { take, engine, status: Status::default() });
            }
            Wish::Restore => {
                let unsaved = takes.settings(&take)?.moved_to(None, &self.registry);
                let document: Document = unsaved.moved_to(self.project.document().path(), &self.registry);
                self.project.history.replace(document);
                self.notify(
                    format!("The project is as it was for take {}. Undo takes that back", take.title()),
                    false,
                );
            }
        }
        Ok(())
    }
}
