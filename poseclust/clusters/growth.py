"""From a patch of sites joined by uncut edges to a candidate cluster."""

import math

from ..field.sites import Sites
from ..kernels.algebra import apply, column, determinant, linear_part, log, minus, set_column, set_linear_part
from ..kernels.jit import kernel
from ..kernels.records import SRC, Array, Cluster, Fit, Setup
from .labelling import OUTLIER, Stage, hold_shares
from .likelihood import refit, restart, set_scale, survey

_MOST_STEPS = 16
_FIT_SAMPLE = 64  # members that are enough to steer growth
_INERTIA = 2.0  # residuals that the last scale counts as, so that a few well-fitted members cannot shrink it at once
_OPTIMISM = 1.5  # a growing cluster is credited with this times its size
_DOUBT = 2.0  # over the members: the pose's variance, in noise variances, one spread from their centre
_SHORTFALL = 0.5  # the share of its cost that a cluster may still make up by settling


@kernel
def patch_around(sites: Sites, seed: int, most: int, out: Array) -> int:
    """The sites that uncut edges join to `seed`, nearest first. Returns their number."""
    out[0], count, head = seed, 1, 0
    while head < count:
        site = out[head]
        head += 1
        for edge in range(sites.starts[site], sites.starts[site + 1]):
            if sites.uncut[edge]:
                other, known = sites.adjacent[edge], False
                for index in range(count):
                    known |= out[index] == other
                if not known:
                    out[count] = other
                    count += 1
                    if count == most:
                        return count
    return count


@kernel
def begin(
    setup: Setup, fit: Fit, cluster: Cluster, points: Array, site_pose: Array, patch: Array, variance: float
) -> None:
    """Start a cluster from the pose of the patch's first site."""
    linear = linear_part(site_pose)
    set_linear_part(cluster.pose, linear)
    set_column(cluster.pose, 0, 3, minus(column(site_pose, 0, 3), apply(linear, column(points, SRC, int(patch[0])))))
    cluster.pose[3, 0], cluster.pose[3, 1], cluster.pose[3, 2], cluster.pose[3, 3] = 0.0, 0.0, 0.0, 1.0
    cluster.hand = -1.0 if setup.reflection and determinant(linear, setup.dst_dimension) < 0 else 1.0
    cluster.count, cluster.region[2, 2], cluster.tested = 0, 0.0, False
    set_scale(setup, cluster, variance, points.shape[1])
    if setup.start:
        restart(setup, fit, cluster, points, patch, setup.start)


@kernel
def grow(stage: Stage, cluster: Cluster, count: int, horizon: int, boldness: float) -> tuple[int, float]:
    """Refit the cluster and gather the matches that prefer it, in turn, starting from the first `count` members.

    No label changes. Returns the number gathered before `horizon`, and about how far E would fall.
    """
    setup, scratch, members = stage.setup, stage.scratch, stage.scratch.members
    hold_shares(stage)
    whole = len(stage.labels) / horizon
    fall = best = -math.inf
    for step in range(_MOST_STEPS):
        for _ in range(1 if step else 2):
            if refit(setup, stage.fit, cluster, stage.points, members[:count], 1 + count // _FIT_SAMPLE, _INERTIA) < 0:
                return 0, -math.inf
        share = log(_OPTIMISM * count * whole)
        doubt = boldness * _DOUBT * (setup.sample > 0) / count
        near = survey(setup, cluster, stage.points, horizon, doubt, stage.clusters[OUTLIER].share - share, scratch)
        before, count, surplus = count, 0, 0.0
        for index in range(near):
            match = scratch.near[index]
            advantage = scratch.gains[index] - stage.gains[match] - stage.clusters[stage.labels[match]].share
            members[count] = match
            count += advantage + share > 0
            surplus += advantage if advantage + share > 0 else 0.0
        if count <= setup.sample:
            return 0, -math.inf
        fall = whole * surplus + math.lgamma(whole * count + 1) - cluster.cost
        if count <= 1.03 * before and fall < best + 1 + 0.01 * abs(best):
            break
        best = max(best, fall)
    return count, fall


@kernel
def worth_trying(cluster: Cluster, fall: float) -> bool:
    return fall > -_SHORTFALL * cluster.cost
