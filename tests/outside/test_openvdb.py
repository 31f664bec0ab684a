"""OpenVDB's own library reads the volumes."""

import numpy as np
import pyopenvdb as vdb
import pytest

import handoff as known
from handoff import FRAMES, near


def voxels(grid):
    active = list(grid.citerOnValues())
    assert all(voxel.count == 1 for voxel in active)
    positions = np.array([grid.transform.indexToWorld(voxel.min) for voxel in active])
    return positions, np.array([voxel.value for voxel in active])


def at(grid, point):
    return grid.getConstAccessor().getValue(grid.transform.worldToIndexCellCentered(tuple(point)))


@pytest.mark.parametrize(
    ("settings", "turn", "units", "shift"),
    [
        ([], np.asarray, 1, 0),
        (["export.up_axis=z", "export.units=cm", "export.offset=6400000,0,0"], known.z_up, 100, 6400000),
    ],
)
def test_smoke_and_liquid_come_back_where_they_were(export, settings, turn, units, shift):
    folder = export("shot.####.vdb", *settings)
    for frame in FRAMES:
        grids = {grid.name: grid for grid in vdb.readAll(str(folder / f"shot.{frame}.vdb"))[0]}
        smoke, surface = grids["drift_smoke_density"], grids["splash_liquid_volume_surface"]
        assert (smoke.gridClass, surface.gridClass) == (vdb.GridClass.FOG_VOLUME, vdb.GridClass.LEVEL_SET)
        places, density = voxels(smoke)
        near(density @ places / density.sum() / units - (shift, 0, 0), turn(known.puff(frame)), 0.01)
        assert smoke.activeVoxelCount() == smoke["file_voxel_count"] < 56 * 24 * 24 / 2
        # The puff blurs on its way, so what makes the grid sparse is that no voxel holds less than a trace.
        assert density.min() >= 0.99e-4
        puff, drop = (units * (turn(path(frame)) + (shift, 0, 0)) for path in (known.puff, known.drop))
        # Heat and smoke blur alike on their way.
        near(at(grids["drift_smoke_temperature"], puff) / at(smoke, puff), 40, 0.1)
        for name, point in [("drift_smoke_velocity", puff), ("splash_liquid_volume_velocity", drop)]:
            known.check_velocities(np.array(at(grids[name], point)) / units, turn(known.VELOCITY))

        places, distances = voxels(surface)
        near(distances / units, np.linalg.norm(places - drop, axis=1) / units - known.RADIUS, 0.02)
        near([at(surface, drop), at(surface, drop + units)], [-surface.background, surface.background], 1e-5)
        points, _ = surface.convertToQuads()
        near(points.astype(float).mean(axis=0), drop, units * (1 if shift else 0.01))


def test_deep_liquid_is_inside_and_costs_no_voxels(export):
    settings = ("ball.radius=5", "drop.velocity=0")
    folder = export("full.vdb", *settings, more=["--frames", "1001", "--node", "splash"])
    surface = vdb.read(str(folder / "full.vdb"), "surface")
    inside = np.random.default_rng(1).uniform((11.85, 3.1, -7.45), (14.15, 3.85, -6.55), (300, 3))
    assert all(at(surface, point) == -surface.background for point in inside)
    assert surface.leafCount() < 0.9 * 18 * 8 * 9 and at(surface, (11.5, 3.5, -7)) > 0


def test_a_flat_tank_s_one_layer_is_as_deep_as_the_tank(export):
    folder = export(
        "flat.vdb", "hall.flat=true", "gas.periodic=x", "cloud.radius=0.3", more=["--frames", "1001", "--node", "drift"]
    )
    places, _ = voxels(vdb.read(str(folder / "flat.vdb"), "density"))
    near(places.mean(axis=0), (12.1, 1.45, -4), 0.01)
