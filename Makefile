BIN := .venv/bin
# Prints the path of the base interpreter, if that is Python 3.15 or later.
PYTHON_PROBE := import sys; sys.version_info >= (3, 15) and print(sys._base_executable)
PYTHON_CANDIDATES := $(or $(PYTHON),python3 python3.15)
BASE_PYTHON = $(firstword $(foreach name,$(PYTHON_CANDIDATES),$(shell $(name) -c '$(PYTHON_PROBE)' 2>/dev/null)))
define NO_PYTHON_MESSAGE
bayesd needs Python 3.15 or later, and found none (tried: $(PYTHON_CANDIDATES)).
Name one with `make PYTHON=/path/to/python3.15`. To get one without changing the system's:
    micromamba create --yes --prefix ~/python3.15 --channel conda-forge python=3.15
    make PYTHON=~/python3.15/bin/python3.15 $(MAKECMDGOALS)
For micromamba itself, see "Python 3.15" in docs/operations.md
endef

# Without bytecode, each of the several hundred processes that the tests start would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-wheel test-arm lint bundle check-constraints

demo: .venv/has-demo
	$(BIN)/bayesd demo

# Many tests wait for brokers and timers, so there are more workers than cores.
test: .venv/has-test
	$(BIN)/pytest -n 4 --dist worksteal

test-wheel: .venv/pyvenv.cfg
	PYTHON=$(BIN)/python .ci/test-wheel

test-arm: .venv/pyvenv.cfg
	PYTHON=$(BIN)/python .ci/test-arm

lint: .venv/has-lint .venv/has-demo
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bundle: .venv/pyvenv.cfg
	PYTHON=$(BIN)/python deploy/bundle $(BUNDLE_OPTIONS)

check-constraints: .venv/pyvenv.cfg
	$(BIN)/python .ci/check_constraints.py

# Rebuild an environment that is incomplete, or whose interpreter is too old or was removed.
ifeq ($(shell $(BIN)/python -c 'import pip; $(PYTHON_PROBE)' 2>/dev/null),)
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg:
	$(or $(BASE_PYTHON),$(error $(NO_PYTHON_MESSAGE))) -m venv --clear .venv

# One stamp per extra, so that the demo does not wait for the linters to download.
# --no-compile leaves bytecode to the first import, and most modules are never imported.
.venv/has-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable '.[$*]'
	@touch $@
