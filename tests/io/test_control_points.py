import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poseclust.io import MatchFileError, iter_matches, open_matches, read_matches, write_inliers

QGIS = (
    b'#CRS: PROJCRS["Z\xfcrich",ID["EPSG",2056],BBOX[45.8,5.9,47.8,10.4]]\r\n'
    b"mapX,mapY,sourceX,sourceY,enable,dX,dY,residual\r\n"
    b"500000.12345678901,6000000.5,10,-20,1,0,0,0\r\n"
    b"1,1,1,-1,0,0,0,0\r\n"
    b"500001,6000001,1,-40,1,1,1,1.4\r\n"
)
BIGWARP = (
    b'"a,true","true","1.5","2","3","4"\n"Pt-1","false","9","9","Infinity","Infinity"\n"Pt-2","true","5","6","7","8"\n'
)
HUGIN = (
    b"# hugin project file\r\n"
    b'i w9 h9 n"a b.jpg"\r\ni w9 h9 n"b.jpg"\r\ni w9 h9 n"c.jpg"\r\n'
    b"c n1 N2 x9 y9 X9 Y9 t0\r\n"
    b"c n0 N1 x1.5 y2 X3 Y4 t0\r\n"
    b"c n0 N1 x0 y0 X0 Y0 t1\r\n"
    b"c n1 N0 x7 y8 X5 Y6\r\n"
    b"#hugin_optimizeReferenceImage 0"
)


@pytest.mark.parametrize("name", ["map.points", "map.txt"])
@pytest.mark.parametrize("word", [b"source", b"pixel"])
def test_qgis_maps_pixel_rows_to_the_map(save, name, word):
    matches = read_matches(save(QGIS.replace(b"source", word), name))
    assert matches.src.tolist() == [[10, 20], [1, 40]]
    assert matches.dst.tolist() == [[500000.12345678901, 6000000.5], [500001, 6000001]]
    assert matches.rows.tolist() == [3, 5]


def test_qgis_points_saved_again_by_a_spreadsheet(save):
    assert read_matches(save(QGIS.replace(b",", b";").replace(b".", b","))).src.tolist() == [[10, 20], [1, 40]]


def test_an_unknown_switch_is_refused(save):
    with pytest.raises(MatchFileError, match="line 4: 'enable' is 'off'"):
        read_matches(save(QGIS.replace(b"-1,0", b"-1,off"), "map.points"))


@pytest.mark.parametrize(
    ("text", "src", "dst"),
    [
        (BIGWARP, [[1.5, 2], [5, 6]], [[3, 4], [7, 8]]),
        (b'"Landmarks","","","","",""\n\n' + BIGWARP, [[1.5, 2], [5, 6]], [[3, 4], [7, 8]]),
        (b"p,TRUE,1,2,3,4,5,6", [[1, 2, 3]], [[4, 5, 6]]),
    ],
)
def test_bigwarp(save, text, src, dst):
    matches = read_matches(save(text))
    assert (matches.src.tolist(), matches.dst.tolist()) == (src, dst)


@pytest.mark.parametrize("wrappers", [(), ("landmarks",), ("landmarks", "Transform")])
def test_bigwarp_json_without_its_inactive_landmarks(save, wrappers):
    content = {
        "type": "BigWarpLandmarks",
        "numDimensions": 2,
        "movingPoints": [[1.5, 2], [9, 9], [0, 0], [5, 6]],
        "fixedPoints": [[3, 4], [np.inf, "Infinity"], [0, 0], [7, 8]],
        "active": [True, False, False, True],
        "names": ["Pt-0", "Pt-1", "Pt-2", "Pt-3"],
    }
    for key in wrappers:
        content = {"type": "Affine", key: content}
    matches = read_matches(save(json.dumps(content), "landmarks.json"))
    assert (matches.src.tolist(), matches.dst.tolist()) == ([[1.5, 2], [5, 6]], [[3, 4], [7, 8]])
    assert matches.rows.tolist() == [0, 3]
    write_inliers(matches.source.path, [(matches, [0, -1])], overwrite=True)
    edited = json.dumps(json.loads(matches.source.path.read_text()))
    assert edited == json.dumps(content).replace("false, true]", "false, false]")


def test_other_json_has_no_outliers_to_disable(save, tmp_path):
    matches = read_matches(save('{"src": [[1, 2]], "dst": [[3, 4]]}', "plain.json"))
    with pytest.raises(MatchFileError, match="only if it is BigWarp's"):
        write_inliers(tmp_path / "clean.json", [(matches, [-1])])


def test_hugin_pairs_in_either_order(save):
    file = open_matches(save(HUGIN, "p.pto"))
    assert list(file.pairs()) == [("a b.jpg", "b.jpg"), ("b.jpg", "c.jpg")]
    matches = file.read(("a b.jpg", "b.jpg"))
    assert (matches.src.tolist(), matches.dst.tolist()) == ([[1.5, 2], [5, 6]], [[3, 4], [7, 8]])
    assert file.read((1, 0)).src.tolist() == [[3, 4], [7, 8]]


@pytest.mark.parametrize(
    ("pair", "message"),
    [(None, "several pairs"), (("b.jpg", "z.jpg"), "no pair"), ("ab", "two image names")],
)
def test_a_wrong_choice_lists_the_pairs(save, pair, message):
    with pytest.raises(MatchFileError, match=rf"{message}.*pair option to one of \('a b.jpg', 'b.jpg'\)"):
        read_matches(save(HUGIN, "p.pto"), pair=pair)


def test_a_damaged_hugin_pair_costs_no_other(save):
    file = open_matches(save(HUGIN.replace(b"x1.5", b"x1,5"), "p.pto"))
    with pytest.raises(MatchFileError, match="line 6: 'x' is '1,5'"):
        file.read((0, 1))
    assert file.read((1, 2)).src.tolist() == [[9, 9]]


@pytest.mark.parametrize(
    ("name", "text", "labels", "before", "after"),
    [
        ("map.points", QGIS, [0, -1], b"-40,1,", b"-40,0,"),
        ("old.points", b"mapX\tmapY\tpixelX\tpixelY\n1\t2\t3\t4\n5\t6\t7\t8\n", [-1, 0], b"1\t2\t3\t4\n", b""),
        ("landmarks.csv", b"\xef\xbb\xbf" + BIGWARP, [-1, 0], b'"true","1.5"', b'"false","1.5"'),
    ],
)
def test_outliers_are_disabled_and_other_bytes_kept(save, tmp_path, name, text, labels, before, after):
    write_inliers(tmp_path / name, [(read_matches(save(text, name)), labels)])
    assert (tmp_path / name).read_bytes() == text.replace(before, after)


def test_hugin_outliers_of_many_pairs_are_removed_in_place_only_on_request(save):
    path = save(HUGIN, "p.pto")
    labelled = list(zip(iter_matches(path), [[0, -1], [-1]], strict=True))
    with pytest.raises(ValueError, match="overwrite"):
        write_inliers(path, labelled)
    assert path.read_bytes() == HUGIN
    write_inliers(path, labelled, overwrite=True)
    kept = HUGIN.replace(b"c n1 N0 x7 y8 X5 Y6\r\n", b"").replace(b"c n1 N2 x9 y9 X9 Y9 t0\r\n", b"")
    assert path.read_bytes() == kept
    with pytest.raises(MatchFileError, match="changed"):
        write_inliers(path, labelled, overwrite=True)


LINES = {
    "p.pto": lambda x, y, u, v, on: f"c n0 N1 x{x} y{y} X{u} Y{v} t{0 if on else 3}",
    "p.points": lambda x, y, u, v, on: f"{u},{v},{x},{-y},{int(on)}",
    "p.csv": lambda x, y, u, v, on: f'"p","{str(on).lower()}","{x}","{y}","{u}","{v}"',
}


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    name=st.sampled_from(list(LINES)),
    rows=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 4, st.booleans()), max_size=5),
    dropped=st.sets(st.integers(1, 5)),
)
def test_control_points_survive_reading_and_editing(save, name, rows, dropped):
    rows = [(1.0, 2.0, 3.0, 4.0, True), *rows]
    path = save("\n".join(LINES[name](*row) for row in rows), name)
    matches = read_matches(path)
    points = np.hstack([matches.src, matches.dst])
    np.testing.assert_array_equal(points, [row[:4] for row in rows if row[4]])
    outliers = np.isin(range(len(matches)), list(dropped))
    write_inliers(path, [(matches, np.where(outliers, -1, 0))], overwrite=True)
    edited = read_matches(path)
    np.testing.assert_array_equal(np.hstack([edited.src, edited.dst]), points[~outliers])
