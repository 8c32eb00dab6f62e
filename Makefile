# Each target sets up its own virtual environment, so a bare clone needs only Python 3.14 or later and make.
# h5py, PoseLib and pycolmap have no build for a Python later than .python-version's, so that one is preferred.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test benchmark

demo: $(VENV)/.demo
	$(BIN)/poseclust demo

test: $(VENV)/.dev $(VENV)/opencv4/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto
	PYTHONPATH=$(abspath $(VENV)/opencv4) OPENCV_MAJOR=4 $(BIN)/pytest -n auto tests/compat -k "opencv or keypoints"
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n auto tests/core --ignore tests/core/test_kernels.py

benchmark: $(VENV)/.dev $(VENV)/.peers
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The environment has the newest OpenCV. The stand-in is compared with version 4 too, which is kept apart.
$(VENV)/opencv4/.installed: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $(@D) \
		"opencv-python-headless>=4.12,<5"
	touch $@

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
