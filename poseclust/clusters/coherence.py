"""Which cluster an inlier belongs to, before its dst point is seen.

With probability `coherence` it takes the label of a nearby inlier in src, and otherwise that of any inlier. Clusters that
tile src thus pay only along their borders, and clusters that share it pay the entropy of their labels.
"""

import math

from ..kernels.algebra import log
from ..kernels.constants import COHERENCES
from ..kernels.jit import inlined, kernel
from .state import Stage, outliers


@inlined
def label_probability(stage: Stage, match: int, label: int, coherence: float) -> float:
    nearby, same, inliers, share = stage.nearby[match], 0, 0, stage.clusters[label].share
    for index in range(len(nearby)):
        theirs = stage.labels[nearby[index]] if nearby[index] != match else 0
        same, inliers = same + (theirs == label), inliers + (theirs > 0)
    return share + coherence * (same / inliers - share) if inliers else share


@kernel
def label_cost(stage: Stage) -> float:
    """Nats for all inliers' labels, under the coherence that makes that least. The tally keeps that coherence."""
    tally, inliers, live = stage.tally, stage.tally.active - outliers(stage.tally), 0
    for label in range(1, tally.slots):
        stage.clusters[label].share = stage.clusters[label].count / max(inliers, 1)
        live += stage.clusters[label].count > 0
    if live < 2:
        tally.coherence = COHERENCES[-1]
        return 0.0
    shares, copied, count, least = stage.scratch.squares, stage.scratch.gains, 0, math.inf
    for match in range(len(stage.labels)):
        label = int(stage.labels[match])
        if label > 0:
            shares[count], copied[count] = stage.clusters[label].share, label_probability(stage, match, label, 1.0)
            count += 1
    for coherence in COHERENCES:
        cost = 0.0
        for index in range(count):
            cost -= log(shares[index] + coherence * (copied[index] - shares[index]))
        if cost < least:
            least, tally.coherence = cost, coherence
    return least
