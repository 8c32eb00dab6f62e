"""From a few matches to a candidate cluster, and its trial."""

import math

from ..kernels.algebra import log
from ..kernels.constants import DECISIVE_ODDS, FARTHEST_INLIER, INERTIA, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Cluster
from .coherence import label_cost
from .refit import COLLAPSED, refit
from .relabelling import claim, judge
from .score import credit, inlier_gains, log_choose, survey
from .state import Stage, fewest_wanted, outliers, setup_of, variance_of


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
            if refit(stage, cluster, members[:count], 1 + 2 * count // BLOCK, INERTIA) == COLLAPSED:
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
        fall += credit(stage, whole * fresh)
        if count <= 1.03 * before and fall < best + 1 + 0.01 * abs(best):
            break
        best = max(best, fall)
    return count, fall


@kernel
def _matters(stage: Stage, cluster: Cluster, promised: float, fall: float, lazy: bool) -> bool:
    """To a lazy search, a small pose matters only if it is strong and tight, as the largest might then bend to it."""
    wanted = fewest_wanted(stage, lazy)
    for label in range(1, stage.tally.slots if promised < wanted else 0):
        if stage.clusters[label].count == 2 * wanted:
            return fall > DECISIVE_ODDS and variance_of(cluster) < 4 * variance_of(stage.clusters[label])
    return True


@kernel
def try_birth(stage: Stage, label: int, promised: float, fall: float, lazy: bool) -> bool:
    """Let a grown cluster claim its matches, and keep it if E falls. Settling may make up half of its cost."""
    if not (fall > -stage.clusters[label].cost / 2 and _matters(stage, stage.clusters[label], promised, fall, lazy)):
        return False
    cluster: Cluster = stage.clusters[label]
    stage.tally.slots = max(stage.tally.slots, label + 1)
    claim(stage, label, promised)
    label_cost(stage)
    return judge(stage, math.inf) and cluster.count > 0
