"""Pixar's USD reads the shot."""

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdValidation, UsdVol

import handoff as known
from conftest import DATA
from handoff import FRAMES, near


def world(prim, frame, points):
    matrix = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(frame))
    return np.asarray(points, dtype=float) @ matrix[:3, :3] + matrix[3, :3]


def opened(path):
    stage = Usd.Stage.Open(str(path))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []
    return stage


@pytest.mark.parametrize(
    ("name", "settings", "turn", "units", "shift"),
    [
        ("shot.usd", [], np.asarray, 1, 0),
        ("shot.usda", [], np.asarray, 1, 0),
        ("shot.usdc", ["export.up_axis=z", "export.units=cm"], known.z_up, 100, 0),
        ("far.usd", ["far=2000"], np.asarray, 1, 2000),
        ("map.usda", ["export.offset=6400000.125,0,0"], np.asarray, 1, 6400000.125),
    ],
)
def test_the_shot_comes_back_where_and_when_it_was(export, name, settings, turn, units, shift):
    stage = opened(export(name, *settings) / name)
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode()) == (1001, 1024)
    assert stage.GetTimeCodesPerSecond() == stage.GetFramesPerSecond() == 25
    assert UsdGeom.GetStageUpAxis(stage) == ("Z" if turn is known.z_up else "Y")
    assert UsdGeom.GetStageMetersPerUnit(stage) == 1 / units
    skin, wedge = (UsdGeom.Mesh.Get(stage, f"/shot/{own}") for own in ("skin", "bodies/wedge"))
    particles, camera = UsdGeom.Points.Get(stage, "/shot/splash_particles"), UsdGeom.Camera.Get(stage, "/shot/camera")
    assert skin.GetPointsAttr().GetTimeSamples() == skin.GetVelocitiesAttr().GetTimeSamples() == list(range(1001, 1025))

    def metres(prim, frame, points):
        return world(prim, frame, points) / units - (shift, 0, 0)

    starts = None
    for frame in FRAMES:
        points = metres(skin, frame, skin.GetPointsAttr().Get(frame))
        known.check_drop(points, skin.GetFaceVertexIndicesAttr().Get(frame), turn(known.drop(frame)))
        for own in (skin, particles):
            known.check_velocities(np.array(own.GetVelocitiesAttr().Get(frame)) / units, turn(known.VELOCITY))
        corners = metres(wedge, frame, wedge.GetPointsAttr().Get(frame))
        known.same_points(corners, turn(known.wedge(frame)), 1e-3)
        near(known.solid(corners, wedge.GetFaceVertexIndicesAttr().Get(frame))[0], 0.3**3, 1e-4)
        near(metres(wedge, frame, (0, 0, 0)), turn(known.pivot(frame)), 1e-3)

        ids = np.array(particles.GetIdsAttr().Get(frame))
        assert len(set(ids)) == len(ids) > 3000
        places = metres(particles, frame, particles.GetPointsAttr().Get(frame))[np.argsort(ids)]
        starts = places if starts is None else starts
        near(places - starts, np.broadcast_to(turn(known.VELOCITY) * known.time(frame), places.shape), 0.04)

        lens = camera.GetCamera(frame)
        near(metres(camera, frame, (0, 0, 0)), turn(known.eye(frame)), 1e-3)
        ahead = known.TARGET - known.eye(frame)
        near(lens.frustum.ComputeViewDirection(), turn(ahead / np.linalg.norm(ahead)), 1e-4)
        assert np.dot(lens.frustum.ComputeUpVector(), turn((0, 1, 0))) > 0.9
        near([lens.GetFieldOfView(Gf.Camera.FOVVertical), lens.aspectRatio], [40, 1.5], 1e-3)
    known.same_points(np.array(wedge.GetPointsAttr().Get()) / units, turn(known.CORNERS), 1e-5)

    for volume, field in [("drift_smoke", "density"), ("drift_smoke", "velocity"), ("splash_liquid_volume", "surface")]:
        asset = UsdVol.OpenVDBAsset.Get(stage, UsdVol.Volume.Get(stage, f"/shot/{volume}").GetFieldPath(field))
        assert asset.GetFieldNameAttr().Get() == field
        assert asset.GetFilePathAttr().Get(1012).resolvedPath.endswith(f"{volume}.1012.vdb")


def test_a_numbered_name_gives_a_file_for_each_frame(export):
    stage = opened(export("shot.$F4.usd", more=["--frames", "1011..1012"]) / "shot.1012.usd")
    skin = UsdGeom.Mesh.Get(stage, "/shot/skin")
    assert stage.GetStartTimeCode() == stage.GetEndTimeCode() == 1012
    known.check_drop(skin.GetPointsAttr().Get(1012), skin.GetFaceVertexIndicesAttr().Get(1012), known.drop(1012))


@pytest.mark.parametrize("name", ["splash.usd", "splash.usda"])
def test_with_no_export_node_whitewater_is_written_as_rendered_and_keeps_its_ids(export, name):
    stage = opened(export(name, project="every_splash.ron") / name)
    specks = UsdGeom.Points.Get(stage, "/shot/whitewater")
    assert len(specks.GetPointsAttr().Get(1)) == 0
    ages = UsdGeom.PrimvarsAPI(specks).GetPrimvar("age")
    before, after = (dict(zip(specks.GetIdsAttr().Get(own), ages.Get(own), strict=True)) for own in (7, 8))
    older = [after[own] - before[own] for own in before.keys() & after.keys()]
    assert len(older) > 10 and len(after) == len(specks.GetWidthsAttr().Get(8))
    near(older, np.full(len(older), 1 / 12), 1e-4)


def test_bodies_appear_when_they_are_born_and_open_water_moves_at_its_velocities(export):
    stage = opened(export("hail.usd", project="every_machine.ron") / "hail.usd")
    bodies = [UsdGeom.Mesh(own) for own in stage.GetPrimAtPath("/shot/bodies").GetChildren()]
    first, last = (sum(own.ComputeVisibility(frame) == "invisible" for own in bodies) for frame in (1, 8))
    assert first > last
    more = ["--frames", "1..3"]
    stage = opened(export("sea.usd", "timeline.fps=500", project="every_wave.ron", more=more) / "sea.usd")
    sea = UsdGeom.Mesh.Get(stage, "/shot/open_water_surface")
    travel = np.array(sea.GetPointsAttr().Get(3)) - np.array(sea.GetPointsAttr().Get(1))
    velocities = np.array(sea.GetVelocitiesAttr().Get(2))
    assert np.median(np.abs(travel * 250 - velocities)) < 0.05 * np.median(np.abs(velocities))


@pytest.mark.parametrize("name", ["odd@.usd", "odd@.usda"])
def test_names_stay_text(flotsam, tmp_path, name):
    odd = '1 "é" } def X @\\ 水'
    text = (DATA / "handoff.ron").read_text().replace("wedge.obj", str(DATA / "wedge.obj"))
    written = odd.replace("\\", "\\\\").replace('"', '\\"')
    (tmp_path / "odd.ron").write_text(
        text.replace('"wedge"', f'"{written}"').replace('"wedge.body', f'"{written}.body')
    )
    flotsam("export", tmp_path / "odd.ron", "--out", tmp_path / name, "--frames", "1001..1002")
    stage = opened(tmp_path / name)
    assert [own.GetMetadata("displayName") for own in stage.GetPrimAtPath("/shot/bodies").GetChildren()] == [odd]
