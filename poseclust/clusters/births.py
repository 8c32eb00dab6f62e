"""Clusters that start from the field's uncut edges, among the outliers or inside another cluster."""

from ..field.sites import Sites
from ..kernels.algebra import apply, column, determinant, linear_part, minus
from ..kernels.constants import COARSER, COHERENT_EDGES, PATCH, PATIENCE, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, SRC, Array, Cluster, Setup
from ..models.parts import set_affine
from .coherence import leaves_depth_free
from .growth import grow, try_birth
from .refit import reset, restart
from .score import rarity, set_variance
from .state import OUTLIER, Labelling, Stage, free_slot


@kernel
def _match_at(rows: Array, site: int) -> int:
    """`rows` is empty if the sites are the first matches."""
    return int(rows[site]) if len(rows) else site


@kernel
def _patch_around(stage: Stage, sites: Sites, rows: Array, seed: int, most: int, out: Array) -> int:
    """List the sites that uncut edges join to `seed` among the outliers, or in its cluster, nearest first."""
    out[0], count, head, own = seed, 1, 0, max(stage.labels[_match_at(rows, seed)], 0)
    while head < count:
        site = out[head]
        head += 1
        for edge in range(sites.starts[site], sites.starts[site + 1]):
            if sites.bonds[edge] and max(stage.labels[_match_at(rows, int(sites.adjacent[edge]))], 0) == own:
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
def _rate_seeds(stage: Stage, sites: Sites, rows: Array, promise: Array) -> None:
    """Rate the outliers by their votes and their uncut edges to each other."""
    labels, sample = stage.labels, stage.setups[0].sample
    for site in sites.visit:
        joined = 0
        if labels[_match_at(rows, int(site))] <= 0:
            for edge in range(sites.starts[site], sites.starts[site + 1]):
                joined += (sites.bonds[edge] > 0) & (labels[_match_at(rows, int(sites.adjacent[edge]))] <= 0)
        promise[site] = sites.strengths[site] + joined / PATCH if joined > sample else 0.0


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
    stage: Stage, state: Labelling, sites: Sites, rows: Array, seed: int, variance: float, lazy: bool, most: int
) -> bool:
    """From a patch of at most so many sites."""
    members, size, label, promise = stage.scratch.members, len(stage.labels), free_slot(stage), stage.scratch.promise
    count = _patch_around(stage, sites, rows, seed, most, members)
    for index in range(count):
        promise[members[index]] *= most == BLOCK and index >= PATCH // 2  # a large patch may be tried again in parts
        members[index] = _match_at(rows, int(members[index]))
    if not label:
        return False
    _begin(stage, stage.clusters[label], sites.poses[seed].pose, members[:count], variance)
    horizon = min(size, max(COARSER * len(sites.visit), 2 * BLOCK))
    horizon = horizon if horizon <= stage.setups[0].unsorted and not len(rows) else size
    count, fall = grow(stage, stage.clusters[label], count, horizon)
    for match in members[: 0 if len(rows) or most == BLOCK or stage.labels[seed] > 0 else count]:
        promise[match] = 0
    return try_birth(stage, state, label, count * size / horizon, fall, lazy)


@kernel
def _most_promising(stage: Stage, rows: Array, promise: Array, label: int) -> int:
    """The site among the outliers, or the label's inliers; -1 if none has any promise left."""
    seed, best = -1, 0.5
    for site in range(len(promise)):
        if promise[site] > best and max(stage.labels[_match_at(rows, site)], 0) == label:
            seed, best = site, promise[site]
    return seed


@kernel
def seed_clusters(stage: Stage, state: Labelling, sites: Sites, rows: Array, variance: float, lazy: bool) -> int:
    """Try seeds among the outliers until several in a row fail. Returns how many succeeded."""
    promise = stage.scratch.promise[: len(sites.visit)]
    _rate_seeds(stage, sites, rows, promise)
    born = failures = 0
    while failures < PATIENCE + stage.tally.slots:
        seed = _most_promising(stage, rows, promise, OUTLIER)
        if seed < 0:
            break
        # Where depth is free, only depth fixes a pose, so it starts from more: from all at first, though some be wrong.
        most = (2 * PATCH if failures else BLOCK) if leaves_depth_free(stage) else PATCH
        failures += 1
        if _try_seed(stage, state, sites, rows, seed, variance, lazy, most):
            born, failures = born + 1, 0
    return born


@kernel
def seed_inside(stage: Stage, state: Labelling, sites: Sites, variance: float, lazy: bool, parent: int) -> bool:
    """Try the patches of a cluster that fit it worst, where a body may move almost as the rest does."""
    cluster: Cluster = stage.clusters[parent]
    promise, no_rows = stage.scratch.promise[: len(sites.visit)], stage.scratch.others[:0]
    for site in sites.visit:
        joined, loss = 0, 0.0
        for edge in range(sites.starts[site], sites.starts[site + 1] if stage.labels[site] == parent else 0):
            other = sites.adjacent[edge]
            weight = (sites.bonds[edge] > 0) & (stage.labels[other] == parent)
            best = cluster.peak + rarity(stage.setups[0], cluster, stage.points, other)
            joined, loss = joined + weight, loss + weight * (best - stage.gains[other])
        promise[site] = loss / (joined + COHERENT_EDGES)
    for _ in range(ROUNDS):
        seed = _most_promising(stage, no_rows, promise, parent)
        if seed >= 0 and _try_seed(stage, state, sites, no_rows, seed, variance, lazy, 2 * PATCH):
            return True
    return False
