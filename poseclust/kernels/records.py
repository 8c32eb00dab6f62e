"""Memory layouts that the pose classes, the posterior and the field share.

Inside kernels every point has three coordinates and every pose is a 4x4 matrix with rows (x, y, z, w) and columns
(x, y, z, 1), above a fifth row for any parameters beside the matrix. Plane geometry leaves z zero.
Python allocates all memory; a record reaches a kernel as one pointer.
"""

from ctypes import addressof, c_char
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

import numpy as np

from .jit import PLAIN_PYTHON

type Array = np.ndarray[Any, Any]

_LINE, _LONG = 64, 1024  # bytes


class Record:
    """Declares a NumPy record by annotations, which mypy then checks in the kernels that use it.

    A field is an int, a float, a bool, another record, or ``Annotated[Array, shape]`` with an optional dtype last.
    """

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = _laid_out({name: _dtype_of(hint) for name, hint in hints.items() if name != "dtype"})
        # Kernels that run as plain Python need fields as attributes, which makes every other access slower.
        cls.dtype = np.dtype((np.record, fields)) if PLAIN_PYTHON else fields

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...] = 1) -> Array:
        return np.zeros(shape, cls.dtype)

    @classmethod
    def scratch(cls) -> Array:
        """One record of zeros that starts a cache line."""
        memory = np.zeros(cls.dtype.itemsize + _LINE, np.uint8)
        return np.ndarray(1, cls.dtype, memory, -addressof(c_char.from_buffer(memory)) % _LINE)

    @classmethod
    def empty(cls, shape: int | tuple[int, ...] = 1) -> Array:
        return np.empty(shape, cls.dtype)


def _laid_out(fields: dict[str, np.dtype]) -> np.dtype:
    """As in C, except that a long field starts a cache line, so that no vector of it lies across two."""
    offsets, end = [], 0
    for field in fields.values():
        offsets.append(end + -end % (_LINE if field.itemsize >= _LONG else field.alignment))
        end = offsets[-1] + field.itemsize
    layout = {"names": [*fields], "formats": [*fields.values()], "offsets": offsets, "itemsize": end + -end % 8}
    return np.dtype(layout, align=True)  # type: ignore[call-overload]


def _dtype_of(hint: Any) -> np.dtype:
    if get_origin(hint) is Annotated:
        _, shape, *kind = get_args(hint)
        return np.dtype((kind[0] if kind else np.float64, shape))
    return hint.dtype if issubclass(hint, Record) else np.dtype(hint)


# Rows of a `points` array, which has a column for each match. The last are present when noise differs by match.
SRC, DST = 0, 3
RARITY = 6  # -log of the background density at dst
COVARIANCE = 7  # six rows (xx, xy, xz, yy, yz, zz): the noise, relative to the typical match's
PLAIN_ROWS, WEIGHTED_ROWS = 7, 13

POSE = (5, 4)
EXTRA = 4  # the row of a pose that holds the parameters beside its matrix
BLOCK = 128  # matches that a class's kernels work on at once
MOST_TERMS = 15  # of a smooth function over the matches; they are summed in threes
MOST_SOLUTIONS = 10  # of a minimal sample
MOST_CELLS = 64  # over which residuals are pooled to show their correlation
LARGEST_COORDINATE = 1e50  # leaves room for the sixth powers in a determinant
THIN = 0.02  # an axis with less than this share of the variance of the longest may be mere noise
MOST_FREEDOM = 12
PROSPECTS = 64  # outliers that one pose weighs taking in
MOST_NEIGHBOURS = 64
CANDIDATES = 768  # that a site's neighbours are chosen from; with no more sites than this the search is exact
KEY_LANES = 64  # of their distances that are compared at once
KEY_ROWS = 4  # sites whose neighbours are sought in turn
MOST_EDGES = 128 + MOST_NEIGHBOURS  # of one site, with those that other sites chose
VECTOR = 8  # doubles in the widest vector. Rows are padded to that, so that loops need no scalar end
LANES = 16  # hypotheses that are proposed at once
PROPOSALS = 2 * LANES  # and that are voted on at once


class Setup(Record):
    # Addresses of the class's kernels; see models.contract.
    propose: int
    unary: int
    solve: int
    start: int
    twin: int
    chart: int
    reframe: int
    residuals: int
    linearise: int
    misfit_terms: int
    # The class's data, as `PoseClass` describes it.
    src_dimension: int
    dst_dimension: int
    constraints: int
    freedom: int
    extras: int
    learns_focal: bool
    minimal: int
    sample: int
    shears: bool
    centres_src: bool
    centres_dst: bool
    scales_src: bool
    scales_dst: bool
    same_scale: bool
    learns_src_share: bool
    src_share: float
    reflection: bool
    # The field's settings.
    potential: int
    pair_weight: float
    dearest_dissent: float  # the most nats for differing from nearby matches in label, or in layer: 32 cut edges
    truncation: float
    orthogonality: float
    determinant: float
    scope: float
    # The call, in normalised units.
    seed: int
    majority: int  # the caller vouches that one pose holds so many matches; or 0
    known_variance: float  # 0 when the noise is learnt
    known_src_variance: float
    # The data.
    frames: Annotated[Array, (2, 4)]  # centre and scale of src and of dst: user = scale * normalised + centre
    spreads: Annotated[Array, (2,)]  # of normalised src and dst, along a typical axis
    dst_scatter: Annotated[Array, (3, 3)]
    least_variance: float
    unsorted: int  # matches up to here are in order of trust or at random, so any first few are a fair sample


class Block(Record):
    """Some matches in a pose's own frames, a column each, and what a class's kernels make of them."""

    count: int  # columns in use, padded to whole vectors by repeating the last
    weighted: bool  # `covariance` is filled
    brief: bool  # of what `residuals` fills, only `square`, `plain` and `volume` will be read
    src: Annotated[Array, (3, BLOCK)]
    dst: Annotated[Array, (3, BLOCK)]
    covariance: Annotated[Array, (6, BLOCK)]  # of the noise in dst, relative to the typical match's
    # From `residuals`.
    error: Annotated[Array, (3, BLOCK)]  # dst less its prediction; for one equation, the signed distance in row 0
    square: Annotated[Array, (BLOCK,)]  # error' precision error
    plain: bool  # every precision is the identity, and the next two are not filled
    precision: Annotated[Array, (6, BLOCK)]  # of the error, with the noise of both sides
    volume: Annotated[Array, (BLOCK,)]  # 1 / its determinant
    # From `linearise`, for the Wiener update of R in d = R s + n.
    pull: Annotated[Array, (4, BLOCK)]  # inv(N) (d - R s)
    information: Annotated[Array, (16, BLOCK)]  # the upper triangle of inv(N)
    slopes: Annotated[Array, (16, BLOCK)]  # four rows for each extra parameter: the derivative of R s by it
    # Smooth functions of the matches.
    terms: Annotated[Array, (MOST_TERMS, BLOCK)]  # from `misfit_terms`
    monomials: Annotated[Array, (MOST_TERMS, BLOCK)]  # of src
    level: Annotated[Array, (BLOCK,)]  # log of the local noise variance over the typical one
    weight: Annotated[Array, (BLOCK,)]
    response: Annotated[Array, (3, BLOCK)]  # what a smooth function is fitted to


class Noise(Record):
    """How the matches of one pose miss it, in the pose's own frames."""

    variance: float  # of the Gaussian with the same median
    floor: float  # a variance that is known to be there, as stated or by rounding
    tail: float  # 1 / the Student-t's degrees of freedom
    src_share: float  # of the variance
    zoom: float  # the spread of dst over that of src
    log_volume: float  # the mean over the matches of log det of their covariance, relative to `variance`
    smooth: bool  # the next three may be learnt
    bent: bool  # there is smooth misfit
    uneven: bool  # the variance changes from place to place
    elongated: bool  # the noise has a direction
    misfit: Annotated[Array, (3, MOST_TERMS)]  # coefficients of `Block.terms`, for each equation
    levels: Annotated[Array, (1, MOST_TERMS)]  # coefficients of `Block.monomials`
    ellipse: Annotated[Array, (3, 3)]  # a covariance of determinant 1
    misfit_parameters: int
    misfit_signal: float  # the chi-square that the misfit explains
    price: float  # the least that a parameter of the misfit costs
    smooth_cost: float  # of learning all three


class Regression(Record):
    """Least squares for a smooth function."""

    normal: Annotated[Array, (MOST_TERMS, MOST_TERMS)]
    pulls: Annotated[Array, (3, MOST_TERMS)]


class Prospects(Record):
    """Outliers that a pose may yet take in, a column each; see clusters.outreach."""

    count: int
    matches: Annotated[Array, (PROSPECTS,), int]
    worths: Annotated[Array, (PROSPECTS,)]  # log odds of being an inlier, were there no error and no doubt
    errors: Annotated[Array, (3, PROSPECTS)]  # in sigmas
    slopes: Annotated[Array, (3 * MOST_FREEDOM, PROSPECTS)]  # of those, by each of the posterior's one-sigma departures
    covariances: Annotated[Array, (6, PROSPECTS)]  # of the errors, as predicted
    doubts: Annotated[Array, (PROSPECTS,)]  # their log determinants
    odds: Annotated[Array, (PROSPECTS,)]  # log odds of being an inlier
    own: Annotated[Array, (MOST_FREEDOM,)]  # scratch: one error's slopes
    shared: Annotated[Array, (PROSPECTS,)]  # and its covariance with the others


class Fit(Record):
    """One thread's scratch for fitting a pose."""

    pose: Annotated[Array, POSE]  # in `frames`
    frames: Annotated[Array, (2, 4)]
    scatter: Annotated[Array, (3, 3)]  # of src, in `frames`
    cross: Annotated[Array, (3, 3)]  # of dst with src
    hand: float  # -1 for a mirror
    basis: Annotated[Array, (MOST_FREEDOM, *POSE)]  # of the class's tangent space at `pose`
    stiffness: Annotated[Array, (MOST_FREEDOM,)]  # the default prior's precision along each of its directions
    normal: Annotated[Array, (20, 20)]  # precision and pull on the pose's entries, for unit noise
    gradient: Annotated[Array, (20,)]
    projected: Annotated[Array, (20,)]
    factor: Annotated[Array, (MOST_FREEDOM, MOST_FREEDOM)]  # Cholesky factor of the tangent precision
    step: Annotated[Array, (MOST_FREEDOM,)]
    root: Annotated[Array, (MOST_FREEDOM, *POSE)]  # of the covariance for unit noise, from which leverage is read
    most_leverage: float  # of one match, while that is bounded; or 0
    # Sums over the matches of the Student-t weight u and the squared residual q, for learning the noise.
    weights: float  # u
    squares: float  # u q
    pulls: float  # u^2 q
    slopes: float  # the derivative of u times the residual
    log_volumes: float
    # Minimal samples.
    picks: Annotated[Array, (8,), np.int64]  # columns of `block`
    solutions: Annotated[Array, (MOST_SOLUTIONS, *POSE)]
    equations: Annotated[Array, (20, 20)]  # a solver's scratch
    roots: Annotated[Array, (12, 12)]  # a polynomial and its derivatives
    misfit: Regression
    levels: Regression
    cells: Annotated[Array, (MOST_CELLS, 4)]  # summed residuals, and their variance
    octaves: Annotated[Array, (48,), int]  # a histogram of squared residuals
    block: Block


# One thread's scratch for solving a field. LLVM vectorises no loop that mixes sizes within it.
class SiteScratch(Record):
    candidates: Annotated[Array, (6, CANDIDATES), np.float32]  # neighbours for the sites of one leaf
    rows: Annotated[Array, CANDIDATES, np.uint32]
    keys: Annotated[Array, (KEY_ROWS, CANDIDATES + 2 * KEY_LANES), np.uint32]
    least: Annotated[Array, (KEY_ROWS, MOST_NEIGHBOURS), np.uint32]
    edges: Annotated[Array, (12, MOST_EDGES + LANES)]  # of one site; see field.sites
    # Each neighbour's offset from the site in src and dst, 1 / the squared error that halves its vote, and the vote's
    # weight. The offsets start again after their end, so that any run of the ring is contiguous.
    voters: Annotated[Array, (8, MOST_NEIGHBOURS + LANES), np.float32]
    # The offsets of up to three neighbours that each proposal draws on, and its handedness.
    samples: Annotated[Array, (19, PROPOSALS), np.float32]
    maps: Annotated[Array, (9, PROPOSALS), np.float32]  # proposed linear parts
    votes: Annotated[Array, PROPOSALS, np.float32]


class Skirt(Record):
    """Where a pose's near misses lie; see clusters.skirt."""

    decades: float  # the log of the ratio of the farthest to the nearest
    level: float  # log density at one sigma, were they even over those
    precision: Annotated[Array, (3, 3)]  # of their cloud, which is Student-t, in sigmas
    tail: float
    width: float  # the trace of its scatter
    peak: float  # what its centre adds to `level`
    cost: float  # 0 if there is no cloud


class Cluster(Record):
    pose: Annotated[Array, POSE]  # in `frames`
    frames: Annotated[Array, (2, 4)]  # those of its matches
    hand: float
    class_index: int  # among the setups; more than 0 only where "auto" has narrowed it
    see_through: bool  # its pose fits many matches in other layers, which then cost only their entropy
    noise: Noise
    # What follows from the noise; see clusters.score.
    peak: float  # log density of an inlier with no residual
    skirt: Skirt
    rarest: float  # the most that a match's RARITY counts at this scale
    cost: float
    search: float  # what the search for it costs beyond that, when it is held against chance
    log_odds: float
    count: int  # of inliers
    counts: Annotated[Array, (3,), int]  # the same, by how the field left them
    misses: int  # near ones
    # As held during a relabelling: its share of all inliers, and the log odds of a near miss against an outlier.
    shares: Annotated[Array, (3,)]
    miss_prior: float
    stretch: float  # squared gaps in dst reach this times those in src, plus the slack, on one surface
    slack: float
    solitude: float  # nats for an inlier with no other nearby
    bounded: bool  # refits bound the leverage of each match
    changed: bool  # since its last refit
    compared_at: int  # its count when it last withstood merging and deletion
    tested_at: int  # its count when it last withstood every move; 0 if it has not


class Posterior(Record):
    matrix: Annotated[Array, POSE]  # in the user's units, up to scale
    pose: Annotated[Array, POSE]  # in `frames`
    root: Annotated[Array, (MOST_FREEDOM, *POSE)]  # independent one-sigma departures from the mean
    frames: Annotated[Array, (2, 4)]
    misfit: Annotated[Array, (3, 3)]  # covariance of the smooth misfit, in `frames`
    noise: float
    src_share: float
    thin: bool  # src has an axis with little spread
