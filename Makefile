PYTHON ?= python3
TESTS ?=
BIN := .venv/bin
PROJECTS := $(wildcard packages/*/pyproject.toml)

.PHONY: demo test lint bench dist

demo: .venv/requirements.done
	$(BIN)/tectum train digits --layer "lstm(64, peepholes=True)"

test: lint
	$(BIN)/pytest -q $(TESTS)

lint: .venv/requirements-dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These variables can hold OpenBLAS, and so the peers, to narrower vectors than the CPU has.
bench: .venv/requirements-bench.done
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(BENCH)

dist: $(BIN)/python
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist $(dir $(PROJECTS:%=./%))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.done: %.txt requirements.txt $(PROJECTS) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@
