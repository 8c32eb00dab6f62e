"""Follow a camera along a drive from the matches between its frames, a third of them wrong.

Two views give the direction of travel but not the distance, which here comes from the wheels.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import poseclust

SIZE = np.array([1240, 380])
CAMERA = np.array([[720, 0, 620], [0, 720, 190], [0, 0, 1.0]])
GOOD, WRONG = 200, 100
# Each frame's turn in degrees and distance in metres. Halfway, the vehicle stops and turns on the spot.
TURNS = np.r_[np.zeros(8), np.full(12, 5), np.full(5, 9), np.zeros(6), np.full(14, -4)]
DISTANCES = np.r_[np.ones(20), np.zeros(5), np.ones(20)]
rng = np.random.default_rng(0)


def pixels(points):
    return points[:, :2] / points[:, 2:] @ CAMERA[:2, :2] + CAMERA[:2, 2] + rng.normal(0, 0.4, (len(points), 2))


def matches(rotation, translation):
    rays = np.c_[rng.uniform(0, SIZE, (GOOD + WRONG, 2)), np.ones(GOOD + WRONG)] @ np.linalg.inv(CAMERA).T
    points = rays / rng.uniform(1 / 80, 1 / 6, (len(rays), 1))
    src, dst = pixels(points), pixels(rotation.apply(points) + translation)
    dst[GOOD:] = rng.uniform(0, SIZE, (WRONG, 2))
    return src, dst


def path(motions):
    """The camera's places in the first frame's coordinates."""
    heading, places = Rotation.identity(), [np.zeros(3)]
    for rotation, translation in motions:
        heading = heading * rotation.inv()
        places.append(places[-1] - heading.apply(translation))
    return np.array(places)


truth = [
    (Rotation.from_euler("y", -turn, degrees=True), np.array([0, 0, -distance]))
    for turn, distance in zip(TURNS, DISTANCES, strict=True)
]
poses = [poseclust.find_pose(*matches(*motion), "essential", camera=CAMERA) for motion in truth]
moving = np.array([pose.layout != "rotation" for pose in poses])
steps = [pose.translation * distance for pose, distance in zip(poses, DISTANCES * moving, strict=True)]
true_path, found_path = path(truth), path(zip([pose.rotation for pose in poses], steps, strict=True))
drift = np.linalg.norm(found_path[-1] - true_path[-1])
print(f"{drift:.2f} m off after {DISTANCES.sum():.0f} m; it only turned in frames {np.flatnonzero(~moving)}")

figure, (ground, bars) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
ground.plot(*true_path[:, ::2].T, color="0.8", linewidth=6, label="true")
ground.plot(*found_path[:, ::2].T, ".-", label="estimated")
ground.plot(*found_path[1:][~moving, ::2].T, "o", markersize=9, label='layout "rotation"')
ground.set(aspect="equal", xlabel="x (m)", ylabel="z (m)", title=f"From above: {drift:.2f} m off at the end")
ground.legend()
sideways = np.degrees([[pose.translation[0], pose.parameters["translation"].std[0]] for pose in poses])[moving]
bars.axhline(0, color="0.8")
bars.errorbar(np.flatnonzero(moving), sideways[:, 0], 1.96 * sideways[:, 1], fmt=".")
bars.set(xlabel="frame", ylabel="degrees", title="Error in the direction of travel, with 95% bars")
figure.savefig("odometry.png")
