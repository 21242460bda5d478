PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-fast lint format stubs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/vsray demo

# Tests on Ray often wait, so a third process keeps two cores busy.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-fast: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not ray and not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What type checkers know of the Python functions. Run it after a change to a spec.
stubs: install
	$(BIN)/python -m vsray.api.stubs

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
