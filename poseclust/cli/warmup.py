"""``poseclust warmup``."""

from typing import Any

from .terminal import say

CASES = (
    *((model, 2) for model in ("homography", "affine", "similarity", "rigid", "translation", "fundamental", "auto")),
    *((model, 3) for model in ("affine", "similarity", "rigid", "translation", "pnp")),
)
LARGE = 6000  # matches that are enough to bring in the kernels for large inputs
CAMERA = ((500, 0, 0), (0, 500, 0), (0, 0, 1))


def warmup() -> None:
    """Compile every kernel now, so that no later call waits.

    Run it once after installing or upgrading, for example while building a container image.
    """
    for model, dimension in CASES:
        say(f"Preparing {model} in {dimension}D")
        _exercise(model, dimension)
    say("Ready.")


def _scene(model: str, dimension: int, depth: float, size: int = 60) -> tuple[Any, Any]:
    """Noisy matches under a pose of the class. `depth` is the extent of 3D points along z."""
    import numpy as np

    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (size, 3)) * (1, 1, depth)
    before, after = (500 * seen[:, :2] / seen[:, 2:] for seen in (np.add(points, (x, 0, 5)) for x in (0, 1)))
    src = points[:, :dimension]
    src, dst = {"pnp": (points, after), "fundamental": (before, after)}.get(model, (src, src + 1))
    return src, dst + random.normal(0, 0.002 * dst.std(), dst.shape)


def _exercise(model: str, dimension: int) -> None:
    """Call each entry point, on a deep scene and on a flat one, which takes other kernels."""
    import numpy as np

    from .. import filter_matches, find_objects, find_pose, find_poses, fit_pose

    options: dict[str, Any] = {"camera": CAMERA} if model == "pnp" else {}
    for depth in (1, 0):
        src, dst = _scene(model, dimension, depth)
        find_poses(src, dst, model, **options).to_networkx()
        find_poses(src, dst, model, method="anneal", scores=src[:, 0], **options)
        find_poses(src, dst[::-1], model, **options)
        find_pose(src, dst, model, **options)
        fit_pose(src, dst, model, **options)
        if model == "fundamental":  # a second body, which may be joined to the first
            find_poses(np.vstack([src, src + 300]), np.vstack([dst, dst[:, ::-1] - 300]), model)
        else:
            find_objects(src, dst, model, **options)
        if model == "affine":
            filter_matches(src, dst)
        if model == "homography":
            for method in ("single-pass", "alternation", "alternation-from-dlt", "dlt"):
                fit_pose(src, dst, method=method)
            find_poses(src, dst, scales=np.ones(len(src)), angles=np.zeros(len(src)))
    find_poses(*_scene(model, dimension, 1, LARGE), model, **options)
