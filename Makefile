# Every target sets up its own virtual environment first.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests run in two processes, which native thread pools would only slow down.
PYTEST := pytest -n 2 --dist loadgroup -q
test test-lowest: export OMP_NUM_THREADS := 1

# Without bytecode, every process that the tests start would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench test-lowest

demo: $(VENV)/.with-core
	$(BIN)/surefloor demo

test: $(VENV)/.with-dev
	$(BIN)/$(PYTEST)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: $(VENV)/.with-dev $(VENV)/.with-bench
	# It asks for NumPy 1, but runs on 2.
	$(BIN)/uv pip install -q --python $(VENV) --no-deps pysubgroup==0.9.0
	$(BIN)/python -m benchmarks $(PARTS)

test-lowest: $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install -q --python .venv-lowest --resolution lowest-direct -e ".[dev]"
	.venv-lowest/bin/$(PYTEST)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/.with-core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(VENV) -e .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(VENV) -e ".[$*]"
	touch $@
