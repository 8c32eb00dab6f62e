"""What nearby matches say about an inlier, before its residual is seen.

With probability `coherence` it takes the label of a nearby inlier in src, and otherwise that of any inlier. Clusters
that tile src thus pay only along their borders, and clusters that share it pay the entropy of their labels.
"""

import math

import numpy as np

from ..kernels.algebra import log
from ..kernels.constants import COHERENCES, NEARBY, OPACITY, STEEPEST
from ..kernels.jit import inlined, kernel
from ..kernels.records import Array, Cluster
from .state import GROUPS, Stage, list_members, outliers, variance_of, with_labels

_FACTORS = 32  # probabilities whose product cannot underflow
# By whether a body can be seen through, how many nearby matches have an inlier's label, and how many of those lie at
# its depth. One match is no layer.
_THROUGH, _SAME, _ALIKE = np.indices((2, NEARBY + 1, NEARBY + 1))
_LAYER_COSTS = np.where(_THROUGH | (_ALIKE == 0), 1, OPACITY) * np.log((np.maximum(_SAME, 2) + 0.5) / (_ALIKE + 0.5))
DEAREST_LAYER = float(_LAYER_COSTS.max())


@kernel
def hold_shares(stage: Stage) -> int:
    """Fix each cluster's share of the inliers, by how the field left them. Returns the number of clusters."""
    tally, live = stage.tally, 0
    for label in range(1, tally.slots):
        cluster: Cluster = stage.clusters[label]
        live += cluster.count > 0
        cluster.stretch = (STEEPEST * cluster.noise.zoom * cluster.frames[1, 3] / cluster.frames[0, 3]) ** 2
        cluster.slack = STEEPEST**2 * variance_of(cluster)
        cluster.solitude = min(NEARBY * cluster.count / tally.active, _LAYER_COSTS[0, 0, 0])
        for group in range(GROUPS):
            cluster.shares[group] = max(cluster.counts[group], 1) / max(tally.inliers[group], 1)
    return live


@kernel
def saved_by_groups(stage: Stage, cluster: Cluster) -> float:
    """The nats that its labels save because the field left its matches otherwise than it left all inliers."""
    hold_shares(stage)
    share, saved = cluster.count / (stage.tally.active - outliers(stage.tally)), 0.0
    for group in range(GROUPS):
        saved += cluster.counts[group] * log(cluster.shares[group] / share)
    return saved


@inlined
def nearby_share(stage: Stage, match: int, label: int) -> tuple[float, float]:
    """The label's share of all inliers like this match, and of the nearby ones if there are any."""
    same, inliers, share = 0, 0, stage.clusters[label].shares[stage.groups[match]]
    for rank in range(NEARBY):
        other = stage.nearby.matches[match, rank]
        theirs = stage.labels[other] * (other != match)
        same, inliers = same + (theirs == label), inliers + (theirs > 0)
    return share, same / inliers if inliers else share


@inlined
def label_probability(stage: Stage, match: int, label: int) -> float:
    """That an inlier takes this label."""
    share, nearby = nearby_share(stage, match, label)
    return share + stage.tally.coherence * (nearby - share)


@inlined
def layer_cost(stage: Stage, match: int, label: int) -> float:
    """Nats for lying at another depth than the body's nearby matches, or beside none, where the pose leaves depth free.

    A surface is opaque, so its nearby points stay near. Wrong matches along a row of windows do not.
    """
    cluster: Cluster = stage.clusters[label]
    gaps, same, alike = stage.nearby.gaps, 0, 0
    for rank in range(NEARBY):
        other = stage.nearby.matches[match, rank]
        own = (stage.labels[other] == label) & (other != match)
        near = gaps[match, 1, rank] < cluster.stretch * gaps[match, 0, rank] + cluster.slack
        same, alike = same + own, alike + (own & near)
    cost = _LAYER_COSTS[int(cluster.see_through), same, alike] if same else cluster.solitude
    return min(cost, stage.setups[0].dearest_dissent)


@kernel
def _layers_cost(stage: Stage, members: Array) -> float:
    cost = 0.0
    for match in members:
        cost += layer_cost(stage, match, stage.labels[match])
    return cost


@kernel
def opacity_cost(stage: Stage, label: int) -> float:
    """What a body's inliers would save if it could be seen through."""
    cluster: Cluster = stage.clusters[label]
    members, as_it_is = stage.scratch.members[: list_members(stage, label)], cluster.see_through
    hold_shares(stage)
    cost, cluster.see_through = _layers_cost(stage, members), True
    saving, cluster.see_through = cost - _layers_cost(stage, members), as_it_is
    return saving


@inlined
def leaves_depth_free(stage: Stage) -> bool:
    return stage.setups[0].constraints < stage.setups[0].dst_dimension


@kernel
def label_cost(stage: Stage) -> float:
    """Nats for all inliers' labels and layers, under the coherence that makes that least. The tally keeps that."""
    tally, live, inliers = stage.tally, hold_shares(stage), stage.scratch.near
    most = 1 - math.exp(-stage.setups[0].dearest_dissent)
    tally.coherence = min(COHERENCES[-1], most)
    if live < 2 and not leaves_depth_free(stage):
        return 0.0
    count = with_labels(stage.labels, 1, tally.slots, inliers)
    layers = _layers_cost(stage, inliers[:count]) if leaves_depth_free(stage) else 0.0
    if live < 2:
        return layers
    shares, copied, least = stage.scratch.squares, stage.scratch.gains, math.inf
    for index in range(count):
        shares[index], copied[index] = nearby_share(stage, inliers[index], stage.labels[inliers[index]])
    for choice in COHERENCES:
        coherence, cost = min(choice, most), 0.0
        for first in range(0, count, _FACTORS):
            product, own, theirs = 1.0, shares[first:], copied[first:]
            for index in range(min(count - first, _FACTORS)):
                product *= own[index] + coherence * (theirs[index] - own[index])
            cost -= log(product)
        if cost < least:
            least, tally.coherence = cost, coherence
    return least + layers
