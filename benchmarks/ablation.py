"""What each part of the field adds, found by switching it off through the public settings."""

import math

import numpy as np

from poseclust import MRF, filter_matches, find_poses

from .measure import Table, timed_each
from .public import LABELLED, percent_misclassified
from .scenes import inlier_f1, kind_of, world
from .sets import load

VARIANTS = {
    "the default": {},
    "no site moves": {"mrf": MRF(sweeps=0)},
    "no pair term": {"mrf": MRF(pair_weight=0)},
    "an untruncated pair term": {"mrf": MRF(truncation=math.inf)},
    "no unary term": {"mrf": MRF(orthogonality=0, determinant=0)},
    "Geman-McClure pairs": {"mrf": MRF(potential="geman-mcclure")},
    "neighbours by src alone": {"mrf": MRF(metric="model")},
    "ICM, 10 sweeps": {"mrf": MRF(sweeps=10)},
    "annealing": {"method": "anneal"},
}
_SEEDS = 5


def _sets(options):
    """{name: (model, scenes)}."""
    count = min(10, options.largest // 10)
    crowds = [vars(world(kind_of("similarity"), 9, 20, 900, 2.0, options.seed + seed)) for seed in range(count)]
    sets = {"crowd": ("similarity", crowds)}
    for name, (model, *_) in LABELLED.items() if options.data else ():
        if scenes := load(options.data, name):
            sets[name] = model, scenes
    return sets


def _row(sets, keywords):
    errors, filtering, energies, costs = [], [], [], []
    for model, scenes in sets.values():
        find_poses(scenes[0]["src"], scenes[0]["dst"], model, **keywords)
        misses = []
        for seed in range(_SEEDS):
            given = keywords | {"seed": seed}
            results, cost = timed_each(lambda s, m=model, k=given: find_poses(s["src"], s["dst"], m, **k), scenes, 1)
            misses += [percent_misclassified(s, result.labels) for s, result in zip(scenes, results, strict=True)]
            energies += [result.energy.U["total"][-1] / len(result.labels) for result in results]
            costs.append(cost)
        errors.append(np.mean(misses))
        kept = [np.flatnonzero(filter_matches(s["src"], s["dst"], **keywords)) for s in scenes]
        filtering += [inlier_f1(s["labels"], rows) for s, rows in zip(scenes, kept, strict=True)]
    return *errors, np.mean(filtering), np.mean(energies), np.mean(costs)


def ablation(options):
    sets = _sets(options)
    title = f"% misclassified on each set over {_SEEDS} seeds, then means over all sets"
    table = Table(title, "setting", *sets, "filter F1", "U a match", "ms")
    for name, keywords in VARIANTS.items():
        table.add(name, *_row(sets, keywords))
