"""Runs scenes of projects/bench and their peers by turns, and prints the times and the quality side by side."""

import argparse
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BENCH = HERE.parents[1] / "projects" / "bench"


@dataclass(frozen=True)
class Scene:
    # The project's control of its size, and the usual value of that.
    control: str
    size: int
    driver: str


SCENES = {
    "dam_flip": Scene("res", 64, "mantaflow.py"),
    "plume": Scene("res", 64, "mantaflow.py"),
    "dam_sph": Scene("per_metre", 46, "splishsplash.py"),
    "pile": Scene("layers", 10, "mujoco_pile.py"),
}


def last_json(command: list[str], environment: dict[str, str]) -> Any:
    # What a peer leaves in its temporary folder goes with this one.
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch} | environment
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr[-2000:]}\n{command[0]} ended with status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def run_peer(name: str, size: int, threads: int) -> Any:
    driver = str(HERE / SCENES[name].driver)
    if SCENES[name].driver != "mantaflow.py":
        return last_json([sys.executable, "-B", driver, str(size)], {"OMP_NUM_THREADS": str(threads)})
    blender = shutil.which(os.environ.get("BLENDER", "blender"))
    if blender is None:
        sys.exit("Blender is missing: install it, or name it in $BLENDER")
    # The second flag keeps the bake's script on the thread that is timed. Mantaflow's own loops stay parallel.
    command = [blender, "--background", "--debug-depsgraph-no-threads", "--factory-startup", "--threads", str(threads)]
    command += ["--python-expr", "import sys; sys.dont_write_bytecode = True"]
    command += ["--python-exit-code", "1", "--python", driver, "--", name, str(size)]
    # Blender takes its packages from the first Python on the PATH, which must be its own.
    return last_json(command, {"PATH": f"{Path(blender).resolve().parent}{os.pathsep}{os.environ['PATH']}"})


def run_flotsam(program: str, name: str, size: int, threads: int) -> tuple[Any, list[dict[str, str]]]:
    """The bake's summary, and its probes."""
    with tempfile.TemporaryDirectory() as folder:
        probes = Path(folder) / "probes.csv"
        command = [program, "bake", str(BENCH / f"{name}.ron"), "--set", f"{SCENES[name].control}={size}"]
        command += ["--threads", str(threads), "--device", "cpu", "--no-cache", "--json", "--probes", str(probes)]
        return last_json(command, {}), list(csv.DictReader(probes.read_text().splitlines()))


def read(rows: list[dict[str, str]], figure: str) -> float:
    """A figure is `PROBE@SECONDS` or `PROBE@mean`."""
    probe, when = figure.split("@")
    if when == "mean":
        return statistics.fmean(float(row[probe]) for row in rows[1:])
    return float(min(rows, key=lambda row: abs(float(row["time"]) - float(when)))[probe])


def compare(name: str, options: argparse.Namespace) -> None:
    size, ratios = options.size or SCENES[name].size, []
    for _ in range(options.pairs):
        peer = run_peer(name, size, options.threads)
        ours, rows = run_flotsam(options.flotsam, name, size, options.threads)
        ratios.append(peer["seconds"] / ours["solver_seconds"])
        print(
            f"{name}: Flotsam {ours['solver_seconds']:.2f} s in {ours['steps']} steps, "
            f"{peer['peer']} {peer['seconds']:.2f} s in {peer['steps']} steps and {peer['megabytes']:.0f} MB"
        )
    for figure, theirs in peer["figures"].items():
        print(f"{name}: {figure} is {read(rows, figure):.4g} beside the peer's {theirs:.4g}")
    print(f"{name}: {statistics.median(ratios):.1f} times as fast, as the median of {options.pairs}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("expected a whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/peers/run", description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"of {', '.join(SCENES)}; all by default")
    parser.add_argument("--flotsam", required=True, help="the program to time")
    parser.add_argument("--size", type=positive, help="cells along the tank, particles to a metre, or layers of cubes")
    parser.add_argument("--pairs", type=positive, default=3, help="how many turns each takes")
    parser.add_argument("--threads", type=positive, default=os.cpu_count())
    options = parser.parse_args()
    for name in set(options.scenes) - set(SCENES):
        parser.error(f"there is no scene `{name}`")
    for name in options.scenes or SCENES:
        compare(name, options)


if __name__ == "__main__":
    main()
