"""Error bars under noise that is not ideal, the report on each match, and priors that drift."""

import numpy as np
import pytest
from scipy.stats import chi2
from worlds import PLAIN_MAPS, every_class, every_map, kind_of, over, project, world

from poseclust import find_objects, find_pose, fit_pose
from poseclust.io import load_result, save_result

HOMOGRAPHY = kind_of("homography")


def coverage(pose, points, truth):
    errors = pose.transform(points) - truth
    squares = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(pose.transform_covariance(points)), errors)
    return np.mean(squares < chi2.ppf(0.95, errors.shape[1]))


def awkward(kind, trouble, seed):
    """A scene, and exact points to check it on."""
    scene, rng = world(kind, each=150, noise=0, seed=seed), np.random.default_rng(seed + 1000)
    src, x, noise = scene.src, scene.src[:, :1] / 100, rng.normal(0, 0.5, scene.dst.shape)
    if trouble == "smooth":
        scene.exact = scene.exact + x**2 + x * src[:, 1:2] / 100
    noise *= {"uneven": 0.2 + (x + 1) ** 2, "directed": [4, 0.5, 0.5][: kind.dst_dimension], "in src": 0}.get(
        trouble, 1
    )
    scene.dst = scene.exact + noise
    scene.src = src + rng.normal(0, 0.5, src.shape) * (trouble == "in src")
    if trouble == "copies":
        scene = scene.take(np.arange(450) // 3)
        scene.src, scene.dst = (side + rng.normal(0, 0.03, side.shape) for side in (scene.src, scene.dst))
        return scene, src, scene.exact[::3]
    return scene, src, scene.exact


@over([kind_of("similarity"), HOMOGRAPHY, kind_of("rigid", 3), kind_of("pnp", 3)])
@pytest.mark.parametrize("trouble", ["smooth", "uneven", "directed", "in src", "copies"])
@pytest.mark.parametrize("function", [find_pose, fit_pose])
def test_regions_cover_when_the_noise_is_not_ideal(kind, trouble, function):
    cases = (awkward(kind, trouble, seed) for seed in range(80))
    assert np.mean([coverage(scene.call(function), src, exact) for scene, src, exact in cases]) > 0.88


@every_class
def test_ideal_noise_shows_no_misfit(kind):
    poses = [world(kind, each=100, seed=seed).call(call) for seed in range(50) for call in (find_pose, fit_pose)]
    assert sum(pose.misfit > 0 for pose in poses) <= 5


@over(PLAIN_MAPS)
def test_the_misfit_survives_inverting_composing_and_saving(kind, tmp_path):
    scene, src, exact = awkward(kind, "smooth", 0)
    pose, other = scene.fit_pose(), world(kind, noise=0, seed=1).fit_pose()
    save_result(tmp_path / "pose.json", pose)
    assert np.array_equal(load_result(tmp_path / "pose.json").transform_covariance(src), pose.transform_covariance(src))
    assert "misfit" in repr(pose)
    assert 0.88 < coverage(pose.inverse(), exact, src) < 1
    assert 0.88 < coverage(other @ pose, src, other.transform(exact)) < 1


@over(PLAIN_MAPS)
@pytest.mark.parametrize("function", [find_pose, fit_pose])
def test_a_stated_src_noise_gives_the_inverse_of_the_fit_the_other_way(kind, function):
    scene = awkward(kind, "in src", 0)[0]
    forth = scene.call(function, src_noise=0.5)
    back = function(scene.dst, scene.src, kind.name, noise=0.5).inverse()
    covariances = [pose.transform_covariance(scene.src) for pose in (forth, back)]
    assert np.abs(forth.transform(scene.src) - back.transform(scene.src)).max() < 0.2 * np.sqrt(covariances[1].max())
    assert np.allclose(*covariances, atol=0.05 * covariances[1].max())
    assert forth.src_share > 0.99


@every_class
def test_the_report_is_what_leaving_each_match_out_gives(kind):
    scene = world(kind, each=25, noise=0.05)
    pose = scene.fit_pose(prior="flat")
    report = pose.report(scene.src, scene.dst)
    assert report.residual == pytest.approx(pose.distances(scene.src, scene.dst))
    assert report.influence.sum() * kind.constraints == pytest.approx(kind.freedom, rel=1e-3)
    for row in range(5):
        rest = scene.take(np.arange(25) != row).fit_pose(prior="flat")
        # Leaving a match out lowers the sum of squares by its square in sigmas.
        spare = 25 * kind.constraints - kind.freedom
        fall = pose.noise**2 * spare / rest.noise**2 - (spare - kind.constraints)
        assert report.sigmas[row] ** 2 == pytest.approx(fall, rel=0.05, abs=0.15)


def test_the_report_shows_a_blunder_that_the_residuals_hide():
    rng = np.random.default_rng(0)
    src = np.vstack([rng.uniform(0, 100, (9, 2)), [(500, 500)]])
    dst = src + rng.normal(0, 0.1, src.shape)
    dst[9] += 8
    report = fit_pose(src, dst, "affine").report(src, dst)
    assert report.residual.argmax() != 9 == report.sigmas.argmax() == report.influence.argmax()


@every_map
def test_drift_widens_a_pose_by_so_much(kind):
    pose = world(kind, each=2000, noise=0.01).fit_pose()
    frame = pose.gaussian.src
    corners = frame.centre + np.sqrt(3) * frame.scale * (2 * np.array(list(np.ndindex((2,) * kind.src_dimension))) - 1)
    corners = pose.lens.src.pixels(corners) if kind.name == "rotation" else corners  # its frame is of rays
    variances = np.einsum("nii->n", pose.drifted(3).transform_covariance(corners)) / kind.dst_dimension
    assert np.sqrt(variances.mean()) == pytest.approx(3, rel=0.01)


@every_map
def test_a_prior_that_clear_matches_contradict_is_named(kind):
    before, now = world(kind, each=100).fit_pose(), world(kind, each=100, outliers=30)
    now.dst = now.dst + 1.5
    trusted = now.take(now.labels == 0)
    assert "prior" in now.find_poses(prior=before).reason
    with pytest.raises(ValueError, match=r"contradict the prior.*drifted"):
        trusted.fit_pose(prior=before)
    for pose in (now.find_pose(prior=before.drifted(2)), trusted.fit_pose(prior=before.drifted(2))):
        assert coverage(pose, trusted.src, trusted.exact + 1.5) > 0.5


def test_objects_are_sharpened_by_their_own_earlier_poses_only():
    scene = world(HOMOGRAPHY, poses=2, each=60, outliers=40)
    earlier = find_objects(scene.src, scene.dst).poses
    dst = scene.exact + np.random.default_rng(1).normal(0, 0.5, scene.dst.shape) + 30 * (scene.labels == 1)[:, None]
    alone, tracked = (find_objects(scene.src, dst, prior=prior) for prior in ((), [p.drifted(0.05) for p in earlier]))
    ratios = {
        scene.labels[a.indices[0]]: np.sqrt(b.outline_covariance.sum() / a.outline_covariance.sum())
        for a, b in zip(alone.poses, tracked.poses, strict=True)
    }
    assert ratios == pytest.approx({0: np.sqrt(0.5), 1: 1}, rel=0.15)


@pytest.mark.parametrize(
    ("model", "spread"),
    [("affine", (300, 0.5)), ("homography", (300, 0.5)), ("affine", (300, 300, 0.5)), ("rigid", (300, 0.3, 0.3))],
)
def test_no_wrong_match_fixes_what_a_strip_of_true_ones_leaves_open(model, spread):
    covered, size = 0, len(spread)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        src, wrong = rng.normal(500, spread, (100, size)), rng.uniform(0, 1000, (2, 300, size))
        pose = find_pose(np.r_[src, wrong[0]], np.r_[rng.normal(src + 30, 0.5), wrong[1]], model)
        far = np.full((1, size), 900.0)
        error = (pose.transform(far) - (far + 30))[0]
        covered += error @ error < 25 * np.trace(pose.transform_covariance(far)[0])
    assert covered >= 19


def test_no_wrong_match_fixes_what_a_handful_along_a_line_leave_open():
    covered, far = [], np.full((1, 2), 900.0)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        src, wrong = rng.uniform((0, 498), (1000, 502), (7, 2)), rng.uniform(0, 1000, (2, 100, 2))
        if pose := find_pose(np.r_[src, wrong[0]], np.r_[rng.normal(src + 30, 0.5), wrong[1]], "affine"):
            error = (pose.transform(far) - (far + 30))[0]
            covered += [error @ error < 25 * np.trace(pose.transform_covariance(far)[0])]
    assert len(covered) > 80
    assert np.mean(covered) > 0.93


def _exact_line(seed, perspective, apart):
    """Matches with no noise: so many off a line, then a hundred on it and a hundred wrong ones. Also the true map."""
    rng = np.random.default_rng(seed)
    matrix = np.eye(3) + rng.normal(0, 1, (3, 3)) * [[0.1, 0.1, 20], [0.1, 0.1, 20], [perspective, perspective, 0]]
    src = rng.uniform(0, 1000, (apart + 200, 2))
    src[apart:-100, 1] = 300
    return src, project(matrix, np.r_[src[:-100], rng.uniform(0, 1000, (100, 2))]), matrix


def test_no_wrong_match_fixes_what_exact_ones_along_a_line_leave_open():
    far = np.full((1, 2), 900.0)
    for seed in range(20):
        src, dst, matrix = _exact_line(seed, 0, 0)
        pose = find_pose(src, dst, "affine")
        error = (pose.transform(far) - project(matrix, far))[0]
        assert error @ error < 25 * np.trace(pose.transform_covariance(far)[0])


def test_a_few_exact_matches_off_a_line_mostly_join_its_homography():
    joined = [find_pose(*_exact_line(seed, 1e-4, 5)[:2]).indices[4] == 4 for seed in range(40)]
    assert np.mean(joined) > 0.6
