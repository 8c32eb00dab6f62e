"""Register a whole sequence of frames at once, and see how the doubt grows along the chain.

Each pair of neighbouring frames has 40% wrong matches. One pair is damaged, and another shows nothing in common.
"""

import numpy as np

from poseclust import find_many

FRAMES, MATCHES = 200, 150
STEP = np.array([12.0, -3.0])  # how far the scene moves between frames
DAMAGED, UNRELATED = 120, 160


def neighbouring_frames():
    """A generator: only a window of pairs is in memory at any time."""
    random = np.random.default_rng(0)
    for frame in range(FRAMES):
        src, dst = random.uniform(0, 640, (2, MATCHES, 2))
        right = random.random(MATCHES) < (0 if frame == UNRELATED else 0.6)
        dst[right] = src[right] + STEP + random.normal(0, 0.7, (right.sum(), 2))
        if frame == DAMAGED:
            dst[17] = np.nan
        yield src, dst


chain, first = None, 0
for frame, outcome in enumerate(find_many(neighbouring_frames(), "translation", max_poses=1)):
    if outcome.error or not outcome.result.poses:
        print(f"pair {frame} breaks the chain: {outcome.error or outcome.result.reason}")
        chain, first = None, frame + 1
        continue
    step = outcome.result.poses[0]
    chain = step if chain is None else step @ chain
    if frame % 40 == 39:
        (x, _), (x_std, _) = chain.parameters["translation"]
        truth = (frame + 1 - first) * STEP[0]
        print(f"frame {first} to {frame + 1}: x moves by {x:.2f} +- {x_std:.2f} (truly {truth:.0f})")
