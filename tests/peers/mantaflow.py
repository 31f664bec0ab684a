"""`dam_flip` and `plume` in Blender's Mantaflow. Blender runs this file, with SCENE and SIZE after `--`."""

import ctypes
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).parent))

from report import DAM_COLUMN, DAM_TANK, FRONT_SHARE, GRAVITY, Clock, Triple, finish

FPS = 25
PLUME_BOX: Triple = (1.0, 1.0, 2.0)
PLUME_VENT: tuple[Triple, Triple] = ((0.375, 0.375, 0.125), (0.625, 0.625, 0.25))
PLUME_LIFT = 4.0
# Of the radii tried, this one loses the least volume.
PARTICLE_RADIUS = 0.8

Grid = NDArray[np.float32]


def add_fluid_box(role: str, low: Grid | Triple, high: Grid | Triple) -> Any:
    """Adds a box, makes it the active object, and returns its fluid settings."""
    bpy.ops.mesh.primitive_cube_add(size=1, location=np.add(low, high) / 2)
    for vertex in bpy.context.object.data.vertices:
        vertex.co = np.multiply(vertex.co, np.subtract(high, low))
    modifier = bpy.context.object.modifiers.new("fluid", "FLUID")
    modifier.fluid_type = role
    return getattr(modifier, f"{role.lower()}_settings")


class Tank:
    """A closed domain from the origin, with `cells` cells inside its walls along the longest side."""

    def __init__(self, kind: str, size: Triple, cells: int, seconds: float) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.cell = max(size) / cells
        self.frames = round(seconds * FPS)
        self.clock = Clock()
        # The outermost cells are the walls.
        self._counts = [round(length / self.cell) + 2 for length in size]
        self._script: dict[str, Any] = {}
        self._number = ""
        scene = bpy.context.scene
        scene.gravity, scene.render.fps, scene.frame_end = (0, 0, -GRAVITY), FPS, self.frames
        self.settings = add_fluid_box("DOMAIN", (-self.cell, -self.cell, -self.cell), np.add(size, self.cell))
        self._object = bpy.context.object
        walls = ("left", "right", "front", "back", "bottom", "top")
        wanted = {
            "domain_type": kind,
            "resolution_max": cells + 2,
            "use_mesh": False,
            "use_noise": False,
            "use_adaptive_domain": False,
            "use_adaptive_timesteps": True,
            "cfl_condition": 4.0,
            "timesteps_min": 1,
            "timesteps_max": max(4, cells // 16),
            "cache_type": "ALL",
            "cache_resumable": False,
            "cache_frame_end": self.frames,
        } | {f"use_collision_border_{wall}": True for wall in walls}
        for name, value in wanted.items():
            setattr(self.settings, name, value)

    def grid(self, name: str) -> Grid:
        """By x, y and z, without the walls."""
        address = int(self._script[f"{name}_s{self._number}"].getDataPointer(), 16)
        values = np.frombuffer(ctypes.string_at(address, 4 * int(np.prod(self._counts))), np.float32)
        return values.reshape(self._counts, order="F")[1:-1, 1:-1, 1:-1]

    def bake(self, look: Callable[[int], None]) -> None:
        """Times the solver's steps alone, and calls `look` after each frame."""
        prefix = "liquid" if self.settings.domain_type == "LIQUID" else "smoke"
        done: list[int] = []

        def time_steps() -> None:
            step_name, save_name = (f"{prefix}_{job}_{self._number}" for job in ("adaptive_step", "save_data"))
            step, save = self._script[step_name], self._script[save_name]

            def timed_step(*arguments: Any) -> None:
                with self.clock.step():
                    step(*arguments)

            def watched_save(*arguments: Any) -> None:
                save(*arguments)
                done.append(len(done) + 1)
                look(done[-1])

            self._script.update({step_name: timed_step, save_name: watched_save})

        # Blender writes a script for each bake, and only a profiler's hook can reach that script's names.
        def find_script(frame: FrameType, event: str, _: Any) -> None:
            found = re.fullmatch(r"(?:fluid_adapt_time_step|bake_fluid_data)_(\d+)", frame.f_code.co_name)
            if found and event == "call":
                sys.setprofile(None)
                self._script, self._number = frame.f_globals, found[1]
                time_steps()

        with tempfile.TemporaryDirectory() as cache:
            self.settings.cache_directory = cache
            bpy.context.view_layer.objects.active = self._object
            sys.setprofile(find_script)
            bpy.ops.fluid.bake_all()
            sys.setprofile(None)
        if len(done) != self.frames:
            raise RuntimeError(f"only {len(done)} of {self.frames} frames were timed")


def dam_flip(cells: int) -> tuple[Clock, dict[str, float]]:
    tank = Tank("LIQUID", DAM_TANK, cells, seconds=2)
    tank.settings.simulation_method, tank.settings.particle_radius = "FLIP", PARTICLE_RADIUS
    # The column reaches into the walls that it touches, or there would be a gap along them.
    into = 2 * tank.cell
    column = add_fluid_box("FLOW", (-into, -into, -into), (DAM_COLUMN[0], DAM_COLUMN[1] + into, DAM_COLUMN[2]))
    column.flow_type, column.flow_behavior, column.surface_distance = "LIQUID", "GEOMETRY", 0.0
    figures: dict[str, float] = {}

    def look(frame: int) -> None:
        slices = np.clip(0.5 - tank.grid("phi"), 0, 1).sum(axis=(1, 2), dtype=float)
        ends = tank.cell * np.arange(1, len(slices) + 1)
        if frame == round(0.4 * FPS):
            figures["front@0.4"] = float(np.interp(FRONT_SHARE * slices.sum(), slices.cumsum(), ends))
        if frame == round(0.6 * FPS):
            figures["centre@0.6"] = float(np.average(ends - tank.cell / 2, weights=slices))

    tank.bake(look)
    return tank.clock, figures


def plume(cells: int) -> tuple[Clock, dict[str, float]]:
    tank = Tank("GAS", PLUME_BOX, cells, seconds=3)
    tank.settings.alpha, tank.settings.vorticity = 0.0, 0.0
    # Blender divides the lift by the domain's longest side.
    tank.settings.beta = PLUME_LIFT / GRAVITY * (max(PLUME_BOX) + 2 * tank.cell)
    vent = add_fluid_box("FLOW", *PLUME_VENT)
    vent.flow_type, vent.flow_behavior, vent.use_absolute = "SMOKE", "INFLOW", True
    vent.density, vent.temperature, vent.volume_density, vent.surface_distance = 1.0, 1.0, 1.0, 0.0
    figures: dict[str, float] = {}

    def look(frame: int) -> None:
        if frame == 2 * FPS:
            smoky_layers = np.flatnonzero(tank.grid("density").max(axis=(0, 1)) > 0.05)
            figures["top@2"] = float((smoky_layers[-1] + 0.5) * tank.cell)

    tank.bake(look)
    return tank.clock, figures


if __name__ == "__main__":
    scene_name, size = sys.argv[sys.argv.index("--") + 1 :]
    run = {"dam_flip": dam_flip, "plume": plume}[scene_name]
    finish(f"Mantaflow in Blender {bpy.app.version_string}", *run(int(size)))
