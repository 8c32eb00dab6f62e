import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import poseclust
from poseclust import MRF, PoseClustering

CAMERA = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
CANNOT_APPLY = {"check_clustering": "it wants Gaussian blobs of single points told apart, and blobs follow no pose"}


class AnyWidth(PoseClustering):
    """The checks pass 1 to 10 columns of unrelated numbers. Make matches of them, some of which share a pose."""

    def _split(self, X):
        src = X[:, [0, 1 % X.shape[1]]]
        return super()._split(np.hstack([src, np.where(np.sin(1e3 * src[:, :1]) < 0.7, src + 1, np.cos(1e3 * src))]))


@estimator_checks.parametrize_with_checks([AnyWidth("similarity")], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_scikit_learns_check_of_column_names():
    estimator_checks.check_dataframe_column_names_consistency("PoseClustering", AnyWidth("similarity"))


def test_the_checks_meet_real_poses():
    labels = AnyWidth("similarity").fit_predict(np.random.default_rng(0).uniform(0, 3, (30, 3)))
    assert {-1, 0} <= set(labels)


def scene(model="affine", dimension=2, seed=0):
    """Two sheared or moved bodies of 100 matches each, and 60 outliers."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat([0, 1, -1], [100, 100, 60]))
    if model in ("pnp", "fundamental"):
        body = rng.uniform(-150, 150, (260, 3)) + np.where(truth[:, None] == 0, (-160, 0, 700), (160, 0, 700))
        moved = body + np.where(truth[:, None] == 0, (90, 0, 40), (-20, 110, 0))
        before, dst = ((points / points[:, 2:] @ CAMERA.T)[:, :2] for points in (body, moved))
        src = body if model == "pnp" else before
    else:
        src = rng.uniform(0, 500, (260, dimension))
        shear = np.eye(dimension) + 0.3 * np.eye(dimension, k=1)
        dst = np.where(truth[:, None] == 0, src @ shear + 40, src @ shear.T - 60)
    dst[truth < 0] = rng.uniform(dst.min(axis=0), dst.max(axis=0), (60, dst.shape[1]))
    return np.hstack([src, dst + rng.normal(0, 0.5, dst.shape)]), truth


@pytest.mark.parametrize(
    ("model", "dimension"),
    [("affine", 2), ("homography", 2), ("auto", 2), ("fundamental", 2), ("affine", 3), ("pnp", 3)],
)
def test_it_labels_seen_and_unseen_matches(model, dimension):
    X, truth = scene(model, dimension)
    estimator = PoseClustering(model, camera=CAMERA if model == "pnp" else None)
    assert adjusted_rand_score(truth, estimator.fit_predict(X)) > 0.9
    assert len(estimator.poses_) == 2
    assert np.mean(estimator.predict(X) == estimator.labels_) > 0.95
    unseen, truth = scene(model, dimension, seed=1)
    assert adjusted_rand_score(truth, estimator.predict(unseen)) > 0.88


def test_it_gives_what_find_poses_gives():
    X, truth = scene()
    options = {"threshold": 0.8, "max_poses": 1, "mrf": MRF(neighbours=12)}
    estimator = PoseClustering("affine", random_state=3, **options)
    labels = estimator.fit_predict(X, scores=truth >= 0)
    expected = poseclust.find_poses(X[:, :2], X[:, 2:], "affine", seed=3, scores=truth >= 0, **options)
    np.testing.assert_array_equal(labels, expected.labels)
    np.testing.assert_array_equal(estimator.poses_[0].matrix, expected.poses[0].matrix)
    accepted = X[estimator.predict(X) == 0]
    assert estimator.poses_[0].distances(accepted[:, :2], accepted[:, 2:]).max() <= 0.8


def test_score_is_a_density_over_dst():
    X, _ = scene()
    estimator = PoseClustering("affine").fit(X)
    centre = estimator.poses_[0].transform([[250, 250]])
    grid = np.mgrid[-10:10:0.1, -10:10:0.1].reshape(2, -1).T + centre
    mass = np.exp(estimator.score_samples(np.hstack([np.full_like(grid, 250), grid]))).sum() * 0.1**2
    assert mass == pytest.approx(100 / 260, abs=0.02)


def test_grid_search_finds_the_model_and_the_noise_without_labels():
    grid = {"model": ["translation", "similarity", "affine", "fundamental"], "noise": [0.5, 5]}
    search = GridSearchCV(PoseClustering(), grid, cv=KFold(3), error_score="raise").fit(scene()[0])
    assert search.best_params_ == {"model": "affine", "noise": 0.5}


def test_pipeline_over_a_data_frame_survives_cloning_and_pickling():
    X, truth = scene()
    frame = pd.DataFrame(X, columns=["x1", "y1", "x2", "y2"]).assign(note="text").iloc[:, ::-1]
    columns = make_column_transformer((StandardScaler(), ["x1", "y1", "x2", "y2"]))
    pipeline = clone(make_pipeline(columns, PoseClustering("affine", mrf=MRF(neighbours=12))))
    assert adjusted_rand_score(truth, pipeline.fit_predict(frame)) > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(frame), pipeline.predict(frame))


def test_chance_gives_only_outliers():
    X = np.random.default_rng(0).uniform(0, 100, (200, 4))
    estimator = PoseClustering(random_state=np.random.RandomState(0)).fit(X)
    assert estimator.poses_ == ()
    assert "chance" in estimator.clustering_.reason
    assert (estimator.predict(X) == -1).all()
    assert estimator.score(X) == pytest.approx(-np.log(100 * 100), abs=0.15)


def test_exact_data_still_tells_outliers():
    src = np.random.default_rng(0).integers(0, 500, (50, 2))
    estimator = PoseClustering().fit(np.hstack([src, src]))
    assert estimator.predict([[7, 9, 7, 9], [7, 9, 8, 9]]).tolist() == [0, -1]


@pytest.mark.parametrize(("columns", "message"), [(3, "4 columns in 2D"), (7, "4 columns in 2D"), (5, "suits pnp")])
def test_a_wrong_column_count_is_explained(columns, message):
    with pytest.raises(ValueError, match=message):
        PoseClustering().fit(np.ones((20, columns)))
