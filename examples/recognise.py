"""Add templates once, then find every copy of them in each scene. With your own files, pass paths for the arrays."""

import matplotlib.pyplot as plt

import poseclust
from poseclust import plot
from poseclust.recognition.sample import CREDIT, sample_scene

sample = sample_scene()
recognizer = poseclust.Recognizer(sample.templates)

covered = sample.scene.copy()
covered[215:300, 20:930] = 235
scenes = {"The scene": sample.scene, "Partly hidden, and upside down": covered[::-1, ::-1]}

figure, panels = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
for ax, (title, scene) in zip(panels, scenes.items(), strict=True):
    found = recognizer.detect(scene)
    print(f"{title}:\n{found}")
    ax.imshow(scene)
    ax.set(title=title, xticks=[], yticks=[])
    plot.outlines(found.clustering, names=[each.name for each in found], magnify=20, ax=ax)
figure.supxlabel(CREDIT, size="x-small", color="dimgrey")
figure.savefig("recognise.png")
