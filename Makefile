PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
# What pytest runs, and in how many processes; JOBS=0 keeps it to its own.
TESTS ?=
JOBS ?= 2

BIN := $(VENV)/bin
PROJECTS := $(wildcard packages/*/pyproject.toml)
FOLDERS := $(PROJECTS:%/pyproject.toml=%)
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

# Libraries are compiled to bytecode as they are first used, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest test-package test-oldest test-newest lint docs bench gpu dist packages

demo: $(VENV)/demo.done
	$(BIN)/tectum train digits --layer "lstm(64, peepholes=True)"

test: lint pytest

pytest: $(VENV)/requirements-dev.done
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal $(TESTS)

# One package's own tests, and its main job where nothing else is installed: PACKAGE=nn.
test-package: TESTS = packages/$(or $(PACKAGE),$(error Name one, as in PACKAGE=nn)) \
	"tests/test_installation.py::test_a_package_alone_does_its_main_job[$(PACKAGE)]"
test-package: pytest

# Old libraries use what the new ones beneath them deprecate, which is no fault of ours.
test-oldest:
	UV_RESOLUTION=lowest-direct PYTEST_ADDOPTS="-W ignore::DeprecationWarning" \
		$(MAKE) pytest VENV=$(VENV)/oldest

test-newest:
	$(MAKE) pytest VENV=$(VENV)/newest PYTHON=$(NEWEST_PYTHON)

lint: $(VENV)/requirements-dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/requirements-dev.done
	$(BIN)/python -m tools.api_reference

# These variables can hold OpenBLAS, and so the peers, to narrower vectors than the CPU has.
bench: $(VENV)/requirements-bench.done
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(BENCH)

# For a machine with an NVIDIA GPU. The peers need their CUDA builds, so it has its own environment.
gpu: GPU := $(VENV)/gpu
gpu:
	UV_TORCH_BACKEND=auto $(MAKE) $(GPU)/requirements-bench.done VENV=$(GPU)
	$(GPU)/bin/uv pip install --quiet --python $(GPU) -e "packages/backend-cupy[cuda13]" "jax[cuda13]"
	$(GPU)/bin/pytest -q packages/backend-cupy packages/core
	$(GPU)/bin/python -m benchmarks gpu

dist: $(BIN)/uv
	for folder in $(FOLDERS); do $(BIN)/uv build --quiet --wheel -o dist $$folder || exit; done

packages:
	@printf '%s\n' $(notdir $(FOLDERS))

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) "$$(grep '^uv>' requirements-dev.txt)"

$(VENV)/demo.done: requirements.txt $(PROJECTS) | $(BIN)/uv
	$(INSTALL) --compile-bytecode -r $<
	touch $@

$(VENV)/requirements-bench.done: requirements-dev.txt
$(VENV)/requirements-%.done: requirements-%.txt $(PROJECTS) $(VENV)/torch.done
	$(INSTALL) -r $< --excludes requirements-torch.txt $(FOLDERS:%=-e %)
	touch $@

# uv does not read pip's settings, which may point to a CPU build, and would fetch gigabytes of
# CUDA. So torch is left to pip, unless UV_TORCH_BACKEND tells uv which build to take.
$(VENV)/torch.done: requirements-torch.txt | $(BIN)/uv
	$(if $(UV_TORCH_BACKEND),UV_RESOLUTION=highest $(INSTALL),$(PIP_INSTALL)) -r $<
	touch $@
