"""Add templates once, then find every copy of them in each scene. With your own files, pass paths for the arrays."""

import cv2
import matplotlib.pyplot as plt
import numpy as np

import poseclust
from poseclust.recognition.sample import paste

rng = np.random.default_rng(0)


def doodle(width, height, paper, words):
    """Coloured letters on paper, as on a package."""
    picture = np.full((height, width, 3), paper, np.uint8)
    for _ in range(words):
        word, place = "".join(rng.choice(list("ABEFGKMRSWaegkrsz24578&"), 3)), rng.integers(-20, (width, height + 20))
        ink = rng.integers(0, 170, 3).tolist()
        cv2.putText(picture, word, place.tolist(), cv2.FONT_HERSHEY_DUPLEX, rng.uniform(0.7, 1.8), ink, 2, cv2.LINE_AA)
    return picture


templates = {"tea": doodle(300, 300, (250, 225, 160), 22), "soap": doodle(300, 300, (190, 225, 250), 22)}
scene = 0.3 * doodle(960, 640, 255, 70).astype(np.float32) + 165
for name, outline in [
    ("tea", [(60, 70), (330, 120), (330, 440), (70, 350)]),
    ("soap", [(345, 120), (580, 50), (570, 320), (345, 420)]),
    ("tea", [(720, 50), (915, 125), (850, 335), (630, 265)]),
    ("soap", [(660, 370), (890, 390), (915, 600), (640, 590)]),
    ("tea", [(395, 600), (420, 430), (590, 440), (610, 610)]),
]:
    paste(scene, templates[name], outline)
scene = rng.normal(cv2.GaussianBlur(scene, (0, 0), 0.6), 3).clip(0, 255).astype(np.uint8)

found = poseclust.Recognizer(templates).detect(scene)
print(found)

figure, panels = plt.subplot_mosaic(
    [[name, "scene"] for name in templates], width_ratios=[1, 3.4], figsize=(9.6, 5.2), layout="constrained"
)
colours = {"tea": "#c24e00", "soap": "#0060a8"}
for name, picture in (templates | {"scene": scene}).items():
    panels[name].imshow(picture)
    panels[name].set_title(f"Template: {name}" if name in templates else f"{len(found)} objects found", size=15)
    panels[name].set_axis_off()
for each in found:
    colour = colours[each.name]
    panels["scene"].fill(*each.outline.T, fill=False, edgecolor=colour, linewidth=4)
    plate = {"facecolor": colour, "edgecolor": "white", "boxstyle": "round"}
    panels["scene"].text(
        *each.centre, each.name, color="white", size=20, weight="bold", ha="center", va="center", bbox=plate
    )
figure.savefig("recognise.png")
