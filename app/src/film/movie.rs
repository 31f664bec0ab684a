//! MP4 files, which ffmpeg encodes.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use flotsam_graph::Diagnostic;

use crate::gate::{Draft, cannot_write};

/// Video needs even sides, and players expect the colours of BT.709.
const FILTERS: &str = "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p";
const TAGS: [&str; 6] = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "iec61966-2-1"];

pub(super) fn find_ffmpeg() -> Result<(), Diagnostic> {
    let missing = |error| {
        Diagnostic::error(format!(
            "MP4 needs ffmpeg on the PATH, and it could not be run: {error}. Install it, or render to PNG"
        ))
    };
    Command::new("ffmpeg").arg("-version").stdin(Stdio::null()).output().map(drop).map_err(missing)
}

pub(super) struct Movie {
    /// Dropped after ffmpeg has been ended.
    draft: Option<Draft>,
    path: PathBuf,
    encoder: Child,
}

impl Movie {
    pub fn start(draft: Draft, [width, height]: [u32; 2], fps: f64) -> Result<Self, Diagnostic> {
        let path = draft.path().to_owned();
        // Without this, ffmpeg would take a name with a colon for an address.
        let mut output = std::ffi::OsString::from("file:");
        output.push(draft.file());
        let encoder = Command::new("ffmpeg")
            .args(["-y", "-loglevel", "error", "-f", "rawvideo", "-pixel_format", "rgba"])
            .args([
                "-video_size",
                &format!("{width}x{height}"),
                "-framerate",
                &fps.to_string(),
                "-i",
                "pipe:0",
            ])
            .args(["-vf", FILTERS, "-crf", "16", "-movflags", "+faststart", "-f", "mp4"])
            .args(TAGS)
            .arg(output)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        Ok(Self { encoder: encoder.map_err(|error| cannot_write(&path, &error))?, path, draft: Some(draft) })
    }

    pub fn add(&mut self, rgba: &[u8]) -> Result<(), Diagnostic> {
        match self.encoder.stdin.as_mut().map(|input| input.write_all(rgba)) {
            Some(Err(error)) => self.wait().and(Err(cannot_write(&self.path, &error))),
            _ => Ok(()),
        }
    }

    fn wait(&mut self) -> Result<(), Diagnostic> {
        self.encoder.stdin = None;
        let said =
            self.encoder.stderr.take().and_then(|own| io::read_to_string(own).ok()).unwrap_or_default();
        match self.encoder.wait().map_err(|error| cannot_write(&self.path, &error))? {
            status if status.success() => Ok(()),
            status => Err(Diagnostic::error(format!("ffmpeg failed ({status}): {}", said.trim()))
                .in_file(Some(&self.path), None)),
        }
    }

    pub fn finish(mut self) -> Result<PathBuf, Diagnostic> {
        self.wait()?;
        self.draft.take().map_or(Ok(()), Draft::finish)?;
        Ok(self.path.clone())
    }
}

impl Drop for Movie {
    fn drop(&mut self) {
        self.encoder.kill().and_then(|()| self.encoder.wait()).ok();
    }
}
