"""Blender imports each format. Its Z is up."""

import bpy
import numpy as np
import pytest

import handoff as known
from handoff import FRAMES, near, z_up


@pytest.fixture(autouse=True)
def empty_scene():
    bpy.ops.wm.read_factory_settings(use_empty=True)


def at(frame, name):
    bpy.context.scene.frame_set(frame)
    return bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())


def placed(thing, points):
    matrix = np.array(thing.matrix_world)
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def mesh(thing):
    points = placed(thing, [vertex.co for vertex in thing.data.vertices])
    return points, [face.vertices[:] for face in thing.data.polygons]


def check_wedge(thing, frame):
    corners, triangles = mesh(thing)
    known.same_points(corners, z_up(known.wedge(frame)), 1e-3)
    near(known.solid(corners, triangles)[0], 0.3**3, 1e-4)


def check_animation():
    for frame in FRAMES:
        wedge = at(frame, "wedge")
        check_wedge(wedge, frame)
        near(wedge.matrix_world.translation, z_up(known.pivot(frame)), 1e-3)
        camera, ahead = at(frame, "camera"), known.TARGET - known.eye(frame)
        near(camera.matrix_world.translation, z_up(known.eye(frame)), 1e-3)
        near(-np.array(camera.matrix_world.normalized())[:3, 2], z_up(ahead / np.linalg.norm(ahead)), 1e-3)
        near(np.degrees(camera.data.angle_y), 40, 0.01)


@pytest.mark.parametrize(
    ("name", "settings"), [("shot.usd", []), ("shot.usda", []), ("shot.usdc", ["export.up_axis=z", "export.units=cm"])]
)
def test_usd(export, name, settings):
    bpy.ops.wm.usd_import(filepath=str(export(name, *settings) / name))
    scene = bpy.context.scene
    assert (scene.frame_start, scene.frame_end) == (1001, 1024)
    check_animation()
    for frame in FRAMES:
        skin = at(frame, "skin")
        known.check_drop(*mesh(skin), z_up(known.drop(frame)))
        velocities = [item.vector for item in skin.data.attributes["velocity"].data]
        known.check_velocities(placed(skin, velocities) - placed(skin, (0, 0, 0)), z_up(known.VELOCITY))
        points = at(frame, "splash_particles")
        near(placed(points, [point.co for point in points.data.points]).mean(axis=0), z_up(known.drop(frame)), 0.005)
        smoke = at(frame, "drift_smoke")
        assert smoke.data.grids.load() and smoke.data.grids.frame_filepath.endswith(f"{frame}.vdb")
        corners = placed(smoke, [corner[:] for corner in smoke.bound_box])
        assert (corners.min(axis=0) < z_up(known.puff(frame))).all()
        assert (corners.max(axis=0) > z_up(known.puff(frame))).all()


@pytest.mark.parametrize("name", ["shot.glb", "shot.gltf"])
def test_gltf(export, name):
    bpy.context.scene.render.fps = known.FPS
    bpy.ops.import_scene.gltf(filepath=str(export(name) / name))
    check_animation()


def test_gltf_of_one_frame_has_the_liquid(export):
    bpy.ops.import_scene.gltf(filepath=str(export("shot.####.glb", more=["--frames", "1012"]) / "shot.1012.glb"))
    known.check_drop(*mesh(at(1, "skin")), z_up(known.drop(1012)))
    check_wedge(at(1, "wedge"), 1012)
    shader = at(1, "skin").active_material.node_tree.nodes["Principled BSDF"].inputs
    near([shader["Metallic"].default_value, shader["IOR"].default_value], [0, 1.33], 1e-6)
    assert shader["Transmission Weight"].default_value > 0.5


def test_obj(export):
    bpy.ops.wm.obj_import(filepath=str(export("shot.####.obj") / "shot.1024.obj"))
    known.check_drop(*mesh(at(1, "skin")), z_up(known.drop(1024)))
    check_wedge(at(1, "wedge"), 1024)


def test_ply(export):
    folder = export("shot.####.ply", "export.up_axis=z")
    for name in ("shot.1012", "shot.bodies.1012"):
        bpy.ops.wm.ply_import(filepath=str(folder / f"{name}.ply"))
    skin = at(1, "shot.1012")
    known.check_drop(*mesh(skin), z_up(known.drop(1012)))
    parts = [[item.value for item in skin.data.attributes[f"v{axis}"].data] for axis in "xyz"]
    known.check_velocities(np.array(parts).T, z_up(known.VELOCITY))
    check_wedge(at(1, "shot.bodies.1012"), 1012)


def test_vdb(export):
    bpy.ops.object.volume_import(filepath=str(export("shot.####.vdb", "export.up_axis=z") / "shot.1012.vdb"))
    volume = bpy.context.object
    bpy.ops.mesh.primitive_cube_add()
    meshing = bpy.context.object.modifiers.new("meshing", "VOLUME_TO_MESH")
    meshing.object, meshing.grid_name, meshing.threshold = volume, "drift_smoke_density", 0.5
    near(np.mean(mesh(at(1, "Cube"))[0], axis=0), z_up(known.puff(1012)), 0.01)


def test_a_character_from_blender_comes_in_as_blender_shows_it(flotsam, tmp_path):
    bpy.ops.object.armature_add(location=(1, 2, 0), rotation=(0.4, 0, 1))
    armature = bpy.context.object
    armature.scale = (0.01, 0.01, 0.01)
    bpy.ops.object.mode_set(mode="EDIT")
    arm = armature.data.edit_bones.new("arm")
    arm.head, arm.tail, arm.parent = (0, 0, 50), (40, 0, 90), armature.data.edit_bones["Bone"]
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.mesh.primitive_cube_add(size=100, location=(0, 0, 50))
    cube = bpy.context.object
    cube.parent = cube.modifiers.new("skin", "ARMATURE").object = armature
    for bone, vertices in [("Bone", [0, 1, 2, 3]), ("arm", [2, 3, 4, 5, 6, 7])]:
        cube.vertex_groups.new(name=bone).add(vertices, 1, "REPLACE")
    cube.shape_key_add(name="basis")
    bulge = cube.shape_key_add(name="bulge")
    bulge.data[7].co.z += 60
    bulge.value = 0.5
    armature.pose.bones["arm"].location = (10, 20, 0)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "rig.glb"), export_rest_position_armature=False)

    corners = mesh(at(1, "Cube"))[0]
    found = flotsam("inspect", tmp_path / "rig.glb")
    box = z_up([found["bbox_min"], found["bbox_max"]])
    near(np.sort(box, axis=0), [corners.min(axis=0), corners.max(axis=0)], 1e-4)
