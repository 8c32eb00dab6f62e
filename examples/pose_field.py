"""The pose field before and after the site moves.

Each match starts with the pose that its neighbours vote for. The site moves lower the energy U: poses that nearly
agree are pulled together, and edges between those that do not stay cut. Clusters start from the kept edges.
"""

import matplotlib.pyplot as plt
import numpy as np

import poseclust
from poseclust import plot

COPIES = [(-35, 0.8, (130, 140)), (10, 1.25, (420, 170)), (50, 1.0, (260, 400))]  # degrees, scale, position
GOOD, WRONG = 50, 100
rng = np.random.default_rng(0)

src = rng.uniform(-80, 80, (GOOD * len(COPIES) + WRONG, 2))
dst = rng.uniform(0, 560, src.shape)
for index, (degrees, scale, position) in enumerate(COPIES):
    rows, cos, sin = slice(GOOD * index, GOOD * (index + 1)), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    dst[rows] = scale * src[rows] @ [[cos, sin], [-sin, cos]] + position + rng.normal(0, 3, (GOOD, 2))

before = poseclust.find_poses(src, dst, "similarity", mrf=poseclust.MRF(sweeps=0))
after = poseclust.find_poses(src, dst, "similarity")
print(after)
print("U by sweep:", after.energy.U["total"].round(1))

figure, panels = plt.subplots(2, 3, figsize=(12, 8), layout="constrained")
for (space, graph, _), result, when in zip(panels, (before, after), ("Before", "After"), strict=True):
    plot.pose_space(result, src, ("angle", "x"), ax=space)
    space.set(title=f"{when} the site moves: pose space", xlim=(-90, 100), ylim=(50, 500))
    plot.edges(result, dst, ax=graph)
    graph.set_title(f"{when}: the graph in the scene")
plot.energy(after, "U", ax=panels[0, 2]).set_title("U under the default site moves (ICM)")
annealed = poseclust.find_poses(src, dst, "similarity", method="anneal")
plot.energy(annealed, "U", ax=panels[1, 2]).set_title("The same field, annealed")
figure.savefig("pose_field.png")
