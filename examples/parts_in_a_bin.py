"""Find each copy of a part in a 3D scan, from matches of which four in five are wrong."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import poseclust
from poseclust import plot

PART, BIN = np.array([80, 40, 25]), np.array([300, 300, 130])  # millimetres
PLACES = [(70, 70, 40), (220, 60, 50), (150, 150, 80), (60, 230, 45), (235, 225, 40)]
GOOD, WRONG = 40, 800
rng = np.random.default_rng(0)

src = rng.uniform(0, PART, (GOOD * len(PLACES) + WRONG, 3))
dst = rng.uniform(0, BIN, src.shape)
for index, place in enumerate(PLACES):
    rows = slice(GOOD * index, GOOD * (index + 1))
    turn = Rotation.from_quat(rng.normal(size=4))
    dst[rows] = turn.apply(src[rows] - PART / 2) + place + rng.normal(0, 0.5, (GOOD, 3))

result = poseclust.find_objects(src, dst, "rigid", sizes=[PART])
print(result)
for index, pose in enumerate(result.poses):
    std = np.sqrt(np.diag(pose.rigid_covariance("ros")))
    print(f"part {index} at {pose.translation.round(1)} +- {std[:3].max():.2f} mm, {np.degrees(std[3:].max()):.2f} deg")

figure = plt.figure(figsize=(11, 5.2), layout="constrained")
scan, space = (figure.add_subplot(1, 2, column, projection="3d") for column in (1, 2))
plot.matches(result, dst, ax=scan)
plot.outlines(result, magnify=10, ax=scan)
scan.set(title="The scan, in millimetres", xlabel="x", ylabel="y", zlabel="z", zticks=[0, 60, 120])
scan.view_init(elev=42)
plot.pose_space(result, src, ("x", "y", "angle"), legend=False, ax=space)
space.set_title("Each match's own pose")
figure.savefig("parts_in_a_bin.png", bbox_inches="tight", pad_inches=0.3)
