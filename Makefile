PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
FLEET := stackgen.yaml stacks inventory

.PHONY: help demo test lint e2e bench docs venv

help:
	@echo "make demo    render and commit this repo's fleet in a scratch repo"
	@echo "make test    lint, then every test but the end-to-end ones"
	@echo "make lint    ruff, mypy and import-linter"
	@echo "make e2e     end-to-end tests on real Flux (needs FLUX_BIN or E2E_KUBECONFIG)"
	@echo "make bench   the speed and memory goals"
	@echo "make docs    regenerate the reference for commands and keys"
	@echo "make venv    only install the development tools into $(VENV)"

# The demo's git has an identity of its own, and none of the user's hooks or signing keys.
demo: export GIT_CONFIG_GLOBAL := /dev/null
demo: export GIT_CONFIG_NOSYSTEM := 1
demo: $(VENV)/.runtime-installed
	@set -e; \
	scratch=$$(mktemp -d "$${TMPDIR:-/tmp}/stackgen-demo.XXXXXX"); \
	cp -R $(FLEET) "$$scratch"; \
	git -C "$$scratch" init --quiet --initial-branch=main; \
	git -C "$$scratch" config user.name "stackgen demo"; \
	git -C "$$scratch" config user.email demo@example.com; \
	git -C "$$scratch" add --all; \
	git -C "$$scratch" commit --quiet --message "Describe the fleet"; \
	$(BIN)/stackgen -C "$$scratch" render --commit; \
	echo; \
	git -C "$$scratch" --no-pager show --shortstat; \
	cluster=$$(ls "$$scratch/rendered" | head -n 1); \
	printf '\nOne cluster of the output:\n'; \
	git -C "$$scratch" ls-files "rendered/$$cluster" | sed 's/^/  /'; \
	printf '\nThe repo is in %s\n' "$$scratch"

test: lint
	$(BIN)/python -m pytest --ignore=tests/e2e --numprocesses=auto --maxprocesses=4 $(PYTEST_ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These tests mostly wait for Flux, so more workers than cores still pay.
ifneq ($(FLUX_BIN)$(E2E_KUBECONFIG),)
e2e: venv
	$(BIN)/python -m pytest tests/e2e --numprocesses=4 --dist=worksteal $(PYTEST_ARGS)
else
e2e:
	@echo "Skipping the end-to-end tests: they need real Flux. Set FLUX_BIN or E2E_KUBECONFIG (CONTRIBUTING.md)."
endif

bench: venv
	$(BIN)/python -m benchmarks

docs: venv
	$(BIN)/python scripts/reference.py

venv: $(VENV)/.dev-installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stackgen needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/.runtime-installed
