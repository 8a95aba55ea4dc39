PYTHON ?= python3
PORT = 8000
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
PACKAGES := acquisition api devices migrations pad simulators swirbox
INPUTS := pyproject.toml constraints.txt simulators/bobcat/gentl.c
# Idle maths threads must not spin, as the tests' processes outnumber the cores.
PYTEST := OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --dist loadfile --no-loadscope-reorder

.PHONY: run bench test test-system test-install lint install compiled

run: .venv/base
	$(BIN)/swirbox serve --simulate --data-dir .data --port $(PORT)

test: compiled
	$(PYTEST) --numprocesses 4

test-system: compiled
	$(PYTEST) --numprocesses 4 -m system

test-install: install
	$(BIN)/pytest -m install

bench: install
	$(BIN)/python -m benchmarks

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/extras

compiled: install
	$(BIN)/python -m compileall -q $(PACKAGES)  # once, and not in each process that a test starts

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: $(INPUTS) | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/extras: $(INPUTS) | $(BIN)/pip
	$(PIP) --editable '.[train,cluster,lab,dev]'
	touch .venv/base $@
