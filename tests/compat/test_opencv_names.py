"""Every name but the estimators is the installed OpenCV's, and the estimators need no OpenCV."""

import os
import sys
from importlib import import_module

import cv2
import pytest

import poseclust.opencv as ours
from poseclust.opencv import constants

FLAGS = [name for name in vars(constants) if name.isupper()]


@pytest.mark.skipif("OPENCV_MAJOR" not in os.environ, reason="no version was asked for")
def test_the_version_is_the_one_that_was_asked_for():
    assert ours.__version__.split(".")[0] == os.environ["OPENCV_MAJOR"]


def test_flags_have_opencvs_values():
    assert {name: getattr(ours, name) for name in FLAGS} == {name: getattr(cv2, name) for name in FLAGS}


def test_the_flags_that_the_estimators_read_are_the_same_in_every_version():
    read = [name for name in FLAGS if not name.startswith("SOLVEPNP_")]
    assert [getattr(constants, name) for name in read] == [getattr(cv2, name) for name in read]


def test_other_names_are_opencvs_own():
    assert ours.warpPerspective is cv2.warpPerspective
    assert not hasattr(ours, "no_such_function")


@pytest.mark.parametrize("name", ["detail", "aruco", "typing", "utils.logging"])
def test_submodules_import(python, name):
    pytest.importorskip(f"cv2.{name}")
    job = f"import poseclust.opencv.{name} as ours, cv2.{name} as theirs; print(ours is theirs, theirs.__name__)"
    assert python("-c", job, PYTHONPATH=os.pathsep.join(sys.path)) == f"True cv2.{name}"


def test_names_import_from_a_submodule():
    from poseclust.opencv.detail import CameraParams

    assert CameraParams is cv2.detail.CameraParams
    with pytest.raises(ModuleNotFoundError, match="no_such_module"):
        import_module("poseclust.opencv.no_such_module")


def test_a_star_imports_our_estimators_and_opencvs_other_names():
    names = {}
    exec("from poseclust.opencv import *", names)
    assert names["findHomography"] is ours.findHomography
    assert names["imread"] is cv2.imread
    assert {"from_keypoints", "RANSAC", "error"} <= set(names) & set(dir(ours))


WITHOUT_OPENCV = """
import sys
sys.modules["cv2"] = None
import numpy as np, pytest
import poseclust.opencv as cv2
from poseclust.opencv import *

src = np.random.default_rng(0).uniform(0, 500, (40, 2))
params = cv2.UsacParams()
params.loMethod = cv2.LOCAL_OPTIM_GC
for method in (0, USAC_MAGSAC, params):
    assert np.allclose(cv2.findHomography(src, 2 * src, method)[0], np.diag([2, 2, 1]), atol=1e-6)
with pytest.raises(cv2.error, match="at least 4"):
    cv2.findHomography(src[:3], src[:3])
with pytest.raises(AttributeError, match="pip install"):
    cv2.imread
with pytest.raises(ModuleNotFoundError):
    import poseclust.opencv.detail
print("sklearn" in sys.modules)
"""


def test_it_works_without_opencv(python):
    assert python("-c", WITHOUT_OPENCV) == "False"
