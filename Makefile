# Each target but gpu-check makes the virtual environment that it needs.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
DEV := .venv/$(BIN)
DEMO := .venv-demo/$(BIN)
OLDEST := .venv-oldest/$(BIN)

.PHONY: demo test test-oldest lint bench gpu-check gpu-wheels

demo: .venv-demo/.installed
	$(DEMO)/dubio demo -o dubio-demo

test: .venv/.installed
	$(DEV)/pytest -n 2 --dist loadfile

# Two releases of Numba would overwrite each other's cache. Old libraries use what newer ones have deprecated.
test-oldest: .venv-oldest/.installed
	NUMBA_CACHE_DIR="$(CURDIR)/.venv-oldest/kernels" $(OLDEST)/pytest -n 2 --dist loadfile -W ignore::DeprecationWarning

lint: .venv/.installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

bench: .venv/.installed
	$(DEV)/python -m benchmarks.kernels

# A GPU machine has its own torch and perhaps no network, so this uses $(PYTHON) as it is, and any wheels in .whl/.
# DEVICE=cpu rehearses it.
gpu-check:
	$(if $(wildcard .whl/*.whl),$(PYTHON) -m pip install --quiet --no-index --no-deps --upgrade --target build/wheels .whl/*.whl)
	PYTHONPATH="$(CURDIR)/src:$(CURDIR)/build/wheels" $(PYTHON) -m benchmarks.gpu_check $(DEVICE)

# Fetches what such a machine most often lacks.
GPU_PYTHON ?= 3.12
DOWNLOAD = $(PYTHON) -m pip download --quiet --dest .whl --only-binary :all: --python-version $(GPU_PYTHON) --platform manylinux2014_x86_64
gpu-wheels:
	$(DOWNLOAD) pydantic
	$(DOWNLOAD) --no-deps zuko

.venv-demo/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	$(DEMO)/python -m pip install --quiet -e .
	touch $@

# aggrigator is a reference for tests and benchmarks. The test extra has the dependencies that it really uses.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEV)/python -m pip install --quiet -e ".[dev]"
	$(DEV)/python -m pip install --quiet --no-deps aggrigator==0.1.0rc1
	touch $@

# Every `name>=version` of pyproject.toml is pinned to that version. zarr gets the helper of its day.
.venv-oldest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv-oldest/pins.txt
	$(OLDEST)/python -m pip install --quiet --constraint .venv-oldest/pins.txt -e ".[test]" numcodecs==0.14.0
	$(OLDEST)/python -m pip install --quiet --no-deps aggrigator==0.1.0rc1
	touch $@
