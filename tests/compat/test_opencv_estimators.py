"""The drop-in functions, against the real OpenCV and against known poses."""

import inspect
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import cv2
import numpy as np
import pandas as pd
import pytest
from opencv_calls import (
    CAMERA,
    MAPS,
    MINIMAL,
    RVEC,
    TVEC,
    apply,
    call,
    epipolar_errors,
    errors,
    every_function,
    form,
    found,
    inlier_rows,
    project,
    sampson,
    scene,
)
from scipy.spatial.transform import Rotation

import poseclust.opencv as ours


@every_function
def test_arguments_have_opencvs_names_and_order(name):
    overloads = [
        re.findall(r"\w+", each) for each in re.findall(rf"^{name}\((.*)\) ->", getattr(cv2, name).__doc__, re.M)
    ]
    arguments = list(inspect.signature(getattr(ours, name)).parameters)
    assert arguments[: len(overloads[0])] == overloads[0]
    assert set(arguments) == set().union(*overloads)


@every_function
def test_robust_estimate_is_as_good_as_opencvs(name):
    misses = []
    for seed in range(40):
        src, dst = scene(name, 150, 50, seed=seed)
        exact = scene(name, 150, 50, noise=0, seed=seed)[1]
        result, theirs = call(ours, name, src, dst), call(cv2, name, src, dst)
        assert form(result)[:-1] == form(theirs)[:-1]
        assert (result[-1].dtype, result[-1].shape[1:]) == (theirs[-1].dtype, theirs[-1].shape[1:])
        assert len(np.setxor1d(inlier_rows(name, result), np.arange(100))) <= 3
        misses.append([errors(name, each, src, exact)[:100].mean() for each in (result, theirs)])
    assert all(ours_off < 1.2 * theirs_off + 0.02 for ours_off, theirs_off in misses[:3])
    ours_off, theirs_off = np.mean(misses, axis=0)
    assert ours_off < 1.1 * theirs_off


ROBUST = [cv2.RANSAC, cv2.LMEDS, cv2.USAC_DEFAULT, cv2.USAC_FAST, cv2.USAC_PROSAC, cv2.USAC_MAGSAC]


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, method) for name in ("findHomography", "estimateAffine2D", "findFundamentalMat") for method in ROBUST]
    + [("findHomography", cv2.RHO), ("estimateAffinePartial2D", cv2.LMEDS), ("findFundamentalMat", cv2.FM_7POINT)],
)
def test_every_method_rejects_outliers(name, method):
    src, dst = scene(name, 100, 25)
    result = getattr(ours, name)(src, dst, method=method)
    assert form(result) == form(getattr(cv2, name)(src, dst, method=method))
    assert len(np.setxor1d(inlier_rows(name, result), np.arange(75))) <= 3


@pytest.mark.parametrize("outliers", [0, 2])
def test_method_0_is_least_squares(outliers):
    src, dst = scene("findHomography", 60, noise=1.5)
    dst[:outliers] += 40
    (matrix, mask), (expected, expected_mask) = ours.findHomography(src, dst), cv2.findHomography(src, dst)
    misses, theirs = (np.linalg.norm(apply(each, src) - dst, axis=1) for each in (matrix, expected))
    assert np.linalg.norm(misses) <= np.linalg.norm(theirs) + 1e-3
    assert matrix[2, 2] == pytest.approx(1, abs=1e-15)
    assert 0 < (misses <= 3).sum() < 60
    np.testing.assert_array_equal(mask.ravel(), (misses <= 3) | expected_mask.all())  # all, before OpenCV 4.12
    if not cv2.__version__.startswith("4."):  # version 4 can stop short of the minimum
        np.testing.assert_allclose(apply(matrix, src), apply(expected, src), atol=0.01)
        np.testing.assert_array_equal(mask, expected_mask)


def test_8point_uses_every_match():
    src, dst = scene("findFundamentalMat", 40, noise=1)
    result, theirs = (each.findFundamentalMat(src, dst, each.FM_8POINT, 0.1) for each in (ours, cv2))
    assert form(result) == form(theirs)
    assert result[1].all()
    assert result[0][2, 2] == 1
    assert np.linalg.norm(epipolar_errors(result[0], src, dst)) < 1.02 * np.linalg.norm(
        epipolar_errors(theirs[0], src, dst)
    )


@every_function
@pytest.mark.parametrize("seed", range(5))
def test_minimal_input_is_solved_exactly(name, seed):
    src, dst = scene(name, MINIMAL[name], noise=0, seed=seed)
    result = call(ours, name, src, dst)
    assert form(result) == form(call(cv2, name, src, dst))
    assert len(inlier_rows(name, result)) == len(src)
    assert errors(name, result, src, dst).max() < 1e-4


@pytest.mark.parametrize("seed", range(10))
def test_four_corners_go_to_any_quadrilateral(seed):
    square = np.float32([[0, 0], [100, 0], [100, 100], [0, 100]])
    corners = (4 * square + np.random.default_rng(seed).uniform(-95, 95, (4, 2))).astype(np.float32)
    expected = cv2.getPerspectiveTransform(square, corners)
    np.testing.assert_allclose(ours.findHomography(square, corners)[0], expected, rtol=1e-4, atol=1e-6)


def test_seven_points_give_opencvs_stack_of_solutions():
    counts = set()
    for seed in range(20):
        src, dst = (each.astype(np.float32) for each in scene("findFundamentalMat", 7, seed=seed))
        stacks = [each.findFundamentalMat(src, dst, each.FM_7POINT)[0].reshape(-1, 9) for each in (ours, cv2)]
        np.testing.assert_allclose(*(stack[stack[:, 2].argsort()] for stack in stacks), rtol=1e-3, atol=1e-9)
        counts.add(len(stacks[0]))
        assert ours.findFundamentalMat(src, dst, ours.USAC_MAGSAC)[0].shape == (3, 3)
    assert counts == {1, 3}


@every_function
def test_too_few_matches_end_as_in_opencv(name):
    src, dst = scene(name)
    for count in range(MINIMAL[name]):
        try:
            expected = form(call(cv2, name, src[:count], dst[:count]))
        except cv2.error:
            with pytest.raises(cv2.error, match="at least"):
                call(ours, name, src[:count], dst[:count])
        else:
            assert form(call(ours, name, src[:count], dst[:count])) == expected


@every_function
def test_chance_gives_opencvs_failure_value(name):
    src, dst = scene(name, 100, 100)
    line = np.linspace(0, 100, 100)[:, None] * (name != "estimateAffinePartial2D")
    failure = call(cv2, name, line * np.ones(src.shape[1]), line * np.ones(dst.shape[1]))
    result = call(ours, name, src, dst)
    assert not found(result)
    assert form(result) == form(failure)
    assert not any(each.any() for each in result if isinstance(each, np.ndarray))


@every_function
@pytest.mark.parametrize("threshold", [0.7, 2.0, 10.0, 60.0])
def test_the_inliers_are_every_match_within_the_threshold(name, threshold):
    src, dst = scene(name, 300, 60, noise=0.8)
    result = call(ours, name, src, dst, threshold)
    within = errors(name, result, src, dst) <= threshold
    rows = inlier_rows(name, result)
    assert rows.tolist() == np.flatnonzero(within).tolist()


def test_epipolar_threshold_holds_in_the_larger_image_too():
    src, dst = scene("findFundamentalMat", 200, noise=0.5)
    matrix, mask = ours.findFundamentalMat(4 * src, dst, ours.FM_RANSAC, 2.0)
    assert mask.sum() > 100
    assert epipolar_errors(matrix, 4 * src, dst)[mask.ravel() == 1].max() <= 2


@every_function
def test_threshold_that_is_not_positive_means_three(name):
    src, dst = scene(name, 100, 20, noise=1.5)
    np.testing.assert_array_equal(call(ours, name, src, dst, -1)[-1], call(ours, name, src, dst, 3)[-1])


@pytest.mark.parametrize(
    ("name", "keyword"),
    [("findHomography", "mask"), ("findFundamentalMat", "mask"), *((name, "inliers") for name in list(MAPS)[1:])],
)
@pytest.mark.parametrize(("shape", "dtype"), [((50, 1), "u1"), (50, "u1"), ((1, 50), "u1"), ((50, 1), "f8"), (5, "u1")])
def test_masks_are_filled_in_place_when_opencvs_are(name, keyword, shape, dtype):
    outcomes = []
    for library in (ours, cv2):
        given = np.full(shape, 7, dtype)
        mask = getattr(library, name)(*scene(name, 50, noise=0.01), **{keyword: given})[-1]
        outcomes.append((mask is given, mask.shape, given.max()))
    assert outcomes[0] == outcomes[1]


def test_output_arrays_by_position():
    mask, out = np.zeros((100, 1), np.uint8), np.zeros((3, 4))
    assert ours.findFundamentalMat(*scene("findFundamentalMat"), ours.FM_RANSAC, 3, 0.99, mask)[1] is mask
    assert ours.findFundamentalMat(*scene("findFundamentalMat"), ours.FM_RANSAC, 3, 0.99, 500, mask)[1] is mask
    assert ours.estimateAffine3D(*scene("estimateAffine3D", noise=0), out)[1] is out
    np.testing.assert_allclose(out, MAPS["estimateAffine3D"], atol=1e-6)


@pytest.mark.parametrize("name", ["findHomography", "estimateAffine2D", "findFundamentalMat", "solvePnPRansac"])
def test_usac_params_overloads(name):
    params = ours.UsacParams()
    params.threshold = 0.6
    lens, gap = ((CAMERA, None), (None,) * 3) if name == "solvePnPRansac" else ((), ())
    src, dst = scene(name, 100, 20)
    function = getattr(ours, name)
    result = function(src, dst, *lens, *gap, params)
    assert form(result)[:-1] == form(getattr(cv2, name)(src, dst, *lens, params=params))[:-1]
    distances = sampson(result[0], src, dst) if name == "findFundamentalMat" else errors(name, result, src, dst)
    assert inlier_rows(name, result).tolist() == np.flatnonzero(distances <= 0.6).tolist()
    np.testing.assert_array_equal(function(src, dst, *lens, params=params)[-1], result[-1])
    same = (np.ones_like(src), np.ones_like(dst), *lens)
    assert form(function(*same, params=params)) == form(getattr(cv2, name)(*same, params=params))
    if not lens:
        mask = np.zeros((100, 1), np.uint8)
        assert function(src, dst, params, mask)[1] is mask


@pytest.mark.parametrize("force_rotation", [True, False])
@pytest.mark.parametrize("hand", [1, -1])
def test_similarity_overload_of_affine_3d(force_rotation, hand):
    src = scene("estimateAffine3D", 30)[0]
    dst = 2 * Rotation.from_rotvec(RVEC).apply(src * (hand, 1, 1)) + np.random.default_rng(0).normal(5, 2, (30, 3))
    result, theirs = (each.estimateAffine3D(src, dst, force_rotation=force_rotation) for each in (ours, cv2))
    assert form(result) == form(theirs)
    np.testing.assert_allclose(result[0], theirs[0], atol=1e-8)
    assert result[1] == pytest.approx(theirs[1])
    with pytest.raises(cv2.error, match="one line"):
        ours.estimateAffine3D(src[:, :1] * (1, 2, 3), dst, force_rotation=force_rotation)


@pytest.mark.parametrize("rvec", [(0, 0, 0), (np.pi, 0, 0), (0, -3.1, 0), (0.1, 0.2, 3), (1e-9, 0, 0), (-1, 1, -1)])
def test_pnp_at_any_turn_through_a_distorting_lens(rvec):
    body = np.random.default_rng(0).uniform(-100, 100, (40, 3))
    rvec, tvec, lens = np.array(rvec, float), np.array([20.0, -10, 400]), np.array([[-0.2, 0.05, 0.001, 0.002, 0.01]])
    _, turn, shift, rows = ours.solvePnPRansac(body, project(body, rvec, tvec, lens), CAMERA, lens)
    np.testing.assert_allclose(cv2.Rodrigues(turn)[0], cv2.Rodrigues(rvec)[0], atol=1e-6)
    np.testing.assert_allclose(shift.ravel(), tvec, atol=1e-4)
    assert rows.ravel().tolist() == list(range(40))


@pytest.mark.parametrize("count", [4, 30])
def test_pnp_on_a_flat_target_facing_the_camera(count):
    target = np.random.default_rng(1).uniform(-100, 100, (count, 3)) * (1, 0, 1)
    rvec, tvec = np.array([np.pi / 2, 0, 0]), np.array([0.0, 0, 500])
    _, turn, shift, _ = ours.solvePnPRansac(target, project(target, rvec, tvec), CAMERA, np.zeros(5))
    np.testing.assert_allclose(turn.ravel(), rvec, atol=1e-3)
    np.testing.assert_allclose(shift.ravel(), tvec, atol=0.05)


@pytest.mark.parametrize("tilt", [0.5, -0.5])
def test_pnp_guess_chooses_a_far_flat_targets_tilt_and_is_overwritten(tilt):
    rng = np.random.default_rng(0)
    target = rng.uniform(-100, 100, (20, 3)) * (1, 1, 0)
    pixels = project(target, np.array([0.5, 0, 0]), np.array([0.0, 0, 3000])) + rng.normal(0, 0.3, (20, 2))
    rvec, tvec = np.array([[tilt], [0], [0]]), np.array([[0.0], [0], [2000]])
    result = ours.solvePnPRansac(target, pixels, CAMERA, None, rvec, tvec, True)
    assert result[1] is rvec
    assert rvec[0, 0] == pytest.approx(tilt, abs=0.1)
    assert tvec[2, 0] == pytest.approx(3000, rel=0.05)


def test_usac_judges_two_views_by_sampsons_distance():
    src, dst = scene("findFundamentalMat", 300, noise=1)
    for library in (ours, cv2):
        matrix, mask = library.findFundamentalMat(src, dst, library.USAC_DEFAULT, 1.0)
        assert (mask.ravel() == (sampson(matrix, src, dst) <= 1)).mean() > 0.98


@pytest.mark.parametrize("count", [4, 5])
def test_pnp_trusts_as_few_matches_as_opencv_does(count):
    body, pixels = scene("solvePnPRansac", count, noise=5)
    result, theirs = (call(each, "solvePnPRansac", body, pixels, 0.01) for each in (ours, cv2))
    assert form(result) == form(theirs)
    assert len(result[-1]) == count
    misses = [np.linalg.norm(errors("solvePnPRansac", each, body, pixels)) for each in (result, theirs)]
    assert misses[0] <= misses[1]


@pytest.mark.parametrize("method", ["SOLVEPNP_ITERATIVE", "SOLVEPNP_SQPNP", "USAC_MAGSAC"])
def test_pnp_reads_the_skew_entry_only_where_opencv_does(method):
    body, pixels = scene("solvePnPRansac", 40, noise=0)
    skewed = CAMERA + [[0, 50, 0], [0, 0, 0], [0, 0, 0]]
    if method == "USAC_MAGSAC":
        pixels[:, 0] += 50 * (pixels[:, 1] - 240) / 500
    for library in (ours, cv2):
        _, turn, shift, rows = library.solvePnPRansac(body, pixels, skewed, None, flags=getattr(library, method))
        np.testing.assert_allclose(turn.ravel(), RVEC, atol=1e-4)
        np.testing.assert_allclose(shift.ravel(), TVEC, atol=0.05)
        assert len(rows) == 40


def test_pnp_through_a_tilted_sensor():
    lens = np.array([-0.1, 0.02, 0.001, 0.002, *np.zeros(8), 0.1, -0.15])
    body = scene("solvePnPRansac", 200)[0]
    pixels = project(body, distortion=lens)
    _, turn, shift, _ = ours.solvePnPRansac(body, pixels, CAMERA, lens)
    np.testing.assert_allclose(np.vstack([turn, shift]).ravel(), [*RVEC, *TVEC], atol=1e-5)
    pixels += np.random.default_rng(0).normal(0, 1, pixels.shape)
    _, turn, shift, rows = ours.solvePnPRansac(body, pixels, CAMERA, lens, reprojectionError=1.5)
    distances = np.linalg.norm(project(body, turn, shift, lens) - pixels, axis=1)
    assert rows.ravel().tolist() == np.flatnonzero(distances <= 1.5).tolist()


@pytest.mark.parametrize("guess", [None, np.zeros(3), np.zeros((3, 1)), np.zeros((3, 1), np.float32)])
def test_pnp_answers_a_guess_in_opencvs_shape(guess):
    body, pixels = scene("solvePnPRansac")
    forms = [
        form(each.solvePnPRansac(body, pixels, CAMERA, None, copy(guess), copy(guess), True)) for each in (ours, cv2)
    ]
    assert forms[0] == forms[1]


@pytest.mark.parametrize("count", [4, 50])
@pytest.mark.parametrize("camera", [None, np.zeros((3, 3)), CAMERA.T])
def test_pnp_names_a_bad_camera(count, camera):
    with pytest.raises(ValueError, match="camera"):
        ours.solvePnPRansac(*scene("solvePnPRansac", count), camera, None)


@pytest.mark.parametrize("name", list(MAPS))
def test_many_sources_sent_to_one_target_do_not_win(name):
    src, dst = scene(name, 105, 90)
    dst[15:55] = dst[15]
    assert inlier_rows(name, call(ours, name, src, dst)).tolist() == list(range(15))


@every_function
def test_repeated_rows_share_a_verdict(name):
    src, dst = scene(name, 80, 20)
    rows = inlier_rows(name, call(ours, name, src, dst))
    doubled = call(ours, name, np.vstack([src, src]), np.vstack([dst, dst]))
    assert inlier_rows(name, doubled).tolist() == [*rows, *(rows + 80)]


@pytest.mark.parametrize("name", [*MAPS, "findFundamentalMat"])
def test_map_coordinates_keep_their_digits(name):
    src, dst = scene(name, 100, 30)
    far = dst + (500000, 6000000, 0)[: dst.shape[1]]
    result = call(ours, name, src, far)
    np.testing.assert_array_equal(result[-1], call(ours, name, src, dst)[-1])
    assert errors(name, result, src, far)[:70].mean() < 0.6


@pytest.mark.parametrize("method", [0, cv2.RANSAC])
def test_homography_with_a_zero_corner_or_a_mirror(method):
    src = np.random.default_rng(0).uniform(1, 5, (40, 2))
    for truth in ([[0, 1, 2], [1, 0, 3], [1, 1, 0]], [[-2, 0, 5], [0, 2, 3], [0, 0, 1]], np.eye(3)):
        dst = apply(np.array(truth, float), src)
        matrix, mask = ours.findHomography(src, dst, method)
        np.testing.assert_allclose(apply(matrix, src), dst, atol=1e-8)
        assert mask.all()


def test_planar_scene_still_gives_a_fundamental_matrix():
    matrix, mask = ours.findFundamentalMat(*scene("findHomography", 100, 20))
    assert np.linalg.matrix_rank(matrix, tol=1e-13) == 2
    assert mask[:80].sum() > 75


def test_points_that_fix_nothing_fail():
    line = np.arange(20.0)[:, None] * (1, 2)
    assert ours.findHomography(line, line + 1)[0] is None
    assert ours.estimateAffine2D(line[:3], line[:3])[0] is None
    assert ours.findFundamentalMat(line[:7], line[:7])[0] is None


@pytest.mark.parametrize("count", [4, 6, 40])
def test_points_on_a_plane_give_a_3d_map_that_holds_on_it(count):
    src = scene("estimateAffine3D", count)[0] * (1, 1, 0)
    dst = apply(MAPS["estimateAffine3D"], src)
    for library in (ours, cv2):
        result = library.estimateAffine3D(src, dst)
        assert errors("estimateAffine3D", result, src, dst).max() < 0.01
        assert result[-1].all()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_8point_answers_for_a_planar_scene(noise):
    src, dst = scene("findHomography", 30, noise=noise)
    matrix, mask = ours.findFundamentalMat(src, dst, ours.FM_8POINT)
    assert sampson(matrix, src, dst).max() < 4 * noise + 1e-3
    assert mask.all()


@pytest.mark.parametrize("name", ["findHomography", "estimateAffine2D"])
def test_points_near_a_line_give_a_map_that_holds_along_it(name):
    rng = np.random.default_rng(0)
    src = np.column_stack([np.linspace(0, 600, 40), rng.normal(200, 0.3, 40)])
    dst = apply(MAPS[name], src) + rng.normal(0, 0.3, src.shape)
    assert call(cv2, name, src, dst)[-1].mean() > 0.5
    assert call(ours, name, src, dst)[-1].all()


@every_function
def test_points_on_a_line_fail_unless_they_fix_the_pose(name):
    src, dst = scene(name, 2, noise=0)
    steps = np.linspace(0, 1, 40)[:, None]
    src = src[0] + steps * (src[1] - src[0])
    dst = project(src) if name == "solvePnPRansac" else dst[0] + steps * (dst[1] - dst[0])
    assert found(call(ours, name, src, dst)) == (name == "estimateAffinePartial2D")


@every_function
def test_any_container_gives_the_same_result(name):
    src, dst = (np.round(each) for each in scene(name, 60, 15))
    src.flags.writeable = dst.flags.writeable = False
    expected = call(ours, name, src, dst)
    converters = [
        np.ndarray.tolist,
        np.float32,
        np.int32,
        np.asfortranarray,
        pd.DataFrame,
        lambda points: points[:, None],
        lambda points: points[None],
    ]
    if name in ("findHomography", "findFundamentalMat"):
        converters.append(lambda points: 2 * np.column_stack([points, np.ones(60)]))
    for convert in converters:
        np.testing.assert_equal(call(ours, name, convert(src), convert(dst)), expected)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(lambda _: call(ours, name, src, dst), range(8))), [expected] * 8)


@every_function
def test_malformed_input_raises_both_kinds_of_error(name):
    src, dst = scene(name, 30)
    huge = dst.copy()
    huge[1, 0] = 1e60
    few = MINIMAL[name] + (name == "findFundamentalMat")
    for arguments, message in [
        ((src, huge), "row 1"),
        ((src[:few], huge[:few]), "row 1"),
        ((src, dst[:-1]), "has 29"),
        ((src.T, dst.T), "transpose"),
    ]:
        with pytest.raises(ValueError, match=message) as caught:
            call(ours, name, *arguments)
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), cv2.error)


@every_function
@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_a_match_that_is_not_finite_is_an_outlier(name, hole):
    src, dst = scene(name, 30, noise=0.1)
    src[0, 0], dst[3, 1] = hole, hole
    assert inlier_rows(name, call(ours, name, src, dst)).tolist() == [1, 2, *range(4, 30)]
    assert not found(call(ours, name, src, np.full_like(dst, hole)))


@pytest.mark.parametrize(("name", "method"), [("findHomography", 0), ("findFundamentalMat", "FM_8POINT")])
def test_least_squares_names_a_match_that_is_not_finite(name, method):
    src, dst = scene(name, 30)
    dst[1, 0] = np.nan
    with pytest.raises(cv2.error, match="row 1"):
        call(ours, name, src, dst, method=method)


@every_function
def test_umat_in_gives_umat_out(name):
    src, dst = scene(name, 60, 15)
    result, theirs = (call(each, name, cv2.UMat(src), dst) for each in (ours, cv2))
    assert [type(each) is cv2.UMat for each in result] == [type(each) is cv2.UMat for each in theirs]
    np.testing.assert_array_equal(result[-1].get(), call(ours, name, src, dst)[-1])


@pytest.mark.parametrize("method", [None, cv2.FM_RANSAC + cv2.FM_8POINT, cv2.FM_LMEDS + cv2.FM_7POINT])
def test_two_views_take_sums_of_flags(method):
    src, dst = scene("findFundamentalMat", 60, noise=0.01)
    dst[50:, 1] += np.linspace(30, 90, 10)
    mask, theirs = (each.findFundamentalMat(src, dst, method)[1] for each in (ours, cv2))
    assert mask[:50].sum() >= theirs[:50].sum() > 40
    assert not mask[50:].any()


def test_unknown_methods_are_refused():
    src, dst = scene("findHomography")
    with pytest.raises(ours.error, match="RANSAC"):
        ours.findHomography(src, dst, 3)
    with pytest.raises(ours.error, match="RANSAC"):
        ours.estimateAffine2D(src, dst, method=0)
