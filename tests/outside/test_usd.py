"""Pixar's USD reads the shot."""

from pathlib import Path

import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom, UsdUtils, UsdValidation, UsdVol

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
    skin, wedge = (UsdGeom.Mesh.Get(stage, f"/shot/{path}") for path in ("skin", "bodies/wedge"))
    particles, camera = UsdGeom.Points.Get(stage, "/shot/splash_particles"), UsdGeom.Camera.Get(stage, "/shot/camera")
    assert skin.GetPointsAttr().GetTimeSamples() == skin.GetVelocitiesAttr().GetTimeSamples() == list(range(1001, 1025))

    def metres(prim, frame, points):
        return world(prim, frame, points) / units - (shift, 0, 0)

    starts = None
    for frame in FRAMES:
        points = metres(skin, frame, skin.GetPointsAttr().Get(frame))
        known.check_drop(points, skin.GetFaceVertexIndicesAttr().Get(frame), turn(known.drop(frame)))
        for prim in (skin, particles):
            known.check_velocities(np.array(prim.GetVelocitiesAttr().Get(frame)) / units, turn(known.VELOCITY))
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
    assert skin.GetPointsAttr().GetTimeSamples() == [1012]
    assert skin.GetPointsAttr().Get() == skin.GetPointsAttr().Get(1012)


STAGE_METADATA = ("upAxis", "metersPerUnit", "timeCodesPerSecond", "framesPerSecond", "defaultPrim")


def stitch_clips(files, path):
    layer = Sdf.Layer.CreateNew(str(path))
    assert UsdUtils.StitchClips(layer, [str(file) for file in files], "/shot")
    first = Sdf.Layer.FindOrOpen(str(files[0]))
    for key in STAGE_METADATA:
        layer.pseudoRoot.SetInfo(key, first.pseudoRoot.GetInfo(key))
    layer.Save()


def stitch_layers(files, path):
    layer = Sdf.Layer.CreateNew(str(path))
    for file in files:
        UsdUtils.StitchLayers(layer, Sdf.Layer.FindOrOpen(str(file)))
    layer.Save()


def check_same_value(stitched, whole, time):
    got, want = stitched.Get(time), whole.Get(time)
    where = f"{whole.GetPath()} at {time}"
    if isinstance(want, Sdf.AssetPath):
        assert Path(got.resolvedPath).read_bytes() == Path(want.resolvedPath).read_bytes(), where
    elif isinstance(want, Gf.Quatf):
        # A quaternion and its negative are one rotation.
        assert abs(Gf.Dot(got.GetNormalized(), want.GetNormalized())) > 1 - 1e-6, where
    else:
        assert got == want, where


@pytest.mark.parametrize(
    ("project", "extension", "frames", "moving"),
    [
        (
            "handoff.ron",
            "usd",
            range(1001, 1005),
            ["skin.points", "bodies/wedge.xformOp:orient", "camera.xformOp:translate", "drift_smoke/density.filePath"],
        ),
        (
            "handoff.ron",
            "usda",
            range(1002, 1004),
            ["splash_particles.points", "splash_liquid_volume/surface.filePath"],
        ),
        ("every_splash.ron", "usd", range(1, 9), ["whitewater.ids", "whitewater.primvars:age"]),
        ("every_machine.ron", "usd", range(1, 9), ["bodies/rigid_body.xformOp:translate"]),
    ],
)
def test_a_file_a_frame_stitches_into_the_same_shot_as_one_file(export, project, extension, frames, moving):
    more = ["--frames", f"{frames[0]}..{frames[-1]}"]
    folder = export(f"whole.{extension}", project=project, more=more)
    # In two runs, as the tasks of a farm write them.
    for part in (f"{frames[0]}", f"{frames[1]}..{frames[-1]}"):
        export(f"part.####.{extension}", project=project, more=["--frames", part])
    whole = opened(folder / f"whole.{extension}")
    for path in moving:
        attribute = whole.GetAttributeAtPath(f"/shot/{path}")
        assert attribute.Get(frames[0]) != attribute.Get(frames[-1])

    for stitch in (stitch_clips, stitch_layers):
        path = folder / f"{stitch.__name__}.{extension}"
        stitch([folder / f"part.{frame:04}.{extension}" for frame in frames], path)
        stitched = Usd.Stage.Open(str(path))
        assert (stitched.GetStartTimeCode(), stitched.GetEndTimeCode()) == (frames[0], frames[-1])
        assert list(map(stitched.GetMetadata, STAGE_METADATA)) == list(map(whole.GetMetadata, STAGE_METADATA))
        assert [prim.GetPath() for prim in stitched.Traverse()] == [prim.GetPath() for prim in whole.Traverse()]
        for prim in whole.Traverse():
            twin = stitched.GetPrimAtPath(prim.GetPath())
            assert twin.GetTypeName() == prim.GetTypeName()
            assert twin.GetAuthoredPropertyNames() == prim.GetAuthoredPropertyNames()
            for attribute in prim.GetAuthoredAttributes():
                other = twin.GetAttribute(attribute.GetName())
                assert other.GetMetadata("interpolation") == attribute.GetMetadata("interpolation")
                is_transform = attribute.GetName().startswith("xformOp:")
                for time in np.arange(frames[0], frames[-1] + 0.1, 0.5 if is_transform else 1):
                    check_same_value(other, attribute, time)


@pytest.mark.parametrize("name", ["splash.usd", "splash.usda"])
def test_with_no_export_node_whitewater_is_written_as_rendered_and_keeps_its_ids(export, name):
    stage = opened(export(name, project="every_splash.ron") / name)
    foam = UsdGeom.Points.Get(stage, "/shot/whitewater")
    assert len(foam.GetPointsAttr().Get(1)) == 0
    ages = UsdGeom.PrimvarsAPI(foam).GetPrimvar("age")
    before, after = (dict(zip(foam.GetIdsAttr().Get(frame), ages.Get(frame), strict=True)) for frame in (7, 8))
    older = [after[key] - before[key] for key in before.keys() & after.keys()]
    assert len(older) > 10 and len(after) == len(foam.GetWidthsAttr().Get(8))
    near(older, np.full(len(older), 1 / 12), 1e-4)


def test_bodies_appear_when_they_are_born_and_open_water_moves_at_its_velocities(export):
    stage = opened(export("hail.usd", project="every_machine.ron") / "hail.usd")
    bodies = [UsdGeom.Mesh(prim) for prim in stage.GetPrimAtPath("/shot/bodies").GetChildren()]
    first, last = (sum(body.ComputeVisibility(frame) == "invisible" for body in bodies) for frame in (1, 8))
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
    assert [prim.GetMetadata("displayName") for prim in stage.GetPrimAtPath("/shot/bodies").GetChildren()] == [odd]
