"""Where the inliers leave a pose open, draw it through outliers: an epipole beside a plane, or a turn about a line."""

from ..bayes.frames import frame_matches
from ..bayes.noise import src_noise
from ..kernels.algebra import (
    add,
    apply,
    cofactors,
    column,
    copy_rows,
    determinant,
    dot,
    linear_part,
    minus,
    row_of,
    trace,
)
from ..kernels.blocks import load_members
from ..kernels.constants import FEW_DRAWS, NEAREST_MISS, PARALLAX_JUDGES, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, DST, SRC, THIN, Array, Cluster
from ..models.contract import call_residuals, call_solve
from ..models.parts import affine_fit
from .coherence import leaves_depth_free
from .draws import best_draw, clock_for, pick_columns
from .growth import grow, try_birth
from .refit import refit_plainly, take_fit
from .relabelling import claim, judge
from .score import set_variance, surplus
from .state import (
    OUTLIER,
    Stage,
    best_of,
    hand_over,
    list_members,
    setup_of,
    thinned,
    undo,
    variance_of,
    with_coherent,
    with_labels,
)


@kernel
def _left_open(stage: Stage, cluster: Cluster, pool: Array, judges: int) -> bool:
    """Whether a pose through two of the judges, which are outliers, can still hold most of the inliers after them."""
    setup, fit, block = setup_of(stage, cluster), stage.fit, stage.fit.block
    copy_rows(cluster.frames, fit.frames)
    load_members(block, stage.points, fit.frames, pool, 0, 1)
    block.weighted, block.brief = False, True
    for draw in range(2 * ROUNDS):
        pick_columns(fit, 0, setup.minimal - 2, judges, len(pool), draw << 12)
        pick_columns(fit, setup.minimal - 2, setup.minimal, 0, judges, (draw << 12) + 2048)
        for index in range(call_solve(setup.solve, setup, fit)):
            copy_rows(fit.solutions[index], fit.pose)
            call_residuals(setup.residuals, fit.pose, 1 - setup.src_share, src_noise(cluster.noise), block)
            held = 0
            for i in range(judges, len(pool)):
                held += block.square[i] < NEAREST_MISS**2 * cluster.noise.variance
            if 3 * held > 2 * (len(pool) - judges):
                return True
    return False


@kernel
def too_thin(stage: Stage, members: Array) -> bool:
    """Whether they lie on a line, or in a plane, that spans less than a point map needs."""
    setup = stage.setups[0]
    frame_matches(setup, stage.fit, stage.points, members, 1 + len(members) // BLOCK)
    scatter = linear_part(stage.fit.scatter)
    extent = determinant(scatter, 3) if setup.sample == 3 else trace(cofactors(scatter))
    return setup.sample > 1 and extent < THIN * trace(scatter) ** setup.sample


@kernel
def _rate_by_parallax(stage: Stage, members: Array, matches: Array, merits: Array) -> None:
    """Higher for those nearer to the members' affine map. Parallax is mostly far less than a wrong match's error."""
    setup, fit, frames = stage.setups[0], stage.fit, stage.fit.frames
    frame_matches(setup, fit, stage.points, members, 1 + len(members) // BLOCK)
    linear = affine_fit(setup, linear_part(fit.scatter), linear_part(fit.cross), 1e-3)
    for match in matches:
        src = minus(column(stage.points, SRC, match), row_of(frames, 0))
        dst = minus(column(stage.points, DST, match), row_of(frames, 1))
        parallax = add(dst, apply(linear, src), -frames[1, 3] / frames[0, 3])
        merits[match] = -dot(parallax, parallax)


@kernel
def draw_with_outliers(stage: Stage, label: int) -> bool:
    """Replace a pose that its inliers may leave open by one through them and outliers, as in plane and parallax."""
    pool, minimal, spare = stage.scratch.others, stage.setups[0].minimal, stage.clusters[-1]
    members, free = stage.scratch.members[: list_members(stage, label)], leaves_depth_free(stage)
    if not (free or too_thin(stage, members)):
        return False
    rest = pool[: with_labels(stage.labels, -len(stage.clusters), OUTLIER, pool)]
    _rate_by_parallax(stage, members, rest, stage.scratch.squares)
    judges = best_of(rest, stage.scratch.squares, PARALLAX_JUDGES)
    size = judges + thinned(members, BLOCK // 4, pool[judges:])
    if judges < 3 or size - judges < minimal:
        return False
    if free and not _left_open(stage, stage.clusters[label], pool[:size], judges):
        return False
    given, clock = max(minimal - 2, 2), clock_for(stage, label << 20)
    count = best_draw(stage, spare, pool[:size], judges, given, 0.0, FEW_DRAWS // 4, clock, 0)
    if 2 * count < size - judges:
        return False
    hand_over(stage, label, OUTLIER)
    stage.clusters[label] = stage.clusters[-1]
    (count, fall), joined = grow(stage, stage.clusters[label], count, len(stage.labels)), 0
    for match in stage.scratch.members[:count]:
        joined += stage.state.labels[1, match] <= 0
    if (free or joined > 1) and try_birth(stage, label, float(count), fall, False):  # one fits, as it was drawn
        return True
    undo(stage)
    return False


@kernel
def draw_with_piece(stage: Stage, label: int, piece: Array) -> None:
    """Turn a pose to take in these outliers. It starts from its coherent inliers, as the others may hold it."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    members, pool = stage.scratch.members, stage.scratch.others
    count = with_coherent(stage, label, label, members)
    if count < 2 * stage.setups[0].minimal:
        return
    own = thinned(members[:count], 3 * BLOCK // 4, pool)
    size = own + thinned(piece, BLOCK // 4, pool[own:])
    reach, clock = NEAREST_MISS**2 * variance_of(cluster), clock_for(stage, int(piece[0]))
    if not best_draw(stage, trial, pool[:size], own, 2, reach, 2 * ROUNDS, clock, 0):
        return
    refit_plainly(stage, trial, pool[:size])
    gained = surplus(stage, trial, pool[own:size]) * len(piece) / (size - own)
    if gained + surplus(stage, trial, pool[:own]) * count / own > -trial.cost / 2:
        take_fit(cluster, trial)
        set_variance(stage.setups[0], cluster, trial.noise.variance, stage.points.shape[1])
        claim(stage, label, float(len(piece)))  # before any refit, which would turn it back
        judge(stage, cluster.cost)
