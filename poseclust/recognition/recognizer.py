"""Recognition from pictures: features, matches, then `find_objects`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from ..extras import require
from ..kernels.records import Array
from ..results import Clustering, Pose
from .catalogue import load_catalogue, save_catalogue
from .features import SCENE, TEMPLATE, Features, extract
from .images import Image, ImageLike, read_image
from .index import Index
from .matching import RATIO, SceneMatches, checked_ratio, match_features
from .objects import find_objects

_FEW_TEMPLATES = 50  # matching this many costs about as much as searching an index and matching its shortlist


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """One object in a scene.

    Attributes
    ----------
    name : str
        Its template's name.
    outline : (4, 2) ndarray
        Where the template's corners (0, 0), (width, 0), (width, height) and (0, height) lie in the scene.
    outline_covariance : (4, 2, 2) ndarray
        The uncertainty of each.
    log_odds : float
        Evidence against chance, in nats.
    pose : Pose
        From the template's pixels to the scene's.
    """

    name: str
    outline: Array
    outline_covariance: Array
    log_odds: float
    pose: Pose

    @property
    def centre(self) -> Array:
        """Where the middle of the template lies in the scene."""
        assert self.pose.corners is not None
        return self.pose.transform(self.pose.corners.mean(axis=0, keepdims=True))[0]

    @property
    def corner_std(self) -> Array:
        """(4,) each corner's standard deviation along its least certain direction, in pixels."""
        return np.sqrt(np.linalg.eigvalsh(self.outline_covariance)[:, -1])

    def __repr__(self) -> str:
        x, y = self.centre
        spread = self.corner_std.max()
        return (
            f"Detection({self.name!r} at ({x:.1f}, {y:.1f}), corners +- {spread:.2g} px, log odds {self.log_odds:.1f})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Sequence[Detection]):
    """The objects in a scene, strongest first, as a sequence of `Detection`.

    Attributes
    ----------
    matches : SceneMatches
        Every match, with its `src`, `dst` and template.
    clustering : Clustering
        What `find_objects` made of them; detection i is its pose i.
    """

    found: tuple[Detection, ...]
    matches: SceneMatches
    clustering: Clustering

    @property
    def reason(self) -> str | None:
        """Why nothing was found."""
        return self.clustering.reason

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, index: Any) -> Any:
        return self.found[index]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.found)) or f"No object: {self.reason}"


class Recognizer:
    """Holds the features of flat templates, and finds every copy of each in a scene.

    Parameters
    ----------
    templates : mapping of name to image, or iterable of paths, optional
        Each is passed to `add`.
    model : str
        The pose class: "homography", "affine", "similarity", "rigid", "translation" or "auto".
    extractor : cv2.Feature2D or callable, optional
        In place of SIFT. A callable takes a grey uint8 image and returns keypoints, as `cv2.KeyPoint` or (n, 2)
        positions, and (n, k) descriptors. uint8 descriptors are packed bits; others are compared by Euclidean distance.
    ratio : float
        A match is kept if its descriptor distance is less than this share of the template's next best.
    exhaustive : bool
        Match every template to every scene. By default, beyond 50 templates, an index picks those worth matching.
    """

    def __init__(
        self,
        templates: Mapping[str, ImageLike] | Iterable[ImageLike] = (),
        *,
        model: str = "homography",
        extractor: Any = None,
        ratio: float = RATIO,
        exhaustive: bool = False,
    ) -> None:
        require("cv2", "images")
        if not (extractor is None or callable(extractor) or hasattr(extractor, "detectAndCompute")):
            raise ValueError(f"extractor must be callable or have detectAndCompute; got {extractor!r}")
        if isinstance(templates, str | PurePath | np.ndarray):
            raise ValueError("templates must be a list of paths, or a mapping of name to image; got a single image")
        self.model, self.extractor, self.ratio = model, extractor, checked_ratio(ratio)
        self.exhaustive = exhaustive
        self._templates: dict[str, Features] = {}
        self._index: Index | None = None  # built by the first search that needs it
        for name, image in templates.items() if isinstance(templates, Mapping) else ((None, t) for t in templates):
            self.add(image, name)

    @property
    def names(self) -> tuple[str, ...]:
        """The templates' names; `Pose.template` indexes them."""
        return tuple(self._templates)

    def add(self, image: ImageLike, name: str | None = None) -> str:
        """Add a template, cropped to the object or transparent around it, and return its name.

        Parameters
        ----------
        image : path-like or (height, width[, channels]) array_like
        name : str, optional
            By default the file's name without its suffix, or "template 0" and so on for arrays.

        Raises
        ------
        ValueError, OSError
            Naming an image that is unreadable, too large or featureless, or a name that is taken.
        """
        if name is None:
            name = PurePath(image).stem if isinstance(image, str | PurePath) else f"template {len(self._templates)}"
        if name in self._templates:
            raise ValueError(f"there is already a template named {name!r}; give this one another name")
        features = extract(read_image(image, f"the image of {name!r}"), TEMPLATE, self.extractor)
        if features.shortage:
            raise ValueError(features.shortage)
        self._templates[name], self._index = features, None
        return name

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the templates' names and features as a catalogue. If that fails, an earlier file stays whole."""
        if not self._templates:
            raise ValueError("there is no template to save; add one first")
        save_catalogue(path, self._templates, self.extractor)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """A recognizer with the templates of a catalogue, to which more can be added.

        Parameters
        ----------
        path : path-like
        **settings
            Keywords of `Recognizer`, which a catalogue does not hold. `extractor` must be the one that made it.

        Raises
        ------
        ValueError, OSError
            Naming a file that is unreadable, damaged, of a newer version or made with another extractor.
        """
        recognizer = cls((), **settings)
        recognizer._templates = load_catalogue(path, recognizer.extractor)
        return recognizer

    def detect(self, scene: ImageLike | Image, **options: Any) -> Detections:
        """Find the templates in a scene: `describe`, `match`, then `locate`.

        Parameters
        ----------
        scene : path-like or (height, width[, channels]) array_like
        **options
            Keywords of `find_objects`, such as `min_cover`, `max_poses` or `threshold`.

        Returns
        -------
        Detections
            Empty, with a `reason`, if no template is there or the scene is featureless.
        """
        features = self.describe(scene)
        found = self.locate(self.match(features), **options)
        found.clustering.reason = features.shortage or found.reason
        return found

    def describe(self, scene: ImageLike | Image) -> Features:
        """The scene's keypoints and descriptors."""
        return extract(read_image(scene, "the scene"), SCENE, self.extractor)

    def match(self, scene: Features) -> SceneMatches:
        """The matches into a described scene, of each template that may be there."""
        if not self._templates:
            raise ValueError("there is no template to look for; add one first")
        templates = list(self._templates.values())
        return match_features({each: templates[each] for each in self._shortlist(templates, scene)}, scene, self.ratio)

    def _shortlist(self, templates: list[Features], scene: Features) -> Iterable[int]:
        if scene.shortage:
            return ()
        if self.exhaustive or len(templates) <= _FEW_TEMPLATES or not (scene.sized and scene.oriented):
            return range(len(templates))
        self._index = self._index or Index(templates)
        return self._index.shortlist(scene).tolist()

    def locate(self, matches: SceneMatches, **options: Any) -> Detections:
        """The objects that the matches show; `options` are keywords of `find_objects`."""
        sizes = [template.size for template in self._templates.values()]
        keypoints = [template.keypoints[:, :2] for template in self._templates.values()]
        names, found = self.names, []
        known: dict[str, Any] = {"model": self.model, "sizes": sizes, "keypoints": keypoints, "names": names}
        result = find_objects(**known | matches._asdict() | options)
        if not len(matches.src):
            result.reason = "no template's features match the scene's"
        for pose in result.poses:
            outline, covariance = pose.outline, pose.outline_covariance
            assert not (pose.template is None or pose.log_odds is None or outline is None or covariance is None)
            found.append(Detection(names[pose.template], outline, covariance, pose.log_odds, pose))
        return Detections(tuple(found), matches, result)

    def __repr__(self) -> str:
        return f"Recognizer({len(self._templates)} templates, model={self.model!r})"
