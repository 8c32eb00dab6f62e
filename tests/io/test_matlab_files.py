import struct
import zlib

import numpy as np
import pytest
from scipy.io import savemat

from poseclust.io import MatchFileError, read_matches

SRC = np.arange(10.0).reshape(5, 2) ** 2
DST = SRC[::-1] + 500000.123456789
ONES = np.ones(5)
CPSTRUCT = {
    "inputPoints": np.vstack([[9, 9], SRC, [8, 8]]),
    "basePoints": np.vstack([DST[::-1], [7, 7]]),
    "inputBasePairs": np.array([[1, 6], [2, 5], [3, 4], [4, 3], [5, 2], [6, 1]], np.uint8),
    "isInputPredicted": np.zeros((7, 1)),
    "isBasePredicted": np.array([[0, 0, 0, 0, 0, 1]]).T,
}


@pytest.fixture
def mat(tmp_path):
    def write(variables, **options):
        savemat(tmp_path / "m.mat", variables, **options)
        return tmp_path / "m.mat"

    return write


def assert_points(matches, src=SRC, dst=DST):
    assert (matches.src.tolist(), matches.dst.tolist()) == (src.tolist(), dst.tolist())


@pytest.mark.parametrize(
    "variables",
    [
        {"fixedPoints": DST, "movingPoints": SRC, "note": "text", "options": {"src": DST, "dst": SRC}},
        {"pts1": SRC.T, "pts2": DST.T},
        {"X1": np.vstack([SRC.T, ONES]), "X2": np.vstack([DST.T, ONES]), "scale": 0.5, "sigma": 1.6},
        {"x1": np.column_stack([SRC, ONES]), "x2": np.column_stack([DST, ONES])},
        {"x1": SRC[:, 0], "y1": SRC[:, 1], "x2": DST[:, 0], "y2": DST[:, 1], "p1": 0.1, "p2": 0.2},
        {"input_points": SRC, "base_points": DST},
        {"run": {"name": "a", "pair": {"points1": SRC, "points2": DST}}, "image": np.zeros((9, 9), np.uint8)},
        {"cpstruct": CPSTRUCT},
    ],
    ids=lambda variables: next(iter(variables)),
)
@pytest.mark.parametrize("packed", [False, True])
def test_usual_ways_of_keeping_points(mat, variables, packed):
    matches = read_matches(mat(variables, do_compression=packed))
    assert_points(matches)
    assert matches.hints == {}


def test_version_4(mat):
    assert_points(read_matches(mat({"X1": SRC.T, "X2": DST.T}, format="4")))


def test_3d_points_in_columns_and_a_flat_target(mat):
    space, flat = np.column_stack([SRC, range(5)]), np.column_stack([SRC, ONES])
    assert_points(read_matches(mat({"X1": space.T, "X2": 2 * space.T})), space, 2 * space)
    assert_points(read_matches(mat({"X1": np.vstack([space.T, ONES]), "X2": np.vstack([DST.T, ONES])})), space)
    assert_points(read_matches(mat({"src": flat, "dst": DST})), flat)


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def matrix(*elements):
    return element(14, b"".join(elements))


def numbers(name, kind, data_type, data, count):
    flags, shape = element(6, struct.pack("<II", kind, 0)), element(5, struct.pack("<ii", count, 1))
    return matrix(flags, shape, element(1, name), element(data_type, data))


def an_object(name):
    """As MATLAB saves an affine2d: class 17, no shape, and a reference into an unnamed variable at the file's end."""
    reference = numbers(b"", 13, 6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1), 6)
    names = (element(1, text) for text in (name, b"MCOS", b"affine2d"))
    packed = zlib.compress(matrix(element(6, struct.pack("<II", 17, 0)), *names, reference))
    return struct.pack("<II", 15, len(packed)) + packed


@pytest.mark.filterwarnings("error")
def test_objects_beside_the_points_are_passed_over(mat):
    path = mat({"movingPoints": SRC, "fixedPoints": DST})
    data = path.read_bytes()
    path.write_bytes(
        data[:128] + an_object(b"tform") + data[128:] + an_object(b"view") + numbers(b"", 9, 2, bytes(8), 8)
    )
    assert_points(read_matches(path))


def test_unknown_names_are_listed_and_can_be_chosen(mat):
    cell = np.empty(2, object)
    cell[:] = SRC.T, DST.T
    path = mat({"left": SRC, "views": {"right": DST}, "both": cell})
    with pytest.raises(MatchFileError, match=r"\['left', 'views.right', 'both\{1\}', 'both\{2\}'\].* arrays option"):
        read_matches(path)
    for chosen in ("left,views.right", "both{1},both{2}"):
        assert_points(read_matches(path, arrays=chosen))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": CPSTRUCT, "b": CPSTRUCT}, "'a.inputPoints'.*'b.inputPoints'.* arrays option"),
        ({"cpstruct": CPSTRUCT | {"inputBasePairs": [[0, 1]]}}, "not among"),
        ({"cpstruct": CPSTRUCT | {"isBasePredicted": [0]}}, "isBasePredicted has 1 values for 6"),
        ({"x1": SRC, "X1": SRC, "x2": DST}, "mean the same.* arrays option"),
        ({"keypoints0": SRC, "keypoints1": DST, "matches": [[1, 1]]}, "from 0 or 1"),
    ],
)
def test_faults(mat, variables, message):
    with pytest.raises(MatchFileError, match=message):
        read_matches(mat(variables))


def test_adelaide_outliers_become_minus_one(mat):
    data = np.vstack([SRC.T, ONES, DST.T, ONES])
    matches = read_matches(mat({"data": data, "label": np.array([0, 2, 1, 1, 1], np.uint8), "score": 900 * ONES}))
    assert_points(matches)
    assert (matches.labels.tolist(), matches.hints) == ([-1, 1, 0, 0, 0], {})
