"""Separate rigid bodies that move independently between two frames: one fundamental matrix for each."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import poseclust
from poseclust import plot

FRAME = np.array([800, 600])
# Each body's centre, its turn in degrees and its shift.
BODIES = [
    ((-1.7, -0.8, 6), (0, 14, 5), (0.5, 0.1, 0.2)),
    ((1.6, -0.9, 7), (16, 0, -8), (0.0, 0.6, -0.3)),
    ((0.2, 1.3, 6.5), (-6, -12, 14), (-0.6, -0.2, 0.6)),
]
GOOD, WRONG = 90, 130
rng = np.random.default_rng(0)


def pixels(points):
    return 700 * points[:, :2] / points[:, 2:] + FRAME / 2 + rng.normal(0, 0.4, (len(points), 2))


src, dst = rng.uniform(0, FRAME, (2, GOOD * len(BODIES) + WRONG, 2))
for index, (centre, degrees, shift) in enumerate(BODIES):
    rows, body = slice(GOOD * index, GOOD * (index + 1)), rng.uniform(-0.85, 0.85, (GOOD, 3))
    src[rows] = pixels(body + centre)
    dst[rows] = pixels(Rotation.from_rotvec(degrees, degrees=True).apply(body) + centre + shift)

result = poseclust.find_poses(src, dst, "fundamental")
print(result)

figure, (before, after) = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained", sharey=True)
for ax, title in ((before, "First frame, with each match's motion"), (after, "Second frame, with some epipolar lines")):
    ax.set(xlim=(0, FRAME[0]), ylim=(FRAME[1], 0), title=title)
names = [f"body {index}" for index in range(len(result.poses))]
plot.matches(result, src, names=names, ax=before)
plot.matches(result, dst, legend=False, ax=after)
for label, pose in enumerate(result.poses):
    colour, rows = plot.style_of(label)["color"], pose.indices
    before.quiver(*src[rows].T, *(dst - src)[rows].T, color=colour, angles="xy", scale_units="xy", scale=1, width=0.002)
    for (a, b, _), point in zip(pose.epipolar_lines(src[rows[:8]]), dst[rows[:8]], strict=True):
        after.plot(*(point + np.outer([-130, 130], [b, -a])).T, color=colour, linewidth=0.8)
figure.savefig("moving_bodies.png")
