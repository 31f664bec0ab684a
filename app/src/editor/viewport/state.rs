//! What the viewport remembers from pass to pass.

use eframe::egui::Pos2;
use eframe::egui_wgpu::RenderState;
use flotsam_gpu::Gpu;
use flotsam_nodes::{Graphics, Hand, ViewMode};
use flotsam_scene::{Camera, SectionPlane};
use glam::Vec3;

use super::gizmo::Handle;
use super::overlays::Overlays;
use super::projection::Projection;
use super::render_target::RenderTarget;
use crate::editor::action::Tool;

/// A gizmo's handle while it is dragged.
pub struct HandleDrag {
    /// The handle and the projection as they were when the drag began.
    pub handle: Handle,
    pub projection: Projection,
    pub origin: Pos2,
    /// How far the pointer has gone round the handle's centre, clockwise, in radians.
    pub angle: f32,
}

/// What a drag does.
pub enum Drag {
    View,
    Handle(Box<HandleDrag>),
    /// The handle of this name is dragged from this point, once the Transform that it needs is there.
    Waiting(String, Pos2),
    Body(Hand),
    Stir,
    Cancelled,
}

impl Drag {
    pub fn of_handle(handle: &Handle, origin: Pos2) -> Self {
        Self::Handle(Box::new(HandleDrag {
            handle: handle.clone(),
            projection: handle.projection,
            origin,
            angle: 0.0,
        }))
    }
}

#[derive(Default)]
pub struct Viewport {
    pub(super) target: Option<RenderTarget>,
    /// The render target of the second of two things that are compared.
    pub(super) second_target: Option<RenderTarget>,
    /// The user's own view; `None` looks through the project's camera.
    pub camera: Option<Camera>,
    pub view_mode: ViewMode,
    pub section: Option<SectionPlane>,
    pub tool: Tool,
    pub(super) snaps: bool,
    pub(super) overlays: Overlays,
    pub(super) drag: Option<Drag>,
    /// Where the pointer stirs, if it does.
    pub stir_point: Option<Vec3>,
}

impl Viewport {
    pub fn new(state: Option<&RenderState>, graphics: &Graphics) -> Self {
        Self { target: state.map(|state| RenderTarget::new(state, graphics)), ..Self::default() }
    }

    /// Draws in another window from now on.
    pub fn move_to(&mut self, state: Option<&RenderState>, graphics: &Graphics) {
        self.target = state.map(|state| RenderTarget::new(state, graphics));
        self.second_target = None;
        self.drag = None;
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.target.as_ref().map(|target| &target.gpu)
    }

    /// The user's hold on a body.
    pub fn hand(&self) -> Option<&Hand> {
        if let Some(Drag::Body(hand)) = &self.drag { Some(hand) } else { None }
    }
}
