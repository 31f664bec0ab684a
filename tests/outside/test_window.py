"""The real window, on an X server of its own."""

import os
import subprocess
import time
from pathlib import Path

import pytest

PROJECTS = Path(__file__).parents[2] / "projects"
# Only a guard against hanging.
PATIENCE_SECONDS = 300


class Editor:
    def __init__(self, folder, display, *words, **variables):
        self.cache = folder / "cache"
        self.log = folder / "log"
        homes = {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA")}
        self.env = {**os.environ, **homes, **variables, "DISPLAY": display}
        self.env.pop("WAYLAND_DISPLAY", None)
        line = [os.environ["FLOTSAM"], *map(str, words), "--cache", str(self.cache)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(line, env=self.env, stderr=log)

    def xdotool(self, *words):
        line = ["xdotool", *map(str, words)]
        return subprocess.run(line, env=self.env, capture_output=True, text=True).stdout.strip()

    def wait(self, found):
        began = time.monotonic()
        while not (result := found()):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() - began < PATIENCE_SECONDS, self.log.read_text()
            time.sleep(0.05)
        return result

    def window(self):
        return self.xdotool("search", "--onlyvisible", "--name", "Flotsam")

    def frames(self, maker=""):
        """How many frames a maker with this in its name has stored."""
        stored = [Path(folder, name) for folder, _, names in os.walk(self.cache) for name in names]
        return sum(path.suffix == ".frame" and maker in path.parent.name for path in stored)

    def wait_for_another_frame(self, maker):
        before = self.frames(maker)
        self.wait(lambda: self.frames(maker) > before)


@pytest.fixture
def editor(tmp_path):
    """Opens the editor with some arguments and environment variables."""
    # Without `-noreset`, the server restarts whenever its last client leaves, and turns the editor away meanwhile.
    line = ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp", "-noreset"]
    server = subprocess.Popen(line, stdout=subprocess.PIPE, text=True)
    display = f":{server.stdout.readline().strip()}"
    processes = [server]

    def start(*words, **variables):
        started = Editor(tmp_path, display, *words, **variables)
        processes.append(started.process)
        return started

    yield start
    for process in reversed(processes):
        process.terminate()
        process.wait()


def test_the_window_survives_30_resizes_while_the_gpu_simulates(editor):
    duck = editor(PROJECTS / "duck.ron", "--device", "gpu")
    window = duck.wait(duck.window)
    duck.wait_for_another_frame("-gpu-")
    for resize in range(30):
        duck.xdotool("windowsize", window, 820 + 37 * (resize % 7), 540 + 29 * (resize % 5))
        # So that no two are merged into one, and each meets a running simulation.
        time.sleep(0.3)
        if resize % 5 == 4:
            duck.wait_for_another_frame("-gpu-")
    assert duck.window() == window, duck.log.read_text()
    assert "panicked" not in duck.log.read_text()
    assert "could not be drawn" not in duck.log.read_text()


@pytest.mark.parametrize(("device", "successor"), [("auto", "-cpu-"), ("gpu", "-gpu-")])
def test_the_window_comes_back_after_its_device_is_lost(editor, device, successor):
    project = PROJECTS.parent / "tests/data/every_node.ron"
    settings = ["--set", "timeline.end=500", "--device", device]
    # An inflow could fill this, so it is large enough for `auto` to choose the GPU.
    settings += ["--set", "tank.size=(9,3,9)"] if device == "auto" else []
    variables = {"FLOTSAM_LOSE_GPU_AT_FRAME": "3", "FLOTSAM_TRUST_SOFTWARE_GPU": "untested"}
    tank = editor(project, *settings, **variables)
    first = tank.wait(tank.window)
    tank.wait(lambda: tank.window() not in ("", first))
    # More than the 12 that are made ahead of the playhead, so the new window plays.
    before = tank.frames(successor)
    tank.wait(lambda: tank.frames(successor) > before + 15)


def test_quitting_ends_the_program_and_opens_no_other_window(editor):
    tank = editor(PROJECTS / "tank.ron")
    tank.wait_for_another_frame("-cpu-")
    tank.xdotool("windowfocus", "--sync", tank.wait(tank.window), "key", "ctrl+q")
    assert tank.process.wait(PATIENCE_SECONDS) == 0
