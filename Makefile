PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help setup test lint benchmark

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Create .venv with the package and every extra
	@echo "Ready. Activate it with: source $(BIN)/activate"

test: $(INSTALLED) ## Run the tests. Those on real CT need ANC_TEST_DATA
	$(BIN)/python -m pytest

lint: $(INSTALLED) ## Run ruff on all code, and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED) ## Time training beside a plain and a hand-tuned PyTorch loop
	$(BIN)/python experiments/benchmark/run.py

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || \
		{ echo "Python 3.11 to 3.13 is needed. Try: make setup PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
