"""Clusters that start from the field's uncut edges, among the outliers or inside another cluster."""

from ..field.sites import Sites
from ..kernels.algebra import apply, column, determinant, linear_part, minus
from ..kernels.constants import COARSER, PATCH, PATIENCE, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, SRC, Array, Cluster, Setup
from ..models.parts import set_affine
from .growth import grow, try_birth
from .refit import reset, restart
from .score import rarity, set_variance
from .state import Labelling, Stage, free_slot, setup_of


@kernel
def _match_at(rows: Array, site: int) -> int:
    """`rows` is empty if the sites are the first matches."""
    return int(rows[site]) if len(rows) else site


@kernel
def _patch_around(sites: Sites, seed: int, most: int, out: Array) -> int:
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
def _rate_seeds(stage: Stage, sites: Sites, rows: Array, parent: int, promise: Array) -> None:
    """Rate the outliers by their votes and uncut edges, or the inliers of `parent` by how badly it fits around them."""
    labels, sample = stage.labels, stage.setups[0].sample
    cluster: Cluster = stage.clusters[parent]
    for site in sites.visit:
        joined, loss, label = 0, 0.0, labels[_match_at(rows, int(site))]
        if max(label, 0) == parent:
            for edge in range(sites.starts[site], sites.starts[site + 1]):
                other = _match_at(rows, int(sites.adjacent[edge]))
                if sites.uncut[edge] and (parent or labels[other] <= 0):
                    joined += 1
                    if parent:
                        best = cluster.peak + rarity(setup_of(stage, cluster), cluster, stage.points, other)
                        loss += best - stage.gains[other]
        rating = loss / (joined + 3) if parent else sites.strengths[site] + joined / PATCH
        promise[site] = rating if joined > sample else 0.0


@kernel
def _begin(stage: Stage, cluster: Cluster, site_pose: Array, patch: Array, variance: float) -> None:
    """Start a cluster from the pose of the patch's first site."""
    setup: Setup = stage.setups[0]
    linear = linear_part(site_pose)
    reset(stage, cluster, 0)
    shift = minus(column(site_pose, 0, 3), apply(linear, column(stage.points, SRC, int(patch[0]))))
    set_affine(cluster.pose, linear, shift)
    cluster.hand = -1.0 if setup.reflection and determinant(linear, setup.dst_dimension) < 0 else 1.0
    set_variance(setup, cluster, variance, stage.points.shape[1])
    if setup.start:
        restart(stage, cluster, patch, setup.start)


@kernel
def _try_seed(
    stage: Stage, state: Labelling, sites: Sites, rows: Array, seed: int, variance: float, promise: Array
) -> bool:
    setup: Setup = stage.setups[0]
    members, size, label = stage.scratch.members, len(stage.labels), free_slot(stage)
    splitting = stage.labels[_match_at(rows, seed)] > 0
    # Where a match gives fewer equations than dst has axes, only depth fixes a pose, so it starts from more.
    most = PATCH if setup.constraints == setup.dst_dimension else 2 * PATCH if splitting else BLOCK
    count = _patch_around(sites, seed, most, members)
    for index in range(count):
        promise[members[index]], members[index] = 0, _match_at(rows, int(members[index]))
    if not label:
        return False
    _begin(stage, stage.clusters[label], sites.poses[seed].pose, members[:count], variance)
    horizon = min(size, max(COARSER * len(promise), 2 * BLOCK))
    horizon = horizon if horizon <= setup.unsorted and not len(rows) else size
    count, fall = grow(stage, stage.clusters[label], count, horizon)
    for match in members[: 0 if splitting or len(rows) else count]:
        if match < len(promise):
            promise[match] = 0
    return try_birth(stage, state, label, count * size / horizon, fall)


@kernel
def seed_clusters(stage: Stage, state: Labelling, sites: Sites, rows: Array, variance: float, parent: int) -> int:
    """Try seeds among the outliers, or among the inliers of a `parent`, until several in a row fail.

    Returns how many succeeded.
    """
    promise, labels = stage.scratch.promise[: len(sites.visit)], stage.labels
    _rate_seeds(stage, sites, rows, parent, promise)
    born = failures = 0
    while failures < (ROUNDS if parent else PATIENCE + stage.tally.slots):
        seed, best = -1, 0.5
        for site in range(len(promise)):
            if promise[site] > best and max(labels[_match_at(rows, site)], 0) == parent:
                seed, best = site, promise[site]
        if seed < 0:
            break
        failures += 1
        if _try_seed(stage, state, sites, rows, seed, variance, promise):
            born, failures = born + 1, 0
    return born
