"""``poseclust demo``: several objects among wrong matches, from real photographs."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import pictures
from .detect import print_detections
from .report import print_pose
from .running import Status

if TYPE_CHECKING:
    from ..recognition import Detections
    from ..recognition.sample import Sample

_LOOSE_RATIO = 0.9  # lets many wrong matches through, for the clustering to reject


def _draw(figure: Any, sample: Sample, found: Detections) -> None:
    from .. import plot
    from ..recognition.sample import CREDIT

    figure.set_size_inches(12.5, 5.7)
    panels = figure.subplot_mosaic(
        [[*["scene"] * 2, *sample.templates], ["scene", "scene", "space", "space"]],
        width_ratios=[2.3, 2.3, 1, 1],
        height_ratios=[1, 2.1],
    )
    for name, template in sample.templates.items():
        panels[name].imshow(template)
        panels[name].set_title(f"Template: {name}", size="medium")
        panels[name].set_axis_off()
    pictures.draw_detections(panels["scene"], found, sample.scene, legend=True)
    wrong = (~found.clustering.inliers).mean()
    panels["scene"].set_title(
        f"{len(found)} planes in {len(found.matches.src):,} matches, {wrong:.0%} of them outliers"
    )
    plot.pose_space(found.clustering, found.matches.src, legend=False, ax=panels["space"])
    panels["space"].set_title("Each match's own pose: objects are clusters", size="medium")
    panels["space"].set(xlabel="where it puts one central template point: x", ylabel="y")
    panels["space"].invert_yaxis()
    figure.supxlabel(CREDIT, size="x-small", color="dimgrey")


def _print_errors(sample: Sample, found: Detections) -> None:
    import numpy as np

    for index, each in enumerate(found):
        print(f"\nObject {index} ({each.name}): its homography, with one standard deviation")
        print_pose(each.pose, found.matches.src, found.matches.dst)
        errors = (np.linalg.norm(each.outline - true, axis=1).max() for name, true in sample.truth if name == each.name)
        print(f"  Its worst corner is {min(errors):.2g} px from where it was drawn.")


def demo(
    plot: Annotated[str, Option("--plot", metavar="FILE", help="Where to save the picture.")] = "demo.png",
) -> Status:
    """Find five planes in a scene made from two photographs, print their poses and save a picture."""
    from ..recognition import Recognizer
    from ..recognition.sample import sample_scene

    picture, sample = pictures.Picture(plot), sample_scene()
    print(f"The scene holds {len(sample.truth)} views of {len(sample.templates)} templates, matched with SIFT.")
    print("poseclust is given no threshold, no noise level and no number of objects.\n", flush=True)
    found = Recognizer(sample.templates, ratio=_LOOSE_RATIO).detect(sample.scene)
    print_detections(found)
    _print_errors(sample, found)
    print(flush=True)
    _draw(picture.figure, sample, found)
    picture.save()
    return Status.FOUND if found else Status.NOTHING
