import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import poseclust
from poseclust.opencv import from_keypoints

DETECTORS = {"sift": (cv2.SIFT_create, cv2.NORM_L2), "orb": (cv2.ORB_create, cv2.NORM_HAMMING)}


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("turn", [0.6, -2.0])
def test_hints_describe_a_really_turned_photograph(detector, turn):
    create, norm = DETECTORS[detector]
    photo = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
    linear = 1.4 * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])  # from +x towards +y
    truth = np.column_stack([linear, (400, 400) - linear @ (320, 213)])
    (first, query), (second, train) = (
        create(600).detectAndCompute(image, None) for image in (photo, cv2.warpAffine(photo, truth, (800, 800)))
    )
    found = from_keypoints(first, second, cv2.BFMatcher(norm).knnMatch(query, train, k=2))

    right = np.linalg.norm(found.src @ linear.T + truth[:, 2] - found.dst, axis=1) < 3
    assert np.median(found.angles[right]) == pytest.approx(turn, abs=0.05)
    assert np.median(found.scales[right]) == pytest.approx(1.4, rel=0.05)
    assert found.scores[right].mean() > found.scores[~right].mean()
    pose = poseclust.find_pose(found.src, found.dst, "similarity", **found.hints)
    np.testing.assert_allclose(pose.matrix[:2, :2], linear, atol=0.01)


SRC = [cv2.KeyPoint(1, 2, 4, 350), cv2.KeyPoint(3, 4, 2, 10), cv2.KeyPoint(5, 6, 2, 0)]
DST = [cv2.KeyPoint(10, 20, 8, 20), cv2.KeyPoint(30, 40, 1, 340)]
PLAIN = [cv2.DMatch(1, 1, 7.0), cv2.DMatch(0, 0, 5.0)]


def test_plain_matches_keep_their_order():
    found = from_keypoints(SRC, DST, PLAIN)
    assert found.src.tolist() == [[3, 4], [1, 2]]
    assert found.dst.tolist() == [[30, 40], [10, 20]]
    assert found.scores.tolist() == [-7, -5]
    assert found.scales.tolist() == [0.5, 2]
    np.testing.assert_allclose(np.degrees(found.angles), [-30, 30])
    assert found.matches == tuple(PLAIN)


def test_ratio_test_with_ties_and_short_lists():
    groups = [
        (cv2.DMatch(0, 1, 4.0), cv2.DMatch(0, 0, 1.0)),
        (),
        (cv2.DMatch(1, 0, 0.0), cv2.DMatch(1, 1, 0.0)),
        (cv2.DMatch(2, 1, 1.0),),
    ]
    assert from_keypoints(SRC, DST, groups).scores.tolist() == [0.75, 0, 0]
    assert from_keypoints(SRC, DST, groups, ratio=0.8).dst.tolist() == [[10, 20]]
    assert not from_keypoints(SRC, DST[:1], [(cv2.DMatch(row, 0, 1.0),) for row in range(3)], ratio=0.8).matches


def test_keypoints_without_size_or_angle_give_no_hint():
    bare = [cv2.KeyPoint(1, 2, 0), cv2.KeyPoint(3, 4, 0)]
    found = from_keypoints(bare, DST, PLAIN)
    assert found.scales is None
    assert found.angles is None


def test_no_matches_give_no_pose():
    found = from_keypoints((), (), (), ratio=0.8)
    assert found.src.shape == (0, 2)
    assert poseclust.find_pose(found.src, found.dst, **found.hints) is None


@pytest.mark.parametrize(
    ("arguments", "ratio", "message"),
    [
        ((SRC, DST, [cv2.DMatch(0, 2, 1.0)]), None, "keypoints_dst has 2"),
        ((SRC, DST, [cv2.DMatch()]), None, "keypoint -1"),
        ((SRC, DST, [(0, 1)]), None, "cv2.DMatch"),
        ((np.zeros((3, 2)), DST, PLAIN), None, "cv2.KeyPoint"),
        ((SRC, DST, PLAIN), 0.8, "knnMatch"),
        ((SRC, DST, PLAIN), 80, "at most 1"),
    ],
)
def test_mistakes_are_named(arguments, ratio, message):
    with pytest.raises(ValueError, match=message):
        from_keypoints(*arguments, ratio=ratio)
