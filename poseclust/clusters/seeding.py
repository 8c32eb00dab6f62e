"""Births and splits: clusters that start from the field's uncut edges, among the outliers or inside a cluster."""

from ..field.sites import Sites
from ..kernels.algebra import log
from ..kernels.jit import kernel
from ..kernels.records import SURPRISE, Array
from .bodies import moves_alike
from .growth import begin, grow, patch_around, worth_trying
from .labelling import OUTLIER, TRIAL_ROUNDS, Labelling, Stage, claim, keep_if_lower, settle

_PATCH = 12  # sites that a cluster starts from
# A motion is fixed only by depth, so it starts from all that uncut edges join; a split, from less.
_BODY_PATCH, _BODY_SPLIT_PATCH = 128, 20
_EDGE_VOTES = 0.1  # what an uncut edge adds to an outlier's promise
_LEAST_PROMISE = 0.5
# Seeds that may fail in a row, besides one for each cluster.
_PATIENCE, _SPLIT_PATIENCE = 10, 2
_HORIZON = 8  # growth looks at this many matches for each site ...
_LEAST_HORIZON = 256  # ... or at least this many
_SPLIT_SAMPLE = 2048  # members that are enough to show a large cluster's parts
_CONTENDER = 0.5  # a lazy search lets no cluster in that promises less than this share of the best odds


@kernel
def _rank_seeds(stage: Stage, sites: Sites, splitting: bool, promise: Array) -> None:
    """Rate each site as a seed: an outlier by its votes and uncut edges, a member by how badly its cluster fits."""
    labels, share = stage.labels, stage.setup.constraints / stage.setup.dst_dimension
    for site in sites.visit:
        joined, misfit, label = 0, 0.0, labels[site]
        if (label != OUTLIER) == splitting:
            cluster = stage.clusters[label]
            best = cluster.peak + (log(cluster.region[3, 3]) if stage.setup.place and splitting else 0.0)
            for edge in range(sites.starts[site], sites.starts[site + 1]):
                if sites.uncut[edge]:
                    other = sites.adjacent[edge]
                    joined += splitting or labels[other] == OUTLIER
                    if splitting:
                        misfit += (
                            best + share * min(stage.points[SURPRISE, other], cluster.ceiling) - stage.gains[other]
                        )
        rating = misfit / (joined + 3) if splitting else sites.strengths[site] + _EDGE_VOTES * joined
        promise[site] = rating if joined > stage.setup.sample else 0.0


@kernel
def _try_seed(stage: Stage, sites: Sites, seed: int, variance: float, promise: Array) -> bool:
    """Grow a cluster from a seed and, if it looks worthwhile, let it claim its matches."""
    setup, tally, members, size = stage.setup, stage.tally, stage.scratch.members, len(stage.labels)
    label, splitting = 1, stage.labels[seed] != OUTLIER
    while label < tally.slots and stage.clusters[label].count:
        label += 1
    most = _PATCH if setup.constraints > 1 else _BODY_SPLIT_PATCH if splitting else _BODY_PATCH
    cluster, count = stage.clusters[label], patch_around(sites, seed, most, members)
    for site in members[:count]:
        promise[site] = 0
    if label == len(stage.clusters) - 1:  # that slot is scratch
        return False
    begin(setup, stage.fit, cluster, stage.points, sites.poses[seed].pose, members[:count], variance)
    horizon = min(size, max(_HORIZON * len(promise), _LEAST_HORIZON))
    if splitting:
        horizon = min(horizon, size * _SPLIT_SAMPLE // stage.clusters[stage.labels[seed]].count)
    horizon = horizon if horizon <= setup.unsorted else size
    count, fall = grow(stage, cluster, count, horizon, 1.0)
    for match in members[: 0 if splitting else count]:
        if match < len(promise):
            promise[match] = 0
    if not worth_trying(cluster, fall):
        return False
    if splitting and setup.place and moves_alike(stage, cluster, stage.clusters[stage.labels[seed]], members[:count]):
        return False
    for other in range(1, tally.slots if setup.lazy and not splitting else 0):
        if stage.clusters[other].count and fall < _CONTENDER * stage.clusters[other].log_odds:
            return False
    tally.slots, cluster.restless = max(tally.slots, label + 1), True
    claim(stage, label, log(count * size / horizon), 0.0)
    return True


@kernel
def seed_clusters(stage: Stage, state: Labelling, sites: Sites, variance: float, splitting: bool) -> int:
    """Try seeds, most promising first, until several in a row fail. Returns how many succeeded."""
    promise, labels = stage.scratch.promise[: len(sites.visit)], stage.labels
    _rank_seeds(stage, sites, splitting, promise)
    born = failures = 0
    while failures < (_SPLIT_PATIENCE if splitting else _PATIENCE) + stage.tally.slots:
        seed, best = -1, _LEAST_PROMISE
        for site in range(len(promise)):
            if promise[site] > best and (labels[site] != OUTLIER) == splitting:
                seed, best = site, promise[site]
        if seed < 0:
            break
        failures += 1
        if _try_seed(stage, sites, seed, variance, promise):
            settle(stage, TRIAL_ROUNDS)
            if keep_if_lower(stage, state):
                born, failures = born + 1, 0
    return born
