"""Steady a hand-held video: each frame's pose, allowed to drift, is the prior for the next."""

import numpy as np

import poseclust

rng = np.random.default_rng(0)
landmarks = rng.uniform(0, 640, (200, 2))
path = np.cumsum(rng.normal(0, 1, (60, 2)), axis=0)  # a pixel of jitter a frame

pose, left = None, []
for frame, shake in enumerate(path):
    seen = landmarks[: 5 if frame % 10 == 9 else 200]  # every tenth frame is blurred, and tracks few points
    tracked = seen + shake + rng.normal(0, 0.3, seen.shape)
    tracked[10::4] = rng.uniform(0, 640, tracked[10::4].shape)  # some tracks are lost
    prior = None if pose is None else pose.drifted(2)
    pose = poseclust.find_pose(seen, tracked, "similarity", prior=prior)
    left.append(pose.inverse().transform(landmarks + shake) - landmarks)  # warp the frame by the inverse

print(
    f"The picture wanders by {np.sqrt(np.mean(path**2)):.2f} px, "
    f"and by {np.sqrt(np.mean(np.square(left))):.2f} px steadied."
)
