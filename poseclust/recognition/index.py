"""One index over the features of all templates, which picks the templates that are worth matching to a scene."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ..extras import require
from ..kernels.records import Array
from .clouds import distinct
from .features import FEWEST_FEATURES, Features, as_vectors, changes
from .matching import RATIO

_NEIGHBOURS = 32  # of each scene feature, so that look-alikes all get its vote; the last stands for chance
_COMPARED = 512  # descriptors read for each scene feature, however many there are
_CELLS = 256  # the most that are visited to find them
_CELL = 16  # descriptors in a typical cell
_TRAINING = 40  # descriptors for each centroid, the fewest that Faiss advises
# Lowe's bins for the Hough transform: 30 degrees, a factor of 2, and a quarter of the template's longer side.
_TURNS, _ZOOM, _SHIFT = 12, 2.0, 0.25
_BIN_BITS = 10  # a bin's number along one axis wraps round at this many


def _even(descriptors: Array) -> Array:
    """The multi-index splits a descriptor into two halves."""
    vectors = as_vectors(descriptors)
    return np.pad(vectors, [(0, 0), (0, vectors.shape[1] % 2)])


def _two_nearest(values: Array) -> tuple[Array, Array]:
    below = np.floor(values).astype(np.int64)
    return below, below + 1


class Index:
    """An inverted multi-index (Babenko and Lempitsky) of the descriptors, each held at a byte a number."""

    def __init__(self, templates: Sequence[Features]) -> None:
        faiss = require("faiss", "images")
        counts = [len(template.keypoints) for template in templates]
        self.owners = np.repeat(np.arange(len(templates)), counts)
        self.keypoints = np.concatenate([template.keypoints for template in templates])
        self.sizes = np.array([template.size for template in templates], float)
        bits = int(min(round(math.log2(len(self.owners) / _CELL) / 2), math.log2(len(self.owners) / _TRAINING)))
        step = max(len(self.owners) // (2 * _TRAINING << bits), 1)
        sample = np.concatenate([_even(each.descriptors[first % step :: step]) for first, each in enumerate(templates)])
        self.search = faiss.index_factory(sample.shape[1], f"IMI2x{bits},SQ8")
        self.search.by_residual = False
        self.search.train(sample)
        self.search.nprobe, self.search.max_codes = _CELLS, _COMPARED
        for template in templates:
            self.search.add(_even(template.descriptors))

    def _votes(self, rows: Array, seen: Array) -> Array:
        """The bins in which each link from a template's keypoint to a scene's puts the template: (16, links)."""
        own, sizes = self.keypoints[rows], self.sizes[self.owners[rows]]
        scales, angles = changes(own, seen)
        arms = (sizes / 2 - own[:, :2]) @ (1, 1j) * scales * np.exp(1j * angles)
        centres, bins = seen[:, :2] @ (1, 1j) + arms, []
        for zoom in _two_nearest(np.log(scales) / math.log(_ZOOM)):
            places = centres / (_SHIFT * sizes.max(axis=1) * _ZOOM**zoom)
            turns = [turn % _TURNS for turn in _two_nearest(angles * _TURNS / (2 * np.pi))]
            for parts in product([zoom], turns, _two_nearest(places.real), _two_nearest(places.imag)):
                key = self.owners[rows]
                for part in parts:
                    key = key << _BIN_BITS | part % (1 << _BIN_BITS)
                bins.append(key)
        return np.array(bins)

    def shortlist(self, scene: Features) -> Array:
        """The templates on whose place, size and turn enough of the scene's features agree."""
        squares, found = self.search.search(_even(scene.descriptors), _NEIGHBOURS)
        distinctive = squares < RATIO**2 * squares[:, -1:]
        distinctive[:, 0] = True  # among more look-alikes than neighbours, none stands out
        queries, ranks = np.nonzero(distinctive & (found >= 0))
        rows = found[queries, ranks]
        # As in matching, a scene feature links only to its nearest in each template.
        links = np.unique(queries * len(self.sizes) + self.owners[rows], return_index=True)[1]
        bins = self._votes(rows[links], scene.keypoints[queries[links]]).ravel()
        # A place on a template votes once in a bin, however many features it has or attracts.
        places = np.tile(distinct(self.keypoints[rows[links], :2])[1], len(bins) // max(len(links), 1))
        order = np.lexsort((places, bins))
        fresh = (np.diff(bins[order], prepend=-1) != 0) | (np.diff(places[order], prepend=-1) != 0)
        bins, votes = np.unique(bins[order][fresh], return_counts=True)
        return np.unique(bins[votes >= FEWEST_FEATURES] >> 4 * _BIN_BITS)
