"""Memory layouts that the pose classes, the posterior and the field share.

Inside kernels every point has three coordinates and every pose is a 4x4 matrix with rows (x, y, z, w) and columns
(x, y, z, 1). Plane geometry leaves z zero. Python allocates all memory; a record reaches a kernel as one pointer.
"""

from typing import Annotated, Any, ClassVar, TypeAlias, get_args, get_origin, get_type_hints

import numpy as np

from .jit import PLAIN_PYTHON

Array: TypeAlias = np.ndarray[Any, Any]


class Record:
    """Declares a NumPy record by annotations, which mypy then checks in the kernels that use it.

    A field is an int, a float, a bool, another record, or ``Annotated[Array, shape]`` with an optional dtype last.
    """

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = np.dtype([(name, _dtype_of(hint)) for name, hint in hints.items() if name != "dtype"], align=True)
        # Kernels that run as plain Python need fields as attributes, which makes every other access slower.
        cls.dtype = np.dtype((np.record, fields)) if PLAIN_PYTHON else fields

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...] = 1) -> Array:
        return np.zeros(shape, cls.dtype)

    @classmethod
    def empty(cls, shape: int | tuple[int, ...] = 1) -> Array:
        return np.empty(shape, cls.dtype)


def _dtype_of(hint: Any) -> np.dtype:
    if get_origin(hint) is Annotated:
        _, shape, *kind = get_args(hint)
        return np.dtype((kind[0] if kind else np.float64, shape))
    return hint.dtype if issubclass(hint, Record) else np.dtype(hint)


# Rows of a `points` array, which has a column for each match. The last two are present when noise differs by match.
SRC, DST = 0, 3
SURPRISE = 6  # -log of the background density at dst
PRECISION = 7  # six rows: the inverse noise covariance, relative to the typical match's
SHARPNESS = 13  # half its log determinant
PLAIN_ROWS, WEIGHTED_ROWS = 7, 14

# Further rows of a fit's `block`, which holds some of the matches in the fit's own frames.
SQUARE = 14  # squared residual, weighted by the precision
WEIGHT = 15
PULL = 16  # four rows: inv(N) (d - R s) of the Wiener update
INFORMATION = 20  # sixteen rows: inv(N), of which the upper triangle is filled
BLOCK_ROWS, BLOCK = 36, 128

LARGEST_COORDINATE = 1e50  # leaves room for the sixth powers in a determinant
THIN = 0.02  # an axis with less than this share of the variance of the longest may be mere noise
MOST_FREEDOM = 12
MOST_NEIGHBOURS = 64
CANDIDATES = 768  # that a site's neighbours are chosen from; with no more sites than this the search is exact
MOST_EDGES = 128 + MOST_NEIGHBOURS  # of one site, with those that other sites chose
LANES = 16  # hypotheses that are proposed at once
PROPOSALS = 2 * LANES  # and that are voted on at once


class Setup(Record):
    # Addresses of the class's kernels; see models.contract.
    propose: int
    start: int
    chart: int
    residuals: int
    linearise: int
    twin: int
    place: int
    locate: int
    reframe: int
    unary: int
    # The class.
    src_dimension: int
    dst_dimension: int
    constraints: int  # equations that a match gives
    freedom: int
    sample: int  # neighbours that a hypothesis is drawn from
    shears: bool
    centres_src: bool
    centres_dst: bool
    scales_src: bool
    scales_dst: bool
    same_scale: bool
    bend: float  # how fast extrapolation errors outgrow those of an affine map
    reflection: bool
    # The field's settings.
    potential: int
    pair_weight: float
    truncation: float
    orthogonality: float
    determinant: float
    scope: float
    # The call, in normalised units.
    seed: int
    lazy: bool
    known_variance: float  # 0 when the noise is learnt
    limit: float  # the threshold, squared
    # The data.
    frames: Annotated[Array, (2, 4)]  # centre and scale of src and of dst: user = scale * normalised + centre
    spreads: Annotated[Array, (2,)]  # of normalised src and dst, along a typical axis
    dst_scatter: Annotated[Array, (3, 3)]
    least_variance: float
    unsorted: int  # matches up to here are in order of trust or at random, so any first few are a fair sample


class Fit(Record):
    pose: Annotated[Array, (4, 4)]  # in `frames`
    frames: Annotated[Array, (2, 4)]
    scatter: Annotated[Array, (3, 3)]  # of src, in `frames`
    cross: Annotated[Array, (3, 3)]  # of dst with src
    hand: float  # -1 for a mirror
    basis: Annotated[Array, (MOST_FREEDOM, 4, 4)]  # of the class's tangent space at `pose`
    stiffness: Annotated[Array, (MOST_FREEDOM,)]  # the default prior's precision along each of its directions
    normal: Annotated[Array, (16, 16)]  # precision and pull on the pose's entries, for unit noise
    gradient: Annotated[Array, (16,)]
    projected: Annotated[Array, (16,)]
    factor: Annotated[Array, (MOST_FREEDOM, MOST_FREEDOM)]  # Cholesky factor of the tangent precision
    step: Annotated[Array, (MOST_FREEDOM,)]
    # Sums over the matches, for learning the noise.
    weights: float
    squares: float
    pulls: float
    slopes: float
    plain_squares: float  # without the weights
    count: int  # filled columns of `block`
    block: Annotated[Array, (BLOCK_ROWS, BLOCK)]


# One thread's scratch for solving a field. LLVM vectorises no loop that mixes sizes within it.
class SiteScratch(Record):
    candidates: Annotated[Array, (6, CANDIDATES), np.float32]  # neighbours for the sites of one leaf
    rows: Annotated[Array, CANDIDATES, np.uint32]
    keys: Annotated[Array, CANDIDATES, np.uint32]
    edges: Annotated[Array, (12, MOST_EDGES + LANES)]  # of one site; see field.sites
    # Each neighbour's offset from the site in src and dst, 1 / the squared error that halves its vote, and the vote's
    # weight. The offsets start again after their end, so that any run of the ring is contiguous.
    voters: Annotated[Array, (8, MOST_NEIGHBOURS + LANES), np.float32]
    # The offsets of up to three neighbours that each proposal draws on, and its handedness.
    samples: Annotated[Array, (19, PROPOSALS), np.float32]
    maps: Annotated[Array, (9, PROPOSALS), np.float32]  # proposed linear parts
    votes: Annotated[Array, PROPOSALS, np.float32]


class Cluster(Record):
    pose: Annotated[Array, (4, 4)]
    variance: float  # the Student-t scale, squared
    peak: float  # log density of a zero residual
    ceiling: float  # most surprise that a match can have at this scale
    cost: float
    log_odds: float
    share: float  # log of the size, as held during a relabelling
    count: int
    hand: float
    frames: Annotated[Array, (2, 4)]  # centre and spread of its matches
    region: Annotated[Array, (4, 4)]  # where it lies, for classes that learn this
    warped: bool  # its residuals show a pattern; only a lazy search looks
    restless: bool  # changed since its last refit
    tested: bool  # has withstood merging and deletion as it stands


class Posterior(Record):
    matrix: Annotated[Array, (4, 4)]  # in the user's units, up to scale
    mean: Annotated[Array, (4, 4)]  # in `frames`
    root: Annotated[Array, (MOST_FREEDOM, 4, 4)]  # independent one-sigma departures from the mean
    frames: Annotated[Array, (2, 4)]
    noise: float
    thin: bool  # src has an axis with little spread
