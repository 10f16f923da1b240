PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile
unexport DATA ARGS # or make would expand what they hold

.PHONY: help setup reproduce-table8 test test-slow lint benchmark

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-17s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Create .venv with the package and every extra
	@echo "Ready. Activate it with: source $(BIN)/activate"

# Through the environment, so that neither make nor the shell reads a path's punctuation.
reproduce-table8: export ANC_DATA := $(value DATA)
reproduce-table8: $(INSTALLED) ## The paper's tables and figures. [DATA=name-or-path] [PROTOCOL=name] [ARGS="KEY=VALUE ..."]
	@if [ -z "$$ANC_DATA" ]; then set --; \
	elif [ -f "conf/dataset/$$ANC_DATA.yaml" ]; then set -- "dataset=$$ANC_DATA"; \
	else set -- dataset=custom "dataset.path=$$ANC_DATA"; fi; set -f; \
	exec $(BIN)/python -m anc_lightning.train +experiment=table8 "$$@" \
		$(if $(PROTOCOL),protocol=$(PROTOCOL)) $(value ARGS)

test: $(INSTALLED) ## Run the quick tests
	$(PYTEST) -m "not slow"

test-slow: $(INSTALLED) ## Run the tests of signals, launchers, convergence and, with ANC_TEST_DATA, real CT
	$(PYTEST) -m slow

lint: $(INSTALLED) ## Run ruff on all code, and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED) ## Time training beside a plain and a hand-tuned PyTorch loop
	$(BIN)/python -m experiments.benchmark.run

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || \
		{ echo "Python 3.11 to 3.13 is needed. Try: make setup PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
