"""Find one homography among 80% wrong matches, with no threshold, and say how sure it is."""

import numpy as np

import poseclust

rng = np.random.default_rng(0)
truth = np.array([[0.9, -0.2, 80], [0.15, 1.0, -30], [2e-4, -1e-4, 1]])
src = rng.uniform(0, (640, 480), (500, 2))
mapped = src @ truth[:, :2].T + truth[:, 2]
dst = mapped[:, :2] / mapped[:, 2:] + rng.normal(0, 1.0, src.shape)
dst[100:] = rng.uniform(0, (640, 480), (400, 2))

pose = poseclust.find_pose(src, dst, "homography")
if pose is None:
    raise SystemExit("chance explains these matches")
print(pose)
print(f"kept {np.sum(pose.indices < 100)} of 100 true matches and {np.sum(pose.indices >= 100)} of 400 wrong ones")

(x, y), covariance = pose.transform([[0, 0]])[0], pose.transform_covariance([[0, 0]])[0]
x_error, y_error = np.sqrt(covariance.diagonal())
print(f"the origin goes to ({x:.2f} +- {x_error:.2f}, {y:.2f} +- {y_error:.2f}); the truth is (80, -30)")
print("with the matches shuffled:", poseclust.find_pose(src, rng.permutation(dst), "homography"))
