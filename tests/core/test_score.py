"""E, the odds and the probabilities, recomputed from the formulas of docs/method.md.

Only the state is taken from the engine: labels, graphs, and each cluster's learnt parameters.
"""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import gammaln
from scipy.stats import chi2, multivariate_t
from worlds import every_class, every_map, kind_of, world

from poseclust import MRF
from poseclust.api.arguments import resolve
from poseclust.api.robust import search_poses
from poseclust.inputs.camera import Cameras
from poseclust.inputs.validation import as_matches


def log_choose(total, chosen):
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def background(dst):
    """-log of the histogram's density at each point."""
    count, size = dst.shape
    side, widths = int((count / 8) ** (1 / size)), np.sqrt(12) * dst.std(axis=0) + 0.2 * np.sqrt(dst.var(axis=0).mean())
    cells = np.clip(((dst - dst.mean(axis=0)) / widths + 0.5) * side, 0, side - 1).astype(int)
    others = (cells[:, None] == cells).all(axis=2).sum(axis=1) - 1
    return np.log(widths).sum() - np.log(0.5 + 0.5 * others * side**size / (count - 1))


class Model:
    """One cluster's densities, in the units of `src` and `dst`."""

    def __init__(self, pose, record, units, src, dst):
        noise, self.pose, self.src, self.dst = record["noise"], pose, src, dst
        assert not (noise["bent"] or noise["uneven"] or noise["elongated"])
        spreads, self.d, size = record["frames"][:, 3] * units, pose.pose_class.constraints, dst.shape[1]
        self.sigma, self.share = np.sqrt(noise["variance"]) * spreads[1], noise["src_share"]
        self.zoom, degrees = noise["zoom"] * spreads[1] / spreads[0], 1 / noise["tail"]
        self.t = multivariate_t(np.zeros(self.d), self.sigma**2 * (1 - 2 / (9 * degrees)) ** 3, df=degrees)
        log_side = (
            np.linalg.slogdet(12 * np.cov(dst.T, bias=True) + 2 * np.pi * self.sigma**2 * np.eye(size))[1] / size / 2
        )
        self.rarity = self.d / size * np.minimum(background(dst), size * log_side + np.log(2))
        self.decades = max(log_side - np.log(6 * self.sigma), 1)
        best = self.t.logpdf(np.zeros(self.d)) - noise["log_volume"] / 2 + self.d * log_side
        options = 2 * (int(degrees < 100) + int(self.share != pose.pose_class.src_share))
        freedom, affine = pose.pose_class.freedom, self.d * (1 + src.shape[1] + size - self.d)
        smallness = np.clip(log_side - np.log(np.sqrt(12) * noise["zoom"] * spreads[1]), 0, best / self.d / 2)
        self.cost = freedom / self.d * best - (freedom - self.d + max(freedom - affine, 0)) * smallness + options
        self.typical_volume = noise["log_volume"]
        self.best, self.opacity = best, 1 if record["see_through"] else 3
        self.search_cost = pose.pose_class.minimal * best + options + np.log(len(src)) + 3.5

    def errors(self, src, dst):
        if self.pose.pose_class.maps_points:
            return dst - self.pose.transform(src)
        return (self.pose.epipolar_lines(src) * np.c_[dst, np.ones(len(dst))]).sum(axis=1, keepdims=True)

    def gains(self, sources, targets):
        """As inliers and as near misses."""
        src, dst = self.src[sources], self.dst[targets]
        errors, steps = self.errors(src, dst), 1e-6 * src.std() * np.eye(src.shape[1])
        slopes = np.stack([self.errors(src + step, dst) - errors for step in steps], axis=2) / steps[0, 0]
        if not self.pose.pose_class.maps_points:  # the slope is taken with the line's direction held
            matrix = self.pose.epipolar_lines(src)[:, :2], self.pose.inverse().epipolar_lines(dst)
            slopes = (errors / self.pose.inverse().distances(dst, src)[:, None])[:, :, None] * matrix[1][:, None, :2]
        covariances = (1 - self.share) * np.eye(self.d) + self.share * slopes @ slopes.transpose(0, 2, 1) / self.zoom**2
        white = np.linalg.solve(np.linalg.cholesky(covariances), errors[:, :, None])[:, :, 0]
        length, rest = np.linalg.norm(white, axis=1), self.rarity[targets] - np.linalg.slogdet(covariances)[1] / 2
        skirt = -np.log([0, 2, 2 * np.pi, 4 * np.pi][self.d] * self.decades * length**self.d)
        inlier = np.where(length <= 15 * self.sigma, self.t.logpdf(white), -np.inf)
        self.lengths, self.log_volumes = length, np.linalg.slogdet(covariances)[1]
        return inlier + rest, np.where(length >= 6 * self.sigma, skirt, -np.inf) + rest


def solved(kind, threshold):
    scene = world(kind, poses=2, each=24, outliers=12, seed=1)
    scene.dst[np.flatnonzero(scene.labels == 0)[:2]] += [[9], [-14]]
    search, result, models = solved_scene(kind, scene, threshold)
    assert len(models) == 2
    return search, result, models


def solved_scene(kind, scene, threshold):
    request = resolve(as_matches(scene.src, scene.dst), kind.name, Cameras(**scene.lens), None, None)
    poses, slots, search, _ = search_poses(request, request.options(threshold, "icm", 0, None, lazy=False), None)
    problem, result = search.problem, scene.find_poses(threshold=threshold)
    units = problem.setups["frames"][0, :, 3] * [1, request.dst_unit]
    if not kind.maps_points:
        units[0] *= request.dst_unit
    src, dst = scene.src[problem.order], scene.dst[problem.order]
    models = {
        slot: Model(pose, search.clusters[slot], units, src, dst) for slot, pose in zip(slots, poses, strict=True)
    }
    return search, result, models


def layer_cost(model, labels, nearby, match, label):
    others = nearby[match][labels[nearby[match]] == label]
    before, after = (((side[others] - side[match]) ** 2).sum(axis=1) for side in (model.src, model.dst))
    alike = (after < 9 * (model.zoom**2 * before + model.sigma**2)).sum()
    if model.pose.pose_class.maps_points:
        return 0.0
    if not len(others):
        return min(8 * np.mean(labels == label), np.log(5))
    return (model.opacity if alike else 1) * np.log((max(len(others), 2) + 0.5) / (alike + 0.5))


@every_class
@pytest.mark.parametrize("threshold", [None, 0.9])
def test_e_is_the_formula(kind, threshold):
    search, result, models = solved(kind, threshold)
    labels, nearby, rows = search.labels, search.nearby.matches, np.arange(60)
    likelihood = -sum(
        sum(gains[labels == sign * slot].sum() for sign, gains in zip((1, -1), model.gains(rows, rows), strict=True))
        for slot, model in models.items()
    )
    site = np.argsort(search.problem.order)
    uncut = site[np.array([(a, b) for a, b, cut in result.to_networkx().edges(data="cut") if not cut])]
    coherent, inliers = np.bincount(uncut.ravel(), minlength=60) >= 3, labels > 0
    borders = sum(min(a, b) > 0 and a != b for a, b in labels[uncut])
    shares = np.array([np.mean(labels[inliers & (coherent == coherent[i])] == labels[i]) for i in rows[inliers]])
    around = [labels[nearby[i]][inliers[nearby[i]]] == labels[i] for i in rows[inliers]]
    copied = np.array([same.mean() if len(same) else share for same, share in zip(around, shares, strict=True)])
    pair = min(-np.log((1 - weight) * shares + weight * copied).sum() for weight in (0, 0.5, 0.9, 0.99))
    pair += borders * MRF().pair_weight * MRF().truncation * kind.dst_dimension / kind.constraints
    pair += sum(layer_cost(models[labels[i]], labels, nearby, i, labels[i]) for i in rows[inliers])
    clusters = sum(log_choose((coherent == group).sum(), inliers[coherent == group].sum()) for group in (True, False))
    clusters += gammaln((~inliers).sum() + 1) - gammaln(np.bincount(-labels[~inliers]) + 1).sum()
    clusters += sum(model.cost for model in models.values())
    reported = [result.energy.E[term][-1] for term in ("likelihood", "pair", "clusters")]
    assert reported == pytest.approx([likelihood, pair, clusters], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("model", ["affine", "fundamental"])
def test_with_no_pair_weight_the_labels_pay_their_entropy_alone(model):
    scene = world(kind_of(model), 2, 60)
    scene.src[scene.labels == 1] += 2 * np.ptp(scene.src, axis=0)
    result = scene.find_poses(mrf=MRF(pair_weight=0))
    counts = np.array([len(pose.indices) for pose in result.poses])
    entropy = -counts @ np.log(counts / counts.sum())
    assert len(counts) == 2
    assert result.energy.E["pair"][-1] == pytest.approx(entropy, rel=0.05)
    assert scene.find_poses().energy.E["pair"][-1] < entropy / 2


def are_copies(model, these, those):
    before, after = (((side[these] - side[those]) ** 2).sum(axis=-1) for side in (model.src, model.dst))
    close = before / model.src.var(axis=0).mean() + after / model.dst.var(axis=0).mean() < 0.04**2
    return close & ((model.zoom**2 * before + after < (12 * model.sigma) ** 2) | (model.d == 1))


@every_class
@pytest.mark.parametrize("threshold", [None, 0.9])
def test_the_odds_are_those_of_the_labels_that_are_returned(kind, threshold):
    search, result, models = solved(kind, threshold)
    _, untrimmed, _ = solved(kind, None)
    for pose, (slot, model) in zip(result.poses, models.items(), strict=True):
        own, pool = (
            np.flatnonzero(search.labels == slot),
            np.flatnonzero((search.labels == slot) | (search.labels <= 0)),
        )
        assert np.array_equal(np.sort(search.problem.order[own]), pose.indices)
        distinct, pairs = [], np.array(list(permutations(pool, 2))).T
        for match in own:
            distinct += [match] * (not are_copies(model, distinct, match).any())
        at_random = np.exp(model.gains(*pairs)[0]) * ~are_copies(model, *pairs)
        at_random *= np.exp(np.minimum(model.log_volumes - model.typical_volume, 0) / 2)
        lengths = np.where(are_copies(model, *pairs), np.inf, model.lengths)
        surplus = np.log(
            max(
                (at_random.sum() - 2 * min(at_random.max(), 4 * at_random.sum() / max(np.count_nonzero(at_random), 1)))
                / len(at_random),
                1,
            )
        )
        octave = np.floor(np.log2(1 + (np.sort(lengths)[15] / model.sigma) ** 2))
        radius = model.sigma * np.sqrt(2 ** (octave + 1) - 1)
        density = np.mean(lengths < radius) / ([0, 2, np.pi, 4 * np.pi / 3][model.d] * radius**model.d)
        if radius > 4 * model.sigma:
            surplus = max(surplus, np.log(density) + model.rarity[own].mean())
        odds = model.gains(distinct, distinct)[0].sum() - model.search_cost - (len(distinct) - kind.minimal) * surplus
        odds -= log_choose(len(pool) - len(own) + len(distinct), len(distinct))
        (whole,) = (each for each in untrimmed.poses if set(pose.indices) <= set(each.indices))
        odds -= len(own) * np.log(len(own) / len(whole.indices))
        assert pose.log_odds == pytest.approx(odds, rel=1e-4)


@every_class
def test_a_match_that_the_threshold_cuts_is_surely_an_outlier(kind):
    scene = world(kind, each=200)
    result = scene.find_poses(threshold=0.7)
    assert 20 < np.count_nonzero(~result.inliers) < 150
    assert result.probabilities[~result.inliers] == pytest.approx(1)
    assert result.poses[0].log_odds < scene.find_poses().poses[0].log_odds - 20


@every_map
def test_e_counts_near_misses_by_their_cloud(kind):
    scene, rng, rows = world(kind, each=160, noise=0.1), np.random.default_rng(0), np.arange(160)
    scene.dst[60:] += rng.normal(0, 1, scene.dst[60:].shape) * (9, 3, 5)[: kind.dst_dimension]
    search, result, models = solved_scene(kind, scene, None)
    ((slot, model),), labels = models.items(), search.labels
    skirt, (as_inliers, as_misses) = search.clusters[slot]["skirt"], model.gains(rows, rows)
    shape = np.linalg.inv(skirt["precision"][: model.d, : model.d]) * model.sigma**2
    in_cloud = multivariate_t(np.zeros(model.d), shape, df=1 / skirt["tail"]).logpdf(model.errors(model.src, model.dst))
    beyond = 1.0 if skirt["tail"] == 1 else chi2.sf(36 * model.d * model.sigma**2 / np.trace(shape), model.d)
    as_misses = np.maximum(as_misses + np.log(0.05), in_cloud + np.log(0.95 / beyond) + model.rarity)
    assert np.count_nonzero(labels < 0) > 90
    assert skirt["cost"] == pytest.approx(4 + np.log(np.count_nonzero(labels < 0)), abs=0.05)
    likelihood = -as_inliers[labels > 0].sum() - as_misses[labels < 0].sum()
    assert result.energy.E["likelihood"][-1] == pytest.approx(likelihood, rel=1e-4)
