import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import poseclust
from poseclust.models import NAMES

PACKAGE = Path(poseclust.__file__).parent
# Each part may import those before it.
LAYERS = (
    *("extras", "parallel", "kernels", "inputs", "models", "bayes", "field", "clusters", "results", "api"),
    *("estimator", "opencv", "plot", "io", "recognition", "batch", "cli", "__main__"),
)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    used = set()
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/*.py")]:
        depth = len(path.relative_to(PACKAGE).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                used |= {node.module.split(".")[0]} if node.module else {alias.name for alias in node.names}
    assert not used & set(LAYERS[LAYERS.index(layer) + 1 :])


def _outside(*parts):
    return [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in parts]


def test_nothing_outside_the_models_asks_which_class_it_has():
    """OpenCV's function names stand for classes, so its stand-in may name them."""
    asking = []
    for path in _outside("models", "opencv"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare | ast.MatchValue):
                asking += [
                    (path.name, part.lineno)
                    for part in ast.walk(node)
                    if isinstance(part, ast.Constant) and part.value in NAMES
                ]
            elif isinstance(node, ast.ImportFrom) and "models." in f"{node.module}":
                asking += [(path.name, node.lineno)] * (node.module.split(".")[1] in (*NAMES, "kinds"))
    assert asking == []


def test_only_the_fast_path_imports_numbas_internals():
    importing = {
        path.parent.name
        for path in _outside()
        if re.search(r"numba\.core(?! import (cgutils|event)\b)", path.read_text("utf-8"))
    }
    assert importing == {"lean"}


def test_every_part_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"} == set(LAYERS)


def test_a_library_call_imports_no_heavy_extras(python):
    job = "import sys, poseclust; poseclust.fit_pose([[0, 0]], [[1, 1]], 'translation'); print(*sys.modules)"
    assert not {"sklearn", "networkx", "matplotlib", "cv2", "joblib", "typer"} & set(python("-c", job).split())


@pytest.mark.parametrize("name", ["poseclust", "poseclust.bayes", "poseclust.io", "poseclust.plot"])
def test_help_can_read_every_public_signature(name):
    """It evaluates the annotations, which fails on a name that is imported only for type checking."""
    module = importlib.import_module(name)
    functions = [item for each in module.__all__ if inspect.isroutine(item := getattr(module, each))]
    classes = [item for each in module.__all__ if inspect.isclass(item := getattr(module, each))]
    functions += [member for each in classes for member in vars(each).values() if inspect.isfunction(member)]
    assert [*map(inspect.signature, functions)]
