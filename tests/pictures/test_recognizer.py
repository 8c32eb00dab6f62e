"""Recognition from pictures, against the outlines that the scene was drawn with."""

import pickle
import re
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import poseclust
from poseclust.recognition import match_images, read_image
from poseclust.recognition.sample import paste, sample_scene

OUTLINE = np.array([(40, 30), (250, 50), (240, 230), (30, 210)], float)


@pytest.fixture(scope="module")
def sample():
    return sample_scene()


@pytest.fixture(scope="module")
def temple(sample):
    return sample.templates["temple"]


@pytest.fixture(scope="module")
def scene(temple):
    canvas = np.full((260, 300, 3), 150, np.float32)
    paste(canvas, temple, OUTLINE)
    return canvas.astype(np.uint8)


@pytest.fixture(scope="module")
def recognizer(sample):
    return poseclust.Recognizer(sample.templates)


def assert_only(found, outline=OUTLINE, within=1.0):
    assert [each.name for each in found] == ["temple"]
    np.testing.assert_allclose(found[0].outline, outline, atol=within)


def test_every_copy_is_found_where_it_was_drawn(sample, recognizer):
    found = recognizer.detect(sample.scene)
    assert len(found) == len(sample.truth)
    for name, outline in sample.truth:
        (hit,) = (each for each in found if np.abs(each.outline - outline).max() < 1.5)
        assert hit.name == name
        assert (np.linalg.norm(hit.outline - outline, axis=1) < 6 * hit.corner_std).all()
        assert hit.corner_std.max() < 1


def test_results_repeat_across_channel_orders_and_processes(recognizer, scene):
    first, second = recognizer.detect(scene), pickle.loads(pickle.dumps(recognizer)).detect(scene[..., ::-1])
    assert_only(first)
    np.testing.assert_array_equal(first[0].outline, second[0].outline)


def test_hints_agree_with_the_known_turn_and_zoom(temple):
    pair = match_images(temple, cv2.resize(np.rot90(temple, -1).copy(), None, fx=0.5, fy=0.5))
    assert np.median(pair.angles) == pytest.approx(np.pi / 2, abs=0.05)
    assert np.median(pair.scales) == pytest.approx(0.5, abs=0.03)
    expected = np.c_[len(temple) - pair.src[:, 1] - 0.5, pair.src[:, 0] + 0.5] / 2 - 0.5
    np.testing.assert_allclose(np.median(pair.dst - expected, axis=0), 0, atol=0.1)


@pytest.mark.parametrize(("template_zoom", "scene_zoom"), [(10, 1), (0.3, 3)])
def test_sizes_may_differ_widely(temple, scene, template_zoom, scene_zoom):
    def zoomed(image, zoom):
        return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)

    found = poseclust.Recognizer({"temple": zoomed(temple, template_zoom)}).detect(zoomed(scene, scene_zoom))
    assert_only(found, OUTLINE * scene_zoom, within=3 * scene_zoom)


def test_a_dim_16_bit_file(recognizer, scene, tmp_path):
    Image.fromarray(scene[..., 1].astype(np.uint16) * 4 + 300).save(tmp_path / "deep.png")
    assert_only(recognizer.detect(tmp_path / "deep.png"))


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_12_bit_colour_file_reads_as_its_array_does(recognizer, scene, tmp_path, name, channels):
    deep = np.dstack([scene.astype(np.uint16) * 16, np.full(scene.shape[:2], 65535, np.uint16)])[..., :channels]
    cv2.imwrite(str(tmp_path / name), deep[..., [2, 1, 0, 3][:channels]])
    np.testing.assert_array_equal(read_image(tmp_path / name).pixels, read_image(deep).pixels)
    assert_only(recognizer.detect(tmp_path / name))


@pytest.mark.parametrize(
    ("options", "turns"),
    [({}, 0), ({"compression": "zlib", "byteorder": ">"}, 0), ({"extratags": [(0x0112, "H", 1, 6)]}, 1)],
)
@pytest.mark.parametrize("channels", [3, 4])
def test_12_bits_in_a_tiff_with_separate_planes(scene, tmp_path, options, turns, channels):
    deep = np.dstack([scene.astype(np.uint16) * 16, np.full(scene.shape[:2], 65535, np.uint16)])[..., :channels]
    planes = np.rot90(deep, turns).transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "planes.tif", planes, photometric="rgb", planarconfig="separate", **options)
    np.testing.assert_array_equal(read_image(tmp_path / "planes.tif").pixels, read_image(deep).pixels)


def test_a_lone_logo_is_refused_by_name(recognizer, temple):
    logo = np.pad(temple[140:250, 90:200], [(60, 60), (60, 60), (0, 0)], constant_values=150)
    assert re.match(r"'temple' fits \d+ matches, but they cover only .*keep_partial", recognizer.detect(logo).reason)
    assert [each.name for each in recognizer.detect(logo, keep_partial=True)] == ["temple"]


def test_a_float_array(recognizer, scene):
    assert_only(recognizer.detect(scene / 255))


def test_exif_rotation_is_applied(recognizer, scene, tmp_path):
    tags = Image.Exif()
    tags[0x0112] = 6  # shown turned clockwise
    Image.fromarray(np.rot90(scene)).save(tmp_path / "phöne.jpg", exif=tags, quality=95)
    assert_only(recognizer.detect(tmp_path / "phöne.jpg"))


def test_transparent_pixels_are_no_part_of_a_template(sample, temple, scene, tmp_path):
    both = np.hstack([temple[:310], sample.templates["flower"]])
    for name, opaque in (("temple", np.arange(630) < 320), ("flower", np.arange(630) >= 320)):
        alpha = np.broadcast_to(255 * opaque, both.shape[:2]).astype(np.uint8)
        Image.fromarray(np.dstack([both, alpha])).save(tmp_path / f"{name}.png")
    assert not poseclust.Recognizer([tmp_path / "flower.png"]).detect(scene)
    (hit,) = poseclust.Recognizer([tmp_path / "temple.png"]).detect(scene)
    np.testing.assert_allclose(hit.outline[:1], OUTLINE[:1], atol=1)


def positions_only(grey):
    keypoints, descriptors = cv2.SIFT_create().detectAndCompute(grey, None)
    return cv2.KeyPoint_convert(keypoints), descriptors


@pytest.mark.parametrize("extractor", [cv2.ORB_create(1500), positions_only])
def test_own_extractor(temple, scene, extractor):
    found = poseclust.Recognizer({"temple": temple}, extractor=extractor).detect(scene)
    assert_only(found, within=4)
    assert (found.matches.angles is None) == (extractor is positions_only)


def test_an_absent_object_is_not_detected(sample, scene):
    found = poseclust.Recognizer({"flower": sample.templates["flower"]}).detect(scene)
    assert not found
    assert found.reason


def test_featureless_images_are_named(recognizer, temple, tmp_path):
    blank = tmp_path / "blank.png"
    Image.new("L", (90, 60), 200).save(blank)
    for call in (lambda: poseclust.Recognizer([blank]), lambda: match_images(temple, blank)):
        with pytest.raises(ValueError, match=r"blank\.png is featureless"):
            call()
    assert "blank.png is featureless" in recognizer.detect(blank).reason


def test_unreadable_files_are_named(temple, tmp_path):
    Image.fromarray(temple).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:5000])
    (tmp_path / "words.jpg").write_text("not a picture")
    for name, error in (("cut.png", ValueError), ("words.jpg", ValueError), ("absent.png", FileNotFoundError)):
        with pytest.raises(error, match=name):
            read_image(tmp_path / name)


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side, tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(ValueError, match=r"huge\.png has too many pixels; the limit is 160,000,000"):
        read_image(tmp_path / "huge.png")


@pytest.mark.parametrize(
    "image",
    [
        None,
        np.zeros(9),
        np.zeros((3, 50, 50)),
        np.zeros((0, 4)),
        np.full((9, 9), np.nan),
        np.broadcast_to(np.uint8(0), (20_000, 20_000)),
    ],
)
def test_bad_arrays(recognizer, image):
    with pytest.raises(ValueError, match=r"^the scene"):
        recognizer.detect(image)


def test_misuse_is_explained(recognizer, temple):
    for call, message in (
        (lambda: recognizer.add(temple, "temple"), "already a template named 'temple'"),
        (lambda: poseclust.Recognizer().detect(temple), "add one first"),
        (lambda: poseclust.Recognizer("logo.png"), "list of paths"),
        (lambda: poseclust.Recognizer(ratio=80), "ratio must be"),
        (lambda: poseclust.Recognizer([temple], extractor=lambda _: (np.ones((9, 2)), np.ones((7, 4)))), "extractor"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match=r"pip install .*\[images\]"):
        poseclust.Recognizer()
