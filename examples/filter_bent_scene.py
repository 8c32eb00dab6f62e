"""Clean the matches of a waving flag, which no one pose fits, then fit a spline to them. Writes bent_scene.png."""

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import RBFInterpolator

import poseclust


def wave(points):
    return points + 25 * np.sin(points[:, ::-1] / 90)


rng = np.random.default_rng(0)
src = rng.uniform(0, (640, 480), (1200, 2))
true = rng.random(len(src)) < 0.5
dst = np.where(true[:, None], wave(src) + rng.normal(0, 0.7, src.shape), rng.uniform(0, (640, 480), src.shape))

keep = poseclust.filter_matches(src, dst)
print(f"kept {np.sum(keep & true)} of {true.sum()} true matches and {np.sum(keep & ~true)} of {np.sum(~true)} wrong")

probes = rng.uniform(40, (600, 440), (500, 2))
figure = Figure(figsize=(11, 4.5), layout="constrained")
for axes, title, rows in zip(figure.subplots(1, 2), ("All matches", "Kept"), (np.ones_like(keep), keep), strict=True):
    spline = RBFInterpolator(src[rows], dst[rows], smoothing=1000)
    error = np.median(np.linalg.norm(spline(probes) - wave(probes), axis=1))
    print(f"{title}: a thin-plate spline is off by {error:.1f} px")
    colours = np.where(true[rows], "tab:blue", "tab:orange")
    axes.quiver(*src[rows].T, *(dst - src)[rows].T, color=colours, angles="xy", scale_units="xy", scale=1, width=0.002)
    axes.set(title=f"{title} (wrong ones in orange)", aspect="equal", xlim=(-30, 670), ylim=(510, -30))
figure.savefig("bent_scene.png")
