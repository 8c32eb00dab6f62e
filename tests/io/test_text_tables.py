import io
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poseclust.io import MatchFileError, iter_matches, read_matches, source

SRC = [[1.5, -2.25], [3.0, 4.0]]
DST = [[500000.123456789, 6000000.5], [7.0, 8.0]]
FIRST, SECOND = "1.5,-2.25,500000.123456789,6000000.5", "3,4,7,8"
ROWS = f"{FIRST}\n{SECOND}\n"
HEADER = "x1,y1,x2,y2\n"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (ROWS, [1, 2]),
        ("\ufeff" + ROWS.replace("\n", "\r\n"), [1, 2]),
        (ROWS.replace("\n", "\r"), [1, 2]),
        (ROWS.replace(",", "   "), [1, 2]),
        (ROWS.replace(",", ", "), [1, 2]),
        (ROWS.replace("\n", ",\n"), [1, 2]),
        (ROWS.replace("-", "\N{MINUS SIGN}"), [1, 2]),
        (f"x1,y1,x2,y2,score\n{FIRST},\n{SECOND},\n", [2, 3]),
        (f"id,seen,{HEADER}a,true,{FIRST}\nb,false,{SECOND}\n", [2, 3]),
        ("% columns: x1 y1 x2 y2\n" + ROWS, [2, 3]),
        ("2\n" + ROWS, [2, 3]),
        (f"{HEADER}px,px,m,m\n{ROWS}", [3, 4]),
        (f"{HEADER}-,-,-,-\n{ROWS}", [3, 4]),
        (f"name,{HEADER}a\0,{FIRST}\nb,{SECOND}", [2, 3]),
        (f"id,{HEADER},[pixels],[pixels],(m),(m)\n\na,{FIRST}\nb,{SECOND}", [4, 5]),
        (f'{HEADER}1.5,-2.25,"500,000.123456789","6,000,000.5"\n{SECOND}', [2, 3]),
        ("1,5;-2,25;500.000,123456789;6.000.000,5\n3;4;7;8", [1, 2]),
        ("1,5;-2,25;500 000,123456789;6\N{NARROW NO-BREAK SPACE}000\N{NARROW NO-BREAK SPACE}000,5\n3;4;7;8", [1, 2]),
        ("1.5\t-2.25\t500'000.123456789\t6'000'000.5\n3\t4\t7\t8", [1, 2]),
        ((HEADER + ROWS).replace(",", ";").replace(".", ","), [2, 3]),
        ("Src X (px),SRC_Y,dstX,y_dst\n" + ROWS, [2, 3]),
        ("x0,y0,x1,y1\n" + ROWS, [2, 3]),
        ("# x1 y1 x2 y2\n" + ROWS, [2, 3]),
        (f"Survey 12,,,\n\n{HEADER}{FIRST}\n\n{SECOND}", [4, 6]),
        (f"{HEADER}{FIRST}\n# checked\n  \n#9,9,9,9\n{SECOND}\n,,,\n", [2, 6]),
        (f'note,{HEADER}"a,\nb",{FIRST}\nc,{SECOND}\n', [2, 4]),
        (f"label,{HEADER}#1,{FIRST}\n#2,{SECOND}\n", [2, 3]),
        ("y2,x2,y1,x1\n6000000.5,500000.123456789,-2.25,1.5\n8,7,4,3\n", [2, 3]),
    ],
)
def test_ways_of_saving_a_table_give_the_same_matches(save, text, lines):
    matches = read_matches(save(text))
    assert (matches.src.tolist(), matches.dst.tolist(), matches.rows.tolist()) == (SRC, DST, lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (ROWS.encode("utf-16"), "UTF-16.* UTF-8"),
        ((HEADER + ROWS).encode("utf-16-be"), "UTF-16.* UTF-8"),
        (HEADER + ROWS + "1,2,3\n", "line 4: expected 4 columns, found 3"),
        (HEADER + ROWS + "1,2,3,4,5\n", "line 4: expected 4 columns, found 5"),
        (HEADER + ROWS + "1,,3,4\n", "line 4: 'y1' is empty"),
        (HEADER + ROWS + "1_0,2,3,4\n", "line 4: 'x1' is '1_0'"),
        (HEADER + ROWS + "\n1,2,nan,4\n", "line 5: dst must be finite"),
        ("n/a,2,3,4\n" + ROWS, "line 1: 'x1' is 'n/a'"),
        ("#N/A,2,3,4\n" + ROWS, "line 1: 'x1' is '#N/A'"),
        (ROWS + "#DIV/0!,2,3,4\n", "line 3: 'x1' is '#DIV/0!'"),
        ('"1,00.5","2,000.5","3,000.5",4\n' + ROWS, "line 1: .* thousands"),
        ('"500,200",2,3,4\n', "line 1: .* decimals or thousands"),
        ('"1,000.5","2.000,5",3,4\n', "line 1: 'y1' is '2.000,5'"),
        (f"{HEADER}n/a,n/a,n/a,n/a\n{ROWS}", "line 2: 'x1' is 'n/a'"),
        (f"{HEADER}{ROWS}px,px,m,m\n", "line 4: 'x1' is 'px'"),
        ("1 2 3 4 5\n", 'line 1: five unnamed columns .* columns option to "pnp" or "u,v,x,y,z"'),
        ("col,row,x,y,z\n1,2,3,4,5\n", "z column .* columns option"),
        ("col,row,easting,northing,lon,lat\n1,2,3,4,5,6\n", "more than one set"),
        ("here,there,east,north\n\n" + ROWS, "line 1: .* columns option"),
        ("1,2,3\n" + ROWS, "line 1: expected 4 columns"),
        ("here,there,east,north\n" + ROWS, "line 1: .* columns option"),
        ("0,1,2,3\n" + ROWS, "line 1: .* pandas"),
        ("x0,y0,x1,y1,x2,y2\n1,2,3,4,5,6\n", "more than one set"),
        ("x1,y1,x2,y2,X1\n1,2,3,4,5\n", "'x1' and 'X1' mean the same"),
        ("1 2 1 3 4 1\n", 'line 1: six unnamed columns .* "3d" or "homogeneous"'),
        ("1,234\t5\t6\t7\n", "line 1: .* decimals or thousands"),
        ("1,5;2;3;4\n1.234;2;3;4\n", "line 2: 'x1' is '1.234'"),
        (f"id,{HEADER}a,1,2,3,4\nb,1,2,3,4\nTotal,2,4,6,8\n", "line 4: this row sums up"),
        (f"id,{HEADER}a,{FIRST}\n#b,{SECOND}\n", "line 3: some rows start with a comment sign"),
        (f'{HEADER[:-1]},note\n{FIRST},a\n{SECOND},"b\n{SECOND},c\n', "line 3: .* never closed"),
        ("x1,y1,x2,y2,template\n1,2,3,4,0.5\n", "line 2: templates must be whole"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(save, text, message):
    with pytest.raises(MatchFileError, match=f"matches.csv.*{message}"):
        read_matches(save(text))


@pytest.mark.parametrize(
    ("text", "options", "src", "dst"),
    [
        ("1 2 3 4 5", {"columns": "pnp"}, [1, 2, 3], [4, 5]),
        ("1 2 3 4 5", {"columns": "u,v,x,y,z"}, [3, 4, 5], [1, 2]),
        ('"500,200",2,3,4', {"decimal": "."}, [500200, 2], [3, 4]),
        ('"500,200",2,"6,000,100",4', {}, [500200, 2], [6000100, 4]),
        ('"1,5",2,3,"4,25"', {}, [1.5, 2], [3, 4.25]),
        ("col,row,x1,y1,x2,y2,lon,lat\n9,9,1,2,3,4,9,9", {}, [1, 2], [3, 4]),
        ("X,Y,Z,u,v\n1,2,3,4,5", {}, [1, 2, 3], [4, 5]),
        ("x1,y1,w1,h1,x2,y2,w2,h2\n1,2,9,9,3,4,9,9", {}, [1, 2], [3, 4]),
        ("2 4 2 3 5 1", {"columns": "3d"}, [2, 4, 2], [3, 5, 1]),
        ("2 4 2 3 5 1", {"columns": "homogeneous"}, [1, 2], [3, 5]),
        ("a,b,c,d,e\n9,1,2,3,4", {"columns": "_,y1,x1,x2,y2"}, [2, 1], [3, 4]),
        ("0,1,2,3\n5,6,7,8", {"columns": "2d"}, [5, 6], [7, 8]),
        ("1,234\t5\t6\t7", {"decimal": ","}, [1.234, 5], [6, 7]),
    ],
)
def test_columns_by_name_number_or_option(save, text, options, src, dst):
    matches = read_matches(save(text), **options)
    assert (matches.src.tolist(), matches.dst.tolist()) == ([src], [dst])


def test_optional_columns_become_hints(save):
    (matches,) = iter_matches(save("x1,y1,x2,y2,Score,sigma,angle (deg),template,label\n1,2,3,4,0.5,2,90,7,-1"))
    assert {key: values.tolist() for key, values in matches.hints.items()} == {"scores": [0.5], "noise": [2]}
    assert (matches.templates.tolist(), matches.labels.tolist()) == ([7], [-1])
    assert not matches.src.flags.writeable


@pytest.mark.parametrize(
    ("header", "mirrored"),
    [
        ("col,row,easting,northing", True),
        ("Pixel,Line,E (m),N (m)", True),
        ("column,row,lon,lat", True),
        ("image_x,image_y,Easting,Northing", False),
        ("x,y,east,north", False),
        ("col,row,X,Y", False),
    ],
)
def test_ground_control_points_go_from_the_image_to_the_map(save, header, mirrored):
    names = header.split(",")[::-1]
    matches = read_matches(save(f"id,{','.join(names)},height\nA,4,3,2,1,99"))
    assert (matches.src.tolist(), matches.dst.tolist(), matches.mirrored) == ([[1, 2]], [[3, 4]], mirrored)


@pytest.mark.parametrize(
    ("units", "hints"), [("rad,m", {"angles", "noise"}), (",", {"angles", "noise"}), ("deg,mm", set())]
)
def test_a_column_in_another_unit_is_no_hint(save, units, hints):
    assert read_matches(save(f"x1,y1,x2,y2,angle,sigma\npx,px,m,m,{units}\n1,2,3,4,1,5")).hints.keys() == hints


def test_a_header_alone_is_no_matches(save):
    assert read_matches(save(HEADER)).dst.shape == (0, 2)


@pytest.mark.parametrize("text", [ROWS, f"[[{FIRST}], [{SECOND}]]"])
def test_standard_input(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert read_matches("-").dst.tolist() == DST


@pytest.mark.parametrize(("limit", "value"), [("MAX_MATCHES", 1), ("MAX_BYTES", 20)])
def test_limits(save, monkeypatch, limit, value):
    monkeypatch.setattr(source, limit, value)
    with pytest.raises(MatchFileError, match=f"limit of {value} "):
        read_matches(save(ROWS))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(MatchFileError, match=r"absent\.csv: .*No such file"):
        read_matches(tmp_path / "absent.csv")


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 4), min_size=1, max_size=5),
    order=st.permutations(range(4)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n# note\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_every_digit_is_kept_in_any_dialect(save, rows, order, marks, end, quote):
    delimiter, decimal = marks
    cells = [["x1", "y1", "x2", "y2"], *([f"{value:.17e}".replace(".", decimal) for value in row] for row in rows)]
    matches = read_matches(save(end.join(delimiter.join(quote + row[i] + quote for i in order) for row in cells)))
    np.testing.assert_array_equal(np.hstack([matches.src, matches.dst]), rows)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    suffix=st.sampled_from(["csv", "points", "pto", "json"]),
    pieces=st.lists(st.sampled_from([*'1.,;"#[]{}: \t\r\n\0e-', HEADER, ROWS, "c n0 N1 x1 y2 X3 Y4", "a,true,"])),
)
def test_jumbled_text_is_read_or_refused_by_name(save, suffix, pieces):
    try:
        found = list(iter_matches(save("".join(pieces), f"jumble.{suffix}")))
    except MatchFileError as error:
        assert f"jumble.{suffix}" in str(error)
    else:
        assert all(np.isfinite(matches.src).all() and len(matches.dst) == len(matches.rows) for matches in found)
