"""The field is real: its energies are what the formulas say, and its moves lower them."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import cKDTree
from worlds import agreement, every_class, kind_of, world

from poseclust import MRF, find_poses

PAIR = {
    "truncated": lambda d, alpha: min(d, alpha),
    "geman-mcclure": lambda d, alpha: alpha * d / (alpha + d),
    "tukey": lambda d, alpha: alpha * (1 - max(1 - d / (3 * alpha), 0) ** 3),
}


def unary(model, linear, mrf):
    size = len(linear)
    conformal = linear / np.sqrt((linear**2).sum() / size)
    if model == "translation":
        return 0.0
    if model in ("affine", "homography", "fundamental", "essential"):
        return mrf.determinant * max(1 - abs(np.linalg.det(conformal)) / 0.2, 0) ** 2
    if model == "zoom":
        return mrf.orthogonality * ((conformal - np.eye(size)) ** 2).sum()
    if model == "upright":
        return unary("rigid", linear, mrf) + mrf.orthogonality * ((linear[2] - (0, 0, 1)) ** 2).sum()
    linear = linear if model == "rigid" else conformal
    volume = 1 if model == "pnp" else np.linalg.det(linear)
    return mrf.orthogonality * ((linear @ linear.T - np.eye(size)) ** 2).sum() + mrf.determinant * (volume - 1) ** 2


def plain_u(model, src, dst, result, mrf):
    """U by term, from the public field and graph, as the manual writes it."""
    noise, field = result.snapshots[0].noise, result.field

    def image(site, point):
        return field[site, :-1] @ np.append(src[point], 1)

    pair = 0.0
    for i, j, edge in result.to_networkx().edges(data=True):
        unit = noise**2 + 0.05**2 * ((dst[i] - dst[j]) ** 2).sum()
        difference = sum(((image(i, k) - image(j, k)) ** 2).sum() for k in (i, j)) / (2 * unit)
        assert edge["difference"] == pytest.approx(difference, rel=1e-6, abs=1e-9)
        assert edge["cut"] == (edge["difference"] >= mrf.truncation)
        pair += mrf.pair_weight * PAIR[mrf.potential](difference, mrf.truncation)
    likelihood = sum(((image(i, i) - dst[i]) ** 2).sum() for i in range(len(src))) / (2 * noise**2)
    return [likelihood, sum(unary(model, pose[:-1, :-1], mrf) for pose in field), pair]


@every_class
@pytest.mark.parametrize("potential", PAIR)
def test_reported_u_is_the_formula(kind, potential):
    scene, terms = world(kind, poses=2, each=20, outliers=20), ("likelihood", "unary", "pair")
    mrf = MRF(potential=potential, pair_weight=0.1, orthogonality=3, determinant=7, sweeps=3)
    result = scene.find_poses(mrf=mrf)
    reported = [result.energy.U[term][-1] for term in terms]
    assert reported == pytest.approx(plain_u(kind.name, scene.src, scene.dst, result, mrf), rel=1e-6, abs=1e-6)


def test_u_before_the_sweeps_is_that_of_the_hypotheses():
    scene = world(kind_of("rigid"), poses=2, each=20, outliers=20)
    still = scene.find_poses(mrf=MRF(sweeps=0))
    assert scene.find_poses().energy.U["total"][0] == pytest.approx(
        sum(plain_u("rigid", scene.src, scene.dst, still, MRF()))
    )


@every_class
@pytest.mark.parametrize("seed", range(3))
def test_icm_never_raises_u_nor_a_cluster_move_e(kind, seed):
    energy = world(kind, poses=3, outliers=80, seed=seed).find_poses(mrf=MRF(sweeps=6)).energy
    for history in (energy.U["total"], energy.E["total"]):
        assert (np.diff(history) <= 1e-9).all()
    assert energy.U["total"][-1] < energy.U["total"][0]
    assert energy.E["total"][-1] < 0


def _shifts_on_a_line(shifts):
    src = np.column_stack([np.arange(len(shifts)), np.zeros(len(shifts))])
    return src, src + np.column_stack([shifts, np.zeros(len(shifts))])


def _brute_force_u(src, dst, result, mrf):
    """The least U over translations: for every choice of cut edges, the rest is a quadratic."""
    edges, noise, observed = list(result.to_networkx().edges), result.snapshots[0].noise, (dst - src)[:, 0]
    weights = np.array([mrf.pair_weight / (noise**2 + 0.05**2 * ((dst[i] - dst[j]) ** 2).sum()) for i, j in edges])
    incidence = np.array([np.eye(len(src))[i] - np.eye(len(src))[j] for i, j in edges])
    least = np.inf
    for kept in map(np.array, product((0, 1), repeat=len(edges))):
        laplacian = incidence.T * (weights * kept) @ incidence
        field = np.linalg.solve(np.eye(len(src)) + 2 * noise**2 * laplacian, observed)
        smooth = ((field - observed) ** 2).sum() / (2 * noise**2) + field @ laplacian @ field
        least = min(least, smooth + mrf.pair_weight * mrf.truncation * (1 - kept).sum())
    return least


@pytest.mark.parametrize("seed", range(6))
def test_annealing_reaches_the_brute_force_minimum(seed):
    rng = np.random.default_rng(seed)
    src, dst = _shifts_on_a_line(rng.choice([0, 0.6], 5) + rng.normal(0, 0.08, 5))
    mrf = MRF(pair_weight=0.5, sweeps=300)
    result = find_poses(src, dst, "translation", mrf=mrf, method="anneal")
    assert result.energy.U["total"][-1] == pytest.approx(_brute_force_u(src, dst, result, mrf), rel=1e-4)


def test_annealing_escapes_where_icm_sticks():
    # The two groups are cheaper joined, but no site gains by moving alone.
    (src, dst), mrf = _shifts_on_a_line([-0.1, 0.67, 0.64, 0.56, 0.05]), MRF(pair_weight=0.5, sweeps=300)
    icm, annealed = (find_poses(src, dst, "translation", mrf=mrf, method=method) for method in ("icm", "anneal"))
    least = _brute_force_u(src, dst, icm, mrf)
    assert icm.energy.U["total"][-1] > least + 0.5
    assert annealed.energy.U["total"][-1] == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("size", [2, 3])
def test_the_unary_terms_pull_a_sheared_pose_to_a_rotation(size):
    src = np.random.default_rng(0).uniform(0, 100, (12, size))
    sheared = np.eye(size + 1)
    sheared[0, 1], sheared[1, 1] = 0.4, 1.2

    def skew(**weights):
        mrf = MRF(pair_weight=0, sweeps=60, **weights)
        linear = find_poses(src, src, "rigid", hypotheses=np.tile(sheared, (12, 1, 1)), mrf=mrf).field[:, :-1, :-1]
        return np.abs(linear @ linear.transpose(0, 2, 1) - np.eye(size)).max(), np.abs(np.linalg.det(linear) - 1).max()

    assert max(skew()) < 1e-3
    assert skew(orthogonality=0)[0] > 0.1 > 1e-3 > skew(orthogonality=0)[1]
    assert min(skew(orthogonality=0, determinant=0)) > 0.19


def test_the_textbook_picture_has_two_clusters_and_two_isolated_outliers():
    truth = np.array([0] * 6 + [-1] + [0] * 6 + [1] * 6 + [-1] + [1] * 6)
    shifts = np.choose(truth + 1, [0, 10.0, 30.0]) + np.random.default_rng(0).normal(0, 0.05, 26)
    shifts[truth < 0] = 22, 3
    result = find_poses(
        *_shifts_on_a_line(shifts), "translation", mrf=MRF(metric="model", neighbours=6, pair_weight=1, sweeps=20)
    )
    graph = result.to_networkx()
    graph.remove_edges_from([(i, j) for i, j, cut in graph.edges(data="cut") if cut])
    assert sorted(map(len, nx.connected_components(graph))) == [1, 1, 12, 12]
    assert agreement(truth, result.labels) == 1
    assert result.field[truth == 0, 0, 2].std() < shifts[truth == 0].std() / 2
    assert result.field[truth < 0, 0, 2] == pytest.approx([22, 3])


@pytest.mark.parametrize(("count", "least"), [(300, 0.995), (6000, 0.9)])
def test_neighbours_are_the_nearest_in_joint_space(count, least):
    src, dst = np.random.default_rng(0).uniform(0, 640, (2, count, 2))
    found = {frozenset(edge) for edge in find_poses(src, dst, "rigid").to_networkx().edges}
    nearest = cKDTree(np.hstack([src, dst])).query(np.hstack([src, dst]), 17)[1]
    true = {frozenset((row[0], other)) for row in nearest for other in row[1:]}
    assert len(found & true) / len(found | true) > least


@pytest.mark.parametrize("stray", [0, 1e40])
def test_every_site_gets_neighbours_among_ties_and_strays(stray):
    rng = np.random.default_rng(0)
    src, dst = rng.integers(0, 3, (2000, 2)).astype(float), rng.uniform(0, 1, (2000, 2))
    src[0] += stray
    graph = find_poses(src, dst, "translation", mrf=MRF(metric="model")).to_networkx()
    edges = np.array(graph.edges)
    assert (src[edges[:, 0]] == src[edges[:, 1]]).all(axis=1).mean() > 0.99


def test_the_scope_bounds_every_edge():
    scene = world(kind_of("affine"), each=200)
    result = scene.find_poses(mrf=MRF(metric="model", scope=20))
    edges = np.array(result.to_networkx().edges)
    assert 19 < np.linalg.norm(scene.src[edges[:, 0]] - scene.src[edges[:, 1]], axis=1).max() <= 20.001
    assert result.inliers.all()


def test_clusters_come_from_the_field():
    """With hypotheses that no neighbours share and no site moves to mend them, all edges are cut: nothing is found."""
    scene = world(kind_of("affine"), each=60)
    wrong = np.tile(np.eye(3), (60, 1, 1))
    wrong[:, :2, 2] = np.random.default_rng(0).uniform(-1e5, 1e5, (60, 2))
    assert not scene.find_poses(hypotheses=wrong, mrf=MRF(sweeps=0)).poses
    right = scene.find_poses(hypotheses=np.tile(scene.matrices[0], (60, 1, 1)), mrf=MRF(sweeps=0))
    assert right.inliers.all()
    assert np.allclose(right.field, scene.matrices[0])


def test_labels_with_low_probability_are_the_ones_that_err():
    scene = world(kind_of("translation"), each=1500, outliers=4000, noise=12)
    result = scene.find_poses()
    right = result.inliers == (scene.labels >= 0)
    assert right[result.probabilities > 0.9].mean() > 0.97 > 0.8 > right[result.probabilities < 0.7].mean()


@every_class
def test_annealing_never_ends_above_icm(kind):
    for seed in range(3):
        scene = world(kind, poses=2, each=20, outliers=20, seed=seed)
        icm, annealed = (scene.find_poses(method=method, mrf=MRF(sweeps=4)) for method in ("icm", "anneal"))
        assert annealed.energy.U["total"][-1] <= icm.energy.U["total"][-1] + 1e-6
