"""From a few matches to a candidate cluster, and its trial."""

import math

from ..kernels.algebra import log
from ..kernels.constants import FARTHEST_INLIER, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Cluster
from .coherence import hold_shares, label_cost
from .refit import COLLAPSED, refit
from .relabelling import claim, converge_all, judge, settle
from .score import gap_allowance, inlier_gains, keep_if_within, log_choose, survey
from .state import Labelling, Stage, outliers, setup_of

_INERTIA = 2.0  # residuals that the last scale counts as, so that a few well-fitted members cannot shrink it at once


@kernel
def grow(stage: Stage, cluster: Cluster, count: int, horizon: int) -> tuple[int, float]:
    """Refit the cluster and gather the matches that prefer it, in turn, starting from the first `count` members.

    No label changes. Returns the number gathered before `horizon`, and about how far E would fall.
    """
    setup, scratch, members = setup_of(stage, cluster), stage.scratch, stage.scratch.members
    whole, pool = len(stage.labels) / horizon, outliers(stage.tally) + 1.0
    fall = best = -math.inf
    for step in range(2 if stage.labels[members[0]] > 0 else 4 * ROUNDS):
        for _ in range(1 if step else 2):
            if refit(stage, cluster, members[:count], 1 + 2 * count // BLOCK, _INERTIA) == COLLAPSED:
                return 0, -math.inf
        doubt = (setup.freedom / setup.constraints - 1) / count  # the leverage of a match at one spread from the centre
        near = survey(stage, cluster, horizon, doubt, FARTHEST_INLIER**2)
        inlier_gains(stage, cluster, near)
        before, count, fresh, surplus, prior = count, 0, 0, 0.0, log(2 * count * whole / pool)
        for index in range(near):
            match = scratch.near[index]
            held, is_inlier = stage.gains[match], stage.labels[match] > 0
            takes = scratch.gains[index] > (held if is_inlier else -prior)
            members[count] = match
            count, fresh = count + takes, fresh + (takes & (not is_inlier))
            surplus += scratch.gains[index] - (held if is_inlier else 0.0) if takes else 0.0
        if count < setup.minimal:
            return 0, -math.inf
        fall = whole * surplus - log_choose(max(pool, whole * fresh), whole * fresh) - cluster.cost
        if count <= 1.03 * before and fall < best + 1 + 0.01 * abs(best):
            break
        best = max(best, fall)
    return count, fall


@kernel
def try_birth(stage: Stage, state: Labelling, label: int, promised: float, fall: float) -> bool:
    """Let a grown cluster claim its matches, and keep it if E falls. Settling may make up half of its cost."""
    if not fall > -stage.clusters[label].cost / 2:
        return False
    before = hold_shares(stage)
    stage.tally.slots = max(stage.tally.slots, label + 1)
    borders, inliers = stage.tally.borders, len(stage.labels) - outliers(stage.tally)
    claim(stage, label, promised)
    label_cost(stage)
    settle(stage, ROUNDS)
    cluster: Cluster = stage.clusters[label]
    is_split = 2 * (len(stage.labels) - outliers(stage.tally) - inliers) < cluster.count
    allowance = gap_allowance(stage, cluster, stage.tally.borders, borders) if is_split and cluster.count else 0.0
    if allowance and hold_shares(stage) > before and keep_if_within(stage, state, allowance):
        converge_all(stage, state)
        return True
    return judge(stage, state, 0) and stage.clusters[label].count > 0
