"""The posterior of each cluster that the moves have left."""

import math

from ..bayes.summary import summarise, widening
from ..bayes.update import accumulate, solve
from ..field.sites import Sites
from ..kernels.jit import entry, kernel
from ..kernels.records import Array, Cluster, Fit, Posterior, Setup
from ..models.contract import call_chart, call_residuals
from .labelling import OUTLIER, Labelling, cut_cost, members_of, new_cuts
from .likelihood import SCALE_OF_GAUSSIAN, TAIL, Scratch, enter, survey, take_step

# The variance of a Student-t fit over that of least squares, when the noise is Gaussian; by equations a match.
_INEFFICIENCY = (1.0, 1.295, 1.278, 1.259)
_FEW_MATCHES = 0.6  # Huber's correction for few matches: the relative variance of the weighted pull's slope
_HEAVY = 1.25  # how much more precise the weighted fit must seem, since by luck it often seems a little so
_NEGLIGIBLE = 5.0  # nats: lower odds than this are left out of a label's probability


@kernel
def _posterior(setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array, posterior: Posterior) -> None:
    """Least squares, unless the residuals show heavy tails: then the Student-t weights, with Huber's covariance."""
    constraints = setup.constraints
    enter(setup, fit, cluster, points, members)
    call_chart(setup.chart, setup, fit)
    unit = fit.frames[1, 3] ** 2
    count = accumulate(setup, fit, points, members, 1, 1 / TAIL, cluster.variance / unit)
    spare, known = max(constraints * count - setup.freedom, 1), setup.known_variance / unit
    weighted_squares = fit.pulls / (fit.slopes / count) ** 2
    if fit.plain_squares < _HEAVY * weighted_squares:
        accumulate(setup, fit, points, members, 1, 0.0, 1.0)
        noise = known or max(fit.squares - solve(fit, setup.freedom, 1e-30, 0.0), 1e-4 * fit.squares) / spare
        variance = known or noise * widening(spare)
    elif known:
        noise, variance = known, known * _INEFFICIENCY[constraints] * fit.weights / count
    else:
        noise = fit.squares / spare / SCALE_OF_GAUSSIAN[constraints]
        variance = weighted_squares / spare * fit.weights / count * widening(spare)
        variance *= (1 + _FEW_MATCHES * setup.freedom / (constraints * count)) ** 2
    variance = max(variance, 1e-30)
    solve(fit, setup.freedom, variance, 1.0)
    take_step(setup, fit, cluster)  # one more comes free
    summarise(setup, fit, variance, posterior)
    posterior.noise = math.sqrt(noise) * posterior.frames[1, 3]


@entry
def conclude(
    setups: Array, fits: Array, points: Array, state: Labelling, chosen: Array, order: Array, first: Array,
    scratch: Scratch, posteriors: Array, row_labels: Array,
) -> None:  # fmt: skip
    """Fill a posterior for each of the `chosen` clusters, and label the input's rows by their place in that list."""
    for row in range(len(row_labels)):
        row_labels[row] = -1
    for rank in range(len(chosen)):
        own = scratch.members[: members_of(state.labels[0], chosen[rank], scratch.members)]
        _posterior(setups[0], fits[0], state.clusters[0, chosen[rank]], points, own, posteriors[rank])
        limit = setups[0].limit
        if limit < math.inf:
            call_residuals(setups[0].residuals, state.clusters[0, chosen[rank]], points, 0, True, scratch.squares)
        for match in own:
            if limit == math.inf or scratch.squares[match] <= limit:
                row_labels[order[match]] = rank
    for row in range(len(row_labels)):
        row_labels[row] = row_labels[first[row]]


@entry
def label_probabilities(
    setups: Array,
    points: Array,
    sites: Sites,
    state: Labelling,
    chosen: Array,
    scratch: Scratch,
    own: Array,
    total: Array,
) -> None:
    """Sum each match's odds against being an outlier, under its own label and under all, given its neighbours' labels.

    `own` and `total` come as ones.
    """
    setup, labels, clusters = setups[0], state.labels[0], state.clusters[0]
    for label in chosen:
        least = math.log((clusters[OUTLIER].count + 1) / (clusters[label].count + 1))
        for index in range(survey(setup, clusters[label], points, len(labels), 0.0, least - _NEGLIGIBLE, scratch)):
            match, cuts = int(scratch.near[index]), 0
            if len(chosen) > 1:
                cuts = new_cuts(sites.starts, sites.adjacent, labels, match, label)
                cuts -= new_cuts(sites.starts, sites.adjacent, labels, match, OUTLIER)
            odds = math.exp(min(scratch.gains[index] - least - cut_cost(setup) * cuts, 500.0))
            total[match] += odds
            if labels[match] == label:
                own[match] = odds
