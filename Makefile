# Each target first installs what it needs. Examples:
#   make train ARGS="--algo ppo"      make train EXTRAS=box2d      make test ARGS=tests/maths
VENV ?= .venv
EXTRAS ?= box2d,envpool
# Tests use the Python in .python-version, for which every extra has a build.
TEST_VENV ?= .venv-test
TEST_EXTRAS := atari,box2d,envpool,minigrid,mujoco,onnx,sweep,video,test
LINT_EXTRAS := lint

.PHONY: train install test lint wheel-test

train: install
	$(VENV)/bin/python main.py --env BipedalWalker-v3 --stop-when-solved $(ARGS)

install: $(VENV)/.installed-$(EXTRAS)

test: $(TEST_VENV)/.installed-$(TEST_EXTRAS)
	$(TEST_VENV)/bin/python -m pytest -n 3 --dist worksteal $(ARGS)

lint: $(TEST_VENV)/.installed-$(LINT_EXTRAS)
	$(TEST_VENV)/bin/ruff check .
	$(TEST_VENV)/bin/ruff format --check .
	$(TEST_VENV)/bin/mypy
	$(TEST_VENV)/bin/lint-imports

# A wheel with the core dependencies alone, used from a folder that has an `envs` package of its own.
wheel-test:
	set -e; here=$$PWD; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; cd "$$scratch"; \
	git clone -q "$$here" source; $${PYTHON:-python3} -m venv venv; \
	venv/bin/pip wheel -q --no-deps ./source; venv/bin/pip install -q *.whl; \
	rm -rf source; mkdir envs; echo 'raise ImportError' > envs/__init__.py; \
	venv/bin/a3c --env CartPole-v1 --stop-when-solved; venv/bin/a3c eval runs/CartPole-v1; \
	venv/bin/a3c check --env a3c/Maze-v0

$(VENV)/.installed-%: pyproject.toml setup.py
	@scripts/install.sh $(VENV) $*
	@touch $@

$(TEST_VENV)/.installed-%: pyproject.toml setup.py
	@scripts/install.sh $(TEST_VENV) $* $$(cat .python-version)
	@touch $@
