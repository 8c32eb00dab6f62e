import numpy as np
import pytest

from poseclust.io import MatchFileError, atomic_write, read_matches, write_inliers, write_table


def test_a_table_keeps_its_columns_and_text_stays_text(save, tmp_path):
    text = '@id;x1;y1;x2;y2;label\n=1+1;-1,50;2;3;4;0\n\n"-a, é";5;6;7;-8e-3;1\n'
    write_table(tmp_path / "out.csv", read_matches(save(text)), [0, -1], [1 / 3, 1])
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == [
        "'@id,x1,y1,x2,y2,label,label_2,probability",
        "'=1+1,-1.50,2,3,4,0,0,0.3333333333333333",
        '"\'-a, é",5,6,7,-8e-3,1,-1,1.0',
    ]


def test_thousands_separators_and_units_are_left_out_of_a_written_table(save, tmp_path):
    text = "id;x1;y1;x2;y2\n;px;px;m;m\n123 456;1;2;500.200,25;6.000\n"
    write_table(tmp_path / "out.csv", read_matches(save(text)), [0], [1])
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["123 456,1,2,500200.25,6000,0,1.0"]


def test_arrays_become_a_table_that_reads_back_exactly(tmp_path):
    random = np.random.default_rng(0)
    arrays = {"src": random.normal(size=(3, 3)), "dst": 6e6 + random.normal(size=(3, 2)), "scores": random.random(3)}
    np.savez(tmp_path / "m.npz", labels=[5, 5, 5], **arrays)
    write_table(tmp_path / "out.csv", read_matches(tmp_path / "m.npz"), [1, -1, 0], np.ones(3))
    again = read_matches(tmp_path / "out.csv")
    for key, values in (arrays | {"labels": [1, -1, 0]}).items():
        np.testing.assert_array_equal(getattr(again, key), values)


def test_standard_output(save, capsys):
    write_table("-", read_matches(save("1 2 3 4")), [0], [0.5])
    assert capsys.readouterr().out == "x1,y1,x2,y2,label,probability\n1,2,3,4,0,0.5\n"


@pytest.mark.parametrize(("labels", "message"), [([0, 1], r"shape \(1,\)"), ([False], "integers")])
def test_wrong_labels(save, tmp_path, labels, message):
    with pytest.raises(ValueError, match=message):
        write_table(tmp_path / "out.csv", read_matches(save("1 2 3 4")), labels, [1])


def test_a_table_has_no_switch_for_outliers(save, tmp_path):
    with pytest.raises(MatchFileError, match="write a table instead"):
        write_inliers(tmp_path / "out.csv", [(read_matches(save("1 2 3 4")), [0])])


def test_the_input_is_safe_behind_a_link(save, tmp_path):
    path = save("1 2 3 4")
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(ValueError, match="is the input"):
        write_table(tmp_path / "link.csv", read_matches(path), [0], [1])
    assert path.read_text() == "1 2 3 4"


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
