"""Find the 6-DoF pose of every box before a calibrated camera, from matches of 3D model points to pixels."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import poseclust
from poseclust import plot

CAMERA = np.array([[800.0, 0, 480], [0, 800, 300], [0, 0, 1]])
NAMES, SIZES = ["carton", "case"], np.array([(0.10, 0.18, 0.07), (0.20, 0.08, 0.12)])  # metres
# Each object's template, position and turn in degrees.
OBJECTS = [
    (0, (-0.36, -0.18, 0.8), (-35, 60, -15)),
    (0, (0.28, -0.34, 1.2), (-25, -30, 30)),
    (1, (-0.14, 0.10, 0.8), (30, 25, -10)),
    (1, (0.26, 0.06, 1.0), (25, -35, 35)),
]
GOOD, WRONG = 50, 300
rng = np.random.default_rng(0)

templates = np.r_[np.repeat([each[0] for each in OBJECTS], GOOD), rng.integers(0, 2, WRONG)]
src, dst = rng.uniform(0, SIZES[templates]), rng.uniform(0, (960, 600), (len(templates), 2))
for index, (_, position, degrees) in enumerate(OBJECTS):
    rows = slice(GOOD * index, GOOD * (index + 1))
    seen = (Rotation.from_rotvec(degrees, degrees=True).apply(src[rows]) + position) @ CAMERA.T
    dst[rows] = seen[:, :2] / seen[:, 2:] + rng.normal(0, 1, (GOOD, 2))

result = poseclust.find_objects(src, dst, "pnp", templates=templates, sizes=SIZES, camera=CAMERA)
names, depths = [NAMES[pose.template] for pose in result.poses], []
for name, pose in zip(names, result.poses, strict=True):
    position, std = pose.parameters["translation"]
    depths.append(f"{name}: {1000 * position[2]:.0f} ± {1000 * std[2]:.0f} mm away")
    print(f"{name} at {position.round(3)} +- {std.round(4)} m")

figure, ax = plt.subplots(figsize=(8.5, 6), layout="constrained")
ax.set(xlim=(0, 960), ylim=(600, 0), title="Four boxes before a camera, in pixels")
plot.matches(result, dst, names=names, ax=ax)
plot.outlines(result, names=depths, magnify=5, ax=ax)
figure.savefig("objects_before_a_camera.png")
