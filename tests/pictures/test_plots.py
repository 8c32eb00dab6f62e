"""What the plots put on the Axes, against the numbers that made the scene."""

import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import poseclust
from poseclust import plot

TURNS, SHIFTS = (30, 75), np.array([(300, 100, 50), (700, 500, 250)])


def new_axes(dimension=2):
    return Figure().add_subplot(projection="3d" if dimension == 3 else None)


def two_copies(dimension):
    """60 and 40 matches of two turned copies, then 30 outliers."""
    rng = np.random.default_rng(0)
    src, dst = rng.uniform(0, 100, (130, dimension)), rng.uniform(0, 900, (130, dimension))
    for rows, turn, shift in zip((slice(60), slice(60, 100)), TURNS, SHIFTS, strict=True):
        linear = Rotation.from_euler("z", turn, degrees=True).as_matrix()[:dimension, :dimension]
        dst[rows] = src[rows] @ linear.T + shift[:dimension] + rng.normal(0, 0.2, src[rows].shape)
    return src, dst, poseclust.find_objects(src, dst, "rigid", sizes=[[100] * dimension])


@pytest.fixture(scope="module")
def flat():
    return two_copies(2)


@pytest.fixture(scope="module")
def solid():
    return two_copies(3)


def test_matches_are_grouped_and_differ_in_shape(flat):
    _, dst, result = flat
    ax = new_axes()
    assert plot.matches(result, dst, ax=ax) is ax
    for drawn, points in zip(ax.collections, np.split(dst, [60, 100]), strict=True):
        np.testing.assert_array_equal(drawn.get_offsets(), points)
    assert len({each.get_paths()[0].vertices.tobytes() for each in ax.collections}) == 3
    assert [text.get_text() for text in ax.get_legend().texts] == ["pose 0 (60)", "pose 1 (40)", "outliers (30)"]


def test_many_poses_all_look_different():
    assert len({tuple(plot.style_of(label).values()) for label in range(-1, 56)}) == 57


def test_pairs_join_true_partners_and_leave_the_input_alone(flat):
    src, dst, result = flat
    before = dst.copy()
    ax = plot.pairs(result, src, dst, images=(np.zeros((100, 100)), np.zeros((900, 900))), ax=new_axes())
    left_edge = ax.images[1].get_extent()[0] + 0.5
    for start, end in ax.collections[0].get_segments():
        np.testing.assert_allclose(end - (left_edge, 0), dst[(src == start).all(axis=1)][0])
    np.testing.assert_array_equal(dst, before)


def test_an_ellipse_holds_its_share_of_draws():
    covariance = [[9, 5], [5, 4]]
    ax = plot.ellipses([(10, 20)], [covariance], probability=0.8, ax=new_axes())
    draws = np.random.default_rng(0).multivariate_normal((10, 20), covariance, 20_000)
    assert ax.patches[0].get_path().contains_points(draws).mean() == pytest.approx(0.8, abs=0.01)


def test_rings_lie_on_the_magnified_ellipsoid():
    covariance = np.array([[4, 1, 0], [1, 3, 1], [0, 1, 2]])
    ax = plot.ellipses([(0, 0, 0)], [covariance], magnify=10, ax=new_axes(3))
    points = np.hstack([line.get_data_3d() for line in ax.lines]) / 10
    np.testing.assert_allclose((points * np.linalg.solve(covariance, points)).sum(axis=0), 7.815, atol=1e-3)


def test_a_box_has_its_twelve_edges(solid):
    line = plot.outlines(solid[2].poses[0], ax=new_axes(3)).lines[0]
    ends = np.transpose(line.get_data_3d()).reshape(12, 3, 3)
    np.testing.assert_allclose(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1), 100)


def test_names_stay_text_and_magnification_is_stated(flat):
    _, dst, result = flat
    names, ax = [r"$\nosuch$", "_under"], new_axes()
    plot.matches(result, dst, names=names, ax=ax)
    plot.outlines(result, names=names, magnify=5, ax=ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == [*names, "95% regions, enlarged 5 times"]
    assert len(ax.get_legend().texts) == 3


@pytest.mark.parametrize("scene", ["flat", "solid"])
def test_pose_space_shows_the_true_poses(scene, request):
    src, _, result = request.getfixturevalue(scene)
    ax = plot.pose_space(result, src, ("angle", "x"), ax=new_axes())
    for drawn, turn, shift in zip(ax.collections, TURNS, SHIFTS, strict=False):
        x = src[:, :2].mean(axis=0) @ [np.cos(np.radians(turn)), -np.sin(np.radians(turn))] + shift[0]
        np.testing.assert_allclose(np.median(np.asarray(drawn.get_offsets()), axis=0), (turn, x), atol=1)


def test_kept_edges_stay_within_objects(flat):
    _, dst, result = flat
    kept, cut = plot.edges(result, dst, ax=new_axes()).collections[-2:]
    lengths = [np.linalg.norm(np.diff(each.get_segments(), axis=1), axis=2) for each in (kept, cut)]
    assert np.percentile(lengths[0], 90) < 100 < np.median(lengths[1])


def test_energy_terms_add_up(flat):
    total, *terms = (line.get_ydata() for line in plot.energy(flat[2], ax=new_axes()).lines)
    np.testing.assert_allclose(total, np.sum(terms, axis=0))
    assert total[-1] < total[0]


def test_3d_pictures_render(solid):
    src, dst, result = solid
    ax = plot.edges(result, dst, ax=new_axes(3))
    plot.outlines(result, names=["a", "b"], magnify=3, ax=ax).figure.draw_without_rendering()
    assert ax.get_zlim()[1] > dst[:, 2].max()
    plot.pose_space(result, src, "xyz", ax=new_axes(3)).figure.draw_without_rendering()


@pytest.mark.parametrize("count", [0, 3, 60])
def test_empty_results_can_be_drawn(count):
    src, dst = np.random.default_rng(0).uniform(0, 100, (2, count, 2))
    result, ax = poseclust.find_poses(src, dst), new_axes()
    for draw in (plot.matches, plot.edges, plot.pose_space):
        draw(result, src, ax=ax)
    plot.pairs(result, src, dst, ax=ax)
    plot.outlines(result, ax=ax)
    plot.energy(result, "E", ax=ax).figure.draw_without_rendering()
    assert not ax.patches


def test_misuse_is_explained(flat, solid):
    src, dst, result = flat
    for call, message in (
        (lambda: plot.matches(result, dst[:5]), "a row for each of the 130"),
        (lambda: plot.matches(solid[2], solid[1], ax=new_axes()), "ax must be 3D"),
        (lambda: plot.outlines(poseclust.find_poses(src, dst)), "corners is needed"),
        (lambda: plot.pose_space(result, src, "xz"), "two or three of"),
        (lambda: plot.ellipses([(0, 0)], [np.eye(2)], probability=95), "between 0 and 1"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_a_missing_extra_names_the_install_command(flat, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install .*\[plot\]"):
        plot.energy(flat[2])
