//! All that starts afresh with each project, and its exchange with the engine.

use std::sync::Arc;

use eframe::egui;
use flotsam_formats::Shot;
use flotsam_graph::{Cache, Diagnostic, Document, Registry, Resources, Trace};

use super::canvas::Canvas;
use super::engine::{Engine, Interest, Status};
use super::panels::Curves;
use super::playback::Playback;
use super::scope::Scope;
use super::stirring::Stirring;
use super::viewing::{Viewed, is_eye};

pub struct Scene {
    pub engine: Engine,
    pub status: Status,
    /// The engine's, which says what it is preparing.
    pub trace: Arc<Trace>,
    pub playback: Playback,
    pub stirring: Stirring,
    pub canvas: Canvas,
    pub curves: Curves,
    pub scope: Scope,
    pub selection: Vec<String>,
    pub viewed: Option<Viewed>,
    /// The render node that was selected last, by the compiler's name.
    pub picture: Option<String>,
    /// Whether the last edit was a slider's during play.
    pub is_tweaked: bool,
    /// Whether two takes have the viewport, so that nothing need be simulated.
    pub is_hidden: bool,
    /// The first frame's picture, which says where a new body has room.
    pub first_shot: Option<Arc<Shot>>,
    /// What the scope and the engine were last given, and the picture of the viewed node there.
    followed: Option<(Arc<Document>, Option<Viewed>)>,
    eye: Option<String>,
}

impl Scene {
    pub fn new(
        registry: &Arc<Registry>,
        cache: &Arc<Cache>,
        resources: &Resources,
        window: &egui::Context,
    ) -> Self {
        let mut resources = resources.clone();
        resources.trace = Arc::default();
        Self {
            trace: resources.trace.clone(),
            engine: Engine::new(registry.clone(), cache.clone(), resources, window.clone()),
            status: Status::default(),
            playback: Playback::playing(),
            stirring: Stirring::default(),
            canvas: Canvas::default(),
            curves: Curves::default(),
            scope: Scope::default(),
            selection: Vec::new(),
            viewed: None,
            picture: None,
            is_tweaked: false,
            is_hidden: false,
            first_shot: None,
            followed: None,
            eye: None,
        }
    }

    fn has_followed(&self, document: &Arc<Document>) -> bool {
        self.followed
            .as_ref()
            .is_some_and(|(own, viewed)| Arc::ptr_eq(own, document) && *viewed == self.viewed)
    }

    /// For when a mesh or an asset may have changed though the document did not.
    pub fn forget_files(&mut self) {
        self.followed = None;
        self.is_tweaked = false;
    }

    pub fn enter(&mut self, document: &Arc<Document>, path: &[String], registry: &Registry) {
        let before = std::mem::replace(&mut self.scope, Scope::new(document, path, registry));
        if before.path != self.scope.path {
            // Leaving a group selects it.
            self.selection = before
                .path
                .strip_prefix(&self.scope.path[..])
                .and_then(<[String]>::first)
                .cloned()
                .into_iter()
                .collect();
            self.canvas.refit();
        }
        self.selection.retain(|name| self.scope.document.nodes().contains_key(name));
    }

    /// Brings the scope and the engine in line with `document`. Says whether they were not.
    pub fn follow(&mut self, document: &Arc<Document>, registry: &Registry) -> bool {
        let is_new = !self.has_followed(document);
        if is_new {
            self.enter(document, &self.scope.path.clone(), registry);
            let (running, eye) =
                self.viewed.as_ref().and_then(|viewed| viewed.apply(document, registry).ok()).unzip();
            self.viewed.take_if(|_| eye.is_none());
            self.engine.submit(running.unwrap_or_else(|| document.clone()), self.is_tweaked);
            self.followed = Some((document.clone(), self.viewed.clone()));
            self.eye = eye;
        }
        is_new
    }

    /// Hands the engine the playhead, and takes its news.
    pub fn exchange(&mut self, interest: Interest) {
        self.engine.stop_at(if self.is_hidden { Some(i32::MIN) } else { self.stirring.keyed });
        self.engine.look_at(
            self.playback.frame,
            Interest { picture: self.eye.clone().or(self.picture.clone()), ..interest },
        );
        self.status = self.engine.status();
        self.status.view_diagnostics.retain(|own| own.is_error() || !own.node().is_some_and(is_eye));
        self.first_shot = self.status.first_shot.clone().or(self.first_shot.take());
    }

    pub fn go_to(&mut self, frame: i32) {
        let timeline = self.status.timeline();
        self.playback.frame = frame.clamp(timeline.start, timeline.end);
        self.playback.playing = false;
        self.engine.end_preview();
    }

    /// Whether the first frame of `document` is known, or will never be.
    pub fn is_settled(&self, document: &Arc<Document>) -> bool {
        let status = &self.status;
        let has_left_the_cache =
            status.held.first() == Some(&None) && status.held.iter().any(Option::is_some);
        let is_known = status.first_shot.is_some() || has_left_the_cache || status.preview.is_some();
        !status.building
            && self.has_followed(document)
            && (is_known || status.diagnostics().any(Diagnostic::is_error))
    }
}
