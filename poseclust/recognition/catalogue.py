"""The catalogue file: templates' features as plain arrays in a NumPy archive."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from ..io.atomic import atomic_write
from ..kernels.records import Array
from .features import FEWEST_FEATURES, TEMPLATE, Features, as_vectors, extract
from .images import Image
from .matching import nearest

FORMAT, VERSION = "poseclust-catalogue", 1

# Each array's kinds of type and number of axes.
_ARRAYS = {
    "names": ("U", 1),
    "sizes": ("i", 2),
    "counts": ("i", 1),
    "keypoints": ("f", 2),
    "descriptors": ("fu", 2),
    "probe": ("u", 2),
    "probe_descriptors": ("fu", 2),
}
_SAME_FEATURE = 0.5  # of the distance to the next nearest: far more than two builds of one extractor differ by


class _Foreign(ValueError):
    """A whole file, but none that this version reads."""


class Contents(NamedTuple):
    names: Array
    sizes: Array  # (templates, 2)
    counts: Array  # of each template's rows in the next two
    keypoints: Array
    descriptors: Array
    probe: Array  # a test picture
    probe_descriptors: Array  # what the extractor made of it, which tells extractors apart better than a name

    def is_consistent(self) -> bool:
        rows = sum(self.counts.tolist())
        return bool(
            all(
                each.dtype.kind in kinds and each.ndim == axes
                for each, (kinds, axes) in zip(self, _ARRAYS.values(), strict=True)
            )
            and len(set(self.names.tolist())) == len(self.names) == len(self.counts) > 0
            and self.sizes.shape == (len(self.names), 2)
            and self.sizes.min() > 0
            and self.counts.min() >= FEWEST_FEATURES
            and self.keypoints.shape == (rows, 4)
            and len(self.descriptors) == rows
            and self.descriptors.size
            and np.isfinite([self.keypoints.sum(), self.descriptors.sum(dtype=float)]).all()
            and self.probe.dtype == np.uint8
            and self.probe.size
            and self.probe_descriptors.shape[1] in (0, self.descriptors.shape[1])
        )


def _probe() -> Array:
    """Blobs and corners of several sizes."""
    cv2, rng = require("cv2", "images"), np.random.default_rng(0)
    layers = (cv2.resize(rng.random((n, n)), (360, 360), interpolation=cv2.INTER_NEAREST) for n in (9, 20, 45))
    return (85 * sum(layers, np.zeros(()))).astype(np.uint8)


def _described(probe: Array, extractor: Any) -> Array:
    return extract(Image("the test picture", probe, None), TEMPLATE, extractor).descriptors


def _same_extractor(saved: Array, fresh: Array) -> bool:
    """Whether most of the fewer descriptors recur among the others; a limit on their number does not matter."""
    fewer, more = sorted((saved, fresh), key=len)
    if fewer.shape[1] != more.shape[1] or (fewer.dtype == np.uint8) != (more.dtype == np.uint8):
        return False
    return np.array_equal(fewer, more) or bool(
        np.median(nearest(as_vectors(fewer), as_vectors(more))[1]) < _SAME_FEATURE
    )


def save_catalogue(path: str | os.PathLike[str], templates: Mapping[str, Features], extractor: Any) -> None:
    features, probe = templates.values(), _probe()
    contents = Contents(
        np.array(list(templates), str),
        np.array([each.size for each in features], np.int64),
        np.array([len(each.keypoints) for each in features], np.int64),
        np.concatenate([each.keypoints for each in features]),
        np.concatenate([each.descriptors for each in features]),
        probe,
        _described(probe, extractor),
    )
    with atomic_write(path) as stream:
        np.savez(stream, format=FORMAT, version=VERSION, **contents._asdict())


def _read(name: str) -> Contents:
    with open(name, "rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                if "format" not in archive or str(archive["format"]) != FORMAT:
                    raise _Foreign(f"{name} is not a poseclust catalogue")
                if (version := int(archive["version"])) > VERSION:
                    raise _Foreign(
                        f"{name} is a catalogue of version {version}, and this poseclust reads up to {VERSION}; "
                        "upgrade poseclust"
                    )
                contents = Contents(*(archive[key] for key in _ARRAYS))
            if not contents.is_consistent():
                raise ValueError("its arrays do not fit together")
        except _Foreign:
            raise
        except Exception as error:  # the ZIP and array readers raise many types for broken bytes
            raise ValueError(f"{name} is damaged, or is not a poseclust catalogue: {error}") from None
    return contents


def load_catalogue(path: str | os.PathLike[str], extractor: Any) -> dict[str, Features]:
    contents = _read(name := os.fspath(path))
    if not _same_extractor(contents.probe_descriptors, _described(contents.probe, extractor)):
        raise ValueError(
            f"{name} was made with another extractor than {'the default' if extractor is None else 'this one'}: "
            "load it with the one that made it, or make it again from the pictures"
        )
    ends = contents.counts.cumsum()[:-1]
    keypoints, descriptors = np.split(contents.keypoints, ends), np.split(contents.descriptors, ends)
    rows = zip(contents.names.tolist(), contents.sizes.tolist(), keypoints, descriptors, strict=True)
    return {title: Features(title, (width, height), *arrays) for title, (width, height), *arrays in rows}
