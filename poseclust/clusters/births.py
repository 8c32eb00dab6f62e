"""Clusters that start from the field's uncut edges among the outliers."""

from ..field.sites import Sites
from ..kernels.algebra import apply, column, determinant, linear_part, minus
from ..kernels.constants import COARSER, PATCH, PATIENCE
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, SRC, Array, Cluster, Setup
from ..models.parts import set_affine
from .coherence import leaves_depth_free
from .growth import grow, try_birth
from .refit import reset, restart
from .score import set_variance
from .state import Stage, free_slot


@kernel
def _match_at(rows: Array, site: int) -> int:
    """`rows` is empty if the sites are the first matches."""
    return int(rows[site]) if len(rows) else site


@kernel
def _patch_around(stage: Stage, sites: Sites, rows: Array, seed: int, most: int, out: Array) -> int:
    """The outlying sites that uncut edges join to `seed`, nearest first. Returns their number."""
    out[0], count, head = seed, 1, 0
    while head < count:
        site = out[head]
        head += 1
        for edge in range(sites.starts[site], sites.starts[site + 1]):
            if sites.bonds[edge] and stage.labels[_match_at(rows, int(sites.adjacent[edge]))] <= 0:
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
def _try_seed(stage: Stage, sites: Sites, rows: Array, seed: int, variance: float, lazy: bool, most: int) -> bool:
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
    for match in members[: 0 if len(rows) or most == BLOCK else count]:
        promise[match] = 0
    return try_birth(stage, label, count * size / horizon, fall, lazy)


@kernel
def seed_clusters(stage: Stage, sites: Sites, rows: Array, variance: float, lazy: bool) -> int:
    """Try seeds among the outliers until several in a row fail. Returns how many succeeded."""
    promise = stage.scratch.promise[: len(sites.visit)]
    _rate_seeds(stage, sites, rows, promise)
    born = failures = 0
    while failures < PATIENCE + stage.tally.slots:
        seed, best = -1, 0.5
        for site in range(len(promise)):
            if promise[site] > best and stage.labels[_match_at(rows, site)] <= 0:
                seed, best = site, promise[site]
        if seed < 0:
            break
        # Where depth is free, only depth fixes a pose, so it starts from more: from all at first, though some be wrong.
        most = (2 * PATCH if failures else BLOCK) if leaves_depth_free(stage) else PATCH
        failures += 1
        if _try_seed(stage, sites, rows, seed, variance, lazy, most):
            born, failures = born + 1, 0
    return born
