//! A folder to run the program in.

use std::path::{Path, PathBuf};
use std::process::Command;

use flotsam_tests::in_repository;
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_flotsam-under-test");

/// A folder with a copy of the every-node project as `scene.ron`.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::fs::copy(in_repository("tests/data/every_node.ron"), desk.path("scene.ron")).unwrap();
        std::fs::copy(in_repository("tests/data/wedge.obj"), desk.path("wedge.obj")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn replace(&self, name: &str, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        std::fs::write(self.path(name), text.replace(from, to)).unwrap();
    }

    /// The program with these arguments, run in this folder with no display.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(Path::new(PROGRAM), line)
    }

    /// A [`command`](Self::command) for another build of the program.
    pub fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", self.path("home"))
            .env("XDG_DATA_HOME", self.path("home"))
            .env("XDG_CONFIG_HOME", self.path("settings"));
        // Mesa would compile every shader again for each new cache folder.
        command.env("MESA_SHADER_CACHE_DIR", dirs::cache_dir().unwrap_or_else(|| self.path("home")));
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }

    /// The exit status and the JSON.
    pub fn run(&self, line: &str) -> (i32, Value) {
        let output = self.command(line).arg("--json").output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        (
            output.status.code().unwrap(),
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{line}: {errors}")),
        )
    }

    pub fn ok(&self, line: &str) -> Value {
        let (status, json) = self.run(line);
        assert_eq!(status, 0, "{line}: {json}");
        json
    }
}
