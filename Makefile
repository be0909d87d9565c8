# Each target makes its own virtual environment first. Examples:
#   make train ARGS="--algo ppo"      make test      make train EXTRAS=box2d
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= all
# The release that CI tests. The package itself takes a range.
TORCH ?= torch==2.13.0

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed-$(EXTRAS)

.PHONY: train test lint install

train: $(INSTALLED)
	$(BIN)/python main.py --env BipedalWalker-v3 --stop-when-solved $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install "$(TORCH)" -e ".[$(EXTRAS)]"
	touch $@
