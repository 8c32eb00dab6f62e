"""Input past a stated limit is refused before it is given any memory."""

import struct
import sys
import zlib

import numpy as np
import pytest

from poseclust import find_poses

UNDER_A_CAP = """
import resource, sys
import numpy as np, poseclust, poseclust.api, poseclust.io, poseclust.opencv, poseclust.recognition.recognizer
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.RLIM_INFINITY))
points = np.broadcast_to(np.float32(1), (10**9, 2))
try:
    eval(sys.argv[1])
except ValueError as error:
    print(error)
"""


def _png_header(side):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0), b"IDAT")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a cap on the address space")
@pytest.mark.parametrize(
    ("call", "limit"),
    [
        *((f"poseclust.{name}(points, points)", "5,000,000") for name in ("find_poses", "fit_pose", "find_objects")),
        ("poseclust.opencv.findHomography(points, points)", "5,000,000"),
        ("poseclust.PoseClustering().fit(np.broadcast_to(np.float32(1), (10**9, 4)))", "5,000,000"),
        ("poseclust.read_matches('huge.csv')", "2,147,483,648"),
        ("poseclust.read_matches('long.csv')", "5,000,000"),
        ("poseclust.Recognizer(['huge.png'])", "160"),
    ],
)
def test_past_a_limit_comes_a_refusal_that_names_it(python, tmp_path, monkeypatch, call, limit):
    monkeypatch.chdir(tmp_path)
    with open("huge.csv", "wb") as sparse:
        sparse.write(b"1,2,3,4\n" * 1000)
        sparse.truncate(3 * 2**30)
    (tmp_path / "long.csv").write_bytes(b"1,2,3,4\n" * 5_001_001 * ("long" in call))
    (tmp_path / "huge.png").write_bytes(_png_header(30_000))
    assert limit in python("-c", "import sklearn.base, cv2\n" + UNDER_A_CAP, call)


def test_too_many_poses_are_refused_and_not_cut_short(monkeypatch):
    rng = np.random.default_rng(0)
    src = rng.uniform(0, 100, (21, 12, 2))
    dst = src + 200 * np.arange(21)[:, None, None] + rng.normal(0, 0.1, src.shape)
    monkeypatch.setattr("poseclust.clusters.search.MOST_POSES", 20)
    assert len(find_poses(np.vstack(src[:20]), np.vstack(dst[:20]), "translation").poses) == 20
    with pytest.raises(ValueError, match="over 20 poses"):
        find_poses(np.vstack(src), np.vstack(dst), "translation")
