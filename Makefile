# Every target makes its environment first. For another stack: make test PYTHON=python3.12 VENV=.venv-3.12
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := PYTHONPATH=tests $(BIN)/python -m benchmarks

.PHONY: demo test lint bench bench-accuracy bench-any-model bench-check bench-groups bench-outcomes bench-robust bench-sparse

demo: $(VENV)/.dev
	$(BIN)/bayestwin demo --out out/demo

# Many tests start Python anew, so it must be allowed to keep its bytecode.
test: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# mypy finds the three folders under their installed names through links.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/bayestwin
	for name in analytic models scripts; do ln -sfn ../../../$$name build/typing/bayestwin/$$name; done
	MYPYPATH=build/typing $(BIN)/mypy --strict -p bayestwin

bench: $(VENV)/.bench
	$(BENCHMARKS) speed bglr scale costs

bench-accuracy: $(VENV)/.dev
	$(BENCHMARKS) defaults accuracy misfit

bench-any-model: $(VENV)/.bench
	$(BENCHMARKS) any_model

bench-check: $(VENV)/.dev
	$(BENCHMARKS) check

bench-groups: $(VENV)/.bench
	$(BENCHMARKS) groups group_speed

bench-outcomes: $(VENV)/.bench
	$(BENCHMARKS) outcomes

bench-robust: $(VENV)/.dev
	$(BENCHMARKS) robust

bench-sparse: $(VENV)/.dev
	$(BENCHMARKS) sparse

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bayestwin needs Python 3.11 or later. Pass PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
