PYTHON ?= python3
PORT = 8000
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
INPUTS := pyproject.toml constraints.txt simulators/bobcat/gentl.c

.PHONY: run bench test test-install lint install

run: .venv/base
	$(BIN)/swirbox serve --simulate --data-dir .data --port $(PORT)

test: install
	$(BIN)/pytest --numprocesses 4 --dist loadfile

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

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: $(INPUTS) | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/extras: $(INPUTS) | $(BIN)/pip
	$(PIP) --editable '.[train,cluster,lab,dev]'
	touch .venv/base $@
