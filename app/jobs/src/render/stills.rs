//! Small pictures of a few frames, for contact sheets and pages.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use flotsam_graph::{Diagnostic, Plan};
use flotsam_nodes::Graphics;
use flotsam_render::Offscreen;
use flotsam_scene::Shot;
use image::RgbaImage;

use super::renderer::Renderer;
use crate::FrameContext;
use crate::product::{Product, with_lead_in};

/// The length of a still's longer side, in pixels.
const LONGEST_SIDE: f32 = 480.0;

pub struct Stills {
    renderer: Renderer,
    node: Option<usize>,
    frames: Vec<i32>,
    needed: RangeInclusive<i32>,
    /// Each comes after its simulated time.
    pub pictures: Vec<(f64, RgbaImage)>,
}

impl Stills {
    /// `frames` are in order, and there is at least one.
    pub fn new(
        plan: &Plan,
        node: Option<usize>,
        frames: Vec<i32>,
        graphics: &Graphics,
    ) -> Result<Self, Diagnostic> {
        let renderer = Renderer::new(graphics).map_err(|error| Diagnostic::error(error.to_string()))?;
        let needed = with_lead_in(plan, node.as_slice(), &(frames[0]..=frames[frames.len() - 1]));
        Ok(Self { renderer, node, frames, needed, pictures: Vec::new() })
    }
}

impl Product for Stills {
    fn needed(&self) -> RangeInclusive<i32> {
        self.needed.clone()
    }

    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        if !self.frames.contains(&context.frame) {
            return self.node.map_or(Ok(()), |node| context.lead_in(node));
        }
        let mut shot = Shot::clone(&*context.shot(self.node)?);
        let scale = LONGEST_SIDE / shot.size[0].max(shot.size[1]) as f32;
        shot.size = shot.size.map(|side| (side as f32 * scale).round().max(1.0) as u32);
        let picture =
            RgbaImage::from_raw(shot.size[0], shot.size[1], self.renderer.draw(&shot, Offscreen::picture)?);
        if let Some(picture) = picture {
            self.pictures.push((context.program.plan().timeline.time(context.frame), picture));
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.pictures.clear();
    }

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        Ok(Vec::new())
    }
}
