"""A 2×2 wedge gives the same files on Slurm, under `openjd run` and here."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from conftest import DATA

WEDGE = [
    *("--vary", "whitewater.amount=1,4", "--vary", "column.size=(0.4,0.7,0.3),(0.3,0.5,0.3)"),
    *("--render", "shot.####.png", "--export", "water.$F4.ply", "--export", "all.usd", "--device", "cpu"),
]
# What a shell, Slurm or a template would take for its own.
ODD = 'it\'s $(touch x) `a` "%j" {{Param.X}}; é'


def results(folder):
    """All but the job itself, its cache, and the times."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    kept = [name for name in files if not name.startswith(("job/", "cache/")) and not name.endswith("result.json")]
    return {name: files[name].read_bytes() for name in kept}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(DATA / "dusk.hdr", folder)
    return shutil.copy(DATA / "every_splash.ron", folder / f"{ODD}.ron")


@pytest.fixture(scope="module")
def local(flotsam, project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    variants = flotsam("wedge", project, *WEDGE, "--out", folder)["variants"]
    assert len({variant["state_hash"] for variant in variants}) == 2
    found = results(folder)
    assert len({found[f"00{number}/shot.0008.png"] for number in "1234"}) == 4 and "sheet.png" in found
    return found


def check_same(folder, local):
    found = results(folder)
    assert sorted(found) == sorted(local)
    assert [name for name in local if found[name] != local[name]] == []


@pytest.fixture
def slurm(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("slurm"), Path(__file__).with_name("slurm")
    subprocess.run([script, "start", folder], check=True)
    yield folder / "slurm.conf"
    subprocess.run([script, "stop", folder], check=True)


def test_slurm(project, local, slurm, tmp_path):
    settings = dict(line.split("=", 1) for line in slurm.read_text().splitlines())
    sockets = [line.split() for table in ("tcp", "tcp6") for line in Path("/proc/net", table).read_text().splitlines()]
    for port in (f"{int(settings[key]):04X}" for key in ("SlurmctldPort", "SlurmdPort")):
        assert [row[1] for row in sockets if row[1].endswith(f":{port}") and row[3] == "0A"] == [f"0100007F:{port}"]

    out, within = tmp_path / ODD, {**os.environ, "SLURM_CONF": str(slurm)}
    line = [os.environ["FLOTSAM"], "submit", project, *WEDGE, "--out", out, "--to", "slurm", "--chunk", "3"]
    subprocess.run(line, env=within, check=True)
    deadline = time.monotonic() + 600
    while subprocess.check_output(["squeue", "--noheader"], env=within):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    states = subprocess.check_output(["squeue", "-h", "--states=all", "--array", "--format=%T"], env=within, text=True)
    assert states.split() == ["COMPLETED"] * (4 + 4 * 3 + 4 + 1)
    given = subprocess.check_output(["squeue", "-h", "--states=all", "--format=%C %m"], env=within, text=True)
    cores = min(len(os.sched_getaffinity(0)), 8)
    assert set(given.splitlines()) == {f"{cores} 2G", f"{cores} 3G", "1 520M"}
    check_same(out, local)


def test_open_job_description_and_a_task_that_is_run_again(flotsam, project, local, tmp_path):
    out = tmp_path / ODD
    template = flotsam("submit", project, *WEDGE, "--out", out, "--to", "openjd", "--chunk", "3")["file"]
    subprocess.run(["openjd", "check", template], check=True)
    subprocess.run(["openjd", "run", template], check=True)
    check_same(out, local)
    (out / "002/shot.0005.png").write_bytes(b"cut short")
    for step, number in [("bake", 1), ("frames", 4), ("whole", 1), ("gather", 0)]:
        flotsam("task", out / "job/job.json", step, number)
    check_same(out, local)
