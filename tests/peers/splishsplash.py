"""`dam_sph` under DFSPH in SPlisHSPlasH. The one argument is the number of particles to a metre."""

import ctypes
import importlib.metadata
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from report import DAM_COLUMN, DAM_TANK, FRONT_SHARE, GRAVITY, WATER_DENSITY, Clock, finish

SECONDS = 0.6
# A cube of edge 1 about the origin, which the scene scales into the tank.
CORNERS = [f"v {x} {y} {z}" for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)]
SIDES = [(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)]
CUBE = "\n".join([*CORNERS, *(f"f {a} {b} {c}\nf {c} {d} {a}" for a, b, c, d in SIDES), ""])


def describe(per_metre: int, counts: list[int]) -> dict[str, Any]:
    spacing, down = 1 / per_metre, [0, 0, -GRAVITY]
    # Tube maps, its fastest walls, hold particles half a spacing off, so the walls stand that far back.
    walls = [length + spacing for length in DAM_TANK]
    tank = {
        "id": 1,
        "geometryFile": "cube.obj",
        "scale": walls,
        "translation": [length / 2 for length in DAM_TANK],
        "isDynamic": False,
        "isWall": True,
        "mapInvert": True,
        "mapThickness": 0.0,
        "mapResolution": [max(30, round(0.65 * per_metre))] * 3,
    }
    solver = {
        "particleRadius": spacing / 2,
        "gravitation": down,
        "simulationMethod": 4,
        "boundaryHandlingMethod": 3,
        "timeStepSize": 0.001,
        # A factor of 1 is a CFL number of 0.4.
        "cflMethod": 1,
        "cflFactor": 1.0,
        "cflMinTimeStepSize": 1e-4,
        "cflMaxTimeStepSize": min(0.005, 0.23 / per_metre),
        # Errors are in percent.
        "DFSPH": {"minIterations": 2, "maxIterations": 100, "maxError": 0.1, "maxErrorV": 0.1},
    }
    water = {"id": "Fluid", "density0": WATER_DENSITY, "viscosityMethod": 1}
    return {
        "Configuration": solver,
        "Materials": [water | {"Standard viscosity": {"viscosity": 0.001}}],
        "RigidBodies": [tank],
        # This only sets the number of particles. They are placed afterwards.
        "FluidBlocks": [{"denseMode": 0, "start": [0, 0, 0], "end": [(count + 1) * spacing for count in counts]}],
    }


def run(per_metre: int, folder: Path) -> None:
    # The wheel crashes on import unless the system's OpenGL is loaded before its own.
    ctypes.CDLL("libGL.so.1")
    import pysplishsplash as sph

    counts = [round(length * per_metre) for length in DAM_COLUMN]
    (folder / "cube.obj").write_text(CUBE)
    (folder / "scene.json").write_text(json.dumps(describe(per_metre, counts)))
    simulator = sph.Exec.SimulatorBase()
    simulator.init(
        sceneFile=str(folder / "scene.json"),
        outputDir=str(folder),
        useGui=False,
        useCache=False,
        initialPause=False,
        stopAt=SECONDS,
    )
    simulator.initSimulation()
    fluid = sph.Simulation.getCurrent().getFluidModel(0)

    def field(name: str) -> NDArray[np.float32]:
        return np.asarray(fluid.getFieldBuffer(name))[: fluid.numActiveParticles()]

    for name in ("position", "position0"):
        field(name)[:] = (np.argwhere(np.ones(counts)) + 0.5) / per_metre

    clock = Clock()
    # The first step counts as start-up.
    started: list[float] = []
    rows: list[tuple[float, float, float, float]] = []

    def after_step() -> None:
        if started:
            clock.add(started.pop())
        along, excess = field("position")[:, 0], np.maximum(field("density") / WATER_DENSITY - 1, 0)
        now = sph.TimeManager.getCurrent().getTime()
        rows.append((now, float(np.quantile(along, FRONT_SHARE)), float(along.mean()), float(excess.mean())))
        started.append(time.perf_counter())

    simulator.setTimeStepCB(after_step)
    simulator.runSimulation()
    times, fronts, centres, errors = np.array(rows).T
    figures = {
        "front@0.4": float(np.interp(0.4, times, fronts)),
        "centre@0.6": float(np.interp(0.6, times, centres)),
        "density_error@mean": float(errors.mean()),
    }
    finish(f"SPlisHSPlasH {importlib.metadata.version('pysplishsplash')}", clock, figures)


if __name__ == "__main__":
    run(int(sys.argv[1]), Path(tempfile.mkdtemp()))
