"""The posterior against closed forms, Monte Carlo and general-purpose optimisers."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from worlds import PLAIN_MAPS, every_class, every_map, kind_of, over, project, world

from poseclust import find_pose, fit_pose
from poseclust.bayes import MatrixNormal, Near, NearlyAffine, homogeneous_posterior

HOMOGRAPHY = kind_of("homography")


def _covariances(rng, *shape):
    roots = rng.normal(size=(*shape, shape[-1]))
    return roots @ np.swapaxes(roots, -1, -2) + np.eye(shape[-1])


@pytest.mark.parametrize("count", [2, 7, 300])
@pytest.mark.parametrize("white", [False, True])
def test_closed_form_is_the_kronecker_formula(count, white):
    rng = np.random.default_rng(count)
    (s, d), mean, columns = rng.normal(size=(2, count, 3)), rng.normal(size=(3, 3)), _covariances(rng, 3)
    variances, rows = rng.uniform(1, 2, count), 2 * np.eye(3) if white else _covariances(rng, 3)
    noise = variances[:, None, None] * np.eye(3) if white else _covariances(rng, count, 3)
    prior = np.linalg.inv(np.kron(columns, rows))  # of the column-stacked matrix
    precision = prior + sum(np.kron(np.outer(a, a), np.linalg.inv(n)) for a, n in zip(s, noise, strict=True))
    pull = prior @ mean.ravel("F") + sum(np.kron(a, np.linalg.solve(n, b)) for a, b, n in zip(s, d, noise, strict=True))
    posterior = homogeneous_posterior(s, d, variances if white else noise, MatrixNormal(mean, rows, columns))
    by_rows = np.arange(9).reshape(3, 3).T.ravel()
    assert np.allclose(posterior.mean.ravel("F"), np.linalg.solve(precision, pull))
    assert np.allclose(posterior.covariance, np.linalg.inv(precision)[np.ix_(by_rows, by_rows)])


def test_closed_form_without_a_prior():
    s, d = np.random.default_rng(0).normal(size=(2, 9, 3))
    assert np.allclose(homogeneous_posterior(s, d).mean, d.T @ s @ np.linalg.inv(s.T @ s))
    with pytest.raises(ValueError, match="cannot fix"):
        homogeneous_posterior(s[:2], d[:2])
    with pytest.raises(ValueError, match="positive definite"):
        homogeneous_posterior(s, d, np.diag([1, 1, -1]))


def test_a_flat_prior_gives_weighted_least_squares():
    scene, covariances = world(HOMOGRAPHY, noise=2), _covariances(np.random.default_rng(0), 40, 2)
    whiten = np.linalg.inv(np.linalg.cholesky(covariances))

    def residuals(entries):
        return (whiten @ (project(np.append(entries, 1).reshape(3, 3), scene.src) - scene.dst)[..., None]).ravel()

    peer = least_squares(residuals, scene.matrices[0].ravel()[:8], "cs", x_scale="jac", xtol=1e-14, ftol=1e-14)
    pose = scene.fit_pose(prior="flat", noise_covariance=covariances)
    assert np.abs((pose.matrix.ravel()[:8] - peer.x) / pose.std.ravel()[:8]).max() < 0.01
    assert np.allclose(pose.covariance[:8, :8], np.linalg.inv(peer.jac.T @ peer.jac), rtol=0.01)


@every_class
def test_covariance_matches_monte_carlo(kind):
    scene, rng = world(kind, each=30, noise=0), np.random.default_rng(1)
    stated, matrices = scene.fit_pose(noise=0.02), []
    src = scene.src
    for _ in range(400):
        if not kind.maps_points:  # both views are noisy, in step with their spreads
            scene.src = src + rng.normal(
                0, 0.02 / np.sqrt(2) * src.std(0).mean() / scene.exact.std(0).mean(), src.shape
            )
        scene.dst = scene.exact + rng.normal(0, 0.02 / np.sqrt(1 + (not kind.maps_points)), scene.dst.shape)
        matrix = scene.fit_pose(noise=0.02).matrix
        matrices.append(matrix * np.sign(np.vdot(matrix, stated.matrix)))
    assert np.allclose(np.std(matrices, axis=0), stated.std, rtol=0.15, atol=1e-12)
    assert np.allclose(stated.sample(1000).std(axis=0), stated.std, rtol=0.15, atol=1e-12)


@every_map
@pytest.mark.parametrize(("function", "each", "outliers"), [(fit_pose, 7, 0), (find_pose, 40, 40)])
def test_regions_cover_when_the_noise_is_learnt(kind, function, each, outliers):
    inside = []
    for seed in range(250):
        scene = world(kind, each=each, outliers=outliers, seed=seed)
        pose, rows = scene.call(function), np.flatnonzero(scene.labels == 0)[:5]
        errors = pose.transform(scene.src[rows]) - scene.exact[rows]
        squares = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(pose.transform_covariance(scene.src[rows])), errors)
        inside.append(squares < chi2.ppf(0.95, kind.dst_dimension))
    assert 0.9 < np.mean(inside) < 0.99


@every_class
def test_sequential_equals_batch(kind):
    scene = world(kind, each=90, noise=0.1)
    batch, pose = scene.fit_pose(noise=0.1), None
    for part in (slice(30), slice(30, 89), slice(89, 90)):
        pose = scene.take(part).fit_pose(noise=0.1, prior=pose)
    sign = np.sign(np.vdot(pose.matrix, batch.matrix))
    assert (np.abs(sign * pose.matrix - batch.matrix) <= 0.15 * batch.std + 1e-12).all()
    assert np.allclose(pose.std, batch.std, rtol=0.1, atol=1e-12)


@every_class
def test_covariance_shrinks_with_points_and_vanishes_with_noise(kind):
    scene = world(kind, each=400, noise=0)
    few, many, sharp = (
        scene.take(slice(n)).fit_pose(noise=noise).std.max() for n, noise in ((25, 0.1), (400, 0.1), (25, 1e-7))
    )
    assert 2.5 < few / many < 7
    assert sharp / few == pytest.approx(1e-6, rel=0.05)


@every_map
def test_a_very_noisy_point_drops_out(kind):
    scene = world(kind)
    scene.dst[0] += 60
    with_it, without = (
        scene.fit_pose(noise=np.r_[1e6, np.full(39, 0.5)]),
        scene.take(slice(1, None)).fit_pose(noise=0.5),
    )
    assert (np.abs(with_it.matrix - without.matrix) <= 0.02 * without.std + 1e-12).all()


@every_map
def test_a_prior_near_a_matrix_holds_that_many_pixels_and_needs_one_match(kind):
    scene = world(kind, noise=0)
    corners = 100.0 * np.array(list(np.ndindex((2,) * kind.src_dimension))) * 2 - 100
    corners += scene.camera[:2, 2] if kind.name == "rotation" else 0  # its src is a picture too
    prior = Near(scene.matrices[0], within=3, region=corners)
    vague = scene.take(slice(1)).fit_pose(prior=prior, noise=1e5)
    variances = np.trace(vague.transform_covariance(corners), axis1=1, axis2=2) / kind.dst_dimension
    assert np.sqrt(variances.mean()) == pytest.approx(3, rel=0.02)
    scene.dst += 2
    pulled = scene.take(slice(1)).fit_pose(prior=prior, noise=0.01)
    assert pulled.distances(scene.src[:1], scene.dst[:1]) < 0.01


def test_nearly_affine_holds_the_perspective():
    scene = world(HOMOGRAPHY, each=6, noise=3)
    held = scene.fit_pose(prior=NearlyAffine(1e-6), noise=3)
    assert np.allclose(held.matrix, fit_pose(scene.src, scene.dst, "affine", prior="flat").matrix, atol=1e-3)


def test_a_matrix_normal_prior_on_an_affine_map_is_the_closed_form():
    scene, columns = world(kind_of("affine"), each=2), np.diag([0.01, 0.02, 25])
    prior = MatrixNormal(scene.matrices[0] + [[0.1, 0, 4], [0, 0.1, -3], [0, 0, 0]], np.diag([1, 2, 1]), columns)
    exact = homogeneous_posterior(np.c_[scene.src, np.ones(2)], np.c_[scene.dst, np.ones(2)], 0.25, prior)
    pose = scene.fit_pose(prior=prior, noise=0.5)
    assert np.allclose(pose.matrix[:2], exact.mean[:2], atol=1e-3)
    assert np.allclose(pose.covariance[:6, :6], exact.covariance[:6, :6], rtol=1e-3, atol=2e-8)


def test_a_prior_picks_its_pose_among_several():
    scene = world(HOMOGRAPHY, poses=3, outliers=40)
    for label, truth in enumerate(scene.matrices):
        prior = Near(truth, within=5)
        assert scene.error(scene.find_pose(prior=prior), label) < 1.5
        assert len(scene.find_poses(prior=prior).poses) == 1


@over(PLAIN_MAPS)
@pytest.mark.parametrize("spare", [0, 1, 20])
def test_the_default_converges_in_a_few_steps_where_the_prior_matters(kind, spare):
    poses = [world(kind, each=kind.minimal + spare, noise=5, seed=seed).fit_pose(noise=5) for seed in range(30)]
    assert all(pose.converged for pose in poses)
    assert np.percentile([pose.steps for pose in poses], 90) <= 10


def test_the_methods_for_pixel_noise():
    scene = world(HOMOGRAPHY, each=50, noise=0.3)
    fits = {
        m: scene.fit_pose(method=m, prior="flat")
        for m in ("relinearised", "single-pass", "alternation", "alternation-from-dlt", "dlt")
    }
    assert all(pose.converged for pose in fits.values())
    assert np.allclose(fits["single-pass"].matrix, fit_pose(scene.src, scene.dst, "affine", prior="flat").matrix)
    assert fits["relinearised"].steps <= 10 < fits["alternation"].steps
    assert np.allclose(fits["alternation"].matrix, fits["alternation-from-dlt"].matrix, rtol=1e-3)
    assert all(scene.error(pose) < 0.6 for method, pose in fits.items() if method != "single-pass")


def test_dlt_agrees_with_scikit_image():
    from skimage.transform import ProjectiveTransform

    scene = world(HOMOGRAPHY, each=12, noise=3)
    peer = ProjectiveTransform.from_estimate(scene.src, scene.dst)
    assert np.allclose(scene.fit_pose(method="dlt").transform(scene.src), peer(scene.src), atol=0.02)


def test_the_default_prior_beats_dlt_on_four_noisy_matches():
    errors = []
    for seed in range(200):
        scene = world(HOMOGRAPHY, noise=4, seed=seed)
        errors.append([scene.error(scene.take(slice(4)).fit_pose(noise=4, method=m)) for m in ("dlt", "relinearised")])
    direct, ours = np.median(errors, axis=0)
    assert direct > 3 * ours


@over(PLAIN_MAPS)
def test_inverse_and_composition_carry_the_covariance(kind):
    scene = world(kind)
    a, b, points = scene.fit_pose(), world(kind, seed=1).fit_pose(), scene.src[:4] / 4
    for pose, draws, at in (
        (a.inverse(), np.linalg.inv(a.sample(3000)), scene.dst[:4]),
        (a @ b.inverse(), a.sample(3000) @ np.linalg.inv(b.sample(3000, seed=1)), b.transform(points)),
    ):
        images = np.array([project(matrix, at) for matrix in draws])
        assert np.allclose(pose.transform(at), images.mean(axis=0), atol=0.05)
        assert np.allclose(np.diagonal(pose.transform_covariance(at), axis1=1, axis2=2), images.var(axis=0), rtol=0.12)
        assert pose.model == kind.name


@pytest.mark.parametrize("size", [2, 3])
def test_parameters_and_their_error_bars(size):
    pose = world(kind_of("similarity", size)).fit_pose()
    draws, found = pose.sample(3000), pose.parameters
    scales = np.linalg.det(draws) ** (1 / size)
    assert found["scale"] == pytest.approx((scales.mean(), scales.std()), rel=0.06)
    assert found["translation"].std == pytest.approx(draws[:, :size, -1].std(axis=0), rel=0.06)
    if size == 2:
        angles = np.arctan2(draws[:, 1, 0], draws[:, 0, 0])
        assert found["angle"] == pytest.approx((angles.mean(), angles.std()), rel=0.06)
    else:
        turns = Rotation.from_matrix(draws[:, :3, :3] / scales[:, None, None]) * pose.rotation.inv()
        assert found["rotation"].std == pytest.approx(turns.as_rotvec().std(axis=0), rel=0.06)


@pytest.mark.parametrize("model", ["rigid", "pnp"])
def test_six_by_six_covariances(model):
    scene = world(kind_of(model, 3))
    scene.src = scene.src + (300, 0, 100)
    pose = scene.fit_pose()
    draws = pose.sample(4000)
    turns, shifts = Rotation.from_matrix(draws[:, :3, :3]), draws[:, :3, 3] - pose.translation
    ros = np.hstack([shifts, (turns * pose.rotation.inv()).as_rotvec()])
    gtsam = np.hstack([(pose.rotation.inv() * turns).as_rotvec(), pose.rotation.inv().apply(shifts)])
    for convention, errors in (("ros", ros), ("gtsam", gtsam)):
        whiten = np.linalg.inv(np.linalg.cholesky(pose.rigid_covariance(convention)))
        assert np.allclose(np.cov(whiten @ errors.T), np.eye(6), atol=0.1)
