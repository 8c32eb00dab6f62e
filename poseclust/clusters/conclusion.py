"""What is read from the clusters that the moves have left: labels, posteriors and probabilities."""

import math
from typing import NamedTuple

from ..bayes.correlation import allow_for_correlation
from ..bayes.frames import frame_matches
from ..bayes.leverage import accumulate_bounded
from ..bayes.noise import GAUSSIAN
from ..bayes.smooth import learn_smooth
from ..bayes.summary import summarise, widening
from ..bayes.update import solve
from ..kernels.algebra import column, copy_rows, dot
from ..kernels.blocks import load_members
from ..kernels.constants import CERTAINTY, FEW_MATCHES
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Block, Cluster, Posterior
from ..models.contract import call_chart, call_residuals
from .chance import log_odds
from .coherence import hold_shares, label_probability, layer_cost, leaves_depth_free
from .score import border_cost, energy_terms, hold_priors, inlier_gains, miss_gains, save, skirt_reach, survey
from .state import OUTLIER, Stage, list_members, new_borders, relabel, setup_of


class Reading(NamedTuple):
    chosen: Array  # slots
    limit: float  # the threshold, squared
    posteriors: Array
    odds: Array  # (3, matches)


@kernel
def _posterior(stage: Stage, cluster: Cluster, members: Array, posterior: Posterior) -> None:
    """Laplace's approximation at the cluster's pose; with heavy tails, Huber's covariance of the weighted fit."""
    setup, fit, noise = setup_of(stage, cluster), stage.fit, cluster.noise
    frame_matches(setup, fit, stage.points, members, 1 + len(members) // BLOCK)  # for their scatter
    copy_rows(cluster.frames, fit.frames)
    copy_rows(cluster.pose, fit.pose)
    fit.hand = cluster.hand
    call_chart(setup.chart, setup, fit)
    # Misfit that is too slight for a place in E still counts in the error bars.
    stage.clusters[-1].noise, probe = noise, stage.clusters[-1].noise
    probe.price = 0
    left = learn_smooth(setup, fit, probe, stage.points, members, False)
    inflation = allow_for_correlation(setup, fit, probe, stage.points, members, posterior)
    count = accumulate_bounded(setup, fit, noise, stage.points, members)
    spare = max(setup.constraints * count - setup.freedom - noise.misfit_parameters, 1)
    typical = noise.variance if setup.known_variance else fit.squares / spare
    variance = typical if setup.known_variance else typical * widening(spare)
    if noise.tail > GAUSSIAN:
        variance = fit.pulls / (fit.slopes / count) ** 2 / spare * fit.weights / count * widening(spare)
        variance *= (1 + FEW_MATCHES * setup.freedom / (setup.constraints * count)) ** 2
    variance = max(variance * inflation, 1e-30)
    solve(fit, setup.freedom, variance, 1.0)
    summarise(setup, fit, variance, posterior)
    level = 1.0 if setup.known_variance else math.exp(fit.log_volumes / (count * setup.constraints))
    posterior.noise, posterior.src_share = math.sqrt(typical * level) * posterior.frames[1, 3], noise.src_share
    if posterior.misfit[0, 0] and not (noise.bent or setup.known_variance):
        posterior.noise *= math.sqrt(left)


@kernel
def _squared_distance(cluster: Cluster, block: Block, index: int) -> float:
    error = column(block.error, 0, index)
    return dot(error, error) * cluster.frames[1, 3] ** 2


@kernel
def _trim(stage: Stage, cluster: Cluster, members: Array, limit: float) -> None:
    """Make outliers of the members whose squared distance from the pose, in the call's dst units, is over `limit`."""
    setup, block = setup_of(stage, cluster), stage.fit.block
    for first in range(0, len(members), BLOCK):
        count = load_members(block, stage.points, cluster.frames, members, first, 1)
        call_residuals(setup.residuals, cluster.pose, 1.0, 0.0, block)
        for i in range(count):
            if _squared_distance(cluster, block, i) > limit:
                relabel(stage, int(members[first + i]), OUTLIER, 0.0)


@kernel
def conclude(stage: Stage, chosen: Array, limit: float, posteriors: Array) -> None:
    """Fill a posterior for each of the `chosen` clusters. A finite `limit` then trims their labels, odds and E."""
    for rank in range(len(chosen)):
        members = stage.scratch.members[: list_members(stage, chosen[rank])]
        _posterior(stage, stage.clusters[chosen[rank]], members, posteriors[rank])
        if limit < math.inf:
            _trim(stage, stage.clusters[chosen[rank]], members, limit)
    if limit < math.inf:
        for label in chosen:
            # The noise is cut off too, so its density within the limit rises by the share that was lost.
            kept, before = stage.clusters[label].count, stage.state.clusters[1, label].count
            stage.clusters[label].log_odds = log_odds(stage, label) + kept * math.log(before / max(kept, 1))
        save(stage, energy_terms(stage))


@kernel
def sum_label_odds(stage: Stage, chosen: Array, limit: float, sums: Array) -> None:
    """Sum each match's odds, given its neighbours' labels: as an inlier of its own cluster, as wrong, and in all.

    The first row of `sums` comes as zeros, and the other two as ones.
    """
    own, wrong, total, scratch = sums[0], sums[1], sums[2], stage.scratch
    block, labels = stage.fit.block, stage.labels
    hold_priors(stage, 0.0)
    hold_shares(stage)
    for label in chosen:
        cluster: Cluster = stage.clusters[label]
        setup = setup_of(stage, cluster)
        count = survey(stage, cluster, len(labels), 0.0, skirt_reach(setup, cluster) * math.exp(CERTAINTY))
        inlier_gains(stage, cluster, count)
        miss_gains(stage, cluster, count)
        for first in range(0, count if limit < math.inf else 0, BLOCK):
            loaded = load_members(block, stage.points, cluster.frames, scratch.near[:count], first, 1)
            call_residuals(setup.residuals, cluster.pose, 1.0, 0.0, block)
            for i in range(loaded):
                if _squared_distance(cluster, block, i) > limit:
                    scratch.gains[first + i] = -math.inf
        for index in range(count):
            match, odds = int(scratch.near[index]), scratch.gains[index]
            odds -= layer_cost(stage, match, label) if leaves_depth_free(stage) else 0.0
            if len(chosen) > 1 and odds > -math.inf:
                odds += math.log(label_probability(stage, match, label))
                borders = new_borders(stage, match, label)
                odds -= border_cost(setup) * (borders - new_borders(stage, match, OUTLIER))
            odds = math.exp(min(odds + stage.tally.inlier_priors[stage.groups[match]], 500.0))
            miss = math.exp(min(scratch.miss_gains[index] + cluster.miss_prior, 500.0))
            wrong[match] += miss
            total[match] += odds + miss
            if labels[match] == label:
                own[match] = odds
