import json
import os
import subprocess
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def flotsam(tmp_path_factory):
    """Runs the program, and returns its JSON."""
    folder = str(tmp_path_factory.mktemp("home"))
    home = {**os.environ, "XDG_CACHE_HOME": folder, "XDG_DATA_HOME": folder}

    def run(*words):
        line = [os.environ["FLOTSAM"], *map(str, words), "--json"]
        done = subprocess.run(line, env=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def export(flotsam, tmp_path):
    """Exports a project of tests/data to a name, and returns the folder that that is in."""

    def run(name, *settings, project="handoff.ron", more=()):
        sets = [word for setting in settings for word in ("--set", setting)]
        flotsam("export", DATA / project, "--out", tmp_path / name, "--device", "cpu", *sets, *more)
        return tmp_path

    return run
