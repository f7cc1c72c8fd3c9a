VERSION := $(shell cat .python-version)
IS_RIGHT := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null
CANDIDATES := python$(VERSION) python3 python
PYTHON ?= $(shell for each in $(CANDIDATES); do $$each $(IS_RIGHT) && echo $$each && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed
OTHER_VERSION := $(shell $(BIN)/python $(IS_RIGHT) || echo new-venv)

.PHONY: run test test-slow lint install new-venv

# ARGS go to Snakemake or pytest: make run ARGS="--config scale=smoke"
run: $(INSTALLED)
	$(BIN)/snakemake --cores all --rerun-incomplete all $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -m "not slow" $(ARGS)

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" snakefmt --check --compact-diff Snakefile workflow
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

new-venv:
	@$(or $(PYTHON),false) $(IS_RIGHT) || { echo "c3nn needs Python $(VERSION): install it, say by 'conda create -n c3nn python=$(VERSION)', or give its path as PYTHON=" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): envs/requirements.txt envs/development.txt pyproject.toml $(OTHER_VERSION)
	$(BIN)/python -m pip install --requirement envs/requirements.txt
	$(BIN)/python -m pip install --no-deps --requirement envs/development.txt --editable .
	touch $@
