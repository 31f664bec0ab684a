//! The state that starts afresh with each project: its engine, playhead, scope and selection.

use std::sync::Arc;

use flotsam_graph::{Diagnostic, Document, Registry, Trace};
use flotsam_scene::Shot;

use super::engine::{Engine, Status, ViewOptions};
use super::playback::Playback;
use super::scope::Scope;
use super::services::Services;
use super::stirring::StrokeRecorder;
use super::viewing::{ViewedNode, is_viewer_node};

pub struct Session {
    pub engine: Engine,
    pub status: Status,
    /// Says what the engine is preparing.
    pub trace: Arc<Trace>,
    pub playback: Playback,
    pub stroke: StrokeRecorder,

    pub scope: Scope,
    pub selection: Vec<String>,
    pub viewed: Option<ViewedNode>,
    /// The compiler's name for the viewed node.
    pub viewed_name: Option<String>,
    /// The render node that was selected last, by the compiler's name.
    pub picture: Option<String>,
    /// Whether the last edit was a slider's during play.
    pub is_tweaked: bool,

    /// The first frame's picture, which says where a new body has room.
    pub first_shot: Option<Arc<Shot>>,
    /// The document and the viewed node that the scope and the engine were last given.
    followed: Option<Arc<Document>>,
    followed_view: Option<ViewedNode>,
    /// The compiler's name for the node that draws the viewed node.
    viewer_node: Option<String>,
}

impl Session {
    pub fn new(services: &Services) -> Self {
        let mut resources = services.resources.clone();
        resources.trace = Arc::default();
        Self {
            trace: resources.trace.clone(),
            engine: Engine::new(
                services.registry.clone(),
                services.cache.clone(),
                resources,
                services.window.clone(),
            ),
            status: Status::default(),
            playback: Playback::playing(),
            stroke: StrokeRecorder::default(),

            scope: Scope::default(),
            selection: Vec::new(),
            viewed: None,
            viewed_name: None,
            picture: None,
            is_tweaked: false,

            first_shot: None,
            followed: None,
            followed_view: None,
            viewer_node: None,
        }
    }

    fn has_followed(&self, document: &Arc<Document>) -> bool {
        self.followed.as_ref().is_some_and(|followed| Arc::ptr_eq(followed, document))
            && self.followed_view == self.viewed
    }

    /// Makes the engine build again, since a mesh or an asset may have changed though the document did not.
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
        }
        self.selection.retain(|name| self.scope.document.nodes().contains_key(name));
    }

    /// Brings the scope and the engine in line with `document`. Says whether they were not.
    pub fn follow(&mut self, document: &Arc<Document>, registry: &Registry) -> bool {
        let is_new = !self.has_followed(document);
        if is_new {
            self.enter(document, &self.scope.path.clone(), registry);
            let (running, viewer_node) =
                self.viewed.as_ref().and_then(|viewed| viewed.apply(document, registry).ok()).unzip();
            self.viewed.take_if(|_| viewer_node.is_none());
            self.engine.submit(running.unwrap_or_else(|| document.clone()), self.is_tweaked);
            self.followed = Some(document.clone());
            self.followed_view = self.viewed.clone();
            self.viewed_name = self.viewed.as_ref().map(ViewedNode::compiled_name);
            self.viewer_node = viewer_node;
        }
        is_new
    }

    /// Hands the engine the playhead, and takes its status. While the project `is_hidden`, nothing is simulated.
    pub fn sync_engine(&mut self, options: ViewOptions, is_hidden: bool) {
        self.engine.stop_at(if is_hidden { Some(i32::MIN) } else { self.stroke.keyed });
        self.engine.look_at(
            self.playback.frame,
            ViewOptions { picture: self.viewer_node.clone().or(self.picture.clone()), ..options },
        );
        self.status = self.engine.status();
        self.status
            .view_diagnostics
            .retain(|problem| problem.is_error() || !problem.node().is_some_and(is_viewer_node));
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
            status.retention.first() == Some(&None) && status.retention.iter().any(Option::is_some);
        let is_known = status.first_shot.is_some() || has_left_the_cache || status.preview.is_some();
        !status.building
            && self.has_followed(document)
            && (is_known || status.diagnostics().any(Diagnostic::is_error))
    }
}
