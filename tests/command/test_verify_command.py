"""`poseclust verify`, on databases that pycolmap writes, reads back and reconstructs from."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from distributed import LocalCluster
from scipy.spatial.transform import Rotation

from poseclust.cli.journal import Journal
from poseclust.inputs.lenses import MODELS
from poseclust.io.verification import job, table

Kind = pycolmap.TwoViewGeometryConfiguration
TURN, TRAVEL = Rotation.from_rotvec([0.05, -0.2, 0.1]), np.array([0.8, 0.0, 0.6])
TRUE, WRONG = 150, 50
OUTPUT = ("-o", "out.db")


def camera(model="SIMPLE_PINHOLE", params=(800, 500, 400), known=True):
    return pycolmap.Camera(model=model, width=1000, height=800, params=params, has_prior_focal_length=known)


def pixels(first, second, relief=1.5, travel=TRAVEL, noise=0.3):
    """Two views of a scene, whose first `TRUE` matches are right."""
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (TRUE + WRONG, 3)) * (2, 1.5, relief) + (0, 0, 5)
    src, dst = first.img_from_cam(points), second.img_from_cam(TURN.apply(points) + travel)
    dst[TRUE:] = random.uniform(0, (1000, 800), (WRONG, 2))
    return src + random.normal(0, noise, src.shape), dst + random.normal(0, noise, dst.shape)


def write_pair(cameras, points):
    """The second image's keypoints are in the reverse order."""
    with pycolmap.Database.open("in.db") as database:
        for name, each, keypoints in zip("ab", cameras, (points[0], points[1][::-1]), strict=True):
            image = database.write_image(pycolmap.Image(name=name, camera_id=database.write_camera(each)))
            database.write_keypoints(image, keypoints.astype("f4"))
        rows = np.arange(len(points[0]), dtype="u4")
        database.write_matches(1, 2, np.column_stack([rows, rows[::-1]]))


@pytest.fixture
def verified(run):
    """The geometry of one pair, as COLMAP reads it."""

    def verify(cameras, points, *options, status=0):
        write_pair(cameras, points)
        run("verify", "in.db", *OUTPUT, *options, status=status)
        with pycolmap.Database.open("out.db") as database:
            return database.read_two_view_geometry(1, 2)

    return verify


def assert_inliers(geometry):
    first, second = geometry.inlier_matches.T
    assert (first + second == TRUE + WRONG - 1).all()
    assert (first < TRUE).sum() >= 0.97 * TRUE and (first >= TRUE).sum() <= 3


def assert_pose(pose, travel=TRAVEL):
    assert (Rotation.from_matrix(pose.rotation.matrix()) * TURN.inv()).magnitude() < 0.01
    np.testing.assert_allclose(pose.translation, travel, atol=0.03)


def off_line(matrix, src, dst):
    lines = np.insert(src, 2, 1, axis=1) @ matrix.T
    return np.median(np.abs((lines * np.insert(dst, 2, 1, axis=1)).sum(axis=1)) / np.hypot(*lines.T[:2]))


def off_map(matrix, src, dst):
    mapped = np.insert(src, 2, 1, axis=1) @ matrix.T
    return np.median(np.hypot(*(mapped[:, :2] / mapped[:, 2:] - dst).T))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def files():
    return {path.name for path in Path().iterdir()}


def synthesize(known=True, images=5):
    """Every image sees every point, and a third of the matches are wrong. There is no geometry yet."""
    pycolmap.set_random_seed(0)
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1, num_frames_per_rig=images, num_points3D=150, camera_has_prior_focal_length=known
    )
    random = np.random.default_rng(0)
    with pycolmap.Database.open("in.db") as database:
        truth = pycolmap.synthesize_dataset(options, database)
        pycolmap.synthesize_noise(pycolmap.SyntheticNoiseOptions(point2D_stddev=0.3), truth, database)
        pair_ids, matches = database.read_all_matches()
        database.clear_matches()
        database.clear_two_view_geometries()
        for pair_id, rows in zip(pair_ids, matches, strict=True):
            wrong = random.choice(len(rows), len(rows) // 3, replace=False)
            rows[wrong, 1] = np.roll(rows[wrong, 1], 1)
            database.write_matches(*pycolmap.pair_id_to_image_pair(pair_id), rows)
    return truth


@pytest.fixture
def unbroken(run):
    """What a run on ten pairs writes if nothing stops it."""
    synthesize()
    run("verify", "in.db", *OUTPUT, "-j", 1)
    whole = dump("out.db")
    Path("out.db").unlink()
    return whole


@pytest.fixture
def interrupted(run, unbroken, monkeypatch):
    """The same run, stopped by Ctrl-C after four pairs."""
    append = Journal.append

    def append_four(journal, line):
        append(journal, line)
        if journal.path.read_bytes().count(b"\n") == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_four)
        # One worker, since a second would still be solving its pair in this process when the test begins.
        assert "same command" in run("verify", "in.db", *OUTPUT, "--workers", 1, status=130).stderr
    assert files() == {"in.db", "out.db.partial"}
    return unbroken


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("mapper", ["incremental", "global"])
def test_the_mapper_reconstructs_the_scene(run, mapper, known):
    truth = synthesize(known, images=6)
    assert "Verified 15 of 15 pairs" in run("verify", "in.db", *OUTPUT).stderr
    options = {"num_threads": 1, "random_seed": 0} | ({"extract_colors": False} if mapper == "incremental" else {})
    (found,) = getattr(pycolmap, f"{mapper}_mapping")("out.db", ".", "sparse", options).values()
    assert found.num_reg_images() == 6 and found.num_points3D() >= 140
    errors = pycolmap.compare_reconstructions(found, truth, "proj_center")["errors"]
    assert max(each.rotation_error_deg for each in errors) < 0.3
    assert max(each.proj_center_error for each in errors) < 0.03


def test_known_cameras_give_the_pose_that_colmap_reads_from_the_matrix(verified):
    cameras = camera(), camera("PINHOLE", (600, 640, 480, 420))
    src, dst = pixels(*cameras, noise=0.02)
    geometry = verified(cameras, (src, dst))
    assert geometry.config == Kind.CALIBRATED and geometry.H is None
    assert_inliers(geometry)
    assert_pose(geometry.cam2_from_cam1)
    assert off_line(geometry.F, src[:TRUE], dst[:TRUE]) < 0.03  # so no half pixel is lost
    geometry.cam2_from_cam1 = None
    assert pycolmap.estimate_two_view_geometry_pose(cameras[0], src, cameras[1], dst[::-1], geometry)
    assert_pose(geometry.cam2_from_cam1)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("SIMPLE_RADIAL", (800, 500, 400, -0.1)),
        ("RADIAL", (800, 500, 400, -0.1, 0.05)),
        ("OPENCV", (800, 820, 500, 400, -0.1, 0.05, 0.01, -0.02)),
        ("FULL_OPENCV", (800, 820, 500, 400, -0.1, 0.05, 0.01, -0.02, 0.02, 0.1, 0.02, 0.01)),
        ("OPENCV_FISHEYE", (800, 820, 500, 400, -0.1, 0.05, 0.01, -0.02)),
        ("EUCM", (800, 820, 500, 400, 0.6, 1.1)),
    ],
)
def test_lenses_are_those_of_colmap(verified, model, params):
    cameras = camera(model, params), camera()
    src, dst = pixels(*cameras, noise=0.02)
    geometry = verified(cameras, (src, dst))
    assert geometry.config == Kind.CALIBRATED
    assert_pose(geometry.cam2_from_cam1)
    assert 800 * off_line(geometry.E, cameras[0].cam_from_img(src[:TRUE]), cameras[1].cam_from_img(dst[:TRUE])) < 0.04


def test_camera_models_have_the_numbers_of_colmap():
    assert list(MODELS) == [pycolmap.CameraModelId(number).name for number in range(len(MODELS))]


@pytest.mark.parametrize("stated", [camera(known=False), camera(params=(250, 500, 400))], ids=["guessed", "wrong"])
def test_a_focal_length_that_is_guessed_or_wrong_leaves_the_pair_uncalibrated(verified, stated):
    src, dst = pixels(camera(), camera())
    geometry = verified((camera(), stated), (src, dst))
    assert geometry.config == Kind.UNCALIBRATED and geometry.E is None and geometry.cam2_from_cam1 is None
    assert_inliers(geometry)
    assert off_line(geometry.F, src[:TRUE], dst[:TRUE]) < 0.4


@pytest.mark.parametrize(
    ("known", "scene", "kind"),
    [
        (True, {"relief": 0}, Kind.PLANAR),
        (True, {"travel": 0}, Kind.PANORAMIC),
        (False, {"relief": 0}, Kind.PLANAR_OR_PANORAMIC),
        (False, {"travel": 0}, Kind.PLANAR_OR_PANORAMIC),
    ],
)
def test_a_plane_or_a_turn_has_a_homography(verified, known, scene, kind):
    cameras = camera(known=known), camera(known=known)
    src, dst = pixels(*cameras, **scene)
    geometry = verified(cameras, (src, dst))
    assert geometry.config == kind
    assert_inliers(geometry)
    assert off_map(geometry.H, src[:TRUE], dst[:TRUE]) < 0.6
    if kind == Kind.PANORAMIC:
        assert_pose(geometry.cam2_from_cam1, travel=0)


SPHERE = pycolmap.Camera(model="EQUIRECTANGULAR", width=2000, height=1000, params=[2000, 1000])
FISHEYE = camera("OPENCV_FISHEYE", (500, 510, 500, 400, -0.1, 0.05, 0.01, -0.02))


@pytest.mark.parametrize(
    "cameras", [(SPHERE, SPHERE), (camera(), SPHERE), (FISHEYE, FISHEYE)], ids=["360", "one", "fish"]
)
@pytest.mark.parametrize(
    ("scene", "kind"), [({}, Kind.CALIBRATED), ({"relief": 0}, Kind.PLANAR), ({"travel": 0}, Kind.PANORAMIC)]
)
def test_colmap_reads_the_pose_from_the_matrices_of_wide_lenses(verified, cameras, scene, kind):
    src, dst = pixels(*cameras, **scene, noise=0.05)
    geometry = verified(cameras, (src, dst))
    assert geometry.config == kind and (geometry.F is None) == (SPHERE in cameras)
    assert_inliers(geometry)
    written, geometry.cam2_from_cam1 = geometry.cam2_from_cam1.matrix(), None
    assert pycolmap.estimate_two_view_geometry_pose(cameras[0], src, cameras[1], dst[::-1], geometry)
    read = geometry.cam2_from_cam1
    read.translation = read.translation / (np.linalg.norm(read.translation) or 1)
    assert_pose(read, scene.get("travel", TRAVEL))
    np.testing.assert_allclose(read.matrix(), written, atol=1e-6)


def test_a_caption_is_a_watermark_as_it_is_for_colmap(verified):
    random = np.random.default_rng(0)
    src = random.uniform((600, 700), (980, 780), (60, 2))
    dst = src + random.normal(0, 0.3, src.shape)
    rows = np.repeat(np.arange(60, dtype="u4"), 2).reshape(-1, 2)
    assert pycolmap.estimate_two_view_geometry(camera(), src, camera(), dst, rows).config == Kind.WATERMARK
    assert verified((camera(), camera()), (src, dst)).config == Kind.WATERMARK


@pytest.mark.parametrize(
    ("rows", "options"),
    [(slice(0), ()), (slice(5), ()), (slice(TRUE, None), ()), (slice(None), ("--min-inliers", 170))],
    ids=["empty", "five", "chance", "too few inliers"],
)
def test_a_pair_without_a_geometry_is_degenerate(verified, rows, options):
    src, dst = pixels(camera(), camera())
    geometry = verified((camera(), camera()), (src[rows], dst[rows]), *options, status=1)
    assert geometry.config == Kind.DEGENERATE and not len(geometry.inlier_matches) and geometry.F is None


def test_only_the_geometries_change_and_the_input_only_with_overwrite(run, unbroken):
    before = Path("in.db").read_bytes()
    assert [line for line in unbroken if not line.startswith('INSERT INTO "two_view')] == dump("in.db")
    assert "--overwrite" in run("verify", "in.db", status=2).stderr
    assert "--overwrite" in run("verify", "in.db", "-o", "./in.db", status=2).stderr
    Path("out.db").write_text("an older output")
    run("verify", "in.db", *OUTPUT, "-j", 2)
    assert files() == {"in.db", "out.db"} and Path("in.db").read_bytes() == before
    assert dump("out.db") == unbroken
    run("verify", "in.db", "--overwrite")
    assert files() == {"in.db", "out.db"} and dump("in.db") == unbroken


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE keypoints SET data = x'00' WHERE image_id = 1", "damaged keypoints"),
        ("UPDATE images SET camera_id = 9 WHERE image_id = 1", "no camera"),
        ("DELETE FROM images WHERE image_id = 1", "not that of two images"),
    ],
)
def test_a_bad_pair_keeps_its_old_geometry_and_costs_no_other(run, damage, message):
    synthesize()
    run("verify", "in.db", "--overwrite")
    sql("in.db", "UPDATE two_view_geometries SET config = 0")
    sql("in.db", damage)
    messages = run("verify", "in.db", "--overwrite", status=2).stderr
    assert messages.count(message) == 4 and "4 with an error" in messages
    configs = sql("in.db", "SELECT config FROM two_view_geometries WHERE rows > 90 ORDER BY pair_id")
    assert configs == [(0,)] * 4 + [(2,)] * 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("params = x'00'", "damaged"),
        ("params = zeroblob(8)", "3 finite params"),
        ("params = zeroblob(24)", "focal length"),
        ("model = 99", "not supported"),
    ],
)
def test_a_bad_camera_is_named(run, change, message):
    write_pair((camera(), camera()), pixels(camera(), camera()))
    sql("in.db", f"UPDATE cameras SET {change} WHERE camera_id = 2")
    error = run("verify", "in.db", *OUTPUT, status=2).stderr
    assert message in error and "'b'" in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.db", *OUTPUT), "No such file"),
        (("text.db", "--overwrite"), "not a database"),
        (("in.db", "-o", "-"), "standard output"),
        (("in.db", "-o", "."), "directory"),
        (("in.db", "-o", "nowhere/out.db"), "No such file"),
        (("in.db", "-o", "open.db"), "-wal"),
        (("out.db.partial", *OUTPUT), "another --output"),
        (("out.db.partial.db", *OUTPUT), "another --output"),
        (("in.db", *OUTPUT, "--threshold", "nan"), "--threshold"),
    ],
)
def test_bad_arguments_change_no_file(run, arguments, message):
    write_pair((camera(), camera()), pixels(camera(), camera()))
    for name in ("out.db.partial", "out.db.partial.db"):
        shutil.copy("in.db", name)
    for name in ("text.db", "open.db-wal"):
        Path(name).write_text("x1,y1,x2,y2\n" * 20)
    before = {name: Path(name).read_bytes() for name in files()}
    assert message in run("verify", *arguments, status=2).stderr
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_a_database_without_matches_or_the_table_says_so(run):
    pycolmap.Database.open("in.db").close()
    assert "no matches" in run("verify", "in.db", *OUTPUT, status=1).stderr
    sql("in.db", "DROP TABLE two_view_geometries")
    assert "two_view_geometries" in run("verify", "in.db", *OUTPUT, status=2).stderr
    assert files() == {"in.db"}


def test_a_resumed_run_solves_only_what_is_left(run, interrupted, monkeypatch):
    with open("out.db.partial", "ab") as journal:
        journal.write(b'{"half a li')
    solved, solve = [], job.geometry_of
    monkeypatch.setattr(job, "geometry_of", lambda *arguments: solved.append(1) or solve(*arguments))
    assert "Resuming after 4 of 10 pairs" in run("verify", "in.db", *OUTPUT).stderr
    assert len(solved) == 6 and dump("out.db") == interrupted and files() == {"in.db", "out.db"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ("SELECT 1", ("--threshold", 2), "threshold 4.0"),
        ("UPDATE cameras SET prior_focal_length = 0", (), "have changed"),
        ("DELETE FROM matches WHERE pair_id = 2147483649", (), "not pair 1"),
    ],
)
def test_another_run_is_not_resumed(run, interrupted, change, options, message):
    kept = Path("out.db.partial").read_bytes()
    sql("in.db", change)
    assert message in run("verify", "in.db", *OUTPUT, *options, status=2).stderr
    assert Path("out.db.partial").read_bytes() == kept
    assert "Resuming" not in run("verify", "in.db", *OUTPUT, *options, "--restart").stderr


KILLED_WHILE_WRITING = """
import os, signal
from poseclust.cli import main
from poseclust.io.verification.table import Geometry

left, values = [True] * 5, Geometry.values
Geometry.values = lambda row: values(row) if left and left.pop() else os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.parametrize(("options", "target"), [(OUTPUT, "out.db"), (("--overwrite",), "in.db")])
def test_a_kill_while_the_database_is_written_loses_nothing(run, spawn, unbroken, options, target):
    before = dump("in.db")
    assert spawn("-c", KILLED_WHILE_WRITING, "verify", "in.db", *options).wait() == -9
    assert not Path("out.db").exists() and dump("in.db") == before
    assert "Resuming after 10 of 10" in run("verify", "in.db", *options).stderr
    assert dump(target) == unbroken and files() == {"in.db", target}


def test_an_output_that_is_opened_meanwhile_is_left_alone(run, unbroken, monkeypatch):
    insert = table._insert
    with monkeypatch.context() as patch:
        patch.setattr(table, "_insert", lambda *arguments: (insert(*arguments), Path("out.db-wal").touch()))
        assert "-wal" in run("verify", "in.db", *OUTPUT, status=2).stderr
    Path("out.db-wal").unlink()
    assert files() == {"in.db", "out.db.partial"}
    assert "Resuming after 10 of 10" in run("verify", "in.db", *OUTPUT).stderr


def test_a_dask_cluster_writes_the_same_database(run, unbroken):
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}) as cluster:
        run("verify", "in.db", *OUTPUT, "--dask", cluster.scheduler_address)
    assert dump("out.db") == unbroken
