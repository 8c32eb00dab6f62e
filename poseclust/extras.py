"""Import the packages that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it.

    Parameters
    ----------
    module : str
        The name to import, such as ``"h5py"``.
    extra : str
        The extra of this project that installs it, such as ``"hdf5"``.

    Returns
    -------
    ModuleType

    Raises
    ------
    ImportError
        With the install command, if the module cannot be imported.
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module} ({error}): run pip install ".[{extra}]" in your clone of poseclust', name=module
        ) from error
