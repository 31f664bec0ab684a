"""Where tests/data/handoff.ron has things, worked out from its numbers. Metres, with Y up."""

import numpy as np

FRAMES = (1001, 1012, 1024)
FPS = 25
VELOCITY = np.array([1.92, 0.336, -0.448])
RADIUS = 0.2
TARGET = np.array([12.5, 3, -6])
# Of the wedge, as it was modelled.
CORNERS = 0.3 * np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 2), (1, 0, 2), (0, 1, 2)])


def time(frame):
    return (frame - 1001) / FPS


def drop(frame):
    return np.array([12.1, 3.3, -6.8]) + VELOCITY * time(frame)


def puff(frame):
    return np.array([12.1, 1.45, -3.8]) + VELOCITY * time(frame)


def pivot(frame):
    return np.array([11 + time(frame), 4.5, -6 - 0.5 * time(frame)])


def wedge(frame):
    cos, sin = np.cos(np.radians(100 * time(frame))), np.sin(np.radians(100 * time(frame)))
    return pivot(frame) + CORNERS @ np.array([(cos, 0, sin), (0, 1, 0), (-sin, 0, cos)]).T


def eye(frame):
    return np.array([14, 4 + time(frame), 0])


def z_up(points):
    return np.asarray(points)[..., [0, 2, 1]] * (1, -1, 1)


def near(measured, expected, tolerance):
    np.testing.assert_allclose(np.asarray(measured, dtype=float), expected, rtol=0, atol=tolerance)


def same_points(measured, expected, tolerance):
    apart = np.linalg.norm(np.asarray(measured)[:, None] - expected[None], axis=2)
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < tolerance, (measured, expected)


def solid(points, triangles):
    """The volume, which is negative if the mesh is inside out, and the centroid."""
    points = np.asarray(points, dtype=float)
    a, b, c = (points - points[0])[np.asarray(triangles).reshape(-1, 3)].transpose(1, 0, 2)
    volumes = np.einsum("ij,ij->i", a, np.cross(b, c)) / 6
    return volumes.sum(), points[0] + volumes @ (a + b + c) / 4 / volumes.sum()


def check_drop(points, triangles, centre):
    volume, centroid = solid(points, triangles)
    near(volume / (4 / 3 * np.pi * RADIUS**3), 1, 0.08)
    near(centroid, centre, 0.005)


def check_velocities(velocities, expected=VELOCITY):
    near(velocities, np.broadcast_to(expected, np.shape(velocities)), 0.02)
