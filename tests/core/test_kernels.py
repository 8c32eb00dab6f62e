"""Compiling and caching, seen from fresh processes."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from worlds import CLASSES, kind_of, world

import poseclust
from poseclust.kernels.jit import entry, inlined, kernel

ROOT = Path(__file__).parents[2]

COUNT_COMPILES = """
import numpy, poseclust
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    points = numpy.random.default_rng(0).random((50, 2))
    assert poseclust.find_poses(points, 2 * points).poses
print(len(passes.buffer))
"""
LATER_NUMBA = """
import numba
from numba.core import untyped_passes
numba.version_info = numba.version_info._replace(short=(0, 99))
del untyped_passes.RewriteDynamicRaises
"""
KINDS = [("homography", 2), ("fundamental", 2), ("pnp", 3)]
# A quick kernel that depends on a constant in another file.
DISTINCT_ROWS = """
import numpy as np
from poseclust.field.normalise import distinct_rows
points, room = np.arange(100.0).reshape(50, 2), {room}
try:
    print(distinct_rows(points, points, 0, *(np.zeros(size, np.uint32) for size in (256, room, 50))), end=" ")
except IndexError:
    print("IndexError", end=" ")
print(sum(distinct_rows.dispatcher.stats.cache_hits.values()))
"""


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A copy of the package, with no cache, that child processes import."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(poseclust.__file__).parent, tmp_path / "poseclust", ignore=ignored)


def test_a_second_process_compiles_nothing(python, tmp_path):
    first, second = (int(python("-c", COUNT_COMPILES, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2))
    assert (first > 0, second) == (True, 0)


def test_an_edit_in_another_file_is_never_served_stale(python, copy):
    job, records = DISTINCT_ROWS.format(room=50), copy / "kernels" / "records.py"
    assert [python("-c", job), python("-c", job)] == ["50 0", "50 1"]
    records.write_text(records.read_text().replace("LARGEST_COORDINATE = 1e50", "LARGEST_COORDINATE = 1e01"))
    assert python("-B", "-c", job, PYTHONPYCACHEPREFIX="elsewhere") == "-1 0"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("release", ["", LATER_NUMBA], ids=["fast path", "plain path"])
def test_a_cache_file_cut_short_is_compiled_again(python, copy, suffix, release):
    job = release + DISTINCT_ROWS.format(room=50)
    assert python("-c", job) == "50 0"
    for share in (0.5, 0):
        (file,) = copy.rglob(f"*.{suffix}")
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
        assert [python("-c", job), python("-c", job)] == ["50 0", "50 1"]


def test_a_later_numba_takes_the_plain_path_to_the_same_result(python, tmp_path):
    job = f"""{LATER_NUMBA}
import sys
from benchmarks.scenes import kind_of, world
print([world(kind_of(*kind), poses=2, outliers=40).find_poses().labels.tolist() for kind in {KINDS}])
assert "poseclust.kernels.lean" not in sys.modules
"""
    expected = [world(kind_of(*kind), poses=2, outliers=40).find_poses().labels.tolist() for kind in KINDS]
    for _ in ("cold", "warm"):
        assert json.loads(python("-c", job, PYTHONPATH=str(ROOT), NUMBA_CACHE_DIR=str(tmp_path))) == expected


def test_bounds_checks_work_and_never_get_unchecked_code(python, copy):
    assert python("-c", DISTINCT_ROWS.format(room=50)) == "50 0"
    assert python("-c", DISTINCT_ROWS.format(room=49), NUMBA_BOUNDSCHECK="1") == "IndexError 0"


def test_only_a_constant_index_counts_from_the_end_on_the_fast_path(python):
    job = """
import numpy as np
from poseclust.kernels.jit import LEAN, entry
read = entry(lambda table, row: table[2, -1] + table[row, 0])
try:
    print(read(np.eye(3), 2), end=" ")
    print(read(np.eye(3), -1) == 1 and not LEAN)
except IndexError:
    print(LEAN)
"""
    assert python("-c", job, NUMBA_BOUNDSCHECK="1") == "1.0 True"


def test_ranges_slices_and_rows_are_as_in_python():
    def walk(table, start, stop, step):
        total = 0.0
        for index in range(start, stop, step):
            total = 3 * total + index
        run = table[abs(step)][abs(start) : stop]
        for value in run:
            total = 3 * total + value
        return total, len(run), len(table[0][stop * stop :])

    table, compiled = np.arange(20.0).reshape(4, 5), entry(walk)
    for arguments in product(range(-7, 8), range(-7, 8), (-3, -1, 1, 2)):
        assert compiled(table, *arguments) == walk(table, *arguments)
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(table, 0, 1, 0)


def test_an_installation_with_nowhere_to_write_still_runs(python, copy):
    (blocked := copy / "field" / "__pycache__").touch()  # a file, since permissions do not stop every user
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(blocked))
    assert [python("-c", DISTINCT_ROWS.format(room=50), **homes) for _ in range(2)] == ["50 0", "50 0"]


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: f"{kind.name}{kind.src_dimension}")
def test_the_kernels_run_as_plain_python_with_the_same_result(python, kind):
    job = f"""
from benchmarks.scenes import kind_of, world
pose = world(kind_of({kind.name!r}, {kind.src_dimension}), each=20, outliers=4).find_pose()
print([pose.indices.tolist(), pose.matrix.tolist()])
"""
    rows, matrix = json.loads(python("-c", job, NUMBA_DISABLE_JIT="1", PYTHONPATH=str(ROOT)))
    pose = world(kind, each=20, outliers=4).find_pose()
    assert rows == pose.indices.tolist()
    assert (np.abs(np.abs(matrix) - np.abs(pose.matrix)) <= pose.std + 1e-12).all()


def test_a_large_call_gives_the_same_result_on_any_number_of_threads(monkeypatch):
    scene, results = world(kind_of("similarity"), poses=3, each=20_000, outliers=60_000, noise=0.1), []
    for threads in (1, 3):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        results.append(scene.find_poses())
    one, three = results
    assert np.array_equal(one.labels, three.labels)
    assert np.array_equal(one.field, three.field)
    assert len(one.poses) == 3
    assert (one.inliers == (scene.labels >= 0)).mean() > 0.999
    own = np.einsum("nij,nj->ni", one.field[:, :2, :2], scene.src) + one.field[:, :2, 2]
    assert np.median(np.abs(own - scene.dst)) < 0.2  # rows keep their own poses, though a large field renumbers them


def test_a_kernel_is_compiled_alike_whoever_calls_it_first():
    @kernel
    def plain(x):
        return x + 1

    @inlined
    def written_in(x):
        return plain(x)

    assert entry(lambda x: written_in(x))(1.0) == 2
    compiled = [*plain.overloads.values(), *written_in.overloads.values()]
    assert ["alwaysinline" in each.library.get_llvm_str() for each in compiled] == [False, True]
