PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)
# On Linux the usual torch brings gigabytes of CUDA, which only a GPU can use.
CPU_ONLY ?= $(shell [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 && echo yes)

.PHONY: install demo test test-all test-fast lint format stubs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
ifeq ($(CPU_ONLY),yes)
# pip has that build only if it has been pointed at one. uv knows where PyTorch keeps it.
	$(PIP) --no-deps "$(TORCH)+cpu" 2>/dev/null \
	|| { $(PIP) uv && $(BIN)/uv pip install --quiet --python $(VENV) --no-deps --torch-backend cpu "$(TORCH)"; } \
	|| echo "The build of torch without CUDA cannot be had, so the usual one is installed."
endif
	$(PIP) --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/vsray demo

# Tests on Ray often wait, so a third process keeps two cores busy.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test: install
	$(PYTEST) -m "not exhaustive"

test-all: install
	$(PYTEST)

test-fast: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not ray and not slow and not exhaustive"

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
