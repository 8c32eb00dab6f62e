"""Types that must be OpenCV's own where it is installed. Loaded on first use, as that imports OpenCV."""

from dataclasses import dataclass

try:
    from cv2 import UsacParams, error
except ImportError:

    class error(Exception):  # type: ignore[no-redef]
        """Stands in for `cv2.error`."""

    @dataclass
    class UsacParams:  # type: ignore[no-redef]
        """Stands in for `cv2.UsacParams`. These three fields take effect; any other may be set."""

        threshold: float = 1.5
        sampler: int = 0
        randomGeneratorState: int = 0


class InputError(ValueError, error):
    """Malformed input, which both ``except ValueError`` and ``except cv2.error`` catch."""
