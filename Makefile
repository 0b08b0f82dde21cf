BIN := .venv/bin

# Expands to the command that it is given if that is Python 3.11 or newer, and else to nothing.
suitable = $(shell $(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' > /dev/null 2>&1 && echo $(1))
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11 python,$(call suitable,$(name))) python3)

.PHONY: run test test-browser lint again

run: .venv/installed
	$(BIN)/symlab

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=auto --dist=worksteal --ignore=tests/browser

test-browser: .venv/installed-dev
	$(BIN)/pytest --numprocesses=auto --dist=worksteal tests/browser

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# An environment whose Python is too old, or is gone, is made again.
$(BIN)/pip: $(if $(call suitable,$(BIN)/python),,again)
	@test -n "$(call suitable,$(PYTHON))" || { \
		echo "symlab needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) --version 2> /dev/null || echo 'not there')."; \
		echo "Install one. If make does not find it, name it: make run PYTHON=/path/to/python3.13"; \
		exit 1; } >&2
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml $(BIN)/pip
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/installed-dev: pyproject.toml $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/installed
