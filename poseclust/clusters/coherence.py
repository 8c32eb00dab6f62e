"""What nearby matches say about an inlier, before its residual is seen.

With probability `coherence` it takes the label of a nearby inlier in src, and otherwise that of any inlier. Clusters
that tile src thus pay only along their borders, and clusters that share it pay the entropy of their labels.
"""

import math

from ..kernels.algebra import column, dot, log, minus
from ..kernels.constants import COHERENCES, STEEPEST
from ..kernels.jit import inlined, kernel
from ..kernels.records import DST, SRC, Cluster
from .state import GROUPS, Stage


@kernel
def hold_shares(stage: Stage) -> int:
    """Fix each cluster's share of the inliers, by how the field left them. Returns the number of clusters."""
    tally, live = stage.tally, 0
    for label in range(1, tally.slots):
        cluster: Cluster = stage.clusters[label]
        live += cluster.count > 0
        for group in range(GROUPS):
            cluster.shares[group] = max(cluster.counts[group], 1) / max(tally.inliers[group], 1)
    return live


@inlined
def label_probability(stage: Stage, match: int, label: int, coherence: float) -> float:
    nearby, same, inliers, share = stage.nearby[match], 0, 0, stage.clusters[label].shares[stage.groups[match]]
    for index in range(len(nearby)):
        theirs = stage.labels[nearby[index]] if nearby[index] != match else 0
        same, inliers = same + (theirs == label), inliers + (theirs > 0)
    return share + coherence * (same / inliers - share) if inliers else share


@inlined
def layer_cost(stage: Stage, match: int, label: int) -> float:
    """Nats for lying at another depth than the body's nearby matches, where the pose leaves depth free.

    A surface is opaque, so its nearby points stay near. Wrong matches along a row of windows do not.
    """
    cluster: Cluster = stage.clusters[label]
    nearby, same, alike = stage.nearby[match], 0, 0
    src, dst = column(stage.points, SRC, match), column(stage.points, DST, match)
    limit = (STEEPEST * cluster.noise.zoom * cluster.frames[1, 3] / cluster.frames[0, 3]) ** 2
    slack = STEEPEST**2 * cluster.noise.variance * cluster.frames[1, 3] ** 2
    for index in range(len(nearby)):
        other = int(nearby[index])
        if stage.labels[other] == label and other != match:
            before, after = minus(column(stage.points, SRC, other), src), minus(column(stage.points, DST, other), dst)
            same, alike = same + 1, alike + (dot(after, after) < limit * dot(before, before) + slack)
    same = max(same, 2)  # nor does a match with no such neighbours lie on it
    opacity = stage.tally.opacity if alike else 1.0  # one match is no layer
    return opacity * log((same + 0.5) / (alike + 0.5)) if alike < same else 0.0


@kernel
def leaves_depth_free(stage: Stage) -> bool:
    return stage.setups[0].constraints < stage.setups[0].dst_dimension


@kernel
def label_cost(stage: Stage) -> float:
    """Nats for all inliers' labels and layers, under the coherence that makes that least. The tally keeps that."""
    tally, layers, live = stage.tally, 0.0, hold_shares(stage)
    for match in range(len(stage.labels) if leaves_depth_free(stage) else 0):
        layers += layer_cost(stage, match, int(stage.labels[match])) if stage.labels[match] > 0 else 0.0
    if live < 2:
        tally.coherence = COHERENCES[-1]
        return layers
    shares, copied, count, least = stage.scratch.squares, stage.scratch.gains, 0, math.inf
    for match in range(len(stage.labels)):
        label = int(stage.labels[match])
        if label > 0:
            shares[count] = stage.clusters[label].shares[stage.groups[match]]
            copied[count] = label_probability(stage, match, label, 1.0)
            count += 1
    for coherence in COHERENCES:
        cost = 0.0
        for index in range(count):
            cost -= log(shares[index] + coherence * (copied[index] - shares[index]))
        if cost < least:
            least, tally.coherence = cost, coherence
    return least + layers
