//! Pictures and movies of a project's frames, for `flotsam render` and the editor alike.

mod movie;
mod renderer;
mod stills;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use flotsam_formats::{encode_exr, encode_png};
use flotsam_graph::{Diagnostic, Plan};
use flotsam_nodes::Graphics;
use flotsam_render::Offscreen;
use movie::Movie;
use renderer::Renderer;
pub use stills::Stills;

use crate::FrameContext;
use crate::gate::{self, Gate, Kind, cannot_write};
use crate::names::Pattern;
use crate::product::{Product, with_lead_in};

pub const EXTENSIONS: &[&str] = &["png", "exr", "mp4"];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Png,
    Exr,
    Mp4,
}

/// What is to be rendered, and where to.
pub struct RenderRequest {
    format: Format,
    /// Each render node, or none for the plain picture, with its files' names.
    views: Vec<(Option<usize>, Pattern)>,
    frames: RangeInclusive<i32>,
    /// `frames`, and the earlier ones that they depend on.
    pub needed: RangeInclusive<i32>,
}

impl RenderRequest {
    /// The error says what is wrong with the `pattern`.
    pub fn new(
        plan: &Plan,
        nodes: &[usize],
        pattern: &str,
        frames: RangeInclusive<i32>,
    ) -> Result<Self, &'static str> {
        let pattern = Pattern::new(pattern);
        let format = match &*pattern.extension() {
            "png" => Format::Png,
            "exr" => Format::Exr,
            "mp4" => Format::Mp4,
            _ => return Err("the name must end in .png, .exr or .mp4"),
        };
        match (format, pattern.is_numbered()) {
            (Format::Mp4, true) => return Err("a movie is one file, so its name has no ####"),
            (Format::Png | Format::Exr, false) if frames.start() != frames.end() => {
                return Err("the name needs #### for the frame number, unless only one frame is rendered");
            }
            _ => {}
        }
        let views = match nodes {
            [] | [_] => vec![(nodes.first().copied(), pattern)],
            _ => nodes.iter().map(|&node| (Some(node), pattern.of_node(&plan.tasks[node].name))).collect(),
        };
        Ok(Self { format, views, needed: with_lead_in(plan, nodes, &frames), frames })
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.views.iter().flat_map(|(_, pattern)| pattern.paths(self.frames.clone()))
    }

    /// Refuses, before any work, what could not be written.
    pub fn prepare(&self, gate: &Gate) -> Result<(), Diagnostic> {
        if self.format == Format::Mp4 {
            movie::find_ffmpeg()?;
        }
        self.paths().try_for_each(|path| gate.check(&path, Kind::Picture).map(drop))?;
        self.paths().take(1).try_for_each(|path| gate.prepare(&path, Kind::Picture))
    }
}

/// One view of one frame.
struct Picture {
    /// A whole file, or the pixels for a movie.
    bytes: Vec<u8>,
    path: PathBuf,
    size: [u32; 2],
}

/// The product that draws frames and writes them.
pub struct Render {
    request: RenderRequest,
    gate: Gate,
    renderer: Renderer,
    /// One for each view, from the first frame on.
    movies: Vec<Movie>,
    files: Vec<PathBuf>,
}

impl Render {
    pub fn new(request: RenderRequest, gate: Gate, graphics: &Graphics) -> Result<Self, Diagnostic> {
        let renderer = Renderer::new(graphics).map_err(|error| Diagnostic::error(error.to_string()))?;
        Ok(Self { request, gate, renderer, movies: Vec::new(), files: Vec::new() })
    }

    /// What its files are.
    pub fn kind(&self) -> &'static str {
        if self.request.format == Format::Mp4 { "movies" } else { "pictures" }
    }
}

impl Product for Render {
    fn needed(&self) -> RangeInclusive<i32> {
        self.request.needed.clone()
    }

    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        let Self { request, gate, renderer, movies, files } = self;
        let frame = context.frame;
        if frame < *request.frames.start() {
            return request
                .views
                .iter()
                .filter_map(|(node, _)| *node)
                .try_for_each(|node| context.lead_in(node));
        }
        let mut drawn = Vec::new();
        for (node, pattern) in &request.views {
            let shot = context.shot(*node)?;
            let path = pattern.path(frame);
            let [width, height] = shot.size;
            let bytes = match request.format {
                Format::Png => {
                    renderer.draw(&shot, Offscreen::picture).map(|pixels| encode_png(width, height, &pixels))
                }
                Format::Exr => {
                    renderer.draw(&shot, Offscreen::light).map(|light| encode_exr(width, height, &light))
                }
                Format::Mp4 => renderer.draw(&shot, Offscreen::picture).map(Ok),
            };
            let bytes =
                bytes.map_err(|error| error.at_frame(frame))?.map_err(|error| cannot_write(&path, &error))?;
            drawn.push(Picture { bytes, path, size: shot.size });
        }
        for (view, Picture { bytes, path, size }) in drawn.into_iter().enumerate() {
            if request.format == Format::Mp4 {
                if movies.len() == view {
                    let (draft, _) = gate.start(&path, Kind::Picture)?;
                    movies.push(Movie::start(draft, size, context.program.plan().timeline.fps)?);
                }
                movies[view].add(&bytes)?;
            } else {
                gate.write(&path, Kind::Picture, &bytes)?;
                files.push(path);
            }
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.movies.clear();
        for path in self.files.drain(..) {
            gate::withdraw(&path);
        }
    }

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        self.files.drain(..).map(Ok).chain(self.movies.drain(..).map(Movie::finish)).collect()
    }
}
