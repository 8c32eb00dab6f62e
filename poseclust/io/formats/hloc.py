"""The match files of hloc, whose keypoints are in one or two other HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require
from ..matchset import MatchSet
from ..source import Pair, Source, pair_place
from .arrays import numeric, pair_keypoints

HDF5_ERRORS = (OSError, KeyError, RuntimeError, TypeError, ValueError)


def _key(image: str) -> str:
    """Give an image's name as the match file spells it."""
    return image.replace("/", "-")


class HlocMatches:
    """Each call opens the files anew and read-only, so threads and processes can share the object."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.require_path()
        with self._open(self.path):  # a damaged file is the first thing to report
            features = source.features or (self._find_features(),)
        self.source = replace(source, features=features)  # so that writers know them for inputs
        self.images: dict[str, dict[Path, list[str]]] = {}  # by key, the names in each features file
        for path in dict.fromkeys(features):
            with self._open(path, f"features {str(path)!r}") as file:
                images = list(_groups_holding(file, "keypoints"))
            if not images:
                raise source.error(f"the features file {str(path)!r} holds no keypoints")
            for image in images:
                self.images.setdefault(_key(image), {}).setdefault(path, []).append(image)

    def _find_features(self) -> Path:
        """hloc names a match file ``<features>_<matcher>_<pairs>.h5``."""
        found = [file for file in self.path.parent.glob("*.h5") if self.path.name.startswith(f"{file.stem}_")]
        if len(found) != 1:
            raise self.source.error(
                "expected hloc matches, whose keypoints are in a second file: name it with the features option"
            )
        return found[0]

    @contextmanager
    def _open(self, path: Path, place: str = "") -> Iterator[Any]:
        h5py = require("h5py", "hdf5")
        with self.source.blame(*HDF5_ERRORS, place=place), h5py.File(path, "r") as file:
            yield file

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs in the order of their stored names."""
        with self._open(self.path) as file:
            for first in sorted(file):
                members = sorted(file[first]) if hasattr(file[first], "keys") else None
                if members is None or "keypoints" in members:
                    raise self.source.error(f"{first!r} holds no pairs; expected the match file of hloc")
                if "matches0" in members:
                    yield self._split_joined(first)
                else:
                    yield from ((self._image(first), self._image(second)) for second in members)

    def _image(self, key: str) -> str:
        images = {image for names in self.images.get(key, {}).values() for image in names}
        return images.pop() if len(images) == 1 else key

    def _split_joined(self, joined: str) -> Pair:
        """Older files join the two names with an underscore, which the names may hold too."""
        cuts = [(joined[:at], joined[at + 1 :]) for at, letter in enumerate(joined) if letter == "_"]
        known = [cut for cut in cuts if all(key in self.images for key in cut)]
        first, second = known[0] if len(known) == 1 else (joined, "")  # reading it then fails, and alone
        return self._image(first), self._image(second)

    def read(self, pair: Pair) -> MatchSet | None:
        """Read a pair of image names, whichever way round it is stored."""
        place = pair_place(pair)
        with self._open(self.path, place) as file:
            for separator, swap in (("/", False), ("/", True), ("_", False), ("_", True)):
                stored = pair[::-1] if swap else pair
                group = file.get(separator.join(map(_key, stored))) if all(pair) else None
                if group is None:
                    continue
                first, second = (self._keypoints(image, side, place) for side, image in enumerate(stored))
                matches = self._load(group["matches0"], place)
                scores = self._load(group["matching_scores0"], place) if "matching_scores0" in group else None
                # Dense matchers' files stop at the last keypoint that has a match.
                first = first[: len(matches)] if matches.ndim == 1 else first
                return pair_keypoints(self.source, first, second, matches, scores, pair=pair, swap=swap)
        return None

    def _keypoints(self, image: str, side: int, place: str) -> np.ndarray:
        """hloc takes a pair's first image from the query's features, and its second from the reference's."""
        files = list(self.images.get(_key(image), {}).items())
        if not files:
            advice = "if the query's and the reference's are in two files, name both with the features option"
            raise self.source.error(f"found no keypoints of {image!r}; {advice}", place)
        path, images = files[-1 if side else 0]
        if len(images) != 1:
            cause = f"the features file has {len(images)} images that hloc calls {_key(image)!r}; expected one"
            raise self.source.error(cause, place)
        with self._open(path, place) as features:
            return self._load(features[images[0]]["keypoints"], place)

    def _load(self, dataset: Any, place: str) -> np.ndarray:
        if not hasattr(dataset, "shape") or not dataset.shape:
            raise self.source.error(f"{dataset.name!r} is not an array", place)
        self.source.check_count(dataset.shape[0], place)
        self.source.check_bytes(dataset.nbytes, f"the unpacked array {dataset.name!r}")
        return numeric(self.source, dataset[()], repr(dataset.name))


def _groups_holding(group: Any, member: str) -> Iterator[str]:
    """Yield the paths of the groups that hold `member`. An image in a folder is a nested group."""
    for child in group.values():
        if hasattr(child, "keys"):
            yield from [child.name.lstrip("/")] if member in child else _groups_holding(child, member)
