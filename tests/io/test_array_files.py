import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from poseclust.io import MatchFileError, read_matches, source

SRC = np.array([[1.0, 2.0], [5.0, 6.0]])
DST = np.array([[500000.123456789, 4.0], [7.0, 8.0]])
KEYPOINTS = {"keypoints0": [SRC[0], [9, 9], SRC[1]], "keypoints1": DST[::-1]}


def assert_points(matches):
    assert (matches.src.tolist(), matches.dst.tolist()) == (SRC.tolist(), DST.tolist())


@pytest.mark.parametrize(
    "table", [np.hstack([SRC, DST]), np.rec.fromarrays([*DST.T, *SRC.T], names="dst_x,dst_y,src_x,src_y")]
)
def test_npy(tmp_path, table):
    np.save(tmp_path / "m.npy", table)
    assert_points(read_matches(tmp_path / "m.npy"))


@pytest.mark.parametrize(
    ("arrays", "rows"),
    [
        ({"src": SRC[:, None], "dst": DST, "scores": [0.5, 0.25], "other": np.array([{}])}, [0, 1]),
        ({"mkpts0_c": DST, "mkpts0_f": SRC, "mkpts1_f": DST, "mconf": [0.5, 0.25], "m_bids": [0, 0]}, [0, 1]),
        (KEYPOINTS | {"matches": [1, -1, 0], "match_confidence": [0.5, 0, 0.25]}, [0, 2]),
        (KEYPOINTS | {"matches": [[0, 1], [2, 0]], "scores": [0.5, 0.25]}, [0, 1]),
        (KEYPOINTS | {"matches0": [[1, -1, 0]], "matching_scores0": [[0.5, 0, 0.25]]}, [0, 2]),
    ],
)
def test_npz(tmp_path, arrays, rows):
    np.savez(tmp_path / "m.npz", **arrays)
    matches = read_matches(tmp_path / "m.npz")
    assert_points(matches)
    assert (matches.scores.tolist(), matches.rows.tolist()) == ([0.5, 0.25], rows)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"src": SRC.astype(object), "dst": DST}, "array 'src'.*pickle"),
        ({"src": SRC * 1j, "dst": DST}, "real numbers"),
        ({"src": SRC, "dst": DST[:1]}, r"dst has shape \(1, 2\)"),
        ({"src": np.ones((5, 9)), "dst": np.ones((5, 9))}, "one point a row"),
        ({"src": np.zeros((3, 2)), "dst": DST}, r"dst has shape \(2, 2\)"),
        ({"mkpts0_f": SRC, "mkpts1_f": DST, "m_bids": [0, 1]}, "several pairs"),
        ({"arr_0": np.ones((9, 6))}, "six unnamed columns"),
        ({"a": SRC, "b": DST}, r"Found \['a', 'b'\]"),
        (KEYPOINTS, "need an array 'matches'"),
        (KEYPOINTS | {"matches": [1, -2, 0]}, r"match \[1, -2\] is not among"),
        (KEYPOINTS | {"matches": [[0, 2]]}, r"match \[0, 2\] is not among"),
    ],
)
def test_npz_faults(tmp_path, arrays, message):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(MatchFileError, match=message):
        read_matches(tmp_path / "m.npz")


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "db", "h5"])
def test_a_damaged_binary_file_is_named(save, suffix):
    with pytest.raises(MatchFileError, match=f"damaged.{suffix}: cannot be read"):
        read_matches(save(b"something else " * 20, f"damaged.{suffix}"))


def test_the_limit_binds_the_unpacked_size(tmp_path, monkeypatch):
    arrays = {"src": np.zeros((9000, 2)), "dst": np.zeros((9000, 2))}
    np.savez_compressed(tmp_path / "m.npz", **arrays)
    savemat(tmp_path / "m.mat", arrays, do_compression=True)
    savemat(tmp_path / "struct.mat", {"pair": arrays}, do_compression=True)
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    for name in ("m.npz", "m.mat", "struct.mat"):
        with pytest.raises(MatchFileError, match="unpacked"):
            read_matches(tmp_path / name)


def test_two_arrays_or_one_table_can_be_chosen(tmp_path, save):
    arrays = {"a": DST, "b": SRC, "data": np.hstack([SRC, DST])}
    np.savez(tmp_path / "m.npz", **arrays)
    for path in (tmp_path / "m.npz", save(json.dumps({key: each.tolist() for key, each in arrays.items()}), "m.json")):
        for chosen in ("b, a", ["b", "a"], "data"):
            assert_points(read_matches(path, arrays=chosen))
    with pytest.raises(MatchFileError, match=r"no array 'c'. Found \['a', 'b', 'data'\]"):
        read_matches(tmp_path / "m.npz", arrays="a,c")
    for path in (save("1 2 3 4"), save("[[1, 2, 3, 4]]", "m.json")):
        with pytest.raises(MatchFileError, match="leave out the arrays option"):
            read_matches(path, arrays="a,b")


JSON_SHAPES = [
    lambda rows: rows,
    lambda rows: {"matches": rows, "image": "a.png"},
    lambda rows: {"SRC": [row[:2] for row in rows], "dst": [row[2:] for row in rows]},
    lambda rows: [{"dst": row[2:], "src": row[:2], "label": "A"} for row in rows],
    lambda rows: [dict(zip(["y2", "x2", "y1", "x1"], row[::-1], strict=True)) for row in rows],
    lambda rows: dict(zip(["x1", "y1", "x2", "y2"], zip(*rows, strict=True), strict=True)),
]


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e300, 1e300) | st.integers(-99, 99)] * 4), min_size=1, max_size=5),
    shape=st.sampled_from(JSON_SHAPES),
)
def test_json_keeps_every_digit_in_any_shape(save, rows, shape):
    matches = read_matches(save(json.dumps(shape(rows)), "m.json"))
    np.testing.assert_array_equal(np.hstack([matches.src, matches.dst]), rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[1,2,3,4],\n[1,2,3,4", "line 2: not valid JSON"),
        ("[[1,2,3,4],[1,2,3]]", "index 1: the rows .* differ"),
        ("[[1,2,3,4],[1,true,3,4]]", "index 1: .* must hold numbers"),
        ("[[1,2,3,4],[1,NaN,3,4]]", "index 1: src must be finite"),
        ('[{"src":[1,2],"dst":[3,4]},{"src":[1,2]}]', "index 1: 'dst' must hold numbers"),
        ('{"src":[[1,2]],"src":[[1,3]],"dst":[[3,4]]}', "'src' twice"),
        ('{"columns":["x2","y2","x1","y1"],"data":[[1,2,3,4]]}', "expected src and dst"),
        ('{"movingPoints":[[1,2]],"fixedPoints":[[3,4]],"active":[]}', "lists of one length"),
        ('{"movingPoints":[[1,2]],"fixedPoints":[[3,4]],"active":["no"]}', "index 0: 'active' is \"no\""),
        ('{"movingPoints":[0,null],"fixedPoints":[0,[3,4]],"active":[false,true]}', "index 1: 'movingPoints'"),
        ("[[1,2,3,4]]".encode("utf-16"), "UTF-16"),
        pytest.param("[" * 100_000, "cannot be read", id="deep"),
    ],
)
def test_json_faults(save, text, message):
    with pytest.raises(MatchFileError, match=message):
        read_matches(save(text, "m.json"))
