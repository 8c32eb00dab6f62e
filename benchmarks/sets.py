"""Public sets of real matches, from a folder for each."""

import numpy as np

from poseclust import read_matches

HINTS = ("scores", "scales", "angles")


def files(folder, *names):
    return sorted(path for name in names for path in (folder / name).glob("*") if path.suffix in (".mat", ".npz"))


def load(folder, *names):
    """The scenes of these sets, each as a dict of arrays. A set that is absent has none."""
    scenes = []
    for path in files(folder, *names):
        if path.suffix == ".mat":
            matches = read_matches(path)
            scenes.append({"src": matches.src, "dst": matches.dst, "labels": matches.labels})
        else:
            with np.load(path) as arrays:
                scenes.append(dict(arrays))
    return scenes


def hints(scene):
    return {name: scene[name] for name in HINTS if name in scene}
