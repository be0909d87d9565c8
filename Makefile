# Each target makes its own virtual environment first. Examples:
#   make train ARGS="--algo ppo"      make test      make train EXTRAS=box2d
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= all
# The release that CI tests. The package itself takes a range.
TORCH ?= torch==2.13.0

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed-$(EXTRAS)

.PHONY: train test lint install wheel-test

train: $(INSTALLED)
	$(BIN)/python main.py --env BipedalWalker-v3 --stop-when-solved $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A wheel with the core dependencies alone, used from a folder that has an `envs` package of its own.
wheel-test:
	set -e; here=$$PWD; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; cd "$$scratch"; \
	git clone -q "$$here" source; $(PYTHON) -m venv venv; \
	venv/bin/pip wheel -q --no-deps ./source; venv/bin/pip install -q "$(TORCH)" *.whl; \
	rm -rf source; mkdir envs; echo 'raise ImportError' > envs/__init__.py; \
	venv/bin/a3c --env CartPole-v1 --stop-when-solved; venv/bin/a3c check --env a3c/Maze-v0

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install "$(TORCH)" -e ".[$(EXTRAS)]"
	touch $@
