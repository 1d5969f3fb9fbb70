# Each target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
DEV := .venv/$(BIN)
DEMO := .venv-demo/$(BIN)
OLDEST := .venv-oldest/$(BIN)

.PHONY: demo test test-oldest lint bench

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
