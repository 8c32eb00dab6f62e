"""Run every example that draws, and write their pictures, compressed, to the current folder.

To renew the pictures of the documentation:  cd docs/images && python ../../examples/gallery.py
"""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

DRAWING = ("recognise", "stitch_check", "parts_in_a_bin", "objects_before_a_camera", "moving_bodies", "pose_field")
DRAWING += ("odometry", "panorama")


def compress(path):
    with Image.open(path) as picture:
        few_colours = picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    palette = np.reshape(few_colours.getpalette(), (-1, 3))
    palette[palette.min(axis=1) > 242] = 255  # averaging has greyed the paper
    few_colours.putpalette(palette.ravel().tolist())
    few_colours.save(path, optimize=True)
    print(f"{path}: {Path(path).stat().st_size / 1000:.0f} kB")


for name in DRAWING:
    runpy.run_path(str(Path(__file__).with_name(f"{name}.py")), run_name="__main__")
    plt.close("all")
    compress(f"{name}.png")
