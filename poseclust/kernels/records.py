"""Memory layouts that the pose classes, the posterior and the field share.

Inside kernels every point has three coordinates and every pose is a 4x4 matrix with rows (x, y, z, w) and columns
(x, y, z, 1). Plane geometry leaves z zero. Python allocates all memory; a record reaches a kernel as one pointer.
"""

from typing import Any, TypeAlias

import numpy as np

from .jit import PLAIN_PYTHON

Array: TypeAlias = np.ndarray[Any, Any]
Record: TypeAlias = Any


def layout(**fields: Any) -> np.dtype:
    """A record type. A tuple stands for a float64 array of that shape.

    A field that ends in 4x4 can also be read as `flat_<name>`, which ends in 16.
    """
    listed = [(name, (np.float64, kind) if isinstance(kind, tuple) else kind) for name, kind in fields.items()]
    plain: Any = np.dtype(listed, align=True)
    places = dict(plain.fields)
    for name, kind in fields.items():
        if isinstance(kind, tuple) and kind[-2:] == (4, 4):
            places[f"flat_{name}"] = np.dtype((np.float64, (*kind[:-2], 16))), places[name][1]
    formats, offsets = zip(*places.values(), strict=True)
    described: Any = {"names": list(places), "formats": formats, "offsets": offsets, "itemsize": plain.itemsize}
    # Kernels that run as plain Python need fields as attributes, which makes every other access slower.
    return np.dtype((np.record, np.dtype(described, align=True))) if PLAIN_PYTHON else np.dtype(described, align=True)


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

# What the unary potential asks of a site's linear part.
FIXED, ROTATION, CONFORMAL, UNFOLDED = range(4)
# How src and dst may be normalised without leaving the class.
SEPARATE, SAME_SCALE, CAMERA, EPIPOLAR = range(4)

SETUP = layout(
    # Addresses of the class's kernels; see models.base.
    propose=np.int64,
    start=np.int64,
    chart=np.int64,
    residuals=np.int64,
    linearise=np.int64,
    twin=np.int64,
    place=np.int64,
    locate=np.int64,
    # The class.
    src_dimension=np.int64,
    dst_dimension=np.int64,
    constraints=np.int64,  # equations that a match gives
    freedom=np.int64,
    sample=np.int64,  # neighbours that a hypothesis is drawn from
    unary=np.int64,
    framing=np.int64,
    bend=np.float64,  # how fast extrapolation errors outgrow those of an affine map
    reflection=np.bool_,
    # The field's settings.
    potential=np.int64,
    pair_weight=np.float64,
    truncation=np.float64,
    orthogonality=np.float64,
    determinant=np.float64,
    scope=np.float64,
    # The call, in normalised units.
    seed=np.int64,
    lazy=np.bool_,
    known_variance=np.float64,  # 0 when the noise is learnt
    limit=np.float64,  # the threshold, squared
    # The data.
    frames=(2, 4),  # centre and scale of src and of dst: user = scale * normalised + centre
    spreads=(2,),  # of normalised src and dst, along a typical axis
    dst_scatter=(3, 3),
    least_variance=np.float64,
    unsorted=np.int64,  # matches up to here are in order of trust or at random, so any first few are a fair sample
)

FIT = layout(
    pose=(4, 4),  # in `frames`
    frames=(2, 4),
    scatter=(3, 3),  # of src, in `frames`
    cross=(3, 3),  # of dst with src
    hand=np.float64,  # -1 for a mirror
    basis=(MOST_FREEDOM, 4, 4),  # of the class's tangent space at `pose`
    stiffness=(MOST_FREEDOM,),  # the default prior's precision along each of its directions
    normal=(16, 16),  # precision and pull on the pose's entries, for unit noise
    gradient=(16,),
    projected=(16,),
    factor=(MOST_FREEDOM, MOST_FREEDOM),  # Cholesky factor of the tangent precision
    step=(MOST_FREEDOM,),
    # Sums over the matches, for learning the noise.
    weights=np.float64,
    squares=np.float64,
    pulls=np.float64,
    slopes=np.float64,
    plain_squares=np.float64,  # without the weights
    count=np.int64,  # filled columns of `block`
    block=(BLOCK_ROWS, BLOCK),
)

# One thread's scratch for solving a field. LLVM vectorises no loop that mixes sizes within it.
BENCH = layout(
    candidates=np.dtype((np.float32, (6, CANDIDATES))),  # neighbours for the sites of one leaf
    rows=np.dtype((np.uint32, CANDIDATES)),
    keys=np.dtype((np.uint32, CANDIDATES)),
    edges=(12, MOST_EDGES + LANES),  # of one site; see mrf.sites
    # Each neighbour's offset from the site in src and dst, 1 / the squared error that halves its vote, and the vote's
    # weight. The offsets start again after their end, so that any run of the ring is contiguous.
    voters=np.dtype((np.float32, (8, MOST_NEIGHBOURS + LANES))),
    # The offsets of up to three neighbours that each proposal draws on, and its handedness.
    samples=np.dtype((np.float32, (19, PROPOSALS))),
    maps=np.dtype((np.float32, (9, PROPOSALS))),  # proposed linear parts
    votes=np.dtype((np.float32, PROPOSALS)),
)

CLUSTER = layout(
    pose=(4, 4),
    variance=np.float64,  # the Student-t scale, squared
    peak=np.float64,  # log density of a zero residual
    ceiling=np.float64,  # most surprise that a match can have at this scale
    cost=np.float64,
    log_odds=np.float64,
    share=np.float64,  # log of the size, as held during a relabelling
    count=np.int64,
    hand=np.float64,
    frames=(2, 4),  # centre and spread of its matches
    region=(4, 4),  # where it lies, for classes that learn this
    warped=np.bool_,  # its residuals show a pattern; only a lazy search looks
    restless=np.bool_,  # changed since its last refit
    tested=np.bool_,  # has withstood merging and deletion as it stands
)

POSTERIOR = layout(
    matrix=(4, 4),  # in the user's units, up to scale
    mean=(4, 4),  # in `frames`
    root=(MOST_FREEDOM, 4, 4),  # independent one-sigma departures from the mean
    frames=(2, 4),
    noise=np.float64,
    thin=np.bool_,  # src has an axis with little spread
)
