PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt
TOGETHER := $(MAKE) --no-print-directory --jobs 2 --keep-going
# Most of a service test's time is waiting, so even two cores keep this many busy.
WORKERS ?= 6
# Without bytecode, each process that a test starts or installs would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test lint pytest kafka constraints generated

demo: .venv/.installed
	$(BIN)/recallwatch demo

check: .venv/.installed-dev
	$(TOGETHER) lint pytest WORKERS=2 SELECT='-m "not service and not slow"'

test: .venv/.installed-dev
	$(TOGETHER) lint pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/.installed-dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder $(SELECT)

kafka: .venv/.installed
	$(BIN)/python -m tests.services.kafka --port $(PORT)

# Tests fail while one of these files is out of date.
generated: .venv/.installed-dev
	$(BIN)/recallwatch schema > config/schema.json
	$(BIN)/python -m tests.docs.settings_reference
	$(BIN)/python -m tests.present.reference
	$(BIN)/python -m deploy.grafana.generate

constraints: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --python-version 3.11 --all-extras \
		--group dev --no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable . --requirements pyproject.toml --all-extras --group dev
	@touch $@
