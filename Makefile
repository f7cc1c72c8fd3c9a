PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-slow lint install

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

$(INSTALLED): envs/requirements.txt envs/development.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement envs/requirements.txt
	$(BIN)/pip install --no-deps --requirement envs/development.txt --editable .
	touch $@
