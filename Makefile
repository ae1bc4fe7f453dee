PYTHON ?= python3
BIN := .venv/bin
# Python compiles each module once, when it is first used. Most of the tools' modules never are.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-lowest kernels lint docs pictures constraints

demo: .venv/product
	$(BIN)/aerosource demo

# Tests whose data or servers cannot be had skip, and say so: see docs/methods/testing.md.
# Three processes fill two cores, as some wait for servers.
test: SELECTION = -m "not slow"
test test-all: kernels
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 $(SELECTION)

# The same tests on the lowest version that pyproject.toml allows of each direct dependency.
# The tests' own tools are then fitted around those. SELECTION narrows it.
LOWEST := build/lowest
test-lowest: SELECTION = --numprocesses 3 -m "not slow" --ignore tests/deploy
test-lowest: $(LOWEST)/ready
	OPENBLAS_NUM_THREADS=1 NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest $(SELECTION)

$(LOWEST)/ready: UV = $(LOWEST)/bin/uv --quiet pip
$(LOWEST)/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(UV) compile --python $(LOWEST) --resolution lowest-direct --extra stan --extra stream pyproject.toml \
		--output-file $(LOWEST)/versions.txt
	$(UV) install --python $(LOWEST) --constraint $(LOWEST)/versions.txt --editable '.[dev]'
	touch $@

# Compiled once, and not by each process of the tests.
kernels: .venv/tools
	$(BIN)/python -c 'from aerosource_models.bayesian.fitting import prepare; prepare("native")'

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, as a site in build/docs. Any warning fails it, a broken link or anchor too.
docs: .venv/tools
	$(BIN)/sphinx-build -W --keep-going --fresh-env --quiet docs build/docs

# Take the manual's pictures anew from the demo.
pictures: .venv/tools
	rm -rf build/pictures
	$(BIN)/python docs/pictures.py build/pictures

# Pin today's newest versions.
constraints:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch .venv/product $@
