"""Accept or reject a stitch from the uncertainty of its corners.

Both pairs of photographs have 60 good matches that fit equally well. In one they cover a wide overlap; in the other,
a narrow strip, which says little about the far corners. A count of inliers cannot tell the two apart.
"""

import matplotlib.pyplot as plt
import numpy as np

import poseclust
from poseclust import plot

WIDTH, HEIGHT = 1200, 800
CORNERS = np.array([(0, 0), (WIDTH, 0), (WIDTH, HEIGHT), (0, HEIGHT)])
TOLERANCE = 4.0  # pixels that a corner may be off
RADIUS_95 = 2.448  # of a 2D Gaussian's 95% region, in standard deviations
rng = np.random.default_rng(0)


def overlapping_matches(overlap, good=60, wrong=25):
    """From the left edge of the second photograph into the right edge of the first."""
    warp = np.array([[0.98, -0.02, WIDTH - overlap], [0.01, 0.99, 15], [-2e-5, 0, 1]])
    src = rng.uniform(0, (overlap, HEIGHT), (good + wrong, 2))
    mapped = np.c_[src, np.ones(len(src))] @ warp.T
    dst = mapped[:, :2] / mapped[:, 2:] + rng.normal(0, 0.5, src.shape)
    dst[good:] = rng.uniform(0, (WIDTH, HEIGHT), (wrong, 2))
    return src, dst


figure, panels = plt.subplots(2, figsize=(8, 7.4), layout="constrained", sharex=True, sharey=True)
for ax, overlap in zip(panels, (800, 150), strict=True):
    src, dst = overlapping_matches(overlap)
    result = poseclust.find_poses(src, dst, "homography", max_poses=1)
    pose = result.poses[0]
    doubt = RADIUS_95 * np.sqrt(np.linalg.eigvalsh(pose.transform_covariance(CORNERS)).max())
    verdict = (
        f"{'Accept' if doubt < TOLERANCE else 'Reject'}: {len(pose.indices)} inliers, corners within {doubt:.1f} px"
    )
    print(f"{overlap} px overlap. {verdict}")

    ax.fill(*CORNERS.T, color="0.92")
    plot.matches(result, dst, legend=False, ax=ax)
    plot.outlines(pose, CORNERS, magnify=10, ax=ax)
    ax.set_title(f"{overlap} px overlap. {verdict}")
panels[0].invert_yaxis()
figure.savefig("stitch_check.png")
