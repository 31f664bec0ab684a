//! MP4 files, which ffmpeg encodes.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use flotsam_graph::Diagnostic;

use crate::gate::{Draft, cannot_write};

const ENCODER: &str = "libx264";
/// The encoder's constant rate factor. A lower one gives a better picture and a larger file.
const RATE_FACTOR: &str = "16";
/// Players expect the matrix and the primaries of BT.709; the pixels keep sRGB's curve. The tags go on the
/// frames, since newer versions of ffmpeg take them from there and not from its options.
const COLOUR: &str = "scale=out_color_matrix=bt709:out_range=tv,format=yuv420p,\
                      setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1";

pub(super) fn find_ffmpeg() -> Result<(), Diagnostic> {
    let missing = |error| {
        Diagnostic::error(format!(
            "MP4 needs ffmpeg on the PATH, and it could not be run: {error}. Install it, or render to PNG"
        ))
    };
    let listing = Command::new("ffmpeg").args(["-hide_banner", "-encoders"]).stdin(Stdio::null()).output();
    if listing.map_err(missing)?.stdout.split(u8::is_ascii_whitespace).any(|word| word == ENCODER.as_bytes())
    {
        return Ok(());
    }
    Err(Diagnostic::error(format!(
        "MP4 needs an ffmpeg with the H.264 encoder {ENCODER}, and the one on the PATH has none. \
         Install a GPL build of ffmpeg, or render to PNG"
    )))
}

/// Video needs even sides, so an odd picture has its last column or row repeated.
fn filters(size: [u32; 2]) -> String {
    match size.map(|side| side % 2) {
        [0, 0] => COLOUR.to_owned(),
        [right, bottom] => format!(
            "format=gbrp,pad=iw+{right}:ih+{bottom},\
             fillborders=right={right}:bottom={bottom}:mode=smear,{COLOUR}"
        ),
    }
}

/// 23.976, 29.97 and their like are short for the rates of NTSC, which are 1000/1001 of a multiple of 6.
fn frame_rate(fps: f64) -> String {
    let whole = (fps * 1.001).round();
    let is_ntsc = whole > 0.0 && whole % 6.0 == 0.0 && (fps - whole / 1.001).abs() < 0.005;
    if is_ntsc { format!("{}/1001", 1000.0 * whole) } else { fps.to_string() }
}

pub(super) struct Movie {
    /// Dropped after ffmpeg has been ended.
    draft: Option<Draft>,
    path: PathBuf,
    encoder: Child,
}

impl Movie {
    pub fn start(draft: Draft, size: [u32; 2], fps: f64) -> Result<Self, Diagnostic> {
        let [width, height] = size;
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
                &frame_rate(fps),
                "-i",
                "pipe:0",
            ])
            .args(["-vf", &filters(size), "-c:v", ENCODER, "-crf", RATE_FACTOR])
            .args(["-movflags", "+faststart", "-f", "mp4"])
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
        let errors =
            self.encoder.stderr.take().and_then(|pipe| io::read_to_string(pipe).ok()).unwrap_or_default();
        match self.encoder.wait().map_err(|error| cannot_write(&self.path, &error))? {
            status if status.success() => Ok(()),
            status => Err(Diagnostic::error(format!("ffmpeg failed ({status}): {}", errors.trim()))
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
