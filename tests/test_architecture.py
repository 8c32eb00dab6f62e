import ast
from pathlib import Path

import pytest

import poseclust

PACKAGE = Path(poseclust.__file__).parent
# Each part may import those before it.
LAYERS = (
    *("extras", "parallel", "kernels", "models", "bayes", "inputs", "field", "clusters", "results", "api"),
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


def test_every_part_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"} == set(LAYERS)


def test_a_library_call_imports_no_heavy_extras(python):
    job = "import sys, poseclust; poseclust.fit_pose([[0, 0]], [[1, 1]], 'translation'); print(*sys.modules)"
    assert not {"sklearn", "networkx", "matplotlib", "cv2", "joblib", "typer"} & set(python("-c", job).split())
