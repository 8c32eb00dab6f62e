"""A much tighter pose inside a cluster, whose other inliers are then a second pose, or a cloud of near misses."""

import math

from ..bayes.noise import HEAVIEST, make_plain
from ..kernels.algebra import ZERO, Vec, column, dot, minus, total
from ..kernels.constants import CORE_SHARE, FEW_DRAWS, NEAREST_MISS, ROUNDS, SAMPLE, SIGNIFICANT, TIGHT_PURITY
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Block, Cluster
from .coherence import leaves_depth_free
from .draws import best_draw, clock_for, draws_needed
from .growth import grow, try_birth
from .refit import converge, reset, take_fit
from .relabelling import claim, converge_all, settle
from .score import load_errors, save, set_variance, survey
from .state import (
    Stage,
    best_of,
    free_slot,
    hand_over,
    list_members,
    relabel,
    setup_of,
    thinned,
    undo,
    variance_of,
    with_labels,
)


@kernel
def _is_core(core: Cluster, cluster: Cluster) -> bool:
    """Whether it is so tight that the cluster's typical inlier would be its near miss."""
    return NEAREST_MISS**2 * variance_of(core) < variance_of(cluster)


@kernel
def _take_core(stage: Stage, cluster: Cluster, core: Cluster) -> None:
    take_fit(cluster, core)
    set_variance(setup_of(stage, cluster), cluster, core.noise.variance, stage.points.shape[1])


@kernel
def _try_as_core(stage: Stage, label: int, core: Cluster) -> bool:
    """Put it in the cluster's place. All the rest become near misses at once, so that their whole cloud is learnt."""
    cluster: Cluster = stage.clusters[label]
    if not _is_core(core, cluster):
        return False
    _take_core(stage, cluster, core)
    hand_over(stage, label, -label)
    for match in stage.scratch.near[: survey(stage, cluster, len(stage.labels), 0.0, NEAREST_MISS**2)]:
        if stage.labels[match] == -label:
            relabel(stage, int(match), label, 0.0)
    claim(stage, label, 0.0)
    terms = settle(stage, ROUNDS, stage.tally.energy, math.inf)
    # Near misses pay for no label or layer, which says nothing for a core.
    if total(terms) + max(stage.tally.pair_energy - terms[1], 0.0) > stage.tally.energy - cluster.search:
        undo(stage)
        return False
    save(stage, terms)
    converge_all(stage)
    return True


@kernel
def _try_as_second(stage: Stage, parent: int, core: Cluster, promised: int) -> bool:
    """Make a new cluster of it. The rest may be a blend of further poses, which no cloud round this one holds."""
    label = free_slot(stage)
    if leaves_depth_free(stage) or not (label and _is_core(core, stage.clusters[parent])):
        return False
    reset(stage, stage.clusters[label], 0)
    _take_core(stage, stage.clusters[label], core)
    return try_birth(stage, label, float(promised), 0.0, False)


@kernel
def _densest(block: Block, count: int, reach: float) -> tuple[Vec, int]:
    """The error that has most others within this squared distance, and their number."""
    mode, most = ZERO, 0
    for i in range(count):
        centre, near = column(block.error, 0, i), -1
        for other in range(count):
            gap = minus(column(block.error, 0, other), centre)
            near += dot(gap, gap) < reach
        if near > most:
            mode, most = centre, near
    return mode, most


@kernel
def try_core(stage: Stage, label: int) -> bool:
    """Refit to the few inliers whose errors are most alike, and then to those that fit best."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    scratch, setup, block = stage.scratch, setup_of(stage, cluster), stage.fit.block
    sample = scratch.others[: thinned(scratch.members[: list_members(stage, label)], SAMPLE // 2, scratch.others)]
    if len(sample) < 6 * setup.minimal:
        return False
    # A core's errors differ by about the pose's own. Noise of any tail puts `usual` others as near: up to one in 20.
    reach = 2 * min(setup.freedom / cluster.count, 0.05 ** (2 / setup.constraints))
    count = load_errors(stage, cluster, sample, 0, -(-len(sample) // BLOCK))
    (mode, most), usual = _densest(block, count, reach), count * (reach / 2) ** (setup.constraints / 2)
    if most < usual + SIGNIFICANT * math.sqrt(usual) + 1:
        return False
    stage.clusters[-1] = cluster
    make_plain(trial.noise)
    trial.noise.tail, wanted = HEAVIEST, max(int(CORE_SHARE * len(sample)), 3 * setup.minimal)
    for turn in range(ROUNDS):
        for first in range(0, len(sample), BLOCK):
            for i in range(load_errors(stage, trial if turn else cluster, sample, first, 1)):
                gap, match = minus(column(block.error, 0, i), ZERO if turn else mode), sample[first + i]
                scratch.squares[match], scratch.members[first + i] = -dot(gap, gap), match
        core = scratch.members[: best_of(scratch.members[: len(sample)], scratch.squares, wanted)]
        if not converge(stage, trial, core, 1, 2):
            return False
    trial.noise.variance *= 4  # the best few show about half of the noise
    return _try_as_core(stage, label, trial) or _try_as_second(stage, label, trial, wanted)


@kernel
def _tightest_sites(stage: Stage, label: int, out: Array) -> int:
    """List the cluster's inliers that the field binds most tightly to their neighbours, and return their number."""
    sites = out[: with_labels(stage.labels[: len(stage.strengths)], label, label, out)]
    for site in sites:
        grades = 0
        for edge in range(stage.starts[site], stage.starts[site + 1]):
            grades += stage.bonds[edge]
        stage.scratch.squares[site] = grades
    return best_of(sites, stage.scratch.squares, BLOCK // 4)


@kernel
def draw_from_inside(stage: Stage, parent: int) -> bool:
    """Look for a pose with under half the noise among a cluster's inliers, which may be a blend or hold a blunder.

    Where depth is free, samples are large, and so are drawn from sites that are likely to share a pose.
    """
    cluster: Cluster = stage.clusters[parent]
    pool, label, setup = stage.scratch.others, free_slot(stage), stage.setups[0]
    by_field = leaves_depth_free(stage) and cluster.count >= 4 * setup.freedom
    if by_field:
        size = _tightest_sites(stage, parent, pool)
    else:
        size = thinned(stage.scratch.members[: list_members(stage, parent)], BLOCK // 2, pool)
    if not label or size <= setup.minimal + 1:
        return False
    trial: Cluster = stage.clusters[label]
    reach = setup_of(stage, cluster).constraints * variance_of(cluster)
    draws = int(min(draws_needed(setup.minimal, size * (TIGHT_PURITY if by_field else 0.5), size), FEW_DRAWS))
    count = best_draw(stage, trial, pool[:size], size, 0, reach, draws, clock_for(stage, -parent), parent)
    count, fall = grow(stage, trial, count, len(stage.labels)) if count else (0, -math.inf)
    # Among many matches, those that happen to fit a second pose more closely gain up to a nat each.
    luck = count if by_field else -trial.cost / 2
    if not (fall > luck and 4 * variance_of(trial) < variance_of(cluster)):
        return False
    stage.clusters[-1] = trial
    return try_birth(stage, label, float(count), fall, False) or _try_as_core(stage, parent, stage.clusters[-1])
