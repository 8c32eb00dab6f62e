"""`findEssentialMat`, against OpenCV's own and through its `recoverPose`."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import poseclust.opencv as ours

K = np.array([[800.0, 0, 320], [0, 800, 240], [0, 0, 1]])
K2 = np.array([[500.0, 0, 300], [0, 540, 260], [0, 0, 1]])
LENS, LENS2 = np.array([-0.2, 0.05, 0.002, -0.001]), np.array([0.1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.02, -0.01])
TURN, TRAVEL = np.array([0.05, -0.2, 0.1]), np.array([0.8, 0.0, 0.6])
PARAMS = cv2.UsacParams()


def views(count=150, wrong=50, noise=0.25, first=(K, None), second=(K, None), seed=0):
    """The last matches are the wrong ones."""
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (count, 3)) * (2, 1.5, 1.5) + (0, 0, 5)
    src = cv2.projectPoints(points, np.zeros(3), np.zeros(3), *first)[0][:, 0]
    dst = cv2.projectPoints(points, TURN, TRAVEL, *second)[0][:, 0]
    dst[count - wrong :] = random.uniform(0, (640, 480), (wrong, 2))
    return src + random.normal(0, noise, src.shape), dst + random.normal(0, noise, dst.shape)


def rays(points, camera):
    return cv2.undistortPoints(points[:, None], *camera)[:, 0]


def sampson(matrix, src, dst):
    src, dst = np.insert(src, 2, 1, axis=1), np.insert(dst, 2, 1, axis=1)
    return np.sqrt([cv2.sampsonDistance(a, b, matrix) for a, b in zip(src, dst, strict=True)])


def assert_motion(matrix, src, dst, mask, tolerance=0.02):
    _, turn, travel, _ = ours.recoverPose(matrix, src, dst, np.eye(3), mask=mask.copy())
    np.testing.assert_allclose(Rotation.from_matrix(turn).as_rotvec(), TURN, atol=tolerance / 2)
    np.testing.assert_allclose(travel[:, 0], TRAVEL, atol=tolerance)


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ((K,), {}),
        ((K, cv2.RANSAC, 0.999, 1.0, 500, None), {}),
        ((K, cv2.LMEDS), {}),
        ((K, 0), {}),
        ((K, cv2.USAC_MAGSAC), {}),
        ((K, cv2.USAC_PROSAC), {}),
        ((), {"cameraMatrix": K, "method": cv2.RANSAC, "prob": 0.99, "threshold": 1.5, "maxIters": 200}),
        ((800, (320, 240), cv2.RANSAC, 0.999, 1.0), {}),
        ((), {"focal": 800.0, "pp": (320, 240), "threshold": 1.5}),
        ((K, None, K, None), {}),
        ((K, K, None, None, PARAMS), {}),
    ],
)
def test_the_usual_script_runs(args, kwargs):
    src, dst = (side.astype("f4")[:, None] for side in views())
    theirs, (matrix, mask) = (library.findEssentialMat(src, dst, *args, **kwargs) for library in (cv2, ours))
    assert [(each.shape, each.dtype) for each in theirs] == [(each.shape, each.dtype) for each in (matrix, mask)]
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], [0.5**0.5, 0.5**0.5, 0], atol=1e-9)
    assert mask[:100].sum() >= 98 and mask[100:].sum() <= 2
    assert_motion(matrix, rays(src[:, 0], (K, None)), rays(dst[:, 0], (K, None)), mask)


def test_without_a_camera_the_points_are_rays():
    src, dst = (rays(side, (K, None)) for side in views())
    matrix, mask = ours.findEssentialMat(src, dst, threshold=1 / 800)
    assert_motion(matrix, src, dst, mask)


@pytest.mark.parametrize("lenses", [(LENS, np.zeros(4)), (LENS, LENS2)])
@pytest.mark.parametrize("form", ["places", "names", "params"])
def test_two_cameras_have_their_own_lenses_and_the_mask_is_every_match_within_the_threshold(form, lenses):
    first, second = (K, lenses[0]), (K2, lenses[1])
    src, dst = views(noise=0.7, first=first, second=second)
    named = {"cameraMatrix1": K, "cameraMatrix2": K2}
    args, kwargs = {
        "places": ((*first, *second, cv2.RANSAC, 0.99, PARAMS.threshold), {}),
        "names": ((), named | {"distCoeffs1": lenses[0], "distCoeffs2": lenses[1], "threshold": PARAMS.threshold}),
        "params": ((), named | {"dist_coeff1": lenses[0], "dist_coeff2": lenses[1], "params": PARAMS}),
    }[form]
    for library in (cv2, ours):
        matrix, mask = library.findEssentialMat(src, dst, *args, **kwargs)
        distances = 660 * sampson(matrix, rays(src, first), rays(dst, second)) / PARAMS.threshold
        assert mask[distances < 0.99].all() and not mask[distances > 1.01].any()
    assert mask[:100].sum() >= 90
    assert_motion(matrix, rays(src, first), rays(dst, second), mask, 0.04)


def test_a_lens_of_none_has_no_distortion_whatever_the_other_has():
    src, dst = views(first=(K, LENS), second=(K2, None))
    matrices = [ours.findEssentialMat(src, dst, K, LENS, K2, lens)[0] for lens in (None, np.zeros(4))]
    np.testing.assert_array_equal(*matrices)


@pytest.mark.parametrize("method", [cv2.RANSAC, cv2.LMEDS, cv2.USAC_DEFAULT])
@pytest.mark.parametrize("count", [5, 6, 7, 8, 12, 20])
def test_few_matches_give_a_matrix_that_holds_them(count, method):
    for seed in range(5):
        src, dst = views(count, 0, 0, seed=seed)
        matrix, mask = ours.findEssentialMat(src, dst, K, method)
        src, dst = rays(src, (K, None)), rays(dst, (K, None))
        assert mask.all() and all(800 * sampson(each, src, dst).max() < 0.01 for each in matrix.reshape(-1, 3, 3))
        if count > 5:
            assert_motion(matrix, src, dst, mask)


@pytest.mark.parametrize("method", [cv2.RANSAC, cv2.LMEDS])
def test_five_matches_stack_each_of_opencvs_solutions_that_has_the_points_in_front(method):
    for seed in range(20):
        src, dst = views(5, 0, seed=seed)
        stack, theirs = (each.findEssentialMat(src, dst, K, method)[0].reshape(-1, 3, 3) for each in (ours, cv2))
        ahead = np.array([cv2.recoverPose(each, src, dst, K, distanceThresh=1e9)[0] == 5 for each in theirs])
        cosines = np.abs(stack.reshape(-1, 9) @ theirs.reshape(-1, 9).T)
        assert ahead.any() and np.r_[cosines.max(axis=0)[ahead], cosines.max(axis=1)] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("count", "wrong"), [(10, 1), (14, 3), (20, 6)])
def test_a_majority_of_few_matches_is_found(count, wrong):
    matrix, mask = ours.findEssentialMat(*views(count, wrong, 0.05), K)
    assert matrix.shape == (3, 3) and mask[:, 0].tolist() == [1] * (count - wrong) + [0] * wrong


def test_failures():
    src, dst = views(60, 60)
    matrix, mask = ours.findEssentialMat(src, dst, K)
    assert matrix is None and mask.shape == (60, 1) and not mask.any()
    assert ours.findEssentialMat(src, dst, K, K, None, None, PARAMS) == (None, None)
    assert ours.findEssentialMat(src[:4], dst[:4], K) == cv2.findEssentialMat(src[:4], dst[:4], K) == (None, None)


def test_a_camera_that_stood_still_has_no_rotation():
    src, _ = views()
    matrix, mask = ours.findEssentialMat(src, src, K)
    assert mask.all() and min(np.abs(turn - np.eye(3)).max() for turn in cv2.decomposeEssentialMat(matrix)[:2]) < 1e-6


def test_the_mask_is_filled_in_place_and_nan_is_an_outlier():
    (src, dst), given = views(), np.full((150, 1), 7, np.uint8)
    src[0], dst[1] = np.nan, np.inf
    assert ours.findEssentialMat(src, dst, K, mask=given)[1] is given
    assert not given[:2].any() and given[2:100].sum() >= 96 and given.max() == 1


@pytest.mark.parametrize(
    ("count", "args", "message"),
    [
        (0, (K,), "at least 1"),
        (4, (K, cv2.USAC_DEFAULT), "at least 5"),
        (50, (None,), "cameraMatrix"),
        (50, (np.eye(4),), "3x3"),
        (50, (np.array([640.0, 480]),), "3x3"),
        (50, (800.0, (1, 2, 3)), "pp"),
        (50, (K, "RANSAC"), "method"),
        (50, (K, np.zeros(3), K, None), "distortion"),
    ],
)
def test_what_opencv_refuses_is_refused(count, args, message):
    src, dst = (side[:count] for side in views())
    with pytest.raises(cv2.error):
        cv2.findEssentialMat(src, dst, *args)
    with pytest.raises(cv2.error, match=message):
        ours.findEssentialMat(src, dst, *args)
