"""Where OpenCV's answer is right, so is the stand-in's: from the minimal number of matches up, by every method."""

import cv2
import numpy as np
import pytest
from opencv_calls import CAMERA, MINIMAL, RVEC, TVEC, apply, call, errors, form, found, inlier_rows, project, scene
from scipy.spatial.transform import Rotation

import poseclust.opencv as ours

USAC = [name for name in dir(cv2) if name.startswith("USAC_") and name != "USAC_FM_8PTS"]
SOLVERS = [f"SOLVEPNP_{name}" for name in ("ITERATIVE", "EPNP", "P3P", "AP3P", "SQPNP")]
METHODS = {
    "findHomography": [0, "RANSAC", "LMEDS", "RHO", *USAC],
    "estimateAffine2D": ["RANSAC", "LMEDS", *USAC],
    "estimateAffinePartial2D": ["RANSAC", "LMEDS"],
    "estimateAffine3D": [None],
    "findFundamentalMat": ["FM_7POINT", "FM_8POINT", "FM_RANSAC", "FM_LMEDS", "USAC_FM_8PTS", *USAC],
    "solvePnPRansac": [*SOLVERS, *USAC],
}
CALLS = [(name, method) for name, methods in METHODS.items() for method in methods]
ROBUST_CALLS = [(name, method) for name, method in CALLS if method not in (0, "FM_8POINT")]


def is_right(library, name, method, count, outliers, noise):
    """It keeps 85% of the true matches and no other, and misses their exact places by about the noise."""
    (src, dst), (_, exact) = (scene(name, count, outliers, each, seed=count) for each in (noise, 0))
    true = count - outliers
    try:
        result = call(library, name, src, dst, max(4 * noise, 0.05), method)
    except cv2.error:
        return False
    if not found(result):
        return False
    rows, misses = inlier_rows(name, result), errors(name, result, src, exact)[:true]
    return len(rows) >= 0.85 * true and rows.max() < true and np.sqrt(np.mean(misses**2)) < 3 * noise + 0.002


def broken(name, method, cases):
    """The cases that only OpenCV gets right."""
    working = [case for case in cases if is_right(cv2, name, method, *case)]
    assert working
    return [case for case in working if not is_right(ours, name, method, *case)]


@pytest.mark.parametrize(("name", "method"), CALLS)
def test_true_matches_from_the_minimal_number_up(name, method):
    counts = [*range(MINIMAL[name], MINIMAL[name] + 12), 30]
    cases = [(count, 0, noise) for count in counts for noise in (0, 0.3, 1)]
    if name == "findFundamentalMat":  # seven matches have up to three exact answers, in no set order
        cases = cases[3:]
    assert broken(name, method, cases) == []


@pytest.mark.parametrize(("name", "method"), ROBUST_CALLS)
def test_a_true_majority_among_wrong_matches(name, method):
    """Fewer matches between two views are the next test's."""
    fewest = 20 if name == "findFundamentalMat" else MINIMAL[name] + 2
    counts = [*range(fewest, fewest + 10), 40]
    cases = [(count, wrong, noise) for count in counts for wrong in {1, count // 4} for noise in (0, 0.3)]
    assert broken(name, method, cases) == []


def two_view_answer(library, name, method, src, dst, threshold):
    """The fundamental matrix and the mask."""
    if name == "findFundamentalMat":
        return call(library, name, src, dst, threshold, method)
    matrix, mask = library.findEssentialMat(src, dst, CAMERA, getattr(library, method), 0.999, threshold)
    rays = np.linalg.inv(CAMERA)
    return None if matrix is None else rays.T @ matrix[:3] @ rays, mask


@pytest.mark.parametrize("method", ["RANSAC", "LMEDS", "USAC_MAGSAC"])
@pytest.mark.parametrize(("name", "minimal"), [("findFundamentalMat", 7), ("findEssentialMat", 5)])
def test_two_views_with_a_few_wrong_matches_among_few(name, minimal, method):
    """With no noise, two spare true matches settle it. With noise, either library may bend to a wrong match."""

    def holds_the_true(library, count, wrong, noise, seed):
        src, dst = scene("findFundamentalMat", count, wrong, noise, 100 * count + seed)
        matrix, mask = two_view_answer(library, name, method, src, dst, max(4 * noise, 0.05))
        return matrix is not None and mask[: count - wrong].mean() >= 0.85 and not mask[count - wrong :].any()

    sizes = [(count, wrong) for count in range(minimal + 3, 20) for wrong in {1, count // 4, (count - 1) // 2}]
    sizes = [(count, wrong) for count, wrong in sizes if count - wrong >= minimal + 2]
    exact, noisy = (
        np.array(
            [[holds_the_true(each, *size, noise, seed) for each in (ours, cv2)] for size in sizes for seed in range(4)]
        )
        for noise in (0, 0.3)
    )
    assert exact[:, 1].any() and exact[exact[:, 1], 0].all()
    ahead, behind = (noisy[:, 0] > noisy[:, 1]).sum(), (noisy[:, 0] < noisy[:, 1]).sum()
    assert behind - ahead <= 2 * np.sqrt(ahead + behind)  # a sign test


@pytest.mark.parametrize(("count", "wrong"), [(6, 0), (7, 0), (8, 1), (12, 3), (20, 8), (200, 120)])
def test_a_camera_of_none_is_estimated(count, wrong):
    for seed in range(5):
        src, dst = scene("solvePnPRansac", count, wrong, 0, seed)
        result, theirs = (each.solvePnPRansac(src, dst, None, None, params=cv2.UsacParams()) for each in (ours, cv2))
        assert form(result) == form(theirs) or not theirs[0]
        np.testing.assert_allclose(result[1], CAMERA, atol=1e-4)
        np.testing.assert_allclose(np.vstack(result[2:4])[:, 0], [*RVEC, *TVEC], atol=1e-4)
        assert result[4][:, 0].tolist() == list(range(count - wrong))


def test_an_estimated_camera_projects_noisy_matches_as_well_as_opencvs():
    misses = np.zeros(2)
    for seed in range(20):
        (src, dst), (_, exact) = (scene("solvePnPRansac", 40, 10, noise, seed) for noise in (0.3, 0))
        for index, library in enumerate((ours, cv2)):
            _, camera, rvec, tvec, _ = library.solvePnPRansac(src, dst, None, None, params=cv2.UsacParams())
            misses[index] += np.square(cv2.projectPoints(src, rvec, tvec, camera, None)[0][:, 0] - exact)[:30].mean()
    assert misses[0] <= misses[1]


def test_a_flat_object_cannot_fix_a_camera():
    src = scene("solvePnPRansac")[0] * (1, 1, 0) + (0, 0, 600)
    assert ours.solvePnPRansac(src, project(src), None, None, params=cv2.UsacParams()) == (False, *[None] * 4)


def shifted_outliers(name, true, seed):
    """The recipe of OpenCV's own tests: any map with entries within 2, and outliers that are 15 to 35 further on."""
    rng, size = np.random.default_rng(seed), 3 if name == "estimateAffine3D" else 2
    matrix = rng.uniform(-2, 2, (size, size + 1))
    if name == "estimateAffinePartial2D":
        matrix[1, :2] = -matrix[0, 1], matrix[0, 0]
    src = np.float32(rng.uniform(0, 100, (100, size)))
    dst = np.float32(apply(matrix, src))
    dst[true:] += rng.uniform(15, 35, (100 - true, size))
    return matrix, src, dst


@pytest.mark.parametrize(
    ("name", "method", "true", "squashed"),
    [
        ("estimateAffine2D", "RANSAC", 40, False),
        ("estimateAffine2D", "LMEDS", 60, False),
        ("estimateAffinePartial2D", "RANSAC", 40, False),
        ("estimateAffinePartial2D", "LMEDS", 60, False),
        ("estimateAffine3D", None, 60, False),
        ("estimateAffine2D", "RANSAC", 40, True),
        ("estimateAffine2D", "LMEDS", 60, True),
        ("estimateAffine3D", None, 60, True),
    ],
)
def test_opencvs_own_affine_recipe(name, method, true, squashed):
    scenes = [shifted_outliers(name, true, seed) for seed in range(500)]
    scenes = [each for each in scenes if (np.linalg.cond(each[0][:, :-1]) > 25) == squashed]
    assert scenes
    for matrix, src, dst in scenes:
        result = call(ours, name, src, dst, method=method)
        assert inlier_rows(name, result).tolist() == list(range(true))
        np.testing.assert_allclose(result[-2], matrix, atol=1e-4)


@pytest.mark.parametrize("method", ["RANSAC", "LMEDS"])
def test_opencvs_own_recipe_for_three_matches(method):
    rng = np.random.default_rng(0)
    for _ in range(500):
        matrix, src = rng.uniform(1, 3, (2, 3)), np.float32([[1, 5], [3, 3], [1, 3]] + rng.random((3, 2)))
        estimate, mask = call(ours, "estimateAffine2D", src, np.float32(apply(matrix, src)), method=method)
        np.testing.assert_allclose(estimate, matrix, atol=1e-3)
        assert mask.all()


@pytest.mark.parametrize("yaw", [0, 45, 60])
@pytest.mark.parametrize(("method", "threshold"), [("LMEDS", 3), ("RANSAC", 30), ("RANSAC", np.inf)])
def test_a_turned_face_is_aligned_to_a_frontal_template(yaw, method, threshold):
    face = np.array([[-18, -20, 0], [18, -20, 0], [0, 0, -22], [-15, 20, -3], [15, 20, -3]])
    seen = 3 * Rotation.from_euler("yz", [yaw, 10], degrees=True).apply(face)[:, :2] + 300
    seen += np.random.default_rng(0).normal(0, 1.5, seen.shape)
    result, theirs = (
        call(each, "estimateAffinePartial2D", seen, face[:, :2] + 56.0, threshold, method) for each in (ours, cv2)
    )
    assert result[1].all()
    np.testing.assert_allclose(apply(result[0], seen), apply(theirs[0], seen), atol=0.01)


@pytest.mark.parametrize("count", range(8, 13))
@pytest.mark.parametrize("method", ["FM_LMEDS", "FM_RANSAC", "USAC_MAGSAC"])
def test_a_few_true_matches_between_two_views_are_all_held(count, method):
    for seed in range(20):
        src, dst = scene("findFundamentalMat", count, noise=0.5, seed=seed)
        result = call(ours, "findFundamentalMat", src, dst, method=method)
        assert result[1].all()
        assert errors("findFundamentalMat", result, src, dst).max() < 3


def test_six_marks_with_a_threshold_near_their_noise():
    src = [(0, 0), (8, 0), (0, 5), (8, 5), (0, 10), (8, 10)]
    dst = [(301, 700), (898, 692), (360, 503), (844, 498), (408, 373), (799, 366)]
    assert ours.findHomography(src, dst, ours.RANSAC, 5)[1].all()


@pytest.mark.parametrize("method", [0, "RANSAC", "LMEDS"])
def test_lane_marks_before_and_behind_the_camera(method):
    marks = np.array([(x, y) for y in (4, 8, 12, 16, 20) for x in (-1.75, 1.75)] + [(-1.75, -11), (1.75, -20)])
    pixels = apply(np.array([[1200, 960, 0], [0, 540, 1800], [0, 1, 0]]), marks)
    result = call(ours, "findHomography", marks, pixels, method=method)
    assert errors("findHomography", result, marks, pixels).max() < 1e-4


def test_four_corners_in_crossed_order_are_mapped_exactly():
    square, crossed = np.float32([[0, 0], [90, 0], [90, 90], [0, 90]]), np.float32([[5, 0], [80, 9], [0, 70], [95, 99]])
    for method in (0, ours.RANSAC):
        np.testing.assert_allclose(apply(ours.findHomography(square, crossed, method)[0], square), crossed, atol=1e-6)


@pytest.mark.parametrize("name", ["findHomography", "estimateAffine2D", "estimateAffinePartial2D"])
def test_a_threshold_that_holds_two_motions_gives_least_squares(name):
    src, dst = scene(name, 200)
    dst[130:] += 20
    result, theirs = (call(each, name, src, dst, 1000) for each in (ours, cv2))
    assert result[1].all()
    np.testing.assert_allclose(apply(result[0], src), apply(theirs[0], src), atol=0.05)


def test_lmeds_copes_with_more_than_half_wrong():
    result = call(ours, "estimateAffine2D", *scene("estimateAffine2D", 100, 70), method="LMEDS")
    assert inlier_rows("estimateAffine2D", result).tolist() == list(range(30))
