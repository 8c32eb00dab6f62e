"""Pictures of results, drawn with Matplotlib (the ``plot`` extra).

Each function draws on `ax`, or on a new figure, and returns the Axes. A pose keeps one colour and one marker
shape in all of them, and outliers are grey crosses.
"""

from .field import edges, energy, pose_space
from .points import matches, pairs
from .style import style_of
from .uncertainty import ellipses, outlines

__all__ = ["edges", "ellipses", "energy", "matches", "outlines", "pairs", "pose_space", "style_of"]
