"""meshio reads PLY, OBJ and VTK."""

import csv

import meshio
import numpy as np
import pytest

import handoff as known
from handoff import FRAMES, near

SPACES = [([], np.asarray, 0), (["export.up_axis=z", "export.offset=6400000,0,0"], known.z_up, 6400000)]


def velocities(mesh):
    data = mesh.point_data
    return data["velocity"] if "velocity" in data else np.stack([data[f"v{axis}"] for axis in "xyz"], axis=1)


@pytest.mark.parametrize(("settings", "turn", "shift"), SPACES)
@pytest.mark.parametrize(("kind", "skin"), [("ply", "shot"), ("vtk", "shot.skin")])
def test_meshes_and_points(export, kind, skin, settings, turn, shift):
    folder = export(f"shot.%04d.{kind}", *settings)
    for frame in FRAMES:
        names = (skin, "shot.splash_particles", "shot.bodies")
        drop, particles, wedge = (meshio.read(folder / f"{name}.{frame}.{kind}") for name in names)
        known.check_drop(drop.points - (shift, 0, 0), drop.cells_dict["triangle"], turn(known.drop(frame)))
        known.check_velocities(velocities(drop), turn(known.VELOCITY))
        known.check_velocities(velocities(particles), turn(known.VELOCITY))
        near(particles.points.astype(float).mean(axis=0) - (shift, 0, 0), turn(known.drop(frame)), 0.005)
        assert sorted(particles.point_data["id"].ravel()) == list(range(len(particles.points)))
        known.same_points(wedge.points - (shift, 0, 0), turn(known.wedge(frame)), 1e-4)
        near(known.solid(wedge.points, wedge.cells_dict["triangle"])[0], 0.3**3, 1e-5)


@pytest.mark.parametrize(("settings", "turn", "shift"), SPACES)
def test_smoke_in_vtk(export, settings, turn, shift):
    folder = export("shot.####.vtk", *settings)
    for frame in FRAMES:
        smoke = meshio.read(folder / f"shot.{frame}.vtk")
        density = smoke.point_data["density"].ravel().astype(float)
        near(density @ smoke.points / density.sum() - (shift, 0, 0), turn(known.puff(frame)), 0.01)
        known.check_velocities(velocities(smoke), turn(known.VELOCITY))


def test_obj(export):
    folder = export("shot.####.obj", "export.bodies=false")
    for frame in FRAMES:
        drop = meshio.read(folder / f"shot.{frame}.obj")
        known.check_drop(drop.points, drop.cells_dict["triangle"], known.drop(frame))


def test_probes(export):
    with open(export("probes.csv") / "probes.csv") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["frame"]) for row in rows] == list(range(1001, 1025))
    near([row["centre"] for row in rows], [known.drop(frame)[0] for frame in range(1001, 1025)], 0.005)
