"""Join the pictures of a panorama, knowing only their size: the focal length and the distortion are learnt."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import poseclust
from poseclust import plot

SIZE = np.array([1200, 900])
FOCAL, RADIAL = 1000.0, -0.08
# From the world to each camera: pan, tilt and roll in degrees.
VIEWS = Rotation.from_euler("yxz", [(72, 3, 1), (35, -2, -2), (0, 0, 0), (-37, 4, 2), (-71, -3, -1)], degrees=True)
CENTRE = (SIZE - 1) / 2
rng = np.random.default_rng(0)
world = Rotation.from_euler("xy", rng.uniform((-30, -110), (30, 110), (1500, 2)), degrees=True).apply([0, 0, 1])


def photograph(view):
    """Each point's pixel, and whether it is in the picture."""
    points = view.apply(world)
    rays = points[:, :2] / points[:, 2:]
    pixels = FOCAL * rays * (1 + RADIAL * (rays**2).sum(axis=1, keepdims=True)) + CENTRE
    return pixels + rng.normal(0, 0.3, pixels.shape), (points[:, 2] > 0.6) & (abs(pixels - CENTRE) < CENTRE).all(axis=1)


def on_the_sphere(pixels, pose, view):
    """Longitude and latitude, through the lens that a pose has learnt."""
    shown = rays = (pixels - CENTRE) / pose.parameters["focal_length"].value
    for _ in range(10):
        rays = shown / (1 + pose.parameters["radial"].value * (rays**2).sum(axis=1, keepdims=True))
    x, y, z = view.inv().apply(np.c_[rays, np.ones(len(rays))]).T
    return np.degrees([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))])


border = np.concatenate([np.linspace(a, b, 20) for a, b in pairwise(SIZE * [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])])
figure, ax = plt.subplots(figsize=(11, 4), layout="constrained")
view = VIEWS[0]  # only to lay the panorama level
for index, ((src, in_src), (dst, in_dst)) in enumerate(pairwise(map(photograph, VIEWS))):
    src, dst = src[in_src & in_dst], dst[in_src & in_dst]
    dst[::3] = rng.uniform(0, SIZE, dst[::3].shape)
    pose = poseclust.find_pose(src, dst, "rotation", camera=SIZE, distortion="radial")
    focal, radial = pose.parameters["focal_length"], pose.parameters["radial"]
    learnt = f"f {focal.value:.1f} +- {focal.std:.1f}, k1 {radial.value:.3f} +- {radial.std:.3f}"
    print(f"Pictures {index} and {index + 1}: {learnt}")
    if index == 0:
        ax.plot(*on_the_sphere(border, pose, view), color="0.4")
    view = pose.rotation * view
    ax.plot(*on_the_sphere(border, pose, view), color="0.4")
    ax.scatter(*on_the_sphere(dst[pose.indices], pose, view), s=9, label=learnt, **plot.style_of(index))
ax.set(aspect="equal", xlabel="longitude (degrees)", ylabel="latitude (degrees)")
ax.set_title(f"Five pictures and their inliers. The lens has f {FOCAL:.0f} and k1 {RADIAL}")
figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
figure.savefig("panorama.png")
