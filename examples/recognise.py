"""Add templates once, then find every copy of them in each scene. With your own files, pass paths for the arrays."""

import cv2
import matplotlib.pyplot as plt
import numpy as np

import poseclust
from poseclust import plot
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
    ("soap", [(330, 120), (570, 50), (560, 320), (330, 440)]),
    ("tea", [(720, 50), (915, 125), (850, 335), (630, 265)]),
    ("soap", [(660, 370), (890, 390), (915, 600), (640, 590)]),
    ("tea", [(395, 600), (420, 430), (590, 440), (610, 610)]),
]:
    paste(scene, templates[name], outline)
scene = rng.normal(cv2.GaussianBlur(scene, (0, 0), 0.6), 3).clip(0, 255).astype(np.uint8)
covered = scene.copy()
covered[215:300, 20:930] = 200

recognizer = poseclust.Recognizer(templates, ratio=0.9)  # a loose ratio test lets many wrong matches through
figure, panels = plt.subplots(1, 2, figsize=(12, 4.3), layout="constrained")
for ax, title, picture in zip(panels, ("", ", partly hidden"), (scene, covered[::-1, ::-1]), strict=True):
    found = recognizer.detect(picture)
    print(found)
    plot.matches(found.clustering, found.matches.dst, image=picture, legend=False, ax=ax)
    plot.outlines(found.clustering, names=[each.name for each in found], magnify=20, ax=ax)
    wrong = np.mean(~found.clustering.inliers)
    ax.set(title=f"{len(found)} objects{title}; {wrong:.0%} of the matches are outliers", xticks=[], yticks=[])
figure.savefig("recognise.png")
